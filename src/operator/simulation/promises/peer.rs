//! A plan waits for the Environment that it depends on, and a destroy for those that use its outputs.

use std::time::Duration;

use serde_json::Value as Json;
use tokio::time::Instant;

use super::SETTLING;
use crate::operator::simulation::api_server::{NAMESPACE, PEER};
use crate::operator::simulation::world::World;
use crate::record::{Record, Step};

/// What the peer's status has said, and since when.
#[derive(Default)]
pub struct PeerStatus {
    unready_since: Option<Instant>,
    consumes_since: Option<Instant>,
}

impl World {
    /// Call it whenever the peer or its outputs have changed.
    pub fn follow_peer(&mut self) {
        let peer = &self.api.etcd.peer;
        let status = &peer["status"];
        let is_ready = status["conditions"][0]["status"] == "True"
            && status["observedGeneration"] == peer["metadata"]["generation"];
        let since =
            |earlier: Option<Instant>, holds: bool| holds.then(|| earlier.unwrap_or_else(Instant::now));
        let said = &mut self.promises.peer;
        said.unready_since = since(said.unready_since, !is_ready);
        said.consumes_since = since(said.consumes_since, status["uses"][0]["state"] == "Reading");
        self.disturb();
    }

    pub(super) fn peers_note(&self) -> Json {
        let secret = self.api.etcd.secrets.get(&(Some(NAMESPACE.to_owned()), format!("{PEER}-outputs")));
        let note = secret.and_then(|it| it.data.as_ref()?.get("NOTE"));
        note.map(|it| String::from_utf8_lossy(&it.0).into()).unwrap_or_default()
    }

    pub(super) fn count_waits(&mut self, status: &Json) {
        match status["conditions"][1]["reason"].as_str() {
            Some("AwaitingDependency") => self.count("wait for a dependency"),
            Some("AwaitingConsumers") => self.count("wait for a consumer"),
            _ if status["plan"]["text"].as_str().is_some_and(|it| it.contains("cycle of Environments")) => {
                self.count("cycle of Environments");
            }
            _ => {}
        }
    }

    /// For an apply that began at `began`. A dependency is read afresh, but only a watch tells of consumers.
    pub(super) fn check_peer_allows(
        &mut self,
        began: Instant,
        is_destroy: bool,
        depends: bool,
        record: &Record,
        before: &Record,
    ) {
        let PeerStatus { unready_since, consumes_since } = self.promises.peer;
        let mut steps = record.approved.iter().flat_map(|it| &it.steps);
        if is_destroy {
            let is_used = steps.any(|(_, it)| it.destroys())
                && consumes_since.is_some_and(|since| since + SETTLING < began);
            return self.expect(!is_used, || "a destroy has begun although its outputs are used".to_owned());
        }
        let is_a_repair = steps.all(|(id, step)| match (step.to(), before.resources.get(id)) {
            (Some(to), Some(entry)) => {
                ["name", "size"].iter().all(|it| to.planned.field(it) == entry.intended.config.field(it))
            }
            (to, entry) => to.is_none() && (entry.is_none() || matches!(step, Step::Accept { .. })),
        });
        let is_unready = unready_since.is_some_and(|since| since + Duration::from_secs(1) < began);
        self.expect(!depends || !is_unready || is_a_repair, || {
            "a plan has begun before its dependency was Ready".to_owned()
        });
    }
}
