//! One module given to both OpenTofu and Joomiz, each with real objects of its own.
//!
//! OpenTofu runs it as its root module, and Joomiz fetches it from a Git server as `module.main`. Each step compares the
//! plans, applies both, and compares every attribute and output that results.

#[cfg(feature = "aws-tests")]
mod given;
mod joomiz;
mod likeness;
mod tofu;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::joomiz::Joomiz;
use self::likeness::Likeness;
use self::tofu::Root;
use crate::support::*;

/// In seconds. Where moto lacks a feature, a provider may wait for it for most of an hour.
const LONGEST_COMMAND: &str = "300";

/// The attributes of each resource, by its address.
type State = BTreeMap<String, Value>;

/// Each is a Provisioner's `terraform`.
pub struct Providers {
    pub tofu: Vec<Value>,
    pub joomiz: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Tofu,
    Joomiz,
}

#[derive(Debug)]
pub enum Stop {
    /// So there is nothing more to compare with.
    Tofu(String),
    Joomiz(String),
}

pub struct Comparison {
    tofu: Root,
    pub joomiz: Joomiz,
    likeness: Likeness,
    pub differences: Vec<String>,
    /// For each step, its name and how many resources its plan changes.
    pub steps: Vec<(String, usize)>,
}

impl Comparison {
    /// `directory` is the module's within `root`. `git` is also the registry of both sides.
    pub fn new(team: Team, git: &Git, root: &Path, directory: &Path, providers: &Providers) -> Self {
        Self {
            tofu: Root::new(git, root, directory, &providers.tofu),
            joomiz: Joomiz::new(team, git, root, directory, &providers.joomiz),
            likeness: Likeness::default(),
            differences: Vec::new(),
            steps: Vec::new(),
        }
    }

    /// The two copies of the module's directory.
    pub fn folders(&self) -> [PathBuf; 2] {
        [self.tofu.folder.clone(), self.joomiz.folder.clone()]
    }

    /// Each file `x.next` takes the place of `x`.
    pub fn take_next_files(&self) {
        let mut open = self.folders().to_vec();
        while let Some(path) = open.pop() {
            if path.is_dir() {
                open.extend(path.read_dir().unwrap().map(|it| it.unwrap().path()));
            } else if path.extension().is_some_and(|it| it == "next") {
                std::fs::rename(&path, path.with_extension("")).unwrap();
            }
        }
    }

    /// Calls `change` with the first resource that it takes, for each side. Returns false if it takes none.
    pub fn by_hand(&self, change: impl Fn(Side, &str, &Value) -> bool) -> bool {
        let theirs = self.tofu.state().0;
        let found = theirs.iter().find(|(address, attributes)| change(Side::Tofu, address, attributes));
        found.is_some_and(|(address, _)| change(Side::Joomiz, address, &self.joomiz.state().0[address]))
    }

    /// None for `inputs` destroys.
    pub fn step(&mut self, name: &str, inputs: Option<&Value>) -> Result<(), Stop> {
        let (theirs, ours) = both(|| self.tofu.plan(inputs), || self.joomiz.plan(inputs));
        let theirs = theirs.map_err(Stop::Tofu)?;
        let ours = ours.map_err(Stop::Joomiz)?;
        let mut found = self.likeness.of_plans(&theirs, &ours);
        self.steps.push((name.to_owned(), ours.len()));
        let is_destroy = inputs.is_none();
        let (applied, synced) = both(|| self.tofu.apply(&theirs), || self.joomiz.apply(is_destroy));
        if applied.is_ok() && synced.is_ok() && !is_destroy {
            found.extend(self.likeness.of_states(&theirs, &self.tofu.state(), &self.joomiz.state()));
        }
        self.differences.extend(found.into_iter().map(|it| format!("{name}: {it}")));
        applied.map_err(Stop::Tofu)?;
        synced.map_err(Stop::Joomiz)
    }

    /// For a module that has to work. Returns how many resources the step has changed.
    #[track_caller]
    pub fn agree(&mut self, name: &str, inputs: Option<&Value>) -> usize {
        let result = self.step(name, inputs);
        assert!(self.differences.is_empty(), "{}", self.differences.join("\n"));
        if let Err(Stop::Tofu(why) | Stop::Joomiz(why)) = result {
            panic!("{name}: {why}");
        }
        self.steps.last().unwrap().1
    }

    /// Both have to refuse these inputs with this text. Returns Joomiz's message.
    #[track_caller]
    pub fn refuse(&mut self, inputs: &Value, cause: &str) -> String {
        let (theirs, ours) = both(|| self.tofu.plan(Some(inputs)), || self.joomiz.plan(Some(inputs)));
        assert_has(theirs.unwrap_err(), cause);
        let ours = ours.unwrap_err();
        assert_has(&ours, cause);
        ours
    }
}

fn both<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let first = scope.spawn(first);
        let second = second();
        (first.join().unwrap(), second)
    })
}
