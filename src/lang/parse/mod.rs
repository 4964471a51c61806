//! From text to a tree. The first error ends the reading.

mod body;
mod cursor;
mod pieces;
mod syntax;

pub use self::body::{Attribute, Block, Body, parse_body};
pub use self::cursor::is_identifier;
use self::cursor::{Cursor, Parsed};
use self::pieces::Quoting;
use super::ast::Node;

pub fn parse(source: &str) -> Parsed<Node> {
    let mut cursor = Cursor::new(source, 0);
    let node = cursor.expression()?;
    if cursor.next().is_empty() { Ok(node) } else { cursor.expected("an operator or the end") }
}

/// Reads the expression that starts at this offset and ends with `close`. Returns the offset after that too.
pub fn parse_prefix(source: &str, at: usize, close: &str) -> Parsed<(Node, usize)> {
    let mut cursor = Cursor::new(source, at);
    let node = cursor.expression()?;
    cursor.expect(close)?;
    Ok((node, cursor.at))
}

/// Reads a text that is a template as a whole, such as a file.
pub fn parse_template(source: &str) -> Parsed<Node> {
    Cursor::new(source.strip_prefix('\u{feff}').unwrap_or(source), 0).template(Quoting::None)
}
