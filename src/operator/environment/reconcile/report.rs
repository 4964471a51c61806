//! What a reconcile writes: the plan Secret, the outputs Secret and the status.

use super::load::{Declared, Pass, Planned};
use super::{Error, Reconciler};
use crate::api::details::PlanStatus;
use crate::api::holds::Holds;
use crate::api::link::Link;
use crate::api::status::{AutoApproval, AutoApprovalReason, BarrierReason, EnvironmentStatus, PolicyStatus};
use crate::api::{APPROVE, ApprovalMode, Ids, REFRESH};
use crate::approval::barrier::{self, Barrier};
use crate::approval::{Objection, Policies};
use crate::k8s::is_transient;
use crate::model::{ResourceId, ambient};
use crate::operator::environment::schedule::Requeue;
use crate::operator::render::Rendered;
use crate::operator::secrets;
use crate::plan::PlanOutcome;
use crate::plan::previewed::Comparison;
use crate::record::Record;
use crate::status::approval::Request;
use crate::status::conditions::{READY, Readiness, Stall, holding};
use crate::status::{history, links, outcome, plan};
use crate::store::LoadedRecord;
use crate::value::Value;
use crate::value::text::shortened;

/// Whether the Secrets are as the status says. If not, each refresh tries again.
#[derive(PartialEq)]
pub enum Published {
    All,
    Partly,
}

impl Reconciler {
    /// Reports a plan that nothing approves, and sets the time of the next refresh.
    pub(super) async fn wait(
        &mut self,
        pass: &Pass<'_>,
        declared: &Declared<'_>,
        mut planned: Planned,
        record: &mut LoadedRecord,
        objection: Option<Objection>,
    ) -> Result<Requeue, Error> {
        let _place = self.operator.api_place(&self.id, pass.priority).await?;
        let published = self.report(declared, &mut planned, record.record(), objection.as_ref()).await?;
        let now = ambient::now();
        let ends_by_itself = match objection {
            Some(Objection::BackOff { until, .. }) => Some(until),
            Some(Objection::Policy(barrier)) => barrier.until,
            _ => None,
        };
        let window_closes =
            planned.ids.current.as_ref().and_then(|_| declared.controls.policies.closing(now));
        let retry = [ends_by_itself, window_closes, Holds::of(declared.object).next_end(now)]
            .into_iter()
            .flatten()
            .min();
        if published == Published::All {
            self.enter_fast_path(planned, declared, record.record(), retry);
        }
        Ok(pass.requeue(self.reporter.status(), retry))
    }

    pub(super) async fn rest(
        &mut self,
        declared: &Declared<'_>,
        record: &mut LoadedRecord,
    ) -> Result<Requeue, Error> {
        self.report_without_refresh(declared, record.record()).await?;
        Ok(Requeue::OnChange)
    }

    pub(super) async fn report(
        &mut self,
        declared: &Declared<'_>,
        Planned { outcome, ids, rendered, previewed, .. }: &mut Planned,
        record: &Record,
        objection: Option<&Objection>,
    ) -> Result<Published, Error> {
        let mut rendered = std::mem::take(rendered);
        let mut open_ids = ids.clone();
        if record.running().is_some() {
            rendered.retire_ids();
            open_ids = Ids::default();
        }
        let Rendered { status: PlanStatus { drift, mut plan, checks }, details } = rendered;
        let mut published = Published::All;
        match self.secrets.plan.write(details, declared.object.as_owner()).await {
            Ok(written) => (plan.secret_name, plan.secret_digest) = written.unzip(),
            Err(error) => {
                tracing::warn!("{error}");
                published = Published::Partly;
            }
        }
        let readiness = outcome::readiness(outcome);
        let stall = if declared.controls.deletion.destroys() {
            outcome::obstacle_to_deletion(outcome, record, declared.controls.mode == ApprovalMode::Never)
        } else {
            let unpublished = self.publish_outputs(record, &readiness).await?;
            if unpublished.is_some() {
                published = Published::Partly;
            }
            outcome::stall(outcome, record).or(unpublished)
        };
        let comparison = previewed.as_ref().map(|(_, comparison)| comparison);
        let mut status = EnvironmentStatus {
            drift: Some(drift),
            plan: Some(plan),
            checks,
            states: plan::states(outcome),
            auto_approval: objection.and_then(auto_approval),
            uses: self.uses(declared, outcome, record),
            last_handled_refresh: self.handled_refresh(declared.object.annotation(REFRESH)),
            ..self.with_applies(declared, record, &open_ids, objection, comparison)
        };
        links::make_room(&mut status);
        self.reporter.report(declared.object, status, stall, readiness, true).await?;
        Ok(published)
    }

