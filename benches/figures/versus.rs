//! One check of unchanged resources, by `tofu plan` and by Joomiz.

use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::checks::{self, Cost, Meter};
use crate::support::*;
use crate::usage::Operator;
use crate::{setting, usage};

const PLANS: u64 = 5;
/// A provider is renewed for its age once a day, which at the default interval is after so many checks.
const CHECKS_IN_A_DAY: f64 = 1440.0;

/// The same objects for each side.
struct Work {
    team: Team,
    provider: Value,
    /// By type and name. Each has a `count`, which is the cheapest ordinary form for OpenTofu.
    theirs: Value,
    /// Each resource as `(type, settings)`, for each Environment. With several, the figure is that of the checks
    /// more than that of idling.
    ours: Vec<Vec<(String, Value)>>,
    /// The length of one run, for each side.
    plans: u64,
    seconds: u64,
}

pub fn postgres() {
    let server = Postgres::own();
    let name = "tofu_${count.index}";
    let owner = "${postgresql_role.it[count.index].name}";
    let theirs = json!({
        "postgresql_role": {"it": {"count": 10, "name": name, "login": true, "password": "not-a-secret"}},
        "postgresql_database": {"it": {"count": 10, "name": name, "owner": owner, "connection_limit": 20}},
    });
    let database = |n| {
        (
            "managed-resource/postgres".to_owned(),
            json!({"name": format!("joomiz_{n}"), "connection-limit": 20}),
        )
    };
    let work = Work {
        team: Team::within(World::own(), "bench").with_postgres(&server),
        provider: provider("postgresql", server.provider_config()),
        theirs,
        ours: (0..10).map(|e| (10 * e..10 * (e + 1)).map(database).collect()).collect(),
        plans: PLANS,
        seconds: 18,
    };
    work.compare(|side| _ = server.sql(&format!("ALTER DATABASE {side}_9 CONNECTION LIMIT 21")));
}

pub fn local_provider(folder: &Path) -> Value {
    let mut local = provider("local", json!({}));
    local["paths"] = json!({"write": [folder]});
    local
}

pub fn parameter(name: &str) -> Value {
    json!({"name": name, "type": "String", "insecure_value": "text"})
}

pub fn local() {
    let folder = tempfile::tempdir().unwrap();
    let settings = |name: &str| json!({"filename": folder.path().join(name), "content": "text"});
    let work = Work::on_provider(local_provider(folder.path()), "local_file", 5, settings);
    work.compare(|side| std::fs::write(folder.path().join(format!("{side}-19")), "other").unwrap());
}

pub fn aws() {
    let moto = Moto::start();
    let (proxy, stray_calls) = refusing_proxy();
    let mut work =
        Work::on_provider(moto.provider_without_endpoints(&proxy), "aws_ssm_parameter", 1, parameter);
    // A plan takes seconds here.
    work.plans = 2;
    work.compare(|side| {
        let body =
            json!({"Name": format!("{side}-19"), "Type": "String", "Value": "other", "Overwrite": true});
        moto.call(
            "ssm",
            "POST",
            "/",
            &[("X-Amz-Target", "AmazonSSM.PutParameter"), ("Content-Type", "application/x-amz-json-1.1")],
            &body.to_string(),
        );
    });
    assert_eq!(stray_calls.load(Ordering::Relaxed), 0, "a service has ignored AWS_ENDPOINT_URL");
}

/// Returns the URL of a proxy that hangs up on every call, and their count.
pub fn refusing_proxy() -> (String, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let calls = Arc::<AtomicUsize>::default();
    let counter = calls.clone();
    std::thread::spawn(move || {
        for _ in listener.incoming() {
            counter.fetch_add(1, Ordering::Relaxed);
        }
    });
    (url, calls)
}

impl Work {
    /// Twenty objects for OpenTofu, and for each of the `environments`. `settings` gets an object's name.
    fn on_provider(
        provider: Value,
        type_name: &str,
        environments: u32,
        settings: impl Fn(&str) -> Value,
    ) -> Self {
        let team = Team::within(World::own(), "bench").with_provider(provider.clone());
        // OpenTofu has no limit on its rate either.
        let name = provider["source"].as_str().unwrap().rsplit('/').next().unwrap();
        checks::lift_rate_limit(&team, name);
        let mut counted = settings("tofu-${count.index}");
        counted["count"] = json!(20);
        let resource = |n| (format!("terraform/{type_name}"), settings(&format!("joomiz-{n}")));
        Self {
            team,
            theirs: json!({type_name: {"it": counted}}),
            ours: (0..environments).map(|e| (20 * e..20 * (e + 1)).map(resource).collect()).collect(),
            provider,
            plans: PLANS,
            // Long enough for several renewals of a small provider, and for collections of a large one's heap.
            seconds: 45,
        }
    }

