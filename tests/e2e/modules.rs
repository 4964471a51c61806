//! Terraform modules: those in `modules/` beside OpenTofu, and what Joomiz does with modules that OpenTofu doesn't.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::compare::{Comparison, Providers, Side};
use crate::support::*;

fn comparison(name: &str, providers: &[&str]) -> Comparison {
    let all: Vec<_> = providers.iter().map(|name| provider(name, json!({}))).collect();
    comparison_on(name, &Providers { tofu: all.clone(), joomiz: all })
}

fn comparison_on(name: &str, providers: &Providers) -> Comparison {
    let folder = in_project("tests/e2e/modules").join(name);
    Comparison::new(Team::new(&format!("module-{name}")), &Git::start(), &folder, Path::new("."), providers)
}

/// Where the operator's providers have a file with this relative path and this content.
fn written_files(world: &World, path: &str, content: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut open: Vec<_> = world.file("").read_dir().unwrap().map(|it| it.unwrap().path()).collect();
    open.retain(|it| it.to_string_lossy().contains("joomiz-module-"));
    while let Some(folder) = open.pop() {
        open.extend(folder.read_dir().into_iter().flatten().flatten().map(|it| it.path()));
        found.extend(
            Some(folder.join(path)).filter(|it| std::fs::read(it).is_ok_and(|it| it == content.as_bytes())),
        );
    }
    found
}

/// A change by hand. Returns false for anything but a `local_file` with a content.
pub fn write_to_a_file(comparison: &Comparison, side: Side, address: &str, attributes: &Value) -> bool {
    let (Some(path), Some(content)) = (attributes["filename"].as_str(), attributes["content"].as_str())
    else {
        return false;
    };
    let files = match side {
        _ if !address.contains("local_file.") => return false,
        Side::Tofu => vec![comparison.folders()[0].join(path)],
        Side::Joomiz => written_files(&comparison.joomiz.environment.team.world, path, content),
    };
    for file in &files {
        std::fs::write(file, "by hand").unwrap();
    }
    !files.is_empty()
}

#[track_caller]
fn edit_by_hand(comparison: &Comparison) {
    assert!(comparison.by_hand(|side, address, it| write_to_a_file(comparison, side, address, it)));
}

#[test]
fn variables_loops_data_sources_and_functions() {
    let mut both = comparison("values", &["cloudinit", "local", "null", "random", "time"]);
    let inputs = json!({"name": "shop", "zone": null});
    assert_eq!(both.agree("create", Some(&inputs)), 9);
    assert_eq!(both.agree("after it", Some(&inputs)), 0);
    assert_has(both.refuse(&json!({"name": "Shop1"}), "has more than letters"), "variables.tf");
    both.refuse(&json!({"name": "a"}), "Too many copies");
    let teams = json!({"web": {"size": 2}, "ops": {"roles": ["admin"]}});
    let inputs = json!({"name": "shop", "copies": "3", "teams": teams, "extra": true});
    assert_eq!(both.agree("changed input", Some(&inputs)), 9);
    edit_by_hand(&both);
    assert_eq!(both.agree("change by hand", Some(&inputs)), 1);
    assert_lacks(both.joomiz.environment.public_record(), "not-to-be-shown");
    assert_eq!(both.agree("destroy", None), 9);
}

#[test]
fn nested_modules_that_use_each_other_and_an_alias() {
    let mut both = comparison("nested", &["tls"]);
    assert_eq!(both.agree("create", Some(&json!({}))), 14);
    assert_eq!(both.agree("after it", Some(&json!({}))), 0);
    assert_eq!(both.agree("changed input", Some(&json!({"stages": ["prod"], "word": "two"}))), 8);
    assert_eq!(both.agree("destroy", None), 9);
}

