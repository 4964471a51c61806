//! An approval stands for one plan, once.

use serde_json::json;

use crate::support::*;

const JOBS: &str = "resources:\n  jobs: {type: mock/queue, settings: {size: 1}}\n";
pub const CHAIN: &str = r#"resources:
  first: {type: mock/queue}
  second: {type: mock/queue, settings: {note: "${{ resources.first.outputs.url }}"}}
"#;

#[test]
fn an_approval_in_git_survives_unrelated_commits_and_runs_once() {
    let (environment, mock) = with_mock("git", JOBS);
    let plan = environment.status().plan_id();
    let revision = environment.status()["plan"]["revision"].clone();
    assert_eq!(environment.edit_file(&format!("# a comment\n{JOBS}"))["plan"]["revision"], revision);
    let status = environment.edit(json!({"vars": {"unused": 1}, "interval": "2h"}));
    assert_eq!(status.plan_id(), plan);
    assert_ne!(status["plan"]["revision"], revision);

    let commit = |number: u32| {
        let metadata = json!({"name": "test", "labels": {"commit": number.to_string()}, "annotations": {"joomiz.io/approve": plan}});
        let spec = json!({"joomizYaml": format!("# commit {number}\n{JOBS}")});
        let manifest = json!({"apiVersion": "joomiz.io/v1alpha1", "kind": "Environment", "metadata": metadata, "spec": spec});
        let args = [
            "apply",
            "--server-side",
            "--force-conflicts",
            "--field-manager=kustomize-controller",
            "-f",
            "-",
        ];
        environment.team.kubectl(&args, &manifest.to_string());
    };
    (1..=3).for_each(commit);
    let status = environment.reaches("InSync");
    assert_eq!((&status["lastApply"]["plan"], status.applies()), (&json!(plan), 1));
    assert_eq!(mock.changes(), ["create jobs"]);
}

#[test]
fn a_change_of_file_secret_target_or_reality_retires_the_plan() {
    let file = |size| {
        format!(
            "resources:\n  jobs: {{type: mock/queue, settings: {{size: {size}, note: '${{{{ secrets.app.key }}}}'}}}}\n"
        )
    };
    let (environment, mock) = with_mock("retired", &file(1));
    let team = &environment.team;
    team.put_secret("app", json!({"key": format!("{SECRET}-1")}));
    environment.sync();
    mock.changes();

    let mut plans = vec![environment.edit_file(&file(2)).plan_id()];
    let changes: [&dyn Fn(); 7] = [
        &|| drop(environment.edit_file(&file(3))),
        &|| drop(environment.edit_file(&file(2))),
        &|| team.put_secret("app", json!({"key": format!("{SECRET}-2")})),
        &|| team.put_secret("app", json!({"key": format!("{SECRET}-3")})),
        &|| mock.change_by_hand("jobs", |settings| settings["tags"] = json!({"a": "hidden"})),
        &|| mock.change_by_hand("jobs", |settings| settings["tags"] = json!({"a": "hidden too"})),
        &|| team.edit_provisioner("mock", json!({"http": {"url": format!("{}/other", mock.url)}})),
    ];
    for change in changes {
        change();
        let status = environment.approve(plans.last().unwrap());
        assert_eq!(status["approval"]["result"], "Rejected");
        assert!(!plans.contains(&status.plan_id()));
        plans.push(status.plan_id());
    }
    assert_eq!(environment.approve(&plans[0])["approval"]["result"], "Rejected");
    assert_eq!(mock.changes(), [""; 0]);
}

#[test]
fn an_apply_finishes_as_approved_whatever_happens_to_the_environment() {
    let (environment, mock) = with_mock("vanishing", CHAIN);
    mock.fail("create first", || Fault::Hang);
    environment.begin_apply();
    mock.receives("create first");
    environment.annotate("approve", None);
    environment.team.world.patch(
        &environment.path(),
        &json!({"spec": {"joomizYaml": CHAIN.replace("note:", "size: 9, note:")}}),
    );
    mock.heal();

    let status = environment.reaches("ChangesPending");
    assert_eq!(
        (&status["lastApply"]["result"], &status["approval"]["result"]),
        (&json!("Succeeded"), &json!("Accepted"))
    );
    assert_eq!(mock.changes(), ["create first", "create second"]);
    assert_eq!(mock.settings("second")["size"], json!(null));
}

#[test]
fn a_used_approval_does_not_repair_the_same_drift_again() {
    let (environment, mock) = with_mock("again", JOBS);
    environment.sync();
    mock.change_by_hand("jobs", |settings| settings["size"] = json!(5));
    let first = environment.refresh().plan_id();
    environment.sync();
    mock.changes();

    mock.change_by_hand("jobs", |settings| settings["size"] = json!(5));
    let since = environment.refresh()["drift"]["resources"][0]["since"].clone();
    let status = environment.refresh();
    assert_eq!((&status["phase"], &status["approval"]["value"]), (&json!("Drifted"), &json!(first)));
    assert_eq!(
        (&status["drift"]["resources"][0]["since"], &status["drift"]["resources"][0]["changedBy"]),
        (&since, &json!("console"))
    );
    assert_ne!(status.plan_id(), first);
    assert_eq!(mock.changes(), [""; 0]);
}

