//! A resource's `lifecycle`.

use serde_json::json;

use crate::support::*;

#[test]
fn the_example_protects_hands_over_and_replaces_in_order() {
    let server = Postgres::shared();
    let environment = Team::new("lifecycle").with_postgres(server).example("lifecycle/environment.yaml");
    environment.sync();
    let file = example_spec("lifecycle/environment.yaml")["joomizYaml"].as_str().unwrap().to_owned();
    let orders =
        server.sql("SELECT datname FROM pg_database WHERE datname LIKE 'lifecycle_lifecycle_orders%'");
    let work_mem = || {
        server.sql(&format!("SELECT setconfig FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase WHERE datname = '{orders}'"))
    };
    server.sql(&format!("ALTER DATABASE {orders} SET work_mem = '64MB'"));
    assert_eq!(environment.refresh()["phase"], "InSync");
    assert_lacks(environment.edit_file(&file.replace("20", "21")).text(), "work_mem");
    environment.sync();
    assert_eq!(
        (work_mem(), server.database(&orders, "datconnlimit")),
        ("{work_mem=64MB}".into(), "21".into())
    );

    let status = environment.edit(json!({"vars": {"edition": 2}}));
    assert_eq!(status.summary(), "-/+1 +/-1");
    assert_has(status.text(), "+/- managed-resource/postgres cache-db will be replaced. It holds data");
    assert_has(
        status.text(),
        r#"~ replace-triggered-by["resources.cache-db.outputs.database"]: "lifecycle_cache_1" -> "lifecycle_cache_2" # forces replacement"#,
    );
    environment.sync();
    assert_eq!(
        server.sql("SELECT datname FROM pg_database WHERE datname LIKE 'lifecycle_cache%'"),
        "lifecycle_cache_2"
    );

    let same_name = file.replace("20", "21").replace("edition }}\n", "edition }}\n      encoding: LATIN1\n");
    assert_has(environment.edit_file(&same_name).stall(), "the new object needs the old one's name");
    assert_has(
        environment.edit_file(&file.replace("[parameters.", "[parameter.")).stall(),
        r#"did you mean "parameters"?"#,
    );
}

#[test]
fn prevent_destroy_outlasts_the_file_and_is_lifted_only_by_an_approval() {
    let file = |region: &str, lifecycle: &str| {
        format!(
            "resources:\n  jobs: {{type: mock/queue, settings: {{region: {region}}}, lifecycle: {{{lifecycle}}}}}\n"
        )
    };
    let (environment, mock) = with_mock("protected", &file("eu", ""));
    environment.sync();
    environment.edit(json!({"approval": "Auto"}));
    assert_eq!(environment.edit_file(&file("eu", "prevent-destroy: true"))["phase"], "InSync");
    assert_has(
        environment.edit_file(&file("us", "prevent-destroy: true")).stall(),
        "jobs would be replaced because of region, but it has prevent-destroy",
    );
    for gone in ["resources: {}", "resources: {}\nremoved: [{from: jobs, destroy: true}]"] {
        assert_has(
            environment.edit_file(gone).stall(),
            "jobs would be deleted, but it was recorded with prevent-destroy",
        );
    }
    let status = environment.edit_file("resources: {}\nremoved: [{from: jobs, destroy: false}]");
    assert_eq!(
        (status.summary(), &status["autoApproval"]["reason"]),
        ("forget:1 unprotect:1", &json!("NeedsApproval"))
    );

    let status = environment.edit_file(&file("us", ""));
    assert_eq!((status.summary(), status.is("Ready")), ("unprotect:1", false));
    assert_has(status.text(), "- prevent-destroy\n      # once that is applied, the next plan replaces it");
    assert_eq!(environment.apply().summary(), "-/+1");
    assert_eq!(mock.changes(), ["create jobs"]);
}

#[test]
fn an_ignored_setting_keeps_its_real_value_until_it_is_taken_back() {
    let file = |settings: &str, ignored: &str| {
        format!(
            "resources:\n  jobs: {{type: mock/queue, settings: {{{settings}}}, lifecycle: {{ignore-changes: {ignored}}}}}\n"
        )
    };
    let (environment, mock) = with_mock("ignored", &file("size: 1, note: a", "[note, retention]"));
    environment.sync();
    mock.change_by_hand("jobs", |settings| {
        (settings["note"], settings["retention"]) = (json!("typed by hand"), json!(30))
    });
    assert_eq!(environment.edit_file(&file("size: 1, note: b", "[note, retention]"))["phase"], "InSync");
    environment.edit_file(&file("size: 2, note: b", "[note, retention]"));
    environment.sync();
    assert_eq!(
        mock.settings("jobs"),
        json!({"size": 2, "note": "typed by hand", "retention": 30, "region": "eu"})
    );
    assert_eq!(environment.edit_file(&file("size: 3, region: us", "all"))["phase"], "InSync");

    let status = environment.edit_file(&file("size: 2, note: b", "[]"));
    assert_has(status.text(), r#"~ note: (real text) -> "b""#);
    assert!(!status.is("Ready"));
    environment.sync();
    assert_eq!(mock.settings("jobs")["note"], "b");
    assert_lacks(environment.public_record(), "typed by hand");
}

#[test]
fn kubernetes_and_providers_send_an_ignored_field_with_its_live_value() {
    let server = Postgres::shared();
    let team = Team::new("handed-over")
        .with_kubernetes()
        .with_provider(provider("postgresql", server.provider_config()));
    let file = |version: u32| {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "it"}, "data": {"theirs": "a", "ours": version}});
        let role = json!({"name": "handed_over", "connection_limit": 1, "create_database": version > 1});
        json!({"resources": {
            "map": {"type": "kubernetes/object", "settings": map, "lifecycle": {"ignore-changes": ["data.theirs"]}},
            "role": {"type": "terraform/postgresql_role", "settings": role, "lifecycle": {"ignore-changes": ["connection_limit"]}},
        }})
    };
    let environment = team.environment("test", &file(1).to_string());
    environment.sync();
    team.world.patch(&team.path("configmaps/it"), &json!({"data": {"theirs": "b"}}));
    server.sql("ALTER ROLE handed_over CONNECTION LIMIT 9");
    assert_eq!(environment.refresh()["phase"], "InSync");
    assert_eq!(environment.edit_file(&file(2).to_string()).summary(), "~2");
    environment.sync();
    assert_eq!(
        team.world.get(&team.path("configmaps/it")).unwrap()["data"],
        json!({"theirs": "b", "ours": "2"})
    );
    assert_eq!(
        server.sql("SELECT rolconnlimit, rolcreatedb FROM pg_roles WHERE rolname = 'handed_over'"),
        "9|t"
    );
}

