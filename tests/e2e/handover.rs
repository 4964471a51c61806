//! `imports`, `moved` and `removed`.

use serde_json::json;

use crate::support::*;

#[test]
fn a_database_made_by_hand_is_imported_renamed_and_released_with_its_rows() {
    let server = Postgres::shared();
    Postgres::psql(&server.admin_url, "CREATE DATABASE legacy CONNECTION LIMIT 30").ok();
    let inside = |sql| Postgres::psql(&format!("{}?dbname=legacy", server.admin_url), sql).ok();
    inside("CREATE TABLE orders AS SELECT generate_series(1, 3)");
    let catalog = || server.sql("SELECT xmin, * FROM pg_database WHERE datname = 'legacy'");
    let before = catalog();
    let team = Team::new("handover").with_postgres(server);
    let draft = |id| team.joomiz(&["import", "handover", "managed-resource/postgres", id], "");
    assert_has(draft("legacy").refused(), "allows no imports");
    assert_has(
        team.example("handover/1-import.yaml").status().stall(),
        "line 8, column 22: Provisioner handover-postgres allows no imports",
    );
    team.edit_provisioner("postgres", json!({"allowImport": true}));
    assert_has(draft("legcy").refused(), "there is no object of this id");
    assert_has(draft("template1").refused(), "this is a template");

    let drafted = draft("legacy").ok();
    insta::assert_snapshot!(drafted);
    let environment = team.existing("handover");
    let status = environment.edit_file(&drafted);
    assert_has(status.text(), "Plan: 0 to add, 0 to change, 0 to destroy, 0 to replace, 1 to import.");
    assert_has(
        environment.edit_file(&drafted.replace("UTF8", "LATIN1")).stall(),
        "the object would be replaced at once, since it has another encoding",
    );
    assert_eq!(team.example("handover/1-import.yaml").status().summary(), "import:1");
    environment.sync();
    assert_eq!(team.example("handover/2-move.yaml").status().summary(), "move:1");
    environment.sync();
    assert_eq!(team.example("handover/3-release.yaml").status().summary(), "forget:1");
    environment.sync();
    assert_eq!((catalog(), inside("SELECT count(*) FROM orders")), (before, "3\n".to_owned()));
}

#[test]
fn an_imported_database_drifts_and_changes_like_any_other() {
    let server = Postgres::shared();
    Postgres::psql(&server.admin_url, "CREATE DATABASE adopted").ok();
    let team = Team::new("adopted").with_postgres(server).allowing_imports("postgres");
    let file = |settings: &str| {
        format!(
            "resources:\n  db: {{type: managed-resource/postgres, settings: {{{settings}}}}}\nimports: [{{to: db, id: '${{{{ vars.existing }}}}'}}]\n"
        )
    };
    let settings = "connection-limit: 5, parameters: {work_mem: 8MB}";
    assert_eq!(team.environment("test", &file(settings)).status().summary(), "+1");
    let production = team.environment_with(
        "production",
        json!({"joomizYaml": file(settings), "vars": {"existing": "adopted"}}),
    );
    assert_eq!(production.status().summary(), "~1 import:1");
    production.sync();
    assert_has(production.output("db.url"), "postgresql://admin@127.0.0.1");
    server.sql("ALTER DATABASE adopted RESET work_mem; REVOKE CONNECT ON DATABASE adopted FROM PUBLIC");
    assert_has(production.refresh().text(), "public-connect: recorded true, real false");
    production.sync();
    assert_has(
        production.edit_file(&file("extensions: [citext]")).stall(),
        "Joomiz has no password for an imported database",
    );
    production.edit_file("resources: {}");
    production.sync();
    assert_eq!(server.database("adopted", "oid"), "");
}

