//! Between the values of settings and the typed values of the language. Marks go both ways.

use serde_json::Number;

use crate::allowance::checkpoint;
use crate::lang::{self, Data, Marks, Type};
use crate::value::{RealTexts, Shape, Value};

/// A list becomes a tuple and a map an object, as they do from JSON.
pub fn to_typed(value: &Value) -> lang::Value {
    checkpoint();
    match value {
        Value::Null => lang::Value::NULL,
        Value::Unknown => lang::Value::anything(),
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => {
            lang::Number::parse(&number.to_string()).map_or(lang::Value::NULL, Into::into)
        }
        Value::Text(text) => text.as_str().into(),
        Value::List(items) => lang::Value::tuple(items.iter().map(to_typed).collect()),
        Value::Map(map) => {
            lang::Value::object(map.iter().map(|(key, it)| (lang::normal(key), to_typed(it))).collect())
        }
        Value::Sensitive(inner) => to_typed(inner).marked(Marks::SENSITIVE),
        Value::Real(_) => to_typed(value.under_real_mark()).marked(Marks::REAL_TEXT),
    }
}

/// Where `shape` wants text, a number keeps all its digits.
pub fn to_setting(value: &lang::Value, shape: &Shape) -> Result<Value, &'static str> {
    checkpoint();
    let setting = match &value.data {
        Data::Null(_) => Value::Null,
        Data::Unknown(_) => Value::Unknown,
        Data::Bool(value) => Value::Bool(*value),
        Data::Number(number) if number.is_infinite() => return Err("the result is infinite"),
        Data::Number(number) => {
            let digits = if number.is_zero() { "0".to_owned() } else { number.to_string() };
            infer_number(&digits).filter(|_| *shape != Shape::Text).unwrap_or(Value::Text(digits))
        }
        Data::Text(text) => Value::Text(text.to_string()),
        // Its unknown elements may turn out to be the same.
        Data::Items(_) if matches!(value.ty(), Type::Set(_)) && value.known_length().is_none() => {
            Value::Unknown
        }
        Data::Items(_) => Value::List(
            value.items().iter().map(|item| to_setting(item, shape.item())).collect::<Result<_, _>>()?,
        ),
        Data::Entries(_) => {
            let shape = if shape.is_list_of_blocks() { shape.item() } else { shape };
            let entries = value
                .entries()
                .iter()
                .map(|(key, it)| to_setting(it, shape.field(key)).map(|it| (&**key, it)));
            Value::map(entries.collect::<Result<Vec<_>, _>>()?)
        }
    };
    Ok(match value.marks {
        Marks { is_sensitive: true, .. } => setting.sensitive(),
        Marks::REAL_TEXT => RealTexts(setting.texts().into_iter().map(str::to_owned).collect()).mark(setting),
        _ => setting,
    })
}

/// Numbers are spelled as in JSON, so `0123`, `0x1F` and `1_000` are not numbers. Nor is an
/// integer too long to keep its digits.
pub fn infer_number(text: &str) -> Option<Value> {
    let number: Number = text.parse().ok()?;
    let lost_digits = number.is_f64() && !text.contains(['.', 'e', 'E']) && text != "-0";
    (!lost_digits).then(|| Value::number(number))
}
