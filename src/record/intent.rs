//! What a backend is asked to make of a resource.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Traits;
use crate::expr::Resolved;
use crate::model::{Binding, Object, TypeName, TypeSchema};
use crate::value::{Difference, Path, Redactor, Shape, Value, differences, holds_secrets, revealed};

/// What was asked of whom.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Intent {
    #[serde(rename = "type")]
    pub type_name: TypeName,
    pub provisioner: String,
    /// The provider settings that the file gave, without which the object can't be read or deleted.
    #[serde(default, skip_serializing_if = "Value::is_null", serialize_with = "revealed")]
    pub configuration: Value,
    /// The file's settings, resolved. The write-only ones are left out.
    #[serde(serialize_with = "revealed")]
    pub config: Value,
    /// The sensitive values that went into `config`, each on its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty", serialize_with = "revealed")]
    pub secrets: Vec<Value>,
    pub traits: Traits,
    /// The value of each reference in `replace-triggered-by`.
    #[serde(default, skip_serializing_if = "Value::is_null", serialize_with = "revealed")]
    pub triggers: Value,
    #[serde(skip)]
    pub unrecorded: Unrecorded,
}

/// How a file's provider settings differ from the recorded ones.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Reconfiguration {
    #[default]
    None,
    /// Only in sensitive values, as after a rotation.
    OfSecrets,
    OfSettings,
}

/// The settings with the write-only ones, if there are any. They are in memory only, and make no difference
/// between two intents.
#[derive(Clone, Default)]
pub struct Unrecorded(Option<Arc<Resolved>>);

impl PartialEq for Unrecorded {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl std::fmt::Debug for Unrecorded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Unrecorded").finish_non_exhaustive()
    }
}

holds_secrets!(Intent);

impl Intent {
    pub fn new(binding: &Binding, resolved: Resolved, traits: Traits) -> Self {
        let type_name = binding.type_name.clone();
        let provisioner = binding.provisioner.clone();
        Self {
            type_name,
            provisioner,
            configuration: binding.configuration.clone(),
            config: resolved.value,
            secrets: resolved.secrets,
            traits,
            triggers: Value::Null,
            unrecorded: Unrecorded::default(),
        }
    }

    /// Takes the write-only settings out of what is recorded.
    pub fn for_schema(self, schema: &TypeSchema) -> Self {
        let Some(config) = schema.without_write_only(&self.config) else { return self };
        let texts = config.texts();
        let is_in_use =
            |secret: &&Value| secret.texts().iter().any(|part| texts.iter().any(|it| it.contains(part)));
        let secrets = self.secrets.iter().filter(is_in_use).cloned().collect();
        let whole = Resolved { value: self.config, secrets: self.secrets };
        Self { config, secrets, unrecorded: Unrecorded(Some(Arc::new(whole))), ..self }
    }

    pub fn with_config(&self, config: Value) -> Self {
        Self { config, unrecorded: Unrecorded::default(), ..self.clone() }
    }

    /// The settings that go to the backend.
    pub fn sent(&self) -> &Value {
        self.unrecorded.0.as_ref().map_or(&self.config, |whole| &whole.value)
    }

    /// For a step that makes no call.
    pub fn binding_without_target(&self) -> Binding {
        Binding {
            type_name: self.type_name.clone(),
            provisioner: self.provisioner.clone(),
            target: String::new(),
            configuration: Value::Null,
        }
    }

    pub fn compare_configuration(&self, other: &Value) -> Reconfiguration {
        let found = differences(&self.configuration, other, &Shape::Any);
        if found.is_empty() {
            Reconfiguration::None
        } else if found.iter().all(|it| it.before.is_sensitive() && it.after.is_sensitive()) {
            Reconfiguration::OfSecrets
        } else {
            Reconfiguration::OfSettings
        }
    }

    pub fn ignored(&self) -> &[Path] {
        &self.traits.lifecycle.ignore_changes
    }

    pub fn is_protected(&self) -> bool {
        self.traits.lifecycle.prevent_destroy
    }

    /// The references whose value is not as in `earlier`. One that is new has nothing to differ from.
    pub fn triggered_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = Difference> + 'a {
        self.triggers.entries().iter().filter_map(|(reference, after)| {
            let before = earlier.triggers.entries().get(reference)?.clone();
            let path = Path::of(["replace-triggered-by", reference]);
            let is_changed = !differences(&before, after, &Shape::Any).is_empty();
            is_changed.then(|| Difference { path, before, after: after.clone(), in_set: false })
        })
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        let secrets = self.unrecorded.0.as_ref().map_or(&self.secrets, |whole| &whole.secrets);
        secrets.iter().chain([self.sent(), &self.configuration])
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
