//! Classifies drift and changes, and digests and renders them. No I/O and no clock.

mod drift;
mod outputs;
pub mod render;
mod report;
mod show;

use std::collections::{BTreeMap, BTreeSet};

pub use drift::{Drift, Drifted, Reading, State, caught_up, is_compared};
pub use outputs::{RecordScope, lookup_in, published};
pub use report::apply_text;
pub use show::{Detail, Wording};

use crate::model::{Action, Binding, Expr, ResourceId, Step, TypeName, digest};
use crate::record::Approved;
use crate::value::{Difference, Path, Value};

/// The changes that take reality to the file.
#[derive(Debug, Default)]
pub struct Plan {
    pub revision: String,
    pub changes: BTreeMap<ResourceId, Change>,
    /// Resources whose changes can't be planned now.
    pub held_back: BTreeMap<ResourceId, HeldBack>,
    /// The file asks for nothing that the record lacks: any change only answers drift.
    pub file_is_applied: bool,
    /// What an approval saves besides the steps.
    pub context: Approved,
}

#[derive(Debug)]
pub struct Change {
    pub step: Step,
    pub differences: Vec<Difference>,
    pub forced_by: Vec<Path>,
    /// Real text, which only the plan Secret shows.
    pub foreign: BTreeSet<String>,
    /// The outputs that will be in the outputs Secret under the resource's id.
    pub secret_outputs: Vec<String>,
    /// Whether the object that ends, if one does, holds data.
    pub holds_data: bool,
    /// An earlier create was interrupted, and its backend can't be asked what came of it.
    pub is_uncertain: bool,
    /// What the call would send that no setting shows.
    pub unseen: Value,
}

#[derive(Debug)]
pub struct HeldBack {
    pub type_name: TypeName,
    pub reason: String,
}

impl Plan {
    pub fn count(&self, action: Action) -> usize {
        self.changes.values().filter(|change| change.step.action == action).count()
    }

    /// `+1 ~2 -1 -/+1`, without the actions that don't occur.
    pub fn summary(&self) -> String {
        let actions = [Action::Create, Action::Update, Action::Delete, Action::Replace];
        let counts = actions.map(|action| (show::symbol(action), self.count(action)));
        let parts = counts.iter().filter(|(_, count)| *count > 0).map(|(symbol, n)| format!("{symbol}{n}"));
        parts.collect::<Vec<_>>().join(" ")
    }

    pub fn is_destructive(&self) -> bool {
        self.changes.values().any(|change| change.step.destroys())
    }

    /// Equal for two plans exactly if one approval stands for both. It covers sensitive values
    /// without a key, so it must be sealed before anyone sees it.
    pub fn digest(&self) -> String {
        let changes: Vec<_> = self.changes.iter().map(|(id, change)| (id, change.content())).collect();
        digest(&(&self.context.service_account, changes))
    }

    pub fn approved(&self) -> Approved {
        let steps = self.changes.iter().map(|(id, change)| (id.clone(), change.step.clone()));
        Approved { steps: steps.collect(), ..self.context.clone() }
    }
}

#[derive(serde::Serialize)]
struct Content<'a> {
    action: Action,
    from: Option<(&'a Binding, &'a str, &'a str, bool)>,
    to: Option<&'a Binding>,
    differences: Vec<(&'a Path, &'a Value, &'a Value)>,
    /// Two settings that are both known after the apply still differ in what they are made from.
    unknowns: Option<&'a Expr>,
    /// All of a new object, since its lines leave out what no file can set.
    created: Option<&'a Value>,
    is_uncertain: bool,
    unseen: &'a Value,
}

impl Change {
    fn content(&self) -> Content<'_> {
        let Step { action, from, to } = &self.step;
        Content {
            action: *action,
            created: to.as_ref().filter(|_| *action != Action::Update).map(|to| &to.planned),
            is_uncertain: self.is_uncertain,
            unseen: &self.unseen,
            from: (from.as_ref()).map(|it| (&it.binding, &*it.key, &*it.external_id, it.settings.is_some())),
            to: to.as_ref().map(|to| &to.binding),
            differences: self.differences.iter().map(|d| (&d.path, &d.before, &d.after)).collect(),
            unknowns: to.as_ref().map(|to| &to.config).filter(|config| !config.references().is_empty()),
        }
    }
}
