//! Drift, plan and checks as a status has them, and in full for the command line.

use super::history::{FirstSeen, number};
use super::truncate::{
    BASELINE, CHANGED_SETTINGS, CHANGES_OR_ERRORS, CHECKS, DRIFTED, HELD, NOT_COMPARED, OMITTED, OUTPUTS,
    PLAN_STATUS, RULES, SETTINGS_OF_ONE, STATES, Truncator, cost,
};
use crate::api::Ids;
use crate::api::details::{Details, PlanStatus};
use crate::api::status::{self as api, CheckResult, DriftState};
use crate::model::{Action, EnvironmentId};
use crate::plan::document::{self, Omitted, Side};
use crate::plan::{self, Detail, Document, PlanOutcome, StateSummary};
use crate::record::OutputNames;
use crate::value::text::{printable, shortened};

/// All that the status's drift, plan and checks are made from.
pub struct PlanFacts<'a> {
    pub environment: &'a EnvironmentId,
    pub outcome: &'a PlanOutcome,
    pub ids: &'a Ids,
    pub first_seen: &'a FirstSeen,
}

impl PlanFacts<'_> {
    /// The parts for the status, and the plan Secret's details if the status cuts or hides anything.
    pub fn plan_status(&self) -> (PlanStatus, Option<Details>) {
        let mut public = self.at(Detail::Public);
        let has_values = !self.outcome.drift.0.is_empty()
            || self.outcome.plan().is_ok_and(|plan| !plan.changes.is_empty());
        if !has_values && !public.plan.truncated && !public.drift.truncated {
            return (public, None);
        }
        let uncut = self.at(Detail::Uncut);
        let real = self.at(Detail::Full);
        if real == public {
            return (public, None);
        }
        public.plan.truncated |= public.plan != uncut.plan;
        let uncut = Some(uncut).filter(|uncut| *uncut != public);
        (public, Some(Details { uncut, real: Some(real), ..Details::default() }))
    }

    /// All that are changed or absent, as the status would list them if it had the room.
    pub fn drifted_resources(&self) -> Vec<api::DriftedResource> {
        let document = Document::new(self.environment, &self.outcome.drift, Err(&[]), None, Detail::Public);
        document
            .differing()
            .map(|it| self.drifted_resource(it, Detail::Public, &mut Truncator::default()))
            .collect()
    }

    fn at(&self, detail: Detail) -> PlanStatus {
        let document = self.outcome.document(self.environment, self.ids.current_id().as_ref(), detail);
        // The checks have no `truncated` of their own, so a cut in them shows in the plan's.
        let mut truncator = Truncator::for_detail(detail);
        let checks = checks(&document, &mut truncator);
        let diff = document.diff(usize::MAX);
        let mut status =
            PlanStatus { drift: self.drift(&document), plan: self.plan(document, truncator), checks };
        if detail != Detail::Public || cost(&status) + cost(&diff) <= PLAN_STATUS && diff != status.plan.text
        {
            status.plan.diff = Some(diff);
        }
        status
    }

    fn drift(&self, document: &Document) -> api::Drift {
        let mut truncator = Truncator::for_detail(document.detail);
        let mut settings_truncator = Truncator::for_detail(document.detail);
        let resources = document
            .differing()
            .chain(document.unchecked())
            .map(|it| self.drifted_resource(it, document.detail, &mut settings_truncator));
        api::Drift {
            count: number(document.differing().count()),
            observed: Some(number(document.differing().filter(|it| it.id.is_observed()).count()))
                .filter(|it| *it > 0),
            unchecked: number(document.unchecked().count()),
            accept_id: self.ids.accept.as_ref().map(|it| it.id.clone()),
            accept_seal: self.ids.accept.as_ref().map(|it| it.seal.clone()),
            resources: truncator.list(resources, DRIFTED),
            not_compared: self.not_compared(&mut truncator),
            baseline: self.baseline(&mut truncator),
            truncated: truncator.has_cut || settings_truncator.has_cut,
        }
    }

    /// This describes the record, and not what a refresh has found, so it is not in the document.
    fn not_compared(&self, truncator: &mut Truncator) -> Vec<api::NotCompared> {
        let referring = self.outcome.not_compared.iter().map(|(id, paths)| api::NotCompared {
            id: id.to_string(),
            settings: paths.iter().map(ToString::to_string).collect(),
        });
        truncator.list(referring, NOT_COMPARED)
    }

    /// A successor goes by the status for what no state shows any more, so that is cut last.
    fn baseline(&self, truncator: &mut Truncator) -> Vec<api::Baseline> {
        let mut all: Vec<_> = self.outcome.baseline.iter().collect();
        all.sort_by_key(|it| !it.has_losses);
        let all = all.iter().map(|it| api::Baseline {
            id: it.id.to_string(),
            settings: it.settings.iter().cloned().collect(),
        });
        truncator.list(all, BASELINE)
    }

    fn drifted_resource(
        &self,
        drifted: &document::DriftedResource,
        detail: Detail,
        truncator: &mut Truncator,
    ) -> api::DriftedResource {
        let resource = |state| api::DriftedResource {
            id: drifted.id.to_string(),
            type_name: drifted.type_name.to_string(),
            state,
            since: self.first_seen.of(&drifted.id, state),
            changed_by: None,
            reason: None,
            settings: Vec::new(),
        };
        match &drifted.state {
            document::DriftState::Changed { changed_by, settings } => api::DriftedResource {
                changed_by: changed_by.clone(),
                settings: truncator
                    .list(settings.iter().map(|it| drifted_setting(it, detail)), SETTINGS_OF_ONE),
                ..resource(DriftState::Changed)
            },
            document::DriftState::Absent => resource(DriftState::Absent),
            document::DriftState::Unchecked { reason } => {
                api::DriftedResource { reason: Some(reason.clone()), ..resource(DriftState::Unchecked) }
            }
        }
    }

    fn plan(&self, document: Document, mut truncator: Truncator) -> api::Plan {
        let text = truncator.plan_text(&document);
        let omitted_summary = omitted_summary(&document);
        let omitted = omitted(document.omitted.clone(), &mut truncator);
        let destructive = document.is_destructive();
        let mut changes = truncator.list(document.changes.iter().map(change), CHANGES_OR_ERRORS);
        let settings = document.changes.into_iter().take(changes.len()).map(changed_settings);
        for (change, settings) in changes.iter_mut().zip(truncator.list(settings, CHANGED_SETTINGS)) {
            change.settings = settings;
        }
        let OutputNames { added, changed, removed } = document.outputs;
        let [added, changed, removed] = [added, changed, removed].map(|names| truncator.list(names, OUTPUTS));
        let errors = document.errors.into_iter().map(|error| api::FileError {
            file: error.file,
            line: error.line.map(number),
            column: error.column.map(number),
            message: error.message,
        });
        api::Plan {
            id: self.ids.current.as_ref().map(|it| it.id.clone()),
            seal: self.ids.current.as_ref().map(|it| it.seal.clone()),
            complete: self.ids.complete.clone(),
            revision: document.revision,
            summary: document.summary,
            destructive,
            incomplete: self.ids.is_incomplete,
            text,
            diff: None,
            omitted_summary,
            omitted,
            outputs: OutputNames { added, changed, removed },
            secret_name: None,
            secret_digest: None,
            changes,
            held: truncator.list(document.held.iter().map(|it| it.id.to_string()), HELD),
            rules: truncator.list(document.rules, RULES),
            errors: truncator.list(errors, CHANGES_OR_ERRORS),
            truncated: truncator.has_cut,
        }
    }
}

