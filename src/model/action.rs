//! The words for changes.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ResourceId, TypeName};
use crate::value::{Value, holds_secrets, revealed};

/// Each resource with those that it depends on.
pub type Graph = BTreeMap<ResourceId, BTreeSet<ResourceId>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Create,
    Update,
    Delete,
    Replace,
    /// Of a data entry that has to wait for other changes.
    Read,
    Import,
    Move,
    Forget,
    /// Lifts `prevent-destroy`.
    Unprotect,
    /// Takes drift into the record.
    Accept,
}

impl Action {
    /// Such a step is carried out in the very save that records its approval.
    pub fn changes_only_the_record(self) -> bool {
        matches!(self, Self::Move | Self::Forget | Self::Unprotect | Self::Accept)
    }
}

/// Who makes the calls for a resource, and where they go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Binding {
    #[serde(rename = "type")]
    pub type_name: TypeName,
    pub provisioner: String,
    pub target: String,
    /// The provider settings that the file gives, or null.
    #[serde(default, skip_serializing_if = "Value::is_null", serialize_with = "revealed")]
    pub configuration: Value,
}

holds_secrets!(Binding);
