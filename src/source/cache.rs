//! The sources that Environments use: each fetched once for all of them, and looked at again at its interval.
//!
//! Those with different logins share no fetch, so nobody gets what only another's login can reach. They do share
//! content that turns out to be the same.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytesize::ByteSize;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

use super::web::Trust;
use super::{Content, Error, Fetcher, Origin};
use crate::allowance::FairSemaphore;
use crate::config::Package;
use crate::value::text::{printable, shortened, with_causes};

/// Each may hold a download and its files. One namespace gets half.
const AT_ONCE: usize = 4;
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
}

pub struct Cache {
    fetcher: Box<dyn Fetcher>,
    most_bytes: usize,
    places: Arc<FairSemaphore>,
    entries: Mutex<HashMap<Key, Arc<Entry>>>,
    /// By their digests.
    packages: Mutex<HashMap<String, Kept>>,
}

struct Kept {
    package: Weak<Package>,
    /// The one that has asked for it first.
    namespace: Arc<str>,
    weight: usize,
}

#[derive(Default)]
struct Entry {
    state: watch::Sender<State>,
    is_asked_for: Notify,
    subscribers: Mutex<Vec<Weak<Notify>>>,
}

/// The source is kept for as long as one of these is, and one interval more.
pub struct Subscription {
    entry: Arc<Entry>,
    seen: u64,
}

impl Cache {
    pub fn new(fetcher: impl Fetcher, most_bytes: usize) -> Arc<Self> {
        let places = FairSemaphore::new(AT_ONCE, AT_ONCE / 2);
        Arc::new(Self {
            fetcher: Box::new(fetcher),
            most_bytes,
            places,
            entries: Mutex::default(),
            packages: Mutex::default(),
        })
    }

    /// `wake` is notified whenever the source's state has changed.
    pub fn subscribe(self: &Arc<Self>, key: Key, namespace: &Arc<str>, wake: &Arc<Notify>) -> Subscription {
        let start = |key: &Key| {
            tokio::spawn(self.clone().keep(key.clone(), namespace.clone()));
            Arc::default()
        };
        let entry: Arc<Entry> = self.entries.lock().entry(key).or_insert_with_key(start).clone();
        entry.subscribers.lock().push(Arc::downgrade(wake));
        Subscription { entry, seen: 0 }
    }

    async fn keep(self: Arc<Self>, key: Key, namespace: Arc<str>) {
        let Some(entry) = self.entries.lock().get(&key).cloned() else { return };
        let mut retry = FIRST_RETRY;
        loop {
            let began = Instant::now();
            let known = entry.state.borrow().content.clone();
            // A defect that one source brings out must not leave its Environments waiting.
            let attempt = tokio::spawn(self.clone().attempt(key.clone(), namespace.clone(), known));
            let result = attempt.await.unwrap_or_else(|_| Err("fetching it has failed".into()));
            let pause = if result.is_ok() { key.interval } else { retry.min(key.interval) };
            retry = if result.is_ok() { FIRST_RETRY } else { 2 * pause };
            entry.publish(result, began);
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

    async fn attempt(
        self: Arc<Self>,
        key: Key,
        namespace: Arc<str>,
        known: Option<Arc<Content>>,
    ) -> Result<Option<Content>, Error> {
        let _place = self.places.clone().acquire(namespace.clone(), 1).await;
        let marker = known.as_ref().map_or("", |it| &it.marker);
        let fetched = timeout(LONGEST_FETCH, self.fetcher.fetch(&key.origin, &key.trust, marker)).await;
        let Some(content) = fetched.map_err(|_| format!("it takes longer than {LONGEST_FETCH:?}"))?? else {
            return Ok(None);
        };
        let package =
            self.shared(content.package, namespace, known.as_ref().map(|it| &*it.package.digest))?;
        Ok(Some(Content { package, ..content }))
    }

    /// The copy that all use. `replaced` is the digest of the content that it follows.
    fn shared(
        &self,
        package: Arc<Package>,
        namespace: Arc<str>,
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
        let own: usize = others.filter(|kept| kept.namespace == namespace).map(|kept| kept.weight).sum();
        if all + weight > self.most_bytes || own + weight > self.most_bytes / 2 {
            let limit = ByteSize::b(self.most_bytes as u64);
            return Err(format!("there is no room for it in the operator's --source-memory of {limit}, of which a namespace gets half").into());
        }
        packages
            .insert(package.digest.clone(), Kept { package: Arc::downgrade(&package), namespace, weight });
        Ok(package)
    }
}

impl Entry {
    fn publish(&self, result: Result<Option<Content>, Error>, began: Instant) {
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
            state.attempted = Some(began);
        });
        let mut subscribers = self.subscribers.lock();
        subscribers.retain(|wake| wake.strong_count() > 0);
        if has_changed {
            for wake in subscribers.iter().filter_map(Weak::upgrade) {
                wake.notify_one();
            }
        }
    }
}

