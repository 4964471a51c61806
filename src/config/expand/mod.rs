//! From a blueprint to a file: vars and locals are written in, each loop becomes its instances, and each module its entries.
//!
//! All that doesn't depend on a resource or a Secret is worked out here, once. What is left of an expression is a
//! formula over plain references, so the rest of Joomiz knows nothing of vars, locals, `each` or a module's outputs.
//!
//! An entry or a module whose instances depend on what is read stays pending, until the planner has found them out and
//! has the file expanded again. One that can't be expanded has an error in its place, and never just no instances.

mod calls;
mod conditions;
mod dependencies;
mod entries;
mod environments;
mod functions;
mod handovers;
mod imports;
mod instances;
mod names;
mod order;
mod providers;
mod scope;
mod states;
mod tree;
mod triggers;
mod values;
mod vars;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use self::handovers::{Statements, cover_recorded};
use self::order::{Order, Part};
use self::providers::UsedBlock;
use self::scope::Scope;
pub use self::tree::Tree;
use super::declarations::Selector;
use super::file::{File, output_path};
use super::graph;
use super::module::Module;
use super::package::{Fetched, Sources};
use super::parse::paths_in;
use crate::expr::Condition;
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
    /// In the place of `folder`, for a file that lies in a directory of a larger source.
    pub home: Option<Fetched>,
    pub sources: Option<Sources>,
    /// The ids in the record, since `moved`, `removed` and `prevent-destroy` cover instances that the file lacks.
    pub recorded: BTreeSet<ResourceId>,
    /// What a plan has found the selectors to be.
    pub selected: BTreeMap<(ResourceId, Selector), lang::Value>,
    /// Also what no plan needs is worked out: `File::typed`, and every `provider` block.
    pub wants_all: bool,
}

/// All that is the same each time that a file is expanded for one Environment.
pub struct Outline {
    pub tree: Tree,
    order: Order,
}

impl Outline {
    pub fn new(root: Arc<Module>, given: &Given) -> Self {
        let tree = Tree::new(root, given);
        let mut outline = Self { order: Order::of(&tree), tree };
        if given.wants_all {
            outline.use_all_outputs();
        }
        outline
    }

    fn use_all_outputs(&mut self) {
        let outputs = self.tree.modules.iter().flat_map(|placed| {
            placed
                .module
                .written
                .outputs
                .keys()
                .map(|name| super::module::output_id(name).within(&placed.prefix))
        });
        self.order.used_outputs.extend(outputs);
    }
}

struct Expander<'a> {
    tree: &'a Tree,
    order: &'a Order,
    given: &'a Given,
    /// The instances of all modules. The Environment's own file is the first.
    scopes: Vec<Scope<'a>>,
    /// The one whose expressions are being expanded.
    current: usize,
    /// By their modules' places in the tree.
    scopes_of: Vec<Vec<usize>>,
    /// Every entry, and each pending module, by its block.
    by_block: BTreeMap<ResourceId, BTreeSet<ResourceId>>,
    /// The conditions that only a plan can judge, by the block of their var or output, each with its module's prefix.
    open_assertions: BTreeMap<ResourceId, Vec<(String, Condition)>>,
    /// By the names of their configs.
    used_blocks: BTreeMap<String, UsedBlock>,
    statements: Statements,
    evaluator: Evaluator,
    shared: lang::SharedParts,
    /// How many calls of `uuid()` and its kin have got a number.
    numbered_calls: usize,
    file: File,
    /// Of all values in `file`.
    weight: usize,
    problems: Vec<Problem>,
    /// A limit was passed, so nothing more is worked out.
    has_given_up: bool,
}

/// With what its modules say of recorded resources.
pub fn file(outline: &Outline, given: &Given) -> (File, Statements) {
    let mut expander = Expander::run(outline, given);
    for scope in 0..expander.scopes.len() {
        expander.enter(scope);
        expander.checks();
        expander.assertions();
        expander.note_statements();
        expander.configs();
        if given.wants_all {
            expander.use_all_blocks();
            expander.typed_outputs();
        }
    }
    for scope in 0..expander.scopes.len() {
        expander.enter(scope);
        expander.imports();
    }
    expander.configure_entries();
    expander.enter(0);
    let written = &outline.tree.modules[0].module.written;
    for (name, expr) in &written.outputs {
        let output = expander.steady(expr, &output_path(name));
        expander.file.outputs.insert(name.clone(), output);
    }
    expander.states();
    expander.guard_entries();
    expander.locate_environments();
    let Expander { mut file, mut problems, statements, .. } = expander;
    let cycles;
    (file.levels, cycles) = graph::levels(&file.graph());
    // All other cycles are reported by now.
    for cycle in cycles
        .iter()
        .filter(|_| written.errors.is_empty() && outline.order.problems.is_empty())
        .take(MAX_PROBLEMS)
    {
        let ways =
            if file.calls_modules() { "a provider's config or a validation" } else { "`provisioners`" };
        let message = format!("{}, by way of {ways}", graph::describe_cycle(cycle));
        problems.push(Problem { in_key: true, ..Problem::new(cycle[0].path(), message) });
    }
    file.errors = file.diagnose(problems);
    (file, statements)
}

