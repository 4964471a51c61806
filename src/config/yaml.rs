//! YAML as a tree that keeps positions and the spelling of scalars, read within limits.

use std::collections::btree_map::Entry as Slot;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde_saphyr::granit_parser::{self, ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Tag};

use super::diagnostic::{Diagnostic, Position};
use super::{MAX_BYTES, TOO_LARGE};
use crate::allowance::checkpoint;
use crate::expr::MAX_NESTING;
use crate::value::PathStep;
use crate::value::text::{mention, printable};

/// What a document may weigh with its aliases written out: its text, and this much for each node.
const MAX_EXPANDED_MIB: usize = 32;
const NODE_WEIGHT: usize = 32;

#[derive(Debug)]
pub struct Node {
    pub position: Position,
    /// Where a scalar starts, in bytes.
    pub offset: usize,
    /// Just past a scalar or a closing bracket. It means nothing for a block.
    pub end: Position,
    pub content: Content,
    weight: usize,
    depth: usize,
}

#[derive(Debug)]
pub enum Content {
    /// Only a `bare` scalar can be a number, a boolean or null.
    Scalar {
        text: String,
        bare: bool,
    },
    List(Vec<Rc<Node>>),
    Map(BTreeMap<String, Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key_position: Position,
    pub value: Rc<Node>,
}

impl Node {
    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Scalar { text, bare: true }
            if matches!(text.as_str(), "" | "~" | "null" | "Null" | "NULL"))
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, .. } if !self.is_null() => Some(text),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        match &self.content {
            Content::Map(entries) => entries.get(key).map(|entry| &*entry.value),
            _ => None,
        }
    }

    /// Where `path` is written, or else the nearest place above it.
    pub fn locate(&self, path: &[PathStep], in_key: bool) -> Position {
        let mut node = self;
        let mut key_position = self.position;
        for step in path {
            let next = match (&node.content, step) {
                (Content::Map(map), PathStep::Key(key)) => {
                    map.get(&**key).map(|e| (&e.value, e.key_position))
                }
                (Content::List(items), PathStep::Index(n)) => items.get(*n).map(|i| (i, i.position)),
                _ => None,
            };
            let Some((child, position)) = next else { break };
            (node, key_position) = (child, position);
        }
        if in_key || node.text().is_none() { key_position } else { node.position }
    }
}

/// The document and the errors that didn't stop the reading, or else the one that did.
pub fn read(text: &str) -> Result<(Rc<Node>, Vec<Diagnostic>), Diagnostic> {
    let (roots, errors) = read_all(text)?;
    match &roots[..] {
        [] => Err(Diagnostic::at(
            Position::START,
            "the file is empty; to have no resources, write `resources: {}`",
        )),
        [root] => Ok((root.clone(), errors)),
        [_, second, ..] => Err(Diagnostic::at(
            second.position,
            "a second YAML document starts here; the file must be a single one",
        )),
    }
}

/// Like `read`, for a text that may have several documents.
pub fn read_all(text: &str) -> Result<(Vec<Rc<Node>>, Vec<Diagnostic>), Diagnostic> {
    if text.len() > MAX_BYTES {
        return Err(Diagnostic::at(Position::START, TOO_LARGE));
    }
    let options = granit_parser::options! {
        flow_nesting_limit: MAX_NESTING + 1,
        block_nesting_limit: MAX_NESTING + 1,
        emit_comments: false,
    };
    let mut builder = Builder::default();
    for event in Parser::new_from_str_with_options(text, options) {
        checkpoint();
        let (event, span) = event.map_err(|error| syntax_error(text, &error))?;
        builder.take(event, &span.start, position(&span.end))?;
    }
    Ok((builder.roots, builder.errors))
}

fn position(marker: &Marker) -> Position {
    Position { line: marker.line(), column: marker.col() + 1 }
}

