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
/// More are folded at first.
const MOST_NOTES: usize = 2;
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

fn wants_all_values(place: &Place) -> bool {
    place.get("form") == "text"
}

fn text<'a>(plan: &'a Plan, place: &Place) -> &'a str {
    if wants_all_values(place) { &plan.text } else { plan.short_form() }
}

/// A status is also `truncated` if it cuts only what this form doesn't show. Each cut has an ellipsis.
pub fn is_cut(plan: &Plan, place: &Place) -> bool {
    plan.truncated && (wants_all_values(place) || text(plan, place).contains('…'))
}

/// `tools` stand beside the search.
pub fn plan(plan: &Plan, place: &Place, tools: Markup) -> Markup {
    let text = text(plan, place);
    let Some(outline) = Outline::of(text).filter(|_| !wants_all_values(place)) else {
        return html! {
            div #tools.filters { @if wants_all_values(place) { a.button.switch href=(place.with("form", None)) { "Show side by side" } } (tools) }
            div.card { (block(text)) }
        };
    };
    let all: Vec<_> = outline.changes.iter().filter_map(|item| Some((item.headline()?, item))).collect();
    let mut counts = Vec::<(&str, usize)>::new();
    for (word, _) in all.iter().map(|(it, _)| action(it.sign)) {
        match counts.iter_mut().find(|(other, _)| *other == word) {
            Some((_, number)) => *number += 1,
            None => counts.push((word, 1)),
        }
    }
    let terms = place.terms("q");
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
                    a href=(place.with("action", None)) aria-current=[wanted.is_empty().then_some("true")] { (count(all.len(), "change")) @if outline.lacks_changes() { " shown" } }
                    @for (word, number) in counts {
                        a href=(place.with("action", [word])) aria-current=[(wanted == word).then_some("true")] { (number) " to " (word) }
                    }
                }
                @if all.len() > FIRST_LINES || !terms.is_empty() { form data-filters role="search" { (parts::search(place, "Search resources")) } }
                a.button.switch href=(place.with("form", ["text"])) title="With whole texts, and with the defaults of new objects" { "Show every value" }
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
    let one = |item: &&Item<'_>| {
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
        let most = if tone == Tone::Bad { PAGE } else { FIRST_LINES };
        let more = item.below().count().saturating_sub(most);
        notice(
            tone,
            html! {
                // Other first words may be ids, whose case counts.
                p.sentence[["this ", "the ", "drift "].iter().any(|it| words.starts_with(it))] { (printable(words)) }
                @for line in item.below().take(most) { p.detail { (printable(line)) } }
                @if more > 0 { p.detail { "… and " (more) " more" } }
            },
        )
    };
    let first = |items: &[&Item<'_>]| {
        html! {
            @for item in items.iter().take(PAGE) { (one(item)) }
            @if items.len() > PAGE { p.detail { "… and " (items.len() - PAGE) " more, which " code { "joomiz plan" } " shows" } }
        }
    };
    let (notes, others): (Vec<_>, Vec<_>) = all.iter().partition(|it| it.head.starts_with("Note: "));
    html! {
        div #notices {
            (first(&others))
            @if notes.len() > MOST_NOTES { details #notes.card { summary { (notes.len()) " notes" } (first(&notes)) } }
            @else { (first(&notes)) }
        }
    }
}

fn change(headline: &Headline<'_>, item: &Item<'_>, module: &str) -> Markup {
    let (word, class) = action(headline.sign);
    let lines: Vec<_> = item.lines().collect();
    let has_sides = lines.iter().any(|it| matches!(it, Line::Setting(_)));
    let is_new = headline.sign == "+";
    let local = headline.id.strip_prefix(module).unwrap_or(headline.id).trim_start_matches('.');
    html! {
        details.card.change.(class) id={ "change-" (headline.id) } open[lines.len() <= MOST_UNFOLDED] {
            summary {
                span.action { @if word != headline.sign { span aria-hidden="true" { (headline.sign) " " } } (word) }
                code.id { (printable(local)) }
                span.detail { (headline.type_name) @if item.is_cut() { " · its settings are cut" } @if lines.len() > MOST_UNFOLDED { " · " (lines.len()) " lines" } }
            }
            @if !lines.is_empty() {
                table.diff {
                    @if has_sides { thead { tr { th scope="col" { "Setting" } @if !is_new { th scope="col" { "Now" } } th scope="col" colspan=[is_new.then_some(2)] { "After the apply" } } } }
                    tbody {
                        @for line in lines {
                            @match line {
                                Line::Setting(Setting { path, before: None, after: Some(value), remark: None, .. }) if is_new => tr {
                                    th scope="row" { (printable(path)) }
                                    td.after.lines[unquoted(value).is_some()] colspan="2" { (unquoted(value).unwrap_or_else(|| printable(value))) }
                                },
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

/// A text of several lines or with quotes in it, as it is written. Its escapes would make it unreadable.
fn unquoted(value: &str) -> Option<String> {
    let text = serde_json::from_str::<String>(value).ok().filter(|it| it.contains(['\n', '"']))?;
    Some(text.split('\n').map(printable).collect::<Vec<_>>().join("\n"))
}

/// Two cells, with what differs between two texts marked. At a phone's width the `labels` stand before them.
pub fn sides(before: Option<&str>, after: Option<&str>, labels: [&str; 2]) -> Markup {
    let has_lines = [before, after].into_iter().flatten().all(|it| unquoted(it).is_some());
    let readable = |value| unquoted(value).filter(|_| has_lines).unwrap_or_else(|| printable(value));
    let [old, new] = [before, after].map(|it| it.map(readable).unwrap_or_default());
    let is_a_text = has_lines || old.starts_with('"') && new.starts_with('"');
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs.take_while(|(a, b)| is_a_text && a == b).map(|(a, _)| a.len_utf8()).sum()
    };
    let start = shared(&mut old.chars().zip(new.chars()));
    let end = shared(&mut old[start..].chars().rev().zip(new[start..].chars().rev()));
    let cell = |class: &str, label: &str, text: &str, is_unset: bool| {
        let (head, rest) = text.split_at(start);
        let (middle, tail) = rest.split_at(rest.len() - end);
        html! {
            td.(if is_unset { "unset" } else { class }).lines[has_lines && !is_unset] data-label=(label) {
                @if is_unset { "unset" } @else if text.is_empty() { "\"\"" } @else if start + end > 8 { (head) mark { (middle) } (tail) } @else { (text) }
            }
        }
    };
    html! { (cell("before", labels[0], &old, before.is_none())) (cell("after", labels[1], &new, after.is_none())) }
}
