//! What one check of an unchanged Environment costs an operator.

use std::time::Duration;

use serde_json::{Value, json};

use crate::setting;
use crate::support::*;
use crate::usage::{self, Operator};

/// Each figure is the median of this many runs.
pub const RUNS: usize = 3;

/// The checks of each Environment that are left out after a start, since the first ones do more.
const WARM_UP_CHECKS: u64 = 4;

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

/// Starts each world's operator anew, and measures all of them during the same seconds. Everything
/// that an operator and its providers do in that time counts, idling included.
pub fn measure<const N: usize>(worlds: [&World; N], environments: u64, seconds: u64) -> [Cost; N] {
    for world in worlds {
        world.start_operator();
    }
    for world in worlds {
        until("the operator is warm", || world.refreshes() >= WARM_UP_CHECKS * environments);
    }
    let meters = worlds.map(Meter::start);
    std::thread::sleep(Duration::from_secs(setting("CHECK_SECONDS", seconds)));
    meters.map(Meter::stop)
}

pub fn print(name: &str, runs: &[Cost]) {
    println!(
        "  {name:10} CPU {} ms   wall {} ms   most memory {} MiB",
        usage::spread(runs.iter().map(|cost| cost.cpu * 1e3), 2),
        usage::spread(runs.iter().map(|cost| cost.wall * 1e3), 1),
        usage::spread(runs.iter().map(|cost| cost.most_mib), 0),
    );
}

/// The readings at the start of a run.
struct Meter<'a> {
    world: &'a World,
    processes: Vec<u32>,
    checks: u64,
    wall: f64,
    cpu: f64,
    own_cpu: f64,
}

impl<'a> Meter<'a> {
    fn start(world: &'a World) -> Self {
        let operator = Operator::of(world);
        // Serving the metrics costs CPU too, so they are read before the clocks here, and after them below.
        let wall = time_in_checks(world);
        let checks = world.refreshes();
        let processes = usage::family(operator.0);
        Self { world, processes, checks, wall, cpu: operator.cpu(), own_cpu: operator.own_cpu() }
    }

    fn stop(self) -> Cost {
        let operator = Operator::of(self.world);
        let cpu = operator.cpu() - self.cpu;
        let own_cpu = operator.own_cpu() - self.own_cpu;
        let checks = (self.world.refreshes() - self.checks) as f64;
        assert!(checks > 0.0, "no check has ended during the run");
        assert_eq!(
            usage::family(operator.0),
            self.processes,
            "a provider has started or ended during the run"
        );
        Cost {
            cpu: cpu / checks,
            wall: (time_in_checks(self.world) - self.wall) / checks,
            most_mib: operator.mib("VmHWM"),
            own_share: own_cpu / cpu,
        }
    }
}

fn time_in_checks(world: &World) -> f64 {
    world.with_operator(|operator| operator.metric("joomiz_refresh_duration_seconds_sum"))
}
