//! Phase and conditions, settled in one place.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::history::time;
use crate::api::status::{ApprovalResult, BarrierReason, EnvironmentStatus, Phase, Plan};
use crate::api::{ENVIRONMENTS, apply_command, approve_command};
use crate::model::{EnvironmentId, ResourceId};
use crate::value::text::{count, shortened};

pub const READY: &str = "Ready";
pub const STALLED: &str = "Stalled";
const DRIFTED: &str = "Drifted";

/// Why a person has to fix something. The name is the reason of the condition and of its event.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stall {
    InvalidSpec,
    InvalidFile,
    RecordUnreadable,
    RecordNeedsAdoption,
    RecordNotSaved,
    ApplyFailed,
    OutputsNotWritten,
    DeletionBlocked,
}

/// How far the file as it stands has been applied.
#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Applied,
    /// Applied, but this many resources are absent.
    Missing(usize),
    Pending,
}

pub struct Situation {
    pub now: Timestamp,
    pub generation: i64,
    pub is_deleting: bool,
    /// The deletion waits for us.
    pub is_being_destroyed: bool,
    pub is_suspended: bool,
    pub stall: Option<(Stall, String)>,
    pub readiness: Readiness,
}

/// A condition without its bookkeeping.
#[derive(Clone)]
pub struct Statement {
    holds: Option<bool>,
    reason: String,
    message: String,
}

impl Statement {
    fn new(holds: Option<bool>, reason: &str, message: impl AsRef<str>) -> Self {
        Self { holds, reason: reason.to_owned(), message: shortened(message.as_ref(), 900).into_owned() }
    }

    pub fn yes(reason: &str, message: impl AsRef<str>) -> Self {
        Self::new(Some(true), reason, message)
    }

    pub fn no(reason: &str, message: impl AsRef<str>) -> Self {
        Self::new(Some(false), reason, message)
    }

    pub fn condition(
        self,
        type_: &str,
        generation: i64,
        previous: &[Condition],
        now: Timestamp,
    ) -> Condition {
        let status = self.holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let unchanged = previous.iter().find(|it| it.type_ == type_ && it.status == status);
        Condition {
            type_: type_.to_owned(),
            status: status.to_owned(),
            reason: self.reason,
            message: self.message,
            observed_generation: Some(generation),
            last_transition_time: unchanged.map_or_else(|| time(now), |it| it.last_transition_time.clone()),
        }
    }
}

/// The condition of this type, if it is true.
pub fn holding<'a>(status: &'a EnvironmentStatus, type_: &str) -> Option<&'a Condition> {
    status.conditions.iter().find(|condition| condition.type_ == type_ && condition.status == "True")
}

pub fn settle(status: &mut EnvironmentStatus, environment: &EnvironmentId, situation: &Situation) {
    let phase = phase(status, situation);
    let with_way_out = |message: &str| {
        if situation.is_being_destroyed {
            format!(
                "{} To end the deletion and keep the resources, run: {}",
                shortened(message, 500),
                release_command(environment)
            )
        } else {
            message.to_owned()
        }
    };
    let stalled = situation
        .stall
        .as_ref()
        .map(|(stall, message)| Statement::yes(&format!("{stall:?}"), with_way_out(message)));
    let waiting = waiting(status, environment, situation);
    let ready = match (&stalled, &situation.readiness) {
        (Some(stalled), _) => Statement { holds: Some(false), ..stalled.clone() },
        _ if situation.is_being_destroyed => Statement::no("Deleting", with_way_out(&waiting.message)),
        _ if phase == Phase::Deleting => Statement::no("Deleting", "The Environment is being deleted."),
        (None, Readiness::Applied) => Statement::yes("Applied", "The file as it stands has been applied."),
        (None, Readiness::Missing(absent)) => Statement::no(
            "ResourcesAbsent",
            format!("Absent: {}. {}", count(*absent, "resource"), waiting.message),
        ),
        (None, Readiness::Pending) => Statement { holds: Some(false), ..waiting.clone() },
    };
    let is_on_its_way =
        phase == Phase::Applying || situation.readiness != Readiness::Applied && !situation.is_suspended;
    let reconciling = if stalled.is_none() && is_on_its_way { waiting } else { Statement::no("Idle", "") };
    let statements = [
        (READY, ready),
        ("Reconciling", reconciling),
        (STALLED, stalled.unwrap_or_else(|| Statement::no("NothingToFix", ""))),
        (DRIFTED, drifted(status)),
    ];
    let conditions = statements
        .map(|(type_, it)| it.condition(type_, situation.generation, &status.conditions, situation.now));
    status.phase = phase;
    status.conditions = conditions.into();
    status.observed_generation = situation.generation;
}

/// Says that the status is overdue for a refresh, or with no time that it no longer is. The rest stays as it is.
pub fn set_unread_since(status: &mut EnvironmentStatus, since: Option<Time>, now: Timestamp) {
    status.unread_since = since;
    if matches!(status.phase, Phase::InSync | Phase::Incomplete) {
        let is_incomplete =
            status.unread_since.is_some() || status.plan.as_ref().is_some_and(|it| it.incomplete);
        status.phase = if is_incomplete { Phase::Incomplete } else { Phase::InSync };
    }
    let condition = drifted(status).condition(DRIFTED, status.observed_generation, &status.conditions, now);
    if let Some(earlier) = status.conditions.iter_mut().find(|it| it.type_ == DRIFTED) {
        *earlier = condition;
    }
}

