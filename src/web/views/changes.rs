//! A plan itself: warnings and the policies' results, and then the changes by module and resource.

use maud::{Markup, html};

use super::parts::{self, Tone, block, notice, paged};
use super::place::Place;
use crate::api::status::Plan;
use crate::model::ResourceId;
use crate::value::text::{count, printable};
use crate::web::outline::{Headline, Item, Line, Outline, Setting};

const PAGE: usize = 100;
/// Of the lines below one notice, and of the drifted resources.
const FIRST_LINES: usize = 12;
/// A resource with more lines is folded at first.
const MOST_UNFOLDED: usize = 40;

/// The sign in the short form, the word for it, and its class.
const ACTIONS: [(&str, &str, &str); 6] = [
    ("+", "create", "create"),
    ("~", "update", "update"),
    ("-", "delete", "delete"),
    ("-/+", "replace", "delete"),
    ("+/-", "replace", "delete"),
    ("<=", "read", "other"),
];

/// The word and the class. Other actions have a word for a sign.
fn action(sign: &str) -> (&str, &'static str) {
    ACTIONS.iter().find(|(it, ..)| *it == sign).map_or((sign, "other"), |(_, word, class)| (word, class))
}

/// `tools` stand beside the search.
pub fn plan(plan: &Plan, place: &Place, tools: Markup) -> Markup {
    let text = plan.diff.as_ref().unwrap_or(&plan.text);
    let Some(outline) = Outline::of(text) else { return block(text) };
    let all: Vec<_> = outline.changes.iter().filter_map(|item| Some((item.headline()?, item))).collect();
    let mut counts = Vec::<(&str, usize)>::new();
    for (word, _) in all.iter().map(|(it, _)| action(it.sign)) {
        match counts.iter_mut().find(|(other, _)| *other == word) {
            Some((_, number)) => *number += 1,
            None => counts.push((word, 1)),
        }
    }
    let terms = place.terms();
    let wanted = place.get("action");
    let is_meant = |(it, item): &&(Headline<'_>, &Item<'_>)| {
        (wanted.is_empty() || action(it.sign).0 == wanted)
            && terms.iter().all(|term| item.head.to_lowercase().contains(term))
    };
    let meant: Vec<_> = all.iter().filter(is_meant).collect();
    let (shown, pager) = paged(&meant, PAGE, place);
    let module = |it: &Headline<'_>| ResourceId::verbatim(it.id).modules().trim_end_matches('.').to_owned();
    let mut shown: Vec<_> = shown.iter().map(|(it, item)| (module(it), it, item)).collect();
    shown.sort_by(|a, b| a.0.cmp(&b.0));
    html! {
        (notices(&outline.notices))
        @if !outline.drift.is_empty() {
            details #drift.card {
                summary { "Drift behind this plan: " (count(outline.drift.len(), "resource")) }
                pre tabindex="0" {
                    @for item in outline.drift.iter().take(FIRST_LINES) {
                        (printable(item.head)) "\n"
                        @for line in item.below().take(FIRST_LINES) { "    " (printable(line)) "\n" }
                    }
                    @if outline.drift.len() > FIRST_LINES { "…" }
                }
            }
        }
        @if !all.is_empty() {
            div #tools.filters {
                nav.chips aria-label="Filter by action" {
                    a href=(place.with("action", None)) aria-current=[wanted.is_empty().then_some("true")] { (count(all.len(), "change")) }
                    @for (word, number) in counts {
                        a href=(place.with("action", [word])) aria-current=[(wanted == word).then_some("true")] { (number) " to " (word) }
                    }
                }
                @if all.len() > FIRST_LINES || !terms.is_empty() { form data-filters role="search" { (parts::search(place, "Search resources")) } }
                (tools)
            }
            @if meant.len() < all.len() { p.detail { "The filter hides " (count(all.len() - meant.len(), "change")) ". An approval is for all." } }
        }
        @for members in shown.chunk_by(|a, b| a.0 == b.0) {
            @let name = members.first().map_or("", |it| &it.0);
            section.module id={ "module-" (name) } {
                @if !name.is_empty() { h3 { (printable(name)) } }
                @for (_, headline, item) in members { (change(headline, item, name)) }
            }
        }
        (pager)
        @for item in outline.changes.iter().filter(|it| it.headline().is_none()) { p.card.outputs { (printable(item.head)) } }
    }
}

