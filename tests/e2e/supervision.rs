//! Finding, starting and ending the processes of providers.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;

use crate::support::*;
use crate::terraform::file;

pub fn pet() -> String {
    file(json!({"pet": ["random_pet", {}]}))
}

pub fn providers(world: &World) -> Vec<u32> {
    world.with_operator(|operator| operator.children())
}

/// The installed program of the provider `random`.
pub fn random_program() -> PathBuf {
    let only = |folder: PathBuf| folder.read_dir().unwrap().next().unwrap().unwrap().path();
    only(only(only(in_project(".tools/providers/plugins")).join("hashicorp/random/3.9.0")))
}

#[test]
fn a_provider_stays_warm_and_comes_back_from_a_crash_or_a_hang() {
    let world = World::own();
    let team = Team::within(world.clone(), "warm").with_provider(provider("random", json!({})));
    let [one, two] = ["one", "two"].map(|name| team.environment(name, &pet()));
    let first = providers(&world);
    one.sync();
    two.sync();
    assert_eq!((providers(&world), first.len()), (first.clone(), 1));
    assert_lacks(
        String::from_utf8_lossy(&std::fs::read(format!("/proc/{}/environ", first[0])).unwrap()),
        SECRET,
    );

    signal(first[0], "KILL");
    until("it is reaped", || !providers(&world).contains(&first[0]));
    assert_eq!(one.refresh()["phase"], "InSync");

    team.edit_provisioner("random", json!({"limits": {"readTimeout": "3s"}}));
    until("a new one serves", || one.refresh()["phase"] == "InSync" && providers(&world).len() == 1);
    let hanging = providers(&world)[0];
    signal(hanging, "STOP");
    assert_has(one.refresh().text(), "terraform/random_pet pet: unchecked — no answer within 3s");
    one.edit(json!({"interval": "1s"}));
    one.reaches("InSync");
    until("the hanging one is ended", || !is_running(hanging));

    for stop in ["TERM", "KILL"] {
        let running = eventually(|| providers(&world).pop().ok_or_else(String::new));
        world.stop_operator(stop);
        until("no provider is left behind", || !is_running(running));
        world.start_operator();
    }
}

#[test]
fn a_provider_that_cant_start_is_explained_and_tried_again() {
    let folder = tempfile::tempdir().unwrap();
    let platform = random_program().parent().unwrap().file_name().unwrap().to_owned();
    let program =
        folder.path().join("example.com/acme/random/1.0.0").join(platform).join("terraform-provider-random");
    std::fs::create_dir_all(program.parent().unwrap()).unwrap();
    let install = |content: &[u8]| {
        let draft = folder.path().join("draft");
        std::fs::write(&draft, content).unwrap();
        std::fs::set_permissions(&draft, std::fs::Permissions::from_mode(0o755)).unwrap();
        std::fs::rename(draft, &program).unwrap();
    };
    let real = std::fs::read(random_program()).unwrap();
    install(&real);
    let world = World::own_with(&["--provider-dir", folder.path().to_str().unwrap()]);
    let team = Team::within(world.clone(), "rubbish")
        .with_provider(json!({"source": "acme/random", "version": "1.0.0"}));
    let environment = team.environment_with("test", json!({"joomizYaml": pet(), "interval": "1s"}));
    environment.sync();

    let faults = [
        (
            "printf 'hello \\033[2J\\n'; sleep 600",
            "it doesn't speak plugin protocol 5 or 6: it printed \"hello",
        ),
        ("echo 'panic: out of luck' >&2", "it ended at once: panic: out of luck"),
    ];
    let warm = providers(&world)[0];
    for (script, cause) in faults {
        install(format!("#!/bin/sh\n{script}\n").as_bytes());
        if is_running(warm) {
            signal(warm, "KILL");
        }
        assert_eq!(environment.wait(|status| status.text().contains(cause))["phase"], "Incomplete");
    }
    install(&real);
    environment.reaches("InSync");
    assert_eq!(providers(&world).len(), 1);
}

#[test]
fn a_full_pool_makes_room_but_never_in_the_middle_of_an_apply() {
    let (world, rest) = (World::own_with(&["--max-providers", "2"]), Rest::start());
    let team = Team::within(world.clone(), "pool").with_provider(rest.provider());
    let thing = |id: &str| file(json!({id: ["restapi_object", {"path": "/things", "data": {"id": id}}]}));
    let busy = team.environment("busy", &thing("a"));
    rest.things().holds_answers = true;
    busy.begin_apply();
    until("the create has arrived", || rest.things().creates == 1);
    let applying = providers(&world)[0];

    team.edit_provisioner("restapi", json!({"terraform": {"config": {"timeout": 500}}}));
    let team = team.with_provider(provider("random", json!({}))).with_provider(provider("time", json!({})));
    team.environment("others", &file(json!({"pet": ["random_pet", {}], "now": ["time_static", {}]}))).sync();
    assert!(providers(&world).len() <= 2 && is_running(applying));
    rest.things().holds_answers = false;
    assert_eq!(busy.reaches("InSync")["lastApply"]["result"], "Succeeded");
    until("the old provider has ended", || !is_running(applying));
}