pub fn evaluate(node: &Node, outline: &mut Outline, given: &Given) -> Result<lang::Value, Vec<lang::Error>> {
    outline.use_all_outputs();
    let mut expander = Expander::run(outline, given);
    expander.enter(0);
    let meanings = &expander.scope().meanings;
    let mut errors = lang::check_calls(node);
    errors.extend(
        paths_in(node).filter_map(|(path, at)| Some(lang::Error::new(at, meanings.check(&path).err()?))),
    );
    if !errors.is_empty() {
        return Err(errors);
    }
    let folder = outline.tree.folder.as_ref();
    let mut evaluator = Evaluator::default();
    let simple = lang::simplify(node, meanings, &mut evaluator, folder).map_err(|error| vec![error])?;
    evaluator.purity = lang::Purity::Impure;
    let value = evaluator.evaluate(&expander.shared.whole(&simple), lang::Given { inputs: &[], folder })?;
    // A module's output that has an error is unknown.
    match expander.problems.first().filter(|_| outline.tree.modules.len() > 1 && !value.is_wholly_known()) {
        Some(problem) => Err(vec![lang::Error::new(0, &problem.message)]),
        None => Ok(value),
    }
}

impl<'a> Expander<'a> {
    /// Expands all that something else can name, each after all that it names.
    fn run(Outline { tree, order }: &'a Outline, given: &'a Given) -> Self {
        let root = &tree.modules[0].module;
        let written = &root.written;
        let file = File {
            handovers: written.handovers.clone(),
            secrets: written.secrets.clone(),
            errors: written.errors.iter().chain(&tree.errors).cloned().collect(),
            digest: written.digest.clone(),
            text: written.text.clone(),
            places: (!root.declarations.calls.is_empty()).then(|| Arc::new(tree.places())),
            unfetched: tree.unfetched.clone(),
            ..File::default()
        };
        let mut expander = Self {
            tree,
            order,
            given,
            scopes: Vec::new(),
            current: 0,
            scopes_of: vec![Vec::new(); tree.modules.len()],
            by_block: BTreeMap::new(),
            open_assertions: BTreeMap::new(),
            used_blocks: BTreeMap::new(),
            statements: Statements::default(),
            evaluator: Evaluator::default(),
            shared: Default::default(),
            numbered_calls: 0,
            file,
            weight: 0,
            problems: tree.problems.iter().chain(&order.problems).take(MAX_PROBLEMS).cloned().collect(),
            has_given_up: false,
        };
        expander.open(0, String::new(), None);
        expander.scope_mut().meanings.vars = Some(expander.vars());
        for (module, part) in &order.parts {
            for scope in expander.scopes_of[*module].clone() {
                expander.part(scope, part);
            }
        }
        expander
    }

    fn part(&mut self, scope: usize, part: &Part) {
        self.enter(scope);
        let Module { written, declarations, .. } = self.module();
        let (id, meaning) = match part {
            Part::Var(name) => (super::module::var_id(name), self.input(name)),
            Part::Local(id) => (id.clone(), self.local(&declarations.locals[id], &self.id_of(id).path())),
            Part::Entry(id) if let Some(entry) = written.entry(id) => (id.clone(), self.entry(id, entry)),
            Part::Call(name) => return self.call(name),
            Part::Output(name) => return self.output(name),
            Part::Entry(_) | Part::Group => return,
        };
        let meaning = self.share(&meaning);
        self.scope_mut().meanings.declared.insert(id, meaning);
    }

    fn refuse(&mut self, problem: Problem) {
        if !self.has_given_up {
            // Where a module has several instances, or several callers, its own lines don't tell which.
            let module = ResourceId::verbatim(self.scope().prefix.trim_end_matches('.'));
            let is_plain = module.is_empty() || problem.instance.is_some();
            self.problems.push(if is_plain {
                problem
            } else {
                Problem { instance: Some(module), ..problem }
            });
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

    /// Without a cluster, the vars or a module may be unknown.
    fn knows_all(&self) -> bool {
        self.given.vars.is_some() && self.given.environment.is_some() && self.tree.unfetched.is_empty()
    }
}
