//! The chart and the image. Every other test runs the operator with this chart's service account.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;

use serde_json::{Value, json};

use crate::approval::CHAIN;
use crate::support::*;

#[test]
fn approving_is_a_permission_of_its_own() {
    let (environment, mock) = with_mock("permitted", CHAIN);
    let team = &environment.team;
    for (user, role) in
        [("viewer", "view"), ("editor", "edit"), ("approver", "joomiz-approver"), ("owner", "admin")]
    {
        team.kubectl(
            &["create", "rolebinding", user, &format!("--clusterrole={role}"), &format!("--user={user}")],
            "",
        );
    }
    let kubectl = |user: &str, args: &[&str], input: &str| {
        team.world.kubectl(&[&["-n", "permitted", "--as", user], args].concat(), input)
    };
    let patch = |user: &str, patch: Value| {
        kubectl(user, &["patch", "environment", "test", "--type=merge", "-p", &patch.to_string()], "")
    };
    let approval = |plan: Value| json!({"metadata": {"annotations": {"joomiz.io/approve": plan}}});
    until("the roles are aggregated", || {
        patch("editor", json!({"spec": {"interval": "2h"}})).code == Some(0)
    });
    kubectl("viewer", &["get", "environments,previews"], "").ok();
    assert_has(patch("viewer", json!({"spec": {"interval": "3h"}})).refused(), "cannot patch");
    until("the policy is in force", || {
        patch("editor", approval(json!(format!("x{}", rand::random::<u64>())))).code != Some(0)
    });

    let plan = json!(environment.status().plan_id());
    let denied = [
        approval(plan.clone()),
        json!({"spec": {"approval": "Auto"}}),
        json!({"spec": {"approval": "SelfHeal"}}),
        json!({"spec": {"deletionPolicy": "Destroy"}}),
    ];
    for change in denied {
        assert_has(patch("editor", change.clone()).refused(), "needs the verb approve");
        let mut new = json!({"apiVersion": "joomiz.io/v1alpha1", "kind": "Environment", "metadata": change["metadata"], "spec": change["spec"]});
        (new["metadata"]["name"], new["spec"]["joomizYaml"]) = (json!("new"), json!(CHAIN));
        assert_has(
            kubectl("editor", &["create", "-f", "-"], &new.to_string()).refused(),
            "needs the verb approve",
        );
    }
    assert_has(
        kubectl(
            "owner",
            &["patch", "environment", "test", "--subresource=status", "--type=merge", "-p", "{}"],
            "",
        )
        .refused(),
        "Forbidden",
    );
    assert_eq!(mock.changes(), [""; 0]);

    patch("approver", approval(plan)).ok();
    environment.reaches("InSync");
    patch("owner", json!({"spec": {"approval": "Auto", "deletionPolicy": "Destroy"}})).ok();
    for change in [
        json!({"spec": {"interval": "4h"}}),
        approval(json!(null)),
        json!({"spec": {"approval": "SelfHeal", "deletionPolicy": "DestroyOnApproval"}}),
    ] {
        patch("editor", change).ok();
    }
}

