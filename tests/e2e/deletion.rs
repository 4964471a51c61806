//! The deletion policies.

use serde_json::json;

use crate::approval::CHAIN;
use crate::support::*;

const WAY_OUT: &str = r#"--type=merge -p '{"spec":{"deletionPolicy":"Retain"}}'"#;

#[test]
fn the_unattended_example_comes_and_goes_without_a_trace() {
    let server = Postgres::shared();
    let environment = Team::new("unattended").with_postgres(server).example("unattended/environment.yaml");
    environment.reaches("InSync");
    let name = environment.output("DATABASE");
    assert_eq!(server.database(&name, "datconnlimit"), "5");
    environment.delete();
    environment.vanishes();
    assert_eq!(
        (server.database(&name, "oid"), environment.output("DATABASE")),
        (String::new(), String::new())
    );
    assert_eq!(environment.record_secrets(), [""; 0]);
}

#[test]
fn destroy_on_approval_waits_for_its_plan_also_under_auto() {
    let (environment, mock) = with_mock("destroy-asked", CHAIN);
    environment.edit(json!({"deletionPolicy": "DestroyOnApproval", "approval": "Auto"}));
    environment.reaches("InSync");
    mock.changes();
    environment.delete();
    let status = environment.wait(|status| status.summary() == "-2");
    let message = status.condition("Ready")["message"].as_str().unwrap();
    assert_has(message, &format!("joomiz.io/approve={}", status.plan_id()));
    assert_has(message, WAY_OUT);
    assert_eq!((&status["phase"], mock.changes().len()), (&json!("Deleting"), 0));
    assert_has(
        environment.team.joomiz(&["apply", "test"], "yes\n").ok(),
        "Warning: this plan destroys 2 resources",
    );
    environment.vanishes();
    assert_eq!(mock.changes(), ["delete second", "delete first"]);
}

#[test]
fn a_stuck_deletion_says_why_and_is_released_by_retain() {
    let protected = CHAIN.replace("queue}", "queue, lifecycle: {prevent-destroy: true}}");
    let (environment, mock) = with_mock("destroy-stuck", &protected);
    environment.edit(json!({"deletionPolicy": "Destroy"}));
    environment.sync();
    mock.fail("read", || Fault::Reply(503, String::new()));
    environment.delete();
    assert_has(
        environment.wait(|status| status.is("Stalled")).stall(),
        "DeletionBlocked: The deletion can't end, since first can't be read",
    );
    mock.heal();
    let stall = environment.refresh().stall();
    assert_has(&stall, "prevent-destroy is set for first");
    assert_has(&stall, WAY_OUT);
    environment.team.world.patch(&environment.path(), &json!({"spec": {"deletionPolicy": "Retain"}}));
    environment.vanishes();
    assert_eq!(mock.resources(), ["first", "second"]);
    environment.team.environment("test", &protected).reaches("InSync");
}

#[test]
fn a_namespace_is_deleted_under_each_policy() {
    let file = r#"resources:
  jobs: {type: mock/queue, settings: {note: "${{ secrets.app.key }}"}}
  map:
    type: kubernetes/object
    settings: {apiVersion: v1, kind: ConfigMap, metadata: {name: it}, data: {url: "${{ resources.jobs.outputs.url }}"}}
"#;
    let started = ["Retain", "DestroyOnApproval", "Destroy"].map(|policy| {
        let mock = Mock::start();
        let team = Team::new(&format!("ending-{}", policy.to_lowercase())).with_mock(&mock).with_kubernetes();
        team.put_secret("app", json!({"key": SECRET}));
        team.kubectl(&["create", "configmap", "file", "--from-file=it=/dev/stdin"], file);
        let source = json!({"configMapKeyRef": {"name": "file", "key": "it"}});
        let environment = team.environment_with(
            "test",
            json!({"joomizYamlFrom": source, "deletionPolicy": policy, "interval": "1s"}),
        );
        environment.sync();
        team.kubectl(&["delete", "secret/app", "rolebinding/all", "configmap/file"], "");
        team.world.delete(&format!("/api/v1/namespaces/{}", team.namespace));
        (policy, environment, mock)
    });
    for (policy, environment, mock) in started {
        if policy == "DestroyOnApproval" {
            let status = environment.wait(|status| status["phase"] == "Deleting" && status.summary() == "-2");
            assert_has(status.condition("Ready")["message"].as_str().unwrap(), WAY_OUT);
            environment.annotate("approve", Some(&status.plan_id()));
        }
        environment.vanishes();
        let kept = usize::from(policy == "Retain");
        assert_eq!((mock.resources().len(), environment.record_secrets().len()), (kept, kept), "{policy}");
    }
}

#[test]
fn what_the_file_last_said_against_a_loss_holds_though_it_was_never_applied() {
    let edits = [
        (
            "resources: {b: {type: mock/queue, lifecycle: {prevent-destroy: true}}}\nmoved: [{from: a, to: b}]",
            "prevent-destroy is set for a",
        ),
        (
            "resources: {a: {type: mock/queue, settings: {sise: 1}, lifecycle: {prevent-destroy: true}}}",
            "prevent-destroy is set for a",
        ),
        ("resources: {held: {type: mock/queue}}\nmoved: [{from: a, to: held}]", "a stays"),
        ("resources: {}\nremoved: [{from: a, destroy: false}]", ""),
    ];
    for (number, (file, stall)) in edits.into_iter().enumerate() {
        let (environment, mock) =
            with_mock(&format!("last-word-{number}"), "resources: {a: {type: mock/queue}}");
        environment.edit(json!({"deletionPolicy": "Destroy"}));
        environment.annotate("hold", Some("held"));
        environment.sync();
        environment.edit_file(file);
        if !file.contains("held") {
            environment.edit(json!({"joomizYaml": null, "joomizYamlFrom": {"configMapKeyRef": {"name": "gone", "key": "it"}}}));
        }
        environment.delete();
        match stall {
            "" => environment.vanishes(),
            _ => assert_has(environment.reaches("Deleting").stall(), stall),
        }
        assert_eq!(mock.changes(), ["create a"]);
    }
}

#[test]
fn destroy_lifts_no_protection_unasked() {
    let (environment, _mock) = with_mock(
        "destroy-lifting",
        "resources: {a: {type: mock/queue, lifecycle: {prevent-destroy: true}}}",
    );
    environment.edit(json!({"deletionPolicy": "Destroy"}));
    environment.sync();
    environment.edit_file("resources: {}\nremoved: [{from: a, destroy: false}]");
    environment.delete();
    assert_has(
        environment.reaches("Deleting")["autoApproval"].to_string(),
        "it lifts the prevent-destroy of a",
    );
}
