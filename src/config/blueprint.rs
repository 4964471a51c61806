//! joomiz.yaml as it is written, before any Environment's vars have filled it in.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;

use super::declarations::{Declarations, Selector};
use super::diagnostic::Diagnostic;
use super::expand::{self, Given, Outline, Statements, Tree};
use super::file::{File, Handovers};
use super::module::Module;
use super::package::Request;
use super::parse;
use super::places::{Layout, Text};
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
    module: Option<Arc<Module>>,
}

/// A file, and what it takes to expand it again.
#[derive(Clone, Default)]
pub struct Expansion {
    blueprint: Blueprint,
    given: Given,
    outline: Option<Arc<Outline>>,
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
        let mut next = self.blueprint.expand_along(self.outline.clone(), given);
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

    /// The file with these `selected` instances, and with [`File::typed`].
    pub fn with_all(&self, selected: BTreeMap<(ResourceId, Selector), lang::Value>) -> Arc<File> {
        self.blueprint.expand(Given { selected, wants_all: true, ..self.given.clone() }).file
    }

    pub fn file(&self) -> Arc<File> {
        self.file.clone()
    }

    pub fn given(&self) -> &Given {
        &self.given
    }

    pub fn tree(&self) -> Option<&Tree> {
        self.outline.as_ref().map(|it| &it.tree)
    }
}

impl Blueprint {
    pub fn parse(text: &str) -> Self {
        let (mut file, declarations) = parse::file(text, 0);
        let declarations = Some(declarations).filter(|it| needs_expanding(&file, it));
        // Each later part counts only where it is used, so that older files keep their revisions.
        file.digest = digest(&(&file.resources, Revealed(&file.outputs)));
        if !file.data.is_empty() || !file.checks.is_empty() || file.handovers != Handovers::default() {
            file.digest = digest(&(&file.digest, &file.data, &file.checks, &file.handovers));
        }
        if let Some(declarations) = &declarations {
            file.digest = digest(&(&file.digest, declarations));
        }
        file.text = text.into();
        let written = Arc::new(file);
        let module = declarations.map(|declarations| {
            let layout = Layout { texts: vec![Text::own(written.text.clone())], offsets: None };
            Arc::new(Module { written: written.clone(), declarations, layout: Arc::new(layout) })
        });
        Self { written, module }
    }

    /// One of which nothing could be read.
    pub fn refused(error: Diagnostic) -> Self {
        Self { written: Arc::new(File::refused(error)), module: None }
    }

    /// Like `parse`, within the job's allowance. Past that, the file is refused.
    pub async fn parse_bounded(text: &str) -> Result<Self, Crowded> {
        allowance::extend(text.len() >> 10);
        let parsed = allowance::bounded(async || Self::parse(text)).await?;
        Ok(parsed.unwrap_or_else(|overdraft| Self {
            written: Arc::new(File { text: text.into(), ..File::refused(overdraft.into()) }),
            module: None,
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
        id.is_instance() || id.is_in_a_module() || self.module.is_some()
    }

    fn declarations(&self) -> Option<&Declarations> {
        self.module.as_ref().map(|it| &it.declarations)
    }

    pub fn calls_modules(&self) -> bool {
        self.declarations().is_some_and(|it| !it.calls.is_empty())
    }

    /// The sources that it calls, as far as those in `given` show. Fetching them may show more.
    pub fn requests(&self, given: &Given) -> BTreeSet<Request> {
        self.tree(given).map(|tree| tree.requests).unwrap_or_default()
    }

    /// None if it calls no module.
    pub fn tree(&self, given: &Given) -> Option<Tree> {
        self.module.as_ref().filter(|_| self.calls_modules()).map(|it| Tree::new(it.clone(), given))
    }

    pub(super) fn is_repeated(&self, id: &ResourceId) -> bool {
        self.declarations().and_then(|it| it.entries.get(id.name())).is_some_and(|it| it.for_each.is_some())
    }

    fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let declared = self.declarations().into_iter().flat_map(|it| it.exprs());
        let imports = self.written.handovers.imports.values().map(|(_, id)| id);
        self.written.exprs().map(|(_, expr)| expr).chain(imports).chain(declared)
    }

    fn nodes(&self) -> impl Iterator<Item = &Node> {
        let exprs = self.declarations().into_iter().flat_map(|_| self.exprs());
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
        self.calls_modules()
            || self.nodes().any(|node| node.call_needing(Needs::TheFolder).is_some() || renders(node))
    }

    /// The files whose paths it writes out, and those of `folder` that a `fileset` may match.
    pub fn named_files(&self, folder: &lang::Folder) -> impl Iterator<Item = String> {
        self.nodes().flat_map(|node| lang::named_files(node, folder))
    }

    pub fn expand(&self, given: Given) -> Expansion {
        self.expand_along(self.module.as_ref().map(|it| Arc::new(Outline::new(it.clone(), &given))), given)
    }

    fn expand_along(&self, outline: Option<Arc<Outline>>, given: Given) -> Expansion {
        match &outline {
            Some(found) => {
                let (file, statements) = expand::file(found, &given);
                self.completed(Arc::new(file), &statements, outline, given)
            }
            None => self.completed(self.written.clone(), &self.own_statements(), None, given),
        }
    }

    fn own_statements(&self) -> Statements {
        let mut statements = Statements::default();
        statements.add(&self.written, "", &Path::default());
        statements.declare(&self.written, "");
        statements
    }

    /// Like `expand`, within the job's allowance. Past that, the file is invalid.
    pub async fn expand_bounded(&self, given: Given) -> Result<Expansion, Crowded> {
        if self.module.is_none() {
            return Ok(self.expand(given));
        }
        Ok(allowance::bounded(async || self.expand(given.clone())).await?.unwrap_or_else(|overdraft| {
            // What it says against losing a resource still counts.
            let File { text, handovers, digest, .. } = &*self.written;
            let refused = File::refused(overdraft.into());
            let file =
                File { text: text.clone(), handovers: handovers.clone(), digest: digest.clone(), ..refused };
            self.completed(Arc::new(file), &self.own_statements(), None, given)
        }))
    }

    fn completed(
        &self,
        mut file: Arc<File>,
        statements: &Statements,
        outline: Option<Arc<Outline>>,
        given: Given,
    ) -> Expansion {
        if let Some(outline) = outline.as_ref().filter(|_| self.reads_files()) {
            let own = &self.written.digest;
            let home = outline.tree.modules[0].home.as_ref().map(|it| (&it.package.digest, &it.directory));
            Arc::make_mut(&mut file).digest = match &given.folder {
                _ if home.is_some() => digest(&(own, home, outline.tree.contents())),
                Some(folder) if !folder.is_empty() => digest(&(own, folder)),
                _ => own.clone(),
            };
        }
        expand::cover_recorded(&mut file, statements, &given.recorded);
        Expansion { blueprint: self.clone(), given, outline, file }
    }

    /// The value of an expression that has the file's names, as far as it is known without reading anything.
    pub fn evaluate(&self, node: &Node, given: &Given) -> Result<lang::Value, Vec<lang::Error>> {
        let plain = || Arc::new(Module { written: self.written.clone(), ..Module::default() });
        expand::evaluate(node, &mut Outline::new(self.module.clone().unwrap_or_else(plain), given), given)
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
        || ids.any(|id| id.is_instance() || id.is_in_a_module())
        || exprs.any(|expr| !expr.formulas().is_empty())
}
