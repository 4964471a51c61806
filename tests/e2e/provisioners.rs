//! Which Provisioner serves whom, with which credentials.

use serde_json::json;

use crate::support::*;

const JOBS: &str = "resources:\n  jobs: {type: chosen/queue}\n";

#[test]
fn exactly_one_admitted_provisioner_serves_a_type() {
    let (team, [one, two]) = (Team::new("choice"), [Mock::start(), Mock::start()]);
    let selector = json!({"matchExpressions": [{"key": "choice", "operator": "Exists"}]});
    team.provisioner(
        "one",
        json!({"category": "chosen", "http": {"url": one.url}, "namespaceSelector": selector}),
    );
    let environment = team.environment("test", JOBS);
    assert_has(environment.status().stall(), "the namespaceSelector of choice-one leaves it out");
    let label = |value| {
        team.world.patch("/api/v1/namespaces/choice", &json!({"metadata": {"labels": {"choice": value}}}))
    };
    label(Some("yes"));
    environment.reaches("ChangesPending");

    team.provisioner("two", json!({"category": "chosen", "http": {"url": two.url}, "types": ["top*"]}));
    assert_eq!(environment.refresh()["phase"], "ChangesPending");
    team.edit_provisioner("two", json!({"types": ["*"]}));
    assert_has(
        environment.reaches("Invalid").stall(),
        "several Provisioners serve chosen/queue: choice-one, choice-two",
    );
    environment.edit(json!({"provisioners": ["choice-one"]}));
    environment.sync();

    // A recorded resource stays with its own, and a new one picks its Provisioner.
    assert_eq!(environment.edit(json!({"provisioners": []}))["phase"], "InSync");
    let file = |first: &str, second: &str| {
        let queue = |name| json!({"type": "chosen/queue", "provisioner": name});
        json!({"resources": {"jobs": queue(first), "more": queue(second)}}).to_string()
    };
    assert_has(
        environment.edit_file(&file("choice-two", "choice-two")).stall(),
        "was made by Provisioner choice-one",
    );
    assert_has(
        environment.edit_file(&file("choice-one", "choice-tow")).stall(),
        r#"did you mean "choice-two"?"#,
    );
    environment.edit_file(&file("choice-one", "choice-two"));
    environment.sync();
    label(None);
    let status = environment.reaches("Invalid");
    assert_has(status.text(), "unchecked — its Provisioner choice-one no longer admits this namespace");
    assert_eq!((one.resources().len(), two.resources().len()), (1, 1));
}

#[test]
fn a_rotated_token_takes_effect_at_once_and_is_never_shown() {
    let (team, mock) = (Team::new("rotation"), Mock::start());
    let http = json!({"url": mock.url, "tokenSecretRef": {"name": "rotation", "key": "token"}});
    assert_has(
        team.provisioner("mock", json!({"category": "mock", "http": http})),
        "there is no Secret rotation",
    );
    team.world.put_secret("joomiz-system", "rotation", json!({"token": "first"}));
    team.provisioner_says("mock", "The backend answers");

    mock.fail("types", || Fault::refusal(&format!("bad token {SECRET}")));
    team.world.put_secret("joomiz-system", "rotation", json!({"token": SECRET}));
    team.provisioner_says("mock", "bad token (sensitive)");
    assert_eq!(mock.authorization(), format!("Bearer {SECRET}"));
}

#[test]
fn postgres_is_verified_as_its_url_says() {
    let (team, server, stranger) = (Team::new("tls"), Postgres::shared(), Postgres::own());
    let by_name = server.admin_url.replace("127.0.0.1", "localhost");
    let cases = [
        (format!("{}?sslmode=require", server.admin_url), None, "The backend answers"),
        (format!("{}?sslmode=verify-full", server.admin_url), Some(&server.ca), "The backend answers"),
        (format!("{}?sslmode=verify-full", server.admin_url), None, "invalid peer certificate"),
        (format!("{}?sslmode=require", server.admin_url), Some(&stranger.ca), "invalid peer certificate"),
        (format!("{by_name}?sslmode=verify-ca"), Some(&server.ca), "The backend answers"),
        (format!("{by_name}?sslmode=verify-full"), Some(&server.ca), "not valid for name"),
        (
            server.admin_url.replace("admin:", &format!("admin:{SECRET}")),
            None,
            "password authentication failed",
        ),
    ];
    for (number, (url, ca, expected)) in cases.into_iter().enumerate() {
        let name = format!("tls-{number}");
        team.world.put_secret("joomiz-system", &name, json!({"url": url, "ca": ca}));
        let postgres = json!({"urlSecretRef": {"name": name, "key": "url"}, "caSecretRef": ca.map(|_| json!({"name": name, "key": "ca"}))});
        assert_has(team.provisioner(&name, json!({"category": "tls", "postgres": postgres})), expected);
        team.world.delete(&format!("/apis/joomiz.io/v1alpha1/provisioners/tls-{name}"));
    }
}

#[test]
fn the_concurrency_limit_holds() {
    let file: String = (0..6).map(|n| format!("  q{n}: {{type: mock/queue}}\n")).collect();
    let (environment, mock) = with_mock("limited", &format!("resources:\n{file}"));
    // One of the three places is kept for reads.
    environment.team.edit_provisioner("mock", json!({"limits": {"concurrency": 3}}));
    let other = environment.team.environment("other", &format!("resources:\n{file}"));
    let running = || (0..6).map(|n| mock.count(&format!("create q{n}"))).sum::<usize>();
    mock.inject(|name, _| name.starts_with("create").then_some(Fault::Hang));
    environment.begin_apply();
    other.begin_apply();
    until("two creates run", || running() >= 2);
    // A round trip through the operator gives a third the time to show.
    environment.team.environment("empty", "resources: {}").reaches("InSync");
    assert_eq!(running(), 2);
    mock.heal();
    environment.reaches("InSync");
    other.reaches("InSync");
}

#[test]
fn a_running_apply_uses_a_rotated_credential() {
    let (mock, team) = (Mock::start(), Team::new("rotated-late"));
    let rotate =
        |token: &str| team.world.put_secret("joomiz-system", "rotated-late", json!({"token": token}));
    rotate("old");
    let http = json!({"url": mock.url, "tokenSecretRef": {"name": "rotated-late", "key": "token"}});
    team.provisioner("mock", json!({"category": "mock", "http": http}));
    let environment = team.environment("test", "resources: {db: {type: mock/queue}}");
    environment.sync();
    environment.edit_file("resources: {db: {type: mock/queue, settings: {region: us}}}");
    mock.fail("delete db", || Fault::Hang);
    environment.begin_apply();
    mock.receives("delete db");
    rotate("new");
    until("the Provisioner has the new token", || mock.authorization() == "Bearer new");
    mock.heal();
    environment.reaches("InSync");
    assert_eq!(mock.authorization_of("create db"), "Bearer new");
}
