//! The sources that one Environment uses, as far as its namespace may.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Operator;
use super::registry::{AllowedSource, access};
use crate::allowance::{self, Crowded};
use crate::api::FileSource;
use crate::api::status::UsedSource;
use crate::config::{Address, Blueprint, Fetched, Given, Location, Request, Sources};
use crate::lang::{Folder, clean};
use crate::source::{Content, Key, Origin, State, Subscription};
use crate::value::text::{mention, shortened};

const MOST_SOURCES: usize = 100;
/// Asking costs one request to the API server.
const INTERVAL_OF_FLUX: Duration = Duration::from_secs(15);

pub type Labels = BTreeMap<String, String>;

pub struct SourceCache {
    operator: Arc<Operator>,
    namespace: Arc<str>,
    wake: Arc<Notify>,
    subscriptions: HashMap<Key, Subscription>,
    /// Those of the load before, until the next one has ended.
    earlier: HashMap<Key, Subscription>,
    last: HashMap<Origin, Arc<Content>>,
    /// The AllowedSources that the last load has gone by.
    rules: Arc<Vec<AllowedSource>>,
    /// Sources that were last asked before this are asked again.
    pub asked_since: Option<Instant>,
    pub used: Vec<UsedSource>,
}

/// What is to be fetched, and which directory of it is meant.
struct Wanted {
    key: Result<Key, String>,
    name: String,
    directory: String,
    address: Option<Arc<str>>,
}

impl SourceCache {
    pub fn new(operator: &Arc<Operator>, namespace: &Arc<str>, wake: &Arc<Notify>) -> Self {
        Self {
            operator: operator.clone(),
            namespace: namespace.clone(),
            wake: wake.clone(),
            subscriptions: HashMap::new(),
            earlier: HashMap::new(),
            last: HashMap::new(),
            rules: Arc::default(),
            asked_since: None,
            used: Vec::new(),
        }
    }

    pub fn has_changed(&self) -> bool {
        self.subscriptions.values().any(Subscription::has_changed) || self.has_other_rules()
    }

    pub fn has_other_rules(&self) -> bool {
        !Arc::ptr_eq(&self.rules, &self.operator.registry.borrow().sources)
    }

    /// Call it before each load of the file.
    pub fn begin(&mut self) {
        self.rules = self.operator.registry.borrow().sources.clone();
        self.earlier.extend(self.subscriptions.drain());
        self.used.clear();
    }

    pub fn end(&mut self) {
        self.earlier = HashMap::new();
        self.last.retain(|origin, _| self.subscriptions.keys().any(|key| key.origin == *origin));
    }

    /// The folder that has the Environment's file.
    pub async fn home(&mut self, from: &FileSource, labels: &Labels) -> Result<Fetched, String> {
        let path = from.path.as_deref().unwrap_or_default();
        let within = |directory: &str| {
            let directory = clean(&format!("{directory}/{path}"));
            if directory.split('/').next() == Some("..") {
                Err("path leads out of the source".to_owned())
            } else {
                Ok(directory)
            }
        };
        let wanted = match (&from.source_ref, from.url.as_deref().unwrap_or_default().parse::<Address>()) {
            (Some(source), _) => {
                let origin = Origin::Flux(self.namespace.clone(), source.clone());
                Wanted {
                    key: Ok(Key { origin, trust: Default::default(), interval: INTERVAL_OF_FLUX }),
                    name: format!("{:?}/{}", source.kind, source.name),
                    directory: within(".")?,
                    address: None,
                }
            }
            (None, address) => {
                let address = address.map_err(|why| format!("joomizYamlFrom.url is invalid: {why}"))?;
                let address = Address { directory: within(&address.directory)?, ..address };
                self.wanted(&Request { address, versions: Default::default() }, labels)
            }
        };
        self.fetch(vec![wanted]).await.remove(0)
    }

