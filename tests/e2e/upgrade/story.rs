//! What the release leaves behind, and what has to hold once this build has taken over.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::backend::{Backend, Call, Object, Shape};
use crate::support::*;

#[derive(Clone, Copy, PartialEq)]
pub enum Stop {
    Term,
    Kill,
}

pub fn take_over<B: Backend>(start: fn(&Team) -> B, stop: Stop) {
    let team = Team::within(World::released(), "shop");
    team.put_secret("app", json!({"key": SECRET}));
    let story = Story { backend: start(&team), team, stop };

    story.leave_plans_waiting();
    story.leave_an_apply_suspended();
    let apply_ids = story.stop_in_the_middle_of_applies();
    let left = story.backend.objects();
    let at_rest = AT_REST.map(|name| Facts::of(&story.team.existing(name)));
    story.backend.written();

    upgrade(&story.team.world);
    story.running_applies_finish(&apply_ids);
    for (name, facts) in AT_REST.into_iter().zip(at_rest) {
        // The status is still the released operator's until the new one has refreshed.
        let environment = story.team.existing(name);
        environment.refresh();
        assert_eq!(Facts::of(&environment), facts, "{name}");
    }
    story.only_the_rest_of_the_applies_was_written(&left);
    if story.create_is_uncertain() {
        story.a_person_settles_the_uncertain_create();
    }
    story.the_suspended_apply_goes_on(&apply_ids);
    story.old_ids_are_approved();
}

pub fn upgrade(world: &World) {
    let released = world.binary();
    world.upgrade();
    assert_ne!(world.binary(), released);
    let release = world.helm(&["status", "joomiz", "-n", "joomiz-system", "-o", "json"]).ok();
    assert_eq!(serde_json::from_str::<Value>(&release).unwrap()["version"], 2);
}

/// The Environments in which no apply runs at the upgrade.
const AT_REST: [&str; 5] = ["synced", "drifted", "accepted", "edited", "doomed"];

/// What users and their programs may have read from an Environment, and rely on.
#[derive(Debug, PartialEq)]
struct Facts {
    phase: Value,
    plan_id: Value,
    accept_id: Value,
    revision: Value,
    changes: Vec<String>,
    /// Each apply's id, plan, revision and result.
    history: Vec<[Value; 4]>,
    outputs: BTreeMap<String, String>,
    outputs_uid: Value,
}

impl Facts {
    fn of(environment: &Environment) -> Self {
        let team = &environment.team;
        let status = environment.status();
        let secret = format!("{}-outputs", environment.name);
        let history = status["history"].as_array().unwrap().iter();
        Self {
            phase: status["phase"].clone(),
            plan_id: status["plan"]["id"].clone(),
            accept_id: status["drift"]["acceptId"].clone(),
            revision: status["plan"]["revision"].clone(),
            changes: status.changes(),
            history: history
                .map(|it| ["id", "plan", "revision", "result"].map(|key| it[key].clone()))
                .collect(),
            outputs: team.secret(&secret),
            outputs_uid: team.world.get(&team.path(&format!("secrets/{secret}"))).unwrap()["metadata"]["uid"]
                .take(),
        }
    }
}

const PLAIN: Shape = Shape { size: 10, is_variant: false };
const ORIGINAL: &[Shape] = &[PLAIN, PLAIN];
/// Replaces the first resource, updates the second and creates a third.
const EDITED: &[Shape] = &[Shape { is_variant: true, ..PLAIN }, Shape { size: 20, ..PLAIN }, PLAIN];
const SIZE_BY_HAND: u64 = 11;

/// The resources of the Environment `edited` are called `edited1`, `edited2` and so on.
struct Story<B> {
    team: Team,
    backend: B,
    stop: Stop,
}

impl<B: Backend> Story<B> {
    /// The first resource holds a Secret, and the others wait for an output of the first.
    fn spec(&self, name: &str, shapes: &[Shape]) -> Value {
        let first = format!("${{{{ resources.{name}1.outputs.{} }}}}", B::OUTPUT);
        let mut resources = json!({});
        for (index, shape) in shapes.iter().enumerate() {
            let id = format!("{name}{}", index + 1);
            let note = if index == 0 { "${{ secrets.app.key }}" } else { &first };
            resources[&id] = self.backend.resource(&id, *shape, note);
        }
        let file = json!({"resources": resources, "outputs": {"FIRST": first, "TEAM": "${{ vars.team }}"}});
        json!({"joomizYaml": file.to_string(), "vars": {"team": "shop"}})
    }

    fn planned(&self, name: &str, deletion_policy: &str) -> Environment {
        let mut spec = self.spec(name, ORIGINAL);
        spec["interval"] = json!("1h");
        spec["deletionPolicy"] = json!(deletion_policy);
        self.team.environment_with(name, spec)
    }

