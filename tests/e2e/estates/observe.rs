//! Drift for a state that Terraform stays in charge of.

use serde_json::json;

use super::{applied_example, drifted, in_a_secret, plain_state, put_state};
use crate::support::*;

#[test]
fn observed_objects_are_only_ever_read() {
    let server = Postgres::shared();
    let team = Team::new("observed").with_provider(provider("postgresql", server.provider_config()));
    applied_example(&team, server);
    let state = json!({"secretKeyRef": {"name": "tfstate-default-shop", "key": "tfstate"}});
    let file = |ignored: &[&str]| {
        let ignored = [ignored, &["random_password.*", "tls_*.*"]].concat();
        json!({"resources": {}, "observe": {"old": {"state": state, "ignore-changes": ignored}}}).to_string()
    };
    let version = || team.world.get(&team.path("secrets/tfstate-default-shop")).unwrap()["metadata"].take();
    let untouched = version();
    let spec =
        json!({"joomizYaml": file(&[]), "interval": "1h", "approval": "Auto", "deletionPolicy": "Destroy"});
    let environment = team.environment_with("test", spec);
    let status = environment.status();
    assert_has(status.text(), "allowImport");
    assert_eq!(drifted(&status).iter().filter(|it| it.ends_with(" unchecked")).count(), 2);

    let team = team.clone().allowing_imports("postgresql");
    server.sql("ALTER DATABASE observed CONNECTION LIMIT 7");
    server.sql("DROP ROLE observed_owner");
    let status = environment.refresh();
    let found = ["observe.old.postgresql_database.it changed", "observe.old.postgresql_role.owner absent"];
    assert_eq!((drifted(&status), status.applies()), (found.map(String::from).into(), 0));
    assert_eq!(team.joomiz(&["drift", "test"], "").stdout.matches("observe.old.").count(), 2);
    let accepting = team.joomiz(&["apply", "test", "--refresh-only"], "").ok();
    assert_has(accepting, "only Terraform can answer the drift of 2 observed resources");
    assert_has(team.joomiz(&["hold", "test", "observe.old"], "").refused(), "is only observed");

    let status = environment.edit_file(&file(&["postgresql_database.*.connection_*", "typo.*"]));
    assert_eq!(drifted(&status), found[1..]);
    assert_has(status.text(), "names nothing in the state");

    environment.delete();
    environment.vanishes();
    assert_eq!((server.database("observed", "datconnlimit"), version()), ("7".to_owned(), untouched));
}

#[test]
fn a_state_that_cannot_be_read_is_never_an_empty_one() {
    let team = Team::new("unreadable-state");
    let file = json!({"resources": {}, "observe": {"old": {"state": in_a_secret()}}});
    let environment = team.environment("test", &file.to_string());
    assert_has(environment.status().text(), "there is no Secret");
    let whole = plain_state(2).replace("id-0", SECRET);
    let cases = [
        (&whole[..whole.len() - 20], "it is cut short"),
        (r#"{"serial": 1, "encrypted_data": "AA=="}"#, "it is encrypted"),
        (r#"{"version": 3, "modules": []}"#, "Terraform 0.11 or older"),
    ];
    for (state, cause) in cases {
        put_state(&team, state);
        let status = environment.wait(|it| it.text().contains(cause));
        assert_eq!(drifted(&status), ["observe.old unchecked"]);
        assert_ne!(status["phase"], "InSync");
    }
    put_state(&team, &whole);
    assert_eq!(environment.reaches("InSync")["states"][0]["objects"], 2);
}

#[test]
fn errors_in_observe_and_imports_name_their_cause() {
    let cases = [
        ("observe: {old: {}}", "this needs a state"),
        ("observe: {old: {state: {url: 'file:///etc/passwd'}}}", "a state's url is s3://"),
        ("observe: {old: {state: {url: 's3://a/b'}, ignore-changes: [size]}}", "write a type, a name"),
        ("observe: {old: {state: {secretKeyRef: {name: a/b, key: c}}}}", "is no name of a Secret"),
        ("imports: [{to: token, state: {url: 's3://a/b'}}]", "name its address in the state"),
        ("imports: [{to: module.a, from: b.c, state: {url: 's3://a/b'}}]", "must both be modules"),
    ];
    for (lines, cause) in cases {
        let mut validate = std::process::Command::new(JOOMIZ);
        let output = run(validate.args(["validate", "-"]), format!("resources: {{}}\n{lines}\n"));
        assert_has(output.refused(), cause);
    }
}
