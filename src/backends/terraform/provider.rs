//! The provider of one Provisioner: started when it is needed, and renewed when its process is worn.
//!
//! A successor starts beside the old process, which serves until then and ends with its last call. Where the pool
//! has no room for both, the old one goes first and new calls wait, but never while it has a change to make.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use super::activity::{ExpectedChange, RunningRead};
use super::pool::{PATIENCE, Place, Pool, Tenant};
use super::session::{Schemas, Session, Setup};
use super::wear::{CallId, Footprint, Renewal, Stage};
use crate::allowance::Permit;
use crate::provisioner::{Disk, Error, Workspace};

/// The least time between two attempts to start a provider.
const REST: Duration = Duration::from_secs(3);
/// The same for a successor, without which the provider still works.
const REST_OF_A_SUCCESSOR: Duration = Duration::from_secs(30);
/// A read that meets an expired login is made again, but a change can't be. So it gets a process this young.
const OLDEST_FOR_A_CHANGE: Duration = Duration::from_secs(10 * 60);
/// How old a process must be before it is replaced for failing. It doubles for as long as that doesn't help.
const FIRST_PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_PATIENCE: Duration = Duration::from_secs(30 * 60);
/// What a provider counts as until it has run once.
const USUAL_MEMORY: u64 = 32 << 20;

pub struct Provider {
    pool: Arc<Pool>,
    setup: Arc<Setup>,
    state: Mutex<State>,
    /// Told at the end of each start.
    started: watch::Sender<()>,
    schemas: OnceLock<Arc<Schemas>>,
    /// The reads whose object a fresh process has called gone.
    pub(super) absent: Mutex<HashSet<CallId>>,
    /// The same provider in the directories of modules, each with the disk that its directory belongs to.
    local: Mutex<Vec<(Weak<Disk>, Arc<Self>)>>,
    /// The calls of one process in a module's directory share it.
    turn: tokio::sync::Mutex<Weak<Permit>>,
    me: Weak<Self>,
}

#[derive(Default)]
struct State {
    current: Option<Arc<Session>>,
    used: Option<Instant>,
    /// The one before, for as long as a call holds it.
    previous: Weak<Session>,
    /// A start goes on even if all who asked for it have given up, but not once the provider is dropped.
    start: Option<DropGuard>,
    /// Held by a start for as long as the pool has no room for it.
    wait_for_room: Weak<()>,
    failure: Option<(Error, Instant)>,
    /// The most that any of its processes took while it was warming up.
    warm: Option<Footprint>,
    /// How many processes in a row were replaced for failing, with no call answered since.
    vain_renewals: u32,
}

impl State {
    fn let_go(&mut self) {
        if let Some(session) = self.current.take() {
            self.previous = Arc::downgrade(&session);
        }
    }

    fn is_current(&self, session: &Arc<Session>) -> bool {
        self.current.as_ref().is_some_and(|current| Arc::ptr_eq(current, session))
    }

    fn expected_memory(&self) -> u64 {
        self.warm.map_or(USUAL_MEMORY, |warm| warm.own)
    }
}

