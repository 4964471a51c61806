//! Drift, plan and checks as a status has them, and in full for the command line.
//!
//! The allowances below, the last apply, the conditions and the history come to less than 64 KiB.

use super::history::{FirstSeen, drift_state, number};
use super::truncate::Truncator;
use crate::api::Ids;
use crate::api::details::{Details, PlanStatus};
use crate::api::status::{self as api, CheckResult, DriftState};
use crate::model::{Action, EnvironmentId, PlanId, ResourceId};
use crate::plan::render::PlanText;
use crate::plan::{Change, Detail, Drifted, Judgement, Plan, PlanOutcome, State, Wording};
use crate::record::Record;
use crate::value::text::{printable, shortened};
use crate::value::{Difference, Value};

const PLAN_TEXT: usize = 16 << 10;
const CHANGES_OR_ERRORS: usize = 8 << 10;
const CHANGED_SETTINGS: usize = 4 << 10;
const HELD: usize = 1 << 10;
const CHECKS: usize = 3 << 10;
const DRIFTED: usize = 11 << 10;
const SETTINGS_OF_ONE: usize = 3 << 10;
const NOT_COMPARED: usize = 3 << 10;

pub struct Viewpoint<'a> {
    pub environment: &'a EnvironmentId,
    pub outcome: &'a PlanOutcome,
    pub record: &'a Record,
    /// For the text, which keeps it during the apply.
    pub plan_id: Option<PlanId>,
    pub ids: &'a Ids,
    pub first_seen: &'a FirstSeen,
    pub compare_references: bool,
}

