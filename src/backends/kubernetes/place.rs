//! A place in an object that stays the same when the items of its lists move.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::owners::Identity;
use crate::value::{Path, PathStep};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Step {
    Field(String),
    Item(Identity),
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Place(Vec<Step>);

impl Place {
    fn child(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    pub fn field(&self, name: &str) -> Self {
        self.child(Step::Field(name.to_owned()))
    }

    pub fn item(&self, identity: &Identity) -> Self {
        self.child(Step::Item(identity.clone()))
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    pub fn last_field(&self) -> Option<&str> {
        match self.0.last()? {
            Step::Field(name) => Some(name),
            Step::Item(_) => None,
        }
    }

    /// The place as the key of a stored map.
    pub fn name(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_str(name).ok()
    }

    pub fn within<'a>(&self, object: &'a Json) -> &'a Json {
        self.0.iter().fold(object, |value, step| match step {
            Step::Field(name) => &value[name],
            Step::Item(identity) => identity.within(value),
        })
    }

    /// Its path in `object`. An item that isn't there yet goes to the end of its list.
    pub fn path(&self, mut object: &Json) -> Path {
        let step = |step: &Step| match step {
            Step::Field(name) => {
                object = &object[name];
                name.as_str().into()
            }
            Step::Item(identity) => {
                let at = identity.position(object).unwrap_or_else(|| object.as_array().map_or(0, Vec::len));
                object = &object[at];
                PathStep::Index(at)
            }
        };
        self.0.iter().map(step).collect()
    }
}

pub fn get<'a>(object: &'a Json, path: &[PathStep]) -> &'a Json {
    path.iter().fold(object, |value, step| match step {
        PathStep::Key(name) => &value[&**name],
        PathStep::Index(at) => &value[at],
    })
}

/// Takes out the field or the item at `path`, if there is one.
pub fn remove(object: &mut Json, path: &[PathStep]) {
    match (object, path) {
        (Json::Object(map), [PathStep::Key(name)]) => _ = map.remove(&**name),
        (Json::Array(items), [PathStep::Index(at)]) if *at < items.len() => _ = items.remove(*at),
        (value, [step, rest @ ..]) => {
            let inner = match step {
                PathStep::Key(name) => value.get_mut(&**name),
                PathStep::Index(at) => value.get_mut(at),
            };
            if let Some(inner) = inner {
                remove(inner, rest);
            }
        }
        (_, []) => {}
    }
}
