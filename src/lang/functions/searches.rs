//! Functions that take a regular expression.

use regex_automata::PatternID;
use regex_automata::util::captures::Captures;

use super::pattern::{Pattern, Patterns};
use super::signature::{Function, GIVES_TEXT, Host, TEXT};
use super::texts;
use crate::lang::budget::{Budget, check_weight};
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::value::{Name, Type, Value};

pub const FUNCTIONS: &[Function] = &[
    Function::new("regex", &[TEXT, TEXT], match_type, |args, host| {
        let first = matches(args, 1, host)?.items().first().cloned();
        first.ok_or_else(|| Failure::new("the pattern matches nothing in the text"))
    }),
    Function::new(
        "regexall",
        &[TEXT, TEXT],
        |args| match_type(args).map(Type::list),
        |args, host| matches(args, usize::MAX, host),
    ),
    Function::new("replace", &[TEXT, TEXT, TEXT], GIVES_TEXT, |args, host| {
        let (text, old, new) = (args[0].text(), args[1].text(), args[2].text());
        match old.strip_prefix('/').and_then(|it| it.strip_suffix('/')) {
            Some(source) => replace(text, source, new, host),
            None => texts::replace(text, old, new),
        }
    }),
];

fn match_type(args: &[Value]) -> Outcome<Type> {
    // Compiling here is not counted, so only a short pattern gets to tell its type.
    const LONGEST: usize = 200;
    match args[0].as_text().filter(|source| source.len() <= LONGEST) {
        Some(source) => groups_type(&*Patterns::default().get(source, "", &mut Budget::default())?),
        None => Ok(Type::Any),
    }
}

/// A text without groups, a list of groups without names, or a map of named ones.
fn groups_type(pattern: &Pattern) -> Outcome<Type> {
    let groups: Vec<_> = pattern.regex.group_info().pattern_names(PatternID::ZERO).skip(1).collect();
    match groups.iter().flatten().count() {
        _ if groups.is_empty() => Ok(Type::Text),
        0 => Ok(Type::tuple(groups.iter().map(|_| Type::Text))),
        named if named < groups.len() => fail("either all groups must have names, or none"),
        _ => Ok(Type::object(groups.into_iter().flatten().map(|name| (name.into(), Type::Text)))),
    }
}

fn matches(args: &[Value], most: usize, host: &mut dyn Host) -> Outcome<Value> {
    let (patterns, budget) = host.patterns();
    let pattern = patterns.get(args[0].text(), args[1].text(), budget)?;
    let ty = groups_type(&pattern)?;
    let text = args[1].text();
    let part =
        |span: Option<regex_automata::Span>| span.map_or(Value::null(Type::Text), |it| text[it].into());
    let mut found = Vec::new();
    let mut weight = 0;
    pattern.search(text, most, budget, |captures: &Captures| {
        let groups = captures.iter().skip(1);
        check_weight(groups.flatten().map(|span| span.len()).fold(weight, usize::saturating_add))?;
        let named = |name: &Name| (name.clone(), part(captures.get_group_by_name(name)));
        let value = match &ty {
            Type::Object(names) => Value::object(names.keys().map(named).collect()),
            Type::Tuple(_) => Value::tuple(captures.iter().skip(1).map(part).collect()),
            _ => part(captures.get_group(0)),
        };
        weight += value.weight();
        found.push(value);
        Ok(())
    })?;
    Ok(Value::list(ty, found))
}

fn replace(text: &str, source: &str, new: &str, host: &mut dyn Host) -> Outcome<Value> {
    let (patterns, budget) = host.patterns();
    let pattern = patterns.get(source, text, budget)?;
    let insertions = new.matches('$').count();
    let mut out = String::new();
    let mut done = 0;
    let mut work = 0usize;
    pattern.search(text, usize::MAX, budget, |captures| {
        let Some(span) = captures.get_group(0) else { return Ok(()) };
        work = work.saturating_add(new.len() + insertions.saturating_mul(span.len()));
        check_weight(work)?;
        out.push_str(&text[done..span.start]);
        captures.interpolate_string_into(text, new, &mut out);
        done = span.end;
        Ok(())
    })?;
    Ok((out + &text[done..]).into())
}
