//! Estates that OpenTofu has made: observing them, adopting them, and giving them back.

mod adopt;
#[cfg(feature = "aws-tests")]
mod aws;
mod migrate;
mod observe;
mod stores;

use serde_json::{Value, json};

use crate::support::*;

const RANDOM: &str = r#"
terraform {
  required_providers {
    random = { source = "registry.terraform.io/hashicorp/random" }
  }
}
"#;

/// Each as `id state`.
fn drifted(status: &Status) -> Vec<String> {
    let all = status["drift"]["resources"].as_array().into_iter().flatten();
    all.map(|it| format!("{} {}", it["id"].as_str().unwrap(), it["state"].as_str().unwrap())).collect()
}

fn put_state(team: &Team, state: &str) {
    team.put_secret("state", json!({"tfstate": state}));
}

fn in_a_secret() -> Value {
    json!({"secretKeyRef": {"name": "state", "key": "tfstate"}})
}

/// A state of so many `terraform_data`, which need no Provisioner.
fn plain_state(objects: usize) -> String {
    let instance = |n| json!({"index_key": n, "attributes": {"id": format!("id-{n}")}});
    let resource = json!({
        "mode": "managed", "type": "terraform_data", "name": "it",
        "provider": "provider[\"terraform.io/builtin/terraform\"]",
        "instances": (0..objects).map(instance).collect::<Value>(),
    });
    json!({"version": 4, "serial": objects, "lineage": "plain", "resources": [resource]}).to_string()
}

/// The example, applied, with its state in the namespace.
fn applied_example(team: &Team, server: &Postgres) -> Project {
    let project = Project::copy_of(team, &in_project("examples/terraform"));
    let config = server.provider_config();
    let login: Value =
        ["host", "port", "username", "password"].into_iter().map(|it| (it, config[it].clone())).collect();
    project.write("terraform.tfvars.json", &json!({"server": login, "name": team.namespace}).to_string());
    project.init(&format!("-backend-config=namespace={}", team.namespace));
    project.apply("");
    project
}

#[test]
fn an_estate_is_observed_adopted_changed_and_given_back() {
    let (team, server) = (Team::new("roundtrip"), Postgres::shared());
    let project = applied_example(&team, server);
    let outputs = || project.shell("tofu output -json").ok();
    let first_outputs = outputs();
    let password = project.shell("tofu output -raw password").ok();
    let limit = || server.database("roundtrip", "datconnlimit");

    let observing = project.migrate("--observe");
    let environment = team.existing("roundtrip");
    let status = environment.wait(|it| it["phase"] == "InSync" && it["states"][0]["objects"] == 4);
    assert_eq!(drifted(&status), [""; 0]);

    server.sql("ALTER DATABASE roundtrip CONNECTION LIMIT 21");
    let status = environment.refresh();
    assert_eq!(drifted(&status), ["observe.main.postgresql_database.it changed"]);
    assert_has(status.text(), "connection_limit: recorded 20, real 21");
    assert_eq!((&status["plan"]["id"], &status["drift"]["acceptId"]), (&Value::Null, &Value::Null));

    project.write("more.auto.tfvars", "connections = 30");
    project.apply("");
    assert_eq!((drifted(&environment.refresh()), limit()), (vec![], "30".to_owned()));

    let data = r#"data "tls_public_key" "it" { private_key_pem = tls_private_key.signing.private_key_pem }"#;
    project.write("data.tf", data);
    let adopting = project.migrate("");
    for manifests in [observing, adopting] {
        assert_lacks(manifests, server.provider_config()["password"].as_str().unwrap());
    }
    let status = environment.wait(|it| it["plan"]["id"].is_string() && it["plan"]["incomplete"] == false);
    assert!(status.changes().iter().all(|it| it.starts_with("import ")), "{}", status.text());
    assert_eq!(status.changes().len(), 4);
    let rows = || {
        let role = server.sql("SELECT xmin FROM pg_authid WHERE rolname = 'roundtrip_owner'");
        (role, server.database("roundtrip", "xmin"))
    };
    let before = rows();
    environment.sync();
    assert_eq!((rows(), environment.output("password")), (before, password.clone()));

    project.write("more.auto.tfvars", "connections = 40");
    project.migrate("");
    let status = environment.wait(|it| it["plan"]["id"].is_string());
    assert_eq!(status.changes(), ["update module.main.postgresql_database.it"]);
    environment.sync();
    assert_eq!(limit(), "40");
    assert_lacks(environment.public_record(), &password);

    project.take_back("roundtrip", "");
    assert_eq!(outputs(), first_outputs);
}

#[test]
fn the_demo_finds_drift_and_keeps_the_password() {
    let mut demo = std::process::Command::new(in_project("scripts/demo-terraform"));
    let story = run(demo.env("JOOMIZ", JOOMIZ), "").ok();
    for part in ["connection_limit: recorded 20, real 21", "The password is the one", "No changes."] {
        assert_has(&story, part);
    }
}
