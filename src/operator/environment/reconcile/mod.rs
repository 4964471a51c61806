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

use self::fast_path::Calm;
use self::refresh::Sight;
use super::Latest;
use super::reporter::Reporter;
use super::schedule::Next;
use crate::api::{APPROVE, ApprovalMode, EnvironmentSpec, Object};
use crate::approval::auto::{self, Ruling};
use crate::approval::ids::{self, Ids, Request};
use crate::config::File;
use crate::engine::{self, Context, Halt, Reality, StoreError};
use crate::k8s::election::Vigil;
use crate::k8s::{describe, is_passing};
use crate::model::{EnvironmentId, PlanId};
use crate::operator::inputs::Sources;
use crate::operator::records::{self, Records};
use crate::operator::secrets::{self, Published};
use crate::operator::{OWN_NAMESPACE, Operator, Stocks};
use crate::plan::PlanOutcome;
use crate::provisioner::Urgency;
use crate::record::Owner;
use crate::status::conditions::{Stall, Standing};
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
    Halt(#[from] Halt),
    #[error(transparent)]
    Publish(#[from] secrets::Error),
}

impl Error {
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Api(error) | Self::Load(LoadError::Api(error)) if is_passing(error))
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::Halt(error.into())
    }
}

pub struct Reconciler {
    operator: Arc<Operator>,
    id: EnvironmentId,
    latest: Latest,
    reporter: Reporter,
    sources: Sources,
    records: Records,
    published: Published,
    first_seen: FirstSeen,
    /// Over the Lease of a shard that this Environment has come from.
    vigil: Vigil,
    calm: Option<Box<Calm>>,
    /// Notified by backends that watch their objects.
    pub alarm: Arc<Notify>,
}

/// What a turn has learned.
struct Turn<'a> {
    object: &'a Object,
    spec: &'a EnvironmentSpec,
    survey: PlanOutcome,
    reality: Reality,
    ids: Ids,
    ruling: Ruling,
}

impl Reconciler {
    pub fn new(
        operator: Arc<Operator>,
        id: EnvironmentId,
        object: Arc<Object>,
        latest: Latest,
        wake: Arc<Notify>,
    ) -> Self {
        Self {
            first_seen: FirstSeen::in_status(object.status.drift.as_ref()),
            reporter: Reporter::new(&operator, &id, object),
            sources: Sources::new(&operator, &id, &wake),
            records: Records::new(&operator, &id, &wake),
            published: Published::new(&operator, &id, &wake),
            alarm: Arc::default(),
            vigil: Vigil::default(),
            calm: None,
            operator,
            id,
            latest,
        }
    }

    pub fn recall(&mut self, stocks: &Stocks) {
        self.sources.namespace.recall(&stocks.namespaces);
        self.records.ledger.store().head.recall(&stocks.secrets);
        self.published.recall(&stocks.secrets);
    }

    pub async fn is_news(&mut self, seen: Arc<Object>) -> bool {
        let is_news = self.reporter.is_news(seen).await;
        self.calm.take_if(|_| is_news);
        is_news
    }

    pub fn has_changed_inputs(&mut self) -> bool {
        self.sources.has_changed()
            || self.published.has_changed()
            || self.records.ledger.store().head.has_changed()
    }

