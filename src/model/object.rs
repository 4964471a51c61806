//! A real object, and the description of its type.

use std::collections::{BTreeMap, BTreeSet};

use rand::distr::{Alphanumeric, SampleString};
use serde::{Deserialize, Serialize};

use super::{AttributePath, Key, ambient};
use crate::value::{Marks, Path, Redactor, Reveal, Revealed, Shape, Value, holds_secrets, revealed};

#[derive(Debug, Default)]
pub struct TypeSchema {
    pub settings: Shape,
    /// Known only of a provider's types. A module's expressions tell a set from a list by it.
    pub outputs: Shape,
    pub holds_data: HoldsData,
    /// Settings that another type has taken over, or that will go away.
    pub deprecated: BTreeSet<String>,
    /// The keys that lead to each setting that is sent and never comes back. Such a setting is not recorded.
    pub write_only: Vec<Vec<String>>,
    pub mirror: Option<Mirror>,
    /// Whether each sensitive output goes to the outputs Secret, also if the file doesn't name it.
    pub publishes_secrets: bool,
    /// Whether its calls are given the objects that it depends on.
    pub needs_dependencies: bool,
    /// The only settings in which a difference is reported as drift, if not all.
    pub drifts_in: Option<Vec<Path>>,
    /// For people: which values a setting takes, beyond its shape.
    pub notes: BTreeMap<String, String>,
}

impl TypeSchema {
    /// None if `config` has no write-only setting.
    pub fn without_write_only(&self, config: &Value) -> Option<Value> {
        fn without(value: &Value, keys: &[String]) -> Value {
            let Some((first, rest)) = keys.split_first() else { return Value::Null };
            match value {
                Value::Sensitive(inner) => without(inner, keys).sensitive(),
                Value::List(items) => Value::List(items.iter().map(|it| without(it, keys)).collect()),
                Value::Map(map) => {
                    let kept = map.iter().filter(|(key, _)| *key != first || !rest.is_empty());
                    Value::map(
                        kept.map(|(key, it)| {
                            (key, if key == first { without(it, rest) } else { it.clone() })
                        }),
                    )
                }
                other => other.clone(),
            }
        }
        let (first, others) = self.write_only.split_first()?;
        let rest = others.iter().fold(without(config, first), |config, keys| without(&config, keys));
        if rest == *config { None } else { Some(rest) }
    }

    /// Real settings as a file would write them.
    pub fn as_written(&self, settings: &Value) -> Value {
        let Some(Mirror { reported, written }) = self.mirror else { return settings.clone() };
        let mut settings = settings.clone();
        settings.set(&Path::of([written]), settings.field(reported).clone());
        settings.keeping([&Path::of([reported])], &Value::Null)
    }

    pub fn written_path(&self, path: Path) -> Path {
        match self.mirror {
            Some(it) if path.starts_with(&Path::of([it.reported])) => Path::of([it.written]).join(&path[1..]),
            _ => path,
        }
    }
}

/// A setting in which the backend reports what has become of another, which is the one that files write.
#[derive(Clone, Copy, Debug)]
pub struct Mirror {
    pub reported: &'static str,
    pub written: &'static str,
}

/// Whether anything is lost with an object that its settings can't make again.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum HoldsData {
    #[default]
    No,
    /// The backend can't tell, so the object is treated as if it did.
    Maybe,
    Yes,
}

impl From<bool> for HoldsData {
    fn from(holds_data: bool) -> Self {
        if holds_data { Self::Yes } else { Self::No }
    }
}

/// An object as its backend describes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "camelCase")]
pub struct Object {
    pub external_id: String,
    /// What can drift. It may hold more than a file sets: defaults, and facts that must stay true.
    #[serde(serialize_with = "revealed")]
    pub settings: Value,
    #[serde(serialize_with = "revealed")]
    pub outputs: Value,
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "revealed")]
    pub state: Option<Box<State>>,
}

holds_secrets!(Object);

impl Object {
    /// The outputs that no file can set, such as an ARN or the time of its making.
    pub fn computed_outputs(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.outputs.entries().iter().filter(|(name, _)| !self.settings.entries().contains_key(*name))
    }

