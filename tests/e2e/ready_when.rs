//! `lifecycle.ready-when`. No Pods run here, so the tests write the Service's status themselves.

use serde_json::json;

use crate::support::*;

const FILE: &str = r#"resources:
  web:
    type: kubernetes/object
    lifecycle:
      ready-when: length(self.outputs.status.loadBalancer.ingress) >= 1
    settings:
      apiVersion: v1
      kind: Service
      metadata: {name: web}
      spec: {type: LoadBalancer, ports: [{port: 80}]}
  address:
    type: kubernetes/object
    depends-on: [web]
    settings:
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: address}
      data: {host: "${{ resources.web.outputs.status.loadBalancer.ingress[0].hostname }}"}
"#;

fn give_an_address(team: &Team) {
    let status = json!({"status": {"loadBalancer": {"ingress": [{"hostname": "web.example.org"}]}}});
    team.world.patch(&team.path("services/web/status"), &status);
}

fn address(team: &Team) -> Option<serde_json::Value> {
    Some(team.world.get(&team.path("configmaps/address")).ok()?["data"]["host"].clone())
}

#[test]
fn dependents_start_once_it_holds_and_get_what_has_appeared() {
    let team = Team::new("awaited").with_kubernetes();
    let environment = team.environment("test", FILE);
    environment.begin_apply();
    until("the Service exists", || team.world.get(&team.path("services/web")).is_ok());
    assert_eq!(address(&team), None);
    give_an_address(&team);
    environment.reaches("InSync");
    assert_eq!(address(&team), Some(json!("web.example.org")));
}

#[test]
fn after_a_timeout_the_object_stays_and_its_dependents_wait() {
    let team = Team::new("unready").with_kubernetes();
    team.edit_provisioner("kubernetes", json!({"limits": {"applyTimeout": "3s"}}));
    let environment = team.environment("test", FILE);
    assert_has(environment.apply().report(), "it is changed, but after 3s its ready-when doesn't hold");
    let status = environment.refresh();
    assert_eq!((status.summary(), &status["plan"]["omitted"][0]["ids"]), ("", &json!(["address", "web"])));
    assert_has(status.diff(), "web is not ready");
    give_an_address(&team);
    assert_eq!(environment.refresh().summary(), "+1");
    environment.sync();
    assert_eq!(address(&team), Some(json!("web.example.org")));
}
