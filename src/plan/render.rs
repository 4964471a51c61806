//! The plan's text, made from its document.

use std::collections::BTreeMap;

use super::CheckResult;
use super::document::{
    Change, ChangedSetting, Document, DriftState, DriftedResource, DriftedSetting, Omission, Side,
};
use super::show::{CREATES_FIRST, REAL_TEXT, SENSITIVE, UNSET, symbol, verb};
use crate::allowance::checkpoint;
use crate::config::{Diagnostic, Position};
use crate::model::{Action, EnvironmentId, ResourceId, TypeName};
use crate::value::text::{count, mention};

pub const UNCERTAIN: &str = "Its create was interrupted, and its backend can't be asked what came of it. \
    If the object exists, delete it or list it under `imports`: otherwise the next approval creates it again.";

const UNCERTAIN_FORGOTTEN: &str = "Its create got no answer, so its object may exist. \
    This plan forgets it: look for the object, and delete it by hand.";

#[derive(Default)]
pub(super) struct Lines(pub String);

impl Lines {
    pub fn add(&mut self, depth: usize, line: impl AsRef<str>) {
        checkpoint();
        self.0.extend(std::iter::repeat_n("  ", depth).chain([line.as_ref(), "\n"]));
    }

    pub fn add_counts(&mut self, types: usize, resources: usize) {
        self.add(1, format!("{}, {}", count(types, "resource type"), count(resources, "resource")));
    }
}

pub(super) fn by_type<'a, T>(
    items: impl IntoIterator<Item = T>,
    type_name: impl Fn(&T) -> &'a TypeName,
) -> BTreeMap<&'a TypeName, Vec<T>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for item in items {
        groups.entry(type_name(&item)).or_default().push(item);
    }
    groups
}

impl Document {
    /// The plan for people, as in `status.plan.text`.
    pub fn text(&self) -> String {
        let mut lines = Lines::default();
        lines.add(0, format!("plan for joomiz.yaml in environment {}", self.environment.name));
        errors(&mut lines, self);
        warnings(&mut lines, self);
        drift(&mut lines, self);
        gaps(&mut lines, self);
        match &self.revision {
            Some(revision) => {
                remarks(&mut lines, self);
                changes(&mut lines, self);
                let id = self.id.as_ref().map(|id| format!(", plan {id}")).unwrap_or_default();
                lines.add(0, format!("plan succeeded (revision {revision}{id})"));
            }
            None => lines.add(0, "plan failed"),
        }
        if self.is_incomplete() {
            lines.add(0, "incomplete");
        }
        lines.0
    }
}

pub(super) fn errors(lines: &mut Lines, document: &Document) {
    if document.is_valid() {
        return;
    }
    let errors = count(document.errors.len(), "error");
    lines.add(1, format!("joomiz.yaml has {errors}; nothing will be changed"));
    for error in &document.errors {
        let position = error.line.zip(error.column).map(|(line, column)| Position { line, column });
        lines.add(
            2,
            Diagnostic { file: error.file.clone(), position, message: error.message.clone() }.to_string(),
        );
    }
}

pub(super) fn warnings(lines: &mut Lines, document: &Document) {
    for result in &document.rules {
        lines.add(1, format!("{}: {}", if result.undecided { "Note" } else { "Warning" }, result.line()));
    }
    for Change { id, type_name, action, .. } in document.changes.iter().filter(|change| change.uncertain) {
        let advice = if *action == Action::Forget { UNCERTAIN_FORGOTTEN } else { UNCERTAIN };
        lines.add(1, format!("Warning: {type_name} {id} is uncertain. {advice}"));
    }
    let destroying: Vec<_> = document.changes.iter().filter(|change| change.destroys).collect();
    if !destroying.is_empty() {
        lines.add(1, format!("Warning: this plan destroys {}", count(destroying.len(), "resource")));
    }
    for change in destroying {
        let type_name = change.old_type.as_ref().unwrap_or(&change.type_name);
        let loss = match (change.holds_data, change.may_hold_data) {
            (true, _) => ". It holds data, which will be lost",
            (_, true) => ". Any data in it will be lost",
            _ => "",
        };
        let symbol = if change.creates_first { CREATES_FIRST } else { symbol(change.action) };
        let (_, done) = verb(change.action);
        lines.add(2, format!("{symbol} {type_name} {} will be {done}{loss}.", change.id));
    }
}

fn drift(lines: &mut Lines, document: &Document) {
    let (observed, recorded): (Vec<_>, Vec<_>) = document.differing().partition(|it| it.id.is_observed());
    if !recorded.is_empty() {
        recorded_drift(lines, document, &recorded);
    }
    if !observed.is_empty() {
        let subject = differ(observed.len());
        lines.add(1, format!("Drift detected: {subject} from Terraform's state; Joomiz only observes that"));
        observed.iter().for_each(|resource| drifted_resource(lines, resource));
    }
}

fn differ(resources: usize) -> String {
    format!("{} differ{}", count(resources, "resource"), if resources == 1 { "s" } else { "" })
}

