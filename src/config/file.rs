//! A file with each instance as an entry of its own, as it is planned.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::check::Check;
use super::declarations::Selector;
use super::diagnostic::{Diagnostic, folded};
use super::graph;
use super::places::Places;
use super::states::{Adoption, Estate};
use crate::allowance::checkpoint;
use crate::expr::{Condition, Conditions, Expr, Formula, Reference, type_of};
use crate::model::{EnvironmentId, Graph, Lifecycle, Problem, Requirement, ResourceId, TypeName, digest};
use crate::value::{Path, Revealed, Shape, Value, revealed};

pub const LONGEST_CHAIN: usize = 32;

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
    /// The validations and the outputs' preconditions that only a plan can judge, each with its path.
    pub assertions: Vec<(Path, Condition)>,
    /// The places of the moves and imports that modules have, by the ids that `handovers` has them under.
    pub move_paths: BTreeMap<ResourceId, Path>,
    pub import_paths: BTreeMap<ResourceId, Path>,
    /// The calls of modules whose sources are not at hand, as without a cluster.
    pub unfetched: BTreeSet<ResourceId>,
    /// The entries of `observe`.
    pub estates: BTreeMap<ResourceId, Estate>,
    pub adoptions: Vec<Adoption>,
    /// Those of all modules, if the file has `adoptions`.
    pub(super) moves: BTreeMap<ResourceId, (Path, ResourceId)>,
    /// Only with `Given::wants_all`: the outputs of the Terraform modules that it calls itself, and the settings of
    /// each `terraform_data`. A state has these with their types.
    pub typed: BTreeMap<(ResourceId, String), TypedFormula>,
    pub notes: BTreeSet<String>,
    pub errors: Vec<Diagnostic>,
    pub(super) digest: String,
    /// Kept instead of positions, which are needed only for errors.
    pub(super) text: Arc<str>,
    /// None unless it calls modules.
    pub(super) places: Option<Arc<Places>>,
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
    /// None for an entry of the Environment's own file.
    #[serde(skip)]
    pub requirement: Option<Arc<Requirement>>,
    #[serde(skip)]
    pub conditions: Conditions,
    /// The resources whose changes a data source waits for, if those are not all that it depends on.
    #[serde(skip)]
    pub reads_after: Option<BTreeSet<ResourceId>>,
}

#[derive(Clone, Debug)]
pub struct Config {
    /// None if it is unknown without a cluster, or a module leaves it to the provider's source.
    pub provisioner: Option<String>,
    pub settings: Expr,
    pub path: Path,
    /// It is a module's `provider` block, which may repeat the Provisioner's own settings.
    pub is_a_block: bool,
    /// The `namespace/name` of that block's provider.
    pub source: Option<String>,
    /// If no entry picks it, it still has the credentials for deleting those that did.
    pub is_used: bool,
}

#[derive(Clone, Debug)]
pub struct TypedFormula {
    pub formula: Formula,
    /// What an output declares. Terraform goes by that, and not by the marks of its value.
    pub is_sensitive: Option<bool>,
}

impl Resource {
    pub fn new(type_name: TypeName, settings: Expr) -> Self {
        Self {
            type_name,
            settings,
            depends_on: BTreeSet::new(),
            lifecycle: Lifecycle::default(),
            triggers: None,
            ready_when: None,
            provisioner: None,
            config_name: None,
            requirement: None,
            conditions: Conditions::default(),
            reads_after: None,
        }
    }

    pub fn is_written_in_terraform(&self) -> bool {
        self.requirement.as_ref().is_some_and(|it| it.provider.is_some())
    }

