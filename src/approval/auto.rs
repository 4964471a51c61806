//! Whether a plan may be applied without the annotation.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::barrier::{self, Barrier};
use super::{Controls, Deletion};
use crate::api::ApprovalMode;
use crate::model::{Action, HoldsData, ResourceId};
use crate::plan::{Change, Plan, PlanOutcome};
use crate::record::{Apply, Authority, Reconfiguration, Record, Verdict};
use crate::value::text::count;

const FIRST_PAUSE: SignedDuration = SignedDuration::from_secs(10);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_mins(30);
/// A change that has held for this long was no fight.
const PEACE: SignedDuration = SignedDuration::from_hours(1);
/// So many unasked applies in a row are no fight yet, if each was about other settings.
const FREE_APPLIES: usize = 5;

/// Why a plan doesn't start that a mode or a deletion policy could apply unasked.
#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    /// These two hold against an approval too.
    OtherEnvironments(String),
    Policy(Barrier),
    NeedsApproval(String),
    BackOff {
        until: Timestamp,
        why: String,
    },
}

/// What lets the plan go ahead. There is no objection if nothing would apply any plan unasked.
pub fn authority(
    controls: &Controls,
    outcome: &PlanOutcome,
    record: &Record,
    now: Timestamp,
) -> Result<Authority, Option<Objection>> {
    let Ok(plan) = outcome.plan() else { return Err(None) };
    let only_reverts = plan.changes.values().all(is_mere_revert);
    let authority = match (controls.deletion, controls.mode) {
        (_, ApprovalMode::Never) | (Deletion::Retain | Deletion::DestroyOnApproval, _) => return Err(None),
        (Deletion::Destroy, _) => Authority::Destroy,
        (Deletion::NotRequested, ApprovalMode::Manual) => return Err(None),
        (Deletion::NotRequested, ApprovalMode::Auto) if !only_reverts => Authority::Auto,
        (Deletion::NotRequested, ApprovalMode::Auto | ApprovalMode::SelfHeal) => Authority::SelfHeal,
    };
    let needs_approval =
        |why: &str| Err(Some(Objection::NeedsApproval(format!("The plan needs an approval, since {why}."))));
    if let Some(why) = barrier::refusal_of(controls, authority, controls.deletion.destroys()) {
        return needs_approval(&why);
    }
    if let Some(rule) = barrier::quorum(plan) {
        return needs_approval(rule.demand().trim_end_matches('.'));
    }
    let was_held = |(id, change): &(&ResourceId, &Change)| {
        !id.is_data()
            && [Some(*id), change.step.moved_from()]
                .into_iter()
                .flatten()
                .any(|id| id.is_among(&controls.lapsed))
    };
    if let Some((id, _)) = plan.changes.iter().find(was_held) {
        return needs_approval(&format!("the hold on {id} has run out, and only `joomiz release` ends it"));
    }
    if let Some(apply) = record.open_cancel() {
        return needs_approval(&format!("apply {} was cancelled", apply.id));
    }
    if let Some(why) = plan.changes.iter().find_map(|(id, change)| beyond(authority, id, change)) {
        return needs_approval(&why);
    }
    if outcome.is_incomplete_beyond_holds() {
        return needs_approval("it is incomplete");
    }
    match back_off(plan, &record.applies, now) {
        Some(objection) => Err(Some(objection)),
        None => Ok(authority),
    }
}

/// What is read only shows in other steps, which answer for themselves.
fn is_mere_revert(change: &Change) -> bool {
    change.step.action() == Action::Read || change.is_revert && change.step.actions().count() == 1
}

/// Why the change is more than `authority` covers, if it is.
fn beyond(authority: Authority, id: &ResourceId, change: &Change) -> Option<String> {
    Some(match change.step.action() {
        Action::Delete if authority != Authority::Destroy => format!("it deletes {id}"),
        Action::Replace => format!("it replaces {id}"),
        _ if change.step.unprotects() => format!("it lifts the prevent-destroy of {id}"),
        Action::Create if change.holds_data != HoldsData::No => {
            format!("{id} is absent, and would be created again without its data")
        }
        Action::Update if change.reconfiguration == Reconfiguration::OfSettings => {
            format!("it takes the object that another provider config leads to for {id}")
        }
        _ if change.is_uncertain => format!("{id} may exist already"),
        _ if authority == Authority::SelfHeal && !is_mere_revert(change) => {
            format!("its change to {id} is more than a revert of changed settings")
        }
        _ => return None,
    })
}

