//! What an approval costs among many in a large fleet, against a lone one in a small fleet.

use std::time::{Duration, Instant};

use crate::fleet::Fleet;
use crate::usage::{Operator, metric};

/// For each approval.
pub struct Cost {
    cpu: f64,
    requests: f64,
    lists: usize,
    most_files: usize,
}

/// Approves the plans of the first `count` Environments, as fast as the API server takes that.
pub fn at_once(fleet: &Fleet, count: u64) -> Cost {
    measure(fleet, count, |plans| {
        std::thread::scope(|threads| {
            for part in plans.chunks(plans.len().div_ceil(16)) {
                threads.spawn(move || {
                    for (number, plan) in part {
                        fleet.environment(*number).annotate("approve", Some(plan));
                    }
                });
            }
        });
    })
}

pub fn one_by_one(fleet: &Fleet, count: u64) -> Cost {
    measure(fleet, count, |plans| {
        for (number, plan) in plans {
            let environment = fleet.environment(*number);
            environment.annotate("approve", Some(plan));
            environment.reaches("InSync");
        }
    })
}

/// What the rest of the fleet takes meanwhile is measured just before, and subtracted.
fn measure(fleet: &Fleet, count: u64, approve: impl FnOnce(&[(u64, String)]) + Send) -> Cost {
    let world = &fleet.world;
    let operator = Operator::of(world);
    let plans: Vec<_> = (0..count).map(|n| (n, fleet.environment(n).status().plan_id())).collect();
    let audited = world.audit().len();
    let in_sync = || metric(world, r#"environments{phase="InSync"}"#);
    let mut most_files = 0;
    let mut watch_until = |is_over: &dyn Fn(f64, Duration) -> bool| {
        let (cpu, started) = (operator.cpu(), Instant::now());
        while !is_over(in_sync(), started.elapsed()) {
            assert!(started.elapsed() < Duration::from_secs(600), "the approvals don't end");
            most_files = most_files.max(operator.open_files());
            std::thread::sleep(Duration::from_millis(200));
        }
        (operator.cpu() - cpu, started.elapsed().as_secs_f64())
    };
    let (resting_cpu, resting_time) = watch_until(&|_, time| time.as_secs() >= 15);
    let (cpu, time) = std::thread::scope(|threads| {
        threads.spawn(|| approve(&plans));
        watch_until(&|in_sync, _| in_sync >= count as f64)
    });
    println!("  {count} approvals took {time:.1} s");

    let is_a_heartbeat_of_another = |request: &String| {
        let name = request.split_once("/environments/e").and_then(|(_, rest)| rest.split_once("/status"));
        name.is_some_and(|(number, _)| number.parse::<u64>().unwrap() >= count)
    };
    let mut requests = world.audit().split_off(audited);
    requests.retain(|it| !it.starts_with("watch") && !is_a_heartbeat_of_another(it));
    Cost {
        cpu: (cpu - resting_cpu * time / resting_time) / count as f64,
        requests: requests.len() as f64 / count as f64,
        lists: requests.iter().filter(|it| it.starts_with("list") && it.contains("/secrets")).count(),
        most_files,
    }
}

pub fn print(many: Cost, lone: Cost) {
    for (name, Cost { cpu, requests, lists, most_files }) in [("at once", &many), ("alone", &lone)] {
        println!(
            "  an approval {name:7}: CPU {:.1} ms, {requests:.1} requests; {lists} lists of Secrets; at most {most_files} open files",
            cpu * 1e3
        );
    }
    println!("  ratios: CPU {:.2}, requests {:.2}", many.cpu / lone.cpu, many.requests / lone.requests);
}