    /// Drift and plan stay as last seen, and so does Ready while the file is the same.
    pub(super) async fn report_without_refresh(
        &mut self,
        declared: &Declared<'_>,
        record: &Record,
    ) -> Result<(), Error> {
        let mut status =
            self.with_applies(declared, record, &Ids::in_status(self.reporter.status()), None, None);
        if record.running().is_some() {
            status.retire_ids();
        }
        let revision = declared.planned_file(record).revision(&declared.inputs.vars);
        let is_same_file = status.plan.as_ref().and_then(|plan| plan.revision.as_ref()) == Some(&revision);
        let was_ready = holding(&status, READY).is_some();
        let readiness = if is_same_file && was_ready { Readiness::Applied } else { Readiness::Pending };
        let stall = outcome::failed_apply(record, &revision);
        Ok(self.reporter.report(declared.object, status, stall, readiness, false).await?)
    }

    /// The last status of a destroy. It has no plan, so nobody will miss the record that is deleted next.
    pub(super) async fn report_nothing_left(
        &mut self,
        declared: &Declared<'_>,
        record: &Record,
    ) -> Result<(), Error> {
        let status = EnvironmentStatus {
            plan: None,
            drift: None,
            ..self.with_applies(declared, record, &Ids::default(), None, None)
        };
        Ok(self.reporter.report(declared.object, status, None, Readiness::Pending, false).await?)
    }

    /// Nothing is known, or what is known may be another team's: only the cause is reported.
    pub(super) async fn refuse(&mut self, stall: (Stall, String)) -> Result<Requeue, Error> {
        let object = self.reporter.object.clone();
        let status = EnvironmentStatus {
            conditions: self.reporter.status().conditions.clone(),
            uses: self.reporter.status().uses.clone(),
            logged_drift: self.drift_log.mark.clone(),
            last_handled_refresh: self.handled_refresh(object.annotation(REFRESH)),
            ..EnvironmentStatus::default()
        };
        self.reporter.report(&object, status, Some(stall), Readiness::Pending, false).await?;
        Ok(Requeue::OnChange)
    }

    /// The last status, with what the record says of applies and of the approval.
    fn with_applies(
        &self,
        declared: &Declared<'_>,
        record: &Record,
        ids: &Ids,
        objection: Option<&Objection>,
        comparison: Option<&Comparison>,
    ) -> EnvironmentStatus {
        let earlier = self.reporter.status().clone();
        let controls = &declared.controls;
        let mut pause = record.running().and_then(|(apply, _)| barrier::to_go_on(controls, apply));
        if let Some((pause, id)) = pause.as_mut().zip(half_replaced(record)) {
            pause.why +=
                &format!(" The old object of {id} is deleted, and its new one waits for the apply to go on.");
        }
        let (why, barrier) = match (objection, &pause) {
            (Some(Objection::OtherEnvironments(why)), _) => (Some(why), None),
            (Some(Objection::Policy(barrier)), _) | (_, Some(barrier)) => (Some(&barrier.why), Some(barrier)),
            _ => (None, None),
        };
        let waiting_for = why.map(|why| shortened(why, 500).into_owned());
        let annotation = declared.object.annotation(APPROVE);
        let previewed = ids.current.as_ref().filter(|_| comparison == Some(&Comparison::Same));
        let consent = match &controls.approves_preview {
            Some(preview) => controls.consent_to(previewed.map_or("", |it| &it.id), Some(preview)),
            None => controls.consent_to(annotation.unwrap_or_default().trim(), None),
        };
        let request = Request {
            environment: &self.id,
            annotation,
            consent,
            comparison,
            lacks_approvers: barrier.is_some_and(|it| it.reason == BarrierReason::AwaitingApprovers),
            record,
            is_suspended: declared.controls.is_suspended,
            only_observes: declared.controls.mode == ApprovalMode::Never,
            waiting_for: waiting_for.as_deref(),
        };
        EnvironmentStatus {
            approval: request.answer(ids, earlier.approval.as_ref()),
            last_apply: history::last_apply(&self.id, record),
            history: history::history(record),
            output_changes: history::output_changes(record),
            operator_namespace: Some(self.operator.namespace.clone()),
            sources: self.inputs.sources.as_ref().map(|it| it.status()).unwrap_or_default(),
            file_revision: Some(declared.file.revision(&Value::Null)),
            policy: policy_status(&controls.policies, barrier),
            logged_drift: self.drift_log.mark.clone(),
            waiting_for,
            ..earlier
        }
    }

