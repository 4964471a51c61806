//! What people do to Kubernetes objects by hand is found, named and undone.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use serde_json::{Value, json};

use crate::kubernetes::{core, file, web};
use crate::support::*;

fn objects() -> Value {
    let env = json!([
        {"name": "HOST", "value": "db"},
        {"name": "URL", "value": "http://$(HOST)"},
        {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "login", "key": "token"}}},
    ]);
    let container = json!({"name": "web", "image": "nginx:1.29", "args": ["a", "b"], "env": env, "ports": [{"containerPort": 80}]});
    let starters = ["one", "two"].map(|name| json!({"name": name, "image": "busybox"}));
    let pod = json!({"containers": [container], "initContainers": starters, "volumes": [{"name": "scratch", "emptyDir": {}}]});
    let rules =
        ["pods", "services"].map(|it| json!({"apiGroups": [""], "resources": [it], "verbs": ["get"]}));
    json!({
        "deployment": {
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "labels": {"tier": "front"}},
            "spec": {"selector": {"matchLabels": {"app": "web"}}, "template": {"metadata": {"labels": {"app": "web"}}, "spec": pod}},
        },
        "service": core("Service", "web", json!({"spec": {"selector": {"app": "web"}, "ports": [{"port": 80}]}})),
        "configmap": core("ConfigMap", "web", json!({"data": {"a": "1"}})),
        "secret": core("Secret", "web", json!({"stringData": {"token": SECRET}})),
        "role": {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "web"}, "rules": rules},
    })
}

