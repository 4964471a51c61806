//! Records in Secrets of the operator's namespace.

mod archive;
mod manifest;

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::{Api, ResourceExt};
use sha2::{Digest, Sha256};

pub use self::archive::Archive;
pub use self::manifest::{LABEL as SECRET_TYPE, head_name};
use self::manifest::{Manifest, segment_name};
use crate::engine::{Store, StoreError};
use crate::k8s::cache::Cached;
use crate::k8s::election::Leader;
use crate::k8s::{describe, is_transient};
use crate::model::EnvironmentId;
use crate::record::log::{self, FORMAT};
use crate::record::{Edit, Record};

/// Each save writes the whole head, so it holds little.
const LONGEST_TAIL: usize = 32 << 10;
/// Half of what a Secret may hold.
const LONGEST_SEGMENT: usize = 512 << 10;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("{}", describe(.0))]
    Api(#[from] kube::Error),
    #[error("the record is damaged: {0}")]
    Damaged(String),
    #[error("the record has format {0}, and this version of Joomiz reads up to format {FORMAT}")]
    Newer(u32),
    #[error("the record was made in an earlier namespace of this name, so it may be another team's")]
    OtherNamespace,
}

pub struct SecretStore {
    pub head: Cached<Secret>,
    environment: EnvironmentId,
    namespace_uid: String,
    /// None until the head exists.
    stored: Option<Box<Stored>>,
    /// The head is a copy from a backup, and what it says of a running apply may be long past.
    pub is_restored: bool,
    /// Whom a save names as its writer.
    pub writer: Option<Leader>,
}

/// The record as last read or written.
#[derive(Clone)]
struct Stored {
    secret: Secret,
    manifest: Manifest,
    hash: Sha256,
    bytes: usize,
}

impl SecretStore {
    pub fn new(head: Cached<Secret>, environment: EnvironmentId) -> Self {
        Self {
            head,
            environment,
            namespace_uid: String::new(),
            stored: None,
            is_restored: false,
            writer: None,
        }
    }

    /// True if the head holds the whole record.
    pub fn unload_if_small(&mut self) -> bool {
        self.stored.take_if(|stored| stored.manifest.segments.is_empty()).is_some()
    }

    pub fn last_writer(&self) -> Option<&Leader> {
        self.stored.as_ref()?.manifest.writer.as_ref()
    }

    /// Whether the head and the namespace are still those of the last load or save.
    pub async fn is_current(&mut self, namespace_uid: &str) -> Result<bool, kube::Error> {
        let version = self.head.get().await?.map(|head| head.resource_version());
        let known = self.stored.as_ref().map(|stored| stored.secret.resource_version());
        Ok(version == known && self.namespace_uid == namespace_uid)
    }

    pub async fn load(&mut self, namespace_uid: &str) -> Result<Record, LoadError> {
        (self.namespace_uid, self.stored, self.is_restored) = (namespace_uid.to_owned(), None, false);
        let Some(secret) = self.head.get().await?.cloned() else {
            return Ok(Record::default());
        };
        if Manifest::of(&secret)?.namespace_uid != namespace_uid {
            return Err(LoadError::OtherNamespace);
        }
        let (record, stored) = read(&self.head.api, secret, &self.environment).await?;
        self.is_restored = stored.manifest.uid != stored.secret.uid();
        self.stored = Some(Box::new(stored));
        Ok(record)
    }

    /// The head goes first: without it, what is left is no record. False if there was nothing.
    pub async fn purge(&mut self) -> Result<bool, kube::Error> {
        let all = self
            .head
            .api
            .list_metadata(&ListParams::default().labels(&manifest::selector(&self.environment)))
            .await?;
        let mut names: Vec<_> = all.iter().map(ResourceExt::name_any).collect();
        names.sort();
        for name in &names {
            self.head.api.delete(name, &DeleteParams::default()).await?;
        }
        Ok(!names.is_empty())
    }

    /// Appends `bytes` to the log, or makes them the whole log.
    async fn write(&mut self, bytes: Vec<u8>, is_whole: bool) -> Result<(), StoreError> {
        let kept = self.stored.as_ref().filter(|_| !is_whole);
        let hash = kept.map(|it| it.hash.clone()).unwrap_or_default().chain_update(&bytes);
        let length = kept.map_or(0, |it| it.bytes) + bytes.len();
        let mut tail = [kept.map_or(&[][..], |it| manifest::log(&it.secret)), &bytes].concat();
        let mut manifest = Manifest {
            format: FORMAT,
            environment: self.environment.clone(),
            namespace_uid: self.namespace_uid.clone(),
            uid: self.stored.as_ref().and_then(|it| it.secret.uid()),
            segments: kept.map(|it| it.manifest.segments.clone()).unwrap_or_default(),
            sha256: hex::encode(hash.clone().finalize()),
            snapshot_bytes: kept.map_or(length, |it| it.manifest.snapshot_bytes),
            write: random_suffix(),
            writer: self.writer.clone(),
        };
        // Listed before the head is swapped: what a later writer adds is then never among them.
        let unused = if is_whole && self.stored.is_some() { self.segment_names().await? } else { Vec::new() };
        if tail.len() > LONGEST_TAIL {
            for part in std::mem::take(&mut tail).chunks(LONGEST_SEGMENT) {
                manifest.segments.push(self.add_segment(part).await?);
            }
        }
        let secret = self.swap_head(&manifest, &tail).await?;
        self.stored = Some(Box::new(Stored { secret, manifest, hash, bytes: length }));
        for name in unused {
            if let Err(error) = self.head.api.delete(&name, &DeleteParams::default()).await {
                tracing::warn!("the unused Secret {name} stays for now: {}", describe(&error));
            }
        }
        Ok(())
    }

