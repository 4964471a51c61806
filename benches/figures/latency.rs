//! How soon an approval and a change by hand are answered.

use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::*;
use crate::usage::{Operator, percentile};

pub fn run() {
    let world = World::own();
    std::thread::sleep(Duration::from_secs(5));
    println!("  idle operator: {:.1} MiB", Operator::of(&world).mib("VmRSS"));
    approvals(Team::within(world.clone(), "approving"));

    let team = Team::within(world, "watching").with_kubernetes();
    let map =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "it"}, "data": {"key": "a"}});
    let environment = team.environment(
        "test",
        &json!({"resources": {"it": {"type": "kubernetes/object", "settings": map}}}).to_string(),
    );
    environment.sync();
    // Back to back, which is the worst case: a busy object is read only four times a second.
    let samples = [("b", "Drifted"), ("a", "InSync")].into_iter().cycle().take(200).map(|(value, phase)| {
        let started = Instant::now();
        team.world.patch(&team.path("configmaps/it"), &json!({"data": {"key": value}}));
        while team.world.get(&environment.path()).unwrap()["status"]["phase"] != phase {
            assert!(started.elapsed() < Duration::from_secs(60));
            std::thread::sleep(Duration::from_millis(5));
        }
        started.elapsed().as_secs_f64() * 1e3
    });
    println!(
        "  change by hand to status: {:.0} ms at the 99th percentile of 200",
        percentile(samples.collect(), 99)
    );
}

/// From sending the annotation until the provisioner has the first change.
pub fn approvals(team: Team) {
    let (mock, (arrival, arrivals)) = (Mock::start(), channel());
    let file = |size: u32| {
        let resources: String = (0..10)
            .map(|n| {
                format!(
                    "  r{n}: {{type: mock/queue, settings: {{size: {}}}}}\n",
                    if n == 0 { size } else { 1 }
                )
            })
            .collect();
        format!("resources:\n{resources}")
    };
    let environment = team.with_mock(&mock).environment("test", &file(1));
    environment.sync();
    mock.inject(move |name, _| {
        (name == "update r0").then(|| arrival.send(Instant::now()));
        None
    });
    let samples = (2..102).map(|size| {
        let (plan, started) = (environment.edit_file(&file(size)).plan_id(), Instant::now());
        environment.annotate("approve", Some(&plan));
        let took = arrivals.recv_timeout(Duration::from_secs(60)).unwrap() - started;
        environment.reaches("InSync");
        took.as_secs_f64() * 1e3
    });
    println!(
        "  approval to first change: {:.0} ms at the 95th percentile of 100",
        percentile(samples.collect(), 95)
    );
}
