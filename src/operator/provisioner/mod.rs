//! The controller of Provisioners: it keeps a working backend for each, in step with its spec and its Secrets.
//!
//! A backend is built anew only when one of those changes, and a faulty Provisioner stops no other.

mod factory;
mod health;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::core::Selector;
use kube::{Api, ResourceExt};
use tokio::sync::{Notify, oneshot};
use tokio_util::task::AbortOnDropHandle;

use self::factory::{Factory, secret_names};
use super::Operator;
use super::secrets::secret_values;
use crate::api::{self, Lenient, globs};
use crate::backends::terraform::Package;
use crate::k8s::cache::Cached;
use crate::k8s::describe;
use crate::k8s::watch::{Listed, events};
use crate::model::lenient_version;
use crate::provisioner::{Budget, Limits, ProviderVersion, Provisioner};
use crate::value::Value;

type ProvisionerObject = Lenient<api::Provisioner>;

/// Returns once the registry holds the Provisioners that exist.
pub async fn start(operator: Arc<Operator>) -> AbortOnDropHandle<()> {
    let (started, has_started) = oneshot::channel();
    let keeper = Keeper {
        operator,
        wake: Arc::default(),
        listed: Listed::default(),
        secrets: BTreeMap::new(),
        built: BTreeMap::new(),
    };
    let task = AbortOnDropHandle::new(tokio::spawn(keeper.run(started)));
    _ = has_started.await;
    task
}

struct Keeper {
    operator: Arc<Operator>,
    wake: Arc<Notify>,
    listed: Listed<ProvisionerObject>,
    secrets: BTreeMap<String, Cached<Secret>>,
    built: BTreeMap<String, Built>,
}

struct Built {
    recipe: Recipe,
    provisioner: Arc<Provisioner>,
    selector: Option<Selector>,
    _health: AbortOnDropHandle<()>,
}

/// All that a backend is made from. While it stays the same, so do the backend's connections.
#[derive(PartialEq)]
struct Recipe {
    uid: Option<String>,
    generation: Option<i64>,
    /// By name; null for one that doesn't exist.
    secrets: BTreeMap<String, Value>,
}

impl Keeper {
    async fn run(mut self, started: oneshot::Sender<()>) {
        let mut events = events(Api::<ProvisionerObject>::all(self.operator.cluster.watches.clone()));
        let mut started = Some(started);
        let mut is_behind = false;
        loop {
            tokio::select! {
                Some(event) = events.next() => self.listed.follow(event),
                () = self.wake.notified() => {}
                () = tokio::time::sleep(Duration::from_secs(2)), if is_behind => {}
            }
            if self.listed.is_complete() {
                let result = self.rebuild().await;
                is_behind = result
                    .inspect_err(|e| tracing::warn!("can't read a Provisioner's Secret: {}", describe(e)))
                    .is_err();
                if !is_behind && let Some(started) = started.take() {
                    _ = started.send(());
                }
            }
        }
    }

    async fn rebuild(&mut self) -> Result<(), kube::Error> {
        let mut recipes = BTreeMap::new();
        for (name, object) in &self.listed.objects {
            let mut secrets = BTreeMap::new();
            for name in &object.spec.as_ref().map(secret_names).unwrap_or_default() {
                let cached = self.secrets.entry(name.clone()).or_insert_with(|| {
                    let api =
                        Api::namespaced(self.operator.cluster.requests.clone(), &self.operator.namespace);
                    self.operator.secrets.track(api, name, &self.wake)
                });
                secrets.insert(name.clone(), cached.get().await?.map(secret_values).unwrap_or_default());
            }
            recipes
                .insert(name, Recipe { uid: object.uid(), generation: object.metadata.generation, secrets });
        }
        self.secrets.retain(|name, _| recipes.values().any(|recipe| recipe.secrets.contains_key(name)));
        if recipes
            .iter()
            .map(|(name, it)| (*name, it))
            .eq(self.built.iter().map(|(name, it)| (name, &it.recipe)))
        {
            return Ok(());
        }
        let mut earlier = std::mem::take(&mut self.built);
        for (name, recipe) in recipes {
            let built = match earlier.remove(name) {
                Some(built) if built.recipe == recipe => built,
                earlier => self.build(&self.listed.objects[name], recipe, earlier),
            };
            self.built.insert(name.clone(), built);
        }
        for name in earlier.keys() {
            self.operator.metrics.remove_provisioner(name);
        }
        let all = self.built.values().map(|built| (built.provisioner.clone(), built.selector.clone()));
        self.operator.registry.send_modify(|registry| registry.provisioners = all.collect());
        Ok(())
    }

    fn build(&self, object: &ProvisionerObject, recipe: Recipe, earlier: Option<Built>) -> Built {
        let spec = object.spec.as_ref().map_err(Clone::clone);
        let limits = limits(&spec.clone().map(|spec| spec.limits.clone()).unwrap_or_default());
        let selector = spec.clone().and_then(|spec| {
            Selector::try_from(spec.namespace_selector.clone())
                .map_err(|e| format!("its namespaceSelector is invalid: {e}"))
        });
        let types = spec.clone().and_then(|spec| {
            globs(&[&spec.types[..], &spec.catalog.keys().cloned().collect::<Vec<_>>()].concat())
        });
        let stateless_types = spec.clone().and_then(|spec| globs(&spec.stateless_types));
        let data_types = spec.clone().and_then(|spec| globs(&spec.data_types));
        let factory =
            Factory { operator: &self.operator, secrets: &recipe.secrets, credentials: Default::default() };
        let fault = [&types, &stateless_types, &data_types].into_iter().find_map(|it| it.as_ref().err());
        let backend = match selector.as_ref().err().or(fault) {
            Some(fault) => Err(fault.clone()),
            None => spec.clone().and_then(|spec| factory.backend(spec, limits)),
        };
        // A rotated Secret must not double the limits while calls with the old one still run.
        let budget = earlier.map(|it| it.provisioner.budget.clone()).filter(|budget| budget.limits == limits);
        let provisioner = Arc::new(Provisioner {
            name: object.name_any(),
            allows_import: spec.as_ref().is_ok_and(|spec| spec.allow_import),
            data_types: data_types.unwrap_or_default(),
            provider: spec.as_ref().ok().and_then(|spec| provider_of(spec.terraform.as_ref()?)),
            category: spec.map(|spec| spec.category.clone()).unwrap_or_default(),
            types: types.unwrap_or_default(),
            stateless_types: stateless_types.unwrap_or_default(),
            budget: budget
                .unwrap_or_else(|| Budget::new(limits, self.operator.metrics.observer(&object.name_any()))),
            credentials: factory.credentials.into_inner(),
            backend,
        });
        let health =
            tokio::spawn(health::keep_reporting(self.operator.clone(), object.clone(), provisioner.clone()));
        Built { recipe, provisioner, selector: selector.ok(), _health: AbortOnDropHandle::new(health) }
    }
}

fn provider_of(spec: &api::TerraformBackend) -> Option<ProviderVersion> {
    let package = Package::new(&spec.source, &spec.version, &[]).ok()?;
    Some(ProviderVersion {
        source: package.source(),
        version: lenient_version(&package.version).map(|(it, _)| it),
    })
}

fn limits(spec: &api::Limits) -> Limits {
    Limits {
        concurrency: usize::try_from(spec.concurrency).unwrap_or(1).max(1),
        requests_per_second: u32::try_from(spec.requests_per_second).unwrap_or(1).max(1),
        read_timeout: spec.read_timeout.into(),
        apply_timeout: spec.apply_timeout.into(),
    }
}
