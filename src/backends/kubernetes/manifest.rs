//! A file's settings as a manifest.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value as Json, json};

use super::address::Location;
use crate::model::{Key, Problem};
use crate::provisioner::{Error, Own};
use crate::value::{Fields, Path, Shape, Value};

/// The annotation that says which resource made an object.
pub const MARK: &str = "joomiz.io/key";

pub fn shape() -> Shape {
    let open = |named: &[(&str, Shape)], required: &[&str]| {
        Shape::Map(Box::new(Fields {
            named: named.iter().map(|(key, shape)| ((*key).to_owned(), shape.clone())).collect(),
            required: required.iter().map(|key| (*key).to_owned()).collect(),
            others: Some(Shape::Any),
            ..Fields::default()
        }))
    };
    let texts = || Shape::map_of(Shape::Text);
    let metadata = open(
        &[("name", Shape::Text), ("namespace", Shape::Text), ("labels", texts()), ("annotations", texts())],
        &["name"],
    );
    let top = [
        ("apiVersion", Shape::Text),
        ("kind", Shape::Text),
        ("metadata", metadata),
        ("stringData", texts()),
        ("data", texts()),
    ];
    open(&top, &["apiVersion", "kind", "metadata"])
}

pub fn mark(live: &Json) -> Option<&str> {
    live["metadata"]["annotations"][MARK].as_str()
}

pub fn rejected(path: Path, message: impl Into<String>) -> Error {
    Error::Rejected(vec![Problem::new(path, message)])
}

pub fn external_id(live: &Json) -> String {
    let parts =
        [&live["kind"], &live["metadata"]["namespace"], &live["metadata"]["name"], &live["metadata"]["uid"]];
    parts.into_iter().filter_map(Json::as_str).collect::<Vec<_>>().join("/")
}

/// Refuses a create whose name is taken by an object that is not the resource's own.
pub fn check_unclaimed(live: Option<&Json>, own: Own<'_>) -> Result<(), Error> {
    let Some(live) = live else { return Ok(()) };
    let is_the_recorded_object = own.external_id == Some(&external_id(live));
    if is_the_recorded_object {
        return Ok(());
    }
    let why = match mark(live) {
        Some(key) if own.has_key(key) => return Ok(()),
        Some(_) => "this object belongs to another Joomiz resource, or to one that was released",
        None => "this object exists, and Joomiz didn't make it, so it won't touch it",
    };
    let advice = "an entry under `imports` takes over an object that no Environment holds";
    Err(rejected(Path::of(["metadata", "name"]), format!("{why}; {advice}")))
}

pub fn is_secret(manifest: &Value) -> bool {
    manifest.field("kind").reveal_text() == Some("Secret")
        && manifest.field("apiVersion").reveal_text() == Some("v1")
}

/// The manifest as it is compared, in which a Secret's data is sensitive.
pub fn normalized(config: &Value) -> Value {
    let part = |(name, value): (&String, &Value)| match value {
        _ if !is_secret(config) || !["data", "stringData"].contains(&name.as_str()) => {
            (name.clone(), value.clone())
        }
        Value::Map(data) => {
            (name.clone(), Value::map(data.iter().map(|(key, it)| (key, it.clone().sensitive()))))
        }
        whole => (name.clone(), whole.clone().sensitive()),
    };
    Value::map(config.entries().iter().filter(|(name, _)| *name != "status").map(part)).without_nulls()
}

/// What is sent, with our mark on it. `stringData` goes as `data`, which is what a manager can own.
pub fn body(manifest: &Value, location: &Location, key: &Key) -> Json {
    let mut body = manifest.reveal_json();
    body["metadata"]["name"] = json!(location.name);
    body["metadata"]["annotations"][MARK] = json!(key);
    if is_secret(manifest) {
        if let Some(fields) = body.as_object_mut() {
            fields.remove("stringData");
        }
        for (name, text) in manifest.field("stringData").entries() {
            body["data"][name] = json!(STANDARD.encode(text.reveal_as_text()));
        }
    }
    body
}

/// A live Secret that also has its data as `stringData`, to compare a manifest with.
pub fn with_texts<'a>(live: &'a Json, manifest: &Value) -> Cow<'a, Json> {
    if !is_secret(manifest) {
        return Cow::Borrowed(live);
    }
    let decoded =
        |data: &Json| Some(String::from_utf8_lossy(&STANDARD.decode(data.as_str()?).ok()?).into_owned());
    let mut secret = live.clone();
    secret["stringData"] =
        live["data"].as_object().into_iter().flatten().map(|(name, data)| (name, decoded(data))).collect();
    for entry in secret["metadata"]["managedFields"].as_array_mut().into_iter().flatten() {
        entry["fieldsV1"]["f:stringData"] = entry["fieldsV1"]["f:data"].clone();
    }
    Cow::Owned(secret)
}

/// Workloads, networking, RBAC and ConfigMaps can be made again from their manifests, except a
/// StatefulSet that takes its volumes along.
pub fn may_hold_data(manifest: &Value) -> bool {
    let text = |key| manifest.field(key).reveal_text().unwrap_or_default();
    let claims = manifest.field("spec").field("persistentVolumeClaimRetentionPolicy").field("whenDeleted");
    match text("apiVersion").split_once('/') {
        _ if claims.reveal_text() == Some("Delete") => true,
        None => !["ConfigMap", "Pod", "ReplicationController", "Service", "Endpoints", "ServiceAccount"]
            .contains(&text("kind")),
        Some((group, _)) => ![
            "apps",
            "batch",
            "autoscaling",
            "policy",
            "networking.k8s.io",
            "discovery.k8s.io",
            "rbac.authorization.k8s.io",
        ]
        .contains(&group),
    }
}
