//! A file with each instance as an entry of its own, as it is planned.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::check::Check;
use super::declarations::Selector;
use super::diagnostic::{Diagnostic, Position, folded};
use super::{graph, yaml};
use crate::allowance::checkpoint;
use crate::expr::{Expr, Formula, Reference};
use crate::model::{EnvironmentId, Graph, Lifecycle, Problem, ResourceId, TypeName, digest};
use crate::value::{Path, Revealed, Value, revealed};

/// As much of a file as could be read. Nothing may be applied from one with `errors`.
#[derive(Clone, Debug, Default)]
pub struct File {
    pub resources: BTreeMap<ResourceId, Resource>,
    pub data: BTreeMap<ResourceId, Resource>,
    pub checks: BTreeMap<String, Check>,
    pub handovers: Handovers,
    pub outputs: BTreeMap<String, Expr>,
    /// The resources and data entries in groups, each of which depends only on earlier groups.
    pub levels: Vec<Vec<ResourceId>>,
    /// The names of the Secrets that the file refers to.
    pub secrets: BTreeSet<String>,
    /// The other Environments that it refers to. None for one whose name is unknown without a cluster.
    pub environments: BTreeMap<ResourceId, Option<EnvironmentId>>,
    /// The entries of `provisioners`.
    pub configs: BTreeMap<String, Config>,
    /// The `for-each` and `enabled` whose values only a plan can tell.
    pub selectors: BTreeMap<(ResourceId, Selector), Formula>,
    /// The entries that wait for one of those. Each stands for all its instances, and has no settings.
    pub pending: BTreeMap<ResourceId, Selector>,
    /// Recorded instances that the file doesn't have, of resources that it protects.
    pub protected_instances: BTreeSet<ResourceId>,
    pub errors: Vec<Diagnostic>,
    pub(super) digest: String,
    /// Kept instead of positions, which are needed only for errors.
    pub(super) text: Arc<str>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Resource {
    pub type_name: TypeName,
    #[serde(serialize_with = "revealed")]
    pub settings: Expr,
    /// From `depends-on` and from references.
    pub depends_on: BTreeSet<ResourceId>,
    // Skipped when unset, so that files written before this key existed keep their revisions.
    #[serde(skip_serializing_if = "Lifecycle::is_default")]
    pub lifecycle: Lifecycle,
    /// `replace-triggered-by`, as a map from each reference's text to the reference.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "revealed")]
    pub triggers: Option<Expr>,
    /// It refers to nothing but the resource itself.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "revealed")]
    pub ready_when: Option<Expr>,
    /// The Provisioner that the file picks for it.
    #[serde(skip)]
    pub provisioner: Option<String>,
    /// The entry of `provisioners` by which it does, if any.
    #[serde(skip)]
    pub config_name: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Config {
    /// None if it is unknown without a cluster.
    pub provisioner: Option<String>,
    pub settings: Expr,
    /// If no entry picks it, it still has the credentials for deleting those that did.
    pub is_used: bool,
}

impl Resource {
    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        self.triggers.iter().chain([&self.settings]).flat_map(Expr::references).map(|(_, it)| it)
    }
}

/// `imports`, `moved` and `removed`. Each entry knows its place in its list.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Handovers {
    /// By the id that the resource has after all moves.
    #[serde(serialize_with = "revealed")]
    pub imports: BTreeMap<ResourceId, (usize, Expr)>,
    /// Each old id with its last new one.
    pub moved: BTreeMap<ResourceId, (usize, ResourceId)>,
    pub removed: BTreeSet<ResourceId>,
    /// Those that are removed with `destroy: false`.
    pub forgotten: BTreeSet<ResourceId>,
}

impl File {
    /// A file of which nothing could be read.
    pub fn refused(error: Diagnostic) -> Self {
        Self { errors: vec![error], ..Self::default() }
    }

    /// The resources and the data entries.
    pub fn entries(&self) -> impl Iterator<Item = (&ResourceId, &Resource)> {
        self.resources.iter().chain(&self.data)
    }

    pub fn entry(&self, id: &ResourceId) -> Option<&Resource> {
        self.resources.get(id).or_else(|| self.data.get(id))
    }

    /// The provider settings that the file gives to an entry.
    pub fn config_of(&self, entry: &Resource) -> Option<&Expr> {
        Some(&self.configs.get(entry.config_name.as_ref()?)?.settings)
    }

