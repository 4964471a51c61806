//! A create whose outcome is unknown is never forgotten unasked.

use serde_json::json;

use crate::support::*;

#[test]
fn an_uncertain_create_outlasts_a_move_and_its_removal_from_the_file() {
    let (world, rest) = (World::own(), Rest::start());
    let thing =
        json!({"type": "terraform/restapi_object", "settings": {"path": "/things", "data": {"id": "a"}}});
    let team = Team::within(world.clone(), "open").with_provider(rest.provider());
    let environment = team.environment("test", &json!({"resources": {"a": thing}}).to_string());
    rest.things().holds_answers = true;
    environment.begin_apply();
    until("the create has arrived", || rest.things().creates == 1);
    world.start_operator();
    environment.reaches("Failed");

    let moved = json!({"resources": {"b": thing}, "moved": [{"from": "a", "to": "b"}]}).to_string();
    let status = environment.edit(json!({"joomizYaml": moved, "approval": "Auto"}));
    assert_has(status.text(), "terraform/restapi_object b is uncertain");
    assert_eq!(status["autoApproval"]["reason"], "NeedsApproval");

    let status = environment.edit_file("resources: {}");
    assert_has(status.text(), "terraform/restapi_object a is uncertain");
    assert_eq!(
        (status.changes(), &status["autoApproval"]["reason"]),
        (vec!["forget a".into()], &json!("NeedsApproval"))
    );
    assert_lacks(environment.sync().text(), "uncertain");
    assert_eq!(rest.things().creates, 1);
}

#[test]
fn a_destroy_waits_for_a_create_that_may_still_land() {
    let (environment, mock) = with_mock("late-create", "resources: {a: {type: mock/queue}}");
    environment.edit(json!({"deletionPolicy": "Destroy"}));
    let mut attempts = 0;
    mock.inject(move |name, _| {
        attempts += usize::from(name == "create a");
        (name == "create a").then(|| if attempts == 1 { Fault::Detached } else { Fault::refusal("no") })
    });
    assert_eq!(environment.apply()["phase"], "Failed");
    environment.delete();
    let status = environment.wait(|status| status.stall().starts_with("DeletionBlocked"));
    assert_has(status.stall(), "the create of a was interrupted");

    mock.heal();
    environment.annotate("refresh", Some("now"));
    environment.vanishes();
    assert_eq!(mock.changes(), ["create a", "delete a"]);
}

#[test]
fn but_not_for_one_that_was_refused() {
    let (environment, mock) = with_mock("refused-create", "resources: {a: {type: mock/queue}}");
    environment.edit(json!({"deletionPolicy": "Destroy"}));
    mock.fail("create a", || Fault::refusal("no"));
    assert_eq!(environment.apply()["phase"], "Failed");
    environment.delete();
    environment.vanishes();
    assert_eq!(mock.changes(), [""; 0]);
}
