//! Events. Each stands for a change of the status, so a restart or an idle refresh makes none.

use super::conditions::{STALLED, holding, overdue};
use crate::api::Reason;
use crate::api::status::{
    ApplyResult, ApprovalResult, AutoApprovalReason, BarrierReason, Check, CheckResult, DriftState,
    DriftedResource, EnvironmentStatus,
};

pub struct Notice {
    pub reason: Reason,
    pub action: &'static str,
    pub note: String,
}

pub fn between(old: &EnvironmentStatus, new: &EnvironmentStatus) -> Vec<Notice> {
    let mut notices = Vec::new();
    let mut tell = |reason, action, note| notices.push(Notice { reason, action, note });

    let verdict = |status: &EnvironmentStatus| {
        status.approval.as_ref().map(|it| (it.value.clone(), it.result, it.consent.approvers.clone()))
    };
    if verdict(old) != verdict(new)
        && let Some(approval) = &new.approval
    {
        let reason = match approval.result {
            ApprovalResult::Accepted => Reason::ApprovalAccepted,
            ApprovalResult::Waiting => Reason::ApprovalWaiting,
            ApprovalResult::Rejected => Reason::ApprovalRejected,
        };
        tell(reason, "Approve", approval.message.clone());
    }

    let barrier =
        |status: &EnvironmentStatus| (status.barrier(), status.plan.as_ref().and_then(|it| it.id.clone()));
    if barrier(old) != barrier(new) {
        let why = new.waiting_for.clone().unwrap_or_default();
        match (new.barrier(), new.running_apply()) {
            (Some(BarrierReason::Denied), _) => tell(Reason::PlanDenied, "Plan", why),
            (Some(_), Some(apply)) => {
                tell(Reason::ApplyPaused, "Apply", format!("Apply {} is paused. {why}", apply.id))
            }
            _ => {}
        }
    }

    let progress =
        |status: &EnvironmentStatus| status.last_apply.as_ref().map(|it| (it.id.clone(), it.result));
    if let Some(apply) = new.last_apply.as_ref().filter(|it| {
        progress(old) != progress(new) && (old.observed_generation > 0 || it.result == ApplyResult::Running)
    }) {
        let subject = format!("Apply {} of plan {}", apply.id, apply.plan);
        match apply.result {
            ApplyResult::Running => tell(Reason::ApplyStarted, "Apply", format!("{subject} has started.")),
            ApplyResult::Succeeded => {
                tell(Reason::ApplySucceeded, "Apply", format!("{subject} has succeeded."))
            }
            // The event for the stall has the cause.
            ApplyResult::Failed if holding(new, STALLED).is_some_and(|it| it.reason == "ApplyFailed") => {}
            ApplyResult::Failed => match apply.stopped {
                Some(reason) => tell(
                    Reason::ApplyStopped,
                    "Apply",
                    format!("{subject} was stopped ({reason:?}), and has left steps undone."),
                ),
                None => tell(Reason::ApplyFailed, "Apply", format!("{subject} has failed.")),
            },
        }
    }

    if let Some(change) = new.output_changes.first()
        && old.output_changes.first() != Some(change)
        && old.plan.is_some()
    {
        tell(Reason::OutputsChanged, "Publish", format!("The outputs have changed: {}", change.summary));
    }

    let ([was_drifted, was_unchecked], [drifted, unchecked]) = (listed(old), listed(new));
    let is_new = |it: &&DriftedResource| !was_drifted.contains(it);
    let fresh: Vec<_> = drifted.iter().copied().filter(is_new).map(summary).collect();
    if !fresh.is_empty() {
        tell(Reason::DriftDetected, "Refresh", fresh.join("; "));
    }
    if !was_drifted.is_empty() && new.drift.is_some() && drifted.is_empty() && unchecked.is_empty() {
        tell(Reason::DriftResolved, "Refresh", "Reality is as recorded again.".to_owned());
    }
    if was_unchecked.is_empty() && !unchecked.is_empty() {
        tell(Reason::Unchecked, "Refresh", unchecked.into_iter().map(summary).collect::<Vec<_>>().join("; "));
    }

    if let (None, Some(since)) = (&old.unread_since, &new.unread_since) {
        tell(Reason::RefreshOverdue, "Refresh", overdue(since));
    }

    for state in new.states.iter().filter(|it| it.changed_since_import && !old.states.contains(it)) {
        tell(Reason::StateChanged, "Refresh", state.message.clone().unwrap_or_default());
    }
    let plan_id = |status: &EnvironmentStatus| status.plan.as_ref().and_then(|plan| plan.id.clone());
    if plan_id(old) != plan_id(new)
        && new.barrier() != Some(BarrierReason::Denied)
        && let Some((id, plan)) = plan_id(new).zip(new.plan.as_ref())
    {
        let warning = if plan.destructive { " It destroys resources." } else { "" };
        tell(Reason::Planned, "Plan", format!("Plan {id} ({}) waits for approval.{warning}", plan.summary));
    }
    let objection = |status: &EnvironmentStatus| status.auto_approval.as_ref().map(|it| it.message.clone());
    if objection(old) != objection(new)
        && let Some(it) = &new.auto_approval
    {
        let reason = match it.reason {
            AutoApprovalReason::NeedsApproval => Reason::NeedsApproval,
            AutoApprovalReason::BackingOff => Reason::BackingOff,
        };
        tell(reason, "Approve", it.message.clone());
    }

    let has_failed =
        |name: &str| old.checks.iter().any(|it| it.name == name && it.result == CheckResult::Failed);
    for Check { name, result, message } in &new.checks {
        match (result, has_failed(name)) {
            (CheckResult::Failed, false) => tell(
                Reason::CheckFailed,
                "Refresh",
                format!("{name}: {}", message.as_deref().unwrap_or_default()),
            ),
            (CheckResult::Passed, true) => {
                tell(Reason::CheckPassed, "Refresh", format!("{name} passes again."))
            }
            _ => {}
        }
    }

    if let Some(stalled) =
        holding(new, STALLED).filter(|it| holding(old, STALLED).is_none_or(|old| old.message != it.message))
        && let Some(reason) = Reason::named(&stalled.reason)
    {
        tell(reason, "Reconcile", stalled.message.clone());
    }
    notices
}

/// The drifted and the unchecked.
fn listed(status: &EnvironmentStatus) -> [Vec<&DriftedResource>; 2] {
    let resources = status.drift.iter().flat_map(|drift| &drift.resources);
    <[_; 2]>::from(resources.partition::<Vec<_>, _>(|it| it.state != DriftState::Unchecked))
}

fn summary(resource: &DriftedResource) -> String {
    let paths: Vec<_> =
        resource.settings.iter().map(|it| it.named_path.as_deref().unwrap_or(&it.path)).collect();
    let what = match resource.state {
        DriftState::Changed => format!("changed ({})", paths.join(", ")),
        DriftState::Absent => "absent".to_owned(),
        DriftState::Unchecked => resource.reason.clone().unwrap_or_default(),
    };
    format!("{} {}: {what}", resource.type_name, resource.id)
}
