//! Reconciles one Environment at its interval, and as soon as anything it reads has changed.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use kube::ResourceExt;
use tokio::sync::{Notify, watch};
use tracing::Instrument;

use super::Operator;
use super::pace::{Pace, SLOWEST_RETRY};
use super::reconcile::Reconciler;
use super::watched::Watched;
use crate::api::{Environment, FINALIZER};
use crate::model::EnvironmentId;

pub type Object = Watched<Environment>;
pub type Latest = watch::Receiver<Option<Arc<Object>>>;

impl Object {
    pub fn has_finalizer(&self) -> bool {
        self.finalizers().iter().any(|it| it == FINALIZER)
    }

    pub fn is_being_destroyed(&self) -> bool {
        self.metadata.deletion_timestamp.is_some() && self.has_finalizer()
    }
}

/// Returns when the Environment is gone or the operator stops.
pub async fn run(operator: Arc<Operator>, id: EnvironmentId, mut latest: Latest) -> EnvironmentId {
    let span = tracing::info_span!("turn", environment = %id);
    while !operator.stop.is_cancelled() {
        let Some(object) = latest.borrow_and_update().clone() else { break };
        let life = live(&operator, &id, object, &mut latest).instrument(span.clone());
        // A defect that one Environment brings out must not end the watch over it.
        if AssertUnwindSafe(life).catch_unwind().await.is_err() {
            operator.stop.run_until_cancelled(tokio::time::sleep(SLOWEST_RETRY)).await;
        }
    }
    id
}

/// Returns when the name no longer stands for this object.
async fn live(operator: &Arc<Operator>, id: &EnvironmentId, object: Arc<Object>, latest: &mut Latest) {
    let (wake, uid) = (Arc::new(Notify::new()), object.metadata.uid.clone());
    let mut registry = operator.registry.subscribe();
    let mut reconciler = Reconciler::new(operator.clone(), id.clone(), object, latest.clone(), wake.clone());
    let (alarm, mut pace) = (reconciler.alarm.clone(), Pace::new());
    loop {
        let due = pace.start_turn();
        registry.mark_unchanged();
        // Boxed, so that an Environment at rest doesn't hold the memory of a whole reconcile.
        match Box::pin(reconciler.reconcile(due)).await {
            Ok(next) => pace.succeeded(&next),
            Err(error) => {
                tracing::warn!("{error}");
                pace.failed();
            }
        }
        loop {
            tokio::select! {
                biased;
                () = operator.stop.cancelled() => return,
                _ = latest.changed() => {
                    let seen = latest.borrow_and_update().clone();
                    let Some(seen) = seen.filter(|seen| seen.metadata.uid == uid) else {
                        return leave(reconciler).await;
                    };
                    if Box::pin(reconciler.is_news(&seen)).await {
                        break;
                    }
                }
                () = pace.due() => break,
                _ = registry.changed() => break,
                () = alarm.notified() => pace.alarmed(),
                () = wake.notified() => if reconciler.has_changed_inputs() { pace.inputs_changed() },
            }
        }
    }
}

async fn leave(mut reconciler: Reconciler) {
    // Until this has worked, the next shard waits.
    while let Err(error) = Box::pin(reconciler.hand_over()).await {
        tracing::warn!("handing the Environment over failed: {error}");
        if !error.is_passing() {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
}
