//! From a plan to its document. No other code reads a plan's steps or values in order to show them.

use std::collections::BTreeMap;

use super::parts::{Text, parts};
use super::{
    Change, ChangedSetting, Check, Document, DriftState, DriftedResource, DriftedSetting, FileError,
    Omission, Omitted, Part, Side, VERSION,
};
use crate::config::Diagnostic;
use crate::model::{Action, EnvironmentId, HoldsData, PlanId, ResourceId};
use crate::plan::{self, Detail, Drift, Drifted, Plan};
use crate::value::{Line, Path, PathStep, Value};

impl Document {
    /// Takes the two halves of a `PlanOutcome`.
    pub fn new(
        environment: &EnvironmentId,
        drift: &Drift,
        plan: Result<&Plan, &[Diagnostic]>,
        id: Option<&PlanId>,
        detail: Detail,
    ) -> Self {
        let without_plan = Self {
            version: VERSION,
            detail,
            environment: environment.clone(),
            id: None,
            revision: None,
            errors: Vec::new(),
            drift: drift.0.iter().map(|(id, it)| drifted_resource(id, it, detail)).collect(),
            summary: String::new(),
            changes: Vec::new(),
            held: Vec::new(),
            held_back: Vec::new(),
            deferred: Vec::new(),
            omitted: Vec::new(),
            outputs: Default::default(),
            following_outputs: Vec::new(),
            checks: Vec::new(),
            rules: Vec::new(),
            notes: Vec::new(),
        };
        match plan {
            Ok(plan) => Self {
                id: id.cloned(),
                revision: Some(plan.revision.clone()),
                summary: plan.summary(),
                changes: plan.changes.iter().map(|(id, it)| change(id, it, detail)).collect(),
                held: omissions(&plan.held),
                held_back: omissions(&plan.held_back),
                deferred: omissions(&plan.deferred),
                omitted: Omitted::all(environment, plan),
                outputs: plan.outputs.clone(),
                following_outputs: plan.following_outputs.clone(),
                checks: plan
                    .checks
                    .iter()
                    .map(|(name, it)| Check { name: name.clone(), result: it.clone() })
                    .collect(),
                rules: plan.rules.clone(),
                notes: plan.notes.iter().cloned().collect(),
                ..without_plan
            },
            Err(errors) => Self { errors: errors.iter().map(file_error).collect(), ..without_plan },
        }
    }
}

fn file_error(error: &Diagnostic) -> FileError {
    FileError {
        file: error.file.clone(),
        line: error.position.map(|at| at.line),
        column: error.position.map(|at| at.column),
        message: error.message.clone(),
    }
}

fn drifted_resource(id: &ResourceId, drifted: &Drifted, detail: Detail) -> DriftedResource {
    let state = match &drifted.state {
        plan::DriftState::Changed { settings, lines, authors } => {
            let changed_by = authors.of(settings.iter().map(|it| &it.path));
            let setting = |line: &Line| DriftedSetting {
                changed_by: authors
                    .of([&line.difference.path].into_iter())
                    .filter(|it| Some(it) != changed_by.as_ref()),
                ..drifted_setting(line, detail)
            };
            DriftState::Changed { settings: lines.iter().map(setting).collect(), changed_by }
        }
        plan::DriftState::Absent => DriftState::Absent,
        plan::DriftState::Unchecked(reason) => DriftState::Unchecked { reason: reason.clone() },
    };
    DriftedResource { id: id.clone(), type_name: drifted.type_name.clone(), state }
}

fn drifted_setting(line: &Line, detail: Detail) -> DriftedSetting {
    let drift = &line.difference;
    let real = match side(&drift.after, detail) {
        // Somebody unknown has put this text here, even if the file has the same text elsewhere.
        Side::Text { .. } if !detail.shows_real_text() && !drift.in_set => Side::RealText,
        other => other,
    };
    DriftedSetting {
        path: detail.path(&drift.path),
        recorded: side(&drift.before, detail),
        named_path: detail.named_path(line),
        parts: parts_of(&drift.before, &drift.after.clone().real_if(real == Side::RealText), detail),
        real,
        in_set: drift.in_set,
        is_order: line.is_order,
        changed_by: None,
    }
}

fn parts_of(before: &Value, after: &Value, detail: Detail) -> Vec<Part> {
    match (Text::of(before, detail), Text::of(after, detail)) {
        (Some(before), Some(after)) => parts(before, after, detail),
        _ => Vec::new(),
    }
}

fn side(value: &Value, detail: Detail) -> Side {
    match value.under_real_mark() {
        Value::Null => Side::Unset,
        Value::Sensitive(_) => Side::Sensitive,
        Value::Text(_) if value.is_real_text() && !detail.shows_real_text() => Side::RealText,
        Value::Text(text) => Side::Text { plain: detail.plain(text), quoted: detail.value(value) },
        _ => Side::Other(detail.value(value)),
    }
}

fn change(id: &ResourceId, change: &plan::Change, detail: Detail) -> Change {
    let step = &change.step;
    let old_type = step.from().map(|from| &from.binding.type_name);
    let is_shown = |path: &Path| change.differences.iter().any(|it| it.path.overlaps(path));
    let also_forced_by = change.forced_by.iter().filter(|path| !is_shown(path));
    let settings = change.lines.iter().map(|it| changed_setting(it, change, detail));
    Change {
        id: id.clone(),
        type_name: step.type_name().clone(),
        action: step.action(),
        old_type: old_type.filter(|old| *old != step.type_name()).cloned(),
        imports: step.imports().map(str::to_owned),
        moved_from: step.moved_from().cloned(),
        left_over_from: step.from().and_then(|from| from.replaced_by.clone()),
        unprotects: step.unprotects(),
        replacement_follows: change.replacement_follows,
        creates_first: step.creates_first(),
        keeps_old: step.keeps_old(),
        destroys: step.destroys(),
        holds_data: change.holds_data == HoldsData::Yes,
        may_hold_data: change.holds_data == HoldsData::Maybe,
        uncertain: change.is_uncertain,
        settings: settings.collect(),
        also_forced_by: also_forced_by.map(|path| detail.path(path)).collect(),
        secret_outputs: change.secret_outputs.clone(),
        remarks: change.remarks.iter().map(|it| detail.remark(it)).collect(),
    }
}

fn changed_setting(line: &Line, change: &plan::Change, detail: Detail) -> ChangedSetting {
    let difference = &line.difference;
    let forces_replacement = change.forced_by.iter().any(|path| path.overlaps(&difference.path));
    let is_written =
        matches!(difference.path.first(), Some(PathStep::Key(key)) if change.written.contains(&**key));
    let is_no_news = change.step.action() == Action::Create || *difference.after.reveal() == Value::Unknown;
    let words = |value: &Value| if value.is_null() { None } else { Some(detail.value(value)) };
    ChangedSetting {
        path: detail.path(&difference.path),
        before: words(&difference.before),
        after: words(&difference.after),
        named_path: detail.named_path(line),
        forces_replacement,
        parts: parts_of(&difference.before, &difference.after, detail),
        is_order: line.is_order,
        is_filled_in: !is_written && is_no_news && !forces_replacement && !difference.path.is_empty(),
    }
}

fn omissions(resources: &BTreeMap<ResourceId, plan::Omission>) -> Vec<Omission> {
    let omission = |(id, it): (&ResourceId, &plan::Omission)| Omission {
        id: id.clone(),
        type_name: it.type_name.clone(),
        reason: it.reason.clone(),
    };
    resources.iter().map(omission).collect()
}
