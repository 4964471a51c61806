//! Resources and linked Environments as a picture. Modules and loops are folded until they are opened.

mod nodes;

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use self::nodes::{Node, Nodes};
use super::parts::{Tone, says};
use super::place::{Place, Tab};
use super::subject::Subject;
use crate::model::ResourceId;
use crate::value::text::{count, printable};
use crate::web::layout::arrange;

const MOST_DRAWN: usize = 300;
const WIDTH: usize = 220;
const HEIGHT: usize = 52;
const COLUMN: usize = WIDTH + 56;
const ROW: usize = HEIGHT + 14;
const MARGIN: usize = 12;
const MOST_LETTERS: usize = 25;

/// What stands for the node: itself, or the outermost module or loop around it that is not open.
fn stand_in(id: &str, node: &Node, open: &BTreeSet<&str>) -> String {
    let resource = ResourceId::verbatim(id);
    let mut around: Vec<_> = resource.enclosing().filter(|_| node.environment.is_none()).collect();
    around.sort_by_key(|it| it.len());
    around.into_iter().find(|it| !open.contains(it)).unwrap_or(id).to_owned()
}

pub async fn content(subject: &Subject<'_>) -> Markup {
    let nodes = nodes::of(subject).await;
    if nodes.is_empty() {
        return html! { p.empty { "There is nothing to draw yet." } };
    }
    let place = subject.place;
    let open: BTreeSet<_> = place.all("open").collect();
    let (boxes, edges) = fold(&nodes, &open);
    let drawn = boxes.len().min(MOST_DRAWN);
    let edges: BTreeSet<_> = edges.into_iter().filter(|(user, used)| *user.max(used) < drawn).collect();
    let corners: Vec<_> = arrange(drawn, &edges)
        .into_iter()
        .map(|(column, row)| (MARGIN + column * COLUMN, MARGIN + row * ROW))
        .collect();
    let width = corners.iter().map(|(x, _)| x + WIDTH + MARGIN).max().unwrap_or(0);
    let height = corners.iter().map(|(_, y)| y + HEIGHT + MARGIN).max().unwrap_or(0);
    html! {
        div #folds.filters {
            p.detail { "Lines lead from what is used, on the left, to what uses it." }
            nav.chips aria-label="Open modules and loops" {
                @for it in &open {
                    a href=(place.with("open", open.iter().copied().filter(|other| !ResourceId::verbatim(other).enclosing().any(|around| around == *it)))) { "Fold " (printable(it)) }
                }
            }
        }
        @if boxes.len() > drawn { (says(Tone::Warning, &format!("Only the first {drawn} of {} are drawn.", boxes.len()))) }
        div #graph.card.graph tabindex="0" role="group" aria-label="Graph" {
            svg width=(width) height=(height) {
                @for (user, used) in &edges { (edge(corners[*used], corners[*user])) }
                @for (number, ((id, members), corner)) in boxes.iter().zip(&corners).enumerate() {
                    @let used = edges.range((number, 0)..=(number, usize::MAX)).map(|(_, other)| &*boxes[*other].0);
                    (drawing(subject, id, members, *corner, used.collect(), &open))
                }
            }
        }
    }
}

type Boxes<'a> = Vec<(String, Vec<(&'a String, &'a Node)>)>;

/// Each box with the nodes that it stands for, and which box uses which.
fn fold<'a>(nodes: &'a Nodes, open: &BTreeSet<&str>) -> (Boxes<'a>, BTreeSet<(usize, usize)>) {
    let mut boxes = BTreeMap::<_, Vec<_>>::new();
    for (id, node) in nodes {
        boxes.entry(stand_in(id, node, open)).or_default().push((id, node));
    }
    // A module that only the operator can expand is used as a whole.
    let whole = boxes.keys().zip(0..);
    let parts = boxes
        .values()
        .zip(0..)
        .flat_map(|(members, number)| members.iter().map(move |(id, _)| (*id, number)));
    let numbers: BTreeMap<_, usize> = whole.chain(parts).collect();
    let edges = nodes.iter().flat_map(|(id, node)| {
        node.uses.iter().filter_map(|other| Some((*numbers.get(id)?, *numbers.get(other)?)))
    });
    let edges = edges.filter(|(user, used)| user != used).collect();
    (boxes.into_iter().collect(), edges)
}

