//! The released operator leaves Environments in every state, and this build takes over.
//!
//! `make test-upgrade` builds the release and runs this. One story is told on each backend, once with
//! SIGTERM and once with SIGKILL. What is written to reality is taken from each backend's own log.

mod backend;
mod http;
mod kubernetes;
mod postgres;
mod story;
mod terraform;

use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use self::http::Queues;
use self::kubernetes::ConfigMaps;
use self::postgres::Databases;
use self::story::{Stop, take_over, upgrade};
use self::terraform::RestObjects;
use crate::support::*;

#[test]
fn postgres_after_sigterm() {
    take_over(Databases::start, Stop::Term);
}

#[test]
fn postgres_after_sigkill() {
    take_over(Databases::start, Stop::Kill);
}

#[test]
fn http_after_sigterm() {
    take_over(Queues::raw, Stop::Term);
}

#[test]
fn http_after_sigkill() {
    take_over(Queues::raw, Stop::Kill);
}

#[test]
fn a_catalog_type_after_sigterm() {
    take_over(Queues::in_catalog, Stop::Term);
}

#[test]
fn a_catalog_type_after_sigkill() {
    take_over(Queues::in_catalog, Stop::Kill);
}

#[test]
fn terraform_after_sigterm() {
    take_over(RestObjects::start, Stop::Term);
}

#[test]
fn terraform_after_sigkill() {
    take_over(RestObjects::start, Stop::Kill);
}

#[test]
fn kubernetes_after_sigterm() {
    take_over(ConfigMaps::start, Stop::Term);
}

#[test]
fn kubernetes_after_sigkill() {
    take_over(ConfigMaps::start, Stop::Kill);
}

#[test]
fn what_an_object_has_at_the_upgrade_is_its_baseline() {
    let world = World::released();
    let team = Team::within(world.clone(), "baseline").with_kubernetes();
    let manifest = crate::kubernetes::core("ConfigMap", "it", json!({"data": {"ours": "1"}}));
    let environment = team.environment("test", &crate::kubernetes::file(json!({"it": manifest})));
    environment.sync();
    let add = |key: &str| {
        team.kubectl(&["patch", "configmap/it", "-p", &json!({"data": {key: "2"}}).to_string()], "")
    };
    add("before");
    world.stop_operator("TERM");
    upgrade(&world);
    assert_eq!(environment.refresh()["phase"], "InSync");
    assert_eq!(world.get(&environment.path()).unwrap()["spec"]["compareReferences"], false);

    add("after");
    assert_has(environment.refresh().text(), "data.after: differs");
    environment.sync();
    assert_eq!(world.get(&team.path("configmaps/it")).unwrap()["data"], json!({"ours": "1", "before": "2"}));
}

#[test]
fn the_released_command_line_works_with_the_new_operator() {
    let world = World::released();
    let mock = Mock::start();
    let file =
        |size: u32| format!("resources: {{jobs: {{type: mock/queue, settings: {{size: {size}, note: a}}}}}}");
    let environment = Team::within(world.clone(), "cli").with_mock(&mock).environment("test", &file(1));
    let first_plan = environment.sync()["lastApply"]["plan"].clone();
    let binary = world.binary();
    world.stop_operator("TERM");
    upgrade(&world);
    let released = |args: &[&str], input: &str| {
        let mut command = Command::new(&binary);
        command
            .env_clear()
            .args(args)
            .args(["-n", "cli", "--kubeconfig"])
            .arg(world.file("admin.kubeconfig"));
        run(&mut command, input)
    };
    let parse = |output: Output| serde_json::from_str::<Value>(&output.ok()).unwrap();
    released(&["plan", "test", "--detailed-exitcode"], "").ok();

    mock.change_by_hand("jobs", |settings| {
        settings["size"] = json!(2);
        settings["note"] = json!("typed by hand");
    });
    let plan = released(&["plan", "test", "--detailed-exitcode"], "");
    assert_eq!(plan.code, Some(2), "{}", plan.stderr);
    assert_has(&plan.stdout, "size: recorded 1, real 2");
    assert_lacks(&plan.stdout, "typed by hand");
    assert_has(released(&["plan", "test", "--show-real"], "").ok(), "typed by hand");
    let drift = released(&["drift", "test", "--detailed-exitcode"], "");
    assert_eq!(drift.code, Some(2), "{}", drift.stderr);
    assert_has(&drift.stdout, "size: recorded 1, real 2");
    assert_eq!(parse(released(&["drift", "-A", "-o", "json"], ""))[0]["drift"]["count"], 1);

    let plan = parse(released(&["plan", "test", "-o", "json"], ""));
    let repair = plan["plan"]["id"].as_str().unwrap();
    assert_has(released(&["apply", "test", "--plan", repair], "").ok(), "apply succeeded");
    assert_eq!(mock.settings("jobs")["size"], 1);

    let mut candidate = tempfile::NamedTempFile::new().unwrap();
    candidate.write_all(file(3).as_bytes()).unwrap();
    let preview = released(&["plan", "test", "-f", candidate.path().to_str().unwrap()], "");
    assert_has(preview.ok(), "size: 1 -> 3");
    let last_plan = environment.edit_file(&file(3)).plan_id();
    assert_has(released(&["apply", "test"], "yes\n").ok(), "apply succeeded");
    assert_eq!(mock.changes(), ["create jobs", "update jobs", "update jobs"]);

    let history = parse(released(&["history", "test", "-o", "json"], ""));
    let plans: Vec<Value> = history.as_array().unwrap().iter().map(|apply| apply["plan"].clone()).collect();
    assert_eq!(plans, [json!(last_plan), json!(repair), first_plan]);
    assert_has(released(&["history", "test"], "").ok(), repair);
}
