//! Checks, and the conditions of Terraform modules. One that needs nothing to be read is judged here.

use super::Expander;
use super::dependencies::shared_prefix;
use super::entries::EDGE_WEIGHT;
use crate::expr::{Condition, Conditions, Expr, Reference, Resolver};
use crate::lang::Needs;
use crate::model::{Problem, ResourceId};
use crate::value::{Path, Value};

impl Expander<'_> {
    pub(super) fn checks(&mut self) {
        for (name, written) in &self.module().written.checks {
            let path = self.path_of(["checks", name]);
            let mut check =
                crate::config::Check { explanation: None, ..written.clone() }.map(|it| self.expr(it, &path));
            check.explanation = written.explanation.as_ref().map(|it| self.message(it, &path));
            let prefix = &self.scope().prefix;
            let name = if prefix.is_empty() { name.clone() } else { format!("{prefix}check.{name}") };
            self.file.checks.insert(name, check);
        }
    }

    pub(super) fn conditions(&mut self, written: &Conditions, id: &ResourceId) -> Conditions {
        if written.is_empty() {
            return Conditions::default();
        }
        let path = id.path().child("lifecycle");
        let before = written.before.iter().filter_map(|it| self.condition(it, &path)).collect();
        self.scope_mut().meanings.itself = Some(self.meaning_of(id));
        let after = written.after.iter().filter_map(|it| self.condition(it, &path)).collect();
        self.scope_mut().meanings.itself = None;
        Conditions { before, after }
    }

    /// The validations of the current module's vars, and the preconditions of its outputs.
    pub(super) fn assertions(&mut self) {
        for (name, written) in self.module().assertions() {
            let id = self.id_of(&name);
            let Some(condition) = self.condition(written, &id.path()) else { continue };
            let prefix = self.scope().prefix.clone();
            self.open_assertions.entry(id.block()).or_default().push((prefix, condition.clone()));
            self.file.assertions.push((id.path(), condition));
        }
    }

    /// What only an apply can tell is judged before each entry that uses the var or the output.
    pub(super) fn guard_entries(&mut self) {
        if self.open_assertions.is_empty() {
            return;
        }
        let ids: Vec<_> = self.file.entries().map(|(id, _)| id.clone()).collect();
        for id in ids {
            let asserted = self.order.behind.get(&id.block()).into_iter().flat_map(|it| &it.asserted);
            let guards = asserted.flat_map(|block| {
                let shared = shared_prefix(&id, block);
                let all = self.open_assertions.get(block).into_iter().flatten();
                all.filter(move |(prefix, _)| prefix.starts_with(shared)).map(|(_, it)| it.clone())
            });
            let guards: Vec<_> = guards.collect();
            let formulas = guards.iter().flat_map(Condition::exprs).flat_map(Expr::formulas);
            let weight = formulas.map(|(_, it)| it.node.weight() + EDGE_WEIGHT * it.inputs.len()).sum();
            if self.file.pending.contains_key(&id) || !self.take_room(weight, &id.path()) {
                continue;
            }
            let Some(entry) = self.file.resources.get_mut(&id).or(self.file.data.get_mut(&id)) else {
                continue;
            };
            let references = guards.iter().flat_map(Condition::exprs).flat_map(Expr::references);
            entry.depends_on.extend(references.filter_map(|(_, it)| it.resource().cloned()));
            entry.conditions.before.extend(guards);
        }
    }

    /// None once it is judged.
    fn condition(&mut self, written: &Condition, path: &Path) -> Option<Condition> {
        let node = self.local(&written.holds, path);
        if node.as_constant().is_some_and(|it| it.as_bool() == Some(true)) {
            return None;
        }
        let formula = self.formula(&node, path);
        let is_open =
            formula.references().next().is_some() || formula.node.call_needing(Needs::TheMoment).is_some();
        let condition = Condition {
            holds: Expr::Formula(Box::new(formula)),
            message: self.message(&written.message, path),
            title: written.title.clone(),
        };
        if is_open {
            return Some(condition);
        }
        let mut resolver = Resolver::with_evaluator(std::mem::take(&mut self.evaluator));
        let verdict = condition.check(&mut resolver, &|_: &Reference| Ok(Value::Unknown));
        self.evaluator = resolver.evaluator;
        if let Err(why) = verdict {
            let offset = written.holds.formulas().first().map(|(_, it)| it.node.at());
            self.refuse(Problem { offset, ..Problem::new(path.clone(), why) });
        }
        None
    }

    /// Its errors don't count, since it may make sense only where its condition fails.
    fn message(&mut self, written: &Expr, path: &Path) -> Expr {
        let node = self.simplified(written, path);
        self.take_room(node.weight(), path);
        Expr::Formula(Box::new(self.formula(&node, path)))
    }
}
