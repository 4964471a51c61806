//! Where the nodes of a graph stand: each in a column to the right of all that it uses.

use std::collections::BTreeSet;

/// Returns the column and the row of each node. An edge is a node with one that it uses.
pub fn arrange(nodes: usize, edges: &BTreeSet<(usize, usize)>) -> Vec<(usize, usize)> {
    let mut columns = vec![None; nodes];
    for node in 0..nodes {
        column(node, edges, &mut columns);
    }
    let mut places = vec![(0, 0); nodes];
    for column in 0..=columns.iter().flatten().copied().max().unwrap_or(0) {
        // Near the rows of what it uses, so that few edges cross.
        let wish = |node: usize| {
            let rows: Vec<_> = used(node, edges).map(|other| places[other].1).collect();
            rows.iter().sum::<usize>() * 10 / rows.len().max(1)
        };
        let is_used = |node: usize| edges.iter().any(|(_, other)| *other == node);
        let mut members: Vec<_> = (0..nodes).filter(|node| columns[*node] == Some(column)).collect();
        members.sort_by_cached_key(|node| (wish(*node), !is_used(*node)));
        for (row, node) in members.into_iter().enumerate() {
            places[node] = (column, row);
        }
    }
    places
}

fn used(node: usize, edges: &BTreeSet<(usize, usize)>) -> impl Iterator<Item = usize> {
    edges.range((node, 0)..=(node, usize::MAX)).map(|(_, other)| *other)
}

fn column(node: usize, edges: &BTreeSet<(usize, usize)>, columns: &mut [Option<usize>]) -> usize {
    if let Some(known) = columns[node] {
        return known;
    }
    // Folded modules can use each other, and a circle ends here.
    columns[node] = Some(0);
    let own = used(node, edges).map(|other| column(other, edges, columns) + 1).max().unwrap_or(0);
    columns[node] = Some(own);
    own
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_stands_right_of_what_it_uses_and_no_two_share_a_place() {
        assert_eq!(
            arrange(5, &[(0, 3), (0, 4), (3, 2), (4, 1)].into()),
            [(2, 0), (0, 0), (0, 1), (1, 1), (1, 0)]
        );
        assert_eq!(BTreeSet::from_iter(arrange(3, &[(0, 1), (1, 2), (2, 0)].into())).len(), 3);
    }
}
