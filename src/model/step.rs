//! One change to one resource, as it is planned, approved and applied.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Expr, Key, Lifecycle, ResourceId, TypeName};
use crate::value::{Path, Value};

/// Each resource with those that it depends on.
pub type Graph = BTreeMap<ResourceId, BTreeSet<ResourceId>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Create,
    Update,
    Delete,
    Replace,
}

/// A step holds all that its apply needs, so a later edit of the file or a Secret can't change it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub action: Action,
    /// None for a resource that is not in the record.
    pub from: Option<Existing>,
    /// None for a delete.
    pub to: Option<Wanted>,
}

impl Step {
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

/// Who makes the calls for a resource, and where they go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    #[serde(rename = "type")]
    pub type_name: TypeName,
    pub provisioner: String,
    pub target: String,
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Wanted {
    pub binding: Binding,
    /// The file's settings, with references left only where the value is known after the apply.
    pub config: Expr,
    /// The settings that the plan showed.
    pub planned: Value,
    pub traits: Traits,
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
}
