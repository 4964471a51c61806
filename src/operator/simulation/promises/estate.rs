//! What Terraform is in charge of is only read, its work is no drift, and what is to be adopted is not made again.

use std::collections::BTreeSet;

use serde_json::Value as Json;
use tokio::time::Instant;

use super::SETTLING;
use crate::model::ResourceId;
use crate::operator::simulation::world::World;
use crate::testing::cloud::Request;

#[derive(Default)]
pub struct EstateHistory {
    /// The things that may show as drift.
    touched: BTreeSet<String>,
    /// The things that a record has had.
    recorded: BTreeSet<String>,
    applies: Vec<Instant>,
}

impl World {
    pub fn note_change_by_hand(&mut self, thing: &str) {
        self.promises.estate.touched.insert(thing.to_owned());
    }

    /// The operator reads a state three times at most, so it can't keep up with more applies than that in a row.
    pub fn note_terraforms_apply(&mut self) {
        let EstateHistory { applies, touched, .. } = &mut self.promises.estate;
        applies.retain(|at| at.elapsed() < SETTLING);
        applies.push(Instant::now());
        if applies.len() >= 3 {
            touched.extend(self.cloud.things.keys().chain(self.estate.observed.keys()).cloned());
        }
    }

    pub(super) fn note_recorded_things(&mut self) {
        let things = self.promises.record.resources.values().map(|it| it.object.external_id.clone());
        self.promises.estate.recorded.extend(things);
        if self.promises.record.resources.values().any(|it| it.origin.is_some()) {
            self.count("adopted thing is recorded");
        }
    }

    pub(super) fn check_is_not_observed(&mut self, request: &Request) {
        if let Request::Update { id, .. } | Request::Delete { id, .. } = request {
            self.expect(!self.estate.observed.contains_key(id), || {
                format!("{request:?} changes an observed thing")
            });
        }
    }

    /// For a create, with the files that it can have been planned from.
    pub(super) fn check_is_not_to_be_adopted(&mut self, id: &ResourceId, files: &[Json]) {
        let is_due = |file: &Json| {
            let import = file["imports"].as_array().into_iter().flatten().find(|it| it["to"] == **id);
            let thing = import.and_then(|it| it["state"]["secretKeyRef"]["name"].as_str());
            thing.is_some_and(|it| {
                self.cloud.things.contains_key(it) && !self.promises.estate.recorded.contains(it)
            })
        };
        self.expect(!files.iter().all(is_due), || {
            format!("{id} is made, although its thing was to be adopted")
        });
    }

    pub(super) fn check_observed_drift(&mut self, status: &Json) {
        for drifted in status["drift"]["resources"].as_array().into_iter().flatten() {
            let id = drifted["id"].as_str().unwrap_or_default();
            match id.strip_prefix("observe.old.thing.") {
                Some(thing) if drifted["state"] != "unchecked" => {
                    self.count("observed drift is shown");
                    let is_true = self.promises.estate.touched.contains(thing);
                    self.expect(is_true, || format!("Terraform's own work shows as drift: {drifted}"));
                }
                None if id == "observe.old" => self.count("unreadable state is shown"),
                _ => {}
            }
        }
    }

    pub(super) fn check_estate_is_in_sync(&mut self, file: &Json) {
        let is_true = file["observe"].is_null() || self.is_estate_in_sync() && !self.estate.is_unreadable;
        self.expect(is_true, || "it is InSync, and the observed state is not".to_owned());
    }
}
