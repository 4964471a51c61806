//! `for-each` and `enabled`.

use serde_json::json;

use crate::support::*;

#[test]
fn the_example_follows_its_vars() {
    let team = Team::new("looped").with_postgres(Postgres::shared()).with_kubernetes();
    let environment = team.example("loops/environment.yaml");
    assert_eq!(environment.status().summary(), "+3");
    assert_has(environment.status().text(), "tenants-outputs/db.north.password");
    environment.sync();
    assert_eq!(environment.output("TENANTS"), "north,south");
    let listed = team.world.get(&team.path("configmaps/tenants-databases")).unwrap();
    assert_has(environment.output("db.south.url"), listed["data"]["south"].as_str().unwrap());
    assert_has(team.joomiz(&["graph", "tenants", "-o", "dot"], "").ok(), r#"label="db[\"north\"]\n"#);

    let status = environment.edit(json!({"vars": {"stage": "production", "tenants": {"north": null}}}));
    assert_eq!((status.summary(), &status["plan"]["destructive"]), ("+1 ~2 -1", &json!(true)));
    assert_has(status.text(), "~ connection-limit: 30 -> 60");
    team.joomiz(&["hold", "tenants", "db[north]"], "").ok();
    assert_has(environment.refresh().diff(), r#"joomiz release tenants 'db["north"]' -n looped"#);
    team.joomiz(&["release", "tenants", r#"db["north"]"#], "").ok();
    environment.refresh();
    environment.sync();
    assert_has(environment.output("REPORTS_URL"), "postgres");
    assert_has(environment.edit(json!({"vars": {"stag": "x"}})).stall(), r#"did you mean "stage"?"#);
}

#[test]
fn keys_that_cannot_be_read_never_mean_no_instances() {
    let mock = Mock::start();
    let team = Team::new("read-keys").with_mock(&mock).with_kubernetes();
    team.edit_provisioner("kubernetes", json!({"dataTypes": ["object"]}));
    let create =
        || team.kubectl(&["create", "configmap", "teams", "--from-literal=a=1", "--from-literal=b=2"], "");
    create();
    let file = r#"data:
  teams: {type: kubernetes/object, settings: {apiVersion: v1, kind: ConfigMap, metadata: {name: teams}}}
resources:
  jobs:
    type: mock/queue
    for-each: ${{ data.teams.outputs.data }}
    settings: {size: "${{ each.value }}"}
outputs:
  COUNT: ${{ length(resources.jobs) }}
"#;
    let environment = team.environment("test", file);
    environment.sync();
    assert_eq!((mock.resources().len(), environment.output("COUNT")), (2, "2".to_owned()));
    assert_has(team.joomiz(&["plan", "test", "-f", "-"], file).ok(), "0 resource types, 0 resources");

    team.world.delete(&team.path("configmaps/teams"));
    let status = environment.refresh();
    assert_eq!((&status["phase"], status.summary()), (&json!("Incomplete"), ""));
    assert_eq!(
        status["plan"]["omitted"][0]["ids"],
        json!(["data.teams", "jobs", r#"jobs["a"]"#, r#"jobs["b"]"#])
    );
    assert_eq!(environment.output("COUNT"), "2");

    // From here on nothing asks for a refresh, so the fast path has to notice the keys.
    create();
    environment.edit(json!({"interval": "1s"}));
    environment.reaches("InSync");
    team.world.patch(&team.path("configmaps/teams"), &json!({"data": {"a": null, "c": "3"}}));
    environment.wait(|status| status.summary() == "+1 -1");
}

#[test]
fn a_vendors_install_file_is_one_loop() {
    let team = Team::new("vendor").with_kubernetes();
    let file = "resources:\n  all:\n    type: kubernetes/object\n    for-each: ${{ manifests(file(\"install.yaml\")) }}\n    settings: ${{ each.value }}\n";
    let install = |mode: &str| {
        format!(
            "apiVersion: v1\nkind: ServiceAccount\nmetadata: {{name: web}}\n---\n\
             apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: web}}\ndata: {{mode: {mode}, text: '${{{{ stays }}}}'}}\n"
        )
    };
    let folder = tempfile::tempdir().unwrap();
    let local = folder.path().join("joomiz.yaml");
    std::fs::write(&local, file).unwrap();
    std::fs::write(folder.path().join("install.yaml"), install("one")).unwrap();
    team.kubectl(&["create", "configmap", "source", "--from-file", folder.path().to_str().unwrap()], "");
    let source = json!({"joomizYamlFrom": {"configMapKeyRef": {"name": "source", "key": "joomiz.yaml"}}});
    let environment = team.environment_with("test", source);
    let first = environment.sync()["plan"]["revision"].clone();
    assert_eq!(team.world.get(&team.path("configmaps/web")).unwrap()["data"]["text"], "${{ stays }}");

    std::fs::write(folder.path().join("install.yaml"), install("two")).unwrap();
    assert_has(team.joomiz(&["validate", local.to_str().unwrap()], "").ok(), "2 resources");
    assert_has(team.joomiz(&["plan", "test", "-f", local.to_str().unwrap()], "").ok(), r#""one" -> "two""#);
    team.world.patch(&team.path("configmaps/source"), &json!({"data": {"install.yaml": install("three")}}));
    let status = environment.wait(|status| status.summary() == "~1");
    assert_has(status.text(), r#"all["ConfigMap/web"]"#);
    assert_ne!(status["plan"]["revision"], first);
}