fn syntax_error(text: &str, error: &ScanError) -> Diagnostic {
    let position = position(error.marker());
    // A tab can surface as several errors, on its own line or on the one before.
    let is_indented_with_tab = |line: &str| line.trim_start_matches(' ').starts_with('\t');
    let mut nearby = text.lines().zip(1..).skip(position.line.saturating_sub(1)).take(2);
    match (error.kind(), nearby.find(|(line, _)| is_indented_with_tab(line))) {
        (ErrorKind::RecursionLimitExceeded, _) => too_deep(position),
        (_, Some((text, line))) => {
            let column = text.find('\t').unwrap_or(0) + 1;
            Diagnostic::at(
                Position { line, column },
                "this line is indented with a tab; YAML allows only spaces",
            )
        }
        _ if text.lines().nth(position.line.saturating_sub(1)).is_some_and(has_bare_reference_in_flow) => {
            Diagnostic::at(position, "a ${{ reference }} inside { } or [ ] has to be in quotes")
        }
        _ if has_bare_colon(text, position.line) => Diagnostic::at(position, NEEDS_QUOTES),
        _ if text
            .lines()
            .skip(position.line.saturating_sub(2))
            .take(2)
            .any(|line| line.contains('\u{a0}')) =>
        {
            Diagnostic::at(
                position,
                "this line or the one before has a no-break space, which YAML doesn't take for a space",
            )
        }
        _ => Diagnostic::at(position, format!("this is not valid YAML: {}", printable(&error.info()))),
    }
}

fn has_bare_reference_in_flow(line: &str) -> bool {
    (line.split_once("${{")).is_some_and(|(before, _)| {
        before.contains(['{', '[']) && before.matches(['"', '\'']).count() % 2 == 0
    })
}

pub const NEEDS_QUOTES: &str =
    "YAML takes `: ` within ${{ }} for the end of a key; put the whole value in single quotes, or under `>-`";

/// Whether this line is within an expression, and has what YAML takes for the end of a key.
fn has_bare_colon(text: &str, line: usize) -> bool {
    const LINES_OF_AN_EXPRESSION: usize = 10;
    let lines: Vec<_> = text.lines().take(line).skip(line.saturating_sub(LINES_OF_AN_EXPRESSION)).collect();
    let (Some((last, _)), recent) = (lines.split_last(), lines.join("\n")) else { return false };
    recent.split("${{").skip(1).last().is_some_and(|inside| {
        let on_this_line = &inside[inside.len().saturating_sub(last.len())..];
        let is_closed_before = inside[..inside.len() - on_this_line.len()].contains("}}");
        !is_closed_before && (on_this_line.contains(": ") || on_this_line.ends_with(':'))
    })
}

fn too_deep(position: Position) -> Diagnostic {
    Diagnostic::at(position, format!("the file nests deeper than the limit of {MAX_NESTING} levels"))
}

#[derive(Default)]
struct Builder {
    open: Vec<Collection>,
    anchors: HashMap<usize, Rc<Node>>,
    expanded: usize,
    roots: Vec<Rc<Node>>,
    errors: Vec<Diagnostic>,
}

struct Collection {
    position: Position,
    anchor: usize,
    /// A map's keys and values alternate.
    children: Vec<Rc<Node>>,
}

