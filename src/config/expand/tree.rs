//! Which modules a file calls, and which those call: each call once, however many instances it has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Given;
use super::names::{Meanings, unknown};
use super::values::tree_of;
use crate::allowance::checkpoint;
use crate::config::address::{Address, Location, is_local};
use crate::config::declarations::Call;
use crate::config::diagnostic::Diagnostic;
use crate::config::module::Module;
use crate::config::package::{Fetched, Package, Request};
use crate::config::places::{Places, in_source};
use crate::expr::{Expr, to_typed};
use crate::lang::{self, Evaluator, Folder, Node, Type, Within, clean};
use crate::model::{Problem, ResourceId, WITHIN, digest};
use crate::value::Path;
use crate::value::text::{mention, printable};

const MAX_CALLS: usize = 500;
const MAX_DEPTH: usize = 16;
/// Of the vars and locals that a source is made from.
const LONGEST_CHAIN: usize = 32;

/// One call of a module. The Environment's own file is the first.
pub struct Placed {
    pub module: Arc<Module>,
    /// What the ids within start with, but for the keys: `module.a.module.b.`.
    pub prefix: String,
    /// Where its own text lies in the file.
    pub path: Path,
    /// With the call's name there.
    pub parent: Option<(usize, String)>,
    /// Those that could be loaded.
    pub children: BTreeMap<String, usize>,
    /// None for a file that has no package of its own and calls no module.
    pub home: Option<Fetched>,
    /// The name of its source. It is empty for the Environment's own folder.
    pub source: Arc<str>,
    /// The addresses of the sources that vouch for it.
    pub vouchers: Vec<Arc<str>>,
    pub within: Option<Arc<Within>>,
    /// Its `path.module`.
    pub directory: String,
    /// The module that it has its working directory from, as it would have from Terraform's root module.
    pub workspace: usize,
}

pub struct Tree {
    pub modules: Vec<Placed>,
    /// The Environment's own, with each workspace mounted. None if it is not at hand.
    pub folder: Option<Folder>,
    /// All that it calls for, whether that is at hand or not.
    pub requests: BTreeSet<Request>,
    /// The calls that are neither loaded nor have an error.
    pub unfetched: BTreeSet<ResourceId>,
    /// The directories of the Environment's own folder that it calls, whether they have a module or not.
    pub directories: BTreeSet<String>,
    pub problems: Vec<Problem>,
    pub errors: Vec<Diagnostic>,
    /// By the modules that they belong to.
    workspaces: BTreeMap<usize, Folder>,
}

struct Builder<'a> {
    given: &'a Given,
    tree: Tree,
    /// For each module, what is known of its vars and locals before anything is expanded.
    known: Vec<Meanings>,
    evaluator: Evaluator,
}

impl Tree {
    pub fn new(root: Arc<Module>, given: &Given) -> Self {
        let own = |folder: &Folder| Fetched {
            package: Arc::new(Package::new(folder.clone())),
            directory: ".".to_owned(),
            address: None,
        };
        let has_calls = !root.declarations.calls.is_empty();
        let home = given.home.clone().or_else(|| given.folder.as_ref().filter(|_| has_calls).map(own));
        let mut known = Meanings::new(given.environment.as_ref());
        known.vars = given.vars.is_none().then(unknown);
        let tree = Self {
            modules: Vec::new(),
            folder: given.home.as_ref().map(|_| Folder::default()).or_else(|| given.folder.clone()),
            requests: BTreeSet::new(),
            unfetched: BTreeSet::new(),
            directories: BTreeSet::new(),
            problems: Vec::new(),
            errors: Vec::new(),
            workspaces: BTreeMap::new(),
        };
        let mut builder = Builder { given, tree, known: vec![known], evaluator: Evaluator::default() };
        let within = given.home.as_ref().map(|home| builder.workspace(0, "", home));
        builder.tree.modules.push(Placed {
            module: root,
            prefix: String::new(),
            path: Path::default(),
            parent: None,
            children: BTreeMap::new(),
            home,
            source: Arc::default(),
            vouchers: Vec::new(),
            within,
            directory: ".".to_owned(),
            workspace: 0,
        });
        let mut next = 0;
        while let Some(module) = builder.tree.modules.get(next).map(|it| it.module.clone()) {
            for (name, call) in &module.declarations.calls {
                builder.follow(next, name, call);
            }
            next += 1;
        }
        let mut tree = builder.tree;
        for (owner, folder) in &tree.workspaces {
            if let Some((all, within)) = tree.folder.as_mut().zip(tree.modules[*owner].within.as_ref()) {
                all.mount(&within.root, folder.clone());
            }
        }
        tree
    }

