//! The record and the outputs Secret, through restarts, deletions and damage.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::approval::CHAIN;
use crate::support::*;

const RECORDS: &str = "/api/v1/namespaces/joomiz-system/secrets";

#[test]
fn idle_refreshes_and_a_restart_write_nothing() {
    let (world, mock) = (World::own(), Mock::start());
    let team = Team::within(world.clone(), "idle").with_mock(&mock).with_postgres(Postgres::shared());
    let file = format!(
        "{CHAIN}  db: {{type: managed-resource/postgres}}\noutputs: {{URL: '${{{{ resources.db.outputs.url }}}}'}}"
    );
    let [synced, pending, invalid] = [("synced", &*file), ("pending", &file), ("invalid", "resources: [")]
        .map(|(name, file)| team.environment(name, file));
    let drifted = team.environment("drifted", "resources: {jobs: {type: mock/queue, settings: {note: a}}}");
    synced.sync();
    drifted.sync();
    mock.change_by_hand("jobs", |settings| settings["note"] = json!("b"));
    let all = [synced, pending, invalid, drifted];
    let before = all.each_ref().map(|environment| environment.edit(json!({"interval": "1s"})).to_string());

    let refresh = |times| {
        let start = world.refreshes();
        until("enough refreshes", || world.refreshes() >= start + times);
    };
    refresh(8);
    let start = world.audit().len();
    let requests_but = |verbs: &[&str]| -> Vec<String> {
        world
            .audit()
            .split_off(start)
            .into_iter()
            .filter(|it| !verbs.iter().any(|verb| it.starts_with(verb)))
            .collect()
    };
    refresh(50);
    assert_eq!(requests_but(&["watch"]), [""; 0]);

    assert_eq!(world.stop_operator("TERM"), Some(0));
    world.start_operator();
    refresh(12);
    assert_eq!(requests_but(&["watch", "list", "get"]), [""; 0]);
    assert!(requests_but(&["watch"]).len() > 1, "the audit log should have the reads");
    assert_eq!(all.map(|environment| environment.status().to_string()), before);
    assert_eq!(world.probe("/healthz"), (200, "ok\n".to_owned()));
}

#[test]
fn an_apply_goes_on_after_a_crash_or_a_stop_but_not_after_a_restore() {
    let (world, mock) = (World::own(), Mock::start());
    let environment = Team::within(world.clone(), "crash").with_mock(&mock).environment("test", CHAIN);
    mock.fail("create first", || Fault::HangAfter);
    environment.begin_apply();
    until("the first is made", || mock.resources() == ["first"]);
    world.stop_operator("KILL");
    environment.annotate("approve", None);
    mock.heal();
    world.start_operator();
    assert_eq!(environment.reaches("InSync").applies(), 1);
    assert_eq!(mock.changes(), ["create first", "create second"]);

    environment.edit_file("resources: {}");
    mock.fail("delete second", || Fault::Hang);
    environment.begin_apply();
    mock.receives("delete second");
    world.with_operator(|operator| operator.signal("TERM"));
    until("the operator is stopping", || world.probe("/readyz").0 == 503);
    mock.heal();
    assert_eq!(world.with_operator(Daemon::wait), Some(0));
    assert_eq!(mock.changes(), ["delete second"]);

    let head = format!("{RECORDS}/{}", environment.record_secrets()[0]);
    let mut backup = world.get(&head).unwrap();
    (backup["metadata"]["uid"], backup["metadata"]["resourceVersion"]) = (json!(null), json!(null));
    world.delete(&head);
    world.create(RECORDS, &backup);
    world.start_operator();
    let status = environment.reaches("Failed");
    assert_has(status.report(), "first (deleted): skipped");
    assert_has(status.report(), "second (deleted): succeeded");
    assert_eq!((&status["plan"]["summary"], mock.resources()), (&json!("-1"), vec!["first".to_owned()]));
}

#[test]
fn a_large_record_is_split_and_a_large_plan_is_cut() {
    let notes = || hex::encode((0..400).map(|_| rand::random::<u8>()).collect::<Vec<_>>());
    let file: String = (0..700)
        .map(|n| {
            format!(
                "  q{n}: {{type: mock/queue, settings: {{note: x{}, region: y{}}}}}\n",
                notes(),
                &notes()[..500]
            )
        })
        .collect();
    let (environment, mock) = with_mock("large", &format!("resources:\n{file}"));
    let status = environment.status();
    assert_eq!((&status["plan"]["summary"], &status["plan"]["truncated"]), (&json!("+700"), &json!(true)));
    assert_has(status.text(), "large/test: 700 to add");
    assert_has(status.text(), "  + q99 (mock/queue) …\n");
    let rest = environment.team.secret("test-plan-2").remove("text").unwrap();
    assert_eq!((environment.full_plan() + &rest).matches("Would create").count(), 700);

    environment.sync();
    assert_eq!(environment.team.secret("test-plan-2").len(), 0);
    let secrets = environment.record_secrets();
    assert!((3..=5).contains(&secrets.len()), "{secrets:?}");
    let again = recreate(&environment);
    assert_eq!((&again.status()["phase"], mock.resources().len()), (&json!("InSync"), 700));

    environment.team.world.delete(&format!("{RECORDS}/{}", secrets[1]));
    assert_has(recreate(&again).status().stall(), &format!("its part {} is missing", secrets[1]));
    environment.team.world.delete(&environment.path());
}

