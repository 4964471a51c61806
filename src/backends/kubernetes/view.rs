//! A live object, reduced to the fields that a file sets and spelled as the file spells them.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::manifest::{self, is_secret, with_texts};
use super::quantity::{self, Reading};
use crate::api::FIELD_MANAGER;
use crate::model::{Object, State};
use crate::value::text::looks_like_a_name;
use crate::value::{Map, Marks, Path, Value, holds_secrets};

/// What the last apply sent, and what the server made of it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Baseline {
    pub uid: Json,
    sent: Json,
    /// The answer at the fields that were sent.
    stored: Json,
    /// Our managed fields, which tell the keys of lists.
    fields: Json,
}

holds_secrets!(Baseline);

impl Baseline {
    pub fn new(manifest: &Value, live: &Json) -> Self {
        let live = &*with_texts(live, manifest);
        let is_ours = |entry: &&Json| entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply";
        let fields = managers(live).find(is_ours).map(|entry| entry["fieldsV1"].clone()).unwrap_or_default();
        let spot = Spot {
            sent: &Json::Null,
            stored: &Json::Null,
            live,
            fields: &fields,
            reading: Reading::Plain,
            is_atomic: false,
            respells: false,
        };
        let stored = spot.view(manifest).reveal_json();
        Self { uid: live["metadata"]["uid"].clone(), sent: manifest.reveal_json(), stored, fields }
    }

    /// `template` with the live value wherever that means something else.
    pub fn view(&self, template: &Value, live: &Json) -> Value {
        let live = &*with_texts(live, template);
        Spot {
            sent: &self.sent,
            stored: &self.stored,
            live,
            fields: &self.fields,
            reading: Reading::Plain,
            is_atomic: false,
            respells: true,
        }
        .view(template)
    }
}

pub fn object(settings: Value, mut live: Json, baseline: &Baseline) -> Object {
    if let Some(metadata) = live["metadata"].as_object_mut() {
        metadata.remove("managedFields");
        // This annotation is a copy of the whole object, secrets and all.
        if let Some(annotations) = metadata.get_mut("annotations").and_then(Json::as_object_mut) {
            annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
        }
    }
    let external_id = manifest::external_id(&live);
    let mut marks = Marks::of([&settings]);
    if is_secret(&settings) {
        marks.add(&Path::of(["data"]));
    }
    Object { external_id, outputs: marks.put_on(live.into()), settings, state: State::holding(baseline) }
}

fn managers(live: &Json) -> impl Iterator<Item = &Json> {
    live["metadata"]["managedFields"].as_array().into_iter().flatten()
}

/// The same place in each of the trees.
#[derive(Clone, Copy)]
struct Spot<'a> {
    sent: &'a Json,
    stored: &'a Json,
    live: &'a Json,
    fields: &'a Json,
    reading: Reading,
    /// Within a value that one manager owns as a whole, so that an apply replaces all of it.
    is_atomic: bool,
    /// Whether a live value that means the same as the template's is given in the template's spelling.
    respells: bool,
}

impl Spot<'_> {
    fn view(self, template: &Value) -> Value {
        let viewed = match (template.reveal(), self.live) {
            (Value::Map(map), Json::Null) if map.is_empty() && (!self.respells || !self.stored.is_null()) => {
                Value::Null
            }
            (Value::Map(map), Json::Object(_) | Json::Null) => self.entries(map),
            (Value::List(items), Json::Array(live)) => Value::List(self.items(items, live)),
            (template, live) => self.scalar(template, live),
        };
        viewed.sensitive_if(template.is_sensitive())
    }

    fn entries(self, map: &Map) -> Value {
        let is_atomic = self.is_atomic || self.fields.as_object().is_some_and(|inner| inner.is_empty());
        let own = map.iter().map(|(key, part)| {
            let sent = &self.sent[key];
            let stored = &self.stored[key];
            let live = &self.live[key];
            let fields = &self.fields[format!("f:{key}")];
            (
                key,
                Spot { sent, stored, live, fields, reading: self.reading.under(key), is_atomic, ..self }
                    .view(part),
            )
        });
        // In an atomic value, an added key is drift, unless the server filled it in at the last apply.
        let others = self
            .live
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, _)| is_atomic && !map.contains_key(*key));
        let added = others
            .filter(|(key, live)| **live != self.stored[*key])
            .map(|(key, live)| (key, live.clone().into()));
        Value::map(own.chain(added))
    }

    fn scalar(self, template: &Value, live: &Json) -> Value {
        // While the server holds what it stored at the apply, it holds what was sent.
        let meant = Value::from(
            if self.respells && live == self.stored && !self.sent.is_null() { self.sent } else { live }
                .clone(),
        );
        let is_same =
            self.respells && self.reading == Reading::Quantities && quantity::are_equal(template, &meant);
        if is_same { template.clone() } else { meant }
    }

    fn items(self, items: &[Value], live: &[Json]) -> Vec<Value> {
        let elements: Vec<_> = elements(self.fields).collect();
        let is_keyed = !elements.is_empty();
        let view = |(index, item): (usize, &Value)| {
            let (live, fields) = match is_keyed {
                true => counterpart(item, live, &elements),
                false => (live.get(index).unwrap_or(&Json::Null), &Json::Null),
            };
            match live.is_null() && !self.stored[index].is_null() {
                true => Value::Null,
                false => Spot {
                    sent: &self.sent[index],
                    stored: &self.stored[index],
                    live,
                    fields,
                    is_atomic: self.is_atomic || !is_keyed,
                    ..self
                }
                .view(item),
            }
        };
        let mut viewed: Vec<_> = items.iter().enumerate().map(view).collect();
        // Others may add to a keyed list. Any other list is ours as a whole.
        if !is_keyed
            && (!self.respells
                || self
                    .stored
                    .as_array()
                    .is_none_or(|stored| stored.get(items.len()..) != live.get(items.len()..)))
        {
            viewed.extend(live.iter().skip(items.len()).cloned().map(Value::from));
        }
        viewed
    }
}

