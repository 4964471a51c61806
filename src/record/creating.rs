use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Intent;
use crate::model::{Incarnation, ResourceId};
use crate::value::{holds_secrets, revealed};

/// An open create. It is saved before the call, so that an object whose answer got lost can be found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "camelCase")]
pub struct Creating {
    #[serde(serialize_with = "revealed")]
    pub incarnation: Incarnation,
    #[serde(serialize_with = "revealed")]
    pub intended: Intent,
    pub since: Timestamp,
    /// The recorded object still exists, and is deposed by the new one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub goes_first: bool,
    /// No request is still on its way, so an object that isn't there now never will be.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_answered: bool,
    /// The name that the object takes, where its backend knows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub claim: Option<String>,
    /// The id that the create was sent under, if it has another now. A backend may name the object after it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_id: Option<ResourceId>,
    /// The file has said `destroy: false`, so a destroy forgets the object.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_leaving: bool,
}

holds_secrets!(Creating);
