//! The plan's text.

use std::collections::BTreeMap;

use super::show::{CREATES_FIRST, symbol};
use super::{Change, Detail, Drift, Drifted, Judgement, Plan, State, Wording};
use crate::config::Diagnostic;
use crate::model::{Action, EnvironmentId, PlanId, ResourceId, TypeName};
use crate::record::Existing;
use crate::value::text::{count, mention};

pub const UNCERTAIN: &str = "Its create was interrupted, and its backend can't be asked what came of it. \
    If the object exists, delete it or list it under `imports`: otherwise the next approval creates it again.";

#[derive(Default)]
pub(super) struct Lines(pub String);

impl Lines {
    pub fn add(&mut self, depth: usize, line: impl AsRef<str>) {
        self.0.extend(std::iter::repeat_n("  ", depth).chain([line.as_ref(), "\n"]));
    }

    pub fn add_counts(&mut self, types: usize, resources: usize) {
        self.add(1, format!("{}, {}", count(types, "resource type"), count(resources, "resource")));
    }
}

/// The verb and its past participle.
pub(super) fn verb(action: Action) -> (&'static str, &'static str) {
    match action {
        Action::Create => ("create", "created"),
        Action::Update => ("update", "updated"),
        Action::Delete => ("delete", "deleted"),
        Action::Replace => ("replace", "replaced"),
        Action::Read => ("read", "read"),
        Action::Import => ("import", "imported"),
        Action::Move => ("move", "moved"),
        Action::Forget => ("forget", "forgotten"),
        Action::Unprotect => ("unprotect", "unprotected"),
        Action::Accept => ("record", "recorded"),
    }
}

pub(super) fn by_type<'a, T>(
    items: &'a BTreeMap<ResourceId, T>,
    type_name: impl Fn(&'a T) -> &'a TypeName,
) -> BTreeMap<&'a TypeName, Vec<(&'a ResourceId, &'a T)>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (id, item) in items {
        groups.entry(type_name(item)).or_default().push((id, item));
    }
    groups
}

/// `0 to add, 1 to change, 0 to destroy, 0 to replace`.
pub fn totals(plan: &Plan) -> String {
    let [add, change, destroy, replace] =
        [Action::Create, Action::Update, Action::Delete, Action::Replace].map(|action| plan.count(action));
    let rare = [Action::Read, Action::Import, Action::Move, Action::Forget, Action::Unprotect]
        .map(|it| (plan.count(it), verb(it).0));
    let rare: String = rare
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, verb)| format!(", {count} to {verb}"))
        .collect();
    format!("{add} to add, {change} to change, {destroy} to destroy, {replace} to replace{rare}")
}

pub struct PlanText<'a> {
    pub environment: &'a EnvironmentId,
    pub drift: &'a Drift,
    /// Or why the file has none.
    pub plan: Result<&'a Plan, &'a [Diagnostic]>,
    pub id: Option<&'a PlanId>,
}

