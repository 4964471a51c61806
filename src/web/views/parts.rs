//! The small things that all views share. Each state has a word and a sign beside its colour.

use jiff::Timestamp;
use maud::{Markup, html};

use super::place::Place;
use crate::api::status::{ApplyResult, Phase};
use crate::model::EnvironmentId;
use crate::value::text::printable;
use crate::web::rights::Permission;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Good,
    Plain,
    Pending,
    Warning,
    Bad,
    Busy,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Plain => "plain",
            Self::Pending => "pending",
            Self::Warning => "warning",
            Self::Bad => "bad",
            Self::Busy => "busy",
        }
    }

    pub fn sign(self) -> &'static str {
        match self {
            Self::Good => "✓",
            Self::Plain => "○",
            Self::Pending => "●",
            Self::Warning => "▲",
            Self::Bad => "✕",
            Self::Busy => "►",
        }
    }
}

pub fn badge(tone: Tone, words: &str) -> Markup {
    html! { span.badge.(tone.class()) { span aria-hidden="true" { (tone.sign()) } " " (words) } }
}

pub fn of_phase(phase: Phase) -> (Tone, &'static str) {
    match phase {
        Phase::Pending => (Tone::Plain, "Not yet seen"),
        Phase::Deleting => (Tone::Warning, "Deleting"),
        Phase::Suspended => (Tone::Plain, "Suspended"),
        Phase::Invalid => (Tone::Bad, "Invalid"),
        Phase::Applying => (Tone::Busy, "Applying"),
        Phase::Failed => (Tone::Bad, "Failed"),
        Phase::Drifted => (Tone::Warning, "Drifted"),
        Phase::ChangesPending => (Tone::Pending, "Changes pending"),
        Phase::Incomplete => (Tone::Warning, "Incomplete"),
        Phase::InSync => (Tone::Good, "In sync"),
    }
}

pub fn phase(phase: Phase) -> Markup {
    let (tone, words) = of_phase(phase);
    badge(tone, words)
}

pub fn result(result: ApplyResult) -> Markup {
    match result {
        ApplyResult::Running => badge(Tone::Busy, "Running"),
        ApplyResult::Succeeded => badge(Tone::Good, "Succeeded"),
        ApplyResult::Failed => badge(Tone::Bad, "Failed"),
    }
}

pub fn notice(tone: Tone, content: Markup) -> Markup {
    html! { div.notice.(tone.class()) { span.sign aria-hidden="true" { (tone.sign()) } div { (content) } } }
}

/// A notice of somebody else's words.
pub fn says(tone: Tone, text: &str) -> Markup {
    notice(tone, html! { (printable(text)) })
}

/// Control characters are escaped, so that none reorders the text around it.
pub fn block(text: &str) -> Markup {
    html! { pre tabindex="0" { @for line in text.lines() { (printable(line)) "\n" } } }
}

pub fn ago(time: Timestamp) -> Markup {
    let words = match Timestamp::now().duration_since(time).as_secs() {
        ..60 => "just now".to_owned(),
        seconds @ ..7200 => format!("{} min ago", seconds / 60),
        seconds @ ..172_800 => format!("{} hours ago", seconds / 3600),
        seconds => format!("{} days ago", seconds / 86_400),
    };
    html! { time datetime=(time) title=(time) { (words) } }
}

pub fn name(id: &EnvironmentId) -> Markup {
    html! { span.namespace { (id.namespace) "/" } wbr; (id.name) }
}

/// The fields by which a form names its action and its Environment.
pub fn fields(action: &str, id: &EnvironmentId) -> Markup {
    html! {
        input type="hidden" name="action" value=(action);
        input type="hidden" name="namespace" value=(id.namespace);
        input type="hidden" name="name" value=(id.name);
    }
}

pub fn button(class: &str, words: &str, permission: &Permission) -> Markup {
    html! {
        button.(class) disabled[permission.is_err()] { (words) }
        @if let Err(why) = permission { span.why { (printable(why)) } }
    }
}

/// The items on the page that the URL asks for, and the links to its neighbours.
pub fn paged<'a, T>(items: &'a [T], size: usize, place: &Place) -> (&'a [T], Markup) {
    let pages = items.len().div_ceil(size).max(1);
    let page = place.get("page").parse().unwrap_or(1).clamp(1, pages);
    let shown = items.chunks(size).nth(page - 1).unwrap_or_default();
    let link = |page: usize| place.with("page", [&*page.to_string()]);
    let pager = html! {
        @if pages > 1 {
            nav.pager aria-label="Pages" {
                @if page > 1 { a href=(link(page - 1)) rel="prev" { "← Previous" } }
                span { ((page - 1) * size + 1) " to " ((page - 1) * size + shown.len()) " of " (items.len()) }
                @if page < pages { a href=(link(page + 1)) rel="next" { "Next →" } }
            }
        }
    };
    (shown, pager)
}

pub fn search(place: &Place, label: &str) -> Markup {
    html! { input #search type="search" name="q" value=(place.get("q")) placeholder=(label) aria-label=(label) autocomplete="off"; }
}
