//! What a plan's outcome means for the conditions.

use super::conditions::{Readiness, Stall};
use crate::api::status;
use crate::plan::{Drifted, PlanOutcome, State};
use crate::record::{Outcome, Record};
use crate::value::text::count;

/// Keeps each reason that differs from the one `reported` only in numbers, such as a request's id.
/// An outage would otherwise turn every refresh into a write.
pub fn keep_reasons(outcome: &mut PlanOutcome, reported: Option<&status::Drift>) {
    let gist = |text: &str| {
        text.split_whitespace().filter(|word| !word.contains(char::is_numeric)).collect::<String>()
    };
    for resource in reported.into_iter().flat_map(|drift| &drift.resources) {
        if let Some(Drifted { state: State::Unchecked(reason), .. }) =
            outcome.drift.0.get_mut(resource.id.as_str())
            && let Some(earlier) = resource.reason.as_ref().filter(|earlier| gist(earlier) == gist(reason))
        {
            reason.clone_from(earlier);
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

/// An edit of the file counts as the fix: its plan waits for approval like any other.
pub fn failed_apply(record: &Record, revision: &str) -> Option<(Stall, String)> {
    let apply = record.open_failure().filter(|apply| apply.revision == revision)?;
    let mut failures: Vec<_> = record.report.failures().collect();
    failures.sort_by_key(|(_, outcome)| !matches!(outcome, Outcome::Failed(_)));
    let cause = match failures.first() {
        Some((id, Outcome::Failed(reason) | Outcome::Skipped(reason))) => format!(" at {id}: {reason}"),
        _ => String::new(),
    };
    Some((Stall::ApplyFailed, format!("Apply {} failed{cause}", apply.id)))
}
