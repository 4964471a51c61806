//! Kubernetes objects as resources. No Environment here refreshes by itself within a test's time,
//! so drift that shows unasked has come through a watch.

use serde_json::{Value, json};

use crate::support::*;

pub fn file(objects: Value) -> String {
    let resource = |(id, settings): (&String, &Value)| {
        (id.clone(), json!({"type": "kubernetes/object", "settings": settings}))
    };
    json!({"resources": objects.as_object().unwrap().iter().map(resource).collect::<Value>()}).to_string()
}

pub fn core(kind: &str, name: &str, mut rest: Value) -> Value {
    (rest["apiVersion"], rest["kind"], rest["metadata"]["name"]) = (json!("v1"), json!(kind), json!(name));
    rest
}

/// A definition whose objects may hold anything.
pub fn definition(group: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                 "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]},
    })
}

pub fn web(namespace: &str) -> (Environment, String) {
    let mut spec = example_spec("kubernetes/environment.yaml");
    spec["interval"] = json!("1h");
    let environment = Team::new(namespace).with_kubernetes().environment_with("web", spec.clone());
    environment.sync();
    (environment, spec["joomizYaml"].as_str().unwrap().to_owned())
}

#[test]
fn a_deployment_scaled_by_hand_shows_at_once_with_its_field_manager() {
    let (environment, _) = web("scaled");
    let scale = "/apis/apps/v1/namespaces/scaled/deployments/web/scale";
    environment
        .team
        .world
        .patch(&format!("{scale}?fieldManager=night-shift"), &json!({"spec": {"replicas": 5}}));
    let status = environment.reaches("Drifted");
    assert_has(
        status.text(),
        "kubernetes/object web: changed by night-shift\n      spec.replicas: recorded 2, real 5\n",
    );
    environment.sync();
    assert_eq!(environment.team.world.get(scale).unwrap()["spec"]["replicas"], 2);

    environment.team.kubectl(&["set", "image", "deployment/web", "web=typed-by-hand"], "");
    let status = environment.reaches("Drifted");
    assert_has(
        status.text(),
        "changed by kubectl-set\n      spec.template.spec.containers[0].image: differs (recorded \"nginx:1.29\")",
    );
    environment.team.kubectl(&["delete", "deployment/web"], "");
    environment.wait(|status| status["drift"]["resources"][0]["state"] == "absent");
    environment.sync();
}

#[test]
fn defaults_other_managers_and_spellings_are_no_drift() {
    let (environment, file) = web("shared-object");
    let sidecar = json!({"metadata": {"labels": {"theirs": "yes"}}, "spec": {"minReadySeconds": 3, "template": {"spec": {"containers": [{"name": "first", "image": "sidecar"}]}}}});
    environment
        .team
        .kubectl(&["patch", "deployment/web", "--field-manager=injector", "-p", &sidecar.to_string()], "");
    assert_eq!(environment.refresh()["phase"], "InSync");
    assert_eq!(environment.edit_file(&file.replace("0.5", "500m"))["phase"], "InSync");

    // A value that the file has absorbed is watched from then on.
    environment.team.kubectl(&["scale", "deployment/web", "--replicas=3"], "");
    assert_eq!(environment.edit_file(&file.replace("replicas: 2", "replicas: 3"))["phase"], "InSync");
    environment.team.kubectl(&["scale", "deployment/web", "--replicas=2"], "");
    assert_has(environment.reaches("Drifted").text(), "spec.replicas: recorded 3, real 2");
    environment.sync();
    assert_eq!(
        environment
            .team
            .kubectl(&["get", "deployment/web", "-o=jsonpath={..containers[*].name}"], "")
            .split(' ')
            .count(),
        2
    );
}

