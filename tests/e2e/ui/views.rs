//! Drift, the history, the graph, and users' text in all of them.

use super::*;

#[test]
fn drift_is_held_copied_accepted_and_found_in_the_history() {
    let (environment, mock) = with_mock("ui-drift", &jobs("size: 1, note: filed"));
    let admin = environment.team.as_admin();
    admin.joomiz(&["apply", "test"], "yes\n").ok();
    mock.change_by_hand("jobs", |it| {
        *it = json!({"size": 5, "note": "by hand", "region": "eu", "retention": 7})
    });
    environment.refresh();
    let ui = admin.ui(&["-n", "ui-drift"]);
    let browser = Browser::at(&ui, &view(&environment, "drift"));
    browser.shows("#drifted-jobs", "changed by console");
    browser.shows("#drifted-jobs tbody tr", "size 1 5");
    assert_lacks(browser.shows("main", "note filed (real text)"), "by hand");
    browser.click("#real a");
    browser.shows("#drifted-jobs tbody tr", "note filed by hand");
    browser.click("#edit button");
    browser.shows("#edit output", "resources: jobs: settings: note: by hand size: 5");
    browser.look_over("drift");

    browser.type_into(".hold input[name=reason]", &format!("the pool is exhausted{ENTER}"));
    browser.shows("#holds", "the pool is exhausted");
    environment.wait(|it| it["plan"]["id"].is_null());
    browser.click("#holds button");
    environment.wait(|it| it["plan"]["id"].is_string());
    browser.has("#holds form", 0);

    mock.change_by_hand("jobs", |it| it["size"] = json!(6));
    environment.refresh();
    browser.shows("#news", "The drift has changed");
    browser.has("#accept button:disabled", 1);
    browser.click("#news a");
    browser.shows("#drifted-jobs tbody tr", "size 1 6");
    browser.click("#accept button");
    browser.shows("#resources", "No drift");
    assert_eq!(mock.settings("jobs")["size"], 6);

    switch_to(&browser, "history");
    browser.shows("#timeline li", "Accepted into the record");
    browser.shows("#timeline li:last-child", "Approved by admin");
    browser.click("#timeline li:last-child summary");
    browser.shows("#timeline li:last-child pre", "+ jobs (mock/queue)");
    browser.look_over("history");
}

#[test]
fn the_graph_folds_modules_and_shows_linked_environments() {
    let (git, mock) = (Git::start(), Mock::start());
    let module = git.repository("pair");
    module.commit(&[(
        "main.tf",
        r#"variable "url" {}
           resource "terraform_data" "first" { input = var.url }
           resource "terraform_data" "second" { input = terraform_data.first.output }"#,
    )]);
    let team = Team::new("ui-graph").with_mock(&mock);
    team.allow("pair", json!({"urls": [module.source]}));
    team.environment(
        "network",
        &(jobs("size: 1") + "outputs: {size: '${{ resources.jobs.settings.size }}'}"),
    )
    .sync();
    let file = json!({
        "environments": {"net": {"name": "network"}},
        "resources": {"jobs": {"type": "mock/queue", "settings": {"size": "${{ environments.net.outputs.size }}"}}},
        "modules": {"pair": {"source": module.source, "inputs": {"url": "${{ resources.jobs.outputs.url }}"}}},
    });
    let environment = team.environment("app", &file.to_string());
    let ui = team.user("viewer", &["joomiz-view"]).ui(&[]);
    let browser = Browser::at(&ui, &view(&environment, "plan"));
    browser.shows("[id='module-module.pair']", "terraform_data.second");
    browser.look_over("modules");
    switch_to(&browser, "graph");
    browser.shows("#node-jobs", "to create, uses ui-graph/network");
    environment.sync();
    browser.shows(".node.folded", "module.pair (folded, 2 resources): in sync, uses jobs");
    browser.click(".node.folded");
    assert_has(browser.shows(".node", "terraform_data.second ("), "module.pair.terraform_data.first");
    assert_has(browser.place(), "?open=module.pair");
    browser.look_over("graph");
    browser.click("#folds a");
    browser.has(".node", 3);
    browser.click(".node.linked");
    browser.shows("h1", "network");
    browser.shows(".node.linked", "ui-graph/app (Environment): In sync, uses jobs");
}

#[test]
fn hostile_text_stays_text_in_every_view() {
    const HOSTILE: &str = "</pre></title><img src=x onerror=alert(1)>'&amp;<script>alert(1)</script>";
    let text = format!("\"{HOSTILE}\u{202e}");
    let file = |size: u32| {
        let settings = json!({"size": size, "note": text, "tags": {&text: text}});
        json!({
            "resources": {"jobs": {"type": "mock/queue", "for-each": [text], "settings": settings}},
            "checks": {"odd": {"value": 1, "at-least": 2, "message": text}},
            "outputs": {"TEXT": text},
        })
        .to_string()
    };
    let (environment, mock) = with_mock("ui-hostile", &file(1));
    let team = &environment.team;
    let admin = team.as_admin();
    let rule = json!({"name": "odd", "when": "true", "then": "Warn", "message": text});
    team.policy(json!({"freeze": {"reason": text}, "rules": [rule]}));
    environment.wait(|it| it["policy"]["barrier"] == "Frozen");
    team.environment("invalid", &json!({&text: text}).to_string()).reaches("Invalid");
    let ui = admin.ui(&["-n", "ui-hostile"]);
    let browser = Browser::at(&ui, &view(&environment, "plan"));
    let stays_text = |selectors: &[&str]| {
        selectors.iter().for_each(|selector| _ = browser.shows(selector, HOSTILE));
        let script = "return [...document.querySelectorAll('main img, main script, [onerror]')].length";
        assert_eq!(browser.run(script, json!([])), 0);
        assert_lacks(browser.shows("main", ""), "\u{202e}");
        browser.look_over("hostile");
    };
    stays_text(&["#decision", "#notices", ".change summary", ".change th", ".change td"]);

    admin.joomiz(&["override", "test", "--reason", &text], "yes\n").ok();
    environment.apply();
    let id = mock.resources().remove(0);
    mock.change_by_hand(&id, |it| it["tags"] = json!({&text: format!("{text} by hand")}));
    environment.refresh();
    switch_to(&browser, "drift");
    browser.click("#real a");
    stays_text(&[".drifted h3", ".drifted td.after"]);
    browser.type_into(".hold input[name=reason]", &format!("{HOSTILE}{ENTER}"));
    stays_text(&["#holds"]);
    browser.click("#holds button");
    browser.has("#holds form", 0);
    switch_to(&browser, "graph");
    browser.click(".node.folded");
    stays_text(&[".node"]);

    mock.inject(move |name, _| name.starts_with("update").then(|| Fault::refusal(HOSTILE)));
    team.policy(json!({}));
    environment.edit_file(&file(2));
    environment.apply();
    switch_to(&browser, "plan");
    stays_text(&["#apply"]);
    switch_to(&browser, "history");
    stays_text(&["#timeline h3", "#timeline p"]);
    browser.click(".brand");
    stays_text(&["#environments"]);
    browser.type_into("#search", HOSTILE);
    browser.shows("#environments", "None matches");
    browser.look_over("hostile");
}
