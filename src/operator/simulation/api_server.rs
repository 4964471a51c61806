//! As much of an API server as the reconcilers of one Environment and its peer use.

use std::collections::BTreeMap;

use http::Method;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde_json::{Value as Json, json};
use tokio::sync::mpsc::UnboundedSender;

use crate::api::history::{OF_OPEN_DRIFT, SUBJECT};
use crate::k8s::cache::Version;
use crate::k8s::watch::Address;
use crate::model::ambient;
use crate::status::history::time;

pub const NAMESPACE: &str = "shop";
pub const NAME: &str = "test";
pub const PEER: &str = "peer";
/// The names of the Secrets with previewed plans begin so.
pub const PREVIEWED: &str = "previewed";
pub const OPERATOR_NAMESPACE: &str = "joomiz-system";

/// What a backup holds.
#[derive(Clone, Default)]
pub struct Etcd {
    pub environment: Option<Json>,
    /// A second Environment, which has no resources and is never deleted.
    pub peer: Json,
    pub secrets: BTreeMap<Address, Secret>,
    /// The spec of the one ApplyPolicy, or null.
    pub policy: Json,
    pub history: BTreeMap<String, Json>,
    revision: u64,
}

pub enum Event {
    /// As JSON. None if it is gone.
    Environment(Option<Vec<u8>>),
    Peer(Vec<u8>),
    Secret(Address, Version),
    /// All of them, as a list.
    Policies(Vec<u8>),
}

pub struct ApiServer {
    pub etcd: Etcd,
    pub started: Timestamp,
    pub watch: Option<UnboundedSender<Event>>,
    /// Counts the operator's writes, but for those about the peer.
    pub writes: u64,
    /// Counts the requests that are on their way.
    pub in_flight: u64,
    environment_bytes: Option<Vec<u8>>,
    uids: u64,
}

/// The body, or else the status code.
pub type Answer = Result<Vec<u8>, u16>;

fn body(object: &impl serde::Serialize) -> Answer {
    Ok(serde_json::to_vec(object).unwrap())
}

impl ApiServer {
    pub fn new() -> Self {
        let started = ambient::now() - jiff::SignedDuration::from_hours(1);
        Self {
            etcd: Etcd::default(),
            started,
            watch: None,
            writes: 0,
            in_flight: 0,
            environment_bytes: None,
            uids: 0,
        }
    }

    fn next_version(&mut self) -> String {
        self.etcd.revision += 1;
        self.etcd.revision.to_string()
    }

    fn next_uid(&mut self) -> String {
        self.uids += 1;
        format!("uid-{}", self.uids)
    }

    fn send(&self, event: impl FnOnce() -> Event) {
        if let Some(watch) = &self.watch {
            _ = watch.send(event());
        }
    }

    pub fn environment(&self) -> Option<Vec<u8>> {
        self.environment_bytes.clone()
    }

    fn set_environment(&mut self, object: Option<Json>) {
        self.environment_bytes = object.as_ref().map(|it| serde_json::to_vec(it).unwrap());
        self.etcd.environment = object;
        self.send(|| Event::Environment(self.environment()));
    }

    pub fn peer(&self) -> Vec<u8> {
        serde_json::to_vec(&self.etcd.peer).unwrap()
    }

    /// `part` is `spec` or `status`.
    pub fn set_peer(&mut self, part: &str, value: Json) {
        let generation =
            self.etcd.peer["metadata"]["generation"].as_u64().unwrap_or(0) + u64::from(part == "spec");
        self.etcd.peer["metadata"] = json!({
            "name": PEER, "namespace": NAMESPACE, "uid": PEER, "generation": generation, "resourceVersion": self.next_version(),
        });
        self.etcd.peer[part] = value;
        self.send(|| Event::Peer(self.peer()));
    }