pub fn states(outcome: &PlanOutcome) -> Vec<StateSummary> {
    let mut all = outcome.states.clone();
    all.sort_by_key(|it| (!it.changed_since_import, it.message.is_none()));
    Truncator::default().list(all, STATES)
}

/// `1 held back, 2 deferred`.
fn omitted_summary(document: &Document) -> String {
    let lists =
        [(&document.held_back, "held back"), (&document.held, "held"), (&document.deferred, "deferred")];
    let counts = lists
        .iter()
        .filter(|(list, _)| !list.is_empty())
        .map(|(list, state)| format!("{} {state}", list.len()));
    counts.collect::<Vec<_>>().join(", ")
}

/// Each cause's ids are cut first, so that the cause itself has room.
fn omitted(mut all: Vec<Omitted>, truncator: &mut Truncator) -> Vec<Omitted> {
    for omitted in &mut all {
        omitted.ids = truncator.list(std::mem::take(&mut omitted.ids), 200);
    }
    truncator.list(all, OMITTED)
}

/// The failed ones come first, so that a cut list still has one.
fn checks(document: &Document, truncator: &mut Truncator) -> Vec<api::Check> {
    let all = document.checks.iter().map(|check| {
        let (result, message) = match &check.result {
            plan::CheckResult::Failed(why) => (CheckResult::Failed, Some(shortened(why, 400).into_owned())),
            plan::CheckResult::Unknown => (CheckResult::Unknown, None),
            plan::CheckResult::Passed => (CheckResult::Passed, None),
        };
        api::Check { name: check.name.clone(), result, message }
    });
    let mut all: Vec<_> = all.collect();
    all.sort_by_key(|check| check.result != CheckResult::Failed);
    truncator.list(all, CHECKS)
}

fn drifted_setting(setting: &document::DriftedSetting, detail: Detail) -> api::DriftedSetting {
    let words = |side: &Side| match side {
        Side::Unset | Side::Sensitive | Side::RealText => None,
        Side::Text { plain, .. } => Some(plain.clone()),
        Side::Other(words) => Some(words.clone()),
    };
    let real = match &setting.real {
        // The field `real` never has a text, not even a set's element that the plan's text shows.
        Side::Text { .. } if !detail.shows_real_text() => None,
        other => words(other),
    };
    let unset = match (&setting.recorded, &setting.real) {
        _ if setting.is_sensitive() => None,
        (Side::Unset, _) => Some(api::DriftSide::Recorded),
        (_, Side::Unset) => Some(api::DriftSide::Real),
        _ => None,
    };
    api::DriftedSetting {
        path: setting.path.clone(),
        named_path: setting.named_path.clone(),
        changed_by: setting.changed_by.clone(),
        recorded: words(&setting.recorded),
        real,
        unset,
        sensitive: setting.is_sensitive(),
    }
}

/// Without its settings, which have an allowance of their own.
fn change(change: &document::Change) -> api::Change {
    api::Change {
        id: change.id.to_string(),
        type_name: change.type_name.to_string(),
        action: match change.action {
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
        creates_first: change.creates_first,
        imports: change.imports.as_deref().map(printable),
        moved_from: change.moved_from.as_ref().map(ToString::to_string),
        unprotects: change.unprotects,
        settings: Vec::new(),
    }
}

fn changed_settings(change: document::Change) -> Vec<api::ChangedSetting> {
    let setting = |it: document::ChangedSetting| api::ChangedSetting {
        path: it.path,
        named_path: it.named_path,
        before: it.before,
        after: it.after,
        forces_replacement: it.forces_replacement,
    };
    change.settings.into_iter().map(setting).collect()
}
