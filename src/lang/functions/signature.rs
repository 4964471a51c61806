//! What a function takes and gives, and what every call has in common.
//!
//! Arguments are converted first. Unless a parameter says otherwise, null is an error, an unknown argument makes
//! the result unknown, and the marks of all parts go to the result. So most bodies see only plain values.

use super::pattern::Patterns;
use crate::lang::ast::Node;
use crate::lang::budget::Budget;
use crate::lang::failure::{Failure, Outcome, fail};
use crate::lang::folder::{Folder, Within};
use crate::lang::value::{Marks, Name, Number, Type, Value};
use crate::value::text::count;

/// What a function can ask of the evaluation that calls it.
pub trait Host {
    fn budget(&mut self) -> &mut Budget;
    fn patterns(&mut self) -> (&mut Patterns, &mut Budget);
    fn folder(&self) -> Option<&Folder>;
    fn within(&self) -> Option<&Within>;
    fn is_pure(&self) -> bool;
    fn now(&self) -> jiff::Timestamp;
    fn chance(&self) -> [u8; 16];
    /// The error has its offset in the template.
    fn render(&mut self, template: &Node, variables: Vec<(Name, Value)>) -> Result<Value, (usize, Failure)>;
}

#[derive(Clone, Copy)]
pub struct Parameter {
    ty: fn() -> Type,
    takes_null: bool,
    takes_unknown: bool,
    /// Without it, a value that has no type yet gives a result that has none.
    takes_untyped: bool,
    keeps_marks: bool,
}

pub const ANY: Parameter = Parameter::of(|| Type::Any);
pub const TEXT: Parameter = Parameter::of(|| Type::Text);
pub const NUMBER: Parameter = Parameter::of(|| Type::Number);
pub const LIST: Parameter = Parameter::of(|| Type::Any.list());
pub const TEXTS: Parameter = Parameter::of(|| Type::Text.list());
/// Also null, and unknown with or without a type.
pub const WHATEVER: Parameter = ANY.or_null().or_unknown().or_untyped();

impl Parameter {
    pub const fn of(ty: fn() -> Type) -> Self {
        Self { ty, takes_null: false, takes_unknown: false, takes_untyped: false, keeps_marks: false }
    }

    pub const fn or_null(self) -> Self {
        Self { takes_null: true, ..self }
    }

    pub const fn or_unknown(self) -> Self {
        Self { takes_unknown: true, ..self }
    }

    pub const fn or_untyped(self) -> Self {
        Self { takes_untyped: true, ..self }
    }

    /// The body gets the marks, and has to pass them on.
    pub const fn marked(self) -> Self {
        Self { keeps_marks: true, ..self }
    }
}

/// The type of the result, for when an argument is unknown.
pub type Returns = fn(&[Value]) -> Outcome<Type>;
type Body = fn(&[Value], &mut dyn Host) -> Outcome<Value>;

pub const GIVES_TEXT: Returns = |_| Ok(Type::Text);
pub const GIVES_NUMBER: Returns = |_| Ok(Type::Number);
pub const GIVES_BOOL: Returns = |_| Ok(Type::Bool);
pub const GIVES_TEXTS: Returns = |_| Ok(Type::Text.list());
pub const GIVES_ANY: Returns = |_| Ok(Type::Any);
pub const GIVES_FIRST: Returns = |args| Ok(args[0].ty());

#[derive(Clone, Copy, PartialEq)]
pub enum Needs {
    Nothing,
    /// The clock, or chance.
    TheMoment,
    TheFolder,
}

pub struct Function {
    pub name: &'static str,
    parameters: &'static [Parameter],
    /// Further arguments, and how many at most.
    rest: Option<(Parameter, usize)>,
    returns: Returns,
    body: Body,
    may_give_null: bool,
    /// Its time doesn't grow with its arguments.
    is_quick: bool,
    pub needs: Needs,
}

impl Function {
    /// `body` gets as many arguments as there are parameters, or more.
    pub const fn new(
        name: &'static str,
        parameters: &'static [Parameter],
        returns: Returns,
        body: Body,
    ) -> Self {
        Self {
            name,
            parameters,
            rest: None,
            returns,
            body,
            may_give_null: false,
            is_quick: false,
            needs: Needs::Nothing,
        }
    }

