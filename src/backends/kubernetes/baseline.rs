//! What the record keeps about an object besides its settings.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::additions::Addition;
use super::defaults::Defaults;
use super::place::Place;
use crate::value::holds_secrets;

/// What the last apply sent, and what the server made of it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Baseline {
    pub uid: Json,
    pub sent: Json,
    /// The answer at the fields that were sent.
    pub stored: Json,
    /// Our managed fields.
    pub fields: Json,
    /// None in a record of format 2 or earlier, until its first refresh.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited: Option<Inherited>,
    #[serde(default, skip_serializing_if = "Defaults::is_empty")]
    pub defaults: Defaults,
    /// A Job with a time to live was seen to have failed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_failed: bool,
    /// An autoscaler was seen to own `replicas`, so a scale that has no author is taken for its work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_autoscaled: bool,
}

holds_secrets!(Baseline);

/// What others had added to the object when Joomiz began to look for additions, by the name of each place.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Inherited(BTreeMap<String, Json>);

impl Inherited {
    pub fn of(additions: Vec<Addition<'_>>) -> Self {
        Self(additions.into_iter().map(|it| (it.place.name(), it.value.clone())).collect())
    }

    pub fn at(&self, place: &Place) -> Option<&Json> {
        if self.0.is_empty() { None } else { self.0.get(&place.name()) }
    }

    pub fn is_drift(&self, addition: &Addition<'_>) -> bool {
        match self.at(&addition.place) {
            Some(inherited) => addition.is_edited_by_hand && inherited != addition.value,
            None => addition.is_made_by_hand,
        }
    }

    /// Without what the manifest has taken over.
    pub fn outside(mut self, manifest: &Json) -> Self {
        self.0.retain(|name, _| Place::named(name).is_some_and(|place| place.within(manifest).is_null()));
        self
    }
}
