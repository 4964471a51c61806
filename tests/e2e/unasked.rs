//! The approval modes.

use serde_json::json;

use crate::support::*;

fn file(settings: &str) -> String {
    format!(
        "resources:\n  jobs: {{type: mock/queue, settings: {{{settings}}}}}\n  news: {{type: mock/topic}}\n"
    )
}

fn start(namespace: &str) -> (Environment, Mock) {
    let (environment, mock) = with_mock(namespace, &file("size: 1"));
    environment.edit(json!({"approval": "Auto"}));
    environment.reaches("InSync");
    mock.changes();
    (environment, mock)
}

#[track_caller]
fn assert_waits(environment: &Environment, why: &str) {
    let status = environment.refresh();
    assert_has(status["autoApproval"]["message"].as_str().unwrap(), why);
    assert!(status["plan"]["id"].is_string());
}

#[test]
fn auto_applies_unasked_all_that_loses_nothing() {
    let (environment, mock) = start("auto");
    environment.edit_file(&file("size: 2"));
    assert_eq!(environment.reaches("InSync")["history"][0]["unasked"], true);
    mock.delete_by_hand("news");
    environment.refresh();
    environment.reaches("InSync");
    assert_eq!(mock.changes(), ["update jobs", "create news"]);

    environment.edit_file(&file("size: 2, region: us"));
    assert_waits(&environment, "it replaces jobs");
    environment.edit_file("resources:\n  jobs: {type: mock/queue, settings: {size: 3}}");
    assert_waits(&environment, "it deletes news");
    mock.fail("read", || Fault::Reply(503, String::new()));
    environment.edit_file(&format!("{}  more: {{type: mock/topic}}", file("size: 2")));
    assert_waits(&environment, "it is incomplete");
    environment.edit_file(&file("size: 2"));
    mock.delete_by_hand("jobs");
    mock.heal();
    assert_waits(&environment, "jobs is absent, and would be created again without its data");
    assert_eq!(mock.changes(), [""; 0]);
    environment.sync();
}

#[test]
fn a_failed_apply_is_not_repeated_at_once() {
    let (environment, mock) = start("auto-failing");
    mock.fail("update jobs", || Fault::refusal("no"));
    environment.edit_file(&file("size: 2"));
    let status = environment.reaches("Failed");
    assert_eq!(status["autoApproval"]["reason"], "BackingOff");
    mock.heal();
    assert_eq!(environment.reaches("InSync")["history"][0]["unasked"], true);
}

#[test]
fn self_heal_reverts_and_backs_off_from_another_writer() {
    let (environment, mock) = start("fight");
    environment.edit(json!({"approval": "SelfHeal", "joomizYaml": file("size: 2")}));
    assert_waits(&environment, "more than a revert");
    environment.sync();

    let status = (0..10).find_map(|_| {
        mock.change_by_hand("jobs", |settings| settings["size"] = json!(7));
        environment.refresh();
        let status = environment.wait(|status| status["phase"] != "Applying");
        (status["phase"] == "Drifted").then_some(status)
    });
    let status = status.expect("it never backed off");
    assert_eq!(status["autoApproval"]["reason"], "BackingOff");
    assert_has(environment.team.event("BackingOff"), "jobs: size is different again");
    assert!(mock.count("update jobs") > 2);
    environment.reaches("InSync");
}

#[test]
fn never_only_observes() {
    let (environment, mock) = start("never");
    environment.edit(json!({"approval": "Manual", "joomizYaml": file("size: 2")}));
    let plan = environment.status().plan_id();
    assert_eq!(environment.edit(json!({"approval": "Never"}))["phase"], "ChangesPending");
    mock.change_by_hand("jobs", |settings| settings["size"] = json!(7));
    let status = environment.approve(&plan);
    assert_eq!(
        (status.summary(), &status["plan"]["id"], &status["drift"]["acceptId"]),
        ("~1", &json!(null), &json!(null))
    );
    assert_has(status["approval"]["message"].as_str().unwrap(), "spec.approval is Never");
    assert_has(environment.team.joomiz(&["apply", "test"], "yes\n").refused(), "spec.approval is Never");
    assert_eq!(mock.changes(), [""; 0]);
}
