//! What `joomiz migrate` writes and says. The round trips carry its manifests out.

use super::{RANDOM, plain_state};
use crate::support::*;

#[test]
fn secrets_stay_out_of_the_manifests() {
    let code = r#"
        variable "declared" { sensitive = true }
        variable "api_token" {}
        variable "services" {}
        resource "terraform_data" "it" { input = [var.declared, var.api_token, var.services] }
    "#;
    let values = format!(
        "\u{feff}declared = \"{SECRET}\"\r\napi_token = \"{SECRET}\"\r\n\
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
