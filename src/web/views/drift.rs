//! Recorded against real, and the answers to it.

use jiff::Timestamp;
use maud::{Markup, html};

use super::Pin;
use super::changes::sides;
use super::parts::{Tone, ago, badge, button, fields, notice, paged, says};
use super::place::Tab;
use super::subject::{Subject, lack};
use crate::api::status::{Drift, DriftSide, DriftState, DriftedResource, DriftedSetting};
use crate::model::{EVERYTHING, ResourceId};
use crate::value::text::{count, listed, printable};
use crate::web::rights::{Permission, Right};

const PAGE: usize = 50;

/// Once the drift is gone, there is nothing that could be accepted unseen, so the page follows.
pub fn pin(subject: &Subject<'_>) -> Pin {
    match subject.row.object.status.drift.as_ref().filter(|it| it.count > 0) {
        Some(drift) => Pin::To(drift.accept_id.clone().or(subject.shown.map(str::to_owned))),
        None => Pin::Loose,
    }
}

pub async fn content(subject: &Subject<'_>) -> Markup {
    let Some(found) = subject.found().await else {
        return html! { p.empty { "Reality has not been read." } };
    };
    let drift = &found.status.drift;
    let has_changed = subject.shown.is_some()
        && matches!(pin(subject), Pin::To(present) if subject.shown != present.as_deref());
    let may_edit = subject.may(&[Right::Edit]).await;
    let (shown, pager) = paged(&drift.resources, PAGE, subject.place);
    html! {
        div #news aria-live="polite" {
            @if has_changed {
                (notice(Tone::Warning, html! {
                    p { strong { "The drift has changed since you opened this page." } }
                    a.button href=(Tab::Drift.of(&subject.row.id)) data-fresh { "Show the present drift" }
                }))
            }
        }
        (holds(subject, &may_edit))
        @if drift.count > drift.observed.unwrap_or(0) { (answers(subject, has_changed).await) }
        div #resources data-pinned {
            (lack(&found, drift.truncated))
            @if drift.resources.is_empty() { p.empty { "No drift. Reality is as recorded." } } @else {
                div.filters {
                    h2 {
                        (count(drift.count.try_into().unwrap_or(0), "resource")) " drifted"
                        @if drift.unchecked > 0 { ", " (drift.unchecked) " unchecked" }
                    }
                    (subject.real_text_switch().await)
                }
            }
            @for resource in shown { (drifted(subject, resource, &may_edit)) }
            (pager)
            (uncompared(drift))
        }
    }
}

fn holds(subject: &Subject<'_>, may_edit: &Permission) -> Markup {
    let now = Timestamp::now();
    html! {
        div #holds {
            @for (id, note) in subject.row.holds.0.iter().take(PAGE) {
                form.card.decision id={ "release-" (id) } {
                    div.facts {
                        (badge(Tone::Plain, if note.until.is_some_and(|it| it <= now) { "Hold has run out" } else { "On hold" }))
                        " " @if id == EVERYTHING { "Everything" } @else { code { (printable(id)) } }
                        @if let Some(until) = note.until { " until " time datetime=(until) { (until) } }
                        @if let Some(reason) = &note.reason { ": " (printable(reason)) }
                    }
                    (fields("release", &subject.row.id))
                    input type="hidden" name="id" value=(id);
                    div { (button("", "Release", may_edit)) }
                }
            }
        }
    }
}

