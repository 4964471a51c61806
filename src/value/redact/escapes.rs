//! Undoing one layer of escapes in a text, with a way back to the positions in the original.

use std::ops::Range;

/// The HTML names of U+00A0 to U+00FF, in order.
const LATIN_1_NAMES: &str = "nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg macr \
    deg plusmn sup2 sup3 acute micro para middot cedil sup1 ordm raquo frac14 frac12 frac34 iquest \
    Agrave Aacute Acirc Atilde Auml Aring AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute Icirc Iuml \
    ETH Ntilde Ograve Oacute Ocirc Otilde Ouml times Oslash Ugrave Uacute Ucirc Uuml Yacute THORN szlig \
    agrave aacute acirc atilde auml aring aelig ccedil egrave eacute ecirc euml igrave iacute icirc iuml \
    eth ntilde ograve oacute ocirc otilde ouml divide oslash ugrave uacute ucirc uuml yacute thorn yuml";

/// The search for the end of an escape goes no further, which keeps decoding linear.
const LONGEST_NAME: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Escaping {
    /// JSON, and the string literals of Go, Python, Rust and the like.
    Backslash,
    /// URLs, whichever characters they leave as they are.
    Percent,
    /// URL queries, in which `+` is a space.
    Form,
    Html,
}

/// A text without one layer of escapes.
pub struct Unescaped {
    pub text: String,
    /// For each escape, in order: where it ends in `text`, and where in the original.
    ends: Vec<(usize, usize)>,
}

impl Unescaped {
    /// Where a span of `text` came from.
    pub fn origin(&self, span: &Range<usize>) -> Range<usize> {
        let origin = |position: usize| {
            let earlier = &self.ends[..self.ends.partition_point(|(end, _)| *end <= position)];
            earlier.last().map_or(position, |(end, original_end)| original_end + (position - end))
        };
        origin(span.start)..origin(span.end)
    }

    /// The characters that were escaped, each by its last byte.
    pub fn escaped_bytes(&self) -> impl Iterator<Item = u8> {
        self.ends.iter().filter_map(|(end, _)| self.text.as_bytes().get(end - 1).copied())
    }
}

impl Escaping {
    /// None if the text has no such escape. What only looks like the start of one stays as it is.
    pub fn undo(self, original: &str) -> Option<Unescaped> {
        let mut text = String::new();
        let mut ends = Vec::new();
        let mut copied = 0;
        let mut searched = 0;
        while let Some(offset) = self.next_start(&original[searched..]) {
            let start = searched + offset;
            searched = start + 1;
            if let Some((character, length)) = self.read(&original[start..]) {
                text.push_str(&original[copied..start]);
                text.push(character);
                copied = start + length;
                searched = copied;
                ends.push((text.len(), copied));
            }
        }
        if ends.is_empty() {
            return None;
        }
        text.push_str(&original[copied..]);
        Some(Unescaped { text, ends })
    }

    fn next_start(self, text: &str) -> Option<usize> {
        match self {
            Self::Backslash => text.find('\\'),
            Self::Percent => text.find('%'),
            Self::Form => text.bytes().position(|byte| byte == b'%' || byte == b'+'),
            Self::Html => text.find('&'),
        }
    }

    /// The character for the escape that `text` starts with, and the length of that escape.
    fn read(self, text: &str) -> Option<(char, usize)> {
        match self {
            Self::Backslash => backslash(text),
            Self::Form if text.starts_with('+') => Some((' ', 1)),
            Self::Percent | Self::Form => hex_bytes(text, "%"),
            Self::Html => entity(text),
        }
    }
}

fn hex(digits: &str) -> Option<u32> {
    if digits.starts_with('+') { None } else { u32::from_str_radix(digits, 16).ok() }
}

/// The part before `end`, if that comes soon.
fn name_before(text: &str, end: u8) -> Option<&str> {
    text.get(..text.bytes().take(LONGEST_NAME).position(|byte| byte == end)?)
}

fn backslash(text: &str) -> Option<(char, usize)> {
    let character = match *text.as_bytes().get(1)? {
        b'u' => return unicode(text),
        b'U' => return Some((char::from_u32(hex(text.get(2..10)?)?)?, 10)),
        b'x' => return hex_bytes(text, "\\x"),
        b'0' => '\0',
        b'a' => '\x07',
        b'b' => '\x08',
        b'f' => '\x0c',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'v' => '\x0b',
        other if other.is_ascii_punctuation() || other == b' ' => char::from(other),
        _ => return None,
    };
    Some((character, 2))
}

/// `\u00e4`, a surrogate pair of two such, or `\u{e4}`.
fn unicode(text: &str) -> Option<(char, usize)> {
    if let Some(rest) = text.strip_prefix("\\u{") {
        let digits = name_before(rest, b'}')?;
        return Some((char::from_u32(hex(digits)?)?, digits.len() + 4));
    }
    let unit = |start: usize| u16::try_from(hex(text.get(start..start + 6)?.strip_prefix("\\u")?)?).ok();
    let character = char::decode_utf16([0, 6].into_iter().map_while(unit)).next()?.ok()?;
    Some((character, 6 * character.len_utf16()))
}

/// One character in UTF-8, each byte as `prefix` and two digits. A byte that starts none is Latin-1.
fn hex_bytes(text: &str, prefix: &str) -> Option<(char, usize)> {
    let width = prefix.len() + 2;
    let byte = |index: usize| {
        let digits = text.get(index * width..(index + 1) * width)?.strip_prefix(prefix)?;
        u8::try_from(hex(digits)?).ok()
    };
    let first = byte(0)?;
    if !first.is_ascii() {
        let bytes = [0, 1, 2, 3].map(|index| byte(index).unwrap_or(0));
        if let Some(character) = bytes.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) {
            return Some((character, width * character.len_utf8()));
        }
    }
    Some((char::from(first), width))
}

fn entity(text: &str) -> Option<(char, usize)> {
    let name = name_before(text.strip_prefix('&')?, b';')?;
    let code = match name {
        "amp" => '&'.into(),
        "apos" => '\''.into(),
        "gt" => '>'.into(),
        "lt" => '<'.into(),
        "quot" => '"'.into(),
        _ => match name.strip_prefix('#') {
            Some(number) => number.strip_prefix(['x', 'X']).map_or_else(|| number.parse().ok(), hex)?,
            None => (0xa0..).zip(LATIN_1_NAMES.split(' ')).find(|(_, known)| *known == name)?.0,
        },
    };
    Some((char::from_u32(code)?, name.len() + 2))
}
