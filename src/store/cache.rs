//! The one owner of an Environment's record. It lends the record to each reconcile, and takes it back.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use tokio::sync::Notify;

use super::manifest::{Manifest, head_name};
use super::read::{Stored, read, read_version};
use super::{LoadError, LoadedRecord, RecordIndex, SecretStore};
use crate::allowance::Permit;
use crate::k8s::cache::{Cache, Subscription};
use crate::k8s::election::Leader;
use crate::k8s::prefetch::Prefetch;
use crate::model::EnvironmentId;
use crate::record::Record;

/// A full one that doesn't compress well, as bytes, as text and decoded.
const WEIGHT_OF_A_SEGMENT: usize = 2 << 20;

pub struct RecordCache {
    index: Arc<RecordIndex>,
    environment: EnvironmentId,
    me: Leader,
    subscription: Subscription<Secret>,
    known: Known,
    /// The next load has to ask the API server, whatever the watch says.
    is_in_doubt: bool,
    /// The record's weight, and the version of the head for which that holds.
    weighed: Option<(String, usize)>,
    /// Held while the record stays decoded between reconciles.
    place: Option<Permit>,
}

enum Known {
    /// Not fetched yet, or lent out.
    Nothing,
    /// Only the head, or that there is none.
    Head(Option<Box<Secret>>),
    Record(Box<LoadedRecord>),
}

impl Known {
    fn head(&mut self) -> Option<&Secret> {
        match self {
            Self::Nothing => None,
            Self::Head(head) => head.as_deref(),
            Self::Record(record) => record.store().stored.as_ref().map(|stored| &stored.head),
        }
    }
}

fn version(head: Option<&Secret>) -> Option<&str> {
    head?.metadata.resource_version.as_deref()
}

/// Whether `found` is the very Secret that we have `known`, with fewer saves in it.
fn is_rolled_back(known: &Secret, found: &Secret) -> bool {
    let (Ok(newer), Ok(older)) = (Manifest::of(known), Manifest::of(found)) else { return false };
    known.metadata.uid == found.metadata.uid && older.serial < newer.serial
}

impl RecordCache {
    /// `wake` is notified when the head may have changed.
    pub fn new(
        secrets: &Arc<Cache<Secret>>,
        index: Arc<RecordIndex>,
        id: &EnvironmentId,
        me: Leader,
        wake: &Arc<Notify>,
    ) -> Self {
        let subscription = secrets.subscribe((index.api.namespace().map(str::to_owned), head_name(id)), wake);
        Self {
            index,
            environment: id.clone(),
            me,
            subscription,
            known: Known::Nothing,
            is_in_doubt: false,
            weighed: None,
            place: None,
        }
    }

    pub fn seed(&mut self, prefetch: &Prefetch<Secret>) {
        self.known = prefetch.take(&self.subscription.address, false).map_or(Known::Nothing, Known::Head);
    }

    pub fn invalidate(&mut self) {
        self.is_in_doubt = true;
    }

    pub fn has_changed(&mut self) -> bool {
        self.is_in_doubt || self.subscription.has_seen_other_than(version(self.known.head()))
    }

    /// Whether the record that was last taken back has an apply that has not ended.
    pub fn has_running_apply(&mut self) -> bool {
        match &mut self.known {
            Known::Record(record) => record.record().running().is_some(),
            _ => false,
        }
    }

    /// An empty record only if the API server has none.
    pub async fn load(&mut self, namespace_uid: &str) -> Result<LoadedRecord, LoadError> {
        if matches!(self.known, Known::Nothing) || self.has_changed() {
            self.fetch_head().await?;
        }
        if let Known::Record(record) = &mut self.known
            && record.store().namespace_uid == namespace_uid
            && let Known::Record(record) = std::mem::replace(&mut self.known, Known::Nothing)
        {
            return Ok(*record);
        }
        let stored = match self.known.head().cloned() {
            Some(head) if Manifest::of(&head)?.namespace_uid != namespace_uid => {
                return Err(LoadError::OtherNamespace);
            }
            Some(head) => read(&self.index.api, head, &self.environment).await?,
            None => None,
        };
        self.known = Known::Nothing;
        let (record, stored) = stored.unzip();
        Ok(LoadedRecord::new(record.unwrap_or_default(), self.store(namespace_uid, stored)))
    }

