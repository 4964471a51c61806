//! Functions of texts. Lengths and places count what a reader sees as one character.

use unicode_segmentation::UnicodeSegmentation;

use super::signature::{
    Function, GIVES_BOOL, GIVES_TEXT, GIVES_TEXTS, NUMBER, TEXT, TEXTS, integer, natural, once_known,
};
use crate::lang::budget::check_weight;
use crate::lang::failure::{Outcome, fail};
use crate::lang::value::{Bounds, OWN_WEIGHT, Type, Value};

/// A function from texts to a text or a boolean.
macro_rules! of_texts {
    ($name:literal, $returns:expr, |$a:ident| $body:expr) => {
        Function::new($name, &[TEXT], $returns, |args, _| {
            let $a = args[0].text();
            Ok($body.into())
        })
    };
    ($name:literal, $returns:expr, |$a:ident, $b:ident| $body:expr) => {
        Function::new($name, &[TEXT, TEXT], $returns, |args, _| {
            let ($a, $b) = (args[0].text(), args[1].text());
            Ok($body.into())
        })
    };
}
pub(super) use of_texts;

pub const FUNCTIONS: &[Function] = &[
    of_texts!("upper", GIVES_TEXT, |text| text.chars().map(upper).collect::<String>()),
    of_texts!("lower", GIVES_TEXT, |text| text
        .chars()
        .filter_map(|c| c.to_lowercase().next())
        .collect::<String>()),
    of_texts!("title", GIVES_TEXT, |text| title(text)),
    of_texts!("strrev", GIVES_TEXT, |text| text.graphemes(true).rev().collect::<String>()),
    of_texts!("chomp", GIVES_TEXT, |text| text.trim_end_matches(['\r', '\n'])),
    of_texts!("trimspace", GIVES_TEXT, |text| text.trim()),
    of_texts!("trim", GIVES_TEXT, |text, cut| trim(text, cut)),
    of_texts!("trimprefix", GIVES_TEXT, |text, prefix| text.strip_prefix(prefix).unwrap_or(text)),
    of_texts!("trimsuffix", GIVES_TEXT, |text, suffix| text.strip_suffix(suffix).unwrap_or(text)),
    of_texts!("endswith", GIVES_BOOL, |text, suffix| text.ends_with(suffix)),
    of_texts!("strcontains", GIVES_BOOL, |text, part| text.contains(part)).nullable(),
    Function::new("startswith", &[TEXT.or_unknown(), TEXT], GIVES_BOOL, |args, _| {
        let (start, prefix) = (args[0].prefix(), args[1].text());
        let is_open = args[0].is_unknown() && start.len() < prefix.len();
        Ok(if is_open { Value::unknown(Type::Bool) } else { start.starts_with(prefix).into() })
    }),
    Function::new("substr", &[TEXT, NUMBER, NUMBER], GIVES_TEXT, |args, _| {
        Ok(substring(args[0].text(), integer(&args[1])?, integer(&args[2])?).into())
    }),
    Function::new("indent", &[NUMBER, TEXT], GIVES_TEXT, |args, _| {
        let spaces = natural(&args[0])?;
        check_weight(spaces)?;
        replace(args[1].text(), "\n", &format!("\n{}", " ".repeat(spaces)))
    }),
    Function::new("split", &[TEXT, TEXT], GIVES_TEXTS, |args, _| split(args[1].text(), args[0].text())),
    Function::new("join", &[TEXT, TEXTS], GIVES_TEXT, |args, _| {
        once_known(args, Type::Text, || {
            let texts = texts_of(args[1..].iter().flat_map(Value::items))?;
            check_weight(texts.len().saturating_mul(args[0].text().len()))?;
            Ok(texts.join(args[0].text()).into())
        })
    })
    .and_any_more(TEXTS),
    Function::new("sort", &[TEXTS.or_unknown()], GIVES_TEXTS, |args, _| {
        if !args[0].is_wholly_known() {
            let (fewest, most) = args[0].length_range();
            return Ok(Value::unknown(Type::Text.list()).bounded(Bounds::Length(fewest, most)));
        }
        let mut texts = texts_of(args[0].items())?;
        texts.sort_unstable();
        Ok(Value::texts(texts))
    }),
    Function::new("compact", &[TEXTS], GIVES_TEXTS, |args, _| {
        let kept = args[0].items().iter().filter(|item| !item.text().is_empty()).cloned();
        once_known(args, Type::Text.list(), || Ok(Value::list(Type::Text, kept.collect())))
    }),
];

/// A letter whose capital is several letters stays as it is.
fn upper(letter: char) -> char {
    let mut capital = letter.to_uppercase();
    if capital.len() == 1 { capital.next().unwrap_or(letter) } else { letter }
}

fn title(text: &str) -> String {
    let separates =
        |c: char| if c.is_ascii() { !c.is_ascii_alphanumeric() && c != '_' } else { c.is_whitespace() };
    let before = [' '].into_iter().chain(text.chars());
    before.zip(text.chars()).map(|(before, c)| if separates(before) { upper(c) } else { c }).collect()
}

fn trim<'a>(text: &'a str, cut: &str) -> &'a str {
    let cut: std::collections::BTreeSet<char> = cut.chars().collect();
    text.trim_matches(|c| cut.contains(&c))
}

pub fn length(text: &str) -> usize {
    text.graphemes(true).count()
}

/// A negative offset counts from the end, and a negative length reaches to it.
fn substring(text: &str, offset: i64, count: i64) -> String {
    let skipped = if offset < 0 { (length(text) as i64 + offset).max(0) } else { offset };
    // From the end, OpenTofu takes a length of zero for "all".
    let taken = if count < 0 || count == 0 && offset < 0 { i64::MAX } else { count };
    text.graphemes(true).skip(skipped as usize).take(taken as usize).collect()
}

pub fn replace(text: &str, old: &str, new: &str) -> Outcome<Value> {
    check_weight(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replace(old, new).into())
}

fn split(text: &str, separator: &str) -> Outcome<Value> {
    check_weight(text.matches(separator).count() * OWN_WEIGHT)?;
    Ok(Value::texts(text.split(separator).filter(|part| !separator.is_empty() || !part.is_empty())))
}

pub fn texts_of<'a>(items: impl IntoIterator<Item = &'a Value>) -> Outcome<Vec<&'a str>> {
    items
        .into_iter()
        .map(|item| if item.is_null() { fail("an item is null") } else { Ok(item.text()) })
        .collect()
}
