//! The commands that talk to a cluster.

use serde_json::{Value, json};

use crate::approval::CHAIN;
use crate::support::*;

#[test]
fn plan_and_apply_have_their_exit_codes() {
    let (environment, mock) = with_mock("codes", CHAIN);
    let team = &environment.team;
    let code = |flags: &[&str]| team.joomiz(&[&["plan", "test"], flags].concat(), "").code.unwrap();
    assert_eq!(
        [code(&[]), code(&["--detailed-exitcode"]), code(&["--refresh-only", "--detailed-exitcode"])],
        [0, 2, 0]
    );
    assert_has(
        team.joomiz(&["plan", "other"], "").refused(),
        "there is no Environment other in namespace codes",
    );
    assert_has(
        team.joomiz(&["apply", "test"], "").refused(),
        &format!("pass --plan {}", environment.status().plan_id()),
    );
    assert_has(team.joomiz(&["apply", "test"], "y\n").refused(), "nothing was applied");
    assert_has(
        team.joomiz(&["apply", "test", "--plan", "p-0123456789"], "").refused(),
        "is not the current plan",
    );

    mock.fail("create second", || Fault::refusal("no room"));
    let output = team.joomiz(&["apply", "test"], "yes\n");
    assert_eq!(output.code, Some(1));
    assert_has(
        output.stdout,
        "second (created): failed — the provisioner answered 422 Unprocessable Entity: no room",
    );
    mock.heal();
    assert_has(
        team.joomiz(&["apply", "test", "--plan", &environment.status().plan_id()], "").ok(),
        "apply succeeded",
    );
    assert_has(team.joomiz(&["apply", "test"], "").ok(), "Nothing to apply.");
    assert_eq!(code(&["--detailed-exitcode", "--strict"]), 0);

    mock.fail("read", || Fault::Reply(503, String::new()));
    assert_eq!([code(&["--detailed-exitcode"]), code(&["--strict"])], [0, 1]);
    environment.edit_file("resources: []");
    assert_eq!(code(&["--detailed-exitcode"]), 1);
    environment.edit(json!({"suspend": true}));
    assert_has(team.joomiz(&["plan", "test"], "").refused(), "is suspended");
}

#[test]
fn an_apply_shows_each_step_as_it_ends() {
    let (environment, mock) = with_mock("live", CHAIN);
    let (world, plan) = (&environment.team.world, environment.status().plan_id());
    mock.fail("create second", || Fault::Hang);
    let mut apply = Daemon::start(
        &mut world.joomiz_command(&["apply", "test", "-n", "live", "--plan", &plan]),
        &world.file("live.log"),
    );
    assert_has(apply.announced("[1/2] "), "first (created): succeeded");
    mock.heal();
    assert_eq!(apply.wait(), Some(0));
}

