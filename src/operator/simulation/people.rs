//! What people do to an Environment, its file, its cloud and its cluster.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use serde_json::{Value as Json, json};
use tokio::time::Instant;

use super::api_server::{NAMESPACE, PEER};
use super::file::Resource;
use super::team;
use super::world::World;
use crate::api::{APPROVE, CANCEL, HOLD};
use crate::model::ambient;
use crate::record::Progress;
use crate::status::history::time;
use crate::testing::cloud::{SECRET, Thing};
use crate::value::Value;

/// Nobody but those who may read Secrets is to see it.
pub const REAL_TEXT: &str = "typed-by-hand";

const IDS: [&str; 9] = [
    "a",
    "b",
    "c",
    r#"e["x"]"#,
    r#"e["y, z"]"#,
    r#"f["x"]"#,
    "module.m.thing.g",
    "module.m.thing.h",
    "module.m.thing.i[0]",
];

/// None if it can't be done just now.
pub type Operation = fn(&mut World) -> Option<()>;

/// Each with its weight.
const OPERATIONS: [(&str, u32, Operation); 42] = [
    ("approve", 60, |world| annotate(world, APPROVE, Some(status(world)["plan"]["id"].as_str()?.to_owned()))),
    ("accept", 3, |world| {
        annotate(world, APPROVE, Some(status(world)["drift"]["acceptId"].as_str()?.to_owned()))
    }),
    ("withdraw", 6, |world| annotate(world, APPROVE, None)),
    ("cancel", 5, cancel),
    ("cancel during a replacement", 300, |world| if is_replacing(world) { cancel(world) } else { None }),
    ("hold", 3, |world| {
        let id = IDS.into_iter().chain(["e", "module.m"]).choose(&mut world.rng)?;
        annotate(world, HOLD, Some(id.to_owned()))
    }),
    ("release", 6, |world| annotate(world, HOLD, None)),
    ("suspend", 2, |world| set(world, "suspend", json!(true))),
    ("go on", 40, |world| set(world, "suspend", json!(false)).or_else(|| leave_never(world))),
    ("change the mode", 6, |world| {
        let mode = ["Manual", "Manual", "SelfHeal", "Auto", "Auto", "Never"].choose(&mut world.rng)?;
        set(world, "approval", json!(mode))
    }),
    ("change the deletion policy", 5, change_deletion_policy),
    ("retain during a destroy", 30, |world| {
        let is_destroying =
            status(world)["phase"] == "Deleting" && status(world)["lastApply"]["result"] == "Running";
        is_destroying.then(|| set(world, "deletionPolicy", json!("Retain")))?
    }),
    ("delete", 3, delete),
    ("create again", 60, create),
    ("edit", 22, edit),
    ("rename an output", 2, |world| {
        world.file.output = Some(format!("OUT_{}", world.rng.random::<u16>()));
        commit(world)
    }),
    ("move", 3, rename),
    ("import", 2, import),
    ("adopt", 3, |world| {
        let id = add(world)?;
        let thing = world.terraform_hands_over();
        world.file.adoptions.insert(id.to_owned(), thing);
        commit(world)
    }),
    ("observe or stop observing", 2, |world| {
        world.file.observes ^= true;
        commit(world)
    }),
    ("Terraform applies", 8, |world| world.file.observes.then(|| world.terraform_applies())),
    ("Terraform repairs", 6, World::terraform_repairs),
    ("the states are cut short", 2, |world| {
        world.estate.is_unreadable = true;
        world.write_states();
        Some(())
    }),
    ("forget", 2, forget),
    ("protect", 2, protect),
    ("mend the file", 30, |world| status(world)["plan"]["errors"].is_array().then(|| mend(world))?),
    ("absorb", 3, absorb),
    ("rotate a Secret", 1, |world| {
        rotate(world);
        Some(())
    }),
    ("change the peer's output", 3, |world| {
        world.peer.note += 1;
        commit_peer(world)
    }),
    ("break the peer", 2, |world| {
        world.peer.is_broken = true;
        commit_peer(world)
    }),
    ("let the peer consume", 2, |world| {
        world.peer.consumes = true;
        commit_peer(world)
    }),
    ("mend the peer", 10, |world| {
        let is_of_use =
            world.peer.consumes && !world.peer.is_broken && status(world)["plan"]["errors"].is_null();
        if is_of_use && world.rng.random_ratio(4, 5) { None } else { mend_peer(world) }
    }),
    ("depend on the peer", 3, |world| {
        (!world.peer.consumes).then(|| set(world, "dependsOn", json!([{"name": PEER}])))?
    }),
    ("Git goes away", 2, |world| set_git_away(world, true)),
    ("Git comes back", 15, |world| set_git_away(world, false)),
    ("change by hand", 5, change_by_hand),
    ("delete by hand", 1, |world| {
        let id = world.cloud.things.keys().choose(&mut world.rng)?.clone();
        world.note_change_by_hand(&id);
        world.cloud.things.remove(&id).map(drop)
    }),
    ("bloat the file", 1, |world| {
        world.file.is_bloated = true;
        commit(world)
    }),
    ("another tenant fills the memory", 1, |world| {
        let seconds = *[1, 10, 200].choose(&mut world.rng)?;
        world.crowded_until = Some(Instant::now() + Duration::from_secs(seconds));
        world.follow_neighbour();
        Some(())
    }),
    ("back up", 2, back_up),
    ("back up during an apply", 15, |world| {
        world.promises.record.running().is_some().then(|| back_up(world))?
    }),
    ("restore", 2, |world| {
        let backup = world.backup.take()?;
        world.restore(backup);
        world.write_states();
        Some(())
    }),
];

