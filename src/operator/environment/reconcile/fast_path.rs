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

pub struct FastPath {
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
    pub(super) fn enter_fast_path(&mut self, turn: &Turn<'_>, mut context: Context, file: &File) {
        let status = &self.reporter.status;
        let is_settled = status.phase == Phase::InSync
            && file.data.is_empty()
            && self.records.writer.record().creating.is_empty();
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
        let fingerprint = hasher.hash_one(turn.reality.fingerprint(&referred));
        let until = heartbeat.min(Timestamp::now() + SignedDuration::from_mins(10));
        self.fast_path = Some(Box::new(FastPath { context, referred, hasher, fingerprint, until }));
        self.inputs.drop_parsed_file();
        self.records.pack();
    }

    /// Reads every resource, as any refresh does.
    pub(super) async fn check_on_fast_path(&mut self) -> Result<Check, Error> {
        let Some(mut fast_path) = self
            .fast_path
            .take()
            .filter(|fast_path| Timestamp::now() < fast_path.until && !self.has_changed_inputs())
        else {
            return Ok(Check::Unsettled(None));
        };
        self.load_record().await?;
        let reality = engine::refresh(&fast_path.context, self.records.record(), &BTreeSet::new()).await;
        if !reality.discoveries.is_empty()
            || fast_path.hasher.hash_one(reality.fingerprint(&fast_path.referred)) != fast_path.fingerprint
        {
            return Ok(Check::Unsettled(Some(reality)));
        }
        fast_path.context.secrets.rest();
        self.fast_path = Some(fast_path);
        self.records.pack();
        Ok(Check::Same)
    }

    /// Whether a change among the Provisioners calls for a turn. One that doesn't admit it is no concern of
    /// an Environment in sync.
    pub fn minds_provisioners(&mut self) -> bool {
        let labels = self.inputs.namespace.peek().and_then(|it| it.metadata.labels.as_ref());
        let now = labels.map(|labels| self.operator.registry.borrow().directory(labels, &[]));
        let admitted = |directory: &Directory| {
            directory.admitted().map(|offer| Arc::as_ptr(&offer.provisioner)).collect::<Vec<_>>()
        };
        self.fast_path
            .take_if(|fast_path| now.as_ref().map(admitted) != Some(admitted(&fast_path.context.directory)));
        self.fast_path.is_none()
    }
}
