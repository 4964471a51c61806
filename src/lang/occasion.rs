//! The clock and chance, for values that have to be the same wherever they are used in one apply.

use std::sync::Arc;

use jiff::Timestamp;

use super::ast::{Call, Kind, Node, Once, SPLAT_ITEM};
use super::functions::{self, Needs};
use super::value::Name;

/// One apply.
#[derive(Clone)]
pub struct Occasion {
    pub began: Timestamp,
    /// It is secret, since a `uuid()` may be.
    pub seed: String,
}

/// Gives each call that depends on the moment a number, unless it has one. `next` is the first that is free.
pub fn numbered(node: &Node, next: &mut usize) -> Node {
    if node.call_needing(Needs::TheMoment).is_none() { node.clone() } else { within(node, next, &[]) }
}

fn within(node: &Node, next: &mut usize, variables: &[Name]) -> Node {
    let own: Vec<_> = match node.kind() {
        Kind::For(each) => each.names().cloned().collect(),
        Kind::Splat(..) => vec![SPLAT_ITEM.into()],
        _ => Vec::new(),
    };
    let inner = [variables, &own].concat();
    // The first child of a loop is what it goes over.
    let mut is_first = true;
    let mut kind = node
        .kind()
        .map(|child| within(child, next, if std::mem::take(&mut is_first) { variables } else { &inner }));
    if let Kind::Call(Call { name, once: once @ None, .. }) = &mut kind
        && functions::named(name).is_ok_and(|it| it.needs == Needs::TheMoment)
    {
        *once = Some(Arc::new(Once { number: *next, variables: variables.to_vec() }));
        *next += 1;
    }
    Node::new(kind, node.at())
}
