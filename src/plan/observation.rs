//! What has been found in Terraform's states.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DriftState, Drifted};
use crate::model::ResourceId;
use crate::tfstate::{Snapshot, StateLocation};
use crate::value::text::shortened;

/// One check of the observed states.
#[derive(Default)]
pub struct Observation {
    pub drift: BTreeMap<ResourceId, Drifted>,
    pub baseline: Vec<Filled>,
    pub states: Vec<StateSummary>,
    pub notes: Vec<String>,
}

/// The settings in which a state is stale, since other resources have filled them in.
#[derive(Clone, Hash)]
pub struct Filled {
    pub id: ResourceId,
    pub settings: BTreeSet<String>,
    pub has_losses: bool,
}

// The doc comments of this type are what `kubectl explain` shows.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StateSummary {
    /// The entry of observe, or the `to` of the import.
    pub id: String,
    /// Where the state lies.
    pub location: String,
    /// Its serial, which grows with each change. Left out while it can't be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<i64>,
    /// How many of its objects are observed, or have been imported.
    #[serde(default)]
    pub objects: i64,
    /// It has changed since it was imported, so Terraform still runs somewhere.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub changed_since_import: bool,
    /// What a person should know of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

impl StateSummary {
    pub fn of(id: &ResourceId, location: &StateLocation, snapshot: &Snapshot, objects: usize) -> Self {
        Self {
            serial: Some(snapshot.serial.try_into().unwrap_or(i64::MAX)),
            objects: objects.try_into().unwrap_or(i64::MAX),
            message: None,
            ..Self::unreadable(id, location, "")
        }
    }

    pub fn unreadable(id: &ResourceId, location: &StateLocation, why: &str) -> Self {
        Self {
            id: shortened(id, 200).into_owned(),
            location: shortened(&location.to_string(), 300).into_owned(),
            serial: None,
            objects: 0,
            changed_since_import: false,
            message: Some(shortened(why, 600).into_owned()),
        }
    }
}

impl Observation {
    pub fn extend(&mut self, other: Self) {
        self.drift.extend(other.drift);
        self.baseline.extend(other.baseline);
        self.states.extend(other.states);
        self.notes.extend(other.notes);
    }

    /// A hash of each object that is changed or absent, with how it differs.
    pub fn findings(&self) -> BTreeSet<u64> {
        let findings = self.drift.iter().filter_map(|(id, drifted)| {
            let mut hasher = DefaultHasher::new();
            id.hash(&mut hasher);
            match &drifted.state {
                DriftState::Changed { settings, .. } => {
                    settings.iter().for_each(|it| (&it.path, &it.before, &it.after).hash(&mut hasher));
                }
                DriftState::Absent => {}
                DriftState::Unchecked(_) => return None,
            }
            Some(hasher.finish())
        });
        findings.collect()
    }

    /// The same for two that would be reported alike, if nothing in them is unchecked.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self.findings(), self.drift.len(), &self.baseline, &self.states, &self.notes).hash(&mut hasher);
        hasher.finish()
    }
}
