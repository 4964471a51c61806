//! The Terraform states that one Environment reads, as far as its namespace may.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Operator;
use super::registry::{AllowedSource, access};
use super::sources::Labels;
use crate::k8s::cache::Cached;
use crate::source::{Key, Origin, STATE_FILE, State, Subscription};
use crate::tfstate::{SECRET_PART, StateLocation, StateUrl};
use crate::value::text::{hint, mention};

const MOST_PARTS: usize = 16;

/// Its bytes, or why there are none.
pub type Fetched = Result<Arc<[u8]>, String>;

pub struct StateCache {
    operator: Arc<Operator>,
    namespace: Arc<str>,
    wake: Arc<Notify>,
    urls: BTreeMap<StateLocation, (Key, Subscription)>,
    secrets: BTreeMap<StateLocation, InSecrets>,
    /// The AllowedSources that it has last gone by.
    rules: Arc<Vec<AllowedSource>>,
}

#[derive(Default)]
struct InSecrets {
    /// They are kept without their data.
    parts: Vec<Cached<Secret>>,
    fetched: Option<Fetched>,
}

impl InSecrets {
    fn has_changed(&self) -> bool {
        self.parts.iter().any(Cached::has_changed)
    }
}

impl StateCache {
    pub fn new(operator: &Arc<Operator>, namespace: &Arc<str>, wake: &Arc<Notify>) -> Self {
        Self {
            operator: operator.clone(),
            namespace: namespace.clone(),
            wake: wake.clone(),
            urls: BTreeMap::new(),
            secrets: BTreeMap::new(),
            rules: operator.registry.borrow().sources.clone(),
        }
    }

    pub fn has_changed(&self) -> bool {
        self.urls.values().any(|(_, it)| it.has_changed())
            || self.secrets.values().any(InSecrets::has_changed)
            || self.has_other_rules()
    }

    pub fn has_other_rules(&self) -> bool {
        !Arc::ptr_eq(&self.rules, &self.operator.registry.borrow().sources)
    }

    /// Makes the next `get` ask the API server for a Secret, since a watch may lag.
    pub fn invalidate(&mut self) {
        self.secrets.values_mut().for_each(|it| it.fetched = None);
    }

    /// Call it before the states are got again.
    pub fn keep_only(&mut self, is_wanted: impl Fn(&StateLocation) -> bool) {
        self.rules = self.operator.registry.borrow().sources.clone();
        self.urls.retain(|it, _| is_wanted(it));
        self.secrets.retain(|it, _| is_wanted(it));
    }

    /// A URL is asked again unless that has happened `since`.
    pub async fn get(
        &mut self,
        location: &StateLocation,
        labels: &Labels,
        since: Option<Instant>,
    ) -> Result<Fetched, kube::Error> {
        match location {
            StateLocation::Url(url) => Ok(self.download(location, url, labels, since).await),
            StateLocation::Secret { name, key } => {
                let known = self.secrets.get(location).filter(|it| !it.has_changed());
                if let Some(fetched) = known.and_then(|it| it.fetched.clone()) {
                    return Ok(fetched);
                }
                let mut parts = Vec::new();
                let fetched = self.read_parts(name, key, &mut parts).await?;
                self.secrets.insert(location.clone(), InSecrets { parts, fetched: Some(fetched.clone()) });
                Ok(fetched)
            }
        }
    }

    async fn download(
        &mut self,
        location: &StateLocation,
        url: &StateUrl,
        labels: &Labels,
        since: Option<Instant>,
    ) -> Fetched {
        let earlier = self.urls.remove(location);
        let refusal = || format!("no AllowedSource lets namespace {} use it", self.namespace);
        let (trust, interval) = access(&self.rules, labels, url.as_str()).ok_or_else(refusal)?;
        let key = Key { origin: Origin::State(url.clone()), trust, interval };
        let subscribe =
            || (key.clone(), self.operator.sources.subscribe(key.clone(), &self.namespace, &self.wake));
        let followed = earlier.filter(|(earlier, _)| *earlier == key).unwrap_or_else(subscribe);
        let (_, subscription) = self.urls.entry(location.clone()).or_insert(followed);
        // An earlier copy would show Terraform's later work as drift.
        match self.operator.stop.run_until_cancelled(subscription.state(since)).await {
            Some(State { error: Some(why), .. }) => Err(why),
            state => {
                let content = state.and_then(|it| it.content?.package.folder.content(STATE_FILE).cloned());
                content.ok_or_else(|| "the operator is stopping".to_owned())
            }
        }
    }

    async fn read_parts(
        &self,
        name: &str,
        key: &str,
        parts: &mut Vec<Cached<Secret>>,
    ) -> Result<Fetched, kube::Error> {
        let api = Api::namespaced(self.operator.cluster.requests.clone(), &self.namespace);
        let mut bytes = Vec::new();
        while parts.len() < MOST_PARTS {
            let is_first = parts.is_empty();
            let name = if is_first { name.to_owned() } else { format!("{name}-part-{}", parts.len()) };
            let mut cached = self.operator.secrets.track(api.clone(), &name, &self.wake);
            cached.get().await?;
            let data = cached.peek_mut().map(|secret| secret.data.take().unwrap_or_default());
            parts.push(cached);
            match data.as_ref().map(|data| (data.get(key), data)) {
                Some((Some(part), _)) => {
                    bytes.extend_from_slice(&part.0);
                    if part.0.len() < SECRET_PART {
                        return Ok(Ok(bytes.into()));
                    }
                }
                _ if !is_first => return Ok(Ok(bytes.into())),
                None => {
                    return Ok(Err(format!(
                        "there is no Secret {} in namespace {}",
                        mention(&name),
                        self.namespace
                    )));
                }
                Some((None, data)) => {
                    return Ok(Err(format!(
                        "the Secret has no key {}{}",
                        mention(key),
                        hint(key, data.keys().map(String::as_str))
                    )));
                }
            }
        }
        Ok(Err(format!("it takes more than the limit of {MOST_PARTS} Secrets")))
    }
}
