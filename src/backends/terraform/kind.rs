//! One resource type: from a provider's states to Joomiz's objects, and back.

use std::sync::Arc;

use super::proto::{self, Diagnostic};
use super::schema::{Block, Member};
use super::wire::Type;
use crate::model::{Mirror, Object, Problem, State, TypeSchema};
use crate::provisioner::Error;
use crate::value::{Map, Marks, Path, PathStep, Redactor, Value, differences, holds_secrets, revealed};

pub struct Kind {
    pub name: String,
    pub block: Block,
    pub type_: Type,
    pub version: i64,
    /// The type and the version of its objects' identities.
    pub identity: Option<(Type, i64)>,
    pub schema: Arc<TypeSchema>,
    /// The provider and its version.
    pub writer: String,
}

/// An object as a provider has it, in wire values.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
#[serde(remote = "Self")]
pub struct Instance {
    #[serde(serialize_with = "revealed")]
    pub state: Value,
    pub private: Vec<u8>,
    #[serde(serialize_with = "revealed")]
    pub identity: Value,
}

holds_secrets!(Instance);

impl Kind {
    pub fn config(&self, config: &Value) -> Value {
        self.type_.wire(&self.block.completed(&config.without_nulls()))
    }

    pub fn instance(
        &self,
        state: Option<&proto::DynamicValue>,
        private: Vec<u8>,
        identity: Option<&proto::Identity>,
    ) -> Result<Instance, Error> {
        let identity =
            self.identity.as_ref().zip(identity).map(|((type_, _), it)| type_.decode(it.data.as_ref()));
        Ok(Instance {
            state: self.type_.decode(state)?,
            private,
            identity: identity.transpose()?.unwrap_or_default(),
        })
    }

    pub fn identity_of(&self, instance: &Instance) -> Option<proto::Identity> {
        if instance.identity.is_null() {
            return None;
        }
        let (type_, _) = self.identity.as_ref()?;
        Some(proto::Identity { data: type_.encode(&instance.identity) })
    }

    /// The stored instance, if this version of the provider wrote it. Otherwise it needs an upgrade.
    pub fn own(&self, object: &Object) -> Option<Instance> {
        let state = object.state.as_ref().filter(|state| state.writer == self.writer)?;
        let identity = state.identity.as_ref().map(|identity| identity.json.clone().into());
        Some(Instance {
            state: state.json.clone().into(),
            private: state.private.clone(),
            identity: identity.unwrap_or_default(),
        })
    }

    /// The object in a Terraform state. Unless that has this very schema, it keeps its writer, so a read upgrades it.
    pub fn taken_over(&self, state: State) -> Object {
        let identity = state.identity.as_deref();
        let has_its_identity = identity.is_none_or(|it| {
            self.identity
                .as_ref()
                .is_some_and(|(type_, version)| *version == it.schema_version && type_.admits(&it.json))
        });
        let is_current =
            state.schema_version == self.version && self.type_.admits(&state.json) && has_its_identity;
        let instance = Instance {
            state: state.json.clone().into(),
            private: state.private.clone(),
            identity: identity.map(|it| it.json.clone().into()).unwrap_or_default(),
        };
        let object = self.object(&instance, &Value::Null, &Value::Null);
        if is_current && !state.json.is_null() {
            object
        } else {
            Object { state: Some(Box::new(state)), ..object }
        }
    }

    /// `known` are settings whose spelling is kept where it means the same.
    pub fn object(&self, instance: &Instance, config: &Value, known: &Value) -> Object {
        let marks = Marks::of([config]);
        let attributes = self.type_.plain(&instance.state);
        let marked = self.block.marked(&attributes);
        let settings = marks.put_on(respelled(self.settings(&marked, config, known), known));
        let all = attributes.entries().keys().map(|name| (name, marked.field(name).clone()));
        let mut outputs = marks.put_on(Value::map(all));
        let id = attributes.field("id");
        // The id of an object with a secret may be a hash of it, unless it just repeats a setting.
        if settings.holds_sensitive() && !id.is_null() && !settings.entries().values().any(|it| it == id) {
            outputs.set(&["id".into()], id.clone().sensitive());
        }
        let identity = if instance.identity.is_null() { None } else { self.identity.as_ref() };
        let identity = identity.map(|(_, version)| State {
            json: instance.identity.reveal_json(),
            schema_version: *version,
            ..State::default()
        });
        let state = State {
            json: instance.state.reveal_json(),
            schema_version: self.version,
            writer: self.writer.clone(),
            private: instance.private.clone(),
            identity: identity.map(Box::new),
            sensitive: self.type_.sensitive_paths(config, &attributes),
        };
        Object {
            external_id: id.reveal_text().unwrap_or_default().to_owned(),
            settings,
            outputs,
            state: Some(Box::new(state)),
        }
    }

    /// The attributes that a file could set, and the others that are `known` to show drift.
    fn settings(&self, attributes: &Value, config: &Value, known: &Value) -> Value {
        let settable = self
            .block
            .convert(attributes, &|member, value| if member.settable { value } else { Value::Null });
        let mut settings = self.type_.without_blanks(&settable).entries().clone();
        // The legacy SDK declares every id as settable, though none is.
        if config.field("id").is_null() {
            settings.remove("id");
        }
        let telltales = known.entries().keys().filter(|name| self.is_computed_only(name));
        settings.extend(telltales.map(|name| (name.clone(), attributes.field(name).clone())));
        separate_default_tags(&mut settings, config, known);
        Value::Map(settings)
    }

    pub fn is_computed_only(&self, name: &str) -> bool {
        self.block.0.get(name).is_some_and(|member| !member.settable)
    }

