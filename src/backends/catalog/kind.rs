//! One catalog type: from its settings to those of its base type, and from a base object back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::mapping::{Mapping, named};
use crate::api::CatalogType;
use crate::config::embedded;
use crate::expr::{Expr, Provided, Reference, Resolver, Scope};
use crate::model::{HoldsData, Object, Problem, State, TypeSchema, digest};
use crate::provisioner::Error;
use crate::value::text::is_name;
use crate::value::{Fields, Path, PathStep, Redactor, Shape, Value, holds_secrets, revealed};

pub struct Kind {
    pub base: String,
    holds_data: Option<bool>,
    /// A digest of the mappings, which shows that an object was recorded under other ones.
    pub edition: String,
    settings: BTreeMap<String, Mapping>,
    fixed: Expr,
    initial: Expr,
    outputs: BTreeMap<String, Path>,
}

/// The base type's side of an object, kept as its state.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Base {
    #[serde(serialize_with = "revealed")]
    pub config: Value,
    #[serde(serialize_with = "revealed")]
    pub object: Object,
}

holds_secrets!(Base);

/// The paths of the values in an expression, where a list counts as one.
fn leaves(expr: &Expr, path: Path) -> Vec<(Path, &Expr)> {
    match expr {
        Expr::Map(map) if !map.is_empty() || path.is_empty() => {
            map.iter().flat_map(|(key, it)| leaves(it, path.child(key.as_str()))).collect()
        }
        leaf => vec![(path, leaf)],
    }
}

impl Kind {
    /// `secrets` writes the operator's Secrets into an expression.
    pub fn new(spec: &CatalogType, secrets: &impl Fn(Expr) -> Result<Expr, String>) -> Result<Self, String> {
        if let Some(name) = spec.settings.keys().chain(spec.outputs.keys()).find(|name| !is_name(name)) {
            return Err(named(name, "a name has only letters, digits, - and _".to_owned()));
        }
        let settings = spec
            .settings
            .iter()
            .map(|(name, it)| Ok((name.clone(), Mapping::new(it).map_err(|why| named(name, why))?)));
        let outputs = spec.outputs.iter().map(|(name, path)| {
            Ok((name.clone(), path.parse().map_err(|why| named(name, format!("{why}")))?))
        });
        let kind = Self {
            base: spec.base.clone(),
            holds_data: spec.holds_data,
            edition: digest(&spec.settings)[..16].to_owned(),
            settings: settings.collect::<Result<_, String>>()?,
            fixed: secrets(embedded(&spec.fixed.json(), &[Provided::UniqueName])?)?,
            initial: secrets(embedded(
                &spec.initial.json(),
                &[Provided::UniqueName, Provided::GeneratedPassword],
            )?)?,
            outputs: outputs.collect::<Result<_, String>>()?,
        };
        // A fixed list may hold a mapped or initial value. Any other overlap would hide one of the two.
        let open: Vec<_> =
            kind.settings.values().map(|it| it.to.clone()).chain(paths(&kind.initial)).collect();
        let all: Vec<_> = open.iter().cloned().chain(paths(&kind.fixed)).collect();
        match open.iter().find(|path| all.iter().filter(|other| other.starts_with(path)).count() > 1) {
            Some(path) => Err(format!("it sets {path} twice")),
            None => Ok(kind),
        }
    }

    pub fn schema(&self, base: &TypeSchema) -> TypeSchema {
        let own = self.settings.keys().map(|name| Path::of([name]));
        let fixed = paths(&self.fixed).map(|path| self.base_path(&base.settings.place_of(&path)));
        let mut shape = Fields {
            named: self.settings.iter().map(|(name, it)| (name.clone(), it.shape())).collect(),
            required: self
                .settings
                .iter()
                .filter(|(_, it)| it.default.is_null())
                .map(|(name, _)| name.clone())
                .collect(),
            ..Fields::default()
        };
        if let Shape::Map(base) = &base.settings {
            shape.unwritable =
                base.named.iter().map(|(name, it)| (self.base_name(name), it.clone())).collect();
        }
        TypeSchema {
            settings: Shape::Map(Box::new(shape)),
            holds_data: self.holds_data.map_or(base.holds_data, HoldsData::from),
            publishes_secrets: true,
            drifts_in: Some(own.chain(fixed).collect()),
            notes: self.settings.iter().filter_map(|(name, it)| Some((name.clone(), it.note()?))).collect(),
            ..TypeSchema::default()
        }
    }

    /// A base setting keeps its name, unless one of the type's own has that.
    fn base_name(&self, name: &str) -> String {
        if self.settings.contains_key(name) { format!("base-{name}") } else { name.to_owned() }
    }

    fn base_path(&self, path: &Path) -> Path {
        let rename = |(n, step): (usize, &PathStep)| match step {
            PathStep::Key(name) if n == 0 => PathStep::Key(self.base_name(name).into()),
            step => step.clone(),
        };
        path.iter().enumerate().map(rename).collect()
    }

    pub fn small_path(&self, path: &Path) -> Path {
        let own = self.settings.iter().find(|(_, it)| !path.is_empty() && it.to.overlaps(path));
        own.map_or_else(|| self.base_path(path), |(name, _)| Path::of([name]))
    }

