//! Whether a plan may be applied without the annotation.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use crate::api::status::{AutoApproval, AutoApprovalReason};
use crate::api::{ApprovalMode, DeletionPolicy, EnvironmentSpec};
use crate::model::{Action, ResourceId};
use crate::plan::{Change, Plan, PlanOutcome};
use crate::record::{Apply, Record, Verdict};
use crate::status::history::time;
use crate::value::text::{count, shortened};

const FIRST_PAUSE: SignedDuration = SignedDuration::from_secs(10);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(30);
/// A change that has held for this long was no fight.
const PEACE: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, PartialEq)]
pub enum Ruling {
    /// There is no plan, or no mode that would apply one.
    Nothing,
    Go,
    NeedsApproval(String),
    BackOff {
        until: Timestamp,
        why: String,
    },
}

impl Ruling {
    pub fn pause(&self) -> Option<Duration> {
        let Self::BackOff { until, .. } = self else { return None };
        Some(until.duration_since(Timestamp::now()).try_into().unwrap_or_default())
    }

    pub fn status(&self) -> Option<AutoApproval> {
        let (reason, why, retry_time) = match self {
            Self::Nothing | Self::Go => return None,
            Self::NeedsApproval(why) => (AutoApprovalReason::NeedsApproval, why, None),
            Self::BackOff { until, why } => (AutoApprovalReason::BackingOff, why, Some(time(*until))),
        };
        Some(AutoApproval { reason, message: shortened(why, 500).into_owned(), retry_time })
    }
}

pub fn rule(
    spec: &EnvironmentSpec,
    is_being_destroyed: bool,
    outcome: &PlanOutcome,
    record: &Record,
    now: Timestamp,
) -> Ruling {
    let Some(plan) = outcome.plan().ok().filter(|plan| !plan.changes.is_empty()) else {
        return Ruling::Nothing;
    };
    let objection = match spec.approval {
        ApprovalMode::Never => return Ruling::Nothing,
        _ if is_being_destroyed && spec.deletion_policy == DeletionPolicy::Destroy => plan
            .changes
            .iter()
            .find(|(_, it)| it.step.unprotects)
            .map(|(id, _)| format!("it lifts the prevent-destroy of {id}")),
        _ if is_being_destroyed => return Ruling::Nothing,
        ApprovalMode::Manual => return Ruling::Nothing,
        mode => plan.changes.iter().find_map(|(id, change)| objection(mode, id, change)),
    };
    match objection.or_else(|| outcome.is_incomplete().then(|| "it is incomplete".to_owned())) {
        Some(why) => Ruling::NeedsApproval(format!("The plan needs an approval, since {why}.")),
        None => back_off(plan, &record.applies, now).unwrap_or(Ruling::Go),
    }
}

fn objection(mode: ApprovalMode, id: &ResourceId, change: &Change) -> Option<String> {
    let step = &change.step;
    Some(match step.action {
        Action::Delete => format!("it deletes {id}"),
        Action::Replace => format!("it replaces {id}"),
        _ if step.unprotects => format!("it lifts the prevent-destroy of {id}"),
        Action::Create if change.holds_data => {
            format!("{id} is absent, and would be created again without its data")
        }
        _ if change.is_uncertain => format!("{id} may exist already"),
        // What is read only shows in other steps, which answer for themselves.
        Action::Read => return None,
        _ if mode == ApprovalMode::SelfHeal && !(change.is_revert && step.actions().count() == 1) => {
            format!("its change to {id} is more than a revert of changed settings")
        }
        _ => return None,
    })
}

/// It goes by the record, so a restart forgets nothing. An edit of the file or an approval starts it anew.
fn back_off(plan: &Plan, applies: &[Apply], now: Timestamp) -> Option<Ruling> {
    let settings = plan.settings();
    let mut later = now;
    let recent = applies.iter().take_while(|apply| {
        let gap = std::mem::replace(&mut later, apply.started).duration_since(apply.finished.unwrap_or(now));
        apply.unasked.is_some() && apply.revision == plan.revision && gap < PEACE
    });
    let shared = |apply: &Apply| {
        settings
            .iter()
            .filter(|it| apply.unasked.iter().flatten().any(|other| other == *it))
            .cloned()
            .collect::<Vec<_>>()
    };
    let attempts: Vec<_> = recent
        .filter(|apply| apply.verdict == Verdict::Failed && !apply.is_settled || !shared(apply).is_empty())
        .collect();
    let last = attempts.first()?;
    let (pauses, why) = match last.verdict {
        Verdict::Failed => {
            (attempts.len(), format!("Apply {} has failed, and is tried again later.", last.id))
        }
        // Two changes by hand in a row are no fight yet.
        _ => (
            attempts.len() - 1,
            format!(
                "Joomiz backs off, since its change doesn't hold: {} is different again after {}. If something else writes it, list it in ignore-changes.",
                shared(last).join(", "),
                count(attempts.len(), "attempt")
            ),
        ),
    };
    let factor = 3_i32.saturating_pow(u32::try_from(pauses).ok()?.checked_sub(1)?);
    let until = last.finished? + FIRST_PAUSE.saturating_mul(factor).min(LONGEST_PAUSE);
    (until > now).then_some(Ruling::BackOff { until, why })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{ApplyId, PlanId};
    use crate::record::Step;

    /// The seconds to wait after applies of the same plan that ended so many seconds ago.
    fn pause(verdict: Verdict, ago: &[i64]) -> Option<i64> {
        let (now, mut plan) = (Timestamp::now(), Plan::default());
        plan.changes.insert("jobs".parse().unwrap(), Change::of(Step::new(Action::Update, None, None)));
        let apply = |ago: &i64| Apply {
            id: ApplyId::random(),
            plan: PlanId::random(),
            revision: String::new(),
            summary: String::new(),
            started: now - SignedDuration::from_secs(*ago),
            finished: Some(now - SignedDuration::from_secs(*ago)),
            verdict,
            is_settled: false,
            unasked: Some(plan.settings()),
        };
        match back_off(&plan, &ago.iter().map(apply).collect::<Vec<_>>(), now)? {
            Ruling::BackOff { until, .. } => Some(until.duration_since(now).as_secs()),
            _ => None,
        }
    }

    #[test]
    fn pauses_grow_to_a_limit_and_end_with_the_fight() {
        assert_eq!(pause(Verdict::Succeeded, &[0]), None);
        assert_eq!(pause(Verdict::Failed, &[0]), Some(10));
        assert_eq!(pause(Verdict::Succeeded, &[1, 2]), Some(9));
        assert_eq!(pause(Verdict::Succeeded, &[0, 10, 11]), Some(30));
        assert_eq!(pause(Verdict::Succeeded, &[31, 41, 42]), None);
        assert_eq!(pause(Verdict::Succeeded, &[0; 10]), Some(1800));
        assert_eq!(pause(Verdict::Succeeded, &[0, 4000, 4001]), None);
    }
}
