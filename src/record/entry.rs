//! One resource in the record.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Existing, Intent};
use crate::model::{AttributePath, Binding, Key, Lifecycle, Object, ResourceId, TypeSchema};
use crate::value::{Path, RealTexts, Shape, Value, differences, holds_secrets, revealed};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "camelCase")]
pub struct Entry {
    pub key: Key,
    #[serde(serialize_with = "revealed")]
    pub intended: Intent,
    #[serde(serialize_with = "revealed")]
    pub object: Object,
    /// The texts in the object that were taken over from reality, and so stay hidden.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub foreign: BTreeSet<String>,
    pub soundness: Soundness,
    /// The settings whose recorded value was taken from reality, and says nothing of what the file's comes to.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub adopted: BTreeSet<Path>,
    /// The settings that the file leaves out and another resource has filled in. No update undoes that.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub filled: BTreeSet<Path>,
    /// For an object that is still to be deleted after a replacement: the resource that it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaced_by: Option<ResourceId>,
    /// The file last said to forget it, so deleting the Environment doesn't destroy it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_leaving: bool,
    /// Its `ready-when` has not been seen to hold since its last change.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unready: bool,
    /// For an object that has come from a Terraform state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Box<Origin>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub lineage: String,
    /// What Terraform called sensitive. It plans an update for a state that says otherwise.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sensitive: Vec<AttributePath>,
    /// What the file did at the import. For as long as that stays the same, `sensitive` holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sensitive_in_the_file: Vec<AttributePath>,
}

holds_secrets!(Entry);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Soundness {
    Whole,
    /// Its create or an update was not seen to succeed, so it may have only some of its settings.
    Unfinished,
    /// Its create failed in a way that only a replacement mends.
    Tainted,
    /// Its absence has been accepted. The entry stays for its key and its lifecycle.
    Gone,
}

impl Entry {
    pub fn weight(&self) -> usize {
        self.intended.config.weight() + self.intended.configuration.weight() + self.object.weight()
    }

    pub fn new(key: Key, intended: Intent, object: Object, soundness: Soundness) -> Self {
        let object = intended.guard(object, None);
        let adopted = intended.ignored().iter().cloned().collect();
        Self {
            key,
            intended,
            object,
            foreign: BTreeSet::new(),
            soundness,
            adopted,
            filled: BTreeSet::new(),
            replaced_by: None,
            is_leaving: false,
            is_unready: false,
            origin: None,
        }
    }

    /// An object that somebody else has made, so that all of it is real text.
    pub fn imported(key: Key, intended: Intent, object: Object, shape: &Shape) -> Self {
        let mut entry = Self::new(key, intended, object, Soundness::Whole).with_unwritten_texts_as_real();
        let leaves =
            [&entry.object.settings, &entry.intended.config].map(|it| differences(&Value::Null, it, shape));
        entry.adopted.extend(leaves.into_iter().flatten().map(|it| it.path));
        entry
    }

    /// For an object that others may have edited before it was recorded.
    pub fn with_unwritten_texts_as_real(mut self) -> Self {
        let written = self.intended.config.texts();
        let texts = self.object.settings.texts().into_iter().filter(|text| !written.contains(text));
        self.foreign = texts.map(str::to_owned).collect();
        self
    }

    /// For a step that starts from the `real` object.
    pub fn existing(&self, binding: Binding, real: &Object) -> Existing {
        Existing {
            binding,
            key: self.key.clone(),
            external_id: real.external_id.clone(),
            depends_on: self.intended.traits.depends_on.clone(),
            settings: Some(real.settings.clone()),
            replaced_by: self.replaced_by.clone(),
        }
    }

    /// Once the object is known to be as `intended` has it.
    pub fn applied(mut self) -> Self {
        self.adopted.retain(|path| !self.intended.config.has(path));
        self.adopted.extend(self.intended.ignored().iter().cloned());
        Self { soundness: Soundness::Whole, ..self }
    }

    pub fn with_lifecycle(mut self, lifecycle: Lifecycle) -> Self {
        self.adopted.extend(lifecycle.ignore_changes.iter().cloned());
        self.intended.traits.lifecycle = lifecycle;
        self
    }

    /// The id and the entry under which this object waits for its delete, once `id` has a new one.
    pub fn deposed(&self, id: &ResourceId) -> (ResourceId, Self) {
        let mut old = Self { replaced_by: Some(id.clone()), ..self.clone() };
        old.intended.traits.publishes_secrets = false;
        (id.of_deposed(&self.key), old)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.intended.values().chain([&self.object.settings, &self.object.outputs])
    }

    /// The texts and keys, recorded or `real`, that neither a file nor an apply produced.
    pub fn real_texts(&self, real: &Value, config: &Value) -> RealTexts {
        let recorded = self.object.settings.texts();
        let applied = self.intended.config.texts();
        let wanted = config.texts();
        let unrecorded = real.texts().into_iter().filter(|text| !recorded.contains(text));
        let texts = (unrecorded.chain(self.foreign.iter().map(String::as_str)))
            .filter(|text| !applied.contains(text) && !wanted.contains(text))
            .map(str::to_owned)
            .chain(self.intended.traits.carried.iter().cloned());
        RealTexts(texts.collect())
    }

    /// The settings that an update to `intended` leaves as they really are.
    pub fn untouched_by(&self, intended: &Intent) -> Vec<Path> {
        let filled = self.filled.iter().filter(|path| !intended.config.has(path));
        intended.ignored().iter().chain(filled).cloned().collect()
    }

    /// `config` as an update would apply it, which leaves ignored settings as they were last applied.
    pub fn effective(&self, config: &Value, ignored: &[Path]) -> Value {
        config.clone().keeping(ignored, &self.intended.config)
    }

    /// The settings that have drifted to `real`, and are still so `after` a change, since the file leaves
    /// them to the backend. They stay drift.
    pub fn left_drifted(
        &self,
        intended: &Intent,
        real: &Value,
        after: &Value,
        schema: &TypeSchema,
    ) -> Vec<Path> {
        let recorded = &self.object.settings;
        let is_left = |key: &&String| {
            let is_same = |one: &Value, other: &Value| {
                differences(one.field(key), other.field(key), schema.settings.field(key)).is_empty()
            };
            let written = schema.written_path(Path::of([*key]));
            let is_unset = !self.intended.config.has(&written) && !intended.config.has(&written);
            is_unset && !is_same(recorded, real) && is_same(real, after)
        };
        let keys: BTreeSet<_> = recorded.entries().keys().chain(real.entries().keys()).collect();
        keys.into_iter().filter(is_left).map(|key| Path::of([key])).collect()
    }

    /// The same incarnation once it has become `object`. `real` are its settings before that.
    pub fn followed_by(&self, intended: Intent, object: Object, real: &Value) -> Self {
        let intended = Intent { config: self.effective(&intended.config, intended.ignored()), ..intended };
        let RealTexts(mut foreign) = self.real_texts(real, &intended.config);
        let kept = object.settings.texts();
        foreign.retain(|text| kept.contains(text.as_str()));
        let key = self.key.clone();
        let adopted = self.adopted.clone();
        let mut filled = self.filled.clone();
        filled.retain(|path| {
            !intended.config.has(path) && object.settings.get(path).is_some_and(|it| !it.is_empty())
        });
        let replaced_by = self.replaced_by.clone();
        Self {
            key,
            intended,
            object,
            foreign,
            soundness: self.soundness,
            adopted,
            filled,
            replaced_by,
            is_leaving: self.is_leaving,
            is_unready: self.is_unready,
            origin: self.origin.clone(),
        }
    }
}
