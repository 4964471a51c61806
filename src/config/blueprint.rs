//! joomiz.yaml as it is written, before any Environment's vars have filled it in.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use super::declarations::{Declarations, Selector};
use super::diagnostic::Diagnostic;
use super::expand::{self, Given};
use super::file::{File, Handovers};
use super::{parse, yaml};
use crate::allowance::{self, Crowded};
use crate::expr::{Expr, Reference};
use crate::lang::{self, Needs, Node};
use crate::model::{ResourceId, digest};
use crate::value::text::mention;
use crate::value::{Path, Revealed};

#[derive(Clone, Debug, Default)]
pub struct Blueprint {
    written: Arc<File>,
    /// None if the file has nothing to expand.
    declarations: Option<Arc<Declarations>>,
}

/// A file, and what it takes to expand it again.
#[derive(Clone, Default)]
pub struct Expansion {
    blueprint: Blueprint,
    given: Given,
    file: Arc<File>,
}

impl Deref for Expansion {
    type Target = File;

    fn deref(&self) -> &File {
        &self.file
    }
}

impl From<File> for Expansion {
    fn from(file: File) -> Self {
        Self { file: Arc::new(file), ..Self::default() }
    }
}

impl Expansion {
    /// With the instances that these values of its selectors give.
    pub fn with(&self, selected: BTreeMap<(ResourceId, Selector), lang::Value>) -> Self {
        let mut given = self.given.clone();
        given.selected.extend(selected);
        let mut next = self.blueprint.expand(given);
        // Secrets are fetched before anything is read.
        if let Some(name) = next.secrets.difference(&self.secrets).next().cloned() {
            let message = format!(
                "the name of the Secret {} comes from what is read; it must be known before",
                mention(&name)
            );
            Arc::make_mut(&mut next.file).errors.push(Diagnostic::new(message));
        }
        next
    }

    pub fn file(&self) -> Arc<File> {
        self.file.clone()
    }

    pub fn given(&self) -> &Given {
        &self.given
    }
}

impl Blueprint {
    pub fn parse(text: &str) -> Self {
        let (mut file, declarations) = match yaml::read(text) {
            Ok((root, errors)) => parse::file(text, &root, errors),
            Err(error) => (File::refused(error), Declarations::default()),
        };
        let declarations = Some(Arc::new(declarations)).filter(|it| needs_expanding(&file, it));
        // Each later part counts only where it is used, so that older files keep their revisions.
        file.digest = digest(&(&file.resources, Revealed(&file.outputs)));
        if !file.data.is_empty() || !file.checks.is_empty() || file.handovers != Handovers::default() {
            file.digest = digest(&(&file.digest, &file.data, &file.checks, &file.handovers));
        }
        if let Some(declarations) = &declarations {
            file.digest = digest(&(&file.digest, declarations));
        }
        file.text = text.into();
        Self { written: Arc::new(file), declarations }
    }

    /// One of which nothing could be read.
    pub fn refused(error: Diagnostic) -> Self {
        Self { written: Arc::new(File::refused(error)), declarations: None }
    }

    /// Like `parse`, within the job's allowance. Past that, the file is refused.
    pub async fn parse_bounded(text: &str) -> Result<Self, Crowded> {
        allowance::extend(text.len() >> 10);
        let parsed = allowance::bounded(async || Self::parse(text)).await?;
        Ok(parsed.unwrap_or_else(|overdraft| Self {
            written: Arc::new(File { text: text.into(), ..File::refused(overdraft.into()) }),
            declarations: None,
        }))
    }

    pub fn text(&self) -> &str {
        self.written.text()
    }

    /// Those that it has whatever it is given.
    pub fn errors(&self) -> Vec<Diagnostic> {
        self.written.diagnose(Vec::new())
    }

    /// For editing: a loop is one entry here, and formulas have names in them.
    pub(super) fn written(&self) -> &File {
        &self.written
    }

    /// Whether a recorded id can make a difference to its expansion.
    pub fn minds(&self, id: &ResourceId) -> bool {
        id.is_instance() || self.declarations.is_some()
    }