fn notices(all: &[Item<'_>]) -> Markup {
    let one = |item: &Item<'_>| {
        let (tone, words) = match item.head.split_once(": ") {
            Some(("Note", words)) => (Tone::Plain, words),
            Some(("Warning", words))
                if words.starts_with("this plan destroys") || words.contains(" denies this plan") =>
            {
                (Tone::Bad, words)
            }
            Some(("Warning", words)) => (Tone::Warning, words),
            _ => (Tone::Warning, item.head),
        };
        let more = item.below().count().saturating_sub(FIRST_LINES);
        notice(
            tone,
            html! {
                p.sentence { (printable(words)) }
                @for line in item.below().take(FIRST_LINES) { p.detail { (printable(line)) } }
                @if more > 0 { p.detail { "… and " (more) " more" } }
            },
        )
    };
    html! {
        div #notices {
            @for item in all.iter().take(PAGE) { (one(item)) }
            @if all.len() > PAGE { p.detail { "… and " (all.len() - PAGE) " more, which " code { "joomiz plan" } " shows" } }
        }
    }
}

fn change(headline: &Headline<'_>, item: &Item<'_>, module: &str) -> Markup {
    let (word, class) = action(headline.sign);
    let lines: Vec<_> = item.lines().collect();
    let has_sides = lines.iter().any(|it| matches!(it, Line::Setting(_)));
    let local = headline.id.strip_prefix(module).unwrap_or(headline.id).trim_start_matches('.');
    html! {
        details.card.change.(class) id={ "change-" (headline.id) } open[lines.len() <= MOST_UNFOLDED] {
            summary {
                span.action { @if word != headline.sign { span aria-hidden="true" { (headline.sign) " " } } (word) }
                code.id { (printable(local)) }
                span.detail { (headline.type_name) @if item.is_cut() { " · its settings are cut" } }
            }
            @if !lines.is_empty() {
                table.diff {
                    @if has_sides { thead { tr { th scope="col" { "Setting" } th scope="col" { "Now" } th scope="col" { "After the apply" } } } }
                    tbody {
                        @for line in lines {
                            @match line {
                                Line::Setting(it) => (setting(&it)),
                                Line::Other(text) => tr { td.remark colspan="3" { (printable(text.trim_start_matches("# "))) } },
                            }
                        }
                    }
                }
            }
        }
    }
}

fn setting(Setting { path, before, after, remark, is_a_part }: &Setting<'_>) -> Markup {
    let name = html! { (printable(path)) @if let Some(remark) = remark { span.forces { (remark) } } };
    html! {
        tr.part[*is_a_part] {
            @if before.is_none() && after.is_none() {
                th scope="row" colspan="3" { (name) span.detail { " differs within:" } }
            } @else {
                th scope="row" { (name) }
                (sides(*before, *after, ["Now", "After"]))
            }
        }
    }
}

/// Two cells, with what differs between two texts marked. At a phone's width the `labels` stand before them.
pub fn sides(before: Option<&str>, after: Option<&str>, labels: [&str; 2]) -> Markup {
    let [old, new] = [before, after].map(|it| it.map(printable).unwrap_or_default());
    let is_a_text = old.starts_with('"') && new.starts_with('"');
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs.take_while(|(a, b)| is_a_text && a == b).map(|(a, _)| a.len_utf8()).sum()
    };
    let start = shared(&mut old.chars().zip(new.chars()));
    let end = shared(&mut old[start..].chars().rev().zip(new[start..].chars().rev()));
    let cell = |class: &str, label: &str, text: &str, is_unset: bool| {
        let (head, rest) = text.split_at(start);
        let (middle, tail) = rest.split_at(rest.len() - end);
        html! {
            td.(if is_unset { "unset" } else { class }) data-label=(label) {
                @if is_unset { "unset" } @else if text.is_empty() { "\"\"" } @else if start + end > 8 { (head) mark { (middle) } (tail) } @else { (text) }
            }
        }
    };
    html! { (cell("before", labels[0], &old, before.is_none())) (cell("after", labels[1], &new, after.is_none())) }
}
