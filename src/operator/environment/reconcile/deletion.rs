//! Holding an Environment's deletion back until its resources are destroyed.

use super::{Error, Reconciler, Turn};
use crate::api::{ApprovalMode, DeletionPolicy, EnvironmentObject, EnvironmentSpec};
use crate::operator::environment::schedule::Requeue;
use crate::status::conditions::Stall;
use crate::status::outcome::failed_apply;

impl Reconciler {
    /// Adds or removes the finalizer. The turn ends if it had to.
    pub(super) async fn follow_deletion_policy(
        &mut self,
        object: &EnvironmentObject,
        spec: &EnvironmentSpec,
    ) -> Result<Option<Requeue>, Error> {
        let is_wanted = spec.deletion_policy != DeletionPolicy::Retain;
        // Once a deletion has begun, no finalizer can be added.
        if is_wanted == object.has_finalizer() || is_wanted && object.metadata.deletion_timestamp.is_some() {
            return Ok(None);
        }
        self.reporter.set_finalizer(is_wanted).await?;
        Ok(Some(Requeue::Now))
    }

    /// The finalizer goes last, so that a crash leaves nothing behind.
    pub(super) async fn finish_deletion(&mut self) -> Result<Requeue, Error> {
        if self.records.record().has_begun() {
            self.published.delete_outputs().await?;
        }
        self.records.writer.store().purge().await?;
        self.records.invalidate();
        self.reporter.set_finalizer(false).await?;
        Ok(Requeue::Now)
    }

    /// What a deletion waits for, unless that is an approval or a running apply.
    pub(super) fn obstacle_to_deletion(
        &mut self,
        Turn { spec, outcome, .. }: &Turn<'_>,
    ) -> Option<(Stall, String)> {
        let record = self.records.record();
        let cause = match outcome.plan() {
            _ if record.approved.is_some() => return None,
            _ if spec.approval == ApprovalMode::Never => "spec.approval is Never".to_owned(),
            Err(_) => {
                let protected =
                    record.resources.iter().filter(|(_, it)| it.intended.is_protected() && !it.is_leaving);
                format!(
                    "prevent-destroy is set for {}",
                    protected.take(5).map(|(id, _)| &**id).collect::<Vec<_>>().join(", ")
                )
            }
            Ok(plan) => {
                match (outcome.drift.unchecked().next(), plan.held_back.iter().chain(&plan.held).next()) {
                    (Some((id, _, reason)), _) => format!("{id} can't be read: {reason}"),
                    (None, Some((id, it))) => format!("{id} stays: {}", it.reason),
                    (None, None) if plan.changes.is_empty() => {
                        "a create was interrupted, and its object may exist".to_owned()
                    }
                    (None, None) => return failed_apply(record, &plan.revision),
                }
            }
        };
        Some((Stall::DeletionBlocked, format!("The deletion can't end, since {cause}.")))
    }
}
