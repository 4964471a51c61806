//! The controller of AllowedSources: it keeps the registry in step with them and their Secrets.
//!
//! A faulty one allows nothing, and its status says why.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::core::Selector;
use tokio::sync::{Notify, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::registry::AllowedSource;
use super::secrets::secret_values;
use super::{Operator, ready};
use crate::api::{self, AllowedSourceSpec, Lenient};
use crate::k8s::cache::Cached;
use crate::k8s::describe;
use crate::k8s::watch::{Listed, events};
use crate::model::SourceGlobs;
use crate::source::{Login, STORE_KEYS, Trust};
use crate::status::conditions::Statement;
use crate::value::Value;

type Object = Lenient<api::AllowedSource>;

/// Returns once the registry holds the AllowedSources that exist.
pub async fn start(operator: Arc<Operator>) -> AbortOnDropHandle<()> {
    let (started, has_started) = oneshot::channel();
    let is_listable = ready::is_listable::<Object>(&operator).await;
    let started = is_listable.then_some(started);
    let keeper = Keeper {
        operator,
        wake: Arc::default(),
        listed: Listed::default(),
        secrets: BTreeMap::new(),
        built: Vec::new(),
    };
    let task = AbortOnDropHandle::new(tokio::spawn(keeper.run(started)));
    _ = has_started.await;
    task
}

struct Keeper {
    operator: Arc<Operator>,
    wake: Arc<Notify>,
    listed: Listed<Object>,
    secrets: BTreeMap<String, Cached<Secret>>,
    /// What the registry's are made from: each spec with its Secret, which is null if there is none.
    built: Vec<(Result<AllowedSourceSpec, String>, Value)>,
}

impl Keeper {
    async fn run(mut self, mut started: Option<oneshot::Sender<()>>) {
        let mut events = events(Api::<Object>::all(self.operator.cluster.watches.clone()));
        let mut is_behind = false;
        loop {
            tokio::select! {
                Some(event) = events.next() => self.listed.follow(event),
                () = self.wake.notified() => {}
                () = tokio::time::sleep(Duration::from_secs(2)), if is_behind => {}
            }
            if self.listed.is_complete() {
                let result = self.rebuild(&mut started).await;
                is_behind = result
                    .inspect_err(|it| {
                        tracing::warn!("can't keep up with the AllowedSources: {}", describe(it))
                    })
                    .is_err();
            }
        }
    }

    async fn rebuild(&mut self, started: &mut Option<oneshot::Sender<()>>) -> Result<(), kube::Error> {
        let Self { operator, wake, listed: Listed { objects, .. }, secrets, built } = self;
        let name_in = |object: &Object| Some(object.spec.as_ref().ok()?.secret_ref.as_ref()?.name.clone());
        let names: BTreeSet<_> = objects.values().filter_map(name_in).collect();
        secrets.retain(|name, _| names.contains(name));
        let mut recipes = Vec::new();
        for object in objects.values() {
            let mut secret = Value::Null;
            if let Some(name) = name_in(object) {
                let api = Api::namespaced(operator.cluster.requests.clone(), &operator.namespace);
                let cached =
                    secrets.entry(name).or_insert_with_key(|name| operator.secrets.track(api, name, wake));
                secret = cached.get().await?.map(secret_values).unwrap_or_default();
            }
            recipes.push((object.spec.clone(), secret));
        }
        let all = recipes.iter().map(|(spec, secret)| allowed(spec.as_ref()?, secret, &operator.namespace));
        let all: Vec<_> = all.collect();
        let faults: Vec<_> = all.iter().map(|it| it.as_ref().err().cloned()).collect();
        if recipes != *built {
            *built = recipes;
            let sources = Arc::new(all.into_iter().flatten().collect());
            operator.registry.send_modify(|registry| registry.sources = sources);
        }
        drop(started.take());
        for (object, fault) in objects.values_mut().zip(faults) {
            let ready = match fault {
                Some(why) => Statement::no("InvalidSpec", format!("It allows nothing, since {why}.")),
                None => Statement::yes("InForce", "Its sources may be fetched."),
            };
            ready::report(operator, &Api::all(operator.cluster.requests.clone()), object, ready).await?;
        }
        Ok(())
    }
}

fn allowed(spec: &AllowedSourceSpec, secret: &Value, namespace: &str) -> Result<AllowedSource, String> {
    let selector = Selector::try_from(spec.namespace_selector.clone());
    let urls = SourceGlobs::new(&spec.urls);
    let trust = match &spec.secret_ref {
        None => Trust::default(),
        Some(_) if !names_one_host(&spec.urls) => {
            return Err("it has a secretRef, and its urls don't all name the one host that the login is for"
                .to_owned());
        }
        Some(it) if secret.is_null() => {
            return Err(format!("there is no Secret {} in namespace {namespace}", it.name));
        }
        Some(it) => trust_in(secret).ok_or_else(|| {
            format!("the Secret {} has no token, no username with a password, no login for a store, and no ca.crt", it.name)
        })?,
    };
    Ok(AllowedSource {
        selector: selector.map_err(|error| format!("its namespaceSelector is invalid: {error}"))?,
        urls: Arc::new(urls.map_err(|error| format!("one of its urls is invalid: {error}"))?),
        trust,
        interval: spec.interval.into(),
        provisioners: spec.provisioners.clone(),
    })
}

fn names_one_host(urls: &[String]) -> bool {
    let hosts = urls.iter().map(|url| {
        url.split_once("://").map_or(&**url, |(_, rest)| rest).split('/').next().unwrap_or_default()
    });
    matches!(&Vec::from_iter(hosts.collect::<BTreeSet<_>>())[..], [host] if !host.contains(['*', '{']))
}

/// Trimmed, since a Secret made from a file ends in a line break.
fn trust_in(secret: &Value) -> Option<Trust> {
    let text = |key: &str| secret.field(key).reveal_text().map(|it| it.trim().to_owned());
    let login =
        text("password").or_else(|| text("token")).map(|secret| Login { user: text("username"), secret });
    let store = STORE_KEYS
        .into_iter()
        .filter_map(|key| Some((key, text(key).filter(|it| !it.is_empty())?)))
        .collect();
    Some(Trust { login, ca: text("ca.crt"), store }).filter(|trust| *trust != Trust::default())
}
