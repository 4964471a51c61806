//! What the history says of applies and of drift.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::events::Notice;
use super::history::{past_apply, time};
use super::truncate::{APPLY_TEXT, Truncator, cost};
use crate::api::Reason;
use crate::api::history::{DriftEnd, Ending, GraphNode, LoggedApply, LoggedDrift};
use crate::api::status::{ApplyResult, DriftState, DriftedResource, StopReason};
use crate::model::{Action, Consent, EnvironmentId, ResourceId};
use crate::plan::{self, Drift, apply_text};
use crate::record::{Outcome, Record, Verdict};
use crate::value::text::{listed, printable, shortened};

/// Of one entry's drift. More goes into further entries.
const DRIFT_BYTES: usize = 32 << 10;
const GRAPH_BYTES: usize = 24 << 10;

/// The newest apply, while the history lacks its end.
pub fn apply(environment: &EnvironmentId, record: &Record) -> Option<LoggedApply> {
    let (apply, unlogged) = record.applies.first().zip(record.unlogged.as_ref())?;
    let report = || Truncator::default().text(&apply_text(environment, apply, &record.report), APPLY_TEXT);
    Some(LoggedApply {
        apply: past_apply(apply),
        consent: (*apply.consent).clone(),
        commit: unlogged.commit.clone(),
        plan_text: unlogged.plan.clone(),
        report: if apply.verdict == Verdict::Running { String::new() } else { report() },
    })
}

/// What the record has, and what its running apply is to add.
pub fn graph(record: &Record) -> Vec<GraphNode> {
    let recorded =
        record.resources.iter().map(|(id, it)| (id, (&it.intended.type_name, &it.intended.traits)));
    let steps = record.approved.iter().flat_map(|it| &it.steps);
    let planned = steps.filter_map(|(id, step)| Some((id, (step.type_name(), &step.to()?.traits))));
    let all: BTreeMap<_, _> = recorded.chain(planned).collect();
    let places: BTreeMap<_, _> = all.keys().copied().zip(0..=u16::MAX).collect();
    let nodes = all.iter().map(|(id, (type_name, traits))| GraphNode {
        id: id.to_string(),
        type_name: type_name.to_string(),
        uses: traits.depends_on.iter().filter_map(|other| places.get(other).copied()).collect(),
    });
    Truncator::default().list(nodes, GRAPH_BYTES)
}

/// `alice, bob`, `kustomize-controller at 1a2b3c`, `unnamed` or `unasked`.
pub fn approvers(consent: &Consent, is_unasked: bool) -> String {
    match (&consent.approvers[..], &consent.through_git) {
        _ if is_unasked => "unasked".to_owned(),
        ([], None) => "unnamed".to_owned(),
        ([], Some(git)) => match &git.commit {
            Some(commit) => format!("{} at {commit}", git.controller),
            None => git.controller.clone(),
        },
        (all, _) => listed(all, all.len()),
    }
}

/// The start or the end of the newest apply. A status may never show the end, if the next apply follows at once.
pub fn notice(record: &Record) -> Option<Notice> {
    let apply = record.applies.first()?;
    let failure = record.report.failures().find_map(|(id, outcome)| match outcome {
        Outcome::Failed(why) => Some(format!("has failed at {id}: {}", shortened(why, 400))),
        _ => None,
    });
    let (reason, news) = match (apply.verdict, failure, apply.stopped) {
        (Verdict::Running, ..) => (Reason::ApplyStarted, "has started".to_owned()),
        (Verdict::Succeeded, ..) => (Reason::ApplySucceeded, "has succeeded".to_owned()),
        (Verdict::Failed, None, Some(stop)) => {
            (Reason::ApplyStopped, format!("was stopped, since {}", stop.explanation()))
        }
        (Verdict::Failed, failure, _) => {
            (Reason::ApplyFailed, failure.unwrap_or_else(|| "has failed".to_owned()))
        }
    };
    let mut note = format!(
        "Apply {} of plan {} ({}) {}. Approval: {}.",
        apply.id,
        apply.plan,
        apply.summary,
        news.trim_end_matches('.'),
        approvers(&apply.consent, apply.unasked.is_some())
    );
    if let Some(given) = &apply.consent.overridden {
        note += &format!(" {} has overridden windows and freezes: {}", given.by, given.reason);
    }
    Some(Notice { reason, action: "Apply", note: printable(&note) })
}