#[test]
fn lifecycle_conditions_and_checks() {
    let mut both = comparison("lifecycle", &["cloudinit", "null", "random"]);
    assert_eq!(both.agree("create", Some(&json!({}))), 8);
    assert_eq!(both.agree("after it", Some(&json!({}))), 0);
    assert_eq!(both.joomiz.environment.status()["checks"][0]["result"], "Passed");
    assert_has(both.refuse(&json!({"era": 11}), "is past the limit"), "main.tf");
    both.refuse(&json!({"limit": 13}), "is unlucky");
    assert_eq!(both.agree("changed input", Some(&json!({"era": 2}))), 5);
    assert_has(both.joomiz.environment.status()["checks"][0].to_string(), "no longer the first era");
    assert_eq!(both.agree("destroy", None), 8);
}

#[test]
fn moves_imports_and_removals() {
    let mut both = comparison("refactored", &["null", "random"]);
    assert_eq!(both.agree("create", Some(&json!({}))), 9);
    both.take_next_files();
    assert_eq!(both.agree("refactored", Some(&json!({}))), 12);
    assert_eq!(both.agree("after it", Some(&json!({}))), 0);
    assert_eq!(both.agree("destroy", None), 9);
}

#[test]
fn json_tofu_and_override_files() {
    let mut both = comparison("syntaxes", &["cloudinit"]);
    assert_eq!(both.agree("create", Some(&json!({}))), 4);
    assert_eq!(both.agree("changed input", Some(&json!({"size": 2}))), 3);
    assert_has(both.joomiz.environment.output("all"), "tofu");
    assert_eq!(both.agree("destroy", None), 5);
}

#[test]
fn providers_find_the_modules_files_and_each_others() {
    let mut both = comparison("files", &["archive", "local"]);
    assert_eq!(both.agree("create", Some(&json!({}))), 2);
    assert_eq!(both.agree("after it", Some(&json!({}))), 0);
    // A preview makes the archive anew, among the candidate's files.
    let candidate = tempfile::tempdir().unwrap();
    copy_folder(&both.folders()[1], &candidate.path().join("main"));
    std::fs::write(
        candidate.path().join("joomiz.yaml"),
        "{resources: {}, modules: {main: {source: ./main}}}",
    )
    .unwrap();
    let team = &both.joomiz.environment.team;
    let plan = team
        .joomiz(&["plan", "test", "-f", candidate.path().to_str().unwrap(), "--strict", "-o", "diff"], "");
    assert_lacks(plan.ok(), "local_file");
    both.take_next_files();
    assert_eq!(both.agree("changed input", Some(&json!({"greeting": "hi"}))), 1);
    edit_by_hand(&both);
    assert_eq!(both.agree("change by hand", Some(&json!({"greeting": "hi"}))), 1);
    assert_eq!(both.agree("destroy", None), 2);
}

#[test]
fn an_ephemeral_value_is_used_and_never_stored() {
    let servers = [Postgres::shared(), &Postgres::own()];
    let [tofu, joomiz] = servers.each_ref().map(|server| {
        let config = server.provider_config();
        let mut postgresql = provider("postgresql", json!({}));
        postgresql["env"] = json!({
            "PGHOST": config["host"], "PGPORT": config["port"].to_string().trim_matches('"'), "PGSSLMODE": "disable",
            "PGUSER": config["username"], "PGPASSWORD": config["password"],
        });
        vec![postgresql, provider("random", json!({}))]
    });
    let mut both = comparison_on("ephemeral", &Providers { tofu, joomiz });
    let hashes = || {
        let query = "SELECT rolpassword FROM pg_authid WHERE rolname LIKE 'module_ephemeral%'";
        servers[1].sql(query)
    };
    assert_eq!(both.agree("create", Some(&json!({}))), 2);
    let first = hashes();
    assert_has(&first, "SCRAM");
    assert_eq!(both.agree("after it", Some(&json!({}))), 0);
    assert_eq!(both.agree("changed input", Some(&json!({"revision": 2}))), 2);
    assert_ne!(hashes(), first);
    let record = both.joomiz.environment.team.joomiz(&["record", "export", "test"], "").ok();
    assert!(!regex::Regex::new(r"never-stored-\w{20}").unwrap().is_match(&record), "{record}");
    assert_eq!(both.agree("destroy", None), 2);
}

