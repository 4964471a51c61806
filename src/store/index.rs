//! All records' Secrets as the watch has seen them, and the objects that those records hold.
//!
//! The API server looks at every Secret of a namespace to answer a list, whatever its selector. With this index,
//! the operator needs none. Reconciles feed it the records that they have loaded anyway, so only the others are
//! fetched, and only when an import asks.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Bound;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::LoadError;
use super::at_rest::AtRest;
use super::holders::Holders;
use super::manifest::{HEAD_PREFIX, Manifest, head_name};
use super::read::read;
use crate::engine::{Freshness, OwnershipIndex, Sought};
use crate::k8s::cache::{Observer, Version};
use crate::k8s::watch::Address;
use crate::model::EnvironmentId;
use crate::provisioner::Error;
use crate::record::Record;

const FETCHES_AT_ONCE: usize = 8;
const LONGEST_LAG: Duration = Duration::from_secs(30);

pub struct RecordIndex {
    pub(super) api: Api<Secret>,
    pub(super) at_rest: AtRest,
    state: Mutex<State>,
    has_seen_more: Notify,
    /// So that imports at the same time fetch a record once.
    fetching: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    /// The version of each head and segment, by name.
    watched: BTreeMap<String, String>,
    /// The version of each head that `holders` has.
    indexed: HashMap<String, String>,
    /// The heads for which those two differ.
    stale: BTreeSet<String>,
    /// The heads that an apply of this operator is changing. Its reconcile brings the record when it ends.
    applying: HashSet<String>,
    holders: Holders,
}

impl State {
    fn put(&mut self, head: &str, record: Option<(&str, &Record)>) {
        match record {
            Some((version, record)) => {
                self.holders.put(head, record);
                self.indexed.insert(head.to_owned(), version.to_owned());
            }
            None => {
                self.holders.remove(head);
                self.indexed.remove(head);
                self.applying.remove(head);
            }
        }
        self.compare(head);
    }

    fn compare(&mut self, head: &str) {
        if self.watched.get(head) == self.indexed.get(head) {
            self.stale.remove(head);
        } else {
            self.stale.insert(head.to_owned());
        }
    }
}

impl RecordIndex {
    /// `api` is of the operator's namespace.
    pub fn new(api: Api<Secret>) -> Arc<Self> {
        Arc::new(Self {
            api,
            at_rest: AtRest::default(),
            state: Mutex::default(),
            has_seen_more: Notify::new(),
            fetching: Default::default(),
        })
    }

    /// Takes note of a record that is stored under this version of its head.
    pub(super) fn note(&self, head: &str, version: &str, record: &Record) {
        let state = &mut *self.state.lock();
        state.applying.remove(head);
        if state.indexed.get(head).is_none_or(|indexed| indexed != version) {
            state.put(head, Some((version, record)));
        }
    }

    pub(super) fn note_apply(&self, head: String) {
        self.state.lock().applying.insert(head);
    }

    /// The heads to fetch. A large apply changes its record faster than that can be read, so plans go without it.
    fn stale(&self, own: &str, freshness: Freshness) -> Vec<String> {
        let state = self.state.lock();
        let can_wait = |head: &String| freshness == Freshness::Recent && state.applying.contains(head);
        state.stale.iter().filter(|head| *head != own && !can_wait(head)).cloned().collect()
    }

    /// The names of a record's Secrets, with any segment that a crash has left behind.
    pub(super) fn secret_names(&self, head: &str) -> Vec<String> {
        let state = self.state.lock();
        let names =
            state.watched.range::<str, _>((Bound::Included(head), Bound::Unbounded)).map(|(name, _)| name);
        let rests = names.map_while(|name| Some((name, name.strip_prefix(head)?)));
        rests
            .filter(|(_, rest)| rest.is_empty() || rest.starts_with('.'))
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// One watch tells of all Secrets in order, so by then it has told of every earlier save too.
    async fn wait_for_the_watch(&self, head: &str) -> Result<(), Error> {
        let saved = self.api.get_metadata_opt(head).await.map_err(|error| unreadable(error.into()))?;
        let Some(saved) = saved.and_then(|it| it.resource_version()) else { return Ok(()) };
        // The versions of one kind are decimal numbers that grow.
        let has_reached = |seen: &String| (seen.len(), seen) >= (saved.len(), &saved);
        let wait = async {
            loop {
                let has_seen_more = self.has_seen_more.notified();
                if self.state.lock().watched.get(head).is_some_and(has_reached) {
                    return;
                }
                has_seen_more.await;
            }
        };
        let lags =
            |_| Error::transient("the other Environments' records can't be read: the watch of Secrets lags");
        tokio::time::timeout(LONGEST_LAG, wait).await.map_err(lags)
    }

    async fn fetch(&self, name: String) -> Result<(), LoadError> {
        let Some(head) = self.api.get_opt(&name).await? else {
            self.state.lock().put(&name, None);
            return Ok(());
        };
        let version = head.resource_version().unwrap_or_default();
        let loaded = match Manifest::of(&head) {
            Ok(manifest) if head_name(&manifest.environment) == name => {
                read(&self.api, head, &manifest.environment).await
            }
            _ => Ok(None),
        };
        let record = match loaded {
            Err(error @ LoadError::Api(_)) => return Err(error),
            // One damaged record must not stop every import.
            loaded => loaded.ok().flatten().map(|(record, _)| record).unwrap_or_default(),
        };
        self.state.lock().put(&name, Some((&version, &record)));
        Ok(())
    }
}

fn unreadable(error: LoadError) -> Error {
    Error::transient(format!("the other Environments' records can't be read: {error}"))
}

impl Observer for RecordIndex {
    fn has_seen(&self, (namespace, name): &Address, version: &Version) {
        if namespace.as_deref() != self.api.namespace() || !name.starts_with(HEAD_PREFIX) {
            return;
        }
        let state = &mut *self.state.lock();
        match version {
            Some(version) => state.watched.insert(name.clone(), version.clone()),
            None => state.watched.remove(name),
        };
        let is_segment = name.contains('.');
        match version {
            _ if is_segment => {}
            Some(_) => state.compare(name),
            None => state.put(name, None),
        }
        self.has_seen_more.notify_waiters();
    }

    fn addresses(&self) -> Vec<Address> {
        let namespace = self.api.namespace().map(str::to_owned);
        self.state.lock().watched.keys().map(|name| (namespace.clone(), name.clone())).collect()
    }
}

#[async_trait]
impl OwnershipIndex for RecordIndex {
    async fn catch_up(&self, asker: &EnvironmentId, freshness: Freshness) -> Result<(), Error> {
        let own = head_name(asker);
        if freshness == Freshness::SinceOwnSave {
            self.wait_for_the_watch(&own).await?;
        }
        if self.stale(&own, freshness).is_empty() {
            return Ok(());
        }
        let _fetching = self.fetching.lock().await;
        let fetches = futures::stream::iter(self.stale(&own, freshness)).map(|head| self.fetch(head));
        fetches.buffer_unordered(FETCHES_AT_ONCE).try_collect().await.map_err(unreadable)
    }

    fn is_held_by_another(&self, asker: &EnvironmentId, object: &Sought<'_>) -> bool {
        self.state.lock().holders.any_other_than(&head_name(asker), object)
    }
}
