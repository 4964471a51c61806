//! What a turn writes: the plan Secret, the outputs Secret and the status.

use super::{Error, Reconciler, Turn};
use crate::api::details::PlanStatus;
use crate::api::status::EnvironmentStatus;
use crate::api::{EnvironmentObject, REFRESH};
use crate::approval::ids::Ids;
use crate::k8s::is_transient;
use crate::operator::environment::schedule::Requeue;
use crate::operator::secrets;
use crate::status::conditions::{READY, Readiness, Stall, holding};
use crate::status::history;
use crate::status::outcome::{self, failed_apply};
use crate::status::plan::Viewpoint;
use crate::value::text::shortened;

impl Reconciler {
    /// The last status, with what the record says of applies and of the approval.
    fn status(&mut self, object: &EnvironmentObject, ids: &Ids) -> EnvironmentStatus {
        let earlier = self.reporter.status.clone();
        EnvironmentStatus {
            approval: self.request(object).outcome(ids, earlier.approval.as_ref()),
            last_apply: history::last_apply(&self.id, self.records.record()),
            history: history::history(self.records.record()),
            ..earlier
        }
    }

    pub(super) async fn report(&mut self, turn: &Turn<'_>) -> Result<(), Error> {
        let Turn { object, spec, outcome, ids, ruling, .. } = turn;
        let is_applying = self.records.record().approved.is_some();
        let open_ids =
            if is_applying { &Ids { is_incomplete: ids.is_incomplete, ..Ids::default() } } else { ids };
        self.first_seen.update(&outcome.drift);
        let viewpoint = Viewpoint {
            environment: &self.id,
            outcome,
            record: self.records.writer.record(),
            plan_id: ids.current_id(),
            ids: open_ids,
            first_seen: &self.first_seen,
            compare_references: spec.compare_references,
        };
        let (PlanStatus { drift, mut plan, checks }, details) = viewpoint.plan_status();
        let written = self.published.plan.write(details, object.as_owner()).await;
        (plan.secret_name, plan.secret_digest) =
            written.inspect_err(|error| tracing::warn!("{error}")).unwrap_or_default().unzip();
        let stall = match object.is_being_destroyed() {
            true => self.obstacle_to_deletion(turn),
            false => outcome::stall(outcome, self.records.record())
                .or(self.publish_outputs(outcome::readiness(outcome)).await?),
        };
        let status = EnvironmentStatus {
            drift: Some(drift),
            plan: Some(plan),
            checks,
            auto_approval: ruling.status().filter(|_| !is_applying),
            last_handled_refresh: self.handled_refresh(),
            ..self.status(object, open_ids)
        };
        Ok(self.reporter.report(status, stall, outcome::readiness(outcome), true).await?)
    }

    fn handled_refresh(&self) -> Option<String> {
        let asked = self.reporter.object.annotation(REFRESH).map(|value| shortened(value, 256).into_owned());
        asked.or_else(|| self.reporter.status.last_handled_refresh.clone())
    }

    async fn publish_outputs(&mut self, readiness: Readiness) -> Result<Option<(Stall, String)>, Error> {
        match self.published.write_outputs(self.records.record(), readiness != Readiness::Pending).await {
            Err(secrets::Error::Api(name, error))
                if is_transient(&error) || matches!(&error, kube::Error::Api(it) if it.code == 409) =>
            {
                Err(secrets::Error::Api(name, error).into())
            }
            result => Ok(result
                .err()
                .map(|error| (Stall::OutputsNotWritten, format!("The outputs are not published: {error}")))),
        }
    }

    /// Drift and plan stay as last seen, and so does Ready while the file is the same.
    pub(super) async fn report_without_refresh(
        &mut self,
        object: &EnvironmentObject,
        revision: &str,
    ) -> Result<(), Error> {
        let mut status = self.status(object, &Ids::in_status(&self.reporter.status));
        if self.records.record().approved.is_some() {
            status.plan.iter_mut().for_each(|plan| (plan.id, plan.seal, plan.complete) = (None, None, None));
            status.drift.iter_mut().for_each(|drift| (drift.accept_id, drift.accept_seal) = (None, None));
        }
        let is_same_file = status.plan.as_ref().and_then(|plan| plan.revision.as_deref()) == Some(revision);
        let readiness = if is_same_file && holding(&status, READY).is_some() {
            Readiness::Applied
        } else {
            Readiness::Pending
        };
        let stall = failed_apply(self.records.record(), revision);
        Ok(self.reporter.report(status, stall, readiness, false).await?)
    }

    /// Nothing is known, or what is known may be another team's: only the cause is reported.
    pub(super) async fn refuse(&mut self, stall: (Stall, String)) -> Result<Requeue, Error> {
        let (conditions, last_handled_refresh) =
            (self.reporter.status.conditions.clone(), self.handled_refresh());
        let status = EnvironmentStatus { conditions, last_handled_refresh, ..EnvironmentStatus::default() };
        self.reporter.report(status, Some(stall), Readiness::Pending, false).await?;
        Ok(Requeue::OnChange)
    }
}
