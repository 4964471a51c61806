//! Who may put which name to an approval.

use super::*;

fn four_eyes() -> Value {
    json!({"rules": [{"name": "four-eyes", "when": "plan.destructive", "then": "RequireApprovers", "approvers": 2}]})
}

#[test]
fn each_approver_adds_only_their_own_name_and_a_quorum_takes_two() {
    let (environment, mock) = with_mock("quorum", &jobs("size: 1"));
    let team = &environment.team;
    let [alice, bob] = ["alice", "bob"].map(|name| team.user(name, &["joomiz-approver"]));
    let editor = team.user("editor", &["joomiz-edit"]);
    team.policy(four_eyes());
    await_admission(team, true);

    let ready = environment.status().condition("Ready").clone();
    alice.shell(text(&ready["message"]).split_once("run: ").unwrap().1).ok();
    let first = environment.reaches("InSync");
    assert_eq!(first["approval"]["approvers"], json!([{"name": alice.name, "verified": true}]));

    let status = environment.edit_file("resources: {}");
    assert_has(status.text(), "Warning: the rule four-eyes of the ApplyPolicy quorum asks for 2 approvers");
    let plan = status.plan_id();
    let [approve, as_alice, as_both] = [
        format!("approve={plan}"),
        format!("approved-by={plan}:{}", alice.name),
        format!("approved-by={plan}:{},{}", alice.name, bob.name),
    ];
    assert_has(alice.annotate(&[&as_alice]).refused(), "for the id in joomiz.io/approve");
    assert_has(alice.annotate(&[&approve, &as_both]).refused(), "only your own user");
    assert_has(bob.annotate(&[&approve, &as_alice]).refused(), "only your own user");

    // The name that is left from the first plan doesn't count for this one.
    bob.annotate(&[&approve]).ok();
    assert_has(
        text(&barrier(&environment, "AwaitingApprovers")["waitingFor"]),
        "without a name doesn't count",
    );
    for _ in 0..2 {
        let waits = alice.joomiz(&["apply", "test", "--plan", &plan], "");
        assert_eq!(waits.code, Some(1));
        assert_has(waits.stdout, &format!("So far: {}.", alice.name));
    }
    assert_has(
        editor.annotate(&[&format!("{as_alice},{}", editor.name)]).refused(),
        "needs the verb approve",
    );
    assert_has(alice.annotate(&[&as_both]).refused(), "only your own user");
    assert_has(bob.annotate(&[&format!("approved-by={plan}:{}", bob.name)]).refused(), "keep the names");
    assert_eq!(mock.changes(), ["create jobs"]);

    bob.joomiz(&["apply", "test"], "yes\n").ok();
    assert_eq!(mock.changes(), ["delete jobs"]);
    let names = |entry: &Value| {
        Vec::from_iter(entry["approvers"].as_array().unwrap().iter().map(|it| it["name"].clone()))
    };
    assert_eq!(names(&editor.json(&["history", "test"])[0]), [json!(alice.name), json!(bob.name)]);

    // A backup holds the names, and whoever restores it is somebody else.
    let backup = team.kubectl(&["get", "environment/test", "-o", "yaml"], "");
    environment.delete();
    team.kubectl(&["create", "-f", "-"], &backup);
    editor.annotate(&["approve-", "approved-by-"]).ok();
}

#[test]
fn without_the_admission_policy_names_are_unverified_and_the_history_keeps_to_its_size() {
    let world = World::own_with(&["--history-size=4Ki"]);
    let mock = Mock::start();
    let team = Team::within(world.clone(), "unguarded").with_mock(&mock);
    let admin = team.as_admin();
    world.install(&["--set", "approvalPolicy.enabled=false"]).ok();
    await_admission(&team, false);
    let environment = team.environment("test", &jobs("size: 1"));
    for size in 2..6 {
        environment.edit_file(&jobs(&format!("size: {size}")));
        admin.joomiz(&["apply", "test"], "yes\n").ok();
    }
    assert_has(admin.joomiz(&["history", "test"], "").ok(), "admin (unverified)");

    team.policy(four_eyes());
    let plan = environment.edit_file("resources: {}").plan_id();
    admin.annotate(&[&format!("approve={plan}"), &format!("approved-by={plan}:alice,bob")]).ok();
    environment
        .wait(|status| status["approval"]["approvers"][1] == json!({"name": "bob", "verified": false}));
    team.policy(json!({"freeze": {"reason": "audit"}}));
    admin.joomiz(&["override", "test", "--reason", "forged"], "").ok();
    environment.wait(|status| {
        status["waitingFor"].as_str().is_some_and(|it| it.contains("The override doesn't count"))
    });
    admin.annotate(&["override-"]).ok();
    team.policy(four_eyes());
    barrier(&environment, "AwaitingApprovers");

    world.install(&[]).ok();
    await_admission(&team, true);
    world.stop_operator("TERM");
    world.start_operator();
    assert_has(text(&environment.refresh()["waitingFor"]), "alice (unverified), bob (unverified)");
    assert_eq!(mock.count("delete jobs"), 0);
    let kept = || team.kubectl(&["get", "historyentries", "-o", "name"], "").lines().count();
    until("the oldest entries are gone", || kept() == 2);

    world.stop_operator("TERM");
    let _operator = world.spawn_operator("forgetful", &["--history-age=1s"]);
    until("all entries have expired", || kept() == 0);
}
