//! In which order the parts of all modules are expanded, and what each entry depends on whatever its values are.
//!
//! Each input and each output is a part of its own, so two modules can use each other's outputs.

use std::collections::{BTreeMap, BTreeSet};

use super::tree::{Placed, Tree};
use crate::allowance::checkpoint;
use crate::config::graph;
use crate::config::module::{Uses, instances_id, output_id, var_id};
use crate::model::{Graph, Problem, ResourceId};

#[derive(Clone)]
pub enum Part {
    Var(String),
    Local(ResourceId),
    Entry(ResourceId),
    /// The instances of a call.
    Call(String),
    Output(String),
    /// It stands for others: all vars, all outputs of a call, or all within it.
    Group,
}

type Blocks = BTreeSet<ResourceId>;

/// What lies behind the values that a part names. The ids have no keys.
#[derive(Clone, Default)]
pub struct Behind {
    /// Terraform orders by what is named, also where no value of it is used. Modules rely on that.
    pub named: Blocks,
    /// From a `depends_on`.
    pub written: Blocks,
    /// The vars and outputs that have a validation or a precondition.
    pub asserted: Blocks,
}

#[derive(Default)]
pub struct Order {
    /// Each with its module's place in the tree.
    pub parts: Vec<(usize, Part)>,
    /// For each entry.
    pub behind: BTreeMap<ResourceId, Behind>,
    /// For each data source: what it waits for. As in Terraform, a local in between doesn't count.
    pub reads_after: BTreeMap<ResourceId, Blocks>,
    /// The outputs that something names. Most modules have many that nothing does.
    pub used_outputs: BTreeSet<ResourceId>,
    pub problems: Vec<Problem>,
}

struct Node {
    module: usize,
    part: Part,
    uses: Uses,
}

/// What a `depends_on` of the call waits for.
fn all_within(call: &ResourceId) -> ResourceId {
    ResourceId::verbatim(&format!("{call} (all)"))
}

fn prefixed(uses: Uses, prefix: &str) -> Uses {
    let after = uses.after.iter().map(|id| if id.is_module() { all_within(id) } else { id.clone() });
    Uses {
        values: uses.values.iter().map(|id| id.within(prefix)).collect(),
        after: after.map(|id| id.within(prefix)).collect(),
    }
}

impl Behind {
    fn add(&mut self, other: &Self) {
        self.named.extend(other.named.iter().cloned());
        self.written.extend(other.written.iter().cloned());
        self.asserted.extend(other.asserted.iter().cloned());
    }
}

impl Order {
    pub fn of(tree: &Tree) -> Self {
        let root = &tree.modules[0].module;
        if root.declarations.calls.is_empty() {
            let part = |id: &ResourceId| match root.declarations.locals.contains_key(id) {
                true => (0, Part::Local(id.clone())),
                false => (0, Part::Entry(id.clone())),
            };
            return Self {
                parts: root.written.levels.iter().flatten().map(part).collect(),
                ..Self::default()
            };
        }
        let mut order = Self::default();
        let nodes = order.nodes(tree);
        let edges = |(id, node): (&ResourceId, &Node)| {
            // Nothing within a module can be expanded before its instances are known.
            let call = tree.modules[node.module].parent.as_ref();
            let call = call.map(|(caller, name)| instances_id(name).within(&tree.modules[*caller].prefix));
            (id.clone(), node.uses.values.iter().chain(&node.uses.after).cloned().chain(call).collect())
        };
        let (levels, cycles) = graph::levels(&nodes.iter().map(edges).collect::<Graph>());
        // The parser has reported those within a joomiz.yaml.
        let is_new = |cycle: &&Vec<ResourceId>| {
            let first = nodes[&cycle[0]].module;
            let is_own =
                |id| nodes[id].module == first && matches!(nodes[id].part, Part::Local(_) | Part::Entry(_));
            tree.modules[first].module.is_terraform() || !cycle.iter().all(is_own)
        };
        for cycle in cycles.iter().filter(is_new) {
            let place = cycle.iter().find(|id| !id.contains(' ')).unwrap_or(&cycle[0]).path();
            order
                .problems
                .push(Problem { in_key: true, ..Problem::new(place, graph::describe_cycle(cycle)) });
        }
        order.follow(tree, &nodes, levels.iter().flatten());
        order
    }

