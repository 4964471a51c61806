//! Text from users and backends, made safe to show.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt::Write;

use crate::allowance::checkpoint;

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-' || c == '_'
}

pub fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_name_char)
}

/// `a, b and 3 more`, with no more than `named` of them written out.
pub fn listed(all: &[impl ToString], named: usize) -> String {
    let first = all.iter().take(named).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if all.len() > named { format!("{first} and {} more", all.len() - named) } else { first }
}

/// Whether a text that somebody unknown has typed is too plain to carry a message, a link or a long secret.
pub fn looks_like_a_name(text: &str) -> bool {
    text.len() <= 63 && !text.contains("//") && text.chars().all(|c| is_name_char(c) || "./:".contains(c))
}

/// One line that can neither drive a terminal nor reorder the text around it.
pub fn printable(text: &str) -> String {
    checkpoint();
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let is_invisible = matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}');
        match c {
            '\n' => line.push_str("\\n"),
            '\r' => line.push_str("\\r"),
            '\t' => line.push_str("\\t"),
            _ if c.is_control() || reorders || is_invisible => _ = write!(line, "\\u{:04x}", u32::from(c)),
            _ => line.push(c),
        }
    }
    line
}

/// Printable text in double quotes, escaped as in JSON.
pub fn quoted(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", printable(&escaped))
}

/// A name as messages mention it: quoted, and of a readable length.
pub fn mention(name: &str) -> String {
    quoted(&shortened(name, 140))
}

/// At most `bytes` of the text, ending in `…` where it was cut.
pub fn shortened(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let end = text.floor_char_boundary(bytes.saturating_sub('…'.len_utf8()));
    format!("{}…", &text[..end]).into()
}

/// An error with its causes, since network libraries put the useful part last.
pub fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).fold(String::new(), |all, next| match all.as_str() {
        "" => next,
        _ if all.contains(&next) => all,
        _ => format!("{all}: {next}"),
    })
}

/// `1 resource`, `2 resources`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The end of a message about an unknown name: the nearest valid one, or else a few that exist.
pub fn hint<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 9;
    const COMPARED: usize = 5000;
    checkpoint();
    let valid: Vec<&str> = valid.into_iter().take(COMPARED).collect();
    match nearest(&shortened(name, 140).to_lowercase(), &valid) {
        Some(other) => format!("; did you mean {}?", mention(other)),
        _ if valid.is_empty() || valid.len() > LISTED => String::new(),
        _ => {
            let names: Vec<_> = valid.into_iter().map(mention).collect();
            format!("; the choices are {}", names.join(", "))
        }
    }
}

/// An edit distance costs the product of the lengths, so only the names with the most bytes in common get one.
fn nearest<'a>(name: &str, valid: &[&'a str]) -> Option<&'a str> {
    const MEASURED: usize = 32;
    let allowed = name.len() / 3 + 1;
    let mut bytes = [0u8; 256];
    for byte in name.bytes() {
        bytes[usize::from(byte)] += 1;
    }
    let unshared = |other: &str| {
        let mut left = bytes;
        let mut shared = 0;
        for byte in other.bytes() {
            let count = &mut left[usize::from(byte.to_ascii_lowercase())];
            shared += usize::from(*count > 0);
            *count = count.saturating_sub(1);
        }
        name.len().max(other.len()) - shared
    };
    // Among names of the same bytes, such as numbered ones, those that have them in the same places come first.
    let in_place = |other: &str| name.bytes().zip(other.bytes()).filter(|(a, b)| a == b).count();
    let similar = valid.iter().filter(|other| other.len().abs_diff(name.len()) <= allowed);
    let mut likeliest: Vec<_> =
        similar.map(|other| (unshared(other), Reverse(in_place(other)), *other)).collect();
    likeliest.sort_unstable();
    let measured = likeliest.into_iter().take(MEASURED);
    let (distance, other) =
        measured.map(|(.., other)| (strsim::osa_distance(name, &other.to_lowercase()), other)).min()?;
    if distance <= allowed { Some(other) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_line_breaks_stay_text() {
        let hostile = "a\"b\n\u{1b}[2J\u{9b}\u{202e}日本";
        assert_eq!(quoted(hostile), r#""a\"b\n\u001b[2J\u009b\u202e日本""#);
    }

    #[test]
    fn text_is_cut_between_characters() {
        assert_eq!(shortened("日本語です", 10), "日本…");
        assert_eq!(shortened("short", 10), "short");
    }

    #[test]
    fn a_hint_names_the_nearest_or_the_choices() {
        let valid = ["settings", "type"];
        assert_eq!(hint("setings", valid), r#"; did you mean "settings"?"#);
        assert_eq!(hint("x", valid), r#"; the choices are "settings", "type""#);
        let many: Vec<_> = (0..4000).map(|n| format!("{}{n}-east", "queue-".repeat(8))).collect();
        let typed = many[3217].replace("east", "eats");
        assert_eq!(
            hint(&typed, many.iter().map(String::as_str)),
            format!("; did you mean {:?}?", many[3217])
        );
    }
}
