//! Calling a provider's functions.

use super::proto::{self, Function, Method};
use super::session::Session;
use super::wire::{Type, malformed};
use crate::expr::{Expr, Reference, Resolver};
use crate::provisioner::{Error, answer};
use crate::value::text::count;
use crate::value::{Path, Value};

pub fn result_type(function: &Function) -> Result<Type, Error> {
    Type::parse(&function.result.as_ref().ok_or_else(malformed)?.type_)
}

/// `calls` has the arguments of each call.
pub async fn call_all(session: &Session, name: &str, calls: &Value) -> Result<Value, Error> {
    let function = session.schemas.functions.get(name).ok_or_else(malformed)?;
    let type_ = result_type(function)?;
    let mut results = Vec::new();
    for (key, arguments) in calls.entries() {
        let result = match encoded(function, arguments.items()) {
            Ok(arguments) => {
                let request = proto::CallFunction { name: name.to_owned(), arguments };
                let reply: proto::FunctionReply =
                    session.process.call(Method::CALL_FUNCTION, request).await?;
                match reply.error {
                    Some(error) => Err(session.secrets.scrub(&error.text).to_string()),
                    None => Ok(type_.plain(&type_.decode(reply.result.as_ref())?)),
                }
            }
            Err(why) => Err(why),
        };
        results.push((key, result));
    }
    Ok(answer(results))
}

fn encoded(function: &Function, arguments: &[Value]) -> Result<Vec<proto::DynamicValue>, String> {
    let fewest = function.parameters.len();
    if arguments.len() < fewest || arguments.len() > fewest && function.variadic.is_none() {
        return Err(format!("it takes {}", count(fewest, "argument")));
    }
    let parameters = function.parameters.iter().chain(function.variadic.iter().cycle());
    let encode = |((argument, parameter), place): ((&Value, &proto::Parameter), usize)| {
        let type_ = Type::parse(&parameter.type_).map_err(|error| error.message(&[]))?;
        let mut resolver = Resolver::default();
        let none = |_: &Reference| Ok(Value::Null);
        let value = resolver.resolve(&Expr::of(argument), &type_.shape(), &Path::default(), &none).value;
        match resolver.problems.pop() {
            Some(problem) => Err(format!("argument {place}: {}", problem.message)),
            None if value.is_null() && !parameter.takes_null => Err(format!("argument {place} is null")),
            None => Ok(type_.encode(&type_.wire(&value)).unwrap_or_default()),
        }
    };
    arguments.iter().zip(parameters).zip(1..).map(encode).collect()
}
