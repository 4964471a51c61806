//! Regular expressions in Go's dialect, which OpenTofu has.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::sync::Arc;

use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;

use crate::lang::budget::Budget;
use crate::lang::failure::{Failure, Outcome};

const LARGEST_AUTOMATON: usize = 2 << 20;
const MOST_KEPT: usize = 8;

/// The last few that were compiled, since loops use them again and again.
#[derive(Default)]
pub struct Patterns(HashMap<(String, Option<String>), Arc<Pattern>>);

pub struct Pattern {
    pub regex: Regex,
}

impl Patterns {
    /// The pattern is good only for `text`. A Unicode class takes tens of kB for each time that it may repeat, so
    /// it is cut down to ASCII and the text's other characters.
    pub fn get(&mut self, source: &str, text: &str, budget: &mut Budget) -> Outcome<Arc<Pattern>> {
        const MOST_OTHERS: usize = 256;
        let has_classes = source.contains(r"\p") || source.contains(r"\P");
        let others: BTreeSet<_> =
            if has_classes { text } else { "" }.chars().filter(|c| !c.is_ascii()).collect();
        let others = (others.len() <= MOST_OTHERS).then(|| String::from_iter(others));
        let key = (source.to_owned(), others.clone());
        if let Some(pattern) = self.0.get(&key) {
            return Ok(pattern.clone());
        }
        // Nothing can interrupt compiling. To ignore case in a large class takes it milliseconds.
        let classes =
            source.matches('[').count() + source.matches("\\p").count() + source.matches("\\P").count();
        let may_fold = source.split("(?").skip(1).any(|flags| flags.chars().take(4).any(|c| c == 'i'));
        budget.spend(500 + 20 * source.len() + classes * if may_fold { 30_000 } else { 300 })?;
        let regex = Regex::builder()
            .configure(Regex::config().nfa_size_limit(Some(LARGEST_AUTOMATON)).hybrid_cache_capacity(1 << 18))
            .build(&translated(source, others.as_deref()));
        budget.spend_bytes(8 * regex.as_ref().map_or(LARGEST_AUTOMATON / 8, Regex::memory_usage))?;
        let regex = regex.map_err(|error| match error.syntax_error() {
            Some(regex_syntax::Error::Parse(cause)) => {
                Failure::new("this is no regular expression").detail(cause.kind())
            }
            Some(_) => Failure::new("this is no regular expression"),
            None => Failure::fatal("this regular expression repeats too much"),
        })?;
        if self.0.len() >= MOST_KEPT {
            self.0.clear();
        }
        Ok(self.0.entry(key).or_insert(Arc::new(Pattern { regex })).clone())
    }
}

impl Pattern {
    /// Calls `found` with each of the first `most` matches.
    pub fn search(
        &self,
        text: &str,
        most: usize,
        budget: &mut Budget,
        mut found: impl FnMut(&Captures) -> Outcome<()>,
    ) -> Outcome<()> {
        // At worst a search visits each state at each byte, and each further match reads the rest again.
        budget.spend(self.regex.memory_usage().saturating_mul(text.len()) >> 12)?;
        for captures in self.regex.captures_iter(text).take(most) {
            budget.spend(4 + captures.group_len() + (text.len() >> 9))?;
            found(&captures)?;
        }
        Ok(())
    }
}

/// The same in the dialect of `regex_syntax`. There `\d` and its kin are not only ASCII, and more is special.
fn translated(source: &str, others: Option<&str>) -> String {
    let mut out = String::new();
    let mut rest = source;
    // Within a class, how many characters it has so far.
    let mut class: Option<usize> = None;
    while let Some(next) = rest.chars().next() {
        rest = &rest[next.len_utf8()..];
        let within = class.replace(class.map_or(0, |count| count + 1));
        match (next, within) {
            ('\\', _) if let Some((others, (class, after))) = others.zip(unicode_class(rest)) => {
                _ = write!(out, "[{class}&&[[:ascii:]{others}]]");
                rest = after;
            }
            ('\\', _) => rest = escape(rest, &mut out),
            ('[', None) => {
                let is_negated = rest.starts_with('^');
                out.push_str(if is_negated { "[^" } else { "[" });
                rest = &rest[usize::from(is_negated)..];
                continue;
            }
            ('[', Some(_)) if let Some(length) = named_class_length(rest) => {
                _ = write!(out, "[{}", &rest[..length]);
                rest = &rest[length..];
            }
            (']', Some(1..)) => {
                out.push(']');
                class = None;
            }
            ('[' | ']' | '&' | '~', Some(_)) => literal(next, &mut out),
            ('-', Some(count)) if count == 0 || out.ends_with(['-', ']']) || rest.starts_with(']') => {
                literal(next, &mut out);
            }
            ('{', None) if !starts_count(rest) => literal(next, &mut out),
            _ => out.push(next),
        }
        class = class.filter(|_| within.is_some());
    }
    out
}

/// The class that follows a backslash, if one does, and the rest.
fn unicode_class(rest: &str) -> Option<(String, &str)> {
    let after = rest.strip_prefix(['p', 'P'])?;
    let (name, after) = match after.strip_prefix('{') {
        Some(inner) => inner.split_once('}')?,
        None => after.split_at_checked(1)?,
    };
    let letter = if rest.starts_with('P') == name.starts_with('^') { 'p' } else { 'P' };
    Some((format!(r"\{letter}{{{}}}", name.trim_start_matches('^')), after))
}

fn literal(c: char, out: &mut String) {
    _ = write!(out, "\\x{{{:x}}}", u32::from(c));
}

/// Of `:alpha:]`.
fn named_class_length(rest: &str) -> Option<usize> {
    let name = rest.strip_prefix(':')?;
    let length = name.find(|c: char| !c.is_ascii_lowercase() && c != '^')?;
    name[length..].starts_with(":]").then_some(length + 3)
}

/// Whether this goes on as `2}`, `2,}` or `2,5}`.
fn starts_count(rest: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let after = rest.trim_start_matches(is_digit);
    let end = after.strip_prefix(',').map_or(after, |it| it.trim_start_matches(is_digit));
    after.len() < rest.len() && end.starts_with('}')
}

/// Translates what follows a backslash, and returns the rest.
fn escape<'a>(rest: &'a str, out: &mut String) -> &'a str {
    let next = rest.chars().next();
    let mut length = next.map_or(0, char::len_utf8);
    match next {
        Some('d') => out.push_str("[0-9]"),
        Some('D') => out.push_str("[^0-9]"),
        Some('w') => out.push_str("[0-9A-Za-z_]"),
        Some('W') => out.push_str("[^0-9A-Za-z_]"),
        Some('s') => out.push_str(r"[\t\n\f\r ]"),
        Some('S') => out.push_str(r"[^\t\n\f\r ]"),
        Some(boundary @ ('b' | 'B')) => _ = write!(out, r"(?-u:\{boundary})"),
        Some('Q') => {
            let (quoted, after) = rest[1..].split_once(r"\E").unwrap_or((&rest[1..], ""));
            quoted.chars().for_each(|c| literal(c, out));
            return after;
        }
        Some(c) if c.is_ascii() && !c.is_ascii_alphanumeric() => literal(c, out),
        _ => {
            if matches!(rest.as_bytes(), [b'p' | b'P' | b'x', b'{', ..]) {
                length = rest.find('}').map_or(rest.len(), |end| end + 1);
            }
            _ = write!(out, "\\{}", &rest[..length]);
        }
    }
    &rest[length..]
}