/// The same Environment with a new UID and no status.
fn recreate(environment: &Environment) -> Environment {
    let spec = environment.team.world.get(&environment.path()).unwrap()["spec"].take();
    environment.team.world.delete(&environment.path());
    environment.team.environment_with(&environment.name, spec)
}

#[test]
fn a_damaged_or_newer_record_is_an_error_and_never_empty() {
    let (environment, mock) = with_mock("damaged", CHAIN);
    environment.sync();
    let (world, head) = (&environment.team.world, format!("{RECORDS}/{}", environment.record_secrets()[0]));
    let sound = world.get(&head).unwrap()["data"].take();
    let mut newer: Value =
        serde_json::from_slice(&STANDARD.decode(sound["manifest"].as_str().unwrap()).unwrap()).unwrap();
    newer["format"] = json!(99);
    let cases = [
        (json!({"log": ""}), "checksum"),
        (json!({"manifest": newer.to_string()}), "has format 99"),
        (json!({"manifest": "{"}), "manifest"),
    ];
    for (data, cause) in cases {
        world.patch(&head, &json!({"stringData": data}));
        let status = environment.reaches("Failed");
        assert_has(status.stall(), cause);
        assert!(status["plan"].is_null());
        world.patch(&head, &json!({"data": sound}));
        environment.reaches("InSync");
    }
    assert_eq!(mock.resources(), ["first", "second"]);
}

#[test]
fn a_record_outlives_its_status_its_environment_and_its_namespace() {
    let (environment, mock) = with_mock("outlived", CHAIN);
    environment.sync();
    let (world, password) = (environment.team.world.clone(), environment.output("first.password"));
    world.patch(&format!("{}/status", environment.path()), &json!({"status": null}));
    assert_eq!(environment.reaches("InSync").applies(), 1);
    assert_eq!(recreate(&environment).reaches("InSync").applies(), 1);

    world.delete("/api/v1/namespaces/outlived");
    until("the namespace is gone", || world.get("/api/v1/namespaces/outlived").is_err());
    let environment = Team::new("outlived").environment("test", CHAIN);
    assert_has(environment.reaches("Failed").stall(), "joomiz record adopt test -n outlived");
    assert_eq!(environment.output("first.password"), "");

    assert_has(
        world.joomiz(&["record", "adopt", "other", "-n", "outlived"]).refused(),
        "no record of outlived/other",
    );
    world.joomiz(&["record", "adopt", "test", "-n", "outlived"]).ok();
    environment.reaches("InSync");
    assert_eq!((environment.output("first.password"), mock.changes().len()), (password, 2));
}

#[test]
fn the_outputs_secret_is_repaired_and_a_foreign_one_is_left_alone() {
    let file = format!("{CHAIN}outputs:\n  URL: ${{{{ resources.first.outputs.url }}}}\n");
    let (environment, _mock) = with_mock("outputs", &file);
    let (team, secret) = (&environment.team, environment.team.path("secrets/test-outputs"));
    team.put_secret("test-outputs", json!({"mine": "kept"}));
    assert_has(environment.apply().stall(), "the Secret test-outputs exists and Joomiz didn't make it");
    assert_eq!(team.secret("test-outputs").into_keys().collect::<Vec<_>>(), ["mine"]);

    team.world.delete(&secret);
    environment.reaches("InSync");
    let published = team.secret("test-outputs");
    assert_eq!(published.keys().collect::<Vec<_>>(), ["URL", "first.password", "second.password"]);
    team.world
        .patch(&secret, &json!({"metadata": {"labels": null}, "stringData": {"URL": "edited", "more": "x"}}));
    until("the edit is undone", || team.secret("test-outputs") == published);
    team.world.delete(&secret);
    until("the Secret is back", || team.secret("test-outputs") == published);

    // A new output needs no approval, and a dropped one stays for as long as a plan waits.
    assert_eq!(environment.edit_file(&format!("{file}  PORT: 0123\n"))["phase"], "InSync");
    assert_eq!(environment.output("PORT"), "0123");
    environment.edit_file("resources: {}");
    assert_eq!(environment.output("URL"), published["URL"]);
    environment.sync();
    assert_eq!(team.secret("test-outputs").len(), 0);
}

#[test]
fn a_check_that_skips_the_plan_still_finds_drift_outputs_and_new_inputs() {
    let file = "resources:\n  jobs: {type: mock/queue, settings: {note: '${{ secrets.app.key }}'}}\noutputs: {DEPTH: '${{ resources.gauge.outputs.depth }}'}";
    let (world, mock) = (World::own(), Mock::start());
    let team = Team::within(world.clone(), "calm").with_mock(&mock);
    team.put_secret("app", json!({"key": SECRET}));
    let environment = team
        .environment_with("test", json!({"joomizYaml": file.split("\noutputs").next(), "interval": "1s"}));
    let rest = || {
        let (reads, refreshes) = (mock.count("read"), world.refreshes());
        until("it has been checked calmly", || world.refreshes() >= refreshes + 3);
        assert!(mock.count("read") >= reads + 2);
    };
    environment.sync();
    rest();
    mock.change_by_hand("jobs", |settings| settings["retention"] = json!(9));
    environment.reaches("Drifted");
    environment.sync();
    rest();
    team.put_secret("app", json!({"key": format!("{SECRET}-2")}));
    environment.reaches("ChangesPending");
    environment.edit_file(&file.replace("\noutputs", "\n  gauge: {type: mock/queue}\noutputs"));
    environment.sync();
    rest();
    let depth = environment.output("DEPTH");
    until("the output follows", || environment.output("DEPTH") != depth);
}
