//! The sources that Environments use: each fetched once for all of them, and looked at again at its interval.
//!
//! Those with different logins share no fetch, so nobody gets what only another's login can reach. They do share
//! content that turns out to be the same.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytesize::ByteSize;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use super::room::{Room, any_permit};
use super::web::Trust;
use super::{Content, Error, Fetcher, Origin};
use crate::allowance::FairSemaphore;
use crate::config::Package;
use crate::value::text::{printable, shortened, with_causes};

/// Most only wait for a server. A namespace gets a quarter.
const AT_ONCE: usize = 64;
/// Each may hold a large download and its files. A namespace gets half.
const LARGE_AT_ONCE: usize = 4;
/// After this long, Environments go on without the fetch.
const PATIENCE: Duration = Duration::from_secs(20);
const LONGEST_FETCH: Duration = Duration::from_secs(120);
/// However often people ask for a refresh.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const FIRST_RETRY: Duration = Duration::from_secs(5);

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub origin: Origin,
    pub trust: Trust,
    pub interval: Duration,
}

#[derive(Clone, Default)]
pub struct State {
    /// The last that could be fetched.
    pub content: Option<Arc<Content>>,
    /// Why the last attempt has failed, if it has.
    pub error: Option<String>,
    /// It grows whenever one of those two changes.
    version: u64,
    /// When that attempt began.
    attempted: Option<Instant>,
    /// An attempt is still running that nobody should wait for.
    is_overdue: bool,
}

pub struct Cache {
    fetcher: Box<dyn Fetcher>,
    most_bytes: usize,
    places: Arc<FairSemaphore>,
    large_places: Arc<FairSemaphore>,
    entries: Mutex<HashMap<Key, Arc<Entry>>>,
    /// By their digests.
    packages: Mutex<HashMap<String, Kept>>,
}

struct Kept {
    package: Weak<Package>,
    /// The one that it counts for.
    namespace: Arc<str>,
    weight: usize,
}

#[derive(Default)]
struct Entry {
    state: watch::Sender<State>,
    is_asked_for: Notify,
    /// Each with its namespace.
    subscribers: Mutex<Vec<(Weak<Notify>, Arc<str>)>>,
}

/// The source is kept for as long as one of these is, and one interval more.
pub struct Subscription {
    entry: Arc<Entry>,
    seen: u64,
}

impl Cache {
    pub fn new(fetcher: impl Fetcher, most_bytes: usize) -> Arc<Self> {
        Arc::new(Self {
            fetcher: Box::new(fetcher),
            most_bytes,
            places: FairSemaphore::new(AT_ONCE, AT_ONCE / 4),
            large_places: FairSemaphore::new(LARGE_AT_ONCE, LARGE_AT_ONCE / 2),
            entries: Mutex::default(),
            packages: Mutex::default(),
        })
    }

    /// `wake` is notified whenever the source's state has changed.
    pub fn subscribe(self: &Arc<Self>, key: Key, namespace: &Arc<str>, wake: &Arc<Notify>) -> Subscription {
        let start = |key: &Key| {
            tokio::spawn(self.clone().keep(key.clone()));
            Arc::default()
        };
        let mut entries = self.entries.lock();
        let entry: Arc<Entry> = entries.entry(key).or_insert_with_key(start).clone();
        entry.subscribers.lock().push((Arc::downgrade(wake), namespace.clone()));
        Subscription { entry, seen: 0 }
    }

    async fn keep(self: Arc<Self>, key: Key) {
        let Some(entry) = self.entries.lock().get(&key).cloned() else { return };
        let mut retry = FIRST_RETRY;
        loop {
            let began = Instant::now();
            let known = entry.state.borrow().content.clone();
            // A defect that one source brings out must not leave its Environments waiting.
            let mut attempt = tokio::spawn(self.clone().attempt(key.clone(), entry.namespaces(), known));
            let ended = match timeout(PATIENCE, &mut attempt).await {
                Ok(ended) => ended,
                Err(_) => {
                    let why = entry.state.borrow().error.clone().unwrap_or("it is slow to answer".to_owned());
                    entry.publish(Err(why.into()), None);
                    attempt.await
                }
            };
            let result = ended.unwrap_or_else(|_| Err("fetching it has failed".into()));
            let pause = if result.is_ok() { key.interval } else { retry.min(key.interval) };
            retry = if result.is_ok() { FIRST_RETRY } else { 2 * pause };
            entry.publish(result, Some(began));
            sleep(SHORTEST_PAUSE).await;
            _ = timeout(pause.saturating_sub(SHORTEST_PAUSE), entry.is_asked_for.notified()).await;
            let mut entries = self.entries.lock();
            // The other two are the map's and this task's.
            if Arc::strong_count(&entry) <= 2 {
                entries.remove(&key);
                return;
            }
        }
    }

