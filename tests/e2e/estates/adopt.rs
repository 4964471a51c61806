//! Imports from a state.

use serde_json::{Value, json};

use super::{RANDOM, in_a_secret, put_state};
use crate::support::*;

fn with_random(namespace: &str) -> Team {
    Team::new(namespace).with_provider(provider("random", json!({}))).allowing_imports("random")
}

fn applied(team: &Team, code: &str) -> (Project, Value) {
    let project = Project::new(team, &[("versions.tf", RANDOM), ("main.tf", code)]);
    project.init("");
    let state = serde_json::from_str(&project.apply("")).unwrap();
    (project, state)
}

fn instances<'a>(state: &'a mut Value, name: &str) -> &'a mut Vec<Value> {
    let resource = state["resources"].as_array_mut().unwrap().iter_mut().find(|it| it["name"] == name);
    resource.unwrap()["instances"].as_array_mut().unwrap()
}

/// The Environment `name`, which calls `code` and imports the state into it.
fn adopting(team: &Team, name: &str, code: &str) -> Environment {
    let file = json!({
        "resources": {}, "modules": {"main": {"source": "./"}},
        "imports": [{"to": "module.main", "state": in_a_secret()}],
    });
    let data = json!({"joomiz.yaml": file.to_string(), "versions.tf": RANDOM, "main.tf": code});
    team.world.create(&team.path("configmaps"), &json!({"metadata": {"name": name}, "data": data}));
    let from = json!({"configMapKeyRef": {"name": name, "key": "joomiz.yaml"}});
    team.environment_with(name, json!({"joomizYamlFrom": from, "interval": "1h"}))
}

#[test]
fn an_object_comes_with_its_taint_its_predecessor_and_its_moves() {
    let team = with_random("adopt-whole");
    let kept = r#"
        resource "random_pet" "tainted" {}
        resource "random_id" "succeeded" { byte_length = 4 }
        resource "terraform_data" "typed" { input = { zones = toset(["a", "b"]), sizes = tolist([1]) } }
        output "typed" { value = terraform_data.typed.output }
    "#;
    let before = r#"
        resource "random_pet" "old" {}
        resource "random_pet" "counted" {}
        resource "random_pet" "left" {}
    "#;
    let after = r#"
        resource "random_pet" "new" {}
        resource "random_pet" "counted" { count = 1 }
        moved {
          from = random_pet.old
          to   = random_pet.new
        }
    "#;
    let (project, mut state) = applied(&team, &format!("{kept}{before}"));
    instances(&mut state, "tainted")[0]["status"] = json!("tainted");
    let mut deposed = instances(&mut state, "succeeded")[0].clone();
    (deposed["deposed"], deposed["attributes"]["id"]) = (json!("00000001"), json!("AAAAAA"));
    instances(&mut state, "succeeded").push(deposed);
    put_state(&team, &state.to_string());

    let code = format!("{kept}{after}");
    let environment = adopting(&team, "test", &code);
    let status = environment.status();
    assert!(status.changes().iter().all(|it| it.starts_with("import ")), "{}", status.text());
    assert_eq!(status.changes().len(), 5, "{}", status.text());
    assert_has(status.text(), "neither imports nor deletes: random_pet.left");
    let status = environment.apply();
    let mut actions = status.changes();
    actions.sort();
    assert!(actions[0].starts_with("delete module.main.random_id.succeeded"), "{}", status.text());
    assert_eq!(actions[1..], ["replace module.main.random_pet.tainted"]);
    environment.sync();

    project.write("main.tf", &code);
    let export = "joomiz record export test -n adopt-whole -o tfstate --module main";
    let refusal = project.shell(&format!("{export} | tofu state push -")).refused();
    assert_has(&refusal, "the state lacks random_pet.left");
    assert_has(&refusal, "unrelated state");
    project.shell("rm terraform.tfstate").ok();
    let mut exported = project.take_back("test", "");
    for (old, new) in [("old", "new"), ("counted", "counted"), ("succeeded", "succeeded"), ("typed", "typed")]
    {
        assert_eq!(
            instances(&mut exported, new)[0]["attributes"],
            instances(&mut state, old)[0]["attributes"]
        );
    }
}

