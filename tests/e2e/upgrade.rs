//! The released operator leaves Environments in every state, and this build takes over.
//!
//! `make test-upgrade` builds the release and runs this. One story is told on each backend, once with
//! SIGTERM and once with SIGKILL. What is written to reality is taken from each backend's own log.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use ::http::Method;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn postgres_after_sigterm() {
    take_over(Databases::start, Stop::Term);
}

#[test]
fn postgres_after_sigkill() {
    take_over(Databases::start, Stop::Kill);
}

#[test]
fn http_after_sigterm() {
    take_over(Queues::raw, Stop::Term);
}

#[test]
fn http_after_sigkill() {
    take_over(Queues::raw, Stop::Kill);
}

#[test]
fn a_catalog_type_after_sigterm() {
    take_over(Queues::in_catalog, Stop::Term);
}

#[test]
fn a_catalog_type_after_sigkill() {
    take_over(Queues::in_catalog, Stop::Kill);
}

#[test]
fn terraform_after_sigterm() {
    take_over(RestObjects::start, Stop::Term);
}

#[test]
fn terraform_after_sigkill() {
    take_over(RestObjects::start, Stop::Kill);
}

#[test]
fn kubernetes_after_sigterm() {
    take_over(ConfigMaps::start, Stop::Term);
}

#[test]
fn kubernetes_after_sigkill() {
    take_over(ConfigMaps::start, Stop::Kill);
}

#[test]
fn the_released_command_line_works_with_the_new_operator() {
    let world = World::released();
    let mock = Mock::start();
    let file =
        |size: u32| format!("resources: {{jobs: {{type: mock/queue, settings: {{size: {size}, note: a}}}}}}");
    let environment = Team::within(world.clone(), "cli").with_mock(&mock).environment("test", &file(1));
    let first_plan = environment.sync()["lastApply"]["plan"].clone();
    let binary = world.binary();
    world.stop_operator("TERM");
    upgrade(&world);
    let released = |args: &[&str], input: &str| {
        let mut command = Command::new(&binary);
        command
            .env_clear()
            .args(args)
            .args(["-n", "cli", "--kubeconfig"])
            .arg(world.file("admin.kubeconfig"));
        run(&mut command, input)
    };
    let parse = |output: Output| serde_json::from_str::<Value>(&output.ok()).unwrap();
    released(&["plan", "test", "--detailed-exitcode"], "").ok();

    mock.change_by_hand("jobs", |settings| {
        settings["size"] = json!(2);
        settings["note"] = json!("typed by hand");
    });
    let plan = released(&["plan", "test", "--detailed-exitcode"], "");
    assert_eq!(plan.code, Some(2), "{}", plan.stderr);
    assert_has(&plan.stdout, "size: recorded 1, real 2");
    assert_lacks(&plan.stdout, "typed by hand");
    assert_has(released(&["plan", "test", "--show-real"], "").ok(), "typed by hand");
    let drift = released(&["drift", "test", "--detailed-exitcode"], "");
    assert_eq!(drift.code, Some(2), "{}", drift.stderr);
    assert_has(&drift.stdout, "size: recorded 1, real 2");
    assert_eq!(parse(released(&["drift", "-A", "-o", "json"], ""))[0]["drift"]["count"], 1);

    let plan = parse(released(&["plan", "test", "-o", "json"], ""));
    let repair = plan["plan"]["id"].as_str().unwrap();
    assert_has(released(&["apply", "test", "--plan", repair], "").ok(), "apply succeeded");
    assert_eq!(mock.settings("jobs")["size"], 1);

    let mut candidate = tempfile::NamedTempFile::new().unwrap();
    candidate.write_all(file(3).as_bytes()).unwrap();
    let preview = released(&["plan", "test", "-f", candidate.path().to_str().unwrap()], "");
    assert_has(preview.ok(), "size: 1 -> 3");
    let last_plan = environment.edit_file(&file(3)).plan_id();
    assert_has(released(&["apply", "test"], "yes\n").ok(), "apply succeeded");
    assert_eq!(mock.changes(), ["create jobs", "update jobs", "update jobs"]);

    let history = parse(released(&["history", "test", "-o", "json"], ""));
    let plans: Vec<Value> = history.as_array().unwrap().iter().map(|apply| apply["plan"].clone()).collect();
    assert_eq!(plans, [json!(last_plan), json!(repair), first_plan]);
    assert_has(released(&["history", "test"], "").ok(), repair);
}