    pub fn places(&self) -> Places {
        Places(
            self.modules
                .iter()
                .map(|it| (it.path.clone(), it.source.clone(), it.module.layout.clone()))
                .collect(),
        )
    }

    /// What the file's revision depends on, besides its text.
    pub fn contents(&self) -> Vec<(&str, &str, &str)> {
        let homes = self.modules.iter().skip(1).filter_map(|it| Some((&*it.prefix, it.home.as_ref()?)));
        homes.map(|(prefix, home)| (prefix, &*home.package.digest, &*home.directory)).collect()
    }

    /// For each module that has a working directory: what its ids start with, its files, and that directory.
    pub fn workspaces(&self) -> impl Iterator<Item = (&str, &Folder, &str, String)> {
        self.workspaces.iter().filter(|(owner, _)| **owner > 0).filter_map(|(owner, folder)| {
            let placed = &self.modules[*owner];
            let within =
                self.contents().into_iter().filter(|(prefix, ..)| prefix.starts_with(&placed.prefix));
            Some((
                &*placed.prefix,
                folder,
                &*placed.within.as_ref()?.directory,
                digest(&within.collect::<Vec<_>>()),
            ))
        })
    }

    /// The module at `place`, and then those around it.
    pub fn outwards(&self, place: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(place), |it| Some(self.modules[*it].parent.as_ref()?.0))
    }
}

/// Why a call has no module.
enum Missing {
    /// With the key of the call that is at fault.
    Invalid(&'static str, String),
    NotAtHand,
}

fn invalid_source(why: impl Into<String>) -> Missing {
    Missing::Invalid("source", why.into())
}

impl Builder<'_> {
    fn follow(&mut self, caller: usize, name: &str, call: &Call) {
        checkpoint();
        let id = ResourceId::of_module(name).within(&self.tree.modules[caller].prefix);
        match self.load(caller, name, &id, call) {
            Ok(placed) => {
                let errors =
                    placed.module.written.errors.iter().map(|it| in_source(&placed.source, it.clone()));
                self.tree.errors.extend(errors);
                let place = self.tree.modules.len();
                self.tree.modules.push(placed);
                self.tree.modules[caller].children.insert(name.to_owned(), place);
                self.known.push(Meanings::new(self.given.environment.as_ref()));
            }
            Err(Missing::Invalid(key, why)) => {
                self.tree.problems.push(Problem::new(id.path().child(key), why))
            }
            Err(Missing::NotAtHand) => _ = self.tree.unfetched.insert(id),
        }
    }

    fn load(&mut self, caller: usize, name: &str, id: &ResourceId, call: &Call) -> Result<Placed, Missing> {
        if self.tree.modules.len() > MAX_CALLS || self.tree.outwards(caller).count() > MAX_DEPTH {
            return Err(invalid_source(format!(
                "a file may call up to {MAX_CALLS} modules, nested up to {MAX_DEPTH} deep; perhaps one calls itself"
            )));
        }
        let written = self.text(caller, &call.source, "source")?.unwrap_or_default();
        let version = call.version.as_ref().map(|it| self.text(caller, it, "version")).transpose()?.flatten();
        let (home, source) = match is_local(&written) {
            true if version.is_some() => {
                return Err(Missing::Invalid("version", "only a registry has versions".into()));
            }
            true => (self.beside(caller, &written)?, self.tree.modules[caller].source.clone()),
            false => self.fetched(&written, version)?,
        };
        let place = self.tree.modules.len();
        let outer = &self.tree.modules[caller];
        let is_from_there = is_local(&written)
            && !outer.module.is_terraform()
            && outer.home.as_ref().is_some_and(|it| it.directory == home.directory);
        let module = home.package.module(&home.directory, is_from_there).map_err(invalid_source)?;
        // What a vetted module calls is vetted too, unless its caller could have chosen that.
        let is_written_out = outer.module.named_in(&call.source).is_empty();
        let mut vouchers = Vec::from_iter(home.address.clone());
        vouchers.extend(outer.vouchers.iter().filter(|_| is_written_out).cloned());
        let prefix = format!("{id}.");
        let (workspace, within, directory) = match &outer.within {
            Some(within) if module.is_terraform() && outer.module.is_terraform() => {
                let mut directory = clean(&format!("{}/{written}", outer.directory));
                if !is_local(&written) {
                    let calls = prefix[self.tree.modules[outer.workspace].prefix.len()..]
                        .split('.')
                        .skip(1)
                        .step_by(2);
                    let key = format!(".terraform/modules/{}", calls.collect::<Vec<_>>().join("."));
                    let mount = clean(&format!("{}/{key}", within.directory));
                    self.tree
                        .workspaces
                        .entry(outer.workspace)
                        .or_default()
                        .mount(&mount, home.package.folder.clone());
                    directory = clean(&format!("{key}/{}", home.directory));
                }
                (outer.workspace, within.clone(), directory)
            }
            _ => (place, self.workspace(place, &prefix, &home), ".".to_owned()),
        };
        Ok(Placed {
            module,
            path: id.path().child(WITHIN),
            prefix,
            parent: Some((caller, name.to_owned())),
            children: BTreeMap::new(),
            home: Some(home),
            source,
            vouchers,
            within: Some(within),
            directory,
            workspace,
        })
    }

