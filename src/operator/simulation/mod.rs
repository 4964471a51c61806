//! A seeded simulation: the real reconciler, engine, decision and record format, on paused time.
//!
//! Only the API server, the cloud and a Git server are simulated. Between them and the operator lies a `network` that
//! loses, delays and refuses, the operator's `process` crashes at any await, and `people` do all that they
//! can at any moment. `promises` watches every request. One seed gives one run, so
//! `SIMULATE_SEED=7 cargo test simulation::` replays a failure with its trace.
//!
//! A new feature gets its operations in `people`, and what it promises in `promises`.

mod api_server;
mod estate;
mod file;
mod module;
mod network;
mod people;
mod process;
mod promises;
mod team;
mod world;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use rand::RngExt;
use rand::seq::IndexedRandom;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use self::world::{Shared, World};
use crate::model::ambient;

const ACTS_IN_A_RUN: usize = 60;

/// How often each fault, operation and check has happened.
type Tally = BTreeMap<&'static str, u64>;

struct Run {
    tally: Tally,
    trace: Vec<String>,
    broken: Vec<String>,
}

/// On a thread with as much stack as the operator's have.
fn run(seed: u64) -> Run {
    let thread = std::thread::Builder::new().stack_size(8 << 20);
    thread.spawn(move || run_here(seed)).unwrap().join().unwrap()
}

fn run_here(seed: u64) -> Run {
    // Long work moves to a blocking thread, which has to tell the same time.
    let origin = std::sync::Arc::new(std::sync::OnceLock::new());
    let known = origin.clone();
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_time().start_paused(true).on_thread_start(move || ambient::set_origin(*known.wait()));
    runtime.build().unwrap().block_on(async {
        ambient::reset(seed);
        origin.set(tokio::time::Instant::now()).unwrap();
        let world = World::new(seed);
        let operator = AbortOnDropHandle::new(tokio::spawn(process::run(world.clone())));
        for _ in 0..ACTS_IN_A_RUN {
            wait_for_a_moment(&world).await;
            world.lock().follow_neighbour();
            people::act(&mut world.lock());
        }
        calm_down(&world).await;
        let mut world = world.lock();
        if operator.is_finished() {
            world.promises.broken.push("the operator has panicked".to_owned());
        }
        Run { tally: world.tally.clone(), trace: world.trace.clone(), broken: world.promises.broken.clone() }
    })
}

/// Mostly just as a request is under way, since that is when features meet.
async fn wait_for_a_moment(world: &Shared) {
    let (limit, requests, delay, activity) = {
        let world = &mut *world.lock();
        let limit = *[0, 50, 1000, 3000, 3000, 8000, 20_000].choose(&mut world.rng).unwrap();
        let requests = *[1, 2, 4, 8, 16, 32, 1000].choose(&mut world.rng).unwrap();
        (limit, requests, world.rng.random_range(0..20), world.activity.clone())
    };
    let requests_pass = async {
        for _ in 0..requests {
            activity.notified().await;
        }
    };
    _ = timeout(Duration::from_millis(limit), requests_pass).await;
    sleep(Duration::from_millis(delay)).await;
}

/// With no more faults, and people who approve all, the Environment has to come into sync and stay quiet.
async fn calm_down(world: &Shared) {
    world.lock().has_faults = false;
    for _ in 0..20 {
        sleep(Duration::from_secs(100)).await;
        world.lock().follow_neighbour();
        if people::tidy_up(&mut world.lock()) {
            let writes = world.lock().api.writes;
            sleep(Duration::from_secs(130)).await;
            world.lock().check_the_end(writes);
            return drift_at_rest(world).await;
        }
    }
    world.lock().promises.broken.push("it never came into sync".to_owned());
}

/// With drift and a waiting plan it has to stay quiet too, and still see the next change.
async fn drift_at_rest(world: &Shared) {
    for size in [301, 303] {
        let Some(()) = world.lock().resize_by_hand(size) else { return };
        sleep(Duration::from_secs(65)).await;
        let writes = world.lock().api.writes;
        sleep(Duration::from_secs(65)).await;
        world.lock().check_drift_at_rest(size, writes);
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap())
}

#[test]
fn the_promises_hold_through_crashes_faults_and_people() {
    if let Some(seed) = setting("SIMULATE_SEED") {
        let Run { trace, broken, .. } = run(seed);
        return assert!(broken.is_empty(), "{}\n{broken:#?}", trace.join("\n"));
    }
    let crashes = setting("SIMULATE_CRASHES").unwrap_or(2000);
    let next_seed = AtomicU64::new(1);
    let results = Mutex::new(BTreeMap::new());
    let crashes_so_far = AtomicU64::new(0);
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while crashes_so_far.load(Ordering::Relaxed) < crashes {
                    let seed = next_seed.fetch_add(1, Ordering::Relaxed);
                    let Run { tally, broken, .. } = run(seed);
                    crashes_so_far.fetch_add(tally.get("crash").copied().unwrap_or(0), Ordering::Relaxed);
                    results.lock().insert(seed, (tally, broken));
                }
            });
        }
    });

    // The same seeds count in every run, whichever thread was faster.
    let mut total = Tally::new();
    let mut failures = Vec::new();
    let mut seeds = 0;
    for (seed, (tally, broken)) in results.into_inner() {
        if total.get("crash").is_some_and(|so_far| *so_far >= crashes) {
            break;
        }
        seeds += 1;
        for (name, count) in tally {
            *total.entry(name).or_default() += count;
        }
        failures.extend(broken.first().map(|first| format!("seed {seed}: {first}")));
    }
    println!("{seeds} seeds: {total:#?}");
    assert!(
        failures.is_empty(),
        "{} of {seeds} seeds broke a promise:\n{}",
        failures.len(),
        failures.join("\n")
    );
    let expected = [&people::names()[..], network::FAULTS, process::FAULTS, promises::CHECKS].concat();
    let missing: Vec<_> = expected.into_iter().filter(|name| !total.contains_key(name)).collect();
    assert!(missing.is_empty(), "these never happened: {missing:?}");
}

#[test]
fn one_seed_gives_one_run() {
    assert_eq!(run(1).trace, run(1).trace);
    assert_ne!(run(1).trace, run(2).trace);
}
