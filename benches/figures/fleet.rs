//! 10,000 Environments of 10 resources on one operator, all drifted, under a policy and with a webhook that hears of all.

use std::collections::HashSet;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::*;
use crate::usage::{Operator, metric};
use crate::{approvals, latency, setting};

const NAMESPACES: u64 = 100;

fn file() -> String {
    let resources: String = (0..10)
        .map(|n| format!("  r{n}:\n    type: fleet/queue\n    settings: {{size: 5, region: eu}}\n"))
        .collect();
    format!("resources:\n{resources}outputs:\n  URL: ${{{{ resources.r0.outputs.url }}}}\n")
}

fn copy_of(key: &str, number: u64) -> String {
    format!("{}{number:05}", &key[..key.len() - 5])
}

/// Copies of one real record, since applying each would take ten times as long. Returns the key of its `r0`.
fn populate(world: &Arc<World>, mock: &Mock, count: u64) -> String {
    let team = Team::within(world.clone(), "template");
    let selector = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["approving"]}]});
    team.provisioner("fleet", json!({"category": "fleet", "namespaceSelector": selector, "http": {"url": mock.url}, "limits": {"requestsPerSecond": 5000}}));
    let policy = example("policy/production.yaml").replace("stage: production", "");
    let mut policy: Value = serde_yaml::from_str(&policy).unwrap();
    policy["spec"]["windows"][0] =
        json!({"schedule": "0 0 * * *", "duration": "25h", "timeZone": "Europe/Berlin"});
    team.kubectl(&["apply", "-f", "-"], &policy.to_string());
    let audit = serve(axum::Router::new().fallback(async || ()));
    Team { world: world.clone(), namespace: "joomiz-system".to_owned() }.notifier(
        "audit",
        &audit,
        json!({"type": "Webhook"}),
    );
    let template = team.environment("test", &file());
    template.sync();
    let (export, objects) =
        (world.joomiz(&["record", "export", "test", "-n", "template"]).ok(), mock.snapshot());
    let first = template.output("URL").replace("queue://", "");
    template.delete();
    world.stop_operator("TERM");
    let copy = |number: u64, namespace: &str, namespace_uid: &Value| {
        let (name, mut edits) = (format!("e{number}"), export.split_once('\n').unwrap().1.to_owned());
        for (key, settings) in &objects {
            let new_key = copy_of(key, number);
            mock.put_by_hand(&new_key, Some(settings.clone()));
            edits = edits.replace(key, &new_key);
        }
        world.create(
            "/api/v1/namespaces/joomiz-system/secrets",
            &record(namespace, namespace_uid, &name, &edits),
        );
        Team { world: world.clone(), namespace: namespace.to_owned() }
            .environment_with(&name, json!({"joomizYaml": file()}));
    };
    std::thread::scope(|threads| {
        for start in 0..4 {
            threads.spawn(move || {
                for team in (start..NAMESPACES.min(count)).step_by(4) {
                    let namespace = Team::within(world.clone(), &format!("team-{team}")).namespace;
                    let uid =
                        world.get(&format!("/api/v1/namespaces/{namespace}")).unwrap()["metadata"]["uid"]
                            .take();
                    (team..count)
                        .step_by(NAMESPACES as usize)
                        .for_each(|number| copy(number, &namespace, &uid));
                }
            });
        }
    });
    first
}

/// A head Secret, as docs/record.md describes it.
fn record(namespace: &str, namespace_uid: &Value, name: &str, edits: &str) -> Value {
    let mut log = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    log.write_all(edits.as_bytes()).unwrap();
    let (log, digest) = (log.finish().unwrap(), |bytes: &[u8]| hex::encode(Sha256::digest(bytes)));
    let manifest = json!({
        "format": 2, "environment": {"namespace": namespace, "name": name}, "namespaceUid": namespace_uid,
        "segments": [], "sha256": digest(&log), "snapshotBytes": log.len(), "write": "",
    });
    let metadata = json!({
        "name": format!("record-{namespace}-{name}-{}", &digest(json!([namespace, name]).to_string().as_bytes())[..16]),
        "labels": {"joomiz.io/record": "copy"},
        "annotations": {"joomiz.io/environment": format!("{namespace}/{name}")},
    });
    json!({"metadata": metadata, "type": "joomiz.io/record", "data": {"log": STANDARD.encode(log), "manifest": STANDARD.encode(manifest.to_string())}})
}

/// A fleet in which the resource `r0` of each Environment has drifted, so that a plan waits.
pub struct Fleet {
    pub world: Arc<World>,
    mock: Mock,
    count: u64,
}

