//! One check of unchanged resources, by the released binary and by this one.
//!
//! The two run side by side, each on a control plane of its own, so that the machine's noise hits both.

use std::time::Duration;

use serde_json::{Value, json};

use crate::checks::Meter;
use crate::support::*;
use crate::{checks, usage};

/// With several, the figure is mostly that of the checks, and less that of idling.
const ENVIRONMENTS: usize = 5;
const SECONDS: u64 = 12;

pub fn run() {
    postgres();
    local();
    http();
}

fn postgres() {
    let server = Postgres::own();
    let offer = |team: Team| checks::lift_rate_limit(&team.with_postgres(&server), "postgres");
    compare("managed-resource/postgres", 10, offer, |name| json!({"name": name, "connection-limit": 20}));
}

fn local() {
    let folder = tempfile::tempdir().unwrap();
    let mut local = provider("local", json!({}));
    local["paths"] = json!({"write": [folder.path()]});
    let offer = |team: Team| checks::lift_rate_limit(&team.with_provider(local.clone()), "local");
    let settings = |name: &str| json!({"filename": folder.path().join(name), "content": "text"});
    compare("terraform/local_file", 20, offer, settings);
}

fn http() {
    let mock = Mock::start();
    let offer = |team: Team| _ = team.with_mock(&mock);
    compare("mock/queue", 10, offer, |name| json!({"size": 1, "note": name}));
}

/// `offer` makes the Provisioner, and `settings` gets a name that no other object has.
fn compare(type_name: &str, count: usize, offer: impl Fn(Team), settings: impl Fn(&str) -> Value) {
    let released = World::released();
    let current = World::own();
    let mut environments = Vec::new();
    for (side, world) in [("old", &released), ("new", &current)] {
        let team = Team::within(world.clone(), side);
        offer(team.clone());
        for number in 0..ENVIRONMENTS {
            let resource = |n| (type_name.to_owned(), settings(&format!("{side}_{number}_{n}")));
            let resources: Vec<_> = (0..count).map(resource).collect();
            environments.push(checks::synced(&team, &format!("e{number}"), &resources));
        }
    }

    let mut theirs = Vec::new();
    let mut ours = Vec::new();
    for _ in 0..checks::RUNS {
        for world in [&released, &current] {
            checks::warm_up(world, ENVIRONMENTS);
        }
        let meters = [&*released, &*current].map(Meter::start);
        std::thread::sleep(Duration::from_secs(SECONDS));
        let [old, new] = meters.map(Meter::stop);
        theirs.push(old);
        ours.push(new);
    }
    // A check that fails would be cheap too.
    for environment in environments {
        assert_eq!(environment.status()["phase"], "InSync");
    }

    println!("  {count} of {type_name}");
    checks::print("released", &theirs);
    checks::print("this build", &ours);
    let ratios = theirs.iter().zip(&ours).map(|(theirs, ours)| ours.cpu / theirs.cpu);
    println!("  CPU of this build over the release's: {}", usage::spread(ratios, 2));
}
