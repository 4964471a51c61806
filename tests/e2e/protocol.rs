//! Each kind of answer that an HTTP provisioner can give.

use serde_json::json;

use crate::support::*;

const JOBS: &str = "resources:\n  jobs: {type: mock/queue}\n";

#[test]
fn a_faulty_read_is_unchecked_and_never_absent() {
    let (environment, mock) = with_mock("faulty-reads", JOBS);
    environment.sync();
    let results = |results: serde_json::Value| json!({"results": results}).to_string();
    let cases = [
        (200, "<html>".to_owned(), "malformed: it is not JSON"),
        (200, results(json!([{"state": "gone"}])), "malformed"),
        (200, results(json!([{"state": "present", "externalId": "q"}])), "missing field `settings`"),
        (200, results(json!([])), "has 0 results for 1 resource"),
        (
            200,
            results(json!([{"state": "unreadable", "reason": "no\naccess\u{1b}[2J"}])),
            r"no\naccess\u001b[2J",
        ),
        (200, " ".repeat(33 << 20), "larger than 32 MiB"),
        (307, String::new(), "redirects are not followed"),
        (404, String::new(), "404 Not Found"),
        (429, String::new(), "429 Too Many Requests"),
    ];
    for (code, body, reason) in cases {
        mock.fail("read", move || Fault::Reply(code, body.clone()));
        let status = environment.refresh();
        assert_eq!(status["phase"], "Incomplete");
        assert_has(status["drift"]["resources"][0]["reason"].as_str().unwrap(), reason);
    }
    assert_eq!(mock.count("elsewhere"), 0);
    assert_lacks(environment.public_record(), "\u{1b}");
}

#[test]
fn passing_errors_are_retried_under_the_same_key() {
    let (environment, mock) = with_mock("retried", JOBS);
    let mut faults = vec![
        Fault::Reply(202, String::new()),
        Fault::ReplyAfter(503, String::new()),
        Fault::Reply(429, String::new()),
    ];
    mock.inject(move |name, _| if name == "create jobs" { faults.pop() } else { None });
    environment.sync();
    assert_eq!((mock.count("create jobs"), mock.changes()), (4, vec!["create jobs".to_owned()]));
}

#[test]
fn a_create_whose_answer_is_lost_is_found_by_its_key() {
    let (environment, mock) = with_mock("lost", JOBS);
    mock.fail("create jobs", || Fault::ReplyAfter(200, "cut of".to_owned()));
    let status = environment.apply();
    assert_eq!((&status["lastApply"]["result"], &status["phase"]), (&json!("Failed"), &json!("InSync")));
    assert_eq!(mock.resources(), ["jobs"]);
    assert_has(environment.output("jobs.password"), SECRET);
}

#[test]
fn work_that_never_ends_fails_at_the_apply_timeout() {
    let (environment, mock) = with_mock("endless", JOBS);
    environment.team.edit_provisioner("mock", json!({"limits": {"applyTimeout": "500ms"}}));
    mock.fail("create jobs", || Fault::Reply(202, String::new()));
    assert_has(environment.apply().stall(), "applyTimeout of 500ms");
}

#[test]
fn settings_are_checked_against_the_types_schema() {
    let (environment, _mock) = with_mock(
        "schema",
        "resources:\n  a: {type: mock/queue, settings: {size: 0}}\n  b: {type: mock/queue, settings: {rules: [{port: http}]}}\n",
    );
    let status = environment.reaches("Invalid");
    assert_has(status.text(), "line 2, column 42: the value is less than the minimum of 1");
    assert_has(status.text(), "line 3, column 51: expected a number, but this is text");
}

#[test]
fn a_half_made_object_is_not_taken_for_what_the_file_wants() {
    let (environment, mock) =
        with_mock("half-made", "resources: {jobs: {type: mock/queue, settings: {note: private}}}");
    mock.inject(|name, _| match name {
        "create jobs" => Some(Fault::ReplyAfter(403, String::new())),
        "read" => Some(Fault::Hang),
        _ => None,
    });
    environment.begin_apply();
    mock.receives("read");
    mock.change_by_hand("jobs", |settings| settings["note"] = json!("public"));
    mock.heal();
    assert_eq!(environment.reaches("Failed")["plan"]["summary"], "~1");
    environment.sync();
    assert_eq!(mock.settings("jobs")["note"], "private");
}

#[test]
fn a_request_id_in_an_error_is_no_news() {
    let (environment, mock) = with_mock("outage", JOBS);
    environment.sync();
    mock.fail("read", || {
        Fault::Reply(
            503,
            json!({"message": format!("down, request r-{}", rand::random::<u64>())}).to_string(),
        )
    });
    assert_eq!(environment.refresh()["drift"], environment.refresh()["drift"]);
}
