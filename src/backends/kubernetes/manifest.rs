//! A file's settings as a manifest.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use serde_json::{Value as Json, json};

use super::api::Location;
use crate::model::{Key, Problem};
use crate::provisioner::Error;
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

/// Which object a manifest means.
#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    pub api_version: String,
    pub kind: String,
    /// Ignored for a kind without namespaces.
    pub namespace: String,
    pub name: String,
}

impl Address {
    /// None while a part of it is unknown.
    pub fn of(manifest: &Value, own_namespace: &str) -> Result<Option<Self>, Error> {
        let refuse = |path: Path, rule: &str| Err(Error::Rejected(vec![Problem::new(path, rule)]));
        let metadata = manifest.field("metadata");
        let namespace = Some(metadata.field("namespace")).filter(|it| !it.is_null());
        let parts = [manifest.field("apiVersion"), manifest.field("kind"), metadata.field("name")]
            .map(Value::reveal_text);
        let ([Some(api_version), Some(kind), Some(name)], Some(namespace)) =
            (parts, namespace.map_or(Some(own_namespace), Value::reveal_text))
        else {
            return Ok(None);
        };
        let is_label = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
        };
        if api_version.split('/').count() > 2 || !api_version.split('/').all(is_label) {
            return refuse(
                Path::of(["apiVersion"]),
                "this must be a version or group/version, such as v1 or apps/v1",
            );
        }
        if !is_label(namespace) {
            return refuse(Path::of(["metadata", "namespace"]), "this is not the name of a namespace");
        }
        if ["", ".", ".."].contains(&name) || name.contains(['/', '%']) {
            return refuse(Path::of(["metadata", "name"]), "this is not the name of an object");
        }
        Ok(Some(Self {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        }))
    }

    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn among(&self, kinds: &[APIResource], api_version: &str) -> Option<Location> {
        kinds.iter().find(|it| it.kind == self.kind).map(|resource| Location {
            api_version: api_version.to_owned(),
            namespace: resource.namespaced.then(|| self.namespace.clone()),
            resource: resource.clone(),
            name: self.name.clone(),
        })
    }

    /// The paths at which `other` means another object. Another version of the kind is the same one.
    pub fn differences(&self, other: &Self, is_namespaced: bool) -> Vec<Path> {
        let parts = [
            (self.group() != other.group(), Path::of(["apiVersion"])),
            (self.kind != other.kind, Path::of(["kind"])),
            (self.name != other.name, Path::of(["metadata", "name"])),
            (is_namespaced && self.namespace != other.namespace, Path::of(["metadata", "namespace"])),
        ];
        parts.into_iter().filter_map(|(differs, path)| differs.then_some(path)).collect()
    }
}

pub fn is_secret(manifest: &Value) -> bool {
    manifest.field("kind").reveal_text() == Some("Secret")
        && manifest.field("apiVersion").reveal_text() == Some("v1")
}

/// The manifest as it is compared: a Secret's `stringData` becomes `data`, as on the server, and is sensitive.
pub fn normalized(config: &Value) -> Value {
    let mut manifest = config.entries().clone();
    manifest.remove("status");
    if is_secret(config) {
        let encode =
            |text: &Value| text.reveal_text().map_or(text.clone(), |text| Value::Text(STANDARD.encode(text)));
        let texts = manifest.remove("stringData").unwrap_or_default();
        let given = config.field("data").entries().iter().map(|(key, value)| (key, value.clone()));
        let all = given.chain(texts.entries().iter().map(|(key, text)| (key, encode(text))));
        let is_open = [&texts, config.field("data")].iter().any(|it| *it.reveal() == Value::Unknown);
        let data = if is_open {
            Value::Unknown.sensitive()
        } else {
            Value::map(all.map(|(key, value)| (key, value.sensitive())))
        };
        manifest.insert("data".to_owned(), data);
    }
    Value::Map(manifest).without_nulls()
}

/// What is sent, with our mark on it.
pub fn body(manifest: &Value, location: &Location, key: &Key) -> Json {
    let mut body = manifest.reveal_json();
    body["metadata"]["name"] = json!(location.name);
    body["metadata"]["annotations"][MARK] = json!(key);
    body
}

/// Workloads, networking, RBAC and ConfigMaps can be made again from their manifests.
pub fn may_hold_data(manifest: &Value) -> bool {
    let text = |key| manifest.field(key).reveal_text().unwrap_or_default();
    match text("apiVersion").split_once('/') {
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
