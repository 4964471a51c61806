//! Values as YAML on one line.

use crate::config::template::OPEN;
use crate::expr::infer_number;
use crate::value::Value;
use crate::value::text::{printable, quoted};

/// Words that some YAML readers, kubectl's among them, don't take as text.
const RESERVED: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];

/// Escapes each `${{` in the value, so that real text is never read as a reference.
pub fn escaped(value: Value) -> Value {
    match value {
        Value::Text(text) => Value::Text(text.replace(OPEN, "${{ '${{' }}")),
        Value::List(items) => Value::List(items.into_iter().map(escaped).collect()),
        Value::Map(map) => Value::map(map.into_iter().map(|(key, it)| (key, escaped(it)))),
        other => other,
    }
}

/// A text setting takes a bare number as it is spelled.
pub fn is_same(written: &Value, wanted: &Value) -> bool {
    wanted.reveal_text().and_then(infer_number).as_ref() == Some(written)
}

pub fn key(text: &str) -> String {
    scalar(text, None)
}

/// `quote` is the one that the old value had.
pub fn value(value: &Value, quote: Option<char>) -> String {
    let joined = |parts: Vec<String>| parts.join(", ");
    match value {
        Value::Text(text) => scalar(text, quote),
        Value::List(items) => {
            format!("[{}]", joined(items.iter().map(|item| self::value(item, None)).collect()))
        }
        Value::Map(map) => {
            format!(
                "{{{}}}",
                joined(
                    map.iter()
                        .map(|(name, it)| format!("{}: {}", key(name), self::value(it, None)))
                        .collect()
                )
            )
        }
        other => other.reveal_as_text(),
    }
}

fn scalar(text: &str, quote: Option<char>) -> String {
    // `64MB` is text to every reader. `0x1F`, `1e3` and `1_000` are not.
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_plain = unit.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && (unit.len() == text.len()
            || unit.chars().all(|c| c.is_ascii_alphabetic()) && !text.starts_with('0'))
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        && !RESERVED.contains(&text.to_lowercase().as_str());
    match quote {
        None if is_plain => text.to_owned(),
        Some('\'') if printable(text) == text => format!("'{}'", text.replace('\'', "''")),
        _ => quoted(text),
    }
}
