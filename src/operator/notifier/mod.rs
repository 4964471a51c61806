//! The controller of Notifiers.
//!
//! A reconcile only puts its events into the `queue` of each Notifier that hears of them, before the status or the
//! record that makes them past is written. So no crash loses one, and no receiver can hold a reconcile up.
//! Each Notifier has a `courier`, which empties its queue.

mod chat;
mod courier;
mod endpoint;
mod message;
mod queue;
mod webhook;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::StreamExt;
use kube::runtime::watcher::Event;
use kube::{Api, ResourceExt};
use parking_lot::RwLock;
use tokio::sync::oneshot;
use tokio::task::{AbortHandle, JoinSet};
use tokio_util::task::AbortOnDropHandle;

pub use self::endpoint::Host;
pub use self::message::Message;
use self::queue::Queue;
use super::{Operator, ready};
use crate::api::{EnvironmentObject, Lenient, Notifier};
use crate::k8s::watch::events;
use crate::k8s::{describe, is_transient};

/// Each one multiplies the writes of its namespace's events.
const MOST_IN_A_NAMESPACE: usize = 10;

type Object = Lenient<Notifier>;

#[derive(Default)]
pub struct Notifiers {
    /// Those that tenants may reach.
    pub hosts: Vec<Host>,
    /// By namespace, and then by UID.
    queues: RwLock<HashMap<String, BTreeMap<String, Arc<Queue>>>>,
}

impl Notifiers {
    pub fn new(hosts: Vec<Host>) -> Self {
        Self { hosts, queues: RwLock::default() }
    }
}

/// Returns once the messages are stored. They are made only if somebody listens.
pub async fn post(
    operator: &Operator,
    about: &EnvironmentObject,
    messages: impl FnOnce() -> Vec<Message>,
) -> Result<(), kube::Error> {
    post_about(operator, &about.namespace().unwrap_or_default(), about.labels(), messages).await
}

/// The same for an Environment with these `labels`, which may be gone.
pub async fn post_about(
    operator: &Operator,
    namespace: &str,
    labels: &BTreeMap<String, String>,
    messages: impl FnOnce() -> Vec<Message>,
) -> Result<(), kube::Error> {
    let queues: Vec<_> = {
        let all = operator.notifiers.queues.read();
        let mut namespaces = vec![operator.namespace.clone(), namespace.to_owned()];
        namespaces.dedup();
        let within = namespaces.iter().filter_map(|namespace| all.get(namespace)).flat_map(BTreeMap::values);
        within.filter(|queue| queue.hears_of(labels)).cloned().collect()
    };
    if queues.is_empty() {
        return Ok(());
    }
    let messages = messages();
    for result in futures::future::join_all(queues.iter().map(|queue| queue.push(&messages))).await {
        match result {
            Err(error) if is_transient(&error) => return Err(error),
            Err(error) => {
                tracing::warn!("a notification is lost, since it can't be stored: {}", describe(&error))
            }
            Ok(()) => {}
        }
    }
    Ok(())
}

/// Returns once all Notifiers are known, so that none misses the first events.
pub async fn start(operator: Arc<Operator>) -> AbortOnDropHandle<()> {
    let (started, has_started) = oneshot::channel();
    let is_listable = ready::is_listable::<Object>(&operator).await;
    let controller = Controller { operator, couriers: HashMap::new(), tasks: JoinSet::new() };
    let task = AbortOnDropHandle::new(tokio::spawn(controller.run(is_listable.then_some(started))));
    _ = has_started.await;
    task
}

struct Controller {
    operator: Arc<Operator>,
    /// By UID, each with the Notifier that it was started for.
    couriers: HashMap<String, (Object, AbortHandle)>,
    tasks: JoinSet<()>,
}

impl Controller {
    /// Returns only if a courier has panicked.
    async fn run(mut self, mut started: Option<oneshot::Sender<()>>) {
        let mut events = events(Api::<Object>::all(self.operator.cluster.watches.clone()));
        let mut listed = Vec::new();
        loop {
            tokio::select! {
                Some(Err(ended)) = self.tasks.join_next() => if ended.is_panic() {
                    return;
                },
                Some(event) = events.next() => match event {
                    Event::Init => listed.clear(),
                    Event::InitApply(object) => listed.push(object),
                    Event::InitDone => {
                        self.follow_list(std::mem::take(&mut listed));
                        drop(started.take());
                    }
                    Event::Apply(object) => self.put(object),
                    Event::Delete(object) => self.remove(&object.uid().unwrap_or_default()),
                },
            }
        }
    }

    fn follow_list(&mut self, mut listed: Vec<Object>) {
        let gone =
            self.couriers.keys().filter(|uid| listed.iter().all(|it| it.metadata.uid.as_ref() != Some(uid)));
        for uid in gone.cloned().collect::<Vec<_>>() {
            self.remove(&uid);
        }
        // The oldest get the places of their namespace.
        listed.sort_by_key(ResourceExt::creation_timestamp);
        for object in listed {
            self.put(object);
        }
        let known = self.couriers.keys().cloned().collect();
        self.tasks.spawn(queue::drop_all_but(self.operator.clone(), known));
    }

    fn put(&mut self, object: Object) {
        let uid = object.uid().unwrap_or_default();
        if self
            .couriers
            .get(&uid)
            .is_none_or(|(known, _)| known.metadata.generation != object.metadata.generation)
        {
            self.begin(object);
        }
    }

    fn begin(&mut self, object: Object) {
        let uid = object.uid().unwrap_or_default();
        let queue = {
            let mut all = self.operator.notifiers.queues.write();
            let siblings = all.entry(object.namespace().unwrap_or_default()).or_default();
            // A push that began before this edit has to wake the new courier.
            let wake = siblings.remove(&uid).map(|earlier| earlier.wake.clone()).unwrap_or_default();
            let queue = match siblings.len() {
                MOST_IN_A_NAMESPACE.. => Err(format!("a namespace may have {MOST_IN_A_NAMESPACE} Notifiers")),
                _ => Queue::new(&self.operator, &object, wake).map(Arc::new),
            };
            siblings.extend(queue.clone().map(|queue| (uid.clone(), queue)));
            queue
        };
        let courier = self.tasks.spawn(courier::run(self.operator.clone(), object.clone(), queue));
        if let Some((_, earlier)) = self.couriers.insert(uid, (object, courier)) {
            earlier.abort();
        }
    }

    fn remove(&mut self, uid: &str) {
        let Some((object, courier)) = self.couriers.remove(uid) else { return };
        courier.abort();
        let namespace = object.namespace().unwrap_or_default();
        let mut siblings = self.operator.notifiers.queues.read().get(&namespace).cloned().unwrap_or_default();
        if let Some(queue) = siblings.remove(uid) {
            self.tasks.spawn(async move { queue.clear().await });
        }
        let others = self.couriers.iter().filter(|(uid, (it, _))| {
            it.metadata.namespace == object.metadata.namespace && !siblings.contains_key(*uid)
        });
        let without_a_place: Vec<_> = others.map(|(_, (it, _))| it.clone()).collect();
        match siblings.is_empty() {
            true => self.operator.notifiers.queues.write().remove(&namespace),
            false => self.operator.notifiers.queues.write().insert(namespace, siblings),
        };
        for other in without_a_place {
            self.begin(other);
        }
    }
}
