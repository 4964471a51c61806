//! YAML as OpenTofu reads it, and manifests as `kubectl` reads them.

use std::collections::HashMap;

use num_bigint::BigInt;
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle};

use super::signature::{Function, GIVES_ANY, TEXT};
use super::times::Time;
use crate::lang::budget::{Budget, MAX_DEPTH, check_depth, check_weight};
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::value::{Entries, Number, Type, Value};

const STANDARD_TAGS: &str = "tag:yaml.org,2002:";

pub const FUNCTIONS: &[Function] = &[
    Function::new("yamldecode", &[TEXT], GIVES_ANY, |args, host| {
        match &decode(args[0].text(), Dialect::OpenTofu, host.budget())?[..] {
            [document] => Ok(document.clone()),
            [] => fail("the text has no document"),
            _ => fail("the text has several documents; manifests() reads those"),
        }
    })
    .nullable(),
    Function::new("manifests", &[TEXT], GIVES_ANY, |args, host| {
        let mut objects = Entries::new();
        for document in decode(args[0].text(), Dialect::Kubectl, host.budget())? {
            add_objects(&document, &mut objects)?;
        }
        // A download that has failed must not read as a wish to delete everything.
        if objects.is_empty() {
            return fail("this text has no objects; where that is meant, use try()");
        }
        Ok(Value::object(objects))
    }),
];

fn add_objects(document: &Value, objects: &mut Entries) -> Outcome<()> {
    let field = |parent: &Value, key: &str| parent.entries().get(key).cloned().unwrap_or(Value::NULL);
    let (kind, metadata, items) =
        (field(document, "kind"), field(document, "metadata"), field(document, "items"));
    if document.is_null() || kind.text().ends_with("List") && items.ty().is_ordered() {
        return items.items().iter().try_for_each(|item| add_objects(item, objects));
    }
    let (namespace, name) = (field(&metadata, "namespace"), field(&metadata, "name"));
    let key = match (kind.text(), namespace.text(), name.text()) {
        ("", ..) | (.., "") => {
            return fail(format!("object {} lacks its kind or its name", objects.len() + 1));
        }
        (kind, "", name) => format!("{kind}/{name}"),
        (kind, namespace, name) => format!("{kind}/{namespace}/{name}"),
    };
    match objects.insert(key.as_str().into(), document.clone()) {
        Some(_) => Err(Failure::new("an object is there twice").quoting(&key)),
        None => Ok(()),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    /// `0440` is 440, and a date becomes a timestamp.
    OpenTofu,
    /// `0440` is 288, and a date stays as it is written.
    Kubectl,
}

/// A list or a map whose end has not come yet. A map's keys and values alternate.
#[derive(Default)]
struct Open {
    anchor: usize,
    /// None stands for the key `<<`.
    children: Vec<Option<Value>>,
}

fn decode(text: &str, dialect: Dialect, budget: &mut Budget) -> Outcome<Vec<Value>> {
    budget.spend_bytes(16 * text.len())?;
    let options = granit_parser::options! {
        flow_nesting_limit: MAX_DEPTH + 2,
        block_nesting_limit: MAX_DEPTH + 2,
        emit_comments: false,
    };
    let mut documents = Open::default();
    let mut open = Vec::new();
    let mut anchors = HashMap::<_, Value>::new();
    let mut weight = 0;
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, _) = event.map_err(|error| {
            Failure::new(format!("line {} is not valid YAML", error.marker().line())).detail(error.info())
        })?;
        let (anchor, value) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                let tag = tag
                    .as_deref()
                    .map(|tag| tag.suffix_in_namespace(STANDARD_TAGS).ok_or_else(unknown_tag))
                    .transpose()?;
                let is_merge = text == "<<" && style == ScalarStyle::Plain;
                let value = scalar(&text, style, tag.as_deref(), dialect)?;
                weight += value.weight();
                (anchor, Some(value).filter(|_| !is_merge))
            }
            Event::Alias(anchor) => {
                let value =
                    anchors.get(&anchor).ok_or_else(|| Failure::new("an alias stands within its anchor"))?;
                weight += value.weight();
                (0, Some(value.clone()))
            }
            Event::SequenceStart(_, anchor, tag) | Event::MappingStart(_, anchor, tag) => {
                if tag.is_some_and(|tag| !matches!(tag.core_suffix(), Some("seq" | "map"))) {
                    return Err(unknown_tag());
                }
                open.push(Open { anchor, children: Vec::new() });
                check_depth(open.len())?;
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Open { anchor, children } = open.pop().unwrap_or_default();
                let is_list = matches!(event, Event::SequenceEnd);
                let value = if is_list { Value::tuple(values(children)) } else { mapping(children)? };
                check_depth(value.facts().depth)?;
                (anchor, Some(value))
            }
            _ => continue,
        };
        check_weight(weight).and(budget.spend(4))?;
        anchors.extend(value.clone().filter(|_| anchor != 0).map(|value| (anchor, value)));
        open.last_mut().unwrap_or(&mut documents).children.push(value);
    }
    Ok(values(documents.children))
}

