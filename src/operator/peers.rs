//! What Environments know of each other, across all shards: who shares what, who is Ready, and who uses whom.
//!
//! One watch feeds it. A listener is woken only by a change in what it has asked, so neither a heartbeat nor the
//! progress of an apply costs other Environments anything.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::StreamExt;
use kube::runtime::watcher::Event;
use kube::{Api, Client};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio_util::task::AbortOnDropHandle;

use crate::api::link::{Link, LinkState};
use crate::api::{EnvironmentObject, Share};
use crate::config::Consumer;
use crate::k8s::watch::events;
use crate::model::EnvironmentId;
use crate::status::conditions::{READY, holding};

/// A search for a cycle looks at no more Environments.
const FARTHEST: usize = 1000;

#[derive(Clone, Default, PartialEq)]
pub struct Peer {
    pub share: Option<Box<Share>>,
    /// If it is Ready as it stands: the revision of its file.
    pub ready_on: Option<String>,
    depends_on: Vec<EnvironmentId>,
    uses: Vec<Link>,
}

impl Peer {
    pub fn of(object: &EnvironmentObject) -> Self {
        let status = &object.status;
        let spec = object.spec.as_ref().ok();
        let is_ready = holding(status, READY).is_some()
            && Some(status.observed_generation) == object.metadata.generation;
        let namespace = object.id().namespace;
        Self {
            share: spec.and_then(|spec| spec.share.clone()),
            ready_on: is_ready.then(|| status.file_revision.clone().unwrap_or_default()),
            depends_on: spec
                .into_iter()
                .flat_map(|spec| &spec.depends_on)
                .map(|it| it.id(&namespace))
                .collect(),
            uses: status.uses.iter().filter(|it| it.state != LinkState::NotShared).cloned().collect(),
        }
    }

    /// Those that have to go before it.
    fn predecessors(&self) -> impl Iterator<Item = EnvironmentId> {
        let used = self.uses.iter().filter(|it| it.state != LinkState::Leaving);
        used.map(Link::id).chain(self.depends_on.iter().cloned())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Share,
    Readiness,
    Predecessors,
    Consumers,
}

struct Signal {
    has_news: AtomicBool,
    wake: Arc<Notify>,
}

#[derive(Default)]
struct State {
    peers: HashMap<EnvironmentId, Peer>,
    /// By producer.
    consumers: HashMap<EnvironmentId, BTreeMap<EnvironmentId, Vec<String>>>,
    /// Each under its own number.
    listeners: BTreeMap<(EnvironmentId, Topic, u64), Arc<Signal>>,
    last_number: u64,
}

impl State {
    fn tell(&self, id: &EnvironmentId, topic: Topic) {
        for (_, signal) in self.listeners.range((id.clone(), topic, 0)..=(id.clone(), topic, u64::MAX)) {
            signal.has_news.store(true, Ordering::Relaxed);
            signal.wake.notify_one();
        }
    }
}

#[derive(Default)]
pub struct Peers(Mutex<State>);

impl Peers {
    /// Returns once it knows all Environments, since a destroy must not miss a consumer.
    pub async fn start(self: &Arc<Self>, watches: Client) -> AbortOnDropHandle<()> {
        let (started, has_started) = oneshot::channel();
        let task = AbortOnDropHandle::new(tokio::spawn(self.clone().watch(watches, started)));
        _ = has_started.await;
        task
    }

    async fn watch(self: Arc<Self>, watches: Client, started: oneshot::Sender<()>) {
        let mut events = events(Api::<EnvironmentObject>::all(watches));
        let mut started = Some(started);
        let mut unlisted = HashSet::new();
        while let Some(event) = events.next().await {
            match event {
                Event::Init => unlisted = self.0.lock().peers.keys().cloned().collect(),
                Event::InitApply(object) | Event::Apply(object) => {
                    unlisted.remove(&object.id());
                    self.put(&object.id(), Some(&object));
                }
                Event::Delete(object) => self.put(&object.id(), None),
                Event::InitDone => {
                    for id in std::mem::take(&mut unlisted) {
                        self.put(&id, None);
                    }
                    if let Some(started) = started.take() {
                        _ = started.send(());
                    }
                }
            }
        }
    }

