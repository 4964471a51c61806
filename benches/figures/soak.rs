//! Providers that run for long.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;
use crate::usage::{Operator, metric, metrics};
use crate::{checks, setting, versus};

pub fn local() {
    let folder = tempfile::tempdir().unwrap();
    let team = Team::within(World::own(), "soak").with_provider(versus::local_provider(folder.path()));
    let settings = |name: &str| json!({"filename": folder.path().join(name), "content": "text"});
    let reads = setting("SOAK_READS", 200_000) as f64;
    soak(&team, "local", "local_file", 20, settings, |_, so_far| so_far >= reads);
}

pub fn aws() {
    let moto = Moto::start();
    let (proxy, stray_calls) = versus::refusing_proxy();
    let team = Team::within(World::own(), "soak").with_provider(moto.provider_without_endpoints(&proxy));
    let time = Duration::from_secs(setting("SOAK_SECONDS", 1800));
    soak(&team, "aws", "aws_ssm_parameter", 1, versus::parameter, |so_far, _| so_far >= time);
    assert_eq!(stray_calls.load(Ordering::Relaxed), 0, "a service has ignored AWS_ENDPOINT_URL");
}

/// Each Environment has 20 resources, and is checked every second. `is_over` gets the time and the reads so far.
fn soak(
    team: &Team,
    provisioner: &str,
    type_name: &str,
    count: usize,
    settings: impl Fn(&str) -> Value,
    is_over: impl Fn(Duration, f64) -> bool,
) {
    let world = &team.world;
    checks::lift_rate_limit(team, provisioner);
    for e in 0..count {
        let resource = |n| (format!("terraform/{type_name}"), settings(&format!("{e}-{n}")));
        checks::synced(team, &format!("e{e}"), &(0..20).map(resource).collect::<Vec<_>>());
    }
    checks::warm_up(world, count);
    let operator = Operator::of(world);
    let warm = operator.proportional_mib();
    let numbers = || {
        [
            metrics(world, "backend_calls_total", r#"kind="read",result="ok""#),
            metrics(world, "backend_calls_total", r#"result="error""#),
            metrics(world, "provider_renewals_total", ""),
            metric(world, "refreshes_total"),
            metric(world, "refresh_lateness_seconds_count"),
            metric(world, r#"refresh_lateness_seconds_bucket{le="1.0"}"#),
        ]
    };
    let start = numbers();
    let started = Instant::now();
    let mut most = warm;
    let mut unread = 0.0_f64;
    while !is_over(started.elapsed(), numbers()[0] - start[0]) {
        unread = unread.max(metric(world, "unchecked_resources") + metric(world, "overdue_environments"));
        for _ in 0..10 {
            most = most.max(operator.proportional_mib());
            std::thread::sleep(Duration::from_millis(100));
        }
    }
    let end = numbers();
    let [reads, failed, renewals, checks, timed, on_time] = std::array::from_fn(|n| end[n] - start[n]);
    println!(
        "  {reads} reads and {checks} checks in {} s, with {renewals} renewals",
        started.elapsed().as_secs()
    );
    println!(
        "  memory: {warm:.0} MiB when warm, and at most {most:.0} MiB, which is {:.2} times",
        most / warm
    );
    println!("  {failed} calls failed, and {} checks began more than 1 s late", timed - on_time);
    println!("  most resources unchecked or Environments overdue at a time: {unread}");
}
