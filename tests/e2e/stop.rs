//! A person says stop, at the worst moment.

use serde_json::{Value, json};

use crate::approval::CHAIN;
use crate::support::*;

const DB: &str = "resources: {db: {type: mock/queue}}";

/// Doesn't wait for a status, which an operator that hangs in a call can't write.
fn patch(environment: &Environment, patch: Value) {
    environment.team.world.patch(&environment.path(), &patch);
}

/// Approves the plan that waits, and returns while the approval's read hangs.
fn approve_into_a_hanging_read(environment: &Environment, mock: &Mock) {
    let plan = environment.wait(|status| status.summary() == "-1").plan_id();
    mock.changes();
    let reads = mock.count("read");
    mock.fail("read", || Fault::Hang);
    environment.annotate("approve", Some(&plan));
    until("the read hangs", || mock.count("read") > reads);
}

#[test]
fn a_stop_during_the_refresh_of_an_approval_is_heard() {
    let stops = [
        json!({"metadata": {"annotations": {"joomiz.io/approve": null}}}),
        json!({"metadata": {"annotations": {"joomiz.io/hold": "db"}}}),
        json!({"spec": {"approval": "Never"}}),
        json!({"spec": {"joomizYaml": DB}}),
    ];
    for (number, stop) in stops.into_iter().enumerate() {
        let (environment, mock) = with_mock(&format!("late-stop-{number}"), DB);
        environment.sync();
        environment.edit_file("resources: {}");
        approve_into_a_hanging_read(&environment, &mock);
        patch(&environment, stop.clone());
        mock.heal();
        assert_eq!((environment.refresh().applies(), mock.count("delete db")), (1, 0), "{stop}");
    }
}

#[test]
fn so_is_an_edit_of_the_config_map_that_holds_the_file() {
    let mock = Mock::start();
    let team = Team::new("late-config-map").with_mock(&mock);
    team.world.create(&team.path("configmaps"), &json!({"metadata": {"name": "file"}, "data": {"it": DB}}));
    let write = |file: &str| team.world.patch(&team.path("configmaps/file"), &json!({"data": {"it": file}}));
    let source = json!({"configMapKeyRef": {"name": "file", "key": "it"}});
    let environment = team.environment_with("test", json!({"joomizYamlFrom": source, "interval": "1h"}));
    environment.sync();
    write("resources: {}");
    approve_into_a_hanging_read(&environment, &mock);
    write(DB);
    mock.heal();
    assert_eq!((environment.reaches("InSync").applies(), mock.count("delete db")), (1, 0));
}

#[test]
fn so_is_retain() {
    let (environment, mock) = with_mock("late-retain", DB);
    environment.edit(json!({"deletionPolicy": "DestroyOnApproval"}));
    environment.sync();
    environment.delete();
    approve_into_a_hanging_read(&environment, &mock);
    patch(&environment, json!({"spec": {"deletionPolicy": "Retain"}}));
    mock.heal();
    environment.vanishes();
    assert_eq!(mock.resources(), ["db"]);
}

/// A destroy of `first` and `second`, whose delete of `second` never ends by itself.
fn destroying(namespace: &str) -> (Environment, Mock) {
    let (environment, mock) = with_mock(namespace, CHAIN);
    environment.edit(json!({"deletionPolicy": "Destroy"}));
    environment.sync();
    mock.fail("delete second", || Fault::Reply(202, String::new()));
    environment.delete();
    mock.receives("delete second");
    (environment, mock)
}

#[test]
fn retain_stops_a_destroy_and_the_rest_stays_in_the_record() {
    let (environment, mock) = destroying("retained");
    patch(&environment, json!({"spec": {"deletionPolicy": "Retain"}}));
    environment.vanishes();
    mock.heal();
    let status = environment.team.environment("test", CHAIN).reaches("InSync");
    assert_has(status.report(), "first (deleted): skipped");
    assert_eq!(mock.count("delete first"), 0);
}

#[test]
fn a_paused_destroy_is_not_inherited_by_the_next_environment() {
    let (environment, mock) = destroying("inherited");
    environment.edit(json!({"suspend": true}));
    patch(&environment, json!({"spec": {"deletionPolicy": "Retain"}}));
    environment.vanishes();
    mock.heal();
    let again = environment.team.environment_with("test", json!({"joomizYaml": CHAIN, "approval": "Never"}));
    assert_eq!(again.reaches("InSync")["lastApply"]["result"], "Failed");
    assert_eq!(mock.resources(), ["first", "second"]);
}

#[test]
fn an_apply_ends_with_its_environment() {
    let (environment, mock) = with_mock("orphaned", CHAIN);
    mock.fail("create first", || Fault::Reply(202, String::new()));
    environment.begin_apply();
    mock.receives("create first");
    environment.delete();
    let status = environment.team.environment("test", CHAIN).wait(|status| status["plan"]["id"].is_string());
    assert_eq!((&status["lastApply"]["result"], status.summary()), (&json!("Failed"), "+2"));
    assert_eq!(mock.changes(), [""; 0]);
}

