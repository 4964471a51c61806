//! The controller of Environments. Each gets a worker of its own, so that none can hold up another.
//!
//! `worker` and `schedule` say when a reconcile runs, `reconcile` what it does, and `reporter` writes its status.
//! kube's `Controller` doesn't fit: an apply has to see its Environment change while it runs, and each worker
//! keeps its record and inputs between reconciles.

mod events;
mod reconcile;
mod reporter;
mod schedule;
pub(super) mod worker;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use kube::Api;
use kube::runtime::watcher::Event;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::{Operator, Prefetches};
use crate::allowance::Lane;
use crate::api::{EnvironmentObject, SHARD};
use crate::k8s::watch::labelled_events;
use crate::model::EnvironmentId;

type Latest = watch::Receiver<Option<Arc<EnvironmentObject>>>;

/// Returns when the operator is told to stop and every worker has ended.
pub async fn run(operator: &Arc<Operator>, prefetches: Prefetches) {
    let labels = operator.shard.as_ref().map_or(format!("!{SHARD}"), |shard| format!("{SHARD}={shard}"));
    let mut events =
        labelled_events(Api::<EnvironmentObject>::all(operator.cluster.watches.clone()), &labels);
    let mut pool = WorkerPool {
        operator,
        prefetches: Some(prefetches),
        inboxes: HashMap::new(),
        unlisted: HashSet::new(),
        workers: JoinSet::new(),
    };
    loop {
        tokio::select! {
            () = operator.stop.cancelled() => break,
            Some(Ok(id)) = pool.workers.join_next() => pool.retire(id),
            Some(event) = events.next() => pool.follow(event),
        }
    }
    operator.ready_probe.set(false);
    while pool.workers.join_next().await.is_some() {}
}

struct WorkerPool<'a> {
    operator: &'a Arc<Operator>,
    /// Only for the Environments that were there at the start.
    prefetches: Option<Prefetches>,
    /// One for each worker that has not been seen to end, so a name never has two.
    inboxes: HashMap<EnvironmentId, watch::Sender<Option<Arc<EnvironmentObject>>>>,
    /// During a list, those that it has not shown yet.
    unlisted: HashSet<EnvironmentId>,
    workers: JoinSet<EnvironmentId>,
}

impl WorkerPool<'_> {
    fn follow(&mut self, event: Event<EnvironmentObject>) {
        match event {
            Event::Init => self.unlisted = self.inboxes.keys().cloned().collect(),
            Event::InitApply(object) | Event::Apply(object) => {
                self.unlisted.remove(&object.id());
                self.deliver(object.id(), Some(Arc::new(object)));
            }
            Event::Delete(object) => self.deliver(object.id(), None),
            Event::InitDone => {
                for id in std::mem::take(&mut self.unlisted) {
                    self.deliver(id, None);
                }
                self.prefetches = None;
                self.operator.ready_probe.set(true);
            }
        }
    }

    fn deliver(&mut self, id: EnvironmentId, object: Option<Arc<EnvironmentObject>>) {
        match self.inboxes.get(&id) {
            Some(inbox) => _ = inbox.send_replace(object),
            None if object.is_some() => {
                let (inbox, latest) = watch::channel(object);
                self.inboxes.insert(id.clone(), inbox);
                let worker = worker::run(self.operator.clone(), id.clone(), latest, self.prefetches.clone());
                self.workers.spawn(self.operator.workload.run(&id.namespace, Lane::Environments, worker));
            }
            None => {}
        }
    }

    /// The Environment may have been made again while its worker was leaving.
    fn retire(&mut self, id: EnvironmentId) {
        let successor = self.inboxes.remove(&id).and_then(|inbox| inbox.send_replace(None));
        self.deliver(id, successor);
    }
}
