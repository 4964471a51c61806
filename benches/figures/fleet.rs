//! 10,000 Environments of 10 resources on one operator.

use std::collections::HashSet;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::*;
use crate::usage::Operator;
use crate::{latency, setting};

const NAMESPACES: u64 = 100;

fn file() -> String {
    let resources: String = (0..10)
        .map(|n| format!("  r{n}:\n    type: fleet/queue\n    settings: {{size: 5, region: eu}}\n"))
        .collect();
    format!("resources:\n{resources}outputs:\n  URL: ${{{{ resources.r0.outputs.url }}}}\n")
}

/// Copies of one real record, since applying each would take ten times as long.
fn populate(world: &Arc<World>, mock: &Mock, count: u64) {
    let team = Team::within(world.clone(), "template");
    let selector = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["approving"]}]});
    team.provisioner("fleet", json!({"category": "fleet", "namespaceSelector": selector, "http": {"url": mock.url}, "limits": {"requestsPerSecond": 5000}}));
    let template = team.environment("test", &file());
    template.sync();
    let (export, objects) =
        (world.joomiz(&["record", "export", "test", "-n", "template"]).ok(), mock.snapshot());
    template.delete();
    world.stop_operator("TERM");
    let copy = |number: u64, namespace: &str, namespace_uid: &Value| {
        let (name, mut edits) = (format!("e{number}"), export.split_once('\n').unwrap().1.to_owned());
        for (key, settings) in &objects {
            let new_key = format!("{}{number:05}", &key[..key.len() - 5]);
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
        for first in 0..4 {
            threads.spawn(move || {
                for team in (first..NAMESPACES).step_by(4) {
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

pub fn run() {
    let (count, seconds) = (setting("FLEET", 10_000), setting("FLEET_SECONDS", 600));
    let (world, mock) = (World::own(), Mock::start());
    populate(&world, &mock, count);
    let metric = |series: &str| world.with_operator(|operator| operator.metric(&format!("joomiz_{series}")));
    let read = Arc::new(Mutex::new(HashSet::new()));
    let readers = read.clone();
    mock.inject(move |_, body| {
        let resources = body["resources"].as_array().filter(|all| all.len() == 10);
        readers.lock().unwrap().extend(resources.map(|all| all[0]["key"].to_string()));
        None
    });
    let wait_for = |what: &str, holds: &dyn Fn() -> bool| {
        until(what, || {
            std::thread::sleep(Duration::from_millis(200));
            holds()
        })
    };
    let is_checked =
        || read.lock().unwrap().len() as u64 == count && metric("refreshes_total") >= count as f64;
    let is_in_sync = || metric(r#"environments{phase="InSync"}"#) == count as f64;
    world.start_operator();
    wait_for("the fleet is in sync", &is_in_sync);

    world.stop_operator("TERM");
    read.lock().unwrap().clear();
    let started = Instant::now();
    world.start_operator();
    wait_for("the fleet is checked", &is_checked);
    println!("  restart until {count} Environments are checked: {:.0} s", started.elapsed().as_secs_f64());

    let (operator, audited) = (Operator::of(&world), world.audit().len());
    let numbers = || {
        let [all, timed, on_time] = [
            "refreshes_total",
            "refresh_lateness_seconds_count",
            r#"refresh_lateness_seconds_bucket{le="3.0"}"#,
        ]
        .map(metric);
        [operator.cpu(), all, timed, on_time]
    };
    let start = numbers();
    std::thread::sleep(Duration::from_secs(seconds));
    let end = numbers();
    let [cpu, refreshes, timed, on_time] = [0, 1, 2, 3].map(|n| end[n] - start[n]);
    let requests: Vec<_> =
        world.audit().split_off(audited).into_iter().filter(|it| !it.starts_with("watch")).collect();
    let heartbeats = requests.iter().filter(|it| it.starts_with("patch") && it.contains("/status")).count();
    assert!(is_in_sync());
    println!("  over {seconds} s: {refreshes} refreshes on {:.3} core", cpu / seconds as f64);
    println!(
        "  memory: {:.0} MiB, and at most {:.0} MiB since the restart",
        operator.mib("VmRSS"),
        operator.mib("VmHWM")
    );
    println!("  {:.2}% of the refreshes began within 3 s of their time", 100.0 * on_time / timed);
    println!("  API requests: {heartbeats} status writes, and {} others", requests.len() - heartbeats);

    let (id, _) = mock.snapshot().into_iter().find(|(id, _)| id.ends_with("00000")).unwrap();
    mock.put_by_hand(&id, Some(json!({"size": 6})));
    let planted = Instant::now();
    wait_for("the drift is found", &|| metric("drifted_resources") == 1.0);
    assert!(planted.elapsed() < Duration::from_secs(65), "the next check has missed the drift");
    latency::approvals(Team::within(world.clone(), "approving"));
}
