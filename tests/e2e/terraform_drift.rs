//! What providers make hard to see.

use serde_json::{Value, json};

use crate::support::*;
use crate::terraform::{file, local};

/// A provider that acts as the shared cluster's administrator.
pub fn in_cluster(name: &str) -> Value {
    let world = World::shared();
    let login = json!({"config_path": world.file("admin.kubeconfig")});
    let mut provider = provider(name, if name == "helm" { json!({"kubernetes": login}) } else { login });
    provider["paths"] = json!({"read": [world.file(""), in_project("tests/e2e/chart")]});
    provider
}

#[test]
fn a_setting_with_a_reference_is_compared_unless_the_environment_says_otherwise() {
    let server = Postgres::shared();
    let team = Team::new("referring").with_provider(provider("postgresql", server.provider_config()));
    let resources = json!({
        "group": ["postgresql_role", {"name": "referred"}],
        "user": ["postgresql_role", {"name": "referring", "roles": ["${{ resources.group.outputs.name }}"]}],
    });
    let environment = team.environment("test", &file(resources));
    environment.sync();
    server.sql("REVOKE referred FROM referring");
    assert_has(environment.refresh().text(), r#"roles: removed "referred""#);
    let status = environment.edit(json!({"compareReferences": false}));
    assert_eq!(status["phase"], "InSync");
    assert_has(status.text(), "1 setting");

    // Only the item with the reference is left out.
    server.sql("GRANT referred, pg_monitor TO referring");
    assert_has(environment.refresh().text(), "roles: added");
}

#[test]
fn what_one_resource_fills_into_another_stays() {
    let server = Postgres::shared();
    let team = Team::new("filled").with_provider(provider("postgresql", server.provider_config()));
    let resources = |limit: u32| {
        file(json!({
            "user": ["postgresql_role", {"name": "filled", "connection_limit": limit}],
            "grant": ["postgresql_grant_role", {"role": "${{ resources.user.outputs.name }}", "grant_role": "pg_monitor"}],
        }))
    };
    let environment = team.environment("test", &resources(1));
    environment.sync();
    assert_lacks(environment.edit_file(&resources(2)).text(), "roles");
    environment.sync();
    assert_eq!(server.sql("SELECT pg_has_role('filled', 'pg_monitor', 'MEMBER')"), "t");

    // What a person adds there stays drift, through an update and through the grant's own change.
    server.sql("GRANT pg_read_all_data TO filled");
    assert_has(environment.refresh().diff(), "user: its drift in roles stays");
    environment.edit_file(&resources(3).replace("pg_monitor", "pg_signal_backend"));
    assert_eq!(environment.apply()["lastApply"]["result"], "Succeeded");
    let status = environment.refresh();
    assert_eq!(
        status["drift"]["resources"][0]["settings"].as_array().map(Vec::len),
        Some(1),
        "{}",
        status.diff()
    );
    server.sql("REVOKE pg_read_all_data FROM filled");
    assert_eq!(environment.refresh()["phase"], "InSync");

    environment
        .edit_file(&file(json!({"user": ["postgresql_role", {"name": "filled", "connection_limit": 4}]})));
    environment.sync();
    assert_eq!(server.sql("SELECT pg_has_role('filled', 'pg_signal_backend', 'MEMBER')"), "f");
}

#[test]
fn what_was_filled_in_before_a_restart_is_no_drift_after_it() {
    let server = Postgres::shared();
    let team = Team::within(World::own(), "refilling")
        .with_provider(provider("postgresql", server.provider_config()));
    let team = team.with_provider(provider("time", json!({})));
    let mut resources = json!({"user": ["postgresql_role", {"name": "resumed"}]});
    let environment = team.environment("test", &file(resources.clone()));
    environment.sync();
    resources["grant"] = json!(["postgresql_grant_role", {"role": "${{ resources.user.outputs.name }}", "grant_role": "pg_monitor"}]);
    for (id, after) in [("pause", "grant"), ("last", "pause")] {
        let triggers = json!({"after": format!("${{{{ resources.{after}.outputs.id }}}}")});
        resources[id] = json!(["time_sleep", {"create_duration": "2s", "triggers": triggers}]);
    }
    environment.edit_file(&file(resources));
    environment.begin_apply();
    until("it is granted", || server.sql("SELECT pg_has_role('resumed', 'pg_monitor', 'MEMBER')") == "t");
    team.world.stop_operator("TERM");
    team.world.start_operator();
    environment.wait(|status| status["lastApply"]["result"] == "Succeeded" && status.applies() == 2);
    assert_eq!(environment.refresh()["phase"], "InSync");
}

#[test]
fn an_empty_text_in_a_map_is_a_value() {
    let pet = |keepers| file(json!({"pet": ["random_pet", {"keepers": keepers}]}));
    let environment = Team::new("blank")
        .with_provider(provider("random", json!({})))
        .environment("test", &pet(json!({"a": "1"})));
    environment.sync();
    assert_has(environment.edit_file(&pet(json!({"a": "1", "b": ""}))).text(), r#"+ keepers.b: """#);
}

#[test]
fn a_file_that_moves_leaves_nothing_behind_and_a_warning_shows() {
    let disk = tempfile::tempdir().unwrap();
    let note = |name: &str| {
        let settings = json!({"filename": disk.path().join(name), "sensitive_content": "same"});
        json!({"resources": {"note": {"type": "terraform/local_file", "settings": settings, "lifecycle": {"create-before-destroy": true}}}}).to_string()
    };
    let environment =
        Team::new("moved-file").with_provider(local(disk.path())).environment("test", &note("old"));
    assert_has(
        environment.status().diff(),
        "sensitive_content gets a warning from the provider: Attribute Deprecated",
    );
    environment.sync();
    assert_has(environment.edit_file(&note("new")).text(), "Any data in it will be lost");
    environment.sync();
    assert!(disk.path().join("new").exists() && !disk.path().join("old").exists());
}

#[test]
fn drift_that_only_a_computed_attribute_shows_is_named() {
    let team = Team::new("telltale").with_provider(in_cluster("kubectl"));
    let body = "{apiVersion: v1, kind: ConfigMap, metadata: {name: it, namespace: telltale}, data: {a: one}}";
    let environment =
        team.environment("test", &file(json!({"it": ["kubectl_manifest", {"yaml_body": body}]})));
    environment.sync();
    team.kubectl(&["patch", "configmap/it", "-p", r#"{"data": {"a": "two"}}"#], "");
    let status = environment.refresh();
    assert_eq!(status["drift"]["count"], 1, "{}", status.text());
    assert_has(status.text(), "_incluster: differs");
    environment.sync();
    assert_eq!(team.world.get(&team.path("configmaps/it")).unwrap()["data"]["a"], "one");
}

#[test]
fn a_manifest_takes_unknown_and_empty_values_and_absorbs_into_itself() {
    let team = Team::new("manifest")
        .with_provider(in_cluster("kubernetes"))
        .with_provider(provider("random", json!({})));
    let resources = |peer: Value, port: u32| {
        let metadata = json!({"name": "it", "namespace": "manifest", "labels": {"pet": "${{ resources.pet.outputs.id }}"}});
        let spec = json!({"podSelector": {}, "ingress": [{"from": [peer], "ports": [{"port": port}]}]});
        let manifest = json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec});
        file(json!({"pet": ["random_pet", {}], "policy": ["kubernetes_manifest", {"manifest": manifest}]}))
    };
    let pods = json!({"podSelector": {"matchLabels": {"app": "web"}}});
    let mut anywhere = pods.clone();
    anywhere["namespaceSelector"] = json!({});
    let environment = team.environment("test", &resources(anywhere, 80));
    assert_eq!(environment.status().changes(), ["create pet", "create policy"]);
    environment.sync();
    assert_has(
        environment.edit_file(&resources(pods.clone(), 80)).text(),
        "- manifest.spec.ingress[0].from[0].namespaceSelector",
    );
    environment.sync();

    let patch = r#"[{"op": "replace", "path": "/spec/ingress/0/from/0/podSelector/matchLabels/app", "value": "shop"}]"#;
    team.kubectl(&["patch", "networkpolicy/it", "--type=json", "-p", patch], "");
    let local = tempfile::NamedTempFile::new().unwrap();
    let written: Value = serde_json::from_str(&resources(pods, 80)).unwrap();
    std::fs::write(&local, serde_yaml::to_string(&written).unwrap()).unwrap();
    team.joomiz(&["absorb", "test", "-f", local.path().to_str().unwrap()], "").ok();
    let absorbed = std::fs::read_to_string(&local).unwrap();
    assert!(absorbed.contains("app: shop") && !absorbed.contains("object"), "{absorbed}");
}
