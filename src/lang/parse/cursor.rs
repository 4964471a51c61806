//! The parser's place in its text, and the smallest pieces that it reads.

use unicode_ident::{is_xid_continue, is_xid_start};

use crate::lang::ast::{Kind, MAX_NESTING, Node};
use crate::lang::failure::Error;
use crate::value::text::mention;

pub type Parsed<T> = Result<T, Error>;

pub struct Cursor<'a> {
    source: &'a str,
    pub at: usize,
    /// Directly within an object, a line break ends an entry.
    pub minds_lines: bool,
    /// Only the `providers` of a module's call has keys such as `aws.west`.
    pub takes_dotted_keys: bool,
    depth: usize,
}

pub fn is_identifier(text: &str) -> bool {
    !text.is_empty() && identifier_length(text) == text.len()
}

pub fn identifier_length(text: &str) -> usize {
    if text.starts_with(|c| is_xid_start(c) || c == '_') { name_length(text) } else { 0 }
}

/// After a dot a name may start with a digit or a dash, as ids in joomiz.yaml do.
pub fn name_length(text: &str) -> usize {
    text.find(|c| !is_xid_continue(c) && c != '-').unwrap_or(text.len())
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a str, at: usize) -> Self {
        Self { source, at, minds_lines: false, takes_dotted_keys: false, depth: 0 }
    }

    pub fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    pub fn take(&mut self, bytes: usize) -> &'a str {
        let taken = &self.rest()[..bytes];
        self.at += bytes;
        taken
    }

    /// Takes `token` if it stands right here.
    pub fn take_exactly(&mut self, token: &str) -> bool {
        let is_there = self.rest().starts_with(token);
        self.at += if is_there { token.len() } else { 0 };
        is_there
    }

    /// Passes over spaces and comments, and returns what follows.
    pub fn next(&mut self) -> &'a str {
        loop {
            let rest = self.rest();
            self.at += match rest.as_bytes() {
                [b' ' | b'\t' | b'\r', ..] => 1,
                [b'\n', ..] if !self.minds_lines => 1,
                [b'#', ..] | [b'/', b'/', ..] => rest.find('\n').unwrap_or(rest.len()),
                [b'/', b'*', ..] => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
                _ => return rest,
            };
        }
    }

    pub fn eat(&mut self, token: &str) -> bool {
        self.next();
        self.take_exactly(token)
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.expected(token) }
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        identifier_length(self.next()) == word.len() && self.take_exactly(word)
    }

    pub fn identifier(&mut self) -> Parsed<&'a str> {
        match identifier_length(self.next()) {
            0 => self.expected("a name"),
            length => Ok(self.take(length)),
        }
    }

    pub fn expected<T>(&mut self, what: &str) -> Parsed<T> {
        let rest = self.next();
        let found = match rest.chars().next() {
            None => "the text ends".to_owned(),
            Some('\n') => "the line ends".to_owned(),
            Some('\'') => "this is a single quote; texts stand in double quotes".to_owned(),
            Some(first) => format!("this is {}", mention(&rest[..name_length(rest).max(first.len_utf8())])),
        };
        Err(Error::new(self.at, format!("expected {what}, but {found}")))
    }

    /// Parses something that stands within something else.
    pub fn nested<T>(&mut self, minds_lines: bool, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_NESTING {
            return Err(too_deep(self.at));
        }
        let outer = std::mem::replace(&mut self.minds_lines, minds_lines);
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        self.minds_lines = outer;
        parsed
    }
}

pub fn node(kind: Kind, at: usize) -> Parsed<Node> {
    crate::allowance::checkpoint();
    Some(Node::new(kind, at)).filter(|node| node.depth() <= MAX_NESTING).ok_or_else(|| too_deep(at))
}

fn too_deep(at: usize) -> Error {
    Error::new(at, format!("this expression nests deeper than the limit of {MAX_NESTING} levels"))
}
