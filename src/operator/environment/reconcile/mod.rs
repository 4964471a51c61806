//! One reconcile of one Environment: load, decide, refresh and plan, decide again, and execute.
//!
//! Whether anything may change is never settled here: `approval::decide` is asked, and obeyed. Any await may
//! be the last, since all that a later reconcile needs is in the record or in the status.

mod approve;
mod deletion;
mod fast_path;
mod gatekeeper;
mod load;
mod log;
mod observe;
mod report;
mod resume;
mod run;

use std::sync::Arc;

use tokio::sync::Notify;
use tokio::time::Instant;

use self::fast_path::{Check, FastPath};
use self::load::Pass;
use self::log::DriftLog;
use super::Latest;
use super::reporter::Reporter;
use super::schedule::Requeue;
use crate::api::EnvironmentObject;
use crate::approval::{Decision, awaited_consumers, decide};
use crate::engine::{Interrupted, StoreError};
use crate::k8s::election::LeaseObserver;
use crate::k8s::{describe, is_transient};
use crate::model::{EnvironmentId, ambient};
use crate::operator::inputs::{self, InputCache};
use crate::operator::observer::Observer;
use crate::operator::secrets::{self, EnvironmentSecrets};
use crate::operator::{OWN_NAMESPACE, Operator, Prefetches, records};
use crate::record::{Edit, StopReason};
use crate::status::conditions::{Readiness, Stall};
use crate::status::history::FirstSeen;
use crate::store::{LoadError, LoadedRecord, RecordCache};
use crate::value::text::printable;

/// The reconcile is tried again, with backoff.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a request to the API server failed: {}", describe(.0))]
    Api(#[from] kube::Error),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Interrupted(#[from] Interrupted),
    #[error(transparent)]
    Publish(#[from] secrets::Error),
    #[error("the Environment has changed meanwhile")]
    Outdated,
}

impl Error {
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Api(error) | Self::Load(LoadError::Api(error)) if is_transient(error))
    }
}

impl From<inputs::Error> for Error {
    fn from(error: inputs::Error) -> Self {
        match error {
            inputs::Error::Api(error) => Self::Api(error),
            inputs::Error::Crowded(crowded) => Self::Interrupted(crowded.into()),
        }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Interrupted(error.into())
    }
}

pub struct Reconciler {
    operator: Arc<Operator>,
    id: EnvironmentId,
    reporter: Reporter,
    inputs: InputCache,
    records: RecordCache,
    secrets: EnvironmentSecrets,
    first_seen: FirstSeen,
    drift_log: DriftLog,
    /// Of the Lease of a shard that this Environment has come from.
    lease_observer: LeaseObserver,
    /// None unless the file observes a state.
    observer: Option<Box<Observer>>,
    fast_path: Option<Box<FastPath>>,
    /// Notified when an input, the record or one of our Secrets may have changed.
    pub wake: Arc<Notify>,
    /// Notified by backends that watch their objects.
    pub alarm: Arc<Notify>,
}

impl Reconciler {
    /// `due` is the time for which the reconcile was set, if it was. `latest` shows later changes.
    pub async fn reconcile(&mut self, due: Option<Instant>, latest: Latest) -> Result<Requeue, Error> {
        let result = self.with_record(due, latest).await;
        self.inputs.drop_parsed_file();
        self.records.rest();
        match result {
            Err(error) => self.explain(error).await,
            Ok(requeue) => Ok(requeue),
        }
    }

    async fn with_record(&mut self, due: Option<Instant>, latest: Latest) -> Result<Requeue, Error> {
        self.check_leadership().await?;
        let Some(object) = self.reporter.current().await? else { return Ok(Requeue::OnChange) };
        let spec = match &object.spec {
            Ok(spec) if *self.id.namespace != self.operator.namespace => spec,
            Ok(_) => return self.refuse((Stall::InvalidSpec, OWN_NAMESPACE.to_owned())).await,
            Err(why) => return self.refuse((Stall::InvalidSpec, printable(why))).await,
        };
        if self.follow_deletion_policy(&object, spec).await? {
            return Ok(Requeue::Now);
        }
        let pass = Pass::new(&object, spec, &self.reporter, due, latest);
        if pass.yielding(self.wait_for_memory(&pass)).await? {
            // A requeue would give the memory back, so that steady edits could starve the Environment.
            self.fast_path = None;
            return Box::pin(self.with_record(due, pass.latest)).await;
        }
        let mut record = pass.yielding(self.load_record(&pass)).await?;
        let result = self.steps(&pass, &mut record).await;
        self.records.keep(record);
        result
    }

