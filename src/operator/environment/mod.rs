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

use super::{Operator, Stocks};
use crate::api::{Object, SHARD};
use crate::k8s::watch::labelled_events;
use crate::model::EnvironmentId;

type Latest = watch::Receiver<Option<Arc<Object>>>;

/// Returns when the operator is told to stop and every worker has ended.
pub async fn run(operator: &Arc<Operator>, stocks: Stocks) {
    let labels = operator.shard.as_ref().map_or(format!("!{SHARD}"), |shard| format!("{SHARD}={shard}"));
    let mut events = labelled_events(Api::<Object>::all(operator.cluster.watches.clone()), &labels);
    let mut crew = Crew { operator, stocks: Some(stocks), inboxes: HashMap::new(), workers: JoinSet::new() };
    let mut unlisted = HashSet::new();
    loop {
        tokio::select! {
                    () = operator.stop.cancelled() => break,
                    Some(Ok(id)) = crew.workers.join_next() => crew.retire(id),
                    Some(event) = events.next() => match event {
                        Event::Init => unlisted = crew.inboxes.keys().cloned().collect(),
                        Event::InitApply(object) | Event::Apply(object) => {
                            unlisted.remove(&id_of(&object));
                            crew.deliver(id_of(&object), Some(Arc::new(object)));
                        }
                        Event::Delete(object) => crew.deliver(id_of(&object), None),
                        Event::InitDone => {
                            unlisted.drain().for_each(|id| crew.deliver(id, None));
                            crew.stocks = None;
        operator.readiness.set(true);
                        }
                    },
                }
    }
    operator.readiness.set(false);
    while crew.workers.join_next().await.is_some() {}
}

fn id_of(object: &Object) -> EnvironmentId {
    EnvironmentId::new(&object.namespace().unwrap_or_default(), &object.name_any())
}

struct Crew<'a> {
    operator: &'a Arc<Operator>,
    /// Only for the Environments that were there at the start.
    stocks: Option<Stocks>,
    /// One for each worker that has not been seen to end, so a name never has two.
    inboxes: HashMap<EnvironmentId, watch::Sender<Option<Arc<Object>>>>,
    workers: JoinSet<EnvironmentId>,
}

impl Crew<'_> {
    fn deliver(&mut self, id: EnvironmentId, object: Option<Arc<Object>>) {
        match self.inboxes.get(&id) {
            Some(inbox) => _ = inbox.send_replace(object),
            None if object.is_some() => {
                let (inbox, latest) = watch::channel(object);
                self.inboxes.insert(id.clone(), inbox);
                self.workers.spawn(worker::run(self.operator.clone(), id, latest, self.stocks.clone()));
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