#[derive(Clone, Copy, PartialEq)]
enum Stop {
    Term,
    Kill,
}

fn take_over<B: Backend>(start: fn(&Team) -> B, stop: Stop) {
    let team = Team::within(World::released(), "shop");
    team.put_secret("app", json!({"key": SECRET}));
    let story = Story { backend: start(&team), team, stop };

    story.leave_plans_waiting();
    story.leave_an_apply_suspended();
    let apply_ids = story.stop_in_the_middle_of_applies();
    let left = story.backend.objects();
    let at_rest = AT_REST.map(|name| Facts::of(&story.team.existing(name)));
    story.backend.written();

    upgrade(&story.team.world);
    story.running_applies_finish(&apply_ids);
    for (name, facts) in AT_REST.into_iter().zip(at_rest) {
        // The status is still the released operator's until the new one has refreshed.
        let environment = story.team.existing(name);
        environment.refresh();
        assert_eq!(Facts::of(&environment), facts, "{name}");
    }
    story.only_the_rest_of_the_applies_was_written(&left);
    if story.create_is_uncertain() {
        story.a_person_settles_the_uncertain_create();
    }
    story.the_suspended_apply_goes_on(&apply_ids);
    story.old_ids_are_approved();
}

fn upgrade(world: &World) {
    let released = world.binary();
    world.upgrade();
    assert_ne!(world.binary(), released);
    let release = world.helm(&["status", "joomiz", "-n", "joomiz-system", "-o", "json"]).ok();
    assert_eq!(serde_json::from_str::<Value>(&release).unwrap()["version"], 2);
}

/// The Environments in which no apply runs at the upgrade.
const AT_REST: [&str; 5] = ["synced", "drifted", "accepted", "edited", "doomed"];

/// What users and their programs may have read from an Environment, and rely on.
#[derive(Debug, PartialEq)]
struct Facts {
    phase: Value,
    plan_id: Value,
    accept_id: Value,
    revision: Value,
    changes: Vec<String>,
    /// Each apply's id, plan, revision and result.
    history: Vec<[Value; 4]>,
    outputs: BTreeMap<String, String>,
    outputs_uid: Value,
}

impl Facts {
    fn of(environment: &Environment) -> Self {
        let team = &environment.team;
        let status = environment.status();
        let secret = format!("{}-outputs", environment.name);
        let history = status["history"].as_array().unwrap().iter();
        Self {
            phase: status["phase"].clone(),
            plan_id: status["plan"]["id"].clone(),
            accept_id: status["drift"]["acceptId"].clone(),
            revision: status["plan"]["revision"].clone(),
            changes: status.changes(),
            history: history
                .map(|it| ["id", "plan", "revision", "result"].map(|key| it[key].clone()))
                .collect(),
            outputs: team.secret(&secret),
            outputs_uid: team.world.get(&team.path(&format!("secrets/{secret}"))).unwrap()["metadata"]["uid"]
                .take(),
        }
    }
}

/// What a file asks of one resource. Another size is an update, and the variant is a replacement.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Shape {
    size: u64,
    is_variant: bool,
}

const PLAIN: Shape = Shape { size: 10, is_variant: false };
const ORIGINAL: &[Shape] = &[PLAIN, PLAIN];
/// Replaces the first resource, updates the second and creates a third.
const EDITED: &[Shape] = &[Shape { is_variant: true, ..PLAIN }, Shape { size: 20, ..PLAIN }, PLAIN];
const SIZE_BY_HAND: u64 = 11;

/// The resources of the Environment `edited` are called `edited1`, `edited2` and so on.
struct Story<B> {
    team: Team,
    backend: B,
    stop: Stop,
}

impl<B: Backend> Story<B> {
    /// The first resource holds a Secret, and the others wait for an output of the first.
    fn spec(&self, name: &str, shapes: &[Shape]) -> Value {
        let first = format!("${{{{ resources.{name}1.outputs.{} }}}}", B::OUTPUT);
        let mut resources = json!({});
        for (index, shape) in shapes.iter().enumerate() {
            let id = format!("{name}{}", index + 1);
            let note = if index == 0 { "${{ secrets.app.key }}" } else { &first };
            resources[&id] = self.backend.resource(&id, *shape, note);
        }
        let file = json!({"resources": resources, "outputs": {"FIRST": first, "TEAM": "${{ vars.team }}"}});
        json!({"joomizYaml": file.to_string(), "vars": {"team": "shop"}})
    }

