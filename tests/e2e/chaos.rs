//! The operator is killed at random moments while it applies. `make chaos` is the long run.
//!
//! A kill after a random pause may miss every apply. So in every other round the first kill comes while a
//! backend keeps the answer to a random change waiting.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ::http::Method;
use rand::prelude::*;
use serde_json::{Value, json};

use crate::support::*;

const ENVIRONMENTS: usize = 4;

/// Names that start with `d` are databases, with `q` queues, and with `t` things of the provider `restapi`.
const NAMES: [&str; 8] = ["d0", "d1", "q0", "q1", "q2", "q3", "t0", "t1"];

/// Another size is an update, and another variant a replacement.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Shape {
    is_variant: bool,
    size: u64,
}

/// By the ids of the resources, such as `q0_3` in the Environment `e3`.
type Shapes = BTreeMap<String, Shape>;

/// Each real object's name and shape, by its external id.
type Reality = BTreeMap<String, (String, Shape)>;

#[derive(Debug, Default, PartialEq)]
struct Faults {
    failed: usize,
    lost: usize,
    duplicates: usize,
    unapproved: usize,
}

#[derive(Default)]
struct Counts {
    applies: usize,
    kills: usize,
    /// The applies that a kill is known to have cut short.
    interrupted: usize,
    /// What became of the provider's uncertain creates.
    imported: usize,
    deleted: usize,
    never_made: usize,
}

/// An Environment with what was last approved for it.
struct Subject {
    environment: Environment,
    file: Value,
    shapes: Shapes,
    plan: String,
}

/// The applies that are approved together.
#[derive(Default)]
struct Round {
    /// The numbers of their Environments.
    approved: Vec<usize>,
    /// The resources that they change.
    changed: Vec<String>,
    /// The resources that they delete or replace.
    may_end: BTreeSet<String>,
}

struct Chaos {
    rng: StdRng,
    team: Team,
    server: Postgres,
    mock: Mock,
    rest: Rest,
    subjects: Vec<Subject>,
    counts: Counts,
    faults: Faults,
}

#[test]
fn no_resource_is_lost_or_made_twice_and_no_change_is_unapproved() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let goal = setting("CHAOS_APPLIES", 12);
    let seed = setting("CHAOS_SEED", 1);
    let mut chaos = Chaos::start(seed as u64);
    for number in 0.. {
        chaos.play_round(number);
        if chaos.counts.applies >= goal || chaos.faults != Faults::default() {
            break;
        }
    }
    let Counts { applies, kills, interrupted, imported, deleted, never_made } = chaos.counts;
    let Faults { failed, lost, duplicates, unapproved } = chaos.faults;
    println!(
        "seed {seed}: {applies} applies, {kills} kills, {interrupted} applies interrupted; \
         uncertain creates: {imported} imported, {deleted} deleted, {never_made} never made; \
         {failed} failed, {lost} lost, {duplicates} duplicates, {unapproved} unapproved changes"
    );
    assert_eq!(chaos.faults, Faults::default());
    // The held answers alone make sure of this much: one apply in every two rounds.
    assert!(interrupted * 2 * ENVIRONMENTS >= applies, "the kills interrupted too few applies");
    assert!(imported > 0 && deleted > 0, "uncertain creates were not settled in both ways");
}

impl Chaos {
    fn start(seed: u64) -> Self {
        let server = Postgres::own();
        let mock = Mock::start();
        let rest = Rest::with_stale_reads();
        let team = Team::within(World::own(), "chaos")
            .with_mock(&mock)
            .with_postgres(&server)
            .with_provider(rest.provider())
            .allowing_imports("restapi");
        for provisioner in ["postgres", "restapi"] {
            team.edit_provisioner(provisioner, json!({"limits": {"requestsPerSecond": 5000}}));
        }
        let subject = |number| Subject {
            environment: team.environment(&format!("e{number}"), "resources: {}"),
            file: Value::Null,
            shapes: Shapes::new(),
            plan: String::new(),
        };
        let subjects = (0..ENVIRONMENTS).map(subject).collect();
        let rng = StdRng::seed_from_u64(seed);
        Self { rng, team, server, mock, rest, subjects, counts: Counts::default(), faults: Faults::default() }
    }

    fn play_round(&mut self, number: usize) {
        let before = self.reality();
        let round = self.edit_files(number);
        let held = self.choose_held_changes(number, &round);
        self.hold(&held);
        for number in &round.approved {
            let subject = &self.subjects[*number];
            subject.environment.annotate("approve", Some(&subject.plan));
        }
        self.kill_a_few_times(&before, &round, held);
        for number in 0..ENVIRONMENTS {
            self.see_to_its_end(number);
        }
        self.counts.applies += round.approved.len();
        self.count_faults(&before, &round);
    }

