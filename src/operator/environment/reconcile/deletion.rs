//! Holding an Environment's deletion back until its resources are destroyed.

use super::load::Declared;
use super::{Error, Reconciler};
use crate::api::{DeletionPolicy, EnvironmentObject, EnvironmentSpec};
use crate::operator::environment::schedule::Requeue;
use crate::record::Record;
use crate::status::conditions::{Readiness, Stall};
use crate::store::LoadedRecord;

impl Reconciler {
    /// Adds or removes the finalizer. Returns true if it had to.
    pub(super) async fn follow_deletion_policy(
        &mut self,
        object: &EnvironmentObject,
        spec: &EnvironmentSpec,
    ) -> Result<bool, Error> {
        let is_wanted = spec.deletion_policy != DeletionPolicy::Retain;
        // Once a deletion has begun, no finalizer can be added.
        if is_wanted == object.has_finalizer() || is_wanted && object.metadata.deletion_timestamp.is_some() {
            return Ok(false);
        }
        self.reporter.set_finalizer(is_wanted).await?;
        Ok(true)
    }

    /// Whether the status tells of resources whose record is away, as in the middle of a restore.
    pub(super) fn misses_the_record_to_destroy(&self, declared: &Declared<'_>, record: &Record) -> bool {
        let status = self.reporter.status();
        let had_resources = !status.history.is_empty() && status.plan.is_some();
        declared.controls.deletion.destroys() && had_resources && !record.has_begun()
    }

    pub(super) async fn wait_for_the_record(&mut self, declared: &Declared<'_>) -> Result<Requeue, Error> {
        let why =
            "The deletion waits, since the record is missing. Restore it, or set deletionPolicy to Retain.";
        let stall = Some((Stall::DeletionBlocked, why.to_owned()));
        let mut status = self.reporter.status().clone();
        status.retire_ids();
        self.reporter.report(declared.object, status, stall, Readiness::Pending, false).await?;
        Ok(Requeue::OnChange)
    }

    /// The finalizer goes last, so that a crash leaves nothing behind.
    pub(super) async fn finish_deletion(
        &mut self,
        declared: &Declared<'_>,
        record: &mut LoadedRecord,
    ) -> Result<Requeue, Error> {
        // A late `Retain` keeps the record and the outputs.
        if self.reporter.reload().await? {
            return Ok(Requeue::Now);
        }
        if record.record().has_begun() {
            self.report_nothing_left(declared, record.record()).await?;
            self.secrets.delete_outputs().await?;
        }
        self.records.invalidate();
        record.store().purge().await?;
        self.reporter.set_finalizer(false).await?;
        Ok(Requeue::Now)
    }
}
