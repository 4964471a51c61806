//! joomiz.yaml: from text to resources, references and their graph.
//!
//! Reading does no I/O, and any text gives a `File`: faults are collected in `File::errors` with their
//! positions. An empty file, or one without `resources`, is an error and never a request to delete
//! everything. Size, nesting and the expansion of aliases are limited. The revision depends on what a
//! file means, not on its comments or layout.

mod check;
mod diagnostic;
mod edit;
mod graph;
mod inputs;
mod manifest;
mod parse;
pub mod pattern;
mod schema;
mod template;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};

use crate::allowance::{self, Crowded, checkpoint};
use crate::expr::{Expr, Reference};
use crate::model::{Graph, Lifecycle, Problem, ResourceId, TypeName, digest};
use crate::value::{Path, Revealed, Value, revealed};

pub use check::{Check, Comparison};
pub use diagnostic::Diagnostic;
pub use edit::{Correction, absorb, escaped};
pub use inputs::{Inputs, part_of};
pub use manifest::Source;
pub use schema::json_schema;
pub use template::embedded;

pub const MAX_BYTES: usize = 1 << 20;
pub const TOO_LARGE: &str = "the file is larger than the limit of 1 MiB; give a part of it, such as its CRDs, an Environment of its own";
const MAX_RESOURCES: usize = 5000;
const MAX_SECRETS: usize = 500;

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
    pub errors: Vec<Diagnostic>,
    digest: String,
    /// Kept instead of positions, which are needed only for errors.
    text: String,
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
    pub fn parse(text: &str) -> Self {
        let mut file = match yaml::read(text) {
            Ok((root, errors)) => parse::file(&root, errors),
            Err(error) => Self::refused(error),
        };
        file.digest = digest(&(&file.resources, Revealed(&file.outputs)));
        if !file.data.is_empty() || !file.checks.is_empty() || file.handovers != Handovers::default() {
            file.digest = digest(&(&file.digest, &file.data, &file.checks, &file.handovers));
        }
        file.text = text.to_owned();
        file
    }

    /// A file of which nothing could be read.
    pub fn refused(error: Diagnostic) -> Self {
        Self { errors: vec![error], ..Self::default() }
    }

    /// Like `parse`, within the job's allowance. Past that, the file is refused.
    pub async fn parse_bounded(text: &str) -> Result<Self, Crowded> {
        allowance::extend(text.len() >> 10);
        let parsed = allowance::bounded(async || Self::parse(text)).await?;
        Ok(parsed
            .unwrap_or_else(|overdraft| Self { text: text.to_owned(), ..Self::refused(overdraft.into()) }))
    }

    /// The resources and the data entries.
    pub fn entries(&self) -> impl Iterator<Item = (&ResourceId, &Resource)> {
        self.resources.iter().chain(&self.data)
    }

    pub fn entry(&self, id: &ResourceId) -> Option<&Resource> {
        self.resources.get(id).or_else(|| self.data.get(id))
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

    /// Every reference, with the path in the file of the value that holds it.
    pub fn references(&self) -> impl Iterator<Item = (Path, &Reference)> {
        let settings = self.entries().map(|(id, it)| (settings_path(id), &it.settings));
        let checks = self
            .checks
            .iter()
            .flat_map(|(name, it)| it.exprs().map(|expr| (Path::of(["checks", name]), expr)));
        let outputs = (self.outputs.iter()).map(|(name, expr)| (output_path(name), expr));
        settings.chain(checks).chain(outputs).flat_map(|(parent, expr)| {
            (expr.references().into_iter()).map(move |(path, reference)| (parent.join(&path), reference))
        })
    }

    /// The file's own errors together with `problems`, whose paths start at the top of the file.
    pub fn diagnose(&self, problems: Vec<Problem>) -> Vec<Diagnostic> {
        let mut all = self.errors.clone();
        if !problems.is_empty() {
            let root = yaml::read(&self.text).ok();
            all.extend(problems.into_iter().map(|Problem { path, message, in_key }| Diagnostic {
                position: root.as_ref().map(|(root, _)| root.locate(&path, in_key)),
                message,
            }));
        }
        all.sort();
        all.dedup();
        all
    }
}

pub fn settings_path(id: &ResourceId) -> Path {
    id.path().child("settings")
}

pub fn output_path(name: &str) -> Path {
    Path::of(["outputs", name])
}

/// The list or map that a text holds as JSON or YAML, if it is one and has no faults.
pub fn structure_of(text: &str) -> Option<Value> {
    let (root, errors) = yaml::read(text).ok()?;
    let value = parse::plain_value(&root);
    if errors.is_empty() && matches!(value, Value::List(_) | Value::Map(_)) { Some(value) } else { None }
}

/// What a text on the command line means: a number, a boolean, a `[list]` or a `{map}` as in YAML, or else itself.
pub fn value_of(text: &str) -> Value {
    let structure = if text.starts_with(['[', '{']) { structure_of(text) } else { None };
    match template::scalar(text, true) {
        // `14.10` would lose its zero as a number.
        Ok(Expr::Spelled { value, .. }) if value.reveal_as_text() == text => value,
        _ => structure.unwrap_or_else(|| text.into()),
    }
}
