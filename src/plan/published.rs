//! The types and marks of a file's outputs, which the outputs Secret holds only as texts.
//!
//! A description stands in an annotation, so it has nothing of a value in it: parts and texts are named by number.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::outputs::RecordScope;
use crate::config::Shared;
use crate::expr::{Reference, Resolver, Scope};
use crate::record::Record;
use crate::value::{Path, Shape, Value};

/// Half of what the API server allows all annotations.
const MOST_BYTES: usize = 128 << 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Description {
    form: Form,
    /// The sensitive parts, counted in the order in which JSON writes them. The whole is part 0.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    sensitive: BTreeSet<usize>,
    /// Places among the value's sorted texts and keys.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    real_texts: BTreeSet<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Form {
    Text,
    Json,
    Null,
    /// It has no value just now, as after a replacement that failed halfway.
    Unknown,
}

/// `published` is what the Secret holds. None if there is nothing to describe, or too much.
pub fn describe(record: &Record, published: &BTreeMap<String, Value>) -> Option<String> {
    let scope = |reference: &Reference| {
        let value = RecordScope(record).lookup(reference)?;
        Ok(match reference.resource().and_then(|id| record.resources.get(id)) {
            Some(entry) => entry.real_texts(&Value::Null, &Value::Null).mark_quotes(value),
            None => value,
        })
    };
    let mut resolver = Resolver::default();
    let describe = |(name, expr)| {
        let typed = resolver.resolve(expr, &Shape::Any, &Path::default(), &scope).value;
        (name, Description::of(typed, published.get(name)))
    };
    let mut all: BTreeMap<&String, _> = record.outputs.iter().map(describe).collect();
    let written = |all: &BTreeMap<_, _>| {
        serde_json::to_string(all).ok().filter(|text| !all.is_empty() && text.len() <= MOST_BYTES)
    };
    written(&all).or_else(|| {
        for it in all.values_mut().filter(|it| it.sensitive.len() + it.real_texts.len() > 1) {
            it.sensitive = [0].into();
            it.real_texts.clear();
        }
        written(&all)
    })
}

/// The outputs that `is_wanted` takes. `texts` is the Secret's data.
pub fn read(description: &str, texts: &Value, is_wanted: impl Fn(&str) -> bool) -> Option<Shared> {
    let all: BTreeMap<String, Description> = serde_json::from_str(description).ok()?;
    let mut real_texts = BTreeSet::new();
    let mut outputs = Vec::new();
    for (name, Description { form, sensitive, real_texts: places }) in
        all.into_iter().filter(|it| is_wanted(&it.0))
    {
        let value = match (form, texts.field(&name).reveal_text()) {
            (Form::Null, _) => Value::Null,
            (Form::Text, Some(text)) => text.into(),
            (Form::Json, Some(text)) => {
                serde_json::from_str::<serde_json::Value>(text).map_or(Value::Unknown, Into::into)
            }
            _ => Value::Unknown,
        };
        let marked = value.texts().into_iter().enumerate().filter(|(at, _)| places.contains(at));
        real_texts.extend(marked.map(|(_, text)| text.to_owned()));
        outputs.push((name, with_secrets(value, &sensitive, &mut 0)));
    }
    Some(Shared { outputs: Value::map(outputs), real_texts })
}

impl Description {
    fn of(typed: Value, text: Option<&Value>) -> Self {
        let is_json = typed.reveal_text().is_none()
            && text.and_then(Value::reveal_text) == Some(&typed.reveal_as_text());
        let (form, mut value) = match text {
            None if typed.is_null() => (Form::Null, Value::Null),
            None => (Form::Unknown, Value::Null),
            Some(_) if is_json => (Form::Json, typed),
            // This is also what `14.10` is, which would lose its zero as a number.
            Some(text) => (Form::Text, text.clone().real_if(typed.holds_real_text())),
        };
        let mut real = BTreeSet::new();
        value.take_real_marks(&mut real);
        let places = value.texts().into_iter().enumerate().filter(|(_, text)| real.contains(*text));
        let mut sensitive = BTreeSet::new();
        find_secrets(&value, &mut sensitive, &mut 0);
        Self { form, sensitive, real_texts: places.map(|(at, _)| at).collect() }
    }
}

fn find_secrets(value: &Value, found: &mut BTreeSet<usize>, number: &mut usize) {
    if value.is_sensitive() {
        found.insert(*number);
    }
    *number += 1;
    for part in value.items().iter().chain(value.entries().values()) {
        find_secrets(part, found, number);
    }
}

fn with_secrets(value: Value, sensitive: &BTreeSet<usize>, number: &mut usize) -> Value {
    let is_sensitive = sensitive.contains(number);
    *number += 1;
    let value = match value {
        Value::List(items) => {
            Value::List(items.into_iter().map(|it| with_secrets(it, sensitive, number)).collect())
        }
        Value::Map(map) => {
            Value::map(map.into_iter().map(|(key, it)| (key, with_secrets(it, sensitive, number))))
        }
        other => other,
    };
    value.sensitive_if(is_sensitive)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::outputs_secret_values;
    use crate::testing::rig::Rig;
    use crate::value::value;

    #[tokio::test]
    async fn types_and_marks_come_back_and_the_description_holds_no_value() {
        let file = r#"
resources:
  a: {type: keyed/thing, settings: {name: ours, size: 3}}
outputs:
  size: ${{ resources.a.settings.size }}
  digits: "3"
  version: 14.10
  none: null
  login: [{name: "${{ resources.a.settings.name }}", key: "${{ secrets.app.key }}"}, true]
"#;
        let mut rig = Rig::after(file).await;
        let entry = std::sync::Arc::make_mut(rig.record.resources.get_mut("a").unwrap());
        entry.intended.traits.carried.insert("ours".to_owned());
        let texts = outputs_secret_values(&rig.record);
        let description = describe(&rig.record, &texts).unwrap();
        assert!(!description.contains("ours") && !description.contains("name"), "{description}");

        let shared = read(&description, &Value::map(texts), |_| true).unwrap();
        let mut expected = value!({"size": 3, "digits": "3", "version": "14.10", "none": null});
        let key = Value::from(crate::testing::cloud::SECRET).sensitive();
        let login = Value::List(vec![Value::map([("name", "ours".into()), ("key", key)]), Value::Bool(true)]);
        expected = Value::map(expected.entries().clone().into_iter().chain([("login".to_owned(), login)]));
        assert_eq!(shared, Shared { outputs: expected, real_texts: ["ours".to_owned()].into() });
    }
}
