//! Applies and drift on one timeline.

use maud::{Markup, html};

use super::parts::{self, Tone, ago, badge, block, paged, says};
use super::subject::Subject;
use crate::api::history::{Ending, LoggedApply, LoggedDrift};
use crate::api::status::DriftState;
use crate::client::history::{self, Scope};
use crate::k8s::describe;
use crate::status::entries::approvers;
use crate::value::text::printable;

const PAGE: usize = 30;

enum Event {
    Apply(LoggedApply),
    Drift(LoggedDrift),
}

pub async fn content(subject: &Subject<'_>) -> Markup {
    let id = &subject.row.id;
    let remote = subject.site.live.remote(&id.namespace);
    let scope = Scope::Environment(&id.name);
    let logged = tokio::try_join!(history::logged_applies(&remote, scope), history::drift(&remote, scope));
    let failure = logged.as_ref().err().map(describe);
    let (applies, drift) = logged.unwrap_or_default();
    let applies = history::with_those_in_status(applies, std::slice::from_ref(&subject.row.object));
    let ranks: std::collections::HashMap<_, _> =
        applies.iter().map(|it| it.logged.apply.id.clone()).zip(0..).collect();
    // Within one second, drift stands just above the apply that came before it.
    let order = |event: &Event| match event {
        Event::Apply(it) => {
            (std::cmp::Reverse(it.apply.start_time.0), ranks.get(&it.apply.id).copied(), true)
        }
        Event::Drift(it) => (
            std::cmp::Reverse(it.resource.since.0),
            it.after_apply.as_ref().and_then(|id| ranks.get(id).copied()),
            false,
        ),
    };
    let mut events: Vec<_> = applies
        .into_iter()
        .map(|it| Event::Apply(it.logged))
        .chain(drift.into_iter().map(|it| Event::Drift(it.logged)))
        .collect();
    events.sort_by_cached_key(order);
    let (shown, pager) = paged(&events, PAGE, subject.place);
    html! {
        @if let Some(why) = failure { (says(Tone::Warning, &format!("This has only the last ten applies, since the history can't be read: {why}"))) }
        @if events.is_empty() { p.empty { "Nothing has been applied, and nothing has drifted." } }
        ol #timeline.timeline {
            @for event in shown {
                @match event { Event::Apply(it) => (apply(it)), Event::Drift(it) => (drifted(it)) }
            }
        }
        (pager)
    }
}

fn apply(LoggedApply { apply, consent, commit, plan_text, report }: &LoggedApply) -> Markup {
    html! {
        li id=(apply.id) {
            div.when { (ago(apply.start_time.0)) }
            div.card {
                h3 { (parts::result(apply.result)) " Apply " code { (apply.id) } " " code.summary { (apply.summary) } }
                p {
                    @if plan_text.is_empty() && !apply.unasked { "Approved; the history doesn't say by whom" }
                    @else if apply.unasked { "Applied unasked" }
                    @else if consent.approvers.is_empty() && consent.through_git.is_none() { "Approved without a name" }
                    @else { "Approved by " strong { (printable(&approvers(consent, false))) } }
                    @if let Some(id) = &consent.preview { ", in advance as " code { (id) } }
                    @if let Some(reason) = apply.stopped { ". Stopped: " (format!("{reason:?}")) }
                }
                @if let Some(it) = &consent.overridden { p { (badge(Tone::Warning, "Override")) " by " (printable(&it.by)) ": " (printable(&it.reason)) } }
                p.detail { "Plan " (apply.plan) " · revision " (apply.revision) @if let Some(commit) = commit { " · commit " (printable(commit)) } }
                @if !plan_text.is_empty() { details { summary { "Its plan" } (block(plan_text)) } }
                @if !report.is_empty() { details { summary { "Its report" } (block(report)) } }
            }
        }
    }
}

fn drifted(LoggedDrift { resource, end, .. }: &LoggedDrift) -> Markup {
    let how = |ending| match ending {
        Ending::Reverted => "Reverted",
        Ending::Accepted => "Accepted into the record",
        Ending::Absorbed => "Absorbed into the file",
        Ending::Undone => "Undone outside Joomiz",
        Ending::Removed => "Removed from the Environment",
        Ending::Superseded => "Superseded by other drift",
    };
    html! {
        li {
            div.when { (ago(resource.since.0)) }
            div.card {
                h3 {
                    (badge(Tone::Warning, if resource.state == DriftState::Absent { "Absent" } else { "Drift" }))
                    " " code { (printable(&resource.id)) }
                    @if let Some(who) = &resource.changed_by { " by " (printable(who)) }
                }
                @for it in &resource.settings {
                    p.detail {
                        code { (printable(it.named_path.as_ref().unwrap_or(&it.path))) }
                        @if let Some((recorded, real)) = it.recorded.as_ref().zip(it.real.as_ref()) { ": recorded " (printable(recorded)) ", real " (printable(real)) } @else { " differs" }
                    }
                }
                p {
                    @match end {
                        Some(end) => { (how(end.how)) " " (ago(end.time.0)) @if let Some(apply) = &end.apply { ", by " code { (apply) } } },
                        None => "It still lasts.",
                    }
                }
            }
        }
    }
}
