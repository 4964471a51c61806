//! Files that kubectl takes are planned, and one object's trouble is its own.

use serde_json::{Value, json};

use crate::kubernetes::{core, definition, file};
use crate::support::*;

#[test]
fn a_resource_that_needs_its_definitions_new_field_is_deferred() {
    let both = |fields: &[&str]| {
        let mut definition = definition("deferred.example.com", "Gadget");
        let properties: Value = fields.iter().map(|name| (*name, json!({"type": "integer"}))).collect();
        definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
        let spec: Value = fields.iter().map(|name| (*name, 1)).collect();
        let gadget = json!({"apiVersion": "deferred.example.com/v1", "kind": "Gadget", "metadata": {"name": "a"}, "spec": spec});
        file(json!({"definition": definition, "a": gadget}))
    };
    let environment =
        Team::new("new-field").with_kubernetes().with_cluster_admin().environment("test", &both(&["size"]));
    environment.sync();
    let status = environment.edit_file(&both(&["size", "weight"]));
    assert_eq!(
        (status.changes(), &status["plan"]["incomplete"]),
        (vec!["update definition".to_owned()], &json!(false))
    );
    assert_has(status.diff(), "Deferred: a\n    a can be planned only after this plan");
    environment.team.joomiz(&["hold", "test", "definition"], "").ok();
    assert_has(environment.refresh().diff(), "On hold: a, definition\n");
    environment.team.joomiz(&["release", "test", "definition"], "").ok();
    let status = environment.refresh();
    let applied = environment.team.joomiz(&["apply", "test", "--plan", &status.plan_id()], "");
    assert_has(applied.stderr, "The next plan");
    assert_eq!(environment.status().changes(), ["update a"]);
    environment.sync();

    environment.edit(json!({"approval": "Auto", "joomizYaml": both(&["size", "weight", "age"])}));
    environment.wait(|status| status["phase"] == "InSync" && status.applies() == 5);
}

#[test]
fn a_namespace_and_a_service_account_need_no_depends_on() {
    let within = |kind, name: &str, mut rest: Value| {
        rest["metadata"]["namespace"] = json!("implied-home");
        core(kind, name, rest)
    };
    let volumes = json!([{"name": "keys", "secret": {"secretName": "keys", "defaultMode": "OCTAL"}}]);
    let pod = json!({"spec": {"serviceAccountName": "runner", "containers": [{"name": "it", "image": "a"}], "volumes": volumes}});
    let mut objects = json!({"z-home": core("Namespace", "implied-home", json!({}))});
    for n in 0..10 {
        objects[format!("map-{n}")] = within("ConfigMap", &format!("map-{n}"), json!({}));
    }
    let environment = Team::new("implied")
        .with_kubernetes()
        .with_cluster_admin()
        .environment("test", &file(objects.clone()));
    environment.sync();
    objects["pod"] = within("Pod", "it", pod);
    objects["z-runner"] = within("ServiceAccount", "runner", json!({}));
    environment.edit_file(&file(objects).replace("\"OCTAL\"", "0440"));
    environment.sync();
    let pod = environment.team.world.get("/api/v1/namespaces/implied-home/pods/it").unwrap();
    assert_eq!(pod["spec"]["volumes"][0]["secret"]["defaultMode"], 288);
}

#[test]
fn a_refusal_by_a_policy_holds_back_only_its_object() {
    let team = Team::new("denied").with_kubernetes();
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["configmaps"]});
    let here = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "denied"}}});
    let validation = json!({"expression": "object.data.size != 'huge'", "message": "too large"});
    let specs = [
        (
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]}),
        ),
        (
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": "denied", "validationActions": ["Deny"], "matchResources": here}),
        ),
    ];
    for (kind, spec) in specs {
        let object = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "denied"}, "spec": spec});
        team.kubectl(&["apply", "-f", "-"], &object.to_string());
    }
    let probe =
        ["-n", "denied", "create", "configmap", "probe", "--from-literal=size=huge", "--dry-run=server"];
    until("the policy is in force", || team.world.kubectl(&probe, "").stderr.contains("too large"));

    let sized = |name, size| core("ConfigMap", name, json!({"data": {"size": size}}));
    let sizes = |a, b| file(json!({"a": sized("a", a), "b": sized("b", b)}));
    let environment = team.environment("test", &sizes("small", "small"));
    environment.sync();
    let status = environment.edit_file(&sizes("huge", "large"));
    assert_eq!((status.changes(), &status["plan"]["errors"]), (vec!["update b".to_owned()], &json!(null)));
    assert_has(status["plan"]["omitted"][0]["cause"].as_str().unwrap(), "too large");
    assert_has(team.kubectl(&["get", "environments.joomiz.io"], ""), "1 held back");
    assert_has(team.joomiz(&["drift"], "").ok(), "Held back: a");

    team.follow(status["plan"]["omitted"][0]["next"].as_str().unwrap());
    let status = environment.refresh();
    assert_eq!(
        (&status["plan"]["incomplete"], &status["plan"]["omitted"][0]["state"]),
        (&json!(false), &json!("held"))
    );
    environment.apply();
    team.follow(status["plan"]["omitted"][0]["next"].as_str().unwrap());
    assert_eq!(environment.refresh()["plan"]["omitted"][0]["state"], "heldBack");
}

#[test]
fn a_service_with_a_fixed_node_port_can_move_and_an_unbound_claim_is_not_replaced() {
    let objects = |address: &str, size: &str| {
        let service = json!({"spec": {"type": "NodePort", "clusterIP": address, "ports": [{"port": 80, "nodePort": 30011}]}});
        let claim =
            json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}});
        file(
            json!({"service": core("Service", "it", service), "claim": core("PersistentVolumeClaim", "it", claim)}),
        )
    };
    let team = Team::new("allocated").with_kubernetes();
    let own = team.world.get("/api/v1/namespaces/default/services/kubernetes").unwrap();
    let network = own["spec"]["clusterIP"].as_str().unwrap().rsplit_once('.').unwrap().0.to_owned();
    let environment = team.environment("test", &objects(&format!("{network}.11"), "1Gi"));
    environment.sync();
    let status = environment.edit_file(&objects(&format!("{network}.12"), "2Gi"));
    assert_eq!(status.changes(), ["replace service"], "{}", status.text());
    assert_has(status.diff(), "a claim can grow only once it is bound");
    assert_eq!(environment.apply()["lastApply"]["result"], "Succeeded");
}

#[test]
fn a_renamed_resource_is_told_how_to_move() {
    let named = |id: &str| file(json!({id: core("ConfigMap", "it", json!({}))}));
    let environment = Team::new("renamed").with_kubernetes().environment("test", &named("old"));
    environment.sync();
    let advice = environment.edit_file(&named("new")).text().to_owned();
    let moved =
        advice.split('`').find(|part| part.starts_with("moved:")).unwrap_or_else(|| panic!("{advice}"));
    let status = environment.edit_file(&format!("{}, {moved}}}", named("new").strip_suffix('}').unwrap()));
    assert_eq!(status.changes(), ["move new"]);
    environment.sync();
}