pub fn names() -> Vec<&'static str> {
    OPERATIONS.iter().chain(&team::OPERATIONS).map(|(name, ..)| *name).collect()
}

pub fn begin(world: &mut World) {
    rotate(world);
    // Left to chance, a consumer would mostly be in a cycle, or have nothing to read.
    if world.rng.random_ratio(1, 3) {
        world.peer.consumes = true;
        world.file.output = Some("OUT".to_owned());
    }
    commit_peer(world);
    world.terraform_applies();
    world.file.observes = world.rng.random_ratio(1, 4);
    for _ in 0..3 {
        add(world);
    }
    create(world);
    world.note_what_is_said(true);
}

pub fn act(world: &mut World) {
    let all = [&OPERATIONS[..], &team::OPERATIONS].concat();
    loop {
        let (name, _, operation) = all.choose_weighted(&mut world.rng, |(_, weight, _)| *weight).unwrap();
        if operation(world).is_some() {
            world.happen(name);
            return world.note_what_is_said(
                !["approve", "approve by name", "withdraw", "back up", "back up during an apply"]
                    .contains(name),
            );
        }
    }
}

/// Takes one step towards being in sync. Returns true once none is needed.
pub fn tidy_up(world: &mut World) -> bool {
    let is_deleting =
        world.api.etcd.environment.as_ref().is_some_and(|it| it["metadata"]["deletionTimestamp"].is_string());
    let is_stuck = is_deleting && status(world)["plan"]["id"].is_null();
    let undone = [
        create(world),
        set(world, "suspend", json!(false)),
        set(world, "approval", json!("Manual")),
        annotate(world, HOLD, None),
        mend(world),
        team::drop_the_policy(world),
        mend_peer(world),
        set_git_away(world, false),
        world.terraform_repairs(),
    ];
    let has_undone = undone.iter().any(Option::is_some);
    let has_released = !has_undone && is_stuck && set(world, "deletionPolicy", json!("Retain")).is_some();
    let plan = status(world)["plan"]["id"].as_str().map(str::to_owned);
    if !has_undone && plan.is_some() {
        annotate(world, APPROVE, plan);
    }
    world.log("tidy up");
    world.note_what_is_said(has_undone || has_released);
    !has_undone && status(world)["phase"] == "InSync"
}

pub fn status(world: &World) -> &Json {
    world.api.etcd.environment.as_ref().map_or(&Json::Null, |object| &object["status"])
}

pub fn annotate(world: &mut World, key: &str, value: Option<String>) -> Option<()> {
    if world.api.etcd.environment.as_ref()?["metadata"]["annotations"][key] == json!(value) {
        return None;
    }
    world.log(format!("  {key}={value:?}"));
    let edit = |object: &mut Json| {
        let annotations = object["metadata"]["annotations"].as_object_mut().unwrap();
        match value {
            Some(value) => annotations.insert(key.to_owned(), value.into()),
            None => annotations.remove(key),
        };
    };
    world.api.edit_environment(edit).map(drop)
}

