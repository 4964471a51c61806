//! One Environment's turn: refresh, plan, and apply if the plan is approved.

mod apply;
mod deletion;
mod fast_path;
mod refresh;
mod report;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use tokio::sync::Notify;
use tokio::time::Instant;

use self::fast_path::FastPath;
use self::refresh::Sight;
use super::Latest;
use super::reporter::Reporter;
use super::schedule::Requeue;
use crate::api::{APPROVE, ApprovalMode, EnvironmentObject, EnvironmentSpec};
use crate::approval::auto::{self, Ruling};
use crate::approval::ids::{self, Ids, Request};
use crate::config::File;
use crate::engine::{self, Context, Interrupted, Reality, StoreError};
use crate::k8s::election::LeaseObserver;
use crate::k8s::{describe, is_transient};
use crate::model::{EnvironmentId, PlanId};
use crate::operator::inputs::InputCache;
use crate::operator::records::{self, Records};
use crate::operator::secrets::{self, EnvironmentSecrets};
use crate::operator::{OWN_NAMESPACE, Operator, Prefetches};
use crate::plan::PlanOutcome;
use crate::provisioner::Priority;
use crate::record::Owner;
use crate::status::conditions::{Readiness, Stall};
use crate::status::history::FirstSeen;
use crate::store::LoadError;
use crate::value::text::printable;

/// The turn is tried again, with backoff.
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
}

impl Error {
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Api(error) | Self::Load(LoadError::Api(error)) if is_transient(error))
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
    latest: Latest,
    reporter: Reporter,
    inputs: InputCache,
    records: Records,
    published: EnvironmentSecrets,
    first_seen: FirstSeen,
    /// Over the Lease of a shard that this Environment has come from.
    observer: LeaseObserver,
    fast_path: Option<Box<FastPath>>,
    /// Notified by backends that watch their objects.
    pub alarm: Arc<Notify>,
}

/// What a turn has learned.
struct Turn<'a> {
    object: &'a EnvironmentObject,
    spec: &'a EnvironmentSpec,
    outcome: PlanOutcome,
    reality: Reality,
    ids: Ids,
    ruling: Ruling,
}

impl Reconciler {
    pub fn new(
        operator: Arc<Operator>,
        id: EnvironmentId,
        object: Arc<EnvironmentObject>,
        latest: Latest,
        wake: Arc<Notify>,
    ) -> Self {
        Self {
            first_seen: FirstSeen::in_status(object.status.drift.as_ref()),
            reporter: Reporter::new(&operator, &id, object),
            inputs: InputCache::new(&operator, &id, &wake),
            records: Records::new(&operator, &id, &wake),
            published: EnvironmentSecrets::new(&operator, &id, &wake),
            alarm: Arc::default(),
            observer: LeaseObserver::default(),
            fast_path: None,
            operator,
            id,
            latest,
        }
    }

    pub fn seed(&mut self, prefetches: &Prefetches) {
        self.inputs.namespace.seed(&prefetches.namespaces);
        self.records.writer.store().head.seed(&prefetches.secrets);
        self.published.seed(&prefetches.secrets);
    }

    pub async fn is_news(&mut self, seen: Arc<EnvironmentObject>) -> bool {
        let is_news = self.reporter.is_news(seen).await;
        self.fast_path.take_if(|_| is_news);
        is_news
    }

    pub fn has_changed_inputs(&mut self) -> bool {
        self.inputs.has_changed()
            || self.published.has_changed()
            || self.records.writer.store().head.has_changed()
    }

    /// `due` is the time for which the turn was set, if it was.
    pub async fn reconcile(&mut self, due: Option<Instant>) -> Result<Requeue, Error> {
        let result = self.reconcile_once(due).await;
        match &result {
            Err(Error::Interrupted(Interrupted::Stopped)) => return Ok(Requeue::Now),
            Err(Error::Interrupted(Interrupted::Store(error))) => {
                self.records.invalidate();
                if matches!(error, StoreError::Refused(_)) {
                    let stall =
                        (Stall::RecordNotSaved, format!("Nothing goes on until this is mended: {error}"));
                    self.reporter
                        .report(self.reporter.status.clone(), Some(stall), Readiness::Pending, false)
                        .await?;
                }
            }
            Err(Error::Load(error)) if !matches!(error, LoadError::Api(_)) => {
                self.refuse(records::stall(error, &self.id, &self.operator.namespace)).await?;
            }
            _ => {}
        }
        result
    }

    async fn reconcile_once(&mut self, due: Option<Instant>) -> Result<Requeue, Error> {
        self.check_leadership().await?;
        let Some((object, priority)) = self.read_environment().await? else {
            return Ok(Requeue::OnChange);
        };
        let spec = match &object.spec {
            Ok(spec) if *self.id.namespace != self.operator.namespace => spec,
            Ok(_) => return self.refuse((Stall::InvalidSpec, OWN_NAMESPACE.to_owned())).await,
            Err(why) => return self.refuse((Stall::InvalidSpec, printable(why))).await,
        };
        self.end_disowned_apply(&object).await?;
        if let Some(next) = self.follow_deletion_policy(&object, spec).await? {
            return Ok(next);
        }
        // A background turn may wait long for its places, and an approval must not wait behind it.
        let approval = approval_comes(self.latest.clone(), Ids::in_status(&self.reporter.status));
        let sight = tokio::select! {
            biased;
            () = approval, if priority == Priority::Background => None,
            sight = self.look(&object, spec, priority, due) => Some(sight?),
        };
        match sight {
            None => {
                self.records.invalidate();
                self.reporter.reload().await?;
                Ok(Requeue::Now)
            }
            Some(Sight::Resting { revision }) => {
                self.report_without_refresh(&object, &revision).await.map(|()| Requeue::OnChange)
            }
            Some(Sight::Applying { context, revision }) => self.resume(&object, context, &revision).await,
            Some(Sight::Destroyed) => self.finish_deletion().await,
            Some(Sight::FastPath) => Ok(Requeue::After(spec.interval.into())),
            Some(Sight::Planned { context, outcome, reality, file }) => {
                let turn = self.weigh(&object, spec, *outcome, reality);
                self.act(turn, context, &file).await
            }
        }
    }

