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

/// The type of a provider's attribute. None if it is too large to store beside each reference to it.
pub fn type_of(shape: &Shape) -> Option<Type> {
    fn within(shape: &Shape, room: &mut usize) -> Option<Type> {
        *room = room.checked_sub(1)?;
        Some(match shape {
            Shape::Any | Shape::Exact => Type::Any,
            Shape::Bool => Type::Bool,
            Shape::Number => Type::Number,
            Shape::Text => Type::Text,
            Shape::List(item) => within(item, room)?.list(),
            Shape::Set(item) => within(item, room)?.set(),
            Shape::Map(fields) => match &fields.others {
                Some(others) => within(others, room)?.map(),
                None => {
                    let named =
                        fields.named.iter().map(|(key, it)| Some((key.as_str().into(), within(it, room)?)));
                    Type::object(named.collect::<Option<Vec<_>>>()?)
                }
            },
        })
    }
    within(shape, &mut 1000)
}

/// A provider's value with the type that its schema gives it, and the null attributes that settings leave out.
pub fn conformed(value: lang::Value, ty: &Type) -> lang::Value {
    let part = |part: &lang::Value, ty: &Type| conformed(part.clone(), ty);
    let filled = match (&value.data, ty) {
        (Data::Entries(_), Type::Object(types)) => {
            let attribute = |(name, ty): (&lang::Name, &Type)| {
                (
                    name.clone(),
                    value
                        .entries()
                        .get(name)
                        .map_or_else(|| lang::Value::null(ty.clone()), |it| part(it, ty)),
                )
            };
            return lang::Value::object(types.iter().map(attribute).collect()).marked(value.marks);
        }
        (Data::Entries(_), Type::Map(element)) => lang::Value::object(
            value.entries().iter().map(|(key, it)| (key.clone(), part(it, element))).collect(),
        ),
        (Data::Items(_), Type::List(element) | Type::Set(element)) => {
            lang::Value::tuple(value.items().iter().map(|it| part(it, element)).collect())
        }
        _ => value.clone(),
    };
    // The parts of a dynamic value keep their own types.
    let converted = if ty.is_open() { None } else { filled.convert(ty).ok() };
    converted.unwrap_or(filled).marked(value.marks)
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
