//! Where a value is sensitive, so that the same places can be marked in another.

use std::collections::BTreeMap;

use super::{PathStep, Value};

/// The sensitive places in a value. All items of a list share their marks, since a backend may return them
/// in any order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks {
    whole: bool,
    fields: BTreeMap<String, Marks>,
    items: Option<Box<Marks>>,
}

impl Marks {
    pub fn of<'a>(values: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut marks = Self::default();
        values.into_iter().for_each(|value| marks.learn(value));
        marks
    }

    fn learn(&mut self, value: &Value) {
        match value {
            Value::Sensitive(_) => self.whole = true,
            Value::List(items) => {
                for item in items.iter().filter(|item| item.holds_sensitive()) {
                    self.items.get_or_insert_default().learn(item);
                }
            }
            Value::Map(map) => {
                for (key, value) in map.iter().filter(|(_, value)| value.holds_sensitive()) {
                    self.fields.entry(key.clone()).or_default().learn(value);
                }
            }
            _ => {}
        }
    }

    pub fn add(&mut self, path: &[PathStep]) {
        match path.split_first() {
            None => self.whole = true,
            Some((PathStep::Key(key), rest)) => self.fields.entry(key.to_string()).or_default().add(rest),
            Some((PathStep::Index(_), rest)) => self.items.get_or_insert_default().add(rest),
        }
    }

    /// The keys of a map that hold something sensitive.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.fields.keys().map(String::as_str)
    }

    /// Marks the same places in `value` as sensitive.
    pub fn put_on(&self, value: Value) -> Value {
        if self.whole {
            return value.sensitive();
        }
        match (value, &self.items) {
            (value, None) if self.fields.is_empty() => value,
            (Value::List(items), Some(marks)) => {
                Value::List(items.into_iter().map(|item| marks.put_on(item)).collect())
            }
            (Value::Map(mut map), None) => {
                for (key, marks) in &self.fields {
                    if let Some(value) = map.get_mut(key) {
                        *value = marks.put_on(std::mem::take(value));
                    }
                }
                Value::Map(map)
            }
            (Value::Unknown, _) => Value::Unknown,
            // The value has another form than expected, so the secret may be anywhere in it.
            (other, _) => other.sensitive(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::value;
    use super::*;

    #[test]
    fn marks_survive_a_reordered_list() {
        let secret = Value::map([("name", value!("a")), ("value", value!("s").sensitive())]);
        let marks = Marks::of([&Value::List(vec![secret])]);
        let marked = marks.put_on(value!([{"name": "b"}, {"name": "a", "value": "t"}]));
        let expected = r#"[{"name": "b"}, {"name": "a", "value": (sensitive)}]"#;
        assert_eq!(format!("{marked:?}"), expected);
    }

    #[test]
    fn a_map_that_comes_back_as_text_is_hidden_whole() {
        let marks = Marks::of([&Value::map([("key", value!("s").sensitive())])]);
        assert!(marks.put_on(value!("key=s")).is_sensitive());
    }
}
