//! Keeping an expression once that many others use.
//!
//! Modules build local upon local. If each were written into all its uses, a value that is known only after an apply
//! would double the size of the tree at every step.

use std::collections::BTreeMap;

use super::ast::{Kind, Node};
use crate::allowance::checkpoint;

/// A smaller expression is simply written in.
const LIGHTEST: usize = 1024;
const SHALLOWEST: usize = 16;

/// Each uses only those before it.
#[derive(Default)]
pub struct SharedParts(Vec<Node>);

impl SharedParts {
    /// A short node of the same meaning. Lists and objects stay what they are, so that their parts can be picked.
    pub fn share(&mut self, node: &Node) -> Node {
        match node.kind() {
            Kind::Constant(_) => node.clone(),
            _ if node.weight() < LIGHTEST && node.depth() < SHALLOWEST => node.clone(),
            kind @ (Kind::Fields(_) | Kind::Tuple(_)) => {
                Node::new(kind.map(|part| self.share(part)), node.at())
            }
            _ => {
                self.0.push(node.clone());
                Node::new(Kind::Shared(self.0.len() - 1), node.at())
            }
        }
    }

    /// With all the parts that it uses, so that it can be evaluated.
    pub fn whole(&self, node: &Node) -> Node {
        let mut places = BTreeMap::new();
        let mut open = if self.0.is_empty() { Vec::new() } else { vec![node] };
        while let Some(next) = open.pop() {
            checkpoint();
            next.walk(&mut |part| {
                if let Kind::Shared(old) = part.kind()
                    && places.insert(*old, 0).is_none()
                {
                    open.push(&self.0[*old]);
                }
            });
        }
        if places.is_empty() {
            return node.clone();
        }
        for (new, place) in places.values_mut().enumerate() {
            *place = new;
        }
        let parts = places.keys().map(|old| &self.0[*old]).chain([node]);
        Node::new(Kind::Let(parts.map(|part| renumbered(part, &places)).collect()), node.at())
    }
}

fn renumbered(node: &Node, places: &BTreeMap<usize, usize>) -> Node {
    match node.kind() {
        Kind::Shared(old) => Node::new(Kind::Shared(places[old]), node.at()),
        kind if node.is_outward() => Node::new(kind.map(|part| renumbered(part, places)), node.at()),
        _ => node.clone(),
    }
}