    pub(super) fn is_repeated(&self, id: &ResourceId) -> bool {
        self.declarations
            .as_ref()
            .and_then(|it| it.entries.get(id.name()))
            .is_some_and(|it| it.for_each.is_some())
    }

    fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let declared = self.declarations.iter().flat_map(|it| it.exprs());
        let imports = self.written.handovers.imports.values().map(|(_, id)| id);
        self.written.exprs().map(|(_, expr)| expr).chain(imports).chain(declared)
    }

    fn nodes(&self) -> impl Iterator<Item = &Node> {
        let exprs = self.declarations.iter().flat_map(|_| self.exprs());
        exprs.flat_map(Expr::formulas).map(|(_, formula)| &formula.node)
    }

    /// The path below `vars` of each use of one.
    pub(super) fn used_vars(&self) -> Vec<Path> {
        let in_formulas =
            self.nodes().flat_map(parse::paths_in).filter(|(path, _)| path.key(0) == Some("vars"));
        let referred = self.exprs().flat_map(Expr::references).filter_map(|(_, reference)| match reference {
            Reference::Var(path) => Some(path.clone()),
            _ => None,
        });
        referred.chain(in_formulas.map(|(path, _)| path.iter().skip(1).cloned().collect())).collect()
    }

    pub fn reads_files(&self) -> bool {
        let renders = |node: &Node| node.calls().iter().any(|(call, _)| &*call.name == "templatestring");
        self.nodes().any(|node| node.call_needing(Needs::TheFolder).is_some() || renders(node))
    }

    /// The files whose paths it writes out, and those of `folder` that a `fileset` may match.
    pub fn named_files(&self, folder: &lang::Folder) -> impl Iterator<Item = String> {
        self.nodes().flat_map(|node| lang::named_files(node, folder))
    }

    pub fn expand(&self, given: Given) -> Expansion {
        let file = match &self.declarations {
            Some(declarations) => Arc::new(expand::file(&self.written, declarations, &given)),
            None => self.written.clone(),
        };
        self.completed(file, given)
    }

    /// Like `expand`, within the job's allowance. Past that, the file is invalid.
    pub async fn expand_bounded(&self, given: Given) -> Result<Expansion, Crowded> {
        if self.declarations.is_none() {
            return Ok(self.expand(given));
        }
        Ok(allowance::bounded(async || self.expand(given.clone())).await?.unwrap_or_else(|overdraft| {
            // What it says against losing a resource still counts.
            let File { text, handovers, digest, .. } = &*self.written;
            let refused = File::refused(overdraft.into());
            let file =
                File { text: text.clone(), handovers: handovers.clone(), digest: digest.clone(), ..refused };
            self.completed(Arc::new(file), given)
        }))
    }

    fn completed(&self, mut file: Arc<File>, given: Given) -> Expansion {
        if let Some(folder) = given.folder.as_ref().filter(|it| !it.is_empty() && self.reads_files()) {
            Arc::make_mut(&mut file).digest = digest(&(&self.written.digest, folder));
        }
        expand::cover_recorded(&mut file, &self.written, &given);
        Expansion { blueprint: self.clone(), given, file }
    }

    /// The value of an expression that has the file's names, as far as it is known without reading anything.
    pub fn evaluate(&self, node: &Node, given: &Given) -> Result<lang::Value, Vec<lang::Error>> {
        expand::evaluate(node, &self.written, self.declarations.as_deref(), given)
    }
}

fn needs_expanding(file: &File, declarations: &Declarations) -> bool {
    let imports = &file.handovers.imports;
    let mut exprs = file.exprs().map(|(_, expr)| expr).chain(imports.values().map(|(_, id)| id));
    let mut ids = declarations.entries.values().flat_map(|entry| &entry.depends_on).chain(imports.keys());
    declarations.vars.is_some()
        || declarations.exprs().next().is_some()
        || !file.environments.is_empty()
        || file.resources.values().any(|it| it.ready_when.is_some())
        || file.entries().any(|(_, it)| !matches!(it.settings, Expr::Map(_)))
        || ids.any(ResourceId::is_instance)
        || exprs.any(|expr| !expr.formulas().is_empty())
}
