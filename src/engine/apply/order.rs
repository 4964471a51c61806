//! The order of an apply.

use std::collections::{BTreeSet, HashMap, HashSet};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use crate::model::{Action, ResourceId};
use crate::record::{Approved, Step};
use crate::value::Value;

/// A replacement is both: other work can lie between its halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Task<'a> {
    Remove(&'a ResourceId),
    /// Creates or updates. For a resource without a step it only passes the order on.
    Put(&'a ResourceId),
}

impl<'a> Task<'a> {
    pub fn id(self) -> &'a ResourceId {
        let (Self::Remove(id) | Self::Put(id)) = self;
        id
    }
}

/// Why one task goes before another. In a cycle, the weakest reasons give way.
#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    /// An update sends filled-in settings as it has read them, which would undo a delete that runs beside it.
    Overlap,
    /// It spares a delete that a failure would leave without its sequel.
    Caution,
    /// Dependents are deleted first. Entries recorded at different times can disagree on that.
    Recorded,
    Necessity,
}

/// A graph without cycles, whose edges lead from each task to those that wait for it.
/// `filled` are the resources with a setting that others have filled in.
pub fn order<'a>(approved: &'a Approved, filled: &BTreeSet<ResourceId>) -> DiGraphMap<Task<'a>, Reason> {
    use Task::{Put, Remove};
    let action = |id: &ResourceId| approved.steps.get_key_value(id).map(|(id, step)| (id, step.action()));
    let mut tasks = DiGraphMap::new();
    // An old object goes once its successor is there, and all that used it has been switched over.
    let mut deposed = HashMap::<_, Vec<_>>::new();
    for (id, step) in &approved.steps {
        let successor = match step {
            Step::Delete { from } => from.replaced_by.as_ref(),
            _ if step.creates_first() => Some(id),
            _ => None,
        };
        if let Some(successor) = successor {
            deposed.entry(successor).or_default().push(id);
        }
    }
    for (id, dependencies) in &approved.graph {
        tasks.add_node(Put(id));
        for old in dependencies.iter().chain([id]).filter_map(|it| deposed.get(it)).flatten() {
            tasks.add_edge(Put(id), Remove(old), Reason::Caution);
        }
        for dependency in dependencies {
            tasks.add_edge(Put(dependency), Put(id), Reason::Necessity);
            if matches!(action(id), Some((_, Action::Replace))) {
                tasks.add_edge(Put(dependency), Remove(id), Reason::Caution);
            }
        }
    }
    for (id, step) in &approved.steps {
        match step.action() {
            Action::Delete => _ = tasks.add_node(Remove(id)),
            Action::Replace if step.creates_first() => {
                _ = tasks.add_edge(Put(id), Remove(id), Reason::Necessity)
            }
            Action::Replace => _ = tasks.add_edge(Remove(id), Put(id), Reason::Necessity),
            _ => {}
        }
        let used = step.from().into_iter().flat_map(|from| &from.depends_on);
        if step.from().is_some_and(|from| from.replaced_by.is_some()) {
            for old in used.clone().filter_map(|used| deposed.get(used)).flatten() {
                tasks.add_edge(Remove(id), Remove(old), Reason::Recorded);
            }
        }
        for (used, its_action) in used.filter_map(action) {
            match (step.action(), its_action) {
                (Action::Delete | Action::Replace, Action::Delete | Action::Replace) => {
                    tasks.add_edge(Remove(id), Remove(used), Reason::Recorded);
                }
                (Action::Update, Action::Delete) => {
                    _ = tasks.add_edge(Put(id), Remove(used), Reason::Caution)
                }
                _ => {}
            }
        }
    }
    for (deleted, updated) in overlaps(approved, filled) {
        tasks.add_edge(Remove(deleted), Put(updated), Reason::Overlap);
    }
    for weak in [Reason::Overlap, Reason::Caution, Reason::Recorded] {
        let components = kosaraju_scc(&tasks).into_iter().enumerate();
        let component: HashMap<_, _> =
            components.flat_map(|(n, all)| all.into_iter().map(move |task| (task, n))).collect();
        let kept = tasks
            .all_edges()
            .filter(|(from, to, reason)| **reason != weak || component[from] != component[to]);
        let mut pruned: DiGraphMap<_, _> = kept.map(|(from, to, reason)| (from, to, *reason)).collect();
        tasks.nodes().for_each(|task| _ = pruned.add_node(task));
        tasks = pruned;
    }
    tasks
}

/// Each delete with the updates of `filled` resources that it used, as a dependency or by the external id.
fn overlaps<'a>(
    approved: &'a Approved,
    filled: &BTreeSet<ResourceId>,
) -> Vec<(&'a ResourceId, &'a ResourceId)> {
    let updates = approved.steps.iter().filter_map(|(id, step)| match step {
        Step::Update { from, .. } if filled.contains(id) => Some((id, &from.external_id)),
        _ => None,
    });
    let updates: Vec<_> = updates.collect();
    let mut found = Vec::new();
    for (deleted, step) in &approved.steps {
        let Step::Delete { from } = step else { continue };
        let texts: HashSet<_> = from.settings.iter().flat_map(Value::texts).collect();
        let used = updates
            .iter()
            .filter(|(id, name)| from.depends_on.contains(*id) || texts.contains(name.as_str()));
        found.extend(used.map(|(updated, _)| (deleted, *updated)));
    }
    found
}

