//! One module as it is written, in either language, and what each of its parts names.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::declarations::Declarations;
use super::file::File;
use super::places::Layout;
use crate::expr::{Condition, Expr, Reference};
use crate::lang::{Kind, Node};
use crate::model::ResourceId;

/// It has nothing of an Environment in it, so all that call it share it.
#[derive(Debug, Default)]
pub struct Module {
    pub written: Arc<File>,
    pub declarations: Declarations,
    pub layout: Arc<Layout>,
}

/// What one part of a module names. The ids are those of [`Module::named_in`].
#[derive(Default)]
pub struct Uses {
    pub values: BTreeSet<ResourceId>,
    /// From `depends_on`.
    pub after: BTreeSet<ResourceId>,
}

pub fn var_id(name: &str) -> ResourceId {
    ResourceId::verbatim(&format!("vars.{name}"))
}

pub fn output_id(name: &str) -> ResourceId {
    ResourceId::verbatim(&format!("outputs.{name}"))
}

/// What the instances of a call are found under.
pub fn instances_id(call: &str) -> ResourceId {
    ResourceId::of_module(&format!("{call} (instances)"))
}

impl Module {
    pub fn is_terraform(&self) -> bool {
        self.declarations.terraform.is_some()
    }

    /// The entries that `expr` names, and `locals.x`, `vars.x` and `module.m.outputs.x`. Where it uses all vars or
    /// all outputs, that is `vars` or `module.m`.
    pub fn named_in(&self, expr: &Expr) -> BTreeSet<ResourceId> {
        let referred = expr.references().into_iter().filter_map(|(_, reference)| match reference {
            Reference::Var(path) => path.key(0).map(var_id),
            other => other.resource().cloned(),
        });
        let uses = expr.formulas().into_iter().flat_map(|(_, formula)| formula.node.uses());
        referred.chain(uses.filter_map(|(variable, keys)| self.named_by(variable, &keys))).collect()
    }

    /// `keys` are written after the variable.
    pub fn named_by(&self, variable: &Node, keys: &[&Node]) -> Option<ResourceId> {
        let Kind::Variable(root) = variable.kind() else { return None };
        let key = |place: usize| Some(&**keys.get(place)?.as_constant()?.as_text()?);
        // `place` is that of the output's name, in a call that has no instances.
        let of_call = |name: &str, place: usize| {
            let place = place + usize::from(self.declarations.calls.get(name)?.declared.is_repeated());
            let all = ResourceId::of_module(name);
            Some(
                key(place).map_or_else(|| all.clone(), |output| output_id(output).within(&format!("{all}."))),
            )
        };
        match (&**root, root.strip_prefix("module.")) {
            (_, Some(name)) => of_call(name, 0),
            _ if self.is_terraform() => root.contains('.').then(|| ResourceId::verbatim(root)),
            ("modules", _) => of_call(key(0)?, 2),
            ("vars", _) => Some(key(0).map_or_else(|| ResourceId::verbatim("vars"), var_id)),
            ("resources", _) => key(0).map(ResourceId::verbatim),
            ("data" | "locals", _) => Some(ResourceId::verbatim(&format!("{root}.{}", key(0)?))),
            _ => None,
        }
    }

    fn uses_of<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>, after: &BTreeSet<ResourceId>) -> Uses {
        let values = exprs.into_iter().flat_map(|expr| self.named_in(expr)).collect();
        Uses { values, after: after.iter().map(ResourceId::block).collect() }
    }

    /// For its locals, entries and outputs, and for the instances and the inputs of its calls.
    pub fn uses(&self) -> BTreeMap<ResourceId, Uses> {
        let Declarations { locals, entries, calls, terraform, .. } = &self.declarations;
        let none = &BTreeSet::new();
        let mut all = BTreeMap::new();
        all.extend(locals.iter().map(|(id, expr)| (id.clone(), self.uses_of([expr], none))));
        for (id, entry) in self.written.entries() {
            let Some(declared) = entries.get(id) else { continue };
            let own = entry.triggers.iter().chain(&entry.ready_when).chain([&entry.settings]);
            let exprs = own.chain(entry.conditions.exprs()).chain(declared.exprs());
            all.insert(id.clone(), self.uses_of(exprs, &declared.depends_on));
        }
        for (name, expr) in &self.written.outputs {
            let output = terraform.as_ref().and_then(|it| it.outputs.get(name));
            all.insert(output_id(name), self.uses_of([expr], output.map_or(none, |it| &it.depends_on)));
        }
        for (name, call) in calls {
            all.insert(instances_id(name), self.uses_of(call.exprs(), &call.declared.depends_on));
            let within = format!("{}.", ResourceId::of_module(name));
            all.extend(
                call.inputs.iter().map(|(var, it)| (var_id(var).within(&within), self.uses_of([it], none))),
            );
        }
        all
    }

    /// Each with the var or the output that it is about.
    pub fn assertions(&self) -> impl Iterator<Item = (ResourceId, &Condition)> {
        let vars = self.declarations.vars.iter().flatten();
        let outputs = self.declarations.terraform.iter().flat_map(|it| &it.outputs);
        let validations =
            vars.flat_map(|(name, var)| var.rules.validations.iter().map(|it| (var_id(name), it)));
        validations
            .chain(outputs.flat_map(|(name, it)| it.preconditions.iter().map(|it| (output_id(name), it))))
    }

    /// What nothing else can name, so that it is expanded last.
    pub fn last_exprs(&self) -> impl Iterator<Item = &Expr> {
        let Declarations { provisioners, terraform, .. } = &self.declarations;
        let checks = self.written.checks.values().flat_map(|it| it.exprs());
        let configs = provisioners.values().flat_map(|it| [&it.provisioner, &it.config]);
        let blocks = terraform.iter().flat_map(|it| it.providers.values());
        let imports = terraform.iter().flat_map(|it| &it.imports).flat_map(|import| {
            import.to.iter().flat_map(|(_, key)| key).chain(&import.for_each).chain([&import.id])
        });
        (checks.chain(configs).chain(imports))
            .chain(blocks.flat_map(|it| it.for_each.iter().chain([&it.config])))
            .chain(self.written.handovers.imports.values().map(|(_, id)| id))
            .chain(self.assertions().flat_map(|(_, it)| it.exprs()))
    }

    /// The names of the providers that it declares or uses, without aliases.
    pub fn provider_names(&self) -> impl Iterator<Item = &str> {
        let declared =
            self.declarations.terraform.iter().flat_map(|it| it.required.keys().chain(it.providers.keys()));
        let used = self.declarations.entries.values().filter_map(|it| Some(&it.provider.as_ref()?.name));
        declared.chain(used).filter_map(|name| name.split('.').next())
    }
}