    /// `plant_drift` changes the last resource of OpenTofu, or of the first Environment, by hand.
    fn compare(self, plant_drift: impl Fn(&str)) {
        let tofu = Tofu::new(std::slice::from_ref(&self.provider));
        tofu.configure(&self.theirs);
        tofu.run(&["apply", "-auto-approve"]);
        let environments: Vec<_> = self
            .ours
            .iter()
            .enumerate()
            .map(|(n, it)| checks::synced(&self.team, &format!("e{n}"), it))
            .collect();
        let world = &self.team.world;
        compare_checks(&tofu, self.plans, &environments, self.seconds);

        assert!(environments.iter().all(|it| it.status()["phase"] == "InSync"));
        plant_drift("tofu");
        assert_eq!(plan(&tofu).0, Some(2));
        // One check may be under way, and the next has to find it.
        plant_drift("joomiz");
        let planted = world.refreshes();
        environments[0].reaches("Drifted");
        assert!(world.refreshes() <= planted + 2 * environments.len() as u64);
    }
}

/// `plans` and `seconds` are the length of one run, for each side.
pub fn compare_checks(tofu: &Tofu, plans: u64, environments: &[Environment], seconds: u64) {
    let world = &environments[0].team.world;
    let mut theirs = Vec::new();
    let mut ours = Vec::new();
    let mut floors = Vec::new();
    let mut renewals = 0.0;
    // The sides take turns, so that a slow minute of the machine tends to hit both.
    for _ in 0..setting("RUNS", checks::RUNS as u64) {
        world.stop_operator("TERM");
        theirs.push(measure_plans(tofu, setting("TOFU_PLANS", plans)));
        let (cost, floor) = measure_checks(environments, seconds);
        ours.push(cost);
        floors.push(floor);
        renewals += usage::metrics(world, "provider_renewals_total", "");
    }

    checks::print("tofu plan", &theirs);
    checks::print("Joomiz", &ours);
    let ratios = theirs.iter().zip(&ours).map(|(theirs, ours)| theirs.cpu / ours.cpu);
    println!("  times less CPU: {}", usage::spread(ratios, 1));
    if floors.iter().all(|floor| *floor > 0.0) {
        let shares = ours.iter().map(|cost| 100.0 * cost.own_share);
        println!("  percent of Joomiz's CPU that is the operator's own: {}", usage::spread(shares, 0));
        println!("  the provider's reads alone: {} ms", usage::spread(floors.iter().map(|it| it * 1e3), 2));
        let ratios = ours.iter().zip(&floors).map(|(ours, floor)| ours.cpu / floor);
        println!("  Joomiz over those: {}; {renewals} renewals in all runs", usage::spread(ratios, 2));
    }
}

/// The cost of a check with its share of plans and renewals, and that of only the provider's reads in it.
fn measure_checks(environments: &[Environment], seconds: u64) -> (Cost, f64) {
    let world = &environments[0].team.world;
    checks::warm_up(world, environments.len());
    let operator = Operator::of(world);
    let start = operator.cpu() - operator.own_cpu();

    // A renewal within these few reads would make the floor too high.
    let reads = loop {
        let renewals = || usage::metrics(world, "provider_renewals_total", "");
        let earlier = renewals();
        until("no provider is starting", || usage::family(operator.0).len() <= 2);
        let meter = Meter::start(world);
        std::thread::sleep(Duration::from_secs(15) / environments.len() as u32);
        let reads = meter.stop();
        if renewals() == earlier {
            break reads;
        }
    };

    let meter = Meter::start(world);
    checks::run_with_plans(environments, setting("CHECK_SECONDS", seconds));
    let mut cost = meter.stop();
    cost.cpu += start / CHECKS_IN_A_DAY;
    (cost, if start > 0.001 { reads.cpu * (1.0 - reads.own_share) } else { 0.0 })
}

/// The mean of several plans that find nothing.
fn measure_plans(tofu: &Tofu, plans: u64) -> Cost {
    let cpu_before = usage::cpu_of_ended_children();
    let started = Instant::now();
    let mut most_mib = 0.0_f64;
    for _ in 0..plans {
        let (code, mib) = plan(tofu);
        assert_eq!(code, Some(0));
        most_mib = most_mib.max(mib);
    }
    Cost {
        cpu: (usage::cpu_of_ended_children() - cpu_before) / plans as f64,
        wall: started.elapsed().as_secs_f64() / plans as f64,
        most_mib,
        ..Cost::default()
    }
}

/// Returns the exit code and the most memory.
fn plan(tofu: &Tofu) -> (Option<i32>, f64) {
    let mut child = tofu.command(&["plan", "-detailed-exitcode"]).stdout(Stdio::null()).spawn().unwrap();
    let mut most_mib = 0.0_f64;
    loop {
        if let Some(status) = child.try_wait().unwrap() {
            return (status.code(), most_mib);
        }
        let family = usage::family(child.id());
        most_mib = most_mib.max(family.into_iter().map(|process| usage::mib(process, "VmRSS")).sum());
        std::thread::sleep(Duration::from_millis(10));
    }
}
