//! Plans and applies over HTTP provisioners.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::approval::CHAIN;
use crate::support::*;

#[test]
fn the_example_provisioner_keeps_real_folders() {
    let (team, disk) = (Team::new("folders"), tempfile::tempdir().unwrap());
    let mut command = Command::new(Path::new(JOOMIZ).with_file_name("examples/folder-provisioner"));
    let server = Daemon::start(
        command.env("TOKEN", SECRET).arg(disk.path()).arg("127.0.0.1:0"),
        &disk.path().join(".log"),
    );
    let mut spec = example_spec("folder-provisioner/provisioner.yaml");
    (spec["http"]["url"], spec["namespaceSelector"]) =
        (json!(server.announced("listening on ")), json!(null));
    team.world.put_secret("joomiz-system", "folders", json!({"token": "wrong"}));
    assert_has(team.provisioner("disk", spec), "401 Unauthorized");
    team.world.put_secret("joomiz-system", "folders", json!({"token": format!("{SECRET}\n")}));

    team.kubectl(&["apply", "-f", "-"], &example("folder-provisioner/environment.yaml"));
    let environment = team.existing("site");
    assert_has(
        environment.reaches("ChangesPending").text(),
        r#"+ files["server.json"]: (known after apply)"#,
    );
    environment.sync();
    let pages = disk.path().canonicalize().unwrap().join("folders/pages");
    let config = std::fs::read_to_string(environment.output("CONFIG")).unwrap();
    assert_eq!(config, json!({"port": 8000, "root": pages}).to_string());
    assert_eq!(pages.metadata().unwrap().permissions().mode() & 0o777, 0o755);

    std::fs::write(pages.join("index.html"), "defaced").unwrap();
    std::fs::remove_dir_all(pages.with_file_name("config")).unwrap();
    assert_eq!(environment.refresh()["plan"]["summary"], "+1 ~1");
    environment.sync();
    assert_eq!(std::fs::read_to_string(pages.join("index.html")).unwrap(), "<h1>Hello from site</h1>");

    environment.edit_file("resources: {}");
    environment.sync();
    assert!(!pages.exists());
}

#[test]
fn a_backends_order_spelling_and_defaults_are_no_drift() {
    let file = "resources:\n  jobs:\n    type: mock/queue\n    settings: {region: EU-West, size: '20', rules: [{port: 80}, {port: 443}]}\n";
    let (environment, mock) = with_mock("defaults", file);
    environment.sync();
    assert_eq!(mock.settings("jobs")["rules"][0], json!({"port": 443, "protocol": "tcp"}));
    mock.change_by_hand("jobs", |settings| settings["rules"].as_array_mut().unwrap().reverse());
    assert_eq!(environment.refresh()["phase"], "InSync");
    assert_eq!(environment.edit_file(&file.replace("'20'", "30"))["plan"]["summary"], "~1");
    environment.sync();

    mock.change_by_hand("jobs", |settings| {
        (settings["retention"], settings["tags"]) = (json!(9), json!({"owner": "me"}));
        settings["rules"].as_array_mut().unwrap().push(json!({"port": 22, "protocol": "tcp"}));
    });
    let drift = "      retention: recorded 7, real 9\n      rules: added {port: 22, protocol: \"tcp\"}\n      tags.owner: differs (recorded unset)\n";
    assert_has(environment.refresh().text(), drift);
    environment.sync();
    assert_eq!(
        (&mock.settings("jobs")["retention"], &mock.settings("jobs")["tags"]),
        (&json!(7), &json!(null))
    );
}

#[test]
fn independent_steps_run_together_and_a_failure_stops_only_its_dependents() {
    let (environment, mock) = with_mock(
        "parallel",
        &format!(
            "{CHAIN}  other: {{type: mock/queue}}\n  last: {{type: mock/queue, depends-on: [second]}}\n"
        ),
    );
    environment.status();
    mock.inject(|name, _| name.starts_with("create").then_some(Fault::Hang));
    environment.begin_apply();
    mock.receives("create first");
    mock.receives("create other");
    assert_eq!(mock.count("create second"), 0);

    mock.fail("create second", || Fault::refusal("over quota"));
    let status = environment.reaches("Failed");
    assert_has(
        status.report(),
        "second (created): failed — the provisioner answered 422 Unprocessable Entity: over quota",
    );
    assert_has(status.report(), "last (created): skipped — it waits for second, which failed");
    assert_has(environment.team.event("ApplyFailed"), "over quota");
    assert_eq!(mock.resources(), ["first", "other"]);
    assert_eq!(environment.refresh()["plan"]["summary"], "+2");
    assert_eq!(mock.count("create second"), 1);

    mock.heal();
    environment.sync();
    mock.changes();
    environment.edit_file("resources:\n  other: {type: mock/queue}\n");
    environment.sync();
    assert_eq!(mock.changes(), ["delete last", "delete second", "delete first"]);
}

