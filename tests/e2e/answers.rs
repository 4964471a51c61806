//! Holding drift, and taking it into the record.

use serde_json::json;

use crate::support::*;

const TWO: &str = r#"resources:
  jobs: {type: mock/queue, settings: {size: 1, note: ours}}
  mail: {type: mock/queue, settings: {size: 1, note: "${{ resources.jobs.outputs.url }}"}}
"#;

#[test]
fn a_held_resource_keeps_its_hand_fix_while_others_change() {
    let (environment, mock) = with_mock("held", TWO);
    let team = &environment.team;
    environment.sync();
    mock.changes();
    assert_has(team.joomiz(&["hold", "test", "job"], "").refused(), r#"did you mean "jobs"?"#);
    mock.change_by_hand("jobs", |settings| settings["size"] = json!(9));
    let revert = environment.refresh().plan_id();
    assert_eq!(team.joomiz(&["hold", "test", "jobs"], "").ok(), "on hold in test: jobs\n");
    assert_eq!(environment.approve(&revert)["approval"]["result"], "Rejected");

    environment.edit(json!({"approval": "SelfHeal"}));
    mock.change_by_hand("mail", |settings| settings["size"] = json!(9));
    let status = environment.refresh();
    environment.wait(|it| it.applies() > 1 && it["phase"] == "Drifted");
    assert!(status.is("Ready"));
    let status = environment.edit_file(&TWO.replace("1, note: \"", "2, note: \""));
    assert_eq!(
        (status.summary(), &status["plan"]["held"], &status["plan"]["incomplete"]),
        ("~1", &json!(["jobs"]), &json!(false))
    );
    assert_has(environment.apply().text(), "size: recorded 1, real 9");
    assert_eq!(
        (mock.changes(), &mock.settings("jobs")["size"]),
        (vec!["update mail".to_owned(); 2], &json!(9))
    );

    assert_eq!(team.joomiz(&["release", "test", "jobs"], "").ok(), "on hold in test: nothing\n");
    environment.reaches("InSync");
    assert_eq!(mock.settings("jobs")["size"], 1);
}

#[test]
fn a_hold_also_stops_creates_and_deletes_and_what_they_need() {
    let (environment, _mock) = with_mock("held-back", TWO);
    environment.annotate("hold", Some("jobs, jbos"));
    let status = environment.refresh();
    assert_eq!(
        (&status["phase"], &status["plan"]["held"], status.is("Ready")),
        (&json!("ChangesPending"), &json!(["jobs", "mail"]), false)
    );
    assert_has(status.text(), r#"Note: the hold annotation names "jbos", which is no resource here"#);
    environment.annotate("hold", None);
    environment.sync();
    environment.annotate("hold", Some("mail"));
    let status = environment.edit_file("resources: {}");
    assert_eq!((status.summary(), &status["plan"]["held"]), ("", &json!(["jobs", "mail"])));
}

#[test]
fn accepting_drift_changes_only_the_record() {
    let (environment, mock) = with_mock("accepted", TWO);
    environment.sync();
    mock.changes();
    mock.change_by_hand("jobs", |settings| settings["retention"] = json!(8));
    let stale = environment.refresh()["drift"]["acceptId"].as_str().unwrap().to_owned();
    mock.change_by_hand("jobs", |settings| settings["retention"] = json!(30));
    let status = environment.approve(&stale);
    assert_has(status["approval"]["message"].as_str().unwrap(), "joomiz.io/approve=r-");
    let shown = environment.team.joomiz(&["apply", "test", "--refresh-only"], "yes\n").ok();
    assert_has(&shown, "retention: recorded 7, real 30");
    assert_has(&shown, "jobs (recorded): succeeded");
    assert_eq!(environment.status()["phase"], "InSync");

    // The file still differs, so the plan still says so, under the same id.
    mock.change_by_hand("jobs", |settings| settings["note"] = json!("typed by hand"));
    let plan = environment.refresh().plan_id();
    let status = environment.accept();
    assert_eq!(
        (&status["phase"], status.plan_id(), mock.changes().len()),
        (&json!("ChangesPending"), plan, 0)
    );
    assert_has(status.text(), r#"~ note: (real text) -> "ours""#);
    assert_eq!(environment.edit(json!({"approval": "SelfHeal"}))["autoApproval"]["reason"], "NeedsApproval");
    environment.sync();
    assert_eq!(mock.settings("jobs"), json!({"size": 1, "note": "ours", "retention": 30, "region": "eu"}));
    assert_lacks(environment.public_record(), "typed by hand");
}

#[test]
fn an_accepted_absence_is_no_drift_and_is_still_planned() {
    let server = Postgres::shared();
    let file = "resources:\n  db: {type: managed-resource/postgres, settings: {name: accepted_gone}}";
    let environment = Team::new("accepted-gone").with_postgres(server).environment("test", file);
    environment.sync();
    server.sql("DROP DATABASE accepted_gone");
    let status = environment.accept();
    assert_eq!(
        (&status["phase"], status.summary(), status.is("Ready")),
        (&json!("ChangesPending"), "+1", false)
    );
    environment.sync();
}

#[test]
fn compare_references_makes_a_referring_setting_drift() {
    let (environment, mock) = with_mock("compared", TWO);
    environment.sync();
    let note = mock.settings("mail")["note"].clone();
    mock.change_by_hand("mail", |settings| settings["note"] = json!("other"));
    assert_eq!(environment.refresh()["drift"]["notCompared"], json!([{"id": "mail", "settings": ["note"]}]));
    assert_eq!(environment.edit(json!({"compareReferences": true}))["phase"], "Drifted");
    environment.sync();
    assert_eq!(mock.settings("mail")["note"], note);
}
