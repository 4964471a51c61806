//! Watches that never end.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::StreamExt;
use kube::core::Resource;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, ResourceExt};
use serde::de::DeserializeOwned;

const BACKOFF: ExponentialBuilder =
    ExponentialBuilder::new().with_max_delay(Duration::from_secs(15)).without_max_times().with_jitter();

pub trait Kind:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}
impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static> Kind for K {}

/// Namespace and name.
pub type Address = (Option<String>, String);

/// The events of a watch that never ends. After an error it starts over with a list.
pub fn events<K: Kind>(api: Api<K>) -> impl futures::Stream<Item = Event<K>> + Send + Unpin {
    labelled_events(api, "")
}

/// An object that loses the `labels` counts as deleted.
pub fn labelled_events<K: Kind>(
    api: Api<K>,
    labels: &str,
) -> impl futures::Stream<Item = Event<K>> + Send + Unpin + use<K> {
    let config = watcher::Config::default().labels(labels);
    let start = move || watcher(api.clone(), config.clone()).boxed();
    let events = futures::stream::unfold((start(), start), async |(mut events, start)| {
        let event = events.next().await?;
        // The API server may come back with a restored etcd, in which a resumed watch would miss all changes.
        if event.is_err() {
            events = start();
        }
        Some((event, (events, start)))
    });
    let log = |error| tracing::warn!("watching {} failed and is retried: {error}", K::plural(&()));
    let mut pauses = BACKOFF.build();
    let events = events.then(move |event| {
        let pause = match &event {
            Err(_) => pauses.next(),
            Ok(Event::InitDone) => {
                pauses = BACKOFF.build();
                None
            }
            Ok(_) => None,
        };
        async move {
            let event = event.map_err(log).ok();
            if let Some(pause) = pause {
                tokio::time::sleep(pause).await;
            }
            event
        }
    });
    events.filter_map(std::future::ready).boxed()
}

/// All objects of a cluster-scoped kind by their names, as a watch tells of them.
pub struct Listed<K> {
    pub objects: BTreeMap<String, K>,
    /// What a list that is under way has had so far.
    listing: Option<BTreeMap<String, K>>,
}

impl<K> Default for Listed<K> {
    fn default() -> Self {
        Self { objects: BTreeMap::new(), listing: Some(BTreeMap::new()) }
    }
}

impl<K: Kind> Listed<K> {
    pub fn follow(&mut self, event: Event<K>) {
        match event {
            Event::Init => self.listing = Some(BTreeMap::new()),
            Event::InitApply(object) => {
                _ = self.listing.get_or_insert_default().insert(object.name_any(), object)
            }
            Event::InitDone => self.objects = self.listing.take().unwrap_or_default(),
            Event::Apply(object) => _ = self.objects.insert(object.name_any(), object),
            Event::Delete(object) => _ = self.objects.remove(&object.name_any()),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.listing.is_none()
    }
}
