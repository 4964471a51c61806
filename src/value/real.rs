//! The mark for real text: a text or a key that somebody unknown has typed into a real object.
//!
//! The mark travels with its value through references and templates, and whatever shows a value
//! hides what is marked. It makes no difference to comparisons, hashes, digests or the stored form.
//!
//! Only the planner's scope and the differences of a plan or of drift hold marked values. Backends
//! and the record never get one. So their values come without marks, and [`RealTexts`] puts them on.

use std::collections::BTreeSet;

use super::{Difference, Line, Path, Value};
use crate::allowance::checkpoint;

/// A text that is real text, or a map in which some keys are.
#[derive(Clone)]
pub struct Real {
    pub(super) value: Value,
    keys: BTreeSet<String>,
}

impl Real {
    /// Marks `new`, which was made from this value: as real text if it is a text, or in the same keys.
    pub fn pass_on(&self, new: Value) -> Value {
        new.with_real_keys(self.keys.clone()).real_if(true)
    }
}

impl Value {
    /// Marks a text as real text. Other values stay as they are: numbers and booleans always show.
    pub fn real_if(self, condition: bool) -> Self {
        match self {
            Self::Text(_) if condition => Self::Real(Box::new(Real { value: self, keys: BTreeSet::new() })),
            other => other,
        }
    }

    fn with_real_keys(self, keys: BTreeSet<String>) -> Self {
        match self {
            Self::Map(_) if !keys.is_empty() => Self::Real(Box::new(Real { value: self, keys })),
            other => other,
        }
    }

    pub fn is_real_text(&self) -> bool {
        matches!(self, Self::Real(real) if matches!(real.value, Self::Text(_)))
    }

    pub fn has_real_key(&self, key: &str) -> bool {
        matches!(self, Self::Real(real) if real.keys.contains(key))
    }

    pub fn holds_real_text(&self) -> bool {
        self.any(&|part| matches!(part, Self::Real(_)))
    }

    /// The value under a mark for real text. Unlike `reveal`, it leaves a sensitive value as it is.
    pub fn under_real_mark(&self) -> &Self {
        match self {
            Self::Real(real) => &real.value,
            other => other,
        }
    }

    /// Takes off every mark for real text, and adds what was marked to `taken`.
    pub fn take_real_marks(&mut self, taken: &mut BTreeSet<String>) {
        if let Self::Real(real) = self {
            taken.append(&mut real.keys);
            taken.extend(real.value.reveal_text().map(str::to_owned));
            *self = std::mem::take(&mut real.value);
        }
        match self {
            Self::List(items) => items.iter_mut().for_each(|item| item.take_real_marks(taken)),
            Self::Map(map) => map.iter_mut().for_each(|(_, value)| value.take_real_marks(taken)),
            // What a secret was made from must not get into a set that has no mark for secrets.
            Self::Sensitive(inner) => inner.take_real_marks(&mut BTreeSet::new()),
            _ => {}
        }
    }

    /// Marks each text and each key for which `is_real` holds. Nothing within a secret needs a mark.
    fn marked_where(self, is_real: &impl Fn(&str) -> bool) -> Self {
        checkpoint();
        match self {
            Self::Text(ref text) if is_real(text) => self.real_if(true),
            Self::List(items) => Self::List(items.into_iter().map(|it| it.marked_where(is_real)).collect()),
            Self::Map(map) => {
                let keys = map.keys().filter(|key| is_real(key)).cloned().collect();
                Self::map(map.into_iter().map(|(key, it)| (key, it.marked_where(is_real))))
                    .with_real_keys(keys)
            }
            Self::Real(mut real) if matches!(real.value, Self::Map(_)) => {
                let mut keys = std::mem::take(&mut real.keys);
                match real.value.marked_where(is_real) {
                    Self::Real(mut again) => {
                        keys.append(&mut again.keys);
                        again.value.with_real_keys(keys)
                    }
                    map => map.with_real_keys(keys),
                }
            }
            other => other,
        }
    }
}

/// Finds known real texts and keys in values that come from the record or from a backend, and marks them.
#[derive(Debug, Default)]
pub struct RealTexts(pub BTreeSet<String>);

impl RealTexts {
    pub fn mark(&self, value: Value) -> Value {
        if self.0.is_empty() { value } else { value.marked_where(&|text| self.0.contains(text)) }
    }

    /// Also marks each text that has one of them inside it. No mark survives a call to a backend,
    /// which may have built an output such as a URL from a setting.
    pub fn mark_quotes(&self, value: Value) -> Value {
        value.marked_where(&|text| self.0.iter().any(|real| !real.is_empty() && text.contains(real)))
    }

    pub fn mark_path(&self, path: Path) -> Path {
        path.with_real_keys(|key| self.0.contains(key))
    }

    pub fn mark_difference(&self, Difference { path, before, after, in_set }: Difference) -> Difference {
        Difference { path: self.mark_path(path), before: self.mark(before), after: self.mark(after), in_set }
    }

    pub fn mark_line(&self, Line { difference, names, is_order }: Line) -> Line {
        let names = names.into_iter().map(|(step, name)| (step, self.mark(name))).collect();
        Line { difference: self.mark_difference(difference), names, is_order }
    }
}

#[cfg(test)]
mod tests {
    use std::hash::{BuildHasher, RandomState};

    use super::super::{Shape, differences, value};
    use super::*;

    fn texts() -> RealTexts {
        RealTexts(["typed", "by hand"].map(str::to_owned).into())
    }

    #[test]
    fn marks_change_no_comparison_hash_or_stored_form() {
        let plain = value!({"list": ["typed", "ours"], "tags": {"by hand": 1, "team": "typed"}});
        let mut marked = texts().mark(texts().mark(plain.clone()));
        assert!(marked.field("tags").has_real_key("by hand") && !marked.field("tags").has_real_key("team"));
        assert!(marked.get(&Path::of(["tags", "team"])).unwrap().is_real_text());
        assert_eq!(marked, plain);
        assert_eq!(differences(&marked, &plain, &Shape::Any), []);
        let hasher = RandomState::new();
        assert_eq!(hasher.hash_one(&marked), hasher.hash_one(&plain));
        assert_eq!(
            serde_json::json!(crate::value::Revealed(&marked)),
            serde_json::json!(crate::value::Revealed(&plain))
        );
        assert_eq!(format!("{:?}", marked.field("list")), r#"[(real text), "ours"]"#);

        let mut taken = BTreeSet::new();
        marked.take_real_marks(&mut taken);
        assert!(!marked.holds_real_text());
        assert_eq!((marked, taken), (plain, texts().0));
    }

    #[test]
    fn a_difference_keeps_the_marks_of_its_values_and_keys() {
        let plain = value!({"tags": {"by hand": "typed"}});
        let found = differences(&Value::Null, &texts().mark(plain.clone()), &Shape::Any);
        assert_eq!(found, differences(&Value::Null, &plain, &Shape::Any));
        let Difference { path, after, .. } = &found[0];
        assert!(after.is_real_text() && path.is_real_key(1) && !path.is_real_key(0));
        assert_eq!(serde_json::json!(path), serde_json::json!(["tags", "by hand"]));
    }
}
