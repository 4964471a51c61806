//! The values whose change replaces a resource.

use std::collections::BTreeMap;

use super::Expander;
use crate::expr::{Expr, Formula, Reference};
use crate::lang::{self, Kind, Node};
use crate::model::{ResourceId, digest};
use crate::value::{Path, Value};

type Triggers = BTreeMap<String, Expr>;

impl Expander<'_> {
    /// Each that has become a reference is known by that, so that `moved` can rename it.
    pub(super) fn triggers(&mut self, written: &Expr, path: &Path) -> Expr {
        let expanded = self.expr(written, path);
        let Expr::Map(triggers) = expanded else { return expanded };
        let mut named = Triggers::new();
        for (text, expr) in triggers {
            match &expr {
                _ if self.module().is_terraform() => self.add_of_terraform(&mut named, &text, expr),
                Expr::Reference(reference) => _ = named.insert(reference.to_string(), expr),
                _ => _ = named.insert(text, expr),
            }
        }
        Expr::Map(named)
    }

    fn add_of_terraform(&self, all: &mut Triggers, text: &str, expr: Expr) {
        match expr {
            Expr::List(instances) => {
                instances.into_iter().for_each(|it| self.add_of_terraform(all, text, it))
            }
            Expr::Map(instances) => {
                instances.into_values().for_each(|it| self.add_of_terraform(all, text, it))
            }
            Expr::Reference(Reference::Output { resource, path }) if path.is_empty() => {
                self.add_whole(all, &resource);
            }
            Expr::Reference(reference) => _ = all.insert(reference.to_string(), Expr::Reference(reference)),
            Expr::Literal(Value::Null) => {}
            other => _ = all.insert(text.to_owned(), other),
        }
    }

    /// In Terraform, a whole resource is a trigger when it is updated or replaced. Then its settings or its id change,
    /// while other attributes may change at any read.
    fn add_whole(&self, all: &mut Triggers, id: &ResourceId) {
        let settings = Reference::Setting { resource: id.clone(), path: Path::default() };
        match self.file.resources.get(id).filter(|it| !it.lifecycle.ignore_changes.is_empty()) {
            // Another `ignore_changes` makes another trigger, and a new trigger replaces nothing.
            Some(resource) => {
                let ignored = &resource.lifecycle.ignore_changes;
                let rest = unignored(id, &resource.settings, Path::default(), ignored);
                all.extend(rest.map(|it| (format!("{settings} ({})", &digest(ignored)[..6]), it)));
            }
            None => _ = all.insert(settings.to_string(), Expr::Reference(settings)),
        }
        let id = Reference::Output { resource: id.clone(), path: Path::of(["id"]) };
        let attempts = vec![Node::new(Kind::Input(0), 0), Node::constant(lang::Value::NULL, 0)];
        let formula = Formula {
            inputs: vec![Expr::Reference(id.clone())],
            ..Formula::written(Node::call("try", attempts, 0))
        };
        all.insert(id.to_string(), Expr::Formula(Box::new(formula)));
    }
}

/// References to the parts of a resource's settings at `path` that it doesn't ignore.
fn unignored(id: &ResourceId, settings: &Expr, path: Path, ignored: &[Path]) -> Option<Expr> {
    Some(match settings {
        _ if ignored.contains(&path) => return None,
        _ if !ignored.iter().any(|it| it.starts_with(&path)) => {
            Expr::Reference(Reference::Setting { resource: id.clone(), path })
        }
        Expr::Map(map) => {
            let part = |(key, it): (&String, _)| {
                Some((key.clone(), unignored(id, it, path.child(key.as_str()), ignored)?))
            };
            Expr::Map(map.iter().filter_map(part).collect())
        }
        Expr::List(items) => {
            let part = |(index, it): (usize, _)| unignored(id, it, path.child(index), ignored);
            Expr::List(items.iter().enumerate().filter_map(part).collect())
        }
        // The planned attribute has the ignored parts as they are.
        _ => Expr::Reference(Reference::Output { resource: id.clone(), path }),
    })
}
