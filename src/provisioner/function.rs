//! How the calls of a function look as a data source.

use std::sync::Arc;

use crate::model::TypeSchema;
use crate::value::{Shape, Value};

pub fn function_schema(result: Shape) -> Arc<TypeSchema> {
    let answer = Shape::object([("result", result), ("error", Shape::Text)]);
    Arc::new(TypeSchema {
        settings: Shape::object([("calls", Shape::Exact)]),
        outputs: Shape::object([("answers", Shape::map_of(answer))]),
        ..TypeSchema::default()
    })
}

/// A call that fails is no error of the read, since `try` may catch it.
pub fn answer<'a>(results: impl IntoIterator<Item = (&'a String, Result<Value, String>)>) -> Value {
    let answers = results.into_iter().map(|(key, result)| {
        let (result, error) = match result {
            Ok(value) => (value, String::new()),
            Err(why) => (Value::Null, if why.is_empty() { "it gives no reason".to_owned() } else { why }),
        };
        (key, Value::map([("result", result), ("error", Value::Text(error))]))
    });
    Value::map([("answers", Value::map(answers))])
}
