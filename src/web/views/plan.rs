//! One Environment's plan, its approval and its apply.

use maud::{Markup, html};

use super::changes;
use super::parts::{self, Tone, badge, block, button, fields, notice, says};
use super::place::Tab;
use super::subject::{Subject, lack};
use crate::api::ApprovalMode;
use crate::api::status::{ApplyResult, ApprovalResult, BarrierReason, LastApply, Plan};
use crate::plan::StepResult;
use crate::value::text::{listed, printable};
use crate::web::rights::{Permission, Right};

const FIRST_STEPS: usize = 8;

pub async fn content(subject: &Subject<'_>) -> Markup {
    let status = &subject.row.object.status;
    let waiting = subject.row.waiting();
    let has_changed = subject.shown.is_some() && subject.shown != waiting.map(|(_, id)| id);
    let is_of_the_shown = |apply: &&LastApply| Some(&*apply.plan) == subject.shown;
    let was_applied = status.last_apply.iter().any(|it| is_of_the_shown(&it));
    let apply =
        status.last_apply.as_ref().filter(|it| is_of_the_shown(it) || it.result != ApplyResult::Succeeded);
    let again =
        html! { a.button href=(Tab::Plan.of(&subject.row.id)) data-fresh { "Show the present plan" } };
    let may_edit = subject.may(&[Right::Edit]).await;
    let body = match subject.found().await {
        Some(found) => html! {
            (lack(&found, changes::is_cut(&found.status.plan, subject.place) && found.status.plan.errors.is_empty()))
            (changes::plan(&found.status.plan, subject.place, subject.real_text_switch().await))
            @if found.status.plan.summary.is_empty() && found.status.plan.errors.is_empty() {
                p.empty { @if found.status.plan.omitted.is_empty() { "Nothing to change." } @else { "Nothing can be changed just now." } }
            }
        },
        None => {
            html! { p.empty { "There is no plan. " @if status.conditions.is_empty() { "No operator has seen this Environment yet." } } }
        }
    };
    html! {
        div #news aria-live="polite" {
            @if was_applied && status.running_apply().is_none() {
                (notice(Tone::Plain, html! { p { "The apply of the plan below has ended." } (again) }))
            } @else if has_changed && !was_applied {
                (notice(Tone::Warning, html! {
                    p { strong { "This plan has changed since you opened it." } " What you see below is no longer offered, and can't be approved." }
                    (again)
                }))
            }
        }
        @if let Some(apply) = apply { (progress(subject, apply, &may_edit)) }
        @if has_changed && !was_applied {
            form #approve.card.decision { (button("primary", "Approve", &Err("The plan has changed.".to_owned()))) }
        } @else if let Some((plan, id)) = waiting.filter(|_| !has_changed) {
            (decision(subject, plan, id, &may_edit).await)
        } @else if is_only_observing(subject) {
            (says(Tone::Plain, "Nothing is applied while spec.approval is Never."))
        }
        div #plan data-pinned { (body) }
    }
}

fn is_only_observing(subject: &Subject<'_>) -> bool {
    let object = &subject.row.object;
    let has_changes = object.status.plan.as_ref().is_some_and(|it| !it.summary.is_empty());
    has_changes && object.spec.as_ref().is_ok_and(|it| it.approval == ApprovalMode::Never)
}

async fn decision(subject: &Subject<'_>, plan: &Plan, id: &str, may_edit: &Permission) -> Markup {
    let environment = &subject.row.id;
    let status = &subject.row.object.status;
    let approval = subject.row.approval();
    let approvers = approval.map_or(&[][..], |it| &it.consent.approvers);
    let user = subject.site.live.read().user.clone();
    let permission = match subject.site.may_approve(subject.row).await {
        Ok(()) if approvers.iter().any(|it| it.name == user) => {
            Err("You have approved this plan.".to_owned())
        }
        other => other,
    };
    let other_approval = status.approval.as_ref().filter(|it| {
        it.value.starts_with("v-") && it.result != ApprovalResult::Accepted && approval.is_none()
    });
    let obstacle = status.waiting_for.as_ref().filter(|_| status.barrier() != Some(BarrierReason::Denied));
    html! {
        section #decision.card.decision {
            div.facts {
                h2 { "Plan " code { (id) } " " code.summary { (plan.summary) } }
                @if let Some(why) = obstacle.or(status.auto_approval.as_ref().map(|it| &it.message)) { p { (printable(why)) } }
                @if let Some(other) = other_approval { p.detail { (printable(&other.message)) } }
                @if approval.is_some() {
                    form #withdraw {
                        @if status.barrier() == Some(BarrierReason::AwaitingApprovers) { (badge(Tone::Pending, "Partly approved")) }
                        @else { (badge(Tone::Good, "Approved")) }
                        " " @if approvers.is_empty() { "without a name" } @else { "by " (listed(approvers, 5)) } ", and waiting. "
                        (fields("withdraw", environment)) (button("", "Withdraw", may_edit))
                    }
                }
            }
            form id={ "approve-" (id) } {
                (fields("approve", environment))
                input type="hidden" name="id" value=(id);
                @if plan.destructive && permission.is_ok() {
                    label.confirm {
                        span { "This plan destroys resources. Type " strong { (environment.name) } " to approve it." }
                        input name="typed" required pattern=(environment.name.replace('.', r"\.")) autocomplete="off" autocapitalize="none" spellcheck="false";
                    }
                }
                (button(if plan.destructive { "danger" } else { "primary" }, "Approve", &permission))
            }
        }
    }
}

fn progress(subject: &Subject<'_>, apply: &LastApply, may_edit: &Permission) -> Markup {
    let status = &subject.row.object.status;
    let is_running = apply.result == ApplyResult::Running;
    let notable =
        apply.progress.iter().filter(|it| it.result != StepResult::Succeeded && it.message.is_some());
    html! {
        section #apply.card {
            div.decision {
                div.facts {
                    h2 { "Apply " code { (apply.id) } " " (parts::result(apply.result)) }
                    p { progress max=(apply.steps) value=(apply.ended) aria-label="Steps that have ended" {} " " (apply.ended) " of " (apply.steps) " steps have ended" }
                    @if let Some(why) = status.waiting_for.as_ref().filter(|_| is_running) { p { "It is paused. " (printable(why)) } }
                    @if let Some(reason) = apply.stopped { p { "Stopped: " (format!("{reason:?}")) } }
                }
                @if is_running {
                    form #cancel {
                        (fields("cancel", &subject.row.id))
                        input type="hidden" name="id" value=(apply.id);
                        (button("", "Cancel", may_edit))
                    }
                }
            }
            ul.steps {
                @for step in notable.take(FIRST_STEPS) {
                    li {
                        @match step.result {
                            StepResult::Failed => (badge(Tone::Bad, "Failed")),
                            StepResult::Skipped => (badge(Tone::Plain, "Skipped")),
                            _ => (badge(Tone::Busy, "Running")),
                        }
                        " " code { (printable(&step.id)) } " " span.detail { (printable(step.message.as_deref().unwrap_or_default())) }
                    }
                }
            }
            @if !is_running { details #report { summary { "The report" } (block(&apply.text)) } }
        }
    }
}