    /// It is mounted above the Environment's own folder, where no path of the file leads.
    fn workspace(&mut self, owner: usize, prefix: &str, home: &Fetched) -> Arc<Within> {
        self.tree.workspaces.insert(owner, home.package.folder.clone());
        Arc::new(Within { root: format!("../{prefix}source"), directory: home.directory.clone() })
    }

    fn beside(&mut self, caller: usize, path: &str) -> Result<Fetched, Missing> {
        let outer = &self.tree.modules[caller];
        let home = outer.home.as_ref().ok_or(Missing::NotAtHand)?;
        let directory = clean(&format!("{}/{path}", home.directory));
        if directory.split('/').next() == Some("..") {
            return Err(invalid_source(format!(
                "{} leads out of the source that this file is in",
                mention(path)
            )));
        }
        let package = home.package.clone();
        self.tree.directories.extend(outer.source.is_empty().then(|| directory.clone()));
        Ok(Fetched { package, directory, address: None })
    }

    /// With the name of its source.
    fn fetched(&mut self, source: &str, version: Option<String>) -> Result<(Fetched, Arc<str>), Missing> {
        let address: Address = source.parse().map_err(invalid_source)?;
        if version.is_some() && !matches!(address.location, Location::Registry { .. }) {
            return Err(Missing::Invalid(
                "version",
                "only a registry has versions; write ?ref= or ?tag= in the source".into(),
            ));
        }
        let versions = version.unwrap_or_default().parse().map_err(|why| Missing::Invalid("version", why))?;
        let name = printable(&address.location.name()).into();
        let request = Request { address, versions };
        let found = self.given.sources.as_ref().map(|all| all.get(&request).cloned());
        self.tree.requests.insert(request);
        let found = found
            .ok_or(Missing::NotAtHand)?
            .unwrap_or_else(|| Err("this source has not been fetched".into()));
        Ok((found.map_err(invalid_source)?, name))
    }

    /// None for null.
    fn text(&mut self, place: usize, expr: &Expr, key: &'static str) -> Result<Option<String>, Missing> {
        let node = self.known(place, expr, 0);
        match node.as_constant().and_then(|it| it.convert(&Type::Text).ok()) {
            Some(value) => Ok(value.as_text().map(ToString::to_string)),
            None if self.given.vars.is_none() || self.given.environment.is_none() => Err(Missing::NotAtHand),
            None => {
                Err(Missing::Invalid(key, format!("{key} must be a text that only vars and locals go into")))
            }
        }
    }

    fn known(&mut self, place: usize, expr: &Expr, depth: usize) -> Node {
        let module = self.tree.modules[place].module.clone();
        for id in module.named_in(expr).into_iter().filter(|_| depth < LONGEST_CHAIN) {
            if !self.known[place].declared.contains_key(&id) {
                // This ends a cycle.
                self.known[place].declared.insert(id.clone(), unknown());
                let node = match (module.declarations.locals.get(&id), id.strip_prefix("vars.")) {
                    (Some(local), _) => Some(self.known(place, local, depth + 1)),
                    (_, Some(name)) => self.known_var(place, name, depth + 1),
                    _ => None,
                };
                self.known[place].declared.insert(id, node.unwrap_or_else(unknown));
            }
        }
        lang::simplify(&tree_of(expr), &self.known[place], &mut self.evaluator, None)
            .unwrap_or_else(|_| unknown())
    }

    fn known_var(&mut self, place: usize, name: &str, depth: usize) -> Option<Node> {
        let Placed { module, parent, .. } = &self.tree.modules[place];
        let (module, parent) = (module.clone(), parent.clone());
        let var = module.declarations.vars.as_ref().and_then(|all| all.get(name));
        if var.is_some_and(|it| it.rules.is_sensitive) {
            return None;
        }
        let given = match parent {
            None => Some(Node::constant(to_typed(self.given.vars.as_ref()?.field(name)), 0)),
            Some((caller, call)) => {
                let outer = self.tree.modules[caller].module.clone();
                outer.declarations.calls[&call].inputs.get(name).map(|it| self.known(caller, it, depth))
            }
        };
        let is_given = |node: &Node| !node.as_constant().is_some_and(lang::Value::is_null);
        given.filter(is_given).or_else(|| Some(self.known(place, var?.default.as_ref()?, depth)))
    }
}
