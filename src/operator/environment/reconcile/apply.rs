//! Running an approved plan, and handing it from one operator to the next.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{Error, Reconciler};
use crate::api::{DeletionPolicy, EnvironmentObject};
use crate::engine::{self, Context, Reality};
use crate::operator::environment::schedule::Requeue;
use crate::provisioner::Priority;
use crate::record::{Edit, Owner};
use crate::status::history;

const BETWEEN_PROGRESS_REPORTS: Duration = Duration::from_secs(1);
const BETWEEN_LOOKS_AT_A_LEASE: Duration = Duration::from_secs(2);

fn is_disowned(owner: &Owner, object: &EnvironmentObject) -> bool {
    let is_retained = object.spec.as_ref().is_ok_and(|spec| spec.deletion_policy == DeletionPolicy::Retain);
    object.metadata.uid.as_ref() != Some(&owner.uid)
        || owner.is_destroy && (is_retained || !object.is_being_destroyed())
}

impl Reconciler {
    /// Ends an apply whose Environment is gone, and a destroy that `Retain` has called off.
    pub(super) async fn end_disowned_apply(&mut self, object: &EnvironmentObject) -> Result<(), Error> {
        let owner = self.records.record().approved.as_ref().and_then(|it| it.owner.as_ref());
        if owner.is_some_and(|owner| is_disowned(owner, object)) {
            self.records.writer.save([Edit::EndApply(jiff::Timestamp::now())]).await?;
        }
        Ok(())
    }

    /// Goes on with an apply that the record shows as running.
    pub(super) async fn resume(
        &mut self,
        object: &EnvironmentObject,
        context: Context,
        revision: &str,
    ) -> Result<Requeue, Error> {
        self.report_without_refresh(object, revision).await?;
        if self.is_run_by_another_shard().await? {
            return Ok(Requeue::After(BETWEEN_LOOKS_AT_A_LEASE));
        }
        // A write of our own fences out whoever ran this apply before.
        self.touch_record().await?;
        self.apply(object, context, &Reality::default()).await
    }

    /// That one's running calls have to be recorded first, for some can't be asked for again.
    async fn is_run_by_another_shard(&mut self) -> Result<bool, Error> {
        let election = &self.operator.election;
        let Some(writer) =
            self.records.writer.store().last_writer().filter(|it| it.lease != election.me.lease).cloned()
        else {
            return Ok(false);
        };
        let lease =
            election.api.get_opt(&writer.lease).await.inspect_err(|_| self.observer = Default::default())?;
        Ok(lease.as_ref().and_then(|lease| self.observer.holder(lease)) == Some(&writer.identity))
    }

    async fn touch_record(&mut self) -> Result<(), Error> {
        let outputs = self.records.record().outputs.clone();
        Ok(self.records.writer.save([Edit::Outputs(outputs)]).await?)
    }

    /// For an Environment that is no longer ours: lets its next operator take an unfinished apply over.
    pub async fn hand_over(&mut self) -> Result<(), Error> {
        if self.records.record().approved.is_none() {
            return Ok(());
        }
        self.records.invalidate();
        self.load_record().await?;
        let store = self.records.writer.store();
        store.writer = None;
        if store.last_writer() == Some(&self.operator.election.me) {
            self.touch_record().await
        } else {
            Ok(())
        }
    }

    /// Runs the approved plan to its end, unless the Environment is suspended or leaves this shard meanwhile.
    pub(super) async fn apply(
        &mut self,
        object: &EnvironmentObject,
        mut context: Context,
        reality: &Reality,
    ) -> Result<Requeue, Error> {
        context.caller.priority = Priority::Approved;
        let owner = self.records.record().approved.as_ref().and_then(|it| it.owner.clone());
        // The watch may still show a version from before the approval.
        let says_stop = |seen: &Arc<EnvironmentObject>| {
            let is_later = seen.metadata.generation > object.metadata.generation;
            seen.metadata.uid != object.metadata.uid
                || is_later && seen.spec.as_ref().is_ok_and(|spec| spec.suspend)
                || is_later && owner.as_ref().is_some_and(|owner| is_disowned(owner, seen))
        };
        let mut latest = self.latest.clone();
        let interruption = async {
            _ = latest.wait_for(|seen| seen.as_ref().is_none_or(says_stop)).await;
            context.caller.stop.cancel();
            std::future::pending().await
        };
        // A report costs as much as the plan is long, so a long one is reported less often.
        let pause =
            BETWEEN_PROGRESS_REPORTS.mul_f64((self.records.record().report.0.len() as f64 / 1000.0).max(1.0));
        let has_ended = CancellationToken::new();
        let work = async {
            let _guard = has_ended.drop_guard_ref();
            tokio::select! {
                biased;
                never = interruption => never,
                result = engine::apply(&context, &self.records.writer, reality) => result,
            }
        };
        let progress = async {
            while has_ended.run_until_cancelled(tokio::time::sleep(pause)).await.is_some() {
                let last_apply = history::last_apply(&self.id, &*self.records.writer.read().await);
                if !context.caller.stop.is_cancelled() {
                    self.reporter.report_progress(last_apply).await;
                }
            }
        };
        tokio::join!(work, progress).0?;
        self.records
            .record()
            .applies
            .first()
            .into_iter()
            .for_each(|apply| self.operator.metrics.applied(apply));
        // Applications should not wait for the refresh that follows. That one reports any error.
        if !object.is_being_destroyed() && self.operator.leader_guard.holds().await {
            _ = self.published.write_outputs(self.records.record(), true).await;
        }
        Ok(Requeue::Now)
    }
}
