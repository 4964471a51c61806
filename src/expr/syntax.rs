//! Values as a file writes them, with references still in them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Scope;
use crate::allowance::checkpoint;
use crate::model::ResourceId;
use crate::value::{Path, Value, holds_secrets, revealed};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "camelCase")]
pub enum Expr {
    Literal(#[serde(serialize_with = "revealed")] Value),
    /// A bare number or boolean, with the spelling that a text setting gets: `14.10`.
    Spelled {
        #[serde(serialize_with = "revealed")]
        value: Value,
        text: String,
    },
    Reference(Reference),
    /// Text with references inside it.
    Template(#[serde(serialize_with = "revealed")] Vec<Expr>),
    List(#[serde(serialize_with = "revealed")] Vec<Expr>),
    Map(#[serde(serialize_with = "revealed")] BTreeMap<String, Expr>),
}

holds_secrets!(Expr);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reference {
    /// Of a resource or a data entry.
    Output {
        resource: ResourceId,
        path: Path,
    },
    Setting {
        resource: ResourceId,
        path: Path,
    },
    /// The path starts with the var's name.
    Var(Path),
    Secret {
        name: String,
        key: String,
    },
    EnvironmentName,
    EnvironmentNamespace,
    Provided(Provided),
}

/// What only a Provisioner's own spec can refer to.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Provided {
    IdentityToken,
    UniqueName,
    GeneratedPassword,
}

impl Provided {
    pub fn path(self) -> Path {
        Path::of(match self {
            Self::IdentityToken => ["identity", "token"],
            Self::UniqueName => ["resource", "uniqueName"],
            Self::GeneratedPassword => ["generated", "password"],
        })
    }
}

impl Reference {
    pub fn resource(&self) -> Option<&ResourceId> {
        match self {
            Self::Output { resource, .. } | Self::Setting { resource, .. } => Some(resource),
            _ => None,
        }
    }

    /// The same reference after resources have been given other ids.
    pub fn renamed(&self, new_ids: &BTreeMap<ResourceId, ResourceId>) -> Self {
        let mut renamed = self.clone();
        if let Self::Output { resource, .. } | Self::Setting { resource, .. } = &mut renamed {
            *resource = new_ids.get(resource).unwrap_or(resource).clone();
        }
        renamed
    }

    /// Vars and the Environment's name are known before anything is read, like a written value.
    pub fn is_plain(&self) -> bool {
        self.resource().is_none() && !matches!(self, Self::Secret { .. })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = match self {
            Self::Output { resource, path } => resource.path().child("outputs").join(path),
            Self::Setting { resource, path } => resource.path().child("settings").join(path),
            Self::Var(path) => Path::of(["vars"]).join(path),
            Self::Secret { name, key } => Path::of(["secrets", name, key]),
            Self::Provided(provided) => provided.path(),
            Self::EnvironmentName => Path::of(["environment", "name"]),
            Self::EnvironmentNamespace => Path::of(["environment", "namespace"]),
        };
        path.fmt(f)
    }
}

impl Expr {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::List(items) => Self::List(items.iter().map(Self::of).collect()),
            Value::Map(map) => Self::Map(map.iter().map(|(key, it)| (key.clone(), Self::of(it))).collect()),
            other => Self::Literal(other.clone()),
        }
    }

    /// Every reference, with the path of the value that holds it.
    pub fn references(&self) -> Vec<(Path, &Reference)> {
        let mut found = Vec::new();
        self.find_references(&Path::default(), &mut found);
        found
    }

    fn find_references<'a>(&'a self, path: &Path, found: &mut Vec<(Path, &'a Reference)>) {
        checkpoint();
        match self {
            Self::Literal(_) | Self::Spelled { .. } => {}
            Self::Reference(reference) => found.push((path.clone(), reference)),
            Self::Template(parts) => parts.iter().for_each(|p| p.find_references(path, found)),
            Self::List(items) => (items.iter().enumerate())
                .for_each(|(index, item)| item.find_references(&path.child(index), found)),
            Self::Map(map) => {
                (map.iter()).for_each(|(key, expr)| expr.find_references(&path.child(key.as_str()), found))
            }
        }
    }

    /// The paths of the values that come from a Secret or another resource.
    pub fn referring_paths(&self) -> Vec<Path> {
        let references = self.references().into_iter();
        let mut paths: Vec<_> = (references.filter(|(_, r)| !r.is_plain()).map(|(p, _)| p)).collect();
        paths.dedup();
        paths
    }

    /// Writes in the value of each reference that `scope` knows in full, and leaves the others.
    pub fn bind(&self, scope: &impl Scope) -> Self {
        self.rewrite(&|reference| match scope.lookup(reference) {
            Ok(value) if value.is_known() => Self::Literal(value),
            _ => Self::Reference(reference.clone()),
        })
    }

    /// Puts another expression in the place of each reference.
    pub fn rewrite(&self, new: &impl Fn(&Reference) -> Self) -> Self {
        checkpoint();
        let all = |exprs: &[Self]| exprs.iter().map(|expr| expr.rewrite(new)).collect();
        match self {
            Self::Reference(reference) => new(reference),
            Self::Template(parts) => Self::Template(all(parts)),
            Self::List(items) => Self::List(all(items)),
            Self::Map(map) => Self::Map(map.iter().map(|(key, it)| (key.clone(), it.rewrite(new))).collect()),
            Self::Literal(_) | Self::Spelled { .. } => self.clone(),
        }
    }
}