async fn answers(subject: &Subject<'_>, has_changed: bool) -> Markup {
    let environment = &subject.row.id;
    let offered = subject.row.object.status.drift.as_ref().and_then(|it| it.accept_id.as_ref());
    let may_accept = match offered {
        _ if has_changed => Err("The drift has changed.".to_owned()),
        None => Err("Nothing can be accepted while an apply runs, or under approval: Never.".to_owned()),
        Some(_) => subject.may(&[Right::Approve, Right::Edit]).await,
    };
    let may_see = subject.may(&[Right::Preview, Right::ReadSecrets]).await;
    html! {
        section #answers.answers aria-label="Answers" {
            div.card {
                h3 { "Revert" }
                p { "Take reality back to the file." }
                @if subject.row.waiting().is_some() { a.button.primary href=(Tab::Plan.of(environment)) { "Review the plan" } }
                @else { (button("", "Review the plan", &Err("No plan waits.".to_owned()))) }
            }
            form #accept.card {
                h3 { "Accept" }
                p { "Take all of it into the record. Nothing real changes, and the file still differs." }
                (fields("approve", environment))
                @if let Some(id) = offered.filter(|_| !has_changed) { input type="hidden" name="id" value=(id); }
                (button("", "Accept", &may_accept))
            }
            form #edit.card {
                h3 { "Keep" }
                p { "Copy the real values into the file, or run " code { "joomiz absorb " (environment.name) " -n " (environment.namespace) " -f FILE" } }
                (fields("edit", environment))
                (button("", "Show the edit", &may_see))
                output data-own {}
            }
        }
    }
}

fn drifted(subject: &Subject<'_>, resource: &DriftedResource, may_edit: &Permission) -> Markup {
    let id = ResourceId::verbatim(&resource.id);
    let held = subject.row.holds.at(Timestamp::now()).0;
    html! {
        section.card.drifted id={ "drifted-" (resource.id) } {
            h3 {
                @match resource.state {
                    DriftState::Changed => (badge(Tone::Warning, "Changed")),
                    DriftState::Absent => (badge(Tone::Bad, "Absent")),
                    DriftState::Unchecked => (badge(Tone::Plain, "Unchecked")),
                }
                " " code.id { (printable(&resource.id)) } " " span.detail { (resource.type_name) }
            }
            p.detail {
                "First seen " (ago(resource.since.0))
                @if let Some(who) = &resource.changed_by { ", changed by " strong { (printable(who)) } }
                @if id.is_observed() { ". It is only observed, so Terraform has to answer it." }
            }
            @if let Some(reason) = &resource.reason { p { (printable(reason)) } }
            @if !resource.settings.is_empty() {
                table.diff {
                    thead { tr { th scope="col" { "Setting" } th scope="col" { "Recorded" } th scope="col" { "Real" } } }
                    tbody { @for it in &resource.settings { (setting(it)) } }
                }
            }
            @if !id.is_observed() && !id.is_among(&held) {
                form.hold {
                    (fields("hold", &subject.row.id))
                    input type="hidden" name="id" value=(resource.id);
                    @if may_edit.is_ok() {
                        input name="reason" required maxlength="300" placeholder="Why it should stay for now" aria-label="Reason for the hold" autocomplete="off";
                        select name="hours" aria-label="How long" {
                            option value="4" { "for 4 hours" }
                            option value="24" { "for a day" }
                            option value="168" { "for a week" }
                            option value="" { "until released" }
                        }
                    }
                    (button("", "Hold", may_edit))
                }
            }
        }
    }
}

fn setting(it: &DriftedSetting) -> Markup {
    let hidden = if it.sensitive { "(sensitive)" } else { "(real text)" };
    let missing = |side| (it.unset != Some(side)).then_some(hidden);
    let recorded = it.recorded.as_deref().or(missing(DriftSide::Recorded));
    let real = it.real.as_deref().or(missing(DriftSide::Real));
    html! {
        tr {
            th scope="row" {
                (printable(it.named_path.as_ref().unwrap_or(&it.path)))
                @if let Some(who) = &it.changed_by { span.detail { " by " (printable(who)) } }
            }
            (sides(recorded, real, ["Recorded", "Real"]))
        }
    }
}

fn uncompared(drift: &Drift) -> Markup {
    let settings = drift
        .not_compared
        .iter()
        .flat_map(|it| it.settings.iter().map(move |path| format!("{}: {path}", it.id)));
    let settings: Vec<_> = settings.collect();
    html! {
        @if !settings.is_empty() {
            (says(Tone::Plain, &format!("These hold a reference, and are not compared: {}", listed(&settings, 10))))
        }
    }
}
