//! Checks that find nothing new are not planned, and the next thing that is new is.

use serde_json::json;

use crate::support::*;

const FILE: &str = r#"
data:
  platform:
    type: kubernetes/object
    settings: {apiVersion: v1, kind: ConfigMap, metadata: {name: platform}}
resources:
  app:
    type: kubernetes/object
    settings:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: app}
      data: {region: "${{ data.platform.outputs.data.region }}", size: "1"}
"#;

#[test]
fn data_drift_and_a_waiting_plan_cost_only_their_reads() {
    let team = Team::within(World::own(), "waiting").with_kubernetes();
    let world = &team.world;
    team.edit_provisioner("kubernetes", json!({"dataTypes": ["object"]}));
    team.kubectl(&["create", "configmap", "platform", "--from-literal=region=eu"], "");
    let environment = team.environment_with("test", json!({"joomizYaml": FILE, "interval": "1s"}));
    environment.sync();
    let patch =
        |name: &str, data| world.patch(&team.path(&format!("configmaps/{name}")), &json!({"data": data}));
    let checks = |count: u64| {
        let start = world.refreshes();
        until("it has been checked", || world.refreshes() >= start + count);
    };
    patch("app", json!({"size": "2"}));
    let plan = environment.reaches("Drifted").plan_id();

    // Planning an update takes a dry run, which is a patch. On a busy machine a status may say that it is overdue.
    checks(2);
    let earlier = world.audit().len();
    patch("platform", json!({"unused": "new"}));
    checks(3);
    let requests = world.audit().split_off(earlier);
    assert!(requests.iter().all(|it| !it.contains("dryRun") && !it.contains("secrets")), "{requests:#?}");
    assert!(requests.iter().filter(|it| it.ends_with("configmaps/platform")).count() >= 2);
    assert_eq!(environment.status().plan_id(), plan);

    patch("platform", json!({"region": "us"}));
    assert_has(environment.wait(|status| status["plan"]["id"] != *plan).text(), r#""eu" -> "us""#);
    world.delete(&team.path("configmaps/platform"));
    environment.wait(|status| status["plan"]["incomplete"] == true);
    team.kubectl(&["create", "configmap", "platform", "--from-literal=region=eu"], "");
    environment.wait(|status| status["plan"]["incomplete"] == false);
    world.delete(&team.path("configmaps/app"));
    environment.wait(|status| status["drift"]["resources"][0]["state"] == "absent");
    checks(2);
    environment.sync();
}

#[test]
fn an_absent_object_that_cant_be_read_any_more_is_unchecked() {
    let (environment, mock) = with_mock("vanished", "resources: {it: {type: mock/queue}}");
    environment.sync();
    mock.delete_by_hand("it");
    environment.edit(json!({"interval": "1s"}));
    environment.reaches("Drifted");
    mock.fail("read", || Fault::refusal("no"));
    environment.wait(|status| status["drift"]["unchecked"] == 1);
}

#[test]
fn a_waiting_create_notices_that_its_name_is_taken() {
    let team = Team::new("name-taken-meanwhile").with_kubernetes();
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "it"}});
    let file = json!({"resources": {"it": {"type": "kubernetes/object", "settings": settings}}});
    let environment =
        team.environment_with("test", json!({"joomizYaml": file.to_string(), "interval": "1s"}));
    environment.reaches("ChangesPending");
    team.kubectl(&["create", "configmap", "it"], "");
    environment.reaches("Invalid");
}
