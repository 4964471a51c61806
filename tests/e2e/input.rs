//! Files and objects as people really write them.

use serde_json::json;

use crate::support::*;

const JOBS: &str = "resources:\n  jobs:\n    type: mock/queue\n    settings:\n      note: очередь\n";

#[test]
fn references_that_would_explode_are_refused() {
    let twice = |n| format!("${{{{ resources.r{n}.settings.note }}}}").repeat(2);
    let doubling: String = (1..60)
        .map(|n| format!("  r{n}: {{type: mock/queue, settings: {{note: '{}'}}}}\n", twice(n - 1)))
        .collect();
    let file = format!("resources:\n  r0: {{type: mock/queue, settings: {{note: x}}}}\n{doubling}");
    let (environment, _mock) = with_mock("bombs", &file);
    assert_has(environment.status().stall(), "come to more than 12 MiB");
}

#[test]
fn hostile_text_stays_text_in_plans_events_and_logs() {
    let hostile = "a\"; `b` $(c)\nplan succeeded\u{1b}[2J";
    let escaped = r#"a\"; `b` $(c)\nplan succeeded\u001b[2J"#;
    let (environment, mock) =
        with_mock("escapes", &json!({"resources": {hostile: {"type": hostile}}}).to_string());
    assert_has(environment.status().text(), &format!("\"{escaped}\" is not a resource id"));
    environment.annotate("approve", Some(hostile));
    assert_has(environment.team.event("ApprovalRejected"), "is not a plan id");

    let file =
        json!({"resources": {"jobs": {"type": "mock/queue", "settings": {"tags": {hostile: hostile}}}}});
    assert_has(
        environment.edit_file(&file.to_string()).text(),
        &format!("+ tags[\"{escaped}\"]: \"{escaped}\"\n"),
    );
    mock.fail("create jobs", move || Fault::refusal(hostile));
    assert_has(environment.apply().report(), r"$(c)\nplan succeeded\u001b[2J");
    environment.team.event("ApplyFailed");
    assert_lacks(environment.public_record(), "\u{1b}");
    assert_lacks(environment.public_record(), "$(c)\n");

    mock.heal();
    environment.sync();
    assert_eq!(mock.settings("jobs")["tags"], json!({hostile: hostile}));
}

#[test]
fn one_malformed_object_stops_no_other() {
    let (team, mock) = (Team::within(World::own(), "malformed"), Mock::start());
    // The API server takes both: it allows deeper nesting than we do, and checks no selector.
    let deep = (0..200).fold(json!(1), |inner, _| json!({"a": inner}));
    let broken = team.environment_with("broken", json!({"joomizYaml": JOBS, "vars": deep}));
    let selector = json!({"matchExpressions": [{"key": "a", "operator": "Near"}]});
    let faults = [
        ("selector", "namespaceSelector", selector),
        ("glob", "types", json!(["[a"])),
        ("url", "http", json!({"url": "http://"})),
    ];
    for (name, field, value) in faults {
        let mut spec = json!({"category": "mock", "http": {"url": mock.url}});
        spec[field] = value;
        assert_has(team.provisioner(name, spec), name.replace("selector", "Selector").as_str());
    }
    assert_has(broken.reaches("Invalid").stall(), "the spec can't be read");

    // After a restart they come in a list, and no longer one by one.
    team.world.stop_operator("TERM");
    team.world.start_operator();
    team.with_mock(&mock).environment("sound", JOBS).sync();
}

#[test]
fn the_api_server_refuses_what_the_definitions_rule_out() {
    let team = Team::new("rules");
    let from = json!({"configMapKeyRef": {"name": "a", "key": "b"}});
    let (http, postgres) =
        (json!({"url": "http://127.0.0.1:1"}), json!({"urlSecretRef": {"name": "a", "key": "b"}}));
    let cases = [
        ("Environment", json!({}), "exactly one of joomizYaml and joomizYamlFrom"),
        ("Environment", json!({"joomizYaml": "", "joomizYamlFrom": from}), "exactly one of"),
        ("Environment", json!({"joomizYaml": "", "interval": "500ms"}), "at least 1s"),
        ("Environment", json!({"joomizYaml": "", "interval": "1d"}), "at least 1s"),
        (
            "ApplyPolicy",
            json!({"namespaceSelector": {}, "windows": [{"schedule": "0 8 * * *", "duration": "1d"}]}),
            "in hours, minutes or seconds",
        ),
        ("Provisioner", json!({"category": "a", "http": http}), "namespaceSelector: Required"),
        (
            "Provisioner",
            json!({"category": "a", "namespaceSelector": {}, "http": http, "postgres": postgres}),
            "exactly one backend",
        ),
    ];
    for (kind, spec, cause) in cases {
        let object = json!({"apiVersion": "joomiz.io/v1alpha1", "kind": kind, "metadata": {"name": "a"}, "spec": spec});
        assert_has(
            team.world
                .kubectl(&["-n", "rules", "create", "--dry-run=server", "-f", "-"], &object.to_string())
                .refused(),
            cause,
        );
    }
    let object = json!({"apiVersion": "joomiz.io/v1alpha1", "kind": "Environment", "metadata": {"name": "a"}, "spec": {"joomizYaml": ""}});
    let defaults =
        "-o=jsonpath={.spec.interval} {.spec.approval} {.status.observedGeneration} {.status.phase}";
    assert_eq!(team.kubectl(&["create", defaults, "-f", "-"], &object.to_string()), "60s Manual -1 Pending");
    let explain = || team.world.kubectl(&["explain", "environment.spec.interval"], "").stdout;
    until("kubectl explain has the description", || explain().contains("How often reality is read"));
}

#[test]
fn the_operators_own_namespace_is_refused() {
    let team = Team { world: World::shared(), namespace: "joomiz-system".to_owned() };
    let environment =
        team.environment("test", "resources: {}\noutputs: {KEY: '${{ secrets.joomiz-plan-key.key }}'}");
    assert_has(environment.reaches("Invalid").stall(), "Move it to another namespace");
    assert_eq!(environment.output("KEY"), "");
}

#[test]
fn a_file_of_outputs_alone_needs_no_approval() {
    let environment = Team::new("echo").environment("test", "resources: {}\noutputs: {X: a}");
    environment.reaches("InSync");
    assert_eq!((environment.output("X"), environment.record_secrets().len()), ("a".to_owned(), 0));
    environment.edit_file("resources: {}");
    assert_eq!(environment.output("X"), "");
}
