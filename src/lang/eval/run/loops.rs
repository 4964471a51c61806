//! `for` and splats.

use std::collections::BTreeMap;

use super::Run;
use super::operators::operand;
use crate::lang::ast::{For, Node, SPLAT_ITEM};
use crate::lang::budget::check_weight;
use crate::lang::eval::access;
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::value::{Bounds, Marks, Name, Type, Value, common_type};

/// What a loop has made so far.
#[derive(Default)]
struct Gathered {
    items: Vec<Value>,
    groups: BTreeMap<Name, Vec<Value>>,
    weight: usize,
    marks: Marks,
    is_unknown: bool,
}

fn variables(each: &For, key: Value, value: Value) -> impl Iterator<Item = (Name, Value)> {
    each.key_name.clone().map(|name| (name, key)).into_iter().chain([(each.value_name.clone(), value)])
}

/// Unknown if it has failed.
fn condition(run: &mut Run<'_>, node: &Node) -> Value {
    operand(&run.value(node), &Type::Bool).unwrap_or_else(|failure| run.failed(node, failure, Type::Bool))
}

pub fn for_each(run: &mut Run<'_>, each: &For) -> Outcome<Value> {
    let collection = run.value(&each.collection);
    let ty = collection.ty();
    if collection.is_null() || ty.is_primitive() {
        let failure =
            Failure::new(format!("`for` needs a list, a set or a map, but this is {}", collection.noun()));
        return Ok(run.failed(&each.collection, failure, Type::Any));
    }
    if ty == Type::Any {
        return Ok(Value::anything());
    }
    // A condition that can never hold or fail is an error even where there is nothing to loop over.
    let trial = run.with_variables(variables(each, Value::anything(), Value::anything()), |run| {
        run.checked(|run| each.condition.as_ref().map(|node| condition(run, node).marks))
    });
    let Some(condition_marks) = trial else { return Ok(Value::anything()) };
    if collection.is_unknown() {
        return Ok(Value::anything().marked(collection.marks | condition_marks.unwrap_or_default()));
    }
    let mut gathered = Gathered { marks: collection.marks, ..Gathered::default() };
    for (key, value) in collection.pairs() {
        run.with_variables(variables(each, key, value.clone()), |run| turn(run, each, &mut gathered));
        check_weight(gathered.weight)?;
        if run.fatal.is_some() {
            break;
        }
    }
    let entry = |(key, mut values): (Name, Vec<Value>)| {
        (key, if each.groups { Value::tuple(values) } else { values.swap_remove(0) })
    };
    let result = match each.key {
        _ if gathered.is_unknown => Value::anything(),
        Some(_) => Value::object(gathered.groups.into_iter().map(entry).collect()),
        None => Value::tuple(gathered.items),
    };
    Ok(result.marked(gathered.marks))
}

fn turn(run: &mut Run<'_>, each: &For, gathered: &mut Gathered) {
    if let Some(node) = &each.condition {
        let is_wanted = condition(run, node);
        gathered.marks |= is_wanted.marks;
        gathered.is_unknown |= is_wanted.is_unknown();
        if is_wanted.as_bool() != Some(true) {
            return;
        }
    }
    let Some(node) = &each.key else {
        let value = run.value(&each.value);
        gathered.weight += value.weight();
        return gathered.items.push(value);
    };
    let mut key = run.value(node);
    // Once the result is unknown, a wrong key shows only in the apply.
    match access::key(&key) {
        Ok(text) => key = text,
        Err(_) if key.is_unknown() || gathered.is_unknown => {}
        Err(failure) => key = run.failed(node, failure, Type::Text),
    }
    gathered.marks |= key.marks;
    let Some(key) = key.as_text() else { return gathered.is_unknown = true };
    let value = run.value(&each.value);
    gathered.weight += key.len() + value.weight();
    let group = gathered.groups.entry(key.clone()).or_default();
    group.push(value);
    if group.len() > 1 && !each.groups {
        let failure = Failure::new("two elements give the same key; put ... after the value to group them");
        run.failed(node, failure.quoting(key), Type::Any);
    }
}

pub fn splat(run: &mut Run<'_>, source: &Node, each: &Node) -> Outcome<Value> {
    let Some(source) = run.checked(|run| run.value(source)) else { return Ok(Value::anything()) };
    let ty = source.ty();
    let mut apply = |item: Value| run.with_variables([(SPLAT_ITEM.into(), item)], |run| run.value(each));
    let result = match &ty {
        _ if source.is_null() && ty.is_sequence() => return fail("this list is null, so it has no items"),
        _ if source.is_null() => Value::tuple(Vec::new()),
        Type::Any => Value::anything(),
        Type::Tuple(types) if source.is_unknown() => {
            Value::some(Type::tuple(types.iter().map(|ty| apply(Value::unknown(ty.clone())).ty())))
        }
        Type::List(element) | Type::Set(element) if source.items().is_empty() => {
            let (fewest, most) = source.length_range();
            let element = apply(Value::unknown(Type::clone(element))).ty();
            Value::some(element.list()).bounded(Bounds::Length(fewest, most))
        }
        Type::Tuple(_) => Value::tuple(source.items().iter().cloned().map(apply).collect()),
        Type::List(_) | Type::Set(_) => {
            let mut items: Vec<_> = source.items().iter().cloned().map(apply).collect();
            let element =
                common_type(&mut items).ok_or_else(|| Failure::new("the results have different types"))?;
            Value::list(element, items)
        }
        // Anything else counts as a list of one, or of none if it turns out to be null.
        _ => match apply(source.clone()) {
            lone if source.cannot_be_null() => Value::tuple(vec![lone]),
            _ => Value::anything(),
        },
    };
    Ok(result.marked(source.marks))
}
