//! Comparing values element by element.

use std::collections::{BTreeMap, BTreeSet};

use super::{Path, Shape, Value};

/// One place where two values differ. Null stands for a missing side.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub path: Path,
    pub before: Value,
    pub after: Value,
    /// The path names a set, and this is one element that left or joined it.
    pub in_set: bool,
}

/// Every difference, in the order of their paths. Marks and the order of a set are no difference, and
/// null equals an empty collection. An unknown value differs from everything.
pub fn differences(before: &Value, after: &Value, shape: &Shape) -> Vec<Difference> {
    let mut found = Vec::new();
    if before != after || !after.is_known() {
        let (before, after) = (normalized(before, shape), normalized(after, shape));
        compare(&Path::default(), &before, &after, shape, &mut found);
    }
    found
}

/// Whether `actual` is `expected` with its unknown parts filled in.
pub fn fits(expected: &Value, actual: &Value, shape: &Shape) -> bool {
    let (expected, actual) = (expected.reveal(), actual.reveal());
    if expected.is_known() {
        return differences(expected, actual, shape).is_empty();
    }
    let (wanted, got) = (expected.items(), actual.items());
    match (expected, shape) {
        (Value::Map(map), _) => (map.keys().chain(actual.entries().keys()))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .all(|key| fits(expected.field(key), actual.field(key), shape.field(key))),
        (Value::List(_), Shape::Set(item)) => {
            (wanted.iter()).all(|w| got.iter().any(|g| fits(w, g, item)))
                && (got.iter()).all(|g| wanted.iter().any(|w| fits(w, g, item)))
        }
        (Value::List(_), _) => {
            wanted.len() == got.len() && wanted.iter().zip(got).all(|(w, g)| fits(w, g, shape.item()))
        }
        _ => true,
    }
}

fn compare(path: &Path, before: &Value, after: &Value, shape: &Shape, found: &mut Vec<Difference>) {
    use Value::{List, Map, Null};
    let mut differ = |before: &Value, after: &Value, in_set| {
        let hide = before.is_sensitive() || after.is_sensitive();
        found.push(Difference {
            path: path.clone(),
            before: before.clone().sensitive_if(hide),
            after: after.clone().sensitive_if(hide),
            in_set,
        });
    };
    match (before.under_real_mark(), after.under_real_mark()) {
        (Map(_), Map(_) | Null) | (Null, Map(_)) => {
            let keys = before.entries().keys().chain(after.entries().keys());
            for key in keys.map(String::as_str).collect::<BTreeSet<_>>() {
                let mut path = path.child(key);
                if before.has_real_key(key) || after.has_real_key(key) {
                    path = path.with_real_keys(|other| other == key);
                }
                compare(&path, before.field(key), after.field(key), shape.field(key), found);
            }
        }
        (List(_), List(_) | Null) | (Null, List(_)) if matches!(shape, Shape::Set(_)) => {
            let old = by_identity(before.items());
            let new = by_identity(after.items());
            for (id, item) in &old {
                if !new.contains_key(id) {
                    differ(item, &Null, true);
                }
            }
            for item in after.items() {
                if !item.is_known() || !old.contains_key(&identity(item)) {
                    differ(&Null, item, true);
                }
            }
        }
        (List(_), List(_) | Null) | (Null, List(_)) => {
            let (old, new) = (before.items(), after.items());
            for index in 0..old.len().max(new.len()) {
                match (old.get(index), new.get(index)) {
                    (Some(old), Some(new)) => {
                        compare(&path.child(index), old, new, shape.item(), found);
                    }
                    (old, new) => found.push(Difference {
                        path: path.child(index),
                        before: old.cloned().unwrap_or_default(),
                        after: new.cloned().unwrap_or_default(),
                        in_set: false,
                    }),
                }
            }
        }
        _ if after.is_known() && before.reveal_json() == after.reveal_json() => {}
        _ => differ(before, after, false),
    }
}

fn identity(item: &Value) -> String {
    item.reveal_json().to_string()
}

fn by_identity(items: &[Value]) -> BTreeMap<String, &Value> {
    items.iter().map(|item| (identity(item), item)).collect()
}

/// Sorts sets, and drops the entries of maps that are null or empty.
fn normalized(value: &Value, shape: &Shape) -> Value {
    match value {
        Value::Sensitive(inner) => normalized(inner, shape).sensitive(),
        Value::Real(real) => real.pass_on(normalized(&real.value, shape)),
        Value::List(items) => {
            let mut items: Vec<_> = items.iter().map(|i| normalized(i, shape.item())).collect();
            if matches!(shape, Shape::Set(_)) {
                items.sort_by_cached_key(identity);
                items.dedup_by(|a, b| a.is_known() && a == b);
            }
            Value::List(items)
        }
        Value::Map(map) => Value::map(
            (map.iter())
                .map(|(key, value)| (key, normalized(value, shape.field(key))))
                .filter(|(_, value)| !is_empty(value)),
        ),
        scalar => scalar.clone(),
    }
}

fn is_empty(value: &Value) -> bool {
    match value.reveal() {
        Value::List(items) => items.is_empty(),
        Value::Map(map) => map.is_empty(),
        other => other.is_null(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::value;
    use super::*;

    fn shape() -> Shape {
        Shape::object([("ports", Shape::Set(Box::new(Shape::Any)))])
    }

    fn lines(before: &Value, after: &Value) -> Vec<String> {
        let line = |d: Difference| format!("{}: {:?} -> {:?}", d.path, d.before, d.after);
        (differences(before, after, &shape()).into_iter().map(line)).collect()
    }

    #[test]
    fn order_emptiness_and_marks_are_no_difference() {
        let before = value!({"ports": [1, 2], "tags": {}, "key": "k", "note": null});
        let after = Value::map([("ports", value!([2, 1, 2])), ("key", value!("k").sensitive())]);
        assert_eq!(lines(&before, &after), [""; 0]);
    }

    #[test]
    fn collections_differ_element_by_element() {
        let before = value!({"ports": [{"n": 80}], "list": ["a", "b"], "tags": {"a": 1}});
        let after = value!({"ports": [{"n": 22}, {"n": 80}], "list": ["b"]});
        let expected = [
            r#"list[0]: "a" -> "b""#,
            r#"list[1]: "b" -> null"#,
            r#"ports: null -> {"n": 22}"#,
            "tags.a: 1 -> null",
        ];
        assert_eq!(lines(&before, &after), expected);
    }

    #[test]
    fn one_sensitive_side_hides_both_and_the_keys_within() {
        let before = Value::map([("login", value!({"a": 1}).sensitive())]);
        let after = value!({"login": {"b": 2}});
        assert_eq!(lines(&before, &after), ["login: (sensitive) -> (sensitive)"]);
    }

    #[test]
    fn only_unknown_parts_may_be_filled_in() {
        let ports = Value::List(vec![Value::Unknown, value!(80)]);
        let expected = Value::map([("ports", ports), ("size", value!(1))]);
        let fit = |actual| fits(&expected, &actual, &shape());
        assert!(fit(value!({"ports": [80, 22], "size": 1})));
        assert!(!fit(value!({"ports": [81, 22], "size": 1})));
        assert!(!fit(value!({"ports": [80, 22], "size": 2})));
        assert!(!fit(value!({"ports": [80, 22], "size": 1, "more": true})));
    }
}
