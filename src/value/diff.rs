//! Comparing values element by element.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::matching::{Matching, name_key};
use super::{Path, PathStep, Shape, Value};
use crate::allowance::checkpoint;

/// One place where two values differ. Null stands for a missing side.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub path: Path,
    pub before: Value,
    pub after: Value,
    /// The path names a set, and this is one element that left or joined it.
    pub in_set: bool,
}

/// A difference as people are shown it, for which the items of lists are matched by name or content.
///
/// An index in its path is the item's place afterwards, or before if the item has gone.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub difference: Difference,
    /// The names of the items that the path leads through, by the number of their step.
    pub names: Vec<(usize, Value)>,
    /// The path names a list, and the two sides are the names of its items in their order.
    pub is_order: bool,
}

impl From<Difference> for Line {
    fn from(difference: Difference) -> Self {
        Self { difference, names: Vec::new(), is_order: false }
    }
}

/// Every difference, in the order of their paths. Marks and the order of a set are no difference, and
/// null equals an empty collection, unless the shape is exact. An unknown value differs from everything.
/// Items are matched by place.
pub fn differences(before: &Value, after: &Value, shape: &Shape) -> Vec<Difference> {
    let lines = Comparison::run(Items::ByPlace, &Path::default(), before, after, shape);
    lines.into_iter().map(|line| line.difference).collect()
}

/// The lines that show `shown`, which are some of the differences between the two values.
pub fn lines(shown: &[Difference], before: &Value, after: &Value, shape: &Shape) -> Vec<Line> {
    fn outermost_list(difference: &Difference) -> Option<&[PathStep]> {
        let path = &difference.path;
        Some(&path[..path.iter().position(|step| matches!(step, PathStep::Index(_)))?])
    }
    let of_list = |group: &[Difference]| {
        let list = outermost_list(group.first()?)?;
        let [before, after] = [before, after].map(|side| side.get(list).unwrap_or_default());
        let shape = shape.at(list);
        // What is left out of the differences, such as an ignored setting, must not come back.
        if differences(&before, &after, shape).len() != group.len() {
            return None;
        }
        let lines = Comparison::run(Items::Matched, &list.iter().cloned().collect(), &before, &after, shape);
        Some(lines).filter(|lines| !lines.is_empty())
    };
    let groups = shown.chunk_by(|a, b| outermost_list(a) == outermost_list(b));
    groups
        .flat_map(|group| of_list(group).unwrap_or_else(|| group.iter().cloned().map(Line::from).collect()))
        .collect()
}

