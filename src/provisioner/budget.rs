//! One Provisioner's limits, shared by all Environments.
//!
//! Approved work goes before background refreshes. Within each, Environments take turns.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use super::{Error, Observer};
use crate::model::EnvironmentId;

/// Timers fire late. Without this much catching up, a high rate could never be reached.
const TIMER_SLACK: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub concurrency: usize,
    pub requests_per_second: u32,
    pub read_timeout: Duration,
    pub apply_timeout: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lane {
    ApprovedRead,
    Change,
    BackgroundRead,
}

const LANES: [Lane; 3] = [Lane::ApprovedRead, Lane::Change, Lane::BackgroundRead];

pub struct Budget {
    pub limits: Limits,
    pub(super) observer: Observer,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiting: [Turns; LANES.len()],
    running: [usize; LANES.len()],
    next_start: Option<Instant>,
    last_answer: Option<Instant>,
    timer_is_set: bool,
}

impl Budget {
    pub fn new(limits: Limits, observer: Observer) -> Arc<Self> {
        Arc::new(Self { limits, observer, state: Mutex::default() })
    }

    pub(super) fn last_answer(&self) -> Option<Instant> {
        self.state().last_answer
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(super) async fn turn(
        self: &Arc<Self>,
        lane: Lane,
        environment: &EnvironmentId,
    ) -> Result<Permit, Error> {
        let (grant, granted) = oneshot::channel();
        self.state().waiting[lane as usize].push(environment, grant);
        self.dispatch();
        granted.await.map_err(|_| Error::Stopped)
    }

    fn dispatch(self: &Arc<Self>) {
        // A permit that nobody takes is dropped, which locks the state: so hand it over unlocked.
        while let Some((grant, lane)) = self.next_grant() {
            _ = grant.send(Permit { budget: self.clone(), lane });
        }
    }

    fn next_grant(self: &Arc<Self>) -> Option<(Grant, Lane)> {
        let Limits { concurrency, requests_per_second, .. } = self.limits;
        let state = &mut *self.state();
        if state.running.iter().sum::<usize>() >= concurrency {
            return None;
        }
        // Changes can take an hour, so they leave one place in ten to reads.
        let changes_are_full = state.running[Lane::Change as usize] >= concurrency - concurrency / 10;
        let open = LANES.into_iter().filter(|&lane| lane != Lane::Change || !changes_are_full);
        let mut open = open
            .filter(|&lane| !state.waiting[lane as usize].order.is_empty())
            .collect::<Vec<_>>()
            .into_iter();
        let now = Instant::now();
        if let Some(due) = state.next_start.filter(|due| *due > now) {
            if open.len() > 0 && !std::mem::replace(&mut state.timer_is_set, true) {
                tokio::spawn(self.clone().dispatch_at(due));
            }
            return None;
        }
        let (grant, lane) = open.find_map(|lane| Some((state.waiting[lane as usize].pop()?, lane)))?;
        let start = state.next_start.filter(|due| now - *due <= TIMER_SLACK).unwrap_or(now);
        state.next_start = Some(start + Duration::from_secs(1) / requests_per_second);
        state.running[lane as usize] += 1;
        Some((grant, lane))
    }

    async fn dispatch_at(self: Arc<Self>, due: Instant) {
        sleep_until(due).await;
        self.state().timer_is_set = false;
        self.dispatch();
    }
}

pub(super) struct Permit {
    budget: Arc<Budget>,
    lane: Lane,
}

impl Permit {
    pub fn answered(self) {
        self.budget.state().last_answer = Some(Instant::now());
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.budget.state().running[self.lane as usize] -= 1;
        self.budget.dispatch();
    }
}

type Grant = oneshot::Sender<Permit>;

/// Waiting requests, served round-robin by Environment.
#[derive(Default)]
struct Turns {
    order: VecDeque<EnvironmentId>,
    queues: HashMap<EnvironmentId, VecDeque<Grant>>,
}

impl Turns {
    fn push(&mut self, environment: &EnvironmentId, grant: Grant) {
        let queue = self.queues.entry(environment.clone()).or_default();
        if queue.is_empty() {
            self.order.push_back(environment.clone());
        }
        queue.push_back(grant);
    }

