//! The grammar, from the loosest operator down to a single term.

use super::cursor::{Cursor, Parsed, identifier_length, name_length, node};
use super::pieces::{Piece, Pieces, Quoting, tree, unindent};
use crate::lang::ast::{Call, For, Kind, Node, Operator, SPLAT_ITEM};
use crate::lang::failure::Error;
use crate::lang::value::{Name, Number, Value};

/// With how tightly each binds. One that starts with another comes before it.
const OPERATORS: [(&str, Operator, u8); 13] = [
    ("||", Operator::Or, 0),
    ("&&", Operator::And, 1),
    ("==", Operator::Equal, 2),
    ("!=", Operator::NotEqual, 2),
    ("<=", Operator::AtMost, 3),
    (">=", Operator::AtLeast, 3),
    ("<", Operator::Less, 3),
    (">", Operator::Greater, 3),
    ("+", Operator::Add, 4),
    ("-", Operator::Subtract, 4),
    ("*", Operator::Multiply, 5),
    ("/", Operator::Divide, 5),
    ("%", Operator::Remainder, 5),
];

fn digits_length(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

impl Cursor<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Node> {
        let condition = self.operation(0)?;
        if !self.eat("?") {
            return Ok(condition);
        }
        let then = self.nested(self.minds_lines, Self::expression)?;
        self.expect(":")?;
        let otherwise = self.nested(self.minds_lines, Self::expression)?;
        let at = condition.at();
        node(Kind::Conditional(condition, then, otherwise), at)
    }

    fn operation(&mut self, loosest: u8) -> Parsed<Node> {
        let mut left = self.unary()?;
        loop {
            let rest = self.next();
            let at = self.at;
            let found = OPERATORS.iter().find(|(token, ..)| rest.starts_with(token));
            let Some(&(token, operator, tightness)) = found.filter(|(.., it)| *it >= loosest) else {
                return Ok(left);
            };
            self.at += token.len();
            left = node(Kind::Binary(operator, left, self.operation(tightness + 1)?), at)?;
        }
    }

    fn unary(&mut self) -> Parsed<Node> {
        let kind = match self.next().as_bytes() {
            [b'-', ..] => Kind::Negate,
            [b'!', ..] => Kind::Not,
            _ => return self.term().and_then(|term| self.accesses(term)),
        };
        let at = self.at;
        self.at += 1;
        node(kind(self.nested(self.minds_lines, Self::unary)?), at)
    }

    /// The keys, indexes and splats that follow `from`.
    fn accesses(&mut self, mut from: Node) -> Parsed<Node> {
        loop {
            self.next();
            let at = self.at;
            let item = || Node::new(Kind::Variable(SPLAT_ITEM.into()), at);
            let kind = if self.eat_dot() {
                if self.eat("*") {
                    // The older splat reaches only over keys that follow a dot.
                    let mut each = item();
                    while self.eat_dot() {
                        let key = self.key_after_dot()?;
                        each = node(Kind::Index(each, key), at)?;
                    }
                    Kind::Splat(from, each)
                } else {
                    Kind::Index(from, self.key_after_dot()?)
                }
            } else if !self.eat("[") {
                return Ok(from);
            } else if self.eat("*") {
                self.expect("]")?;
                Kind::Splat(from, self.nested(self.minds_lines, |it| it.accesses(item()))?)
            } else {
                Kind::Index(from, self.enclosed("]")?)
            };
            from = node(kind, at)?;
        }
    }

    fn eat_dot(&mut self) -> bool {
        !self.next().starts_with("...") && self.take_exactly(".")
    }

    fn key_after_dot(&mut self) -> Parsed<Node> {
        let rest = self.next();
        let at = self.at;
        match name_length(rest) {
            0 => self.expected("a name"),
            // A text that is a number serves as an index too, and keeps an id such as `007` whole.
            length => Ok(Node::attribute(self.take(length), at)),
        }
    }

    fn enclosed(&mut self, close: &str) -> Parsed<Node> {
        self.nested(false, |it| {
            let inner = it.expression()?;
            it.expect(close).map(|()| inner)
        })
    }

    pub(super) fn term(&mut self) -> Parsed<Node> {
        let rest = self.next();
        let at = self.at;
        if rest.starts_with(|c: char| c.is_ascii_digit()) {
            self.number()
        } else if identifier_length(rest) > 0 {
            self.named()
        } else if self.eat("\"") {
            self.nested(false, |it| it.template(Quoting::Quotes))
        } else if self.eat("<<") {
            self.nested(false, Self::heredoc)
        } else if self.eat("(") {
            self.enclosed(")")
        } else if self.eat("[") {
            node(self.nested(false, Self::tuple)?, at)
        } else if self.eat("{") {
            node(self.nested(false, Self::object)?, at)
        } else {
            self.expected("a value")
        }
    }

    fn number(&mut self) -> Parsed<Node> {
        let (rest, at) = (self.rest(), self.at);
        let mut length = digits_length(rest);
        for marks in [&["."][..], &["e+", "e-", "e", "E+", "E-", "E"]] {
            let mark = marks.iter().find(|mark| rest[length..].starts_with(**mark)).map_or(0, |it| it.len());
            let digits = digits_length(&rest[length + mark..]);
            length += if digits > 0 { mark + digits } else { 0 };
        }
        let number =
            Number::parse(self.take(length)).map_err(|failure| Error::new(at, failure.words(true)))?;
        Ok(Node::constant(number, at))
    }

    fn named(&mut self) -> Parsed<Node> {
        let at = self.at;
        let mut name = self.identifier()?.to_owned();
        while self.eat("::") {
            name = format!("{name}::{}", self.identifier()?);
        }
        if self.eat("(") {
            let name = name.strip_prefix("core::").unwrap_or(&name).into();
            return node(Kind::Call(self.nested(false, |it| it.call(name))?), at);
        }
        match name.as_str() {
            "true" => Ok(Node::constant(true, at)),
            "false" => Ok(Node::constant(false, at)),
            "null" => Ok(Node::constant(Value::NULL, at)),
            _ if name.contains(':') => self.expected("("),
            _ => node(Kind::Variable(name.into()), at),
        }
    }

    fn call(&mut self, name: Name) -> Parsed<Call> {
        let mut call = Call::new(&name, Vec::new());
        while !self.eat(")") {
            call.arguments.push(self.expression()?);
            if self.eat("...") {
                call.expands = true;
                return self.expect(")").map(|()| call);
            }
            if !self.eat(",") && !self.next().starts_with(')') {
                return self.expected(", or )");
            }
        }
        Ok(call)
    }

    fn tuple(&mut self) -> Parsed<Kind> {
        if self.eat_word("for") {
            return self.for_loop("]");
        }
        let mut items = Vec::new();
        while !self.eat("]") {
            items.push(self.expression()?);
            if !self.eat(",") && !self.next().starts_with(']') {
                return self.expected(", or ]");
            }
        }
        Ok(Kind::Tuple(items))
    }

    fn object(&mut self) -> Parsed<Kind> {
        if self.eat_word("for") {
            return self.for_loop("}");
        }
        let mut entries = Vec::new();
        while !self.eat("}") {
            self.minds_lines = true;
            let key = self.object_key()?;
            if !self.eat("=") && !self.eat(":") {
                return self.expected("=");
            }
            entries.push((key, self.expression()?));
            if !self.eat(",") && !self.eat("\n") && !self.next().starts_with('}') {
                return self.expected("a comma, a new line or }");
            }
            self.minds_lines = false;
        }
        Ok(Kind::Object(entries))
    }

    /// A bare name is itself the key.
    fn object_key(&mut self) -> Parsed<Node> {
        let rest = self.next();
        let at = self.at;
        let name = &rest[..identifier_length(rest)];
        let key = self.expression()?;
        let mut root = &key;
        while let Kind::Index(collection, index) = root.kind()
            && index.as_constant().is_some()
        {
            root = collection;
        }
        match (key.kind(), root.kind()) {
            _ if name.is_empty() => Ok(key),
            (Kind::Variable(_) | Kind::Constant(_), _) => Ok(Node::constant(name, at)),
            (_, Kind::Variable(_)) if !self.takes_dotted_keys => {
                Err(Error::new(at, "put this key in parentheses if it is a reference, or else in quotes"))
            }
            _ => Ok(key),
        }
    }

    fn loop_head(&mut self) -> Parsed<(Option<Name>, Name, Node)> {
        let first = self.identifier()?.into();
        let (key_name, value_name) =
            if self.eat(",") { (Some(first), self.identifier()?.into()) } else { (None, first) };
        if !self.eat_word("in") {
            return self.expected("in");
        }
        Ok((key_name, value_name, self.expression()?))
    }

    fn for_loop(&mut self, close: &str) -> Parsed<Kind> {
        let (key_name, value_name, collection) = self.loop_head()?;
        self.expect(":")?;
        let mut key = None;
        if close == "}" {
            key = Some(self.expression()?);
            self.expect("=>")?;
        }
        let value = self.expression()?;
        let groups = key.is_some() && self.eat("...");
        let condition = if self.eat_word("if") { Some(self.expression()?) } else { None };
        self.expect(close)?;
        Ok(Kind::For(Box::new(For { key_name, value_name, collection, key, value, condition, groups })))
    }

    fn heredoc(&mut self) -> Parsed<Node> {
        let is_indented = self.take_exactly("-");
        let marker = self.take(identifier_length(self.rest()));
        if marker.is_empty() || !(self.take_exactly("\n") || self.take_exactly("\r\n")) {
            return Err(Error::new(self.at, "a heredoc starts with << and a name at the end of a line"));
        }
        self.template(Quoting::Heredoc { marker, is_indented })
    }

    pub(super) fn template(&mut self, quoting: Quoting<'_>) -> Parsed<Node> {
        let start = self.at - usize::from(quoting == Quoting::Quotes);
        let mut pieces = Pieces::new();
        let mut starts_line = true;
        let mut trims_next = false;
        while !self.ends_template(quoting, starts_line, start)? {
            let at = self.at;
            let is_insertion = self.take_exactly("${");
            if !is_insertion && !self.take_exactly("%{") {
                let text = self.literal(quoting)?;
                starts_line = text.ends_with('\n');
                let text = if std::mem::take(&mut trims_next) { text.trim_start().to_owned() } else { text };
                pieces.push((at, Piece::Text(text)));
                continue;
            }
            if self.take_exactly("~")
                && let Some((_, Piece::Text(text))) = pieces.last_mut()
            {
                text.truncate(text.trim_end().len());
            }
            pieces.push((
                at,
                if is_insertion { Piece::Insertion(self.expression()?) } else { self.directive()? },
            ));
            trims_next = self.eat("~}");
            if !trims_next {
                self.expect("}")?;
            }
            starts_line = false;
        }
        if matches!(quoting, Quoting::Heredoc { is_indented: true, .. }) {
            unindent(&mut pieces);
        }
        tree(pieces, start)
    }

    /// Takes the template's end, if that is here.
    fn ends_template(&mut self, quoting: Quoting<'_>, starts_line: bool, start: usize) -> Parsed<bool> {
        let rest = self.rest();
        match quoting {
            Quoting::None => Ok(rest.is_empty()),
            Quoting::Quotes if rest.is_empty() || rest.starts_with('\n') => {
                Err(Error::new(start, "this text has no closing quote on its line"))
            }
            Quoting::Quotes => Ok(self.take_exactly("\"")),
            Quoting::Heredoc { .. } if rest.is_empty() => Err(Error::new(start, "this heredoc has no end")),
            Quoting::Heredoc { marker, .. } => {
                let line = if starts_line { rest.lines().next().unwrap_or("") } else { "" };
                let is_end = line.trim() == marker;
                self.at += if is_end { line.len() } else { 0 };
                Ok(is_end)
            }
        }
    }

    fn directive(&mut self) -> Parsed<Piece> {
        if self.eat_word("if") {
            return self.expression().map(Piece::If);
        }
        if self.eat_word("for") {
            let (key_name, value_name, collection) = self.loop_head()?;
            return Ok(Piece::For(key_name, value_name, collection));
        }
        let ends = [("else", Piece::Else), ("endif", Piece::EndIf), ("endfor", Piece::EndFor)];
        match ends.into_iter().find(|(word, _)| self.eat_word(word)) {
            Some((_, piece)) => Ok(piece),
            None => self.expected("if, else, endif, for or endfor"),
        }
    }
}