    fn uses(&self, declared: &Declared<'_>, outcome: &PlanOutcome, record: &Record) -> Vec<Link> {
        let plan = outcome.plan().ok().filter(|_| !declared.controls.deletion.destroys());
        let may_rest_on_others =
            record.has_begun() && !plan.is_some_and(|it| it.file_is_applied && it.held_back.is_empty());
        let earlier = if may_rest_on_others { &self.reporter.status().uses[..] } else { &[] };
        links::uses(
            plan.map_or(&declared.file, |plan| &plan.file),
            plan.is_some(),
            &declared.inputs.links,
            earlier,
        )
    }

    pub(super) fn handled_refresh(&self, annotation: Option<&str>) -> Option<String> {
        let asked = annotation.map(|value| shortened(value, 256).into_owned());
        asked.or_else(|| self.reporter.status().last_handled_refresh.clone())
    }

    async fn publish_outputs(
        &mut self,
        record: &Record,
        readiness: &Readiness,
    ) -> Result<Option<(Stall, String)>, Error> {
        let is_conflict = |error: &kube::Error| matches!(error, kube::Error::Api(it) if it.code == 409);
        match self.secrets.write_outputs(record, *readiness != Readiness::Pending).await {
            Ok(()) => Ok(None),
            Err(secrets::Error::Crowded(crowded)) => Err(Error::Interrupted(crowded.into())),
            Err(secrets::Error::Api(name, error)) if is_transient(&error) || is_conflict(&error) => {
                Err(secrets::Error::Api(name, error).into())
            }
            Err(error) => {
                Ok(Some((Stall::OutputsNotWritten, format!("The outputs are not published: {error}"))))
            }
        }
    }
}

fn half_replaced(record: &Record) -> Option<&ResourceId> {
    let replacements = record.approved.as_ref()?.steps.iter().filter(|(_, step)| step.deletes_first());
    replacements
        .map(|(id, _)| id)
        .find(|id| record.report.is_halfway(id) && !record.resources.contains_key(*id))
}

fn policy_status(policies: &Policies, barrier: Option<&Barrier>) -> Option<Box<PolicyStatus>> {
    let status = PolicyStatus {
        names: policies.0.iter().take(10).map(|it| it.name.clone()).collect(),
        barrier: barrier.map(|it| it.reason),
        until: barrier.and_then(|it| it.until).map(history::time),
        min_interval_seconds: policies.min_interval().and_then(|it| it.as_secs().try_into().ok()),
    };
    (!status.names.is_empty()).then(|| Box::new(status))
}

fn auto_approval(objection: &Objection) -> Option<AutoApproval> {
    let (reason, why, retry_time) = match objection {
        Objection::OtherEnvironments(_) | Objection::Policy(_) => return None,
        Objection::NeedsApproval(why) => (AutoApprovalReason::NeedsApproval, why, None),
        Objection::BackOff { until, why } => {
            (AutoApprovalReason::BackingOff, why, Some(history::time(*until)))
        }
    };
    Some(AutoApproval { reason, message: shortened(why, 500).into_owned(), retry_time })
}
