//! Keeps providers warm, starts them again when they are lost, and caps their number.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::activity::RunningRead;
use super::session::{Schemas, Session, Setup};
use super::sources::Packages;
use crate::provisioner::Error;

/// The least time between two attempts to start a provider.
const REST: Duration = Duration::from_secs(3);
/// How long a start waits for a free place before it evicts an idle provider.
const PATIENCE: Duration = Duration::from_millis(200);

pub struct Pool {
    packages: Packages,
    places: Arc<Semaphore>,
    providers: Mutex<Vec<Weak<Provider>>>,
}

impl Pool {
    pub fn new(packages: Packages, size: usize) -> Arc<Self> {
        Arc::new(Self { packages, places: Arc::new(Semaphore::new(size)), providers: Mutex::default() })
    }

    pub fn provider(self: &Arc<Self>, setup: Setup) -> Arc<Provider> {
        let provider = Arc::new(Provider {
            pool: self.clone(),
            setup: Arc::new(setup),
            slot: Mutex::default(),
            newest: Mutex::default(),
            schemas: OnceLock::new(),
        });
        let mut providers = self.providers.lock();
        providers.retain(|other| other.strong_count() > 0);
        providers.push(Arc::downgrade(&provider));
        provider
    }

    /// When the pool is full, the provider that has been idle longest makes way.
    async fn place(&self) -> OwnedSemaphorePermit {
        let mut turn = std::pin::pin!(self.places.clone().acquire_owned());
        loop {
            if let Ok(Ok(place)) = timeout(PATIENCE, &mut turn).await {
                return place;
            }
            let providers: Vec<_> = self.providers.lock().iter().filter_map(Weak::upgrade).collect();
            let idle =
                providers.iter().filter_map(|provider| Some((provider.slot.lock().idle_since()?, provider)));
            if let Some((_, provider)) = idle.min_by_key(|(since, _)| *since) {
                *provider.slot.lock() = Slot::Empty;
            }
        }
    }
}

/// The provider of one Provisioner, running or not.
pub struct Provider {
    pool: Arc<Pool>,
    setup: Arc<Setup>,
    slot: Mutex<Slot>,
    /// The last session that was handed out. It stays here while its successor starts.
    newest: Mutex<Weak<Session>>,
    schemas: OnceLock<Arc<Schemas>>,
}

type Start = Shared<BoxFuture<'static, Result<Arc<Session>, Error>>>;

#[derive(Default)]
enum Slot {
    #[default]
    Empty,
    /// A start goes on even if all who asked for it have given up.
    Starting(Start),
    Running {
        session: Arc<Session>,
        used: Instant,
    },
    Failed {
        error: Error,
        at: Instant,
    },
}

impl Slot {
    /// Turns `Starting` into `Running` or `Failed` once the start has ended.
    fn settle(&mut self) {
        if let Self::Starting(start) = self
            && let Some(result) = start.clone().now_or_never()
        {
            let now = Instant::now();
            *self = result.map_or_else(
                |error| Self::Failed { error, at: now },
                |session| Self::Running { session, used: now },
            );
        }
    }

    fn idle_since(&mut self) -> Option<Instant> {
        self.settle();
        match self {
            Self::Running { session, used } if Arc::strong_count(session) == 1 => Some(*used),
            _ => None,
        }
    }
}

impl Provider {
    /// A session for calls that change nothing. Its process is not stopped while they run.
    pub async fn session_for_read(&self) -> Result<(Arc<Session>, RunningRead), Error> {
        let newest = self.newest.lock().upgrade();
        if let Some(session) = newest
            && !session.process.activity.is_serving()
            && session.is_healthy()
            && let Some(read) = session.process.activity.begin_read()
        {
            return Ok((session, read));
        }
        loop {
            let session = self.session().await?;
            if let Some(read) = session.process.activity.begin_read() {
                return Ok((session, read));
            }
        }
    }

    /// A session that is not retired. The pool doesn't evict it for as long as it is held.
    pub async fn session(&self) -> Result<Arc<Session>, Error> {
        let start = {
            let slot = &mut *self.slot.lock();
            slot.settle();
            match slot {
                Slot::Running { session, used }
                    if session.is_healthy() && session.process.activity.is_serving() =>
                {
                    *used = Instant::now();
                    self.remember(session);
                    return Ok(session.clone());
                }
                Slot::Failed { error, at } if at.elapsed() < REST => return Err(error.clone()),
                Slot::Starting(start) => start.clone(),
                _ => {
                    let start = self.start();
                    *slot = Slot::Starting(start.clone());
                    start
                }
            }
        };
        let started = start.await;
        self.slot.lock().settle();
        let session = started?;
        self.remember(&session);
        Ok(session)
    }

    fn remember(&self, session: &Arc<Session>) {
        self.schemas.get_or_init(|| session.schemas.clone());
        *self.newest.lock() = Arc::downgrade(session);
    }

    fn start(&self) -> Start {
        let pool = self.pool.clone();
        let setup = self.setup.clone();
        let task =
            tokio::spawn(
                async move { Session::open(&setup, &pool.packages, pool.place()).await.map(Arc::new) },
            );
        AbortOnDropHandle::new(task).map(|joined| joined.unwrap_or(Err(Error::Stopped))).boxed().shared()
    }

    pub fn known_schemas(&self) -> Option<Arc<Schemas>> {
        self.schemas.get().cloned()
    }

    /// Whether it ran before and has been evicted. Starting it just for a health check would evict another.
    pub fn is_resting(&self) -> bool {
        self.schemas.get().is_some() && matches!(*self.slot.lock(), Slot::Empty)
    }
}