    pub fn policies(&self) -> Vec<u8> {
        let policy = json!({"metadata": {"name": "policy"}, "spec": self.etcd.policy});
        let items = Vec::from_iter(self.etcd.policy.is_object().then_some(policy));
        serde_json::to_vec(&json!({"metadata": {}, "items": items})).unwrap()
    }

    pub fn set_policy(&mut self, spec: Json) {
        self.etcd.policy = spec;
        self.send(|| Event::Policies(self.policies()));
    }

    pub fn head(&self) -> Option<&Secret> {
        self.etcd
            .secrets
            .values()
            .find(|it| it.data.as_ref().is_some_and(|data| data.contains_key("manifest")))
    }

    pub fn create_environment(&mut self, spec: Json) {
        let metadata = json!({
            "name": NAME, "namespace": NAMESPACE, "uid": self.next_uid(), "generation": 1,
            "creationTimestamp": time(ambient::now()), "annotations": {},
        });
        let status = json!({"observedGeneration": -1, "phase": "Pending"});
        self.etcd.environment = Some(json!({"metadata": metadata, "spec": spec, "status": status}));
        self.edit_environment(|_| {});
    }

    /// A deleted Environment goes with its last finalizer.
    pub fn edit_environment(&mut self, edit: impl FnOnce(&mut Json)) -> Option<Vec<u8>> {
        let mut object = self.etcd.environment.take()?;
        let version = |it: &Json| (it["spec"].clone(), it["metadata"]["deletionTimestamp"].clone());
        let before = version(&object);
        edit(&mut object);
        if version(&object) != before {
            object["metadata"]["generation"] = json!(object["metadata"]["generation"].as_u64().unwrap() + 1);
        }
        object["metadata"]["resourceVersion"] = self.next_version().into();
        if object["metadata"]["deletionTimestamp"].is_null()
            || object["metadata"]["finalizers"][0].is_string()
        {
            self.set_environment(Some(object));
            return self.environment();
        }
        self.set_environment(None);
        body(&object).ok()
    }

    pub fn put_secret(&mut self, namespace: &str, mut secret: Secret) -> Answer {
        let address = (Some(namespace.to_owned()), secret.name_any());
        let uid = self.etcd.secrets.get(&address).and_then(ResourceExt::uid);
        secret.metadata.uid = Some(uid.unwrap_or_else(|| self.next_uid()));
        secret.metadata.resource_version = Some(self.next_version());
        self.send(|| Event::Secret(address.clone(), secret.resource_version()));
        let answer = body(&secret);
        self.etcd.secrets.insert(address, secret);
        answer
    }

    /// The API server starts anew, and the watches list all again.
    pub fn restore(&mut self, backup: Etcd) {
        let before = std::mem::replace(&mut self.etcd, backup);
        self.started = ambient::now();
        for address in before.secrets.keys().chain(self.etcd.secrets.keys()) {
            self.send(|| {
                Event::Secret(
                    address.clone(),
                    self.etcd.secrets.get(address).and_then(ResourceExt::resource_version),
                )
            });
        }
        self.set_environment(self.etcd.environment.clone());
        self.send(|| Event::Peer(self.peer()));
        self.send(|| Event::Policies(self.policies()));
    }

