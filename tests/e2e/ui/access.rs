//! Who gets in, what each role may do, and what the page says when it is out of touch.

use super::*;

#[test]
fn each_role_is_told_what_it_may_not_do() {
    let (environment, mock) = with_mock("ui-roles", &jobs("note: filed"));
    let first = environment.sync()["lastApply"]["plan"].clone();
    mock.change_by_hand("jobs", |it| it["note"] = json!("by hand"));
    let id = environment.refresh().plan_id();
    let team = &environment.team;
    let browser = Browser::start();

    let viewer = team.user("viewer", &["joomiz-view"]).ui(&[]);
    browser.enter(&viewer, &view(&environment, "drift?real=yes"));
    browser.shows("#accept", "You may not approve here");
    browser.shows("#real", "You may not read this namespace's Secrets");
    assert_lacks(browser.shows(".hold", "You may not edit this Environment"), "by hand");
    assert_lacks(browser.run("return document.body.innerHTML", json!([])).to_string(), "by hand");
    browser.has("button:enabled", 0);
    browser.look_over("viewer");
    switch_to(&browser, "history");
    browser.shows("#timeline", "Approved without a name");
    switch_to(&browser, "plan");
    browser.shows("#decision", "You may not approve here");
    browser.has("button:enabled", 0);
    assert_has(act(&browser, &environment, json!({"action": "refresh"})), "cannot patch");

    let editor = team.user("editor", &["joomiz-edit"]).ui(&[]);
    browser.enter(&editor, &view(&environment, "plan"));
    browser.shows("#decision", "The role joomiz-approver has that right");
    assert_eq!(browser.texts("button:enabled"), ["Read again"]);
    assert_has(act(&browser, &environment, json!({"action": "approve", "id": id})), "approve");
    assert_eq!(approval_of(&environment), first);

    let outsider = team.user("outsider", &[]).ui(&[]);
    browser.enter(&outsider, "/");
    browser.shows("#trouble", "Ask for the role joomiz-view");

    team.policy(
        json!({"rules": [{"name": "two", "when": "true", "then": "RequireApprovers", "approvers": 2}]}),
    );
    environment.wait(|it| it["plan"]["rules"].is_array());
    let approvers = ["first", "second"].map(|name| team.user(name, &["joomiz-approver"]).ui(&[]));
    browser.enter(&approvers[0], &view(&environment, "plan"));
    browser.click("button.primary");
    browser.shows("#decision", "You have approved this plan");
    browser.enter(&approvers[1], &view(&environment, "plan"));
    browser.shows("#withdraw", "ui-roles:first");
    assert_eq!(mock.settings("jobs")["note"], "by hand");
    browser.click("button.primary");
    browser.shows("#apply", "Succeeded");
    assert_eq!(mock.settings("jobs")["note"], "filed");
}

#[test]
fn only_a_browser_with_an_unused_address_gets_anything() {
    let user = Team::new("ui-door").user("viewer", &["joomiz-view"]);
    assert_has(user.joomiz(&["ui", "--listen", "0.0.0.0:0"], "").refused(), "only on loopback");
    let ui = user.ui(&[]);
    let token = ui.token();
    let post = |path: &str, headers: &[(&str, &str)], body: &str| {
        let headers = [headers, &[("content-type", "application/json")]].concat();
        http("POST", &format!("{}/api/{path}", ui.origin), &headers, body)
    };
    let asked = r#"{"url": "/"}"#;
    let strangers = [("origin", "http://127.0.0.1:1"), ("origin", "null"), ("host", "example.com")];
    for stranger in strangers {
        assert_eq!(post("session", &[stranger], &token).0, 403);
    }
    assert_eq!(post("session", &[], "").0, 401);
    let (_, session) = post("session", &[], &token);
    let login = ("authorization", &*format!("Bearer {session}"));
    assert_has(post("view", &[login], asked).1, "Joomiz");
    for path in ["view", "action"] {
        assert_eq!(post(path, &[], asked), (401, String::new()));
        assert_eq!(post(path, &[("authorization", &format!("Bearer {token}"))], asked).0, 401);
        strangers.iter().for_each(|it| assert_eq!(post(path, &[login, *it], asked), (403, String::new())));
    }

    let browser = Browser::start();
    browser.open(&format!("{}/#token={token}", ui.origin));
    browser.shows("#locked", "Each one works once");
    until("another address is printed", || ui.token() != token);
    browser.enter(&ui, "/");
    browser.shows("main", "There is no Environment in the namespace ui-door yet");
    assert_eq!(browser.place(), "/");
    let script =
        "return performance.getEntriesByType('resource').filter(it => !it.name.startsWith(origin)).length";
    assert_eq!(browser.run(script, json!([])), 0);
    drop(ui);
    browser.shows("#offline", "run it again");
}

#[test]
fn each_trouble_with_the_cluster_says_what_to_do() {
    let (world, mock) = (World::own(), Mock::start());
    let team = Team::within(world.clone(), "ui-trouble").with_mock(&mock);
    let browser = Browser::start();
    let admin = team.as_admin().ui(&[]);
    browser.enter(&admin, "/");
    browser.shows("main", "There is no Environment in this cluster yet");
    browser.look_over("empty");
    let environment = team.environment("test", &jobs("size: 1"));
    browser.shows("#waiting", "ui-trouble/test");

    let ui = team.user("approver", &["joomiz-approver"]).ui(&[]);
    browser.enter(&ui, &view(&environment, "plan"));
    browser.has("button.primary:enabled", 1);
    world.stop_operator("TERM");
    browser.shows("#trouble", "No operator is running");

    // The token of a service account ends with it.
    team.kubectl(&["delete", "serviceaccount,rolebinding", "--all"], "");
    browser.shows("#trouble", "Your login has expired");
    browser.has("button:enabled", 0);
    browser.look_over("expired");
    team.user("approver", &["joomiz-approver"]);
    browser.has("button.primary:enabled", 1);

    world.order_api_server("stop");
    browser.shows("#trouble", "The connection to the cluster is lost");
    browser.shows("#plan", "jobs");
    browser.has("button:enabled", 0);
    world.order_api_server("start");
    world.start_operator();
    browser.has("#trouble .notice", 0);
    browser.click("button.primary");
    browser.shows("#apply", "Succeeded");
}
