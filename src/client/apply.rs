use std::time::Duration;

use super::wait::Wait;
use super::{Error, Remote};
use crate::api::status::{ApplyResult, ApprovalResult, EnvironmentStatus, LastApply, Phase};
use crate::api::{APPROVE, ENVIRONMENTS};
use crate::k8s::describe;

const NEXT_PLAN: Duration = Duration::from_secs(10);

pub enum ApplyEnd {
    Finished {
        result: ApplyResult,
        report: String,
    },
    /// The Environment was being deleted, and its deletion has finished.
    EnvironmentGone,
}

/// Approves the plan `id`, and follows its apply to the end.
///
/// The time-out holds until the apply has begun. From then on it may take as long as it needs.
pub async fn approve_and_follow(
    remote: &Remote,
    name: &str,
    id: &str,
    timeout: Duration,
    mut on_progress: impl FnMut(&LastApply),
) -> Result<ApplyEnd, Error> {
    let approved = remote.annotate(name, APPROVE, Some(id), None).await?;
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
        let apply = status.last_apply.as_ref().filter(|it| it.plan == id);
        let past = status.history.iter().find(|it| it.plan == id);
        match (past.map(|it| it.result), status.approval.as_ref().filter(|it| it.value == id)) {
            (Some(ApplyResult::Running), _) if object.spec.as_ref().is_ok_and(|spec| spec.suspend) => {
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
                    None => short_report(result, id),
                };
                return Ok(ApplyEnd::Finished { result, report });
            }
            (None, Some(approval)) if approval.result != ApprovalResult::Waiting => {
                return Err(approval.message.clone().into());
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
    format!("kubectl annotate {ENVIRONMENTS} {name} -n {} {APPROVE}-", remote.namespace)
}