    /// About the bytes that it takes in memory.
    pub fn weight(&self) -> usize {
        let state = self.state.as_ref().map_or(0, |state| weight_of(&state.json) + state.private.len());
        self.settings.weight() + self.outputs.weight() + state
    }

    /// The external id, unless it is one that providers give to every object that has none.
    pub fn name(&self) -> Option<&str> {
        Some(&*self.external_id).filter(|id| !["", "-", "none"].contains(id))
    }

    /// What `State::holding` was given.
    pub fn held<'a, T: Deserialize<'a>>(&'a self) -> Option<T> {
        T::deserialize(&self.state.as_ref()?.json).ok()
    }

    /// Marks what is sensitive in `config` or in the `earlier` object.
    pub fn marked_like(mut self, config: &Value, earlier: Option<&Self>) -> Self {
        let settings = earlier.map(|object| &object.settings);
        self.settings = Marks::of(settings.into_iter().chain([config])).put_on(self.settings);
        self.outputs = Marks::of(earlier.map(|object| &object.outputs)).put_on(self.outputs);
        self
    }

    pub fn marked(self, marks: &Marks) -> Self {
        Self { settings: marks.put_on(self.settings), outputs: marks.put_on(self.outputs), ..self }
    }

    /// Marks what quotes one of `secrets`.
    pub fn tainted(mut self, secrets: &Redactor) -> Self {
        self.settings = secrets.taint(self.settings);
        self.outputs = secrets.taint(self.outputs);
        self
    }
}

/// What only the backend understands. Joomiz keeps it and hands it back.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "camelCase")]
pub struct State {
    /// JSON, since that is the only form from which a provider upgrades an older state.
    pub json: serde_json::Value,
    pub schema_version: i64,
    /// The program and version that wrote it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub writer: String,
    #[serde(default, with = "hex", skip_serializing_if = "Vec::is_empty")]
    pub private: Vec<u8>,
    #[serde(default, skip_serializing_if = "Option::is_none", serialize_with = "revealed")]
    pub identity: Option<Box<State>>,
    /// The settings that were given as sensitive, for an export to Terraform.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sensitive: Vec<AttributePath>,
}

holds_secrets!(State);

impl State {
    /// The `namespace/name` of the provider whose state this is, if it is a provider's.
    pub fn provider(&self) -> Option<&str> {
        Some(self.writer.split_once(' ')?.0).filter(|source| source.contains('/'))
    }

    pub fn holding(content: &impl Reveal) -> Option<Box<Self>> {
        Some(Box::new(Self { json: serde_json::json!(Revealed(content)), ..Self::default() }))
    }
}

fn weight_of(json: &serde_json::Value) -> usize {
    let content = match json {
        serde_json::Value::String(text) => text.len(),
        serde_json::Value::Array(items) => items.iter().map(weight_of).sum(),
        serde_json::Value::Object(map) => map.iter().map(|(key, value)| key.len() + weight_of(value)).sum(),
        _ => 0,
    };
    size_of::<Value>() + content
}

impl std::fmt::Debug for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("State").finish_non_exhaustive()
    }
}

/// What is saved before a create, so that repeating the create gives the same object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Incarnation {
    pub key: Key,
    /// Sensitive random text, for a backend that has to make up a password.
    #[serde(serialize_with = "revealed")]
    pub password: Value,
}

holds_secrets!(Incarnation);

impl Incarnation {
    pub fn new(key: Key) -> Self {
        Self { key, password: Value::Text(Alphanumeric.sample_string(&mut ambient::rng(), 32)).sensitive() }
    }
}

/// The rules for changing a resource that must outlive its place in the file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Lifecycle {
    pub prevent_destroy: bool,
    pub create_before_destroy: bool,
    /// The empty path stands for all settings.
    pub ignore_changes: Vec<Path>,
}

impl Lifecycle {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub fn ignores_all(&self) -> bool {
        self.ignore_changes.iter().any(|path| path.is_empty())
    }
}