/// Steps that only add something, each with the replacements whose new object depends on it.
pub type Prerequisites = HashMap<ResourceId, HashSet<ResourceId>>;

/// Where caution has given way, a replacement's old object goes before these steps have run.
pub fn prerequisites(approved: &Approved) -> Prerequisites {
    let only_adds = |id: &&ResourceId| {
        matches!(approved.steps.get(*id), Some(Step::Create { .. } | Step::Read { .. } | Step::Keep { .. }))
    };
    let mut found = Prerequisites::new();
    for (replacement, _) in approved.steps.iter().filter(|(_, step)| step.deletes_first()) {
        let mut open = vec![replacement];
        while let Some(id) = open.pop() {
            for dependency in approved.graph.get(id).into_iter().flatten().filter(only_adds) {
                if found.entry(dependency.clone()).or_default().insert(replacement.clone()) {
                    open.push(dependency);
                }
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use petgraph::algo::{has_path_connecting, is_cyclic_directed};

    use super::*;
    use crate::record::ReplaceOrder;
    use crate::testing;

    fn id(name: &str) -> ResourceId {
        name.parse().unwrap()
    }

    /// Each step with the letters of the resources that it used, and of those that it will use.
    fn approved(steps: &[(&str, Action, &str, &str)]) -> Approved {
        let ids = |letters: &str| letters.chars().map(|letter| id(&letter.to_string())).collect();
        let mut approved = Approved::default();
        for &(name, action, used, uses) in steps {
            let mut step = testing::step(action);
            if let Step::Update { from, .. } | Step::Replace { from, .. } | Step::Delete { from } = &mut step
            {
                from.depends_on = ids(used);
            }
            approved.steps.insert(id(name), step);
            approved.graph.extend((action != Action::Delete).then(|| (id(name), ids(uses))));
        }
        approved
    }

    fn assert_order(approved: &Approved, expected: &[Task<'_>]) {
        let tasks = order(approved, &[id("f")].into());
        assert!(!is_cyclic_directed(&tasks));
        assert!(expected.windows(2).all(|pair| has_path_connecting(&tasks, pair[0], pair[1], None)));
    }

    #[test]
    fn a_delete_waits_for_the_update_that_lets_go_of_it() {
        let approved = approved(&[
            ("a", Action::Update, "b", "c"),
            ("b", Action::Delete, "", ""),
            ("c", Action::Create, "", ""),
        ]);
        assert_order(&approved, &[Task::Put(&id("c")), Task::Put(&id("a")), Task::Remove(&id("b"))]);
    }

    #[test]
    fn an_update_waits_for_the_delete_of_what_has_filled_it_in() {
        let mut approved = approved(&[
            ("a", Action::Delete, "f", ""),
            ("b", Action::Delete, "", ""),
            ("f", Action::Update, "", ""),
        ]);
        for step in approved.steps.values_mut() {
            match step {
                Step::Update { from, .. } => from.external_id = "shop".to_owned(),
                Step::Delete { from } if from.depends_on.is_empty() => from.settings = Some("shop".into()),
                _ => {}
            }
        }
        for deleted in ["a", "b"] {
            assert_order(&approved, &[Task::Remove(&id(deleted)), Task::Put(&id("f"))]);
        }
    }

    #[test]
    fn caution_gives_way_where_it_would_make_a_cycle() {
        let approved = approved(&[
            ("a", Action::Update, "b", "c"),
            ("b", Action::Delete, "c", ""),
            ("c", Action::Replace, "", ""),
        ]);
        let [a, b, c] = ["a", "b", "c"].map(id);
        assert_order(&approved, &[Task::Remove(&b), Task::Remove(&c), Task::Put(&c), Task::Put(&a)]);
    }

    #[test]
    fn an_old_object_outlasts_its_successors_create_and_its_users_updates() {
        let mut approved = approved(&[("a", Action::Update, "b", "b"), ("b", Action::Replace, "", "")]);
        let Some(Step::Replace { order, .. }) = approved.steps.get_mut("b") else { unreachable!() };
        *order = ReplaceOrder::CreateFirst;
        assert_order(&approved, &[Task::Put(&id("b")), Task::Put(&id("a")), Task::Remove(&id("b"))]);
    }

    #[test]
    fn entries_that_each_name_the_other_are_both_deleted() {
        let approved = approved(&[("a", Action::Delete, "b", ""), ("b", Action::Delete, "a", "")]);
        let tasks = order(&approved, &BTreeSet::new());
        assert_eq!((tasks.node_count(), tasks.edge_count()), (2, 0));
    }
}
