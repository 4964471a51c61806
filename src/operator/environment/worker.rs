//! Reconciles one Environment at its interval, and as soon as anything it reads has changed.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use rand::RngExt;
use tokio::time::Instant;
use tracing::Instrument;

use super::Latest;
use super::reconcile::Reconciler;
use super::schedule::{SLOWEST_RETRY, Schedule};
use crate::allowance;
use crate::api::EnvironmentObject;
use crate::model::{EnvironmentId, ambient};
use crate::operator::{Operator, Prefetches};

/// Returns when the Environment is gone or the operator stops.
pub async fn run(
    operator: Arc<Operator>,
    id: EnvironmentId,
    mut latest: Latest,
    mut prefetches: Option<Prefetches>,
) -> EnvironmentId {
    let span = tracing::info_span!("turn", environment = %id);
    while !operator.stop.is_cancelled() {
        let Some(object) = latest.borrow_and_update().clone() else { break };
        let life = live(&operator, &id, object, &mut latest, prefetches.take()).instrument(span.clone());
        // A defect that one Environment brings out must not end the watch over it.
        if AssertUnwindSafe(life).catch_unwind().await.is_err() {
            operator.stop.run_until_cancelled(tokio::time::sleep(SLOWEST_RETRY)).await;
        }
    }
    id
}

/// Returns when the name no longer stands for this object.
pub async fn live(
    operator: &Arc<Operator>,
    id: &EnvironmentId,
    object: Arc<EnvironmentObject>,
    latest: &mut Latest,
    prefetches: Option<Prefetches>,
) {
    let uid = object.metadata.uid.clone();
    let mut registry = operator.registry.subscribe();
    // After a restart, those that an approval or an apply waits for go first.
    let is_urgent = object.approves_any_in(&object.status) || object.status.running_apply().is_some();
    let first =
        if prefetches.is_some() && !is_urgent { operator.startup_limiter.next() } else { Instant::now() };
    let mut schedule = Schedule::new(first, ambient::rng().random());
    let mut reconciler = Reconciler::new(operator.clone(), id.clone(), object);
    if let Some(prefetches) = prefetches {
        reconciler.seed(&prefetches);
    }
    let wake = reconciler.wake.clone();
    let alarm = reconciler.alarm.clone();
    loop {
        tokio::select! {
            biased;
            () = operator.stop.cancelled() => return,
            _ = latest.changed() => {
                let seen = latest.borrow_and_update().clone();
                let Some(seen) = seen.filter(|seen| seen.metadata.uid == uid) else {
                    return Box::pin(leave(&mut reconciler)).await;
                };
                if !Box::pin(reconciler.is_news(seen)).await {
                    continue;
                }
            }
            _ = registry.changed() => {
                if reconciler.minds_provisioners() {
                    schedule.also_at(operator.startup_limiter.next());
                }
                continue;
            }
            () = schedule.due() => {}
            () = alarm.notified() => {
                schedule.alarmed();
                continue;
            }
            () = wake.notified() => {
                if reconciler.has_changed_inputs() {
                    schedule.inputs_changed();
                }
                continue;
            }
        }
        // Boxed, so that an Environment at rest doesn't hold the memory of a whole reconcile.
        match allowance::job(Box::pin(reconciler.reconcile(schedule.start_reconcile(), latest.clone()))).await
        {
            Ok(next) => schedule.succeeded(&next),
            Err(error) => {
                tracing::warn!("{error}");
                schedule.failed();
            }
        }
    }
}

async fn leave(reconciler: &mut Reconciler) {
    // Until this has worked, the next shard waits.
    while let Err(error) = reconciler.hand_over().await {
        tracing::warn!("handing the Environment over failed: {error}");
        if !error.is_transient() {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
}
