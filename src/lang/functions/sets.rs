//! Functions of sets.

use std::collections::HashSet;

use super::signature::{ANY, Function, GIVES_ANY, Host, Parameter, expected, once_known, own_marks};
use crate::lang::budget::check_weight;
use crate::lang::failure::{Failure, Outcome};
use crate::lang::value::{Bounds, OWN_WEIGHT, Type, Value, unify};

const SET: Parameter = Parameter::of(|| Type::Any.set());
const FACTOR: Parameter = ANY.or_unknown().marked();

pub const FUNCTIONS: &[Function] = &[
    Function::new("setunion", &[SET], set_type, |args, _| {
        let (element, sets) = of_one_type(args)?;
        Ok(Value::set(element, sets.iter().flat_map(Value::items).cloned().collect()))
    })
    .and_any_more(SET),
    Function::new("setintersection", &[SET], set_type, |args, _| filter(args, true)).and_any_more(SET),
    Function::new("setsubtract", &[SET, SET], set_type, |args, _| filter(args, false)),
    Function::new("setproduct", &[FACTOR, FACTOR], GIVES_ANY, product).and_any_more(FACTOR),
];

fn element_type(args: &[Value]) -> Outcome<Type> {
    let is_typeless = |set: &&Value| set.known_length() == Some(0) && set.ty() == Type::Any.set();
    let typed = args.iter().filter(|set| !is_typeless(set));
    let elements: Vec<_> = typed.filter_map(|set| set.ty().element().cloned()).collect();
    if elements.is_empty() {
        return Ok(Type::Any);
    }
    unify(&elements).ok_or_else(|| Failure::new("the elements of all sets must have the same type"))
}

fn set_type(args: &[Value]) -> Outcome<Type> {
    element_type(args).map(Type::set)
}

fn of_one_type(args: &[Value]) -> Outcome<(Type, Vec<Value>)> {
    let element = element_type(args)?;
    let sets: Vec<_> = args.iter().map(|set| set.convert(&element.clone().set())).collect::<Outcome<_>>()?;
    match sets.iter().flat_map(Value::items).find(|item| item.ty() != element) {
        Some(_) => Err(Failure::new("the elements of all sets must have the same type")),
        None => Ok((element, sets)),
    }
}

/// The elements of the first set that are in all others, or in none.
fn filter(args: &[Value], is_in_others: bool) -> Outcome<Value> {
    let (element, sets) = of_one_type(args)?;
    once_known(args, element.clone().set(), || {
        let mut kept: Vec<_> = sets[0].items().iter().map(|item| (item.identity(), item.clone())).collect();
        for other in &sets[1..] {
            let others: HashSet<_> = other.items().iter().map(Value::identity).collect();
            kept.retain(|(identity, _)| others.contains(identity) == is_in_others);
        }
        Ok(Value::set(element, kept.into_iter().map(|(_, item)| item).collect()))
    })
}

fn factor_type(factor: &Value) -> Outcome<Type> {
    match factor.ty() {
        ty if !ty.is_sequence() => Err(expected("a list or a set", factor)),
        ty if ty.fixed_length() == Some(0) => Ok(Type::Any),
        ty => unify(ty.parts()).ok_or_else(|| Failure::new("all elements of a list must have the same type")),
    }
}

fn product(args: &[Value], host: &mut dyn Host) -> Outcome<Value> {
    let types: Vec<_> = args.iter().map(factor_type).collect::<Outcome<_>>()?;
    let row_type = Type::tuple(types.iter().cloned());
    let is_list = args.iter().all(|factor| factor.ty().is_ordered());
    let most = args.iter().map(|factor| factor.length_range().1).fold(1, usize::saturating_mul);
    if args.iter().any(|factor| factor.is_unknown() || factor.known_length().is_none()) {
        let fewest = usize::from(args.iter().all(|factor| factor.length_range().0 > 0));
        let ty = if is_list { row_type.list() } else { row_type.set() };
        let is_bounded = args.iter().all(|factor| factor.length_range().1 < usize::MAX);
        let bounds = if is_bounded { Bounds::Length(fewest, most) } else { Bounds::None };
        return Ok(Value::unknown(ty).bounded(bounds).marked(own_marks(args)));
    }
    let share = |factor: &Value| factor.weight().saturating_mul(most) / factor.items().len().max(1);
    let weight = args.iter().map(share).fold(most.saturating_mul(OWN_WEIGHT), usize::saturating_add);
    check_weight(weight).and(host.budget().spend_bytes(4 * weight))?;
    let mut factors = Vec::new();
    for (factor, ty) in args.iter().zip(&types) {
        factors.push(factor.items().iter().map(|item| item.convert(ty)).collect::<Outcome<Vec<_>>>()?);
    }
    let row = |mut number: usize| {
        let picks = factors.iter().rev().map(|items| {
            let pick = items[number % items.len()].clone();
            number /= items.len();
            pick
        });
        Value::tuple(picks.collect::<Vec<_>>().into_iter().rev().collect())
    };
    let rows = Value::tuple((0..most).map(row).collect());
    Ok(rows.convert(&if is_list { row_type.list() } else { row_type.set() })?.marked(own_marks(args)))
}
