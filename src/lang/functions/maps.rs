//! Functions of maps and objects.

use std::collections::BTreeMap;

use super::lists::{like, ordered};
use super::signature::{
    ANY, Function, GIVES_ANY, Parameter, TEXT, TEXTS, WHATEVER, expected, once_known, own_marks,
};
use super::texts::texts_of;
use crate::lang::budget::check_weight;
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::value::{Entries, Name, OWN_WEIGHT, Type, Value};

const MARKED: Parameter = ANY.marked();

pub const FUNCTIONS: &[Function] = &[
    Function::new("keys", &[MARKED.or_unknown()], GIVES_ANY, |args, _| {
        let names = |keys: Vec<&Name>| keys.into_iter().cloned().map(Value::from).collect();
        let keys = match mapping(&args[0])? {
            Type::Object(fields) => Value::tuple(names(fields.keys().collect())),
            _ if args[0].is_unknown() => Value::unknown(Type::Text.list()),
            _ => Value::list(Type::Text, names(args[0].entries().keys().collect())),
        };
        Ok(keys.marked(args[0].marks))
    }),
    Function::new("values", &[MARKED], values_type, |args, _| {
        Ok(like(&mapping(&args[0])?, args[0].parts().cloned().collect()).marked(args[0].marks))
    }),
    Function::new("lookup", &[MARKED, TEXT.marked()], found_type, |args, _| {
        let ty = found_type(args)?;
        let found = match (args[0].entries().get(args[1].text()), args.get(2)) {
            (Some(found), _) => found.clone(),
            (None, Some(default)) => default.convert(&ty)?,
            (None, None) => return Err(no_such_key(&args[1])),
        };
        Ok(found.marked(own_marks(&args[..2])))
    })
    .and_up_to(1, WHATEVER.marked())
    .nullable()
    .quick(),
    Function::new("merge", &[], merged_type, |args, _| {
        args.iter().filter(|arg| !arg.is_null()).try_for_each(|arg| mapping(arg).map(drop))?;
        let entries = args.iter().flat_map(Value::entries).map(|(key, value)| (key.clone(), value.clone()));
        let marks = own_marks(args.iter().filter(|arg| !arg.is_null()));
        Ok(with_entries(&merged_type(args)?, entries.collect()).marked(marks))
    })
    .and_any_more(MARKED.or_null().or_untyped()),
    Function::new("zipmap", &[TEXTS.marked(), MARKED], zipped_type, |args, _| {
        let ty = zipped_type(args)?;
        let zipped = once_known(&args[..1], ty.clone(), || {
            let keys = zipped_keys(args)?.into_iter().map(Name::from);
            let entries = keys.zip(args[1].items().iter().cloned()).collect();
            Ok(with_entries(&ty, entries).marked(own_marks(args[0].items())))
        });
        Ok(zipped?.marked(own_marks(args)))
    }),
    Function::new(
        "transpose",
        &[Parameter::of(|| Type::Text.list().map())],
        |_| Ok(Type::Text.list().map()),
        |args, _| once_known(args, Type::Text.list().map(), || transpose(&args[0])),
    ),
];

fn mapping(arg: &Value) -> Outcome<Type> {
    Some(arg.ty()).filter(Type::is_mapping).ok_or_else(|| expected("a map", arg))
}

/// A map if `ty` is one, and else an object.
fn with_entries(ty: &Type, entries: Entries) -> Value {
    match ty.element() {
        Some(element) => Value::map(element.clone(), entries),
        None => Value::object(entries),
    }
}

fn no_such_key(key: &Value) -> Failure {
    Failure::new("there is no such key").quoting(key.text())
}

fn values_type(args: &[Value]) -> Outcome<Type> {
    let ty = mapping(&args[0])?;
    Ok(ty.element().cloned().map_or_else(|| Type::tuple(ty.parts().cloned()), Type::list))
}

fn found_type(args: &[Value]) -> Outcome<Type> {
    let default = args.get(2);
    match mapping(&args[0])? {
        Type::Map(element) => match default.map(|it| it.convert(&element)) {
            Some(Err(_)) => fail("the default must have the type of the map's values"),
            _ => Ok(Type::clone(&element)),
        },
        Type::Object(fields) if !args[1].is_unknown() => fields
            .get(args[1].text())
            .cloned()
            .or(default.map(Value::ty))
            .ok_or_else(|| no_such_key(&args[1])),
        _ => Ok(Type::Any),
    }
}

fn merged_type(args: &[Value]) -> Outcome<Type> {
    let mut fields = BTreeMap::new();
    let mut has_known_keys = true;
    for arg in args {
        match arg.ty() {
            Type::Any => return Ok(Type::Any),
            Type::Object(own) if !arg.is_null() => fields.extend(BTreeMap::clone(&own)),
            _ => {
                mapping(arg)?;
                has_known_keys &= !arg.is_unknown();
                fields.extend(arg.entries().iter().map(|(key, value)| (key.clone(), value.ty())));
            }
        }
    }
    Ok(match args.first().map(Value::ty) {
        Some(first) if args.iter().all(|arg| arg.ty() == first) => first,
        _ if has_known_keys => Type::object(fields),
        _ => Type::Any,
    })
}

fn zipped_keys(args: &[Value]) -> Outcome<Vec<&str>> {
    if args[1].known_length() != Some(args[0].items().len()) {
        return fail("there must be as many keys as values");
    }
    texts_of(args[0].items())
}

fn zipped_type(args: &[Value]) -> Outcome<Type> {
    Ok(match ordered(&args[1])?.ty() {
        Type::List(element) => Type::Map(element),
        ty if args[0].is_wholly_known() => {
            Type::object(zipped_keys(args)?.into_iter().map(Name::from).zip(ty.parts().cloned()))
        }
        _ => Type::Any,
    })
}

fn transpose(map: &Value) -> Outcome<Value> {
    check_weight(
        map.entries().iter().map(|(key, list)| (key.len() + OWN_WEIGHT) * list.items().len()).sum(),
    )?;
    let mut owners = BTreeMap::<_, Vec<_>>::new();
    for (key, list) in map.entries() {
        if list.is_null() {
            return fail("a list is null");
        }
        for text in texts_of(list.items())? {
            owners.entry(text).or_default().push(key.clone().into());
        }
    }
    let entries = owners.into_iter().map(|(text, keys)| (text.into(), Value::list(Type::Text, keys)));
    Ok(Value::map(Type::Text.list(), entries.collect()))
}