    fn planned(&self, name: &str, deletion_policy: &str) -> Environment {
        let mut spec = self.spec(name, ORIGINAL);
        spec["interval"] = json!("1h");
        spec["deletionPolicy"] = json!(deletion_policy);
        self.team.environment_with(name, spec)
    }

    fn synced(&self, name: &str, deletion_policy: &str) -> Environment {
        let environment = self.planned(name, deletion_policy);
        environment.sync();
        environment
    }

    fn leave_plans_waiting(&self) {
        let synced = self.synced("synced", "Retain");
        assert!(synced.status()["plan"]["revision"].is_string());
        assert_eq!(synced.output("TEAM"), "shop");
        for name in ["drifted", "accepted"] {
            let environment = self.synced(name, "Retain");
            if B::KEEPS_SIZE_AND_NOTE_TOGETHER {
                // By default the release doesn't compare a setting that holds a reference.
                environment.edit(json!({"compareReferences": true}));
            }
            self.backend.resize_by_hand(&format!("{name}2"), SIZE_BY_HAND);
            let status = environment.refresh();
            assert_eq!(status.changes(), [format!("update {name}2")]);
            assert!(status["plan"]["id"].is_string() && status["drift"]["acceptId"].is_string());
        }
        let status = self.synced("edited", "Retain").edit(self.spec("edited", EDITED));
        assert_eq!(status.changes(), ["replace edited1", "update edited2", "create edited3"]);
        let doomed = self.synced("doomed", "DestroyOnApproval");
        doomed.delete();
        doomed.wait(|status| status.summary() == "-2");
    }

    fn leave_an_apply_suspended(&self) {
        let environment = self.planned("suspended", "Retain");
        let call = Call::Create("suspended1");
        self.backend.hold(&[call]);
        environment.begin_apply();
        self.wait_for(call);
        // Nothing shows that a busy operator has seen a suspension, so it finds this one at a start.
        self.stop_the_operator(Stop::Term);
        self.team.world.patch(&environment.path(), &json!({"spec": {"suspend": true}}));
        self.team.world.start_operator();
        environment.wait(|status| status["phase"] == "Suspended" && status["lastApply"]["ended"] == 1);
    }

    /// Returns the ids of the unfinished applies whose Environments will stay.
    fn stop_in_the_middle_of_applies(&self) -> BTreeMap<&'static str, Value> {
        let replacing = self.synced("replacing", "Retain");
        replacing.edit(self.spec("replacing", EDITED));
        let destroying = self.synced("destroying", "Destroy");
        let approved = self.synced("approved", "DestroyOnApproval");
        approved.delete();
        approved.wait(|status| status.summary() == "-2");
        let creating = self.planned("creating", "Retain");

        let deletes = ["replacing1", "destroying2", "approved2"].map(Call::Delete);
        let create = Call::Create("creating1");
        self.backend.hold(&[&deletes[..], &[create]].concat());
        replacing.begin_apply();
        destroying.delete();
        approved.begin_apply();
        for call in deletes {
            self.wait_for(call);
        }
        // This goes last, because holding a Kubernetes create stops the saves of all Environments.
        creating.begin_apply();
        self.wait_for(create);
        let apply_ids = ["replacing", "creating", "suspended"]
            .map(|name| (name, self.team.existing(name).status()["lastApply"]["id"].clone()));