/// It goes by the record, so a restart forgets nothing. An edit of the file or an approval starts it anew.
fn back_off(plan: &Plan, applies: &[Apply], now: Timestamp) -> Option<Objection> {
    let settings = plan.settings();
    let mut later = now;
    let recent = applies.iter().take_while(|apply| {
        let gap = std::mem::replace(&mut later, apply.started).duration_since(apply.finished.unwrap_or(now));
        apply.unasked.is_some() && apply.revision == plan.revision && gap < PEACE
    });
    let recent: Vec<_> = recent.collect();
    let pauses = [repeated(&settings, &recent), rotating(&recent)];
    let (until, why) = pauses.into_iter().flatten().max()?;
    (until > now).then_some(Objection::BackOff { until, why })
}

/// The end of the `number`th pause, if that follows `apply`.
fn end_of_pause(number: usize, apply: &Apply) -> Option<Timestamp> {
    let factor = 3_i32.saturating_pow(u32::try_from(number).ok()?.checked_sub(1)?);
    Some(apply.finished? + FIRST_PAUSE.saturating_mul(factor).min(LONGEST_PAUSE))
}

/// The pause after applies that have failed, or have changed the same settings.
fn repeated(settings: &[String], recent: &[&Apply]) -> Option<(Timestamp, String)> {
    let shared = |apply: &Apply| {
        settings
            .iter()
            .filter(|it| apply.unasked.iter().flatten().any(|other| other == *it))
            .cloned()
            .collect::<Vec<_>>()
    };
    let attempts: Vec<_> = recent
        .iter()
        .filter(|apply| apply.verdict == Verdict::Failed && !apply.is_settled || !shared(apply).is_empty())
        .collect();
    let last = attempts.first()?;
    if last.verdict == Verdict::Failed {
        let why = format!("Apply {} has failed, and is tried again later.", last.id);
        return Some((end_of_pause(attempts.len(), last)?, why));
    }
    let why = format!(
        "Joomiz backs off, since its change doesn't hold: {} is different again after {}. If something else writes it, list it in ignore-changes.",
        shared(last).join(", "),
        count(attempts.len(), "attempt")
    );
    // Two changes by hand in a row are no fight yet.
    Some((end_of_pause(attempts.len() - 1, last)?, why))
}

/// The pause in a fight that moves from one setting to the next, so that the record may hold no repeat.
fn rotating(recent: &[&Apply]) -> Option<(Timestamp, String)> {
    let until = end_of_pause(recent.len().checked_sub(FREE_APPLIES)?, recent.first()?)?;
    let settings: BTreeSet<_> = recent.iter().flat_map(|apply| apply.unasked.iter().flatten()).collect();
    let why = format!(
        "Joomiz backs off after {} applies in a row. If something else writes these, list them in ignore-changes: {}.",
        recent.len(),
        settings.into_iter().map(String::as_str).collect::<Vec<_>>().join(", ")
    );
    Some((until, why))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{ApplyId, PlanId};
    use crate::testing::step;

    /// The seconds to wait after applies of the same plan that ended so many seconds ago.
    fn pause(verdict: Verdict, ago: &[i64]) -> Option<i64> {
        pause_after(verdict, ago, "jobs")
    }

    fn pause_after(verdict: Verdict, ago: &[i64], changed: &str) -> Option<i64> {
        let now = Timestamp::now();
        let mut plan = Plan::default();
        plan.changes.insert("jobs".parse().unwrap(), Change::of(step(Action::Update)));
        let apply = |ago: &i64| Apply {
            id: ApplyId::random(),
            plan: PlanId::random(),
            revision: String::new(),
            summary: String::new(),
            started: now - SignedDuration::from_secs(*ago),
            finished: Some(now - SignedDuration::from_secs(*ago)),
            verdict,
            is_settled: false,
            unasked: Some(vec![changed.to_owned()]),
            stopped: None,
            is_cancelled: false,
            consent: Default::default(),
        };
        match back_off(&plan, &ago.iter().map(apply).collect::<Vec<_>>(), now)? {
            Objection::BackOff { until, .. } => Some(until.duration_since(now).as_secs()),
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

    #[test]
    fn a_fight_over_ever_other_settings_gets_pauses_too() {
        let pause = |applies| pause_after(Verdict::Succeeded, &vec![0; applies], "another");
        assert_eq!([5, 6, 7, 10].map(pause), [None, Some(10), Some(30), Some(810)]);
    }
}
