//! One change to one resource, as it is planned, approved and applied.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::expr::Expr;
use crate::model::{Action, Binding, Key, Lifecycle, ResourceId, TypeName};
use crate::value::{Path, Value};

/// A step holds all that its apply needs, so a later edit of the file or a Secret can't change it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub action: Action,
    /// None for a resource that is not in the record, unless it is imported.
    pub from: Option<Existing>,
    /// None for a resource that leaves the record.
    pub to: Option<Goal>,
    /// A replacement whose old object is deleted last.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub creates_first: bool,
    /// Not in this apply, since something that uses the old object is held or unchecked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_old: bool,
    // Each of the rest is an action of its own, and can also go before another one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<ResourceId>,
    /// The id by which the file names the object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imports: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unprotects: bool,
}

impl Step {
    pub fn new(action: Action, from: Option<Existing>, to: Option<Goal>) -> Self {
        Self {
            action,
            from,
            to,
            creates_first: false,
            keeps_old: false,
            moved_from: None,
            imports: None,
            unprotects: false,
        }
    }

    /// All that it does, ending with its own action.
    pub fn actions(&self) -> impl Iterator<Item = Action> {
        let before = [
            (self.imports.is_some(), Action::Import),
            (self.moved_from.is_some(), Action::Move),
            (self.unprotects, Action::Unprotect),
        ];
        let before = before.into_iter().filter(|(does, action)| *does && *action != self.action);
        before.map(|(_, action)| action).chain([self.action])
    }

    /// Whether a real object ends.
    pub fn destroys(&self) -> bool {
        matches!(self.action, Action::Delete | Action::Replace)
            && self.from.as_ref().is_some_and(|from| from.settings.is_some())
    }

    pub fn type_name(&self) -> &TypeName {
        let to = self.to.as_ref().map(|to| &to.binding);
        let binding = to.or(self.from.as_ref().map(|from| &from.binding));
        &binding.expect("a step has at least one side").type_name
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Existing {
    pub binding: Binding,
    pub key: Key,
    pub external_id: String,
    pub depends_on: BTreeSet<ResourceId>,
    /// As the plan found them. None if the object is absent.
    pub settings: Option<Value>,
    /// The resource whose earlier object this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaced_by: Option<ResourceId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Goal {
    pub binding: Binding,
    /// The file's settings, with references left only where the value is known after the apply.
    pub config: Expr,
    /// The settings that the plan showed.
    pub planned: Value,
    pub traits: Traits,
    /// Like `config`, for `replace-triggered-by`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub triggers: Option<Expr>,
}

/// What the record keeps about a resource from its file and its type, for when they are gone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Traits {
    pub depends_on: BTreeSet<ResourceId>,
    /// The settings that hold a reference.
    pub references: Vec<Path>,
    pub lifecycle: Lifecycle,
    pub holds_data: bool,
    pub publishes_secrets: bool,
    /// The texts in its settings that references have filled with real text.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub carried: BTreeSet<String>,
}
