//! One Provisioner's limits, shared by all Environments.
//!
//! Approved work goes first, but background reads keep a share of the rate and of the places. Within each kind of
//! request, namespaces take turns, and within a namespace its Environments do.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until};

use super::{Error, Observer, ReadHealth};
use crate::allowance::{Queue, RoundRobin};
use crate::model::EnvironmentId;

/// Timers fire late. Without this much catching up, a high rate could never be reached.
const TIMER_SLACK: Duration = Duration::from_millis(5);
/// A lane that has waited through so many requests of other lanes goes next.
const MOST_PASSES: usize = 3;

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

/// By priority.
const LANES: [Lane; 3] = [Lane::ApprovedRead, Lane::Change, Lane::BackgroundRead];

pub struct Budget {
    pub limits: Limits,
    pub reads: ReadHealth,
    pub(super) observer: Observer,
    state: Mutex<State>,
}

type Grant = oneshot::Sender<Permit>;

#[derive(Default)]
struct State {
    waiting: [Waiting; LANES.len()],
    places: Places,
    next_start: Option<Instant>,
    last_answer: Option<Instant>,
    timer_is_set: bool,
}

#[derive(Default)]
struct Waiting {
    requests: RoundRobin<Arc<str>, RoundRobin<Arc<str>, VecDeque<Grant>>>,
    /// The requests of other lanes that have started since this one could have.
    passes: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Running {
    reads: usize,
    changes: usize,
}

impl Running {
    fn of(&mut self, lane: Lane) -> &mut usize {
        if lane == Lane::Change { &mut self.changes } else { &mut self.reads }
    }
}

#[derive(Default)]
struct Places {
    all: Running,
    by_namespace: HashMap<Arc<str>, Running>,
    first_namespace: Option<Arc<str>>,
    /// A second namespace has asked. Until then, nothing needs to be kept free for others.
    is_shared: bool,
}

/// All but one in ten, and all but one of fewer. A single place can't be divided.
fn most_of(places: usize) -> usize {
    (places - (places / 10).max(1)).max(1)
}

impl Places {
    /// A change can take an hour, so changes leave places to reads. A request can hang, so each namespace leaves
    /// places to the others, and the last free one to a namespace that has none.
    fn has_one_for(&self, lane: Lane, namespace: &str, concurrency: usize) -> bool {
        let mut all = self.all;
        let mut own = self.by_namespace.get(namespace).copied().unwrap_or_default();
        let of_lane = if lane == Lane::Change { most_of(concurrency) } else { concurrency };
        let free = (concurrency - all.reads - all.changes).min(of_lane - *all.of(lane));
        match *own.of(lane) {
            held @ 1.. if self.is_shared => free > 1 && held < most_of(of_lane),
            _ => free > 0,
        }
    }

    fn take(&mut self, lane: Lane, namespace: &Arc<str>) {
        *self.all.of(lane) += 1;
        *self.by_namespace.entry(namespace.clone()).or_default().of(lane) += 1;
    }

    fn give_back(&mut self, lane: Lane, namespace: &Arc<str>) {
        *self.all.of(lane) -= 1;
        let own = self.by_namespace.entry(namespace.clone()).or_default();
        *own.of(lane) -= 1;
        if *own == Running::default() {
            self.by_namespace.remove(namespace);
        }
    }
}

impl Budget {
    pub fn new(limits: Limits, observer: Observer) -> Arc<Self> {
        Arc::new(Self { limits, observer, reads: ReadHealth::default(), state: Mutex::default() })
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
        EnvironmentId { namespace, name }: &EnvironmentId,
    ) -> Result<Permit, Error> {
        let (grant, granted) = oneshot::channel();
        {
            let State { waiting, places, .. } = &mut *self.state();
            waiting[lane as usize].requests.queue(namespace).queue(name).push_back(grant);
            // The check of the Provisioner's own health is for no Environment.
            if !name.is_empty() {
                places.is_shared |=
                    places.first_namespace.get_or_insert_with(|| namespace.clone()) != namespace;
            }
        }
        self.dispatch();
        granted.await.map_err(|_| Error::Stopped)
    }

    fn dispatch(self: &Arc<Self>) {
        // A permit that nobody takes is dropped, which locks the state: so hand it over unlocked.
        while let Some((grant, permit)) = self.next_grant() {
            _ = grant.send(permit);
        }
    }

    fn next_grant(self: &Arc<Self>) -> Option<(Grant, Permit)> {
        let Limits { concurrency, requests_per_second, .. } = self.limits;
        let State { waiting, places, next_start, timer_is_set, .. } = &mut *self.state();
        if places.all.reads + places.all.changes >= concurrency {
            return None;
        }
        let now = Instant::now();
        if let Some(due) = next_start.filter(|due| *due > now) {
            if waiting.iter().any(|it| !it.requests.is_empty()) && !std::mem::replace(timer_is_set, true) {
                tokio::spawn(self.clone().dispatch_at(due));
            }
            return None;
        }
        let mut lanes = LANES;
        lanes.sort_by_key(|lane| {
            std::cmp::Reverse(waiting[*lane as usize].passes.saturating_sub(MOST_PASSES - 1))
        });
        let (grant, lane, namespace) = lanes.into_iter().find_map(|lane| {
            waiting[lane as usize].requests.serve(|namespace, environments| {
                if !places.has_one_for(lane, namespace, concurrency) {
                    return None;
                }
                let grant = environments.serve(|_, grants| {
                    std::iter::from_fn(|| grants.pop_front()).find(|grant| !grant.is_closed())
                });
                Some((grant?, lane, namespace.clone()))
            })
        })?;
        for (other, Waiting { requests, passes }) in LANES.into_iter().zip(waiting) {
            *passes = if other == lane || requests.is_empty() { 0 } else { passes.saturating_add(1) };
        }
        let start = next_start.filter(|due| now - *due <= TIMER_SLACK).unwrap_or(now);
        *next_start = Some(start + Duration::from_secs(1) / requests_per_second);
        places.take(lane, &namespace);
        Some((grant, Permit { budget: self.clone(), lane, namespace }))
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
    namespace: Arc<str>,
}

impl Permit {
    pub fn answered(self) {
        self.budget.state().last_answer = Some(Instant::now());
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.budget.state().places.give_back(self.lane, &self.namespace);
        self.budget.dispatch();
    }
}

#[cfg(test)]
mod tests;
