//! From a head Secret to its record.

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use sha2::{Digest, Sha256};

use super::LoadError;
use super::manifest::{self, Manifest, head_name, segment_name};
use crate::allowance;
use crate::model::EnvironmentId;
use crate::record::{Record, log};

/// The log as last read or written.
#[derive(Clone)]
pub struct Stored {
    pub head: Secret,
    pub manifest: Manifest,
    pub hash: Sha256,
    pub bytes: usize,
}

/// None if the record has been deleted since `head` was fetched.
pub async fn read(
    api: &Api<Secret>,
    mut head: Secret,
    id: &EnvironmentId,
) -> Result<Option<(Record, Stored)>, LoadError> {
    loop {
        let version = head.metadata.resource_version.clone();
        let damage = match read_version(api, head, id).await {
            Err(damage @ LoadError::Damaged(_)) => damage,
            other => return other.map(Some),
        };
        // Its writer may just have swapped the segments, and deleted those of this head.
        head = match api.get_opt(&head_name(id)).await? {
            Some(newer) if newer.metadata.resource_version != version => newer,
            Some(_) => return Err(damage),
            None => return Ok(None),
        };
    }
}

pub async fn read_version(
    api: &Api<Secret>,
    head: Secret,
    environment: &EnvironmentId,
) -> Result<(Record, Stored), LoadError> {
    let manifest = Manifest::of(&head)?;
    if manifest.environment != *environment {
        return Err(LoadError::Damaged("it is the record of another Environment".to_owned()));
    }
    if !manifest.segments.is_empty() {
        allowance::leave_shared_threads().await;
    }
    let mut bytes = Vec::new();
    for name in manifest.segments.iter().map(|suffix| segment_name(environment, suffix)) {
        let missing = || LoadError::Damaged(format!("its part {name} is missing"));
        bytes.extend(manifest::log(&api.get_opt(&name).await?.ok_or_else(missing)?));
    }
    bytes.extend(manifest::log(&head));
    let hash = Sha256::new_with_prefix(&bytes);
    if hex::encode(hash.clone().finalize()) != manifest.sha256 {
        return Err(LoadError::Damaged("its checksum doesn't match".to_owned()));
    }
    let record = log::decode(&bytes).map_err(|error| LoadError::Damaged(error.to_string()))?;
    Ok((record, Stored { head, manifest, hash, bytes: bytes.len() }))
}
