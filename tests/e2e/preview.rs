//! Planning a candidate file.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_pipeline_previews_with_no_other_right_and_changes_nothing() {
    let server = Postgres::shared();
    let team = Team::within(World::own(), "pipeline").with_postgres(server);
    let named = |path| example(path).replace("name: shop\n", "name: pipeline\n");
    team.kubectl(&["apply", "-f", "-"], &named("postgres/environment.yaml").replace("5s", "1h"));
    let environment = team.existing("test");
    environment.sync();
    team.kubectl(&["apply", "-f", "-"], &example("preview/role.yaml"));
    team.kubectl(&["create", "rolebinding", "ci", "--role=previewer", "--user=ci"], "");
    let kubeconfig =
        team.world.write_kubeconfig("ci", |config| config["users"][0]["user"]["as"] = json!("ci"));
    let plan = |args: &[&str], input: &str| {
        run(
            Command::new(JOOMIZ)
                .env_clear()
                .env("KUBECONFIG", &kubeconfig)
                .args(["plan", "test", "-n", "pipeline"])
                .args(args),
            input,
        )
    };
    assert_has(plan(&[], "").refused(), "forbidden");

    // The candidate agrees with this drift, which a real plan would take into the record.
    server.sql("ALTER DATABASE pipeline CONNECTION LIMIT 50");
    let head = format!("/api/v1/namespaces/joomiz-system/secrets/{}", environment.record_secrets()[0]);
    let state = || {
        [&environment.path(), &head, &team.path("secrets")]
            .map(|path| team.world.get(path).map(|it| it.get("items").cloned().unwrap_or(it)))
    };
    let before = state();
    let code = |file: &str| plan(&["-f", "-", "--detailed-exitcode"], file).code;
    let manifest = named("postgres/environment.yaml");
    assert_eq!(
        [code(&manifest.replace("20", "50")), code(&manifest.replace("20", "many")), code(&manifest)],
        [0, 1, 2].map(Some)
    );
    let shown: Value =
        serde_json::from_str(&plan(&["-f", "-", "-o", "json"], &manifest.replace("20", "60")).ok()).unwrap();
    assert_eq!(
        shown["plan"]["changes"][0]["settings"],
        json!([{"path": "connection-limit", "before": "50", "after": "60"}])
    );
    assert_eq!(shown["plan"]["id"], json!(null));
    assert_eq!(team.kubectl(&["get", "previews", "-o", "name"], ""), "");

    team.kubectl(&["apply", "-f", "-"], &named("preview/preview.yaml"));
    team.kubectl(
        &["wait", "preview/more-connections", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=90s"],
        "",
    );
    assert_eq!(state(), before);
}

#[test]
fn a_candidate_gets_no_secret_and_no_read_that_the_environment_lacks() {
    let mock = Mock::start();
    let team = Team::new("unreviewed").with_mock(&mock).with_kubernetes();
    team.edit_provisioner("kubernetes", json!({"dataTypes": ["object"]}));
    team.put_secret("app", json!({"key": SECRET, "other": format!("{SECRET}-2")}));
    team.kubectl(&["create", "configmap", "known", "--from-literal=size=4"], "");
    let file = r#"data:
  it: {type: kubernetes/object, settings: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${{ vars.name }}"}}}
resources:
  jobs: {type: mock/queue, settings: {note: "${{ secrets.app.key }}", size: "${{ data.it.outputs.data.size }}"}}
"#;
    team.environment_with("test", json!({"joomizYaml": file, "vars": {"name": "known"}})).sync();
    let plan = |file: &str| team.joomiz(&["plan", "test", "-f", "-"], file).ok();
    assert_has(plan(file), "0 resource types, 0 resources");

    let elsewhere = json!({"kind": "Environment", "spec": {"joomizYaml": file, "vars": {"name": "other"}}});
    let text = plan(&elsewhere.to_string());
    assert_has(
        &text,
        "Note: data.it is not read in a preview, since the Environment's own file doesn't read the same",
    );
    assert_has(&text, "~ size: 4 -> (known after apply)");
    for reference in
        ["secrets.app.key", "secrets.app.other", "secrets.nothing.here", "resources.jobs.outputs.password"]
    {
        let text = plan(&format!(
            "{file}  thief: {{type: mock/queue, settings: {{note: '${{{{ {reference} }}}}'}}}}"
        ));
        assert_has(text, &format!("Note: {reference} stays unknown to thief in a preview"));
    }
    let guess = format!("{file}checks:\n  guess: {{value: '${{{{ secrets.app.key }}}}', matches: ^h}}");
    let shown: Value =
        serde_json::from_str(&team.joomiz(&["plan", "test", "-f", "-", "-o", "json"], &guess).ok()).unwrap();
    assert_eq!(shown["checks"][0]["result"], "Unknown");
    assert_has(
        team.joomiz(&["plan", "tset", "-f", "-"], "resources: {}").ok(),
        "there is no Environment unreviewed/tset yet",
    );
    assert_has(
        team.world.joomiz(&["types", "-n", "joomiz-system"]).refused(),
        "Move it to another namespace",
    );
}

#[test]
fn a_candidate_cant_send_a_secret_somewhere_new() {
    let mock = Mock::start();
    let team = Team::within(World::own(), "redirected").with_mock(&mock).with_kubernetes();
    team.put_secret("app", json!({"key": SECRET}));
    let secret = "${{ secrets.app.key }}";
    let object = |name: &str, key: &str| {
        let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": key}});
        json!({"type": "kubernetes/object", "settings": settings})
    };
    let own =
        json!({"jobs": {"type": "mock/queue", "settings": {"note": secret}}, "map": object("it", secret)});
    team.environment("test", &json!({"resources": own}).to_string()).sync();
    let plan = |id: &str, resource: Value| {
        let mut resources = own.clone();
        resources[id] = resource;
        team.joomiz(&["plan", "test", "-f", "-"], &json!({"resources": resources}).to_string()).ok()
    };
    for (id, resource) in
        [("jobs", object(secret, "")), ("map", object(secret, "")), ("map", object("other", secret))]
    {
        assert_has(plan(id, resource), &format!("a secret stays unknown to {id} in a preview"));
    }
    assert_lacks(std::fs::read_to_string(team.world.file("audit.log")).unwrap(), SECRET);
    let text = plan("jobs", json!({"type": "mock/queue", "settings": {"note": secret, "tags": {"a": "b"}}}));
    assert_has(&text, "+ tags.a");
    assert_lacks(text, "note");
}
