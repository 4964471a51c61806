//! Which item of one list is which item of another.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use similar::{Algorithm, capture_diff_slices};

use super::Value;

/// The keys by which items are known, the likeliest first.
const NAME_KEYS: [&str; 7] = ["name", "Name", "Sid", "mountPath", "containerPort", "port", "key"];

/// Matching by content takes up to the square of the length. Longer stretches are matched by place.
const LONGEST_STRETCH: usize = 2000;

/// The places of one item. It has only one if it has come or gone.
pub struct Pair {
    pub old: Option<usize>,
    pub new: Option<usize>,
}

pub struct Matching {
    pub pairs: Vec<Pair>,
}

/// A null stands for an item that has gone, and so is no item.
fn present(items: &[Value]) -> impl Iterator<Item = (usize, &Value)> {
    items.iter().enumerate().filter(|(_, item)| !item.is_null())
}

/// The key under which each item of both lists has a name of its own, which may be shown.
pub fn name_key(old: &[Value], new: &[Value]) -> Option<&'static str> {
    let names_all = |items: &[Value], key: &str| {
        let mut seen = HashSet::new();
        present(items).all(|(_, item)| {
            let name = item.field(key);
            let is_plain = matches!(name.under_real_mark(), Value::Text(_) | Value::Number(_));
            !item.is_sensitive() && is_plain && seen.insert(name.reveal_as_text())
        })
    };
    NAME_KEYS.into_iter().find(|key| names_all(old, key) && names_all(new, key))
}

impl Matching {
    /// By name where the items have names, and else by content.
    pub fn of_items(old: &[Value], new: &[Value]) -> Self {
        match name_key(old, new) {
            Some(key) => Self::by_name(old, new, key),
            None => Self::by_content(old, new),
        }
    }

    pub fn by_name(old: &[Value], new: &[Value], key: &str) -> Self {
        let name = |item: &Value| item.field(key).reveal_as_text();
        let mut unmatched: HashMap<_, _> = present(old).map(|(at, item)| (name(item), at)).collect();
        let kept: Vec<_> = present(new)
            .map(|(at, item)| Pair { old: unmatched.remove(&name(item)), new: Some(at) })
            .collect();
        let gone = present(old).filter(|(_, item)| unmatched.contains_key(&name(item)));
        Self { pairs: gone.map(|(at, _)| Pair { old: Some(at), new: None }).chain(kept).collect() }
    }

    pub fn by_content(old: &[Value], new: &[Value]) -> Self {
        let contents = |items| -> (Vec<_>, Vec<_>) {
            present(items).map(|(at, item)| (at, item.reveal_json().to_string())).unzip()
        };
        let (old_places, old) = contents(old);
        let (new_places, new) = contents(new);
        let in_place =
            |it: Pair| Pair { old: it.old.map(|at| old_places[at]), new: it.new.map(|at| new_places[at]) };
        Self { pairs: Self::of(&old, &new).pairs.into_iter().map(in_place).collect() }
    }

    /// Matches equal items as far as their order allows, and those between them by place.
    pub fn of<T: Ord + Hash>(old: &[T], new: &[T]) -> Self {
        let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let end =
            old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
        let [old, new] = [old, new].map(|all| &all[start..all.len() - end]);
        let middle = if old.len().max(new.len()) > LONGEST_STRETCH {
            vec![(old.len(), new.len())]
        } else {
            let stretches = capture_diff_slices(Algorithm::Myers, old, new);
            stretches.iter().map(|it| (it.old_range().len(), it.new_range().len())).collect()
        };
        let mut pairs = Vec::new();
        let (mut old_at, mut new_at) = (0, 0);
        for (old_length, new_length) in [(start, start)].into_iter().chain(middle).chain([(end, end)]) {
            pairs.extend((0..old_length.max(new_length)).map(|n| Pair {
                old: (n < old_length).then_some(old_at + n),
                new: (n < new_length).then_some(new_at + n),
            }));
            old_at += old_length;
            new_at += new_length;
        }
        Self { pairs }
    }

    /// Whether any item is in another place than before.
    pub fn has_moves(&self) -> bool {
        self.pairs.iter().any(|pair| pair.old.zip(pair.new).is_some_and(|(old, new)| old != new))
    }

    /// Whether the items that both lists have are in another order.
    pub fn is_reordered(&self) -> bool {
        !self.pairs.iter().filter(|pair| pair.new.is_some()).filter_map(|pair| pair.old).is_sorted()
    }
}
