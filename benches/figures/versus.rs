//! One check of unchanged resources, by `tofu plan` and by Joomiz.

use std::net::TcpListener;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::checks::{self, Cost};
use crate::support::*;
use crate::{setting, usage};

const PLANS: u64 = 5;
const SECONDS: u64 = 20;

/// Twenty resources for each side.
struct Work {
    team: Team,
    provider: Value,
    /// Each as `(type, settings)`.
    theirs: Vec<(&'static str, Value)>,
    ours: Vec<(String, Value)>,
    /// The length of one run, for each side.
    plans: u64,
    seconds: u64,
}

pub fn postgres() {
    let server = Postgres::own();
    let pair = |n| {
        let (name, owner) = (format!("tofu_{n}"), format!("${{postgresql_role.r{}.name}}", 2 * n));
        [
            ("postgresql_role", json!({"name": name, "login": true, "password": "not-a-secret"})),
            ("postgresql_database", json!({"name": name, "owner": owner, "connection_limit": 20})),
        ]
    };
    let ours = (0..10).map(|n| {
        (
            "managed-resource/postgres".to_owned(),
            json!({"name": format!("joomiz_{n}"), "connection-limit": 20}),
        )
    });
    let work = Work {
        team: Team::within(World::own(), "bench").with_postgres(&server),
        provider: provider("postgresql", server.provider_config()),
        theirs: (0..10).flat_map(pair).collect(),
        ours: ours.collect(),
        plans: PLANS,
        seconds: SECONDS,
    };
    work.compare(|side| _ = server.sql(&format!("ALTER DATABASE {side}_9 CONNECTION LIMIT 21")));
}

pub fn local() {
    let folder = tempfile::tempdir().unwrap();
    let mut local = provider("local", json!({}));
    local["paths"] = json!({"write": [folder.path()]});
    let path = |side: &str, n| folder.path().join(format!("{side}-{n}"));
    let settings = |side: &str, n| json!({"filename": path(side, n), "content": "text"});
    let work = Work::on_provider(local, "local_file", settings);
    work.compare(|side| std::fs::write(path(side, 19), "other").unwrap());
}

pub fn aws() {
    let moto = Moto::start();
    let (proxy, stray_calls) = refusing_proxy();
    let settings =
        |side: &str, n| json!({"name": format!("{side}-{n}"), "type": "String", "insecure_value": "text"});
    let mut work = Work::on_provider(moto.provider_without_endpoints(&proxy), "aws_ssm_parameter", settings);
    // A plan takes seconds here. The provider's large heap is seldom collected, which needs a longer look.
    work.plans = 2;
    work.seconds = 40;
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
fn refusing_proxy() -> (String, Arc<AtomicUsize>) {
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
    fn on_provider(provider: Value, type_name: &'static str, settings: impl Fn(&str, u32) -> Value) -> Self {
        let team = Team::within(World::own(), "bench").with_provider(provider.clone());
        // OpenTofu has no limit on its rate either.
        let name = provider["source"].as_str().unwrap().rsplit('/').next().unwrap();
        checks::lift_rate_limit(&team, name);
        Self {
            team,
            theirs: (0..20).map(|n| (type_name, settings("tofu", n))).collect(),
            ours: (0..20).map(|n| (format!("terraform/{type_name}"), settings("joomiz", n))).collect(),
            provider,
            plans: PLANS,
            seconds: SECONDS,
        }
    }

    /// `plant_drift` changes the last resource of a side by hand.
    fn compare(self, plant_drift: impl Fn(&str)) {
        let tofu = self.apply_with_tofu();
        let environment = checks::synced(&self.team, "test", &self.ours);
        let world = &self.team.world;
        let mut theirs = Vec::new();
        let mut ours = Vec::new();
        // The sides take turns, so that a slow minute of the machine tends to hit both.
        for _ in 0..checks::RUNS {
            world.stop_operator("TERM");
            theirs.push(measure_plans(&tofu, setting("TOFU_PLANS", self.plans)));
            let [cost] = checks::measure([world], 1, self.seconds);
            ours.push(cost);
        }

        assert_eq!(environment.status()["phase"], "InSync");
        plant_drift("tofu");
        assert_eq!(plan(&tofu).0, Some(2));
        // One check may be under way, and the next has to find it.
        plant_drift("joomiz");
        let planted = world.refreshes();
        environment.reaches("Drifted");
        assert!(world.refreshes() <= planted + 2);

        checks::print("tofu plan", &theirs);
        checks::print("Joomiz", &ours);
        let shares = ours.iter().map(|cost| 100.0 * cost.own_share);
        println!("  percent of Joomiz's CPU that is the operator's own: {}", usage::spread(shares, 0));
        let ratios = theirs.iter().zip(&ours).map(|(theirs, ours)| theirs.cpu / ours.cpu);
        println!("  times less CPU: {}", usage::spread(ratios, 0));
    }

    fn apply_with_tofu(&self) -> Tofu {
        let tofu = Tofu::new(std::slice::from_ref(&self.provider));
        let mut resources = json!({});
        for (n, (type_name, settings)) in self.theirs.iter().enumerate() {
            resources[type_name][format!("r{n}")] = settings.clone();
        }
        tofu.configure(&resources);
        tofu.run(&["apply", "-auto-approve"]);
        tofu
    }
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
