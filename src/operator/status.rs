//! The parts of an Environment's status, computed apart from writing it.
//!
//! The allowances below, the conditions and the history come to less than 64 KiB.

use std::collections::BTreeMap;

use jiff::{Timestamp, Unit};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::approval::Ids;
use super::fit::Fit;
use crate::api::status::{self as api, ApplyResult, DriftState};
use crate::file::Diagnostic;
use crate::model::{Action, EnvironmentId};
use crate::plan::{Detail, Drift, Drifted, Plan, State, Wording, apply_text};
use crate::record::{Record, Verdict};

const PLAN_TEXT: usize = 18 << 10;
const CHANGES_OR_ERRORS: usize = 8 << 10;
const DRIFTED: usize = 12 << 10;
const SETTINGS_OF_ONE: usize = 3 << 10;
const NOT_COMPARED: usize = 4 << 10;
const APPLY_TEXT: usize = 6 << 10;

/// The API server keeps whole seconds. A finer time would look like a change when read back.
pub fn time(at: Timestamp) -> Time {
    Time(
        at.round(jiff::TimestampRound::new().smallest(Unit::Second).mode(jiff::RoundMode::Floor))
            .unwrap_or(at),
    )
}

/// When each drift was first seen. It outlasts a time in which the resource is unchecked.
#[derive(Default)]
pub struct FirstSeen(BTreeMap<(String, DriftState), Time>);

impl FirstSeen {
    pub fn in_status(drift: Option<&api::Drift>) -> Self {
        let resources = drift.into_iter().flat_map(|drift| &drift.resources);
        Self(resources.map(|it| ((it.id.clone(), it.state), it.since.clone())).collect())
    }

    fn update(&mut self, drift: &Drift, now: &Time) {
        self.0.retain(|(id, seen), _| {
            drift.0.get(id.as_str()).is_some_and(|it| [*seen, DriftState::Unchecked].contains(&state(it)))
        });
        for (id, drifted) in &drift.0 {
            self.0.entry((id.to_string(), state(drifted))).or_insert_with(|| now.clone());
        }
    }
}

fn state(drifted: &Drifted) -> DriftState {
    match drifted.state {
        State::Changed { .. } => DriftState::Changed,
        State::Absent => DriftState::Absent,
        State::Unchecked(_) => DriftState::Unchecked,
    }
}

fn number(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

pub fn drift(
    drift: &Drift,
    record: &Record,
    compare_references: bool,
    first_seen: &mut FirstSeen,
) -> api::Drift {
    first_seen.update(drift, &time(Timestamp::now()));
    let (mut fit, mut settings_fit) = (Fit::default(), Fit::default());
    let unchecked = drift.0.iter().filter(|(_, it)| state(it) == DriftState::Unchecked);
    let resources = drift.differing().chain(unchecked).map(|(id, drifted)| {
        let mut resource = api::DriftedResource {
            id: id.to_string(),
            type_name: drifted.type_name.to_string(),
            state: state(drifted),
            since: first_seen.0[&(id.to_string(), state(drifted))].clone(),
            changed_by: None,
            reason: None,
            settings: Vec::new(),
        };
        match &drifted.state {
            State::Changed { settings, foreign, changed_by } => {
                let wording = Wording { detail: Detail::Public, foreign };
                let settings = settings.iter().map(|it| {
                    let ((recorded, real), sensitive) =
                        (wording.sides(it), it.before.is_sensitive() || it.after.is_sensitive());
                    api::DriftedSetting { path: wording.path(&it.path), recorded, real, sensitive }
                });
                (resource.settings, resource.changed_by) =
                    (settings_fit.list(settings, SETTINGS_OF_ONE), changed_by.clone());
            }
            State::Unchecked(reason) => resource.reason = Some(reason.clone()),
            State::Absent => {}
        }
        resource
    });
    let referring = record.resources.iter().map(|(id, entry)| (id, &entry.intended.traits.references));
    let not_compared =
        referring.filter(|(_, paths)| !compare_references && !paths.is_empty()).map(|(id, paths)| {
            api::NotCompared { id: id.to_string(), settings: paths.iter().map(ToString::to_string).collect() }
        });
    api::Drift {
        count: number(drift.differing().count()),
        unchecked: number(drift.unchecked().count()),
        resources: fit.list(resources, DRIFTED),
        not_compared: fit.list(not_compared, NOT_COMPARED),
        truncated: fit.has_cut || settings_fit.has_cut,
    }
}

pub fn plan(plan: Result<&Plan, &[Diagnostic]>, ids: &Ids, text: &str) -> api::Plan {
    let mut fit = Fit::default();
    let changes = plan.iter().flat_map(|plan| &plan.changes).map(|(id, change)| api::Change {
        id: id.to_string(),
        type_name: change.step.type_name().to_string(),
        action: match change.step.action {
            Action::Create => api::Action::Create,
            Action::Update => api::Action::Update,
            Action::Delete => api::Action::Delete,
            Action::Replace => api::Action::Replace,
        },
    });
    let errors = plan.err().into_iter().flatten().map(|error| api::FileError {
        line: error.position.map(|at| number(at.line)),
        column: error.position.map(|at| number(at.column)),
        message: error.message.clone(),
    });
    api::Plan {
        id: ids.current.as_ref().map(|it| it.id.clone()),
        seal: ids.current.as_ref().map(|it| it.seal.clone()),
        complete: ids.complete.clone(),
        revision: plan.ok().map(|plan| plan.revision.clone()),
        summary: plan.map(Plan::summary).unwrap_or_default(),
        destructive: plan.is_ok_and(Plan::is_destructive),
        incomplete: ids.is_incomplete,
        text: fit.text(text, PLAN_TEXT),
        secret_name: None,
        changes: fit.list(changes, CHANGES_OR_ERRORS),
        errors: fit.list(errors, CHANGES_OR_ERRORS),
        truncated: fit.has_cut,
    }
}

fn result(verdict: Verdict) -> ApplyResult {
    match verdict {
        Verdict::Running => ApplyResult::Running,
        Verdict::Succeeded => ApplyResult::Succeeded,
        Verdict::Failed => ApplyResult::Failed,
    }
}

pub fn last_apply(environment: &EnvironmentId, record: &Record) -> Option<api::LastApply> {
    record.applies.first().map(|apply| api::LastApply {
        id: apply.id.to_string(),
        plan: apply.plan.to_string(),
        result: result(apply.verdict),
        text: Fit::default().text(&apply_text(environment, apply, &record.report), APPLY_TEXT),
    })
}

pub fn history(record: &Record) -> Vec<api::PastApply> {
    let past = record.applies.iter().map(|apply| api::PastApply {
        id: apply.id.to_string(),
        plan: apply.plan.to_string(),
        revision: apply.revision.clone(),
        summary: apply.summary.clone(),
        result: result(apply.verdict),
        start_time: time(apply.started),
        end_time: apply.finished.map(time),
    });
    past.collect()
}
