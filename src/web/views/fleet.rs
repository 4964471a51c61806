//! The fleet: what needs a person comes first.

use std::collections::HashMap;

use maud::{Markup, html};

use super::parts::{self, Tone, ago, badge, paged};
use super::place::{Place, Tab};
use super::{Pin, View};
use crate::api::status::{BarrierReason, CheckResult};
use crate::model::EVERYTHING;
use crate::status::conditions::{STALLED, holding};
use crate::value::text::{count, listed, printable, shortened};
use crate::web::live::{Link, Seen, State};
use crate::web::row::{Concern, Row};

const PAGE: usize = 50;
const FIRST_GROUPS: usize = 6;
/// With more, the search is the better way to one.
const MOST_NAMESPACES: usize = 200;

fn has(seen: &Seen, concern: Concern) -> bool {
    seen.row.has(concern, seen.stale.is_some())
}

fn label(concern: Concern) -> (Tone, &'static str) {
    match concern {
        Concern::Waiting => (Tone::Pending, "Plan waits"),
        Concern::Drifted => (Tone::Warning, "Drifted"),
        Concern::Failing => (Tone::Bad, "Failing"),
        Concern::Held => (Tone::Plain, "On hold"),
        Concern::Stale => (Tone::Plain, "Stale"),
    }
}

pub fn view(state: &State, place: &Place) -> View {
    let body = if state.environments.is_empty() { nothing(state) } else { everything(state, place) };
    View { title: "Fleet".to_owned(), body, pin: Pin::Loose }
}

fn nothing(state: &State) -> Markup {
    html! {
        h1 { "Fleet" }
        @if state.link == Link::Live {
            section.empty {
                h2 { "There is no Environment " @match &state.namespace { Some(name) => { "in the namespace " (name) }, None => "in this cluster" } " yet" }
                p { "Put a joomiz.yaml into one, and it shows up here with its plan: " code { "kubectl apply -f environment.yaml" } }
                p { "For a Terraform root module, " code { "joomiz migrate DIR --observe" } " writes the manifests." }
            }
        }
    }
}

fn everything(state: &State, place: &Place) -> Markup {
    let terms = place.terms("q");
    let namespace = place.get("namespace");
    let is_meant = |it: &&Seen| it.row.is_found(namespace, &terms);
    let filter = Concern::ALL.into_iter().find(|it| it.key() == place.get("state"));
    let mut counts = [0; Concern::ALL.len()];
    let mut by_urgency: [Vec<_>; Concern::ALL.len() + 1] = Default::default();
    let mut found = 0;
    for seen in state.environments.values().filter(is_meant) {
        let concerns = Concern::ALL.map(|concern| has(seen, concern));
        counts.iter_mut().zip(concerns).for_each(|(count, has_it)| *count += usize::from(has_it));
        found += 1;
        if filter.is_none_or(|concern| has(seen, concern)) {
            by_urgency[concerns.iter().position(|it| *it).unwrap_or(concerns.len())].push(seen);
        }
    }
    let sorted = by_urgency.concat();
    let mut namespaces: Vec<_> = state.environments.keys().map(|id| &*id.namespace).collect();
    namespaces.dedup();
    let groups = groups(&by_urgency[0]);
    html! {
        h1 { "Fleet" }
        nav.tiles aria-label="Filter by state" {
            a href=(place.with("state", None)) aria-current=[filter.is_none().then_some("true")] { strong { (found) } span { "All" } }
            @for (concern, number) in Concern::ALL.into_iter().zip(counts) {
                @let (tone, words) = label(concern);
                a.(if number > 0 { tone.class() } else { "none" }) href=(place.with("state", [concern.key()])) aria-current=[(filter == Some(concern)).then_some("true")] {
                    strong { (number) } span { span aria-hidden="true" { (tone.sign()) " " } (words) }
                }
            }
        }
        form #filters.filters data-filters role="search" {
            (parts::search(place, "Search names, labels and plan ids"))
            @if (2..=MOST_NAMESPACES).contains(&namespaces.len()) {
                select name="namespace" aria-label="Namespace" {
                    option value="" { "All namespaces" }
                    @for it in namespaces { option selected[it == namespace] { (it) } }
                }
            }
        }
        @if filter == Some(Concern::Waiting) && !groups.is_empty() {
            @let (shown, pager) = paged(&groups, PAGE, place);
            (waiting(shown, place, pager))
        } @else {
            @if filter.is_none() && !groups.is_empty() {
                @let more = html! {
                    @if groups.len() > FIRST_GROUPS { p { a href=(place.with("state", ["waiting"])) { "All " (groups.len()) " different plans →" } } }
                };
                (waiting(&groups[..groups.len().min(FIRST_GROUPS)], place, more))
            }
            (environments(&sorted, place))
        }
    }
}

