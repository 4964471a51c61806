//! Approving in the pull request.

use super::*;
use crate::approval::CHAIN;

fn pipeline(team: &Team) -> User {
    let pipeline = team.user("pipeline", &[]);
    team.kubectl(&["apply", "-f", "-"], &example("preview/role.yaml"));
    team.kubectl(
        &["create", "rolebinding", "pipeline", "--role=previewer", &format!("--user={}", pipeline.name)],
        "",
    );
    until("the role is in force", || {
        pipeline.kubectl(&["auth", "can-i", "create", "previews"], "").code == Some(0)
    });
    pipeline
}

#[track_caller]
fn preview(user: &User, name: &str, file: &str) -> String {
    let answer: Value =
        serde_json::from_str(&user.joomiz(&["plan", name, "-f", "-", "-o", "json"], file).ok()).unwrap();
    text(&answer["approval"]["id"]).to_owned()
}

fn merge(team: &Team, id: &str, file: &str) -> Environment {
    team.kubectl(
        &["apply", "-f", "-"],
        &manifest("test", json!({"annotations": {"joomiz.io/approve": id}}), file),
    );
    team.existing("test")
}

#[test]
fn the_previewed_plan_is_applied_once_also_in_a_new_environment() {
    let mock = Mock::start();
    let team = Team::new("merged").with_mock(&mock);
    let pipeline = pipeline(&team);
    team.put_secret("app", json!({"key": SECRET}));
    // The Preview isn't given the Secret, so that is an unknown value too.
    let file =
        format!("{CHAIN}  third: {{type: mock/queue, settings: {{note: \"${{{{ secrets.app.key }}}}\"}}}}\n");
    let id = preview(&pipeline, "test", &file);
    assert_eq!(preview(&pipeline, "test", &format!("# with the annotation\n{file}")), id);
    assert_has(
        pipeline.joomiz(&["plan", "test", "-f", "-", "-o", "markdown"], &file).ok(),
        &format!("joomiz.io/approve: {id}"),
    );
    assert_has(pipeline.kubectl(&["get", "secrets", "-n", "joomiz-system"], "").refused(), "Forbidden");
    assert_has(
        pipeline.kubectl(&["create", "-f", "-"], &manifest("test", json!({}), &file)).refused(),
        "Forbidden",
    );

    let other = team.environment("other", &file);
    assert_has(text(&other.approve(&id)["approval"]["message"]), "is not from a Preview of this Environment");
    let environment = merge(&team, &id, &file);
    let status = environment.reaches("InSync");
    assert_eq!(
        (&status["approval"]["preview"], &status["approval"]["plan"]),
        (&json!(id), &status["lastApply"]["plan"])
    );
    assert_eq!(mock.changes().len(), 3);

    // The same manifest, after a destroy, would have the same plan.
    environment.edit(json!({"deletionPolicy": "Destroy"}));
    environment.delete();
    environment.vanishes();
    mock.changes();
    assert_eq!(merge(&team, &id, &file).status()["approval"]["result"], "Rejected");
    assert_ne!(preview(&pipeline, "test", &file), id);
    assert_eq!(mock.changes(), [""; 0]);
}

#[test]
fn approvers_join_a_merged_approval_and_a_later_sync_changes_nothing() {
    let team = Team::new("merged-quorum").with_mock(&Mock::start());
    team.policy(
        json!({"rules": [{"name": "two", "when": "true", "then": "RequireApprovers", "approvers": 2}]}),
    );
    let [first, second] = ["first", "second"].map(|name| team.user(name, &["joomiz-approver"]));
    await_admission(&team, true);
    let id = preview(&team.as_admin(), "test", CHAIN);
    let environment = merge(&team, &id, CHAIN);
    barrier(&environment, "AwaitingApprovers");
    assert_has(first.joomiz(&["apply", "test", "--plan", &id], "").stdout, &first.name);
    second.joomiz(&["apply", "test"], "yes\n").ok();
    let approval = merge(&team, &id, CHAIN).refresh()["approval"].clone();
    assert_eq!((text(&approval["result"]), text(&approval["value"])), ("Accepted", &*id));
    assert_has(
        first.joomiz(&["history", "test", "--apply", &id], "").ok(),
        &format!("{}, {}", first.name, second.name),
    );
}

#[test]
fn it_waits_for_its_file_and_is_rejected_if_the_plan_differs_or_it_is_old() {
    let (environment, mock) = with_mock("reviewed", &jobs("size: 1"));
    let team = &environment.team;
    let admin = team.as_admin();
    environment.sync();
    mock.changes();

    let id = preview(&admin, "test", &jobs("size: 2"));
    assert_has(text(&environment.approve(&id)["approval"]["message"]), "waits for the file");
    assert_eq!(environment.edit_file(&jobs("size: 3"))["approval"]["result"], "Waiting");
    mock.fail("read", || Fault::Reply(503, String::new()));
    assert_has(text(&environment.edit_file(&jobs("size: 2"))["approval"]["message"]), "valid and complete");
    mock.heal();
    environment.refresh();
    environment.reaches("InSync");
    assert_eq!(mock.changes(), ["update jobs"]);

    let id = preview(&admin, "test", &jobs("size: 4"));
    mock.change_by_hand("jobs", |settings| settings["size"] = json!(9));
    let status = merge(team, &id, &jobs("size: 4")).status();
    assert_eq!(status["approval"]["result"], "Rejected");
    assert_has(text(&status["approval"]["message"]), "jobs has size, which is now 9, and not 2");
    mock.change_by_hand("jobs", |settings| settings["size"] = json!(2));
    assert_eq!(environment.refresh()["approval"]["result"], "Rejected");

    let id = preview(&admin, "test", &jobs("size: 5"));
    let aged = json!({"metadata": {"annotations": {"joomiz.io/expires": "2020-01-01T00:00:00Z"}}});
    team.world.patch(&format!("/api/v1/namespaces/joomiz-system/secrets/previewed-{id}"), &aged);
    assert_has(text(&merge(team, &id, &jobs("size: 5")).status()["approval"]["message"]), "has expired");
    assert_eq!(mock.changes(), [""; 0]);

    admin.joomiz(&["apply", "test", "--plan", &preview(&admin, "test", &jobs("size: 5"))], "").ok();
    assert_eq!(mock.changes(), ["update jobs"]);
}
