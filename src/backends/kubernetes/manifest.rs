//! A file's settings as a manifest.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value as Json, json};

use super::address::Location;
use super::owners::Owners;
use super::place::Place;
use crate::model::{HoldsData, Key, Problem};
use crate::provisioner::{Error, Own, Taken};
use crate::value::{Fields, Marks, Path, Shape, Value};

/// The annotation that says which resource made an object.
pub const MARK: &str = "joomiz.io/key";

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// What Joomiz, kubectl and controllers note about an object, and how kubectl and Rancher ask for a restart.
pub const BOOKKEEPING: [&str; 5] = [
    MARK,
    LAST_APPLIED,
    "deployment.kubernetes.io/revision",
    "kubectl.kubernetes.io/restartedAt",
    "cattle.io/timestamp",
];

/// Whether the field `name` of the map at `place` is no part of what the object is meant to be.
pub fn is_bookkeeping(place: &Place, name: &str) -> bool {
    match place.last_field() {
        Some("annotations") => BOOKKEEPING.contains(&name),
        _ => place.is_root() && name == "status",
    }
}

/// The lists with keys whose order has a meaning. Lists without keys are always compared in order.
pub fn is_ordered(name: &str) -> bool {
    ["env", "initContainers", "webhooks"].contains(&name)
}

/// Whether an empty list or text in a manifest only holds the place for a controller, which has filled it.
/// Empty rules of access are no such thing: they deny all. Only aggregation fills a role's.
pub fn is_placeholder(name: &str, is_top_level: bool, value: &Value, owners: &Owners<'_>) -> bool {
    let is_empty = *value.reveal() == Value::List(Vec::new()) || value.reveal_text() == Some("");
    let Some(controller) = owners.controller().filter(|_| is_empty && owners.is_atomic()) else {
        return false;
    };
    match name {
        "ingress" | "egress" => false,
        "rules" | "subjects" if is_top_level => controller.name == "clusterrole-aggregation-controller",
        _ => true,
    }
}

pub fn shape() -> Shape {
    let open = |named: &[(&str, Shape)], required: &[&str]| {
        Shape::Map(Box::new(Fields {
            named: named.iter().map(|(key, shape)| ((*key).to_owned(), shape.clone())).collect(),
            required: required.iter().map(|key| (*key).to_owned()).collect(),
            others: Some(Shape::Exact),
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
    Err(Error::Taken(Box::new(Taken {
        problem: Problem::new(Path::of(["metadata", "name"]), format!("{why}; {advice}")),
        mark: mark(live).map(str::to_owned),
        external_id: external_id(live),
    })))
}

pub fn is_secret(manifest: &Value) -> bool {
    manifest.field("kind").reveal_text() == Some("Secret")
        && manifest.field("apiVersion").reveal_text() == Some("v1")
}

/// The marks of `settings`, and those that a Secret's data has without the file saying so.
pub fn secret_marks(settings: &Value) -> Marks {
    let mut marks = Marks::of([settings]);
    for name in ["data", "stringData"].into_iter().filter(|_| is_secret(settings)) {
        match settings.field(name) {
            Value::Map(data) => data.keys().for_each(|key| marks.add(&Path::of([name, key]))),
            Value::Null => {}
            _ => marks.add(&Path::of([name])),
        }
    }
    marks
}

/// The manifest as it is compared.
pub fn normalized(config: &Value) -> Value {
    let parts = config.entries().iter().filter(|(name, _)| *name != "status");
    let part = |(name, value): (&String, &Value)| {
        (name.clone(), if name == "spec" { with_octal_modes(value) } else { value.clone() })
    };
    let manifest = Value::map(parts.map(part)).without_nulls();
    secret_marks(&manifest).put_on(manifest)
}

/// To kubectl `defaultMode: 0440` is the number 288, while a file has it as a text.
fn with_octal_modes(value: &Value) -> Value {
    fn convert(value: &Value, is_in_volume: bool) -> Value {
        let field = |(name, inner): (&String, &Value)| {
            let digits =
                inner.reveal_text().and_then(|text| text.strip_prefix("0o").or(text.strip_prefix('0')));
            let converted = match digits.and_then(|digits| u16::from_str_radix(digits, 8).ok()) {
                Some(mode) if name == "defaultMode" || name == "mode" && is_in_volume => json!(mode).into(),
                _ => convert(inner, is_in_volume || name == "volumes"),
            };
            (name.clone(), converted)
        };
        match value {
            Value::Map(map) => Value::map(map.iter().map(field)),
            Value::List(items) => Value::List(items.iter().map(|it| convert(it, is_in_volume)).collect()),
            other => other.clone(),
        }
    }
    convert(value, false)
}

/// `stringData` goes as `data`, which is what a manager can own.
pub fn wire_form(manifest: &Value) -> Json {
    let mut form = manifest.reveal_json();
    if is_secret(manifest) {
        if let Some(fields) = form.as_object_mut() {
            fields.remove("stringData");
        }
        for (name, text) in manifest.field("stringData").entries() {
            form["data"][name] = json!(text.reveal_text().map(|text| STANDARD.encode(text)));
        }
    }
    form
}

/// What is sent, with our mark on it.
pub fn body(manifest: &Value, location: &Location, key: &Key) -> Json {
    let mut body = wire_form(manifest);
    body["metadata"]["name"] = json!(location.name);
    body["metadata"]["annotations"][MARK] = json!(key);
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

/// Workloads, networking, RBAC and the cluster's configuration can be made again from their manifests,
/// except a StatefulSet that takes its volumes along.
pub fn holds_data(manifest: &Value) -> HoldsData {
    const STATELESS_KINDS: [&str; 8] = [
        "ConfigMap",
        "Endpoints",
        "LimitRange",
        "Pod",
        "ReplicationController",
        "ResourceQuota",
        "Service",
        "ServiceAccount",
    ];
    const STATELESS_GROUPS: [&str; 9] = [
        "admissionregistration.k8s.io",
        "apps",
        "autoscaling",
        "batch",
        "discovery.k8s.io",
        "networking.k8s.io",
        "policy",
        "rbac.authorization.k8s.io",
        "scheduling.k8s.io",
    ];
    let text = |key| manifest.field(key).reveal_text().unwrap_or_default();
    let claims = manifest.field("spec").field("persistentVolumeClaimRetentionPolicy").field("whenDeleted");
    match (text("apiVersion").split_once('/'), text("kind")) {
        _ if claims.reveal_text() == Some("Delete") => HoldsData::Yes,
        (None, kind) if STATELESS_KINDS.contains(&kind) => HoldsData::No,
        (Some((group, _)), _) if STATELESS_GROUPS.contains(&group) => HoldsData::No,
        (None, "Namespace" | "PersistentVolume" | "PersistentVolumeClaim" | "Secret") => HoldsData::Yes,
        (_, "CustomResourceDefinition") => HoldsData::Yes,
        _ => HoldsData::Maybe,
    }
}
