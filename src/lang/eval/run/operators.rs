//! Arithmetic, comparisons, logic and the conditional.

use std::cmp::Ordering;

use super::Run;
use crate::lang::ast::{Kind, Node, Operator};
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::functions::Host;
use crate::lang::value::{Number, Type, Value, unify};

pub fn compute(run: &mut Run<'_>, node: &Node) -> Outcome<Value> {
    match node.kind() {
        Kind::Not(operand) => Ok(unary(run, operand, Type::Bool, |it| it.as_bool().map(|it| (!it).into()))),
        Kind::Negate(operand) => {
            Ok(unary(run, operand, Type::Number, |it| it.as_number().map(|it| it.negated().into())))
        }
        Kind::Binary(operator, left, right) => Ok(binary(run, node, *operator, [left, right])),
        Kind::Conditional(condition, then, otherwise) => conditional(run, condition, [then, otherwise]),
        _ => Ok(run.value(node)),
    }
}

/// A value that has to be of this type, and not null.
pub fn operand(value: &Value, ty: &Type) -> Outcome<Value> {
    if value.is_null() {
        fail(format!("expected {}, but this is null", ty.noun()))
    } else {
        value.convert(ty)
    }
}

fn unary(run: &mut Run<'_>, node: &Node, ty: Type, apply: fn(&Value) -> Option<Value>) -> Value {
    match run.checked(|run| run.value(node)).map(|value| operand(&value, &ty)) {
        None => Value::unknown(ty),
        Some(Err(failure)) => run.failed(node, failure, ty),
        Some(Ok(value)) => apply(&value).map_or_else(|| Value::some(ty), |result| result.marked(value.marks)),
    }
}

fn binary(run: &mut Run<'_>, node: &Node, operator: Operator, sides: [&Node; 2]) -> Value {
    use Operator::{Add, And, Divide, Equal, Multiply, NotEqual, Or, Remainder, Subtract};
    let (takes, gives) = match operator {
        And | Or => (Type::Bool, Type::Bool),
        Equal | NotEqual => (Type::Any, Type::Bool),
        Add | Subtract | Multiply | Divide | Remainder => (Type::Number, Type::Number),
        _ => (Type::Number, Type::Bool),
    };
    let [(left, left_failures), (right, right_failures)] =
        sides.map(|side| run.tentatively(|run| run.value(side)));
    let mut has_failed = !left_failures.is_empty() || !right_failures.is_empty();
    let (left, right) = match (left.convert(&takes), right.convert(&takes)) {
        (Ok(left), Ok(right)) => (left, right),
        (left, right) => {
            let own =
                sides.into_iter().zip([left, right]).filter_map(|(side, it)| Some((side.at(), it.err()?)));
            run.keep([left_failures, right_failures, own.collect()].concat());
            return Value::unknown(gives);
        }
    };
    let marks = left.marks | right.marks;
    if matches!(operator, And | Or) {
        // The side that settles the result is the only one whose failures count.
        let settling = operator == Or;
        let settles = |side: &Value| !side.is_unknown() && side.as_bool().unwrap_or(false) == settling;
        let settled = match (left.is_unknown(), right.is_unknown()) {
            _ if settles(&left) => Some((settling.into(), &left_failures)),
            _ if settles(&right) => Some((settling.into(), &right_failures)),
            (true, true) if !left_failures.is_empty() => None,
            (true, _) => Some((Value::some(Type::Bool), &left_failures)),
            (_, true) => Some((Value::some(Type::Bool), &right_failures)),
            _ => None,
        };
        if let Some((value, failures)) = settled {
            run.keep(failures.clone());
            return value.marked(marks);
        }
    }
    run.keep([left_failures, right_failures].concat());
    for (side, value) in sides.into_iter().zip([&left, &right]) {
        if takes != Type::Any
            && let Err(failure) = operand(value, &takes)
        {
            run.failed(side, failure, Type::Any);
            has_failed = true;
        }
    }
    if has_failed {
        return Value::unknown(gives).marked(marks);
    }
    let steps = run.budget().spend(2).and(run.budget().spend_bytes(left.weight().min(right.weight())));
    match steps.and_then(|()| apply(operator, &left, &right)) {
        Ok(value) => {
            value.unwrap_or_else(|| Value::some(gives)).marked(left.facts().marks | right.facts().marks)
        }
        Err(failure) => run.failed(node, failure, gives),
    }
}