#[test]
fn applying_a_manifest_again_gives_no_diff_and_no_conflict() {
    let mock = Mock::start();
    let team = Team::new("reapplied").with_mock(&mock);
    for (name, mode) in [("client", "--server-side=false"), ("server", "--server-side=true")] {
        let spec = json!({"joomizYaml": JOBS, "vars": {"a": {"b": [1]}}});
        let manifest = json!({"apiVersion": "joomiz.io/v1alpha1", "kind": "Environment", "metadata": {"name": name}, "spec": spec});
        let apply = || team.kubectl(&["apply", mode, "-f", "-"], &manifest.to_string());
        apply();
        let environment = team.existing(name);
        environment.sync();
        let before = team.world.get(&environment.path()).unwrap();
        apply();
        apply();
        assert_eq!(team.world.get(&environment.path()).unwrap(), before);
        let managers = before["metadata"]["managedFields"].as_array().unwrap();
        assert!(
            managers.iter().filter(|it| it["manager"] == "joomiz").all(|it| it["subresource"] == "status")
        );
    }
}

#[test]
fn a_value_that_is_no_plan_id_gets_the_command_to_run() {
    let (environment, mock) = with_mock("truthy", JOBS);
    let status = environment.approve("true");
    let command = "kubectl annotate environments.joomiz.io test -n truthy --overwrite --field-manager=joomiz joomiz.io/approve=";
    assert_eq!(status["approval"]["result"], "Rejected");
    assert_has(status["approval"]["message"].as_str().unwrap(), &format!("{command}{}", status.plan_id()));
    assert_eq!(mock.changes(), [""; 0]);
}

#[test]
fn suspend_holds_back_reads_approvals_and_the_rest_of_an_apply() {
    let (environment, mock) = with_mock("suspended", CHAIN);
    let plan = environment.status().plan_id();
    assert_eq!(environment.edit(json!({"suspend": true}))["phase"], "Suspended");
    assert_eq!(environment.approve(&plan)["approval"]["result"], "Waiting");
    assert_eq!(mock.count("create first"), 0);

    // The step keeps asking, so only the suspension can end the apply.
    mock.fail("create first", || Fault::Reply(202, String::new()));
    environment.edit(json!({"suspend": false}));
    mock.receives("create first");
    let status = environment.edit(json!({"suspend": true}));
    assert_eq!((&status["phase"], &status["lastApply"]["result"]), (&json!("Suspended"), &json!("Running")));
    assert_eq!(mock.changes(), [""; 0]);

    mock.heal();
    environment.edit(json!({"suspend": false}));
    assert_eq!(environment.reaches("InSync").applies(), 1);
    assert_eq!(mock.changes(), ["create first", "create second"]);
}

#[test]
fn an_incomplete_plan_has_its_own_id_for_what_can_be_done_meanwhile() {
    let (environment, mock) = with_mock("meanwhile", CHAIN);
    environment.sync();
    mock.changes();
    let file = CHAIN.replace("note:", "size: 2, note:") + "  third: {type: mock/queue}\n";
    let complete = environment.edit_file(&file).plan_id();

    mock.fail("read", || Fault::Reply(429, String::new()));
    let status = environment.refresh();
    assert_eq!(
        (&status["plan"]["summary"], &status["plan"]["complete"]["id"]),
        (&json!("+1"), &json!(complete))
    );
    assert_has(
        status.text(),
        "Held back: 1 resource can't be planned now\n    mock/queue second: it is unchecked",
    );
    assert_eq!(environment.apply()["phase"], "Incomplete");
    assert_eq!(mock.changes(), ["create third"]);

    mock.heal();
    assert_eq!(environment.refresh()["plan"]["summary"], "~1");
    assert_eq!(environment.approve(&complete)["approval"]["result"], "Rejected");
}

#[test]
fn a_change_by_hand_during_an_apply_is_not_overwritten() {
    let (environment, mock) = with_mock("overtaken", CHAIN);
    environment.sync();
    environment.edit_file(
        &CHAIN.replace("note:", "size: 2, note:").replace("mock/queue}", "mock/queue, settings: {size: 2}}"),
    );
    mock.fail("update first", || Fault::Hang);
    environment.begin_apply();
    mock.receives("update first");
    mock.change_by_hand("second", |settings| settings["retention"] = json!(99));
    mock.heal();
    assert_has(environment.reaches("Failed").report(), "second (updated): failed — the object has changed");
    assert_eq!(mock.settings("second")["retention"], 99);
}
