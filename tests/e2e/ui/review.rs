//! Approving only what was shown.

use super::*;

#[test]
fn the_fleet_is_filtered_and_like_plans_are_approved_together() {
    let mock = Mock::start();
    let team = Team::new("ui-fleet").with_mock(&mock);
    let approver = team.user("approver", &["joomiz-approver"]);
    let alike = ["asia", "europe", "us"].map(|name| team.environment(name, &jobs("size: 1")));
    let odd = team.environment("odd", &jobs("size: 2"));
    team.environment("broken", "resources: 5").reaches("Invalid");
    team.environment_with("asleep", json!({"joomizYaml": "resources: {}", "suspend": true}));
    let ui = approver.ui(&[]);
    let browser = Browser::at(&ui, "/");
    browser.shows("header", "namespace ui-fleet");
    browser.shows("#waiting li", "3 Environments with the same plan");
    browser.shows(".tiles", "6 All 4 ● Plan waits 0 ▲ Drifted 1 ✕ Failing 0 ○ On hold 1 ○ Stale");
    assert_has(&browser.texts("#environments li")[4], "broken");
    browser.look_over("fleet");

    browser.press("/eur");
    browser.has("#environments li", 1);
    assert_eq!(browser.place(), "/?q=eur");
    browser.open(&format!("{}/?state=failing", ui.origin));
    browser.has("#environments li", 1);
    browser.shows("#environments li", "Invalid");

    browser.click(".brand");
    browser.click("#waiting a.name[href^='/groups/']");
    browser.shows("#decision", "Approve 3 plans");
    browser.look_over("group");
    alike[2].edit_file(&jobs("size: 3"));
    browser.shows("#news", "These plans have changed");
    browser.has("#decision button:disabled", 1);
    browser.click("#news a");
    browser.shows("#decision", "Approve 2 plans");
    browser.click("#decision button");
    for environment in &alike[..2] {
        assert_eq!(environment.reaches("InSync")["approval"]["approvers"][0]["name"], *approver.name);
    }
    browser.has("#waiting li", 2);
    assert_eq!([&alike[2], &odd].map(approval_of), [json!(null), json!(null)]);
}

#[test]
fn a_plan_that_changes_under_its_reviewer_is_not_approved() {
    let (environment, mock) = with_mock("ui-changes", &jobs("size: 1"));
    environment.sync();
    let shown = environment.edit_file(&jobs("size: 2")).plan_id();
    let ui = environment.team.user("approver", &["joomiz-approver"]).ui(&[]);
    let browser = Browser::at(&ui, &view(&environment, "plan"));
    browser.shows("#decision", &shown);
    browser.shows("#plan tbody tr", "size 1 2");

    let present = environment.edit_file(&jobs("size: 3")).plan_id();
    browser.shows("#news", "This plan has changed since you opened it");
    browser.shows("#plan tbody tr", "size 1 2");
    browser.has("#approve button:disabled", 1);
    assert_lacks(browser.run("return document.body.innerHTML", json!([])).to_string(), &present);
    browser.look_over("changed");
    assert_has(
        act(&browser, &environment, json!({"action": "approve", "id": shown})),
        "is no longer the plan",
    );
    assert_eq!(mock.settings("jobs")["size"], 1);

    browser.click("#news a");
    browser.shows("#plan tbody tr", "size 1 3");
    let second_click = "return document.querySelector('button.primary').dispatchEvent(new MouseEvent('click', {bubbles: true, cancelable: true, detail: 2}))";
    assert_eq!(browser.run(second_click, json!([])), false, "a double click must approve nothing");
    until("the keyboard reaches the button", || {
        browser.press(TAB);
        browser.texts("button:focus") == ["Approve"]
    });
    browser.press(ENTER);
    browser.shows("#apply", "Succeeded");
    assert_eq!((approval_of(&environment), mock.settings("jobs")["size"].take()), (json!(present), json!(3)));
}

#[test]
fn a_destructive_plan_asks_for_the_name_and_its_apply_can_be_followed_and_cancelled() {
    let file = |region: &str, size: u32| {
        format!(
            "resources:
  db: {{type: mock/queue, settings: {{region: {region}}}}}
  app: {{type: mock/queue, settings: {{size: {size}, note: '${{{{ resources.db.outputs.password }}}}'}}}}
outputs: {{KEY: '${{{{ resources.db.outputs.password }}}}'}}"
        )
    };
    let (environment, mock) = with_mock("ui-destroys", &file("eu", 1));
    environment.sync();
    let rule =
        json!({"name": "careful", "when": "plan.destructive", "then": "Warn", "message": "Tell the team."});
    environment.team.policy(json!({"rules": [rule]}));
    environment.edit_file(&file("us", 2));
    let id = environment.wait(|it| it.diff().contains("Tell the team.")).plan_id();
    let ui = environment.team.user("approver", &["joomiz-approver"]).ui(&[]);
    let browser = Browser::at(&ui, &view(&environment, "plan"));
    browser.shows("#notices", "destroys");
    browser.shows("#notices", "Tell the team.");
    browser.shows("#change-db", "replace");
    browser.shows(".outputs", "KEY may change");
    browser.look_over("plan");
    browser.click("#tools a[href$='form=text']");
    browser.shows("#plan pre", "Would replace 'db'");

    browser.type_into("input[name=typed]", &format!("tes{ENTER}"));
    browser.has("input[name=typed]:invalid", 1);
    assert_has(
        act(&browser, &environment, json!({"action": "approve", "id": id})),
        "type that Environment's name",
    );
    assert_ne!(approval_of(&environment), id);
    mock.fail("delete db", || Fault::Hang);
    browser.type_into("input[name=typed]", &format!("t{ENTER}"));
    mock.receives("delete db");
    browser.shows("#apply", "Running");
    browser.look_over("applying");
    switch_to(&browser, "graph");
    browser.shows("#node-db", "running");
    browser.shows("#node-app", "waits, uses db");

    switch_to(&browser, "plan");
    browser.click("#cancel button");
    browser.shows("#toast", "✓");
    until("the cancel is written", || {
        environment.team.world.get(&environment.path()).unwrap().to_string().contains("joomiz.io/cancel")
    });
    mock.heal();
    browser.shows("#apply", "Stopped: Cancelled");
    assert_eq!(mock.settings("app")["size"], 1);
}