    /// `due` is the time for which the turn was set, if it was.
    pub async fn reconcile(&mut self, due: Option<Instant>) -> Result<Next, Error> {
        let result = self.take_turn(due).await;
        match &result {
            Err(Error::Halt(Halt::Stopped)) => return Ok(Next::Now),
            Err(Error::Halt(Halt::Store(error))) => {
                self.records.forget();
                if matches!(error, StoreError::Refused(_)) {
                    let stall =
                        (Stall::RecordNotSaved, format!("Nothing goes on until this is mended: {error}"));
                    self.reporter
                        .report(self.reporter.status.clone(), Some(stall), Standing::Pending, false)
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

    async fn take_turn(&mut self, due: Option<Instant>) -> Result<Next, Error> {
        self.check_tenure().await?;
        let Some((object, urgency)) = self.read_environment().await? else {
            return Ok(Next::OnChange);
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
            () = approval, if urgency == Urgency::Background => None,
            sight = self.look(&object, spec, urgency, due) => Some(sight?),
        };
        match sight {
            None => {
                self.records.forget();
                self.reporter.reload().await?;
                Ok(Next::Now)
            }
            Some(Sight::Resting { revision }) => {
                self.report_without_refresh(&object, &revision).await.map(|()| Next::OnChange)
            }
            Some(Sight::Applying { context, revision }) => self.resume(&object, context, &revision).await,
            Some(Sight::Destroyed) => self.finish_deletion().await,
            Some(Sight::Calm) => Ok(Next::After(spec.interval.into())),
            Some(Sight::Planned { context, survey, reality, file }) => {
                let turn = self.weigh(&object, spec, *survey, reality);
                self.act(turn, context, &file).await
            }
        }
    }

    async fn check_tenure(&self) -> Result<(), Halt> {
        let holds = self.operator.stop.run_until_cancelled(self.operator.tenure.holds()).await;
        if holds == Some(true) { Ok(()) } else { Err(Halt::Stopped) }
    }

    /// An approval is checked against what the API server has now, never against a cache.
    async fn read_environment(&mut self) -> Result<Option<(Arc<Object>, Urgency)>, Error> {
        let Some(object) = self.reporter.object(false).await? else {
            return Ok(None);
        };
        let ids = Ids::in_status(&self.reporter.status);
        if !object.annotation(APPROVE).is_some_and(|value| ids.includes(value.trim())) {
            return Ok(Some((object, Urgency::Background)));
        }
        self.sources.forget();
        self.records.ledger.store().head.forget();
        Ok(self.reporter.object(true).await?.map(|object| (object, Urgency::Approved)))
    }

    /// Returns whether it is another than was in memory.
    async fn load_record(&mut self) -> Result<bool, Error> {
        let namespace_uid = self.sources.namespace.get().await?.and_then(ResourceExt::uid);
        let is_reloaded = self.records.load(&namespace_uid.unwrap_or_default()).await?;
        let end = self.records.end_of_restored_apply();
        self.records.ledger.save(end).await?;
        Ok(is_reloaded)
    }

    fn weigh<'a>(
        &mut self,
        object: &'a Object,
        spec: &'a EnvironmentSpec,
        survey: PlanOutcome,
        reality: Reality,
    ) -> Turn<'a> {
        let (earlier, record) = (Ids::in_status(&self.reporter.status), self.records.ledger.record());
        let ids = match spec.approval {
            ApprovalMode::Never => Ids { is_incomplete: survey.is_incomplete(), ..Ids::default() },
            _ => ids::assign(
                &survey,
                earlier,
                &self.operator.sealer,
                &object.uid().unwrap_or_default(),
                record,
            ),
        };
        let ruling = auto::rule(spec, object.is_being_destroyed(), &survey, record, Timestamp::now());
        Turn { object, spec, survey, reality, ids, ruling }
    }

    async fn act(&mut self, turn: Turn<'_>, context: Context, file: &File) -> Result<Next, Error> {
        let Turn { object, spec, survey, reality, ids, ruling } = &turn;
        let asked = self.request(object).open_plan().filter(|_| context.caller.urgency == Urgency::Approved);
        if let Some(id) = asked.clone().filter(|asked| ids.accept.as_ref().is_some_and(|it| it.id == **asked))
        {
            if self.has_stale_facts().await? {
                return Ok(Next::Now);
            }
            let revision = survey.plan().map_or("", |plan| &plan.revision);
            engine::accept(&context, &mut self.records.ledger, &survey.drift, reality, id, revision).await?;
            return Ok(Next::Now);
        }
        let is_asked = |id: &PlanId| asked.as_ref() == Some(id);
        if let Some((id, plan)) =
            ids.current_id().zip(survey.plan().ok()).filter(|(id, _)| is_asked(id) || *ruling == Ruling::Go)
        {
            let is_unasked = !is_asked(&id);
            if self.has_stale_facts().await? {
                return Ok(Next::Now);
            }
            let owner =
                Owner { uid: object.uid().unwrap_or_default(), is_destroy: object.is_being_destroyed() };
            engine::approve(&self.records.ledger, plan, id, is_unasked, owner).await?;
            if let Err(error) = self.report(&turn).await {
                tracing::warn!("the apply goes on, though {error}");
            }
            return self.apply(object, context, reality).await;
        }
        let operator = self.operator.clone();
        let _place = operator.api_place(context.caller.urgency).await?;
        self.report(&turn).await?;
        self.calm_down(&turn, context, file);
        Ok(Next::After(ruling.pause().into_iter().fold(spec.interval.into(), Duration::min)))
    }

    /// A refresh can take minutes, and a person may have said stop in that time.
    async fn has_stale_facts(&mut self) -> Result<bool, Error> {
        Ok(self.reporter.reload().await? || self.sources.have_changed_on_server().await?)
    }

    fn request<'a>(&'a mut self, object: &'a Object) -> Request<'a> {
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
    let approves =
        |seen: &Arc<Object>| seen.annotation(APPROVE).is_some_and(|value| ids.includes(value.trim()));
    if latest.wait_for(|seen| seen.as_ref().is_none_or(approves)).await.is_err() {
        std::future::pending().await
    }
}