/// The Environment `test`, whose ConfigMap has a joomiz.yaml that calls the `main.tf` beside it.
fn beside(team: &Team, call: Value, module: &str) -> Environment {
    let mut call = call;
    call["source"] = json!("./");
    let file = json!({"resources": {}, "modules": {"app": call}});
    let data = json!({"joomiz.yaml": file.to_string(), "main.tf": module});
    team.world.create(&team.path("configmaps"), &json!({"metadata": {"name": "code"}, "data": data}));
    let from = json!({"configMapKeyRef": {"name": "code", "key": "joomiz.yaml"}});
    team.environment_with("test", json!({"joomizYamlFrom": from, "interval": "1h"}))
}

fn rewrite(environment: &Environment, module: &str) -> Status {
    let team = &environment.team;
    team.world.patch(&team.path("configmaps/code"), &json!({"data": {"main.tf": module}}));
    // Joomiz can't know that its watch lags.
    std::iter::repeat_with(|| environment.refresh()).nth(1).unwrap()
}

#[test]
fn a_count_from_the_apply_is_deferred_and_the_clock_retires_no_plan() {
    let module = r#"
resource "random_integer" "copies" {
  min = 2
  max = 2
}
resource "terraform_data" "copy" {
  count = random_integer.copies.result
}
resource "terraform_data" "stamp" {
  input = "${timestamp()} ${uuid()}"
  lifecycle { ignore_changes = [input] }
}"#;
    let team = Team::new("module-deferred").with_provider(provider("random", json!({})));
    let environment = beside(&team, json!({}), module);
    let first = environment.status();
    assert_eq!(first["plan"]["omittedSummary"], "1 deferred", "{}", first.text());
    assert_eq!(environment.refresh().plan_id(), first.plan_id());
    let copies = [0, 1].map(|n| format!("create module.app.terraform_data.copy[{n}]"));
    assert_eq!(environment.apply().changes(), copies);

    environment.annotate("hold", Some("module.app"));
    assert_eq!(environment.refresh()["plan"]["held"].as_array().unwrap().len(), 2);
    environment.annotate("hold", None);
    environment.refresh();
    environment.sync();
}

#[test]
fn all_that_use_one_ephemeral_resource_or_one_random_local_get_the_same_value() {
    let module = r#"
locals { ids = [for n in ["a", "b"] : uuid()] }
ephemeral "random_password" "it" { length = 20 }
resource "kubernetes_secret_v1" "copy" {
  count = 2
  metadata {
    name      = "copy-${count.index}"
    namespace = "module-same"
  }
  data_wo          = { password = ephemeral.random_password.it.result, first = local.ids[0], second = local.ids[1] }
  data_wo_revision = 1
}"#;
    let team = Team::new("module-same").with_provider(crate::terraform_drift::in_cluster("kubernetes"));
    team.provisioner(
        "random",
        json!({"category": "terraform", "dataTypes": ["*"], "terraform": provider("random", json!({}))}),
    );
    beside(&team, json!({}), module).sync();
    let [first, second] = ["copy-0", "copy-1"].map(|name| team.secret(name));
    assert_eq!(first, second);
    assert_eq!(first["password"].len(), 20);
    assert_ne!(first["first"], first["second"]);
}

