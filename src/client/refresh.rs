use std::time::Duration;

use super::details::details;
use super::wait::Wait;
use super::{Error, Remote};
use crate::api::REFRESH;
use crate::api::details::PlanStatus;
use crate::api::status::{ApplyResult, EnvironmentStatus};

/// Asks for a refresh, and returns the status once that is done and no apply is running.
pub async fn refresh(remote: &Remote, name: &str, timeout: Duration) -> Result<EnvironmentStatus, Error> {
    let before = remote.environment(name).await?;
    let mut wait = Wait::start(timeout);
    let token = format!("{}-{:04x}", jiff::Timestamp::now().as_second(), rand::random::<u16>());
    let mut object =
        if before.is_suspended() { before.clone() } else { remote.annotate(name, REFRESH, &token).await? };
    loop {
        if object.is_suspended() {
            return Err(format!(
                "the Environment {name} is suspended, so it is not planned; `joomiz plan -f` still works"
            )
            .into());
        }
        let status = &object.status;
        let handled = status.last_handled_refresh.as_deref();
        // If somebody has overwritten our request, theirs is newer, so its answer is fresh enough.
        let is_later_request_handled =
            handled == object.annotation(REFRESH) && handled != before.annotation(REFRESH);
        let is_handled = handled == Some(&token) || is_later_request_handled;
        let running = status.last_apply.as_ref().filter(|apply| apply.result == ApplyResult::Running);
        if is_handled && running.is_none() && Some(status.observed_generation) == object.metadata.generation {
            return Ok(object.status);
        }
        wait.or_give_up(running.map(|apply| format!("the apply of plan {} is still running", apply.plan)))
            .await?;
        object = remote.environment(name).await?;
    }
}

/// What a refresh has found, in full. If only the status's part of it can be had, `on_partial` is told why.
pub async fn plan_status(
    remote: &Remote,
    status: EnvironmentStatus,
    shows_real: bool,
    on_partial: impl FnOnce(&Error),
) -> Result<PlanStatus, Error> {
    let (Some(drift), Some(plan)) = (status.drift, status.plan) else {
        let stall = status.conditions.into_iter().find(|it| it.type_ == "Stalled");
        return Err(stall.map(|it| it.message).unwrap_or_default().into());
    };
    let details = match (&plan.secret_name, shows_real) {
        (Some(name), true) => Some(details(remote, name, &plan.secret_digest).await?),
        (Some(name), false) if plan.truncated || drift.truncated => {
            details(remote, name, &plan.secret_digest).await.inspect_err(on_partial).ok()
        }
        _ => None,
    };
    let whole = details.and_then(|it| if shows_real { it.real } else { it.uncut });
    Ok(whole.unwrap_or(PlanStatus { drift, plan, checks: status.checks }))
}
