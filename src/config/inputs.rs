//! What a file can refer to besides its own resources.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::links::Links;
use crate::expr::{Reference, Scope};
use crate::model::EnvironmentId;
use crate::tfstate::{Snapshot, StateLocation};
use crate::value::text::{hint, mention};
use crate::value::{PathStep, Value};

#[derive(Clone)]
pub struct Inputs {
    pub environment: EnvironmentId,
    pub vars: Value,
    /// The Secrets that exist among those that the file names. A value that isn't text is null.
    pub secrets: BTreeMap<String, Value>,
    pub links: Links,
    /// Those that the file imports, each with the reason if it can't be read.
    pub states: BTreeMap<StateLocation, Result<Arc<Snapshot>, String>>,
}

impl Scope for Inputs {
    fn lookup(&self, reference: &Reference) -> Result<Value, String> {
        match reference {
            Reference::EnvironmentName => Ok((*self.environment.name).into()),
            Reference::EnvironmentNamespace => Ok((*self.environment.namespace).into()),
            Reference::Var(path) => part_of(&self.vars, path, reference),
            Reference::Secret { name, key } => {
                let namespace = &self.environment.namespace;
                let secret = (self.secrets.get(name)).ok_or_else(|| {
                    format!("there is no Secret {} in namespace {namespace}", mention(name))
                })?;
                match part_of(secret, &[key.as_str().into()], reference)? {
                    Value::Null => Err(format!("{reference} is not UTF-8 text")),
                    value => Ok(value.sensitive()),
                }
            }
            Reference::Output { .. }
            | Reference::Setting { .. }
            | Reference::Provided(_)
            | Reference::Pending(_) => Ok(Value::Unknown),
        }
    }
}

/// The part of `value` that `reference` means, or a message with the nearest key that exists.
pub fn part_of(value: &Value, path: &[PathStep], reference: &Reference) -> Result<Value, String> {
    value.get(path).ok_or_else(|| {
        let mut parent = value;
        let mut advice = String::new();
        for step in path {
            match step {
                _ if parent.is_sensitive() => break,
                PathStep::Key(key) if !parent.entries().contains_key(&**key) => {
                    advice = hint(key, parent.entries().keys().map(String::as_str));
                    break;
                }
                PathStep::Key(key) => parent = parent.field(key),
                PathStep::Index(index) => parent = parent.items().get(*index).unwrap_or(&Value::Null),
            }
        }
        format!("{} does not exist{advice}", mention(&reference.to_string()))
    })
}