/// Whether `actual` is `expected` with its unknown parts filled in.
pub fn fits(expected: &Value, actual: &Value, shape: &Shape) -> bool {
    checkpoint();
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

#[derive(Clone, Copy, PartialEq)]
enum Items {
    ByPlace,
    Matched,
}

struct Comparison {
    items: Items,
    /// Those of the items that the comparison is within.
    names: Vec<(usize, Value)>,
    found: Vec<Line>,
}

impl Comparison {
    fn run(items: Items, path: &Path, before: &Value, after: &Value, shape: &Shape) -> Vec<Line> {
        checkpoint();
        let mut comparison = Self { items, names: Vec::new(), found: Vec::new() };
        if before != after || !after.is_known() {
            comparison.compare(path, &normalized(before, shape), &normalized(after, shape), shape);
        }
        comparison.found
    }

    fn differ(&mut self, path: &Path, before: &Value, after: &Value, in_set: bool) {
        let hide = before.is_sensitive() || after.is_sensitive();
        let [before, after] = [before, after].map(|side| side.clone().sensitive_if(hide));
        let difference = Difference { path: path.clone(), before, after, in_set };
        self.found.push(Line { difference, names: self.names.clone(), is_order: false });
    }

    fn compare(&mut self, path: &Path, before: &Value, after: &Value, shape: &Shape) {
        use Value::{List, Map, Null};
        checkpoint();
        match (before.under_real_mark(), after.under_real_mark()) {
            (Null, only) | (only, Null) if *shape == Shape::Exact && only.is_empty() && !only.is_null() => {
                self.differ(path, before, after, false)
            }
            (Map(_), Map(_) | Null) | (Null, Map(_)) => {
                let keys = before.entries().keys().chain(after.entries().keys());
                for key in keys.map(String::as_str).collect::<BTreeSet<_>>() {
                    let mut path = path.child(key);
                    if before.has_real_key(key) || after.has_real_key(key) {
                        path = path.with_real_keys(|other| other == key);
                    }
                    self.compare(&path, before.field(key), after.field(key), shape.field(key));
                }
            }
            (List(_), List(_) | Null) | (Null, List(_)) => match (shape, self.items) {
                (Shape::Set(_), _) => self.compare_sets(path, before.items(), after.items()),
                (_, Items::ByPlace) => {
                    self.compare_by_place(path, before.items(), after.items(), shape.item())
                }
                (_, Items::Matched) => {
                    self.compare_matched(path, before.items(), after.items(), shape.item())
                }
            },
            _ if after.is_known() && before.reveal_json() == after.reveal_json() => {}
            _ => self.differ(path, before, after, false),
        }
    }

    fn compare_sets(&mut self, path: &Path, before: &[Value], after: &[Value]) {
        let old = by_identity(before);
        let new = by_identity(after);
        for (id, item) in &old {
            if !new.contains_key(id) {
                self.differ(path, item, &Value::Null, true);
            }
        }
        for item in after {
            if !item.is_known() || !old.contains_key(&identity(item)) {
                self.differ(path, &Value::Null, item, true);
            }
        }
    }

    fn compare_items(&mut self, path: &Path, old: Option<&Value>, new: Option<&Value>, shape: &Shape) {
        match (old, new) {
            (Some(old), Some(new)) => self.compare(path, old, new, shape),
            (Some(Value::Null), None) if *shape == Shape::Exact => {}
            _ => self.differ(path, old.unwrap_or(&Value::Null), new.unwrap_or(&Value::Null), false),
        }
    }

    fn compare_by_place(&mut self, path: &Path, old: &[Value], new: &[Value], shape: &Shape) {
        for index in 0..old.len().max(new.len()) {
            self.compare_items(&path.child(index), old.get(index), new.get(index), shape);
        }
    }

    fn compare_matched(&mut self, path: &Path, old: &[Value], new: &[Value], shape: &Shape) {
        let key = name_key(old, new);
        // The gaps within an item are no part of its content.
        let [old, new] = [old, new].map(|items| match key {
            Some(_) => Cow::Borrowed(items),
            None => items.iter().map(Value::without_gaps).collect(),
        });
        let (old, new) = (&*old, &*new);
        let is_single_block = old.len() == 1 && new.len() == 1;
        let matching = Matching::of_items(old, new);
        for pair in &matching.pairs {
            let [old, new] = [pair.old.map(|at| &old[at]), pair.new.map(|at| &new[at])];
            let outer_names = self.names.len();
            self.names.extend(key.zip(new.or(old)).map(|(key, item)| (path.len(), item.field(key).clone())));
            let path_at = |place: Option<usize>| path.child(place.unwrap_or_default());
            if key.is_none() && !is_single_block && old.zip(new).is_some_and(are_unrelated) {
                self.compare_items(&path_at(pair.old), old, None, shape);
                self.compare_items(&path_at(pair.new), None, new, shape);
            } else {
                self.compare_items(&path_at(pair.new.or(pair.old)), old, new, shape);
            }
            self.names.truncate(outer_names);
        }
        if let Some(key) = key
            && matching.is_reordered()
        {
            let names = |items: &[Value]| {
                Value::List(items.iter().filter(|it| !it.is_null()).map(|it| it.field(key).clone()).collect())
            };
            let difference =
                Difference { path: path.clone(), before: names(old), after: names(new), in_set: false };
            self.found.push(Line { difference, names: self.names.clone(), is_order: true });
        }
    }
}

/// Whether two maps differ in most of their fields, so that one is better shown gone and the other new.
fn are_unrelated((old, new): (&Value, &Value)) -> bool {
    let keys: BTreeSet<_> = old.entries().keys().chain(new.entries().keys()).collect();
    let differing = keys.iter().filter(|key| identity(old.field(key)) != identity(new.field(key))).count();
    new.is_known()
        && !old.is_sensitive()
        && !new.is_sensitive()
        && differing > 1
        && differing * 2 > keys.len()
}

fn identity(item: &Value) -> String {
    item.reveal_json().to_string()
}

fn by_identity(items: &[Value]) -> BTreeMap<String, &Value> {
    items.iter().map(|item| (identity(item), item)).collect()
}

/// Sorts sets, and drops the entries of maps that are null, or empty where that means the same.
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
        Value::Map(map) => {
            Value::map((map.iter()).map(|(key, value)| (key, normalized(value, shape.field(key)))).filter(
                |(key, value)| match shape.field(key) {
                    Shape::Exact => !value.is_null(),
                    _ => !value.is_empty(),
                },
            ))
        }
        scalar => scalar.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::value;
    use super::*;

    fn shape() -> Shape {
        Shape::object([("ports", Shape::Set(Box::new(Shape::Any)))])
    }

    fn shown(before: &Value, after: &Value) -> Vec<String> {
        let line = |Line { difference: d, names, .. }| {
            format!("{} {names:?}: {:?} -> {:?}", d.path, d.before, d.after)
        };
        super::lines(&differences(before, after, &shape()), before, after, &shape())
            .into_iter()
            .map(line)
            .collect()
    }

    #[test]
    fn people_are_shown_items_matched_by_name_or_content() {
        let before = value!({"rules": [{"verb": "a"}, {"verb": "b"}], "env": [{"name": "A", "value": 1}, {"name": "B"}]});
        let after = value!({"rules": [{"verb": "x"}, {"verb": "a"}, {"verb": "b"}], "env": [{"name": "B"}, {"name": "A", "value": 2}]});
        let expected = [
            r#"env[1].value [(1, "A")]: 1 -> 2"#,
            r#"env []: ["A", "B"] -> ["B", "A"]"#,
            r#"rules[0] []: null -> {"verb": "x"}"#,
        ];
        assert_eq!(shown(&before, &after), expected);
    }

    #[test]
    fn unrelated_items_are_shown_whole_and_without_gaps() {
        let before = value!({"rules": [{"on": ["a"], "verbs": ["get", "list"]}, {"on": ["z"]}]});
        let after = value!({"rules": [{"on": ["b"], "verbs": ["put", null]}, {"on": ["z"]}]});
        let expected = [
            r#"rules[0] []: {"on": ["a"], "verbs": ["get", "list"]} -> null"#,
            r#"rules[0] []: null -> {"on": ["b"], "verbs": ["put"]}"#,
        ];
        assert_eq!(shown(&before, &after), expected);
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