fn edge(from: (usize, usize), to: (usize, usize)) -> Markup {
    let (x1, y1, x2, y2) = (from.0 + WIDTH, from.1 + HEIGHT / 2, to.0, to.1 + HEIGHT / 2);
    html! { path d=(format!("M{x1} {y1} C{} {y1} {} {y2} {x2} {y2}", x1 + 28, x2.saturating_sub(28))) {} }
}

/// The end of an id tells the most.
fn fitted(text: &str) -> String {
    let letters: Vec<_> = printable(text).chars().collect();
    let cut = letters.len().saturating_sub(MOST_LETTERS);
    (cut > 0).then_some('…').into_iter().chain(letters.into_iter().skip(cut + usize::from(cut > 0))).collect()
}

fn link(subject: &Subject<'_>, id: &str, node: &Node) -> String {
    let has_drift = subject.row.object.status.drift.iter().flat_map(|it| &it.resources).any(|it| it.id == id);
    match &node.environment {
        Some(other) => Tab::Graph.of(other),
        None if has_drift => Tab::Drift.of(&subject.row.id),
        None => Place::parse(&Tab::Plan.of(&subject.row.id))
            .with("q", Some(id).filter(|_| node.state.0 != Tone::Good)),
    }
}

fn drawing(
    subject: &Subject<'_>,
    id: &str,
    members: &[(&String, &Node)],
    (x, y): (usize, usize),
    used: Vec<&str>,
    open: &BTreeSet<&str>,
) -> Markup {
    let Some((first, node)) = members.iter().max_by_key(|(_, it)| it.state.0) else { return html! {} };
    let (tone, state) = node.state;
    let is_folded = *first != id;
    let alike = members.iter().filter(|(_, it)| it.state == node.state).count();
    let state = if alike < members.len() { format!("{alike} {state}") } else { state.to_owned() };
    let resource = ResourceId::verbatim(id);
    let module = if node.environment.is_none() && !is_folded { resource.modules() } else { "" };
    let (target, kind) = match is_folded {
        true => (
            subject.place.with("open", open.iter().copied().chain([id])),
            format!("{} inside", members.len()),
        ),
        // Its name has its type already.
        false if !module.is_empty() => {
            (link(subject, id, node), printable(module.trim_end_matches('.').trim_start_matches("module.")))
        }
        false => (link(subject, id, node), node.type_name.rsplit('/').next().unwrap_or_default().to_owned()),
    };
    let uses = if used.is_empty() {
        String::new()
    } else {
        format!(", uses {}", crate::value::text::listed(&used, 5))
    };
    let what = if is_folded {
        format!("folded, {}", count(members.len(), "resource"))
    } else {
        node.type_name.clone()
    };
    let label = printable(&format!("{id} ({what}): {state}{uses}"));
    let second: String = format!("{} {state} · {kind}", tone.sign()).chars().take(31).collect();
    html! {
        a.node.(tone.class()).folded[is_folded].linked[node.environment.is_some()] id={ "node-" (id) } href=(target) aria-label=(label) {
            title { (label) }
            @if is_folded { rect x=(x + 4) y=(y + 4) width=(WIDTH) height=(HEIGHT) rx="8" {} }
            rect x=(x) y=(y) width=(WIDTH) height=(HEIGHT) rx="8" {}
            text.id x=(x + 12) y=(y + 22) { (fitted(id.strip_prefix(module).unwrap_or(id))) }
            text.state x=(x + 12) y=(y + 40) { (second) }
        }
    }
}