#[test]
fn after_a_restart_in_an_apply_no_step_is_sent_with_other_files() {
    let module = r#"
resource "local_file" "first" {
  filename = "main.tf"
  content  = "generated"
}
resource "time_sleep" "wait" {
  create_duration = "3s"
  depends_on      = [local_file.first]
}
resource "local_file" "copy" {
  source     = "main.tf"
  filename   = "copy.txt"
  depends_on = [time_sleep.wait]
}"#;
    let team = Team::within(World::own(), "module-restart");
    let team = team.with_provider(provider("local", json!({}))).with_provider(provider("time", json!({})));
    let environment = beside(&team, json!({}), module);
    environment.begin_apply();
    environment.wait(|it| it["lastApply"]["ended"] == 1);
    environment.edit(json!({"suspend": true}));
    environment.wait(|it| it["lastApply"]["ended"] == 2);
    team.world.stop_operator("KILL");
    team.world.start_operator();
    until("the files that it has left are gone", || {
        written_files(&team.world, "main.tf", "generated").is_empty()
    });
    environment.edit(json!({"suspend": false}));
    assert_has(environment.reaches("Failed").report(), "no longer at hand");
    environment.sync();
    assert_eq!(written_files(&team.world, "copy.txt", "generated").len(), 1);
}

#[test]
fn a_resource_moves_into_a_module_and_out_again_whatever_its_category() {
    let team = Team::new("module-moves");
    team.provisioner("random", json!({"category": "chance", "terraform": provider("random", json!({}))}));
    let environment = beside(&team, json!({}), "resource \"random_pet\" \"it\" {}");
    let edit = |mut file: Value, from: &str, to: &str| {
        file["moved"] = json!([{"from": from, "to": to}]);
        team.world.patch(&team.path("configmaps/code"), &json!({"data": {"joomiz.yaml": file.to_string()}}));
        let status =
            environment.wait(|it| it.text().contains(&format!("    {to} (")) && it.text().contains(from));
        assert_eq!(status.changes(), [format!("move {to}")], "{}", status.text());
        environment.sync();
    };
    environment.sync();
    edit(json!({"resources": {"pet": {"type": "chance/random_pet"}}}), "module.app.random_pet.it", "pet");
    edit(json!({"resources": {}, "modules": {"new": {"source": "./"}}}), "pet", "module.new.random_pet.it");
}

#[test]
fn what_a_module_may_not_do_is_refused_at_its_line() {
    let team =
        Team::new("module-refusals").with_provider(provider("tls", json!({"proxy": {"from_env": false}})));
    let key = "resource \"tls_private_key\" \"a\" { algorithm = \"ED25519\" }\n";
    let environment = beside(&team, json!({"lifecycle": {"prevent-destroy": true}}), key);
    let cases = [
        ("resource \"terraform_data\" \"b\" {\n  provisioner \"local-exec\" {}\n}", 3, "Kubernetes Job"),
        ("data \"terraform_remote_state\" \"b\" {}", 2, "environments.<name>.outputs"),
        ("provider \"tls\" {\n  proxy { url = \"http://127.0.0.1:1\" }\n}", 3, "proxy.url"),
        ("terraform {\n  required_providers { tls = \">= 5\" }\n}", 1, "has 4.3.0"),
        ("data \"tls_public_key\" \"b\" { private_key_pem = \"x\" }", 2, "dataTypes"),
        ("resource \"random_pet\" \"b\" {}", 2, "hashicorp/random"),
        ("resource \"tls_private_key\" \"b\" {\n  algorithm = \"RSA\"\n  bits = 1\n}", 4, "\"bits\""),
        ("output \"b\" { value = tls_private_key.b.id }", 2, "did you mean"),
    ];
    for (more, line, cause) in cases {
        let status = rewrite(&environment, &format!("{key}{more}"));
        let error = &status["plan"]["errors"][0];
        assert_has(status.text(), cause);
        assert_eq!((&error["file"], &error["line"]), (&json!("main.tf"), &json!(line)), "{}", status.text());
    }
    let allowed = "provider \"tls\" {\n  proxy { from_env = false }\n}\nterraform {\n  backend \"s3\" {}\n}";
    assert_has(
        rewrite(&environment, &format!("{key}{allowed}")).text(),
        "the backend block at main.tf:6 has no effect",
    );
    environment.sync();
    assert_has(rewrite(&environment, "").text(), "prevent-destroy");
}

