//! One Environment's turn: refresh, plan, and apply if the plan is approved.

mod deletion;
mod report;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::approval::{Ids, Request};
use super::conditions::{Stall, Standing};
use super::pace::Next;
use super::published::{self, Published};
use super::records::{self, Records};
use super::reporter::Reporter;
use super::sources::Sources;
use super::status::{self, FirstSeen};
use super::store::LoadError;
use super::survey::Survey;
use super::unasked::{self, Ruling};
use super::worker::{Latest, Object};
use super::{OWN_NAMESPACE, Operator, describe};
use crate::api::{APPROVE, ApprovalMode, EnvironmentSpec, HOLD, held_ids};
use crate::engine::{self, Context, Halt, Reality, StoreError, Wish};
use crate::model::{EnvironmentId, PlanId};
use crate::provisioner::Urgency;
use crate::record::Edit;
use crate::value::text::printable;

const BETWEEN_PROGRESS_REPORTS: Duration = Duration::from_secs(1);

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
    Publish(#[from] published::Error),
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
    /// Notified by backends that watch their objects.
    pub alarm: Arc<Notify>,
}

/// What a turn has learned.
struct Turn<'a> {
    object: &'a Object,
    spec: &'a EnvironmentSpec,
    survey: Survey,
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
            reporter: Reporter::new(&operator.cluster.requests, &id, object),
            sources: Sources::new(&operator, &id, &wake),
            records: Records::new(&operator, &id, &wake),
            published: Published::new(&operator, &id, &wake),
            alarm: Arc::default(),
            operator,
            id,
            latest,
        }
    }

    pub async fn is_news(&mut self, seen: &Object) -> bool {
        self.reporter.is_news(seen).await
    }

    pub fn has_changed_inputs(&mut self) -> bool {
        self.sources.has_changed()
            || self.published.has_changed()
            || self.records.ledger.store().head.has_changed()
    }

    pub async fn reconcile(&mut self) -> Result<Next, Error> {
        let result = self.take_turn().await;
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

    async fn take_turn(&mut self) -> Result<Next, Error> {
        let Some((object, urgency)) = self.read_environment().await? else {
            return Ok(Next::OnChange);
        };
        let spec = match &object.spec {
            Ok(spec) if *self.id.namespace != self.operator.namespace => spec,
            Ok(_) => return self.refuse((Stall::InvalidSpec, OWN_NAMESPACE.to_owned())).await,
            Err(why) => return self.refuse((Stall::InvalidSpec, printable(why))).await,
        };
        if let Some(next) = self.follow_deletion_policy(&object, spec).await? {
            return Ok(next);
        }
        self.load_record().await?;
        let (mut file, inputs) = self.sources.load(spec).await?;
        if object.is_being_destroyed() {
            file = Arc::new(file.emptied());
        }
        let is_applying = self.records.record().approved.is_some();
        let is_retained = object.metadata.deletion_timestamp.is_some() && !object.is_being_destroyed();
        if spec.suspend || is_retained && !is_applying {
            self.report_without_refresh(&object, &file.revision(&inputs.vars)).await?;
            return Ok(Next::OnChange);
        }
        let namespace = self.sources.namespace.get().await?;
        let mut context = self.operator.context(spec, namespace, &inputs, self.records.ledger.record());
        (context.caller.alarm, context.caller.urgency) = (Arc::downgrade(&self.alarm), urgency);
        if is_applying {
            // A write of our own fences out whoever ran this apply before.
            let outputs = self.records.record().outputs.clone();
            self.records.ledger.save([Edit::Outputs(outputs)]).await?;
            self.report_without_refresh(&object, &file.revision(&inputs.vars)).await?;
            return self.apply(&object, context, &Reality::default()).await;
        }

        let held = held_ids(object.annotation(HOLD));
        let wish = Wish { file: &file, inputs: &inputs, held: &held, reviewed: None };
        let reality = Survey::read(&context, &mut self.records.ledger, &file).await?;
        let mut survey = Survey::take(&context, &mut self.records.ledger, wish, reality).await?;
        survey.keep_reasons(self.reporter.status.drift.as_ref());
        self.operator.metrics.refreshes.inc();
        if object.is_being_destroyed()
            && self.records.record().resources.is_empty()
            && !survey.reality.has_lost_creates()
        {
            return self.finish_deletion().await;
        }
        let turn = self.weigh(&object, spec, survey);
        self.act(turn, context).await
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

    async fn load_record(&mut self) -> Result<(), Error> {
        let namespace_uid = self.sources.namespace.get().await?.and_then(ResourceExt::uid);
        self.records.load(&namespace_uid.unwrap_or_default()).await?;
        let end = self.records.end_of_restored_apply();
        Ok(self.records.ledger.save(end).await?)
    }

    fn weigh<'a>(&mut self, object: &'a Object, spec: &'a EnvironmentSpec, survey: Survey) -> Turn<'a> {
        let (earlier, record) = (Ids::in_status(&self.reporter.status), self.records.ledger.record());
        let ids = match spec.approval {
            ApprovalMode::Never => Ids { is_incomplete: survey.is_incomplete(), ..Ids::default() },
            _ => survey.ids(earlier, &self.operator.sealer, &object.uid().unwrap_or_default(), record),
        };
        let ruling = unasked::rule(spec, object.is_being_destroyed(), &survey, record, Timestamp::now());
        Turn { object, spec, survey, ids, ruling }
    }

    async fn act(&mut self, turn: Turn<'_>, context: Context) -> Result<Next, Error> {
        let Turn { object, spec, survey, ids, ruling } = &turn;
        let asked = self.request(object).open_plan().filter(|_| context.caller.urgency == Urgency::Approved);
        if let Some(id) = asked.clone().filter(|asked| ids.accept.as_ref().is_some_and(|it| it.id == **asked))
        {
            let revision = survey.plan().map_or("", |plan| &plan.revision);
            engine::accept(&context, &mut self.records.ledger, &survey.drift, &survey.reality, id, revision)
                .await?;
            return Ok(Next::Now);
        }
        let is_asked = |id: &PlanId| asked.as_ref() == Some(id);
        if let Some((id, plan)) =
            ids.current_id().zip(survey.plan().ok()).filter(|(id, _)| is_asked(id) || *ruling == Ruling::Go)
        {
            let is_unasked = !is_asked(&id);
            // A hold or a suspension may have come during the refresh.
            if is_unasked && (self.reporter.reload().await? || self.sources.has_changed()) {
                return Ok(Next::Now);
            }
            engine::approve(&self.records.ledger, plan, id, is_unasked).await?;
            if let Err(error) = self.report(&turn).await {
                tracing::warn!("the apply goes on, though {error}");
            }
            return self.apply(object, context, &survey.reality).await;
        }
        self.report(&turn).await?;
        Ok(Next::After(ruling.pause().into_iter().fold(spec.interval.into(), Duration::min)))
    }

    /// Runs the approved plan to its end, unless the Environment is suspended meanwhile.
    async fn apply(
        &mut self,
        object: &Object,
        mut context: Context,
        reality: &Reality,
    ) -> Result<Next, Error> {
        context.caller.urgency = Urgency::Approved;
        // The watch may still show a suspension that has been lifted since.
        let is_suspended = |seen: &Arc<Object>| {
            seen.metadata.generation > object.metadata.generation
                && seen.spec.as_ref().is_ok_and(|spec| spec.suspend)
        };
        let suspension = async {
            drop(self.latest.wait_for(|seen| seen.as_ref().is_some_and(is_suspended)).await);
            context.caller.stop.cancel();
            std::future::pending().await
        };
        let has_ended = CancellationToken::new();
        let work = async {
            let _guard = has_ended.drop_guard_ref();
            tokio::select! {
                biased;
                never = suspension => never,
                result = engine::apply(&context, &self.records.ledger, reality) => result,
            }
        };
        let progress = async {
            while has_ended.run_until_cancelled(tokio::time::sleep(BETWEEN_PROGRESS_REPORTS)).await.is_some()
            {
                let last_apply = status::last_apply(&self.id, &*self.records.ledger.read().await);
                self.reporter.report_progress(last_apply).await;
            }
        };
        tokio::join!(work, progress).0?;
        // Applications should not wait for the refresh that follows. That one reports any error.
        if !object.is_being_destroyed() {
            _ = self.published.write_outputs(self.records.record(), true).await;
        }
        Ok(Next::Now)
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