impl Builder {
    fn take(&mut self, event: Event<'_>, start: &Marker, end: Position) -> Result<(), Diagnostic> {
        let position = position(start);
        match event {
            Event::Scalar(text, style, anchor, tag) => {
                let bare = !self.is_tagged_as_text(tag.as_deref(), position) && style == ScalarStyle::Plain;
                let weight = NODE_WEIGHT + text.len();
                let content = Content::Scalar { text: text.into_owned(), bare };
                let offset = start.byte_offset().unwrap_or_default();
                self.add(Rc::new(Node { position, offset, end, content, weight, depth: 0 }), anchor, weight)
            }
            Event::SequenceStart(_, anchor, tag) | Event::MappingStart(_, anchor, tag) => {
                self.is_tagged_as_text(tag.as_deref(), position);
                self.open.push(Collection { position, anchor, children: Vec::new() });
                if self.open.len() > MAX_NESTING { Err(too_deep(position)) } else { Ok(()) }
            }
            Event::SequenceEnd => self.close(end, |_, items| Content::List(items)),
            Event::MappingEnd => self.close(end, Self::map),
            Event::Alias(anchor) => {
                let within = || Diagnostic::at(position, "an alias can't stand inside its own anchor");
                let node = self.anchors.get(&anchor).ok_or_else(within)?.clone();
                if self.open.len() + node.depth > MAX_NESTING {
                    return Err(too_deep(position));
                }
                self.expanded += node.weight;
                if self.expanded > MAX_EXPANDED_MIB << 20 {
                    let message = format!("aliases expand the file past the limit of {MAX_EXPANDED_MIB} MiB");
                    return Err(Diagnostic::at(position, message));
                }
                self.add(node, 0, 0)
            }
            _ => Ok(()),
        }
    }

    fn is_tagged_as_text(&mut self, tag: Option<&Tag>, position: Position) -> bool {
        let suffix = tag.map(|tag| tag.core_suffix());
        if !matches!(suffix, None | Some(Some("str" | "int" | "float" | "bool" | "null" | "map" | "seq"))) {
            let message = "YAML tags are not supported; put a text that starts with ! in quotes";
            self.errors.push(Diagnostic::at(position, message));
        }
        suffix == Some(Some("str"))
    }

    fn close(
        &mut self,
        end: Position,
        content: fn(&mut Self, Vec<Rc<Node>>) -> Content,
    ) -> Result<(), Diagnostic> {
        let Some(Collection { position, anchor, children }) = self.open.pop() else {
            return Ok(());
        };
        let node = Node {
            position,
            offset: 0,
            end,
            weight: NODE_WEIGHT + children.iter().map(|child| child.weight).sum::<usize>(),
            depth: 1 + children.iter().map(|child| child.depth).max().unwrap_or(0),
            content: content(self, children),
        };
        self.add(Rc::new(node), anchor, NODE_WEIGHT)
    }

    fn add(&mut self, node: Rc<Node>, anchor: usize, weight: usize) -> Result<(), Diagnostic> {
        self.expanded += weight;
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some(parent) => parent.children.push(node),
            // A stray `---` makes an empty document, which hides nothing.
            None if node.is_null() => {}
            None => self.roots.push(node),
        }
        Ok(())
    }

    fn map(&mut self, children: Vec<Rc<Node>>) -> Content {
        let mut entries = BTreeMap::new();
        let mut merged = Vec::new();
        for [key, value] in children.as_chunks().0 {
            let Content::Scalar { text, bare } = &key.content else {
                self.errors.push(Diagnostic::at(key.position, "a key must be text, not a list or a map"));
                continue;
            };
            match (entries.entry(text.clone()), &value.content) {
                (_, Content::List(maps)) if *bare && text == "<<" => merged.extend(maps),
                _ if *bare && text == "<<" => merged.push(value),
                (Slot::Vacant(slot), _) => {
                    slot.insert(Entry { key_position: key.position, value: value.clone() });
                }
                (Slot::Occupied(first), _) => {
                    let line = first.get().key_position.line;
                    let message = format!("duplicate key {}, first written on line {line}", mention(text));
                    self.errors.push(Diagnostic::at(key.position, message));
                }
            }
        }
        for source in merged {
            let Content::Map(inherited) = &source.content else {
                self.errors.push(Diagnostic::at(source.position, "only maps can be merged with <<"));
                continue;
            };
            for (key, entry) in inherited {
                entries.entry(key.clone()).or_insert_with(|| entry.clone());
            }
        }
        Content::Map(entries)
    }
}