/// Ends an apply that was left when its Environment went.
pub fn orphan(LoggedApply { apply, .. }: &mut LoggedApply, now: Timestamp) -> Notice {
    apply.result = ApplyResult::Failed;
    apply.stopped = Some(StopReason::Orphaned);
    apply.end_time = Some(time(now));
    let note = format!(
        "Apply {} of plan {} ({}) was stopped, since its Environment is gone.",
        apply.id, apply.plan, apply.summary
    );
    Notice { reason: Reason::ApplyStopped, action: "Apply", note }
}

/// What a refresh has found, for bringing the open entries up to date.
pub struct Finding<'a> {
    /// The changed and the absent.
    pub resources: Vec<DriftedResource>,
    pub drift: &'a Drift,
    pub record: &'a Record,
    /// Stands for what the record has of a resource.
    pub seal: &'a (dyn Fn(&str) -> String + Sync),
    pub now: Timestamp,
}

/// Another value in the same settings by the same hand is still the same drift.
fn identity(it: &DriftedResource) -> (DriftState, &Option<String>, Vec<&String>) {
    (it.state, &it.changed_by, it.settings.iter().map(|setting| &setting.path).collect())
}

impl Finding<'_> {
    /// Ends those of the `logged` that are over. Returns the drift that none of them has, in lists that fit an entry.
    pub fn settle<'l>(&self, logged: impl Iterator<Item = &'l mut LoggedDrift>) -> Vec<Vec<LoggedDrift>> {
        let mut unlogged: BTreeMap<_, _> = self.resources.iter().map(|it| (&*it.id, it.clone())).collect();
        for open in logged.filter(|it| it.end.is_none()) {
            let id = &*open.resource.id.clone();
            let is_unchecked =
                self.drift.0.get(id).is_some_and(|it| matches!(it.state, plan::DriftState::Unchecked(_)));
            let (how, apply) = match (unlogged.get_mut(id), self.apply_since(open)) {
                (_, Some((how, apply))) if !self.drift.0.contains_key(id) => (how, Some(apply)),
                (Some(now), None) if identity(now) == identity(&open.resource) => {
                    unlogged.remove(id);
                    continue;
                }
                (Some(now), applied) => {
                    now.since = time(self.now);
                    applied.map_or((Ending::Superseded, None), |(how, apply)| (how, Some(apply)))
                }
                (None, _) if is_unchecked => continue,
                (None, _)
                    if !self.record.resources.contains_key(id) && !ResourceId::verbatim(id).is_observed() =>
                {
                    (Ending::Removed, None)
                }
                (None, _) if (self.seal)(id) != open.record_seal => (Ending::Absorbed, None),
                (None, _) => (Ending::Undone, None),
            };
            open.end = Some(DriftEnd { time: time(self.now), how, apply });
        }
        let mut lists = Vec::<Vec<_>>::new();
        let mut room = 0;
        for resource in unlogged.into_values() {
            let bytes = cost(&resource) + 150;
            if bytes > room {
                lists.push(Vec::new());
                room = DRIFT_BYTES;
            }
            room = room.saturating_sub(bytes);
            let after_apply = self.record.applies.first().map(|it| it.id.to_string());
            if let Some(list) = lists.last_mut() {
                list.push(LoggedDrift {
                    record_seal: (self.seal)(&resource.id),
                    after_apply,
                    resource,
                    end: None,
                });
            }
        }
        lists
    }

    /// How the newest apply has dealt with the resource, if it has since the drift was logged.
    fn apply_since(&self, open: &LoggedDrift) -> Option<(Ending, String)> {
        let apply = self.record.applies.first().filter(|it| open.after_apply.as_deref() != Some(&it.id))?;
        let step = self
            .record
            .report
            .0
            .get(&*open.resource.id)
            .filter(|it| it.outcome().is_some_and(Outcome::is_success))?;
        let how = match step.action {
            Action::Accept => Ending::Accepted,
            Action::Delete | Action::Forget => Ending::Removed,
            Action::Create | Action::Update | Action::Replace => Ending::Reverted,
            _ => return None,
        };
        Some((how, apply.id.to_string()))
    }
}
