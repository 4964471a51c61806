//! The parts of an Environment's status that tell of times and of applies.

use std::collections::BTreeMap;

use jiff::{Timestamp, Unit};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::progress::progress;
use super::truncate::{APPLY_PROGRESS, APPLY_TEXT, OUTPUT_CHANGES, Truncator, cost};
use crate::api::status::{self as api, ApplyResult, DriftState};
use crate::model::{EnvironmentId, ResourceId};
use crate::plan::{self, Drift, Drifted, apply_text};
use crate::record::{Apply, Record, StopReason, Verdict};
use crate::value::text::shortened;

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

    pub fn of(&self, id: &ResourceId, state: DriftState) -> Time {
        self.0[&(id.to_string(), state)].clone()
    }

    pub fn update(&mut self, drift: &Drift, now: Timestamp) {
        let now = time(now);
        self.0.retain(|(id, seen), _| {
            drift
                .0
                .get(id.as_str())
                .is_some_and(|it| [*seen, DriftState::Unchecked].contains(&drift_state(it)))
        });
        for (id, drifted) in &drift.0 {
            self.0.entry((id.to_string(), drift_state(drifted))).or_insert_with(|| now.clone());
        }
    }
}

fn drift_state(drifted: &Drifted) -> DriftState {
    match drifted.state {
        plan::DriftState::Changed { .. } => DriftState::Changed,
        plan::DriftState::Absent => DriftState::Absent,
        plan::DriftState::Unchecked(_) => DriftState::Unchecked,
    }
}

pub fn number(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

fn result(verdict: Verdict) -> ApplyResult {
    match verdict {
        Verdict::Running => ApplyResult::Running,
        Verdict::Succeeded => ApplyResult::Succeeded,
        Verdict::Failed => ApplyResult::Failed,
    }
}

fn stop_reason(reason: StopReason) -> api::StopReason {
    match reason {
        StopReason::Cancelled => api::StopReason::Cancelled,
        StopReason::Withdrawn => api::StopReason::Withdrawn,
        StopReason::ModeLowered => api::StopReason::ModeLowered,
        StopReason::Denied => api::StopReason::Denied,
        StopReason::Observing => api::StopReason::Observing,
        StopReason::Retained => api::StopReason::Retained,
        StopReason::Orphaned => api::StopReason::Orphaned,
        StopReason::Restored => api::StopReason::Restored,
    }
}

pub fn last_apply(environment: &EnvironmentId, record: &Record) -> Option<api::LastApply> {
    let apply = record.applies.first()?;
    let text = Truncator::default().text(&apply_text(environment, apply, &record.report), APPLY_TEXT);
    let room = APPLY_PROGRESS + APPLY_TEXT.saturating_sub(cost(&text));
    Some(api::LastApply {
        id: apply.id.to_string(),
        plan: apply.plan.to_string(),
        result: result(apply.verdict),
        stopped: apply.stopped.map(stop_reason),
        steps: number(record.report.0.len()),
        ended: number(record.report.0.values().filter_map(|step| step.outcome()).count()),
        progress: progress(environment, &record.report, room),
        text,
    })
}

pub fn history(record: &Record) -> Vec<api::PastApply> {
    record.applies.iter().map(past_apply).collect()
}

pub fn past_apply(apply: &Apply) -> api::PastApply {
    api::PastApply {
        id: apply.id.to_string(),
        plan: apply.plan.to_string(),
        revision: apply.revision.clone(),
        summary: apply.summary.clone(),
        result: result(apply.verdict),
        stopped: apply.stopped.map(stop_reason),
        unasked: apply.unasked.is_some(),
        start_time: time(apply.started),
        end_time: apply.finished.map(time),
    }
}

pub fn output_changes(record: &Record) -> Vec<api::OutputChange> {
    let all = record.output_changes.iter().map(|change| api::OutputChange {
        time: time(change.time),
        revision: change.revision.clone(),
        summary: shortened(&change.names.summary(), 200).into_owned(),
    });
    Truncator::default().list(all, OUTPUT_CHANGES)
}