#[test]
fn a_cancel_that_finds_nothing_to_skip_still_makes_the_next_plan_wait() {
    let file = |size: u32| format!("resources:\n  db: {{type: mock/queue, settings: {{size: {size}}}}}");
    let (environment, mock) = with_mock("cancelled-late", &file(1));
    environment.sync();
    environment.edit(json!({"joomizYaml": file(2)}));
    mock.fail("update db", || Fault::Hang);
    environment.begin_apply();
    mock.receives("update db");
    let apply = environment.wait(|status| status["phase"] == "Applying")["lastApply"]["id"].clone();
    environment.annotate("cancel", apply.as_str());
    environment.wait(|status| status["lastApply"]["stopped"] == "Cancelled");
    let edit = json!({"spec": {"approval": "Auto", "joomizYaml": file(3)}});
    environment.team.world.patch(&environment.path(), &edit);
    mock.heal();
    let status = environment.wait(|status| status["autoApproval"]["message"].is_string());
    assert_eq!((status.changes(), status.applies()), (vec!["update db".to_owned()], 2));
}

#[test]
fn cancel_completes_a_replacement_and_the_rest_waits_under_auto() {
    let file = |region: &str, size: u32| {
        format!(
            "resources:
  db: {{type: mock/queue, settings: {{region: {region}}}}}
  app: {{type: mock/queue, settings: {{size: {size}}}, depends-on: [db]}}"
        )
    };
    let (environment, mock) = with_mock("cancelled", &file("eu", 1));
    environment.sync();
    mock.changes();
    environment.edit(json!({"joomizYaml": file("us", 2), "approval": "Auto"}));
    mock.fail("delete db", || Fault::Hang);
    environment.begin_apply();
    mock.receives("delete db");
    let report = std::thread::scope(|scope| {
        let command = scope.spawn(|| environment.team.joomiz(&["cancel", "test"], "").ok());
        let annotations =
            || environment.team.world.get(&environment.path()).unwrap()["metadata"]["annotations"].take();
        until("it is asked for", || annotations()["joomiz.io/cancel"].is_string());
        mock.heal();
        command.join().unwrap()
    });
    assert_has(report, "app (updated): skipped — the apply was cancelled");
    assert_eq!(mock.changes(), ["delete db", "create db"]);

    environment.annotate("cancel", None);
    let status = environment.refresh();
    assert_eq!(
        (&status["phase"], &status["lastApply"]["stopped"]),
        (&json!("ChangesPending"), &json!("Cancelled"))
    );
    assert_has(status["autoApproval"]["message"].as_str().unwrap(), "was cancelled");
    environment.team.event("ApplyStopped");
    environment.sync();
    assert_has(environment.team.joomiz(&["cancel", "test"], "").refused(), "running");
    environment.edit_file(&file("us", 3));
    assert_eq!(environment.reaches("InSync")["history"][0]["unasked"], true);
}

#[test]
fn a_replacement_that_is_stopped_halfway_gets_the_creates_that_it_needs() {
    let old = "resources:
  net: {type: mock/queue, settings: {region: eu}}
  db: {type: mock/queue, settings: {region: eu}, depends-on: [net]}";
    let new = "resources:
  net: {type: mock/queue, settings: {region: us}}
  name: {type: mock/queue, depends-on: [net]}
  other: {type: mock/queue, depends-on: [db], settings: {note: '${{ resources.net.outputs.url }}'}}
  db: {type: mock/queue, settings: {region: us, note: '${{ resources.name.outputs.url }}'}, depends-on: [net]}";
    for (annotation, team) in [("cancel", "halfway-cancel"), ("hold", "halfway-hold")] {
        let (environment, mock) = with_mock(team, old);
        environment.sync();
        mock.changes();
        environment.edit_file(new);
        mock.fail("delete db", || Fault::Hang);
        environment.begin_apply();
        mock.receives("delete db");
        let status = environment.wait(|status| status["lastApply"]["progress"][0]["message"].is_string());
        assert_eq!(status["lastApply"]["progress"][0]["message"], "its delete has begun");
        let value =
            if annotation == "hold" { "db,net,other" } else { status["lastApply"]["id"].as_str().unwrap() };
        environment.annotate(annotation, Some(value));
        mock.heal();
        environment.wait(|status| status["lastApply"]["result"] == "Failed");
        assert_eq!(mock.changes(), ["delete db", "create name", "create db"], "{annotation}");
    }
}

