//! A template as a flat row of texts, insertions and directives, and the tree that they make.

use std::iter::Peekable;

use super::cursor::{Cursor, Parsed, node};
use crate::lang::ast::{For, Kind, MAX_NESTING, Node};
use crate::lang::failure::Error;
use crate::lang::value::Name;

#[derive(Clone, Copy, PartialEq)]
pub enum Quoting<'a> {
    Quotes,
    /// It ends at a line that has only the marker.
    Heredoc {
        marker: &'a str,
        is_indented: bool,
    },
    None,
}

pub enum Piece {
    /// Outside of quotes, at most one line. A `~` trims no further than that.
    Text(String),
    Insertion(Node),
    If(Node),
    Else,
    EndIf,
    For(Option<Name>, Name, Node),
    EndFor,
}

/// Each piece with its offset.
pub type Pieces = Vec<(usize, Piece)>;

impl Cursor<'_> {
    /// Reads up to the next `${` or `%{`, the closing quote or the end of the line.
    pub(super) fn literal(&mut self, quoting: Quoting<'_>) -> Parsed<String> {
        let is_quoted = quoting == Quoting::Quotes;
        let mut text = String::new();
        loop {
            match self.rest().as_bytes() {
                [] | [b'$' | b'%', b'{', ..] => return Ok(text),
                [b'"' | b'\n', ..] if is_quoted => return Ok(text),
                [b'\n', ..] => return Ok(text + self.take(1)),
                [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => text.push_str(&self.take(3)[1..]),
                [b'\\', ..] if is_quoted => text.push(self.escape()?),
                _ => text.push_str(self.take(self.rest().ceil_char_boundary(1))),
            }
        }
    }

    fn escape(&mut self) -> Parsed<char> {
        let rest = self.rest();
        let code = |end| {
            let digits =
                rest.get(2..end).filter(|it: &&str| it.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
            Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, end))
        };
        let escaped = match rest.as_bytes().get(1) {
            Some(b'n') => Some(('\n', 2)),
            Some(b'r') => Some(('\r', 2)),
            Some(b't') => Some(('\t', 2)),
            Some(b'"') => Some(('"', 2)),
            Some(b'\\') => Some(('\\', 2)),
            Some(b'u') => code(6),
            Some(b'U') => code(10),
            _ => None,
        };
        let rule = r#"a text has only the escapes \n, \r, \t, \", \\, \uNNNN and \UNNNNNNNN; write \\ for a backslash"#;
        let (character, length) = escaped.ok_or_else(|| Error::new(self.at, rule))?;
        self.at += length;
        Ok(character)
    }
}

/// Takes from each line the indentation that all have. Blank lines don't count, and keep theirs.
pub fn unindent(pieces: &mut Pieces) {
    let mut lines = Vec::new();
    let mut starts_line = true;
    for (_, piece) in pieces {
        match piece {
            Piece::Text(text) => {
                let ends_line = text.ends_with('\n');
                if starts_line && !(ends_line && text.trim().is_empty()) {
                    lines.push(text);
                }
                starts_line = ends_line;
            }
            _ if starts_line => return,
            _ => {}
        }
    }
    let indentation = |line: &str| line.chars().take_while(|c| c.is_whitespace()).count();
    let common = lines.iter().map(|line| indentation(line)).min().unwrap_or(0);
    for line in lines {
        *line = line.chars().skip(common).collect();
    }
}

pub fn tree(pieces: Pieces, at: usize) -> Parsed<Node> {
    // An insertion on its own keeps its type.
    if let [(_, Piece::Insertion(lone))] = &pieces[..] {
        return Ok(lone.clone());
    }
    let mut pieces = pieces.into_iter().peekable();
    let whole = run(&mut pieces, at, 0)?;
    match pieces.next() {
        Some((at, _)) => Err(Error::new(at, "this directive ends nothing that has begun")),
        None => Ok(whole),
    }
}

type Rest = Peekable<std::vec::IntoIter<(usize, Piece)>>;

/// All up to the next directive that ends something.
fn run(pieces: &mut Rest, start: usize, depth: usize) -> Parsed<Node> {
    if depth > MAX_NESTING {
        return Err(Error::new(start, "these directives nest too deep"));
    }
    let mut parts = Vec::new();
    let mut text = String::new();
    let goes_on = |(_, piece): &(usize, Piece)| !matches!(piece, Piece::Else | Piece::EndIf | Piece::EndFor);
    while let Some((at, piece)) = pieces.next_if(goes_on) {
        let part = match piece {
            Piece::Text(more) => {
                text += &more;
                continue;
            }
            Piece::If(condition) => choice(pieces, condition, at, depth + 1)?,
            Piece::For(key_name, value_name, collection) => {
                let value = run(pieces, at, depth + 1)?;
                if !matches!(pieces.next(), Some((_, Piece::EndFor))) {
                    return Err(Error::new(at, "this %{ for } has no %{ endfor }"));
                }
                let each = For {
                    key_name,
                    value_name,
                    collection,
                    key: None,
                    value,
                    condition: None,
                    groups: false,
                };
                node(Kind::Join(node(Kind::For(Box::new(each)), at)?), at)?
            }
            Piece::Insertion(part) => part,
            Piece::Else | Piece::EndIf | Piece::EndFor => break,
        };
        if !text.is_empty() {
            parts.push(Node::constant(std::mem::take(&mut text), at));
        }
        parts.push(part);
    }
    if parts.is_empty() {
        return Ok(Node::constant(text, start));
    }
    if !text.is_empty() {
        parts.push(Node::constant(text, start));
    }
    node(Kind::Template(parts), start)
}

fn choice(pieces: &mut Rest, condition: Node, at: usize, depth: usize) -> Parsed<Node> {
    let then = run(pieces, at, depth)?;
    let otherwise = match pieces.next_if(|(_, piece)| matches!(piece, Piece::Else)) {
        Some(_) => run(pieces, at, depth)?,
        None => Node::constant("", at),
    };
    match pieces.next() {
        Some((_, Piece::EndIf)) => node(Kind::Conditional(condition, then, otherwise), at),
        _ => Err(Error::new(at, "this %{ if } has no %{ endif }")),
    }
}
