//! A candidate file is unreviewed, so it gets a secret only to send it where the Environment does.
//!
//! Planning calls reach real services. A secret that the candidate moves to another resource, type or
//! setting, or beside another address, stays unknown. So does a secret in a formula of the candidate's own, since
//! even whether that fails could spell the secret out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Planner;
use crate::config::{Check, File, Inputs, Resource, Selector, part_of};
use crate::expr::{Expr, Formula, Reference, Resolver, Scope};
use crate::model::{Problem, ResourceId};
use crate::plan::{DataRead, RecordScope};
use crate::provisioner::Served;
use crate::record::Record;
use crate::value::{Path, Value, differences};

/// What the Environment itself declares, and what its data entries have just read.
pub struct Reviewed {
    pub file: Arc<File>,
    pub inputs: Inputs,
    /// The record before the candidate's moves, which has the ids that `file` uses.
    pub record: Record,
    pub data: BTreeMap<ResourceId, DataRead>,
    /// The Preview leaves `spec.provisioners` as they are.
    pub has_same_provisioners: bool,
}

impl Reviewed {
    /// Each resource with each of its references, under the ids that `candidate` gives them.
    pub(super) fn references(&self, candidate: &File) -> BTreeSet<(ResourceId, String)> {
        let moved =
            candidate.handovers.moved.iter().filter(|(old, _)| !candidate.resources.contains_key(*old));
        let new_ids: BTreeMap<_, _> = moved.map(|(old, (_, new))| (old.clone(), new.clone())).collect();
        let all =
            self.file.entries().flat_map(|(id, resource)| resource.references().map(move |it| (id, it)));
        all.map(|(id, it)| (new_ids.get(id).unwrap_or(id).clone(), it.renamed(&new_ids).to_string()))
            .collect()
    }
}

impl Scope for Reviewed {
    fn lookup(&self, reference: &Reference) -> Result<Value, String> {
        match reference {
            Reference::Output { resource, path } if resource.is_environment() => {
                match self.inputs.links.producer(&self.file, resource) {
                    Some((_, Ok(shared))) => part_of(&shared.outputs, path, reference),
                    _ => Ok(Value::Unknown),
                }
            }
            Reference::Output { resource, path } if resource.is_data() => {
                self.data.get(resource).map_or(Ok(Value::Unknown), |it| part_of(&it.outputs, path, reference))
            }
            Reference::Output { .. } | Reference::Setting { .. } => {
                RecordScope(&self.record).lookup(reference)
            }
            _ => self.inputs.lookup(reference),
        }
    }
}

/// `config` with each secret unknown that `own` doesn't have in the same place.
fn only_secrets_of(own: &Value, config: Value) -> Value {
    match config {
        Value::Sensitive(_) if config != *own => Value::Unknown.sensitive(),
        Value::Map(map) => Value::map(map.into_iter().map(|(key, it)| {
            let kept = only_secrets_of(own.field(&key), it);
            (key, kept)
        })),
        Value::List(items) => {
            let owns = own.items().iter().chain(std::iter::repeat(&Value::Null));
            Value::List(owns.zip(items).map(|(own, it)| only_secrets_of(own, it)).collect())
        }
        other => other,
    }
}

