//! Gives each Environment a worker of its own, so that none can hold up another.

mod events;
mod reconcile;
mod reporter;
mod schedule;
mod worker;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use kube::runtime::watcher::Event;
use kube::{Api, ResourceExt};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::{Operator, Prefetches};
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
        workers: JoinSet::new(),
    };
    let mut unlisted = HashSet::new();
    loop {
        tokio::select! {
                    () = operator.stop.cancelled() => break,
                    Some(Ok(id)) = pool.workers.join_next() => pool.retire(id),
                    Some(event) = events.next() => match event {
                        Event::Init => unlisted = pool.inboxes.keys().cloned().collect(),
                        Event::InitApply(object) | Event::Apply(object) => {
                            unlisted.remove(&id_of(&object));
                            pool.deliver(id_of(&object), Some(Arc::new(object)));
                        }
                        Event::Delete(object) => pool.deliver(id_of(&object), None),
                        Event::InitDone => {
                            unlisted.drain().for_each(|id| pool.deliver(id, None));
                            pool.prefetches = None;
        operator.ready_probe.set(true);
                        }
                    },
                }
    }
    operator.ready_probe.set(false);
    while pool.workers.join_next().await.is_some() {}
}

fn id_of(object: &EnvironmentObject) -> EnvironmentId {
    EnvironmentId::new(&object.namespace().unwrap_or_default(), &object.name_any())
}

struct WorkerPool<'a> {
    operator: &'a Arc<Operator>,
    /// Only for the Environments that were there at the start.
    prefetches: Option<Prefetches>,
    /// One for each worker that has not been seen to end, so a name never has two.
    inboxes: HashMap<EnvironmentId, watch::Sender<Option<Arc<EnvironmentObject>>>>,
    workers: JoinSet<EnvironmentId>,
}

impl WorkerPool<'_> {
    fn deliver(&mut self, id: EnvironmentId, object: Option<Arc<EnvironmentObject>>) {
        match self.inboxes.get(&id) {
            Some(inbox) => _ = inbox.send_replace(object),
            None if object.is_some() => {
                let (inbox, latest) = watch::channel(object);
                self.inboxes.insert(id.clone(), inbox);
                self.workers.spawn(worker::run(self.operator.clone(), id, latest, self.prefetches.clone()));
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