    fn synced(&self, name: &str, deletion_policy: &str) -> Environment {
        let environment = self.planned(name, deletion_policy);
        environment.sync();
        environment
    }

    fn leave_plans_waiting(&self) {
        let synced = self.synced("synced", "Retain");
        assert!(synced.status()["plan"]["revision"].is_string());
        assert_eq!(synced.output("TEAM"), "shop");
        for name in ["drifted", "accepted"] {
            let environment = self.synced(name, "Retain");
            if B::KEEPS_SIZE_AND_NOTE_TOGETHER {
                // By default the release doesn't compare a setting that holds a reference.
                environment.edit(json!({"compareReferences": true}));
            }
            self.backend.resize_by_hand(&format!("{name}2"), SIZE_BY_HAND);
            let status = environment.refresh();
            assert_eq!(status.changes(), [format!("update {name}2")]);
            assert!(status["plan"]["id"].is_string() && status["drift"]["acceptId"].is_string());
        }
        let status = self.synced("edited", "Retain").edit(self.spec("edited", EDITED));
        assert_eq!(status.changes(), ["replace edited1", "update edited2", "create edited3"]);
        let doomed = self.synced("doomed", "DestroyOnApproval");
        doomed.delete();
        doomed.wait(|status| status.summary() == "-2");
    }

    fn leave_an_apply_suspended(&self) {
        let environment = self.planned("suspended", "Retain");
        let call = Call::Create("suspended1");
        self.backend.hold(&[call]);
        environment.begin_apply();
        self.wait_for(call);
        // Nothing shows that a busy operator has seen a suspension, so it finds this one at a start.
        self.stop_the_operator(Stop::Term);
        self.team.world.patch(&environment.path(), &json!({"spec": {"suspend": true}}));
        self.team.world.start_operator();
        environment.wait(|status| status["phase"] == "Suspended" && status["lastApply"]["ended"] == 1);
    }

    /// Returns the ids of the unfinished applies whose Environments will stay.
    fn stop_in_the_middle_of_applies(&self) -> BTreeMap<&'static str, Value> {
        let replacing = self.synced("replacing", "Retain");
        replacing.edit(self.spec("replacing", EDITED));
        let destroying = self.synced("destroying", "Destroy");
        let approved = self.synced("approved", "DestroyOnApproval");
        approved.delete();
        approved.wait(|status| status.summary() == "-2");
        let creating = self.planned("creating", "Retain");

        let deletes = ["replacing1", "destroying2", "approved2"].map(Call::Delete);
        let create = Call::Create("creating1");
        self.backend.hold(&[&deletes[..], &[create]].concat());
        replacing.begin_apply();
        destroying.delete();
        approved.begin_apply();
        for call in deletes {
            self.wait_for(call);
        }
        // This goes last, because holding a Kubernetes create stops the saves of all Environments.
        creating.begin_apply();
        self.wait_for(create);
        let apply_ids = ["replacing", "creating", "suspended"]
            .map(|name| (name, self.team.existing(name).status()["lastApply"]["id"].clone()));