        self.stop_the_operator(self.stop);
        let objects = self.backend.objects();
        for name in ["creating1", "suspended1", "replacing2", "destroying1", "approved1"] {
            assert!(objects.contains_key(name), "{name} should exist: {objects:#?}");
        }
        for name in ["creating2", "suspended2", "replacing1", "replacing3", "destroying2", "approved2"] {
            assert!(!objects.contains_key(name), "{name} should not exist: {objects:#?}");
        }
        BTreeMap::from(apply_ids)
    }

    /// The held calls take effect either way, but only after SIGTERM are their results recorded.
    fn stop_the_operator(&self, stop: Stop) {
        let world = &self.team.world;
        match stop {
            Stop::Term => {
                world.with_operator(|operator| operator.signal("TERM"));
                until("the operator is stopping", || world.probe("/readyz").0 != 200);
                self.backend.let_go();
                assert_eq!(world.with_operator(Daemon::wait), Some(0));
            }
            Stop::Kill => {
                world.stop_operator("KILL");
                self.backend.let_go();
            }
        }
    }

    fn wait_for(&self, call: Call) {
        until(&format!("{call:?} is under way"), || self.backend.has_received(call));
    }

    fn create_is_uncertain(&self) -> bool {
        self.stop == Stop::Kill && !B::FINDS_INTERRUPTED_CREATES
    }

    fn running_applies_finish(&self, apply_ids: &BTreeMap<&str, Value>) {
        self.apply_finishes("replacing", &apply_ids["replacing"], EDITED);
        if self.create_is_uncertain() {
            let status = self.team.existing("creating").reaches("Failed");
            assert_eq!(status["lastApply"]["id"], apply_ids["creating"]);
            assert_has(status.text(), "creating1 is uncertain");
        } else {
            self.apply_finishes("creating", &apply_ids["creating"], ORIGINAL);
        }
        for name in ["destroying", "approved"] {
            self.is_destroyed(name);
        }
        let suspended = self.team.existing("suspended").status();
        assert_eq!(suspended["phase"], "Suspended");
    }

    fn apply_finishes(&self, name: &str, apply_id: &Value, shapes: &[Shape]) {
        let status = self.team.existing(name).wait(|status| status["lastApply"]["result"] != "Running");
        assert_eq!(status["lastApply"]["result"], "Succeeded", "{}", status.report());
        assert_eq!(status["lastApply"]["id"], *apply_id, "{name}");
        self.is_in_sync(name, shapes);
    }

    fn only_the_rest_of_the_applies_was_written(&self, left: &BTreeMap<String, Object>) {
        let mut written = self.backend.written();
        if self.stop == Stop::Kill {
            // A call whose result was never recorded may be made again.
            for name in ["creating1", "destroying2", "approved2"] {
                written.remove(name);
            }
        }
        let mut expected = names(&["replacing1", "replacing2", "replacing3", "destroying1", "approved1"]);
        if !self.create_is_uncertain() {
            expected.insert("creating2".to_owned());
        }
        assert_eq!(written, expected);
        for (name, object) in self.backend.objects() {
            if let Some(before) = left.get(&name) {
                assert_eq!(object.identity, before.identity, "{name} was made again");
            }
        }
    }

    /// As docs/terraform.md says: delete the object, and approve again.
    fn a_person_settles_the_uncertain_create(&self) {
        self.backend.delete_by_hand("creating1");
        self.team.existing("creating").sync();
        self.is_in_sync("creating", ORIGINAL);
        assert_eq!(self.backend.written(), names(&["creating1", "creating2"]));
    }

    fn the_suspended_apply_goes_on(&self, apply_ids: &BTreeMap<&str, Value>) {
        self.team.existing("suspended").edit(json!({"suspend": false}));
        self.apply_finishes("suspended", &apply_ids["suspended"], ORIGINAL);
        assert_eq!(self.backend.written(), names(&["suspended2"]));
    }

    /// The ids are the released operator's, as the comparison of the facts has shown.
    fn old_ids_are_approved(&self) {
        self.team.existing("drifted").sync();
        self.is_in_sync("drifted", ORIGINAL);
        assert_eq!(self.backend.written(), names(&["drifted2"]));

        let status = self.team.existing("accepted").accept();
        assert_eq!(status["approval"]["result"], "Accepted");
        assert_eq!(status["drift"]["count"], 0);
        assert_eq!(self.backend.objects()["accepted2"].shape.size, SIZE_BY_HAND);
        assert_eq!(self.backend.written(), names(&[]));

        self.team.existing("edited").sync();
        self.is_in_sync("edited", EDITED);
        assert_eq!(self.backend.written(), names(&["edited1", "edited2", "edited3"]));

        let doomed = self.team.existing("doomed");
        doomed.annotate("approve", Some(&doomed.status().plan_id()));
        self.is_destroyed("doomed");
        assert_eq!(self.backend.written(), names(&["doomed1", "doomed2"]));

        self.is_in_sync("synced", ORIGINAL);
        assert_eq!(self.backend.written(), names(&[]));
    }

    /// Both the operator and the backend say that the file is applied.
    fn is_in_sync(&self, name: &str, shapes: &[Shape]) {
        let environment = self.team.existing(name);
        let status = environment.refresh();
        assert_eq!(status["phase"], "InSync", "{}", status.text());
        let objects = self.objects_of(name);
        assert_eq!(objects.iter().map(|object| object.shape).collect::<Vec<_>>(), shapes, "{name}");
        assert_eq!(objects[0].note, SECRET, "{name}");
        for object in &objects[1..] {
            assert_eq!(object.note, environment.output("FIRST"), "{name}");
        }
    }

    fn is_destroyed(&self, name: &str) {
        let environment = self.team.existing(name);
        environment.vanishes();
        assert!(self.objects_of(name).is_empty(), "{name} has left objects");
        assert!(environment.record_secrets().is_empty(), "{name} has left its record");
        assert_eq!(environment.output("TEAM"), "", "{name} has left its outputs");
    }

    fn objects_of(&self, environment: &str) -> Vec<Object> {
        let mut objects = self.backend.objects();
        objects.retain(|name, _| name.starts_with(environment));
        objects.into_values().collect()
    }
}