    async fn check_leadership(&self) -> Result<(), Interrupted> {
        let holds = self.operator.stop.run_until_cancelled(self.operator.leader_guard.holds()).await;
        if holds == Some(true) { Ok(()) } else { Err(Interrupted::Stopped) }
    }

    /// An approval is checked against what the API server has now, never against a cache.
    async fn read_environment(&mut self) -> Result<Option<(Arc<EnvironmentObject>, Priority)>, Error> {
        let Some(object) = self.reporter.object(false).await? else {
            return Ok(None);
        };
        let ids = Ids::in_status(&self.reporter.status);
        if !object.annotation(APPROVE).is_some_and(|value| ids.includes(value.trim())) {
            return Ok(Some((object, Priority::Background)));
        }
        self.inputs.invalidate();
        self.records.writer.store().head.invalidate();
        Ok(self.reporter.object(true).await?.map(|object| (object, Priority::Approved)))
    }

    /// Returns whether it is another than was in memory.
    async fn load_record(&mut self) -> Result<bool, Error> {
        let namespace_uid = self.inputs.namespace.get().await?.and_then(ResourceExt::uid);
        let is_reloaded = self.records.load(&namespace_uid.unwrap_or_default()).await?;
        let end = self.records.end_of_restored_apply();
        self.records.writer.save(end).await?;
        Ok(is_reloaded)
    }

    fn weigh<'a>(
        &mut self,
        object: &'a EnvironmentObject,
        spec: &'a EnvironmentSpec,
        outcome: PlanOutcome,
        reality: Reality,
    ) -> Turn<'a> {
        let (earlier, record) = (Ids::in_status(&self.reporter.status), self.records.writer.record());
        let ids = match spec.approval {
            ApprovalMode::Never => Ids { is_incomplete: outcome.is_incomplete(), ..Ids::default() },
            _ => ids::assign(
                &outcome,
                earlier,
                &self.operator.sealer,
                &object.uid().unwrap_or_default(),
                record,
            ),
        };
        let ruling = auto::rule(spec, object.is_being_destroyed(), &outcome, record, Timestamp::now());
        Turn { object, spec, outcome, reality, ids, ruling }
    }

    async fn act(&mut self, turn: Turn<'_>, context: Context, file: &File) -> Result<Requeue, Error> {
        let Turn { object, spec, outcome, reality, ids, ruling } = &turn;
        let asked =
            self.request(object).open_plan().filter(|_| context.caller.priority == Priority::Approved);
        if let Some(id) = asked.clone().filter(|asked| ids.accept.as_ref().is_some_and(|it| it.id == **asked))
        {
            if self.has_stale_facts().await? {
                return Ok(Requeue::Now);
            }
            let revision = outcome.plan().map_or("", |plan| &plan.revision);
            engine::accept(&context, &mut self.records.writer, &outcome.drift, reality, id, revision).await?;
            return Ok(Requeue::Now);
        }
        let is_asked = |id: &PlanId| asked.as_ref() == Some(id);
        if let Some((id, plan)) =
            ids.current_id().zip(outcome.plan().ok()).filter(|(id, _)| is_asked(id) || *ruling == Ruling::Go)
        {
            let is_unasked = !is_asked(&id);
            if self.has_stale_facts().await? {
                return Ok(Requeue::Now);
            }
            let owner =
                Owner { uid: object.uid().unwrap_or_default(), is_destroy: object.is_being_destroyed() };
            engine::approve(&self.records.writer, plan, id, is_unasked, owner).await?;
            if let Err(error) = self.report(&turn).await {
                tracing::warn!("the apply goes on, though {error}");
            }
            return self.apply(object, context, reality).await;
        }
        let operator = self.operator.clone();
        let _place = operator.api_place(context.caller.priority).await?;
        self.report(&turn).await?;
        self.enter_fast_path(&turn, context, file);
        Ok(Requeue::After(ruling.pause().into_iter().fold(spec.interval.into(), Duration::min)))
    }

    /// A refresh can take minutes, and a person may have said stop in that time.
    async fn has_stale_facts(&mut self) -> Result<bool, Error> {
        Ok(self.reporter.reload().await? || self.inputs.have_changed_on_server().await?)
    }

    fn request<'a>(&'a mut self, object: &'a EnvironmentObject) -> Request<'a> {
        let spec = object.spec.as_ref().ok();
        Request {
            environment: &self.id,
            annotation: object.annotation(APPROVE),
            record: self.records.record(),
            is_suspended: spec.is_some_and(|spec| spec.suspend),
            only_observes: spec.is_some_and(|spec| spec.approval == ApprovalMode::Never),
        }
    }
}

/// Also returns when the Environment is no longer ours.
async fn approval_comes(mut latest: Latest, ids: Ids) {
    let approves = |seen: &Arc<EnvironmentObject>| {
        seen.annotation(APPROVE).is_some_and(|value| ids.includes(value.trim()))
    };
    if latest.wait_for(|seen| seen.as_ref().is_none_or(approves)).await.is_err() {
        std::future::pending().await
    }
}
