//! One instance of a module, while it is being expanded.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Expander;
use super::instances::Instances;
use super::names::{Meanings, fields, unknown};
use super::tree::Placed;
use crate::config::module::Module;
use crate::lang::{Name, Node};
use crate::model::{Requirement, ResourceId};
use crate::value::Path;

pub struct Scope<'a> {
    /// Its module's place in the tree.
    pub place: usize,
    pub placed: &'a Placed,
    /// What the ids within start with: `module.a["x"].`.
    pub prefix: String,
    pub meanings: Meanings,
    /// None for the Environment's own file.
    pub caller: Option<Caller>,
    /// What each entry has become: its instances, itself, or nothing.
    pub expanded: BTreeMap<ResourceId, Vec<ResourceId>>,
    /// The instances of each call, with their scopes.
    pub calls: BTreeMap<String, Instances<usize>>,
    /// The calls that have got an output since their meaning was last put together.
    pub outdated_calls: BTreeSet<String>,
    pub outputs: BTreeMap<Name, Node>,
    /// Entries that ask for the same share it.
    pub requirements: BTreeSet<Arc<Requirement>>,
}

/// What a call gives to one instance of its module, besides the inputs.
pub struct Caller {
    pub scope: usize,
    pub each: Option<Node>,
    /// By the module's own names for them: a Provisioner, or a provider of the caller with its key.
    pub passed: BTreeMap<String, (String, Option<Name>)>,
    pub protects_all: bool,
}

impl<'a> Expander<'a> {
    pub(super) fn scope(&self) -> &Scope<'a> {
        &self.scopes[self.current]
    }

    pub(super) fn scope_mut(&mut self) -> &mut Scope<'a> {
        &mut self.scopes[self.current]
    }

    pub(super) fn module(&self) -> &'a Module {
        &self.scope().placed.module
    }

    /// The whole id of what the current module calls `id`.
    pub(super) fn id_of(&self, id: &ResourceId) -> ResourceId {
        id.within(&self.scope().prefix)
    }

    /// The path in the file of what lies at these keys in the current module.
    pub(super) fn path_of<const N: usize>(&self, keys: [&str; N]) -> Path {
        self.scope().placed.path.join(&Path::of(keys))
    }

    /// The scope at `place`, and then those around it.
    pub(super) fn outwards(&self, place: usize) -> impl Iterator<Item = &Scope<'a>> {
        std::iter::successors(Some(&self.scopes[place]), |it| Some(&self.scopes[it.caller.as_ref()?.scope]))
    }

    /// Adds an instance of the module at `place`, and returns its scope.
    pub(super) fn open(&mut self, place: usize, prefix: String, caller: Option<Caller>) -> usize {
        let placed = &self.tree.modules[place];
        let mut meanings = Meanings::new(self.given.environment.as_ref());
        meanings.within.clone_from(&placed.within);
        if let Some(within) = placed.within.as_ref().filter(|_| placed.module.is_terraform()) {
            let paths = [
                ("path.module", &*placed.directory),
                ("path.root", "."),
                ("path.cwd", &within.absolute(".")),
            ];
            meanings
                .declared
                .extend(paths.map(|(name, path)| (ResourceId::verbatim(name), Node::constant(path, 0))));
        }
        self.scopes_of[place].push(self.scopes.len());
        self.scopes.push(Scope {
            place,
            placed,
            prefix,
            meanings,
            caller,
            expanded: BTreeMap::new(),
            calls: BTreeMap::new(),
            outdated_calls: BTreeSet::new(),
            outputs: BTreeMap::new(),
            requirements: BTreeSet::new(),
        });
        self.scopes.len() - 1
    }

    /// From now on, expressions are those of this scope.
    pub(super) fn enter(&mut self, scope: usize) {
        self.current = scope;
        for name in std::mem::take(&mut self.scope_mut().outdated_calls) {
            let is_terraform = self.module().is_terraform();
            let meaning = self.scope().calls[&name].meaning(|inner| {
                let outputs = self.scopes[*inner].all_outputs();
                if is_terraform { outputs } else { fields([("outputs", outputs)]) }
            });
            self.scope_mut().meanings.declared.insert(ResourceId::of_module(&name), meaning);
        }
    }
}

impl Scope<'_> {
    /// Those that nothing uses are not kept. A few of them are there all the same, for a hint to name.
    fn all_outputs(&self) -> Node {
        const FEW: usize = 32;
        let declared = &self.placed.module.written.outputs;
        let unused =
            declared.keys().filter(|_| declared.len() <= FEW).map(|name| (Name::from(&**name), unknown()));
        fields(unused.chain(self.outputs.clone()))
    }
}