    /// One that is gone is like one that is not Ready and shares nothing.
    pub fn put(&self, id: &EnvironmentId, object: Option<&EnvironmentObject>) {
        let new = object.map(Peer::of).unwrap_or_default();
        let state = &mut *self.0.lock();
        let old = state.peers.remove(id).unwrap_or_default();
        if old.share != new.share {
            state.tell(id, Topic::Share);
        }
        if old.ready_on != new.ready_on {
            state.tell(id, Topic::Readiness);
        }
        if old.predecessors().ne(new.predecessors()) {
            state.tell(id, Topic::Predecessors);
        }
        let used = |peer: &Peer| {
            peer.uses
                .iter()
                .filter(|it| it.state != LinkState::Waiting)
                .map(|it| (it.id(), it.outputs.clone()))
                .collect::<BTreeMap<_, _>>()
        };
        let (before, after) = (used(&old), used(&new));
        for producer in before.keys().chain(after.keys()).filter(|it| before.get(it) != after.get(it)) {
            let consumers = state.consumers.entry(producer.clone()).or_default();
            match after.get(producer) {
                Some(outputs) => consumers.insert(id.clone(), outputs.clone()),
                None => consumers.remove(id),
            };
            if consumers.is_empty() {
                state.consumers.remove(producer);
            }
            state.tell(producer, Topic::Consumers);
        }
        if new != Peer::default() {
            state.peers.insert(id.clone(), new);
        }
    }

    pub fn listener(self: &Arc<Self>, wake: &Arc<Notify>) -> Listener {
        let state = &mut *self.0.lock();
        state.last_number += 1;
        let signal = Arc::new(Signal { has_news: false.into(), wake: wake.clone() });
        Listener { peers: self.clone(), number: state.last_number, signal, asked: Vec::new() }
    }
}

/// Asks about other Environments, and is woken when one of its answers has changed.
pub struct Listener {
    peers: Arc<Peers>,
    number: u64,
    signal: Arc<Signal>,
    asked: Vec<(EnvironmentId, Topic)>,
}

impl Listener {
    pub fn has_news(&self) -> bool {
        self.signal.has_news.load(Ordering::Relaxed)
    }

    fn ask<T>(&mut self, id: &EnvironmentId, topic: Topic, read: impl FnOnce(&State) -> T) -> T {
        let state = &mut *self.peers.0.lock();
        if state.listeners.insert((id.clone(), topic, self.number), self.signal.clone()).is_none() {
            self.asked.push((id.clone(), topic));
        }
        read(state)
    }

    pub fn peer(&mut self, id: &EnvironmentId, topic: Topic) -> Peer {
        self.ask(id, topic, |state| state.peers.get(id).cloned().unwrap_or_default())
    }

    pub fn consumers(&mut self, producer: &EnvironmentId) -> Vec<Consumer> {
        self.ask(producer, Topic::Consumers, |state| {
            let all = state.consumers.get(producer).into_iter().flatten();
            all.map(|(id, outputs)| Consumer { id: id.clone(), outputs: outputs.clone() }).collect()
        })
    }

    /// The shortest way from `start`, over one of its `predecessors`, back to itself.
    pub fn cycle(
        &mut self,
        start: &EnvironmentId,
        predecessors: BTreeSet<EnvironmentId>,
    ) -> Option<Vec<EnvironmentId>> {
        let mut reached_from: HashMap<_, _> =
            predecessors.iter().map(|id| (id.clone(), start.clone())).collect();
        let mut open = VecDeque::from_iter(predecessors);
        while !reached_from.contains_key(start) {
            let id = open.pop_front().filter(|_| reached_from.len() <= FARTHEST)?;
            for next in self.peer(&id, Topic::Predecessors).predecessors() {
                if !reached_from.contains_key(&next) {
                    reached_from.insert(next.clone(), id.clone());
                    open.push_back(next);
                }
            }
        }
        let backwards =
            std::iter::successors(Some(start), |id| reached_from.get(id).filter(|it| *it != start));
        let mut cycle: Vec<_> = backwards.chain([start]).cloned().collect();
        cycle.reverse();
        Some(cycle)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let state = &mut *self.peers.0.lock();
        for (id, topic) in self.asked.drain(..) {
            state.listeners.remove(&(id, topic, self.number));
        }
    }
}