const EARLY: &str = r#"resources:
  base: {type: mock/queue, settings: {region: eu}}
  jobs:
    type: mock/queue
    settings: {region: eu, note: "${{ resources.base.outputs.url }}"}
    lifecycle: {create-before-destroy: true}
  user: {type: mock/queue, settings: {note: "${{ resources.jobs.outputs.url }}"}}
"#;

#[test]
fn an_old_object_goes_last_and_stays_recorded_until_it_has() {
    let (environment, mock) = with_mock("early", EARLY);
    environment.sync();
    mock.changes();
    assert_eq!(environment.edit_file(&EARLY.replace(": eu", ": us")).summary(), "~1 +/-2");
    environment.sync();
    assert_eq!(mock.changes(), ["create base", "create jobs", "update user", "delete jobs", "delete base"]);

    environment.edit_file(&EARLY.replace("eu}", "us}"));
    mock.fail("update user", || Fault::refusal("not now"));
    let status = environment.apply();
    assert_has(status.report(), "the new object exists, and the old one is still to be deleted");
    assert_has(status.text(), "# left over from a replacement of jobs");
    assert_eq!((status.summary(), mock.changes()), ("~1 -1", vec!["create jobs".to_owned()]));
    mock.heal();
    environment.sync();
    assert_eq!(mock.changes(), ["update user", "delete jobs"]);
}

#[test]
fn a_new_object_whose_answer_was_lost_does_not_push_the_old_one_out_of_the_record() {
    let (environment, mock) = with_mock("early-lost", EARLY);
    environment.sync();
    environment.edit_file(&EARLY.replace("eu,", "us,"));
    mock.fail("create jobs", || Fault::ReplyAfter(422, String::new()));
    assert_has(environment.apply().text(), "# left over from a replacement of jobs");
    mock.heal();
    environment.sync();
    assert_eq!(
        (mock.resources(), &mock.settings("jobs")["region"]),
        (["base", "jobs", "user"].map(String::from).to_vec(), &json!("us"))
    );
}

#[test]
fn a_predecessor_with_the_id_of_a_live_object_is_not_deleted() {
    let file = "resources:
  it:
    type: terraform/restapi_object
    settings: {path: /things, data: {id: same}}
    lifecycle: {create-before-destroy: true, replace-triggered-by: [vars.version]}";
    let service = Rest::start();
    let team = Team::new("early-same").with_provider(service.provider());
    let environment = team.environment_with("test", json!({"joomizYaml": file, "vars": {"version": 1}}));
    environment.sync();
    assert_eq!(environment.edit(json!({"vars": {"version": 2}})).summary(), "+/-1");
    assert_has(environment.sync().report(), "The old object has the id of a live one, so it was not deleted");
    assert!(service.things().objects.contains_key("same"));
}

#[test]
fn an_old_object_outlasts_the_hold_on_its_user() {
    let (environment, mock) = with_mock("early-held", EARLY);
    environment.sync();
    mock.changes();
    environment.annotate("hold", Some("user"));
    environment.edit_file(&EARLY.replace(": eu", ": us"));
    assert_eq!(environment.apply().summary(), "");
    assert_eq!(mock.changes(), ["create base", "create jobs"]);
    environment.annotate("hold", None);
    environment.sync();
    assert_eq!(mock.changes(), ["update user", "delete jobs", "delete base"]);
}

#[test]
fn a_trigger_follows_its_resource_through_a_move() {
    let file = |id: &str, region: &str| {
        format!(
            "resources:\n  {id}: {{type: mock/queue, settings: {{region: {region}}}}}
  follower: {{type: mock/queue, lifecycle: {{replace-triggered-by: [resources.{id}.outputs.url]}}}}\nmoved: [{{from: old, to: new}}]"
        )
    };
    let (environment, _mock) = with_mock("trigger-moved", &file("old", "eu"));
    environment.sync();
    assert_eq!(environment.edit_file(&file("new", "us")).summary(), "-/+2 move:1");
    environment.sync();
}