fn recorded_drift(lines: &mut Lines, document: &Document, resources: &[&DriftedResource]) {
    let differing = resources.len();
    let is_restored = |resource: &&DriftedResource| {
        document.change_of(&resource.id).is_some_and(|change| !change.action.changes_only_the_record())
    };
    let omits_nothing = document.is_valid() && document.omitted.is_empty();
    let sequel = match document.differing().filter(is_restored).count() {
        0 if omits_nothing => "; no change undoes this, but approving status.drift.acceptId records it",
        0 => "",
        all if all == differing => "; the plan below restores the file's values",
        _ => "; the plan below restores the file's values in some of them",
    };
    let subject = differ(differing);
    lines.add(1, format!("Drift detected: {subject} from what Joomiz recorded{sequel}"));
    for resource in resources {
        drifted_resource(lines, resource);
    }
}

fn drifted_resource(lines: &mut Lines, DriftedResource { id, type_name, state }: &DriftedResource) {
    match state {
        DriftState::Changed { changed_by, settings } => {
            let by = changed_by.as_ref().map(|who| format!(" by {who}")).unwrap_or_default();
            lines.add(2, format!("{type_name} {id}: changed{by}"));
            for setting in settings {
                let line = drifted_setting(&setting.path, setting);
                lines.add(3, line + &comment(&setting.named_path));
            }
        }
        DriftState::Absent => lines.add(2, format!("{type_name} {id}: absent")),
        DriftState::Unchecked { reason } => lines.add(2, format!("{type_name} {id}: unchecked — {reason}")),
    }
}

/// `storage-gb: recorded 20, real 21`.
pub(super) fn drifted_setting(path: &str, setting: &DriftedSetting) -> String {
    let line = match (&setting.recorded, &setting.real) {
        _ if setting.is_sensitive() => format!("{path}: differs (sensitive)"),
        (recorded, real) if setting.is_order => {
            format!("{path}: in another order, recorded {}, real {}", words(recorded), words(real))
        }
        (Side::Unset, real) if setting.in_set => format!("{path}: added {}", words(real)),
        (recorded, _) if setting.in_set => format!("{path}: removed {}", words(recorded)),
        (Side::RealText, Side::RealText) => format!("{path}: differs"),
        (recorded, Side::RealText) => format!("{path}: differs (recorded {})", words(recorded)),
        (recorded, real) => format!("{path}: recorded {}, real {}", words(recorded), words(real)),
    };
    line + &setting.changed_by.as_ref().map(|who| format!(", by {who}")).unwrap_or_default()
}

/// The text keeps a path's indexes, so the names of its items follow the line.
pub fn comment(named_path: &Option<String>) -> String {
    let last_item = named_path.as_deref().and_then(|path| {
        let end = path.rfind(']')?;
        Some(&path[path[..path[..end].rfind('[')?].rfind('.').map_or(0, |dot| dot + 1)..=end])
    });
    last_item.filter(|item| !item.contains("[#")).map(|item| format!(" # {item}")).unwrap_or_default()
}

fn words(side: &Side) -> &str {
    match side {
        Side::Unset => UNSET,
        Side::Sensitive => SENSITIVE,
        Side::RealText => REAL_TEXT,
        Side::Text { quoted, .. } => quoted,
        Side::Other(words) => words,
    }
}

/// What makes the plan incomplete: the resources that are unchecked or held back.
fn gaps(lines: &mut Lines, document: &Document) {
    let unchecked = document.unchecked().count();
    if unchecked > 0 {
        lines.add(1, format!("Unchecked: {} could not be read", count(unchecked, "resource")));
    }
    for resource in document.unchecked() {
        drifted_resource(lines, resource);
    }
    if !document.held_back.is_empty() {
        let resources = count(document.held_back.len(), "resource");
        lines.add(1, format!("Held back: {resources} can't be planned now"));
    }
    omissions(lines, &document.held_back);
}

fn omissions(lines: &mut Lines, omissions: &[Omission]) {
    for Omission { id, type_name, reason } in omissions {
        lines.add(2, format!("{type_name} {id}: {reason}"));
    }
}

/// Holds, deferrals, outputs, failed checks and notes.
fn remarks(lines: &mut Lines, document: &Document) {
    if !document.held.is_empty() {
        lines.add(1, format!("On hold: no change is planned for {}", count(document.held.len(), "resource")));
    }
    omissions(lines, &document.held);
    if !document.deferred.is_empty() {
        let resources = count(document.deferred.len(), "resource");
        lines.add(1, format!("Deferred: {resources} will be in the next plan, once this one is applied"));
    }
    omissions(lines, &document.deferred);
    // New outputs beside new resources are no news.
    let outputs = &document.outputs;
    if !outputs.is_empty()
        && (document.changes.is_empty() || !outputs.changed.is_empty() || !outputs.removed.is_empty())
    {
        lines.add(1, format!("Outputs: {}", outputs.summary()));
    }
    checks_and_notes(lines, document);
}

pub(super) fn checks_and_notes(lines: &mut Lines, document: &Document) {
    for check in &document.checks {
        if let CheckResult::Failed(why) = &check.result {
            lines.add(1, format!("Warning: check {} failed: {why}", check.name));
        }
    }
    for note in &document.notes {
        lines.add(1, format!("Note: {note}"));
    }
}