/// The elements that managed fields name: `k:` by their keys, `v:` by their value.
fn elements(fields: &Json) -> impl Iterator<Item = (Json, &Json)> {
    fields.as_object().into_iter().flatten().filter_map(|(name, inner)| {
        let identity = name.strip_prefix("k:").or_else(|| name.strip_prefix("v:"))?;
        Some((serde_json::from_str(identity).ok()?, inner))
    })
}

/// Whether `item` has these keys. One that the server has filled in may be missing from it.
fn has_identity(item: &Json, identity: &Json) -> bool {
    match identity.as_object() {
        Some(keys) => keys.iter().all(|(key, value)| item[key].is_null() || item[key] == *value),
        None => item == identity,
    }
}

/// The live element for `item`, and its managed fields.
fn counterpart<'a>(item: &Value, live: &'a [Json], elements: &[(Json, &'a Json)]) -> (&'a Json, &'a Json) {
    let item = item.reveal_json();
    let element = elements.iter().find(|(identity, _)| has_identity(&item, identity));
    let (identity, fields) = element.map_or((&item, &Json::Null), |(identity, fields)| (identity, *fields));
    (live.iter().find(|other| has_identity(other, identity)).unwrap_or(&Json::Null), fields)
}

/// The latest other field manager that owns a field in which `real` differs from `recorded`.
pub fn changed_by(recorded: &Value, real: &Value, live: &Json) -> Option<String> {
    let live = with_texts(live, recorded);
    let others = managers(&live).filter(|entry| entry["manager"] != FIELD_MANAGER);
    let culprit = others
        .filter(|entry| owns_a_difference(&entry["fieldsV1"], recorded, real))
        .max_by_key(|entry| entry["time"].as_str());
    // Whoever edits an object chooses this name freely.
    let name = culprit?["manager"].as_str()?;
    Some(if looks_like_a_name(name) { name } else { "(real text)" }.to_owned())
}

fn owns_a_difference(fields: &Json, recorded: &Value, real: &Value) -> bool {
    match (fields.as_object(), real.reveal()) {
        _ if recorded.reveal() == real.reveal() => false,
        (None, _) => false,
        (Some(inner), _) if inner.is_empty() => true,
        (_, Value::Map(map)) => map
            .iter()
            .any(|(key, real)| owns_a_difference(&fields[format!("f:{key}")], recorded.field(key), real)),
        (_, real) => recorded.items().iter().zip(real.items()).any(|(recorded, real)| {
            elements(fields).any(|(identity, inner)| {
                has_identity(&real.reveal_json(), &identity) && owns_a_difference(inner, recorded, real)
            })
        }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::value::value;

    fn live(ports: Json, args: Json) -> Json {
        let fields = json!({"f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {"f:port": {}}}, "f:args": {}});
        let managed = json!([{"manager": "joomiz", "operation": "Apply", "fieldsV1": fields}]);
        json!({"metadata": {"managedFields": managed}, "ports": ports, "args": args, "interval": "1m0s"})
    }

    #[test]
    fn only_what_the_file_sets_is_seen() {
        let manifest = value!({"ports": [{"port": 80, "name": "web"}], "args": ["a"], "paused": false, "interval": "1m"});
        let web = json!({"port": 80, "protocol": "TCP", "name": "web"});
        let baseline = Baseline::new(&manifest, &live(json!([web]), json!(["a"])));
        let others_first = json!([{"port": 80, "protocol": "UDP", "name": "theirs"}, web]);
        assert_eq!(baseline.view(&manifest, &live(others_first, json!(["a"]))), manifest);

        let expected = value!({"ports": [null], "args": ["a", "b"], "paused": false, "interval": "1m"});
        assert_eq!(baseline.view(&manifest, &live(json!([]), json!(["a", "b"]))), expected);
    }
}
