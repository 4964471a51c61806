//! One check of unchanged resources, by `tofu plan` and by Joomiz.

use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;
use crate::usage::{self, Operator};

const CHECKS: u64 = 60;

/// Twenty resources for each side.
struct Work {
    team: Team,
    provider: Value,
    /// Each as `(type, settings)`.
    theirs: Vec<(&'static str, Value)>,
    ours: Vec<(String, Value)>,
    plans: u32,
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
        plans: 10,
    };
    work.compare(|side| _ = server.sql(&format!("ALTER DATABASE {side}_9 CONNECTION LIMIT 21")));
}

pub fn local() {
    let folder = tempfile::tempdir().unwrap();
    let mut local = provider("local", json!({}));
    local["paths"] = json!({"write": [folder.path()]});
    let path = |side: &str, n| folder.path().join(format!("{side}-{n}"));
    Work::on_provider(
        local,
        "local_file",
        10,
        |side, n| json!({"filename": path(side, n), "content": "text"}),
    )
    .compare(|side| std::fs::write(path(side, 19), "other").unwrap());
}

pub fn aws() {
    let moto = Moto::start();
    Work::on_provider(
        moto.provider(),
        "aws_ssm_parameter",
        3,
        |side, n| json!({"name": format!("{side}-{n}"), "type": "String", "insecure_value": "text"}),
    )
    .compare(|side| {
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
}

impl Work {
    fn on_provider(
        provider: Value,
        type_name: &'static str,
        plans: u32,
        settings: impl Fn(&str, u32) -> Value,
    ) -> Self {
        let team = Team::within(World::own(), "bench").with_provider(provider.clone());
        // OpenTofu has no limit on its rate either.
        let name = provider["source"].as_str().unwrap().rsplit('/').next().unwrap();
        team.edit_provisioner(name, json!({"limits": {"requestsPerSecond": 100_000}}));
        Self {
            team,
            theirs: (0..20).map(|n| (type_name, settings("tofu", n))).collect(),
            ours: (0..20).map(|n| (format!("terraform/{type_name}"), settings("joomiz", n))).collect(),
            provider,
            plans,
        }
    }

    /// `plant_drift` changes the last resource of a side by hand.
    fn compare(self, plant_drift: impl Fn(&str)) {
        let (theirs, ours) = (self.tofu(&plant_drift), self.joomiz(&plant_drift));
        for (name, [cpu, wall, mib]) in [("tofu plan", theirs), ("Joomiz", ours)] {
            println!(
                "  {name:10} CPU {:9.2} ms   wall {:9.2} ms   most memory {mib:6.0} MiB",
                cpu * 1e3,
                wall * 1e3
            );
        }
        println!("  {:.0} times less CPU", theirs[0] / ours[0]);
    }

    fn tofu(&self, plant_drift: impl Fn(&str)) -> [f64; 3] {
        let (tofu, mut resources) = (Tofu::new(std::slice::from_ref(&self.provider)), json!({}));
        self.theirs
            .iter()
            .enumerate()
            .for_each(|(n, (type_name, settings))| resources[type_name][format!("r{n}")] = settings.clone());
        tofu.configure(&resources);
        tofu.run(&["apply", "-auto-approve"]);
        let plan = || {
            let (mut child, mut most) = (
                tofu.command(&["plan", "-detailed-exitcode"]).stdout(Stdio::null()).spawn().unwrap(),
                0.0_f64,
            );
            loop {
                if let Some(status) = child.try_wait().unwrap() {
                    return (status.code(), most);
                }
                most =
                    most.max(usage::family(child.id()).into_iter().map(|it| usage::mib(it, "VmRSS")).sum());
                std::thread::sleep(Duration::from_millis(10));
            }
        };
        let (cpu, started) = (usage::cpu_of_ended_children(), Instant::now());
        let most = (0..self.plans)
            .map(|_| plan())
            .inspect(|(code, _)| assert_eq!(*code, Some(0)))
            .map(|(_, most)| most)
            .fold(0.0, f64::max);
        let [cpu, wall] = [usage::cpu_of_ended_children() - cpu, started.elapsed().as_secs_f64()]
            .map(|all| all / f64::from(self.plans));
        plant_drift("tofu");
        assert_eq!(plan().0, Some(2));
        [cpu, wall, most]
    }

    /// All that the operator and its providers do in the time counts, idling included.
    fn joomiz(&self, plant_drift: impl Fn(&str)) -> [f64; 3] {
        let resources = self.ours.iter().enumerate().map(|(n, (type_name, settings))| {
            (format!("r{n}"), json!({"type": type_name, "settings": settings}))
        });
        let file = json!({"resources": Value::from_iter(resources)}).to_string();
        let (world, environment) = (
            &self.team.world,
            self.team.environment_with("test", json!({"joomizYaml": file, "interval": "1s"})),
        );
        environment.sync();
        let operator = Operator::of(world);
        let after = |seconds| {
            std::thread::sleep(Duration::from_secs(seconds));
            let took = world.with_operator(|it| it.metric("joomiz_refresh_duration_seconds_sum"));
            [operator.cpu(), took, world.refreshes() as f64, operator.own_cpu()]
        };
        let (start, end) = (after(3), after(CHECKS));
        let [cpu, wall, checks, own] = [0, 1, 2, 3].map(|n| end[n] - start[n]);
        println!("  of Joomiz's CPU, {:.0}% is the operator's own", 100.0 * own / cpu);
        assert_eq!(environment.status()["phase"], "InSync");

        // One check may be under way, and the next has to find it.
        plant_drift("joomiz");
        let planted = world.refreshes();
        environment.reaches("Drifted");
        assert!(world.refreshes() <= planted + 2);
        [cpu / checks, wall / checks, operator.mib("VmHWM")]
    }
}