fn names(names: &[&str]) -> BTreeSet<String> {
    names.iter().map(ToString::to_string).collect()
}

/// A real object.
#[derive(Debug)]
struct Object {
    /// Differs when the object is made again.
    identity: String,
    shape: Shape,
    note: String,
}

#[derive(Clone, Copy, Debug)]
enum Call {
    Create(&'static str),
    Delete(&'static str),
}

impl Call {
    fn name(self) -> &'static str {
        match self {
            Self::Create(name) | Self::Delete(name) => name,
        }
    }
}

/// A backend as the story needs it. Objects go by the ids of their resources.
trait Backend {
    /// An output for other resources to refer to.
    const OUTPUT: &str;
    const FINDS_INTERRUPTED_CREATES: bool = true;
    const KEEPS_SIZE_AND_NOTE_TOGETHER: bool = false;

    /// The resource's entry in the file.
    fn resource(&self, name: &str, shape: Shape, note: &str) -> Value;

    /// Fails if an object exists twice.
    fn objects(&self) -> BTreeMap<String, Object>;

    /// The objects that were written to since the last call, even if that changed nothing.
    fn written(&self) -> BTreeSet<String>;

    fn resize_by_hand(&self, name: &str, size: u64);

    fn delete_by_hand(&self, name: &str);

    /// Keeps the operator from recording the results of these calls.
    fn hold(&self, calls: &[Call]);

    fn has_received(&self, call: Call) -> bool;

    /// Returns when the held calls have taken effect.
    fn let_go(&self);
}

/// The backend `postgres`.
struct Databases {
    server: Postgres,
    /// A session whose lock lets reads of the catalog pass, and keeps changes waiting.
    locker: Mutex<Option<Child>>,
    seen_log_lines: Mutex<usize>,
}

impl Databases {
    fn start(team: &Team) -> Self {
        let server = Postgres::own();
        server.sql("ALTER SYSTEM SET log_statement = 'mod'; SELECT pg_reload_conf()");
        team.clone().with_postgres(&server);
        Self { server, locker: Mutex::default(), seen_log_lines: Mutex::default() }
    }
}

impl Backend for Databases {
    const OUTPUT: &str = "password";

    fn resource(&self, name: &str, shape: Shape, note: &str) -> Value {
        let settings = json!({
            "name": name,
            "connection-limit": shape.size,
            "encoding": if shape.is_variant { "LATIN1" } else { "UTF8" },
            "parameters": {"application_name": note},
        });
        json!({"type": "managed-resource/postgres", "settings": settings})
    }

    fn objects(&self) -> BTreeMap<String, Object> {
        let rows = self.server.sql(
            "SELECT datname, oid, datconnlimit, pg_encoding_to_char(encoding), split_part(setconfig[1], '=', 2)
             FROM pg_database LEFT JOIN pg_db_role_setting ON setdatabase = oid
             WHERE datname <> 'postgres' AND NOT datistemplate",
        );
        let mut objects = BTreeMap::new();
        for row in rows.lines() {
            let [name, oid, limit, encoding, note] = row.split('|').collect::<Vec<_>>()[..] else {
                panic!("{row}")
            };
            // A database that is half made has no limit yet.
            let shape = Shape { size: limit.parse().unwrap_or(0), is_variant: encoding == "LATIN1" };
            objects
                .insert(name.to_owned(), Object { identity: oid.to_owned(), shape, note: note.to_owned() });
        }
        objects
    }

