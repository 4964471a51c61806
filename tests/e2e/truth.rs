//! What a status, a plan and the commands say is true, whatever the backend.

use serde_json::json;

use crate::kubernetes::core;
use crate::support::*;

fn database(settings: &str) -> String {
    format!(
        "resources:\n  db: {{type: managed-resource/postgres, settings: {{name: halfway_back, {settings}}}}}\n"
    )
}

#[test]
fn a_rollback_after_a_half_done_update_has_to_be_applied() {
    let server = Postgres::shared();
    let environment = Team::new("halfway-back")
        .with_postgres(server)
        .environment("test", &database("connection-limit: 20"));
    environment.sync();
    environment.edit_file(&database("connection-limit: 1, parameters: {timezone: Nowhere}"));
    assert_has(environment.apply().report(), "it has changed connection-limit all the same");
    let status = environment.edit_file(&database("connection-limit: 20"));
    assert!(!status.is("Ready") && status.changes() == ["update db"], "{}", *status);
    environment.sync();
    assert_eq!(server.database("halfway_back", "datconnlimit"), "20");
}

#[test]
fn drift_says_when_its_all_clear_is_stale_or_partial() {
    let (world, mock) = (World::own(), Mock::start());
    let team = Team::within(world.clone(), "stale").with_mock(&mock);
    let environment = team.environment("test", "resources: {a: {type: mock/queue}}");
    environment.sync();
    assert_has(team.joomiz(&["drift", "--strict"], "").ok(), "stale/test: no drift (read within the last");

    mock.fail("read", || Fault::refusal("no"));
    environment.refresh();
    team.joomiz(&["drift"], "").ok();
    assert_has(team.joomiz(&["drift", "--strict"], "").refused(), "not everything could be read");
    mock.heal();
    environment.refresh();

    world.stop_operator("TERM");
    team.kubectl(&["create", "rolebinding", "view", "--clusterrole=joomiz-view", "--user=viewer"], "");
    let viewer =
        world.write_kubeconfig("viewer", |config| config["users"][0]["user"]["as"] = json!("viewer"));
    let as_viewer = |args: &[&str]| {
        run(
            std::process::Command::new(world.binary())
                .args(args)
                .args(["-n", "stale", "--kubeconfig"])
                .arg(&viewer),
            "",
        )
    };
    let output = as_viewer(&["drift"]);
    assert_has(&output.stderr, "no operator serves it");
    assert_has(output.ok(), "(STALE: read ");
    assert_eq!(as_viewer(&["drift", "--strict"]).code, Some(1));
    let output = as_viewer(&["plan", "test", "--cached", "-o", "diff"]);
    assert_has(&output.stderr, "this plan may be out of date");
    assert_has(output.ok(), "Plan for stale/test: no changes");
}

#[test]
fn a_change_of_outputs_is_previewed_and_told_and_waits_under_never() {
    let file = |name: &str| format!("resources: {{a: {{type: mock/queue}}}}\noutputs: {{{name}: fixed}}\n");
    let (environment, _mock) = with_mock("told", &file("OLD"));
    let team = &environment.team;
    environment.sync();
    let preview = team.joomiz(&["plan", "test", "-f", "-", "--detailed-exitcode"], &file("NEW"));
    assert!(
        preview.code == Some(2) && preview.stdout.contains("NEW") && preview.stdout.contains("OLD"),
        "{}",
        preview.stdout
    );

    let status = environment.edit(json!({"approval": "Never", "joomizYaml": file("NEW")}));
    assert_has(status.diff(), "Outputs: ");
    assert_eq!((&*environment.output("OLD"), &*environment.output("NEW")), ("fixed", ""));
    environment.edit(json!({"approval": "Manual"}));
    assert_eq!((&*environment.output("OLD"), &*environment.output("NEW")), ("", "fixed"));
    assert_has(team.event("OutputsChanged"), "NEW");
    assert_has(team.joomiz(&["history", "test"], "").ok(), "NEW");
}

#[test]
fn a_hold_lets_dependents_go_on_during_an_outage() {
    let mut server = Postgres::own();
    let file = |image: &str| {
        let object = |name, data| json!({"type": "kubernetes/object", "settings": core("ConfigMap", name, json!({"data": data}))});
        let mut web = object("web", json!({"image": image}));
        web["depends-on"] = json!(["address"]);
        let address = object("address", json!({"host": "${{ resources.db.outputs.host }}"}));
        json!({"resources": {"db": {"type": "managed-resource/postgres"}, "address": address, "web": web}})
            .to_string()
    };
    let environment =
        Team::new("outage-hold").with_postgres(&server).with_kubernetes().environment("test", &file("new"));
    environment.sync();
    server.stop();
    let status = environment.edit_file(&file("old"));
    assert_has(status["plan"]["omitted"][0]["cause"].as_str().unwrap(), "db can't be read");
    environment.team.follow(status["plan"]["omitted"][0]["next"].as_str().unwrap());
    assert_eq!(environment.refresh().changes(), ["update web"]);
    assert_eq!(environment.apply()["lastApply"]["result"], "Succeeded");
}

#[test]
fn a_preview_takes_what_kustomize_prints_and_a_var() {
    let team = Team::new("pull-request").with_kubernetes();
    team.kubectl(
        &[
            "create",
            "rolebinding",
            "deployer",
            "--clusterrole=cluster-admin",
            "--serviceaccount=pull-request:deployer",
        ],
        "",
    );
    team.kubectl(&["delete", "rolebinding", "all"], "");
    let file = crate::kubernetes::file(
        json!({"it": core("ConfigMap", "it", json!({"data": {"size": "${{ vars.size }}"}}))}),
    );
    let spec = json!({
        "serviceAccountName": "deployer", "vars": {"size": "small"},
        "joomizYamlFrom": {"configMapKeyRef": {"name": "file-abc", "key": "joomiz.yaml"}},
    });
    let documents = [
        core("ConfigMap", "file-abc", json!({"data": {"joomiz.yaml": file}})),
        core("Service", "other", json!({})),
        json!({"apiVersion": "joomiz.io/v1alpha1", "kind": "Environment", "metadata": {"name": "new"}, "spec": spec}),
    ];
    let manifests = documents.map(|it| serde_yaml::to_string(&it).unwrap()).join("---\n");
    let plan = team.joomiz(&["plan", "new", "-f", "-", "--var", "size=large"], &manifests).ok();
    assert_has(plan, r#"+ data.size: "large""#);
}

#[test]
fn the_commands_work_beside_a_proxy_that_is_not_for_the_cluster() {
    let team = Team::new("proxied");
    let mut command = team.world.joomiz_command(&["drift", "-n", "proxied"]);
    command.env("HTTPS_PROXY", format!("http://127.0.0.1:{}", free_port())).env("NO_PROXY", "127.0.0.1");
    assert_has(run(&mut command, "").ok(), "0 of 0");
}
