//! The messages that one Notifier has yet to deliver, in ConfigMaps of the operator's namespace.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::{Stream, TryStreamExt};
use jiff::SignedDuration;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ObjectMeta, PostParams};
use kube::core::{PartialObjectMeta, Selector, SelectorExt};
use kube::{Api, ResourceExt};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Object;
use super::message::Message;
use crate::api::Reason;
use crate::k8s::{describe, pages};
use crate::model::{ambient, digest};
use crate::operator::Operator;

/// A label, with the Notifier's UID.
const NOTIFIER: &str = "joomiz.io/notifier";
/// A label, with the Lease of the operator that delivers it. Each shard has its own events.
const SENDER: &str = "joomiz.io/sender";
const KEY: &str = "messages";

const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(72);
/// In parcels. A receiver that is away must not fill etcd.
const MOST_OF_A_TENANT: usize = 2000;
const MOST_OF_THE_PLATFORM: usize = 50_000;

/// The messages of one write.
pub struct Parcel {
    pub name: String,
    pub messages: Vec<Message>,
}

pub struct Queue {
    api: Api<ConfigMap>,
    uid: String,
    sender: String,
    reasons: Vec<Reason>,
    selector: Selector,
    most: usize,
    length: AtomicUsize,
    /// How many parcels have found it full, or have waited for too long.
    pub lost: AtomicUsize,
    pub last_push: parking_lot::Mutex<Instant>,
    /// Notified at each push, and when a Secret of the Notifier changes.
    pub wake: Arc<Notify>,
}

fn config_maps(operator: &Operator) -> Api<ConfigMap> {
    Api::namespaced(operator.cluster.requests.clone(), &operator.namespace)
}

fn metadata_of(api: &Api<ConfigMap>) -> Api<PartialObjectMeta<ConfigMap>> {
    Api::namespaced(api.clone().into_client(), api.namespace().unwrap_or_default())
}

impl Queue {
    pub fn new(operator: &Operator, notifier: &Object, wake: Arc<Notify>) -> Result<Self, String> {
        let spec = notifier.spec.as_ref().map_err(Clone::clone)?;
        let selector = Selector::try_from(spec.environment_selector.clone().unwrap_or_default());
        let is_the_platforms = notifier.metadata.namespace.as_ref() == Some(&operator.namespace);
        Ok(Self {
            api: config_maps(operator),
            uid: notifier.uid().unwrap_or_default(),
            sender: operator.election.me.lease.clone(),
            reasons: spec.events.clone(),
            selector: selector.map_err(|error| format!("its environmentSelector is invalid: {error}"))?,
            most: if is_the_platforms { MOST_OF_THE_PLATFORM } else { MOST_OF_A_TENANT },
            length: AtomicUsize::new(0),
            lost: AtomicUsize::new(0),
            last_push: Instant::now().into(),
            wake,
        })
    }

    pub fn hears_of(&self, labels: &BTreeMap<String, String>) -> bool {
        self.selector.matches(labels)
    }

    fn labels(&self) -> String {
        format!("{NOTIFIER}={},{SENDER}={}", self.uid, self.sender)
    }

    pub async fn push(&self, messages: &[Message]) -> Result<(), kube::Error> {
        let wanted: Vec<_> = messages
            .iter()
            .filter(|it| self.reasons.is_empty() || self.reasons.contains(&it.reason))
            .collect();
        if wanted.is_empty() {
            return Ok(());
        }
        if self.length.load(Ordering::Relaxed) >= self.most {
            self.lost.fetch_add(1, Ordering::Relaxed);
            return Ok(());
        }
        let json = serde_json::to_string(&wanted).map_err(kube::Error::SerdeError)?;
        // A list is in the order of names, and so of times.
        let name =
            format!("notice-{:016x}-{}", ambient::now().as_nanosecond(), &digest(&(&self.uid, &json))[..12]);
        let labels =
            [(NOTIFIER, &self.uid), (SENDER, &self.sender)].map(|(key, it)| (key.to_owned(), it.clone()));
        let parcel = ConfigMap {
            metadata: ObjectMeta { name: Some(name), labels: Some(labels.into()), ..ObjectMeta::default() },
            data: Some(BTreeMap::from([(KEY.to_owned(), json)])),
            ..ConfigMap::default()
        };
        let created = self.api.create(&PostParams::default(), &parcel).await;
        // Also after an error, since the write may have landed.
        *self.last_push.lock() = Instant::now();
        self.wake.notify_one();
        created?;
        self.length.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    /// Oldest first.
    pub fn parcels(&self) -> impl Stream<Item = Result<Parcel, kube::Error>> + Send + Unpin + use<> {
        pages::listed(&self.api, &self.labels()).map_ok(|stored| Parcel {
            name: stored.name_any(),
            messages: stored.data.and_then(|it| serde_json::from_str(it.get(KEY)?).ok()).unwrap_or_default(),
        })
    }

    pub async fn remove(&self, parcel: &str) -> Result<(), kube::Error> {
        pages::delete(&self.api, parcel).await?;
        _ = self.length.try_update(Ordering::Relaxed, Ordering::Relaxed, |length| length.checked_sub(1));
        Ok(())
    }

    /// Drops what has waited for too long, and counts the rest.
    pub async fn take_stock(&self) -> Result<(), kube::Error> {
        let mut parcels = pages::listed(&metadata_of(&self.api), &self.labels());
        let mut length = 0;
        while let Some(parcel) = parcels.try_next().await? {
            if parcel.creation_timestamp().is_some_and(|made| made.0 + LONGEST_WAIT < ambient::now()) {
                pages::delete(&self.api, &parcel.name_any()).await?;
                self.lost.fetch_add(1, Ordering::Relaxed);
            } else {
                length += 1;
            }
        }
        self.length.store(length, Ordering::Relaxed);
        Ok(())
    }

    pub async fn clear(&self) {
        drop_those(&self.api, &self.labels(), |_| true).await;
    }
}

/// Drops the queues of Notifiers that were deleted while no operator ran.
pub async fn drop_all_but(operator: Arc<Operator>, known: HashSet<String>) {
    // A Notifier that is made from now on is not among the known.
    let before = ambient::now() - SignedDuration::from_secs(2);
    let is_left_over = |parcel: &ObjectMeta| {
        let is_known =
            parcel.labels.as_ref().and_then(|it| it.get(NOTIFIER)).is_some_and(|uid| known.contains(uid));
        !is_known && parcel.creation_timestamp.as_ref().is_some_and(|made| made.0 < before)
    };
    drop_those(&config_maps(&operator), &format!("{SENDER}={}", operator.election.me.lease), is_left_over)
        .await;
}

async fn drop_those(api: &Api<ConfigMap>, labels: &str, test: impl Fn(&ObjectMeta) -> bool) {
    let mut parcels = pages::listed(&metadata_of(api), labels);
    let work = async {
        while let Some(parcel) = parcels.try_next().await? {
            if test(&parcel.metadata) {
                pages::delete(api, &parcel.name_any()).await?;
            }
        }
        Ok(())
    };
    if let Err(error) = work.await {
        tracing::warn!("the queue of a deleted Notifier stays until the next start: {}", describe(&error));
    }
}
