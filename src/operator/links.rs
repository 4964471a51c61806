//! What one Environment reads of others: its producers' outputs, its dependencies' readiness, and its consumers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use globset::GlobSet;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::core::{Selector, SelectorExt};
use kube::{Api, ResourceExt};
use tokio::sync::Notify;

use super::Operator;
use super::peers::{Listener, Peer, Topic};
use super::secrets::shared_outputs;
use crate::api::{EnvironmentObject, EnvironmentSpec, Share, globs};
use crate::config::{Awaited, File, Links, Shared};
use crate::k8s::cache::Cached;
use crate::model::EnvironmentId;
use crate::value::Value;
use crate::value::text::printable;

pub struct LinkCache {
    operator: Arc<Operator>,
    id: EnvironmentId,
    wake: Arc<Notify>,
    listener: Listener,
    /// The outputs Secret of each producer that admits this Environment.
    outputs: BTreeMap<EnvironmentId, Cached<Secret>>,
    /// The API server is asked about other Environments, until the watch is seen to agree with it.
    is_in_doubt: bool,
}

fn terms(share: &Share) -> Result<(Selector, GlobSet), String> {
    let selector = Selector::try_from(share.namespace_selector.clone()).map_err(|error| error.to_string())?;
    Ok((selector, globs(&share.outputs)?))
}

impl LinkCache {
    pub fn new(operator: &Arc<Operator>, id: &EnvironmentId, wake: &Arc<Notify>) -> Self {
        Self {
            listener: operator.peers.listener(wake),
            operator: operator.clone(),
            id: id.clone(),
            wake: wake.clone(),
            outputs: BTreeMap::new(),
            is_in_doubt: false,
        }
    }

    pub fn has_changed(&self) -> bool {
        self.listener.has_news() || self.outputs.values().any(Cached::has_changed)
    }

    pub fn invalidate(&mut self) {
        self.is_in_doubt = true;
        self.outputs.values_mut().for_each(Cached::invalidate);
    }

    pub async fn load(
        &mut self,
        spec: &EnvironmentSpec,
        file: &File,
        namespace: &mut Cached<Namespace>,
    ) -> Result<Links, kube::Error> {
        self.listener = self.operator.peers.listener(&self.wake);
        let mut lags = false;
        let mut links = Links::default();
        for producer in file.environments.values().flatten() {
            let shared = self.outputs_of(producer, namespace, &mut lags).await?;
            links.producers.insert(producer.clone(), shared);
        }
        links.unmet_dependency = self.unmet_dependency(spec, file, &mut lags).await?;
        self.is_in_doubt = lags;

        let admitting = links.producers.iter().filter(|(_, it)| **it != Err(Awaited::NotShared));
        let mut predecessors: BTreeSet<_> = admitting.map(|(id, _)| id.clone()).collect();
        self.outputs.retain(|id, _| predecessors.contains(id));
        predecessors.extend(spec.depends_on.iter().map(|it| it.id(&self.id.namespace)));
        if let Some(cycle) = self.listener.cycle(&self.id, predecessors) {
            let members: Vec<_> = cycle.iter().map(ToString::to_string).collect();
            links.errors.push(format!(
                "cycle of Environments, by outputs or spec.dependsOn: {}",
                members.join(" -> ")
            ));
        }
        if let Some(Err(why)) = spec.share.as_deref().map(terms) {
            links.errors.push(format!("spec.share is invalid: {}", printable(&why)));
        }
        links.consumers = self.listener.consumers(&self.id);
        // A suspended consumer would never say that it has lost its access, so a producer can't wait for that.
        links
            .consumers
            .retain(|it| it.id != self.id && (spec.share.is_some() || it.id.namespace == self.id.namespace));
        Ok(links)
    }

    async fn peer(&mut self, id: &EnvironmentId, topic: Topic, lags: &mut bool) -> Result<Peer, kube::Error> {
        let watched = self.listener.peer(id, topic);
        if !self.is_in_doubt {
            return Ok(watched);
        }
        let api = Api::<EnvironmentObject>::namespaced(self.operator.cluster.requests.clone(), &id.namespace);
        let fresh = api.get_opt(&id.name).await?.as_ref().map(Peer::of).unwrap_or_default();
        *lags |= fresh != watched;
        Ok(fresh)
    }

    async fn outputs_of(
        &mut self,
        producer: &EnvironmentId,
        own: &mut Cached<Namespace>,
        lags: &mut bool,
    ) -> Result<Result<Shared, Awaited>, kube::Error> {
        let mut shared_names = None;
        if producer.namespace != self.id.namespace {
            let share = self.peer(producer, Topic::Share, lags).await?.share;
            match (share.as_deref().map(terms), own.get().await?) {
                (Some(Ok((selector, names))), Some(own)) if selector.matches(own.labels()) => {
                    shared_names = Some(names)
                }
                _ => return Ok(Err(Awaited::NotShared)),
            }
        }
        let cached = self.outputs.entry(producer.clone()).or_insert_with(|| {
            let api = Api::namespaced(self.operator.cluster.requests.clone(), &producer.namespace);
            self.operator.secrets.track(api, &producer.outputs_secret(), &self.wake)
        });
        let is_shared = |name: &str| shared_names.as_ref().is_none_or(|names| names.is_match(name));
        Ok(cached
            .get()
            .await?
            .and_then(|secret| shared_outputs(secret, is_shared))
            .ok_or(Awaited::NotApplied))
    }

    async fn unmet_dependency(
        &mut self,
        spec: &EnvironmentSpec,
        file: &File,
        lags: &mut bool,
    ) -> Result<Option<String>, kube::Error> {
        for dependency in &spec.depends_on {
            let id = dependency.id(&self.id.namespace);
            let ready_on = self.peer(&id, Topic::Readiness, lags).await?.ready_on;
            let is_met =
                ready_on.is_some_and(|it| !dependency.same_file || it == file.revision(&Value::Null));
            if !is_met {
                let file = if dependency.same_file { " on the same file" } else { "" };
                return Ok(Some(format!("The plan waits until the Environment {id} is Ready{file}.")));
            }
        }
        Ok(None)
    }
}
