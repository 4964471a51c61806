//! Holding an Environment's deletion back until its resources are destroyed.

use super::{Error, Reconciler};
use crate::api::{DeletionPolicy, EnvironmentObject, EnvironmentSpec};
use crate::operator::environment::schedule::Requeue;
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

    /// The finalizer goes last, so that a crash leaves nothing behind.
    pub(super) async fn finish_deletion(&mut self, record: &mut LoadedRecord) -> Result<Requeue, Error> {
        // A late `Retain` keeps the record and the outputs.
        if self.reporter.reload().await? {
            return Ok(Requeue::Now);
        }
        if record.record().has_begun() {
            self.secrets.delete_outputs().await?;
        }
        self.records.invalidate();
        record.store().purge().await?;
        self.reporter.set_finalizer(false).await?;
        Ok(Requeue::Now)
    }
}