#[test]
fn a_folder_with_a_joomiz_yaml_is_a_module_and_can_be_previewed() {
    let team = Team::new("module-yaml").with_postgres(Postgres::shared()).with_kubernetes();
    let environment = team.environment("test", "resources: {}");
    let folder = in_project("examples/modules");
    let folder = folder.to_str().unwrap();
    assert_has(team.joomiz(&["validate", folder], "").ok(), "valid");
    let plan = team.joomiz(&["plan", "test", "-f", folder], "").ok();
    assert_has(&plan, r#"module.service["orders"].database (created)"#);
    assert_eq!(environment.status()["phase"], "InSync");

    let git = Git::start();
    let repository = git.repository("estate");
    copy_folder(Path::new(folder), &repository.folder);
    let commit = repository.commit(&[]);
    team.allow("git", json!({"urls": [repository.source]}));
    let status = environment.edit(json!({"joomizYaml": null, "joomizYamlFrom": {"url": repository.source}}));
    assert_eq!(status["sources"], json!([{"source": repository.source, "revision": commit}]));
    environment.sync();
    assert_has(&team.secret("orders-database")["url"], "postgresql://");
    assert_has(environment.output("DEPLOYMENTS"), "orders");
}

#[test]
fn files_are_there_after_a_restart_and_only_for_their_own_environment() {
    let world = World::own();
    let git = Git::start();
    let repository = git.repository("code");
    copy_folder(&in_project("tests/e2e/modules/files"), &repository.folder);
    copy_folder(&in_project("tests/e2e/chart"), &repository.folder.join("chart"));
    let release = "resource \"helm_release\" \"app\" {\n  name = \"app\"\n  namespace = \"files\"\n  chart = \"./chart\"\n}";
    let thief = "variable \"path\" {}\ndata \"local_file\" \"it\" { filename = var.path }\noutput \"it\" { value = data.local_file.it.content }";
    repository.commit(&[("release.tf", release), ("thief/main.tf", thief)]);
    let everywhere = |name: &str| json!({"category": "terraform", "dataTypes": ["*"], "namespaceSelector": {}, "terraform": provider(name, json!({}))});
    let [team, other] = ["files", "other"].map(|name| Team::within(world.clone(), name));
    for name in ["archive", "local"] {
        team.provisioner(name, everywhere(name));
    }
    let mut helm = provider("helm", json!({"kubernetes": {"config_path": world.file("admin.kubeconfig")}}));
    helm["paths"] = json!({"read": [world.file("admin.kubeconfig"), world.file("certs")]});
    let team = team.with_provider(helm);
    for team in [&team, &other] {
        team.allow("git", json!({"urls": [repository.source]}));
    }
    let environment = team.environment(
        "test",
        &json!({"resources": {}, "modules": {"app": {"source": repository.source}}}).to_string(),
    );
    let plan = environment.status().plan_id();
    world.stop_operator("KILL");
    for entry in world.file("").read_dir().unwrap().map(|it| it.unwrap().path()) {
        if entry.to_string_lossy().contains("joomiz-module-") {
            std::fs::remove_dir_all(entry).unwrap();
        }
    }
    world.start_operator();
    let status = environment.approve(&plan);
    assert_eq!(status["phase"], "InSync", "{}{}", status.report(), status.text());
    assert_has(world.helm(&["list", "-n", "files"]).ok(), "deployed");

    let path = written_files(&world, "code/handler.txt", "first\n").remove(0);
    let call = json!({"source": format!("{}//thief", repository.source), "inputs": {"path": path}});
    let status =
        other.environment("test", &json!({"resources": {}, "modules": {"it": call}}).to_string()).status();
    assert_has(status.text(), "permission denied");
}
