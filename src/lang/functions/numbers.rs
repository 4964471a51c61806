//! Functions of numbers.

use std::cmp::Ordering;

use num_bigint::{BigInt, Sign};

use super::signature::{ANY, Function, GIVES_NUMBER, NUMBER, expected, integer, number, once_known};
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::value::{Number, Type, Value};

/// As in OpenTofu.
const LONGEST_RANGE: usize = 1024;

pub const FUNCTIONS: &[Function] = &[
    Function::new("abs", &[NUMBER.marked()], GIVES_NUMBER, |args, _| {
        Ok(Value::from(number(&args[0])?.abs()).marked(args[0].marks))
    }),
    Function::new("ceil", &[NUMBER], GIVES_NUMBER, |args, _| {
        Ok(number(&args[0])?.whole(Ordering::Greater)?.into())
    }),
    Function::new("floor", &[NUMBER], GIVES_NUMBER, |args, _| {
        Ok(number(&args[0])?.whole(Ordering::Less)?.into())
    }),
    Function::new("log", &[NUMBER, NUMBER], GIVES_NUMBER, |args, _| {
        in_floats(args, |a, base| a.ln() / base.ln())
    }),
    Function::new("pow", &[NUMBER, NUMBER], GIVES_NUMBER, |args, _| in_floats(args, power)),
    Function::new("signum", &[NUMBER], GIVES_NUMBER, |args, _| {
        Ok(Number::from(integer(&args[0])?.signum()).into())
    }),
    Function::new("min", &[NUMBER], GIVES_NUMBER, |args, _| extreme(args, Ordering::Less))
        .and_any_more(NUMBER),
    Function::new("max", &[NUMBER], GIVES_NUMBER, |args, _| extreme(args, Ordering::Greater))
        .and_any_more(NUMBER),
    Function::new("parseint", &[ANY, NUMBER], parsed_type, |args, _| {
        parsed_type(args).and_then(|_| parse_int(args))
    }),
    Function::new("sum", &[ANY], GIVES_NUMBER, |args, _| sum(&args[0])),
    Function::new("range", &[NUMBER], |_| Ok(Type::Number.list()), |args, _| range(args))
        .and_up_to(2, NUMBER),
];

fn in_floats(args: &[Value], apply: fn(f64, f64) -> f64) -> Outcome<Value> {
    Ok(Number::of_float(apply(number(&args[0])?.to_f64(), number(&args[1])?.to_f64()))?.into())
}

/// A whole power is a product of squares, which rounds as OpenTofu's does.
fn power(base: f64, exponent: f64) -> f64 {
    if exponent.fract() == 0.0 && exponent.abs() < 1000.0 {
        base.powi(exponent as i32)
    } else {
        base.powf(exponent)
    }
}

fn extreme(args: &[Value], side: Ordering) -> Outcome<Value> {
    let mut found = number(&args[0])?;
    for arg in args {
        if number(arg)?.compare(found) == side {
            found = number(arg)?;
        }
    }
    Ok(found.clone().into())
}

fn parsed_type(args: &[Value]) -> Outcome<Type> {
    if args[0].ty() == Type::Text { Ok(Type::Number) } else { Err(expected("text", &args[0])) }
}

fn parse_int(args: &[Value]) -> Outcome<Value> {
    const LONGEST: usize = 4000;
    let Ok(base @ 2..=62) = u32::try_from(integer(&args[1])?) else {
        return fail("the base must be from 2 to 62");
    };
    let text = args[0].text();
    // Only above 36 do capitals count as further digits.
    let digit =
        |c: char| Some(c.to_digit(36)? as u8 + if base > 36 && c.is_ascii_uppercase() { 26 } else { 0 });
    let digits: Option<Vec<_>> = text.strip_prefix(['+', '-']).unwrap_or(text).chars().map(digit).collect();
    let sign = if text.starts_with('-') { Sign::Minus } else { Sign::Plus };
    let digits = digits.filter(|digits| (1..=LONGEST).contains(&digits.len()));
    match digits.and_then(|digits| BigInt::from_radix_be(sign, &digits, base)) {
        Some(integer) => Ok(Number::of_integer(integer)?.into()),
        None => Err(Failure::new("this text is not a whole number in that base").quoting(text)),
    }
}

fn sum(list: &Value) -> Outcome<Value> {
    let Some((first, rest)) = list.items().split_first() else {
        return if list.ty().is_sequence() {
            fail("the list is empty")
        } else {
            Err(expected("a list", list))
        };
    };
    once_known(list.items(), Type::Number, || {
        let term = |item: &Value| number(&item.convert(&Type::Number)?).cloned();
        rest.iter().try_fold(term(first)?, |sum, item| sum.add(&term(item)?)).map(Value::from)
    })
}

fn range(args: &[Value]) -> Outcome<Value> {
    let zero = Number::from(0usize);
    let numbers: Vec<_> = args.iter().map(number).collect::<Outcome<_>>()?;
    let (start, end) = if let [start, end, ..] = numbers[..] { (start, end) } else { (&zero, numbers[0]) };
    let one = Number::from(if end.compare(start).is_lt() { -1i64 } else { 1 });
    let step = numbers.get(2).copied().unwrap_or(&one);
    let onward = if step.compare(&zero).is_lt() { Ordering::Less } else { Ordering::Greater };
    if end.compare(start) == onward.reverse() {
        return fail("the step leads away from the end");
    }
    let mut items = Vec::new();
    let mut next = start.clone();
    while end.compare(&next) == onward && !end.equals(&next) {
        if items.len() == LONGEST_RANGE {
            return fail(format!("it gives at most {LONGEST_RANGE} numbers"));
        }
        let following = next.add(step)?;
        items.push(std::mem::replace(&mut next, following).into());
    }
    Ok(Value::list(Type::Number, items))
}
