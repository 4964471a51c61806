//! What an Environment reads from the cluster: its file, and the Secrets, Environments and sources that this names.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::{Api, ResourceExt};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Operator;
use super::links::LinkCache;
use super::policies::PolicyCache;
use super::secrets::secret_values;
use super::sources::{Labels, SourceCache};
use super::states::StateCache;
use super::witness::Witness;
use super::workspaces::OwnDisks;
use crate::allowance::Crowded;
use crate::api::{EnvironmentObject, EnvironmentSpec, KeyRef};
use crate::approval::{Policies, Signatures};
use crate::config::{Blueprint, Diagnostic, Expansion, FILE_NAME, Fetched, Given, Inputs};
use crate::engine::read_state;
use crate::k8s::cache::Cached;
use crate::lang::{Folder, clean};
use crate::model::EnvironmentId;
use crate::provisioner::Workspaces;
use crate::record::Record;
use crate::tfstate::{MOST_MIB, Snapshot, StateLocation};
use crate::value::Value;
use crate::value::text::{hint, mention};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Api(#[from] kube::Error),
    #[error(transparent)]
    Crowded(#[from] Crowded),
}

pub struct InputCache {
    operator: Arc<Operator>,
    id: EnvironmentId,
    wake: Arc<Notify>,
    pub namespace: Cached<Namespace>,
    config_map: Option<Cached<ConfigMap>>,
    secrets: BTreeMap<String, Cached<Secret>>,
    links: LinkCache,
    policies: PolicyCache,
    witness: Witness,
    /// These three are there only while the file needs them, since most Environments of a fleet don't.
    pub sources: Option<Box<SourceCache>>,
    disks: Option<Arc<OwnDisks>>,
    states: Option<Box<StateCache>>,
    /// Imported states that were last asked before this are asked again by the next load.
    states_since: Option<Instant>,
    /// Sources that were last asked before this are asked again by the next load.
    pub sources_since: Option<Instant>,
    /// Parsed again only when its text changes.
    parsed: Option<Blueprint>,
}

impl InputCache {
    pub fn new(operator: &Arc<Operator>, id: &EnvironmentId, wake: &Arc<Notify>) -> Self {
        Self {
            namespace: operator.namespaces.track(
                Api::all(operator.cluster.requests.clone()),
                &id.namespace,
                wake,
            ),
            operator: operator.clone(),
            id: id.clone(),
            wake: wake.clone(),
            config_map: None,
            secrets: BTreeMap::new(),
            links: LinkCache::new(operator, id, wake),
            policies: PolicyCache::default(),
            witness: Witness::default(),
            sources: None,
            disks: None,
            states: None,
            states_since: None,
            sources_since: None,
            parsed: None,
        }
    }

    pub fn has_changed(&self) -> bool {
        self.namespace.has_changed()
            || self.config_map.iter().any(Cached::has_changed)
            || self.secrets.values().any(Cached::has_changed)
            || self.links.has_changed()
            || self.has_other_policies()
            || self.sources.as_ref().is_some_and(|it| it.has_changed())
            || self.states.as_ref().is_some_and(|it| it.has_changed())
    }

    pub fn has_other_rules(&self) -> bool {
        self.sources.as_ref().is_some_and(|it| it.has_other_rules())
            || self.states.as_ref().is_some_and(|it| it.has_other_rules())
            || self.has_other_policies()
    }

    fn has_other_policies(&self) -> bool {
        self.namespace.peek().is_some_and(|it| self.policies.has_changed(&self.operator, it.labels()))
    }

    /// Those that select an Environment which has any of these sets of labels.
    pub async fn policies(&mut self, labels: &[&Labels], record: &Record) -> Result<Policies, kube::Error> {
        let of_the_namespace = self.labels().await?;
        Ok(self.policies.load(&self.operator, &of_the_namespace).for_environment(labels, record))
    }

    /// Asks the API server, since the watch may lag.
    pub async fn reload_policies(&mut self) -> Result<(), kube::Error> {
        self.policies.reload(&self.operator).await
    }

    pub async fn signatures(
        &mut self,
        object: &EnvironmentObject,
        record: &Record,
    ) -> Result<Signatures, kube::Error> {
        self.witness.signatures(&self.operator.cluster.requests, object, record).await
    }

    pub async fn namespace_uid(&mut self) -> Result<String, kube::Error> {
        Ok(self.namespace.get().await?.and_then(ResourceExt::uid).unwrap_or_default())
    }

    /// A parsed file can be many times the size of its text, so it is kept for one reconcile only.
    pub fn drop_parsed_file(&mut self) {
        self.parsed = None;
    }

    /// Makes the next `load` ask the API server, since a watch may lag.
    pub fn invalidate(&mut self) {
        self.namespace.invalidate();
        self.invalidate_file();
        self.links.invalidate();
        self.states.iter_mut().for_each(|it| it.invalidate());
        self.states_since = Some(Instant::now());
        self.secrets.values_mut().for_each(Cached::invalidate);
    }

    pub fn invalidate_file(&mut self) {
        self.config_map.iter_mut().for_each(Cached::invalidate);
    }

    /// Asks the API server whether the file's ConfigMap, if it has one, is as last fetched.
    pub async fn has_the_same_file(&self) -> Result<bool, kube::Error> {
        let Some(cached) = &self.config_map else { return Ok(true) };
        let found = cached.api.get_metadata_opt(cached.name()).await?;
        let known = cached.peek().and_then(|it| it.metadata.resource_version.clone());
        Ok(found.and_then(|it| it.metadata.resource_version) == known)
    }

    pub async fn load(
        &mut self,
        spec: &EnvironmentSpec,
        record: &Record,
    ) -> Result<(Arc<Expansion>, Inputs), Error> {
        if let Some(sources) = &mut self.sources {
            sources.begin();
        }
        let (blueprint, home) = self.blueprint(spec).await?;
        let vars: Value = spec.vars.json().into();
        let folder = if blueprint.reads_files() { self.folder(spec) } else { Folder::default() };
        let file = Arc::new(
            self.expand(
                &blueprint,
                Given { home, ..given(&blueprint, &self.id, vars.clone(), folder, record) },
            )
            .await?,
        );
        self.states_since = self.states_since.max(self.sources_since.take());
        if let Some(sources) = &mut self.sources {
            sources.end();
        }
        if !blueprint.calls_modules()
            && spec.joomiz_yaml_from.as_ref().is_none_or(|it| it.config_map_key_ref.is_some())
        {
            self.sources = None;
        }
        self.secrets.retain(|name, _| file.secrets.contains(name));
        let mut secrets = BTreeMap::new();
        for name in &file.secrets {
            let cached = self.secrets.entry(name.clone()).or_insert_with(|| {
                let api = Api::namespaced(self.operator.cluster.requests.clone(), &self.id.namespace);
                self.operator.secrets.track(api, name, &self.wake)
            });
            secrets.extend(cached.get().await?.map(|secret| (name.clone(), secret_values(secret))));
        }
        let links = self.links.load(spec, &file, &mut self.namespace).await?;
        // An apply has all that it takes from a state, and the next plan loads them anew.
        let imported = file.adoptions.iter().map(|it| &it.state).filter(|_| record.running().is_none());
        let states = self.states(imported.collect()).await?;
        Ok((file, Inputs { environment: self.id.clone(), vars, secrets, links, states }))
    }

    pub async fn states(
        &mut self,
        locations: BTreeSet<&StateLocation>,
    ) -> Result<BTreeMap<StateLocation, Result<Arc<Snapshot>, String>>, Error> {
        let mut states = BTreeMap::new();
        let since = self.states_since.take();
        if locations.is_empty() {
            self.states = None;
            return Ok(states);
        }
        let labels = self.labels().await?;
        let cache = self
            .states
            .get_or_insert_with(|| Box::new(StateCache::new(&self.operator, &self.id.namespace, &self.wake)));
        cache.keep_only(|it| locations.contains(it));
        // They are all in memory while the file is planned.
        let mut room = Snapshot::MOST_MEMORY;
        for location in locations {
            let snapshot = match cache.get(location, &labels, since).await? {
                Ok(bytes) if let Some(left) = room.checked_sub(Snapshot::memory_for(&bytes)) => {
                    room = left;
                    read_state(&bytes).await?.map(Arc::new)
                }
                Ok(_) => {
                    Err(format!("with it, the states that the file imports have more than {MOST_MIB} MiB"))
                }
                Err(why) => Err(why),
            };
            states.insert(location.clone(), snapshot);
        }
        Ok(states)
    }

    /// Those of the namespace.
    pub async fn labels(&mut self) -> Result<Labels, kube::Error> {
        Ok(self.namespace.get().await?.and_then(|it| it.metadata.labels.clone()).unwrap_or_default())
    }

    /// Fetches what its modules need first.
    pub async fn expand(&mut self, blueprint: &Blueprint, mut given: Given) -> Result<Expansion, Error> {
        if blueprint.calls_modules() {
            let (sources, labels) = self.sources().await?;
            sources.complete(blueprint, &mut given, &labels).await?;
        }
        Ok(blueprint.expand_bounded(given).await?)
    }

    /// With the labels of the namespace.
    async fn sources(&mut self) -> Result<(&mut SourceCache, Labels), Error> {
        let labels = self.labels().await?;
        let sources = self.sources.get_or_insert_with(|| {
            let mut sources = SourceCache::new(&self.operator, &self.id.namespace, &self.wake);
            sources.begin();
            Box::new(sources)
        });
        sources.asked_since = self.sources_since;
        Ok((sources, labels))
    }

    pub fn workspaces(&mut self, file: &Expansion, record: &Record) -> Workspaces {
        let has_modules = record.resources.keys().any(|id| id.is_in_a_module())
            || record.running().is_some_and(|(_, it)| !it.workspaces.is_empty());
        if !has_modules && !file.calls_modules() {
            self.disks = None;
            return Workspaces::default();
        }
        self.disks.get_or_insert_with(|| self.operator.disks.of(&self.id)).workspaces(file, record)
    }

    /// The other keys of the file's ConfigMap, as of the last `load`.
    pub fn folder(&self, spec: &EnvironmentSpec) -> Folder {
        let config_map = self.config_map.as_ref().and_then(Cached::peek).zip(spec.config_map());
        config_map.map(|(it, reference)| reference.files_beside(it)).unwrap_or_default()
    }

    /// With the folder that it lies in, if that is fetched.
    async fn blueprint(&mut self, spec: &EnvironmentSpec) -> Result<(Blueprint, Option<Fetched>), Error> {
        let reference = spec.config_map();
        if self.config_map.as_ref().map(Cached::name) != reference.map(|it| it.name.as_str()) {
            self.config_map = None;
        }
        let mut home = None;
        let text = match (reference, &spec.joomiz_yaml_from) {
            (None, None) => Ok(spec.joomiz_yaml.as_deref().unwrap_or_default()),
            (None, Some(from)) => {
                let (sources, labels) = self.sources().await?;
                sources.home(from, &labels).await.and_then(|fetched| text_at(home.insert(fetched)))
            }
            (Some(reference), _) => {
                let cached = self.config_map.get_or_insert_with(|| {
                    let api = Api::namespaced(self.operator.cluster.requests.clone(), &self.id.namespace);
                    self.operator.config_maps.track(api, &reference.name, &self.wake)
                });
                text_in(cached.get().await?, reference, &self.id.namespace)
            }
        };
        let blueprint = match text {
            Ok(text) => {
                let file = match self.parsed.take().filter(|file| file.text() == text) {
                    Some(file) => file,
                    None => Blueprint::parse_bounded(text).await?,
                };
                self.parsed.insert(file).clone()
            }
            Err(message) => Blueprint::refused(Diagnostic::new(message)),
        };
        Ok((blueprint, home))
    }
}

fn text_at(Fetched { package, directory, .. }: &Fetched) -> Result<&str, String> {
    let path = clean(&format!("{directory}/{FILE_NAME}"));
    let missing = || {
        format!(
            "the source has no {}; Terraform code needs one beside it that calls it under `modules`",
            mention(&path)
        )
    };
    str::from_utf8(package.folder.get(&path).ok_or_else(missing)?)
        .map_err(|error| format!("the file must be saved as UTF-8: {error}"))
}

pub fn given(
    blueprint: &Blueprint,
    id: &EnvironmentId,
    vars: Value,
    folder: Folder,
    record: &Record,
) -> Given {
    let steps = record.running().into_iter().flat_map(|(_, approved)| approved.steps.keys());
    let ids = record.resources.keys().chain(record.creating.keys()).chain(steps);
    Given {
        environment: Some(id.clone()),
        vars: Some(vars),
        folder: Some(folder),
        recorded: ids.filter(|id| blueprint.minds(id)).cloned().collect(),
        ..Given::default()
    }
}

fn text_in<'a>(
    config_map: Option<&'a ConfigMap>,
    KeyRef { name, key }: &KeyRef,
    namespace: &str,
) -> Result<&'a str, String> {
    let config_map = config_map
        .ok_or_else(|| format!("there is no ConfigMap {} in namespace {namespace}", mention(name)))?;
    let texts = config_map.data.iter().flatten();
    match texts.clone().find(|(other, _)| *other == key) {
        Some((_, text)) => Ok(text),
        None if config_map.binary_data.as_ref().is_some_and(|data| data.contains_key(key)) => Err(format!(
            "{} in the ConfigMap {} is binary data; save the file as UTF-8",
            mention(key),
            mention(name)
        )),
        None => {
            let hint = hint(key, texts.map(|(key, _)| key.as_str()));
            Err(format!("the ConfigMap {} has no key {}{hint}", mention(name), mention(key)))
        }
    }
}
