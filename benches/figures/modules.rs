//! What a Terraform module costs: its first plan, a check, and being used by many Environments.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use crate::support::*;
use crate::usage::{self, Operator};
use crate::{checks, setting, versus};

fn calling(repository: &Repository, inputs: &Value) -> String {
    json!({"resources": {}, "modules": {"main": {"source": repository.source, "inputs": inputs}}}).to_string()
}

/// `MODULE` and `INPUTS` name another module than ours.
pub fn check() {
    let folder = std::env::var("MODULE").map_or(in_project("benches/figures/network"), PathBuf::from);
    let inputs = std::env::var("INPUTS").map_or(json!({}), |text| serde_json::from_str(&text).unwrap());
    let (git, moto) = (Git::start(), Moto::start());
    let (proxy, _) = versus::refusing_proxy();
    let provider = moto.provider_without_endpoints(&proxy);
    let repository = git.repository("network");
    copy_folder(&folder, &repository.folder);
    repository.commit(&[]);
    let team = Team::within(World::own(), "bench").with_provider(provider.clone());
    checks::lift_rate_limit(&team, "aws");
    team.allow("git", json!({"urls": [repository.source]}));
    let tofu = Tofu::new(&[provider]);
    tofu.call(&folder, &inputs);
    let environment = team.environment("test", &calling(&repository, &inputs));
    println!("  its plan: {}", environment.status().summary());

    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    for _ in 0..checks::RUNS {
        // From its start, so with the fetch, the parsing and the provider's schemas.
        team.world.start_operator();
        until("it has planned", || {
            std::thread::sleep(std::time::Duration::from_millis(500));
            team.world.refreshes() > 0
        });
        environment.refresh();
        ours.push(Operator::of(&team.world).own_cpu());
        theirs.push(usage::own_cpu_of(tofu.command(&["plan"]).stdout(Stdio::null())));
    }
    println!("  first plan, tofu's own process: {} s", usage::spread(theirs.iter().copied(), 2));
    println!("  first plan, the operator: {} s", usage::spread(ours.iter().copied(), 2));
    println!("  times less CPU: {}", usage::spread(theirs.iter().zip(&ours).map(|(a, b)| a / b), 1));

    std::thread::scope(|scope| {
        scope.spawn(|| tofu.run(&["apply", "-auto-approve"]));
        environment.sync();
    });
    environment.edit(json!({"interval": "1s"}));
    versus::compare_checks(&tofu, 2, std::slice::from_ref(&environment), 30);
    assert_eq!(environment.status()["phase"], "InSync");
}

/// The module is large, and only one resource of it is in use.
pub fn shared() {
    let git = Git::start();
    let repository = git.repository("large");
    let unused = |n| {
        format!("variable \"v{n}\" {{\n  description = \"{}\"\n  default = null\n}}\n", "text ".repeat(200))
    };
    let large: String = (0..500).map(unused).collect();
    let used = "resource \"terraform_data\" \"it\" {}";
    repository.commit(&[("large/main.tf", used), ("large/variables.tf", &large), ("small/main.tf", used)]);
    let count = setting("ENVIRONMENTS", 1000);
    let memory = ["small", "large"].map(|name| {
        let team = Team::within(World::own(), "bench");
        team.allow("git", json!({"urls": [repository.source], "interval": "1h"}));
        let file = json!({"resources": {}, "modules": {"main": {"source": format!("{}//{name}", repository.source)}}});
        git.state.requests.store(0, Ordering::Relaxed);
        let all: Vec<_> = (0..count).map(|n| team.environment(&format!("e{n}"), &file.to_string())).collect();
        assert!(all.iter().all(|it| it.status().summary() == "+1"));
        let mib = Operator::of(&team.world).mib("VmRSS");
        let requests = git.state.requests.load(Ordering::Relaxed);
        println!("  {count} Environments with the {name} module: {mib:.0} MiB, {requests} requests to Git");
        mib
    });
    println!("  a module of {} kB takes {:.2} times the memory", large.len() / 1000, memory[1] / memory[0]);
}
