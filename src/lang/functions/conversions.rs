//! Functions of types and marks.

use super::signature::{ANY, Function, GIVES_ANY, GIVES_BOOL, GIVES_FIRST, Parameter, WHATEVER};
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::value::{Marks, Type, Value, can_convert};

macro_rules! conversion {
    ($name:literal, $ty:expr) => {
        Function::new(
            $name,
            &[CONVERTED],
            |args| converted_type(&args[0], $ty),
            |args, _| args[0].convert(&$ty),
        )
        .nullable()
    };
}

const CONVERTED: Parameter = ANY.or_null().or_untyped().marked();
const MARKED: Parameter = WHATEVER.marked();

pub const FUNCTIONS: &[Function] = &[
    conversion!("tobool", Type::Bool),
    conversion!("tolist", Type::Any.list()),
    conversion!("tomap", Type::Any.map()),
    conversion!("tonumber", Type::Number),
    conversion!("toset", Type::Any.set()),
    conversion!("tostring", Type::Text),
    Function::new("sensitive", &[MARKED], GIVES_FIRST, |args, _| {
        Ok(args[0].clone().marked(Marks::SENSITIVE))
    })
    .nullable()
    .quick(),
    Function::new("nonsensitive", &[MARKED], GIVES_FIRST, |args, _| {
        Ok(args[0].bare().marked(Marks { is_sensitive: false, ..args[0].marks }))
    })
    .nullable()
    .quick(),
    Function::new("issensitive", &[MARKED], GIVES_BOOL, |args, _| {
        Ok(if args[0].is_unknown() { Value::unknown(Type::Bool) } else { args[0].marks.is_sensitive.into() })
    })
    .quick(),
    // No value of a joomiz.yaml is ephemeral.
    Function::new("ephemeralasnull", &[MARKED], GIVES_FIRST, |args, _| Ok(args[0].clone()))
        .nullable()
        .quick(),
    // The evaluator has these two itself, since their arguments may fail. They stand here for their signatures.
    Function::new("try", &[WHATEVER], GIVES_ANY, |args, _| Ok(args[0].clone())).and_any_more(WHATEVER),
    Function::new("can", &[WHATEVER], GIVES_BOOL, |_, _| fail("it takes 1 argument")),
];

fn converted_type(value: &Value, to: Type) -> Outcome<Type> {
    let refusal = || Failure::new(format!("expected {}, but this is {}", to.noun(), value.noun()));
    if can_convert(&value.ty(), &to) { Ok(to) } else { Err(refusal()) }
}
