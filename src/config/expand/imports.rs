//! `imports`, and the `import` blocks of Terraform modules.

use super::Expander;
use crate::config::IMPORT_ID;
use crate::config::declarations::Import;
use crate::config::file::destination;
use crate::expr::Expr;
use crate::lang::Value as Typed;
use crate::model::{Problem, ResourceId};
use crate::value::{Path, Value};

impl Expander<'_> {
    /// Those of the current module. The Environment's own file comes first.
    pub(super) fn imports(&mut self) {
        let module = self.module();
        if self.scope().caller.is_none() {
            self.file.handovers.imports.clear();
        }
        for (to, (index, written)) in &module.written.handovers.imports {
            let path = self.path_of(["imports"]).child(*index);
            let id = self.steady(written, &path.child("id"));
            if id.references().iter().any(|(_, it)| !it.is_plain()) {
                self.refuse(Problem::new(path.child("id"), IMPORT_ID));
                continue;
            }
            let is_disabled = self.scope().expanded.get(&to.declared()).is_none_or(Vec::is_empty);
            self.import(self.id_of(to), *index, id, is_disabled && !to.is_in_a_module());
        }
        for (index, import) in module.declarations.terraform.iter().flat_map(|it| &it.imports).enumerate() {
            let path = self.path_of(["imports"]).child(index);
            let turns = match &import.for_each {
                Some(for_each) => self.known_elements(for_each, &path).into_values().map(Some).collect(),
                None => vec![None],
            };
            for each in turns {
                self.scope_mut().meanings.each = each;
                if let Some(to) = self.target(import, &path) {
                    let id = self.steady(&import.id, &path);
                    self.import(to, index, id, false);
                }
            }
            self.scope_mut().meanings.each = None;
        }
    }

    fn target(&mut self, import: &Import, path: &Path) -> Option<ResourceId> {
        let mut prefix = self.scope().prefix.clone();
        for (name, key) in &import.to {
            let mut step = ResourceId::verbatim(name);
            if let Some(key) = key {
                let keyed = |key: &Typed| match key.as_number() {
                    Some(number) => Some(step.numbered(number.to_string().parse().ok()?)),
                    None => Some(step.instance(key.as_text()?)),
                };
                step = self.known(
                    key,
                    path,
                    "the key of an import must be known without reading anything",
                    keyed,
                )?;
            }
            prefix = format!("{prefix}{step}.");
        }
        let id = ResourceId::verbatim(prefix.trim_end_matches('.'));
        Some(destination(&self.statements.moves, &id).map_or(id, |(_, moved)| moved))
    }

    fn import(&mut self, to: ResourceId, index: usize, id: Expr, is_disabled: bool) {
        let path = self.path_of(["imports"]).child(index);
        let is_wanted = id != Expr::Literal(Value::Null) && id != Expr::Literal("".into());
        let is_open = self.file.pending_around(&to).is_some() || !self.knows_all() && to.is_in_a_module();
        let vouchers = &self.scopes[self.current].placed.vouchers;
        let refusal = match self.file.resources.get_mut(&to) {
            Some(_) if self.file.handovers.imports.contains_key(&to) => format!("{to} is imported twice"),
            Some(resource) => {
                resource
                    .depends_on
                    .extend(id.references().iter().filter_map(|(_, it)| it.resource().cloned()));
                // A caller must not hand just any object to a Provisioner that only the module may use.
                if let Some(requirement) = resource.requirement.as_mut().filter(|_| is_wanted) {
                    std::sync::Arc::make_mut(requirement).sources.retain(|it| vouchers.contains(it));
                }
                if to.is_in_a_module() {
                    self.file.import_paths.insert(to.clone(), path.child("id"));
                }
                self.file.handovers.imports.insert(to, (index, id));
                return;
            }
            None if !is_wanted || is_disabled || is_open => return,
            // A mistyped key would make a second object where one was to be taken over.
            None if to.is_instance() || to.is_in_a_module() => format!("there is no instance {to}"),
            None => format!(r#"{to} has for-each, so name one instance: {to}["key"]"#),
        };
        self.refuse(Problem::new(path.child("to"), refusal));
    }
}