    /// The server logs each statement that changes something. Its first quoted name is its subject.
    fn written(&self) -> BTreeSet<String> {
        let log = self.server.sql("SELECT pg_read_file(current_setting('data_directory') || '/../log')");
        let seen = std::mem::replace(&mut *self.seen_log_lines.lock().unwrap(), log.lines().count());
        let lines = log.lines().skip(seen);
        let statements =
            lines.filter(|line| line.contains("LOG:  statement") || line.contains("LOG:  execute"));
        statements.map(|line| line.split('"').nth(1).unwrap_or(line).to_owned()).collect()
    }

    fn resize_by_hand(&self, name: &str, size: u64) {
        self.server.sql(&format!("ALTER DATABASE {name} CONNECTION LIMIT {size}"));
    }

    fn delete_by_hand(&self, name: &str) {
        self.server.sql(&format!("DROP DATABASE {name}"));
    }

    fn hold(&self, _: &[Call]) {
        let mut psql = Command::new(tool("psql"));
        psql.env_clear().args(["-Xq", &self.server.superuser_url]).stdin(Stdio::piped());
        let mut locker = self.locker.lock().unwrap();
        let session = locker.insert(psql.spawn().unwrap());
        writeln!(session.stdin.as_ref().unwrap(), "BEGIN; LOCK pg_database IN SHARE MODE;").unwrap();
        let locks = "SELECT count(*) FROM pg_locks \
                     WHERE relation = 'pg_database'::regclass AND mode = 'ShareLock' AND granted";
        until("the catalog is locked", || self.server.sql(locks) == "1");
    }

    fn has_received(&self, call: Call) -> bool {
        let statement = match call {
            Call::Create(name) => format!("CREATE DATABASE \"{name}\""),
            Call::Delete(name) => format!("DROP DATABASE IF EXISTS \"{name}\""),
        };
        self.server
            .sql("SELECT query FROM pg_stat_activity WHERE wait_event_type = 'Lock'")
            .contains(&statement)
    }

    fn let_go(&self) {
        // Waiting closes the session's input, which ends its transaction.
        self.locker.lock().unwrap().take().unwrap().wait().unwrap();
        let running = "SELECT query FROM pg_stat_activity WHERE usename = 'admin' AND state = 'active'";
        until("the held statements have ended", || self.server.sql(running).is_empty());
    }
}

/// The backend `http`, by itself or under a catalog type.
struct Queues {
    mock: Mock,
    is_catalog: bool,
    /// The resource of each change that was asked for. The mock's own log leaves out needless ones.
    written: Arc<Mutex<BTreeSet<String>>>,
    /// The key of each resource's newest create.
    keys: Arc<Mutex<BTreeMap<String, String>>>,
}

impl Queues {
    fn raw(team: &Team) -> Self {
        let queues = Self::start(false);
        team.clone().with_mock(&queues.mock);
        queues
    }

    fn in_catalog(team: &Team) -> Self {
        let queues = Self::start(true);
        let queue = json!({
            "base": "queue",
            "settings": {
                "capacity": {"type": "integer", "to": "size"},
                "place": {"type": "string", "to": "region", "values": {"home": "eu", "abroad": "us"}},
                "label": {"type": "string", "to": "note"},
            },
            "fixed": {"retention": 3},
            "initial": {"tags": {"name": "${{ resource.uniqueName }}", "token": "${{ generated.password }}"}},
            "outputs": {"url": "url", "token": "tags.token"},
        });
        let spec =
            json!({"category": "small", "http": {"url": queues.mock.url}, "catalog": {"queue": queue}});
        assert_eq!(team.provisioner("catalog", spec), "The backend answers.");
        queues
    }

    fn start(is_catalog: bool) -> Self {
        let queues = Self { mock: Mock::start(), is_catalog, written: Arc::default(), keys: Arc::default() };
        queues.hold(&[]);
        queues
    }
}

impl Backend for Queues {
    const OUTPUT: &str = "url";

    fn resource(&self, _: &str, shape: Shape, note: &str) -> Value {
        if self.is_catalog {
            let place = if shape.is_variant { "abroad" } else { "home" };
            json!({"type": "small/queue", "settings": {"capacity": shape.size, "place": place, "label": note}})
        } else {
            let region = if shape.is_variant { "us" } else { "eu" };
            json!({"type": "mock/queue", "settings": {"size": shape.size, "region": region, "note": note}})
        }
    }