fn back_up(world: &mut World) -> Option<()> {
    (!world.promises.is_restore_pending()).then(|| world.backup = Some(world.api.etcd.clone()))
}

fn cancel(world: &mut World) -> Option<()> {
    annotate(world, CANCEL, Some(status(world)["lastApply"]["id"].as_str()?.to_owned()))
}

/// Whether a replacement is deleting its old object, and has yet to make the new one.
fn is_replacing(world: &World) -> bool {
    let record = &world.promises.record;
    let mut steps = record.running().into_iter().flat_map(|(_, approved)| &approved.steps);
    steps.any(|(id, step)| step.deletes_first() && record.report.progress(id) == Some(&Progress::Removing))
}

fn set(world: &mut World, field: &str, value: Json) -> Option<()> {
    if world.api.etcd.environment.as_ref()?["spec"][field] == value {
        return None;
    }
    world.log(format!("  {field}: {}", value.as_str().map_or_else(|| value.to_string(), str::to_owned)));
    world.api.edit_environment(|object| object["spec"][field] = value).map(drop)
}

fn leave_never(world: &mut World) -> Option<()> {
    let is_never = world.api.etcd.environment.as_ref()?["spec"]["approval"] == "Never";
    (is_never && world.rng.random_ratio(1, 3)).then(|| set(world, "approval", json!("Manual")))?
}

fn deletion_policy(world: &mut World) -> Json {
    json!(["Retain", "DestroyOnApproval", "Destroy"].choose(&mut world.rng))
}

fn change_deletion_policy(world: &mut World) -> Option<()> {
    let policy = deletion_policy(world);
    set(world, "deletionPolicy", policy)
}

fn create(world: &mut World) -> Option<()> {
    if world.api.etcd.environment.is_some() {
        return None;
    }
    let text = publish(world);
    let mode = ["Manual", "Manual", "Auto", "Never"].choose(&mut world.rng)?;
    let spec = json!({"joomizYaml": text, "approval": mode, "deletionPolicy": deletion_policy(world), "suspend": false});
    world.log(format!("  {spec}"));
    world.api.create_environment(spec);
    Some(())
}

fn delete(world: &mut World) -> Option<()> {
    world.api.etcd.environment.as_ref().filter(|it| it["metadata"]["deletionTimestamp"].is_null())?;
    world
        .api
        .edit_environment(|object| object["metadata"]["deletionTimestamp"] = json!(time(ambient::now())))
        .map(drop)
}

fn rotate(world: &mut World) {
    let value = ByteString(format!("{SECRET}-{}", world.rng.random::<u16>()).into_bytes());
    let metadata = ObjectMeta { name: Some("app".to_owned()), ..ObjectMeta::default() };
    let secret =
        Secret { metadata, data: Some(BTreeMap::from([("key".to_owned(), value)])), ..Secret::default() };
    world.api.put_secret(NAMESPACE, secret).unwrap();
}

/// Tags the file's module, and returns the file.
pub fn publish(world: &mut World) -> String {
    world.file.align_loops();
    let module = world.file.module();
    world.modules.insert(module.tag(), module.text);
    world.file.text()
}

pub fn commit(world: &mut World) -> Option<()> {
    let text = publish(world);
    set(world, "joomizYaml", json!(text))
}

fn set_git_away(world: &mut World, is_away: bool) -> Option<()> {
    (std::mem::replace(&mut world.is_git_away, is_away) != is_away).then_some(())
}

fn commit_peer(world: &mut World) -> Option<()> {
    let spec = world.peer.spec();
    if world.api.etcd.peer["spec"] == spec {
        return None;
    }
    world.api.set_peer("spec", spec);
    world.follow_peer();
    Some(())
}

fn mend_peer(world: &mut World) -> Option<()> {
    world.peer.is_broken = false;
    world.peer.consumes = false;
    commit_peer(world)
}

fn some_id(world: &mut World) -> Option<String> {
    world.file.resources.keys().choose(&mut world.rng).cloned()
}

fn free_id(world: &mut World) -> Option<&'static str> {
    let has_room = world.file.resources.len() < 4;
    IDS.into_iter().filter(|id| has_room && !world.file.resources.contains_key(*id)).choose(&mut world.rng)
}

