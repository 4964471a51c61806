//! Cancelling an apply, and waiting until it has stopped.

use std::time::Duration;

use tokio::time::Instant;

use super::apply::short_report;
use super::wait::Wait;
use super::{Error, Remote};
use crate::api::status::{ApplyResult, ApprovalResult, EnvironmentStatus, LastApply};
use crate::api::{APPROVE, CANCEL};
use crate::k8s::describe;

/// A retry of a failed apply that began just before the cancel takes a moment to show in the status.
const RETRY_SHOWS_WITHIN: Duration = Duration::from_secs(1);

pub struct Cancellation {
    pub end: CancelEnd,
    /// A plan that is approved, and whose apply has not begun. A cancel doesn't withdraw that.
    pub waiting_approval: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum CancelEnd {
    /// There is no apply, or the last one has succeeded. Nothing was written.
    NothingToCancel,
    EnvironmentGone,
    Finished {
        result: ApplyResult,
        report: String,
        /// A newer apply that somebody has approved, and that the cancel leaves alone.
        approved_since: Option<String>,
    },
}

pub enum CancelEvent<'a> {
    /// The annotation now names the apply of this id.
    Requested(&'a str),
    /// The apply still runs, and the Environment is suspended. It is told once.
    Suspended,
    /// It has a replacement to complete, and a freeze pauses that. It is told once.
    Frozen,
    Progress(&'a LastApply),
}

/// What a status says about an apply that was cancelled.
#[derive(Debug, PartialEq)]
enum Seen<'a> {
    Running(&'a LastApply),
    /// An approval mode has begun this newer apply.
    NewerUnasked(&'a str),
    Ended(CancelEnd),
    /// The status doesn't have the apply, as when the spec is invalid or the record can't be read.
    Missing,
}

/// Cancels the last apply unless it has succeeded, and any newer one that an approval mode begins
/// meanwhile. Cancelling a failed apply keeps the approval modes from retrying it.
pub async fn cancel(
    remote: &Remote,
    name: &str,
    timeout: Duration,
    mut on_event: impl FnMut(CancelEvent),
) -> Result<Cancellation, Error> {
    let first = remote.environment(name).await?;
    let (mut id, had_failed) = match &first.status.last_apply {
        // Each operator that knows the cancel annotation also lists an apply's steps.
        Some(apply) if apply.result != ApplyResult::Succeeded && apply.progress.is_empty() => {
            return Err("the operator is too old to cancel an apply. Set spec.suspend to pause it"
                .to_owned()
                .into());
        }
        Some(apply) if apply.result != ApplyResult::Succeeded => {
            (apply.id.clone(), apply.result == ApplyResult::Failed)
        }
        _ => {
            let waiting_approval = waiting_approval(first.annotation(APPROVE), &first.status);
            return Ok(Cancellation { end: CancelEnd::NothingToCancel, waiting_approval });
        }
    };
    let gone = || Cancellation { end: CancelEnd::EnvironmentGone, waiting_approval: None };
    let mut wait = Wait::start(timeout);
    let earliest_end = Instant::now() + if had_failed { RETRY_SHOWS_WITHIN } else { Duration::ZERO };
    let mut is_requested = false;
    let mut has_told_of_suspension = false;
    let mut has_told_of_a_freeze = false;
    loop {
        if !is_requested {
            match remote.annotate(name, CANCEL, &id).await {
                Ok(_) => on_event(CancelEvent::Requested(&id)),
                Err(error) if is_not_found(&error) => return Ok(gone()),
                Err(error) => return Err(error),
            }
            is_requested = true;
        }
        let object = match remote.environments().get_opt(name).await {
            Ok(Some(object)) if object.metadata.uid == first.metadata.uid => object,
            Ok(_) => return Ok(gone()),
            Err(error) => {
                let why = describe(&error);
                return Err(format!("lost sight of apply {id}, whose cancel stays in force: {why}").into());
            }
        };
        let is_suspended = object.is_suspended();
        let obstacle = match seen(&object.status, &id) {
            Seen::NewerUnasked(newer) => {
                id = newer.to_owned();
                is_requested = false;
                continue;
            }
            Seen::Ended(_) if Instant::now() < earliest_end => {
                wait.pause().await;
                continue;
            }
            Seen::Ended(end) => {
                let waiting_approval = waiting_approval(object.annotation(APPROVE), &object.status);
                return Ok(Cancellation { end, waiting_approval });
            }
            Seen::Running(_) if is_suspended => {
                if !std::mem::replace(&mut has_told_of_suspension, true) {
                    on_event(CancelEvent::Suspended);
                }
                "is still running, and may stay so while the Environment is suspended"
            }
            Seen::Running(_) if object.status.barrier().is_some() => {
                if !std::mem::replace(&mut has_told_of_a_freeze, true) {
                    on_event(CancelEvent::Frozen);
                }
                "is still running, and may stay so during the freeze"
            }
            Seen::Running(apply) => {
                on_event(CancelEvent::Progress(apply));
                "is still running"
            }
            Seen::Missing => "is not in the Environment's status",
        };
        wait.or_give_up(Some(format!("apply {id} {obstacle}. The cancel stays in force"))).await?;
    }
}

fn is_not_found(error: &Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 404)
}

fn seen<'a>(status: &'a EnvironmentStatus, id: &str) -> Seen<'a> {
    let Some(last) = &status.last_apply else { return Seen::Missing };
    let in_history = |id: &str| status.history.iter().find(|past| past.id == id);
    let is_cancelled_one = last.id == id;
    let is_unasked = in_history(&last.id).is_some_and(|past| past.unasked);
    if is_cancelled_one && last.result == ApplyResult::Running {
        return Seen::Running(last);
    }
    if !is_cancelled_one && is_unasked && last.result != ApplyResult::Succeeded {
        return Seen::NewerUnasked(&last.id);
    }
    if is_cancelled_one || is_unasked {
        let report = last.text.clone();
        return Seen::Ended(CancelEnd::Finished { result: last.result, report, approved_since: None });
    }
    match in_history(id) {
        Some(past) => Seen::Ended(CancelEnd::Finished {
            result: past.result,
            report: short_report(past.result, &past.plan),
            approved_since: Some(last.id.clone()),
        }),
        None => Seen::Missing,
    }
}

