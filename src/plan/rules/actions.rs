//! The texts that a rule compares with a change's action. A misspelt one would make the rule never match.

use crate::lang::{Kind, Node, Operator, SPLAT_ITEM, Value};

pub fn named_in(rule: &Node) -> Vec<&str> {
    let mut found = Vec::new();
    collect(rule, &[], &mut found);
    found.into_iter().filter_map(Value::as_text).map(|text| &**text).collect()
}

/// `variables` are those that stand for a change here. A setting may be named `action` too.
fn collect<'a>(node: &'a Node, variables: &[&'a str], found: &mut Vec<&'a Value>) {
    let kind = node.kind();
    match kind {
        Kind::Binary(Operator::Equal | Operator::NotEqual, left, right) => {
            for (one, other) in [(left, right), (right, left)] {
                if is_action(one, variables) {
                    found.extend(other.as_constant());
                }
            }
        }
        Kind::Call(call) if let ("contains", [list, item]) = (&*call.name, &call.arguments[..]) => {
            if is_action(item, variables) {
                found.extend(list.as_constant().into_iter().flat_map(Value::items));
            }
            if loop_over_changes(list.kind()).is_some_and(|(variable, each)| is_action(each, &[variable])) {
                found.extend(item.as_constant());
            }
        }
        _ => {}
    }
    for (place, child) in kind.children().into_iter().enumerate() {
        let outer = variables.iter().copied().filter(|name| !kind.binds(place, name));
        let own = loop_over_changes(kind).map(|(name, _)| name).filter(|name| kind.binds(place, name));
        collect(child, &outer.chain(own).collect::<Vec<_>>(), found);
    }
}

/// The loop's variable, and what it gives for each change.
fn loop_over_changes(kind: &Kind) -> Option<(&str, &Node)> {
    let (collection, variable, each) = match kind {
        Kind::For(it) => (&it.collection, &*it.value_name, &it.value),
        Kind::Splat(collection, each) => (collection, SPLAT_ITEM, each),
        _ => return None,
    };
    matches!(owner_of(collection, "changes")?, Kind::Input(_)).then_some((variable, each))
}

fn is_action(node: &Node, variables: &[&str]) -> bool {
    matches!(owner_of(node, "action"), Some(Kind::Variable(name)) if variables.contains(&&**name))
}

/// The `a` of `a.attribute`.
fn owner_of<'a>(node: &'a Node, attribute: &str) -> Option<&'a Kind> {
    let Kind::Index(owner, key) = node.kind() else { return None };
    (**key.as_constant()?.as_text()? == *attribute).then_some(owner.kind())
}