pub fn overdue(since: &Time) -> String {
    format!(
        "No refresh has ended since {}. A Provisioner or the operator is too busy for this interval.",
        since.0
    )
}

fn release_command(EnvironmentId { namespace, name }: &EnvironmentId) -> String {
    format!(
        r#"kubectl patch {ENVIRONMENTS} {name} -n {namespace} --type=merge -p '{{"spec":{{"deletionPolicy":"Retain"}}}}'"#
    )
}

fn phase(status: &EnvironmentStatus, situation: &Situation) -> Phase {
    let stall = situation.stall.as_ref().map(|(stall, _)| *stall);
    match &status.plan {
        _ if situation.is_deleting => Phase::Deleting,
        _ if situation.is_suspended => Phase::Suspended,
        _ if matches!(stall, Some(Stall::InvalidSpec | Stall::InvalidFile)) => Phase::Invalid,
        _ if status.running_apply().is_some() => Phase::Applying,
        _ if stall.is_some() => Phase::Failed,
        _ if status.drift.as_ref().is_some_and(|drift| drift.count > 0) => Phase::Drifted,
        Some(plan) if plan.id.is_some() || !plan.summary.is_empty() => Phase::ChangesPending,
        Some(plan) if plan.incomplete => Phase::Incomplete,
        Some(plan) if !plan.held.is_empty() || !plan.outputs.is_empty() => Phase::ChangesPending,
        Some(_) => Phase::InSync,
        None => Phase::Pending,
    }
}

/// What stands between the Environment and its file.
fn waiting(status: &EnvironmentStatus, environment: &EnvironmentId, situation: &Situation) -> Statement {
    let running = status.running_apply();
    match (running, &status.plan) {
        _ if situation.is_suspended => {
            Statement::yes("Suspended", "Nothing is planned or applied while spec.suspend is true.")
        }
        _ if let Some(barrier) = status.barrier() => held_by_a_policy(status, environment, barrier),
        (Some(apply), _) => Statement::yes("Applying", format!("Plan {} is being applied.", apply.plan)),
        _ if status.waiting_for.is_some() => {
            let reason =
                if situation.is_being_destroyed { "AwaitingConsumers" } else { "AwaitingDependency" };
            Statement::yes(reason, status.waiting_for.as_deref().unwrap_or_default())
        }
        (_, Some(plan @ Plan { id: Some(id), .. })) => {
            let why = status.auto_approval.as_ref().map(|it| format!("{} ", it.message)).unwrap_or_default();
            Statement::yes("AwaitingApproval", format!("{why}{}", how_to_approve(environment, plan, id)))
        }
        (_, Some(Plan { omitted, summary, .. })) if summary.is_empty() && !omitted.is_empty() => {
            let cause = shortened(&omitted[0].cause, 400);
            Statement::yes(
                "ChangesHeldBack",
                format!("Changes are held back, since {cause}. {}", omitted[0].next),
            )
        }
        (_, Some(plan)) if !plan.summary.is_empty() || !plan.outputs.is_empty() && !plan.incomplete => {
            Statement::yes("Observing", "Nothing is applied while spec.approval is Never.")
        }
        _ => Statement::yes("ChangesHeldBack", "Changes are held back; status.plan.text says why."),
    }
}

fn how_to_approve(environment: &EnvironmentId, plan: &Plan, id: &str) -> String {
    let command = if plan.needs_approvers() { apply_command } else { approve_command };
    format!("To approve plan {id}, run: {}", command(environment, id))
}

fn held_by_a_policy(
    status: &EnvironmentStatus,
    environment: &EnvironmentId,
    barrier: BarrierReason,
) -> Statement {
    let why = status.waiting_for.as_deref().unwrap_or_default();
    let is_approved = status.approval.as_ref().is_some_and(|it| it.result == ApprovalResult::Waiting);
    let next = match (status.running_apply(), &status.plan, barrier) {
        (Some(apply), ..) => format!(" Apply {} is paused.", apply.id),
        (.., BarrierReason::Denied) => String::new(),
        (_, Some(plan @ Plan { id: Some(id), .. }), _)
            if !is_approved || barrier == BarrierReason::AwaitingApprovers =>
        {
            format!(" {}", how_to_approve(environment, plan, id))
        }
        _ => String::new(),
    };
    Statement::yes(&format!("{barrier:?}"), format!("{why}{next}"))
}

fn drifted(status: &EnvironmentStatus) -> Statement {
    let resources = |number: i64| count(number.try_into().unwrap_or(0), "resource");
    let observes = status.states.iter().any(|it| ResourceId::verbatim(&it.id).is_observed());
    let reference = if observes { "the record or Terraform's state" } else { "the record" };
    match (&status.drift, &status.unread_since) {
        (Some(drift), _) if drift.count > 0 => Statement::yes(
            "DriftDetected",
            format!("Reality differs from {reference} in {}.", resources(drift.count)),
        ),
        (_, Some(since)) => Statement::new(None, "RefreshOverdue", overdue(since)),
        (Some(drift), None) if drift.unchecked > 0 => {
            Statement::new(None, "Unchecked", format!("{} could not be read.", resources(drift.unchecked)))
        }
        (Some(_), None) => Statement::no("NoDrift", "Reality is as recorded."),
        (None, None) => Statement::new(None, "NotRefreshed", "Reality has not been read."),
    }
}
