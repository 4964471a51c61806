//! What a file declares besides its entries, all of which is gone once it is expanded.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::expr::Expr;
use crate::lang::{Constraint, Node};
use crate::model::ResourceId;
use crate::value::revealed;

#[derive(Debug, Default, Serialize)]
pub struct Declarations {
    /// None if the file takes any vars.
    pub vars: Option<BTreeMap<String, Var>>,
    #[serde(serialize_with = "revealed")]
    pub locals: BTreeMap<ResourceId, Expr>,
    pub entries: BTreeMap<ResourceId, Declared>,
    pub environments: BTreeMap<ResourceId, Location>,
    pub provisioners: BTreeMap<String, Configured>,
}

/// Where another Environment is. Left out, it has the name that the file calls it by, and the same namespace.
#[derive(Debug, Serialize)]
pub struct Location {
    #[serde(serialize_with = "revealed")]
    pub name: Option<Expr>,
    #[serde(serialize_with = "revealed")]
    pub namespace: Option<Expr>,
}

/// A Provisioner with provider settings of the file's own.
#[derive(Debug, Serialize)]
pub struct Configured {
    #[serde(serialize_with = "revealed")]
    pub provisioner: Expr,
    #[serde(serialize_with = "revealed")]
    pub config: Expr,
}

impl Declarations {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let entries = self.entries.values().flat_map(Declared::exprs);
        let locations = self.environments.values().flat_map(|it| it.name.iter().chain(&it.namespace));
        let provisioners = self.provisioners.values().flat_map(|it| [&it.provisioner, &it.config]);
        self.locals.values().chain(entries).chain(locations).chain(provisioners)
    }
}

#[derive(Debug, Serialize)]
pub struct Var {
    pub written_type: Option<Node>,
    #[serde(skip)]
    pub constraint: Constraint,
    /// Without one it has to be given.
    #[serde(serialize_with = "revealed")]
    pub default: Option<Expr>,
}

/// Of a resource or a data entry.
#[derive(Debug, Default, Serialize)]
pub struct Declared {
    /// As `depends-on` has them.
    pub depends_on: BTreeSet<ResourceId>,
    #[serde(serialize_with = "revealed")]
    pub enabled: Option<Expr>,
    #[serde(serialize_with = "revealed")]
    pub for_each: Option<Expr>,
    #[serde(serialize_with = "revealed")]
    pub provisioner: Option<Expr>,
    /// Only where it is an expression.
    #[serde(serialize_with = "revealed")]
    pub prevent_destroy: Option<Expr>,
}

/// The two keys that say which instances an entry has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selector {
    Enabled,
    ForEach,
}

impl Selector {
    pub fn key(self) -> &'static str {
        match self {
            Self::Enabled => "enabled",
            Self::ForEach => "for-each",
        }
    }
}

impl Declared {
    /// Whether it is always there, and once.
    pub fn is_single(&self) -> bool {
        self.enabled.is_none() && self.for_each.is_none()
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.enabled.iter().chain(&self.for_each).chain(&self.provisioner).chain(&self.prevent_destroy)
    }
}
