//! Catalog types over each kind of backend. `aws.rs` has the one over RDS.

use serde_json::json;

use crate::kubernetes::definition;
use crate::support::*;

#[test]
fn the_cloudnativepg_example_speaks_in_its_own_words() {
    let team = Team::new("cnpg").with_kubernetes();
    team.kubectl(&["apply", "-f", "-"], &definition("postgresql.cnpg.io", "Cluster").to_string());
    let mut spec = example_spec("cloudnativepg-catalog/provisioner.yaml");
    spec["namespaceSelector"] = json!(null);
    team.provisioner("catalog", spec);
    let file = |settings| {
        format!(
            "resources:\n  db:\n    type: managed-resource/postgres\n    settings: {{{settings}}}\noutputs:\n  NAME: ${{{{ resources.db.outputs.cluster }}}}\n"
        )
    };
    let environment = team.environment("test", &file("storage-gb: 5, flavor: cf-plan-smal"));
    let status = environment.status();
    assert_has(status.text(), "line 4, column 28: this must be at least 20");
    assert_has(status.text(), r#"did you mean "cf-plan-small"?"#);
    assert_has(
        environment.edit_file("resources: {db: {type: managed-resource/object}}").stall(),
        "no Provisioner offers",
    );

    assert_has(
        environment.edit_file(&file("storage-gb: 20")).text(),
        "changed.\n      + flavor: \"cf-plan-small\"\n      + storage-gb: 20\n  1 resource type",
    );
    environment.sync();
    let cluster =
        format!("/apis/postgresql.cnpg.io/v1/namespaces/cnpg/clusters/{}", environment.output("NAME"));
    let spec = team.world.get(&cluster).unwrap()["spec"].take();
    assert_eq!(
        spec,
        json!({"instances": 2, "storage": {"size": "20Gi"}, "resources": {"requests": {"memory": "1Gi"}}})
    );

    team.world.patch(&cluster, &json!({"spec": {"instances": 1, "storage": {"size": "21Gi"}, "resources": {"requests": {"memory": "3Gi"}}}}));
    let drift = "flavor: differs (recorded \"cf-plan-small\")\n      spec.instances: recorded 2, real 1\n      storage-gb: recorded 20, real 21\n";
    assert_has(environment.reaches("Drifted").text(), drift);
    assert_has(environment.full_plan(), "3Gi (not in the catalog)");
    environment.sync();
    assert_eq!(team.world.get(&cluster).unwrap()["spec"], spec);

    team.edit_provisioner(
        "catalog",
        json!({"catalog": {"postgres": {"settings": {"flavor": {"values": {"cf-plan-small": "2Gi"}}}}}}),
    );
    assert_eq!(environment.refresh()["phase"], "ChangesPending");
    environment.sync();
    team.edit_provisioner("catalog", json!({"catalog": {"postgres": {"initial": {"spec": {}}}}}));
    team.provisioner_says("catalog", "it sets spec twice");
}

#[test]
fn an_initial_password_in_a_secret_may_be_rotated_by_hand() {
    let team = Team::new("rotated").with_kubernetes();
    let login = json!({
        "base": "object",
        "settings": {"user": {"type": "string", "to": "stringData.user"}},
        "fixed": {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}},
        "initial": {"stringData": {"password": "${{ generated.password }}"}},
    });
    team.provisioner("catalog", json!({"category": "small", "kubernetes": {}, "catalog": {"login": login}}));
    let environment = team.environment("test", "resources: {it: {type: small/login, settings: {user: app}}}");
    environment.sync();
    team.put_secret("login", json!({"user": "other", "password": SECRET}));
    assert_has(environment.reaches("Drifted").text(), "user: differs (sensitive)");
    environment.sync();
    assert_eq!(team.secret("login").into_values().collect::<Vec<_>>(), [SECRET, "app"]);
}

