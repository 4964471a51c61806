//! Watches that never end.

use std::fmt::Debug;

use futures::StreamExt;
use kube::Api;
use kube::core::Resource;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use serde::de::DeserializeOwned;

pub trait Kind:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}
impl<K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static> Kind for K {}

/// Namespace and name.
pub type Address = (Option<String>, String);

/// The events of a watch that never ends. Its errors are logged and retried.
pub fn events<K: Kind>(api: Api<K>) -> impl futures::Stream<Item = Event<K>> + Send + Unpin {
    labelled_events(api, "")
}

/// An object that loses the `labels` counts as deleted.
pub fn labelled_events<K: Kind>(
    api: Api<K>,
    labels: &str,
) -> impl futures::Stream<Item = Event<K>> + Send + Unpin + use<K> {
    let log = |error| tracing::warn!("watching {} failed and is retried: {error}", K::plural(&()));
    let events = watcher(api, watcher::Config::default().labels(labels)).default_backoff();
    events.filter_map(move |event| std::future::ready(event.map_err(log).ok())).boxed()
}
