//! A value as the record keeps it: plain JSON, and beside it the paths that are marked.
//! This form holds secrets, so nothing but the record and digests may be given it.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Path, PathStep, Reveal, Value};

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    json: serde_json::Value,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    sensitive: Vec<Path>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unknown: Vec<Path>,
}

impl Stored {
    fn note(&mut self, path: &Path, value: &Value) {
        if value.is_sensitive() {
            self.sensitive.push(path.clone());
        }
        if *value.reveal() == Value::Unknown {
            self.unknown.push(path.clone());
        }
        for (key, value) in value.entries() {
            self.note(&path.child(key.as_str()), value);
        }
        for (index, item) in value.items().iter().enumerate() {
            self.note(&path.child(index), item);
        }
    }
}

fn part<'a>(value: &'a mut Value, path: &[PathStep]) -> Option<&'a mut Value> {
    path.iter().try_fold(value, |value, step| match (value, step) {
        (Value::Map(map), PathStep::Key(key)) => map.get_mut(&**key),
        (Value::List(items), PathStep::Index(index)) => items.get_mut(*index),
        _ => None,
    })
}

impl Reveal for Value {
    fn reveal_to<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut stored = Stored { json: self.reveal_json(), ..Stored::default() };
        if self.holds_sensitive() || !self.is_known() {
            stored.note(&Path::default(), self);
        }
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = Stored::deserialize(deserializer)?;
        let stray = || de::Error::custom("a marked path is not in its value");
        let mut value = Value::from(stored.json);
        for path in &stored.unknown {
            *part(&mut value, path).ok_or_else(stray)? = Value::Unknown;
        }
        // Inner marks go first, since `part` doesn't look through a mark.
        for path in stored.sensitive.iter().rev() {
            let part = part(&mut value, path).ok_or_else(stray)?;
            *part = std::mem::take(part).sensitive();
        }
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn any_value() -> impl Strategy<Value = Value> {
        let float = any::<f64>().prop_map(|float| serde_json::json!(float).into());
        let leaf = prop_oneof![
            Just(Value::Null),
            Just(Value::Unknown),
            any::<i64>().prop_map(Value::from),
            float,
            ".{0,5}".prop_map(Value::Text),
        ];
        leaf.prop_recursive(4, 24, 4, |inner| {
            prop_oneof![
                inner.clone().prop_map(Value::sensitive),
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::List),
                prop::collection::btree_map("[a0.]{0,2}", inner, 0..4).prop_map(Value::map),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_stored_value_comes_back_whole(value in any_value()) {
            let stored = serde_json::to_string(&crate::value::Revealed(&value)).unwrap();
            prop_assert_eq!(serde_json::from_str::<Value>(&stored).unwrap(), value);
        }
    }
}