#[test]
fn a_state_is_imported_once_by_one_environment_and_is_watched_afterwards() {
    let team = Team::new("adopt-once").with_provider(provider("random", json!({})));
    let code = r#"resource "random_password" "token" { length = 30 }"#;
    let (project, state) = applied(&team, code);
    let environment = adopting(&team, "test", code);
    let status = environment.status();
    assert_has(status.text(), "there is no Secret");
    assert_eq!(status.changes(), [""; 0]);

    put_state(&team, &state.to_string());
    assert_eq!(environment.wait(|it| it.text().contains("allowImport")).changes(), [""; 0]);
    let team = team.allowing_imports("random");
    let status = environment.refresh();
    assert_eq!(status.changes(), ["import module.main.random_password.token"]);

    let another_password = project.apply("-replace=random_password.token");
    put_state(&team, &another_password.replace(r#""name":"token""#, r#""name":"other""#));
    assert_eq!(environment.wait(|it| it.text().contains("so check `from`")).changes(), [""; 0]);
    put_state(&team, &another_password);
    assert_ne!(environment.refresh().plan_id(), status.plan_id());
    environment.sync();

    let rival = adopting(&team, "rival", code).status();
    assert_has(rival.text(), "another Environment");
    assert_eq!(rival.changes(), [""; 0]);

    put_state(&team, &project.apply("-replace=random_password.token"));
    let status = environment.wait(|it| it["states"][0]["changedSinceImport"] == true);
    assert_has(status.text(), "Terraform still runs somewhere");
    assert_has(team.event("StateChanged"), "module.main");
    assert_eq!(status.changes(), [""; 0]);

    put_state(&team, &another_password.replace(state["lineage"].as_str().unwrap(), "another"));
    let status = environment.wait(|it| it.text().contains("has another lineage"));
    assert_eq!((&status["states"][0]["changedSinceImport"], status.changes()), (&json!(true), vec![]));

    team.world.delete(&team.path("secrets/state"));
    assert_eq!(environment.refresh()["phase"], "InSync");
}

#[test]
fn one_object_of_a_state_becomes_a_resource_of_the_file() {
    let team = with_random("adopt-one");
    let (_, mut state) = applied(&team, r#"resource "random_password" "token" { length = 30 }"#);
    put_state(&team, &state.to_string());
    let password = instances(&mut state, "token")[0]["attributes"]["result"].as_str().unwrap().to_owned();
    let file = |from: &str| {
        let file = json!({
            "resources": {"token": {"type": "terraform/random_password", "settings": {"length": 30}}},
            "imports": [{"to": "token", "from": from, "state": in_a_secret()}],
            "outputs": {"TOKEN": "${{ resources.token.outputs.result }}"},
        });
        file.to_string()
    };
    let environment = team.environment("test", "resources: {}");
    let preview = team.joomiz(&["plan", "test", "-f", "-"], &file("random_password.token"));
    assert_has(preview.stdout, "a preview reads no state");

    let status = environment.edit_file(&file("random_password.tokn"));
    assert_has(status.text(), "has no random_password.tokn");
    assert_eq!(status.changes(), [""; 0]);
    assert_eq!(environment.edit_file(&file("random_password.token")).changes(), ["import token"]);
    environment.sync();
    assert_eq!(environment.output("TOKEN"), password);
    assert_lacks(environment.public_record(), &password);

    let mut exported =
        serde_json::from_str(&team.joomiz(&["record", "export", "test", "-o", "tfstate"], "").ok()).unwrap();
    assert_eq!(instances(&mut exported, "token"), instances(&mut state, "token"));
}

#[test]
fn the_export_of_a_part_cannot_take_the_place_of_the_whole() {
    let team = with_random("adopt-part");
    let code = r#"resource "random_pet" "it" {}"#;
    let (project, mut state) = applied(&team, code);
    state["resources"][0]["module"] = json!("module.app");
    put_state(&team, &state.to_string());
    let environment = adopting(&team, "test", code);
    assert_has(environment.status().text(), "one is module.app.random_pet.it, so check `from`");

    let file = json!({
        "resources": {}, "modules": {"main": {"source": "./"}},
        "imports": [{"to": "module.main", "from": "module.app", "state": in_a_secret()}],
    });
    team.world.patch(&team.path("configmaps/test"), &json!({"data": {"joomiz.yaml": file.to_string()}}));
    environment.sync();
    let push = "joomiz record export test -n adopt-part -o tfstate --module main | tofu state push -";
    let refusal = project.shell(push).refused();
    assert_has(&refusal, "only a part of secret://state/tfstate was imported");
    assert_has(&refusal, "unrelated state");
}
