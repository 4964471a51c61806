//! What the record keeps for coming from Terraform, and for going back.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Entry;
use crate::model::{ApplyId, ResourceId};
use crate::tfstate::Typed;
use crate::value::{holds_secrets, revealed};

/// An import of a state that has been approved. With it the state is needed only for what is still `open`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ImportedState {
    pub location: String,
    pub lineage: String,
    pub serial: u64,
    /// The entry takes less than the whole state.
    #[serde(default)]
    pub is_a_part: bool,
    /// The registry of each provider.
    pub hosts: BTreeMap<String, String>,
    /// The addresses that have been imported. None of them is imported again, even after its delete.
    pub taken: BTreeSet<ResourceId>,
    pub open: BTreeSet<ResourceId>,
}

/// What one step takes from a state, so that its apply doesn't need the state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Adopted {
    /// The `to` of its entry in `imports`.
    pub import: ResourceId,
    pub address: ResourceId,
    #[serde(serialize_with = "revealed")]
    pub entry: Entry,
    #[serde(default, skip_serializing_if = "Vec::is_empty", serialize_with = "revealed")]
    pub deposed: Vec<Entry>,
}

/// What a state has and no entry does. It is worked out once a file is applied, so that an export needs no operator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct TypedValues {
    /// It holds only until the next apply, or another revision.
    pub apply: ApplyId,
    pub revision: String,
    /// The outputs of each root module, and the settings of each `terraform_data`. None if the value is not known.
    #[serde(serialize_with = "revealed")]
    pub values: BTreeMap<ResourceId, BTreeMap<String, Option<Typed>>>,
}

holds_secrets!(Adopted, TypedValues);
