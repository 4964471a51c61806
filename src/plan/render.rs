//! The plan's text.

use std::collections::BTreeMap;

use super::{Change, Detail, Drift, Drifted, Plan, State, Wording};
use crate::file::Diagnostic;
use crate::model::{Action, EnvironmentId, PlanId, ResourceId, TypeName};
use crate::value::text::count;

pub const UNCERTAIN: &str = "Its create was interrupted, and its backend can't be asked what came of it. \
    Look for the object and delete it if it exists: the next approval creates it again.";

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
    format!("{add} to add, {change} to change, {destroy} to destroy, {replace} to replace")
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
        let planned =
            |plan: &Plan| self.drift.differing().filter(|(id, _)| plan.changes.contains_key(*id)).count();
        let sequel = match self.plan.map_or(0, planned) {
            _ if differing == 0 => return,
            0 if self.plan.is_ok_and(|plan| plan.held_back.is_empty()) => {
                "; no change undoes this, but writing the real values into the file accepts it"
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
        let (verb, done) = verb(step.action);
        let would = format!("Would {verb} '{id}' ({type_name}) in environment '{name}'");
        lines.add(2, format!("{id} ({done}): succeeded — {would}. Nothing was changed."));
        match (step.action, &step.from) {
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

fn warnings(lines: &mut Lines, plan: &Plan) {
    for (id, change) in plan.changes.iter().filter(|(_, change)| change.is_uncertain) {
        lines.add(1, format!("Warning: {} {id} is uncertain. {UNCERTAIN}", change.step.type_name()));
    }
    let destroyed: Vec<_> = plan.changes.iter().filter(|(_, change)| change.step.destroys()).collect();
    if !destroyed.is_empty() {
        lines.add(1, format!("Warning: this plan destroys {}", count(destroyed.len(), "resource")));
    }
    for (id, Change { step, holds_data, .. }) in destroyed {
        let type_name = step.from.as_ref().map_or(step.type_name(), |from| &from.binding.type_name);
        let loss = if *holds_data { ". It holds data, which will be lost" } else { "" };
        let (symbol, done) = (super::show::symbol(step.action), verb(step.action).1);
        lines.add(2, format!("{symbol} {type_name} {id} will be {done}{loss}."));
    }
}