fn add(world: &mut World) -> Option<&'static str> {
    let id = free_id(world)?;
    let resource = Resource {
        name: format!("n{}", world.rng.random::<u32>()),
        is_keyed: world.rng.random(),
        size: 1,
        uses: some_id(world).filter(|_| world.rng.random()),
        has_secret: world.rng.random(),
        reads_the_peer: !world.peer.consumes && world.rng.random(),
        creates_first: world.rng.random_ratio(1, 3),
        waits: world.rng.random_ratio(1, 3),
        is_gated: world.rng.random_ratio(1, 3),
        ..Resource::default()
    };
    world.file.put(id, resource);
    Some(id)
}

fn edit(world: &mut World) -> Option<()> {
    edit_locally(world)?;
    commit(world)
}

pub fn edit_locally(world: &mut World) -> Option<()> {
    for _ in 0..world.rng.random_range(1..4) {
        let choice = world.rng.random_range(0..12);
        let Some(id) = some_id(world).filter(|_| choice >= 3) else {
            add(world);
            continue;
        };
        let resource = world.file.resources.get_mut(&id)?;
        match choice {
            3..6 => resource.size += 1,
            6..9 => resource.zone ^= 1,
            9 => resource.is_keyed ^= true,
            _ => _ = world.file.take_out(&id),
        }
    }
    Some(())
}

fn rename(world: &mut World) -> Option<()> {
    let old = some_id(world)?;
    let new = free_id(world)?;
    world.file.rename(&old, new);
    commit(world)
}

fn import(world: &mut World) -> Option<()> {
    let id = add(world)?;
    let settings = Value::map([("name", REAL_TEXT.into()), ("zone", "0".into())]);
    let thing = world.cloud.add(Thing { key: None, settings });
    world.file.imports.insert(id.to_owned(), thing);
    commit(world)
}

fn forget(world: &mut World) -> Option<()> {
    let id = some_id(world)?;
    world.file.take_out(&id);
    world.file.forgotten.insert(id);
    commit(world)
}

fn protect(world: &mut World) -> Option<()> {
    let id = some_id(world)?;
    world.file.resources.get_mut(&id)?.is_protected ^= true;
    commit(world)
}

/// Takes out all that can make a file invalid, and lets go of protected resources that it has lost.
fn mend(world: &mut World) -> Option<()> {
    let file = &mut world.file;
    file.moved = None;
    file.is_bloated = false;
    file.imports.clear();
    file.adoptions.clear();
    // The instances of a loop share their condition.
    let can_be_ready = file.resources.values().all(|it| it.size < 100);
    for resource in file.resources.values_mut() {
        resource.is_protected = false;
        resource.waits &= can_be_ready;
    }
    // In a module both kinds have one type, so only an edit of the file can undo a change of its Provisioner.
    for (id, entry) in world.promises.record.resources.iter().filter(|(id, _)| id.is_in_a_module()) {
        if let Some(resource) = file.resources.get_mut(&**id) {
            resource.is_keyed = entry.intended.provisioner == "keyed";
        }
    }
    let protected = world.promises.record.resources.iter().filter(|(_, entry)| entry.intended.is_protected());
    let lost: Vec<_> =
        protected.map(|(id, _)| id.to_string()).filter(|id| !file.resources.contains_key(id)).collect();
    file.forgotten.extend(lost);
    commit(world)
}

/// Writes the real size into the file, as `joomiz absorb` does.
fn absorb(world: &mut World) -> Option<()> {
    let drifted = status(world)["drift"]["resources"].as_array()?.iter().find_map(|resource| {
        let size = resource["settings"].as_array()?.iter().find(|it| it["path"] == "size")?;
        Some((resource["id"].as_str()?.to_owned(), size["real"].as_str()?.parse().ok()?))
    });
    let (id, size) = drifted?;
    world.file.resources.get_mut(&id)?.size = size;
    commit(world)
}

fn change_by_hand(world: &mut World) -> Option<()> {
    let (setting, value) = match world.rng.random_range(0..3) {
        0 => ("name", REAL_TEXT.into()),
        _ => ("size", Value::from(world.rng.random_range(100..200_i64))),
    };
    let id = world.cloud.things.keys().choose(&mut world.rng)?.clone();
    world.cloud.things.get_mut(&id)?.settings.set(&[setting.into()], value);
    world.note_change_by_hand(&id);
    Some(())
}