impl Subscription {
    /// Waits for the first attempt, and for one that has begun `since`, if that is given.
    pub async fn state(&mut self, since: Option<Instant>) -> State {
        let is_fresh = |state: &State| state.attempted.is_some() && state.attempted >= since;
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
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;
    use crate::config::{Address, Blueprint, Fetched, Given};
    use crate::lang::Folder;

    /// Each source has the same module, with as many bytes beside it as its `ref` says.
    struct Counter(Arc<AtomicUsize>);

    #[async_trait::async_trait]
    impl Fetcher for Counter {
        async fn fetch(&self, origin: &Origin, _: &Trust, _: &str) -> Result<Option<Content>, Error> {
            self.0.fetch_add(1, Ordering::Relaxed);
            let Origin::Remote(crate::config::Location::Git { reference, .. }, _) = origin else { panic!() };
            let padding = "x".repeat(reference.as_ref().unwrap().parse()?);
            let folder =
                Folder::from_iter([("main.tf", r#"resource "terraform_data" "a" {}"#), ("more", &padding)]);
            let package = Arc::new(Package::new(folder));
            Ok(Some(Content { package, directory: ".".into(), revision: "1".into(), marker: "1".into() }))
        }
    }

    fn subscribe(cache: &Arc<Cache>, namespace: &str, source: &str) -> Subscription {
        let Address { location, .. } = format!("git::https://example.com/{source}").parse().unwrap();
        let origin = Origin::Remote(location, Default::default());
        let key = Key { origin, trust: Trust::default(), interval: Duration::from_secs(60) };
        cache.subscribe(key, &namespace.into(), &Arc::default())
    }

    #[tokio::test(start_paused = true)]
    async fn a_thousand_environments_share_one_fetch_and_one_parsed_module() {
        let fetches = Arc::<AtomicUsize>::default();
        let cache = Cache::new(Counter(fetches.clone()), 1 << 20);
        let blueprint = Blueprint::parse("{resources: {}, modules: {a: {source: acme/a/null}}}");
        let request = blueprint.requests(&Given::default()).pop_first().unwrap();
        let mut all = Vec::new();
        for n in 0..1000 {
            let mut subscription =
                subscribe(&cache, &format!("team-{n}"), ["a?ref=1", "mirror?ref=1"][n % 2]);
            let package = subscription.state(None).await.content.unwrap().package.clone();
            let fetched = Fetched { package, directory: ".".into(), spellings: Vec::new() };
            let given = Given { sources: Some([(request.clone(), Ok(fetched))].into()), ..Given::default() };
            all.push((subscription, blueprint.tree(&given).unwrap().modules[1].module.clone()));
        }
        assert_eq!(fetches.load(Ordering::Relaxed), 2);
        assert!(all.iter().all(|(_, module)| Arc::ptr_eq(module, &all[0].1)));

        let package = Arc::downgrade(&all[0].0.entry.state.borrow().content.as_ref().unwrap().package);
        drop(all);
        sleep(Duration::from_secs(61)).await;
        assert_eq!(package.strong_count(), 0);
    }

    #[tokio::test(start_paused = true)]
    async fn a_namespace_gets_half_of_the_memory() {
        let cache = Cache::new(Counter(Arc::default()), 100_000);
        let mut kept = Vec::new();
        for (namespace, bytes, fits) in
            [("a", 40_000, true), ("a", 40_001, false), ("b", 40_002, true), ("c", 40_003, false)]
        {
            let mut subscription = subscribe(&cache, namespace, &format!("a?ref={bytes}"));
            let State { content, error, .. } = subscription.state(None).await;
            assert_eq!(content.is_some(), fits, "{namespace} {bytes}");
            assert_eq!(error.is_some_and(|it| it.contains("--source-memory")), !fits);
            kept.push(subscription);
        }
    }
}