    /// Gives each Environment a new file. Some are left with a plan that nobody approves.
    fn edit_files(&mut self, round_number: usize) -> Round {
        let mut round = Round::default();
        for (number, subject) in self.subjects.iter_mut().enumerate() {
            let (shapes, file) = random_file(&mut self.rng, number);
            let status = subject.environment.edit_file(&file.to_string());
            let must_apply = round_number == 0 || round_number % ENVIRONMENTS == number;
            if !must_apply && self.rng.random_bool(0.25) {
                continue;
            }
            for change in status.changes() {
                let (action, name) = change.split_once(' ').unwrap();
                round.changed.push(name.to_owned());
                if action == "replace" || action == "delete" {
                    round.may_end.insert(name.to_owned());
                }
            }
            subject.file = file;
            subject.shapes = shapes;
            subject.plan = status.plan_id();
            round.approved.push(number);
        }
        round
    }

    /// At most one in each Environment, since a held change keeps its dependents from starting.
    fn choose_held_changes(&mut self, round_number: usize, round: &Round) -> BTreeSet<String> {
        let mut held = BTreeSet::new();
        if round_number == 0 {
            // Every run is to have uncertain creates, however short it is.
            for subject in &self.subjects[..2] {
                held.extend(subject.shapes.keys().find(|name| name.starts_with('t')).cloned());
            }
        } else if round_number.is_multiple_of(2) {
            let can_be_held = round.changed.iter().filter(|name| !name.starts_with('d'));
            held.extend(can_be_held.choose(&mut self.rng).cloned());
        }
        held
    }

    /// Changes to these resources take effect, but get no answer. All others are let go.
    fn hold(&self, names: &BTreeSet<String>) {
        self.rest.things().held = names.clone();
        let names = names.clone();
        self.mock.inject(move |request, _| {
            let (_action, name) = request.split_once(' ')?;
            names.contains(name).then_some(Fault::HangAfter)
        });
    }

    fn kill_a_few_times(&mut self, before: &Reality, round: &Round, mut held: BTreeSet<String>) {
        let world = self.team.world.clone();
        let mut interrupted = BTreeSet::new();
        for _ in 0..self.rng.random_range(1..4) {
            for name in &held {
                let is_it = |other: &str| other == name;
                until(&format!("the held change of {name} has taken effect"), || {
                    only(&self.reality(), is_it) != only(before, is_it)
                });
            }
            // The pause is the random moment, and nothing depends on its length.
            std::thread::sleep(Duration::from_millis(self.rng.random_range(0..700)));
            world.stop_operator("KILL");
            self.counts.kills += 1;

            // The backends say whether an apply was cut short. A status might be stale.
            let now = self.reality();
            for number in &round.approved {
                let is_own = |name: &str| name.ends_with(&format!("_{number}"));
                let own = only(&now, is_own);
                let has_begun = own != only(before, is_own);
                let shapes = &self.subjects[*number].shapes;
                let is_done = own.len() == shapes.len() && Shapes::from_iter(own.into_values()) == *shapes;
                let lacks_an_answer = held.iter().any(|name| is_own(name));
                if has_begun && (!is_done || lacks_an_answer) {
                    interrupted.insert(*number);
                }
            }
            held.clear();
            self.hold(&held);
            world.launch_operator();
        }
        self.counts.interrupted += interrupted.len();
    }

    /// An apply may fail only because a provider's create is uncertain.
    fn see_to_its_end(&mut self, number: usize) {
        let Subject { environment, plan, .. } = &self.subjects[number];
        let status =
            environment.wait(|status| status["approval"]["value"] == **plan && status["phase"] != "Applying");
        if status["lastApply"]["plan"] != **plan {
            self.faults.unapproved += 1;
        }
        if status["lastApply"]["result"] == "Succeeded" {
            return;
        }
        let failures: Vec<_> = status.report().lines().filter(|line| line.contains("): failed — ")).collect();
        if failures.is_empty() || !failures.iter().all(|line| line.contains("it is uncertain")) {
            eprintln!("{}", status.report());
            self.faults.failed += 1;
            return;
        }
        self.settle_uncertain_creates(number);
    }

    /// Does what docs/terraform.md tells a person: look for the object, import or delete it, approve again.
    fn settle_uncertain_creates(&mut self, number: usize) {
        let subject = &mut self.subjects[number];
        let status = subject.environment.refresh();
        let mut imports = Vec::new();
        // An object with no warning is left alone, so the next apply makes it twice or it counts as lost.
        for name in subject.shapes.keys() {
            if !status.text().contains(&format!("Warning: terraform/restapi_object {name} is uncertain")) {
                continue;
            }
            let objects = &mut self.rest.things().objects;
            if !objects.contains_key(name) {
                self.counts.never_made += 1;
            } else if self.counts.imported <= self.counts.deleted {
                imports.push(json!({"to": name, "id": format!("/things/{name}")}));
                self.counts.imported += 1;
            } else {
                objects.remove(name);
                self.counts.deleted += 1;
            }
        }
        subject.file["imports"] = json!(imports);
        subject.plan = subject.environment.edit_file(&subject.file.to_string()).plan_id();
        subject.environment.sync();
    }

