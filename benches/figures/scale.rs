//! 5,000 resources in one Environment, against 500.

use serde_json::json;

use crate::support::*;
use crate::usage::Operator;

const PLANS: u32 = 20;

pub fn run() {
    compare(chains);
}

pub fn loops() {
    compare(linked_loops);
}

fn compare(file: fn(usize) -> String) {
    let (small, large) = (measure(500, file), measure(5000, file));
    for (n, name) in
        ["CPU of a plan, ms", "CPU of the apply, ms", "KiB saved", "most memory, MiB"].into_iter().enumerate()
    {
        println!("  {name:21} {:8.0} {:8.0}   {:.1} times", small[n], large[n], large[n] / small[n]);
    }
}

/// Chains of ten.
fn chains(count: usize) -> String {
    let resource = |n: usize| match n % 10 {
        0 => format!("  r{n}: {{type: mock/topic, settings: {{size: 1}}}}\n"),
        _ => format!(
            "  r{n}: {{type: mock/topic, settings: {{note: '${{{{ resources.r{}.outputs.url }}}}'}}}}\n",
            n - 1
        ),
    };
    format!("resources:\n{}", (0..count).map(resource).collect::<String>())
}

/// Each instance of the second loop refers to one of the first, also by way of a local that has them all.
fn linked_loops(count: usize) -> String {
    let file = r#"locals:
  keys: '${{ flatten([for a in range(10) : formatlist("k%d-%d", a, range(TENTH))]) }}'
  urls: '${{ {for key, it in resources.first : key => it.outputs.url} }}'
resources:
  first: {type: mock/topic, for-each: "${{ locals.keys }}", settings: {size: "${{ length(each.key) }}"}}
  second:
    type: mock/topic
    for-each: ${{ locals.keys }}
    settings:
      note: ${{ upper(resources.first[each.key].outputs.url) }} ${{ locals.urls[each.key] }}
"#;
    file.replace("TENTH", &(count / 20).to_string())
}

fn measure(count: usize, file: fn(usize) -> String) -> [f64; 4] {
    let (world, mock) = (World::own(), Mock::start());
    let team = Team::within(world.clone(), "scale").with_mock(&mock);
    team.edit_provisioner("mock", json!({"limits": {"requestsPerSecond": 100_000}}));
    let environment = team.environment("test", &file(count));
    environment.status();
    let operator = Operator::of(&world);
    let saved = || {
        let metrics = world.kubectl(&["get", "--raw", "/metrics"], "").ok();
        let lines = metrics.lines().filter(|it| {
            it.starts_with("apiserver_request_body_size_bytes_sum") && it.contains("\"secrets\"")
        });
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum::<f64>()
    };
    let start = operator.cpu();
    (0..PLANS).for_each(|_| _ = environment.refresh());
    let (planned, bytes) = (operator.cpu(), saved());
    environment.sync();
    assert_eq!(mock.resources().len(), count);
    [
        (planned - start) * 1e3 / f64::from(PLANS),
        (operator.cpu() - planned) * 1e3,
        (saved() - bytes) / 1024.0,
        operator.mib("VmHWM"),
    ]
}
