//! What a platform team, approvers and a pipeline do.

use std::sync::Arc;

use jiff::SignedDuration;
use rand::seq::IndexedRandom;
use serde_json::{Value as Json, json};
use tokio::sync::Notify;

use super::people::{Operation, annotate, commit, edit_locally, publish, status};
use super::world::World;
use crate::api::{APPROVE, APPROVED_BY, HOLD, HOLD_NOTES, OVERRIDE, OVERRIDE_REASON};
use crate::model::ambient;

/// No object may have this size. Nor may its note end so, which is known only in the apply if it is another's id.
pub const DENIED: i64 = 3;
/// It is open in each even minute.
const WINDOW: &str = "*/2 * * * *";

#[derive(Default)]
pub struct PullRequest {
    pub file: String,
    pub asked: Arc<Notify>,
    /// From the last answer.
    pub id: Option<String>,
}

pub const OPERATIONS: [(&str, u32, Operation); 13] = [
    ("freeze", 2, freeze),
    ("freeze during an apply", 6, |world| {
        world.promises.record.running().is_some().then(|| freeze(world))?
    }),
    ("thaw", 25, |world| set_in_policy(world, "freeze", Json::Null)),
    ("set a window", 1, |world| {
        set_in_policy(world, "windows", json!([{"schedule": WINDOW, "duration": "1m"}]))
    }),
    ("set rules", 3, |world| {
        let denied = format!(
            r#"anytrue([for c in plan.changes : try(c.after.size, 0) == {DENIED} || try(endswith(c.after.note, "{DENIED}"), false)])"#
        );
        let rules = json!([
            {"name": "denied", "when": denied, "then": "Deny"},
            {"name": "two", "when": "plan.destructive", "then": "RequireApprovers", "approvers": 2},
        ]);
        set_in_policy(world, "rules", rules)
    }),
    ("allow only Manual", 1, |world| set_in_policy(world, "approvalModes", json!(["Manual"]))),
    ("drop the policy", 5, drop_the_policy),
    ("approve by name", 25, approve_by_name),
    ("override", 12, |world| {
        let status = status(world);
        status["policy"]["barrier"].as_str()?;
        let id = status["plan"]["id"].as_str().or(status["lastApply"]["plan"].as_str())?.to_owned();
        annotate(world, OVERRIDE_REASON, Some("urgent".to_owned()));
        annotate(world, OVERRIDE, Some(format!("{id}:carol")))
    }),
    ("open a pull request", 10, |world| {
        edit_locally(world)?;
        world.pull_request.file = publish(world);
        world.pull_request.asked.notify_one();
        Some(())
    }),
    ("merge it", 120, |world| {
        let id = world.pull_request.id.take()?;
        commit(world);
        annotate(world, APPROVE, Some(id))
    }),
    ("approve a Preview early", 30, |world| annotate(world, APPROVE, Some(world.pull_request.id.clone()?))),
    ("hold for a while", 2, |world| {
        let id = *["a", "b", "*"].choose(&mut world.rng)?;
        let until = ambient::now() + SignedDuration::from_secs(*[1, 5, 20].choose(&mut world.rng)?);
        annotate(world, HOLD_NOTES, Some(json!({id: {"until": until}}).to_string()))?;
        annotate(world, HOLD, Some(id.to_owned())).or(Some(()))
    }),
];

fn freeze(world: &mut World) -> Option<()> {
    set_in_policy(world, "freeze", json!({"reason": "year end"}))
}

fn set_in_policy(world: &mut World, field: &str, value: Json) -> Option<()> {
    let mut spec = world.api.etcd.policy.clone();
    if spec[field] == value {
        return None;
    }
    spec[field] = value;
    world.api.set_policy(spec);
    Some(())
}

pub fn drop_the_policy(world: &mut World) -> Option<()> {
    world.api.etcd.policy.is_object().then(|| world.api.set_policy(Json::Null))
}

/// As `joomiz apply` does, for alice and then for bob.
fn approve_by_name(world: &mut World) -> Option<()> {
    let id = status(world)["plan"]["id"].as_str()?.to_owned();
    let annotations = &world.api.etcd.environment.as_ref()?["metadata"]["annotations"];
    let has_alice = annotations[APPROVED_BY].as_str().is_some_and(|it| it.starts_with(&id));
    let names = if has_alice { "alice,bob" } else { "alice" };
    annotate(world, APPROVE, Some(id.clone()));
    annotate(world, APPROVED_BY, Some(format!("{id}:{names}"))).or(Some(()))
}