fn values(children: Vec<Option<Value>>) -> Vec<Value> {
    children.into_iter().map(|child| child.unwrap_or_else(|| "<<".into())).collect()
}

fn unknown_tag() -> Failure {
    Failure::new("the text has a YAML tag that is not supported")
}

/// A later entry wins, also if it comes from a merge.
fn mapping(children: Vec<Option<Value>>) -> Outcome<Value> {
    let mut entries = Entries::new();
    for [key, value] in children.as_chunks().0 {
        let value = value.clone().unwrap_or_else(|| "<<".into());
        match key.as_ref().map(|key| key.convert(&Type::Text).ok()?.as_text().cloned()) {
            Some(Some(key)) => _ = entries.insert(key, value),
            Some(None) => return fail("a key in the YAML is not text"),
            None if value.ty().is_mapping() => entries.extend(value.entries().clone()),
            None => return fail("only a map can be merged with <<"),
        }
    }
    Ok(Value::object(entries))
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&str>, dialect: Dialect) -> Outcome<Value> {
    let value = match text {
        _ if matches!(tag, Some("str" | "binary")) || tag.is_none() && style != ScalarStyle::Plain => {
            text.into()
        }
        "" | "~" | "null" | "Null" | "NULL" => Value::NULL,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Number::infinity(false).into(),
        "-.inf" | "-.Inf" | "-.INF" => Number::infinity(true).into(),
        ".nan" | ".NaN" | ".NAN" => return fail("the YAML has .nan, which is not a number"),
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => text.into(),
        _ => match (number(text, dialect), Time::parse_yaml(text)) {
            (Some(number), _) => number.into(),
            (None, Some(time)) if dialect == Dialect::OpenTofu => time.text().into(),
            _ => text.into(),
        },
    };
    match (tag, value.ty()) {
        (Some("null"), _) => Ok(Value::NULL),
        (Some("int" | "float" | "bool"), Type::Text) => fail("a value in the YAML doesn't fit its tag"),
        (None | Some("str" | "binary" | "timestamp" | "int" | "float" | "bool"), _) => Ok(value),
        _ => Err(unknown_tag()),
    }
}

fn number(text: &str, dialect: Dialect) -> Option<Number> {
    const LONGEST_INTEGER: usize = 64;
    let in_base = |digits: &str, base| {
        let is_fit = digits.len() <= LONGEST_INTEGER && digits.chars().all(|c| c.is_digit(base));
        Number::of_integer(BigInt::parse_bytes(digits.as_bytes(), base).filter(|_| is_fit)?).ok()
    };
    let text = if dialect == Dialect::Kubectl { &text.replace('_', "") } else { text };
    let prefixed = match text.split_at_checked(2) {
        Some(("0x", digits)) => in_base(digits, 16),
        Some(("0o", digits)) => in_base(digits, 8),
        _ if dialect == Dialect::Kubectl && text.starts_with('0') => in_base(text, 8),
        _ => None,
    };
    prefixed.or_else(|| Number::parse(text).ok().filter(|number| !number.is_infinite()))
}
