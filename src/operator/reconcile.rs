//! One Environment's turn: refresh, plan, and apply if the plan is approved.

use std::sync::Arc;

use kube::ResourceExt;
use tokio::sync::Notify;

use super::approval::{Ids, Request};
use super::conditions::{READY, Stall, Standing, holding};
use super::pace::Next;
use super::published::{self, Published};
use super::records::{self, Records};
use super::reporter::Reporter;
use super::sources::Sources;
use super::status::{self, FirstSeen};
use super::store::LoadError;
use super::survey::{Survey, failed_apply};
use super::worker::{Latest, Object};
use super::{Operator, describe};
use crate::api::status::EnvironmentStatus;
use crate::api::{APPROVE, EnvironmentSpec, REFRESH};
use crate::backends::is_passing;
use crate::engine::{self, Context, Halt, Reality, StoreError};
use crate::file::Inputs;
use crate::model::EnvironmentId;
use crate::plan::Detail;
use crate::provisioner::{Caller, Urgency};
use crate::record::Edit;
use crate::value::Redactor;
use crate::value::text::{printable, shortened};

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
        self.load_record().await?;
        let (file, inputs) = self.sources.load(spec).await?;
        let is_applying = self.records.record().approved.is_some();
        if spec.suspend || object.metadata.deletion_timestamp.is_some() && !is_applying {
            self.report_without_refresh(&object, &file.revision(&inputs.vars)).await?;
            return Ok(Next::OnChange);
        }
        let context = self.context(spec, &inputs, urgency).await?;
        if is_applying {
            // A write of our own fences out whoever ran this apply before.
            let outputs = self.records.record().outputs.clone();
            self.records.ledger.save([Edit::Outputs(outputs)]).await?;
            self.report_without_refresh(&object, &file.revision(&inputs.vars)).await?;
            return self.apply(&object, &context, &Reality::default()).await;
        }

        let mut survey = Survey::take(&context, &mut self.records.ledger, &file, &inputs).await?;
        survey.keep_reasons(self.reporter.status.drift.as_ref());
        self.operator.metrics.refreshes.inc();
        let earlier = Ids::in_status(self.reporter.status.plan.as_ref());
        let ids = survey.ids(
            earlier,
            &self.operator.sealer,
            &object.uid().unwrap_or_default(),
            self.records.record(),
        );
        let approved =
            self.request(&object).open_plan().filter(|asked| Some(asked) == ids.current_id().as_ref());
        if let (Some(id), Ok(plan), Urgency::Approved) = (approved, survey.plan(), urgency) {
            engine::approve(&self.records.ledger, plan, id).await?;
            if let Err(error) = self.report(&object, spec, &survey, &ids).await {
                tracing::warn!("the apply goes on, though {error}");
            }
            return self.apply(&object, &context, &survey.reality).await;
        }
        self.report(&object, spec, &survey, &ids).await?;
        Ok(Next::After(spec.interval.into()))
    }

    /// An approval is checked against what the API server has now, never against a cache.
    async fn read_environment(&mut self) -> Result<Option<(Arc<Object>, Urgency)>, Error> {
        let Some(object) = self.reporter.object(false).await? else {
            return Ok(None);
        };
        let ids = Ids::in_status(self.reporter.status.plan.as_ref());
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

    async fn context(
        &mut self,
        spec: &EnvironmentSpec,
        inputs: &Inputs,
        urgency: Urgency,
    ) -> Result<Context, Error> {
        let labels = self.sources.namespace.get().await?.map(|it| it.labels().clone()).unwrap_or_default();
        let directory = self.operator.registry.borrow().directory(&labels, &spec.provisioners);
        let record = self.records.record();
        let given = inputs.secrets.values().chain(directory.credentials());
        let caller = Caller {
            environment: self.id.clone(),
            service_account: record
                .approved
                .as_ref()
                .map_or(&spec.service_account_name, |it| &it.service_account)
                .clone(),
            urgency: if record.approved.is_some() { Urgency::Approved } else { urgency },
            stop: self.operator.stop.child_token(),
            alarm: Arc::downgrade(&self.alarm),
        };
        let secrets = Redactor::of(record.values().chain(given));
        Ok(Context { caller, directory, secrets, compare_references: spec.compare_references })
    }

    /// Runs the approved plan to its end, unless the Environment is suspended meanwhile.
    async fn apply(&mut self, object: &Object, context: &Context, reality: &Reality) -> Result<Next, Error> {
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
        let result = tokio::select! {
            biased;
            never = suspension => never,
            result = engine::apply(context, &self.records.ledger, reality) => result,
        };
        result?;
        // Applications should not wait for the refresh that follows. That one reports any error.
        _ = self.published.write_outputs(self.records.record(), true).await;
        Ok(Next::Now)
    }

    fn request<'a>(&'a mut self, object: &'a Object) -> Request<'a> {
        let is_suspended = object.spec.as_ref().is_ok_and(|spec| spec.suspend);
        Request {
            environment: &self.id,
            annotation: object.annotation(APPROVE),
            record: self.records.record(),
            is_suspended,
        }
    }

    /// The last status, with what the record says of applies and of the approval.
    fn status(&mut self, object: &Object, ids: &Ids) -> EnvironmentStatus {
        let earlier = self.reporter.status.clone();
        EnvironmentStatus {
            approval: self.request(object).outcome(ids, earlier.approval.as_ref()),
            last_apply: status::last_apply(&self.id, self.records.record()),
            history: status::history(self.records.record()),
            ..earlier
        }
    }

    async fn report(
        &mut self,
        object: &Object,
        spec: &EnvironmentSpec,
        survey: &Survey,
        ids: &Ids,
    ) -> Result<(), Error> {
        let text = survey.text(&self.id, ids, Detail::Public);
        let is_applying = self.records.record().approved.is_some();
        let open_ids =
            if is_applying { &Ids { is_incomplete: ids.is_incomplete, ..Ids::default() } } else { ids };
        let mut plan = status::plan(survey.plan(), open_ids, &text);
        let full =
            Some(survey.text(&self.id, ids, Detail::Full)).filter(|full| plan.truncated || *full != text);
        plan.secret_name =
            self.published.write_plan(full.as_deref(), self.reporter.owned()).await.unwrap_or_else(|error| {
                tracing::warn!("{error}");
                None
            });
        let unpublished = match self
            .published
            .write_outputs(self.records.record(), survey.standing() != Standing::Pending)
            .await
        {
            Err(published::Error::Api(name, error))
                if is_passing(&error) || matches!(&error, kube::Error::Api(it) if it.code == 409) =>
            {
                return Err(published::Error::Api(name, error).into());
            }
            result => result
                .err()
                .map(|error| (Stall::OutputsNotWritten, format!("The outputs are not published: {error}"))),
        };
        let status = EnvironmentStatus {
            drift: Some(status::drift(
                &survey.drift,
                self.records.record(),
                spec.compare_references,
                &mut self.first_seen,
            )),
            plan: Some(plan),
            last_handled_refresh: (object
                .annotation(REFRESH)
                .map(|value| shortened(value, 256).into_owned()))
            .or_else(|| self.reporter.status.last_handled_refresh.clone()),
            ..self.status(object, open_ids)
        };
        let stall = survey.stall(self.records.record()).or(unpublished);
        Ok(self.reporter.report(status, stall, survey.standing(), true).await?)
    }

    /// Drift and plan stay as last seen, and so does Ready while the file is the same.
    async fn report_without_refresh(&mut self, object: &Object, revision: &str) -> Result<(), Error> {
        let mut status = self.status(object, &Ids::in_status(self.reporter.status.plan.as_ref()));
        if let Some(plan) = status.plan.as_mut().filter(|_| self.records.record().approved.is_some()) {
            (plan.id, plan.seal, plan.complete) = (None, None, None);
        }
        let is_same_file = status.plan.as_ref().and_then(|plan| plan.revision.as_deref()) == Some(revision);
        let standing = if is_same_file && holding(&status, READY).is_some() {
            Standing::Applied
        } else {
            Standing::Pending
        };
        let stall = failed_apply(self.records.record(), revision);
        Ok(self.reporter.report(status, stall, standing, false).await?)
    }

    /// Nothing is known, or what is known may be another team's: only the cause is reported.
    async fn refuse(&mut self, stall: (Stall, String)) -> Result<Next, Error> {
        let conditions = self.reporter.status.conditions.clone();
        let status = EnvironmentStatus { conditions, ..EnvironmentStatus::default() };
        self.reporter.report(status, Some(stall), Standing::Pending, false).await?;
        Ok(Next::OnChange)
    }
}

const OWN_NAMESPACE: &str = "An Environment can use the Secrets of its namespace, and this one holds Joomiz's \
                             records and credentials. Move it to another namespace.";