/// Each has the object, a kubectl command, and what the drift has to name. `@` stands for the Pod's spec.
const EDITS: [(&str, &str, &str); 28] = [
    ("deployment", "set env EXTRA=1", "containers[web].env["),
    ("deployment", "set env TOKEN=plain", "env[TOKEN].value"),
    ("deployment", "set env HOST-", "env[HOST]"),
    ("deployment", "set image web=other", "containers[web].image"),
    ("deployment", "set resources -c=web --limits=cpu=1", "resources.limits.cpu"),
    ("deployment", "scale --replicas=0", "spec.replicas"),
    ("deployment", "scale --replicas=7", "spec.replicas"),
    ("deployment", "set serviceaccount other", "serviceAccountName"),
    ("deployment", "label tier-", "metadata.labels.tier"),
    ("deployment", "annotate note=hello", "metadata.annotations"),
    ("deployment", r#"patch -p {"spec":{"paused":true}}"#, "spec.paused"),
    ("deployment", r#"patch -p {"spec":{"strategy":{"rollingUpdate":{"maxSurge":3}}}}"#, "maxSurge"),
    ("deployment", r#"json {"op":"add","path":"@/hostPID","value":true}"#, "hostPID"),
    (
        "deployment",
        r#"json {"op":"move","from":"@/containers/0/env/0","path":"@/containers/0/env/1"}"#,
        ".env",
    ),
    (
        "deployment",
        r#"json {"op":"move","from":"@/initContainers/0","path":"@/initContainers/1"}"#,
        "initContainers",
    ),
    ("deployment", r#"json {"op":"add","path":"@/containers/0/args/0","value":"z"}"#, "args[0]"),
    (
        "deployment",
        r#"json {"op":"add","path":"@/containers/-","value":{"name":"debug","image":"x"}}"#,
        "containers[",
    ),
    (
        "deployment",
        r#"json {"op":"replace","path":"@/volumes/0","value":{"name":"scratch","hostPath":{"path":"/"}}}"#,
        "hostPath",
    ),
    (
        "deployment",
        r#"json {"op":"add","path":"@/tolerations","value":[{"operator":"Exists"}]}"#,
        "tolerations",
    ),
    ("deployment", "edit s/containerPort:.80/containerPort:\\x2081/", "ports["),
    ("service", "edit s/port:.80/port:\\x2081/", "spec.ports["),
    ("service", r#"patch -p {"spec":{"type":"NodePort"}}"#, "spec.type"),
    ("service", r#"patch -p {"spec":{"externalIPs":["192.0.2.1"]}}"#, "spec.externalIPs"),
    ("service", "set selector app=web,more=1", "spec.selector"),
    ("configmap", r#"patch -p {"data":{"b":"2"}}"#, "data."),
    ("configmap", r#"json {"op":"remove","path":"/data"}"#, "data.a"),
    ("secret", r#"patch -p {"stringData":{"more":"typed-by-hand"}}"#, "data."),
    (
        "role",
        r#"json {"op":"add","path":"/rules/0","value":{"apiGroups":["*"],"resources":["*"],"verbs":["*"]}}"#,
        "rules[0]",
    ),
];

fn edit(team: &Team, kind: &str, command: &str) {
    let object = format!("{kind}/web");
    let mut kubectl = team.world.tool("kubectl");
    kubectl.args(["-n", &team.namespace]);
    match command.split(' ').collect::<Vec<_>>()[..] {
        ["json", operation] => {
            let patch = format!("[{}]", operation.replace('@', "/spec/template/spec"));
            kubectl.args(["patch", &object, "--type=json", "-p", &patch])
        }
        ["edit", script] => kubectl
            .env("PATH", "/usr/bin:/bin")
            .env("KUBE_EDITOR", format!("sed -i '{script}'"))
            .args(["edit", &object]),
        ["set", what, ref rest @ ..] => kubectl.args(["set", what, &object]).args(rest),
        [verb, ref rest @ ..] => kubectl.args([verb, &object]).args(rest),
        [] => unreachable!(),
    };
    run(&mut kubectl, "").ok();
}

/// Without what changes at every write.
fn contents(team: &Team) -> Vec<Value> {
    let all = team.kubectl(&["get", "deployment,service,configmap,secret,role", "web", "-o=json"], "");
    let mut all: Vec<Value> =
        serde_json::from_value(serde_json::from_str::<Value>(&all).unwrap()["items"].take()).unwrap();
    for object in &mut all {
        (object["metadata"]["generation"], object["metadata"]["resourceVersion"]) = Default::default();
    }
    all
}

#[test]
fn each_edit_by_hand_is_found_and_named_and_one_apply_undoes_it() {
    let environment = Team::new("edited").with_kubernetes().environment("test", &file(objects()));
    let team = &environment.team;
    environment.sync();
    let original = contents(team);
    let mut left = EDITS.to_vec();
    left.shuffle(&mut StdRng::seed_from_u64(11));
    while !left.is_empty() {
        // A round has up to two edits of an object, in different places.
        let mut round: Vec<(&str, &str, &str)> = Vec::new();
        left.retain(|it| {
            let is_near = |other: &&(&str, &str, &str)| {
                other.0 == it.0
                    && (it.0 != "deployment"
                        || other.2 == it.2
                        || other.2.contains("env") && it.2.contains("env"))
            };
            let fits = round.iter().filter(|other| other.0 == it.0).count() < 2
                && !round.iter().any(|other| is_near(&other));
            if fits {
                round.push(*it);
            }
            !fits
        });
        for (kind, command, _) in &round {
            edit(team, kind, command);
        }
        let status = environment.refresh();
        let drift = status.diff().split("\nChanges:").next().unwrap();
        for (kind, command, named) in &round {
            let own = drift
                .split(&format!("  {kind} ("))
                .nth(1)
                .and_then(|it| it.split(" (kubernetes/object)").next());
            assert!(own.is_some_and(|it| it.contains(named)), "{command}: no {named} in\n{}", status.diff());
            assert!(status.changes().contains(&format!("update {kind}")), "{command}:\n{}", status.diff());
        }
        assert_lacks(status.to_string(), "typed-by-hand");
        environment.sync();
        assert_eq!(contents(team), original, "{round:?}");
    }
}

#[test]
fn a_restart_and_what_controllers_add_are_no_drift_and_outlast_a_repair() {
    let (environment, _) = web("restarted");
    let team = &environment.team;
    team.kubectl(&["rollout", "restart", "deployment/web"], "");
    team.kubectl(&["set", "env", "deployment/web", "MESH=on", "--field-manager=injector"], "");
    assert_eq!(environment.refresh()["phase"], "InSync");

    team.kubectl(&["annotate", "deployment/web", "note=1"], "");
    team.kubectl(&["scale", "deployment/web", "--replicas=7"], "");
    let status = environment.refresh();
    assert_eq!(status["drift"]["resources"][0]["changedBy"], "kubectl, kubectl-annotate");
    environment.sync();
    let live = team.kubectl(&["get", "deployment/web", "-o=yaml"], "");
    assert!(live.contains("restartedAt") && live.contains("MESH") && !live.contains("note"), "{live}");

    team.edit_provisioner("kubernetes", json!({"kubernetes": {"manualManagers": ["inject*"]}}));
    assert_has(environment.refresh().diff(), "changed by injector");
    team.edit_provisioner("kubernetes", json!({"kubernetes": {"manualManagers": []}}));
    team.kubectl(&["annotate", "deployment/web", "note=1"], "");
    assert_eq!(environment.refresh()["phase"], "InSync");
}

#[test]
fn what_an_import_finds_is_its_baseline_and_a_removal_happens() {
    let team = Team::new("baseline").with_kubernetes().allowing_imports("kubernetes");
    let settings = |data: Value| core("ConfigMap", "it", json!({"data": data}));
    team.kubectl(&["apply", "-f", "-"], &settings(json!({"a": "1", "b": "2", "c": "3"})).to_string());
    let importing = |data: Value| {
        let mut file: Value = serde_json::from_str(&file(json!({"it": settings(data)}))).unwrap();
        file["imports"] = json!([{"to": "it", "id": "v1/ConfigMap/it"}]);
        file.to_string()
    };
    let data = || team.world.get(&team.path("configmaps/it")).unwrap()["data"].take();
    let environment = team.environment("test", &importing(json!({"a": "1", "b": "2"})));
    environment.sync();

    team.kubectl(&["patch", "configmap/it", "-p", r#"{"data": {"c": "4"}}"#], "");
    assert_eq!(environment.refresh().changes(), ["update it"]);
    environment.sync();
    assert_eq!(data(), json!({"a": "1", "b": "2", "c": "3"}));

    assert_has(environment.edit_file(&importing(json!({"a": "1"}))).text(), "- data.b");
    environment.sync();
    assert_eq!(data(), json!({"a": "1", "c": "3"}));

    // An addition that the file has taken over goes when it leaves the file again.
    team.kubectl(&["patch", "configmap/it", "-p", r#"{"data": {"d": "5"}}"#], "");
    assert_eq!(environment.edit_file(&importing(json!({"a": "1", "d": "5"})))["phase"], "InSync");
    environment.edit_file(&importing(json!({"a": "1"})));
    environment.sync();
    assert_eq!(data(), json!({"a": "1", "c": "3"}));
}

#[test]
fn replicas_that_leave_the_file_fall_to_one_unless_an_autoscaler_has_them() {
    let (environment, file) = web("unscaled");
    let without = file.replace("        replicas: 2\n", "");
    assert_has(environment.edit_file(&without).diff(), "spec.replicas falls back to 1");

    let scale = "/apis/apps/v1/namespaces/unscaled/deployments/web/scale";
    environment
        .team
        .world
        .patch(&format!("{scale}?fieldManager=autoscaler"), &json!({"spec": {"replicas": 5}}));
    let status = environment.refresh();
    assert_has(status.diff(), "spec.replicas stays as it is, since autoscaler manages it");
    assert_lacks(status.diff(), "- spec.replicas");
    for replicas in [0, 5] {
        let patch = json!({"spec": {"replicas": replicas}});
        environment.team.world.patch(&format!("{scale}?fieldManager=autoscaler"), &patch);
    }
    assert_has(environment.refresh().diff(), "spec.replicas stays as it is");
    environment.sync();
    assert_eq!(environment.team.world.get(scale).unwrap()["spec"]["replicas"], 5);
}

#[test]
fn an_empty_placeholder_is_its_controllers() {
    let role = |label: &str| {
        file(json!({"role": {
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "gathered", "labels": {"a": label}},
            "aggregationRule": {"clusterRoleSelectors": [{"matchLabels": {"part": "of"}}]}, "rules": [],
        }}))
    };
    let environment =
        Team::new("placeholder").with_kubernetes().with_cluster_admin().environment("test", &role("1"));
    environment.sync();
    let path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/gathered";
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    let world = &environment.team.world;
    world.patch(&format!("{path}?fieldManager=clusterrole-aggregation-controller"), &json!({"rules": rules}));
    assert_eq!(environment.refresh()["phase"], "InSync");
    environment.edit_file(&role("2"));
    environment.sync();
    assert_eq!(world.get(path).unwrap()["rules"], rules);

    world.patch(&format!("{path}?fieldManager=script"), &json!({"rules": [rules[0], rules[0]]}));
    assert_eq!(environment.refresh()["phase"], "Drifted");
}

#[test]
fn a_job_that_has_expired_is_done_only_if_it_succeeded() {
    let job = |name: &str, image: &str| {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "it", "image": image}]});
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"ttlSecondsAfterFinished": 0, "template": {"spec": pod}}})
    };
    let jobs = |image| file(json!({"done": job("done", image), "stopped": job("stopped", "a")}));
    let environment = Team::new("expired").with_kubernetes().environment("test", &jobs("a"));
    let team = &environment.team;
    environment.sync();
    let now = "2026-01-01T00:00:00Z";
    let conditions = ["SuccessCriteriaMet", "Complete"].map(|it| json!({"type": it, "status": "True"}));
    let status = json!({"status": {"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions}});
    team.world.patch("/apis/batch/v1/namespaces/expired/jobs/done/status", &status);
    team.kubectl(&["delete", "job", "done", "stopped"], "");
    environment.wait(|status| status.changes() == ["create stopped"]);
    environment.sync();

    assert_eq!(environment.edit_file(&jobs("b")).changes(), ["replace done"]);
    environment.sync();
    team.kubectl(&["get", "job", "done"], "");
}

#[test]
fn a_default_is_no_drift_whoever_owns_it() {
    let environment = Team::new("owned-defaults").with_kubernetes().environment("test", &file(objects()));
    let team = &environment.team;
    environment.sync();
    let copy = team.kubectl(&["get", "deployment/web", "-o=yaml"], "");
    team.kubectl(&["replace", "--force", "-f", "-"], &copy);
    let status = environment.refresh();
    assert_eq!(status["phase"], "InSync", "{}", status.diff());

    edit(team, "deployment", "scale --replicas=0");
    edit(team, "deployment", "scale --replicas=4");
    assert_has(environment.refresh().diff(), "~ spec.replicas: 4 -> 1");
    environment.sync();
    assert_eq!(environment.refresh()["phase"], "InSync");

    let scale = "/apis/apps/v1/namespaces/owned-defaults/deployments/web/scale?fieldManager=autoscaler";
    team.world.patch(scale, &json!({"spec": {"replicas": 5}}));
    edit(team, "deployment", "label tier-");
    environment.refresh();
    environment.sync();
    assert_eq!(team.kubectl(&["get", "deployment/web", "-o=jsonpath={.spec.replicas}"], ""), "5");
}

#[test]
fn a_scale_without_an_author_is_its_autoscalers() {
    let team = Team::new("idle").with_kubernetes().with_cluster_admin();
    let environment = team.environment("test", &file(json!({"deployment": objects()["deployment"]})));
    environment.sync();
    team.kubectl(&["autoscale", "deployment/web", "--max=9"], "");
    edit(&team, "deployment", "scale --replicas=0");
    assert_eq!(environment.refresh()["phase"], "InSync");

    environment.edit_file(&file(json!({"deployment": objects()["deployment"]})).replace("1.29", "1.30"));
    environment.sync();
    edit(&team, "deployment", "scale --replicas=8");
    assert_eq!(environment.refresh()["phase"], "InSync");
    team.kubectl(&["delete", "hpa/web"], "");
    assert_has(environment.refresh().diff(), "spec.replicas falls back to 1");
}

#[test]
fn what_the_server_would_fill_in_again_goes_or_is_said_to_stay() {
    let team = Team::new("refilled").with_kubernetes().allowing_imports("kubernetes");
    let mut wanted = objects();
    wanted["service"]["spec"]["type"] = json!("NodePort");
    let mut first = wanted.clone();
    first["deployment"]["spec"]["replicas"] = json!(1);
    first["deployment"]["spec"]["template"]["spec"]["serviceAccountName"] = json!("powerful");
    team.kubectl(&["apply", "-f", "-"], &first["deployment"].to_string());
    let mut importing: Value = serde_json::from_str(&file(first)).unwrap();
    importing["imports"] = json!([{"to": "deployment", "id": "apps/v1/Deployment/web"}]);
    let environment = team.environment("test", &importing.to_string());
    environment.sync();

    let status = environment.edit_file(&file(wanted));
    assert_has(status.diff(), "- spec.template.spec.serviceAccountName");
    assert_has(status.diff(), "spec.replicas stays as it is");
    assert_lacks(status.diff(), "- spec.replicas");
    environment.sync();
    let original = contents(&team);
    assert_lacks(original[0]["spec"].to_string(), "powerful");

    let port = original[1]["spec"]["ports"][0]["nodePort"].as_u64().unwrap();
    let other = if port == 30001 { 30002 } else { 30001 };
    edit(
        &team,
        "service",
        &format!(r#"json {{"op":"replace","path":"/spec/ports/0/nodePort","value":{other}}}"#),
    );
    assert_has(environment.refresh().diff(), &format!("nodePort: {other} -> {port}"));
    environment.sync();
    assert_eq!(contents(&team), original);
}

#[test]
fn a_stranger_in_an_objects_place_holds_back_only_that_resource() {
    let map = |name: &str, value: &str| core("ConfigMap", name, json!({"data": {"a": value}}));
    let both = |value| file(json!({"one": map("one", "1"), "two": map("two", value)}));
    let team = Team::new("usurped").with_kubernetes().allowing_imports("kubernetes");
    let environment = team.environment("test", &both("1"));
    environment.sync();
    let swap = || {
        team.kubectl(&["delete", "configmap/one"], "");
        team.kubectl(&["create", "configmap", "one"], "");
    };
    swap();
    let status = environment.edit_file(&both("2"));
    assert_eq!(status.changes(), ["update two"]);
    assert_has(status.diff(), "delete that one, or list one under `removed` with `destroy: false`");
    team.kubectl(&["delete", "configmap/one"], "");
    environment.refresh();
    environment.sync();

    swap();
    let mut advised: Value =
        serde_json::from_str(&file(json!({"new": map("one", "1"), "two": map("two", "2")}))).unwrap();
    advised["removed"] = json!([{"from": "one", "destroy": false}]);
    advised["imports"] = json!([{"to": "new", "id": "v1/ConfigMap/one"}]);
    environment.edit_file(&advised.to_string());
    environment.sync();
}

#[test]
fn absorb_writes_what_is_real_when_items_move() {
    let environment = Team::new("shifted").with_kubernetes().environment("test", &file(objects()));
    let team = &environment.team;
    environment.sync();
    let rule = r#"{"apiGroups":["*"],"resources":["a","b","c"],"verbs":["*"]}"#;
    edit(team, "role", &format!(r#"json {{"op":"add","path":"/rules/0","value":{rule}}}"#));
    edit(
        team,
        "deployment",
        r#"json {"op":"move","from":"@/containers/0/env/2","path":"@/containers/0/env/0"}"#,
    );
    edit(team, "deployment", r#"json {"op":"remove","path":"@/containers/0/args/0"}"#);
    let path = team.world.file("shifted.yaml");
    std::fs::write(&path, file(objects())).unwrap();
    team.joomiz(&["absorb", "test", "-f", path.to_str().unwrap()], "").ok();
    assert_eq!(environment.edit_file(&std::fs::read_to_string(path).unwrap())["phase"], "InSync");
}
