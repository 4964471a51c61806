//! Checking an Environment without planning it again.
//!
//! While file, record and all that is read stay the same, so do drift and plan, unless the plan depends on the
//! clock, on an output that the file doesn't use, or on what a backend learns only when it plans. So it is made
//! anew at least every ten minutes, and always before an approval counts.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;

use super::load::{Declared, Pass, Planned};
use super::{Error, Reconciler};
use crate::api::HEARTBEAT;
use crate::config::File;
use crate::engine::{self, Context, Reality, UsedOutputs};
use crate::model::{ResourceId, ambient};
use crate::operator::environment::schedule::Requeue;
use crate::plan::PlanOutcome;
use crate::provisioner::{Directory, Offer, Priority};
use crate::record::{Goal, Intent, Reconfiguration, Record, Step};
use crate::store::LoadedRecord;

/// An Environment at rest may keep this much of its data entries' settings.
const MOST_DATA_BYTES: usize = 1 << 20;

pub struct FastPath {
    context: Context,
    used: UsedOutputs,
    /// The data entries, as they were last asked.
    data: BTreeMap<ResourceId, Intent>,
    hasher: RandomState,
    fingerprint: u64,
    observed: u64,
    until: Timestamp,
    /// When the decision changes by itself: a back-off or a hold ends, or a window opens or closes.
    retry: Option<Timestamp>,
}

pub enum Check {
    Same(Requeue),
    /// A full reconcile is due. It can use what was read, if that is given, with the time of the read.
    Unsettled(Option<(Reality, Instant)>),
}

/// Whether reading the record's objects and the data entries again would show all that can change the outcome.
fn rests_on_reads(outcome: &PlanOutcome, file: &File, record: &Record, directory: &Directory) -> bool {
    if outcome.is_incomplete() || !record.creating.is_empty() {
        return false;
    }
    let Ok(plan) = outcome.plan() else {
        // Any other error may be a backend's, and be mended without an edit.
        return !file.errors.is_empty() || outcome.is_past_its_allowance;
    };
    let is_accounted_for =
        |id| plan.data.contains_key(id) || plan.changes.contains_key(id) || plan.held.contains_key(id);
    let data_bytes: usize = plan.data.values().map(|it| it.intended.config.weight()).sum();
    let reads_more = |step: &Step| {
        let is_by_reading = |to: &Goal| directory.plans_creates_by_reading(&to.binding.provisioner);
        step.imports().is_some() || step.creates() && step.to().is_some_and(is_by_reading)
    };
    // With a new provider config, the plan has looked for the object there.
    !plan.changes.values().any(|it| reads_more(&it.step) || it.reconfiguration != Reconfiguration::None)
        && file.data.keys().filter(|id| !id.is_ephemeral()).all(is_accounted_for)
        && data_bytes <= MOST_DATA_BYTES
}

impl Reconciler {
    /// After a plan that has been reported.
    pub(super) fn enter_fast_path(
        &mut self,
        Planned { mut context, mut reality, observed, outcome, .. }: Planned,
        declared: &Declared<'_>,
        record: &Record,
        retry: Option<Timestamp>,
    ) {
        let Some(last_refresh) = &self.reporter.status().last_refresh_time else { return };
        let file = outcome.plan().map_or_else(|_| declared.file.file(), |plan| plan.file.clone());
        if declared.controls.deletion.destroys()
            || !rests_on_reads(&outcome, &file, record, &context.directory)
        {
            return;
        }
        // A refresh leaves out what the file forgets, and the check would not.
        if record.resources.keys().any(|id| file.handovers.forgotten.contains(id)) {
            return;
        }
        reality.data = outcome.plan.map(|plan| plan.data).unwrap_or_default();
        let used = UsedOutputs::of(&file, record);
        let hasher = RandomState::new();
        let fingerprint = hasher.hash_one(reality.fingerprint(&used));
        let data = reality.data.into_iter().map(|(id, read)| (id, read.intended)).collect();
        context.caller.secrets.rest();
        context.caller.priority = Priority::Background;
        context.caller.idle_interval = Some(self.reporter.status().interval(declared.spec.interval));
        context.directory.0.retain(Offer::is_usable);
        context.directory.0.shrink_to_fit();
        let heartbeat = last_refresh.0.min(ambient::now()) + HEARTBEAT;
        let until = retry.map_or(heartbeat, |retry| retry.min(heartbeat));
        self.fast_path =
            Some(Box::new(FastPath { context, used, data, hasher, fingerprint, observed, until, retry }));
    }

    /// Reads every resource and data entry, as any refresh does.
    pub(super) async fn check_on_fast_path(
        &mut self,
        pass: &Pass<'_>,
        record: &mut LoadedRecord,
    ) -> Result<Check, Error> {
        let Some(fast_path) = self.fast_path.take().filter(|it| ambient::now() < it.until) else {
            return Ok(Check::Unsettled(None));
        };
        let started = Instant::now();
        let FastPath { context, used, data, .. } = &*fast_path;
        let none_forgotten = BTreeSet::new();
        let read = async {
            tokio::join!(
                engine::refresh(context, record.record(), &none_forgotten),
                engine::read_data(context, data)
            )
        };
        let (mut reality, data) = self.reporter.while_reading(pass.deadline, read).await;
        if !reality.discoveries.is_empty() {
            return Ok(Check::Unsettled(None));
        }
        reality.data = data;
        if fast_path.hasher.hash_one(reality.fingerprint(used)) != fast_path.fingerprint {
            return Ok(Check::Unsettled(Some((reality, started))));
        }
        if self.observe(pass, context).await?.fingerprint() != fast_path.observed {
            return Ok(Check::Unsettled(None));
        }
        self.operator.metrics.refreshed(pass.due, started);
        self.reporter.report_the_same().await?;
        context.caller.secrets.rest();
        let requeue = pass.requeue(self.reporter.status(), fast_path.retry);
        self.fast_path = Some(fast_path);
        Ok(Check::Same(requeue))
    }

    /// Whether a change among the Provisioners calls for a reconcile. One that doesn't admit it is no concern
    /// of an Environment on the fast path.
    pub fn minds_provisioners(&mut self) -> bool {
        let labels = self.inputs.namespace.peek().and_then(|it| it.metadata.labels.as_ref());
        let now = labels.map(|labels| self.operator.registry.borrow().directory(labels, &[]));
        let admitted = |directory: &Directory| {
            directory.usable().map(|offer| Arc::as_ptr(&offer.provisioner)).collect::<Vec<_>>()
        };
        if let Some(fast_path) = &self.fast_path
            && (now.as_ref().map(admitted) != Some(admitted(&fast_path.context.directory))
                || self.inputs.has_other_rules()
                || self.observer.as_ref().is_some_and(|it| it.states.has_other_rules()))
        {
            self.fast_path = None;
        }
        self.fast_path.is_none()
    }
}
