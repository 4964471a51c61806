//! Changing parts of a value.

use super::{Map, Path, PathStep, Value};

impl Value {
    /// Puts `new` at `path`, making maps and lists on the way.
    pub fn set(&mut self, path: &[PathStep], new: Self) {
        let Some((step, rest)) = path.split_first() else {
            *self = new;
            return;
        };
        match (&mut *self, step) {
            (Self::Sensitive(inner), _) => inner.set(path, new),
            (Self::Real(real), PathStep::Key(_)) if matches!(real.value, Self::Map(_)) => {
                real.value.set(path, new)
            }
            (Self::Map(map), PathStep::Key(key)) => map.entry(key.to_string()).or_default().set(rest, new),
            (Self::List(items), PathStep::Index(index)) => {
                items.resize(items.len().max(index + 1), Self::Null);
                items[*index].set(rest, new);
            }
            (_, step) => {
                *self = if matches!(step, PathStep::Key(_)) {
                    Self::Map(Map::new())
                } else {
                    Self::List(Vec::new())
                };
                self.set(path, new);
            }
        }
    }

    /// Takes out the key at `path`, or the item there and all items after it.
    fn unset(&mut self, path: &[PathStep]) {
        match (self, path) {
            (Self::Sensitive(inner), _) => inner.unset(path),
            (Self::Real(real), _) => real.value.unset(path),
            (Self::Map(map), [PathStep::Key(key)]) => _ = map.remove(&**key),
            (Self::List(items), [PathStep::Index(index)]) => items.truncate(*index),
            (Self::Map(map), [PathStep::Key(key), rest @ ..]) => {
                if let Some(value) = map.get_mut(&**key) {
                    value.unset(rest);
                }
            }
            (Self::List(items), [PathStep::Index(index), rest @ ..]) => {
                if let Some(item) = items.get_mut(*index) {
                    item.unset(rest);
                }
            }
            _ => {}
        }
    }

    /// Copies what `source` has at each of `paths`, and unsets the path where `source` has nothing.
    /// A path is skipped if its parent is unknown, or if it is in a list item that either value lacks.
    pub fn keeping<'a>(mut self, paths: impl IntoIterator<Item = &'a Path>, source: &Self) -> Self {
        for path in paths {
            let parent = &path[..path.len().saturating_sub(1)];
            let item =
                parent.iter().rposition(|step| matches!(step, PathStep::Index(_))).map(|at| &path[..=at]);
            let lacks_item = item.is_some_and(|item| self.get(item).is_none() || source.get(item).is_none());
            let has_unknown_parent = !path.is_empty() && self.get(parent) == Some(Self::Unknown);
            if lacks_item || has_unknown_parent {
                continue;
            }
            match source.get(path).filter(|kept| !kept.is_null()) {
                Some(kept) => self.set(path, kept),
                None => self.unset(path),
            }
        }
        self
    }

    /// Whether something other than null is at `path`.
    pub fn has(&self, path: &[PathStep]) -> bool {
        self.get(path).is_some_and(|value| !value.is_null())
    }

    /// Whether it is null, or an empty list or map.
    pub fn is_empty(&self) -> bool {
        match self.reveal() {
            Self::List(items) => items.is_empty(),
            Self::Map(map) => map.is_empty(),
            other => other.is_null(),
        }
    }

    /// Without the keys that are unset, at any depth.
    pub fn without_nulls(&self) -> Self {
        match self {
            Self::Map(map) => Self::map(
                map.iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key, it.without_nulls())),
            ),
            Self::List(items) => Self::List(items.iter().map(Self::without_nulls).collect()),
            Self::Sensitive(inner) => inner.without_nulls().sensitive(),
            other => other.clone(),
        }
    }

    /// Drops the list items that are null, at any depth. A null stands for an item that was taken out.
    pub fn without_gaps(&self) -> Self {
        match self {
            Self::List(items) => {
                Self::List(items.iter().filter(|it| !it.is_null()).map(Self::without_gaps).collect())
            }
            Self::Map(map) => Self::map(map.iter().map(|(key, it)| (key, it.without_gaps()))),
            other => other.clone(),
        }
    }
}
