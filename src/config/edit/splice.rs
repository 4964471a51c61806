//! The smallest change of a YAML text that puts one value at one path.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::spell;
use crate::config::diagnostic::Position;
use crate::config::parse::plain_value;
use crate::config::yaml::{Content, Entry, Node};
use crate::value::{PathStep, Value};

pub type Splice = (Range<usize>, String);

pub fn newline(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// None if two of the splices overlap.
pub fn apply(text: &str, mut splices: Vec<Splice>) -> Option<String> {
    splices.sort_by_key(|(range, _)| (range.start, range.end));
    let mut edited = String::new();
    let mut done = 0;
    for (range, new) in splices {
        edited.extend([text.get(done..range.start)?, &new]);
        done = range.end;
    }
    Some(edited + text.get(done..)?)
}

/// A YAML document that starts at some place in a text, as a manifest's `|` block does.
pub struct Document<'a> {
    text: &'a str,
    start: Position,
    /// Where each line of the text starts, and where the last one ends.
    lines: Vec<usize>,
    newline: &'static str,
}

impl<'a> Document<'a> {
    pub fn new(text: &'a str, start: Position) -> Self {
        let breaks = text.match_indices('\n').map(|(at, _)| at + 1);
        let lines = [0].into_iter().chain(breaks).chain([text.len()]).collect();
        Self { text, start, lines, newline: newline(text) }
    }

    /// A null `value` takes the key or item out. None if the layout allows no such change.
    pub fn put(&self, node: &Rc<Node>, path: &[PathStep], value: &Value) -> Option<Vec<Splice>> {
        let Some((step, rest)) = path.split_first() else { return self.replace(node, value) };
        let is_removal = rest.is_empty() && value.is_null();
        match (&node.content, step) {
            // What an alias or a merge key brings along is shared with other places.
            _ if Rc::strong_count(node) > 1 => None,
            (Content::Map(entries), PathStep::Key(key)) => {
                match entries.get(&**key).filter(|it| self.is_own(node, it)) {
                    Some(entry) if is_removal => {
                        Some(vec![self.remove(node, entry.key_position, &entry.value)?])
                    }
                    Some(entry) if entry.value.is_null() => self.fill(entry, &nested(rest, value)),
                    Some(entry) => self.put(&entry.value, rest, value),
                    None if value.is_null() && !entries.contains_key(&**key) => Some(Vec::new()),
                    None => {
                        let mut whole =
                            entries.get(&**key).map(|it| plain_value(&it.value)).unwrap_or_default();
                        whole.set(rest, value.clone());
                        Some(vec![self.add_key(node, entries, key, &whole)?])
                    }
                }
            }
            (Content::List(items), PathStep::Index(index)) => match items.get(*index) {
                Some(item) if is_removal => Some(vec![self.remove(node, item.position, item)?]),
                Some(item) => self.put(item, rest, value),
                None if value.is_null() => Some(Vec::new()),
                None => Some(vec![self.add_item(node, items, &nested(rest, value))?]),
            },
            _ => None,
        }
    }

    fn replace(&self, node: &Rc<Node>, value: &Value) -> Option<Vec<Splice>> {
        let start = self.offset(node.position)?;
        match (&node.content, value) {
            _ if plain_value(node) == *value => Some(Vec::new()),
            _ if Rc::strong_count(node) > 1 => None,
            // Item by item, so that those which stay keep their comments.
            (Content::List(items), Value::List(wanted)) if !self.is_flow(node) => {
                let written: Vec<_> = items.iter().map(|item| plain_value(item)).collect();
                let gone = items.iter().zip(&written).filter(|(_, it)| !wanted.contains(it));
                let gone = gone.map(|(item, _)| self.remove(node, item.position, item));
                let new =
                    wanted.iter().filter(|it| !written.contains(it)).map(|it| self.add_item(node, items, it));
                gone.chain(new).collect()
            }
            _ => {
                let header = self.text[..start].trim_end().trim_end_matches(['-', '+']);
                let is_block_text = node.text().is_some() && header.ends_with(['|', '>']);
                let quote = self.text[start..].chars().next().filter(|c| ['"', '\''].contains(c));
                let start = if is_block_text { header.len() - 1 } else { start };
                Some(vec![(start..self.end(node)?, spell::value(value, quote))])
            }
        }
    }

    /// For a key whose value is null, spelled out or not.
    fn fill(&self, entry: &Entry, value: &Value) -> Option<Vec<Splice>> {
        let key = self.offset(entry.key_position)?;
        let colon = key + self.text[key..].find(':')? + 1;
        let word = ["null", "Null", "NULL", "~"]
            .iter()
            .find_map(|word| self.text[colon..].trim_start_matches(' ').strip_prefix(word));
        let end = word.map_or(colon, |rest| self.text.len() - rest.len());
        Some(vec![(colon..end, format!(" {}", spell::value(value, None)))])
    }