    /// If not, a recorded resource keeps the provider settings that it has.
    pub fn picks_its_config(&self) -> bool {
        self.provisioner.is_some() || self.is_written_in_terraform()
    }

    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        self.triggers
            .iter()
            .chain([&self.settings])
            .chain(self.conditions.exprs())
            .flat_map(Expr::references)
            .map(|(_, it)| it)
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
            let all = it.triggers.iter().chain(&it.ready_when).chain(it.conditions.exprs());
            all.map(|expr| (id.path().child("lifecycle"), expr))
        });
        let assertions =
            self.assertions.iter().flat_map(|(path, it)| it.exprs().map(|expr| (path.clone(), expr)));
        let imports = self
            .import_paths
            .iter()
            .filter_map(|(id, path)| Some((path.clone(), &self.handovers.imports.get(id)?.1)));
        let checks = self
            .checks
            .iter()
            .flat_map(|(name, it)| it.exprs().map(|expr| (Path::of(["checks", name]), expr)));
        let outputs = self.outputs.iter().map(|(name, expr)| (output_path(name), expr));
        let configs = self.configs.values().filter(|it| it.is_used).map(|it| (it.path.clone(), &it.settings));
        settings.chain(triggers).chain(checks).chain(outputs).chain(configs).chain(assertions).chain(imports)
    }

    /// This file with the types of the providers' values in its formulas. `outputs_of` gives those of an entry.
    pub fn with_types<'s>(mut self, outputs_of: impl Fn(&ResourceId) -> Option<&'s Shape>) -> Self {
        let typed = |formula: &Formula| {
            let types = formula.inputs.iter().enumerate().filter_map(|(place, input)| match input {
                Expr::Reference(Reference::Output { resource, path }) => {
                    Some((place, type_of(outputs_of(resource)?.at(path))?))
                }
                _ => None,
            });
            Formula { types: types.collect(), ..formula.clone() }
        };
        let expr = |expr: &Expr| {
            expr.map_leaves(&mut |leaf| match leaf {
                Expr::Formula(formula) => Expr::Formula(Box::new(typed(formula))),
                _ => leaf.clone(),
            })
        };
        let mut conditions: Vec<_> = self.assertions.iter_mut().map(|(_, it)| it).collect();
        let mut exprs: Vec<_> = self.outputs.values_mut().collect();
        for entry in self.resources.values_mut().chain(self.data.values_mut()) {
            exprs.extend(entry.triggers.iter_mut().chain([&mut entry.settings]));
            conditions.extend(entry.conditions.before.iter_mut().chain(&mut entry.conditions.after));
        }
        exprs.extend(self.configs.values_mut().map(|it| &mut it.settings));
        exprs.extend(self.handovers.imports.values_mut().map(|(_, id)| id));
        exprs.extend(conditions.into_iter().flat_map(|it| [&mut it.holds, &mut it.message]));
        exprs.into_iter().for_each(|it| *it = expr(it));
        self.checks.values_mut().for_each(|check| *check = check.map(expr));
        for formula in self.selectors.values_mut().chain(self.typed.values_mut().map(|it| &mut it.formula)) {
            *formula = typed(formula);
        }
        self
    }

    pub fn calls_modules(&self) -> bool {
        self.places.is_some()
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
        ids.filter_map(|id| self.pending_around(id)).next()
    }

    /// The pending resource or module that `id` would be an instance or a part of.
    pub fn pending_around(&self, id: &ResourceId) -> Option<&ResourceId> {
        id.enclosing().find_map(|it| self.pending.get_key_value(it)).map(|(id, _)| id)
    }

    pub fn move_path(&self, from: &ResourceId) -> Path {
        let index = self.handovers.moved.get(from).map_or(0, |(index, _)| *index);
        self.move_paths.get(from).cloned().unwrap_or_else(|| Path::of(["moved"]).child(index))
    }

    pub fn import_path(&self, to: &ResourceId) -> Path {
        let index = self.handovers.imports.get(to).map_or(0, |(index, _)| *index);
        self.import_paths.get(to).cloned().unwrap_or_else(|| Path::of(["imports"]).child(index).child("id"))
    }

    pub fn protects(&self, id: &ResourceId) -> bool {
        self.resources.get(id).is_some_and(|it| it.lifecycle.prevent_destroy)
            || self.protected_instances.contains(id)
    }

    /// The file's own errors together with `problems`, whose paths start at the top of the file.
    pub fn diagnose(&self, problems: Vec<Problem>) -> Vec<Diagnostic> {
        let mut all = self.errors.clone();
        if !problems.is_empty() {
            let places = self.places.clone().unwrap_or_else(|| Arc::new(Places::of_one(&self.text)));
            let located = places.locate(&problems).into_iter();
            all.extend(folded(located.zip(problems.into_iter().map(|it| it.instance))));
        }
        all.sort();
        all.dedup();
        all
    }
}

/// Where all `moves` together take `id`, and the first of them. One whose ids both have no key moves each instance,
/// and one of a module moves all within.
pub fn destination<'m, T>(
    moves: &'m BTreeMap<ResourceId, (T, ResourceId)>,
    id: &ResourceId,
) -> Option<(&'m T, ResourceId)> {
    let (taken, id) = route(moves, id);
    Some((taken.first()?.1, id))
}

/// The moves that `id` takes, and where it ends.
pub fn route<'m, T>(
    moves: &'m BTreeMap<ResourceId, (T, ResourceId)>,
    id: &ResourceId,
) -> (Vec<(&'m ResourceId, &'m T)>, ResourceId) {
    let mut taken: Vec<(&ResourceId, &T)> = Vec::new();
    let mut id = id.clone();
    while taken.len() < LONGEST_CHAIN {
        let starts: Vec<_> = id.enclosing().collect();
        let next = starts.into_iter().rev().find_map(|start| {
            let (from, (place, to)) = moves.get_key_value(start)?;
            let rest = &id[start.len()..];
            let fits =
                !(rest.starts_with('[') && to.is_instance()) && taken.iter().all(|(it, _)| *it != from);
            fits.then(|| (from, place, ResourceId::verbatim(&format!("{to}{rest}"))))
        });
        let Some((from, place, new)) = next else { break };
        taken.push((from, place));
        id = new;
    }
    (taken, id)
}

pub fn settings_path(id: &ResourceId) -> Path {
    id.path().child("settings")
}

pub fn output_path(name: &str) -> Path {
    Path::of(["outputs", name])
}