#[test]
fn a_replacement_reaches_its_dependents_and_spares_those_that_turn_out_the_same() {
    let file = format!(
        "{CHAIN}  third: {{type: mock/queue, settings: {{region: '${{{{ resources.first.outputs.home }}}}'}}}}\n"
    );
    let (environment, mock) = with_mock("replaced", &file);
    environment.sync();
    mock.changes();
    let status =
        environment.edit_file(&file.replace("first: {type: mock/queue}", "first: {type: mock/topic}"));
    assert_has(status.text(), "~ type: mock/queue -> mock/topic # forces replacement");
    assert_has(status.text(), r#"~ region: "somewhere" -> (known after apply) # forces replacement"#);
    environment.sync();
    assert_eq!(mock.changes()[..3], ["delete third", "delete first", "create first"]);

    // The output is unknown at first, and then as before: no data may be lost over it.
    let moved =
        file.replace("first: {type: mock/queue}", "first: {type: mock/topic}\n  new: {type: mock/topic}");
    assert_eq!(
        environment.edit_file(&moved.replace("first.outputs.home", "new.outputs.home"))["plan"]["summary"],
        "+1 -/+1"
    );
    assert_has(environment.sync().report(), "It turned out needless to replace 'third'");
    assert_eq!(mock.changes(), ["create new"]);
}

#[test]
fn a_setting_with_a_reference_is_not_compared_until_asked() {
    let file = "resources:\n  jobs:\n    type: mock/queue\n    settings:\n      size: ${{ vars.size }}\n      tags: {token: '${{ secrets.app.token }}'}\n";
    let (environment, mock) = with_mock("references", file);
    environment.team.put_secret("app", json!({"token": SECRET}));
    environment.edit(json!({"vars": {"size": 1}}));
    assert_eq!(
        environment.sync()["drift"]["notCompared"],
        json!([{"id": "jobs", "settings": ["tags.token"]}])
    );

    mock.change_by_hand("jobs", |settings| settings["tags"]["token"] = json!(format!("by-hand-{SECRET}")));
    assert_eq!(environment.refresh()["phase"], "InSync");
    assert_has(
        environment.edit(json!({"compareReferences": true})).text(),
        "tags.token: differs (sensitive)",
    );
    assert_eq!(environment.edit(json!({"compareReferences": false}))["phase"], "InSync");

    mock.change_by_hand("jobs", |settings| settings["size"] = json!(2));
    assert_has(
        environment.refresh().text(),
        "~ size: 2 -> 1\n      ~ tags.token: (sensitive) -> (sensitive)\n",
    );
    assert_lacks(environment.full_plan(), SECRET);
    environment.sync();
    assert_eq!(mock.settings("jobs")["tags"]["token"], SECRET);

    environment.team.put_secret("app", json!({"token": format!("{SECRET}-rotated")}));
    assert!(!environment.reaches("ChangesPending").is("Ready"));
    environment.sync();
    assert_lacks(environment.public_record(), SECRET);
}

#[test]
fn a_secret_that_a_backend_quotes_shows_nowhere() {
    let file = r#"resources:
  first: {type: mock/queue}
  second:
    type: mock/queue
    settings:
      note: amqp://app:${{ secrets.app.password }}@host
      tags: {key: "${{ resources.first.outputs.password }}"}
"#;
    let (environment, mock) = with_mock("quoted", file);
    let password = format!("\"{SECRET}\"\\ and more");
    environment.team.put_secret("app", json!({"password": password}));
    let echo = format!("wrong password {password} in");
    mock.inject(move |name, body| {
        (name == "create second").then(|| Fault::refusal(&format!("{echo} {body}")))
    });
    let status = environment.apply();
    assert_has(status.report(), "wrong password (sensitive) in {");
    assert_has(status.report(), r#""tags":{"key":"(sensitive)"}"#);

    mock.heal();
    environment.sync();
    let reason = format!("no access with {}", mock.settings("second"));
    mock.fail("read", move || Fault::Reply(500, json!({"message": reason}).to_string()));
    assert_has(environment.refresh().text(), "no access with {");
    assert_lacks(environment.public_record() + &environment.full_plan(), SECRET);
    assert_has(environment.output("first.password"), SECRET);
}

#[test]
fn a_backend_that_hangs_holds_up_nobody_else() {
    let (stuck, hanging) = with_mock("hanging", CHAIN);
    let (lively, answering) = with_mock("lively", CHAIN);
    stuck.sync();
    lively.sync();
    lively.edit(json!({"interval": "1s"}));

    // No time-out can end this read, so the other Environment must be going on beside it.
    stuck.team.edit_provisioner("mock", json!({"limits": {"readTimeout": "1h"}}));
    hanging.fail("read", || Fault::Hang);
    let (stuck_reads, lively_reads) = (hanging.count("read"), answering.count("read"));
    stuck.annotate("refresh", Some("now"));
    until("the read hangs", || hanging.count("read") > stuck_reads);
    until("the other keeps its interval", || answering.count("read") > lively_reads + 3);
    lively.edit(json!({"interval": "1h"}));

    stuck.team.edit_provisioner("mock", json!({"limits": {"readTimeout": "500ms"}}));
    hanging.fail("read", || Fault::Hang);
    let status = stuck.reaches("Incomplete");
    assert_eq!((&status["drift"]["count"], &status["drift"]["unchecked"]), (&json!(0), &json!(2)));
    assert_eq!(status["drift"]["resources"][0]["reason"], "no answer within 500ms");
}
