//! A constant as the record keeps it, with its exact type. It is known and has no marks.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::data::{Data, Value};
use super::number::Number;
use super::types::{Name, Type};
use crate::lang::failure::Outcome;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Stored {
    Null(Type),
    Bool(bool),
    /// The digits and the precision.
    Number(String, u32),
    Text(Name),
    /// A tuple or an object has no type of its own.
    Items(Option<Type>, Vec<Stored>),
    Entries(Option<Type>, BTreeMap<Name, Stored>),
}

impl Stored {
    fn of(value: &Value) -> Option<Self> {
        let ty = Some(value.ty()).filter(|ty| ty.element().is_some());
        Some(match &value.data {
            _ if !value.is_plain() => return None,
            Data::Unknown(_) => return None,
            Data::Null(ty) => Self::Null(ty.clone()),
            Data::Bool(value) => Self::Bool(*value),
            Data::Number(number) => Self::Number(number.to_string(), number.precision()),
            Data::Text(text) => Self::Text(text.clone()),
            Data::Items(_) => Self::Items(ty, value.items().iter().map(Self::of).collect::<Option<_>>()?),
            Data::Entries(_) => {
                let entries = value.entries().iter().map(|(key, it)| Some((key.clone(), Self::of(it)?)));
                Self::Entries(ty, entries.collect::<Option<_>>()?)
            }
        })
    }

    fn value(self) -> Outcome<Value> {
        Ok(match self {
            Self::Null(ty) => Value::null(ty),
            Self::Bool(value) => value.into(),
            Self::Number(digits, precision) => Number::parse_with(&digits, precision)?.into(),
            Self::Text(text) => text.into(),
            Self::Items(ty, items) => {
                let items = items.into_iter().map(Self::value).collect::<Outcome<_>>()?;
                if let Some(ty) = ty { Value::with_items(ty, items) } else { Value::tuple(items) }
            }
            Self::Entries(ty, entries) => {
                let entries =
                    entries.into_iter().map(|(key, it)| Ok((key, it.value()?))).collect::<Outcome<_>>()?;
                if let Some(ty) = ty { Value::with_entries(ty, entries) } else { Value::object(entries) }
            }
        })
    }
}

pub fn serialize<S: Serializer>(value: &Value, serializer: S) -> Result<S::Ok, S::Error> {
    Stored::of(value)
        .ok_or_else(|| ser::Error::custom("a constant is marked or unknown"))?
        .serialize(serializer)
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    Stored::deserialize(deserializer)?.value().map_err(|failure| de::Error::custom(failure.words(false)))
}
