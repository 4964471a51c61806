//! Watches over the objects that were read, so that drift shows at once.
//!
//! There is one watch of metadata for each service account, kind and namespace, with that account's
//! rights. Where it is refused, or there are too many, the Environment's interval still finds the drift. Jobs are
//! watched whole, since their time to live may remove them before any read sees how they ended.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::StreamExt;
use kube::core::{
    ApiResource, DynamicObject, DynamicResourceScope, GroupVersionKind, ObjectMeta, PartialObjectMeta,
};
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, Config, Resource, ResourceExt};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use super::address::Location;
use super::api::user;
use super::job::Outcome;
use crate::model::digest;
use crate::provisioner::Caller;

const RETRY: Duration = Duration::from_secs(5);
const RETRY_WHEN_REFUSED: Duration = Duration::from_secs(300);
/// Each watch has a connection of its own.
const MOST_WATCHES: usize = 500;
const MOST_FOR_A_NAMESPACE: usize = 50;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Collection {
    /// The namespace of the service account.
    tenant: Arc<str>,
    user: String,
    resource: ApiResource,
    namespace: Option<String>,
}

/// By the object's name.
type Followers = Arc<Mutex<HashMap<String, Follower>>>;

#[derive(Default)]
struct Follower {
    alarms: Vec<Weak<Notify>>,
    /// The fingerprint of the version that the watch last saw.
    fingerprint: Option<String>,
    /// The UID of the Job that the watch last saw go, and how it stood then.
    ended_job: Option<(String, Outcome)>,
}

impl Follower {
    fn ring(&self) {
        for alarm in self.alarms.iter().filter_map(Weak::upgrade) {
            alarm.notify_one();
        }
    }
}

pub struct Watches {
    config: Config,
    running: Mutex<HashMap<Collection, (Followers, AbortOnDropHandle<()>)>>,
}

impl Watches {
    pub fn new(config: Config) -> Self {
        Self { config, running: Mutex::default() }
    }

    /// Call before reading the object, so that no change falls between the two.
    pub fn follow(&self, caller: &Caller, location: &Location) {
        if !location.resource.verbs.iter().any(|verb| verb == "watch") {
            return;
        }
        let mut running = self.running.lock();
        let collection = collection(caller, location);
        if !running.contains_key(&collection) && !has_room(running.keys(), &collection) {
            return;
        }
        let (followers, _) = running.entry(collection).or_insert_with_key(|collection| {
            let followers = Followers::default();
            (
                followers.clone(),
                AbortOnDropHandle::new(tokio::spawn(watch(
                    self.config.clone(),
                    collection.clone(),
                    followers,
                ))),
            )
        });
        let mut followers = followers.lock();
        let alarms = &mut followers.entry(location.name.clone()).or_default().alarms;
        if !alarms.iter().any(|alarm| alarm.ptr_eq(&caller.alarm)) {
            alarms.push(caller.alarm.clone());
        }
    }

    pub fn unfollow(&self, caller: &Caller, location: &Location) {
        if let Some((followers, _)) = self.running.lock().get(&collection(caller, location)) {
            followers.lock().remove(&location.name);
        }
    }

    pub fn end_of_job(&self, caller: &Caller, location: &Location, uid: &str) -> Option<Outcome> {
        let running = self.running.lock();
        let followers = running.get(&collection(caller, location))?.0.lock();
        let (ended, outcome) = followers.get(&location.name)?.ended_job.as_ref()?;
        if ended == uid { Some(*outcome) } else { None }
    }

    /// Ends the watches whose Environments or objects are gone.
    pub fn prune(&self) {
        self.running.lock().retain(|_, (followers, _)| {
            let mut followers = followers.lock();
            for follower in followers.values_mut() {
                follower.alarms.retain(|alarm| alarm.strong_count() > 0);
            }
            followers.retain(|_, follower| !follower.alarms.is_empty());
            !followers.is_empty()
        });
    }
}

fn has_room<'a>(running: impl ExactSizeIterator<Item = &'a Collection>, new: &Collection) -> bool {
    running.len() < MOST_WATCHES
        && running.filter(|it| it.tenant == new.tenant).count() < MOST_FOR_A_NAMESPACE
}

fn collection(caller: &Caller, location: &Location) -> Collection {
    let (group, version) = location.api_version.split_once('/').unwrap_or(("", &location.api_version));
    let kind = GroupVersionKind::gvk(group, version, &location.resource.kind);
    let resource = ApiResource::from_gvk_with_plural(&kind, &location.resource.name);
    let tenant = caller.environment.namespace.clone();
    Collection { tenant, user: user(caller), resource, namespace: location.namespace.clone() }
}

/// Stays the same when only the status changes, for kinds that count generations.
fn fingerprint(metadata: &ObjectMeta) -> String {
    let version = if metadata.generation.is_some() { None } else { metadata.resource_version.as_ref() };
    digest(&(&metadata.uid, metadata.generation, version, &metadata.labels, &metadata.annotations))
}

async fn watch(mut config: Config, collection: Collection, followers: Followers) {
    config.auth_info.impersonate = Some(collection.user.clone());
    let Ok(client) = Client::try_from(config) else { return };
    if (&*collection.resource.group, &*collection.resource.kind) == ("batch", "Job") {
        watch_as(client, &collection, &followers, |job: &DynamicObject| Some(Outcome::of(&job.data))).await;
    } else {
        watch_as(client, &collection, &followers, |_: &PartialObjectMeta<DynamicObject>| None).await;
    }
}

async fn watch_as<K>(
    client: Client,
    Collection { resource, namespace, .. }: &Collection,
    followers: &Followers,
    outcome: impl Fn(&K) -> Option<Outcome>,
) where
    K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>,
    K: Clone + Debug + DeserializeOwned + Send + 'static,
{
    let api: Api<K> = match namespace {
        Some(namespace) => Api::namespaced_with(client, namespace, resource),
        None => Api::all_with(client, resource),
    };
    let mut events = watcher(api, watcher::Config::default()).boxed();
    while let Some(event) = events.next().await {
        let (object, fingerprint) = match event {
            Ok(Event::Init) => continue,
            // Anything may have happened while there was no watch.
            Ok(Event::InitDone) => {
                for follower in followers.lock().values() {
                    follower.ring();
                }
                continue;
            }
            Ok(Event::InitApply(object) | Event::Apply(object)) => {
                let fingerprint =
                    digest(&(fingerprint(object.meta()), outcome(&object) == Some(Outcome::Failed)));
                (object, Some(fingerprint))
            }
            Ok(Event::Delete(object)) => (object, None),
            Err(error) => {
                let is_refused = matches!(&error,
                    watcher::Error::InitialListFailed(kube::Error::Api(status)) | watcher::Error::WatchStartFailed(kube::Error::Api(status))
                    if matches!(status.code, 403 | 405));
                tokio::time::sleep(if is_refused { RETRY_WHEN_REFUSED } else { RETRY }).await;
                continue;
            }
        };
        let is_deleted = fingerprint.is_none();
        if let Some(follower) = followers.lock().get_mut(&object.name_any())
            && (is_deleted || follower.fingerprint != fingerprint)
        {
            follower.fingerprint = fingerprint;
            if is_deleted {
                follower.ended_job = object.uid().zip(outcome(&object));
            }
            follower.ring();
        }
    }
}
