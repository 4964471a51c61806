//! JSON, with every digit of a number and with the very bytes that OpenTofu writes.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::value::RawValue;

use super::signature::{Function, GIVES_ANY, GIVES_TEXT, TEXT, WHATEVER};
use crate::lang::budget::{Budget, check_depth, check_weight};
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::value::{Data, Number, OWN_WEIGHT, Type, Value, normal};

pub const FUNCTIONS: &[Function] = &[
    Function::new("jsonencode", &[WHATEVER], GIVES_TEXT, |args, _| {
        Ok(match args[0].ty() {
            _ if args[0].is_wholly_known() => encode(&args[0])?.into(),
            _ if !args[0].cannot_be_null() => Value::unknown(Type::Text),
            Type::Text => Value::starting_with("\""),
            ty if ty.is_mapping() => Value::starting_with("{"),
            ty if ty.is_sequence() => Value::starting_with("["),
            _ => Value::unknown(Type::Text),
        })
    }),
    Function::new("jsondecode", &[TEXT], GIVES_ANY, |args, host| {
        let text = args[0].text();
        check_weight(text.matches(',').count() * OWN_WEIGHT)?;
        decode(parse(text)?, 0, host.budget())
    })
    .nullable(),
];

/// Which characters of a text are escaped besides those that have to be.
#[derive(Clone, Copy, PartialEq)]
enum Escapes {
    None,
    /// Those that Go escapes for the sake of HTML.
    Html,
}

/// It must be wholly known. Marks make no difference.
pub fn encode(value: &Value) -> Outcome<String> {
    let mut out = String::new();
    write(value, Escapes::Html, &mut out).map(|()| out)
}

/// Like `encode`, with no more escapes than JSON needs.
pub fn plain(value: &Value) -> Outcome<String> {
    let mut out = String::new();
    write(value, Escapes::None, &mut out).map(|()| out)
}

/// As it stands within a text of joomiz.yaml.
pub fn embedded(value: &Value, budget: &mut Budget) -> Outcome<Value> {
    if value.is_null() || value.ty().is_primitive() {
        return Ok(value.clone());
    }
    budget.spend_bytes(4 * value.weight())?;
    let text = if value.is_wholly_known() { plain(value)?.into() } else { Value::unknown(Type::Text) };
    Ok(text.marked(value.facts().marks))
}

fn write(value: &Value, escapes: Escapes, out: &mut String) -> Outcome<()> {
    match &value.data {
        Data::Null(_) | Data::Unknown(_) => out.push_str("null"),
        Data::Bool(value) => _ = write!(out, "{value}"),
        Data::Number(number) if number.is_infinite() => return fail("JSON has no infinite number"),
        Data::Number(number) => _ = write!(out, "{number}"),
        Data::Text(text) => write_text(text, escapes, out),
        Data::Items(_) | Data::Entries(_) => {
            let is_map = value.ty().is_mapping();
            out.push(if is_map { '{' } else { '[' });
            for (place, (key, part)) in value.pairs().enumerate() {
                out.push_str(if place > 0 { "," } else { "" });
                if is_map {
                    write_text(key.text(), escapes, out);
                    out.push(':');
                }
                write(part, escapes, out)?;
            }
            out.push(if is_map { '}' } else { ']' });
        }
    }
    check_weight(out.len())
}

fn write_text(text: &str, escapes: Escapes, out: &mut String) {
    for c in serde_json::Value::from(text).to_string().chars() {
        match c {
            '<' | '>' | '&' | '\u{2028}' | '\u{2029}' if escapes == Escapes::Html => {
                _ = write!(out, "\\u{:04x}", u32::from(c));
            }
            _ => out.push(c),
        }
    }
}

fn parse<'a, T: serde::Deserialize<'a>>(text: &'a str) -> Outcome<T> {
    serde_json::from_str(text).map_err(|error| Failure::new("this text is not JSON").detail(error))
}

/// One level at a time, since only the raw text of a number has all its digits.
fn decode(raw: &RawValue, depth: usize, budget: &mut Budget) -> Outcome<Value> {
    let text = raw.get();
    check_depth(depth).and(budget.spend(2)).and(budget.spend_bytes(text.len()))?;
    let mut part = |raw| decode(raw, depth + 1, budget);
    Ok(match text.as_bytes().first() {
        Some(b'[') => Value::tuple(parse::<Vec<_>>(text)?.into_iter().map(part).collect::<Outcome<_>>()?),
        Some(b'{') => {
            let entries = parse::<BTreeMap<String, _>>(text)?.into_iter();
            Value::object(entries.map(|(key, raw)| Ok((normal(&key), part(raw)?))).collect::<Outcome<_>>()?)
        }
        Some(b'"') => parse::<String>(text)?.into(),
        Some(b't' | b'f') => parse::<bool>(text)?.into(),
        Some(b'n') => Value::NULL,
        _ => Number::parse(text)?.into(),
    })
}
