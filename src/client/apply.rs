use std::time::Duration;

use super::wait::Wait;
use super::{Error, Remote};
use crate::api::status::{ApplyResult, ApprovalResult, EnvironmentStatus, LastApply, Phase};
use crate::api::{APPROVE, APPROVED_BY, ENVIRONMENTS, EnvironmentObject, OVERRIDE, OVERRIDE_REASON, Signed};
use crate::k8s::describe;

const NEXT_PLAN: Duration = Duration::from_secs(10);

pub enum ApplyEnd {
    Finished {
        result: ApplyResult,
        report: String,
    },
    /// The Environment was being deleted, and its deletion has finished.
    EnvironmentGone,
    /// The approval stays, and a policy keeps its plan from starting.
    Waiting(String),
}

/// Adds the `user` to those who approve the plan, or the Preview, of this id.
pub async fn approve(remote: &Remote, name: &str, id: &str, user: &str) -> Result<EnvironmentObject, Error> {
    let annotations = async |object: &EnvironmentObject| {
        // A Preview's id that stands for this plan stays, with its names. Git would only bring it back.
        let annotated = object.annotation(APPROVE).map(str::trim);
        let waiting = object.status.waiting_approval_of(id).filter(|it| annotated == Some(&it.value));
        let id = waiting.map_or(id, |it| &it.value);
        // Names that have outlasted their approval were withdrawn with it.
        let is_approved = object.annotation(APPROVE).is_some_and(|it| !it.trim().is_empty());
        let earlier =
            object.annotation(APPROVED_BY).and_then(Signed::parse).filter(|it| is_approved && it.id == id);
        let mut signed = earlier.unwrap_or_else(|| Signed { id: id.to_owned(), users: Vec::new() });
        signed.add(user);
        Ok(vec![(APPROVE, Some(id.to_owned())), (APPROVED_BY, Some(signed.to_string()))])
    };
    remote.edit_annotations(name, annotations).await
}

/// Lets the plan of this id pass windows and freezes.
pub async fn override_policies(remote: &Remote, name: &str, id: &str, reason: &str) -> Result<(), Error> {
    let signed = Signed { id: id.to_owned(), users: vec![remote.user().await?] };
    let annotations = async |_: &EnvironmentObject| {
        Ok(vec![(OVERRIDE, Some(signed.to_string())), (OVERRIDE_REASON, Some(reason.to_owned()))])
    };
    remote.edit_annotations(name, annotations).await.map(drop)
}

/// Approves the plan `id`, and follows its apply to the end.
///
/// The time-out holds until the apply has begun. From then on it may take as long as it needs.
pub async fn approve_and_follow(
    remote: &Remote,
    name: &str,
    id: &str,
    user: &str,
    timeout: Duration,
    mut on_progress: impl FnMut(&LastApply),
) -> Result<ApplyEnd, Error> {
    let approved = approve(remote, name, id, user).await?;
    let id = approved.annotation(APPROVE).unwrap_or(id);
    let is_deleting = approved.metadata.deletion_timestamp.is_some();
    let mut wait = Wait::start(timeout);
    loop {
        let object = match remote.environments().get_opt(name).await {
            Ok(Some(object)) => object,
            Ok(None) if is_deleting => return Ok(ApplyEnd::EnvironmentGone),
            Ok(None) => return Err(format!("the Environment {name} was deleted").into()),
            Err(error) => {
                return Err(format!("lost sight of the apply, which goes on: {}", describe(&error)).into());
            }
        };
        let status = &object.status;
        let approval = status.approval.as_ref().filter(|it| it.value == id);
        let plan = approval.and_then(|it| it.plan.as_deref()).unwrap_or(id);
        let apply = status.last_apply.as_ref().filter(|it| it.plan == plan);
        let past = status.history.iter().find(|it| it.plan == plan);
        match (past.map(|it| it.result), approval) {
            (Some(ApplyResult::Running), _) if let Some(why) = &status.waiting_for => {
                return Ok(ApplyEnd::Waiting(format!("The apply has paused. {why}")));
            }
            (Some(ApplyResult::Running), _) if object.is_suspended() => {
                return Err("the apply has paused, since the Environment is suspended".into());
            }
            (Some(ApplyResult::Running), _) => {
                if let Some(apply) = apply {
                    on_progress(apply);
                }
                wait.pause().await;
            }
            (Some(result), _) => {
                let report = match apply {
                    Some(apply) => apply.text.clone(),
                    None => short_report(result, plan),
                };
                return Ok(ApplyEnd::Finished { result, report });
            }
            (None, Some(approval)) if approval.result != ApprovalResult::Waiting => {
                return Err(approval.message.clone().into());
            }
            (None, Some(approval))
                if status.barrier().is_some()
                    && approval.consent.approvers.iter().any(|it| it.name == user) =>
            {
                return Ok(ApplyEnd::Waiting(approval.message.clone()));
            }
            (None, approval) => {
                let stall =
                    status.conditions.iter().find(|it| it.type_ == "Stalled" && status.plan.is_none());
                let obstacle = approval.map(|it| it.message.clone()).or(stall.map(|it| it.message.clone()));
                wait.or_give_up(obstacle).await.map_err(|why| {
                    let withdraw = withdraw_command(remote, name);
                    format!("{}. The approval stays until: {withdraw}", why.trim_end_matches('.'))
                })?;
            }
        }
    }
}

/// The status once it has the plan that follows the apply of `applied`. None if that doesn't come in time.
pub async fn status_after(
    remote: &Remote,
    name: &str,
    applied: &str,
    timeout: Duration,
) -> Option<EnvironmentStatus> {
    let mut wait = Wait::start(timeout.min(NEXT_PLAN));
    loop {
        let status = remote.environments().get_opt(name).await.ok()??.status;
        let is_over = status.phase != Phase::Applying;
        if is_over && status.plan.as_ref().is_none_or(|plan| plan.id.as_deref() != Some(applied)) {
            return Some(status);
        }
        wait.or_give_up(None).await.ok()?;
    }
}

/// For an apply whose report a newer one has replaced in the status.
pub(super) fn short_report(result: ApplyResult, plan: &str) -> String {
    format!("apply {} (plan {plan})", format!("{result:?}").to_lowercase())
}

pub fn withdraw_command(remote: &Remote, name: &str) -> String {
    format!("kubectl annotate {ENVIRONMENTS} {name} -n {} {APPROVE}- {APPROVED_BY}-", remote.namespace)
}
