//! The plan as redacted data. The plan's text, the status and the plan Secret are all made from it.
//!
//! A document holds words where the plan holds values, so it can't hold a secret. Real text is in it
//! only at [`Detail::Full`].

mod advice;
mod build;
mod parts;

use serde::{Deserialize, Serialize};

pub use self::advice::Omitted;
pub use self::parts::Part;
use super::rules::RuleResult;
use super::{CheckResult, Detail};
use crate::model::{Action, EnvironmentId, PlanId, ResourceId, TypeName};
use crate::record::OutputNames;

/// Goes up when a field is removed or changes its meaning. A new field leaves it as it is.
pub const VERSION: u32 = 1;

/// What one refresh and the plan after it have found. Each list is in the order of its ids.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Document {
    pub version: u32,
    pub detail: Detail,
    pub environment: EnvironmentId,
    /// None if there is nothing to approve, and in a Preview.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<PlanId>,
    /// None if the file is invalid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// Why the file is invalid.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<FileError>,
    /// The recorded and the observed resources that are changed, absent or unchecked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<DriftedResource>,
    /// The changes in brief, such as `+1 ~2`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub summary: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
    /// The resources whose changes a hold keeps out of the plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held: Vec<Omission>,
    /// The resources whose changes can't be planned now.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held_back: Vec<Omission>,
    /// The resources that the next plan takes up.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deferred: Vec<Omission>,
    /// The same three lists by root cause, those that need a person first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub omitted: Vec<Omitted>,
    #[serde(default, skip_serializing_if = "OutputNames::is_empty")]
    pub outputs: OutputNames,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub following_outputs: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RuleResult>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileError {
    /// None for the Environment's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Counts from 1, as `column` does. None where the cause lies outside the file's text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DriftedResource {
    pub id: ResourceId,
    #[serde(rename = "type")]
    pub type_name: TypeName,
    #[serde(flatten)]
    pub state: DriftState,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum DriftState {
    Changed {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        changed_by: Option<String>,
        settings: Vec<DriftedSetting>,
    },
    Absent,
    Unchecked {
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DriftedSetting {
    pub path: String,
    /// The same path with the items of lists by name, if any has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub named_path: Option<String>,
    pub recorded: Side,
    pub real: Side,
    /// The path names a set. One side is the element that left or joined it, and the other is unset.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub in_set: bool,
    /// What differs within a long text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
    /// The path names a list, and the values are the names of its items in their order.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_order: bool,
    /// Only there if several have changed the resource.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_by: Option<String>,
}

/// The recorded or the real value of a drifted setting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Side {
    Unset,
    Sensitive,
    /// Real text that this document hides.
    RealText,
    Text {
        plain: String,
        quoted: String,
    },
    /// A number, a boolean, a list or a map, in words.
    Other(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub id: ResourceId,
    #[serde(rename = "type")]
    pub type_name: TypeName,
    pub action: Action,
    /// The type of the old object, if a replacement changes the type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_type: Option<TypeName>,
    /// The external id of the object that is imported first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imports: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<ResourceId>,
    /// For an object that an earlier replacement has left over: the resource that it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_over_from: Option<ResourceId>,
    /// It lifts `prevent-destroy`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unprotects: bool,
    /// Once `prevent-destroy` is lifted, the next plan replaces the resource.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replacement_follows: bool,
    /// A replacement that creates the new object before it deletes the old one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub creates_first: bool,
    /// A replacement that leaves the old object's delete to a later plan.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keeps_old: bool,
    /// A real object ends.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub destroys: bool,
    /// The recorded object holds data, which is lost if it is destroyed or absent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub holds_data: bool,
    /// Its backend can't tell whether it does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_hold_data: bool,
    /// An earlier create was interrupted, so the object may exist already.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uncertain: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<ChangedSetting>,
    /// The paths that force a replacement, and that no entry of `settings` shows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also_forced_by: Vec<String>,
    /// The outputs that will be in the outputs Secret under the resource's id.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secret_outputs: Vec<String>,
    /// What its backend wants an approver to know.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
}

/// Both values are in words, as the plan's text has them, and None if they are unset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangedSetting {
    pub path: String,
    /// The same path with the items of lists by name, if any has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub named_path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub forces_replacement: bool,
    /// What differs within a long text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Part>,
    /// The path names a list, and the values are the names of its items in their order.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_order: bool,
    /// The file doesn't write it, and it is a new object's default or known only after the apply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_filled_in: bool,
}

/// A resource whose change the plan leaves out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Omission {
    pub id: ResourceId,
    #[serde(rename = "type")]
    pub type_name: TypeName,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    #[serde(flatten)]
    pub result: CheckResult,
}

impl Document {
    pub fn is_valid(&self) -> bool {
        self.revision.is_some()
    }

    pub fn is_destructive(&self) -> bool {
        self.changes.iter().any(|change| change.destroys)
    }

    pub fn is_incomplete(&self) -> bool {
        self.unchecked().next().is_some() || !self.held_back.is_empty()
    }

    /// The resources that are changed or absent.
    pub fn differing(&self) -> impl Iterator<Item = &DriftedResource> {
        self.drift.iter().filter(|it| !matches!(it.state, DriftState::Unchecked { .. }))
    }

    pub fn unchecked(&self) -> impl Iterator<Item = &DriftedResource> {
        self.drift.iter().filter(|it| matches!(it.state, DriftState::Unchecked { .. }))
    }

    pub fn change_of(&self, id: &ResourceId) -> Option<&Change> {
        let index = self.changes.binary_search_by(|change| change.id.cmp(id)).ok()?;
        self.changes.get(index)
    }

    /// How many changes take this action. One that imports and then updates counts for both.
    pub fn count(&self, action: Action) -> usize {
        self.changes.iter().filter(|change| change.takes(action)).count()
    }
}

impl Change {
    fn takes(&self, action: Action) -> bool {
        let takes_it_first = match action {
            Action::Import => self.imports.is_some(),
            Action::Move => self.moved_from.is_some(),
            Action::Unprotect => self.unprotects,
            _ => false,
        };
        takes_it_first || self.action == action
    }
}

impl DriftedSetting {
    pub fn is_sensitive(&self) -> bool {
        self.recorded == Side::Sensitive || self.real == Side::Sensitive
    }
}
