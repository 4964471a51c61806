//! The heading and the tabs of one Environment.

use maud::html;

use super::parts::{self, Tone, ago, button, fields, says};
use super::place::Tab;
use super::subject::Subject;
use super::{Pin, View, drift, graph, history, plan};
use crate::status::conditions::{STALLED, holding};
use crate::web::rights::Right;

pub async fn view(subject: &Subject<'_>, tab: Tab) -> View {
    let id = &subject.row.id;
    let status = &subject.row.object.status;
    let (content, pin) = match tab {
        Tab::Plan => {
            (plan::content(subject).await, Pin::To(subject.row.waiting().map(|(_, id)| id.to_owned())))
        }
        Tab::Drift => (drift::content(subject).await, drift::pin(subject)),
        Tab::Graph => (graph::content(subject).await, Pin::Loose),
        Tab::History => (history::content(subject).await, Pin::Loose),
    };
    let may_edit = subject.may(&[Right::Edit]).await;
    let number = |tab| match tab {
        Tab::Plan => status.plan.as_ref().map(|it| it.summary.clone()).filter(|it| !it.is_empty()),
        Tab::Drift => status.drift.as_ref().filter(|it| it.count > 0).map(|it| it.count.to_string()),
        _ => None,
    };
    let shows_the_errors = tab == Tab::Plan && status.plan.as_ref().is_some_and(|it| !it.errors.is_empty());
    let body = html! {
        div.heading {
            div {
                a.back href="/" { "← Fleet" }
                h1 { (parts::name(id)) " " (parts::phase(status.phase)) }
                p.detail {
                    @if let Ok(spec) = &subject.row.object.spec { "Approval: " (format!("{:?}", spec.approval)) }
                    @if let Some(policy) = &status.policy { " · Policies: " (policy.names.join(", ")) }
                    @if let Some(time) = &status.last_refresh_time { " · Reported " (ago(time.0)) }
                }
            }
            form #refresh { (fields("refresh", id)) (button("", "Read again", &may_edit)) }
        }
        nav.tabs aria-label="Views" {
            @for it in Tab::ALL {
                a href=(it.of(id)) aria-current=[(it == tab).then_some("page")] {
                    (it.name()) @if let Some(number) = number(it) { " " span.number { (number) } }
                }
            }
        }
        div #condition {
            @if let Some(why) = &subject.stale { (says(Tone::Warning, &format!("This may be out of date, since {why}."))) }
            @if let Some(stall) = holding(status, STALLED).filter(|_| !shows_the_errors) { (says(Tone::Bad, &stall.message)) }
        }
        (content)
    };
    View { title: format!("{} of {id}", tab.name()), body, pin }
}
