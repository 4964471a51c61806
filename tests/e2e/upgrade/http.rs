//! The backend `http`, by itself or under a catalog type.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::backend::{Backend, Call, Object, Shape};
use crate::support::*;

pub struct Queues {
    mock: Mock,
    is_catalog: bool,
    /// The resource of each change that was asked for. The mock's own log leaves out needless ones.
    written: Arc<Mutex<BTreeSet<String>>>,
    /// The key of each resource's newest create.
    keys: Arc<Mutex<BTreeMap<String, String>>>,
}

impl Queues {
    pub fn raw(team: &Team) -> Self {
        let queues = Self::start(false);
        team.clone().with_mock(&queues.mock);
        queues
    }

    pub fn in_catalog(team: &Team) -> Self {
        let queues = Self::start(true);
        let queue = json!({
            "base": "queue",
            "settings": {
                "capacity": {"type": "integer", "to": "size"},
                "place": {"type": "string", "to": "region", "values": {"home": "eu", "abroad": "us"}},
                "label": {"type": "string", "to": "note"},
            },
            "fixed": {"retention": 3},
            "initial": {"tags": {"name": "${{ resource.uniqueName }}", "token": "${{ generated.password }}"}},
            "outputs": {"url": "url", "token": "tags.token"},
        });
        let spec =
            json!({"category": "small", "http": {"url": queues.mock.url}, "catalog": {"queue": queue}});
        assert_eq!(team.provisioner("catalog", spec), "The backend answers.");
        queues
    }

    fn start(is_catalog: bool) -> Self {
        let queues = Self { mock: Mock::start(), is_catalog, written: Arc::default(), keys: Arc::default() };
        queues.hold(&[]);
        queues
    }
}

impl Backend for Queues {
    const OUTPUT: &str = "url";

    fn resource(&self, _: &str, shape: Shape, note: &str) -> Value {
        if self.is_catalog {
            let place = if shape.is_variant { "abroad" } else { "home" };
            json!({"type": "small/queue", "settings": {"capacity": shape.size, "place": place, "label": note}})
        } else {
            let region = if shape.is_variant { "us" } else { "eu" };
            json!({"type": "mock/queue", "settings": {"size": shape.size, "region": region, "note": note}})
        }
    }

    fn objects(&self) -> BTreeMap<String, Object> {
        let mut objects = BTreeMap::new();
        for name in self.mock.resources() {
            let settings = self.mock.settings(&name);
            let object = Object {
                identity: self.keys.lock().unwrap()[&name].clone(),
                shape: Shape {
                    size: settings["size"].as_u64().unwrap(),
                    is_variant: settings["region"] == "us",
                },
                note: settings["note"].as_str().unwrap().to_owned(),
            };
            assert!(objects.insert(name.clone(), object).is_none(), "{name} exists twice");
        }
        objects
    }

    fn written(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.written.lock().unwrap())
    }

    fn resize_by_hand(&self, name: &str, size: u64) {
        self.mock.change_by_hand(name, |settings| settings["size"] = json!(size));
    }

    fn delete_by_hand(&self, name: &str) {
        self.mock.delete_by_hand(name);
    }

    fn hold(&self, calls: &[Call]) {
        let held: Vec<_> = calls.iter().map(|call| call.name()).collect();
        let written = self.written.clone();
        let keys = self.keys.clone();
        self.mock.inject(move |request, body| {
            let (action, name) = request.split_once(' ')?;
            if action == "create" {
                keys.lock().unwrap().insert(name.to_owned(), body["key"].to_string());
            }
            written.lock().unwrap().insert(name.to_owned());
            held.contains(&name).then_some(Fault::HangAfter)
        });
    }

    fn has_received(&self, call: Call) -> bool {
        let exists = self.mock.resources().iter().any(|name| name == call.name());
        exists == matches!(call, Call::Create(_))
    }

    fn let_go(&self) {
        self.hold(&[]);
    }
}
