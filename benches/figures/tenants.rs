//! A small tenant that is checked every second, beside a neighbour who does its worst.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::neighbours::*;
use crate::support::*;
use crate::usage::{self, Operator};
use crate::{setting, versus};

/// Both tenants use the same four Provisioners, with the default limits but for the rate of `local`.
struct Neighbourhood {
    neighbour: Team,
    mock: Mock,
    /// When the small tenant's reads have arrived at the mock. Each check begins with one.
    checks: Arc<Mutex<Vec<Instant>>>,
    folder: tempfile::TempDir,
}

type Case = fn(&Neighbourhood);

const CASES: [(&str, Case); 8] = [
    ("a provider that grows", growing_provider),
    ("a provider whose login expires", |_| {}),
    ("costly Previews", costly_previews),
    ("files that multiply a value", multiplying_files),
    ("long errors and a large Secret", long_errors),
    ("creates that never end", endless_creates),
    ("500 approvals at once", many_approvals),
    ("an aggregated API that is away", |it| {
        _ = it.every_second("away", unavailable_api(&it.neighbour.world))
    }),
];

pub fn run() {
    let world = World::own();
    let vault = Vault::start();
    let place = Neighbourhood {
        neighbour: Team::within(world.clone(), "neighbour"),
        mock: Mock::start(),
        checks: Arc::default(),
        folder: tempfile::tempdir().unwrap(),
    };
    let small = place.settle(&vault);
    let operator = Operator::of(&world);
    for (name, case) in CASES {
        place.inject(|_| None);
        place.checks.lock().clear();
        let started = Instant::now();
        case(&place);
        let mut slowest_probe = Duration::ZERO;
        let end = Instant::now() + Duration::from_secs(setting("TENANT_SECONDS", 20));
        while Instant::now() < end {
            let asked = Instant::now();
            assert_eq!(world.probe("/healthz").0, 200);
            slowest_probe = slowest_probe.max(asked.elapsed());
            std::thread::sleep(Duration::from_millis(100));
        }
        let times = [vec![started], place.checks.lock().clone(), vec![Instant::now()]].concat();
        let gaps: Vec<_> = times.windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64()).collect();
        // A check is due a second after the last, so each whole second of a gap beyond that is one that was late.
        let late: f64 = gaps.iter().map(|gap| (gap.floor() - 1.0).max(0.0)).sum();
        println!(
            "  {name:32} {late} of {} checks late; longest gap {:.2} s; /healthz {} ms; most memory so far {:.0} MiB",
            started.elapsed().as_secs(),
            usage::percentile(gaps, 100),
            slowest_probe.as_millis(),
            usage::mib(operator.0, "VmHWM"),
        );
        place.inject(|_| None);
        place.neighbour.kubectl(&["delete", "environments,previews", "--all", "--wait=false"], "");
    }
    assert_eq!(small.status()["phase"], "InSync");
    let missed = |it: &&String| it.starts_with("Unchecked") || it.starts_with("RefreshOverdue");
    println!(
        "  times that the small tenant was unchecked: {}",
        small.team.events().iter().filter(missed).count()
    );
    println!("  renewals of providers: {}", usage::metrics(&world, "provider_renewals_total", ""));
}

impl Neighbourhood {
    /// Returns the small tenant's Environment, which has a resource of each Provisioner.
    fn settle(&self, vault: &Vault) -> Environment {
        let small = Team::within(self.neighbour.world.clone(), "small").with_kubernetes();
        self.neighbour.clone().with_kubernetes();
        small.world.delete("/apis/joomiz.io/v1alpha1/provisioners/neighbour-kubernetes");
        small.edit_provisioner("kubernetes", json!({"namespaceSelector": {"matchLabels": null}}));
        let local = versus::local_provider(self.folder.path());
        let provisioners = [
            ("mock", json!({"http": {"url": self.mock.url}})),
            ("local", json!({"terraform": local, "limits": {"requestsPerSecond": 1000}})),
            ("vault", json!({"terraform": vault.provider(15)})),
        ];
        for (category, mut spec) in provisioners {
            spec["category"] = json!(category);
            spec["namespaceSelector"] = json!({});
            small.provisioner(category, spec);
        }
        let resources = json!({
            "queue": {"type": "mock/topic"},
            "map": {"type": "kubernetes/object", "settings": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "it"}}},
            "file": self.local_file("small"),
            "policy": {"type": "vault/vault_policy", "settings": {"name": "it", "policy": "# nothing"}},
        });
        let spec = json!({"joomizYaml": json!({"resources": resources}).to_string(), "interval": "1s"});
        let environment = small.environment_with("test", spec);
        environment.sync();
        environment
    }

    fn local_file(&self, name: &str) -> Value {
        json!({"type": "local/local_file", "settings": {"filename": self.folder.path().join(name), "content": "text"}})
    }

    /// `fault` gets the name of each request of the neighbour.
    fn inject(&self, fault: impl Fn(&str) -> Option<Fault> + Send + 'static) {
        let checks = self.checks.clone();
        self.mock.inject(move |name, body| {
            if body["resources"][0]["type"] != "topic" {
                return fault(name);
            }
            checks.lock().push(Instant::now());
            None
        });
    }

    fn every_second(&self, name: &str, mut spec: Value) -> Environment {
        spec["interval"] = json!("1s");
        self.neighbour.environment_with(name, spec)
    }
}

fn growing_provider(place: &Neighbourhood) {
    let files: Value = (0..200).map(|n| (format!("r{n}"), place.local_file(&n.to_string()))).collect();
    place.every_second("files", json!({"joomizYaml": json!({"resources": files}).to_string()})).sync();
}

fn costly_previews(place: &Neighbourhood) {
    let specs = [many_patterns(), slow_patterns(), large_checks(), many_typos()];
    for (n, spec) in specs.iter().cycle().take(12).enumerate() {
        preview(&place.neighbour, &format!("p{n}"), spec.clone());
    }
    preview(&place.neighbour, "paths", long_paths());
    place.every_second("slow", slow_patterns());
}

/// Those that refer to it 660 times are refused, and the others are not.
fn multiplying_files(place: &Neighbourhood) {
    for (n, count) in [660, 660, 660, 660, 120, 120, 120, 120].into_iter().enumerate() {
        place.every_second(&format!("large-{n}"), large_references(count));
    }
}

fn long_errors(place: &Neighbourhood) {
    place.every_second("wordy", large_secret(&place.neighbour)).sync();
    let message = json!({"message": "and so on ".repeat(210_000)}).to_string();
    place.inject(move |name| (name == "read").then(|| Fault::Reply(503, message.clone())));
}

fn endless_creates(place: &Neighbourhood) {
    place.inject(|name| name.starts_with("create").then(|| Fault::Reply(202, String::new())));
    for n in 0..6 {
        place.neighbour.environment(&format!("endless-{n}"), &queues(10)).begin_apply();
    }
}

fn many_approvals(place: &Neighbourhood) {
    let all: Vec<_> = (0..500).map(|n| place.neighbour.environment(&format!("e{n}"), &queues(1))).collect();
    let plans: Vec<_> = all.iter().map(|it| it.status().plan_id()).collect();
    for (environment, plan) in all.iter().zip(&plans) {
        environment.annotate("approve", Some(plan));
    }
}
