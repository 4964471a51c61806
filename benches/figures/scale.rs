//! 5,000 resources in one Environment, against 500.

use serde_json::json;

use crate::support::*;
use crate::usage::Operator;

const PLANS: u32 = 20;

pub fn run() {
    let (small, large) = (measure(500), measure(5000));
    for (n, name) in
        ["CPU of a plan, ms", "CPU of the apply, ms", "KiB saved", "most memory, MiB"].into_iter().enumerate()
    {
        println!("  {name:21} {:8.0} {:8.0}   {:.1} times", small[n], large[n], large[n] / small[n]);
    }
}

fn measure(count: usize) -> [f64; 4] {
    let (world, mock) = (World::own(), Mock::start());
    let team = Team::within(world.clone(), "scale").with_mock(&mock);
    team.edit_provisioner("mock", json!({"limits": {"requestsPerSecond": 100_000}}));
    // Chains of ten.
    let resource = |n: usize| match n % 10 {
        0 => format!("  r{n}: {{type: mock/topic, settings: {{size: 1}}}}\n"),
        _ => format!(
            "  r{n}: {{type: mock/topic, settings: {{note: '${{{{ resources.r{}.outputs.url }}}}'}}}}\n",
            n - 1
        ),
    };
    let environment =
        team.environment("test", &format!("resources:\n{}", (0..count).map(resource).collect::<String>()));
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
