//! Planning for a provisioner that has no planning call of its own.
//!
//! Its answer to the last apply is all that tells how it spells values and which defaults it adds.

use serde_json::Value as Json;

use crate::provisioner::Recorded;
use crate::value::{Shape, Value, differences};

fn is_same(a: &Value, b: &Value, shape: &Shape) -> bool {
    differences(a, b, shape).is_empty()
}

/// The file's settings as last applied, unknown wherever the recorded object is not their outcome.
pub fn applied(recorded: Recorded<'_>) -> Value {
    let mut applied = if recorded.is_unfinished { Value::Null } else { recorded.config.clone() };
    for path in recorded.adopted {
        if applied.get(path).is_some_and(|it| !it.is_null() && it != Value::Unknown) {
            applied.set(path, Value::Unknown);
        }
    }
    applied
}

/// The settings that a file saying `now` should end in, given that `before` ended in `recorded`.
pub fn wanted(now: &Value, before: &Value, recorded: &Value, shape: &Shape) -> Value {
    let is_map = |value: &Value| matches!(value, Value::Map(_));
    match (now.reveal(), recorded.reveal()) {
        _ if is_map(now) && is_map(recorded) || now.is_null() && is_map(before) && is_map(recorded) => {
            let keys = now.entries().keys().chain(recorded.entries().keys());
            let keys: std::collections::BTreeSet<_> = keys.collect();
            Value::map(keys.into_iter().map(|key| {
                (key, wanted(now.field(key), before.field(key), recorded.field(key), shape.field(key)))
            }))
        }
        // A provisioner may respell a text, but another number is a real difference.
        (Value::Number(_), Value::Number(_)) | (Value::Bool(_), Value::Bool(_)) => now.clone(),
        _ if is_same(before, now, shape) => recorded.clone(),
        (Value::List(items), Value::List(kept)) if !now.is_sensitive() => Value::List(
            (items.iter().enumerate())
                .map(|(n, item)| match (before.items().get(n), kept.get(n)) {
                    (Some(old), Some(kept)) if (old == item || !old.is_known()) && covers(kept, item) => {
                        kept.clone()
                    }
                    _ => item.clone(),
                })
                .collect(),
        ),
        _ => now.clone(),
    }
}

/// Whether `whole` is `part` with defaults added.
fn covers(whole: &Value, part: &Value) -> bool {
    match part.reveal() {
        Value::Map(entries) => {
            entries.iter().all(|(key, part)| part.is_null() || covers(whole.field(key), part))
        }
        part => whole.reveal() == part,
    }
}

/// The file's settings, and beside them each default that has drifted: a provisioner may leave
/// alone what a request leaves out.
pub fn with_reverts(config: &Value, planned: &Value, real: &Value, shape: &Shape) -> Value {
    match (config, planned) {
        (Value::Null, _) if !is_same(real, planned, shape) => planned.clone(),
        (Value::Map(_), Value::Map(_)) => {
            let keys = config.entries().keys().chain(planned.entries().keys());
            let keys: std::collections::BTreeSet<_> = keys.collect();
            Value::map(keys.into_iter().map(|key| {
                (key, with_reverts(config.field(key), planned.field(key), real.field(key), shape.field(key)))
            }))
        }
        _ => config.clone(),
    }
}

/// JSON without the keys that are unset.
pub fn sendable(value: &Value) -> Json {
    value.without_nulls().reveal_json()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::value::value;

    #[test]
    fn spellings_and_defaults_stay_until_the_file_speaks_of_them() {
        let before = value!({"region": "EU", "size": 5, "rules": [{"port": 80}], "tags": {"a": "1"}});
        let recorded = value!({
            "region": "eu", "size": 5, "retention": 7,
            "rules": [{"port": 80, "protocol": "tcp"}], "tags": {"a": "1", "made-by": "service"},
        });
        assert_eq!(wanted(&before, &before, &recorded, &Shape::Any), recorded);

        let now = value!({"region": "US", "rules": [{"port": 80}, {"port": 22}]});
        let expected = json!({
            "region": "US", "retention": 7,
            "rules": [{"port": 80, "protocol": "tcp"}, {"port": 22}], "tags": {"made-by": "service"},
        });
        assert_eq!(sendable(&wanted(&now, &before, &recorded, &Shape::Any)), expected);
    }

    #[test]
    fn a_request_names_a_default_only_to_revert_it() {
        let config = value!({"size": 5});
        let planned = value!({"size": 5, "retention": 7, "tier": "s"});
        let real = value!({"size": 5, "retention": 9, "tier": "s"});
        assert_eq!(
            sendable(&with_reverts(&config, &planned, &real, &Shape::Any)),
            json!({"size": 5, "retention": 7})
        );
    }
}