    pub const fn and_any_more(self, parameter: Parameter) -> Self {
        self.and_up_to(usize::MAX, parameter)
    }

    pub const fn and_up_to(self, most: usize, parameter: Parameter) -> Self {
        Self { rest: Some((parameter, most)), ..self }
    }

    /// An unknown result promises nothing about null. Some functions are so only because OpenTofu's are.
    pub const fn nullable(self) -> Self {
        Self { may_give_null: true, ..self }
    }

    pub const fn quick(self) -> Self {
        Self { is_quick: true, ..self }
    }

    pub const fn needing(self, needs: Needs) -> Self {
        Self { needs, ..self }
    }

    pub fn check_count(&self, given: usize) -> Outcome<()> {
        let fewest = self.parameters.len();
        let most = fewest.saturating_add(self.rest.map_or(0, |(_, most)| most));
        match given {
            _ if (fewest..=most).contains(&given) => Ok(()),
            _ if fewest == most => fail(format!("it takes {}", count(most, "argument"))),
            _ if given < fewest => fail(format!("it takes at least {}", count(fewest, "argument"))),
            _ => fail(format!("it takes at most {}", count(most, "argument"))),
        }
    }

    pub fn call(&self, mut args: Vec<Value>, host: &mut dyn Host) -> Outcome<Value> {
        self.check_count(args.len())?;
        let parameters =
            || self.parameters.iter().copied().chain(self.rest.into_iter().map(|(it, _)| it).cycle());
        let mut marks = Marks::NONE;
        let mut is_unknown = match self.needs {
            Needs::Nothing => false,
            Needs::TheMoment => host.is_pure(),
            Needs::TheFolder => host.folder().is_none(),
        };
        for ((arg, parameter), place) in args.iter_mut().zip(parameters()).zip(1..) {
            let is_stripped = !parameter.keeps_marks && arg.facts().marks != Marks::NONE;
            if !self.is_quick || is_stripped {
                host.budget().spend_bytes(2 * arg.weight())?;
            }
            *arg =
                arg.convert(&(parameter.ty)()).map_err(|it| it.within(format_args!("argument {place}")))?;
            if !parameter.keeps_marks {
                marks |= arg.facts().marks;
                *arg = arg.unmarked();
            }
            is_unknown |= arg.is_unknown() && !parameter.takes_unknown;
        }
        for ((arg, parameter), place) in args.iter().zip(parameters()).zip(1..) {
            if arg.is_null() && !parameter.takes_null {
                return fail(format!("argument {place} is null"));
            }
            if arg.ty() == Type::Any && !parameter.takes_untyped {
                return Ok(Value::anything().marked(marks));
            }
        }
        let result =
            if is_unknown { Value::unknown((self.returns)(&args)?) } else { (self.body)(&args, host)? };
        if !self.is_quick {
            host.budget().spend_bytes(2 * result.weight())?;
        }
        Ok(result.not_null_if(!self.may_give_null).marked(marks))
    }
}

pub fn number(arg: &Value) -> Outcome<&Number> {
    arg.as_number().ok_or_else(|| expected("a number", arg))
}

pub fn integer(arg: &Value) -> Outcome<i64> {
    number(arg)?.to_i64()
}

pub fn natural(arg: &Value) -> Outcome<usize> {
    let integer = integer(arg)?;
    usize::try_from(integer).map_err(|_| Failure::new("this number can't be negative").detail(integer))
}

pub fn expected(what: &str, arg: &Value) -> Failure {
    Failure::new(format!("expected {what}, but this is {}", arg.noun()))
}

/// The marks that the arguments have themselves.
pub fn own_marks<'a>(args: impl IntoIterator<Item = &'a Value>) -> Marks {
    args.into_iter().fold(Marks::NONE, |marks, arg| marks | arg.marks)
}

/// For a body that can do nothing with an unknown part.
pub fn once_known(args: &[Value], ty: Type, body: impl FnOnce() -> Outcome<Value>) -> Outcome<Value> {
    if args.iter().all(Value::is_wholly_known) { body() } else { Ok(Value::unknown(ty)) }
}
