//! The plan's short form: the summary and the warnings first, a line for each resource, and only what changes.

use super::document::{Change, ChangedSetting, Document, DriftState, DriftedResource};
use super::render::{
    Lines, changed_setting, changed_value, checks_and_notes, circumstances, drifted_setting, errors, forcing,
    totals, warnings,
};
use super::show::{CREATES_FIRST, UNSET, symbol, verb};
use crate::model::Action;
use crate::value::text::{count, listed, shortened};

/// The settings that say which object is meant. They come first, so that a cut leaves them.
const IDENTITY: [&str; 4] = ["kind", "name", "metadata.name", "metadata.namespace"];
/// A longer value is folded.
pub const LONGEST_IN_A_DIFF: usize = 8000;

impl Document {
    /// Each resource gets at most `most_lines` below its own.
    pub fn diff(&self, most_lines: usize) -> String {
        let mut lines = Lines::default();
        let verdict = match (self.is_valid(), self.changes.is_empty()) {
            (false, _) => "the file is invalid".to_owned(),
            (true, true) => "no changes".to_owned(),
            (true, false) => totals(self),
        };
        let id = self.id.as_ref().map(|id| format!(" {id}")).unwrap_or_default();
        let gap = if self.is_incomplete() { " (incomplete)" } else { "" };
        lines.add(0, format!("Plan{id} for {}: {verdict}{gap}", self.environment));
        errors(&mut lines, self);
        warnings(&mut lines, self);
        checks_and_notes(&mut lines, self);
        for omitted in &self.omitted {
            lines.0 += &omitted.lines("  ");
        }
        if !self.drift.is_empty() {
            lines.add(0, "\nDrift:");
        }
        for resource in self.differing().chain(self.unchecked()) {
            let (state, details) = drifted(resource);
            add_cut(
                &mut lines,
                &format!("{} ({}): {state}", resource.id, resource.type_name),
                &details,
                most_lines,
            );
        }
        if !self.changes.is_empty() || !self.outputs.is_empty() {
            lines.add(0, "\nChanges:");
        }
        for change in &self.changes {
            add_cut(&mut lines, &headline(change), &changed(change), most_lines);
        }
        if !self.outputs.is_empty() {
            lines.add(1, format!("Outputs: {}", self.outputs.summary()));
        }
        if !self.following_outputs.is_empty() {
            lines.add(1, format!("Outputs: {} may change with these", listed(&self.following_outputs, 50)));
        }
        lines.0
    }
}

/// A whole schema on one line would bury all that follows it.
fn folded(value: &str) -> String {
    if value.len() <= LONGEST_IN_A_DIFF {
        return value.to_owned();
    }
    format!("{} ({} kB; `-o text` has all of it)", shortened(value, 200), value.len() / 1000)
}

fn add_cut(lines: &mut Lines, headline: &str, details: &[String], most: usize) {
    if most == 0 && !details.is_empty() {
        return lines.add(1, format!("{headline} …"));
    }
    lines.add(1, headline);
    let shown = if details.len() <= most.saturating_add(1) { details.len() } else { most };
    for line in &details[..shown] {
        lines.add(3, line);
    }
    if shown < details.len() {
        lines.add(3, format!("… {}", count(details.len() - shown, "more line")));
    }
}

fn headline(change: &Change) -> String {
    let Change { id, type_name, action, .. } = change;
    let sign = match action {
        _ if change.creates_first => CREATES_FIRST,
        Action::Create | Action::Update | Action::Delete | Action::Replace | Action::Read => symbol(*action),
        _ => verb(*action).0,
    };
    format!("{sign} {id} ({type_name})")
}

fn changed(change: &Change) -> Vec<String> {
    let mut lines = circumstances(change);
    let mut settings: Vec<_> = change.settings.iter().filter(|it| !it.is_filled_in).collect();
    settings.sort_by_key(|it| !IDENTITY.contains(&&*it.path));
    for setting in settings {
        let path = setting.named_path.as_ref().unwrap_or(&setting.path);
        if setting.parts.is_empty() {
            let [before, after] = [&setting.before, &setting.after].map(|side| side.as_deref().map(folded));
            lines.push(changed_setting(path, &ChangedSetting { before, after, ..setting.clone() }));
        } else {
            lines.push(format!("~ {path}:{}", forcing(setting)));
            lines.extend(
                setting
                    .parts
                    .iter()
                    .map(|it| format!("    {}", changed_value(&it.place, &it.before, &it.after))),
            );
        }
    }
    lines
}

fn drifted(resource: &DriftedResource) -> (String, Vec<String>) {
    let (changed_by, settings) = match &resource.state {
        DriftState::Changed { changed_by, settings } => (changed_by, settings),
        DriftState::Absent => return ("absent".to_owned(), Vec::new()),
        DriftState::Unchecked { reason } => return (format!("unchecked — {reason}"), Vec::new()),
    };
    let mut lines = Vec::new();
    for setting in settings {
        let path = setting.named_path.as_ref().unwrap_or(&setting.path);
        if setting.parts.is_empty() {
            lines.push(drifted_setting(path, setting));
            continue;
        }
        lines.push(format!(
            "{path}: differs{}",
            setting.changed_by.as_ref().map(|who| format!(", by {who}")).unwrap_or_default()
        ));
        for part in &setting.parts {
            let [recorded, real] = [&part.before, &part.after].map(|side| side.as_deref().unwrap_or(UNSET));
            lines.push(format!("    {}: recorded {recorded}, real {real}", part.place));
        }
    }
    (changed_by.as_ref().map_or("changed".to_owned(), |who| format!("changed by {who}")), lines)
}