#[test]
fn another_tenants_object_is_refused_until_it_has_been_released() {
    let server = Postgres::shared();
    let file = "resources:\n  db: {type: managed-resource/postgres, settings: {name: coveted}}\n";
    let import = format!("{file}imports: [{{to: db, id: coveted}}]\n");
    let owner = Team::new("coveted").with_postgres(server).environment("test", file);
    owner.sync();
    let other =
        Team::new("covetous").with_postgres(server).allowing_imports("postgres").environment("test", file);
    assert_has(
        other.status().stall(),
        "belongs to another Joomiz resource, or to one that was released; an entry under `imports`",
    );
    assert_has(other.edit_file(&import).stall(), "another Environment holds this object");
    owner.delete();
    assert_has(
        other.team.joomiz(&["import", "test", "managed-resource/postgres", "coveted"], "").refused(),
        "another Environment holds this object",
    );

    let owner = owner.team.environment("test", "resources: {}\nremoved: [{from: db, destroy: false}]");
    owner.sync();
    assert_eq!(other.refresh().summary(), "import:1");
    other.sync();
    let twice = "resources:\n  db: {type: managed-resource/postgres}\n  again: {type: managed-resource/postgres}\nimports: [{to: again, id: coveted}]";
    assert_has(other.edit_file(twice).stall(), "this Environment holds the object already, as db");
}

#[test]
fn of_two_approved_imports_of_one_object_only_the_first_is_applied() {
    let mock = Mock::start();
    mock.put_by_hand("q-1", Some(json!({"size": 3, "retention": 30, "note": "typed by hand"})));
    let team = Team::new("rivals").with_mock(&mock).allowing_imports("mock");
    let file = "resources:\n  jobs: {type: mock/queue, settings: {size: 3}}\nimports: [{to: jobs, id: q-1}]";
    let [first, second] = ["first", "second"].map(|name| team.environment(name, file));
    let plan = second.status().plan_id();
    first.sync();
    assert_eq!(second.approve(&plan)["approval"]["result"], "Rejected");

    first.edit_file(&file.replace('3', "4"));
    first.sync();
    assert_eq!(
        mock.snapshot()["q-1"],
        json!({"size": 4, "retention": 30, "note": "typed by hand", "region": "eu"})
    );
    let copy = |word: &str| {
        let user = format!(
            "  copy: {{type: mock/queue, settings: {{note: '{word} ${{{{ resources.jobs.settings.note }}}}'}}}}\nimports"
        );
        file.replace('3', "4").replace("imports", &user)
    };
    first.edit_file(&copy("a"));
    first.sync();
    assert_has(first.edit_file(&copy("b")).text(), "~ note: (real text) -> (real text)");
    mock.change_by_hand("jobs", |settings| settings["note"] = json!("again"));
    assert_has(first.refresh().text(), "note: differs\n");
    assert_lacks(first.public_record(), "typed by hand");
}

#[test]
fn drafts_of_kubernetes_provider_and_catalog_objects_plan_as_pure_imports() {
    let server = Postgres::shared();
    server.sql("CREATE ROLE drafted LOGIN CONNECTION LIMIT 4");
    let team = Team::new("drafted").with_kubernetes().allowing_imports("kubernetes");
    let team =
        team.with_provider(provider("postgresql", server.provider_config())).allowing_imports("postgresql");
    let volume = json!({
        "base": "object",
        "settings": {"size": {"type": "integer", "to": "data.size", "format": "{}Gi"}},
        "fixed": {"apiVersion": "v1", "kind": "ConfigMap"},
        "initial": {"metadata": {"name": "${{ resource.uniqueName }}"}},
    });
    team.edit_provisioner("kubernetes", json!({"catalog": {"volume": volume}}));
    team.kubectl(&["create", "deployment", "web", "--image=web:1", "--replicas=2"], "");
    team.kubectl(&["create", "configmap", "old", "--from-literal=size=5Gi"], "");
    team.put_secret("keys", json!({"token": SECRET}));
    let cases = [
        ("kubernetes/object", "apps/v1/Deployment/web", "replicas: 2"),
        ("kubernetes/object", "v1/Secret/drafted/keys", "# data.token is sensitive"),
        ("kubernetes/volume", "v1/ConfigMap/old", "size: 5\n"),
        ("terraform/postgresql_role", "drafted", "connection_limit: 4"),
    ];
    for (number, (type_name, id, part)) in cases.into_iter().enumerate() {
        let name = format!("case-{number}");
        let drafted = team.joomiz(&["import", &name, type_name, id], "").ok();
        assert_has(&drafted, part);
        let environment = team.environment(&name, &drafted);
        assert_eq!(environment.status().summary(), "import:1", "{drafted}{}", environment.status().text());
        environment.sync();
    }
    assert_has(
        team.joomiz(&["import", "x", "kubernetes/object", "web"], "").refused(),
        "the id must be apiVersion/Kind/name",
    );

    let container = json!({"name": "web", "image": "web:1"});
    let spec = json!({"replicas": 3, "template": {"spec": {"containers": [container]}}});
    let manifest =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec});
    team.existing("case-0").edit_file("resources: {}\nremoved: [{from: web, destroy: false}]");
    team.existing("case-0").sync();
    let file = json!({"resources": {"web": {"type": "kubernetes/object", "settings": manifest}}, "imports": [{"to": "web", "id": "apps/v1/Deployment/web"}]});
    let environment = team.environment("written", &file.to_string());
    assert_eq!(
        environment.status()["plan"]["changes"][0]["settings"],
        json!([{"path": "spec.replicas", "before": "2", "after": "3"}])
    );
    environment.sync();
}

