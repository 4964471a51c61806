//! No apply passes a policy, and the history has every one.

use serde_json::{Value as Json, json};

use super::approval::{Said, approved_id};
use crate::api::history::{OF_OPEN_DRIFT, SUBJECT};
use crate::api::{APPROVED_BY, HOLD, HOLD_NOTES, OVERRIDE};
use crate::model::ambient;
use crate::operator::simulation::team::DENIED;
use crate::operator::simulation::world::World;
use crate::record::{Apply, Record};
use crate::testing::cloud::Request;

impl Said {
    fn names(&self, key: &str, apply: &Apply) -> Option<&str> {
        let (id, names) = self.annotation(key).split_once(':')?;
        Some(names).filter(|_| [&*apply.plan, approved_id(apply)].contains(&id))
    }

    pub(super) fn policy_lets_start(&self, apply: &Apply, destroys: bool) -> bool {
        let is_in_a_window = self.policy["windows"].is_null() || apply.started.as_second() % 120 < 60;
        let is_in_time =
            self.policy["freeze"].is_null() && is_in_a_window || self.names(OVERRIDE, apply).is_some();
        let needs_two = self.policy["rules"].is_array() && destroys;
        let has_two = self.names(APPROVED_BY, apply) == Some("alice,bob") && apply.unasked.is_none();
        // An unasked destroy is a matter of the deletion policies.
        let is_mode_allowed =
            self.policy["approvalModes"].is_null() || apply.unasked.is_none() || self.is_deleted();
        apply.plan.is_refresh_only() || is_in_time && is_mode_allowed && (has_two || !needs_two)
    }

    pub(super) fn has_a_lapsed_hold(&self) -> bool {
        let notes: Json = serde_json::from_str(self.annotation(HOLD_NOTES)).unwrap_or_default();
        notes[self.annotation(HOLD)]["until"]
            .as_str()
            .is_some_and(|until| until.parse::<jiff::Timestamp>().unwrap() <= ambient::now())
    }
}

impl World {
    pub fn note_preview(&mut self, status: Json) {
        let Some(id) = status["approval"]["id"].as_str() else { return };
        self.log(format!("preview: {id} {}", status["plan"]["summary"]));
        self.promises.approvals.previewed.insert(id.to_owned(), status["plan"].clone());
        self.pull_request.id = Some(id.to_owned());
    }

    pub(super) fn was_overridden(&self, apply: &Apply) -> bool {
        self.promises.approvals.said.iter().any(|said| said.names(OVERRIDE, apply).is_some())
    }

    pub(super) fn count_consent(&mut self, apply: &Apply, record: &Record) {
        let has_open_rules = record.approved.as_ref().is_some_and(|it| !it.open_rules.is_empty());
        let counted = [
            (apply.consent.preview.is_some(), "apply by a Preview's id"),
            (apply.consent.approvers.len() == 2, "apply by two approvers"),
            (apply.consent.overridden.is_some(), "apply under an override"),
            (has_open_rules, "apply with an undecided rule"),
        ];
        counted.into_iter().filter(|(holds, _)| *holds).for_each(|(_, name)| self.count(name));
    }

    pub(super) fn count_barriers(&mut self, status: &Json) {
        let name = match status["policy"]["barrier"].as_str() {
            Some("Frozen") if status["lastApply"]["result"] == "Running" => "apply paused by a freeze",
            Some("AwaitingWindow") => "wait for a window",
            Some("AwaitingApprovers") => "wait for approvers",
            Some("Denied") => "plan denied",
            _ if status["approval"]["message"]
                .as_str()
                .is_some_and(|it| it.contains("is not the one that v-")) =>
            {
                "Preview's id rejected"
            }
            _ => return,
        };
        self.count(name);
    }

    pub(super) fn check_rules_hold(&mut self, request: &Request, apply: &Apply) {
        if self.promises.approvals.begun[&apply.id].has_rules && !matches!(request, Request::Delete { .. }) {
            let settings = request.settings().reveal_json();
            let is_denied = settings["size"] == DENIED
                || settings["note"].as_str().is_some_and(|it| it.ends_with(&DENIED.to_string()));
            self.expect(!is_denied, || format!("{request:?} was sent although a rule denies it"));
        }
    }

    /// For an Environment that is in sync. A restore takes entries back.
    pub(super) fn check_history_is_whole(&mut self) {
        if self.tally.contains_key("restore") {
            return;
        }
        let entries: Vec<_> = self.api.etcd.history.values().cloned().collect();
        for apply in self.promises.record.applies.clone() {
            let is_its = |it: &Json| {
                it["id"] == *apply.id
                    && it["result"] == format!("{:?}", apply.verdict)
                    && it["approvers"] == json!(apply.consent)["approvers"]
                    && it["planText"].is_string()
            };
            self.expect(entries.iter().any(|it| is_its(&it["spec"]["apply"])), || {
                format!("the history lacks {}", apply.id)
            });
        }
        let open = entries.iter().find(|it| it["metadata"]["labels"][SUBJECT] == OF_OPEN_DRIFT);
        self.expect(open.is_none(), || format!("drift stays open in the history: {open:?}"));
        self.count("history is whole");
    }
}
