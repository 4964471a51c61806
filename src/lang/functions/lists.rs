//! Functions of lists and tuples.

use std::collections::HashSet;

use super::signature::{
    ANY, Function, GIVES_ANY, GIVES_BOOL, GIVES_FIRST, GIVES_NUMBER, LIST, NUMBER, Parameter, WHATEVER,
    expected, integer, natural, once_known, own_marks,
};
use super::texts;
use crate::lang::budget::check_weight;
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::value::{Marks, Type, Value, unify};

const BOOLS: Parameter = Parameter::of(|| Type::Bool.list());
const MARKED: Parameter = ANY.marked();

pub const FUNCTIONS: &[Function] = &[
    Function::new("length", &[MARKED.or_unknown().or_untyped()], GIVES_NUMBER, |args, host| {
        host.budget().spend_bytes(8 * args[0].prefix().len())?;
        length(&args[0])
    })
    .quick(),
    Function::new("alltrue", &[BOOLS], GIVES_BOOL, |args, _| {
        Ok(match args[0].items().iter().find(|item| item.as_bool() != Some(true)) {
            Some(item) if item.is_unknown() => Value::unknown(Type::Bool),
            other => other.is_none().into(),
        })
    }),
    Function::new("anytrue", &[BOOLS], GIVES_BOOL, |args, _| {
        Ok(any(args[0].items().iter().map(|item| if item.is_null() { Some(false) } else { item.as_bool() })))
    }),
    Function::new("contains", &[ANY, ANY], GIVES_BOOL, |args, _| {
        Ok(any(sequence(&args[0])?.items().iter().map(|item| item.equals(&args[1]))))
    }),
    Function::new("index", &[ANY, ANY], GIVES_NUMBER, |args, _| {
        let results = ordered(&args[0])?.items().iter().map(|item| item.equals(&args[1]));
        match results.enumerate().find(|(_, result)| *result != Some(false)) {
            Some((place, Some(_))) => Ok(place.into()),
            Some(_) => Ok(Value::unknown(Type::Number)),
            None => fail("the list has no such item"),
        }
    }),
    Function::new("element", &[MARKED, NUMBER], element_type, |args, _| {
        Ok(args[0].items()[wrapped(&args[0], &args[1])?].clone().marked(args[0].marks))
    })
    .nullable()
    .quick(),
    Function::new("one", &[ANY], lone_type, |args, _| match args[0].known_length() {
        None => lone_type(args).map(Value::unknown),
        Some(0) => lone_type(args).map(Value::null),
        Some(1) => lone_type(args).map(|_| args[0].items()[0].clone()),
        Some(_) => Err(not_one(&args[0])),
    })
    .nullable(),
    Function::new("coalesce", &[WHATEVER], GIVES_ANY, |args, _| coalesce(args)).and_any_more(WHATEVER),
    Function::new("coalescelist", &[WHATEVER], GIVES_ANY, |args, _| coalesce_lists(args))
        .and_any_more(WHATEVER),
    Function::new("concat", &[MARKED], concatenated_type, |args, _| {
        check_weight(args.iter().map(Value::weight).sum())?;
        let ty = concatenated_type(args)?;
        let mut items = Vec::new();
        for list in args {
            items.extend_from_slice(
                if ty.element().is_some() { list.convert(&ty)? } else { list.clone() }.items(),
            );
        }
        Ok(like(&ty, items).marked(own_marks(args)))
    })
    .and_any_more(MARKED),
    Function::new("flatten", &[MARKED], GIVES_ANY, |args, _| {
        let mut flat = Flat::default();
        flat.add(sequence(&args[0])?);
        Ok(if flat.is_unknown { Value::anything() } else { Value::tuple(flat.items) }.marked(flat.marks))
    }),
    Function::new("distinct", &[LIST], GIVES_FIRST, |args, _| {
        let mut seen = HashSet::new();
        let firsts = args[0].items().iter().filter(|item| seen.insert(item.identity())).cloned();
        once_known(args, args[0].ty(), || Ok(like(&args[0].ty(), firsts.collect())))
    }),
    Function::new("reverse", &[MARKED], reversed_type, |args, _| {
        Ok(like(&reversed_type(args)?, args[0].items().iter().rev().cloned().collect()).marked(args[0].marks))
    }),
    Function::new("slice", &[MARKED, NUMBER, NUMBER], sliced_type, |args, _| {
        sliced_type(args)?;
        let items = args[0].items()[natural(&args[1])?..natural(&args[2])?].to_vec();
        Ok(like(&args[0].ty(), items).marked(args[0].marks))
    }),
    Function::new(
        "chunklist",
        &[LIST.marked(), NUMBER.marked()],
        |args| Ok(args[0].ty().list()),
        |args, _| {
            let size = Some(natural(&args[1])?).filter(|size| *size > 0).unwrap_or(usize::MAX);
            let chunks = args[0].items().chunks(size).map(|chunk| like(&args[0].ty(), chunk.to_vec()));
            Ok(Value::list(args[0].ty(), chunks.collect()).marked(own_marks(args)))
        },
    ),
    Function::new(
        "matchkeys",
        &[LIST, LIST, LIST],
        |args| key_type(args).map(|_| args[0].ty()),
        |args, _| match_keys(args),
    ),
];

