//! One resource in the record.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Binding, Incarnation, Key, Object, Resolved, Traits, TypeName};
use crate::value::{Redactor, Value};

/// What was asked of whom.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intended {
    #[serde(rename = "type")]
    pub type_name: TypeName,
    pub provisioner: String,
    /// The file's settings, resolved.
    pub config: Value,
    /// The sensitive values that went into `config`, each on its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<Value>,
    pub traits: Traits,
}

impl Intended {
    pub fn new(binding: &Binding, resolved: Resolved, traits: Traits) -> Self {
        let (type_name, provisioner) = (binding.type_name.clone(), binding.provisioner.clone());
        Self { type_name, provisioner, config: resolved.value, secrets: resolved.secrets, traits }
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.secrets.iter().chain([&self.config])
    }

    /// Marks what is sensitive in an object that a backend made for this intent.
    pub fn guard(&self, object: Object, earlier: Option<&Object>) -> Object {
        let object = object.marked_like(&self.config, earlier);
        if Some(&object) == earlier {
            return object;
        }
        let secrets = Redactor::of(self.values().chain([&object.settings, &object.outputs]));
        object.tainted(&secrets)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub key: Key,
    pub intended: Intended,
    pub object: Object,
    /// The texts in the object's settings that were taken over from reality, and so stay hidden.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub foreign: BTreeSet<String>,
    pub soundness: Soundness,
    /// Earlier incarnations that are still to be deleted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub predecessors: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Soundness {
    Whole,
    /// Its create was not seen to succeed, so it may lack some of its settings.
    Unfinished,
    /// Its create failed in a way that only a replacement mends.
    Tainted,
}

impl Entry {
    pub fn new(key: Key, intended: Intended, object: Object, soundness: Soundness) -> Self {
        let object = intended.guard(object, None);
        Self { key, intended, object, foreign: BTreeSet::new(), soundness, predecessors: Vec::new() }
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.intended.values().chain([&self.object.settings, &self.object.outputs])
    }

    /// The texts and keys, recorded or `real`, that neither a file nor an apply produced.
    pub fn foreign_texts(&self, real: &Value, config: &Value) -> BTreeSet<String> {
        let (recorded, applied, wanted) =
            (self.object.settings.texts(), self.intended.config.texts(), config.texts());
        let unrecorded = real.texts().into_iter().filter(|text| !recorded.contains(text));
        (unrecorded.chain(self.foreign.iter().map(String::as_str)))
            .filter(|text| !applied.contains(text) && !wanted.contains(text))
            .map(str::to_owned)
            .collect()
    }

    /// The same incarnation once it has become `object`. `real` are its settings before that.
    pub fn followed_by(&self, intended: Intended, object: Object, real: &Value) -> Self {
        let mut foreign = self.foreign_texts(real, &intended.config);
        let kept = object.settings.texts();
        foreign.retain(|text| kept.contains(text.as_str()));
        let (key, predecessors) = (self.key.clone(), self.predecessors.clone());
        Self { key, intended, object, foreign, soundness: self.soundness, predecessors }
    }
}

/// Saved before a create, so that an object whose answer got lost can be found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Creating {
    pub incarnation: Incarnation,
    pub intended: Intended,
    pub since: Timestamp,
}
