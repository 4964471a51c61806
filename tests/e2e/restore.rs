//! All of etcd is restored from a snapshot that was taken in the middle of an apply.

use std::sync::Arc;

use serde_json::json;

use crate::support::*;

struct Scene {
    queues: Environment,
    things: Environment,
    mock: Mock,
    rest: Rest,
}

/// Two Environments each create `a`, `b` and `c` in turn. The snapshot is taken during `a`.
fn finished_after_a_snapshot(world: &Arc<World>) -> Scene {
    let (mock, rest) = (Mock::start(), Rest::start());
    let team = Team::within(world.clone(), "restored").with_mock(&mock).with_provider(rest.provider());
    let chain = |resource: &dyn Fn(&str) -> serde_json::Value| {
        let mut resources = json!({"a": resource("a"), "b": resource("b"), "c": resource("c")});
        resources["b"]["depends-on"] = json!(["a"]);
        resources["c"]["depends-on"] = json!(["b"]);
        json!({"resources": resources}).to_string()
    };
    let queues = team.environment("queues", &chain(&|_| json!({"type": "mock/queue"})));
    let thing = |id: &str| json!({"type": "terraform/restapi_object", "settings": {"path": "/things", "data": {"id": id}}});
    let things = team.environment("things", &chain(&thing));
    mock.fail("create a", || Fault::Hang);
    rest.things().holds_answers = true;
    queues.begin_apply();
    things.begin_apply();
    mock.receives("create a");
    until("the first thing is asked for", || rest.things().creates == 1);
    world.order_api_server("snapshot");
    mock.heal();
    rest.things().holds_answers = false;
    queues.reaches("InSync");
    things.reaches("InSync");
    Scene { queues, things, mock, rest }
}

#[test]
fn a_restarted_operator_makes_nothing_twice() {
    let world = World::own();
    let Scene { queues, things, mock, rest } = finished_after_a_snapshot(&world);
    world.stop_operator("KILL");
    world.order_api_server("restore");
    world.start_operator();
    queues.reaches("InSync");
    assert_eq!(mock.resources(), ["a", "b", "c"]);

    let status = things.reaches("Failed");
    assert_eq!((&status["lastApply"]["stopped"], rest.things().creates), (&json!("Restored"), 3));
    for id in ["a", "b", "c"] {
        assert_has(status.text(), &format!("terraform/restapi_object {id} is uncertain"));
    }
}

#[test]
fn an_operator_that_runs_through_it_keeps_its_newer_records_and_its_sight() {
    let world = World::own();
    let Scene { queues, things, mock, rest } = finished_after_a_snapshot(&world);
    world.order_api_server("restore");
    for environment in [&queues, &things] {
        assert_eq!(environment.reaches("InSync")["lastApply"]["result"], "Succeeded");
    }
    // The watch of Secrets may come back later than that of Environments.
    until("both records are saved again", || world.log().matches("was rolled back").count() >= 2);
    assert_eq!(queues.edit_file("resources: {}").summary(), "-3");

    world.start_operator();
    assert_eq!(things.refresh()["phase"], "InSync");
    assert_eq!((mock.resources().len(), rest.things().creates), (3, 3));
}

#[test]
fn an_approval_that_comes_back_with_its_plan_finds_its_objects_again() {
    let (world, mock) = (World::own(), Mock::start());
    let environment =
        Team::within(world.clone(), "again").with_mock(&mock).environment("test", crate::approval::CHAIN);
    environment.status().plan_id();
    world.order_api_server("snapshot");
    environment.sync();
    world.stop_operator("KILL");
    world.order_api_server("restore");
    world.start_operator();
    environment.sync();
    assert_eq!(mock.resources(), ["first", "second"]);
}

#[test]
fn a_deletion_waits_for_a_record_that_is_away() {
    let (environment, mock) = with_mock("record-away", "resources: {db: {type: mock/queue}}");
    let team = &environment.team;
    environment.sync();
    environment.edit(json!({"deletionPolicy": "DestroyOnApproval"}));
    team.kubectl(&["delete", "environment", "test", "--wait=false"], "");
    environment.wait(|status| status.summary() == "-1");
    let backup = team.world.joomiz(&["record", "export", "test", "-n", "record-away"]).ok();
    team.joomiz(&["record", "forget", "test", "--force"], "").ok();
    let misses_it = |status: &Status| status["conditions"].to_string().contains("the record is missing");
    environment.wait(|status| misses_it(status));
    team.joomiz(&["record", "import", "test", "-f", "-"], &backup).ok();
    assert_eq!(environment.wait(|status| !misses_it(status)).summary(), "-1");
    assert_eq!(mock.count("delete db"), 0);
}