#[test]
fn only_an_immutable_field_forces_a_replacement() {
    let (environment, file) = web("immutable");
    assert_has(
        environment.edit_file(&file.replace("replicas: 2", "replicas: -1")).stall(),
        "must be greater than or equal to 0",
    );
    assert_has(environment.edit_file(&file.replace("replicas", "replicaz")).stall(), "replicaz");
    assert_has(
        environment.edit_file(&file.replace("Deployment", "Deploymnet")).stall(),
        r#"did you mean "Deployment"?"#,
    );
    let status = environment.edit_file(&file.replace("app: web", "app: shop"));
    assert_has(status.text(), "-/+ kubernetes/object web will be replaced.\n");
    assert_has(status.text(), r#"~ spec.selector.matchLabels.app: "web" -> "shop" # forces replacement"#);
    environment.sync();
}

#[test]
fn a_custom_resource_and_its_definition_in_one_file() {
    let team = Team::new("custom").with_kubernetes().with_cluster_admin();
    let widget = json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}, "spec": {"size": 1}});
    let environment = team
        .environment("test", &file(json!({"definition": definition("example.com", "Widget"), "a": widget})));
    environment.sync();
    team.world.patch("/apis/example.com/v1/namespaces/custom/widgets/a", &json!({"spec": {"size": 2}}));
    assert_has(environment.reaches("Drifted").text(), "spec.size: recorded 1, real 2");

    team.kubectl(&["delete", "crd", "widgets.example.com"], "");
    assert_eq!(environment.refresh()["plan"]["summary"], "+2");
    environment.sync();
    assert_has(
        environment.edit_file("resources: {}").text(),
        "a will be deleted. Any data in it will be lost",
    );
    environment.sync();
    assert!(
        team.world
            .get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com")
            .is_err()
    );
}

#[test]
fn a_secrets_data_is_sensitive() {
    let secret =
        |key: &str| file(json!({"login": core("Secret", "login", json!({"stringData": {key: SECRET}}))}));
    let environment = Team::new("opaque").with_kubernetes().environment("test", &secret("password"));
    assert_has(environment.status().text(), "+ stringData.password: (sensitive)");
    environment.sync();
    environment.team.put_secret("login", json!({"password": "by-hand"}));
    assert_has(environment.reaches("Drifted").text(), "stringData.password: differs (sensitive)");
    assert_eq!(environment.full_plan(), "");
    environment.sync();
    environment.edit_file(&secret("token"));
    environment.sync();
    assert_eq!(environment.team.secret("login"), [("token".to_owned(), SECRET.to_owned())].into());
}