#[test]
fn the_chart_takes_every_option_and_its_crds_upgrade_and_outlive_it() {
    let world = World::own();
    let team = Team::within(world.clone(), "listed");
    team.environment("test", "resources: {}").reaches("InSync");
    assert_has(world.install(&["--set", "replica=3"]).refused(), "replica");
    for kind in ["ServiceMonitor", "PrometheusRule"] {
        let plural = format!("{}s", kind.to_lowercase());
        let schema =
            json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": schema}]);
        let spec = json!({"group": "monitoring.coreos.com", "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions});
        world.create(
            "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
            &json!({"metadata": {"name": format!("{plural}.monitoring.coreos.com")}, "spec": spec}),
        );
        eventually(|| world.get(&format!("/apis/monitoring.coreos.com/v1/{plural}")));
    }
    let crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/environments.joomiz.io";
    world.patch(crd, &json!({"spec": {"names": {"shortNames": null}}}));
    world
        .kubectl(
            &["label", "namespace", "joomiz-system", "pod-security.kubernetes.io/enforce=restricted"],
            "",
        )
        .ok();
    let on = json!({"enabled": true, "labels": {"release": "monitoring"}});
    let values = json!({
        "shards": ["blue"], "impersonation": {"namespaces": ["listed"]}, "podLabels": {"a": "b"},
        "providers": {"volume": {"persistentVolumeClaim": {"claimName": "providers"}}, "registry": "registry.example.com",
            "mirror": "https://mirror.example.com/"},
        "serviceAccountAnnotations": {"example.com/role": "joomiz"}, "platformAssignsUser": true,
        "serviceMonitor": on, "alerts": on, "dashboard": on, "podDisruptionBudget": {"enabled": true},
        "networkPolicy": {"enabled": true, "metricsFrom": [{"namespaceSelector": {}}], "egress": [{"ports": [{"port": 443}]}]},
    });
    std::fs::write(world.file("values.json"), values.to_string()).unwrap();
    world.install(&["-f", world.file("values.json").to_str().unwrap()]).ok();
    assert_eq!(world.get(crd).unwrap()["spec"]["names"]["shortNames"], json!(["env"]));
    let kinds = "deployments,poddisruptionbudgets,networkpolicies,servicemonitors,prometheusrules,configmap";
    assert_eq!(
        world
            .kubectl(
                &["get", kinds, "-n", "joomiz-system", "-l", "app.kubernetes.io/name=joomiz", "-o", "name"],
                ""
            )
            .ok()
            .lines()
            .count(),
        8
    );

    let mut pod = world.get("/apis/apps/v1/namespaces/joomiz-system/deployments/joomiz-shard-blue").unwrap()
        ["spec"]["template"]
        .take();
    assert_has(
        pod["spec"]["containers"][0]["args"].to_string(),
        r#""--provider-memory=1073741824","--shard=blue","--provider-dir=/providers","--provider-mirror=https://mirror.example.com/""#,
    );
    assert_eq!(pod["spec"]["securityContext"].get("runAsUser"), None);
    let account = world.get("/api/v1/namespaces/joomiz-system/serviceaccounts/joomiz").unwrap();
    assert_eq!(account["metadata"]["annotations"]["example.com/role"], "joomiz");
    pod["metadata"]["name"] = json!("restricted");
    world.create("/api/v1/namespaces/joomiz-system/pods?dryRun=All", &pod);
    let may = |args: &[&str]| {
        world
            .kubectl(
                &[&["auth", "can-i", "--as=system:serviceaccount:joomiz-system:joomiz"], args].concat(),
                "",
            )
            .code
            == Some(0)
    };
    until("it may impersonate", || may(&["impersonate", "serviceaccounts", "-n", "listed"]));
    assert!(
        !may(&["impersonate", "serviceaccounts", "-n", "kube-system"])
            && !may(&["approve", "environments.joomiz.io", "-n", "listed"])
    );

    world.helm(&["uninstall", "joomiz", "-n", "joomiz-system"]).ok();
    assert_eq!(team.existing("test").status()["phase"], "InSync");
    world.install(&[]).ok();
}

#[test]
fn the_image_runs_as_its_own_user_with_in_cluster_credentials() {
    let (world, mock, folder) = (World::own(), Mock::start(), tempfile::tempdir().unwrap());
    world.stop_operator("TERM");
    let (image, root) = (folder.path().join("image"), folder.path().join("root"));
    run(Command::new(in_project("scripts/image")).arg(JOOMIZ).arg(&image), "").ok();
    let blob = |descriptor: &Value| {
        image.join("blobs").join(descriptor["digest"].as_str().unwrap().replace(':', "/"))
    };
    let read = |path| serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap();
    let manifest = read(blob(&read(image.join("index.json"))["manifests"][0]));
    let config = read(blob(&manifest["config"]))["config"].take();
    assert_eq!(config["User"], "65532:65532");

    let account = root.join("var/run/secrets/kubernetes.io/serviceaccount");
    std::fs::create_dir_all(&account).unwrap();
    run(Command::new("tar").arg("-xpf").arg(blob(&manifest["layers"][0])).arg("-C").arg(&root), "").ok();
    let kubeconfig = read(world.file("operator.kubeconfig"));
    std::fs::write(account.join("token"), kubeconfig["users"][0]["user"]["token"].as_str().unwrap()).unwrap();
    std::fs::write(account.join("namespace"), "joomiz-system").unwrap();
    std::fs::copy(world.file("certs/apiserver.crt"), account.join("ca.crt")).unwrap();
    std::fs::set_permissions(account.join("ca.crt"), PermissionsExt::from_mode(0o644)).unwrap();

    let mut command = match std::fs::metadata("/proc/self").unwrap().uid() {
        0 => Command::new("/usr/sbin/chroot"),
        _ => Command::new("/usr/bin/unshare"),
    };
    let as_user: &[_] = if command.get_program() == "/usr/sbin/chroot" {
        &["--userspec=65532:65532"]
    } else {
        &["--map-user=65532", "--map-group=65532", "--root"]
    };
    let pod = world.get("/apis/apps/v1/namespaces/joomiz-system/deployments/joomiz").unwrap()["spec"]["template"]["spec"].take();
    let words = [&config["Entrypoint"], &pod["containers"][0]["args"]]
        .into_iter()
        .flat_map(|all| all.as_array().unwrap());
    command
        .args(as_user)
        .arg(&root)
        .args(words.map(|word| word.as_str().unwrap()))
        .arg("--listen=127.0.0.1:0");
    let port = kubeconfig["clusters"][0]["cluster"]["server"].as_str().unwrap().rsplit(':').next().unwrap();
    command.env_clear().env("KUBERNETES_SERVICE_HOST", "127.0.0.1").env("KUBERNETES_SERVICE_PORT", port);
    let mut operator = Daemon::start(&mut command, &world.file("image.log"));
    until("it is ready", || operator.probe("/readyz").0 == 200);
    assert_lacks(std::fs::read_to_string(format!("/proc/{}/status", operator.id())).unwrap(), "\nUid:\t0\t");

    Team::within(world.clone(), "contained").with_mock(&mock).environment("test", CHAIN).sync();
    operator.signal("TERM");
    assert_eq!(operator.wait(), Some(0));
    let lines: Vec<Value> = operator.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        lines
            .iter()
            .any(|it| it["reason"] == "ApplySucceeded" && it["span"]["environment"] == "contained/test"),
        "{}",
        operator.log()
    );
}
