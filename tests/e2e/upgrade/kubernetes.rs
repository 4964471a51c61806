//! The backend `kubernetes`. The ConfigMap of `edited1` is `edited1.plain` or `edited1.variant`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::backend::{Backend, Call, Object, Shape};
use crate::support::*;

pub struct ConfigMaps {
    team: Team,
    /// The paths of the objects whose deletion a finalizer holds up.
    held_deletes: Mutex<Vec<String>>,
    /// No create can be made to wait. So once the object of this path exists, saves are refused.
    held_create: Arc<Mutex<Option<String>>>,
    seen_requests: Mutex<usize>,
}

impl ConfigMaps {
    pub fn start(team: &Team) -> Self {
        let held_create = Arc::<Mutex<Option<String>>>::default();
        let held = held_create.clone();
        // The gate lasts until the tests end, and must not keep the servers running.
        let world = Arc::downgrade(&team.world);
        Gate::on_saves(&team.world, move |_| {
            let path = held.lock().unwrap().clone();
            match (path, world.upgrade()) {
                (Some(path), Some(world)) => tokio::task::block_in_place(|| world.get(&path).is_err()),
                _ => true,
            }
        });
        team.world.start_operator();
        let team = team.clone().with_kubernetes();
        Self { team, held_deletes: Mutex::default(), held_create, seen_requests: Mutex::default() }
    }

    fn path(&self, name: &str) -> String {
        self.team.path(&format!("configmaps/{name}.plain"))
    }
}

impl Backend for ConfigMaps {
    const OUTPUT: &str = "metadata.uid";

    fn resource(&self, name: &str, shape: Shape, note: &str) -> Value {
        let suffix = if shape.is_variant { "variant" } else { "plain" };
        let manifest = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": format!("{name}.{suffix}")},
            "data": {"size": shape.size.to_string(), "note": note},
        });
        json!({"type": "kubernetes/object", "settings": manifest})
    }

    fn objects(&self) -> BTreeMap<String, Object> {
        let list = self.team.world.get(&self.team.path("configmaps")).unwrap();
        let mut objects = BTreeMap::new();
        for map in list["items"].as_array().unwrap() {
            let text = |pointer| map.pointer(pointer).unwrap().as_str().unwrap();
            let (name, suffix) = text("/metadata/name").split_once('.').unwrap();
            let object = Object {
                identity: text("/metadata/uid").to_owned(),
                shape: Shape { size: text("/data/size").parse().unwrap(), is_variant: suffix == "variant" },
                note: text("/data/note").to_owned(),
            };
            assert!(objects.insert(name.to_owned(), object).is_none(), "{name} exists twice");
        }
        objects
    }

    fn written(&self) -> BTreeSet<String> {
        let audit = self.team.world.audit();
        let seen = std::mem::replace(&mut *self.seen_requests.lock().unwrap(), audit.len());
        let mut written = BTreeSet::new();
        for request in &audit[seen..] {
            let (verb, uri) = request.split_once(' ').unwrap();
            let is_write = !["get", "list", "watch"].contains(&verb) && !uri.contains("dryRun=All");
            if is_write && let Some((_, rest)) = uri.split_once("/configmaps") {
                written.insert(rest.trim_start_matches('/').split('.').next().unwrap().to_owned());
            }
        }
        written
    }

    fn resize_by_hand(&self, name: &str, size: u64) {
        self.team.world.patch(&self.path(name), &json!({"data": {"size": size.to_string()}}));
    }

    fn delete_by_hand(&self, name: &str) {
        self.team.world.delete(&self.path(name));
    }

    fn hold(&self, calls: &[Call]) {
        for call in calls {
            let path = self.path(call.name());
            match call {
                Call::Create(_) => *self.held_create.lock().unwrap() = Some(path),
                Call::Delete(_) => {
                    self.team.world.patch(&path, &json!({"metadata": {"finalizers": ["example.com/hold"]}}));
                    self.held_deletes.lock().unwrap().push(path);
                }
            }
        }
    }

    fn has_received(&self, call: Call) -> bool {
        let map = self.team.world.get(&self.path(call.name()));
        match call {
            Call::Create(_) => map.is_ok(),
            Call::Delete(_) => map.unwrap()["metadata"]["deletionTimestamp"].is_string(),
        }
    }

    fn let_go(&self) {
        *self.held_create.lock().unwrap() = None;
        for path in self.held_deletes.lock().unwrap().drain(..) {
            self.team.world.patch(&path, &json!({"metadata": {"finalizers": null}}));
        }
    }
}
