//! Which object a manifest means, and where the API server keeps it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::model::Problem;
use crate::provisioner::{Caller, Error};
use crate::value::{Path, Value};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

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
            namespace: if resource.namespaced { Some(self.namespace.clone()) } else { None },
            resource: resource.clone(),
            name: self.name.clone(),
        })
    }

    /// The paths at which `other` means another object. Another version of the kind is the same one.
    pub fn differences(&self, other: &Self, is_namespaced: bool) -> Vec<Path> {
        let moved = [
            self.group() != other.group(),
            self.kind != other.kind,
            self.name != other.name,
            is_namespaced && self.namespace != other.namespace,
        ];
        moved.into_iter().zip(Self::paths()).filter(|(differs, _)| *differs).map(|(_, path)| path).collect()
    }

    /// Where a manifest says which object it is.
    pub fn paths() -> [Path; 4] {
        [
            Path::of(["apiVersion"]),
            Path::of(["kind"]),
            Path::of(["metadata", "name"]),
            Path::of(["metadata", "namespace"]),
        ]
    }
}

pub fn address(caller: &Caller, manifest: &Value) -> Result<Address, Error> {
    let address = Address::of(manifest, &caller.environment.namespace)?;
    address.ok_or_else(|| Error::Permanent("the manifest doesn't say which object it is".to_owned()))
}

/// Where an object is, or would be.
#[derive(Clone)]
pub struct Location {
    pub api_version: String,
    pub resource: APIResource,
    pub namespace: Option<String>,
    pub name: String,
}

pub fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

impl Location {
    pub fn collection_url(&self) -> String {
        let scope = match &self.namespace {
            Some(namespace) => format!("/namespaces/{}", utf8_percent_encode(namespace, RESERVED)),
            None => String::new(),
        };
        format!("{}{scope}/{}", root(&self.api_version), self.resource.name)
    }

    pub fn url(&self) -> String {
        format!("{}/{}", self.collection_url(), utf8_percent_encode(&self.name, RESERVED))
    }
}