    /// Gives `given` all that the file's modules call for, nested ones too.
    pub async fn complete(
        &mut self,
        blueprint: &Blueprint,
        given: &mut Given,
        labels: &Labels,
    ) -> Result<(), Crowded> {
        given.sources = Some(Sources::new());
        // Past the allowance, expanding the file says so.
        while blueprint.calls_modules()
            && let Ok(requests) = allowance::bounded(async || blueprint.requests(given)).await?
        {
            let sources = given.sources.get_or_insert_default();
            let mut new: Vec<_> = requests.into_iter().filter(|it| !sources.contains_key(it)).collect();
            if new.is_empty() {
                break;
            }
            for request in new.split_off(new.len().min(MOST_SOURCES.saturating_sub(sources.len()))) {
                sources.insert(request, Err(format!("a file may use up to {MOST_SOURCES} sources")));
            }
            let wanted = new.iter().map(|request| self.wanted(request, labels)).collect();
            sources.extend(new.into_iter().zip(self.fetch(wanted).await));
        }
        Ok(())
    }

    fn wanted(&self, Request { address, versions }: &Request, labels: &Labels) -> Wanted {
        let mut address = address.clone();
        if let Location::Registry { host: host @ None, .. } = &mut address.location {
            host.clone_from(&self.operator.module_registry);
        }
        let name = address.to_string();
        let key = match access(&self.rules, labels, &name) {
            _ if matches!(address.location, Location::Registry { host: None, .. }) => {
                Err("this source names no host, and the operator has no --module-registry".to_owned())
            }
            None => Err(format!("no AllowedSource lets namespace {} use {}", self.namespace, mention(&name))),
            Some((trust, interval)) => Ok(Key {
                origin: Origin::Remote(address.location.clone(), versions.clone()),
                trust,
                interval,
            }),
        };
        Wanted { key, address: Some(name.as_str().into()), name, directory: address.directory }
    }

    async fn fetch(&mut self, wanted: Vec<Wanted>) -> Vec<Result<Fetched, String>> {
        let keys: Vec<_> = wanted.iter().flat_map(|it| &it.key).collect();
        for key in &keys {
            self.subscriptions.entry((*key).clone()).or_insert_with(|| {
                let subscribe =
                    || self.operator.sources.subscribe((*key).clone(), &self.namespace, &self.wake);
                self.earlier.remove(key).unwrap_or_else(subscribe)
            });
        }
        let since = self.asked_since;
        let asked = self.subscriptions.iter_mut().filter(|(key, _)| keys.contains(key));
        let states = join_all(asked.map(async |(key, it)| (key.clone(), it.state(since).await)));
        let states: HashMap<_, _> =
            self.operator.stop.run_until_cancelled(states).await.into_iter().flatten().collect();
        let found = wanted.into_iter().map(|Wanted { key, name, directory, address }| {
            let key = key?;
            let State { content, error, .. } = states.get(&key).cloned().unwrap_or_default();
            // Another login or interval makes another subscription, which may have had nothing yet.
            let content = content.or_else(|| self.last.get(&key.origin).cloned());
            self.last.extend(content.clone().map(|it| (key.origin, it)));
            let source = shortened(&name, 300).into_owned();
            self.used.push(UsedSource {
                source,
                revision: content.as_ref().map(|it| it.revision.clone()),
                message: error.clone(),
            });
            let content =
                content.ok_or_else(|| format!("{name} can't be fetched: {}", error.unwrap_or_default()))?;
            let directory = clean(&format!("{}/{directory}", content.directory));
            let directory = lone_match(&content.package.folder, &directory).unwrap_or(directory);
            Ok(Fetched { package: content.package.clone(), directory, address })
        });
        found.collect()
    }

    /// For the plan, which is made from what a source had last.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.used.iter().filter_map(|UsedSource { source, revision, message }| {
            let (revision, message) = revision.as_ref().zip(message.as_ref())?;
            Some(format!("{source} can't be fetched just now, so this is planned with {revision}: {message}"))
        })
    }

    pub fn status(&self) -> Vec<UsedSource> {
        const MOST_SHOWN: usize = 20;
        let mut shown = self.used.clone();
        shown.sort_by_key(|it| it.message.is_none());
        shown.dedup();
        shown.truncate(MOST_SHOWN);
        shown
    }
}

/// An archive often has all its files in one directory, for which a source's own may start with `*`.
fn lone_match(folder: &Folder, directory: &str) -> Option<String> {
    let rest = directory.strip_prefix('*').filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
    let mut tops = folder.paths().filter_map(|path| Some(path.split_once('/')?.0));
    let top = tops.next()?;
    tops.all(|other| other == top).then(|| format!("{top}{rest}"))
}
