//! What a careless or hostile tenant can send. Each function that gives a `Value` gives a spec.

use serde_json::{Value, json};

use super::{Team, World};

/// So many resources of the mock, as `r0` and on.
pub fn queues(count: usize) -> String {
    let resources = (0..count).map(|n| format!("  r{n}: {{type: mock/queue, settings: {{size: 1}}}}\n"));
    format!("resources:\n{}", resources.collect::<String>())
}

fn checks(check: &str, text: String) -> Value {
    let copies: String = (1..5000).map(|n| format!("  c{n}: *c\n")).collect();
    let file =
        format!("resources: {{}}\nchecks:\n  c0: &c {{value: '${{{{ vars.text }}}}', {check}}}\n{copies}");
    json!({"joomizYaml": file, "vars": {"text": text}})
}

/// 5,000 checks that pass, with a pattern that is costly to compile.
pub fn many_patterns() -> Value {
    checks(r"matches: '\w{20}'", "a".repeat(20))
}

/// 5,000 checks with a pattern that is costly to match.
pub fn slow_patterns() -> Value {
    checks("matches: '(a?){1000}b'", "a".repeat(1000))
}

/// 5,000 checks that each refer to 100 kB.
pub fn large_checks() -> Value {
    checks("not-equals: b", "a".repeat(100_000))
}

/// 4,000 long ids, and 100 references that each miss one by a letter.
pub fn many_typos() -> Value {
    let id = |n: usize| format!("{}{n:04}", "long-name-".repeat(5));
    let resource = |n: usize| match n {
        ..100 => format!("  {}: {{type: mock/queue, depends-on: [{}x]}}\n", id(n), id(n + 100)),
        _ => format!("  {}: {{type: mock/queue}}\n", id(n)),
    };
    json!({"joomizYaml": format!("resources:\n{}", (0..4000).map(resource).collect::<String>())})
}

/// A small file that refers so many times to a var of 100 kB.
pub fn large_references(count: usize) -> Value {
    let copies: String = (1..count).map(|n| format!("  r{n}: *r\n")).collect();
    let file = format!(
        "resources:\n  r0: &r {{type: mock/queue, settings: {{note: '${{{{ vars.text }}}}'}}}}\n{copies}"
    );
    json!({"joomizYaml": file, "vars": {"text": "some words ".repeat(9091)}})
}

/// 50,000 values, each of whose paths has a key of 100 kB.
pub fn long_paths() -> Value {
    let spec = format!("{{? {} : [{}]}}", "k".repeat(100_000), "0,".repeat(50_000));
    let settings =
        format!("{{apiVersion: example.com/v1, kind: Thing, metadata: {{name: it}}, spec: {spec}}}");
    json!({"joomizYaml": format!("resources: {{r0: {{type: kubernetes/object, settings: {settings}}}}}")})
}

/// 500 resources that use a Secret whose other key has 900 kB.
pub fn large_secret(team: &Team) -> Value {
    let lines: String = (0..14_000)
        .map(|_| format!("{:032x}{:031x}\n", rand::random::<u128>(), rand::random::<u64>()))
        .collect();
    team.put_secret("large", json!({"used": super::SECRET, "unused": lines}));
    json!({"joomizYaml": queues(500).replacen("size: 1", "note: '${{ secrets.large.used }}'", 1)})
}

/// 50 objects of an aggregated API whose server doesn't exist.
pub fn unavailable_api(world: &World) -> Value {
    let spec = json!({
        "group": "away.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100,
        "service": {"namespace": "default", "name": "away"}, "insecureSkipTLSVerify": true,
    });
    let collection = "/apis/apiregistration.k8s.io/v1/apiservices";
    world.create(collection, &json!({"metadata": {"name": "v1.away.example.com"}, "spec": spec}));
    super::until("it is unavailable", || {
        world.get(&format!("{collection}/v1.away.example.com")).unwrap()["status"]["conditions"][0]["status"]
            == "False"
    });
    let object = |n| {
        let settings = json!({"apiVersion": "away.example.com/v1", "kind": "Thing", "metadata": {"name": format!("r{n}")}});
        (format!("r{n}"), json!({"type": "kubernetes/object", "settings": settings}))
    };
    json!({"joomizYaml": json!({"resources": (0..50).map(object).collect::<Value>()}).to_string()})
}

/// Returns the Preview's path.
pub fn preview(team: &Team, name: &str, mut spec: Value) -> String {
    let collection = format!("/apis/joomiz.io/v1alpha1/namespaces/{}/previews", team.namespace);
    spec["environment"] = json!("new");
    let object = json!({"apiVersion": "joomiz.io/v1alpha1", "kind": "Preview", "metadata": {"name": name}, "spec": spec});
    team.world.create(&collection, &object);
    format!("{collection}/{name}")
}

/// The Preview's status, once it has one.
pub fn answer(world: &World, path: &str) -> Value {
    super::eventually(|| {
        let status = world.get(path)?["status"].take();
        if status["observedGeneration"] == 1 { Ok(status) } else { Err(status.to_string()) }
    })
}