impl Fleet {
    pub fn drifted(count: u64) -> Self {
        let fleet = Self { world: World::own(), mock: Mock::start(), count };
        let first = populate(&fleet.world, &fleet.mock, count);
        for number in 0..count {
            fleet.mock.put_by_hand(&copy_of(&first, number), Some(json!({"size": 6})));
        }
        fleet.world.start_operator();
        fleet.wait_for("all plans wait", || metric(&fleet.world, "waiting_plans") == count as f64);
        let queue = "/api/v1/namespaces/joomiz-system/configmaps?labelSelector=joomiz.io/notifier&limit=1";
        fleet
            .wait_for("the webhook has all events", || fleet.world.get(queue).unwrap()["items"][0].is_null());
        fleet
    }

    pub fn environment(&self, number: u64) -> Environment {
        Team { world: self.world.clone(), namespace: format!("team-{}", number % NAMESPACES) }
            .existing(&format!("e{number}"))
    }

    pub fn wait_for(&self, what: &str, holds: impl Fn() -> bool) {
        until(what, || {
            std::thread::sleep(Duration::from_millis(200));
            holds()
        })
    }

    fn restart(&self) {
        self.world.stop_operator("TERM");
        let read = Arc::new(Mutex::new(HashSet::new()));
        let readers = read.clone();
        self.mock.inject(move |_, body| {
            let resources = body["resources"].as_array().filter(|all| all.len() == 10);
            readers.lock().unwrap().extend(resources.map(|all| all[0]["key"].to_string()));
            None
        });
        let started = Instant::now();
        self.world.start_operator();
        self.wait_for("the fleet is checked", || {
            read.lock().unwrap().len() as u64 == self.count && self.world.refreshes() >= self.count
        });
        self.mock.heal();
        println!(
            "  restart until {} Environments are checked: {} s",
            self.count,
            started.elapsed().as_secs()
        );
    }

    fn rest(&self, seconds: u64) {
        let world = &self.world;
        let operator = Operator::of(world);
        let audited = world.audit().len();
        let numbers = || {
            let [all, timed, on_time] = [
                "refreshes_total",
                "refresh_lateness_seconds_count",
                r#"refresh_lateness_seconds_bucket{le="3.0"}"#,
            ]
            .map(|series| metric(world, series));
            [operator.cpu(), all, timed, on_time]
        };
        let start = numbers();
        std::thread::sleep(Duration::from_secs(seconds));
        let end = numbers();
        let [cpu, refreshes, timed, on_time] = std::array::from_fn(|n| end[n] - start[n]);
        let requests: Vec<_> =
            world.audit().split_off(audited).into_iter().filter(|it| !it.starts_with("watch")).collect();
        let heartbeats =
            requests.iter().filter(|it| it.starts_with("patch") && it.contains("/status")).count();
        assert_eq!(metric(world, "waiting_plans"), self.count as f64);
        println!("  over {seconds} s: {refreshes} refreshes on {:.3} core", cpu / seconds as f64);
        println!(
            "  memory: {:.0} MiB, and at most {:.0} MiB since the restart",
            operator.mib("VmRSS"),
            operator.mib("VmHWM")
        );
        println!("  {:.2}% of the refreshes began within 3 s of their time", 100.0 * on_time / timed);
        println!("  API requests: {heartbeats} status writes, and {} others", requests.len() - heartbeats);
    }

    /// As JSON, with their managed fields.
    fn print_sizes(&self) {
        let environment = self.environment(0);
        let team = &environment.team;
        let head = "/api/v1/namespaces/joomiz-system/secrets?limit=1&fieldSelector=type%3Djoomiz.io/record";
        let paths = [
            ("Environment", environment.path()),
            ("record", head.to_owned()),
            ("outputs", team.path("secrets/e0-outputs")),
            ("plan Secret", team.path("secrets/e0-plan")),
        ];
        let size = |(name, path): (&str, String)| {
            let found = self.world.get(&path).ok().map(|it| it["items"].get(0).cloned().unwrap_or(it));
            format!("{name} {}", found.map_or(0, |it| it.to_string().len()))
        };
        println!("  bytes of each object: {}", paths.map(size).join(", "));
    }

    fn finds_further_drift(&self) {
        let (id, _) = self
            .mock
            .snapshot()
            .into_iter()
            .find(|(id, it)| id.ends_with("00000") && it["size"] == 5)
            .unwrap();
        self.mock.put_by_hand(&id, Some(json!({"size": 7})));
        let planted = Instant::now();
        self.wait_for("the drift is found", || metric(&self.world, "drifted_resources") > self.count as f64);
        assert!(planted.elapsed() < Duration::from_secs(65), "the next check has missed the drift");
    }
}

pub fn run() {
    let fleet = Fleet::drifted(setting("FLEET", 10_000));
    fleet.restart();
    fleet.rest(setting("FLEET_SECONDS", 600));
    fleet.print_sizes();
    fleet.finds_further_drift();
    let many = approvals::at_once(&fleet, fleet.count / 10);
    latency::approvals(Team::within(fleet.world.clone(), "approving"));
    drop(fleet);
    approvals::print(many, approvals::one_by_one(&Fleet::drifted(10), 10));
}
