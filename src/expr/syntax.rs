//! Values as a file writes them, with references still in them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::allowance::checkpoint;
use crate::lang::{Folder, Needs, Node, Type};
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
    Formula(#[serde(serialize_with = "revealed")] Box<Formula>),
    /// An input of a formula that was not there when the plan was made, and why. It stays so in the apply.
    Missing(String),
}

/// An expression of the language that is more than a reference, with all that evaluating it takes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Formula {
    pub node: Node,
    /// References, or the values that they have come to.
    #[serde(serialize_with = "revealed")]
    pub inputs: Vec<Expr>,
    /// The files that it may read. None if they are not at hand.
    pub folder: Option<Folder>,
    /// The types that providers give to the inputs, by their places.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<(usize, Type)>,
}

/// The types follow from the inputs, and are at hand only while a provider answers.
impl PartialEq for Formula {
    fn eq(&self, other: &Self) -> bool {
        self.node == other.node && self.inputs == other.inputs && self.folder == other.folder
    }
}

holds_secrets!(Expr, Formula);

pub trait Scope {
    /// The value referred to, which may be unknown, or else why there is none.
    fn lookup(&self, reference: &Reference) -> Result<Value, String>;
}

impl<F: Fn(&Reference) -> Result<Value, String>> Scope for F {
    fn lookup(&self, reference: &Reference) -> Result<Value, String> {
        self(reference)
    }
}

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
    /// Any part of a resource whose instances are not known yet. It is always unknown.
    Pending(ResourceId),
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
            Self::Output { resource, .. } | Self::Setting { resource, .. } | Self::Pending(resource) => {
                Some(resource)
            }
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
            Self::Output { resource, path } => {
                return write!(f, "{}.{}", resource.reference(), Path::of(["outputs"]).join(path));
            }
            Self::Setting { resource, path } => {
                return write!(f, "{}.{}", resource.reference(), Path::of(["settings"]).join(path));
            }
            Self::Pending(resource) => return f.write_str(&resource.reference()),
            Self::Var(path) => Path::of(["vars"]).join(path),
            Self::Secret { name, key } => Path::of(["secrets", name, key]),
            Self::Provided(provided) => provided.path(),
            Self::EnvironmentName => Path::of(["environment", "name"]),
            Self::EnvironmentNamespace => Path::of(["environment", "namespace"]),
        };
        path.fmt(f)
    }
}

impl From<Node> for Expr {
    fn from(written: Node) -> Self {
        Self::Formula(Box::new(Formula::written(written)))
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

    /// Calls `visit` with each reference, formula and literal, and the path of the value that holds it.
    pub fn walk<'a>(&'a self, path: &Path, visit: &mut impl FnMut(&Path, &'a Self)) {
        checkpoint();
        match self {
            Self::Template(parts) => parts.iter().for_each(|part| part.walk(path, visit)),
            Self::List(items) => {
                items.iter().enumerate().for_each(|(index, it)| it.walk(&path.child(index), visit))
            }
            Self::Map(map) => map.iter().for_each(|(key, it)| it.walk(&path.child(key.as_str()), visit)),
            Self::Formula(formula) => {
                visit(path, self);
                formula.inputs.iter().for_each(|input| input.walk(path, visit));
            }
            Self::Literal(_) | Self::Spelled { .. } | Self::Reference(_) | Self::Missing(_) => {
                visit(path, self)
            }
        }
    }

    /// Every reference, with the path of the value that holds it.
    pub fn references(&self) -> Vec<(Path, &Reference)> {
        let mut found = Vec::new();
        self.walk(&Path::default(), &mut |path, expr| {
            if let Self::Reference(reference) = expr {
                found.push((path.clone(), reference));
            }
        });
        found
    }

    pub fn formulas(&self) -> Vec<(Path, &Formula)> {
        let mut found = Vec::new();
        self.walk(&Path::default(), &mut |path, expr| {
            if let Self::Formula(formula) = expr {
                found.push((path.clone(), &**formula));
            }
        });
        found
    }

    /// Whether it is more than a written value.
    pub fn is_computed(&self) -> bool {
        !self.references().is_empty() || !self.formulas().is_empty()
    }

    /// Whether some of it can be worked out only during an apply, once it is bound.
    pub fn is_open(&self) -> bool {
        let is_impure =
            |(_, formula): &(Path, &Formula)| formula.node.call_needing(Needs::TheMoment).is_some();
        !self.references().is_empty() || self.formulas().iter().any(is_impure)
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
        self.map_leaves(&mut |leaf| match leaf {
            Self::Formula(formula) => Self::Formula(Box::new(formula.bind(scope))),
            Self::Reference(reference) => match scope.lookup(reference) {
                Ok(value) if value.is_known() => Self::Literal(value),
                _ => leaf.clone(),
            },
            _ => leaf.clone(),
        })
    }

    /// Puts another expression in the place of each reference.
    pub fn rewrite(&self, new: &impl Fn(&Reference) -> Self) -> Self {
        self.map_leaves(&mut |leaf| match leaf {
            Self::Formula(formula) => {
                Self::Formula(Box::new(formula.with_inputs(|input| input.rewrite(new))))
            }
            Self::Reference(reference) => new(reference),
            _ => leaf.clone(),
        })
    }

    /// The same lists, maps and templates, with other expressions in them.
    pub fn map_leaves(&self, new: &mut impl FnMut(&Self) -> Self) -> Self {
        checkpoint();
        let mut all = |exprs: &[Self]| exprs.iter().map(|expr| expr.map_leaves(new)).collect();
        match self {
            Self::Template(parts) => Self::Template(all(parts)),
            Self::List(items) => Self::List(all(items)),
            Self::Map(map) => {
                Self::Map(map.iter().map(|(key, it)| (key.clone(), it.map_leaves(new))).collect())
            }
            leaf => new(leaf),
        }
    }
}

impl Formula {
    /// As a file writes it: its names are still variables.
    pub fn written(node: Node) -> Self {
        Self { node, inputs: Vec::new(), folder: None, types: Vec::new() }
    }

    pub fn with_inputs(&self, new: impl FnMut(&Expr) -> Expr) -> Self {
        Self {
            node: self.node.clone(),
            inputs: self.inputs.iter().map(new).collect(),
            folder: self.folder.clone(),
            types: self.types.clone(),
        }
    }

    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        self.inputs.iter().filter_map(|input| if let Expr::Reference(it) = input { Some(it) } else { None })
    }

    /// What `try` has caught in the plan, it catches in the apply too.
    pub fn bind(&self, scope: &impl Scope) -> Self {
        self.with_inputs(|input| match input {
            Expr::Reference(reference) => match scope.lookup(reference) {
                Ok(value) if value.is_known() => Expr::Literal(value),
                Ok(_) => input.clone(),
                Err(why) => Expr::Missing(why),
            },
            _ => input.clone(),
        })
    }
}
