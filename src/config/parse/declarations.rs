//! The sections `vars`, `locals`, `environments` and `provisioners`.

use std::collections::BTreeMap;

use super::Parser;
use crate::config::MAX_PROVISIONERS;
use crate::config::declarations::{Configured, Location, Var};
use crate::config::yaml::{Entry, Node};
use crate::expr::Expr;
use crate::lang::{self, Constraint};
use crate::model::ResourceId;
use crate::value::text::{is_name, mention};

impl Parser<'_> {
    pub(super) fn vars(&mut self, root: &Node) -> Option<BTreeMap<String, Var>> {
        root.get("vars")?;
        Some(self.section(root, "vars").iter().map(|(name, entry)| (name.clone(), self.var(entry))).collect())
    }

    fn var(&mut self, entry: &Entry) -> Var {
        let node = &*entry.value;
        if let Some(entries) = self.entries(node, "a var, with its `type` or its `default`,") {
            self.check_keys(entries, &["type", "default", "description"]);
        }
        let typed = node.get("type").and_then(|written| {
            let read = lang::parse(written.text().unwrap_or_default())
                .and_then(|tree| Ok((Constraint::read(&tree, &mut self.evaluator)?, tree)));
            read.map_err(|error| self.errors_within(written, [error])).ok()
        });
        let default = node.get("default").map(|written| match self.expr(written) {
            default if default.is_computed() => {
                self.error(written.position, "a default is a plain value; a local can compute one");
                Expr::Literal(Default::default())
            }
            default => default,
        });
        let (constraint, written_type) = typed.unzip();
        Var {
            written_type,
            constraint: constraint.unwrap_or_else(Constraint::any),
            default,
            rules: Default::default(),
        }
    }

    pub(super) fn locals(&mut self, root: &Node) -> BTreeMap<ResourceId, Expr> {
        let mut locals = BTreeMap::new();
        for (name, entry) in self.section(root, "locals") {
            if is_name(name) {
                locals.insert(ResourceId::of_local(name), self.expr(&entry.value));
            } else {
                self.error(
                    entry.key_position,
                    format!("invalid name {}: use a-z, A-Z, 0-9, - and _", mention(name)),
                );
            }
        }
        locals
    }

    pub(super) fn locations(&mut self, root: &Node) -> BTreeMap<ResourceId, Location> {
        let mut locations = BTreeMap::new();
        for (name, entry) in self.section(root, "environments") {
            if let Err(why) = self.check_is_own_file() {
                self.error(entry.key_position, why);
            }
            let node = &*entry.value;
            if let Some(entries) = self.entries(node, "an Environment, with its `name` or its `namespace`,") {
                self.check_keys(entries, &["name", "namespace"]);
            }
            let id = ResourceId::of_environment(name).map_err(|error| self.error(entry.key_position, error));
            let [name, namespace] = ["name", "namespace"].map(|key| node.get(key).map(|it| self.expr(it)));
            locations.extend(id.ok().map(|id| (id, Location { name, namespace })));
        }
        locations
    }

    pub(super) fn provisioners(&mut self, root: &Node) -> BTreeMap<String, Configured> {
        let mut all = BTreeMap::new();
        for (name, entry) in self.section(root, "provisioners") {
            let node = &*entry.value;
            if all.len() == MAX_PROVISIONERS {
                self.error(
                    entry.key_position,
                    format!("a file may have up to {MAX_PROVISIONERS} provisioners"),
                );
                break;
            }
            if let Err(error) = ResourceId::named(name) {
                self.error(entry.key_position, error);
            }
            if let Some(entries) = self.entries(node, "a provisioner, with `use` and `config`,") {
                self.check_keys(entries, &["use", "config"]);
            }
            let config = self.settings(node, "config");
            match node.get("use").filter(|it| !it.is_null()).map(|it| self.expr(it)) {
                Some(provisioner) => _ = all.insert(name.clone(), Configured { provisioner, config }),
                None => self.error(entry.key_position, "this needs `use`, with the name of a Provisioner"),
            }
        }
        all
    }
}
