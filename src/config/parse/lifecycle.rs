//! A resource's `lifecycle`.

use std::collections::BTreeMap;

use super::Parser;
use crate::config::template;
use crate::config::yaml::Node;
use crate::expr::{Expr, Formula};
use crate::lang;
use crate::model::Lifecycle;
use crate::value::{Path, Value};

pub const MOST_IGNORED: usize = 100;

/// A lifecycle's `prevent-destroy`, if that is an expression.
pub fn computed_protection(lifecycle: &Node) -> Option<&Node> {
    lifecycle
        .get("prevent-destroy")
        .filter(|it| it.text().is_some_and(|text| text.starts_with(template::OPEN)))
}

impl Parser<'_> {
    /// The lifecycle, and the references under `replace-triggered-by` if there are any.
    pub(super) fn lifecycle(&mut self, resource: &Node) -> (Lifecycle, Option<Expr>) {
        let entries = self.section(resource, "lifecycle");
        self.check_keys(
            entries,
            &[
                "prevent-destroy",
                "ignore-changes",
                "create-before-destroy",
                "replace-triggered-by",
                "ready-when",
            ],
        );
        let Some(node) = resource.get("lifecycle") else { return Default::default() };
        let lifecycle = Lifecycle {
            prevent_destroy: computed_protection(node).is_none()
                && self.switch(node, "prevent-destroy").unwrap_or(false),
            create_before_destroy: self.switch(node, "create-before-destroy").unwrap_or(false),
            ignore_changes: self.ignored(node.get("ignore-changes")),
        };
        (lifecycle, self.triggers(node.get("replace-triggered-by")))
    }

    pub(super) fn ready_when(&mut self, node: &Node) -> Expr {
        let text = node.text().unwrap_or_default();
        // Only an expression can stand here, so it needs no brackets.
        let read = match text.trim_start().starts_with(template::OPEN) {
            true => template::scalar(text, false),
            false => lang::parse(text).map(|node| Expr::Formula(Box::new(Formula::written(node)))),
        };
        self.has_self = true;
        let expr = self.checked(node, read);
        self.has_self = false;
        expr
    }

    fn ignored(&mut self, node: Option<&Node>) -> Vec<Path> {
        const RULE: &str =
            "ignore-changes must be `all`, or a list of settings such as [parameters.work_mem]";
        if node.and_then(Node::text) == Some("all") {
            return vec![Path::default()];
        }
        let items = self.items(node, RULE);
        if let Some(item) = items.get(MOST_IGNORED) {
            self.error(item.position, format!("ignore-changes may name up to {MOST_IGNORED} settings"));
        }
        let paths = items.iter().take(MOST_IGNORED).filter_map(|item| match item.text() {
            Some("all") if items.len() == 1 => Some(Path::default()),
            text => text.unwrap_or_default().parse().map_err(|error| self.error(item.position, error)).ok(),
        });
        paths.collect()
    }

    fn triggers(&mut self, node: Option<&Node>) -> Option<Expr> {
        const RULE: &str =
            "replace-triggered-by must be a list of references, such as [resources.key.outputs.id]";
        let mut triggers = BTreeMap::new();
        for item in self.items(node, RULE) {
            // Only a reference can stand here, so it needs no brackets.
            let text = item.text().unwrap_or_default();
            let read = match text.parse().map(|path| template::reference(&path)) {
                Ok(Ok(reference)) => Ok(Expr::Reference(reference)),
                _ if text.contains(template::OPEN) => template::scalar(text, false),
                _ => lang::parse(text).map(|node| Expr::Formula(Box::new(Formula::written(node)))),
            };
            match self.checked(item, read.map_err(|error| lang::Error::new(error.at, RULE))) {
                Expr::Reference(reference) => {
                    _ = triggers.insert(reference.to_string(), Expr::Reference(reference))
                }
                Expr::Formula(formula) if !formula.node.variables().is_empty() => {
                    triggers.insert(text.to_owned(), Expr::Formula(formula));
                }
                Expr::Literal(Value::Unknown) => {}
                _ => self.error(item.position, RULE),
            }
        }
        if triggers.is_empty() { None } else { Some(Expr::Map(triggers)) }
    }
}
