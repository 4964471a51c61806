//! Plans that make the same change, so that one review can stand for all of them.

use std::collections::HashMap;

use futures::StreamExt;

use super::{Remote, plan_status};
use crate::api::EnvironmentObject;
use crate::api::status::Plan;
use crate::model::EnvironmentId;
use crate::plan::LONGEST_IN_A_DIFF;

/// Stands for each one's own name in what a group shows.
const ANY_ENVIRONMENT: &str = "(the Environment)";

pub struct Group<T> {
    /// The short form of each member's plan, without its first line.
    pub diff: String,
    pub members: Vec<T>,
}

/// What has to be equal. A plan that is cut is like no other, since nobody has seen the rest.
pub fn likeness(id: &EnvironmentId, plan: &Plan) -> (String, Vec<String>) {
    let whole = plan.short_form();
    let (_, body) = whole.split_once('\n').unwrap_or_default();
    let values =
        plan.changes.iter().flat_map(|it| &it.settings).flat_map(|it| [&it.before, &it.after]).flatten();
    let folded = values.filter(|value| value.len() > LONGEST_IN_A_DIFF).cloned();
    let own = plan.truncated.then(|| id.to_string());
    let diff = body.replace(
        &format!("there is no Environment {id} yet"),
        &format!("{ANY_ENVIRONMENT} doesn't exist yet"),
    );
    (diff, folded.chain(own).chain([plan.incomplete.to_string()]).collect())
}

/// The largest first. Members keep their order.
pub fn grouped<T>(all: Vec<T>, plan_of: impl Fn(&T) -> (EnvironmentId, &Plan)) -> Vec<Group<T>> {
    let mut places = HashMap::new();
    let mut groups = Vec::<Group<T>>::new();
    for member in all {
        let (id, plan) = plan_of(&member);
        let place = *places.entry(likeness(&id, plan)).or_insert_with_key(|(diff, _)| {
            groups.push(Group { diff: diff.clone(), members: Vec::new() });
            groups.len() - 1
        });
        groups[place].members.push(member);
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.members.len()));
    groups
}

/// A plan that has an id.
pub struct Waiting {
    pub environment: EnvironmentId,
    pub id: String,
    /// Uncut, if the user may read that.
    pub plan: Plan,
    /// What it waits for besides an approval, or for how long.
    pub obstacle: Option<String>,
    pub is_approved: bool,
}

impl Waiting {
    async fn of(remote: &Remote, object: EnvironmentObject) -> Option<Self> {
        let environment = object.id();
        let is_behind = Some(object.status.observed_generation) != object.metadata.generation;
        let is_suspended = object.is_suspended();
        let status = object.status;
        let id = status.plan.as_ref()?.id.clone()?;
        let obstacle = match (is_behind, is_suspended) {
            (true, _) => Some("The operator has yet to see the last edit.".to_owned()),
            (_, true) => Some("The Environment is suspended.".to_owned()),
            _ => status.waiting_for.clone(),
        };
        let is_approved = status.waiting_approval_of(&id).is_some();
        // The plan's own `truncated` tells if only a part can be had.
        let whole = plan_status(&remote.within(&environment.namespace), status, false, |_| {}).await.ok()?;
        Some(Self { environment, id, plan: whole.plan, obstacle, is_approved })
    }
}

pub async fn waiting(remote: &Remote, selected: Vec<EnvironmentObject>) -> Vec<Group<Waiting>> {
    let all = futures::stream::iter(selected).map(|object| Waiting::of(remote, object));
    let all: Vec<_> = all.buffered(16).filter_map(std::future::ready).collect().await;
    grouped(all, |it| (it.environment.clone(), &it.plan))
}