    fn pop(&mut self) -> Option<Grant> {
        loop {
            let environment = self.order.pop_front()?;
            let mut queue = self.queues.remove(&environment)?;
            let grant = std::iter::from_fn(|| queue.pop_front()).find(|grant| !grant.is_closed());
            if !queue.is_empty() {
                self.order.push_back(environment.clone());
                self.queues.insert(environment, queue);
            }
            if grant.is_some() {
                return grant;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use tokio_util::sync::CancellationToken;

    use super::*;
    use crate::provisioner::{Admission, Call, Caller, Priority};

    const SECOND: Duration = Duration::from_secs(1);

    struct Always;

    #[async_trait::async_trait]
    impl Admission for Always {
        async fn admit(&self) -> bool {
            true
        }
    }

    fn budget(concurrency: usize, requests_per_second: u32) -> Arc<Budget> {
        Budget::new(
            Limits { concurrency, requests_per_second, read_timeout: 2 * SECOND, apply_timeout: 60 * SECOND },
            Box::new(|_, _, _| {}),
        )
    }

    /// When the request started, or when it was given up, in milliseconds.
    async fn read(
        budget: &Arc<Budget>,
        name: &str,
        priority: Priority,
        takes: Duration,
    ) -> Result<u128, u128> {
        let environment = EnvironmentId::new("team", name);
        let caller = Caller { priority, ..Caller::background(environment, CancellationToken::new()) };
        let asked = Instant::now();
        let request = async {
            let started = asked.elapsed().as_millis();
            tokio::time::sleep(takes).await;
            Ok(started)
        };
        Call { caller: &caller, budget }.read(request).await.map_err(|_| asked.elapsed().as_millis())
    }

    #[tokio::test(start_paused = true)]
    async fn the_rate_holds_and_a_long_queue_is_no_failure() {
        let budget = budget(10, 5);
        let starts =
            join_all((0..100).map(|_| read(&budget, "a", Priority::Background, Duration::ZERO))).await;
        assert_eq!(starts, (0..100).map(|n| Ok(n * 200)).collect::<Vec<_>>());
    }

    #[tokio::test(start_paused = true)]
    async fn approved_work_goes_first_and_the_rest_take_turns() {
        use Priority::{Approved, Background};
        let budget = budget(1, 1000);
        let asks = [
            ("big", Background),
            ("big", Background),
            ("big", Background),
            ("small", Background),
            ("go", Approved),
        ];
        let starts = join_all(asks.map(|(name, priority)| read(&budget, name, priority, SECOND))).await;
        assert_eq!(starts, [0, 2000, 4000, 3000, 1000].map(Ok));
    }

    #[tokio::test(start_paused = true)]
    async fn an_overdue_change_may_answer_until_its_interruption_ends() {
        let budget = budget(1, 1000);
        let mut caller = Caller::background(EnvironmentId::new("team", "a"), CancellationToken::new());
        caller.admission = Some(Arc::new(Always));
        let change = async |takes: u32| {
            let asked = Instant::now();
            let request = async {
                tokio::time::sleep(takes * SECOND).await;
                Ok::<_, Error>(())
            };
            let interrupt = async { tokio::time::sleep(10 * SECOND).await };
            let answer =
                Call { caller: &caller, budget: &budget }.change_or_interrupt(request, interrupt).await;
            (answer.is_ok(), asked.elapsed().as_secs())
        };
        assert_eq!(change(59).await, (true, 59));
        assert_eq!(change(69).await, (true, 69));
        assert_eq!(change(3600).await, (false, 70));
        caller.stop.cancel();
        assert_eq!(change(1).await, (false, 0));
    }

    #[tokio::test(start_paused = true)]
    async fn a_backend_that_hangs_fails_its_whole_queue_on_time() {
        let budget = budget(2, 1000);
        let ends = join_all((0..50).map(|_| read(&budget, "a", Priority::Background, 3600 * SECOND))).await;
        assert!(ends.iter().all(|end| matches!(end, Err(2000..=4000))), "{ends:?}");
    }
}