    /// These ids, and for each data entry among them all that it depends on.
    pub fn through_data<'a>(
        &'a self,
        ids: impl IntoIterator<Item = &'a ResourceId>,
    ) -> BTreeSet<&'a ResourceId> {
        let mut found = BTreeSet::new();
        let mut open = Vec::from_iter(ids);
        while let Some(id) = open.pop() {
            checkpoint();
            if found.insert(id) {
                open.extend(self.data.get(id).into_iter().flat_map(|it| &it.depends_on));
            }
        }
        found
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Names the content of the file and its vars. Comments and layout don't move it.
    pub fn revision(&self, vars: &Value) -> String {
        digest(&(&self.digest, Revealed(&BTreeMap::from_iter(vars.entries()))))[..12].to_owned()
    }

    pub fn graph(&self) -> Graph {
        let edges = |(id, resource): (&ResourceId, &Resource)| (id.clone(), resource.depends_on.clone());
        self.entries().map(edges).collect()
    }

    /// This file with `implied` dependencies too, except those that would close a cycle. Its revision stays.
    pub fn with_dependencies(&self, mut implied: Graph) -> Self {
        let mut file = self.clone();
        loop {
            for (id, resource) in &mut file.resources {
                let written = &self.resources[id].depends_on;
                resource.depends_on =
                    written.iter().chain(implied.get(id).into_iter().flatten()).cloned().collect();
            }
            let (levels, cycles) = graph::levels(&file.graph());
            let mut has_dropped = false;
            for id in cycles.iter().flatten() {
                has_dropped |= implied.remove(id).is_some();
            }
            if !has_dropped {
                return Self { levels, ..file };
            }
        }
    }

    /// The settings, lifecycles, checks, outputs and configs, each with its path in the file.
    pub fn exprs(&self) -> impl Iterator<Item = (Path, &Expr)> {
        let settings = self.entries().map(|(id, it)| (settings_path(id), &it.settings));
        let triggers = self.entries().flat_map(|(id, it)| {
            it.triggers.iter().chain(&it.ready_when).map(|expr| (id.path().child("lifecycle"), expr))
        });
        let checks = self
            .checks
            .iter()
            .flat_map(|(name, it)| it.exprs().map(|expr| (Path::of(["checks", name]), expr)));
        let outputs = self.outputs.iter().map(|(name, expr)| (output_path(name), expr));
        let configs = self
            .configs
            .iter()
            .filter(|(_, it)| it.is_used)
            .map(|(name, it)| (config_path(name), &it.settings));
        settings.chain(triggers).chain(checks).chain(outputs).chain(configs)
    }

    /// Every reference, with the path in the file of the value that holds it.
    pub fn references(&self) -> impl Iterator<Item = (Path, &Reference)> {
        let in_selectors = self.selectors.iter().flat_map(|((id, selector), formula)| {
            formula.references().map(|reference| (id.path().child(selector.key()), reference))
        });
        let others = self.exprs().flat_map(|(parent, expr)| {
            (expr.references().into_iter()).map(move |(path, reference)| (parent.join(&path), reference))
        });
        others.chain(in_selectors)
    }

    /// Every formula, likewise.
    pub fn formulas(&self) -> impl Iterator<Item = (Path, &Formula)> {
        let selectors =
            self.selectors.iter().map(|((id, selector), it)| (id.path().child(selector.key()), it));
        let others = self.exprs().flat_map(|(parent, expr)| {
            expr.formulas().into_iter().map(move |(path, formula)| (parent.join(&path), formula))
        });
        others.chain(selectors)
    }

    /// The entry that stands for `id` while its instances are not known, also under the id that it moves to.
    pub fn pending_for(&self, id: &ResourceId) -> Option<&ResourceId> {
        let ids = [id].into_iter().chain(self.handovers.moved.get(id).map(|(_, new)| new));
        ids.filter_map(|id| self.pending.get_key_value(id.name())).map(|(id, _)| id).next()
    }

    pub fn protects(&self, id: &ResourceId) -> bool {
        self.resources.get(id).is_some_and(|it| it.lifecycle.prevent_destroy)
            || self.protected_instances.contains(id)
    }

    /// The file's own errors together with `problems`, whose paths start at the top of the file.
    pub fn diagnose(&self, problems: Vec<Problem>) -> Vec<Diagnostic> {
        let mut all = self.errors.clone();
        if !problems.is_empty() {
            let root = yaml::read(&self.text).ok();
            all.extend(problems.into_iter().map(|Problem { path, message, in_key, offset }| {
                let within = offset.and_then(|offset| Some(Position::START.after(self.text.get(..offset)?)));
                Diagnostic {
                    position: within.or_else(|| Some(root.as_ref()?.0.locate(&path, in_key))),
                    message,
                }
            }));
        }
        all.sort();
        all.dedup();
        folded(all)
    }
}

/// The entry of `moved` for `id`, and its new id. One whose ids both have no key moves each instance.
pub fn destination(
    moved: &BTreeMap<ResourceId, (usize, ResourceId)>,
    id: &ResourceId,
) -> Option<(usize, ResourceId)> {
    let with_all = |id: &ResourceId| {
        let (index, new) = moved.get(id.name()).filter(|(_, new)| id.is_instance() && !new.is_instance())?;
        Some((*index, id.under(new)))
    };
    let (index, new) = moved.get(id).cloned().or_else(|| with_all(id))?;
    Some((index, moved.get(&new).cloned().or_else(|| with_all(&new)).map_or(new, |(_, further)| further)))
}

pub fn settings_path(id: &ResourceId) -> Path {
    id.path().child("settings")
}

pub fn output_path(name: &str) -> Path {
    Path::of(["outputs", name])
}

pub fn config_path(name: &str) -> Path {
    Path::of(["provisioners", name, "config"])
}
