//! Checking an Environment that was in sync, without planning it again.
//!
//! While file, record and reality stay the same, so does the empty plan, unless it depends on the
//! clock or on an output that the file doesn't use. So it is made anew at least every ten minutes.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::{Error, Reconciler, Turn};
use crate::api::status::Phase;
use crate::config::File;
use crate::engine::{self, Context, Reality};
use crate::model::ResourceId;
use crate::operator::environment::reporter::HEARTBEAT;
use crate::provisioner::Directory;

pub struct Calm {
    context: Context,
    /// The resources whose outputs the file refers to.
    referred: BTreeSet<ResourceId>,
    hasher: RandomState,
    fingerprint: u64,
    until: Timestamp,
}

pub enum Check {
    Same,
    /// With what was read, if anything.
    Unsettled(Option<Reality>),
}

impl Reconciler {
    /// After a turn that has been reported.
    pub(super) fn calm_down(&mut self, turn: &Turn<'_>, mut context: Context, file: &File) {
        let status = &self.reporter.status;
        let is_settled = status.phase == Phase::InSync
            && file.data.is_empty()
            && self.records.ledger.record().creating.is_empty();
        let Some(heartbeat) =
            status.last_refresh_time.as_ref().filter(|_| is_settled).map(|last| last.0 + HEARTBEAT)
        else {
            return;
        };
        let references =
            file.references().map(|(_, it)| it).chain(file.resources.values().flat_map(|it| it.references()));
        let (referred, hasher) =
            (references.filter_map(|it| it.resource().cloned()).collect(), RandomState::new());
        context.secrets.rest();
        context.directory.0.retain(|offer| offer.admits);
        let fingerprint = hasher.hash_one(turn.reality.essence(&referred));
        let until = heartbeat.min(Timestamp::now() + SignedDuration::from_mins(10));
        self.calm = Some(Box::new(Calm { context, referred, hasher, fingerprint, until }));
        self.sources.drop_parsed_file();
        self.records.pack();
    }

    /// Reads every resource, as any refresh does.
    pub(super) async fn check_calmly(&mut self) -> Result<Check, Error> {
        let Some(mut calm) =
            self.calm.take().filter(|calm| Timestamp::now() < calm.until && !self.has_changed_inputs())
        else {
            return Ok(Check::Unsettled(None));
        };
        self.load_record().await?;
        let reality = engine::refresh(&calm.context, self.records.record(), &BTreeSet::new()).await;
        if !reality.discoveries.is_empty()
            || calm.hasher.hash_one(reality.essence(&calm.referred)) != calm.fingerprint
        {
            return Ok(Check::Unsettled(Some(reality)));
        }
        calm.context.secrets.rest();
        self.calm = Some(calm);
        self.records.pack();
        Ok(Check::Same)
    }

    /// Whether a change among the Provisioners calls for a turn. One that doesn't admit it is no concern of
    /// an Environment in sync.
    pub fn minds_provisioners(&mut self) -> bool {
        let labels = self.sources.namespace.peek().and_then(|it| it.metadata.labels.as_ref());
        let now = labels.map(|labels| self.operator.registry.borrow().directory(labels, &[]));
        let admitted = |directory: &Directory| {
            directory.admitted().map(|offer| Arc::as_ptr(&offer.provisioner)).collect::<Vec<_>>()
        };
        self.calm.take_if(|calm| now.as_ref().map(admitted) != Some(admitted(&calm.context.directory)));
        self.calm.is_none()
    }
}