impl Provider {
    pub fn new(pool: &Arc<Pool>, setup: Setup) -> Arc<Self> {
        Arc::new_cyclic(|me: &Weak<Self>| {
            pool.register(me.clone());
            Self {
                pool: pool.clone(),
                setup: Arc::new(setup),
                state: Mutex::default(),
                started: watch::Sender::default(),
                schemas: OnceLock::new(),
                absent: Mutex::default(),
                local: Mutex::default(),
                turn: Default::default(),
                me: me.clone(),
            }
        })
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// The same with a process of its own, which alone can read this module's files.
    pub async fn within(&self, workspace: &Workspace) -> Result<Arc<Self>, Error> {
        let site = workspace.site().await?;
        let disk = Arc::downgrade(&workspace.disk);
        let is_there =
            |provider: &Self| provider.setup.site.as_ref().is_some_and(|it| Arc::ptr_eq(it, &site));
        let mut local = self.local.lock();
        local.retain(|(other, provider)| {
            other.strong_count() > 0 && (!other.ptr_eq(&disk) || is_there(provider))
        });
        if let Some((_, provider)) = local.iter().find(|(other, _)| other.ptr_eq(&disk)) {
            return Ok(provider.clone());
        }
        let provider = Self::new(&self.pool, Setup { site: Some(site), ..Setup::clone(&self.setup) });
        if let Some(schemas) = self.known_schemas() {
            provider.share_schemas(&schemas);
        }
        local.push((disk, provider.clone()));
        Ok(provider)
    }

    /// Keeps one namespace's modules from taking every process.
    pub async fn turn(&self, namespace: &Arc<str>) -> Arc<Permit> {
        let mut shared = self.turn.lock().await;
        if let Some(turn) = shared.upgrade() {
            return turn;
        }
        let turn = Arc::new(self.pool.turns_in_modules.clone().acquire(namespace.clone(), 1).await);
        *shared = Arc::downgrade(&turn);
        turn
    }

    /// Ends the processes of modules that no Environment has any more.
    pub fn drop_unused(&self) {
        self.local.lock().retain(|(disk, _)| disk.strong_count() > 0);
    }

    /// A session for calls that change nothing. Its process is not stopped while they run.
    pub async fn session_for_read(&self) -> Result<(Arc<Session>, RunningRead), Error> {
        let newest = {
            let state = self.state.lock();
            state.current.clone().or_else(|| state.previous.upgrade())
        };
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
                self.look_after(&session);
                return Ok((session, read));
            }
        }
    }

    /// A session that is not retired, and is not made to wait for its successor while the change is expected.
    pub async fn session_for_change(&self) -> Result<(Arc<Session>, ExpectedChange), Error> {
        let mut session = self.session().await?;
        // During a long apply, each process would stay for its own slowest change.
        let has_predecessor = self.state.lock().previous.strong_count() > 0;
        if session.wear.age() > OLDEST_FOR_A_CHANGE.min(self.setup.max_age) && !has_predecessor {
            self.replace(session, Renewal::Age).await;
            session = self.session().await?;
        }
        let expected = session.process.activity.expect_change();
        Ok((session, expected))
    }

    /// A session that is not retired. The pool doesn't evict it for as long as it is held.
    pub async fn session(&self) -> Result<Arc<Session>, Error> {
        let mut has_waited = false;
        loop {
            let mut started = self.started.subscribe();
            {
                let state = &mut *self.state.lock();
                // One that fails as soon as it has started gets to say why.
                let is_usable =
                    |it: &Arc<Session>| has_waited || it.is_healthy() && it.process.activity.is_serving();
                if let Some(session) = state.current.clone().filter(is_usable) {
                    state.used = Some(Instant::now());
                    return Ok(session);
                }
                state.let_go();
                match &state.failure {
                    _ if state.start.is_some() => {}
                    Some((error, at)) if has_waited || at.elapsed() < REST => return Err(error.clone()),
                    _ => self.start(state, None),
                }
            }
            _ = started.changed().await;
            has_waited = true;
        }
    }

    /// Renews the process if it is due.
    fn look_after(&self, session: &Arc<Session>) {
        let Some(stage) = session.wear.count_call() else { return };
        let footprint = session.process.footprint();
        let warm = {
            let state = &mut *self.state.lock();
            let warm = state.warm.get_or_insert(footprint);
            if stage == Stage::WarmingUp {
                *warm = warm.max(footprint);
            }
            *warm
        };
        let is_memory_short = self.pool.is_past_its_memory();
        if footprint.has_outgrown(warm) || is_memory_short && footprint.has_grown_from(warm) {
            self.renew(session, Renewal::Memory);
        } else if session.wear.age() > self.setup.max_age || session.needs_a_new_token() {
            self.renew(session, Renewal::Age);
        } else if is_memory_short && self.state.lock().start.is_none() {
            self.pool.evict_idlest();
        }
    }

    /// For a call that a new process has answered, after the old one had failed at it.
    pub fn note_cure(&self) {
        self.state.lock().vain_renewals = 0;
    }

    /// Returns whether another process might answer the call.
    pub fn note_failure(&self, session: &Session, call: CallId) -> bool {
        let factor = 2_u32.saturating_pow(self.state.lock().vain_renewals);
        session.wear.note_failure(call, FIRST_PATIENCE.saturating_mul(factor).min(LONGEST_PATIENCE))
    }

    /// Like `renew`, and returns once the successor has started or failed to.
    pub async fn replace(&self, session: Arc<Session>, reason: Renewal) {
        let mut started = self.started.subscribe();
        self.renew(&session, reason);
        // Its place may be the one that the successor waits for.
        drop(session);
        if self.state.lock().start.is_some() {
            _ = started.changed().await;
        }
    }

    /// Starts a successor for `session`, unless it has one or that has to wait.
    pub fn renew(&self, session: &Arc<Session>, reason: Renewal) {
        let state = &mut *self.state.lock();
        let has_just_failed =
            state.failure.as_ref().is_some_and(|(_, at)| at.elapsed() < REST_OF_A_SUCCESSOR);
        if !state.is_current(session) || state.start.is_some() || has_just_failed {
            return;
        }
        let place = self.pool.try_place(state.expected_memory());
        if place.is_none() {
            if session.process.activity.has_changes() {
                return;
            }
            state.let_go();
        }
        if reason == Renewal::Errors {
            state.vain_renewals = state.vain_renewals.saturating_add(1);
        }
        tracing::info!(provider = self.setup.package.source(), reason = reason.name(), "renewing a provider");
        (self.pool.count_renewal)(reason);
        self.start(state, place);
    }

    fn start(&self, state: &mut State, place: Option<Arc<Place>>) {
        let pool = self.pool.clone();
        let setup = self.setup.clone();
        let schemas = self.known_schemas();
        let expected_memory = state.expected_memory();
        let wait_for_room = Arc::new(());
        state.wait_for_room = Arc::downgrade(&wait_for_room);
        let open = AbortOnDropHandle::new(tokio::spawn(async move {
            let place = async {
                let _waiting = wait_for_room;
                match place {
                    Some(place) => place,
                    None => pool.place(expected_memory).await,
                }
            };
            Session::open(&setup, &pool.packages, schemas, place).await
        }));
        let life = CancellationToken::new();
        state.start = Some(life.clone().drop_guard());
        let me = self.me.clone();
        tokio::spawn(async move {
            if let Some(opened) = life.run_until_cancelled(open).await
                && let Some(me) = me.upgrade()
            {
                me.end_start(
                    opened.unwrap_or_else(|_| Err(Error::transient("starting the provider has failed"))),
                );
            }
        });
    }

    fn end_start(&self, opened: Result<Session, Error>) {
        let state = &mut *self.state.lock();
        state.start = None;
        state.failure = None;
        match opened {
            Ok(session) => {
                self.schemas.get_or_init(|| session.schemas.clone());
                state.let_go();
                state.current = Some(Arc::new(session));
                state.used = Some(Instant::now());
            }
            Err(error) => {
                if state.current.is_some() {
                    tracing::warn!("the old process goes on, since {}", error.explain(&[]));
                }
                state.failure = Some((error, Instant::now()));
            }
        }
        self.started.send_replace(());
    }

    /// Why the last start has failed, if it has.
    pub fn failure(&self) -> Option<Error> {
        self.state.lock().failure.as_ref().map(|(error, _)| error.clone())
    }

    pub fn waits_for_room(&self) -> bool {
        self.state.lock().wait_for_room.strong_count() > 0 && self.pool.has_a_queue()
    }

    /// Takes the schemas that another of the same package has given, since they can be large.
    pub fn share_schemas(&self, schemas: &Arc<Schemas>) {
        self.schemas.get_or_init(|| schemas.clone());
    }

    pub fn known_schemas(&self) -> Option<Arc<Schemas>> {
        self.schemas.get().cloned()
    }

    /// Whether it ran before and has been evicted. Starting it just for a health check would evict another.
    pub fn is_resting(&self) -> bool {
        let state = self.state.lock();
        self.schemas.get().is_some()
            && state.current.is_none()
            && state.start.is_none()
            && state.failure.is_none()
    }
}

impl Tenant for Provider {
    fn idle_since(&self) -> Option<Instant> {
        let state = self.state.lock();
        // Those who waited for a new process need a moment to take it.
        state.current.as_ref().filter(|it| Arc::strong_count(it) == 1 && it.wear.age() >= PATIENCE)?;
        state.used
    }

    fn evict(&self) {
        self.state.lock().let_go();
    }
}
