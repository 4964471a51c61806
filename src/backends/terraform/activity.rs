//! The calls that run on one provider process, and when that process may be told to stop.
//!
//! A provider reports what an unfinished change has made only if it is asked to stop, and that
//! request ends every call of the process, for every tenant. So a process goes through three phases:
//!
//! 1. *Serving*: it takes all calls.
//! 2. *Retired*, from when a change is overdue: it takes no new change.
//! 3. *Stopped*, from when all its calls are overdue: it is sent Stop, and nothing after that.
//!
//! A process that has left the first phase is ended with its last call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// How long a provider has to answer its calls after Stop.
const GRACE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Serving,
    Retired,
    Stopped,
}

#[derive(Default)]
struct State {
    phase: Phase,
    reads: usize,
    /// From when a change has chosen this process, through its wait for the budget, to its end.
    changes_expected: usize,
    changes_in_time: usize,
    changes_overdue: usize,
}

impl State {
    fn has_calls_in_time(&self) -> bool {
        self.reads > 0 || self.changes_in_time > 0
    }
}

pub struct Activity {
    state: watch::Sender<State>,
    /// Cancelled to end the process.
    life: CancellationToken,
}

impl Activity {
    pub fn new(life: CancellationToken) -> Arc<Self> {
        Arc::new(Self { state: watch::Sender::default(), life })
    }

    pub fn is_serving(&self) -> bool {
        self.state.borrow().phase == Phase::Serving
    }

    pub fn is_stopped(&self) -> bool {
        self.state.borrow().phase == Phase::Stopped
    }

    /// A retired process takes reads for as long as it has to wait for a change anyway, since a
    /// full pool has no room for its successor until then.
    pub fn begin_read(self: &Arc<Self>) -> Option<RunningRead> {
        let is_admitted = self.state.send_if_modified(|state| {
            let is_admitted = state.phase == Phase::Serving || state.changes_in_time > 0;
            state.reads += usize::from(is_admitted);
            is_admitted
        });
        if is_admitted { Some(RunningRead(self.clone())) } else { None }
    }

    pub fn expect_change(self: &Arc<Self>) -> ExpectedChange {
        self.state.send_modify(|state| state.changes_expected += 1);
        ExpectedChange(self.clone())
    }

    pub fn has_changes(&self) -> bool {
        self.state.borrow().changes_expected > 0
    }

    /// None unless the process is serving.
    pub fn begin_change(self: &Arc<Self>) -> Option<RunningChange> {
        let is_admitted = self.state.send_if_modified(|state| {
            let is_admitted = state.phase == Phase::Serving;
            state.changes_in_time += usize::from(is_admitted);
            is_admitted
        });
        if is_admitted {
            Some(RunningChange { activity: self.clone(), is_overdue: AtomicBool::new(false) })
        } else {
            None
        }
    }

    fn end_call(&self, uncount: impl FnOnce(&mut State)) {
        self.state.send_modify(|state| {
            uncount(state);
            let is_idle = !state.has_calls_in_time() && state.changes_overdue == 0;
            if is_idle && state.phase != Phase::Serving {
                self.life.cancel();
            }
        });
    }
}

/// The process is not stopped while this is held.
pub struct RunningRead(Arc<Activity>);

impl Drop for RunningRead {
    fn drop(&mut self) {
        self.0.end_call(|state| state.reads -= 1);
    }
}

pub struct ExpectedChange(Arc<Activity>);

impl Drop for ExpectedChange {
    fn drop(&mut self) {
        self.0.state.send_modify(|state| state.changes_expected -= 1);
    }
}

/// The process is not stopped while this is held, unless the change is overdue.
pub struct RunningChange {
    activity: Arc<Activity>,
    is_overdue: AtomicBool,
}

impl RunningChange {
    /// Counts the change as overdue and retires the process. Once all its calls are overdue, one of
    /// them calls `send_stop`. Returns when the provider has had its time to answer.
    pub async fn interrupt(&self, send_stop: impl FnOnce()) {
        let state = &self.activity.state;
        if !self.is_overdue.swap(true, Ordering::Relaxed) {
            state.send_modify(|state| {
                state.changes_in_time -= 1;
                state.changes_overdue += 1;
                state.phase = Phase::Retired;
            });
        }
        // No call is admitted once this holds, so it stays true.
        _ = state.subscribe().wait_for(|state| !state.has_calls_in_time()).await;
        let is_first = state
            .send_if_modified(|state| std::mem::replace(&mut state.phase, Phase::Stopped) != Phase::Stopped);
        if is_first {
            send_stop();
        }
        tokio::time::sleep(GRACE).await;
    }
}

impl Drop for RunningChange {
    fn drop(&mut self) {
        let is_overdue = *self.is_overdue.get_mut();
        self.activity.end_call(|state| match is_overdue {
            true => state.changes_overdue -= 1,
            false => state.changes_in_time -= 1,
        });
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::pin::pin;

    use futures::poll;
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn stop_waits_for_every_call_that_is_in_time() {
        let life = CancellationToken::new();
        let activity = Activity::new(life.clone());
        let stops = Cell::new(0);
        let late = activity.begin_change().unwrap();
        let other = activity.begin_change().unwrap();
        {
            let mut interrupt = pin!(late.interrupt(|| stops.set(stops.get() + 1)));
            assert!(poll!(&mut interrupt).is_pending());
            assert!(activity.begin_change().is_none());
            let read = activity.begin_read().unwrap();

            drop(other);
            assert!(activity.begin_read().is_none(), "reads could put Stop off for ever");
            assert!(poll!(&mut interrupt).is_pending());
            assert_eq!(stops.get(), 0);

            drop(read);
            assert!(poll!(&mut interrupt).is_pending());
            assert_eq!(stops.get(), 1);
        }
        assert!(
            activity.is_stopped() && activity.begin_read().is_none() && activity.begin_change().is_none()
        );
        assert!(!life.is_cancelled());
        drop(late);
        assert!(life.is_cancelled());
    }

    #[tokio::test(start_paused = true)]
    async fn overdue_changes_share_one_stop_and_a_bounded_grace() {
        let activity = Activity::new(CancellationToken::new());
        let [first, second] = [(); 2].map(|()| activity.begin_change().unwrap());
        let started = Instant::now();
        let stops = std::cell::RefCell::new(Vec::new());
        let stop = || stops.borrow_mut().push(started.elapsed());
        let lag = Duration::from_secs(600);
        tokio::join!(first.interrupt(stop), async {
            tokio::time::sleep(lag).await;
            second.interrupt(stop).await;
        });
        assert_eq!((stops.into_inner(), started.elapsed()), (vec![lag], lag + GRACE));
    }

    #[test]
    fn a_serving_process_outlives_its_calls() {
        let life = CancellationToken::new();
        let activity = Activity::new(life.clone());
        drop((activity.begin_read().unwrap(), activity.begin_change().unwrap()));
        assert!(activity.is_serving() && !life.is_cancelled());
    }
}
