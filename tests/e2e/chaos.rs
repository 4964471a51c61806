//! The operator is killed at random moments while it applies. `make chaos` is the long run.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rand::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

const ENVIRONMENTS: usize = 4;

/// Each resource's name with the variant that replaces it and the size that updates it. Names that
/// start with `d` are databases, and the others queues.
type Wanted = BTreeMap<String, (bool, u32)>;

fn random_file(rng: &mut StdRng, number: usize) -> (Wanted, String) {
    let (mut wanted, mut resources, mut last) = (Wanted::new(), json!({}), None::<String>);
    for id in
        ["q0", "d0", "q1", "q2", "d1", "q3"].into_iter().sample(rng, 5).into_iter().collect::<BTreeSet<_>>()
    {
        let (name, is_variant, size) =
            (format!("{id}_{number}"), rng.random_bool(0.3), rng.random_range(1..999));
        resources[&name] = match id.starts_with('d') {
            true => {
                json!({"type": "managed-resource/postgres", "settings": {"name": name, "connection-limit": size, "encoding": if is_variant { "LATIN1" } else { "UTF8" }}})
            }
            false => json!({
                "type": "mock/queue",
                "settings": {"size": size, "region": if is_variant { "us" } else { "eu" }, "tags": {"name": name}},
                "lifecycle": {"create-before-destroy": rng.random_bool(0.5)},
            }),
        };
        resources[&name]["depends-on"] =
            json!(Vec::from_iter(last.replace(name.clone()).filter(|_| rng.random_bool(0.6))));
        wanted.insert(name, (is_variant, size));
    }
    (wanted, json!({"resources": resources}).to_string())
}

/// Each real object's external id with its name, variant and size.
fn reality(server: &Postgres, mock: &Mock) -> BTreeMap<String, (String, (bool, u32))> {
    let rows = server
        .sql("SELECT oid, datname, encoding <> 6, datconnlimit FROM pg_database WHERE datname ~ '^d[01]_'");
    let databases = rows.lines().map(|row| {
        let [oid, name, is_variant, size] = row.split('|').collect::<Vec<_>>()[..] else { panic!("{row}") };
        (format!("{oid}/{name}"), (name.to_owned(), (is_variant == "t", size.parse().unwrap_or(0))))
    });
    let queue = |it: Value| {
        (
            it["tags"]["name"].as_str().unwrap().to_owned(),
            (it["region"] == "us", it["size"].as_u64().unwrap() as u32),
        )
    };
    mock.snapshot().into_iter().map(|(id, settings)| (id, queue(settings))).chain(databases).collect()
}

fn recorded(environment: &Environment) -> Vec<String> {
    let export = environment.team.world.joomiz(&["record", "export", &environment.name, "-n", "chaos"]).ok();
    let edits = export.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    edits.filter_map(|edit| Some(edit["put"][1]["object"]["externalId"].as_str()?.to_owned())).collect()
}

#[test]
fn no_resource_is_lost_or_made_twice_and_no_change_is_unapproved() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (goal, seed) = (setting("CHAOS_APPLIES", 12), setting("CHAOS_SEED", 1));
    let (world, server, mock, rng) =
        (World::own(), Postgres::own(), Mock::start(), &mut StdRng::seed_from_u64(seed as u64));
    let team = Team::within(world.clone(), "chaos").with_mock(&mock).with_postgres(&server);
    team.edit_provisioner("postgres", json!({"limits": {"requestsPerSecond": 5000}}));
    let environments: Vec<_> =
        (0..ENVIRONMENTS).map(|number| team.environment(&format!("e{number}"), "resources: {}")).collect();
    let (mut applies, mut failed, mut kills, mut interrupted, mut lost, mut duplicates, mut unapproved) =
        (0, 0, 0, 0, 0, 0, 0);
    let (mut approved, mut history) = (vec![Wanted::new(); ENVIRONMENTS], vec![String::new(); ENVIRONMENTS]);
    for round in 0.. {
        let (before, mut plans) = (reality(&server, &mock), Vec::new());
        let mut may_end = BTreeSet::new();
        for (number, environment) in environments.iter().enumerate() {
            let (wanted, file) = random_file(rng, number);
            let status = environment.edit_file(&file);
            // The others wait with a plan that nobody approves.
            if round == 0 || rng.random_bool(0.8) {
                may_end.extend(
                    status
                        .changes()
                        .iter()
                        .filter_map(|it| it.strip_prefix("replace ").or(it.strip_prefix("delete ")))
                        .map(str::to_owned),
                );
                (approved[number], history[number]) = (wanted, status.plan_id());
                plans.push(number);
            }
        }
        plans.iter().for_each(|number| environments[*number].annotate("approve", Some(&history[*number])));
        for _ in 0..rng.random_range(1..4) {
            // The pause is the random moment, and nothing depends on its length.
            std::thread::sleep(Duration::from_millis(rng.random_range(0..700)));
            world.launch_operator();
            kills += 1;
            interrupted += environments
                .iter()
                .filter(|it| world.get(&it.path()).unwrap()["status"]["phase"] == "Applying")
                .count();
        }
        for (environment, plan) in environments.iter().zip(&history) {
            let status = environment
                .wait(|status| status["approval"]["value"] == **plan && status["phase"] != "Applying");
            unapproved += usize::from(status["lastApply"]["plan"] != **plan);
            if status["lastApply"]["result"] != "Succeeded" {
                eprintln!("round {round}: {}", status.report());
                failed += 1;
            }
        }
        applies += plans.len();

        let (real, wanted): (_, Wanted) = (
            reality(&server, &mock),
            approved.iter().flatten().map(|(name, it)| (name.clone(), *it)).collect(),
        );
        let (recorded, names): (BTreeSet<_>, BTreeSet<_>) =
            (environments.iter().flat_map(recorded).collect(), real.values().map(|(name, _)| name).collect());
        lost += recorded.symmetric_difference(&real.keys().cloned().collect()).count()
            + wanted.keys().filter(|name| !names.contains(name)).count();
        duplicates += real.len() - names.len();
        unapproved += real.values().filter(|(name, it)| wanted.get(name) != Some(it)).count();
        unapproved += before
            .iter()
            .filter(|(id, (name, _))| !real.contains_key(*id) && !may_end.contains(name))
            .count();
        if applies >= goal || failed + lost + duplicates + unapproved > 0 {
            break;
        }
    }
    println!(
        "seed {seed}: {applies} applies, {kills} kills that interrupted {interrupted} times; \
         {failed} failed, {lost} lost, {duplicates} duplicates, {unapproved} unapproved changes"
    );
    assert_eq!((failed, lost, duplicates, unapproved), (0, 0, 0, 0));
}