#[test]
fn initial_settings_are_set_once_and_fixed_ones_follow_the_catalog() {
    let (team, mock) = (Team::new("initial"), Mock::start());
    let small = json!({
        "base": "queue",
        "settings": {"size": {"type": "integer", "to": "retention", "default": 3}},
        "fixed": {"size": 1},
        "initial": {"note": "${{ generated.password }}", "tags": {"name": "${{ resource.uniqueName }}"}},
        "outputs": {"token": "note", "url": "url"},
    });
    team.provisioner(
        "mock",
        json!({"category": "small", "http": {"url": mock.url}, "catalog": {"queue": small}}),
    );
    let environment =
        team.environment("test", "resources: {jobs: {type: small/queue}, raw: {type: small/topic}}");
    assert_has(environment.status().text(), "outputs.token: secret://initial/test-outputs/jobs.token");
    environment.sync();
    let made = mock.settings("jobs");
    assert_eq!(
        (&made["note"], &made["retention"], environment.output("jobs.token").len()),
        (&json!(environment.output("jobs.token")), &json!(3), 32)
    );

    team.edit_provisioner(
        "mock",
        json!({"catalog": {"queue": {"fixed": {"size": 2}, "initial": {"tags": {"name": "other"}}}}}),
    );
    assert_has(environment.refresh().text(), "changed.\n      ~ base-size: 1 -> 2\n      outputs.token");
    mock.inject(|name, body| (name == "update jobs").then(|| Fault::refusal(&body.to_string())));
    assert_has(environment.apply().stall(), r#""note":"(sensitive)""#);
    mock.heal();
    environment.sync();
    assert_eq!(
        (&mock.settings("jobs")["note"], &mock.settings("jobs")["tags"]),
        (&made["note"], &made["tags"])
    );

    team.edit_provisioner("mock", json!({"catalog": {"queue": {"base": "nothing"}}}));
    team.provisioner_says("mock", r#"the base "nothing" of the catalog type queue does not exist"#);
}

#[test]
fn a_catalog_over_postgres_and_one_over_a_provider() {
    let (team, server) = (Team::new("small"), Postgres::shared());
    team.world.put_secret("joomiz-system", "small", json!({"url": server.admin_url}));
    let settings =
        json!({"tier": {"type": "string", "to": "connection-limit", "values": {"low": 5, "high": 50}}});
    let database = json!({"base": "postgres", "settings": settings, "fixed": {"parameters": {"work_mem": "8MB"}}, "outputs": {"url": "url", "name": "database"}});
    team.provisioner("pg", json!({"category": "small", "postgres": {"urlSecretRef": {"name": "small", "key": "url"}}, "catalog": {"db": database}}));
    let role = json!({
        "base": "postgresql_role",
        "settings": {"connections": {"type": "integer", "to": "connection_limit"}},
        "fixed": {"login": true},
        "initial": {"name": "${{ resource.uniqueName }}", "password": "${{ generated.password }}"},
        "outputs": {"name": "name", "password": "password"},
    });
    team.provisioner("tf", json!({"category": "small", "types": [], "terraform": provider("postgresql", server.provider_config()), "catalog": {"login": role}}));
    let file = "resources:\n  db: {type: small/db, settings: {tier: low}}\n  user: {type: small/login, settings: {connections: 2}}\n\
                outputs:\n  DB: ${{ resources.db.outputs.name }}\n  USER: ${{ resources.user.outputs.name }}\n";
    let environment = team.environment("test", file);
    environment.sync();
    let (database, user) = (environment.output("DB"), environment.output("USER"));
    let login = format!(
        "postgresql://{user}:{}@{}",
        environment.output("user.password"),
        server.admin_url.split_once('@').unwrap().1
    );
    assert_eq!(Postgres::psql(&environment.output("db.url"), "SHOW work_mem").ok(), "8MB\n");

    server.sql(&format!(
        "ALTER DATABASE {database} CONNECTION LIMIT 50; ALTER ROLE \"{user}\" CONNECTION LIMIT 3 NOLOGIN"
    ));
    let status = environment.refresh();
    assert_has(status.text(), r#"tier: differs (recorded "low")"#);
    assert_has(status.text(), "connections: recorded 2, real 3\n      login: recorded true, real false\n");
    assert_eq!(environment.edit_file(&file.replace("low", "high"))["plan"]["summary"], "~1");
    environment.sync();
    assert_eq!(Postgres::psql(&login, "SELECT current_user").ok().trim(), user);
    environment.edit_file("resources: {}");
    environment.sync();
    assert_eq!(server.database(&database, "oid"), "");
}
