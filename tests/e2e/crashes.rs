//! The operator or the API server dies, and a backup is restored.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::approval::CHAIN;
use crate::support::*;

/// From one of the two files to the other is a create, an update, a delete and both kinds of replacement.
fn file(is_second: bool) -> String {
    let (region, size, own) = if is_second { ("us", 2, "b") } else { ("eu", 1, "a") };
    format!(
        "resources:
  base: {{type: mock/queue, settings: {{region: {region}}}}}
  early: {{type: mock/queue, settings: {{region: {region}}}, lifecycle: {{create-before-destroy: true}}}}
  user: {{type: mock/queue, settings: {{size: {size}, note: '${{{{ resources.base.outputs.url }}}} ${{{{ resources.early.outputs.url }}}}'}}}}
  {own}: {{type: mock/queue}}"
    )
}

/// Kills a process at the moment of this number.
#[derive(Clone, Default)]
struct Trap(Arc<Mutex<Option<(usize, u32)>>>);

impl Trap {
    /// True if this moment was the one.
    fn springs(&self) -> bool {
        let mut armed = self.0.lock().unwrap();
        let sprung = armed.take_if(|(moments, _)| *moments == 0);
        armed.iter_mut().for_each(|(moments, _)| *moments -= 1);
        sprung.inspect(|(_, process)| signal(*process, "KILL")).is_some()
    }

    fn is_armed(&self) -> bool {
        self.0.lock().unwrap().is_some()
    }
}

/// Goes through each moment that `trap` is told of, with one apply for each. Returns their number.
fn kill_at_each_moment(
    environment: &Environment,
    mock: &Mock,
    trap: &Trap,
    after_restart: impl Fn(),
) -> usize {
    let world = &environment.team.world;
    for moment in 0.. {
        let is_second = !mock.resources().contains(&"b".to_owned());
        let plan = environment.edit_file(&file(is_second)).plan_id();
        mock.changes();
        *trap.0.lock().unwrap() = Some((moment, world.with_operator(|operator| operator.id())));
        environment.annotate("approve", Some(&plan));
        let is_done = |status: &Status| status["lastApply"]["plan"] == *plan && status["phase"] != "Applying";
        environment.wait(|status| is_done(status) || !trap.is_armed());
        let has_survived = trap.0.lock().unwrap().take().is_some();
        if !has_survived {
            world.start_operator();
            after_restart();
        }
        environment.wait(is_done);
        let (status, (old, new)) = (environment.refresh(), if is_second { ("a", "b") } else { ("b", "a") });
        assert_eq!(status["phase"], "InSync", "moment {moment}\n{}{}", status.report(), status.text());
        assert_eq!(mock.resources(), [new, "base", "early", "user"], "moment {moment}");
        let mut changes = mock.changes();
        changes.retain(|change| change != "update user");
        assert_eq!(changes.len(), 6, "moment {moment}: {changes:?}");
        assert!(changes.contains(&format!("delete {old}")));
        if has_survived {
            return moment;
        }
    }
    unreachable!()
}

#[test]
fn sigkill_before_during_and_after_each_call_leaves_nothing_twice() {
    let (mock, trap) = (Mock::start(), Trap::default());
    let environment = Team::within(World::own(), "killed").with_mock(&mock).environment("test", &file(false));
    environment.sync();
    let faults: [fn() -> Fault; 3] =
        [|| Fault::Reply(503, String::new()), || Fault::Detached, || Fault::ReplyAfter(503, String::new())];
    for fault in faults {
        let arm = || {
            let trap = trap.clone();
            mock.inject(move |name, _| (name.contains(' ') && trap.springs()).then(fault));
        };
        arm();
        assert_eq!(kill_at_each_moment(&environment, &mock, &trap, arm), 7);
    }
}

#[test]
fn sigkill_before_and_after_each_save_loses_nothing() {
    let (world, mock, trap) = (World::own(), Mock::start(), Trap::default());
    let at_the_gate = trap.clone();
    Gate::on_saves(&world, move |_| !at_the_gate.springs());
    world.start_operator();
    let environment = Team::within(world, "killed").with_mock(&mock).environment("test", &file(false));
    environment.sync();
    assert!(kill_at_each_moment(&environment, &mock, &trap, || ()) > 12);
}

