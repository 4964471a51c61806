//! Changes to the outputs Secret, which need no approval and so leave a trace of their own.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// The doc comments of this type are what `kubectl explain` shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OutputNames {
    /// The outputs that are new.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub added: Vec<String>,
    /// Those with another value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<String>,
    /// Those that are gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
}

impl OutputNames {
    pub fn between<T: PartialEq>(old: &BTreeMap<String, T>, new: &BTreeMap<String, T>) -> Self {
        let mut names = Self::default();
        for (name, value) in new {
            match old.get(name) {
                None => names.added.push(name.clone()),
                Some(earlier) if earlier != value => names.changed.push(name.clone()),
                Some(_) => {}
            }
        }
        names.removed.extend(old.keys().filter(|name| !new.contains_key(*name)).cloned());
        names
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// `+ url, ~ host, - address`.
    pub fn summary(&self) -> String {
        let lists = [("+", &self.added), ("~", &self.changed), ("-", &self.removed)];
        let all =
            lists.into_iter().flat_map(|(sign, names)| names.iter().map(move |it| format!("{sign} {it}")));
        all.collect::<Vec<_>>().join(", ")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputChange {
    pub time: Timestamp,
    pub revision: String,
    pub names: OutputNames,
}
