//! The backend `terraform`, with the provider `restapi`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use ::http::Method;
use serde_json::{Value, json};

use super::backend::{Backend, Call, Object, Shape};
use crate::support::*;

pub struct RestObjects {
    rest: Rest,
    seen_writes: Mutex<usize>,
}

impl RestObjects {
    pub fn start(team: &Team) -> Self {
        let rest = Rest::with_stale_reads();
        team.clone().with_provider(rest.provider());
        Self { rest, seen_writes: Mutex::default() }
    }
}

impl Backend for RestObjects {
    const OUTPUT: &str = "id";
    const FINDS_INTERRUPTED_CREATES: bool = false;
    const KEEPS_SIZE_AND_NOTE_TOGETHER: bool = true;

    fn resource(&self, name: &str, shape: Shape, note: &str) -> Value {
        let data = json!({"id": name, "size": shape.size, "variant": shape.is_variant, "note": note});
        let settings = json!({"path": "/things", "data": data.to_string(), "force_new": ["variant"]});
        json!({"type": "terraform/restapi_object", "settings": settings})
    }

    fn objects(&self) -> BTreeMap<String, Object> {
        let things = self.rest.things();
        assert!(things.made_twice.is_empty(), "made twice: {:?}", things.made_twice);
        let mut objects = BTreeMap::new();
        for (name, thing) in &things.objects {
            let create = things.writes.iter().rposition(|(method, id)| method == Method::POST && id == name);
            let object = Object {
                identity: format!("made by write {}", create.unwrap()),
                shape: Shape { size: thing["size"].as_u64().unwrap(), is_variant: thing["variant"] == true },
                note: thing["note"].as_str().unwrap().to_owned(),
            };
            objects.insert(name.clone(), object);
        }
        objects
    }

    fn written(&self) -> BTreeSet<String> {
        let writes = &self.rest.things().writes;
        let seen = std::mem::replace(&mut *self.seen_writes.lock().unwrap(), writes.len());
        writes[seen..].iter().map(|(_, id)| id.clone()).collect()
    }

    fn resize_by_hand(&self, name: &str, size: u64) {
        self.rest.things().objects.get_mut(name).unwrap()["size"] = json!(size);
    }

    fn delete_by_hand(&self, name: &str) {
        self.rest.things().objects.remove(name).unwrap();
    }

    fn hold(&self, calls: &[Call]) {
        self.rest.things().held = calls.iter().map(|call| call.name().to_owned()).collect();
    }

    fn has_received(&self, call: Call) -> bool {
        let exists = self.rest.things().objects.contains_key(call.name());
        exists == matches!(call, Call::Create(_))
    }

    fn let_go(&self) {
        self.hold(&[]);
    }
}