/// None if the result is unknown.
fn apply(operator: Operator, left: &Value, right: &Value) -> Outcome<Option<Value>> {
    let arithmetic = |apply: fn(&Number, &Number) -> Outcome<Number>| {
        left.as_number().zip(right.as_number()).map(|(a, b)| apply(a, b).map(Value::from)).transpose()
    };
    let or_equal = |strictly: Option<bool>| match (strictly, left.equals(right)) {
        (Some(true), _) | (_, Some(true)) => Some(true),
        (strictly, equal) => strictly.and(equal),
    };
    let truth = match operator {
        Operator::Add => return arithmetic(Number::add),
        Operator::Subtract => return arithmetic(|a, b| a.add(&b.negated())),
        Operator::Multiply => return arithmetic(Number::multiply),
        Operator::Divide => return arithmetic(Number::divide),
        Operator::Remainder => return arithmetic(Number::remainder),
        Operator::And | Operator::Or => right.as_bool(),
        Operator::Equal => left.equals(right),
        Operator::NotEqual => left.equals(right).map(|equal| !equal),
        Operator::Less => is_less(left, right),
        Operator::Greater => is_less(right, left),
        Operator::AtMost => or_equal(is_less(left, right)),
        Operator::AtLeast => or_equal(is_less(right, left)),
    };
    Ok(truth.map(Value::from))
}

fn is_less(left: &Value, right: &Value) -> Option<bool> {
    if let Some((left, right)) = left.as_number().zip(right.as_number()) {
        return Some(left.compare(right).is_lt());
    }
    let ((left_least, left_most), (right_least, right_most)) = (left.range(), right.range());
    match (left_most.compare(&right_least), left_least.compare(&right_most)) {
        (Ordering::Less, _) => Some(true),
        (_, Ordering::Greater) => Some(false),
        _ => None,
    }
}

/// Both branches are evaluated, since the result has the type that they share and the marks of both.
fn conditional(run: &mut Run<'_>, place: &Node, branches: [&Node; 2]) -> Outcome<Value> {
    let [then, otherwise] = branches.map(|branch| run.tentatively(|run| run.value(branch)));
    let (a, b) = (&then.0, &otherwise.0);
    let ty = match (a.ty(), b.ty()) {
        (_, ty) if *a == Value::NULL => ty,
        (ty, _) if *b == Value::NULL => ty,
        (Type::Any, _) | (_, Type::Any) => Type::Any,
        (first, second) if first == second => first,
        (first, second) => {
            run.budget().spend_bytes(a.weight() + b.weight())?;
            unify([&first, &second]).ok_or_else(|| mismatch(&first, &second))?
        }
    };
    let condition = run.value(place);
    let condition =
        match if condition.is_unknown() { Ok(condition) } else { operand(&condition, &Type::Bool) } {
            Ok(condition) => condition,
            Err(failure) => return Ok(run.failed(place, failure, ty)),
        };
    let marks = condition.marks | a.marks | b.marks;
    let (value, failures) = match condition.as_bool() {
        None => return Ok(Value::either(ty, a, b).marked(marks)),
        Some(true) => then,
        Some(false) => otherwise,
    };
    run.keep(failures);
    Ok(value.convert(&ty).unwrap_or_else(|failure| run.failed(place, failure, ty)).marked(marks))
}

fn mismatch(first: &Type, second: &Type) -> Failure {
    let difference = if first.noun() == second.noun() {
        "their parts differ".to_owned()
    } else {
        format!("one is {} and the other {}", first.noun(), second.noun())
    };
    Failure::new(format!("both results of a condition must have one type, but {difference}"))
}
