//! What deployment tools make of an Environment, and the examples for them.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

/// Whether `kubectl wait` and `helm --wait` take it as ready, and its health to Argo CD.
fn verdicts(environment: &Environment, helm_is_expected_to_wait: bool) -> (bool, bool, String) {
    let (world, namespace) = (&environment.team.world, &environment.team.namespace);
    let kubectl = world
        .kubectl(&["wait", "environment/test", "-n", namespace, "--for=condition=Ready", "--timeout=0s"], "");
    let (chart, timeout) =
        (world.file("chart"), if helm_is_expected_to_wait { "--timeout=1s" } else { "--timeout=80s" });
    let helm = world.helm(&[
        "upgrade",
        "--install",
        "it",
        chart.to_str().unwrap(),
        "-n",
        namespace,
        "--take-ownership",
        "--wait",
        timeout,
    ]);
    assert!(helm.code == Some(0) || helm.stderr.contains("Environment/"), "{}", helm.stderr);
    let object = world.file("environment.json");
    std::fs::write(&object, world.get(&environment.path()).unwrap().to_string()).unwrap();
    let mut argocd = world.tool("argocd");
    argocd
        .args(["admin", "settings", "resource-overrides", "health"])
        .arg(object)
        .arg("--argocd-cm-path")
        .arg(in_project("examples/argocd/argocd-cm.yaml"));
    let health = run(&mut argocd, "").ok();
    (
        kubectl.code == Some(0),
        helm.code == Some(0),
        health.lines().find_map(|line| line.strip_prefix("STATUS: ")).expect(&health).to_owned(),
    )
}

#[test]
fn kubectl_helm_and_argo_cd_give_the_right_answer_in_every_phase() {
    let (world, mock) = (World::own(), Mock::start());
    let team = Team::within(world.clone(), "phases").with_mock(&mock);
    // The chart owns only a field that the test never changes.
    std::fs::create_dir_all(world.file("chart/templates")).unwrap();
    std::fs::write(world.file("chart/Chart.yaml"), "{apiVersion: v2, name: it, version: 0.1.0}").unwrap();
    let manifest =
        "{apiVersion: joomiz.io/v1alpha1, kind: Environment, metadata: {name: test}, spec: {interval: 1h}}";
    std::fs::write(world.file("chart/templates/it.yaml"), manifest).unwrap();
    let file = |size: &str| json!({"spec": {"joomizYaml": format!("resources:\n  jobs: {{type: mock/queue, settings: {{size: {size}}}}}")}});
    let environment = team.existing("test");
    let expect = |phase: &str, kubectl: bool, helm: bool, health: &str| {
        until(phase, || world.get(&environment.path()).unwrap()["status"]["phase"] == phase);
        assert_eq!(verdicts(&environment, !helm), (kubectl, helm, health.to_owned()), "{phase}");
    };

    world.stop_operator("TERM");
    team.environment("test", file("1")["spec"]["joomizYaml"].as_str().unwrap());
    expect("Pending", false, false, "Progressing");
    world.start_operator();
    expect("ChangesPending", false, false, "Progressing");
    mock.fail("create jobs", || Fault::Hang);
    environment.begin_apply();
    expect("Applying", false, false, "Progressing");
    mock.heal();
    expect("InSync", true, true, "Healthy");

    mock.change_by_hand("jobs", |settings| settings["size"] = json!(5));
    environment.refresh();
    expect("Drifted", true, true, "Healthy");
    mock.fail("read", || Fault::Reply(503, String::new()));
    environment.refresh();
    expect("Incomplete", true, true, "Healthy");
    environment.edit(json!({"suspend": true}));
    expect("Suspended", true, true, "Suspended");
    mock.delete_by_hand("jobs");
    mock.fail("create jobs", || Fault::refusal("no"));
    environment.edit(json!({"suspend": false}));
    expect("Drifted", false, false, "Degraded");
    environment.apply();
    expect("Failed", false, false, "Degraded");
    mock.heal();
    environment.sync();

    // With no operator, the status of the last generation must not pass for this one's.
    world.stop_operator("TERM");
    world.patch(&environment.path(), &file("many"));
    expect("InSync", false, false, "Progressing");
    world.start_operator();
    expect("Invalid", false, false, "Degraded");
    environment.edit(json!({"deletionPolicy": "DestroyOnApproval"}));
    environment.delete();
    expect("Deleting", false, false, "Progressing");
}

#[test]
fn the_kustomize_overlays_share_a_file_whose_edit_moves_the_generation() {
    let (server, folder) = (Postgres::shared(), tempfile::tempdir().unwrap());
    let team = Team::new("kustomized").with_postgres(server);
    run(Command::new("cp").arg("-r").arg(in_project("examples/kustomize/.")).arg(folder.path()), "").ok();
    let apply = |overlay: &str| {
        team.kubectl(&["apply", "-k", folder.path().join(overlay).to_str().unwrap()], "");
        team.existing(&format!("orders-{overlay}"))
    };
    apply("test").reaches("InSync");
    let generation = apply("production").sync()["observedGeneration"].clone();
    assert_eq!(
        server.sql("SELECT datconnlimit FROM pg_database WHERE datname LIKE 'kustomized%' ORDER BY 1"),
        "5\n100"
    );

    // Flux substitutes in every object that doesn't turn that off.
    let built = team.kubectl(&["kustomize", folder.path().join("production").to_str().unwrap()], "");
    let referring: Vec<Value> = built
        .split("\n---\n")
        .filter(|it| it.contains("${{"))
        .map(|it| serde_yaml::from_str(it).unwrap())
        .collect();
    assert_eq!(
        referring
            .iter()
            .map(|it| &it["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/substitute"])
            .collect::<Vec<_>>(),
        ["disabled"]
    );

    let file = folder.path().join("base/joomiz.yaml");
    std::fs::write(
        &file,
        example("kustomize/base/joomiz.yaml")
            .replace("settings:\n", "settings:\n      parameters: {work_mem: 8MB}\n"),
    )
    .unwrap();
    let mut pipeline = Command::new(in_project("examples/pipeline/plan.sh"));
    team.as_admin().set_up(&mut pipeline);
    let overlays = ["test", "production"].map(|it| folder.path().join(it));
    let comment = run(pipeline.arg("kustomized").args(overlays), "").ok();
    assert_has(&comment, "### Plan for 2 Environments: `~1`");
    assert_has(&comment, "| `kustomized/orders-production` | `v-");
    let status = apply("production").status();
    assert!(status["observedGeneration"] != generation && !status.is("Ready"));
}

#[test]
fn the_helm_example_keeps_its_references_and_is_waited_for() {
    let team = Team::new("charted").with_postgres(Postgres::shared());
    let mut helm = team.world.tool("helm");
    helm.args(["install", "orders", "-n", "charted", "--wait"]).arg(in_project("examples/helm"));
    let mut helm = Daemon::start(&mut helm, &team.world.file("charted.log"));
    let environment = team.existing("orders");
    assert_has(environment.status().text(), "+ connection-limit: 20");
    environment.sync();
    assert_eq!(helm.wait(), Some(0), "{}", helm.log());
    assert_has(environment.output("DATABASE_URL"), "postgresql://charted_orders");
}