const PAIR: &str = r#"resources:
  first: {type: mock/queue}
  second: {type: mock/queue, settings: {note: "${{ resources.first.outputs.url }}"}}
outputs: {URL: "${{ resources.first.outputs.url }}"}
"#;

#[test]
fn a_move_keeps_the_object_its_users_and_the_outputs() {
    let (environment, mock) = with_mock("moving", PAIR);
    environment.sync();
    let (url, _) = (environment.output("URL"), mock.changes());
    let renamed = PAIR.replace("first", "third").replace("queue}", "queue, settings: {size: 2}}");
    assert_has(
        environment.edit_file(&format!("{renamed}moved: [{{from: first, to: thirt}}]")).stall(),
        r#"did you mean "third"?"#,
    );
    assert_has(
        environment
            .edit_file(&format!(
                "{}moved: [{{from: first, to: other}}]",
                PAIR.replace("outputs:", "  other: {type: mock/queue}\noutputs:")
            ))
            .stall(),
        "still under resources",
    );
    let status = environment
        .edit_file(&format!("{renamed}moved: [{{from: first, to: other}}, {{from: other, to: third}}]"));
    assert_eq!(
        (status.summary(), &status["plan"]["changes"][0]["movedFrom"]),
        ("~1 move:1", &json!("first"))
    );

    mock.fail("update third", || Fault::Hang);
    environment.begin_apply();
    assert_eq!(environment.output("URL"), url);
    mock.heal();
    environment.reaches("InSync");
    assert_eq!((mock.changes(), environment.output("URL")), (vec!["update third".to_owned()], url));
    environment.edit_file("resources: {}");
    environment.sync();
    assert_eq!(mock.changes(), ["delete second", "delete third"]);
}

#[test]
fn forgetting_needs_no_provisioner_and_leads_across_to_another() {
    let (environment, mock) = with_mock("across", "resources:\n  jobs: {type: mock/queue}");
    environment.sync();
    let (team, id) = (&environment.team, mock.snapshot().into_keys().next().unwrap());
    team.world.delete("/apis/joomiz.io/v1alpha1/provisioners/across-mock");
    team.provisioner("new", json!({"category": "mock", "http": {"url": mock.url}, "allowImport": true}));
    assert_has(environment.refresh().stall(), "let go of it under `removed` and import it under another id");
    let file = json!({"resources": {"work": {"type": "mock/queue"}}, "removed": [{"from": "jobs", "destroy": false}], "imports": [{"to": "work", "id": id}]});
    let status = environment.edit_file(&file.to_string());
    assert_eq!((status.summary(), &status["plan"]["incomplete"]), ("import:1 forget:1", &json!(false)));
    environment.sync();
    assert_eq!(mock.changes(), ["create jobs"]);
}
