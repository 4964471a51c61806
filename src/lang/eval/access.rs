//! Reaching into a value.

use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::value::{Name, Type, Value};
use crate::value::text::{count, hint, mention};

/// A value as the key of a map.
pub fn key(value: &Value) -> Outcome<Value> {
    let key = value.convert(&Type::Text).ok().filter(|key| !key.is_null());
    key.ok_or_else(|| Failure::new(format!("{} can't be a key", value.noun())))
}

pub fn index(collection: &Value, index: &Value) -> Outcome<Value> {
    let ty = collection.ty();
    let unknown =
        |ty: Option<&Type>| Ok(Value::unknown(ty.cloned().unwrap_or(Type::Any)).marked(collection.marks));
    match &ty {
        _ if collection.is_null() => {
            fail("this is null, so it has no parts; where that can happen, as with `enabled`, use try()")
        }
        _ if index.is_null() => fail("null can't be a key"),
        _ if ty == Type::Any || index.ty() == Type::Any => unknown(None),
        Type::List(_) | Type::Tuple(_) => {
            let number = index.convert(&Type::Number).map_err(|_| {
                Failure::new("a list has numbered items, and no keys; [*] reaches into each item")
            })?;
            let Some(number) = number.as_number() else { return unknown(ty.element()) };
            if collection.is_unknown() && ty.element().is_some() {
                return unknown(ty.element());
            }
            let length = collection.length_range().1;
            let Some(place) = usize::try_from(number.to_i64()?).ok().filter(|place| *place < length) else {
                let detail = format!("{number}, and it has {}", count(length, "item"));
                return Err(Failure::new("the list has no such index").detail(detail));
            };
            let item = match (collection.items().get(place), &ty) {
                (None, Type::Tuple(types)) => Value::unknown(types[place].clone()),
                (item, _) => item.cloned().unwrap_or_else(Value::anything),
            };
            Ok(item.marked(collection.marks | index.marks))
        }
        Type::Map(_) | Type::Object(_) => match (key(index)?.as_text(), &ty) {
            (Some(key), Type::Object(types)) if collection.is_unknown() => {
                unknown(Some(types.get(key).ok_or_else(|| no_such_key(key, types.keys()))?))
            }
            (Some(key), _) if !collection.is_unknown() => {
                let entries = collection.entries();
                let found = entries.get(key).ok_or_else(|| no_such_key(key, entries.keys()))?;
                // OpenTofu drops the key's marks at an object, though the result tells of the key.
                Ok(found.clone().marked(collection.marks | index.marks))
            }
            _ => unknown(ty.element()),
        },
        Type::Set(_) => fail("the elements of a set have no places; use `for`, or tolist()"),
        _ => fail(format!("this is {}, so it has no parts", ty.noun())),
    }
}

fn no_such_key<'a>(key: &str, keys: impl ExactSizeIterator<Item = &'a Name>) -> Failure {
    // In a loop, `try` may catch thousands of these, and a hint costs a search.
    const SEARCHED: usize = 32;
    let advice = if keys.len() <= SEARCHED { hint(key, keys.map(AsRef::as_ref)) } else { String::new() };
    Failure::new("there is no such key").detail(format!("{}{advice}", mention(key)))
}
