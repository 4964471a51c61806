//! joomiz.yaml: from text to resources, references and their graph.

mod diagnostic;
mod graph;
mod inputs;
mod manifest;
mod parse;
mod template;
#[cfg(test)]
mod tests;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Expr, Graph, Problem, Reference, ResourceId, TypeName, digest};
use crate::value::{Path, Value};

pub use diagnostic::Diagnostic;
pub use inputs::{Inputs, part_of};
pub use manifest::Source;
pub use template::embedded;

pub const MAX_BYTES: usize = 1 << 20;
const MAX_RESOURCES: usize = 5000;
const MAX_SECRETS: usize = 500;

/// As much of a file as could be read. Nothing may be applied from one with `errors`.
#[derive(Debug, Default)]
pub struct File {
    pub resources: BTreeMap<ResourceId, Resource>,
    pub outputs: BTreeMap<String, Expr>,
    /// The resources in groups, each of which depends only on earlier groups.
    pub levels: Vec<Vec<ResourceId>>,
    /// The names of the Secrets that the file refers to.
    pub secrets: BTreeSet<String>,
    pub errors: Vec<Diagnostic>,
    digest: String,
    /// Kept instead of positions, which are needed only for errors.
    text: String,
}

#[derive(Debug, serde::Serialize)]
pub struct Resource {
    pub type_name: TypeName,
    pub settings: Expr,
    /// From `depends-on` and from references.
    pub depends_on: BTreeSet<ResourceId>,
}

impl File {
    pub fn parse(text: &str) -> Self {
        let mut file = match yaml::read(text) {
            Ok((root, errors)) => parse::file(&root, errors),
            Err(error) => Self::refused(error),
        };
        file.digest = digest(&(&file.resources, &file.outputs));
        file.text = text.to_owned();
        file
    }

    /// A file of which nothing could be read.
    pub fn refused(error: Diagnostic) -> Self {
        Self { errors: vec![error], ..Self::default() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Names the content of the file and its vars. Comments and layout don't move it.
    pub fn revision(&self, vars: &Value) -> String {
        digest(&(&self.digest, vars.entries()))[..12].to_owned()
    }

    pub fn graph(&self) -> Graph {
        let edges = |(id, resource): (&ResourceId, &Resource)| (id.clone(), resource.depends_on.clone());
        self.resources.iter().map(edges).collect()
    }

    /// Every reference, with the path in the file of the value that holds it.
    pub fn references(&self) -> impl Iterator<Item = (Path, &Reference)> {
        let settings = (self.resources.iter()).map(|(id, r)| (settings_path(id), &r.settings));
        let outputs = (self.outputs.iter()).map(|(name, expr)| (output_path(name), expr));
        settings.chain(outputs).flat_map(|(parent, expr)| {
            (expr.references().into_iter()).map(move |(path, reference)| (parent.join(&path), reference))
        })
    }

    /// The file's own errors together with `problems`, whose paths start at the top of the file.
    pub fn diagnose(&self, problems: Vec<Problem>) -> Vec<Diagnostic> {
        let mut all = self.errors.clone();
        if !problems.is_empty()
            && let Ok((root, _)) = yaml::read(&self.text)
        {
            all.extend(
                problems.into_iter().map(|problem| {
                    Diagnostic::at(root.locate(&problem.path, problem.in_key), problem.message)
                }),
            );
        }
        all.sort();
        all.dedup();
        all
    }
}

pub fn settings_path(id: &ResourceId) -> Path {
    Path::of(["resources", id, "settings"])
}

pub fn output_path(name: &str) -> Path {
    Path::of(["outputs", name])
}