/// The plan that the approve annotation names, unless the operator has accepted or rejected it.
fn waiting_approval(annotation: Option<&str>, status: &EnvironmentStatus) -> Option<String> {
    let plan = annotation?.trim();
    let is_answered =
        status.approval.as_ref().is_some_and(|it| it.value == plan && it.result != ApprovalResult::Waiting);
    let has_begun = status.history.iter().any(|past| past.plan == plan);
    if plan.is_empty() || is_answered || has_begun { None } else { Some(plan.to_owned()) }
}

#[cfg(test)]
mod tests {
    use ApplyResult::{Failed, Running, Succeeded};
    use serde_json::json;

    use super::*;
    use crate::api::status::Approval;

    /// The applies, newest first, each with its id, its result and whether it is unasked.
    fn status(applies: &[(&str, ApplyResult, bool)]) -> EnvironmentStatus {
        let all = applies.iter().map(|(id, result, unasked)| {
            json!({"id": id, "plan": format!("plan-{id}"), "result": result, "unasked": unasked, "revision": "",
                "summary": "", "startTime": "2026-01-01T00:00:00Z", "text": format!("report of {id}")})
        });
        let all: Vec<_> = all.collect();
        let status =
            json!({"observedGeneration": 1, "phase": "Applying", "lastApply": all.first(), "history": all});
        serde_json::from_value(status).unwrap()
    }

    #[test]
    fn a_cancel_follows_its_apply_and_newer_unasked_ones() {
        let ended = |result, report: &str, approved_since: Option<&str>| {
            let approved_since = approved_since.map(str::to_owned);
            Seen::Ended(CancelEnd::Finished { result, report: report.to_owned(), approved_since })
        };
        let cases: [(&[_], _); 8] = [
            (&[("a", Failed, false)], ended(Failed, "report of a", None)),
            (&[("a", Succeeded, true)], ended(Succeeded, "report of a", None)),
            (&[("b", Running, true), ("a", Failed, true)], Seen::NewerUnasked("b")),
            (&[("b", Failed, true), ("a", Succeeded, false)], Seen::NewerUnasked("b")),
            (&[("b", Succeeded, true), ("a", Failed, true)], ended(Succeeded, "report of b", None)),
            (
                &[("b", Running, false), ("a", Failed, true)],
                ended(Failed, "apply failed (plan plan-a)", Some("b")),
            ),
            (&[("b", Running, false)], Seen::Missing),
            (&[], Seen::Missing),
        ];
        for (applies, expected) in cases {
            assert_eq!(seen(&status(applies), "a"), expected, "{applies:?}");
        }
        assert!(
            matches!(seen(&status(&[("a", Running, true)]), "a"), Seen::Running(apply) if apply.id == "a")
        );
    }

    #[test]
    fn an_approval_waits_until_it_is_accepted_or_rejected() {
        let cases = [
            (None, None, false),
            (Some(""), None, false),
            (Some("plan-a"), None, false),
            (Some("new"), None, true),
            (Some("new"), Some(("new", ApprovalResult::Waiting)), true),
            (Some("new"), Some(("plan-a", ApprovalResult::Accepted)), true),
            (Some("new"), Some(("new", ApprovalResult::Rejected)), false),
        ];
        for (annotation, answer, waits) in cases {
            let approval = answer.map(|(value, result)| Approval {
                value: value.to_owned(),
                consent: Default::default(),
                plan: None,
                result,
                message: String::new(),
            });
            let status = EnvironmentStatus { approval, ..status(&[("a", Succeeded, false)]) };
            assert_eq!(waiting_approval(annotation, &status).is_some(), waits, "{annotation:?} {answer:?}");
        }
    }
}
