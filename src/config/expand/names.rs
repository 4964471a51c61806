//! What the names in an expression stand for.

use std::collections::BTreeMap;

use crate::config::template;
use crate::expr::{Expr, Reference};
use crate::lang::{Kind, Name, Names, Node};
use crate::model::{EnvironmentId, ResourceId};
use crate::value::text::{hint, mention};
use crate::value::{Path, Value};

const PENDING: &str = "pending";
const UNKNOWN: &str = "unknown";

pub struct Meanings {
    pub vars: Node,
    environment: Node,
    /// Of the locals and entries that are expanded by now.
    pub declared: BTreeMap<ResourceId, Node>,
    /// These two are of the instance that is being expanded.
    pub each: Option<Node>,
    pub itself: Option<Node>,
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

/// One resource or data entry.
pub fn instance(id: &ResourceId) -> Node {
    let parts: &[&str] = if id.is_data() { &["outputs"] } else { &["outputs", "settings"] };
    fields(parts.iter().map(|part| (*part, external(["resources", id, part]))))
}

/// What an external value of this module's making refers to.
pub fn input(path: &Path) -> Result<Expr, String> {
    let id = || ResourceId::verbatim(path.key(1).unwrap_or_default());
    let rest = || path.iter().skip(3).cloned().collect();
    Ok(Expr::Reference(match (path.key(0), path.key(2)) {
        (Some("resources"), Some("outputs")) => Reference::Output { resource: id(), path: rest() },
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
        Self { vars: unknown(), environment, declared: BTreeMap::new(), each: None, itself: None }
    }

    /// For an expression from outside the file, whose names the parser has not checked.
    pub fn check(&self, path: &Path) -> Result<(), String> {
        let root = path.key(0).unwrap_or_default();
        let declared = self.declared.keys().map(ResourceId::path).filter(|it| it.key(0) == Some(root));
        let names: Vec<_> = declared.filter_map(|it| Some(it.key(1)?.to_owned())).collect();
        match (root, path.key(1).unwrap_or_default()) {
            ("resources" | "data" | "locals", name) if !names.iter().any(|it| it == name) => Err(format!(
                "{root} has no {}{}",
                mention(name),
                hint(name, names.iter().map(String::as_str))
            )),
            _ => Ok(()),
        }
    }
}

impl Names for Meanings {
    fn meaning(&self, name: &str, key: Option<&Name>) -> Option<(Node, bool)> {
        let id = match name {
            "vars" => return Some((self.vars.clone(), false)),
            "environment" => return Some((self.environment.clone(), false)),
            "each" => return Some((self.each.clone()?, false)),
            "self" => return Some((self.itself.clone()?, false)),
            "secrets" => return Some((external(["secrets"]), false)),
            "environments" => return Some((instance(&ResourceId::of_environment(key?).ok()?), true)),
            "resources" => key?.to_string(),
            "data" | "locals" => format!("{name}.{}", key?),
            _ => return None,
        };
        Some((self.declared.get(id.as_str()).cloned().unwrap_or_else(unknown), true))
    }
}
