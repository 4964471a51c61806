//! `joomiz absorb`.

use serde_json::json;

use crate::support::*;

fn absorb(environment: &Environment, text: &str) -> (String, Output) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let output =
        environment.team.joomiz(&["absorb", &environment.name, "-f", file.path().to_str().unwrap()], "");
    (std::fs::read_to_string(file.path()).unwrap(), output)
}

#[test]
fn an_emergency_change_goes_into_the_file_and_needs_no_approval() {
    let manifest = "# The shop.
apiVersion: joomiz.io/v1alpha1
kind: Environment
metadata: {name: test}
spec:
  vars:
    memory: 16MB   # tuned in March
  joomizYaml: |
    resources:
      db:   # the only one
        type: managed-resource/postgres
        settings:
          name: emergency
          connection-limit: 20    # two for each Pod
          parameters:
            work_mem: ${{ vars.memory }}
";
    let server = Postgres::shared();
    let team = Team::new("emergency").with_postgres(server);
    team.kubectl(&["apply", "-f", "-"], manifest);
    let environment = team.existing("test");
    environment.sync();
    server
        .sql("ALTER DATABASE emergency CONNECTION LIMIT 80; ALTER DATABASE emergency SET work_mem = '64MB'");
    let written = || {
        server.sql("SELECT d.xmin, s.xmin FROM pg_database d JOIN pg_db_role_setting s ON setdatabase = d.oid WHERE datname = 'emergency'")
    };
    let before = written();
    assert_eq!(environment.refresh()["phase"], "Drifted");

    let (edited, output) = absorb(&environment, manifest);
    assert_has(output.ok(), "~ db: connection-limit: 80");
    assert_eq!(edited, manifest.replace("20", "80").replace("16MB", "64MB"));
    team.kubectl(&["apply", "-f", "-"], &edited);
    assert_eq!((environment.reaches("InSync").applies(), written()), (1, before));
    assert_has(absorb(&environment, &edited).1.ok(), "is unchanged");

    assert_has(
        absorb(&environment, &edited.replace("name: test", "name: other")).1.refused(),
        "the manifest of another Environment",
    );
    server.sql("ALTER DATABASE emergency SET lock_timeout = '5s'");
    environment.accept();
    server.sql("ALTER ROLE emergency CREATEDB");
    let (again, output) = absorb(&environment, &edited);
    assert_has(output.refused(), "db: role.createdb can't be absorbed: no file can set this");
    assert_eq!(again, edited + "            lock_timeout: 5s\n");
}

#[test]
fn accepted_drift_is_absorbed_and_secrets_and_values_outside_a_catalog_are_not() {
    let mock = Mock::start();
    let team = Team::new("unabsorbed").with_mock(&mock);
    let flavor = json!({"type": "string", "to": "size", "values": {"small": 1, "large": 10}});
    team.edit_provisioner(
        "mock",
        json!({"catalog": {"plan": {"base": "queue", "settings": {"flavor": flavor}}}}),
    );
    team.put_secret("app", json!({"key": SECRET}));
    let file = r#"resources:
  a: {type: mock/plan, settings: {flavor: small}}
  b: {type: mock/plan, settings: {flavor: small}}
  c: {type: mock/queue, settings: {note: "${{ secrets.app.key }}"}}
"#;
    let environment = team.environment_with("test", json!({"joomizYaml": file, "compareReferences": true}));
    environment.sync();
    mock.change_by_hand("a", |settings| settings["size"] = json!(10));
    environment.accept();
    mock.change_by_hand("b", |settings| settings["size"] = json!(5));
    mock.change_by_hand("c", |settings| settings["note"] = json!(format!("{SECRET}-2")));
    let (edited, output) = absorb(&environment, file);
    assert_eq!(edited, file.replacen("small", "large", 1));
    assert_has(
        &output.stderr,
        "b: flavor can't be absorbed: a file can't have the real value: the catalog doesn't offer",
    );
    assert_has(output.refused(), "c: note can't be absorbed: it is sensitive");

    let ignoring = edited.replace("small}", "small}, lifecycle: {ignore-changes: [flavor]}");
    assert_eq!(
        environment.edit(json!({"joomizYaml": ignoring, "compareReferences": false}))["phase"],
        "InSync"
    );
}

#[test]
fn an_item_of_a_list_goes_as_a_whole_and_is_not_mistaken_for_another() {
    let file = "resources:
  web:
    type: kubernetes/object
    settings:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        selector: {matchLabels: {app: web}}
        template:
          metadata: {labels: {app: web}}
          spec:
            containers:
              - name: web
                image: old
                env:
                  - name: A
                    value: a
                  - {name: B, value: b}
";
    let environment = Team::new("absorbed-items").with_kubernetes().environment("test", file);
    environment.sync();
    environment.team.kubectl(&["set", "env", "deployment/web", "A-"], "");
    environment.team.kubectl(&["set", "image", "deployment/web", "web=new"], "");
    let branch = file.replace("- name: web", "- {name: sidecar, image: other}\n              - name: web");
    let (edited, output) = absorb(&environment, &branch);
    assert_has(output.refused(), "this file has another item in that place");
    assert_eq!(edited, branch);

    let (edited, output) = absorb(&environment, file);
    output.ok();
    assert_eq!(
        edited,
        file.replace("old", "new").replace("- name: A\n                    value: a\n                  ", "")
    );
    let status = environment.edit_file(&edited);
    assert_eq!(status["phase"], "InSync", "{}", status.text());
}

#[test]
fn absorb_passes_over_a_resource_that_waits_to_be_forgotten() {
    let (environment, mock) = with_mock(
        "absorb-leaving",
        "resources: {a: {type: mock/queue}, b: {type: mock/queue, settings: {size: 1}}}",
    );
    environment.sync();
    let file =
        "resources: {b: {type: mock/queue, settings: {size: 1}}}\nremoved: [{from: a, destroy: false}]\n";
    environment.edit_file(file);
    mock.change_by_hand("b", |settings| settings["size"] = json!(2));
    let local = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&local, file).unwrap();
    environment.team.joomiz(&["absorb", "test", "-f", local.path().to_str().unwrap()], "").ok();
    assert_eq!(std::fs::read_to_string(&local).unwrap(), file.replace("size: 1", "size: 2"));
}
