//! Checking an Environment that was in sync, without planning it again.
//!
//! While file, record and reality stay the same, so does the empty plan, unless it depends on the
//! clock or on an output that the file doesn't use. So it is made anew at least every ten minutes.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use jiff::Timestamp;
use tokio::time::Instant;

use super::load::{Pass, Planned};
use super::{Error, Reconciler};
use crate::api::HEARTBEAT;
use crate::api::status::Phase;
use crate::config::File;
use crate::engine::{self, Context, Reality};
use crate::model::{ResourceId, ambient};
use crate::provisioner::Directory;
use crate::record::Record;
use crate::store::LoadedRecord;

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
    /// A full reconcile is due. It can use what was read, if that is given, with the time of the read.
    Unsettled(Option<(Reality, Instant)>),
}

impl Reconciler {
    /// After a plan that has been reported.
    pub(super) fn enter_fast_path(&mut self, planned: Planned, file: &File, record: &Record) {
        let status = &self.reporter.status;
        let Some(last_refresh) = &status.last_refresh_time else { return };
        if status.phase != Phase::InSync || !file.data.is_empty() || !record.creating.is_empty() {
            return;
        }
        let references =
            file.references().map(|(_, it)| it).chain(file.resources.values().flat_map(|it| it.references()));
        let referred = references.filter_map(|it| it.resource().cloned()).collect();
        let Planned { mut context, reality, .. } = planned;
        context.secrets.rest();
        context.directory.0.retain(|offer| offer.admits);
        let hasher = RandomState::new();
        let fingerprint = hasher.hash_one(reality.fingerprint(&referred));
        let until = last_refresh.0.min(ambient::now()) + HEARTBEAT;
        self.fast_path = Some(Box::new(FastPath { context, referred, hasher, fingerprint, until }));
        self.inputs.drop_parsed_file();
    }

    /// Reads every resource, as any refresh does.
    pub(super) async fn check_on_fast_path(
        &mut self,
        pass: &Pass<'_>,
        record: &mut LoadedRecord,
    ) -> Result<Check, Error> {
        let Some(mut fast_path) = self.fast_path.take().filter(|it| ambient::now() < it.until) else {
            return Ok(Check::Unsettled(None));
        };
        let started = Instant::now();
        let reality = engine::refresh(&fast_path.context, record.record(), &BTreeSet::new()).await;
        if !reality.discoveries.is_empty() {
            return Ok(Check::Unsettled(None));
        }
        if fast_path.hasher.hash_one(reality.fingerprint(&fast_path.referred)) != fast_path.fingerprint {
            return Ok(Check::Unsettled(Some((reality, started))));
        }
        fast_path.context.secrets.rest();
        self.fast_path = Some(fast_path);
        self.operator.metrics.refreshed(pass.due, started);
        Ok(Check::Same)
    }

    /// Whether a change among the Provisioners calls for a reconcile. One that doesn't admit it is no concern
    /// of an Environment in sync.
    pub fn minds_provisioners(&mut self) -> bool {
        let labels = self.inputs.namespace.peek().and_then(|it| it.metadata.labels.as_ref());
        let now = labels.map(|labels| self.operator.registry.borrow().directory(labels, &[]));
        let admitted = |directory: &Directory| {
            directory.admitted().map(|offer| Arc::as_ptr(&offer.provisioner)).collect::<Vec<_>>()
        };
        if let Some(fast_path) = &self.fast_path
            && now.as_ref().map(admitted) != Some(admitted(&fast_path.context.directory))
        {
            self.fast_path = None;
        }
        self.fast_path.is_none()
    }
}