    async fn segment_names(&self) -> Result<Vec<String>, StoreError> {
        let params = ListParams::default().labels(&manifest::selector(&self.environment));
        let all = persist(|| self.head.api.list_metadata(&params)).await?;
        Ok(all.iter().map(ResourceExt::name_any).filter(|name| name != self.head.name()).collect())
    }

    async fn add_segment(&self, bytes: &[u8]) -> Result<String, StoreError> {
        let (suffix, params) = (random_suffix(), PostParams::default());
        let segment = manifest::segment(&self.environment, &suffix, bytes);
        match persist(|| self.head.api.create(&params, &segment)).await {
            // Nobody else knows the name, so an attempt whose answer was lost has made it.
            Ok(_) | Err(StoreError::Superseded) => Ok(suffix),
            Err(error) => Err(error),
        }
    }

    async fn swap_head(&mut self, manifest: &Manifest, tail: &[u8]) -> Result<Secret, StoreError> {
        self.head.invalidate();
        let (api, name, params) = (&self.head.api, self.head.name(), PostParams::default());
        let mut earlier = self.stored.as_ref().map(|stored| stored.secret.clone());
        let mut written = loop {
            let head = manifest.head(tail, earlier.as_ref());
            let result = match earlier {
                Some(_) => persist(|| api.replace(name, &params, &head)).await,
                None => persist(|| api.create(&params, &head)).await,
            };
            if !matches!(result, Err(StoreError::Superseded)) {
                break result?;
            }
            let found = persist(|| api.get(name)).await?;
            let is_merely_relabelled = |it: &Secret| it.uid() == found.uid() && it.data == found.data;
            match earlier.filter(is_merely_relabelled) {
                _ if found.data == head.data => break found,
                Some(_) => earlier = Some(found),
                None => return Err(StoreError::Superseded),
            }
        };
        written.metadata.managed_fields = None;
        self.head.set(Some(written.clone()));
        Ok(written)
    }
}

impl Store for SecretStore {
    async fn save(&mut self, edits: &[Edit], record: &Record) -> Result<(), StoreError> {
        // A head can state its own UID only from its second write on.
        if self.stored.is_none() {
            self.write(log::encode(&[]), true).await?;
            return self.write(log::encode(&record.snapshot()), true).await;
        }
        // Writing anew once the log has doubled keeps the cost of a save in proportion to its edits.
        let has_doubled =
            self.stored.as_ref().is_some_and(|it| it.bytes > 2 * it.manifest.snapshot_bytes + LONGEST_TAIL);
        // After an apply, the secrets that it has replaced must not linger in the log.
        let is_whole = has_doubled || edits.iter().any(|edit| matches!(edit, Edit::EndApply(_)));
        let bytes = if is_whole { log::encode(&record.snapshot()) } else { log::encode(edits) };
        self.write(bytes, is_whole).await
    }
}

async fn read(
    api: &Api<Secret>,
    head: Secret,
    environment: &EnvironmentId,
) -> Result<(Record, Stored), LoadError> {
    let manifest = Manifest::of(&head)?;
    if manifest.environment != *environment {
        return Err(LoadError::Damaged("it is the record of another Environment".to_owned()));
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
    Ok((record, Stored { secret: head, manifest, hash, bytes: bytes.len() }))
}

fn random_suffix() -> String {
    hex::encode(rand::random::<[u8; 8]>())
}

/// Waits for the API server for as long as it takes: the result of a real change must not be lost.
async fn persist<T, F: Future<Output = Result<T, kube::Error>>>(
    request: impl FnMut() -> F,
) -> Result<T, StoreError> {
    let backoff = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(200))
        .with_max_delay(Duration::from_secs(5));
    // An API server that is starting refuses for a moment what it has allowed before.
    let mut refusals = 0..6;
    let is_worth_repeating = |error: &kube::Error| {
        is_transient(error)
            || matches!(error, kube::Error::Api(it) if it.code == 403) && refusals.next().is_some()
    };
    let result = (request.retry(backoff.without_max_times()).when(is_worth_repeating))
        .notify(|error, _| tracing::warn!("saving the record failed and is retried: {}", describe(error)))
        .await;
    result.map_err(|error| match &error {
        kube::Error::Api(status) if matches!(status.code, 404 | 409) => StoreError::Superseded,
        _ => StoreError::Refused(describe(&error)),
    })
}
