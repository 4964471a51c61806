//! `joomiz ui` in a real browser.

mod access;
mod review;
mod views;

use serde_json::json;

use crate::support::*;

/// As WebDriver writes them.
const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";

fn jobs(settings: &str) -> String {
    format!("resources:\n  jobs: {{type: mock/queue, settings: {{{settings}}}}}\n")
}

/// Its path.
fn view(environment: &Environment, tab: &str) -> String {
    format!("/environments/{}/{}/{tab}", environment.team.namespace, environment.name)
}

fn switch_to(browser: &Browser, tab: &str) {
    browser.click(&format!(".tabs a[href$='/{tab}']"));
    browser.has(&format!(".tabs a[href$='/{tab}'][aria-current]"), 1);
}

fn approval_of(environment: &Environment) -> serde_json::Value {
    let mut object = environment.team.world.get(&environment.path()).unwrap();
    object["metadata"]["annotations"]["joomiz.io/approve"].take()
}

/// Sends what no form on the page would, and returns the message.
fn act(browser: &Browser, environment: &Environment, mut action: serde_json::Value) -> String {
    action["namespace"] = json!(environment.team.namespace);
    action["name"] = json!(environment.name);
    let script = "const headers = {authorization: `Bearer ${localStorage.session}`, 'content-type': 'application/json'};
        return fetch('/api/action', {method: 'POST', headers, body: JSON.stringify(arguments[0])}).then(it => it.json())";
    let outcome = browser.run(script, json!([action]));
    assert_eq!(outcome["isDone"], false, "{outcome}");
    outcome["message"].as_str().unwrap().to_owned()
}
