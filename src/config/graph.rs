//! The order of a file's resources.

use std::collections::{BTreeSet, HashMap};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use crate::allowance::checkpoint;
use crate::model::{Graph, ResourceId};

type Groups = Vec<Vec<ResourceId>>;

/// Groups the resources so that each group depends only on earlier ones, and finds the cycles.
pub fn levels(resources: &Graph) -> (Groups, Groups) {
    let mut graph = DiGraphMap::<&ResourceId, ()>::new();
    for (id, depends_on) in resources {
        checkpoint();
        graph.add_node(id);
        for other in depends_on.iter().filter(|other| resources.contains_key(*other)) {
            graph.add_edge(id, other, ());
        }
    }
    let mut levels = Groups::new();
    let mut cycles = Groups::new();
    let mut level_of = HashMap::<_, usize>::new();
    // Components come in reverse topological order: dependencies first.
    for component in kosaraju_scc(&graph) {
        if component.len() > 1 || graph.contains_edge(component[0], component[0]) {
            cycles.push(cycle_within(&graph, &component.iter().copied().collect()));
        }
        for id in component {
            let below = graph.neighbors(id).filter_map(|other| level_of.get(other));
            let level = below.max().map_or(0, |deepest| deepest + 1);
            level_of.insert(id, level);
            levels.resize_with(levels.len().max(level + 1), Vec::new);
            levels[level].push(id.clone());
        }
    }
    (levels, cycles)
}

/// Follows edges inside a strongly connected component until they come round.
fn cycle_within(graph: &DiGraphMap<&ResourceId, ()>, component: &BTreeSet<&ResourceId>) -> Vec<ResourceId> {
    let mut walk = Vec::new();
    let mut seen_at = HashMap::new();
    let mut next = component.first().copied();
    while let Some(id) = next {
        if let Some(start) = seen_at.insert(id, walk.len()) {
            return walk.split_off(start);
        }
        walk.push(id.clone());
        next = graph.neighbors(id).find(|other| component.contains(other));
    }
    walk
}

pub fn describe_cycle(cycle: &[ResourceId]) -> String {
    const SHOWN: usize = 10;
    let mut names: Vec<&str> = cycle.iter().take(SHOWN).map(|id| &**id).collect();
    if cycle.len() > SHOWN {
        names.push("…");
    }
    format!("dependency cycle: {} -> {}", names.join(" -> "), cycle[0])
}