    fn objects(&self) -> BTreeMap<String, Object> {
        let mut objects = BTreeMap::new();
        for name in self.mock.resources() {
            let settings = self.mock.settings(&name);
            let object = Object {
                identity: self.keys.lock().unwrap()[&name].clone(),
                shape: Shape {
                    size: settings["size"].as_u64().unwrap(),
                    is_variant: settings["region"] == "us",
                },
                note: settings["note"].as_str().unwrap().to_owned(),
            };
            assert!(objects.insert(name.clone(), object).is_none(), "{name} exists twice");
        }
        objects
    }

    fn written(&self) -> BTreeSet<String> {
        std::mem::take(&mut self.written.lock().unwrap())
    }

    fn resize_by_hand(&self, name: &str, size: u64) {
        self.mock.change_by_hand(name, |settings| settings["size"] = json!(size));
    }

    fn delete_by_hand(&self, name: &str) {
        self.mock.delete_by_hand(name);
    }

    fn hold(&self, calls: &[Call]) {
        let held: Vec<_> = calls.iter().map(|call| call.name()).collect();
        let written = self.written.clone();
        let keys = self.keys.clone();
        self.mock.inject(move |request, body| {
            let (action, name) = request.split_once(' ')?;
            if action == "create" {
                keys.lock().unwrap().insert(name.to_owned(), body["key"].to_string());
            }
            written.lock().unwrap().insert(name.to_owned());
            held.contains(&name).then_some(Fault::HangAfter)
        });
    }

    fn has_received(&self, call: Call) -> bool {
        let exists = self.mock.resources().iter().any(|name| name == call.name());
        exists == matches!(call, Call::Create(_))
    }

    fn let_go(&self) {
        self.hold(&[]);
    }
}

/// The backend `terraform`, with the provider `restapi`.
struct RestObjects {
    rest: Rest,
    seen_writes: Mutex<usize>,
}

impl RestObjects {
    fn start(team: &Team) -> Self {
        let rest = Rest::with_stale_reads();
        team.clone().with_provider(rest.provider());
        Self { rest, seen_writes: Mutex::default() }
    }
}

impl Backend for RestObjects {
    const OUTPUT: &str = "id";
    const FINDS_INTERRUPTED_CREATES: bool = false;
    const KEEPS_SIZE_AND_NOTE_TOGETHER: bool = true;

    fn resource(&self, name: &str, shape: Shape, note: &str) -> Value {
        let data = json!({"id": name, "size": shape.size, "variant": shape.is_variant, "note": note});
        let settings = json!({"path": "/things", "data": data.to_string(), "force_new": ["variant"]});
        json!({"type": "terraform/restapi_object", "settings": settings})
    }

    fn objects(&self) -> BTreeMap<String, Object> {
        let things = self.rest.things();
        assert!(things.made_twice.is_empty(), "made twice: {:?}", things.made_twice);
        let mut objects = BTreeMap::new();
        for (name, thing) in &things.objects {
            let create = things.writes.iter().rposition(|(method, id)| method == Method::POST && id == name);
            let object = Object {
                identity: format!("made by write {}", create.unwrap()),
                shape: Shape { size: thing["size"].as_u64().unwrap(), is_variant: thing["variant"] == true },
                note: thing["note"].as_str().unwrap().to_owned(),
            };
            objects.insert(name.clone(), object);
        }
        objects
    }

    fn written(&self) -> BTreeSet<String> {
        let writes = &self.rest.things().writes;
        let seen = std::mem::replace(&mut *self.seen_writes.lock().unwrap(), writes.len());
        writes[seen..].iter().map(|(_, id)| id.clone()).collect()
    }

    fn resize_by_hand(&self, name: &str, size: u64) {
        self.rest.things().objects.get_mut(name).unwrap()["size"] = json!(size);
    }

    fn delete_by_hand(&self, name: &str) {
        self.rest.things().objects.remove(name).unwrap();
    }

    fn hold(&self, calls: &[Call]) {
        self.rest.things().held = calls.iter().map(|call| call.name().to_owned()).collect();
    }

    fn has_received(&self, call: Call) -> bool {
        let exists = self.rest.things().objects.contains_key(call.name());
        exists == matches!(call, Call::Create(_))
    }

