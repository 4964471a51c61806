//! One review for many Environments.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::*;

#[test]
fn plans_are_grouped_and_rolled_out_in_batches_until_one_fails() {
    let mock = Mock::start();
    let team = Team::new("rollout").with_mock(&mock);
    let approver = team.user("approver", &["joomiz-approver"]);
    let names = ["a", "b", "c", "d", "e", "odd"];
    let manifests = |size: u32| {
        let file = |name| jobs(&format!("size: {}", if name == "odd" { size + 10 } else { size }));
        names.map(|name| manifest(name, json!({"labels": {"app": "shop"}}), &file(name))).join("\n---\n")
    };
    let commit = |size| {
        team.kubectl(&["apply", "-f", "-"], &manifests(size));
        names.map(|name| team.existing(name).status())
    };
    team.environment("unlabelled", &jobs("size: 1")).status();
    commit(1);
    assert_has(approver.joomiz(&["plans"], "").ok(), "7 plans in 2 groups.");
    assert_has(approver.joomiz(&["apply", "-l", "app=shop"], "yes\n").refused(), "no answer");
    assert_eq!(mock.changes(), [""; 0]);
    assert_has(
        approver.joomiz(&["apply", "-l", "app=shop"], "yes\nyes\n").ok(),
        "6 applied, 0 waiting, 0 failed",
    );

    let comment = team.joomiz(&["plan", "-f", "-", "-o", "markdown"], &manifests(2)).ok();
    assert_has(&comment, "## 2 plans for 6 Environments");
    assert_eq!((comment.matches("~ size: 1 -> 2").count(), comment.matches("| `v-").count()), (1, 6));
    let selected =
        team.joomiz(&["plan", "-f", "-", "-l", "app=shop", "--detailed-exitcode"], &jobs("size: 1"));
    assert_eq!(selected.code, Some(2));
    assert_has(selected.stdout, "Plan 1, for 5 Environments: no changes");

    let statuses = commit(2);
    let groups = approver.json(&["plans", "-l", "app=shop"]);
    assert_eq!(groups[0]["plans"][4]["id"], statuses[4]["plan"]["id"]);
    mock.inject(|name, body| {
        (name == "update jobs" && body.to_string().contains(r#""c""#)).then(|| Fault::refusal("no"))
    });
    let rollout = approver.joomiz(&["apply", "-l", "app=shop", "--batch", "2"], "yes\nno\n");
    assert_eq!((rollout.code, rollout.stdout.matches("~ size: 1 -> 2").count()), (Some(1), 1));
    assert_has(rollout.stdout, "3 applied, 0 waiting, 1 failed, 1 left out.");
    let in_phase = |phase: &str| {
        team.kubectl(
            &["get", "environments", "-o", "name", "--field-selector", &format!("status.phase={phase}")],
            "",
        )
    };
    team.existing("c").reaches("Failed");
    assert_eq!(in_phase("Failed"), "environment.joomiz.io/c\n");
    assert_eq!(in_phase("ChangesPending").lines().count(), 3);

    team.existing("a").edit_file("resources: 5");
    team.existing("e").edit(json!({"suspend": true}));
    let partly = approver.joomiz(&["apply", "-l", "app=shop"], "no\nno\nno\n").stdout;
    assert_has(&partly, "rollout/a is left out: its phase is Invalid");
    assert_has(&partly, "rollout/e is left out: it is suspended");
    assert!(!partly.contains(&statuses[4].plan_id()), "{partly}");
    assert_has(approver.joomiz(&["apply", "-l", "app=none"], "").refused(), "no Environment is selected");
}

#[test]
fn an_environment_that_is_suspended_at_the_prompt_gets_no_approval() {
    let mock = Mock::start();
    let team = Team::new("prompted").with_mock(&mock);
    let environment = team.environment("test", &jobs("size: 1"));
    let plan = environment.status().plan_id();
    let mut command = team.world.joomiz_command(&["apply", "--all", "-n", "prompted"]);
    let mut rollout =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(rollout.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains(&plan)));
    environment.edit(json!({"suspend": true}));
    rollout.stdin.take().unwrap().write_all(b"yes\n").unwrap();
    assert_has(lines.collect::<String>(), "prompted/test is left out: it is suspended");
    assert_eq!(rollout.wait().unwrap().code(), Some(1));
    assert_eq!(environment.edit(json!({"suspend": false}))["phase"], "ChangesPending");
    assert_eq!(mock.changes(), [""; 0]);
}