/// Those that destroy come first, and then the largest.
fn groups<'a>(waiting: &[&'a Seen]) -> Vec<Vec<&'a Row>> {
    let mut places = HashMap::new();
    let mut groups = Vec::<Vec<_>>::new();
    for seen in waiting {
        let place = *places.entry(&seen.row.group).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(&*seen.row);
    }
    let destroys =
        |rows: &[&Row]| rows.first().and_then(|it| it.waiting()).is_some_and(|(plan, _)| plan.destructive);
    groups.sort_by_cached_key(|rows| (!destroys(rows), std::cmp::Reverse(rows.len())));
    groups
}

fn waiting(groups: &[Vec<&Row>], place: &Place, footer: Markup) -> Markup {
    html! {
        section #waiting {
            h2 { "Plans that wait" }
            ul.rows.plans { @for rows in groups { (group(rows, place)) } }
            (footer)
        }
    }
}

fn group(rows: &[&Row], place: &Place) -> Markup {
    let Some((first, (plan, _))) = rows.first().and_then(|it| Some((it, it.waiting()?))) else {
        return html! {};
    };
    let key = first.group.as_deref().unwrap_or_default();
    let target = if rows.len() > 1 { place.of_group(key) } else { Tab::Plan.of(&first.id) };
    let status = &first.object.status;
    let approved = rows.iter().filter(|row| row.approval().is_some()).count();
    let lacks_approvers =
        rows.iter().any(|row| row.object.status.barrier() == Some(BarrierReason::AwaitingApprovers));
    let ids: Vec<_> =
        plan.changes.iter().take(3).map(|it| shortened(&printable(&it.id), 60).into_owned()).collect();
    html! {
        li id={ "group-" (key) } {
            div.main {
                a.name href=(target) {
                    @if rows.len() > 1 { (rows.len()) " Environments with the same plan" } @else { (parts::name(&first.id)) }
                }
                @if rows.len() > 1 {
                    span.detail { (listed(&Vec::from_iter(rows.iter().map(|it| &it.id)), 3)) }
                }
            }
            div.middle {
                code.summary { (plan.summary) } " " span.detail { (ids.join(", ")) @if plan.changes.len() > 3 { ", …" } }
                @if let Some(why) = &status.waiting_for { div.detail { (printable(why)) } }
            }
            div.badges {
                @if plan.destructive { (badge(Tone::Bad, "Destroys")) }
                @if plan.incomplete { (badge(Tone::Warning, "Incomplete")) }
                @if lacks_approvers { (badge(Tone::Pending, "Needs more approvers")) }
                @else if approved > 0 { (badge(Tone::Good, &if rows.len() > 1 { format!("{approved} approved") } else { "Approved".to_owned() })) }
                a.button href=(target) tabindex="-1" aria-hidden="true" { "Review" }
            }
        }
    }
}

fn environments(sorted: &[&Seen], place: &Place) -> Markup {
    let (shown, pager) = paged(sorted, PAGE, place);
    html! {
        section #environments {
            h2 { "Environments" }
            @if shown.is_empty() { p.empty { "None matches. " a href="/" data-fresh { "Clear the search and the filters" } } }
            ul.rows { @for seen in shown { (environment(seen)) } }
            (pager)
        }
    }
}

fn environment(seen: &Seen) -> Markup {
    let Row { id, object, holds, .. } = &*seen.row;
    let status = &object.status;
    let drifted = status.drift.as_ref().map_or(0, |it| usize::try_from(it.count).unwrap_or(0));
    let failed_check = status.checks.iter().find(|it| it.result == CheckResult::Failed);
    let held: Vec<_> = holds.0.keys().map(|id| if id == EVERYTHING { "everything" } else { id }).collect();
    let facts = [
        holding(status, STALLED).map(|it| it.message.clone()),
        (drifted > 0).then(|| format!("Drift in {}", count(drifted, "resource"))),
        seen.row.waiting().map(|(plan, _)| format!("Plan {} waits", plan.summary)),
        status.running_apply().map(|it| format!("{} of {} steps done", it.ended, it.steps)),
        failed_check.map(|it| format!("The check {} fails", it.name)),
        (!held.is_empty()).then(|| format!("On hold: {}", held.join(", "))),
        seen.stale.as_ref().map(|why| format!("May be out of date: {why}")),
    ];
    let facts: Vec<_> = facts.iter().flatten().map(|it| printable(&shortened(it, 160))).collect();
    let tab = if drifted > 0 && !has(seen, Concern::Failing) { Tab::Drift } else { Tab::Plan };
    html! {
        li id={ "environment-" (id) } {
            div.main { a.name href=(tab.of(id)) { (parts::name(id)) } }
            div.middle.detail { (facts.join(" · ")) }
            div.badges {
                @for concern in [Concern::Held, Concern::Stale].into_iter().filter(|it| has(seen, *it)) {
                    (badge(label(concern).0, label(concern).1))
                }
                (parts::phase(status.phase))
                span.detail.when { @if let Some(time) = &status.last_refresh_time { (ago(time.0)) } }
            }
        }
    }
}