/// A list if `ty` is a collection, and else a tuple.
pub fn like(ty: &Type, items: Vec<Value>) -> Value {
    match ty.element() {
        Some(element) => Value::list(element.clone(), items),
        None => Value::tuple(items),
    }
}

fn sequence(arg: &Value) -> Outcome<&Value> {
    if arg.ty().is_sequence() { Ok(arg) } else { Err(expected("a list or a set", arg)) }
}

pub fn ordered(arg: &Value) -> Outcome<&Value> {
    if arg.ty().is_ordered() { Ok(arg) } else { Err(expected("a list", arg)) }
}

fn length(value: &Value) -> Outcome<Value> {
    let (fewest, most) = match value.ty() {
        Type::Any => return Ok(Value::unknown(Type::Number).marked(value.marks)),
        Type::Bool | Type::Number => return Err(expected("text, a list, a set or a map", value)),
        Type::Text if value.is_unknown() => (texts::length(value.prefix()), usize::MAX),
        Type::Text => return Ok(Value::from(texts::length(value.text())).marked(value.marks)),
        _ => value.length_range(),
    };
    Ok(if fewest == most { most.into() } else { Value::count_between(fewest, most) }.marked(value.marks))
}

fn any(results: impl Iterator<Item = Option<bool>>) -> Value {
    let mut is_open = false;
    for result in results {
        if result == Some(true) {
            return true.into();
        }
        is_open |= result.is_none();
    }
    if is_open { Value::unknown(Type::Bool) } else { false.into() }
}

/// The place in a list that goes round and round.
fn wrapped(list: &Value, index: &Value) -> Outcome<usize> {
    let place = integer(index)?.checked_rem_euclid(ordered(list)?.length_range().0 as i64);
    place.map(|place| place as usize).ok_or_else(|| Failure::new("the list is empty"))
}

fn element_type(args: &[Value]) -> Outcome<Type> {
    Ok(match ordered(&args[0])?.ty() {
        Type::Tuple(types) if !args[1].is_unknown() => types[wrapped(&args[0], &args[1])?].clone(),
        ty => ty.element().cloned().unwrap_or(Type::Any),
    })
}

fn lone_type(args: &[Value]) -> Outcome<Type> {
    let ty = sequence(&args[0])?.ty();
    if ty.fixed_length() > Some(1) {
        return Err(not_one(&args[0]));
    }
    Ok(ty.parts().next().cloned().unwrap_or(Type::Any))
}

fn not_one(list: &Value) -> Failure {
    sequence(list).err().unwrap_or_else(|| Failure::new("the list has more than one item"))
}