impl Viewpoint<'_> {
    /// For the status, with the details if that cuts or hides anything.
    pub fn plan_status(&self) -> (PlanStatus, Option<Details>) {
        let mut public = self.at(Detail::Public);
        let has_values = !self.outcome.drift.0.is_empty()
            || self.outcome.plan().is_ok_and(|plan| !plan.changes.is_empty());
        if !has_values && !public.plan.truncated && !public.drift.truncated {
            return (public, None);
        }
        let (uncut, real) = (self.at(Detail::Uncut), self.at(Detail::Full));
        if real == public {
            return (public, None);
        }
        public.plan.truncated |= public.plan != uncut.plan;
        let uncut = Some(uncut).filter(|uncut| *uncut != public);
        (public, Some(Details { uncut, real: Some(real), ..Details::default() }))
    }

    fn at(&self, detail: Detail) -> PlanStatus {
        let mut truncator = Truncator::for_detail(detail);
        let checks = self.checks(&mut truncator);
        PlanStatus { drift: self.drift(detail), plan: self.plan(detail, truncator), checks }
    }

    fn drift(&self, detail: Detail) -> api::Drift {
        let (drift, mut truncator, mut settings_truncator) =
            (&self.outcome.drift, Truncator::for_detail(detail), Truncator::for_detail(detail));
        let unchecked = drift.0.iter().filter(|(_, it)| drift_state(it) == DriftState::Unchecked);
        let resources = drift
            .differing()
            .chain(unchecked)
            .map(|(id, it)| self.drifted(id, it, detail, &mut settings_truncator));
        let referring =
            self.record.resources.iter().map(|(id, entry)| (id, &entry.intended.traits.references));
        let not_compared = referring.filter(|(_, paths)| !self.compare_references && !paths.is_empty()).map(
            |(id, paths)| api::NotCompared {
                id: id.to_string(),
                settings: paths.iter().map(ToString::to_string).collect(),
            },
        );
        api::Drift {
            count: number(drift.differing().count()),
            unchecked: number(drift.unchecked().count()),
            accept_id: self.ids.accept.as_ref().map(|it| it.id.clone()),
            accept_seal: self.ids.accept.as_ref().map(|it| it.seal.clone()),
            resources: truncator.list(resources, DRIFTED),
            not_compared: truncator.list(not_compared, NOT_COMPARED),
            truncated: truncator.has_cut || settings_truncator.has_cut,
        }
    }

    fn drifted(
        &self,
        id: &ResourceId,
        drifted: &Drifted,
        detail: Detail,
        truncator: &mut Truncator,
    ) -> api::DriftedResource {
        let mut resource = api::DriftedResource {
            id: id.to_string(),
            type_name: drifted.type_name.to_string(),
            state: drift_state(drifted),
            since: self.first_seen.of(id, drifted),
            changed_by: None,
            reason: None,
            settings: Vec::new(),
        };
        match &drifted.state {
            State::Changed { settings, foreign, changed_by } => {
                let wording = Wording { detail, foreign };
                let settings = settings.iter().map(|it| {
                    let ((recorded, real), sensitive) =
                        (wording.sides(it), it.before.is_sensitive() || it.after.is_sensitive());
                    api::DriftedSetting { path: wording.path(&it.path), recorded, real, sensitive }
                });
                (resource.settings, resource.changed_by) =
                    (truncator.list(settings, SETTINGS_OF_ONE), changed_by.clone());
            }
            State::Unchecked(reason) => resource.reason = Some(reason.clone()),
            State::Absent => {}
        }
        resource
    }

    fn plan(&self, detail: Detail, mut truncator: Truncator) -> api::Plan {
        let (plan, ids) = (self.outcome.plan(), self.ids);
        let text = PlanText {
            environment: self.environment,
            drift: &self.outcome.drift,
            plan,
            id: self.plan_id.as_ref(),
        };
        let all = || plan.iter().flat_map(|plan| &plan.changes);
        let mut changes = truncator.list(all().map(|(id, it)| change(id, it)), CHANGES_OR_ERRORS);
        let settings = truncator
            .list(all().take(changes.len()).map(|(_, it)| changed_settings(it, detail)), CHANGED_SETTINGS);
        changes.iter_mut().zip(settings).for_each(|(change, settings)| change.settings = settings);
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
            text: truncator.text(&text.render(detail), PLAN_TEXT),
            secret_name: None,
            secret_digest: None,
            changes,
            held: truncator
                .list(plan.iter().flat_map(|plan| plan.held.keys()).map(ToString::to_string), HELD),
            errors: truncator.list(errors, CHANGES_OR_ERRORS),
            truncated: truncator.has_cut,
        }
    }

    /// The failed ones come first, so that a cut list still has one.
    fn checks(&self, truncator: &mut Truncator) -> Vec<api::Check> {
        let all = self.outcome.plan().into_iter().flat_map(|plan| &plan.checks).map(|(name, judgement)| {
            let (result, message) = match judgement {
                Judgement::Failed(why) => (CheckResult::Failed, Some(shortened(why, 400).into_owned())),
                Judgement::Unknown => (CheckResult::Unknown, None),
                Judgement::Passed => (CheckResult::Passed, None),
            };
            api::Check { name: name.clone(), result, message }
        });
        let mut all: Vec<_> = all.collect();
        all.sort_by_key(|check| check.result != CheckResult::Failed);
        truncator.list(all, CHECKS)
    }
}

fn change(id: &ResourceId, Change { step, .. }: &Change) -> api::Change {
    api::Change {
        id: id.to_string(),
        type_name: step.type_name().to_string(),
        action: match step.action() {
            Action::Create => api::Action::Create,
            Action::Update | Action::Accept => api::Action::Update,
            Action::Delete => api::Action::Delete,
            Action::Replace => api::Action::Replace,
            Action::Read => api::Action::Read,
            Action::Import => api::Action::Import,
            Action::Move => api::Action::Move,
            Action::Forget => api::Action::Forget,
            Action::Unprotect => api::Action::Unprotect,
        },
        creates_first: step.creates_first(),
        imports: step.imports().map(printable),
        moved_from: step.moved_from().map(ToString::to_string),
        unprotects: step.unprotects(),
        settings: Vec::new(),
    }
}

fn changed_settings(change: &Change, detail: Detail) -> Vec<api::ChangedSetting> {
    let wording = Wording { detail, foreign: &change.foreign };
    let side = |value: &Value| (!value.is_null()).then(|| wording.value(value));
    let setting = |it: &Difference| api::ChangedSetting {
        path: wording.path(&it.path),
        before: side(&it.before),
        after: side(&it.after),
        forces_replacement: change.forced_by.iter().any(|path| path.overlaps(&it.path)),
    };
    change.differences.iter().map(setting).collect()
}
