//! Caps the number and the memory of provider processes. When there is no room, idle providers make way.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::sources::Packages;
use super::wear::{Footprint, Renewal};
use crate::allowance::FairSemaphore;

/// How long a start waits for a free place before it evicts an idle provider, and again before the next.
pub const PATIENCE: Duration = Duration::from_millis(200);
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

#[derive(Clone, Copy)]
pub struct PoolLimits {
    pub processes: usize,
    /// In bytes, for all processes together. One process may always run, whatever it takes.
    pub memory: u64,
}

/// What the pool needs of a provider.
pub trait Tenant: Send + Sync {
    /// None unless it has a process that nobody uses.
    fn idle_since(&self) -> Option<Instant>;

    fn evict(&self);
}

pub struct Pool {
    pub(super) packages: Packages,
    pub(super) count_renewal: Box<dyn Fn(Renewal) + Send + Sync>,
    /// For processes in a module's directory that are at work. A namespace gets a quarter of the pool, and all get three.
    pub(super) turns_in_modules: Arc<FairSemaphore>,
    limits: PoolLimits,
    places: Mutex<Vec<Weak<Place>>>,
    tenants: Mutex<Vec<Weak<dyn Tenant>>>,
    /// Starts that wait for room go in order, or an evicted provider could take its place back.
    queue: tokio::sync::Mutex<()>,
    last_eviction: Mutex<Option<Instant>>,
}

/// The room for one process. It is held until that has ended.
pub struct Place {
    process: OnceLock<u32>,
    /// What the process counts as while it is still starting.
    expected_memory: AtomicU64,
}

impl Place {
    pub fn fill(&self, process: u32) {
        self.process.get_or_init(|| process);
    }

    pub fn has_started(&self) {
        self.expected_memory.store(0, Ordering::Relaxed);
    }

    pub fn footprint(&self) -> Footprint {
        self.process.get().and_then(|id| Footprint::of(*id)).unwrap_or_default()
    }
}

fn memory_of(places: &[Weak<Place>]) -> u64 {
    let memory = |place: Arc<Place>| place.footprint().own.max(place.expected_memory.load(Ordering::Relaxed));
    places.iter().filter_map(Weak::upgrade).map(memory).sum()
}

impl Pool {
    pub fn new(
        packages: Packages,
        limits: PoolLimits,
        count_renewal: impl Fn(Renewal) + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            packages,
            count_renewal: Box::new(count_renewal),
            turns_in_modules: FairSemaphore::new(
                (limits.processes * 3 / 4).max(1),
                (limits.processes / 4).max(1),
            ),
            limits,
            places: Mutex::default(),
            tenants: Mutex::default(),
            queue: Default::default(),
            last_eviction: Mutex::default(),
        })
    }

    pub(super) fn register(&self, tenant: Weak<dyn Tenant>) {
        let mut tenants = self.tenants.lock();
        tenants.retain(|other| other.strong_count() > 0);
        tenants.push(tenant);
    }

    pub(super) fn is_past_its_memory(&self) -> bool {
        self.limits.memory < u64::MAX && memory_of(&self.places.lock()) > self.limits.memory
    }

    pub(super) fn has_a_queue(&self) -> bool {
        self.queue.try_lock().is_err()
    }

    /// None if there is no room now, or another start waits for some.
    pub(super) fn try_place(&self, expected_memory: u64) -> Option<Arc<Place>> {
        let _first = self.queue.try_lock().ok()?;
        self.free_place(expected_memory)
    }

    pub(super) async fn place(&self, expected_memory: u64) -> Arc<Place> {
        let _first = self.queue.lock().await;
        let asked = Instant::now();
        loop {
            if let Some(place) = self.free_place(expected_memory) {
                return place;
            }
            sleep(BETWEEN_LOOKS).await;
            if asked.elapsed() >= PATIENCE {
                self.evict_idlest();
            }
        }
    }

    fn free_place(&self, expected_memory: u64) -> Option<Arc<Place>> {
        let mut places = self.places.lock();
        places.retain(|place| place.strong_count() > 0);
        let PoolLimits { processes, memory } = self.limits;
        let has_room = places.len() < processes && memory_of(&places) + expected_memory <= memory;
        if !has_room && !places.is_empty() {
            return None;
        }
        let place = Arc::new(Place { process: OnceLock::new(), expected_memory: expected_memory.into() });
        places.push(Arc::downgrade(&place));
        Some(place)
    }

    /// Does nothing while the last one that was evicted may still be ending.
    pub(super) fn evict_idlest(&self) {
        let mut last = self.last_eviction.lock();
        if last.is_some_and(|last| last.elapsed() < PATIENCE) {
            return;
        }
        let tenants: Vec<_> = self.tenants.lock().iter().filter_map(Weak::upgrade).collect();
        let idle = tenants.iter().filter_map(|tenant| Some((tenant.idle_since()?, tenant)));
        if let Some((_, tenant)) = idle.min_by_key(|(since, _)| *since) {
            tenant.evict();
            *last = Some(Instant::now());
        }
    }
}
