//! What Terraform has made beside Joomiz: things in the cloud, and states of them in Secrets.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use rand::RngExt;
use rand::seq::IteratorRandom;
use serde_json::{Value as Json, json};

use super::api_server::NAMESPACE;
use super::people::REAL_TEXT;
use super::world::World;
use crate::testing::cloud::Thing;
use crate::value::{Value, value};

/// The state that a file may observe. Each other one has one thing to adopt, and that thing's id as its name.
pub const OBSERVED: &str = "observed";

#[derive(Default)]
pub struct Estate {
    /// The settings of each thing in the observed state.
    pub observed: BTreeMap<String, Value>,
    adoptable: BTreeSet<String>,
    serial: u64,
    /// All states are cut short.
    pub is_unreadable: bool,
}

pub fn location(state: &str) -> Json {
    json!({"secretKeyRef": {"name": state, "key": "tfstate"}})
}

fn settings(size: i64) -> Value {
    value!({"name": REAL_TEXT, "size": size, "zone": "0"})
}

impl World {
    /// Terraform makes, changes or deletes a thing, and writes its state.
    pub fn terraform_applies(&mut self) {
        let settings = settings(self.rng.random_range(1..100));
        let id = self.estate.observed.keys().choose(&mut self.rng).cloned();
        match id.filter(|_| self.estate.observed.len() > 1) {
            None => {
                _ = self
                    .estate
                    .observed
                    .insert(self.cloud.add(Thing { key: None, settings: settings.clone() }), settings)
            }
            Some(id) if self.rng.random() => {
                self.cloud.things.insert(id.clone(), Thing { key: None, settings: settings.clone() });
                self.estate.observed.insert(id, settings);
            }
            Some(id) => {
                self.cloud.things.remove(&id);
                self.estate.observed.remove(&id);
            }
        }
        self.note_terraforms_apply();
        self.write_states();
    }

    /// None if nothing has drifted, and the states can be read.
    pub fn terraform_repairs(&mut self) -> Option<()> {
        if self.is_estate_in_sync() && !self.estate.is_unreadable {
            return None;
        }
        let things = self.estate.observed.iter();
        self.cloud
            .things
            .extend(things.map(|(id, it)| (id.clone(), Thing { key: None, settings: it.clone() })));
        self.estate.is_unreadable = false;
        self.write_states();
        Some(())
    }

    pub fn is_estate_in_sync(&self) -> bool {
        self.estate
            .observed
            .iter()
            .all(|(id, it)| self.cloud.things.get(id).is_some_and(|real| real.settings == *it))
    }

    /// Returns the id of a new thing, which has a state of its own.
    pub fn terraform_hands_over(&mut self) -> String {
        let id = self.cloud.add(Thing { key: None, settings: settings(1) });
        self.estate.adoptable.insert(id.clone());
        self.write_state(&id, &[(id.clone(), settings(1))].into(), 1);
        id
    }

    pub fn write_states(&mut self) {
        self.estate.serial += 1;
        self.write_state(OBSERVED, &self.estate.observed.clone(), self.estate.serial);
        for id in self.estate.adoptable.clone() {
            self.write_state(&id, &[(id.clone(), settings(1))].into(), 1);
        }
    }

    fn write_state(&mut self, name: &str, things: &BTreeMap<String, Value>, serial: u64) {
        let resource = |(id, settings): (&String, &Value)| {
            let mut attributes = settings.reveal_json();
            attributes["id"] = json!(id);
            json!({
                "mode": "managed", "type": "thing", "name": id, "instances": [{"attributes": attributes}],
                "provider": "provider[\"registry.opentofu.org/hashicorp/blind\"]",
            })
        };
        let resources: Json = things.iter().map(resource).collect();
        let mut state =
            json!({"version": 4, "serial": serial, "lineage": name, "resources": resources}).to_string();
        if self.estate.is_unreadable {
            state.pop();
        }
        let data = [("tfstate".to_owned(), ByteString(state.into_bytes()))];
        let metadata = ObjectMeta { name: Some(name.to_owned()), ..ObjectMeta::default() };
        self.api
            .put_secret(NAMESPACE, Secret { metadata, data: Some(data.into()), ..Secret::default() })
            .unwrap();
    }
}