#[test]
fn an_environment_can_do_only_what_its_service_account_can() {
    let team = Team::new("confined").with_kubernetes();
    let settings = |namespace| {
        file(
            json!({"it": core("ConfigMap", "settings", json!({"metadata": {"namespace": namespace}, "data": {"a": 1}}))}),
        )
    };
    let environment = team.environment("test", &settings("joomiz-system"));
    assert_has(
        environment.status().text(),
        r#"User "system:serviceaccount:confined:default" cannot get resource "configmaps""#,
    );

    team.kubectl(&["create", "role", "reader", "--verb=get", "--resource=configmaps"], "");
    team.kubectl(
        &["create", "rolebinding", "reader", "--role=reader", "--serviceaccount=confined:reader"],
        "",
    );
    let status =
        environment.edit(json!({"joomizYaml": settings("confined"), "serviceAccountName": "reader"}));
    assert_has(status.text(), r#"User "system:serviceaccount:confined:reader" cannot patch"#);

    team.kubectl(&["create", "configmap", "settings"], "");
    assert_has(environment.edit(json!({"serviceAccountName": "default"})).stall(), "Joomiz didn't make it");
    team.kubectl(&["delete", "configmap", "settings"], "");
    environment.refresh();
    environment.sync();
    assert_has(
        team.environment("rival", &settings("confined")).status().stall(),
        "belongs to another Joomiz resource",
    );

    // This account may not watch, so only a refresh finds drift. One without rights learns nothing.
    assert_eq!(environment.edit(json!({"serviceAccountName": "reader"}))["phase"], "InSync");
    assert_eq!(environment.edit(json!({"serviceAccountName": "nobody"}))["phase"], "Incomplete");
}

#[test]
fn a_value_that_is_owned_as_a_whole_is_compared_as_a_whole() {
    let policy = json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "closed"},
        "spec": {"podSelector": {}, "ingress": [{"ports": [{"port": 80}]}]},
    });
    let sizes = core("ConfigMap", "sizes", json!({"data": {"storage": "1.10"}}));
    let environment = Team::new("atomic")
        .with_kubernetes()
        .environment("test", &file(json!({"policy": policy, "sizes": sizes})));
    environment.sync();
    let opened = json!({"podSelector": {"matchLabels": {"x": "y"}}, "ingress": [{"ports": [{"port": 80, "endPort": 999}]}]});
    environment.team.world.patch(
        "/apis/networking.k8s.io/v1/namespaces/atomic/networkpolicies/closed",
        &json!({"spec": opened}),
    );
    environment
        .team
        .world
        .patch(&environment.team.path("configmaps/sizes"), &json!({"data": {"storage": "1.1"}}));
    let status = environment.refresh();
    assert_has(
        status.text(),
        "spec.ingress[0].ports[0].endPort: recorded unset, real 999\n      spec.podSelector.matchLabels.x: differs",
    );
    assert_has(status.text(), r#"data.storage: differs (recorded "1.10")"#);
    environment.sync();

    let (sizes, held) = (
        environment.team.path("configmaps/sizes"),
        json!({"metadata": {"finalizers": ["example.com/hold"]}}),
    );
    environment.team.world.patch(&sizes, &held);
    environment.team.world.delete(&sizes);
    assert_has(environment.reaches("Incomplete").text(), "it is being deleted");
}

#[test]
fn a_default_that_is_in_the_way_goes_and_the_plan_shows_it() {
    let (environment, file) = web("clash");
    let status = environment
        .edit_file(&file.replace("replicas: 2", "strategy: {type: Recreate}\n        replicas: 2"));
    assert_has(status.text(), "- spec.strategy.rollingUpdate");
    assert_eq!(status.changes(), ["update web"]);
    environment.sync();

    let status =
        environment.edit_file(&file.replace("replicas: 2", "revisionHistoryLimit: 3\n        replicas: 2"));
    assert_has(status.text(), "~ spec.revisionHistoryLimit: 10 -> 3");
}

#[test]
fn a_triggered_replacement_is_refused_without_the_rights_to_create() {
    let file = |round: &str| {
        let object = |name: &str, data| {
            let settings =
                json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data});
            json!({"type": "kubernetes/object", "settings": settings})
        };
        let mut follower = object("follower", json!({"a": "b"}));
        follower["lifecycle"] = json!({"replace-triggered-by": ["resources.leader.outputs.data.round"]});
        json!({"resources": {"leader": object("leader", json!({"round": round})), "follower": follower}})
            .to_string()
    };
    let environment = Team::new("no-create").with_kubernetes().environment("test", &file("1"));
    let team = &environment.team;
    environment.sync();
    let account = "system:serviceaccount:no-create:default";
    team.kubectl(
        &["create", "role", "some", "--verb=get,list,watch,patch,delete", "--resource=configmaps"],
        "",
    );
    team.kubectl(&["create", "rolebinding", "some", "--role=some", "--user", account], "");
    assert_eq!(environment.edit_file(&file("2")).changes(), ["replace follower", "update leader"]);

    team.kubectl(&["delete", "rolebinding", "all"], "");
    let can_create = ["-n", "no-create", "auth", "can-i", "create", "configmaps", "--as", account];
    until("the right is gone", || team.world.kubectl(&can_create, "").stdout.starts_with("no"));
    assert_has(environment.refresh().text(), r#"cannot create resource "configmaps""#);
}
