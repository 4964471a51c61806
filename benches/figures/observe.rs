//! Observing a state of 5,000 resources, against one of 500.

use serde_json::{Value, json};

use crate::support::*;
use crate::usage::Operator;
use crate::{checks, versus};

const CHECKS: u32 = 5;

pub fn run() {
    let (small, large) = (measure(500), measure(5000));
    let names = ["CPU of the first check, ms", "CPU of a later one, ms", "most memory, MiB"];
    for (n, name) in names.into_iter().enumerate() {
        println!("  {name:26} {:8.0} {:8.0}   {:.1} times", small[n], large[n], large[n] / small[n]);
    }
}

/// Of real files, of which every tenth is missing.
fn state(folder: &std::path::Path, count: usize) -> String {
    let instance = |n: usize| {
        let path = folder.join(n.to_string());
        if !n.is_multiple_of(10) {
            std::fs::write(&path, "").unwrap();
        }
        // The provider's id is the SHA-1 of the content.
        let attributes =
            json!({"id": "da39a3ee5e6b4b0d3255bfef95601890afd80709", "filename": path, "content": ""});
        json!({"index_key": n, "attributes": attributes})
    };
    let resource = json!({
        "mode": "managed", "type": "local_file", "name": "it", "instances": (0..count).map(instance).collect::<Value>(),
        "provider": "provider[\"registry.opentofu.org/hashicorp/local\"]",
    });
    json!({"version": 4, "serial": 1, "lineage": "bench", "resources": [resource]}).to_string()
}

fn measure(count: usize) -> [f64; 3] {
    let folder = tempfile::tempdir().unwrap();
    let local = versus::local_provider(folder.path());
    let team = Team::within(World::own(), "observe").with_provider(local).allowing_imports("local");
    checks::lift_rate_limit(&team, "local");
    let state = state(folder.path(), count);
    let url = serve(axum::Router::new().route("/state", axum::routing::get(([("etag", "\"1\"")], state))))
        + "/state";
    team.allow("state", json!({"urls": [url]}));

    let operator = Operator::of(&team.world);
    let start = operator.cpu();
    let file = json!({"resources": {}, "observe": {"it": {"state": {"url": url}}}});
    let environment = team.environment("test", &file.to_string());
    assert_eq!(environment.status()["drift"]["count"], count / 10);
    let first = operator.cpu();
    (0..CHECKS).for_each(|_| _ = environment.refresh());
    [(first - start) * 1e3, (operator.cpu() - first) * 1e3 / f64::from(CHECKS), operator.mib("VmHWM")]
}
