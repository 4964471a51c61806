//! What is allowed when.

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::approval::CHAIN;

fn freeze() -> Value {
    json!({"freeze": {"reason": "year end"}})
}

#[test]
fn a_freeze_pauses_an_apply_and_only_an_overrider_passes_it() {
    let (environment, mock) = with_mock("frozen", CHAIN);
    let team = &environment.team;
    let owner = team.user("owner", &["admin"]);
    let responder = team.user("responder", &["joomiz-overrider"]);
    await_admission(team, true);
    mock.fail("create first", || Fault::Hang);
    let plan = environment.begin_apply();
    mock.receives("create first");
    team.policy(freeze());
    mock.heal();
    let paused = barrier(&environment, "Frozen");
    assert_has(text(&paused.condition("Ready")["message"]), "freezes all applies: year end. Apply a-");
    assert_has(team.event("ApplyPaused"), "year end");
    assert_eq!(mock.changes(), ["create first"]);

    assert_has(
        owner.joomiz(&["override", "test", "--reason", "please"], "").refused(),
        "needs the verb override",
    );
    assert_has(owner.kubectl(&["delete", "applypolicy", "frozen"], "").refused(), "Forbidden");
    let signed = |user: &User| format!("override={plan}:{}", user.name);
    assert_has(responder.annotate(&[&signed(&responder)]).refused(), "needs joomiz.io/override-reason");
    assert_has(responder.annotate(&[&signed(&owner), "override-reason=x"]).refused(), "your own user");
    responder.joomiz(&["override", "test", "--reason", "the shop is down"], "").ok();
    environment.reaches("InSync");
    assert_has(owner.annotate(&["override-reason=something else"]).refused(), "needs the verb override");
    assert_eq!(
        owner.json(&["history", "test"])[0]["override"],
        json!({"by": responder.name, "reason": "the shop is down"})
    );

    // Drift is still found, and the override was for one plan.
    environment.edit(json!({"approval": "SelfHeal"}));
    mock.changes();
    mock.change_by_hand("first", |settings| settings["retention"] = json!(1));
    environment.edit_file(&CHAIN.replace("{type: mock/queue}", "{type: mock/queue, settings: {size: 2}}"));
    let status = barrier(&environment, "Frozen");
    assert_eq!(status["phase"], "Drifted");
    assert_has(responder.joomiz(&["apply", "test"], "yes\n").refused(), "needs the verb approve");
    assert_has(owner.joomiz(&["apply", "test"], "yes\n").stdout, "Your approval is recorded, and waits");
    assert_eq!(mock.changes(), [""; 0]);
    team.policy(json!({}));
    environment.wait(|after| {
        after["lastApply"]["plan"] == status["plan"]["id"] && after["lastApply"]["result"] == "Succeeded"
    });
}

#[test]
fn a_paused_apply_ends_with_a_new_rule_against_it_or_with_its_environment() {
    let mock = Mock::start();
    let team = Team::new("paused").with_mock(&mock);
    let environments = ["denied", "deleted"].map(|name| team.environment(name, CHAIN));
    mock.fail("create first", || Fault::Hang);
    for environment in &environments {
        environment.begin_apply();
        mock.receives("create first");
    }
    team.policy(freeze());
    mock.heal();
    let [denied, deleted] = environments;
    barrier(&denied, "Frozen");
    barrier(&deleted, "Frozen");

    deleted.delete();
    until("the history has the end", || {
        team.as_admin().json(&["history", "deleted"])[0]["stopped"] == "Orphaned"
    });
    team.policy(json!({"rules": [{"name": "one", "when": "length(plan.changes) > 1", "then": "Deny"}]}));
    denied.wait(|status| {
        status["lastApply"]["stopped"] == "Denied" && status["lastApply"]["result"] == "Failed"
    });
    assert!(!mock.changes().contains(&"create second".to_owned()));
}