#[test]
fn a_replacement_does_not_begin_while_its_dependency_is_held() {
    let file = |region: &str| {
        format!(
            "resources:
  net: {{type: mock/queue, settings: {{region: {region}}}}}
  db: {{type: mock/queue, settings: {{region: {region}}}, depends-on: [net]}}
  web: {{type: mock/queue, settings: {{region: {region}}}, depends-on: [db]}}
  last: {{type: mock/queue, settings: {{note: {region}}}, depends-on: [web]}}"
        )
    };
    let (environment, mock) = with_mock("held-dependency", &file("eu"));
    environment.sync();
    mock.changes();
    environment.edit_file(&file("us"));
    mock.fail("delete web", || Fault::Hang);
    environment.begin_apply();
    mock.receives("delete web");
    environment.annotate("hold", Some("net"));
    mock.heal();
    environment.wait(|status| status["lastApply"]["result"] == "Failed");
    assert_eq!(mock.changes(), ["delete web", "create web"]);
}

#[test]
fn a_hold_or_a_protection_skips_its_step_and_the_others_go_on() {
    let all = "resources: {a: {type: mock/queue}, b: {type: mock/queue}, c: {type: mock/queue}, \
               user: {type: mock/queue, depends-on: [a, b, c]}}";
    let (environment, mock) = with_mock("held-late", all);
    environment.sync();
    environment.edit_file("resources: {}");
    mock.fail("delete user", || Fault::Hang);
    environment.begin_apply();
    mock.receives("delete user");
    let protected = "resources: {b: {type: mock/queue, lifecycle: {prevent-destroy: true}}}";
    patch(
        &environment,
        json!({"metadata": {"annotations": {"joomiz.io/hold": "a"}}, "spec": {"joomizYaml": protected}}),
    );
    mock.heal();
    let status = environment.reaches("ChangesPending");
    assert_has(status.report(), "a (deleted): skipped — it is named in the hold annotation");
    assert_eq!(mock.resources(), ["a", "b"]);
}

#[test]
fn a_protection_that_came_during_an_apply_outlasts_its_file() {
    let file = |size: u32, db: &str| {
        format!(
            "resources: {{app: {{type: mock/queue, settings: {{size: {size}}}}}, db: {{type: mock/queue{db}}}}}"
        )
    };
    let (environment, mock) = with_mock("protected-midway", &file(1, ""));
    environment.sync();
    environment.edit(json!({"joomizYaml": file(2, ""), "deletionPolicy": "Destroy"}));
    mock.fail("update app", || Fault::Hang);
    environment.begin_apply();
    mock.receives("update app");
    let saves =
        || environment.team.world.joomiz(&["record", "export", "test", "-n", "protected-midway"]).ok();
    patch(&environment, json!({"spec": {"joomizYaml": file(2, ", lifecycle: {prevent-destroy: true}")}}));
    until("it is recorded", || saves().contains("safeguard"));
    patch(&environment, json!({"spec": {"joomizYaml": "resources: ["}}));
    environment.team.kubectl(&["delete", "environment", "test", "--wait=false"], "");
    mock.heal();
    environment.wait(|status| status["conditions"].to_string().contains("prevent-destroy"));
    assert_eq!(mock.count("delete db"), 0);
}

#[test]
fn a_protection_under_the_id_before_a_move_is_heard() {
    let old = "resources: {first: {type: mock/queue}, a: {type: mock/queue, settings: {region: eu}, lifecycle: {}}}";
    let (environment, mock) = with_mock("protected-moved", old);
    environment.sync();
    environment.edit_file(
        "resources:
  first: {type: mock/queue, settings: {size: 2}}
  b: {type: mock/queue, settings: {region: us}, depends-on: [first]}
moved: [{from: a, to: b}]",
    );
    mock.changes();
    mock.fail("update first", || Fault::Hang);
    environment.begin_apply();
    mock.receives("update first");
    patch(&environment, json!({"spec": {"joomizYaml": old.replace("{}", "{prevent-destroy: true}")}}));
    mock.heal();
    let status = environment.wait(|status| status["lastApply"]["result"] == "Failed");
    assert_has(status.report(), "the file now protects its object");
    assert_eq!(mock.changes(), ["update first"]);
}

#[test]
fn a_held_resource_that_is_to_be_forgotten_keeps_its_object_from_an_import() {
    let environment = Team::new("held-import").with_kubernetes().environment("test", &config_map("a", ""));
    environment.sync();
    environment.team.edit_provisioner("kubernetes", json!({"allowImport": true}));
    environment.annotate("hold", Some("a"));
    let handover =
        "removed: [{from: a, destroy: false}]\nimports: [{to: b, id: v1/ConfigMap/held-import/one}]";
    assert_has(environment.edit_file(&config_map("b", handover)).text(), "holds the object already, as a");
}

fn config_map(id: &str, rest: &str) -> String {
    let settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: one}}";
    format!("resources: {{{id}: {{type: kubernetes/object, settings: {settings}}}}}\n{rest}")
}