    fn store(&self, namespace_uid: &str, stored: Option<Stored>) -> SecretStore {
        let mut store =
            SecretStore::new(self.index.api.clone(), self.environment.clone(), namespace_uid, stored);
        store.writer = Some(self.me.clone());
        store.index = Some(self.index.clone());
        store
    }

    /// Takes the record back after a reconcile, however that has ended.
    pub fn keep(&mut self, mut record: LoadedRecord) {
        self.is_in_doubt |= !record.is_saved();
        let saved = record.store().stored.as_ref().and_then(|stored| stored.head.resource_version());
        if let Some(version) = saved.filter(|_| !self.is_in_doubt) {
            self.index.note(&self.subscription.address.1, &version, record.record());
            if self.weighed.as_ref().is_none_or(|(weighed, _)| *weighed != version) {
                self.weighed = Some((version, record.record().weight()));
                self.place = None;
            }
        }
        self.known = Known::Record(Box::new(record));
    }

    /// That of the record which was last taken back, or else a guess from its head.
    pub fn weight(&mut self) -> usize {
        if let Some((_, weight)) = self.weighed {
            return weight;
        }
        let manifest = self.known.head().and_then(|head| Manifest::of(head).ok());
        manifest.map_or(0, |it| it.segments.len() * WEIGHT_OF_A_SEGMENT)
    }

    /// Keeps only the head, unless there is room for more or an apply needs it.
    pub fn rest(&mut self) {
        let weight = self.weight();
        let Known::Record(record) = &mut self.known else { return };
        if self.place.is_some() || !record.is_saved() || record.record().running().is_some() {
            return;
        }
        let stored = &mut record.store().stored;
        self.place = stored.as_ref().and_then(|stored| self.index.at_rest.place(&stored.manifest, weight));
        if let Some(stored) = stored.take_if(|_| self.place.is_none()) {
            self.known = Known::Head(Some(Box::new(stored.head)));
        }
    }

    async fn fetch_head(&mut self) -> Result<(), LoadError> {
        self.is_in_doubt = true;
        self.subscription.clear();
        let mut found = self.index.api.get_opt(&self.subscription.address.1).await?;
        if let Some(head) = &mut found {
            head.metadata.managed_fields = None;
        }
        let is_saved = match &mut self.known {
            Known::Record(record) => record.is_saved(),
            _ => false,
        };
        match (self.known.head(), found) {
            (Some(known), Some(found)) if is_rolled_back(known, &found) => self.write_back(found).await?,
            (known, found) if is_saved && version(known) == version(found.as_ref()) => {}
            (_, found) => self.known = Known::Head(found.map(Box::new)),
        }
        self.is_in_doubt = false;
        Ok(())
    }

    /// A restore of etcd has undone saves, but not what they tell of reality. So our newer record stays.
    async fn write_back(&mut self, older: Secret) -> Result<(), LoadError> {
        let (record, stored) = match &mut self.known {
            Known::Record(known) => (known.record().clone(), known.store().stored.as_deref().cloned()),
            Known::Head(Some(head)) => {
                match read_version(&self.index.api, (**head).clone(), &self.environment).await {
                    Ok((record, stored)) => (record, Some(stored)),
                    Err(error @ LoadError::Api(_)) => return Err(error),
                    // Its segments went with the restore.
                    Err(_) => (Record::default(), None),
                }
            }
            _ => (Record::default(), None),
        };
        let Some(stored) = stored else {
            self.known = Known::Head(Some(Box::new(older)));
            return Ok(());
        };
        tracing::warn!("the record's Secret was rolled back, so the newer record in memory is saved again");
        let namespace_uid = stored.manifest.namespace_uid.clone();
        let mut store = self.store(&namespace_uid, Some(stored));
        store.overwrite(older, &record).await?;
        self.known = Known::Record(Box::new(LoadedRecord::new(record, store)));
        Ok(())
    }
}