#[test]
fn while_the_api_server_is_away_a_result_waits_and_no_change_starts() {
    let (world, mock) = (World::own_with(&["--lease-seconds", "4"]), Mock::start());
    let standby = world.spawn_operator("standby", &["--lease-seconds", "4"]);
    standby.announced("standing by");
    let environment = Team::within(world.clone(), "away").with_mock(&mock).environment("test", CHAIN);
    mock.fail("create first", || Fault::Hang);
    environment.begin_apply();
    mock.receives("create first");
    world.order_api_server("stop");
    mock.heal();
    until("it has outlasted its Lease", || world.log().matches("the Lease can't be renewed").count() > 10);
    assert_has(world.log(), "saving the record failed and is retried");
    assert_eq!(mock.changes(), ["create first"]);
    world.order_api_server("start");
    assert_eq!(environment.reaches("InSync").applies(), 1);
    assert_eq!((mock.count("create first"), mock.count("create second")), (1, 1));
    assert_eq!(standby.probe("/readyz").0, 200);
}

#[test]
fn a_backup_is_restored_in_either_order_and_nothing_happens_again() {
    for records_first in [true, false] {
        let (environment, mock) = with_mock(&format!("restored-{records_first}"), CHAIN);
        let world = &environment.team.world;
        environment.sync();
        let (password, _) = (environment.output("first.password"), mock.changes());
        let secrets = environment
            .record_secrets()
            .into_iter()
            .map(|name| format!("/api/v1/namespaces/joomiz-system/secrets/{name}"));
        let mut paths: Vec<_> = [environment.path()].into_iter().chain(secrets).collect();
        let mut backup: Vec<Value> = paths.iter().map(|path| world.get(path).unwrap()).collect();
        paths.iter().for_each(|path| world.delete(path));
        if records_first {
            backup.reverse();
            paths.reverse();
        }
        for (path, mut object) in paths.iter().zip(backup) {
            (object["metadata"]["uid"], object["metadata"]["resourceVersion"], object["status"]) =
                Default::default();
            world.create(path.rsplit_once('/').unwrap().0, &object);
            if !records_first && *path == environment.path() {
                assert_eq!(environment.reaches("ChangesPending")["approval"]["result"], "Rejected");
            }
        }
        assert_eq!(environment.reaches("InSync").applies(), 1);
        assert_eq!((mock.changes().len(), environment.output("first.password")), (0, password));
    }
}

#[test]
fn records_that_earlier_releases_wrote_open_whole() {
    let team = Team::new("released").with_provider(provider("random", json!({}))).allowing_imports("random");
    for name in ["format-1", "format-2"] {
        let text = std::fs::read_to_string(in_project(&format!("tests/e2e/records/{name}.json"))).unwrap();
        let fixture: Value = serde_json::from_str(&text).unwrap();
        fixture["secrets"]
            .as_array()
            .unwrap()
            .iter()
            .for_each(|secret| team.world.create("/api/v1/namespaces/joomiz-system/secrets", secret));
        team.joomiz(&["record", "adopt", name], "").ok();
        let file = fixture["joomizYaml"].as_str().unwrap();
        let environment = team.environment(name, file);
        assert_eq!(environment.reaches("InSync").applies(), 1);
        environment
            .edit_file(&file.replace("resources:\n", "resources:\n  more: {type: terraform/random_pet}\n"));
        assert_eq!(environment.sync()["history"][0]["summary"], "+1");
        assert_eq!(json!(team.secret(&format!("{name}-outputs"))), fixture["outputs"]);
    }
}

#[test]
fn thousands_of_due_refreshes_keep_the_budget_and_an_approval_goes_first() {
    let (world, mock) = (World::own(), Mock::start());
    let team = Team::within(world.clone(), "crowd").with_mock(&mock).allowing_imports("mock");
    let urgent = team.environment("urgent", CHAIN);
    urgent.sync();
    let plan = urgent.edit_file(&CHAIN.replace("note:", "size: 2, note:")).plan_id();
    team.edit_provisioner("mock", json!({"limits": {"requestsPerSecond": 5}}));
    world.stop_operator("TERM");
    // An import that waits is read at each refresh, and needs no apply beforehand.
    mock.put_by_hand("q-1", Some(json!({})));
    for number in 0..2000 {
        team.environment(
            &format!("e{number}"),
            "resources: {it: {type: mock/queue}}\nimports: [{to: it, id: q-1}]",
        );
    }
    let requests = || ["types", "read", "update second"].map(|name| mock.count(name)).iter().sum::<usize>();
    let (before, started) = (requests(), std::time::Instant::now());
    world.start_operator();
    until("the queue is long", || requests() > before + 25);
    urgent.annotate("approve", Some(&plan));
    mock.receives("update second");
    let made = requests() - before;
    assert!(
        made as f64 <= 5.0 * started.elapsed().as_secs_f64() + 2.0,
        "{made} requests in {:?}",
        started.elapsed()
    );
    assert!(made < 300, "the apply waited for {made} requests");
}