    pub fn serve(&mut self, method: &Method, uri: &http::Uri, request: &[u8]) -> Answer {
        let path = uri.path();
        let query = uri.query().unwrap_or_default();
        // The chart's admission policy is in force, and people keep to it.
        if query.contains("dryRun") {
            return Err(403);
        }
        self.writes += u64::from(method != Method::GET && !path.contains(PEER));
        let parts: Vec<_> = path.split('/').skip_while(|part| *part != "namespaces").skip(1).collect();
        match (method.as_str(), &parts[..]) {
            ("GET", []) if path == "/metrics/slis" => body(&()),
            ("GET", []) if path.ends_with("/applypolicies") => Ok(self.policies()),
            ("GET", [_, "historyentries"]) => {
                let is_open = |entry: &&Json| entry["metadata"]["labels"][SUBJECT] == OF_OPEN_DRIFT;
                body(
                    &json!({"metadata": {}, "items": Vec::from_iter(self.etcd.history.values().filter(is_open))}),
                )
            }
            ("PATCH", [_, "historyentries", name]) => {
                self.etcd.history.insert((*name).to_owned(), serde_json::from_slice(request).unwrap());
                Ok(request.to_vec())
            }
            ("GET", [namespace, "secrets"]) => {
                let is_wanted = |((its, name), _): &(&Address, _)| {
                    its.as_deref() == Some(namespace)
                        && name.starts_with(PREVIEWED) == query.contains(PREVIEWED)
                };
                let items = self
                    .etcd
                    .secrets
                    .iter()
                    .filter(is_wanted)
                    .map(|(_, it)| json!({"metadata": it.metadata}));
                body(&json!({"metadata": {}, "items": Vec::from_iter(items)}))
            }
            ("GET", [name]) => {
                body(&json!({"metadata": {"name": name, "uid": "namespace", "resourceVersion": "1"}}))
            }
            ("POST", [_, "events"]) => Ok(request.to_vec()),
            (_, [namespace, "secrets", name @ ..]) => {
                self.serve_secret(method, namespace, name.first().copied(), request)
            }
            ("GET", [_, "environments", PEER]) => Ok(self.peer()),
            ("PATCH", [_, "environments", PEER, "status"]) => {
                self.set_peer("status", serde_json::from_slice::<Json>(request).unwrap()[1]["value"].take());
                Ok(self.peer())
            }
            ("GET", [_, "environments", _]) => self.environment().ok_or(404),
            ("PATCH", [_, "environments", _, status @ ..]) => {
                self.patch_environment(!status.is_empty(), serde_json::from_slice(request).unwrap())
            }
            _ => panic!("the operator has sent {method} {path}"),
        }
    }

    fn patch_environment(&mut self, is_status: bool, mut patch: Json) -> Answer {
        let metadata = &self.etcd.environment.as_ref().ok_or(404_u16)?["metadata"];
        if is_status {
            if patch[0]["value"] != metadata["uid"] {
                return Err(422);
            }
            return self.edit_environment(|object| object["status"] = patch[1]["value"].take()).ok_or(404);
        }
        let version = &patch["metadata"]["resourceVersion"];
        let finalizers = &patch["metadata"]["finalizers"];
        let only_finalizers = json!({"metadata": {"resourceVersion": version, "finalizers": finalizers}});
        assert_eq!(patch, only_finalizers, "the operator writes only the status and its finalizer");
        if *version != metadata["resourceVersion"] {
            return Err(409);
        }
        self.edit_environment(|object| object["metadata"]["finalizers"] = finalizers.clone()).ok_or(404)
    }

    fn serve_secret(
        &mut self,
        method: &Method,
        namespace: &str,
        name: Option<&str>,
        request: &[u8],
    ) -> Answer {
        let address = |name: &str| (Some(namespace.to_owned()), name.to_owned());
        let sent = || serde_json::from_slice::<Secret>(request).unwrap();
        let Some(name) = name else {
            let secret = sent();
            let is_taken = self.etcd.secrets.contains_key(&address(&secret.name_any()));
            return if is_taken { Err(409) } else { self.put_secret(namespace, secret) };
        };
        let stored = self.etcd.secrets.get(&address(name)).ok_or(404_u16)?;
        match *method {
            Method::GET => body(stored),
            Method::DELETE => {
                let answer = body(stored);
                self.etcd.secrets.remove(&address(name));
                self.send(|| Event::Secret(address(name), None));
                answer
            }
            _ => {
                let secret = sent();
                let is_current =
                    (secret.uid(), secret.resource_version()) == (stored.uid(), stored.resource_version());
                if is_current { self.put_secret(namespace, secret) } else { Err(409) }
            }
        }
    }
}
