//! The attributes and blocks of a `.tf` file.

use std::collections::BTreeSet;

use super::cursor::{Cursor, Parsed};
use crate::lang::ast::Node;
use crate::lang::failure::Error;
use crate::lang::value::Name;
use crate::value::text::mention;

#[derive(Clone, Debug, Default)]
pub struct Body {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Name,
    pub at: usize,
    pub value: Node,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub kind: Name,
    pub at: usize,
    pub labels: Vec<Name>,
    pub body: Body,
}

impl Body {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|it| &*it.name == name)
    }

    pub fn value(&self, name: &str) -> Option<&Node> {
        self.attribute(name).map(|it| &it.value)
    }

    pub fn blocks_of<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| &*block.kind == kind)
    }
}

/// `base` is added to each offset, so that those of several files can be told apart.
pub fn parse_body(source: &str, base: usize) -> Parsed<Body> {
    let mut cursor = Cursor::new(source, 0);
    cursor.take_exactly("\u{feff}");
    let body = cursor.body(base).and_then(|body| match cursor.next() {
        "" => Ok(body),
        _ => cursor.expected("an attribute or a block"),
    });
    body.map_err(|error| Error { at: base + error.at, ..error })
}

impl Cursor<'_> {
    /// Up to a closing brace or the end.
    fn body(&mut self, base: usize) -> Parsed<Body> {
        let mut body = Body::default();
        let mut names = BTreeSet::new();
        while !self.next().is_empty() && !self.rest().starts_with('}') {
            let at = self.at;
            let name = self.identifier()?;
            self.minds_lines = true;
            if self.eat("=") {
                if !names.insert(name) {
                    return Err(Error::new(at, format!("{} is set twice", mention(name))));
                }
                self.takes_dotted_keys = name == "providers";
                let value = self.expression()?.moved(&|at| base + at);
                body.attributes.push(Attribute { name: name.into(), at: base + at, value });
            } else {
                let labels = self.labels()?;
                let inner = self.nested(false, |it| it.body(base))?;
                if !self.take_exactly("}") {
                    return Err(Error::new(at, "this block has no closing brace"));
                }
                body.blocks.push(Block { kind: name.into(), at: base + at, labels, body: inner });
            }
            if !self.next().is_empty() && !self.rest().starts_with(['\n', '}']) {
                return self.expected("the end of the line");
            }
            self.minds_lines = false;
        }
        Ok(body)
    }

    /// It takes the opening brace too.
    fn labels(&mut self) -> Parsed<Vec<Name>> {
        let mut labels = Vec::new();
        while !self.eat("{") {
            let at = self.at;
            if self.rest().starts_with('"') {
                let label = self.term()?.as_constant().and_then(|it| it.as_text().cloned());
                labels.push(label.ok_or_else(|| Error::new(at, "a label is plain text"))?);
            } else if let Ok(name) = self.identifier() {
                labels.push(name.into());
            } else {
                return self.expected(if labels.is_empty() { "= or {" } else { "{" });
            }
        }
        Ok(labels)
    }
}