impl Planner<'_> {
    /// What the Environment's own file has for `id`, perhaps under an id that the candidate moves.
    pub(super) fn own_entry<'r>(&self, reviewed: &'r Reviewed, id: &ResourceId) -> Option<&'r Resource> {
        [Some(id), self.old_ids.get(id).copied()].into_iter().flatten().find_map(|id| reviewed.file.entry(id))
    }

    fn is_hidden(&self, reference: &Reference) -> bool {
        let id = reference.resource();
        let behind = id.and_then(|id| self.file.entry(id)).into_iter().flat_map(|it| &it.depends_on);
        let value = self.scope.marking(&behind.chain(id).cloned().collect()).lookup(reference);
        value.is_ok_and(|value| value.holds_sensitive() || value.holds_real_text())
    }

    /// In a preview, `formula` without its secrets and real text, unless one of the Environment's `own` is the very same.
    fn vetted_formula<'f>(
        &mut self,
        formula: &Formula,
        own: impl IntoIterator<Item = &'f Formula>,
    ) -> Option<Formula> {
        let reviewed = self.request.reviewed?;
        let is_secret =
            |input: &Expr| matches!(input, Expr::Reference(reference) if self.is_hidden(reference));
        let is_the_same =
            |own: &Formula| own.node == formula.node && own.bind(reviewed) == formula.bind(&self.scope);
        if !formula.inputs.iter().any(is_secret) || own.into_iter().any(is_the_same) {
            return None;
        }
        let withheld = |input: &Expr| {
            if is_secret(input) { Expr::Literal(Value::Unknown.sensitive()) } else { input.clone() }
        };
        let vetted = formula.with_inputs(withheld);
        let note = "in a preview, a secret or real text stays unknown to an expression that the Environment's own file doesn't have in that place";
        self.plan.notes.insert(note.to_owned());
        Some(vetted)
    }

    pub(super) fn with_vetted_formulas<'e>(
        &mut self,
        expr: &Expr,
        own: impl IntoIterator<Item = &'e Expr>,
    ) -> Expr {
        let own: Vec<_> = own.into_iter().flat_map(Expr::formulas).map(|(_, formula)| formula).collect();
        expr.map_leaves(&mut |leaf| match leaf {
            Expr::Formula(formula) => match self.vetted_formula(formula, own.iter().copied()) {
                Some(vetted) => Expr::Formula(Box::new(vetted)),
                None => leaf.clone(),
            },
            _ => leaf.clone(),
        })
    }

    pub(super) fn vetted_output(&mut self, name: &str, expr: &Expr) -> Option<Expr> {
        Some(self.with_vetted_formulas(expr, self.request.reviewed?.file.outputs.get(name)))
    }

    pub(super) fn vetted_config(&mut self, expr: &Expr) -> Option<Expr> {
        Some(
            self.with_vetted_formulas(
                expr,
                self.request.reviewed?.file.configs.values().map(|it| &it.settings),
            ),
        )
    }

    /// One check after another could spell a hidden value out, so only the Environment's own get any.
    pub(super) fn vetted_check(&mut self, name: &str, check: &Check) -> Option<Check> {
        let own = self.request.reviewed?.file.checks.get(name);
        let vetted = |expr: &Expr| {
            let expr = self.with_vetted_formulas(expr, own.into_iter().flat_map(Check::exprs));
            expr.rewrite(&|reference| {
                if own != Some(check) && self.is_hidden(reference) {
                    Expr::Literal(Value::Unknown)
                } else {
                    Expr::Reference(reference.clone())
                }
            })
        };
        Some(check.map(vetted))
    }

    pub(super) fn vetted_selector(
        &mut self,
        key: &(ResourceId, Selector),
        formula: &Formula,
    ) -> Option<Formula> {
        self.vetted_formula(formula, self.request.reviewed?.file.selectors.get(key))
    }

    pub(super) fn refuse_unreviewed_reveals(&mut self) {
        let Some(reviewed) = self.request.reviewed else { return };
        let reveals = |(path, formula): (Path, &Formula)| {
            let calls = formula.node.calls().into_iter();
            calls.filter(|(call, _)| &*call.name == "nonsensitive").map(|(_, at)| (path.clone(), at)).next()
        };
        let own: BTreeSet<_> = reviewed.file.formulas().filter_map(reveals).map(|(path, _)| path).collect();
        let new: BTreeMap<_, _> =
            self.file.formulas().filter_map(reveals).filter(|(path, _)| !own.contains(path)).collect();
        let message =
            "a preview refuses nonsensitive() unless the Environment's own file already has it here";
        let problems = new
            .into_iter()
            .take(20)
            .map(|(path, at)| Problem { offset: Some(at), ..Problem::new(path, message) });
        self.resolver.problems.extend(problems);
    }

    /// In a preview, `config` without the secrets that would go to a new place.
    pub(super) fn confined(&mut self, id: &ResourceId, served: &Served, config: Value) -> Value {
        let Some(reviewed) = self.request.reviewed.filter(|_| config.holds_sensitive()) else {
            return config;
        };
        let own = self.own_entry(reviewed, id);
        // A recorded resource can't change its Provisioner.
        let picked = self.file.entry(id).map(|it| &it.provisioner);
        let has_same_provisioner = reviewed.has_same_provisioners && picked == own.map(|it| &it.provisioner)
            || self
                .record
                .resources
                .get(id)
                .is_some_and(|it| it.intended.provisioner == served.binding.provisioner);
        let config_name = self.file.entry(id).and_then(|it| it.config_name.as_ref());
        let has_same_provisioner =
            has_same_provisioner && own.and_then(|it| it.config_name.as_ref()) == config_name;
        let shape = &served.schema.settings;
        let mut own = match own {
            Some(own) if own.type_name == served.binding.type_name && has_same_provisioner => {
                Resolver::default().resolve(&own.settings, shape, &Path::default(), reviewed).value
            }
            _ => Value::Null,
        };
        let is_redirected = differences(&own, &config, shape).iter().any(|it| {
            let has_text = !it.before.texts().is_empty() || !it.after.texts().is_empty();
            has_text && served.backend.directs_calls(served.binding.type_name.name(), &it.path)
        });
        if is_redirected {
            own = Value::Null;
        }
        let confined = only_secrets_of(&own, config.clone());
        if confined != config {
            self.plan.notes.insert(format!(
                "a secret stays unknown to {id} in a preview, since the candidate could send it to another place \
                 than the Environment's own file does"
            ));
        }
        confined
    }

    /// In a preview, `expr` without the secrets that the Environment doesn't already give to `id`.
    pub(super) fn vetted(&mut self, id: &ResourceId, expr: &Expr) -> Option<Expr> {
        let own = self.own_entry(self.request.reviewed?, id);
        let expr = self.with_vetted_formulas(
            expr,
            own.into_iter().flat_map(|it| it.triggers.iter().chain([&it.settings])),
        );
        let trusted = self.trusted.as_ref()?;
        let is_withheld = |reference: &Reference| {
            !trusted.contains(&(id.clone(), reference.to_string()))
                && self.scope.lookup(reference).is_ok_and(|value| value.holds_sensitive())
        };
        for (_, reference) in expr.references().into_iter().filter(|(_, it)| is_withheld(it)) {
            let note = format!(
                "{reference} stays unknown to {id} in a preview, since the Environment's own file doesn't give it that secret"
            );
            self.plan.notes.insert(note);
        }
        Some(expr.rewrite(&|reference| {
            if is_withheld(reference) {
                Expr::Literal(Value::Unknown.sensitive())
            } else {
                Expr::Reference(reference.clone())
            }
        }))
    }
}