    fn add_key(
        &self,
        map: &Node,
        entries: &BTreeMap<String, Entry>,
        key: &str,
        value: &Value,
    ) -> Option<Splice> {
        if self.is_flow(map) {
            return self.add_to_flow(map, format!("{}: {}", spell::key(key), spell::value(value, None)));
        }
        let own = entries.values().filter(|it| self.is_own(map, it));
        let last = own.max_by_key(|it| it.key_position);
        let column = last.map_or(map.position, |it| it.key_position).column;
        let mut lines = Vec::new();
        block(key, value, &" ".repeat(self.start.column + column - 2), &mut lines);
        Some(self.after_line_of(self.end(map)?, &lines))
    }

    fn add_item(&self, list: &Node, items: &[Rc<Node>], value: &Value) -> Option<Splice> {
        if self.is_flow(list) {
            return self.add_to_flow(list, spell::value(value, None));
        }
        let first = self.offset(items.first()?.position)?;
        let dash = self.text[self.line_start(first)..first].rfind('-')?;
        Some(self.after_line_of(
            self.end(list)?,
            &[format!("{}- {}", " ".repeat(dash), spell::value(value, None))],
        ))
    }

    fn add_to_flow(&self, collection: &Node, new: String) -> Option<Splice> {
        let inside = self.text.get(..self.end(collection)? - 1)?.trim_end();
        let separator = match inside.chars().last() {
            Some('{' | '[') => "",
            Some(',') => " ",
            _ => ", ",
        };
        Some((inside.len()..inside.len(), format!("{separator}{new}")))
    }

    /// Takes out an entry or an item that starts at `start`.
    fn remove(&self, parent: &Node, start: Position, value: &Node) -> Option<Splice> {
        let start = self.offset(start)?;
        let end = self.end(value)?.max(start);
        if !self.is_flow(parent) {
            return Some((self.line_start(start)..self.line_end(end), String::new()));
        }
        let before = self.text[..start].trim_end();
        let after = self.text[end..].trim_start();
        let range = match after.strip_prefix(',') {
            Some(rest) => start..self.text.len() - rest.trim_start_matches(' ').len(),
            None => before.strip_suffix(',').map_or(start, str::len)..end,
        };
        Some((range, String::new()))
    }

    fn after_line_of(&self, offset: usize, lines: &[String]) -> Splice {
        let at = self.line_end(offset);
        (at..at, lines.join(self.newline) + self.newline)
    }

    /// Whether the entry is written in the map, and not merged into it.
    fn is_own(&self, map: &Node, entry: &Entry) -> bool {
        entry.key_position >= map.position
            && (self.is_flow(map) || entry.key_position.column == map.position.column)
    }

    fn is_flow(&self, node: &Node) -> bool {
        // A list whose dashes are not indented starts where its first item does.
        let is_block_list = matches!(&node.content, Content::List(items) if items.first().is_some_and(|it| it.position == node.position));
        !is_block_list
            && self.offset(node.position).is_some_and(|start| self.text[start..].starts_with(['{', '[']))
    }

    /// Just past the node's last character.
    fn end(&self, node: &Node) -> Option<usize> {
        let start = self.offset(node.position)?;
        let ends: Vec<_> = match &node.content {
            Content::Map(entries) if !self.is_flow(node) => {
                let own = entries.values().filter(|it| self.is_own(node, it));
                own.flat_map(|it| [self.offset(it.key_position), self.end(&it.value)]).collect()
            }
            Content::List(items) if !self.is_flow(node) => items.iter().map(|item| self.end(item)).collect(),
            _ if node.is_null() && node.position == node.end => Vec::new(),
            _ => vec![Some(self.text[..self.offset(node.end).unwrap_or(self.text.len())].trim_end().len())],
        };
        ends.into_iter().flatten().chain([start]).max()
    }

    fn offset(&self, position: Position) -> Option<usize> {
        let number = position.line + self.start.line - 2;
        let start = *self.lines.get(number)?;
        let end = *self.lines.get(number + 1)?;
        // Column 1 of a line that is not indented like the block means the start of the line after it.
        let column = if position.column == 1
            && !self.text[start..end].starts_with(&" ".repeat(self.start.column - 1))
        {
            0
        } else {
            position.column + self.start.column - 2
        };
        Some(self.text[start..end].char_indices().nth(column).map_or(end, |(at, _)| start + at))
    }

    fn line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |at| at + 1)
    }

    /// Past the line break.
    fn line_end(&self, offset: usize) -> usize {
        self.text[offset..].find('\n').map_or(self.text.len(), |at| offset + at + 1)
    }
}

fn nested(path: &[PathStep], value: &Value) -> Value {
    let mut whole = Value::Null;
    whole.set(path, value.clone());
    whole
}

fn block(key: &str, value: &Value, indent: &str, lines: &mut Vec<String>) {
    match value {
        Value::Map(map) if !map.is_empty() => {
            lines.push(format!("{indent}{}:", spell::key(key)));
            for (key, inner) in map.iter() {
                block(key, inner, &format!("{indent}  "), lines);
            }
        }
        _ => lines.push(format!("{indent}{}: {}", spell::key(key), spell::value(value, None))),
    }
}