    fn count_faults(&mut self, before: &Reality, round: &Round) {
        let real = self.reality();
        let real_ids: BTreeSet<_> = real.keys().cloned().collect();
        let real_names: BTreeSet<_> = real.values().map(|(name, _)| name).collect();
        let recorded_ids: BTreeSet<_> =
            self.subjects.iter().flat_map(|it| recorded(&it.environment)).collect();
        let approved: Shapes = self.subjects.iter().flat_map(|it| it.shapes.clone()).collect();
        let mut things = self.rest.things();

        let faults = &mut self.faults;
        faults.lost += recorded_ids.symmetric_difference(&real_ids).count();
        faults.lost += approved.keys().filter(|name| !real_names.contains(name)).count();
        faults.duplicates += real.len() - real_names.len();
        faults.duplicates += things.made_twice.len();
        faults.unapproved += real.values().filter(|(name, shape)| approved.get(name) != Some(shape)).count();
        for (id, (name, _)) in before {
            if !real.contains_key(id) && !round.may_end.contains(name) {
                faults.unapproved += 1;
            }
        }
        // A thing that is made again keeps its id, so only the service's log shows the delete.
        for (method, name) in things.writes.drain(..) {
            if !round.changed.contains(&name) || (method == Method::DELETE && !round.may_end.contains(&name))
            {
                faults.unapproved += 1;
            }
        }
    }

    fn reality(&self) -> Reality {
        let mut reality = Reality::new();
        let rows = self.server.sql(
            "SELECT oid, datname, encoding <> 6, datconnlimit FROM pg_database WHERE datname ~ '^d[01]_'",
        );
        for row in rows.lines() {
            let [oid, name, is_variant, size] = row.split('|').collect::<Vec<_>>()[..] else {
                panic!("{row}")
            };
            let shape = Shape { is_variant: is_variant == "t", size: size.parse().unwrap_or(0) };
            reality.insert(format!("{oid}/{name}"), (name.to_owned(), shape));
        }
        for (id, queue) in self.mock.snapshot() {
            let shape = Shape { is_variant: queue["region"] == "us", size: queue["size"].as_u64().unwrap() };
            reality.insert(id, (queue["tags"]["name"].as_str().unwrap().to_owned(), shape));
        }
        for (id, thing) in &self.rest.things().objects {
            let shape = Shape { is_variant: thing["variant"] == true, size: thing["size"].as_u64().unwrap() };
            reality.insert(id.clone(), (id.clone(), shape));
        }
        reality
    }
}

/// A file with all of the resources but one, and their shapes.
fn random_file(rng: &mut StdRng, number: usize) -> (Shapes, Value) {
    let mut names = NAMES.map(|name| format!("{name}_{number}")).to_vec();
    names.remove(rng.random_range(0..names.len()));
    let mut shapes = Shapes::new();
    let mut resources = json!({});
    let mut previous = None;
    for name in &names {
        let shape = Shape { is_variant: rng.random_bool(0.3), size: rng.random_range(1..999) };
        resources[name] = resource(rng, name, shape);
        if let Some(previous) = previous
            && rng.random_bool(0.6)
        {
            resources[name]["depends-on"] = json!([previous]);
        }
        previous = Some(name);
        shapes.insert(name.clone(), shape);
    }
    (shapes, json!({"resources": resources}))
}

fn resource(rng: &mut StdRng, name: &str, Shape { is_variant, size }: Shape) -> Value {
    if name.starts_with('d') {
        let encoding = if is_variant { "LATIN1" } else { "UTF8" };
        json!({
            "type": "managed-resource/postgres",
            "settings": {"name": name, "connection-limit": size, "encoding": encoding},
        })
    } else if name.starts_with('q') {
        let region = if is_variant { "us" } else { "eu" };
        json!({
            "type": "mock/queue",
            "settings": {"size": size, "region": region, "tags": {"name": name}},
            "lifecycle": {"create-before-destroy": rng.random_bool(0.5)},
        })
    } else {
        let data = json!({"id": name, "size": size, "variant": is_variant});
        json!({
            "type": "terraform/restapi_object",
            "settings": {"path": "/things", "data": data, "force_new": ["variant"]},
        })
    }
}

/// The objects whose names pass the test.
fn only(reality: &Reality, test: impl Fn(&str) -> bool) -> Reality {
    let mut objects = reality.clone();
    objects.retain(|_, (name, _)| test(name));
    objects
}

/// The external ids in the Environment's record.
fn recorded(environment: &Environment) -> Vec<String> {
    let export = environment.team.world.joomiz(&["record", "export", &environment.name, "-n", "chaos"]).ok();
    let edits = export.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    edits.filter_map(|edit| Some(edit["put"][1]["object"]["externalId"].as_str()?.to_owned())).collect()
}
