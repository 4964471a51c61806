//! What a plan's outcome means for the conditions.

use super::conditions::{Readiness, Stall};
use crate::api::status;
use crate::plan::{Cause, DriftState, Drifted, Obstacle, PlanOutcome};
use crate::record::{Outcome, Record, StopReason};
use crate::value::text::count;

/// Keeps each reason that differs from the one `reported` only in numbers, such as a request's id.
/// An outage would otherwise turn every refresh into a write.
pub fn keep_reasons(outcome: &mut PlanOutcome, reported: Option<&status::Drift>) {
    let gist = |text: &str| {
        text.split_whitespace().filter(|word| !word.contains(char::is_numeric)).collect::<String>()
    };
    for resource in reported.into_iter().flat_map(|drift| &drift.resources) {
        if let Some(Drifted { state: DriftState::Unchecked(reason), .. }) =
            outcome.drift.0.get_mut(resource.id.as_str())
            && let Some(earlier) = resource.reason.as_ref().filter(|earlier| gist(earlier) == gist(reason))
        {
            reason.clone_from(earlier);
        }
    }
    for omission in outcome.plan.iter_mut().flat_map(|plan| plan.held_back.values_mut()) {
        if let Cause { obstacle: Obstacle::Unreadable(why), id } = &mut omission.cause
            && let Some(Drifted { state: DriftState::Unchecked(reason), .. }) = outcome.drift.0.get(id)
        {
            why.clone_from(reason);
        }
    }
}

pub fn readiness(outcome: &PlanOutcome) -> Readiness {
    match (outcome.plan().is_ok_and(|plan| plan.file_is_applied), outcome.drift.absent().count()) {
        (false, _) => Readiness::Pending,
        (true, 0) => Readiness::Applied,
        (true, absent) => Readiness::Missing(absent),
    }
}

pub fn stall(outcome: &PlanOutcome, record: &Record) -> Option<(Stall, String)> {
    match outcome.plan() {
        Ok(plan) => failed_apply(record, &plan.revision),
        Err(errors) => {
            let first: Vec<_> = errors.iter().take(5).map(ToString::to_string).collect();
            Some((
                Stall::InvalidFile,
                format!("joomiz.yaml has {}: {}", count(errors.len(), "error"), first.join("; ")),
            ))
        }
    }
}

/// An edit of the file counts as the fix: its plan waits for approval like any other. An apply that a
/// person has stopped or held is no failure to fix, but one that a restore has ended is.
pub fn failed_apply(record: &Record, revision: &str) -> Option<(Stall, String)> {
    let apply = record.open_failure().filter(|apply| apply.revision == revision)?;
    let failed = record.report.failures().find_map(|(id, outcome)| match outcome {
        Outcome::Failed(reason) => Some(format!(" at {id}: {reason}")),
        _ => None,
    });
    let cause = match (failed, apply.stopped) {
        (Some(cause), _) => cause,
        (None, Some(reason @ StopReason::Restored)) => format!(": {}", reason.explanation()),
        (None, _) => return None,
    };
    Some((Stall::ApplyFailed, format!("Apply {} failed{cause}", apply.id)))
}

/// What a deletion waits for, unless that is an approval or a running apply.
pub fn obstacle_to_deletion(
    outcome: &PlanOutcome,
    record: &Record,
    only_observes: bool,
) -> Option<(Stall, String)> {
    let cause = match outcome.plan() {
        _ if record.running().is_some() => return None,
        _ if only_observes => "spec.approval is Never".to_owned(),
        Err(errors) => {
            let protected =
                record.resources.iter().filter(|(_, it)| it.intended.is_protected() && !it.is_leaving);
            let ids: Vec<_> = protected.take(5).map(|(id, _)| &**id).collect();
            match errors.first() {
                Some(error) if ids.is_empty() => error.to_string(),
                _ => format!("prevent-destroy is set for {}", ids.join(", ")),
            }
        }
        Ok(plan) => {
            let staying = plan.held_back.iter().chain(&plan.held).next();
            let open = record.creating.keys().next().filter(|_| record.resources.is_empty());
            match (outcome.drift.unchecked().next(), staying, open) {
                (Some((id, _, reason)), ..) => format!("{id} can't be read: {reason}"),
                (None, Some((id, it)), _) => format!("{id} stays: {}", it.reason),
                (None, None, Some(id)) => format!(
                    "the create of {id} was interrupted, and its object may exist; approving the plan forgets it"
                ),
                (None, None, None) => return failed_apply(record, &plan.revision),
            }
        }
    };
    Some((Stall::DeletionBlocked, format!("The deletion can't end, since {cause}.")))
}
