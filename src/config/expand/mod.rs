//! From a blueprint to a file: vars and locals are written in, and each loop becomes its instances.
//!
//! All that doesn't depend on a resource or a Secret is worked out here, once. What is left of an expression is a
//! formula over plain references, so the rest of Joomiz knows nothing of vars, locals or `each`.
//!
//! An entry whose instances depend on what is read stays pending, until the planner has found them out and has
//! the file expanded again. An entry that can't be expanded has an error in its place, and never just no instances.

mod entries;
mod handovers;
mod names;
mod outside;
mod values;
mod vars;

use std::collections::{BTreeMap, BTreeSet};

pub use self::handovers::cover_recorded;
use self::names::{Meanings, unknown};
use super::declarations::{Declarations, Selector};
use super::file::{File, output_path};
use super::parse::paths_in;
use super::{Check, graph};
use crate::lang::{self, Evaluator, Folder, Node};
use crate::model::{EnvironmentId, Problem, ResourceId};
use crate::value::{Path, Value};

const MAX_PROBLEMS: usize = 200;

/// What a blueprint is filled in with. What is None counts as unknown, as it is without a cluster.
#[derive(Clone, Default)]
pub struct Given {
    pub environment: Option<EnvironmentId>,
    pub vars: Option<Value>,
    pub folder: Option<Folder>,
    /// The ids in the record, since `moved`, `removed` and `prevent-destroy` cover instances that the file lacks.
    pub recorded: BTreeSet<ResourceId>,
    /// What a plan has found the selectors to be.
    pub selected: BTreeMap<(ResourceId, Selector), lang::Value>,
}

struct Expander<'a> {
    written: &'a File,
    declarations: &'a Declarations,
    given: &'a Given,
    meanings: Meanings,
    evaluator: Evaluator,
    /// What each entry has become: its instances, itself, or nothing.
    expanded: BTreeMap<&'a ResourceId, Vec<ResourceId>>,
    file: File,
    /// Of all values in `file`.
    weight: usize,
    problems: Vec<Problem>,
    /// A limit was passed, so nothing more is worked out.
    has_given_up: bool,
}

pub fn file(written: &File, declarations: &Declarations, given: &Given) -> File {
    let mut expander = Expander::run(written, declarations, given);
    for (name, check) in &written.checks {
        let path = Path::of(["checks", name]);
        let value = expander.expr(&check.value, &path);
        let comparisons =
            check.comparisons.iter().map(|(kind, it)| (*kind, expander.expr(it, &path))).collect();
        expander
            .file
            .checks
            .insert(name.clone(), Check { value, comparisons, message: check.message.clone() });
    }
    for (name, expr) in &written.outputs {
        let output = expander.steady(expr, &output_path(name));
        expander.file.outputs.insert(name.clone(), output);
    }
    expander.imports();
    expander.configure_entries();
    expander.locate_environments();
    let Expander { mut file, mut problems, .. } = expander;
    let cycles;
    (file.levels, cycles) = graph::levels(&file.graph());
    // The parser has reported all cycles but those through a config.
    for cycle in cycles.iter().filter(|_| written.errors.is_empty()).take(MAX_PROBLEMS) {
        let message = format!("{}, by way of `provisioners`", graph::describe_cycle(cycle));
        problems.push(Problem { in_key: true, ..Problem::new(cycle[0].path(), message) });
    }
    file.errors = file.diagnose(problems);
    file
}

pub fn evaluate(
    node: &Node,
    written: &File,
    declarations: Option<&Declarations>,
    given: &Given,
) -> Result<lang::Value, Vec<lang::Error>> {
    let none = Declarations::default();
    let expander = Expander::run(written, declarations.unwrap_or(&none), given);
    let mut errors = lang::check_calls(node);
    errors.extend(
        paths_in(node)
            .filter_map(|(path, at)| Some(lang::Error::new(at, expander.meanings.check(&path).err()?))),
    );
    if !errors.is_empty() {
        return Err(errors);
    }
    let folder = given.folder.as_ref();
    let mut evaluator = Evaluator::default();
    let simple =
        lang::simplify(node, &expander.meanings, &mut evaluator, folder).map_err(|error| vec![error])?;
    evaluator.purity = lang::Purity::Impure;
    evaluator.evaluate(&simple, lang::Given { inputs: &[], folder })
}

impl<'a> Expander<'a> {
    /// Expands the locals and the entries, each after all that it names.
    fn run(written: &'a File, declarations: &'a Declarations, given: &'a Given) -> Self {
        let file = File {
            handovers: written.handovers.clone(),
            secrets: written.secrets.clone(),
            errors: written.errors.clone(),
            digest: written.digest.clone(),
            text: written.text.clone(),
            ..File::default()
        };
        let mut expander = Self {
            written,
            declarations,
            given,
            meanings: Meanings::new(given.environment.as_ref()),
            evaluator: Evaluator::default(),
            expanded: BTreeMap::new(),
            file,
            weight: 0,
            problems: Vec::new(),
            has_given_up: false,
        };
        expander.meanings.vars = expander.vars();
        for id in written.levels.iter().flatten() {
            let meaning = match (declarations.locals.get(id), written.entry(id)) {
                (Some(local), _) => expander.local(local, &id.path()),
                (_, Some(resource)) => expander.entry(id, resource),
                _ => unknown(),
            };
            expander.meanings.declared.insert(id.clone(), meaning);
        }
        expander
    }

    fn refuse(&mut self, problem: Problem) {
        if !self.has_given_up {
            self.problems.push(problem);
        }
        self.has_given_up |= self.problems.len() >= MAX_PROBLEMS || self.evaluator.is_spent();
    }

    /// Counts what is added to the file. Returns false past a limit.
    fn take_room(&mut self, bytes: usize, path: &Path) -> bool {
        self.weight = self.weight.saturating_add(bytes);
        if self.weight > lang::MAX_WEIGHT_MIB << 20 {
            let limit = lang::MAX_WEIGHT_MIB;
            self.refuse(Problem::new(
                path.clone(),
                format!("loops and locals expand the file past the limit of {limit} MiB"),
            ));
            self.has_given_up = true;
        }
        !self.has_given_up
    }
}
