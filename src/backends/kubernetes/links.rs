//! How one object needs another: its namespace, the definition of its kind, its service account and its rights.

use super::address::Address;
use crate::provisioner::Links;
use crate::value::{Path, Value};

const DEFINITION: (&str, &str) = ("apiextensions.k8s.io", "CustomResourceDefinition");
const RBAC: &str = "rbac.authorization.k8s.io";

/// Where a Pod, a workload and a CronJob have the spec of their Pods.
fn pod_specs() -> [Path; 3] {
    [
        Path::of(["spec"]),
        Path::of(["spec", "template", "spec"]),
        Path::of(["spec", "jobTemplate", "spec", "template", "spec"]),
    ]
}

fn group_and_kind(manifest: &Value) -> (&str, &str) {
    let text = |name| manifest.field(name).reveal_text().unwrap_or_default();
    (text("apiVersion").split_once('/').map_or("", |(group, _)| group), text("kind"))
}

pub fn is_definition(manifest: &Value) -> bool {
    group_and_kind(manifest) == DEFINITION
}

fn kind_link((group, kind): (&str, &str)) -> String {
    format!("kind {group}/{kind}")
}

fn provided(manifest: &Value, own_namespace: &str) -> Option<String> {
    let address = Address::of(manifest, own_namespace).ok()??;
    let spec = manifest.field("spec");
    match group_and_kind(manifest) {
        ("", "Namespace") => Some(format!("namespace {}", address.name)),
        ("", "ServiceAccount") => Some(format!("account {}/{}", address.namespace, address.name)),
        DEFINITION => Some(kind_link((
            spec.field("group").reveal_text()?,
            spec.field("names").field("kind").reveal_text()?,
        ))),
        _ => None,
    }
}

fn namespace<'a>(manifest: &'a Value, own_namespace: &'a str) -> Option<&'a str> {
    match manifest.field("metadata").field("namespace") {
        Value::Null => Some(own_namespace),
        namespace => namespace.reveal_text(),
    }
}

fn account_link(manifest: &Value, own_namespace: &str) -> Option<String> {
    let name = pod_specs().iter().find_map(|spec| manifest.get(&spec.child("serviceAccountName")))?;
    Some(format!("account {}/{}", namespace(manifest, own_namespace)?, name.reveal_text()?))
}

pub fn links(manifest: &Value, own_namespace: &str) -> Links {
    let kind = group_and_kind(manifest);
    let has_namespace = ![("", "Namespace"), DEFINITION].contains(&kind);
    let namespace = namespace(manifest, own_namespace).filter(|_| has_namespace);
    let needs = [
        namespace.map(|name| format!("namespace {name}")),
        Some(kind_link(kind)),
        account_link(manifest, own_namespace),
    ];
    Links { provides: provided(manifest, own_namespace), needs: needs.into_iter().flatten().collect() }
}

/// What the changes that come earlier in the same plan do for an object.
#[derive(Clone, Copy, Default)]
pub struct Upcoming {
    pub defines_its_kind: bool,
    pub makes_its_account: bool,
    pub changes_rights: bool,
}

impl Upcoming {
    pub fn of(manifest: &Value, own_namespace: &str, earlier: &[&Value]) -> Self {
        let is_provided = |link: Option<String>| {
            link.is_some() && earlier.iter().any(|other| provided(other, own_namespace) == link)
        };
        Self {
            defines_its_kind: is_provided(Some(kind_link(group_and_kind(manifest)))),
            makes_its_account: is_provided(account_link(manifest, own_namespace)),
            changes_rights: earlier.iter().any(|other| group_and_kind(other).0 == RBAC),
        }
    }
}