    /// Where the base has what this type has at `path`.
    pub fn path_in_base(&self, path: &Path, shape: &Shape) -> Path {
        let Some((PathStep::Key(name), rest)) = path.split_first() else { return path.clone() };
        match (
            self.settings.get(&**name),
            name.strip_prefix("base-").filter(|it| self.settings.contains_key(*it)),
        ) {
            (Some(mapping), _) => shape.place_of(&mapping.to),
            (None, renamed) => Path::of([renamed.unwrap_or(name)]).join(rest),
        }
    }

    /// The base type's settings. An object that exists gives its initial values through `kept`.
    pub fn base_config(
        &self,
        config: &Value,
        shape: &Shape,
        scope: &impl Scope,
        kept: Option<&Base>,
    ) -> Result<Value, Error> {
        let mut resolver = Resolver::default();
        let mut base = resolver.resolve(&self.fixed, &Shape::Any, &Path::default(), scope).value;
        for (path, expr) in leaves(&self.initial, Path::default()) {
            let place = shape.place_of(&path);
            let value = match kept {
                None => resolver.resolve(expr, &Shape::Any, &path, scope).value,
                Some(kept) => [&kept.object.settings, &kept.config]
                    .iter()
                    .find_map(|it| it.get(&place).filter(|it| !it.is_null()))
                    .unwrap_or_default(),
            };
            base.set(&path, value);
        }
        let mut problems = Vec::new();
        for (name, mapping) in &self.settings {
            match mapping
                .to_base(Some(config.field(name)).filter(|it| !it.is_null()).unwrap_or(&mapping.default))
            {
                Ok(value) => base.set(&mapping.to, value),
                Err(why) => problems.push(Problem::new(Path::of([name]), why)),
            }
        }
        if !problems.is_empty() {
            return Err(Error::Rejected(problems));
        }
        let shaped = resolver.resolve(&Expr::of(&base), shape, &Path::default(), scope).value;
        match resolver.problems.first() {
            Some(Problem { path, message, .. }) => Err(Error::Permanent(format!(
                "the catalog type doesn't fit {} at {path}: {message}",
                self.base
            ))),
            None => Ok(shaped),
        }
    }

    /// The base's settings as last applied, with what the record has caught up on since.
    pub fn recorded_config(&self, config: &Value, stored: &Value, shape: &Shape) -> Value {
        let mut base = stored.clone();
        for (name, mapping) in self.settings.iter().filter(|(name, _)| !config.field(name).is_null()) {
            let place = shape.place_of(&mapping.to);
            if mapping.to_small(&base.get(&place).unwrap_or_default()) != *config.field(name) {
                base.set(&place, mapping.to_base(config.field(name)).unwrap_or_default());
            }
        }
        base
    }

    /// The type's own settings, and beside them all others of the base, so that a plan hides no change.
    pub fn object(&self, base: Base, shape: &Shape) -> Object {
        let secrets = Redactor::of([&base.config]);
        let object = base.object.marked_like(&base.config, None).tainted(&secrets);
        let mut rest = object.settings.clone();
        let mut own = Vec::new();
        for (name, mapping) in &self.settings {
            let place = shape.place_of(&mapping.to);
            if let Some(value) = rest.get(&place) {
                own.push((name.clone(), mapping.to_small(&value)));
                rest.set(&place, Value::Null);
            }
        }
        let rest = rest.without_nulls();
        let output = |path: &Path| {
            let found = [&object.outputs, &object.settings, &base.config]
                .map(|source| source.get(path).filter(|it| !it.is_null()));
            let is_sensitive = found.iter().flatten().any(Value::is_sensitive);
            found.into_iter().flatten().next().unwrap_or_default().sensitive_if(is_sensitive)
        };
        Object {
            external_id: object.external_id.clone(),
            settings: Value::map(
                rest.entries().iter().map(|(name, value)| (self.base_name(name), value.clone())).chain(own),
            ),
            outputs: Value::map(self.outputs.iter().map(|(name, path)| (name, output(path)))),
            state: State::holding(&Base { config: base.config.clone(), object: object.clone() })
                .map(|state| Box::new(State { writer: self.edition.clone(), ..*state })),
        }
    }

    /// An error of the base type, in this type's words.
    pub fn translated(&self, error: Error, base_config: &Value) -> Error {
        match error.scrubbed(&Redactor::of([base_config])) {
            Error::Rejected(all) => Error::Rejected(
                all.into_iter().map(|it| Problem { path: self.small_path(&it.path), ..it }).collect(),
            ),
            Error::Taken(mut taken) => {
                taken.problem.path = self.small_path(&taken.problem.path);
                Error::Taken(taken)
            }
            other => other,
        }
    }

    /// The names of the outputs that pass on one of the base's sensitive ones.
    pub fn secret_outputs(&self, of_base: &[String]) -> Vec<String> {
        let is_secret = |path: &Path| of_base.iter().any(|name| path.overlaps(&Path::of([name])));
        self.outputs.iter().filter(|(_, path)| is_secret(path)).map(|(name, _)| name.clone()).collect()
    }

    pub fn generates_password(&self) -> bool {
        self.initial
            .references()
            .iter()
            .any(|(_, it)| **it == Reference::Provided(Provided::GeneratedPassword))
    }
}

fn paths(expr: &Expr) -> impl Iterator<Item = Path> {
    leaves(expr, Path::default()).into_iter().map(|(path, _)| path)
}
