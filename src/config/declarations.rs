//! What a file declares besides its entries, all of which is gone once it is expanded.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::expr::{Condition, Expr};
use crate::lang::{Constraint, Node};
use crate::model::{BUILT_IN, RequiredProvider, ResourceId};
use crate::tfstate::Pattern;
use crate::value::{Path, Value, revealed};

#[derive(Debug, Default, Serialize)]
pub struct Declarations {
    /// None if the file takes any vars.
    pub vars: Option<BTreeMap<String, Var>>,
    #[serde(serialize_with = "revealed")]
    pub locals: BTreeMap<ResourceId, Expr>,
    pub entries: BTreeMap<ResourceId, Declared>,
    pub environments: BTreeMap<ResourceId, Location>,
    pub provisioners: BTreeMap<String, Configured>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub calls: BTreeMap<String, Call>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub estates: BTreeMap<ResourceId, WrittenEstate>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub adoptions: Vec<WrittenAdoption>,
    /// None for a joomiz.yaml.
    #[serde(skip)]
    pub terraform: Option<Terraform>,
}

#[derive(Debug, Serialize)]
pub struct WrittenEstate {
    pub state: WrittenLocation,
    #[serde(serialize_with = "revealed")]
    pub provisioners: BTreeMap<String, Expr>,
    pub ignored: Vec<Pattern>,
}

#[derive(Debug, Serialize)]
pub struct WrittenAdoption {
    pub index: usize,
    pub to: ResourceId,
    pub from: Option<ResourceId>,
    pub state: WrittenLocation,
}

#[derive(Debug, Serialize)]
pub enum WrittenLocation {
    Url(#[serde(serialize_with = "revealed")] Expr),
    Secret {
        #[serde(serialize_with = "revealed")]
        name: Expr,
        #[serde(serialize_with = "revealed")]
        key: Expr,
    },
}

impl WrittenAdoption {
    pub fn path(&self) -> Path {
        Path::of(["imports"]).child(self.index)
    }
}

impl WrittenLocation {
    fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::Url(url) => vec![url],
            Self::Secret { name, key } => vec![name, key],
        }
    }
}

/// The call of a module.
#[derive(Debug, Serialize)]
pub struct Call {
    #[serde(serialize_with = "revealed")]
    pub source: Expr,
    #[serde(serialize_with = "revealed")]
    pub version: Option<Expr>,
    #[serde(serialize_with = "revealed")]
    pub inputs: BTreeMap<String, Expr>,
    /// The Provisioner that a joomiz.yaml gives to each of the module's providers.
    #[serde(serialize_with = "revealed")]
    pub provisioners: BTreeMap<String, Expr>,
    /// Likewise, the provider that a Terraform module gives.
    #[serde(skip)]
    pub providers: BTreeMap<String, ProviderName>,
    pub declared: Declared,
}

/// `aws`, `aws.west` or `aws.by_region[each.key]`.
#[derive(Clone, Debug)]
pub struct ProviderName {
    pub name: String,
    pub key: Option<Expr>,
}

/// What only a Terraform module declares.
#[derive(Debug, Default)]
pub struct Terraform {
    /// By the names that the module calls them.
    pub required: BTreeMap<String, RequiredProvider>,
    pub providers: BTreeMap<String, ProviderBlock>,
    pub outputs: BTreeMap<String, Output>,
    /// Each from its old address to its new one.
    pub moves: Vec<(ResourceId, ResourceId)>,
    /// Each with whether it is to be destroyed.
    pub removals: Vec<(ResourceId, bool)>,
    pub imports: Vec<Import>,
    pub backend: Option<Backend>,
    /// What has no effect in Joomiz.
    pub notes: Vec<String>,
}

/// Where Terraform keeps the state of a root module.
#[derive(Clone, Debug)]
pub struct Backend {
    pub kind: String,
    /// Those that are written out.
    pub settings: Value,
}

#[derive(Debug)]
pub struct ProviderBlock {
    pub config: Expr,
    pub for_each: Option<Expr>,
}

#[derive(Debug, Default)]
pub struct Output {
    pub is_sensitive: bool,
    pub depends_on: BTreeSet<ResourceId>,
    pub preconditions: Vec<Condition>,
    pub deprecation: Option<String>,
}

#[derive(Debug)]
pub struct Import {
    /// The steps of the address, each with its key.
    pub to: Vec<(String, Option<Expr>)>,
    pub id: Expr,
    pub for_each: Option<Expr>,
}

impl Terraform {
    /// `name` may have an alias. A provider that is not declared is HashiCorp's, as in Terraform.
    pub fn requirement(&self, name: &str) -> RequiredProvider {
        let name = name.split('.').next().unwrap_or(name);
        let source = if name == "terraform" { BUILT_IN.to_owned() } else { format!("hashicorp/{name}") };
        self.required.get(name).cloned().unwrap_or(RequiredProvider { source, versions: Default::default() })
    }
}

impl Call {
    /// All but the inputs.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let keys = self.providers.values().flat_map(|it| &it.key);
        let own = self.version.iter().chain([&self.source]).chain(self.provisioners.values());
        own.chain(keys).chain(self.declared.exprs())
    }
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
        let calls = self.calls.values().flat_map(|it| it.exprs().chain(it.inputs.values()));
        let estates = self.estates.values().flat_map(|it| it.provisioners.values().chain(it.state.exprs()));
        let states = estates.chain(self.adoptions.iter().flat_map(|it| it.state.exprs()));
        self.locals.values().chain(entries).chain(locations).chain(provisioners).chain(calls).chain(states)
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
    #[serde(skip)]
    pub rules: VarRules,
}

/// What only a Terraform module says of a variable.
#[derive(Debug, Default)]
pub struct VarRules {
    /// If not, a null counts as left out.
    pub is_nullable: bool,
    pub is_sensitive: bool,
    pub validations: Vec<Condition>,
    pub deprecation: Option<String>,
}

/// Of a resource, a data entry or a call.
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
    /// These three are only in a Terraform module.
    #[serde(skip)]
    pub count: Option<Expr>,
    #[serde(skip)]
    pub provider: Option<ProviderName>,
    /// Why Joomiz won't run it. That counts only if it has an instance, since modules make such parts optional.
    #[serde(skip)]
    pub refusal: Option<crate::lang::Error>,
}

/// The keys that say which instances an entry has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selector {
    Enabled,
    ForEach,
    Count,
}

impl Selector {
    pub fn key(self) -> &'static str {
        match self {
            Self::Enabled => "enabled",
            Self::ForEach => "for-each",
            Self::Count => "count",
        }
    }
}

impl Declared {
    /// Whether it is always there, and once.
    pub fn is_single(&self) -> bool {
        self.enabled.is_none() && !self.is_repeated()
    }

    pub fn is_repeated(&self) -> bool {
        self.for_each.is_some() || self.count.is_some()
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let selectors = self.enabled.iter().chain(&self.for_each).chain(&self.count);
        let key = self.provider.iter().flat_map(|it| &it.key);
        selectors.chain(&self.provisioner).chain(&self.prevent_destroy).chain(key)
    }
}
