//! A call about a catalog type, put into the words of its base, and the answer put back.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::kind::{Base, Kind};
use crate::expr::{Provided, Reference};
use crate::model::{Object, Remark, TypeSchema, unique_name};
use crate::provisioner::{Call, Desired, Error, Failure, PartialState, Planned, Recorded};
use crate::value::{Path, Value};

/// A recorded resource in the base's words.
pub struct Stored {
    pub base: Base,
    adopted: BTreeSet<Path>,
}

/// One catalog type, with the schema of its base.
pub struct Lens<'a> {
    pub kind: &'a Kind,
    pub schema: Arc<TypeSchema>,
}

pub fn base_of(object: &Object) -> Result<Base, Error> {
    object.held().ok_or_else(|| Error::Permanent("it was not made as a catalog type".to_owned()))
}

impl Lens<'_> {
    pub fn config(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        password: &Value,
        kept: Option<&Base>,
    ) -> Result<Value, Error> {
        let environment = &call.caller.environment;
        let scope = |reference: &Reference| match reference {
            Reference::EnvironmentName => Ok((*environment.name).into()),
            Reference::EnvironmentNamespace => Ok((*environment.namespace).into()),
            Reference::Provided(Provided::GeneratedPassword) => Ok(password.clone().sensitive()),
            Reference::Provided(Provided::UniqueName) => {
                Ok(Value::Text(strict_name(&[&environment.namespace, &environment.name, desired.id])))
            }
            other => Err(format!("a catalog can't refer to {other}")),
        };
        self.kind.base_config(desired.config, &self.schema.settings, &scope, kept)
    }

    pub fn desired<'d>(&'d self, desired: Desired<'d>, config: &'d Value) -> Desired<'d> {
        Desired { type_name: &self.kind.base, config, ignored: &[], ..desired }
    }

    pub fn paths<'p, All: FromIterator<Path>>(&self, paths: impl IntoIterator<Item = &'p Path>) -> All {
        paths.into_iter().map(|path| self.kind.path_in_base(path, &self.schema.settings)).collect()
    }

    /// The empty path stands for the whole object in both types.
    pub fn small_or_all(&self, path: &Path) -> Path {
        if path.is_empty() { Path::default() } else { self.kind.small_path(path) }
    }

    pub fn stored(&self, recorded: Recorded<'_>) -> Result<Stored, Error> {
        let Base { config, object } = base_of(recorded.object)?;
        let config = self.kind.recorded_config(recorded.config, &config, &self.schema.settings);
        Ok(Stored { base: Base { config, object }, adopted: self.paths(recorded.adopted) })
    }

    pub fn recorded<'r>(&'r self, recorded: Recorded<'r>, stored: &'r Stored) -> Recorded<'r> {
        let Stored { base: Base { config, object }, adopted } = stored;
        Recorded { type_name: &self.kind.base, config, object, adopted, left_behind: &[], ..recorded }
    }

    pub fn object(&self, config: &Value, object: Object) -> Object {
        self.kind.object(Base { config: config.clone(), object }, &self.schema.settings)
    }

    pub fn planned(&self, config: &Value, planned: Result<Planned, Error>) -> Result<Planned, Error> {
        let planned = planned.map_err(|error| self.kind.translated(error, config))?;
        let object = self.object(config, planned.object);
        let mut secret_outputs = self.kind.secret_outputs(&planned.secret_outputs);
        secret_outputs.retain(|name| !object.outputs.field(name).holds_sensitive());
        let forced_by = planned.forced_by.iter().map(|path: &Path| self.kind.small_path(path)).collect();
        let remarks = planned
            .remarks
            .iter()
            .map(|it| Remark { path: self.small_or_all(&it.path), ..it.clone() })
            .collect();
        Ok(Planned {
            object,
            secret_outputs,
            forced_by,
            remarks,
            before: None,
            left_behind: Vec::new(),
            ..planned
        })
    }

    pub fn outcome(&self, config: &Value, result: Result<Object, Failure>) -> Result<Object, Failure> {
        let small = |object: Box<Object>| Box::new(self.object(config, *object));
        result.map(|object| self.object(config, object)).map_err(|Failure { error, left }| Failure {
            error: self.kind.translated(error, config),
            left: match left {
                PartialState::Unfinished(object) => PartialState::Unfinished(small(object)),
                PartialState::Tainted(object) => PartialState::Tainted(small(object)),
                other => other,
            },
        })
    }
}

/// What most services take as a name: a letter first, single hyphens, and up to 50 characters.
fn strict_name(parts: &[&str]) -> String {
    let name = unique_name(parts, '-');
    let (readable, hash) = name.rsplit_once('-').unwrap_or_default();
    let words: Vec<_> = readable
        .trim_start_matches(|c: char| !c.is_ascii_alphabetic())
        .split('-')
        .filter(|it| !it.is_empty())
        .collect();
    let readable: String = words.join("-").chars().take(49 - hash.len()).collect();
    format!("{}-{hash}", Some(readable.trim_end_matches('-')).filter(|it| !it.is_empty()).unwrap_or("r"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unique_name_suits_strict_services() {
        let name = strict_name(&["1-team", "test--eu", "Shop_DB"]);
        assert!(name.starts_with("team-test-eu-shop-db-"), "{name}");
        assert_eq!(strict_name(&[&"x".repeat(99)]).len(), 50);
        assert!(strict_name(&["1", "2"]).starts_with("r-"));
    }
}
