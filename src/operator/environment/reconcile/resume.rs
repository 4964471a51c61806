//! Taking up an apply that the record shows as running: after a crash, a stop, a pause or a restore.

use std::time::Duration;

use jiff::SignedDuration;

use super::load::{Declared, Pass};
use super::log::unless_refused;
use super::{Error, Reconciler};
use crate::api::status::{self, ApplyResult};
use crate::engine;
use crate::operator::environment::schedule::Requeue;
use crate::operator::history;
use crate::record::{Edit, StopReason};
use crate::store::LoadedRecord;

const BETWEEN_LOOKS_AT_A_LEASE: Duration = Duration::from_secs(2);

/// Whether the record is from a backup, so that its apply may have gone further than it says.
#[derive(PartialEq)]
enum Restored {
    No,
    Perhaps,
    Yes,
}

impl Reconciler {
    pub(super) async fn resume(
        &mut self,
        pass: &Pass<'_>,
        declared: &Declared<'_>,
        record: &mut LoadedRecord,
    ) -> Result<Requeue, Error> {
        if !record.store().has_written() {
            if self.is_run_by_another_shard(record).await? {
                self.report_without_refresh(declared, record.record()).await?;
                return Ok(Requeue::After(BETWEEN_LOOKS_AT_A_LEASE));
            }
            self.take_over(pass, declared, record).await?;
        }
        self.run(pass, declared, None, record).await
    }

    /// That one's running calls have to be recorded first, for some can't be asked for again.
    async fn is_run_by_another_shard(&mut self, record: &mut LoadedRecord) -> Result<bool, Error> {
        let election = &self.operator.election;
        let Some(writer) = record.store().last_writer().filter(|it| it.lease != election.me.lease) else {
            return Ok(false);
        };
        let lease = election
            .api
            .get_opt(&writer.lease)
            .await
            .inspect_err(|_| self.lease_observer = Default::default())?;
        Ok(lease.as_ref().and_then(|lease| self.lease_observer.holder(lease)) == Some(&writer.identity))
    }

    /// The save also fences out whoever ran this apply before.
    async fn take_over(
        &mut self,
        pass: &Pass<'_>,
        declared: &Declared<'_>,
        record: &mut LoadedRecord,
    ) -> Result<(), Error> {
        let restored = self.is_restored(record).await?;
        let mut edits = vec![touch(record)];
        if restored != Restored::No
            && let Some((apply, approved)) = record.record().clone().running()
        {
            let record = record.record();
            let directory = self.context(pass, declared, record).await?.directory;
            let mut creates =
                approved.steps.iter().filter(|(id, step)| step.creates() && !record.report.has_ended(id));
            let can_repeat_all = creates.all(|(_, step)| {
                step.to().is_some_and(|to| directory.has_idempotent_create(&to.binding.provisioner))
            });
            let mut history = self.reporter.status().history.iter();
            if history.any(|it| it.id == *apply.id && it.stopped == Some(status::StopReason::Cancelled)) {
                edits.push(Edit::StopApply(apply.id.clone(), StopReason::Cancelled));
            }
            edits.extend(engine::open_all_creates(record));
            if restored == Restored::Yes || !can_repeat_all {
                edits.push(Edit::StopApply(apply.id.clone(), StopReason::Restored));
            }
        }
        Ok(record.save(edits).await?)
    }

    async fn is_restored(&self, record: &mut LoadedRecord) -> Result<Restored, Error> {
        // A status is written after its record, so it can never know more.
        let running = record.record().running().map(|(apply, _)| apply.id.to_string());
        let mut history = self.reporter.status().history.iter();
        let is_seen_to_end =
            history.any(|it| Some(&it.id) == running.as_ref() && it.result != ApplyResult::Running);
        if record.store().is_copy() || is_seen_to_end {
            return Ok(Restored::Yes);
        }
        // A restore of all of etcd leaves no trace in it, but takes a restart of every API server.
        let Some(saved) = record.store().last_save() else { return Ok(Restored::No) };
        match self.operator.cluster.api_server_start().await? {
            Some(start) if start + SignedDuration::from_secs(1) > saved => Ok(Restored::Perhaps),
            Some(_) => Ok(Restored::No),
            None => {
                tracing::warn!(
                    "/metrics/slis gives no start time, so a restore of etcd can't be told from a crash"
                );
                Ok(Restored::No)
            }
        }
    }

    /// For an Environment that is no longer ours: lets its next operator take an unfinished apply over.
    pub async fn hand_over(&mut self) -> Result<(), Error> {
        if !self.records.has_running_apply() {
            return Ok(());
        }
        unless_refused(history::end_orphaned(&self.operator, Some(&self.reporter.object)).await)?;
        self.records.invalidate();
        let mut record = self.records.load(&self.inputs.namespace_uid().await?).await?;
        let mut result = Ok(());
        if record.store().last_writer() == Some(&self.operator.election.me) {
            record.store().writer = None;
            let edit = touch(&mut record);
            result = record.save([edit]).await;
        }
        self.records.keep(record);
        Ok(result?)
    }
}

/// An edit that changes nothing, for a save that only names its writer.
fn touch(record: &mut LoadedRecord) -> Edit {
    Edit::Outputs(record.record().outputs.clone())
}
