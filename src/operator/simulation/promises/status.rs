//! What a status says is true.

use serde_json::Value as Json;
use tokio::time::Instant;

use crate::operator::simulation::file::{FLAT, PEERS_NOTE};
use crate::operator::simulation::world::World;

impl World {
    pub(super) fn check_status(&mut self) {
        let Some(object) = self.api.etcd.environment.clone() else { return };
        let (status, plan) = (&object["status"], &object["status"]["plan"]);
        self.log(format!(
            "status: {} {} {} last: {}",
            status["phase"], plan["id"], plan["summary"], status["lastApply"]["result"]
        ));
        if let Some(error) = plan["errors"][0]["message"].as_str() {
            self.log(format!("  {error}"));
        }
        self.count_waits(status);
        self.count_barriers(status);
        self.check_observed_drift(status);
        if let Some(id) = plan["id"].as_str() {
            let earlier = self.promises.approvals.shown.insert(id.to_owned(), plan.clone());
            let is_same = earlier.is_none_or(|earlier| actions(&earlier) == actions(plan));
            self.expect(is_same, || format!("{id} has stood for two plans"));
        }
        if plan["errors"][0]["message"].as_str().is_some_and(|it| it.contains("allowance")) {
            self.count("refused past its allowance");
        }
        self.expect(!actions(plan).iter().any(|(id, _)| *id == "z7"), || {
            "a bloated file was planned".to_owned()
        });
        if status["unreadSince"].is_string() {
            self.count("overdue refresh is shown");
            return self
                .expect(status["phase"] != "InSync", || "it is InSync, and has not been read".to_owned());
        }
        let is_fresh =
            ["InSync", "ChangesPending", "Drifted", "Incomplete"].iter().any(|it| status["phase"] == *it);
        if !is_fresh || self.promises.is_restore_pending() {
            return;
        }
        if plan["omitted"].as_array().into_iter().flatten().any(|it| it["state"] == "deferred") {
            self.count("deferred change");
            if plan["text"].as_str().is_some_and(|text| text.contains("known only after an apply")) {
                self.count("deferred instances");
            }
            let has_way_on = !actions(plan).is_empty() || plan["held"].is_array();
            self.expect(has_way_on, || format!("a change is deferred for ever: {}", plan["text"]));
        }
        self.check_open_creates_are_shown(&object);
        self.check_plan_is_empty_after_an_apply(status);
        if status["phase"] == "InSync" && self.was_settled_at(Instant::now()) {
            self.check_reality_is_the_file();
        }
    }

    fn check_open_creates_are_shown(&mut self, object: &Json) {
        let plan = &object["status"]["plan"];
        let is_uncertain =
            self.promises.record.creating.values().any(|open| open.intended.provisioner == "blind");
        let answers_it = |change: &Json| change["action"] == "forget" || change["imports"].is_string();
        if is_uncertain && !plan["changes"].as_array().into_iter().flatten().any(answers_it) {
            self.count("uncertain create is shown");
            let is_shown = plan["text"].as_str().is_some_and(|text| text.contains("is uncertain"));
            self.expect(is_shown, || format!("an uncertain create is not shown in: {}", plan["text"]));
        }
    }

    /// Some plans say that another follows: those that leave something out, lift a protection, import what has to be
    /// replaced, or keep an old object.
    fn check_plan_is_empty_after_an_apply(&mut self, status: &Json) {
        let record = &self.promises.record;
        let Some(apply) = record.applies.first().filter(|_| status["lastApply"]["result"] == "Succeeded")
        else {
            return;
        };
        let approvals = &self.promises.approvals;
        let was_whole = approvals
            .shown
            .get(&*apply.plan)
            .is_some_and(|plan| plan["incomplete"] == false && plan["omitted"].is_null());
        let text = approvals.shown.get(&*apply.plan).and_then(|plan| plan["text"].as_str());
        let has_sequel = text.is_some_and(|it| it.contains("the next plan replaces it"))
            || apply.summary.contains("unprotect")
            || !record.creating.is_empty();
        let is_undisturbed = self.was_settled_at(approvals.begun[&apply.id].at);
        if was_whole && !has_sequel && is_undisturbed {
            self.count("empty plan after an apply");
            self.expect(actions(&status["plan"]).is_empty(), || {
                format!("a plan is left after an apply: {}", status["plan"]["text"])
            });
        }
    }

    pub(super) fn check_reality_is_the_file(&mut self) {
        self.count("InSync is true");
        let text = self.api.etcd.environment.as_ref().and_then(|it| it["spec"]["joomizYaml"].as_str());
        let file: Json = serde_json::from_str(text.unwrap_or("null")).unwrap();
        self.check_estate_is_in_sync(&file);
        let record = &self.promises.record;
        let is_as_written = |(id, resource): (&String, &Json)| {
            let thing = record
                .resources
                .get(&**id)
                .and_then(|entry| self.cloud.things.get(&entry.object.external_id));
            let real = thing.map(|thing| thing.settings.reveal_json()).unwrap_or_default();
            let written = &resource["settings"];
            let used = resource["uses"].as_str();
            let is_linked = used.is_none_or(|used| {
                record.resources.get(used).is_some_and(|it| real["note"] == it.object.external_id)
            });
            real["name"] == written["name"]
                && real["size"] == written["size"]
                && real["zone"] == *written["zone"].to_string()
                && is_linked
                && (written["note"] != PEERS_NOTE || real["note"] == self.peers_note())
        };
        let resources = file[FLAT].as_object().cloned().unwrap_or_default();
        let has_its_outputs = file["outputs"]
            .as_object()
            .into_iter()
            .flatten()
            .all(|(name, _)| record.outputs.contains_key(name));
        // No record is stored before the first apply, so a file with nothing but outputs has none.
        let is_true = (has_its_outputs || !record.has_begun())
            && resources.len() == record.resources.len()
            && resources.iter().all(is_as_written);
        let things = format!("{:?}", self.cloud.things);
        self.expect(is_true, || format!("it is InSync with {things} for {file}"));
    }
}

fn actions(plan: &Json) -> Vec<(&Json, &Json)> {
    plan["changes"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|change| (&change["id"], &change["action"]))
        .collect()
}