    /// The attributes that no file can set, and in which two instances differ.
    pub fn computed_changes(&self, before: &Instance, after: &Instance) -> Vec<&str> {
        let differs = |(name, member): &(&String, &Member)| {
            let [before, after] = [before, after].map(|it| it.state.field(name));
            let plain = |wire| member.type_.plain(wire);
            !member.settable
                && before != after
                && !differences(&plain(before), &plain(after), &member.type_.shape()).is_empty()
        };
        self.block.0.iter().filter(differs).map(|(name, _)| name.as_str()).collect()
    }

    /// The settings that are sent and never come back.
    pub fn write_only(&self, config: &Value) -> Value {
        let only = self.block.convert(config, &|member, value| match member.write_only {
            true => value.sensitive(),
            false if member.nested.is_some() && value.holds_sensitive() && !value.is_sensitive() => value,
            false => Value::Null,
        });
        if only.entries().is_empty() { Value::Null } else { only }
    }

    /// Takes out of an error what the provider itself calls sensitive.
    pub fn scrub(&self, error: Error, config: &Value) -> Error {
        error.scrubbed(&Redactor::of([&self.block.marked(config)]))
    }
}

/// `kubernetes_manifest` leaves `manifest` as the file wrote it, and reads the cluster into `object`.
pub fn mirror(block: &Block) -> Option<Mirror> {
    let is_dynamic = |name: &str| block.0.get(name).is_some_and(|member| member.type_ == Type::Dynamic);
    let mirror = Mirror { reported: "object", written: "manifest" };
    if is_dynamic(mirror.reported) && is_dynamic(mirror.written) { Some(mirror) } else { None }
}

/// By convention `tags_all` repeats an object's own `tags` beside the provider's default ones. Here it has
/// only the latter. A default that the provider no longer has comes back among `tags`, and is moved back.
fn separate_default_tags(settings: &mut Map, config: &Value, known: &Value) {
    let Some(Value::Map(mut own)) = settings.get("tags").cloned() else { return };
    let Some(Value::Map(all)) = settings.get_mut("tags_all") else { return };
    let was_a_default = |key: &str| {
        known.field("tags_all").entries().contains_key(key) && config.field("tags").field(key).is_null()
    };
    own.retain(|key, _| !(all.contains_key(key) && was_a_default(key)));
    all.retain(|key, _| !own.contains_key(key));
    settings.insert("tags".to_owned(), Value::Map(own));
}

/// Records of format 2 have no empty text at any depth. This gives `recorded` those that its state has.
pub fn with_stored_blanks(recorded: &Value, stored: &Value) -> Value {
    fn without_blanks(value: &Value) -> Value {
        let is_blank = |value: &Value| value.reveal_text() == Some("");
        match value {
            Value::Map(map) => Value::map(
                map.iter().filter(|(_, it)| !is_blank(it)).map(|(key, it)| (key, without_blanks(it))),
            ),
            Value::List(items) => Value::List(items.iter().map(without_blanks).collect()),
            other => other.clone(),
        }
    }
    let mut settings = recorded.clone();
    for (name, value) in stored.entries() {
        if value != recorded.field(name) && without_blanks(value) == *recorded.field(name) {
            settings.set(&[name.as_str().into()], value.clone());
        }
    }
    settings
}

/// The legacy SDK says false or 0 for a top-level setting that it has earlier left out, and the reverse.
fn respelled(settings: Value, known: &Value) -> Value {
    let is_zero = |value: &Value| [Value::Bool(false), Value::from(0)].contains(value);
    match settings {
        Value::Map(mut map) if !known.is_null() => {
            map.retain(|name, value| !(is_zero(value) && known.field(name).is_null()));
            for (name, zero) in known.entries().iter().filter(|(_, value)| is_zero(value)) {
                map.entry(name.clone()).or_insert_with(|| zero.clone());
            }
            Value::Map(map)
        }
        other => other,
    }
}

pub fn path(path: &proto::AttributePath) -> Path {
    let step = |step: &proto::PathStep| {
        let key = step.attribute.as_ref().or(step.key.as_ref()).map(|key| PathStep::from(key.as_str()));
        key.or_else(|| usize::try_from(step.index?).ok().map(PathStep::Index))
    };
    path.steps.iter().map_while(step).collect()
}

fn of_severity(diagnostics: &[Diagnostic], severity: i32) -> Vec<Problem> {
    let problem = |it: &Diagnostic| {
        let message =
            if it.detail.is_empty() { it.summary.clone() } else { format!("{}: {}", it.summary, it.detail) };
        Problem::new(it.attribute.as_ref().map(path).unwrap_or_default(), message)
    };
    diagnostics.iter().filter(|it| it.severity == severity).map(problem).collect()
}

pub fn warnings(diagnostics: &[Diagnostic]) -> Vec<Problem> {
    of_severity(diagnostics, proto::WARNING)
}

/// The errors among the diagnostics, each at its setting.
pub fn problems(diagnostics: &[Diagnostic]) -> Result<(), Error> {
    let problems = of_severity(diagnostics, proto::ERROR);
    if problems.is_empty() { Ok(()) } else { Err(Error::Rejected(problems)) }
}

/// Like `problems`, for a call that can also fail for reasons that are not the file's.
pub fn errors(diagnostics: &[Diagnostic]) -> Result<(), Error> {
    problems(diagnostics).map_err(|error| match error {
        Error::Rejected(all) if all.iter().any(|problem| problem.path.is_empty()) => {
            Error::Permanent(all.into_iter().map(|problem| problem.message).collect::<Vec<_>>().join("; "))
        }
        located => located,
    })
}