    async fn steps(&mut self, pass: &Pass<'_>, record: &mut LoadedRecord) -> Result<Requeue, Error> {
        let read = match pass.yielding(self.check_on_fast_path(pass, record)).await? {
            Check::Same(requeue) => return Ok(requeue),
            Check::Unsettled(read) => read,
        };
        self.log_ended_apply(record).await?;
        let declared = pass.yielding(self.load_inputs(pass, record)).await?;
        if self.misses_the_record_to_destroy(&declared, record.record()) {
            return self.wait_for_the_record(&declared).await;
        }
        match decide(Some(&declared.controls), record.record(), None, ambient::now()) {
            Decision::Running(_) => return self.resume(pass, &declared, record).await,
            Decision::RecordCancel(apply) => {
                record.save([Edit::StopApply(apply, StopReason::Cancelled)]).await?;
                return Ok(Requeue::Now);
            }
            Decision::Plan => {}
            _ => return self.rest(&declared, record).await,
        }

        let planned = pass.yielding(self.refresh_and_plan(pass, &declared, record, read)).await?;
        self.log_drift(&planned, record.record()).await?;
        if declared.has_nothing_left_to_destroy(record.record()) {
            return match awaited_consumers(&declared.controls) {
                Some(objection) => self.wait(pass, &declared, planned, record, Some(objection)).await,
                None => self.finish_deletion(&declared, record).await,
            };
        }
        match planned.decide(&declared, record.record()) {
            Decision::Wait(objection) => self.wait(pass, &declared, planned, record, objection).await,
            decision => self.approve(pass, &declared, planned, record, decision).await,
        }
    }

    /// Says in the status what a person has to fix, if the error is of that kind.
    async fn explain(&mut self, error: Error) -> Result<Requeue, Error> {
        match &error {
            Error::Interrupted(Interrupted::Stopped | Interrupted::Crowded(_)) => return Ok(Requeue::Now),
            Error::Outdated => {
                self.reporter.reload().await?;
                self.fast_path = None;
                return Ok(Requeue::Now);
            }
            Error::Interrupted(Interrupted::Store(refusal @ StoreError::Refused(_))) => {
                let stall =
                    (Stall::RecordNotSaved, format!("Nothing goes on until this is mended: {refusal}"));
                let object = self.reporter.object.clone();
                let status = self.reporter.status().clone();
                self.reporter.report(&object, status, Some(stall), Readiness::Pending, false).await?;
            }
            Error::Load(LoadError::Api(_)) => {}
            Error::Load(unusable) => {
                self.refuse(records::stall(unusable, &self.id, &self.operator.namespace)).await?;
            }
            _ => {}
        }
        self.fast_path = None;
        Err(error)
    }

    async fn check_leadership(&self) -> Result<(), Interrupted> {
        let holds = self.operator.stop.run_until_cancelled(self.operator.leader_guard.holds()).await;
        if holds == Some(true) { Ok(()) } else { Err(Interrupted::Stopped) }
    }

    pub fn new(operator: Arc<Operator>, id: EnvironmentId, object: Arc<EnvironmentObject>) -> Self {
        let wake = Arc::default();
        Self {
            first_seen: FirstSeen::in_status(object.status.drift.as_ref()),
            drift_log: DriftLog::from_status(object.status.logged_drift.clone()),
            reporter: Reporter::new(&operator, &id, object),
            inputs: InputCache::new(&operator, &id, &wake),
            records: records::cache(&operator, &id, &wake),
            secrets: EnvironmentSecrets::new(&operator, &id, &wake),
            alarm: Arc::default(),
            lease_observer: LeaseObserver::default(),
            observer: None,
            fast_path: None,
            operator,
            id,
            wake,
        }
    }

    pub fn seed(&mut self, prefetches: &Prefetches) {
        self.inputs.namespace.seed(&prefetches.namespaces);
        self.records.seed(&prefetches.secrets);
        self.secrets.seed(&prefetches.secrets);
        let has_open_drift = prefetches.open_drift.as_ref().map(|all| all.has(&self.id));
        self.drift_log.is_doubtful = has_open_drift != Some(self.drift_log.mark.is_some());
    }

    /// Whether what the watch has `seen` calls for a reconcile.
    pub async fn is_news(&mut self, seen: Arc<EnvironmentObject>) -> bool {
        let is_news = self.reporter.is_news(seen).await;
        if is_news {
            self.fast_path = None;
        }
        is_news
    }

    pub fn has_changed_inputs(&mut self) -> bool {
        self.observer.as_ref().is_some_and(|it| it.states.has_changed())
            || self.inputs.has_changed()
            || self.secrets.has_changed()
            || self.records.has_changed()
    }
}