#[test]
fn an_interrupted_create_is_uncertain_and_is_never_repeated_unasked() {
    let (world, rest) = (World::own(), Rest::start());
    let thing = file(json!({"thing": ["restapi_object", {"path": "/things", "data": {"id": "a"}}]}));
    let environment =
        Team::within(world.clone(), "uncertain").with_provider(rest.provider()).environment("test", &thing);
    rest.things().holds_answers = true;
    environment.begin_apply();
    until("the create has arrived", || rest.things().creates == 1);
    signal(providers(&world)[0], "KILL");
    let status = environment.reaches("Failed");
    assert_has(status.stall(), "the provider crashed");
    assert_has(status.text(), "Warning: terraform/restapi_object thing is uncertain");

    environment.begin_apply();
    until("the approved second create has arrived", || rest.things().creates == 2);
    world.stop_operator("KILL");
    world.start_operator();
    assert_has(environment.reaches("Failed").stall(), "it is uncertain");
    assert_eq!(rest.things().creates, 2);
    rest.things().holds_answers = false;
    environment.sync();
}

#[test]
fn an_overdue_create_is_stopped_without_cutting_others_short_even_in_a_pool_of_one() {
    let world = World::own_with(&["--max-providers", "1"]);
    let team = Team::within(world.clone(), "overdue").with_provider(provider("time", json!({})));
    team.edit_provisioner("time", json!({"limits": {"applyTimeout": "10s"}}));
    let sleep = |duration: &str, after: &str| {
        let triggers = json!({"after": format!("${{{{ resources.{after}.outputs.id }}}}")});
        json!(["time_sleep", {"create_duration": duration, "triggers": triggers}])
    };
    // `second` is in time when `endless` becomes overdue, and `third` needs the next process.
    let resources = json!({
        "endless": ["time_sleep", {"create_duration": "1h"}],
        "first": ["time_sleep", {"create_duration": "6s"}],
        "second": sleep("6s", "first"),
        "third": sleep("1ms", "second"),
    });
    let environment = team.environment("test", &file(resources));
    environment.reaches("ChangesPending");
    until("only the newest provider runs", || providers(&world).len() == 1);
    let stopped = providers(&world)[0];
    let status = environment.apply();
    assert_has(status.stall(), "not finished within the Provisioner's applyTimeout of 10s");
    assert_eq!(status.changes(), ["create endless"], "{}", status.report());
    // This provider answers Stop with no object, which doesn't prove that there is none.
    assert_has(status.text(), "Warning: terraform/time_sleep endless is uncertain");
    assert!(!is_running(stopped));
    assert_eq!(providers(&world).len(), 1);
}

#[test]
fn an_overdue_change_counts_if_it_ends_well_before_it_can_be_stopped() {
    let team = Team::new("late").with_provider(provider("time", json!({})));
    team.edit_provisioner("time", json!({"limits": {"applyTimeout": "10s"}}));
    let after_first = json!({"after": "${{ resources.first.outputs.id }}"});
    let resources = json!({
        "late": ["time_sleep", {"create_duration": "11s", "destroy_duration": "1h"}],
        "first": ["time_sleep", {"create_duration": "6s"}],
        "second": ["time_sleep", {"create_duration": "7s", "triggers": after_first}],
    });
    let environment = team.environment("test", &file(resources));
    environment.sync();

    // A delete that is stopped leaves its object in the record.
    team.edit_provisioner("time", json!({"limits": {"applyTimeout": "3s"}}));
    environment.edit_file("resources: {}");
    let status = environment.apply();
    assert_has(status.stall(), "applyTimeout of 3s");
    assert_eq!(status.changes(), ["delete late"]);
}

#[test]
fn a_provider_that_ignores_stop_is_ended_and_its_create_is_uncertain() {
    let world = World::own();
    let rest = Rest::start();
    let team = Team::within(world.clone(), "deaf").with_provider(rest.provider());
    team.edit_provisioner("restapi", json!({"limits": {"applyTimeout": "10s"}}));
    let thing = file(json!({"thing": ["restapi_object", {"path": "/things", "data": {"id": "a"}}]}));
    let environment = team.environment("test", &thing);
    rest.things().holds_answers = true;
    environment.begin_apply();
    until("the create has arrived", || rest.things().creates == 1);
    until("only the newest provider runs", || providers(&world).len() == 1);
    let frozen = providers(&world)[0];
    signal(frozen, "STOP");
    let status = environment.reaches("Failed");
    assert_has(status.stall(), "applyTimeout of 10s");
    assert_has(status.text(), "Warning: terraform/restapi_object thing is uncertain");
    until("it is ended", || !is_running(frozen));
}
