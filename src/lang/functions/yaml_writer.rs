//! `yamlencode`, with the very bytes that OpenTofu writes: in a server's user data, another byte replaces the server.
//!
//! No YAML crate can be made to quote, fold and escape in just that way.

use super::signature::{Function, GIVES_TEXT, WHATEVER, once_known};
use crate::lang::budget::check_weight;
use crate::lang::failure::Outcome;
use crate::lang::value::{Data, Type, Value};

/// A quoted text is folded at the first space after this column.
const WIDTH: usize = 80;
/// A longer key gets a line of its own, after a `?`.
const LONGEST_KEY: usize = 128;

pub const FUNCTIONS: &[Function] = &[Function::new("yamlencode", &[WHATEVER], GIVES_TEXT, |args, host| {
    host.budget().spend_bytes(4 * args[0].weight())?;
    once_known(args, Type::Text, || {
        let mut writer = Writer::default();
        writer.value(&args[0], 0, Place::Top)?;
        writer.line(0);
        let is_bare = args[0].is_null() || matches!(args[0].data, Data::Bool(_) | Data::Number(_));
        Ok((writer.out + if is_bare { "...\n" } else { "" }).into())
    })
})
.nullable()];

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Top,
    /// After `-`, `?` or a `:` that starts its line. A list or a map may begin on the same line.
    AfterIndicator,
    AfterKey,
}

#[derive(Default)]
struct Writer {
    out: String,
    column: usize,
}

fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

fn fits_a_block(text: &str) -> bool {
    let has_trailing_space = text.split(is_break).any(|line| line.ends_with(' '));
    text.contains('\n') && !has_trailing_space && text.chars().all(is_printable)
}

fn escaped(c: char) -> String {
    let short = "\0\u{7}\u{8}\t\n\u{b}\u{c}\r\u{1b}\"\\\u{85}\u{2028}\u{2029}"
        .chars()
        .zip("0abtnvfre\"\\NLP".chars());
    match (short.into_iter().find(|(long, _)| *long == c), u32::from(c)) {
        (Some((_, letter)), _) => format!("\\{letter}"),
        (_, code @ ..=0xff) => format!("\\x{code:02X}"),
        (_, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (_, code) => format!("\\U{code:08X}"),
    }
}

impl Writer {
    fn put(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.chars().count();
    }

    /// Goes to this column of a line that has nothing on it.
    fn line(&mut self, indent: usize) {
        if std::mem::take(&mut self.column) > 0 {
            self.out.push('\n');
        }
        self.put(&" ".repeat(indent));
    }

    /// `indent` is that of the lines within the value.
    fn value(&mut self, value: &Value, indent: usize, place: Place) -> Outcome<()> {
        let is_block = value.parts().next().is_some();
        if place == Place::AfterIndicator || place == Place::AfterKey && !is_block {
            self.put(" ");
        }
        match &value.data {
            Data::Null(_) | Data::Unknown(_) => self.put("null"),
            Data::Bool(value) => self.put(&value.to_string()),
            Data::Number(number) => self.put(&number.to_string()),
            Data::Text(text) if fits_a_block(text) => self.block_text(text, indent.max(2))?,
            Data::Text(text) => self.quoted(text, Some(indent.max(2)))?,
            Data::Items(_) if !is_block => self.put("[]"),
            Data::Entries(_) if !is_block => self.put("{}"),
            Data::Items(_) | Data::Entries(_) => self.block(value, indent, place)?,
        }
        check_weight(self.out.len())
    }

    fn block(&mut self, value: &Value, indent: usize, place: Place) -> Outcome<()> {
        let is_list = value.ty().is_sequence();
        // A list's dashes stand right under its key.
        let indent = if is_list && place == Place::AfterKey { indent - 2 } else { indent };
        for (number, (key, part)) in value.pairs().enumerate() {
            if number > 0 || place == Place::AfterKey {
                self.line(indent);
            }
            let mut place = Place::AfterIndicator;
            if is_list {
                self.put("-");
            } else if key.text().len() > LONGEST_KEY || key.text().contains(is_break) {
                self.put("?");
                self.value(&key, indent + 2, place)?;
                self.line(indent);
                self.put(":");
            } else {
                self.quoted(key.text(), None)?;
                self.put(":");
                place = Place::AfterKey;
            }
            self.value(part, indent + 2, place)?;
        }
        Ok(())
    }

    /// Without an indent it stays on one line.
    fn quoted(&mut self, text: &str, indent: Option<usize>) -> Outcome<()> {
        self.put("\"");
        for (at, c) in text.char_indices() {
            let (before, after) = (&text[..at], &text[at + c.len_utf8()..]);
            let may_fold = c == ' ' && !before.is_empty() && !before.ends_with(' ') && !after.is_empty();
            match indent.filter(|_| may_fold && self.column > WIDTH) {
                Some(indent) => {
                    self.line(indent);
                    self.put(if after.starts_with(' ') { "\\" } else { "" });
                    check_weight(self.out.len())?;
                }
                None if !is_printable(c) || is_break(c) || c == '"' || c == '\\' => self.put(&escaped(c)),
                None => self.put(&text[at..at + c.len_utf8()]),
            }
        }
        self.put("\"");
        Ok(())
    }

    fn block_text(&mut self, text: &str, indent: usize) -> Outcome<()> {
        self.put(if text.starts_with(|c| c == ' ' || is_break(c)) { "|2" } else { "|" });
        self.put(match text.strip_suffix(is_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
            Some(_) => "",
        });
        self.line(0);
        for line in text.split_inclusive(is_break) {
            self.put(&" ".repeat(if line.starts_with(is_break) { 0 } else { indent }));
            self.put(line);
            self.column *= usize::from(!line.ends_with(is_break));
            check_weight(self.out.len())?;
        }
        Ok(())
    }
}
