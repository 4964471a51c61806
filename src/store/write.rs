//! Saving a record: a compare-and-swap of its head, after any new segments exist.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::{Api, ResourceExt};
use rand::RngExt;
use sha2::Digest;

use super::RecordIndex;
use super::manifest::{self, Manifest, head_name};
use super::read::Stored;
use crate::engine::{Store, StoreError};
use crate::k8s::election::Leader;
use crate::k8s::{describe, is_transient};
use crate::model::{EnvironmentId, ambient};
use crate::record::log::{self, FORMAT};
use crate::record::{Edit, Record};

/// Each save writes the whole head, so it holds little.
const LONGEST_TAIL: usize = 32 << 10;
/// Half of what a Secret may hold.
const LONGEST_SEGMENT: usize = 512 << 10;

pub struct SecretStore {
    api: Api<Secret>,
    environment: EnvironmentId,
    pub(super) namespace_uid: String,
    /// None until the head exists.
    pub(super) stored: Option<Box<Stored>>,
    /// Whom a save names as its writer.
    pub writer: Option<Leader>,
    /// Without one, finding the record's Secrets takes a list.
    pub(super) index: Option<Arc<RecordIndex>>,
    has_written: bool,
}

impl SecretStore {
    pub(super) fn new(
        api: Api<Secret>,
        environment: EnvironmentId,
        namespace_uid: &str,
        stored: Option<Stored>,
    ) -> Self {
        Self {
            api,
            environment,
            namespace_uid: namespace_uid.to_owned(),
            stored: stored.map(Box::new),
            writer: None,
            index: None,
            has_written: false,
        }
    }

    /// Whether the last save was this store's own, so that nobody else can have been at the record since.
    pub fn has_written(&self) -> bool {
        self.has_written
    }

    pub fn last_writer(&self) -> Option<&Leader> {
        self.stored.as_ref()?.manifest.writer.as_ref()
    }

    /// None in formats 1 and 2.
    pub fn last_save(&self) -> Option<Timestamp> {
        self.stored.as_ref()?.manifest.saved
    }

    /// Whether the head was made anew from a backup, and has not been saved since.
    pub fn is_copy(&self) -> bool {
        self.stored.as_ref().is_some_and(|stored| stored.manifest.uid != stored.head.uid())
    }

    /// Writes the whole record over a head that was rolled back.
    pub(super) async fn overwrite(&mut self, older: Secret, record: &Record) -> Result<(), StoreError> {
        if let Some(stored) = &mut self.stored {
            stored.head = older;
        }
        self.write(log::encode(&record.snapshot()), true).await
    }

    /// The head goes first: without it, what is left is no record. False if there was nothing.
    pub async fn purge(&self) -> Result<bool, kube::Error> {
        let names = self.secret_names().await?;
        for name in &names {
            self.delete(name).await?;
        }
        Ok(!names.is_empty())
    }

    async fn delete(&self, name: &str) -> Result<(), kube::Error> {
        match self.api.delete(name, &DeleteParams::default()).await {
            // The index may lag.
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
            answer => answer.map(drop),
        }
    }

    /// Appends `bytes` to the log, or makes them the whole log.
    async fn write(&mut self, bytes: Vec<u8>, is_whole: bool) -> Result<(), StoreError> {
        let kept = self.stored.as_ref().filter(|_| !is_whole);
        let hash = kept.map(|it| it.hash.clone()).unwrap_or_default().chain_update(&bytes);
        let length = kept.map_or(0, |it| it.bytes) + bytes.len();
        let mut tail = match kept {
            Some(kept) => [manifest::log(&kept.head), &bytes].concat(),
            None => bytes,
        };
        let mut manifest = Manifest {
            format: FORMAT,
            environment: self.environment.clone(),
            namespace_uid: self.namespace_uid.clone(),
            uid: self.stored.as_ref().and_then(|it| it.head.uid()),
            segments: kept.map(|it| it.manifest.segments.clone()).unwrap_or_default(),
            sha256: hex::encode(hash.clone().finalize()),
            snapshot_bytes: kept.map_or(length, |it| it.manifest.snapshot_bytes),
            write: random_suffix(),
            serial: self.stored.as_ref().map_or(0, |it| it.manifest.serial + 1),
            saved: Some(ambient::now()),
            writer: self.writer.clone(),
        };
        // Listed before the head is swapped: what a later writer adds is then never among them.
        let mut unused = BTreeSet::new();
        if is_whole && self.stored.is_some() {
            unused = persist(|| self.secret_names()).await?;
            unused.remove(&head_name(&self.environment));
        }
        if tail.len() > LONGEST_TAIL {
            for part in std::mem::take(&mut tail).chunks(LONGEST_SEGMENT) {
                manifest.segments.push(self.add_segment(part).await?);
            }
        }
        let head = self.swap_head(&manifest, &tail).await?;
        self.stored = Some(Box::new(Stored { head, manifest, hash, bytes: length }));
        self.has_written = true;
        for name in unused {
            if let Err(error) = self.delete(&name).await {
                tracing::warn!("the unused Secret {name} stays for now: {}", describe(&error));
            }
        }
        Ok(())
    }

    /// The head sorts before its segments.
    async fn secret_names(&self) -> Result<BTreeSet<String>, kube::Error> {
        let id = &self.environment;
        let Some(index) = &self.index else {
            let all = self.api.list_metadata(&ListParams::default().labels(&manifest::selector(id))).await?;
            return Ok(all.iter().map(ResourceExt::name_any).collect());
        };
        let mut names = BTreeSet::from_iter(index.secret_names(&head_name(id)));
        if let Some(stored) = &self.stored {
            names.insert(head_name(id));
            names.extend(stored.manifest.segments.iter().map(|suffix| manifest::segment_name(id, suffix)));
        }
        Ok(names)
    }

    async fn add_segment(&self, bytes: &[u8]) -> Result<String, StoreError> {
        let suffix = random_suffix();
        let params = PostParams::default();
        let segment = manifest::segment(&self.environment, &suffix, bytes);
        match persist(|| self.api.create(&params, &segment)).await {
            // Nobody else knows the name, so an attempt whose answer was lost has made it.
            Ok(_) | Err(StoreError::Superseded) => Ok(suffix),
            Err(error) => Err(error),
        }
    }

    async fn swap_head(&self, manifest: &Manifest, tail: &[u8]) -> Result<Secret, StoreError> {
        let api = &self.api;
        let params = PostParams::default();
        let name = &head_name(&self.environment);
        let mut earlier = self.stored.as_ref().map(|stored| stored.head.clone());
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
        Ok(written)
    }
}

impl Store for SecretStore {
    async fn save(&mut self, edits: &[Edit], record: &Record) -> Result<(), StoreError> {
        if let Some(index) = self.index.as_ref().filter(|_| record.running().is_some()) {
            index.note_apply(head_name(&self.environment));
        }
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

pub fn random_suffix() -> String {
    hex::encode(ambient::rng().random::<[u8; 8]>())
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
