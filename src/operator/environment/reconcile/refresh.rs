//! The first half of a turn: loading, reading and planning.

use std::sync::Arc;

use tokio::time::Instant;

use super::fast_path::Check;
use super::{Error, Reconciler};
use crate::api::{EnvironmentObject, EnvironmentSpec, HOLD, held_ids};
use crate::config::File;
use crate::engine::{self, Context, PlanRequest, Reality};
use crate::plan::PlanOutcome;
use crate::provisioner::Priority;
use crate::status::outcome;

/// What a look at an Environment has found.
pub enum Sight {
    Resting {
        revision: String,
    },
    Applying {
        context: Context,
        revision: String,
    },
    Planned {
        context: Context,
        outcome: Box<PlanOutcome>,
        reality: Reality,
        file: Arc<File>,
    },
    /// Nothing is new since a turn that found it in sync.
    FastPath,
    Destroyed,
}

impl Reconciler {
    /// Changes nothing real, so it may be dropped halfway if the record is then loaded anew.
    pub(super) async fn look(
        &mut self,
        object: &EnvironmentObject,
        spec: &EnvironmentSpec,
        priority: Priority,
        due: Option<Instant>,
    ) -> Result<Sight, Error> {
        let operator = self.operator.clone();
        let mut started = Instant::now();
        let note_start = |started: Instant| {
            due.into_iter()
                .for_each(|due| operator.metrics.refresh_lateness.observe((started - due).as_secs_f64()))
        };
        let read = match self.check_on_fast_path().await? {
            Check::Same => {
                note_start(started);
                operator.metrics.refreshed(started.elapsed());
                return Ok(Sight::FastPath);
            }
            Check::Unsettled(read) => read,
        };
        let place = operator.api_place(priority).await?;
        // Taking a record for missing here would end the deletion with nothing destroyed.
        if object.is_being_destroyed() {
            self.records.writer.store().head.invalidate();
        }
        let is_reloaded = self.load_record().await?;
        self.end_disowned_apply(object).await?;
        let read = read.filter(|_| !is_reloaded);
        let (mut file, inputs) = self.inputs.load(spec).await?;
        let mut held = held_ids(object.annotation(HOLD));
        let safeguards = engine::safeguards(&file, self.records.record());
        let is_applying = self.records.record().approved.is_some();
        self.records.writer.save(safeguards.into_iter().filter(|_| !is_applying)).await?;
        if object.is_being_destroyed() {
            let old_ids: Vec<_> =
                file.handovers.moved.iter().filter(|(_, (_, to))| held.contains(&**to)).collect();
            held.extend(old_ids.into_iter().map(|(old, _)| old.to_string()));
            file = Arc::new(engine::final_file(self.records.record()));
        }
        let is_retained = object.metadata.deletion_timestamp.is_some() && !object.is_being_destroyed();
        if spec.suspend || is_retained && !is_applying {
            return Ok(Sight::Resting { revision: file.revision(&inputs.vars) });
        }
        let namespace = self.inputs.namespace.get().await?;
        let mut context = operator.context(spec, namespace, &inputs, self.records.writer.record());
        (context.caller.alarm, context.caller.priority) = (Arc::downgrade(&self.alarm), priority);
        drop(place);
        if is_applying {
            return Ok(Sight::Applying { context, revision: file.revision(&inputs.vars) });
        }

        if read.is_none() {
            started = Instant::now();
        }
        note_start(started);
        let request = PlanRequest { file: &file, inputs: &inputs, held: &held, reviewed: None };
        let reality = match read.filter(|read| read.discoveries.is_empty()) {
            Some(read) => read,
            None => engine::refresh_and_save(&context, &mut self.records.writer, &file).await?,
        };
        let mut outcome =
            Box::new(engine::plan_and_save(&context, &mut self.records.writer, request, &reality).await?);
        outcome::keep_reasons(&mut outcome, self.reporter.status.drift.as_ref());
        operator.metrics.refreshed(started.elapsed());
        self.check_leadership().await?;
        let is_empty = self.records.record().resources.is_empty() && !reality.has_lost_creates();
        Ok(if object.is_being_destroyed() && is_empty {
            Sight::Destroyed
        } else {
            Sight::Planned { context, outcome, reality, file }
        })
    }
}