        self.stop_the_operator(self.stop);
        let objects = self.backend.objects();
        for name in ["creating1", "suspended1", "replacing2", "destroying1", "approved1"] {
            assert!(objects.contains_key(name), "{name} should exist: {objects:#?}");
        }
        for name in ["creating2", "suspended2", "replacing1", "replacing3", "destroying2", "approved2"] {
            assert!(!objects.contains_key(name), "{name} should not exist: {objects:#?}");
        }
        BTreeMap::from(apply_ids)
    }

    /// The held calls take effect either way, but only after SIGTERM are their results recorded.
    fn stop_the_operator(&self, stop: Stop) {
        let world = &self.team.world;
        match stop {
            Stop::Term => {
                world.with_operator(|operator| operator.signal("TERM"));
                until("the operator is stopping", || world.probe("/readyz").0 != 200);
                self.backend.let_go();
                assert_eq!(world.with_operator(Daemon::wait), Some(0));
            }
            Stop::Kill => {
                world.stop_operator("KILL");
                self.backend.let_go();
            }
        }
    }

    fn wait_for(&self, call: Call) {
        until(&format!("{call:?} is under way"), || self.backend.has_received(call));
    }

    fn create_is_uncertain(&self) -> bool {
        self.stop == Stop::Kill && !B::FINDS_INTERRUPTED_CREATES
    }

    fn running_applies_finish(&self, apply_ids: &BTreeMap<&str, Value>) {
        self.apply_finishes("replacing", &apply_ids["replacing"], EDITED);
        if self.create_is_uncertain() {
            let status = self.team.existing("creating").reaches("Failed");
            assert_eq!(status["lastApply"]["id"], apply_ids["creating"]);
            assert_has(status.text(), "creating1 is uncertain");
        } else {
            self.apply_finishes("creating", &apply_ids["creating"], ORIGINAL);
        }
        for name in ["destroying", "approved"] {
            self.is_destroyed(name);
        }
        let suspended = self.team.existing("suspended").status();
        assert_eq!(suspended["phase"], "Suspended");
    }

    fn apply_finishes(&self, name: &str, apply_id: &Value, shapes: &[Shape]) {
        let status = self.team.existing(name).wait(|status| status["lastApply"]["result"] != "Running");
        assert_eq!(status["lastApply"]["result"], "Succeeded", "{}", status.report());
        assert_eq!(status["lastApply"]["id"], *apply_id, "{name}");
        self.is_in_sync(name, shapes);
    }

    fn only_the_rest_of_the_applies_was_written(&self, left: &BTreeMap<String, Object>) {
        let mut written = self.backend.written();
        if self.stop == Stop::Kill {
            // A call whose result was never recorded may be made again.
            for name in ["creating1", "destroying2", "approved2"] {
                written.remove(name);
            }
        }
        let mut expected = names(&["replacing1", "replacing2", "replacing3", "destroying1", "approved1"]);
        if !self.create_is_uncertain() {
            expected.insert("creating2".to_owned());
        }
        assert_eq!(written, expected);
        for (name, object) in self.backend.objects() {
            if let Some(before) = left.get(&name) {
                assert_eq!(object.identity, before.identity, "{name} was made again");
            }
        }
    }

    /// As docs/terraform.md says: delete the object, and approve again.
    fn a_person_settles_the_uncertain_create(&self) {
        self.backend.delete_by_hand("creating1");
        self.team.existing("creating").sync();
        self.is_in_sync("creating", ORIGINAL);
        assert_eq!(self.backend.written(), names(&["creating1", "creating2"]));
    }

    fn the_suspended_apply_goes_on(&self, apply_ids: &BTreeMap<&str, Value>) {
        self.team.existing("suspended").edit(json!({"suspend": false}));
        self.apply_finishes("suspended", &apply_ids["suspended"], ORIGINAL);
        assert_eq!(self.backend.written(), names(&["suspended2"]));
    }

    /// The ids are the released operator's, as the comparison of the facts has shown.
    fn old_ids_are_approved(&self) {
        self.team.existing("drifted").sync();
        self.is_in_sync("drifted", ORIGINAL);
        assert_eq!(self.backend.written(), names(&["drifted2"]));

        let status = self.team.existing("accepted").accept();
        assert_eq!(status["approval"]["result"], "Accepted");
        assert_eq!(status["drift"]["count"], 0);
        assert_eq!(self.backend.objects()["accepted2"].shape.size, SIZE_BY_HAND);
        assert_eq!(self.backend.written(), names(&[]));

        self.team.existing("edited").sync();
        self.is_in_sync("edited", EDITED);
        assert_eq!(self.backend.written(), names(&["edited1", "edited2", "edited3"]));

        let doomed = self.team.existing("doomed");
        doomed.annotate("approve", Some(&doomed.status().plan_id()));
        self.is_destroyed("doomed");
        assert_eq!(self.backend.written(), names(&["doomed1", "doomed2"]));

        self.is_in_sync("synced", ORIGINAL);
        assert_eq!(self.backend.written(), names(&[]));
    }

    /// Both the operator and the backend say that the file is applied.
    fn is_in_sync(&self, name: &str, shapes: &[Shape]) {
        let environment = self.team.existing(name);
        let status = environment.refresh();
        assert_eq!(status["phase"], "InSync", "{}", status.text());
        let objects = self.objects_of(name);
        assert_eq!(objects.iter().map(|object| object.shape).collect::<Vec<_>>(), shapes, "{name}");
        assert_eq!(objects[0].note, SECRET, "{name}");
        for object in &objects[1..] {
            assert_eq!(object.note, environment.output("FIRST"), "{name}");
        }
    }

    fn is_destroyed(&self, name: &str) {
        let environment = self.team.existing(name);
        environment.vanishes();
        assert!(self.objects_of(name).is_empty(), "{name} has left objects");
        assert!(environment.record_secrets().is_empty(), "{name} has left its record");
        assert_eq!(environment.output("TEAM"), "", "{name} has left its outputs");
    }

    fn objects_of(&self, environment: &str) -> Vec<Object> {
        let mut objects = self.backend.objects();
        objects.retain(|name, _| name.starts_with(environment));
        objects.into_values().collect()
    }
}

fn names(names: &[&str]) -> BTreeSet<String> {
    names.iter().map(ToString::to_string).collect()
}
