//! What one check of an unchanged Environment costs an operator.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;
use crate::usage::{self, Operator, metric};

/// Each figure is the median of this many runs.
pub const RUNS: usize = 3;

/// The checks of each Environment that are left out after a start, since the first ones do more.
const WARM_UP_CHECKS: u64 = 4;
/// At the default interval of a minute, with a plan every ten minutes.
const CHECKS_FOR_A_PLAN: u32 = 10;

/// The means of one run, in seconds.
#[derive(Default)]
pub struct Cost {
    pub cpu: f64,
    pub wall: f64,
    pub most_mib: f64,
    /// The part of the CPU that is the operator's, and not its providers'.
    pub own_share: f64,
}

pub fn lift_rate_limit(team: &Team, provisioner: &str) {
    team.edit_provisioner(provisioner, json!({"limits": {"requestsPerSecond": 100_000}}));
}

/// An Environment that is checked every second. Each resource is `(type, settings)`.
pub fn synced(team: &Team, name: &str, resources: &[(String, Value)]) -> Environment {
    let mut file = json!({});
    for (n, (type_name, settings)) in resources.iter().enumerate() {
        file["resources"][format!("r{n}")] = json!({"type": type_name, "settings": settings});
    }
    let environment = team.environment_with(name, json!({"joomizYaml": file.to_string(), "interval": "1s"}));
    environment.sync();
    environment
}

/// Starts the operator anew, and returns once its first checks are over.
pub fn warm_up(world: &World, environments: usize) {
    world.start_operator();
    until("the operator is warm", || {
        std::thread::sleep(Duration::from_millis(200));
        world.refreshes() >= WARM_UP_CHECKS * environments as u64
    });
}

/// Lets the checks run, and has every tenth planned. A plan that is asked for costs what one of the heartbeat
/// does, with its write of the status, and a further read of the Environment.
pub fn run_with_plans(environments: &[Environment], seconds: u64) {
    let started = Instant::now();
    let pause = Duration::from_secs((CHECKS_FOR_A_PLAN - 1).into()) / environments.len() as u32;
    for (number, environment) in (1..).zip(environments.iter().cycle()) {
        environment.annotate("refresh", Some(&format!("r{}", rand::random::<u64>())));
        std::thread::sleep((started + number * pause).saturating_duration_since(Instant::now()));
        if started.elapsed().as_secs() >= seconds {
            return;
        }
    }
}

pub fn print(name: &str, runs: &[Cost]) {
    println!(
        "  {name:10} CPU {} ms   wall {} ms   most memory {} MiB",
        usage::spread(runs.iter().map(|cost| cost.cpu * 1e3), 2),
        usage::spread(runs.iter().map(|cost| cost.wall * 1e3), 1),
        usage::spread(runs.iter().map(|cost| cost.most_mib), 0),
    );
}

/// All that an operator and its providers do between its start and its stop counts, idling included.
pub struct Meter<'a> {
    world: &'a World,
    checks: u64,
    wall: f64,
    cpu: f64,
    own_cpu: f64,
}

impl<'a> Meter<'a> {
    pub fn start(world: &'a World) -> Self {
        let operator = Operator::of(world);
        // Serving the metrics costs CPU too, so they are read before the clocks here, and after them below.
        let wall = metric(world, "refresh_duration_seconds_sum");
        let checks = world.refreshes();
        Self { world, checks, wall, cpu: operator.cpu(), own_cpu: operator.own_cpu() }
    }

    pub fn stop(self) -> Cost {
        let operator = Operator::of(self.world);
        let cpu = operator.cpu() - self.cpu;
        let own_cpu = operator.own_cpu() - self.own_cpu;
        let checks = (self.world.refreshes() - self.checks) as f64;
        assert!(checks > 0.0, "no check has ended during the run");
        Cost {
            cpu: cpu / checks,
            wall: (metric(self.world, "refresh_duration_seconds_sum") - self.wall) / checks,
            most_mib: operator.mib("VmHWM"),
            own_share: own_cpu / cpu,
        }
    }
}