#[test]
fn drift_history_graph_and_types_tell_what_there_is() {
    let (environment, mock) = with_mock("telling", CHAIN);
    let team = &environment.team;
    let plan = environment.sync()["lastApply"]["plan"].clone();
    mock.change_by_hand("first", |settings| {
        (settings["retention"], settings["note"]) = (json!(9), json!("typed\u{1b}[2J\n```\n# by hand"))
    });
    environment.refresh();
    let text = |args: &[&str]| team.joomiz(args, "").ok();
    let json =
        |args: &[&str]| serde_json::from_str::<Value>(&text(&[args, &["-o", "json"]].concat())).unwrap();

    assert_has(text(&["drift", "-A"]), "telling/test (read within the last ");
    assert_has(text(&["drift", "-A"]), "s)\n  mock/queue first: changed by console (since 20");
    assert_has(
        text(&["drift"]),
        "    note: differs\n    retention: recorded 7, real 9\n1 of 1 Environment drifted\n",
    );
    assert_eq!(team.joomiz(&["drift", "test", "--detailed-exitcode"], "").code, Some(2));
    assert_eq!(json(&["drift", "test"])[0]["drift"]["count"], 1);
    assert_has(text(&["history", "test"]), plan.as_str().unwrap());
    assert_eq!(json(&["history", "test"])[0]["summary"], "+2");
    assert_eq!(
        text(&["graph", "test"]),
        "flowchart LR\n  n1[\"first<br>mock/queue\"]\n  n2[\"second<br>mock/queue\"]\n  n2 --> n1\n"
    );
    assert_has(text(&["graph", "test", "-o", "dot"]), "  n2 -> n1\n}\n");
    assert_has(text(&["types"]), "mock/topic (Provisioner telling-mock)\n  note ");
    assert_has(
        json(&["types", "mock/queue"]).to_string(),
        r#"{"path":"rules[0].port","required":false,"takes":"a number"}"#,
    );

    assert_lacks(json(&["plan", "test"]).to_string(), "by hand");
    assert_lacks(text(&["plan", "test"]), "\u{1b}");
    let markdown = text(&["plan", "test", "--show-real", "-o", "markdown"]);
    assert_has(&markdown, "| update | `first` | `mock/queue` |");
    assert_has(&markdown, r#"- note: "typed\u001b[2J\n```\n# by hand""#);
    assert_eq!(markdown.lines().filter(|line| line.trim_start().starts_with("```")).count(), 2);
    let on_a_terminal = |no_color: &str| {
        let line = format!(
            "{JOOMIZ} plan test -n telling --kubeconfig {}",
            team.world.file("admin.kubeconfig").display()
        );
        run(
            std::process::Command::new("script").env("TERM", "xterm").env("NO_COLOR", no_color).args([
                "-qec",
                &line,
                "/dev/null",
            ]),
            "",
        )
        .ok()
    };
    assert_has(on_a_terminal(""), "\u{1b}[33m      ~ retention: 9 -> 7");
    assert_lacks(on_a_terminal("1"), "\u{1b}");
}

#[test]
fn a_plan_of_ten_megabytes_is_shown_whole_and_approved_whole() {
    let mock = Mock::start();
    let team = Team::new("ten-megabytes").with_mock(&mock);
    let text: String =
        (0..500).map(|_| format!("{:016x}", rand::random::<u64>())).collect::<String>().repeat(4);
    let resources: String = (0..320)
        .map(|n| format!("  r{n:03}: {{type: mock/queue, settings: {{note: '${{{{ vars.text }}}} {n}'}}}}\n"))
        .collect();
    let file = format!("resources:\n{resources}");
    let environment =
        team.environment_with("test", json!({"joomizYaml": file, "vars": {"text": text}, "interval": "1h"}));
    let status = environment.status();
    assert_eq!((status.summary(), &status["plan"]["truncated"]), ("+320", &json!(true)));
    let shown = team.joomiz(&["plan", "test"], "").ok();
    assert!(shown.len() > 10_000_000 && shown.contains(&format!("{text} 319\"")));

    assert_ne!(environment.edit_file(&file.replace("}} 319", "}} 320")).plan_id(), status.plan_id());
    environment.sync();
    assert_eq!(mock.resources().len(), 320);
}

#[test]
fn a_record_is_listed_exported_forgotten_and_imported() {
    let (environment, mock) = with_mock("archived", CHAIN);
    environment.sync();
    let record = |args: &[&str], input: &str| {
        run(
            &mut environment.team.world.joomiz_command(&[&["record", "-n", "archived"], args].concat()),
            input,
        )
    };
    let row = || {
        let all: Vec<Value> = serde_json::from_str(&record(&["list", "-o", "json"], "").ok()).unwrap();
        all.into_iter()
            .find(|it| it["namespace"] == "archived")
            .map(|it| format!("{} {}", it["resources"], it["state"]))
    };
    assert_eq!(row().unwrap(), r#"2 "InUse""#);
    let backup = record(&["export", "test"], "").ok();
    assert_has(
        record(&["import", "test", "-f", "-"], &backup).refused(),
        "there is a record of archived/test already",
    );
    assert_has(record(&["forget", "test"], "").refused(), "still exists");
    environment.delete();
    assert_eq!(row().unwrap(), r#"2 "EnvironmentDeleted""#);
    record(&["forget", "test"], "").ok();
    assert_eq!(row(), None);

    let cut = backup.trim_end().rsplit_once('\n').unwrap().0;
    assert_has(record(&["import", "renamed", "-f", "-"], cut).refused(), "cut short");
    record(&["import", "renamed", "-f", "-"], &backup.replace('\n', "\r\n")).ok();
    environment.team.environment("renamed", CHAIN).reaches("InSync");
    assert_eq!(mock.changes().len(), 2);
}

#[test]
fn without_an_operator_each_question_times_out_with_the_cause() {
    let world = World::own();
    world.stop_operator("TERM");
    let team = Team::within(world, "alone");
    team.environment("test", "resources: {}");
    for args in [
        &["plan", "test"][..],
        &["plan", "test", "-f", "-"],
        &["apply", "test", "--plan", "p-0123456789"],
        &["types"],
    ] {
        assert_has(
            team.joomiz(&[args, &["--timeout", "200ms"]].concat(), "resources: {}").refused(),
            "no operator answered within 200ms",
        );
    }
}

#[test]
fn a_plan_secret_that_somebody_else_has_written_is_not_believed() {
    let (environment, mock) = with_mock("forged", "resources:\n  jobs: {type: mock/queue}");
    let team = &environment.team;
    environment.sync();
    let details = |note: &str| {
        mock.change_by_hand("jobs", |settings| settings["note"] = json!(note));
        (
            environment.refresh()["plan"]["secretDigest"].clone(),
            team.secret("test-plan").remove("details").unwrap(),
        )
    };
    let ((old_digest, old), (digest, _)) = (details("harmless"), details("harmful"));
    assert_ne!(old_digest, digest);
    // The operator repairs the Secret, so only one that it may not touch stays forged.
    team.world
        .patch(&team.path("secrets/test-plan"), &json!({"immutable": true, "stringData": {"details": old}}));
    assert_lacks(team.joomiz(&["plan", "test", "--show-real"], "").stdout, "harmless");
}
