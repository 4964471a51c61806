//! The references in a module's expressions. Each becomes one variable, whose name is the id of what it means.

use std::collections::BTreeSet;

use super::{MAX_ERRORS, Reader};
use crate::config::module::var_id;
use crate::expr::Expr;
use crate::lang::{self, For, Kind, Name, Node, SPLAT_ITEM, Value};
use crate::model::ResourceId;
use crate::value::text::{hint, mention};

/// What the block that is being read gives a meaning.
#[derive(Clone, Copy, Default)]
pub struct Context {
    /// `count` or `each`.
    pub repetition: Option<&'static str>,
    pub has_self: bool,
}

pub fn as_written(id: &str) -> String {
    match id.split_once('.') {
        Some(("vars", name)) => format!("var.{name}"),
        Some(("locals", name)) => format!("local.{name}"),
        _ => id.to_owned(),
    }
}

/// The variable that a row of keys starts with, and those keys.
pub fn traversal(node: &Node) -> Option<(&Name, Vec<&Node>)> {
    match node.kind() {
        Kind::Variable(root) => Some((root, Vec::new())),
        Kind::Index(collection, key) => {
            let (root, mut keys) = traversal(collection)?;
            keys.push(key);
            Some((root, keys))
        }
        _ => None,
    }
}

/// Terraform 0.11 wrote references in quotes, which still works where only a reference can stand.
pub fn unquoted(node: &Node) -> Node {
    let parsed = node.as_constant().and_then(|it| lang::parse(it.as_text()?).ok());
    parsed.map_or_else(|| node.clone(), |it| it.moved(&|_| node.at()))
}

impl Reader<'_> {
    pub(super) fn expr(&mut self, written: &Node) -> Expr {
        self.node(written).into()
    }

    /// As in Terraform, a call is an error only where it is evaluated.
    pub(super) fn node(&mut self, node: &Node) -> Node {
        if node.variables().is_empty() {
            return node.clone();
        }
        if let Some(reference) = self.reference(node) {
            return reference;
        }
        let kind = match node.kind() {
            Kind::For(each) => {
                let collection = self.node(&each.collection);
                let outer = self.bound.len();
                self.bound.extend(each.names().map(|name| (name.clone(), None)));
                let key = each.key.as_ref().map(|it| self.node(it));
                let condition = each.condition.as_ref().map(|it| self.node(it));
                let value = self.node(&each.value);
                self.bound.truncate(outer);
                Kind::For(Box::new(For { collection, key, value, condition, ..For::clone(each) }))
            }
            other => other.map(|child| self.node(child)),
        };
        Node::new(kind, node.at())
    }

    /// None unless `node` is exactly a reference, without further keys.
    fn reference(&mut self, node: &Node) -> Option<Node> {
        let (root, keys) = traversal(node)?;
        let bound = self.bound.iter().rfind(|(name, _)| name == root);
        let length = match &**root {
            _ if bound.is_some() => 0,
            SPLAT_ITEM | "count" | "each" | "self" => 0,
            "data" | "ephemeral" | "resource" => 2,
            _ => 1,
        };
        if keys.len() > length {
            return None;
        }
        if let Some((_, meaning)) = bound {
            return Some(meaning.clone().unwrap_or_else(|| node.clone()));
        }
        let mut start = node;
        while let Kind::Index(collection, _) = start.kind() {
            start = collection;
        }
        let names: Vec<_> = keys.iter().map_while(|key| Some(&**key.as_constant()?.as_text()?)).collect();
        let kind = self.meaning(root, &names).unwrap_or_else(|why| {
            // Terraform looks at the content of a dynamic block only once it has an element.
            if self.bound.iter().any(|(_, meaning)| meaning.is_some()) {
                return Kind::Fail(Node::constant(why.as_str(), start.at()));
            }
            self.error(start.at(), why);
            Kind::Constant(Value::NULL)
        });
        Some(Node::new(kind, start.at()))
    }

    fn meaning(&self, root: &Name, names: &[&str]) -> Result<Kind, String> {
        let id = match (&**root, names) {
            (SPLAT_ITEM, _) => return Ok(Kind::Variable(root.clone())),
            ("self", _) if self.context.has_self => return Ok(Kind::Variable(root.clone())),
            ("self", _) => return Err("only a postcondition has `self`".into()),
            ("count" | "each", _) if self.context.repetition == Some(root) => {
                return Ok(Kind::Variable("each".into()));
            }
            ("count", _) => return Err("only a block with count has `count`".into()),
            ("each", _) => return Err("only a block with for_each has `each`".into()),
            ("path", [name @ ("module" | "root" | "cwd")]) => {
                return Ok(Kind::Variable(format!("path.{name}").into()));
            }
            ("terraform" | "tofu", ["workspace"]) => return Ok(Kind::Constant("default".into())),
            ("terraform" | "tofu", ["applying"]) => {
                return Err("a provider is not started anew for an apply, so this has no value; give the Provisioner a login for both".into());
            }
            ("var", [name]) => var_id(name),
            ("local", [name]) => ResourceId::of_local(name),
            ("resource", [_, _]) => ResourceId::verbatim(&names.join(".")),
            (_, [_, ..]) => ResourceId::verbatim(&format!("{root}.{}", names.join("."))),
            (_, []) => {
                return Err(format!("{} is no reference; a text stands in double quotes", mention(root)));
            }
        };
        if self.declared.contains(&id) {
            return Ok(Kind::Variable((*id).into()));
        }
        let written = as_written(&id);
        let others: Vec<_> = self
            .declared
            .iter()
            .filter(|_| self.errors.len() < MAX_ERRORS / 10)
            .map(|it| as_written(it))
            .collect();
        Err(format!(
            "this module has no {}{}",
            mention(&written),
            hint(&written, others.iter().map(String::as_str))
        ))
    }

    /// The items of a list that is written out.
    pub(super) fn items(&mut self, list: Option<&Node>) -> Vec<Node> {
        match list.map(|it| (it.kind(), it.at())) {
            Some((Kind::Tuple(items), _)) => return items.iter().map(unquoted).collect(),
            Some((_, at)) => self.error(at, "this must be a list that is written out"),
            None => {}
        }
        Vec::new()
    }

    /// The ids in a `depends_on`, as [`crate::config::module::Module::named_in`] has them.
    pub(super) fn depends_on(&mut self, list: Option<&Node>) -> BTreeSet<ResourceId> {
        let mut ids = BTreeSet::new();
        for item in self.items(list) {
            let errors = self.errors.len();
            match traversal(&self.node(&item)) {
                Some((id, _)) if id.contains('.') => _ = ids.insert(ResourceId::verbatim(id)),
                _ if self.errors.len() > errors => {}
                _ => self.error(item.at(), "depends_on takes references, such as aws_vpc.this"),
            }
        }
        ids
    }
}
