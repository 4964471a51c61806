//! What the names in an expression stand for.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::config::module::var_id;
use crate::config::template;
use crate::expr::{Expr, Reference};
use crate::lang::{Kind, Name, Names, Node, Within};
use crate::model::{EnvironmentId, ResourceId};
use crate::value::text::{hint, mention};
use crate::value::{Path, Value};

const PENDING: &str = "pending";
const UNKNOWN: &str = "unknown";
/// An entry of a Terraform module.
const PROVIDED: &str = "provided";

/// Of one instance of a module.
pub struct Meanings {
    /// Only the Environment's own file has all its vars at once. A module's are among `declared`.
    pub vars: Option<Node>,
    environment: Node,
    /// Of the vars, locals, entries and calls that are expanded by now.
    pub declared: BTreeMap<ResourceId, Node>,
    /// These two are of the instance that is being expanded.
    pub each: Option<Node>,
    pub itself: Option<Node>,
    pub within: Option<Arc<Within>>,
}

fn external<const N: usize>(keys: [&str; N]) -> Node {
    Node::new(Kind::External(Path::of(keys)), 0)
}

/// What is not at hand, or has an error.
pub fn unknown() -> Node {
    external([UNKNOWN])
}

pub fn pending(id: &ResourceId) -> Node {
    external([PENDING, id])
}

pub fn fields<K: Into<Name>>(fields: impl IntoIterator<Item = (K, Node)>) -> Node {
    let fields: BTreeMap<Name, Node> = fields.into_iter().map(|(key, node)| (key.into(), node)).collect();
    let constants = fields.iter().map(|(key, node)| Some((key.clone(), node.as_constant()?.clone())));
    match constants.collect() {
        Some(constants) => Node::constant(crate::lang::Value::object(constants), 0),
        None => Node::new(Kind::Fields(fields), 0),
    }
}

/// One resource or data entry of a joomiz.yaml.
pub fn instance(id: &ResourceId) -> Node {
    let parts: &[&str] = if id.is_data() { &["outputs"] } else { &["outputs", "settings"] };
    fields(parts.iter().map(|part| (*part, external(["resources", id, part]))))
}

/// One of a Terraform module, which is its attributes.
pub fn attributes(id: &ResourceId) -> Node {
    external([PROVIDED, id, "outputs"])
}

/// The entry whose value this external one is a part of.
pub fn entry_behind(path: &Path) -> Option<ResourceId> {
    path.key(1).filter(|_| path.key(0) == Some(PROVIDED)).map(ResourceId::verbatim)
}

/// What an external value of this module's making refers to.
pub fn input(path: &Path) -> Result<Expr, String> {
    let id = || ResourceId::verbatim(path.key(1).unwrap_or_default());
    let rest = || path.iter().skip(3).cloned().collect();
    Ok(Expr::Reference(match (path.key(0), path.key(2)) {
        (Some("resources" | PROVIDED), Some("outputs")) => Reference::Output { resource: id(), path: rest() },
        (Some("resources"), _) => Reference::Setting { resource: id(), path: rest() },
        (Some(PENDING), _) => Reference::Pending(id()),
        (Some("secrets"), None) => {
            return Err("the name and the key of a Secret must be known without reading anything".to_owned());
        }
        (Some("secrets"), _) => template::reference(path)?,
        _ => return Ok(Expr::Literal(Value::Unknown)),
    }))
}

impl Meanings {
    pub fn new(environment: Option<&EnvironmentId>) -> Self {
        let known = |it: &EnvironmentId| {
            fields(
                [("name", &it.name), ("namespace", &it.namespace)]
                    .map(|(key, it)| (key, Node::constant(&**it, 0))),
            )
        };
        let environment = environment.map_or_else(unknown, known);
        Self { vars: None, environment, declared: BTreeMap::new(), each: None, itself: None, within: None }
    }

    /// For an expression from outside the file, whose names the parser has not checked.
    pub fn check(&self, path: &Path) -> Result<(), String> {
        let root = path.key(0).unwrap_or_default();
        let declared = self.declared.keys().map(ResourceId::path).filter(|it| it.key(0) == Some(root));
        let names: Vec<_> = declared.filter_map(|it| Some(it.key(1)?.to_owned())).collect();
        match (root, path.key(1).unwrap_or_default()) {
            ("resources" | "data" | "locals" | "modules", name) if !names.iter().any(|it| it == name) => Err(
                format!("{root} has no {}{}", mention(name), hint(name, names.iter().map(String::as_str))),
            ),
            _ => Ok(()),
        }
    }

    fn inputs(&self, key: Option<&Name>) -> (Node, bool) {
        if let Some(var) = key.and_then(|key| self.declared.get(&var_id(key))) {
            return (var.clone(), true);
        }
        let all = self.declared.iter().filter_map(|(id, it)| Some((id.strip_prefix("vars.")?, it.clone())));
        (fields(all), false)
    }
}

impl Names for Meanings {
    fn meaning(&self, name: &str, key: Option<&Name>) -> Option<(Node, bool)> {
        let declared = |id: &str| self.declared.get(id).cloned().unwrap_or_else(unknown);
        let id = match name {
            // A reference of a Terraform module is one name.
            _ if name.contains('.') => return Some((declared(name), false)),
            "vars" => return Some(self.vars.clone().map_or_else(|| self.inputs(key), |all| (all, false))),
            "environment" => return Some((self.environment.clone(), false)),
            "each" => return Some((self.each.clone()?, false)),
            "self" => return Some((self.itself.clone()?, false)),
            "secrets" => return Some((external(["secrets"]), false)),
            "environments" => return Some((instance(&ResourceId::of_environment(key?).ok()?), true)),
            "resources" => key?.to_string(),
            "modules" => ResourceId::of_module(key?).to_string(),
            "data" | "locals" => format!("{name}.{}", key?),
            _ => return None,
        };
        Some((declared(&id), true))
    }

    /// Below an attribute, only its type tells a null from a key that is missing.
    fn reaches_into(&self, path: &Path) -> bool {
        match path.key(0) {
            Some(PROVIDED) => path.len() == 3,
            Some("secrets") if self.within.is_some() => path.len() < 3,
            _ => true,
        }
    }

    fn within(&self) -> Option<&Arc<Within>> {
        self.within.as_ref()
    }
}