    fn nodes(&mut self, tree: &Tree) -> BTreeMap<ResourceId, Node> {
        let mut nodes = BTreeMap::new();
        // The inputs of a call are written in the caller, which comes first.
        let mut uses = BTreeMap::new();
        for (place, placed) in tree.modules.iter().enumerate() {
            checkpoint();
            let Placed { module, prefix, children, parent, .. } = placed;
            uses.extend(module.uses().into_iter().map(|(id, it)| (id.within(prefix), prefixed(it, prefix))));
            let last = module.last_exprs().flat_map(|expr| module.named_in(expr));
            self.used_outputs.extend(last.map(|id| id.within(prefix)));
            let mut parts = Vec::new();
            parts.extend(module.declarations.locals.keys().map(|id| (id.clone(), Part::Local(id.clone()))));
            parts.extend(module.written.entries().map(|(id, _)| (id.clone(), Part::Entry(id.clone()))));
            parts.extend(
                module.written.outputs.keys().map(|name| (output_id(name), Part::Output(name.clone()))),
            );
            parts.extend(
                module.declarations.calls.keys().map(|name| (instances_id(name), Part::Call(name.clone()))),
            );
            let mut groups = Vec::new();
            if let Some((caller, call)) = parent {
                let inputs = tree.modules[*caller].module.declarations.calls[call].inputs.keys();
                let vars: Vec<_> =
                    module.declarations.vars.as_ref().map_or(inputs.collect(), |all| all.keys().collect());
                groups.push((
                    ResourceId::verbatim("vars"),
                    vars.iter().map(|name| var_id(name)).collect::<Vec<_>>(),
                ));
                parts.extend(vars.into_iter().map(|name| (var_id(name), Part::Var(name.clone()))));
            }
            for name in module.declarations.calls.keys() {
                let call = ResourceId::of_module(name);
                let inner = children.get(name).map(|child| &tree.modules[*child].module);
                let outputs =
                    inner.iter().flat_map(|it| it.written.outputs.keys()).map(|name| output_id(name));
                let calls = inner.iter().flat_map(|it| it.declarations.calls.keys());
                let entries = inner.iter().flat_map(|it| it.written.entries()).map(|(id, _)| id.clone());
                let all = entries.chain(calls.map(|name| all_within(&ResourceId::of_module(name))));
                let members = |ids: Vec<ResourceId>| {
                    ids.iter().map(|id| id.within(&format!("{call}."))).chain([instances_id(name)]).collect()
                };
                groups.extend([
                    (all_within(&call), members(all.collect())),
                    (call.clone(), members(outputs.collect())),
                ]);
            }
            for (id, members) in groups {
                let values = members.iter().map(|it| it.within(prefix)).collect();
                uses.insert(id.within(prefix), Uses { values, ..Uses::default() });
                parts.push((id, Part::Group));
            }
            for (id, part) in parts {
                let id = id.within(prefix);
                nodes.insert(
                    id.clone(),
                    Node { module: place, part, uses: uses.remove(&id).unwrap_or_default() },
                );
            }
        }
        self.link_outputs(&mut nodes);
        self.check_dependencies(tree, &nodes);
        nodes
    }

    /// Notes which outputs are used. One that doesn't exist still has to wait for its call.
    fn link_outputs(&mut self, nodes: &mut BTreeMap<ResourceId, Node>) {
        let users = nodes.values().filter(|node| !matches!(node.part, Part::Group));
        self.used_outputs.extend(users.flat_map(|node| &node.uses.values).cloned());
        let wholes = self.used_outputs.iter().filter(|id| id.is_module()).filter_map(|id| nodes.get(id));
        let members: Vec<_> = wholes.flat_map(|node| node.uses.values.iter().cloned()).collect();
        self.used_outputs.extend(members);
        let missing = self
            .used_outputs
            .iter()
            .filter(|id| id.local().starts_with("outputs.") && !nodes.contains_key(*id));
        for id in missing.cloned().collect::<Vec<_>>() {
            let call = ResourceId::verbatim(&format!("{} (instances)", id.modules().trim_end_matches('.')));
            nodes.insert(
                id,
                Node {
                    module: 0,
                    part: Part::Group,
                    uses: Uses { values: [call].into(), ..Uses::default() },
                },
            );
        }
    }

