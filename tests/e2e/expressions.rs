//! Expressions on the command line, in applies and in Previews. `src/lang/tests` has the language itself.

use std::process::Command;

use serde_json::json;

use crate::support::*;

#[test]
fn eval_prints_json_and_places_its_errors() {
    let eval =
        |args: &[&str], input: &str| run(Command::new(JOOMIZ).env_clear().arg("eval").args(args), input);
    assert_eq!(eval(&["-1 + vars.n * 1e20", "--var", "n=2"], "").ok(), "199999999999999999999\n");
    let source = r#"[locals.is-production, vars.tenants.north, resources.db["south"].outputs.url, sensitive("\u001b"), "\u001b"]"#;
    assert_eq!(
        eval(&[source, "-f", "-", "--var", "stage=production"], &example("loops/environment.yaml")).ok(),
        "[true,{\"connections\":10},\"(unknown)\",\"(sensitive)\",\"\\u001b\"]\n"
    );
    assert_has(
        eval(&["[1,\n uper(2)]"], "").refused(),
        r#"the expression:2:2: there is no such function: "uper"; did you mean "upper"?"#,
    );
    assert_has(eval(&["locals.none"], "").refused(), r#"locals has no "none""#);
}

#[test]
fn a_preview_computes_nothing_of_its_own_from_a_secret() {
    let mock = Mock::start();
    let team = Team::new("oracle").with_mock(&mock);
    team.put_secret("app", json!({"key": SECRET}));
    let file = |note: &str, output: &str| {
        let jobs = json!({"type": "mock/queue", "settings": {"note": format!("${{{{ {note} }}}}")}});
        json!({"resources": {"jobs": jobs}, "outputs": {"IT": format!("${{{{ {output} }}}}")}}).to_string()
    };
    let own = "nonsensitive(substr(secrets.app.key, vars.at, 1))";
    team.environment_with("test", json!({"joomizYaml": file(own, "1"), "vars": {"at": 0}})).sync();
    let plan = |file: &str, at: &str| team.joomiz(&["plan", "test", "-f", "-", "--var", at], file);
    assert_has(plan(&file(own, "1"), "at=0").ok(), "0 resource types, 0 resources");
    assert_has(plan(&file(own, "1"), "at=1").ok(), "-> (known after apply)");

    // Neither a result nor an error tells whether the guess is right.
    for guess in [&SECRET[..2], "no"] {
        let fails_if_wrong = format!("[0][startswith(secrets.app.key, {guess:?}) ? 0 : 1]");
        assert_has(
            plan(&file(&format!("can({fails_if_wrong})"), &fails_if_wrong), "at=0").ok(),
            "-> (known after apply)",
        );
    }
    let refused = plan(&file(own, "nonsensitive(secrets.app.key)"), "at=0");
    assert_eq!(refused.code, Some(1));
    assert_has(refused.stdout, "a preview refuses nonsensitive()");
}

#[test]
fn the_clock_is_read_in_the_apply_and_retires_no_plan() {
    let file = r#"resources:
  jobs:
    type: mock/queue
    settings: {note: "${{ formatdate(\"YYYY\", timestamp()) }} ${{ uuid() }}"}
    lifecycle: {ignore-changes: [note]}
checks:
  later: {value: '${{ timecmp(timestamp(), "2020-01-01T00:00:00Z") }}', equals: 1}
"#;
    let (environment, mock) = with_mock("clock", file);
    let id = environment.status().plan_id();
    assert_eq!(environment.refresh().plan_id(), id);
    assert_eq!(environment.sync()["checks"][0]["result"], "Passed");
    let note = mock.settings(&mock.resources()[0])["note"].as_str().unwrap().to_owned();
    assert!(note.starts_with("20") && note.len() == 41, "{note}");
    assert!(environment.refresh().is("Ready"));
}

#[test]
fn what_a_plan_could_not_know_is_still_held_to_the_allowance() {
    let slow = |text: &str| {
        format!(
            r#"length(regexall(".*[^a]|a", replace(format("%300000s", ""), " ", substr("a${{{text}}}", 0, 1))))"#
        )
    };
    let resources = json!({
        "first": {"type": "mock/queue"},
        "second": {"type": "mock/queue", "settings": {"size": format!("${{{{ {} }}}}", slow("resources.first.outputs.url"))}},
    });
    let (environment, mock) = with_mock("costly-apply", &json!({"resources": resources}).to_string());
    assert_has(environment.apply().report(), "the file takes more than its allowance");
    assert_eq!(mock.resources(), ["first"]);
}

#[test]
fn a_preview_cannot_spell_out_what_somebody_has_typed() {
    let file = "resources:\n  jobs: {type: mock/topic, lifecycle: {ignore-changes: [note]}}\n";
    let (environment, mock) = with_mock("typed-preview", file);
    environment.sync();
    mock.change_by_hand("jobs", |settings| settings["note"] = json!("typed by hand"));
    let note = "resources.jobs.settings.note";
    let checks = format!(
        "checks:\n  bare: {{value: '${{{{ {note} }}}}', matches: '^t'}}\n  computed: {{value: '${{{{ length({note}) }}}}', equals: 13}}\n"
    );
    let preview =
        environment.team.joomiz(&["plan", "test", "-f", "-", "-o", "json"], &format!("{file}{checks}")).ok();
    let results = |checks: &serde_json::Value| [0, 1].map(|at| checks[at]["result"].clone());
    assert_eq!(
        results(&serde_json::from_str::<serde_json::Value>(&preview).unwrap()["checks"]),
        ["Unknown"; 2]
    );
    assert_eq!(results(&environment.edit_file(&format!("{file}{checks}"))["checks"]), ["Passed"; 2]);
}