fn changes(lines: &mut Lines, document: &Document) {
    let groups = by_type(&document.changes, |change| &change.type_name);
    for (type_name, changes) in &groups {
        let planned = count(changes.len(), "change");
        lines.add(1, format!("{type_name}: succeeded — Planned {planned} for {type_name}."));
        for it in changes {
            change(lines, &document.environment, it);
        }
    }
    lines.add_counts(groups.len(), document.changes.len());
    lines.add(1, format!("Plan: {}.", totals(document)));
}

/// `0 to add, 1 to change, 0 to destroy, 0 to replace`, and then the other actions that occur.
pub(super) fn totals(document: &Document) -> String {
    let [add, change, destroy, replace] = [Action::Create, Action::Update, Action::Delete, Action::Replace]
        .map(|action| document.count(action));
    let mut totals = format!("{add} to add, {change} to change, {destroy} to destroy, {replace} to replace");
    for action in [Action::Read, Action::Import, Action::Move, Action::Forget, Action::Unprotect] {
        let count = document.count(action);
        if count > 0 {
            totals += &format!(", {count} to {}", verb(action).0);
        }
    }
    totals
}

fn change(lines: &mut Lines, environment: &EnvironmentId, change: &Change) {
    let EnvironmentId { namespace, name } = environment;
    let Change { id, type_name, .. } = change;
    let (verb, done) = verb(change.action);
    let would = format!("Would {verb} '{id}' ({type_name}) in environment '{name}'");
    lines.add(2, format!("{id} ({done}): succeeded — {would}. Nothing was changed."));
    for line in circumstances(change) {
        lines.add(3, line);
    }
    for setting in &change.settings {
        lines.add(3, changed_setting(&setting.path, setting) + &comment(&setting.named_path));
    }
    for output in &change.secret_outputs {
        let secret = environment.outputs_secret();
        let key = ResourceId::verbatim(id).in_a_secret();
        lines.add(3, format!("outputs.{output}: secret://{namespace}/{secret}/{key}.{output}"));
    }
}

/// The lines of a change that come before its settings.
pub(super) fn circumstances(change: &Change) -> Vec<String> {
    let mut lines = Vec::new();
    lines.extend(change.imports.iter().map(|external_id| format!("import {}", mention(external_id))));
    lines.extend(change.moved_from.iter().map(|old| format!("move from {old}")));
    if change.unprotects {
        lines.push("- prevent-destroy".to_owned());
    }
    if change.creates_first {
        lines.push(format!("{CREATES_FIRST} the new object is created before the old one is deleted"));
    }
    if change.keeps_old {
        lines.push(
            "# the old object waits for a later plan, since something that uses it can't be updated now"
                .to_owned(),
        );
    }
    lines.extend(explanation(change));
    lines.extend(change.remarks.iter().map(|remark| format!("# {remark}")));
    lines.extend(change.also_forced_by.iter().map(|path| format!("~ {path} # forces replacement")));
    lines
}

/// A line for a change that its settings don't explain.
fn explanation(change: &Change) -> Option<String> {
    let is_forced_by_a_setting =
        !change.also_forced_by.is_empty() || change.settings.iter().any(|it| it.forces_replacement);
    let line = match (change.action, &change.left_over_from, &change.old_type) {
        (Action::Read, ..) => "<= read during the apply, after the changes that it depends on".into(),
        (Action::Forget, ..) => "forget: it leaves the record, and the real object stays".into(),
        _ if change.replacement_follows => "# once that is applied, the next plan replaces it".into(),
        (Action::Delete, Some(successor), _) => format!("# left over from a replacement of {successor}"),
        (Action::Replace, _, Some(old)) => {
            format!("~ type: {old} -> {} # forces replacement", change.type_name)
        }
        (Action::Replace, ..) if !is_forced_by_a_setting => {
            "# its create failed halfway, which forces replacement".into()
        }
        (Action::Delete, ..) if !change.destroys => "# already absent: this drops it from the record".into(),
        (Action::Update, ..) if change.settings.is_empty() && change.remarks.is_empty() => {
            "# its backend plans a change that no setting shows".into()
        }
        _ => return None,
    };
    Some(line)
}

pub(super) fn changed_setting(path: &str, setting: &ChangedSetting) -> String {
    let order = if setting.is_order { " # the order of its items" } else { "" };
    format!("{}{order}{}", changed_value(path, &setting.before, &setting.after), forcing(setting))
}

pub(super) fn forcing(setting: &ChangedSetting) -> &'static str {
    if setting.forces_replacement { " # forces replacement" } else { "" }
}

/// `~ storage-gb: 21 -> 20`.
pub(super) fn changed_value(path: &str, before: &Option<String>, after: &Option<String>) -> String {
    match (before, after) {
        (None, after) => format!("+ {path}: {}", after.as_deref().unwrap_or(UNSET)),
        (Some(before), None) => format!("- {path}: {before}"),
        (Some(before), Some(after)) => format!("~ {path}: {before} -> {after}"),
    }
}