    /// A joomiz.yaml can name what lies within a module, which its parser can't check.
    fn check_dependencies(&mut self, tree: &Tree, nodes: &BTreeMap<ResourceId, Node>) {
        let is_whole = tree.unfetched.is_empty() && tree.problems.is_empty() && tree.errors.is_empty();
        for (id, node) in
            nodes.iter().filter(|(_, node)| is_whole && !tree.modules[node.module].module.is_terraform())
        {
            for missing in node.uses.after.iter().filter(|it| it.is_in_a_module() && !nodes.contains_key(*it))
            {
                let place =
                    ResourceId::verbatim(id.trim_end_matches(" (instances)")).path().child("depends-on");
                self.problems
                    .push(Problem::new(place, format!("there is no {}", missing.trim_end_matches(" (all)"))));
            }
        }
    }

    fn follow<'n>(
        &mut self,
        tree: &Tree,
        nodes: &BTreeMap<ResourceId, Node>,
        ids: impl Iterator<Item = &'n ResourceId>,
    ) {
        let asserted =
            tree.modules.iter().flat_map(|it| it.module.assertions().map(|(id, _)| id.within(&it.prefix)));
        let asserted: BTreeSet<_> = asserted.collect();
        let is_entry = |id: &ResourceId| matches!(nodes.get(id), Some(Node { part: Part::Entry(_), .. }));
        let mut behind = BTreeMap::<&ResourceId, Behind>::new();
        let mut waits = BTreeMap::<&ResourceId, Blocks>::new();
        for id in ids {
            checkpoint();
            let Node { module, part, uses } = &nodes[id];
            let placed = &tree.modules[*module];
            let mut own =
                Behind { asserted: asserted.get(id).into_iter().cloned().collect(), ..Behind::default() };
            for used in &uses.values {
                match is_entry(used) {
                    // Among the entries of a joomiz.yaml, only the values that are used count.
                    true if !placed.module.is_terraform() && !matches!(part, Part::Group) => {}
                    true => _ = own.named.insert(used.clone()),
                    false => behind.get(used).into_iter().for_each(|it| own.add(it)),
                }
            }
            let mut after = Blocks::new();
            for other in &uses.after {
                after.extend(is_entry(other).then(|| other.clone()));
                let through = behind.get(other).filter(|_| !is_entry(other));
                after.extend(through.into_iter().flat_map(|it| it.named.iter().chain(&it.written)).cloned());
            }
            // A joomiz.yaml can name single instances of its own entries, which are expanded with the entry.
            let is_direct = |it: &&ResourceId| {
                matches!(part, Part::Entry(_))
                    && !placed.module.is_terraform()
                    && it.modules() == placed.prefix
            };
            own.written
                .extend(after.iter().filter(|it| !is_direct(it) || !uses.after.contains(*it)).cloned());
            if let (Part::Entry(_) | Part::Call(_), Some((caller, name))) = (part, &placed.parent) {
                let call = instances_id(name).within(&tree.modules[*caller].prefix);
                behind.get(&call).into_iter().for_each(|it| own.add(it));
                after.extend(waits.get(&call).into_iter().flatten().cloned());
            }
            match part {
                Part::Call(_) => _ = waits.insert(id, after),
                Part::Entry(_) if id.is_data() && placed.module.is_terraform() => {
                    after.extend(uses.values.iter().filter(|it| is_entry(it)).cloned());
                    after.retain(|it| !it.is_data());
                    self.reads_after.insert(id.clone(), after);
                }
                _ => {}
            }
            if matches!(part, Part::Entry(_)) {
                self.behind.insert(id.clone(), own);
            } else {
                behind.insert(id, own);
            }
            self.parts.push((*module, part.clone()));
        }
    }
}