#[test]
fn outside_a_window_an_approval_waits_and_no_label_gets_round_the_policy() {
    let (environment, mock) = with_mock("windowed", &jobs("size: 1"));
    let team = &environment.team;
    environment.sync();
    team.kubectl(&["label", "environment/test", "tier=gold"], "");
    let opens = Timestamp::now() + SignedDuration::from_hours(3);
    let hour = opens.strftime("%H");
    let selector = json!({"matchLabels": {"tier": "gold"}});
    team.policy(json!({"environmentSelector": selector, "windows": [{"schedule": format!("0 {hour} * * *"), "duration": "1h"}], "minInterval": "2h"}));
    let status = environment.wait(|status| status["policy"]["names"] == json!(["windowed"]));
    assert_eq!(status["policy"]["minIntervalSeconds"], 7200);

    environment.delete();
    environment.vanishes();
    let environment = team.environment("test", &jobs("size: 2"));
    let status = environment.approve(&environment.status().plan_id());
    let until = opens.strftime("%Y-%m-%dT%H:00:00Z").to_string();
    assert_eq!(
        (&status["approval"]["result"], &status["policy"]["until"]),
        (&json!("Waiting"), &json!(until))
    );
    assert_has(text(&status["approval"]["message"]), &until);
    assert_eq!(mock.changes(), ["create jobs"]);

    let faulty = team.policy(json!({"environmentSelector": selector, "windows": [{"schedule": "0 8 * * *", "duration": "24h", "timeZone": "Berlin"}]}));
    assert_has(faulty, "A window never opens, since there is no time zone");
    environment.wait(|status| {
        status["policy"]["barrier"] == "AwaitingWindow" && status["policy"]["until"].is_null()
    });
    team.policy(
        json!({"environmentSelector": selector, "windows": [{"schedule": "* * * * *", "duration": "5m"}]}),
    );
    environment.reaches("InSync");
    assert_eq!(mock.changes(), ["update jobs"]);
}

#[test]
fn rules_judge_plans_previews_and_values_that_only_the_apply_knows() {
    let (environment, mock) = with_mock("ruled", &jobs("size: 9"));
    let team = &environment.team;
    let any = |test: &str| format!("anytrue([for c in plan.changes : {test}])");
    team.policy(json!({"approvalModes": ["Manual"], "rules": [
        {"name": "small", "when": any("try(c.after.size, 0) > 5"), "then": "Deny", "message": "Ask for less."},
        {"name": "no-links", "when": any(r#"try(startswith(c.after.note, "queue:"), false)"#), "then": "Deny"},
        {"name": "new", "when": any(r#"c.action == "create" && c.before == null && c.type == "mock/queue""#), "then": "Warn"},
    ]}));
    let status = environment.approve(&barrier(&environment, "Denied").plan_id());
    assert_eq!(status["approval"]["result"], "Waiting");
    assert_has(
        status.diff(),
        "Warning: the rule small of the ApplyPolicy ruled denies this plan: Ask for less.",
    );
    assert_has(status.text(), "Warning: the rule new of the ApplyPolicy ruled has matched");
    assert_has(team.event("PlanDenied"), "Ask for less.");
    assert_has(team.joomiz(&["apply", "test"], "yes\n").refused(), "Ask for less.");
    team.put_secret("app", json!({"size": "9"}));
    assert_has(environment.edit_file(&jobs(r#"size: "${{ secrets.app.size }}""#)).text(), "denies this plan");
    let preview = team.joomiz(&["plan", "test", "-f", "-", "-o", "markdown", "--strict"], &jobs("size: 6"));
    assert_has(&preview.stdout, "> **Denied:** the rule `small` of the policy `ruled`.");
    assert_has(preview.refused(), "denies this plan");

    let status = environment.edit(json!({"joomizYaml": CHAIN, "approval": "Auto"}));
    assert_has(
        text(&status["autoApproval"]["message"]),
        "the ApplyPolicy ruled doesn't allow the approval mode Auto",
    );
    assert_has(status.text(), "Note: the rule no-links of the ApplyPolicy ruled depends on unknown values");
    assert_eq!(mock.changes(), [""; 0]);
    let status = environment.apply();
    assert_has(
        status.report(),
        "with the values that are known by now, the rule no-links of the ApplyPolicy ruled denies",
    );
    assert_eq!(mock.changes(), ["create first"]);
    barrier(&environment, "Denied");
}

#[test]
fn a_hold_on_everything_runs_out_and_then_waits_for_a_person() {
    let (environment, mock) = with_mock("lapsing", &jobs("size: 1"));
    let team = &environment.team;
    environment.edit(json!({"approval": "Auto"}));
    environment.reaches("InSync");
    let hold = |duration| {
        team.joomiz(&["hold", "test", "--all", "--reason", "incident 7", "--for", duration], "").ok()
    };
    assert_has(hold("4h"), "on hold in test: everything");
    mock.change_by_hand("jobs", |settings| settings["size"] = json!(7));
    let status = environment.refresh();
    assert_eq!((&status["phase"], &status["plan"]["held"]), (&json!("Drifted"), &json!(["jobs"])));
    assert_has(status.text(), "Note: everything is on hold until 20");
    assert_has(status.text(), ": incident 7");
    assert_has(team.joomiz(&["release", "test", "jobs"], "").refused(), "everything is on hold");

    hold("2s");
    let status = environment.wait(|status| status["plan"]["id"].is_string());
    assert_has(text(&status["autoApproval"]["message"]), "the hold on jobs has run out");
    assert_eq!(mock.changes(), ["create jobs"]);
    team.joomiz(&["release", "test", "--all"], "").ok();
    environment.reaches("InSync");
}
