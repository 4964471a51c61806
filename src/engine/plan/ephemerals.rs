//! Ephemeral resources. To a plan their values are unknown, and the apply opens them.
//!
//! So they may go only where nothing keeps them: into write-only settings, other ephemeral resources and preconditions.

use super::{Draft, Planner};
use crate::expr::{Conditions, Expr, Reference};
use crate::model::{Problem, ResourceId};
use crate::record::Ephemeral;
use crate::value::{Path, PathStep};

fn ephemerals_in(expr: &Expr) -> impl Iterator<Item = (Path, &ResourceId)> {
    let references = expr.references().into_iter();
    references.filter_map(|(path, it)| Some((path, it.resource().filter(|id| id.is_ephemeral())?)))
}

impl<'a> Planner<'a> {
    pub(super) fn note_ephemeral(&mut self, Draft { id, served, .. }: &Draft<'a>) {
        let entry = &self.file.data[*id];
        let ephemeral = Ephemeral {
            id: (*id).clone(),
            binding: served.binding.clone(),
            config: entry.settings.bind(&self.scope),
            conditions: self.open_conditions(&entry.conditions),
        };
        self.ephemerals.insert(id, ephemeral);
    }

    /// Each comes after those that it refers to.
    pub(super) fn ephemerals_for(&self, config: &Expr, conditions: &Conditions) -> Vec<Ephemeral> {
        if self.ephemerals.is_empty() {
            return Vec::new();
        }
        let named = conditions.exprs().chain([config]).flat_map(ephemerals_in).map(|(_, id)| id);
        let needed = self.file.through_data(named);
        let in_order = self.file.levels.iter().flatten().filter(|id| needed.contains(id));
        in_order.filter_map(|id| self.ephemerals.get(id).cloned()).collect()
    }

    pub(super) fn refuse_stored_ephemerals(&mut self) {
        let file = self.file;
        if !file.data.keys().any(ResourceId::is_ephemeral) {
            return;
        }
        let mut found = Vec::new();
        for (id, entry) in file.entries().filter(|(id, _)| !id.is_ephemeral()) {
            let Some(served) = self.serving.served(id) else { continue };
            let is_write_only =
                |path: &Path| {
                    let keys: Vec<_> = path
                        .iter()
                        .filter_map(|it| if let PathStep::Key(key) = it { Some(&**key) } else { None })
                        .collect();
                    served.schema.write_only.iter().any(|names| {
                        keys.len() >= names.len() && names.iter().zip(&keys).all(|(a, b)| a == b)
                    })
                };
            let settings = ephemerals_in(&entry.settings).filter(|(path, _)| !is_write_only(path));
            found.extend(settings.map(|(path, it)| (crate::config::settings_path(id).join(&path), it)));
            let others = entry.triggers.iter().chain(entry.conditions.after.iter().flat_map(|it| it.exprs()));
            found.extend(others.flat_map(ephemerals_in).map(|(_, it)| (id.path().child("lifecycle"), it)));
        }
        let outputs = file.outputs.iter().map(|(name, expr)| (crate::config::output_path(name), expr));
        let configs = file.configs.values().filter(|it| it.is_used).map(|it| (it.path.clone(), &it.settings));
        found.extend(
            outputs
                .chain(configs)
                .flat_map(|(path, expr)| ephemerals_in(expr).map(move |(_, it)| (path.clone(), it))),
        );
        for ((id, selector), formula) in &file.selectors {
            let named = formula.references().filter_map(Reference::resource).filter(|it| it.is_ephemeral());
            found.extend(named.map(|it| (id.path().child(selector.key()), it)));
        }
        let problems = found.into_iter().take(20).map(|(path, id)| {
            Problem::new(path, format!("the record would keep this, and {id} is ephemeral; it can go only into a write-only setting, so use a data source here"))
        });
        self.resolver.problems.extend(problems);
    }
}