    /// It counts for whichever of its namespaces has room, so that none can hold up a source that others use too.
    async fn attempt(
        self: Arc<Self>,
        key: Key,
        namespaces: Vec<Arc<str>>,
        known: Option<Arc<Content>>,
    ) -> Result<Option<Content>, Error> {
        let _place = any_permit(&self.places, &namespaces).await;
        let room = Room::new(self.large_places.clone(), namespaces.clone());
        let marker = known.as_ref().map_or("", |it| &it.marker);
        let fetched =
            timeout(LONGEST_FETCH, self.fetcher.fetch(&key.origin, &key.trust, marker, &room)).await;
        let Some(content) = fetched.map_err(|_| format!("it takes longer than {LONGEST_FETCH:?}"))?? else {
            return Ok(None);
        };
        let package =
            self.shared(content.package, &namespaces, known.as_ref().map(|it| &*it.package.digest))?;
        Ok(Some(Content { package, ..content }))
    }

    /// The copy that all use. `replaced` is the digest of the content that it follows.
    fn shared(
        &self,
        package: Arc<Package>,
        namespaces: &[Arc<str>],
        replaced: Option<&str>,
    ) -> Result<Arc<Package>, Error> {
        let mut packages = self.packages.lock();
        packages.retain(|_, kept| kept.package.strong_count() > 0);
        if let Some(same) = packages.get(&package.digest).and_then(|kept| kept.package.upgrade()) {
            return Ok(same);
        }
        let weight = package.folder.weight();
        let others =
            packages.iter().filter(|(digest, _)| Some(digest.as_str()) != replaced).map(|(_, it)| it);
        let all: usize = others.clone().map(|kept| kept.weight).sum();
        let has_room = |namespace: &&Arc<str>| {
            let own: usize =
                others.clone().filter(|kept| kept.namespace == **namespace).map(|kept| kept.weight).sum();
            all + weight <= self.most_bytes && own + weight <= self.most_bytes / 2
        };
        let Some(namespace) = namespaces.iter().find(has_room).cloned() else {
            let limit = ByteSize::b(self.most_bytes as u64);
            return Err(format!("there is no room for it in the operator's --source-memory of {limit}, of which a namespace gets half").into());
        };
        packages
            .insert(package.digest.clone(), Kept { package: Arc::downgrade(&package), namespace, weight });
        Ok(package)
    }
}

impl Entry {
    /// Some of those that use it, and never none.
    fn namespaces(&self) -> Vec<Arc<str>> {
        const ENOUGH: usize = 8;
        let all: BTreeSet<_> =
            self.subscribers.lock().iter().map(|(_, namespace)| namespace.clone()).collect();
        if all.is_empty() { vec![Arc::default()] } else { all.into_iter().take(ENOUGH).collect() }
    }

    /// `began` is None for an attempt that is still running.
    fn publish(&self, result: Result<Option<Content>, Error>, began: Option<Instant>) {
        let mut has_changed = false;
        self.state.send_modify(|state| {
            let error = result.as_ref().err().map(|error| printable(&shortened(&with_causes(&**error), 400)));
            has_changed = error != state.error;
            if let Ok(Some(new)) = result {
                let is_the_same = |old: &Arc<Content>| {
                    Arc::ptr_eq(&old.package, &new.package)
                        && old.revision == new.revision
                        && old.directory == new.directory
                };
                has_changed |= !state.content.as_ref().is_some_and(is_the_same);
                state.content = Some(Arc::new(new));
            }
            state.error = error;
            state.version += u64::from(has_changed);
            state.attempted = began.or(state.attempted);
            state.is_overdue = began.is_none();
        });
        let mut subscribers = self.subscribers.lock();
        subscribers.retain(|(wake, _)| wake.strong_count() > 0);
        if has_changed {
            for wake in subscribers.iter().filter_map(|(wake, _)| wake.upgrade()) {
                wake.notify_one();
            }
        }
    }
}

impl Subscription {
    /// Waits for the first attempt, and for one that has begun `since`, if that is given.
    pub async fn state(&mut self, since: Option<Instant>) -> State {
        let is_fresh =
            |state: &State| state.is_overdue || state.attempted.is_some() && state.attempted >= since;
        let mut states = self.entry.state.subscribe();
        if states.borrow().attempted.is_some() && !is_fresh(&states.borrow()) {
            self.entry.is_asked_for.notify_one();
        }
        loop {
            let state = states.borrow_and_update().clone();
            if is_fresh(&state) {
                self.seen = state.version;
                return state;
            }
            _ = states.changed().await;
            if !is_fresh(&states.borrow()) {
                self.entry.is_asked_for.notify_one();
            }
        }
    }

    pub fn has_changed(&self) -> bool {
        self.entry.state.borrow().version != self.seen
    }
}

#[cfg(test)]
mod tests;
