//! What `joomiz migrate` writes and says. The round trips carry its manifests out.

use serde_json::json;

use super::{RANDOM, plain_state};
use crate::support::*;

#[test]
fn secrets_stay_out_of_the_manifests() {
    let code = r#"
        variable "on" { sensitive = true }
        variable "api_token" {}
        variable "services" {}
        resource "terraform_data" "it" { input = [var.on, var.api_token, var.services] }
    "#;
    let values = format!(
        "\u{feff}on = \"{SECRET}\"\r\napi_token = \"{SECRET}\"\r\n\
         services = {{ db = \"postgres://u:{SECRET}@db/shop\", cache = \"$${{{{ plain }}}}\" }}\r\n"
    );
    let team = Team::new("migrate-secrets");
    let project = Project::new(&team, &[("main.tf", code), ("prod.tfvars", &values)]);
    project.init("");
    project.apply("-var-file prod.tfvars");
    assert_lacks(project.migrate("--var-file prod.tfvars"), SECRET);
    assert_lacks(team.kubectl(&["get", "configmaps", "-o", "yaml"], ""), SECRET);
    let environment = team.existing("migrate-secrets");
    assert_eq!(environment.status().changes(), ["import module.main.terraform_data.it"]);
    environment.sync();
    project.take_back("migrate-secrets", "-var-file prod.tfvars");
}

#[test]
fn what_stands_in_the_way_is_named() {
    let team = Team::new("migrate-errors");
    let state = plain_state(1);
    let provisioner =
        "resource \"terraform_data\" \"it\" {\n  provisioner \"local-exec\" { command = \"true\" }\n}";
    let random = format!("{RANDOM}resource \"random_pet\" \"it\" {{}}");
    let cases = [
        (provisioner, &*state, "main.tf:2:"),
        ("resource \"terraform_data\" {", &state, "main.tf:1:"),
        (&random, &state, "run `tofu init` first"),
        ("terraform {\n  backend \"consul\" {}\n}", &state, "tofu state pull"),
        ("", "{\"version\": 4, ", "it is cut short"),
    ];
    for (code, state, cause) in cases {
        let project = Project::new(&team, &[("main.tf", code), ("terraform.tfstate", state)]);
        assert_has(project.shell("joomiz migrate .").refused(), cause);
    }
    let project = Project::new(&team, &[("main.tf", provisioner), ("terraform.tfstate", &state)]);
    assert_has(project.shell("joomiz migrate . --observe").ok(), "observe:");
}

#[test]
fn a_password_that_stands_in_a_provider_block_shows_in_no_plan() {
    let (team, server) = (Team::new("migrate-literal"), Postgres::shared());
    let config = server.provider_config();
    let code = json!({
        "terraform": {"required_providers": {"postgresql": {"source": "registry.terraform.io/hashicorp/postgresql"}}},
        "provider": {"postgresql": config},
        "resource": {"postgresql_role": {"it": {"name": "migrate_literal"}}},
    });
    let project = Project::new(&team, &[("main.tf.json", &code.to_string())]);
    project.init("");
    project.apply("");
    let manifests = project.migrate("");
    let environment = team.existing("migrate-literal");
    assert_has(environment.wait(|it| it["plan"]["id"].is_string()).text(), "{password: (sensitive)}");
    let shown = [manifests, environment.full_plan(), environment.public_record()];
    assert_lacks(shown.concat(), config["password"].as_str().unwrap());
    environment.sync();
}