impl PlanText<'_> {
    pub fn render(&self, detail: Detail) -> String {
        let mut lines = Lines::default();
        lines.add(0, format!("plan for joomiz.yaml in environment {}", self.environment.name));
        match self.plan {
            Ok(plan) => warnings(&mut lines, plan),
            Err(errors) => {
                lines.add(
                    1,
                    format!("joomiz.yaml has {}; nothing will be changed", count(errors.len(), "error")),
                );
                errors.iter().for_each(|error| lines.add(2, error.to_string()));
            }
        }
        self.drift(&mut lines, detail);
        let is_incomplete = self.unchecked(&mut lines);
        match (self.plan, self.id) {
            (Ok(plan), id) => {
                remarks(&mut lines, plan);
                self.changes(&mut lines, plan, detail);
                let id = id.map(|id| format!(", plan {id}")).unwrap_or_default();
                lines.add(0, format!("plan succeeded (revision {}{id})", plan.revision));
            }
            (Err(_), _) => lines.add(0, "plan failed"),
        }
        if is_incomplete {
            lines.add(0, "incomplete");
        }
        lines.0
    }

    fn drift(&self, lines: &mut Lines, detail: Detail) {
        let differing = self.drift.differing().count();
        let planned = |plan: &Plan| {
            self.drift
                .differing()
                .filter(|(id, _)| {
                    plan.changes.get(*id).is_some_and(|it| !it.step.action().changes_only_the_record())
                })
                .count()
        };
        let sequel = match self.plan.map_or(0, planned) {
            _ if differing == 0 => return,
            0 if self.plan.is_ok_and(|plan| plan.held_back.is_empty() && plan.held.is_empty()) => {
                "; no change undoes this, but approving status.drift.acceptId records it"
            }
            0 => "",
            all if all == differing => "; the plan below restores the file's values",
            _ => "; the plan below restores the file's values in some of them",
        };
        let subject =
            format!("{} differ{}", count(differing, "resource"), if differing == 1 { "s" } else { "" });
        lines.add(1, format!("Drift detected: {subject} from what Joomiz recorded{sequel}"));
        for (id, Drifted { type_name, state }) in self.drift.differing() {
            let State::Changed { settings, foreign, changed_by } = state else {
                lines.add(2, format!("{type_name} {id}: absent"));
                continue;
            };
            let by = changed_by.as_ref().map(|who| format!(" by {who}")).unwrap_or_default();
            lines.add(2, format!("{type_name} {id}: changed{by}"));
            settings.iter().for_each(|setting| lines.add(3, Wording { detail, foreign }.drift(setting)));
        }
    }

    /// Returns whether there was anything to say.
    fn unchecked(&self, lines: &mut Lines) -> bool {
        let unchecked = self.drift.unchecked().count();
        if unchecked > 0 {
            lines.add(1, format!("Unchecked: {} could not be read", count(unchecked, "resource")));
        }
        for (id, type_name, reason) in self.drift.unchecked() {
            lines.add(2, format!("{type_name} {id}: unchecked — {reason}"));
        }
        let held_back = self.plan.map(|plan| &plan.held_back).ok().filter(|held| !held.is_empty());
        if let Some(held_back) = held_back {
            lines.add(1, format!("Held back: {} can't be planned now", count(held_back.len(), "resource")));
            held_back
                .iter()
                .for_each(|(id, it)| lines.add(2, format!("{} {id}: {}", it.type_name, it.reason)));
        }
        unchecked > 0 || held_back.is_some()
    }

    fn changes(&self, lines: &mut Lines, plan: &Plan, detail: Detail) {
        let groups = by_type(&plan.changes, |change| change.step.type_name());
        for (type_name, changes) in &groups {
            let planned = count(changes.len(), "change");
            lines.add(1, format!("{type_name}: succeeded — Planned {planned} for {type_name}."));
            changes.iter().for_each(|(id, change)| self.change(lines, id, change, detail));
        }
        lines.add_counts(groups.len(), plan.changes.len());
        lines.add(1, format!("Plan: {}.", totals(plan)));
    }

    fn change(&self, lines: &mut Lines, id: &ResourceId, change: &Change, detail: Detail) {
        let EnvironmentId { namespace, name } = self.environment;
        let (step, type_name) = (&change.step, change.step.type_name());
        let (verb, done) = verb(step.action());
        let would = format!("Would {verb} '{id}' ({type_name}) in environment '{name}'");
        lines.add(2, format!("{id} ({done}): succeeded — {would}. Nothing was changed."));
        if let Some(external_id) = step.imports() {
            lines.add(3, format!("import {}", mention(external_id)));
        }
        if let Some(old) = step.moved_from() {
            lines.add(3, format!("move from {old}"));
        }
        if step.unprotects() {
            lines.add(3, "- prevent-destroy");
        }
        if step.creates_first() {
            lines.add(3, format!("{CREATES_FIRST} the new object is created before the old one is deleted"));
        }
        if step.keeps_old() {
            lines.add(
                3,
                "# the old object waits for a later plan, since something that uses it can't be updated now",
            );
        }
        match (step.action(), step.from()) {
            (Action::Read, _) => {
                lines.add(3, "<= read during the apply, after the changes that it depends on")
            }
            (Action::Forget, _) => lines.add(3, "forget: it leaves the record, and the real object stays"),
            _ if change.replacement_follows => {
                lines.add(3, "# once that is applied, the next plan replaces it")
            }
            (Action::Delete, Some(Existing { replaced_by: Some(successor), .. })) => {
                lines.add(3, format!("# left over from a replacement of {successor}"));
            }
            (Action::Replace, Some(from)) if from.binding.type_name != *type_name => {
                lines.add(
                    3,
                    format!("~ type: {} -> {type_name} # forces replacement", from.binding.type_name),
                );
            }
            (Action::Replace, _) if change.forced_by.is_empty() => {
                lines.add(3, "# its create failed halfway, which forces replacement");
            }
            (Action::Delete, _) if !step.destroys() => {
                lines.add(3, "# already absent: this drops it from the record")
            }
            (Action::Update, _) if change.differences.is_empty() => {
                lines.add(3, "# its backend plans a change that no setting shows");
            }
            _ => {}
        }
        for path in
            change.forced_by.iter().filter(|path| !change.differences.iter().any(|it| it.path.overlaps(path)))
        {
            lines.add(
                3,
                format!("~ {} # forces replacement", Wording { detail, foreign: &change.foreign }.path(path)),
            );
        }
        for difference in &change.differences {
            let forces = change.forced_by.iter().any(|path| path.overlaps(&difference.path));
            let line = Wording { detail, foreign: &change.foreign }.change(difference);
            lines.add(3, line + if forces { " # forces replacement" } else { "" });
        }
        for output in &change.secret_outputs {
            let secret = self.environment.outputs_secret();
            lines.add(3, format!("outputs.{output}: secret://{namespace}/{secret}/{id}.{output}"));
        }
    }
}

/// Holds, failed checks and notes.
fn remarks(lines: &mut Lines, plan: &Plan) {
    if !plan.held.is_empty() {
        lines.add(1, format!("On hold: no change is planned for {}", count(plan.held.len(), "resource")));
    }
    plan.held.iter().for_each(|(id, it)| lines.add(2, format!("{} {id}: {}", it.type_name, it.reason)));
    for (name, judgement) in &plan.checks {
        if let Judgement::Failed(why) = judgement {
            lines.add(1, format!("Warning: check {name} failed: {why}"));
        }
    }
    plan.notes.iter().for_each(|note| lines.add(1, format!("Note: {note}")));
}

fn warnings(lines: &mut Lines, plan: &Plan) {
    for (id, change) in plan.changes.iter().filter(|(_, change)| change.is_uncertain) {
        lines.add(1, format!("Warning: {} {id} is uncertain. {UNCERTAIN}", change.step.type_name()));
    }
    let destroyed: Vec<_> = plan.changes.iter().filter(|(_, change)| change.step.destroys()).collect();
    if !destroyed.is_empty() {
        lines.add(1, format!("Warning: this plan destroys {}", count(destroyed.len(), "resource")));
    }
    for (id, Change { step, holds_data, .. }) in destroyed {
        let type_name = step.from().map_or(step.type_name(), |from| &from.binding.type_name);
        let loss = if *holds_data { ". It holds data, which will be lost" } else { "" };
        let (symbol, done) =
            (if step.creates_first() { CREATES_FIRST } else { symbol(step.action()) }, verb(step.action()).1);
        lines.add(2, format!("{symbol} {type_name} {id} will be {done}{loss}."));
    }
}
