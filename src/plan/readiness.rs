//! Whether a resource's `ready-when` holds.

use super::outputs::lookup_in;
use crate::expr::{Expr, Reference, Resolver};
use crate::model::Object;
use crate::value::{Path, RealTexts, Shape, Value};

/// The error says why not. What is missing may still come, so an expression that fails only doesn't hold yet.
pub fn check_ready(condition: &Expr, object: &Object, resolver: &mut Resolver) -> Result<(), String> {
    let scope = |reference: &Reference| {
        // Anybody may have typed what was read, so no error is to quote it.
        let value = lookup_in(&Value::Null, object, reference)?;
        Ok(RealTexts(value.texts().into_iter().map(str::to_owned).collect()).mark(value))
    };
    let earlier = resolver.problems.len();
    let value = resolver.resolve(condition, &Shape::Bool, &Path::default(), &scope).value;
    match (value.reveal(), resolver.problems.drain(earlier..).next()) {
        (_, Some(problem)) => Err(format!("its ready-when doesn't hold: {}", problem.message)),
        (Value::Bool(true), _) => Ok(()),
        _ => Err("its ready-when doesn't hold".to_owned()),
    }
}
