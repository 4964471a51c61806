//! `data` and `checks`.

use serde_json::json;

use crate::support::*;

#[test]
fn the_example_reads_at_every_refresh_and_warns_of_a_failed_check() {
    let team = Team::new("checked").with_kubernetes();
    team.kubectl(
        &["create", "configmap", "platform", "--from-literal=region=eu", "--from-literal=free-slots=5"],
        "",
    );
    let environment = team.example("checks/environment.yaml");
    assert_has(environment.status().stall(), "has to list it in dataTypes");
    team.edit_provisioner("kubernetes", json!({"dataTypes": ["object"]}));
    assert_eq!(environment.sync()["checks"], json!([{"name": "room-to-grow", "result": "Passed"}]));
    assert_eq!(environment.output("REGION"), "eu");

    team.world.patch(&team.path("configmaps/platform"), &json!({"data": {"free-slots": "1"}}));
    let status = environment.refresh();
    assert_eq!((&status["phase"], &status["checks"][0]["result"]), (&json!("InSync"), &json!("Failed")));
    assert_has(team.event("CheckFailed"), "room-to-grow: The platform is nearly full");
    assert_eq!(team.joomiz(&["plan", "checks"], "").code, Some(0));
    assert_has(
        team.joomiz(&["plan", "checks", "--strict"], "").refused(),
        "the check room-to-grow has failed",
    );

    team.world.patch(&team.path("configmaps/platform"), &json!({"data": {"region": "us"}}));
    assert_has(environment.refresh().text(), r#"~ data.region: "eu" -> "us""#);
    environment.sync();
    team.world.delete(&team.path("configmaps/platform"));
    let status = environment.refresh();
    assert_has(status.text(), "kubernetes/object data.platform: there is no such object");
    assert_eq!(
        (&status["phase"], status.is("Ready"), environment.output("REGION")),
        (&json!("Incomplete"), true, "us".to_owned())
    );
}

#[test]
fn a_read_waits_for_what_it_depends_on_and_stays_in_the_sandbox() {
    let folder = tempfile::tempdir().unwrap();
    let mut local = provider("local", json!({}));
    local["paths"] = json!({"write": [folder.path()]});
    let team = Team::new("deferred").with_provider(local);
    team.edit_provisioner("local", json!({"dataTypes": ["local_*"]}));
    let mut file = json!({
        "resources": {
            "original": {"type": "terraform/local_file", "settings": {"filename": folder.path().join("a"), "content": "hello"}},
            "copy": {"type": "terraform/local_file", "settings": {"filename": folder.path().join("b"), "content": "${{ data.it.outputs.content }}!"}},
        },
        "data": {
            "it": {"type": "terraform/local_file", "settings": {"filename": "${{ resources.original.outputs.filename }}"}},
            "token": {"type": "terraform/local_file", "settings": {"filename": team.world.file("operator.kubeconfig")}},
        },
        "checks": {"leak": {"value": "${{ data.token.outputs.content }}", "matches": "token"}},
        "outputs": {"TEXT": "${{ data.it.outputs.content }}"},
    });
    let environment = team.environment("test", &file.to_string());
    let status = environment.status();
    assert_eq!((status.summary(), &status["plan"]["incomplete"]), ("+2 <=1", &json!(false)));
    assert_has(status.text(), "+ content: (known after apply)");
    assert_has(status["checks"][0]["message"].as_str().unwrap(), "permission denied");
    environment.sync();
    assert_eq!(
        std::fs::read_to_string(folder.path().join("b")).unwrap() + &environment.output("TEXT"),
        "hello!hello"
    );

    file["data"]["it"]["settings"] = json!({"filenam": "x"});
    assert_has(environment.edit_file(&file.to_string()).stall(), r#"did you mean "filename"?"#);
}
