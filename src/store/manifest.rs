//! The head Secret of a record, and its segments.
//!
//! A record is one log of bytes. Its start lies in immutable segments, and its end in the head,
//! which also lists the segments. Only the head is ever changed, so a save lands whole or not at all.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ListParams;
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::LoadError;
use crate::k8s::election::Leader;
use crate::model::{EnvironmentId, digest, unique_name};
use crate::record::log::FORMAT;

pub const LABEL: &str = "joomiz.io/record";
pub const ENVIRONMENT: &str = "joomiz.io/environment";
pub const HEAD_PREFIX: &str = "record-";
const SEGMENT: &str = "joomiz.io/segment";
const MANIFEST: &str = "manifest";
const LOG: &str = "log";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub format: u32,
    pub environment: EnvironmentId,
    /// Tells a namespace from a later one of the same name.
    pub namespace_uid: String,
    /// The head's own UID as its last writer saw it. A restored head has another.
    pub uid: Option<String>,
    /// What follows the head's name in the name of each segment, in order.
    pub segments: Vec<String>,
    /// Of the whole log.
    pub sha256: String,
    /// The log's length when it was last written anew.
    pub snapshot_bytes: usize,
    /// New with every save, so that a writer can tell whether its own write has landed.
    pub write: String,
    /// Counts the saves. A head with a lower one than we have seen was rolled back.
    #[serde(default)]
    pub serial: u64,
    /// The time of the last save.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved: Option<Timestamp>,
    /// The operator of the last save, unless that has let go of the Environment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writer: Option<Leader>,
}

impl Manifest {
    pub fn of(head: &Secret) -> Result<Self, LoadError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let json = field(head, MANIFEST);
        let damaged = |_| LoadError::Damaged("its manifest can't be read".to_owned());
        match serde_json::from_slice::<Versioned>(json).map_err(damaged)?.format {
            format if format > FORMAT => Err(LoadError::Newer(format)),
            _ => serde_json::from_slice(json).map_err(damaged),
        }
    }

    /// The head with this manifest, keeping what others have put on the `earlier` one.
    pub fn head(&self, tail: &[u8], earlier: Option<&Secret>) -> Secret {
        let mut head = secret(&self.environment, head_name(&self.environment), tail);
        let json = serde_json::to_vec(self).expect("a manifest is plain data");
        head.data.get_or_insert_default().insert(MANIFEST.to_owned(), ByteString(json));
        Secret { metadata: earlier.map_or(head.metadata, |earlier| earlier.metadata.clone()), ..head }
    }
}

pub fn head_name(id: &EnvironmentId) -> String {
    format!("{HEAD_PREFIX}{}", unique_name(&[&id.namespace, &id.name], '-'))
}

pub fn segment_name(id: &EnvironmentId, suffix: &str) -> String {
    format!("{}.{suffix}", head_name(id))
}

pub fn segment(id: &EnvironmentId, suffix: &str, bytes: &[u8]) -> Secret {
    let mut segment = secret(id, segment_name(id, suffix), bytes);
    segment.metadata.labels.get_or_insert_default().insert(SEGMENT.to_owned(), String::new());
    Secret { immutable: Some(true), ..segment }
}

/// Selects the heads of all records, and segments from before format 3.
pub fn all_heads() -> ListParams {
    ListParams::default().fields(&format!("type={LABEL}")).labels(&format!("!{SEGMENT}"))
}

/// Selects the head and the segments of one record.
pub fn selector(id: &EnvironmentId) -> String {
    format!("{LABEL}={}", label(id))
}

/// The Secret's part of the log.
pub fn log(secret: &Secret) -> &[u8] {
    field(secret, LOG)
}

fn label(id: &EnvironmentId) -> String {
    digest(id)[..32].to_owned()
}

fn field<'a>(secret: &'a Secret, key: &str) -> &'a [u8] {
    secret.data.as_ref().and_then(|data| data.get(key)).map_or(&[], |bytes| &bytes.0)
}

fn secret(id: &EnvironmentId, name: String, bytes: &[u8]) -> Secret {
    Secret {
        metadata: ObjectMeta {
            name: Some(name),
            labels: Some(BTreeMap::from([(LABEL.to_owned(), label(id))])),
            annotations: Some(BTreeMap::from([(ENVIRONMENT.to_owned(), id.to_string())])),
            ..ObjectMeta::default()
        },
        type_: Some(LABEL.to_owned()),
        data: Some(BTreeMap::from([(LOG.to_owned(), ByteString(bytes.to_vec()))])),
        ..Secret::default()
    }
}
