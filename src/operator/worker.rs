//! When one Environment is reconciled: at its interval, and as soon as anything it reads has changed.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep_until};
use tracing::Instrument;

use super::Operator;
use super::reconcile::{Next, Reconciler};
use super::watched::Watched;
use crate::api::Environment;
use crate::model::EnvironmentId;

pub type Object = Watched<Environment>;
pub type Latest = watch::Receiver<Option<Arc<Object>>>;

/// An object that never stops changing is read no more often than this.
const CALMEST_PACE: Duration = Duration::from_millis(250);
/// Outputs can feed back into the file that makes them. After so many turns that were each followed
/// at once by a changed input, the next one waits.
const MOST_ECHOES: u64 = 20;
const ECHO: Duration = Duration::from_secs(1);
const DAMPED: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const SLOWEST_RETRY: Duration = Duration::from_secs(60);

/// Returns when the Environment is gone or the operator stops.
pub async fn run(operator: Arc<Operator>, id: EnvironmentId, mut latest: Latest) -> EnvironmentId {
    let span = tracing::info_span!("environment", name = %id);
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
    let (alarm, mut retry, mut echoes) = (reconciler.alarm.clone(), FIRST_RETRY, 0);
    loop {
        let started = Instant::now();
        registry.mark_unchanged();
        // Boxed, so that an Environment at rest doesn't hold the memory of a whole reconcile.
        let mut due = match Box::pin(reconciler.reconcile()).await {
            Ok(next) => {
                retry = FIRST_RETRY;
                match next {
                    Next::Now => Some(started),
                    Next::After(interval) => Some((started + interval).max(Instant::now() + interval / 10)),
                    Next::OnChange => None,
                }
            }
            Err(error) => {
                tracing::warn!("{error}");
                retry = (retry * 2).min(SLOWEST_RETRY);
                Some(Instant::now() + retry)
            }
        };
        let mut was_woken = false;
        loop {
            tokio::select! {
                biased;
                () = operator.stop.cancelled() => return,
                _ = latest.changed() => {
                    let seen = latest.borrow_and_update().clone();
                    let Some(seen) = seen.filter(|seen| seen.metadata.uid == uid) else { return };
                    if Box::pin(reconciler.is_news(&seen)).await {
                        break;
                    }
                }
                () = sleep_until(due.unwrap_or(started)), if due.is_some() => break,
                _ = registry.changed() => break,
                () = alarm.notified() => due = due.map(|due| due.min(started + CALMEST_PACE)),
                () = wake.notified() => if reconciler.has_changed_inputs() && !was_woken {
                    was_woken = true;
                    echoes = if started.elapsed() < ECHO { echoes + 1 } else { 0 };
                    if echoes < MOST_ECHOES {
                        break;
                    }
                    due = Some(due.map_or(started + DAMPED, |due| due.min(started + DAMPED)));
                },
            }
        }
    }
}
