//! Objects that are fetched once, and again only after a watch has seen them change.
//!
//! The watches carry metadata alone, so no Secret is in memory unless somebody refers to it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use futures::StreamExt;
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::Event;
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::Cluster;
use super::prefetch::Prefetch;
use super::watch::{Address, Kind, events};

/// A resource version, or none for an object that doesn't exist.
pub type Version = Option<String>;

struct Subscriber {
    /// What the watch has seen since the object was last fetched.
    news: Mutex<Option<Version>>,
    wake: Arc<Notify>,
}

/// Is told of every object, and not just of those that it names.
pub trait Observer: Send + Sync {
    fn has_seen(&self, address: &Address, version: &Version);

    /// Those that it takes to exist. It is told if a new list lacks one.
    fn addresses(&self) -> Vec<Address>;
}

pub struct Cache<K> {
    watches: Client,
    observer: Option<Arc<dyn Observer>>,
    subscribers: Mutex<HashMap<Address, Vec<Arc<Subscriber>>>>,
    kind: std::marker::PhantomData<K>,
}

impl<K: Kind> Cache<K> {
    pub fn new(cluster: &Cluster, observer: Option<Arc<dyn Observer>>) -> Arc<Self> {
        Arc::new(Self {
            observer,
            watches: cluster.watches.clone(),
            subscribers: Mutex::default(),
            kind: Default::default(),
        })
    }

    /// Returns once the watch would notice a change.
    pub async fn start(self: &Arc<Self>) -> (AbortOnDropHandle<()>, Arc<Prefetch<K>>) {
        let ((started, has_started), prefetch) = (oneshot::channel(), Arc::new(Prefetch::new()));
        let task =
            AbortOnDropHandle::new(tokio::spawn(self.clone().watch(started, Arc::downgrade(&prefetch))));
        _ = has_started.await;
        (task, prefetch)
    }

    async fn watch(self: Arc<Self>, started: oneshot::Sender<()>, prefetch: Weak<Prefetch<K>>) {
        let mut events = events(Api::<PartialObjectMeta<K>>::all(self.watches.clone()));
        let mut started = Some(started);
        let mut unlisted = HashSet::new();
        while let Some(event) = events.next().await {
            match (prefetch.upgrade(), &event) {
                (Some(prefetch), Event::Init) if started.is_none() => prefetch.invalidate(),
                (Some(prefetch), Event::InitApply(it) | Event::Apply(it) | Event::Delete(it)) => {
                    prefetch.note((it.namespace(), it.name_any()), started.is_some());
                }
                _ => {}
            }
            match event {
                Event::Init => {
                    unlisted = self.subscribers.lock().keys().cloned().collect();
                    unlisted.extend(self.observer.iter().flat_map(|it| it.addresses()));
                }
                Event::InitApply(object) | Event::Apply(object) => {
                    let address = (object.namespace(), object.name_any());
                    unlisted.remove(&address);
                    self.tell(&address, &object.resource_version());
                }
                Event::Delete(object) => self.tell(&(object.namespace(), object.name_any()), &None),
                Event::InitDone => {
                    for address in unlisted.drain() {
                        self.tell(&address, &None);
                    }
                    if let Some(started) = started.take() {
                        _ = started.send(());
                    }
                }
            }
        }
    }

    /// Tells the subscribers of an object which version the watch has seen.
    pub fn tell(&self, address: &Address, version: &Version) {
        if let Some(observer) = &self.observer {
            observer.has_seen(address, version);
        }
        for subscriber in self.subscribers.lock().get(address).into_iter().flatten() {
            *subscriber.news.lock() = Some(version.clone());
            subscriber.wake.notify_one();
        }
    }

    /// `wake` is notified whenever the object may have changed.
    pub fn subscribe(self: &Arc<Self>, address: Address, wake: &Arc<Notify>) -> Subscription<K> {
        let subscriber = Arc::new(Subscriber { news: Mutex::default(), wake: wake.clone() });
        self.subscribers.lock().entry(address.clone()).or_default().push(subscriber.clone());
        Subscription { cache: self.clone(), address, subscriber }
    }

    pub fn track(self: &Arc<Self>, api: Api<K>, name: &str, wake: &Arc<Notify>) -> Cached<K> {
        let subscription = self.subscribe((api.namespace().map(str::to_owned), name.to_owned()), wake);
        Cached { api, subscription, known: None }
    }
}

/// What the watch has seen of one object.
pub struct Subscription<K> {
    cache: Arc<Cache<K>>,
    pub address: Address,
    subscriber: Arc<Subscriber>,
}

impl<K> Subscription<K> {
    /// Whether the watch has seen another version than `known` since the last `clear`.
    pub fn has_seen_other_than(&self, known: Option<&str>) -> bool {
        self.subscriber.news.lock().as_ref().is_some_and(|seen| seen.as_deref() != known)
    }

    /// Call it before fetching the object, so that a change during the request is not missed.
    pub fn clear(&self) {
        self.subscriber.news.lock().take();
    }
}

impl<K> Drop for Subscription<K> {
    fn drop(&mut self) {
        let mut all = self.cache.subscribers.lock();
        let others = all.entry(self.address.clone()).or_default();
        others.retain(|other| !Arc::ptr_eq(other, &self.subscriber));
        if others.is_empty() {
            all.remove(&self.address);
        }
    }
}

pub struct Cached<K> {
    pub api: Api<K>,
    subscription: Subscription<K>,
    /// None until it is fetched, and then none inside if there is no such object.
    known: Option<Option<Box<K>>>,
}

impl<K: Kind> Cached<K> {
    pub fn name(&self) -> &str {
        &self.subscription.address.1
    }

    /// Whether the watch has seen another version than the one last fetched or written.
    pub fn has_changed(&self) -> bool {
        let version = self.peek().and_then(|object| object.meta().resource_version.as_deref());
        self.known.is_some() && self.subscription.has_seen_other_than(version)
    }

    pub async fn get(&mut self) -> Result<Option<&K>, kube::Error> {
        if self.known.is_none() || self.has_changed() {
            self.invalidate();
            let object = self.api.get_opt(self.name()).await?;
            self.set(object);
        }
        Ok(self.peek())
    }

    /// As last fetched.
    pub fn peek(&self) -> Option<&K> {
        self.known.as_ref()?.as_deref()
    }

    /// For keeping less of the object than was fetched.
    pub fn peek_mut(&mut self) -> Option<&mut K> {
        self.known.as_mut()?.as_deref_mut()
    }

    /// Spares the first `get` its request, if the object was prefetched.
    pub fn seed(&mut self, prefetch: &Prefetch<K>) {
        let address = &self.subscription.address;
        // Many Environments share one namespace, which is the only kind here without a namespace itself.
        self.known = prefetch.take(address, address.0.is_none());
    }

    /// Takes the answer to a write of our own, so that its echo is no news.
    pub fn set(&mut self, object: Option<K>) {
        self.known = Some(object.map(|mut object| {
            object.meta_mut().managed_fields = None;
            Box::new(object)
        }));
    }

    /// Makes the next `get` ask the API server. Call it before a write, which may or may not land.
    pub fn invalidate(&mut self) {
        self.known = None;
        self.subscription.clear();
    }
}
