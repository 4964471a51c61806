//! Leaders, their successors, and shards.

use serde_json::json;

use crate::approval::CHAIN;
use crate::support::*;

fn standby(world: &World, args: &[&str]) -> Daemon {
    let operator = world.spawn_operator("standby", args);
    operator.announced("standing by while operator_");
    until("it is ready", || operator.probe("/readyz").0 == 200);
    assert_eq!(operator.metric("joomiz_leader"), 0.0);
    operator
}

#[test]
fn on_sigterm_the_running_call_is_recorded_and_the_successor_does_the_rest() {
    let (world, mock) = (World::own(), Mock::start());
    let environment = Team::within(world.clone(), "handed").with_mock(&mock).environment("test", CHAIN);
    let successor = standby(&world, &["--lease-seconds", "2"]);
    mock.fail("create first", || Fault::Hang);
    environment.begin_apply();
    mock.receives("create first");
    world.with_operator(|operator| operator.signal("TERM"));
    until("the leader is stopping", || world.probe("/readyz").0 == 503);
    assert_eq!(successor.metric("joomiz_refreshes_total"), 0.0);
    mock.heal();
    assert_eq!(world.with_operator(Daemon::wait), Some(0));
    assert_eq!(environment.reaches("InSync").applies(), 1);
    assert_eq!((mock.count("create first"), mock.count("create second")), (1, 1));
    assert_eq!(
        successor
            .metric(r#"joomiz_backend_calls_total{provisioner="handed-mock",kind="change",result="ok"}"#),
        1.0
    );
}

#[test]
fn a_frozen_leader_that_wakes_overwrites_nothing_and_starts_nothing() {
    let short = ["--lease-seconds", "4"];
    let (world, mock) = (World::own_with(&short), Mock::start());
    let environment = Team::within(world.clone(), "frozen").with_mock(&mock).environment("test", CHAIN);
    mock.fail("create first", || Fault::HangAfter);
    environment.begin_apply();
    mock.receives("create first");
    world.with_operator(|operator| operator.signal("STOP"));
    mock.heal();
    let _successor = world.spawn_operator("standby", &short);
    environment.reaches("InSync");
    environment.edit_file("resources: {other: {type: mock/queue}}");
    environment.sync();

    let head = format!("/api/v1/namespaces/joomiz-system/secrets/{}", environment.record_secrets()[0]);
    let state = || {
        let objects = [&environment.path(), &head, &environment.team.path("secrets/test-outputs")]
            .map(|path| world.get(path).unwrap());
        (objects, mock.count("create first") + mock.count("create second"), mock.resources())
    };
    let before = state();
    assert_eq!(world.stop_operator("CONT"), Some(1));
    assert_has(world.log(), "another operator has taken over the Lease joomiz");
    assert_eq!(state(), before);
}

#[test]
fn an_environment_moves_between_shards_in_the_middle_of_a_create_that_cant_be_repeated() {
    let (world, rest) = (World::own(), Rest::start());
    let team = Team::within(world.clone(), "sharded").with_provider(rest.provider());
    let thing = |id: &str, after: &[&str]| json!({"type": "terraform/restapi_object", "settings": {"path": "/things", "data": {"id": id}}, "depends-on": after});
    let environment = team.environment(
        "test",
        &json!({"resources": {"a": thing("a", &[]), "b": thing("b", &["a"])}}).to_string(),
    );
    let label = |shard: Option<&str>| {
        world.patch(&environment.path(), &json!({"metadata": {"labels": {"joomiz.io/shard": shard}}}))
    };
    let blue = world.spawn_operator("blue", &["--shard", "blue"]);
    until("it is ready", || blue.probe("/readyz").0 == 200);
    let applying = |operator: &Daemon| operator.metric(r#"joomiz_environments{phase="Applying"}"#);

    rest.things().holds_answers = true;
    environment.begin_apply();
    until("the first create runs", || rest.things().creates == 1);
    assert_eq!(applying(&blue), 0.0);
    label(Some("blue"));
    until("the new shard has looked at the old one's Lease", || applying(&blue) == 1.0);
    rest.things().holds_answers = false;
    let status = environment.wait(|status| status["phase"] != "Applying");
    assert_eq!((&status["phase"], rest.things().creates), (&json!("InSync"), 2), "{}", status.report());
    until("the old shard has let go", || world.with_operator(|operator| applying(operator)) == 0.0);

    let refreshes = world.refreshes();
    assert_has(team.joomiz(&["plan", "test", "-f", "-"], "resources: {}").ok(), "2 to destroy");
    environment.refresh();
    assert_eq!(world.refreshes(), refreshes);
    label(None);
    until("it is back", || world.refreshes() > refreshes);
}