fn coalesce(args: &[Value]) -> Outcome<Value> {
    let types: Vec<_> = args.iter().map(Value::ty).collect();
    let ty = unify(&types).ok_or_else(|| Failure::new("all arguments must have the same type"))?;
    for arg in args {
        match arg.convert(&ty)? {
            value if value.is_unknown() => return Ok(Value::unknown(ty)),
            value if value.is_null() || ty == Type::Text && value.text().is_empty() => {}
            value => return Ok(value),
        }
    }
    fail("all arguments are null or empty")
}

fn coalesce_lists(args: &[Value]) -> Outcome<Value> {
    args.iter().take_while(|arg| !arg.is_unknown()).try_for_each(|arg| ordered(arg).map(drop))?;
    match args.iter().find(|arg| arg.is_unknown() || !arg.items().is_empty()) {
        Some(arg) if arg.is_unknown() => Ok(Value::anything()),
        Some(arg) => Ok(arg.clone()),
        None => fail("all lists are empty"),
    }
}

fn concatenated_type(args: &[Value]) -> Outcome<Type> {
    let types: Vec<_> = args.iter().map(Value::ty).collect();
    if types.iter().all(|ty| matches!(ty, Type::List(_)))
        && let Some(common) = unify(&types)
    {
        return Ok(common);
    }
    let mut all = Vec::new();
    for arg in args {
        match ordered(arg)?.ty() {
            Type::Tuple(types) => all.extend_from_slice(&types),
            _ if arg.is_unknown() => return Ok(Type::Any),
            _ => all.extend(arg.items().iter().map(Value::ty)),
        }
    }
    Ok(Type::tuple(all))
}

#[derive(Default)]
struct Flat {
    items: Vec<Value>,
    marks: Marks,
    is_unknown: bool,
}

impl Flat {
    fn add(&mut self, value: &Value) {
        if value.is_null() || !value.ty().is_sequence() {
            // What has no type yet may turn out to be a list.
            self.is_unknown |= value.is_unknown() && value.ty() == Type::Any;
            return self.items.push(value.clone());
        }
        self.marks |= value.marks;
        self.is_unknown |= value.is_unknown() || value.known_length().is_none();
        for item in value.items() {
            self.add(item);
        }
    }
}

fn reversed_type(args: &[Value]) -> Outcome<Type> {
    Ok(match sequence(&args[0])?.ty() {
        Type::Tuple(types) => Type::tuple(types.iter().rev().cloned()),
        ty => ty.element().cloned().unwrap_or(Type::Any).list(),
    })
}

fn sliced_type(args: &[Value]) -> Outcome<Type> {
    let length = ordered(&args[0])?.known_length().unwrap_or(usize::MAX);
    let place = |arg: &Value| if arg.is_unknown() { Ok(None) } else { natural(arg).map(Some) };
    let (start, end) = (place(&args[1])?, place(&args[2])?);
    if start.max(end) > Some(length) {
        return fail("an index lies beyond the end of the list");
    }
    match (args[0].ty(), start.zip(end)) {
        (_, Some((start, end))) if start > end => fail("the start lies after the end"),
        (Type::Tuple(types), Some((start, end))) => Ok(Type::tuple(types[start..end].iter().cloned())),
        (Type::Tuple(_), None) => Ok(Type::Any),
        (ty, _) => Ok(ty),
    }
}

fn key_type(args: &[Value]) -> Outcome<Type> {
    unify([&args[1].ty(), &args[2].ty()])
        .ok_or_else(|| Failure::new("the keys and those searched for differ in type"))
}

fn match_keys(args: &[Value]) -> Outcome<Value> {
    let ty = key_type(args)?;
    let (keys, wanted) = (args[1].convert(&ty)?, args[2].convert(&ty)?);
    if args[0].items().len() != keys.items().len() {
        return fail("there must be as many keys as values");
    }
    let wanted: HashSet<_> = wanted.items().iter().map(Value::identity).collect();
    let pairs = args[0].items().iter().zip(keys.items());
    let found = pairs.filter(|(_, key)| wanted.contains(&key.identity())).map(|(value, _)| value.clone());
    once_known(if wanted.is_empty() { &[] } else { args }, args[0].ty(), || {
        Ok(like(&args[0].ty(), found.collect()))
    })
}