    fn let_go(&self) {
        self.hold(&[]);
    }
}

/// The backend `kubernetes`. The ConfigMap of `edited1` is `edited1.plain` or `edited1.variant`.
struct ConfigMaps {
    team: Team,
    /// The paths of the objects whose deletion a finalizer holds up.
    held_deletes: Mutex<Vec<String>>,
    /// No create can be made to wait. So once the object of this path exists, saves are refused.
    held_create: Arc<Mutex<Option<String>>>,
    seen_requests: Mutex<usize>,
}

impl ConfigMaps {
    fn start(team: &Team) -> Self {
        let held_create = Arc::<Mutex<Option<String>>>::default();
        let held = held_create.clone();
        // The gate lasts until the tests end, and must not keep the servers running.
        let world = Arc::downgrade(&team.world);
        Gate::on_saves(&team.world, move |_| {
            let path = held.lock().unwrap().clone();
            match (path, world.upgrade()) {
                (Some(path), Some(world)) => tokio::task::block_in_place(|| world.get(&path).is_err()),
                _ => true,
            }
        });
        team.world.start_operator();
        let team = team.clone().with_kubernetes();
        Self { team, held_deletes: Mutex::default(), held_create, seen_requests: Mutex::default() }
    }

    fn path(&self, name: &str) -> String {
        self.team.path(&format!("configmaps/{name}.plain"))
    }
}

impl Backend for ConfigMaps {
    const OUTPUT: &str = "metadata.uid";

    fn resource(&self, name: &str, shape: Shape, note: &str) -> Value {
        let suffix = if shape.is_variant { "variant" } else { "plain" };
        let manifest = json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": format!("{name}.{suffix}")},
            "data": {"size": shape.size.to_string(), "note": note},
        });
        json!({"type": "kubernetes/object", "settings": manifest})
    }

    fn objects(&self) -> BTreeMap<String, Object> {
        let list = self.team.world.get(&self.team.path("configmaps")).unwrap();
        let mut objects = BTreeMap::new();
        for map in list["items"].as_array().unwrap() {
            let text = |pointer| map.pointer(pointer).unwrap().as_str().unwrap();
            let (name, suffix) = text("/metadata/name").split_once('.').unwrap();
            let object = Object {
                identity: text("/metadata/uid").to_owned(),
                shape: Shape { size: text("/data/size").parse().unwrap(), is_variant: suffix == "variant" },
                note: text("/data/note").to_owned(),
            };
            assert!(objects.insert(name.to_owned(), object).is_none(), "{name} exists twice");
        }
        objects
    }

    fn written(&self) -> BTreeSet<String> {
        let audit = self.team.world.audit();
        let seen = std::mem::replace(&mut *self.seen_requests.lock().unwrap(), audit.len());
        let mut written = BTreeSet::new();
        for request in &audit[seen..] {
            let (verb, uri) = request.split_once(' ').unwrap();
            let is_write = !["get", "list", "watch"].contains(&verb) && !uri.contains("dryRun=All");
            if is_write && let Some((_, rest)) = uri.split_once("/configmaps") {
                written.insert(rest.trim_start_matches('/').split('.').next().unwrap().to_owned());
            }
        }
        written
    }

    fn resize_by_hand(&self, name: &str, size: u64) {
        self.team.world.patch(&self.path(name), &json!({"data": {"size": size.to_string()}}));
    }

    fn delete_by_hand(&self, name: &str) {
        self.team.world.delete(&self.path(name));
    }

    fn hold(&self, calls: &[Call]) {
        for call in calls {
            let path = self.path(call.name());
            match call {
                Call::Create(_) => *self.held_create.lock().unwrap() = Some(path),
                Call::Delete(_) => {
                    self.team.world.patch(&path, &json!({"metadata": {"finalizers": ["example.com/hold"]}}));
                    self.held_deletes.lock().unwrap().push(path);
                }
            }
        }
    }

    fn has_received(&self, call: Call) -> bool {
        let map = self.team.world.get(&self.path(call.name()));
        match call {
            Call::Create(_) => map.is_ok(),
            Call::Delete(_) => map.unwrap()["metadata"]["deletionTimestamp"].is_string(),
        }
    }

    fn let_go(&self) {
        *self.held_create.lock().unwrap() = None;
        for path in self.held_deletes.lock().unwrap().drain(..) {
            self.team.world.patch(&path, &json!({"metadata": {"finalizers": null}}));
        }
    }
}
