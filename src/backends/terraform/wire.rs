//! A provider's types, and values as they travel and are stored.
//!
//! A *wire value* is a `Value` in the form of Terraform's JSON state: every attribute is present,
//! and a value of dynamic type is a map of `type` and `value`. It carries no marks.

use std::collections::BTreeMap;

use rmpv::Value as Pack;
use serde_json::{Value as Json, json};

use super::proto::DynamicValue;
use crate::model::{AttributePath, AttributeStep, TypedKey};
use crate::provisioner::Error;
use crate::value::{Fields, Shape, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Text,
    Number,
    Bool,
    Dynamic,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Object(BTreeMap<String, Type>),
    Tuple(Vec<Type>),
}

pub fn malformed() -> Error {
    Error::Permanent(
        "the provider sent something that doesn't follow the protocol or its own schema".to_owned(),
    )
}

impl Type {
    pub fn parse(json: &[u8]) -> Result<Self, Error> {
        serde_json::from_slice(json).ok().as_ref().and_then(Self::from_json).ok_or_else(malformed)
    }

    fn from_json(json: &Json) -> Option<Self> {
        let inner = || Self::from_json(&json[1]).map(Box::new);
        Some(match json.as_str().or_else(|| json[0].as_str())? {
            "string" => Self::Text,
            "number" => Self::Number,
            "bool" => Self::Bool,
            "dynamic" => Self::Dynamic,
            "list" => Self::List(inner()?),
            "set" => Self::Set(inner()?),
            "map" => Self::Map(inner()?),
            "tuple" => Self::Tuple(json[1].as_array()?.iter().map(Self::from_json).collect::<Option<_>>()?),
            "object" => Self::Object(
                (json[1].as_object()?.iter().map(|(key, it)| Some((key.clone(), Self::from_json(it)?))))
                    .collect::<Option<_>>()?,
            ),
            _ => return None,
        })
    }

    fn field(&self, key: &str) -> &Self {
        match self {
            Self::Map(item) => item,
            Self::Object(fields) => fields.get(key).unwrap_or(&Self::Dynamic),
            _ => &Self::Dynamic,
        }
    }

    fn item(&self, index: usize) -> &Self {
        match self {
            Self::List(item) | Self::Set(item) => item,
            Self::Tuple(items) => items.get(index).unwrap_or(&Self::Dynamic),
            _ => &Self::Dynamic,
        }
    }

    pub fn shape(&self) -> Shape {
        match self {
            Self::Text => Shape::Text,
            Self::Number => Shape::Number,
            Self::Bool => Shape::Bool,
            Self::Dynamic => Shape::Exact,
            Self::Tuple(_) => Shape::List(Box::default()),
            Self::List(item) => Shape::List(Box::new(item.shape())),
            Self::Set(item) => Shape::Set(Box::new(item.shape())),
            Self::Map(item) => Shape::map_of(item.shape()),
            Self::Object(fields) => Shape::Map(Box::new(Fields {
                named: fields.iter().map(|(key, field)| (key.clone(), field.shape())).collect(),
                ..Fields::default()
            })),
        }
    }

    fn each(&self, value: &Value, convert: impl Fn(&Self, &Value) -> Value) -> Value {
        match (self, value) {
            (Self::Object(fields), Value::Map(_)) => {
                Value::map(fields.iter().map(|(key, field)| (key, convert(field, value.field(key)))))
            }
            (_, Value::Map(map)) => {
                Value::map(map.iter().map(|(key, it)| (key, convert(self.field(key), it))))
            }
            (_, Value::List(items)) => {
                Value::List(items.iter().enumerate().map(|(n, it)| convert(self.item(n), it)).collect())
            }
            (_, scalar) => scalar.clone(),
        }
    }

    /// Whether a stored value has exactly this type, so that a provider can be given it as it is.
    pub fn admits(&self, json: &Json) -> bool {
        match (self, json) {
            (_, Json::Null) | (Self::Text, Json::String(_)) | (Self::Number, Json::Number(_)) => true,
            (Self::Bool, Json::Bool(_)) => true,
            (Self::Dynamic, _) => Self::from_json(&json["type"]).is_some_and(|it| it.admits(&json["value"])),
            (Self::Tuple(types), Json::Array(items)) if types.len() != items.len() => false,
            (Self::List(_) | Self::Set(_) | Self::Tuple(_), Json::Array(items)) => {
                items.iter().enumerate().all(|(index, it)| self.item(index).admits(it))
            }
            (Self::Map(item), Json::Object(entries)) => entries.values().all(|it| item.admits(it)),
            (Self::Object(fields), Json::Object(entries)) => {
                fields.len() == entries.len()
                    && entries.iter().all(|(key, it)| fields.get(key).is_some_and(|field| field.admits(it)))
            }
            _ => false,
        }
    }

    /// Where Terraform would mark the `plain` object that was made from `config`.
    pub fn sensitive_paths(&self, config: &Value, plain: &Value) -> Vec<AttributePath> {
        let mut found = Vec::new();
        self.find_marks(config, plain, &AttributePath(Vec::new()), &mut found);
        found
    }

    fn find_marks(
        &self,
        config: &Value,
        plain: &Value,
        path: &AttributePath,
        found: &mut Vec<AttributePath>,
    ) {
        if !config.holds_sensitive() || plain.is_null() {
            return;
        }
        if config.is_sensitive() || matches!(self, Self::Set(_)) {
            return found.push(path.clone());
        }
        for (index, (item, plain)) in config.items().iter().zip(plain.items()).enumerate() {
            self.item(index).find_marks(
                item,
                plain,
                &path.child(AttributeStep::Index(TypedKey::Number(index))),
                found,
            );
        }
        for (key, entry) in config.entries() {
            let step = match self {
                Self::Map(_) => AttributeStep::Index(TypedKey::String(key.clone())),
                _ => AttributeStep::GetAttr(key.clone()),
            };
            self.field(key).find_marks(entry, plain.field(key), &path.child(step), found);
        }
    }

    /// The wire value for a value from a file.
    pub fn wire(&self, value: &Value) -> Value {
        match (self, value.reveal()) {
            (_, open @ (Value::Null | Value::Unknown)) => open.clone(),
            (Self::Dynamic, value) => {
                let type_ = infer(value);
                let inner = Self::from_json(&type_).map(|it| it.wire(value)).unwrap_or_default();
                Value::map([("type", type_.into()), ("value", inner)])
            }
            (Self::Set(_), value) => {
                let mut seen = std::collections::BTreeSet::new();
                let items = value.items().iter().map(|item| self.item(0).wire(item));
                Value::List(
                    items.filter(|it| !it.is_known() || seen.insert(it.reveal_json().to_string())).collect(),
                )
            }
            (_, value) => self.each(value, Self::wire),
        }
    }

    /// A wire value without the types of its dynamic parts.
    pub fn plain(&self, wire: &Value) -> Value {
        match (self, concrete(wire)) {
            (Self::Dynamic, Some(type_)) => type_.plain(wire.field("value")),
            _ => self.each(wire, Self::plain),
        }
    }

    /// A plain value without the attributes that are null or an empty text, which the legacy SDK doesn't
    /// tell apart. In a map or a dynamic value, an empty text is a value.
    pub fn without_blanks(&self, plain: &Value) -> Value {
        match (self, plain) {
            (Self::Dynamic, _) => plain.without_nulls(),
            (_, Value::Map(map)) => {
                let is_blank = |it: &Value| {
                    it.is_null() || matches!(self, Self::Object(_)) && it.reveal_text() == Some("")
                };
                let kept = map.iter().filter(|(_, it)| !is_blank(it));
                Value::map(kept.map(|(key, it)| (key, self.field(key).without_blanks(it))))
            }
            (_, Value::List(_)) => self.each(plain, Self::without_blanks),
            _ => plain.clone(),
        }
    }

    pub fn encode(&self, wire: &Value) -> Option<DynamicValue> {
        let mut msgpack = Vec::new();
        rmpv::encode::write_value(&mut msgpack, &self.pack(wire)).ok()?;
        Some(DynamicValue { msgpack, json: Vec::new() })
    }

    fn pack(&self, wire: &Value) -> Pack {
        match (self, wire.reveal()) {
            (_, Value::Unknown) => Pack::Ext(0, vec![0]),
            (Self::Dynamic, wire) => concrete(wire).map_or(Pack::Nil, |type_| {
                let name = wire.field("type").reveal_json().to_string();
                Pack::Array(vec![Pack::Binary(name.into()), type_.pack(wire.field("value"))])
            }),
            (_, Value::Bool(value)) => Pack::Boolean(*value),
            // Providers count in decimal, where the nearest float to 0.1 is another number.
            (_, Value::Number(number)) => {
                number.as_i64().map_or_else(|| number.to_string().into(), Pack::from)
            }
            (_, Value::Text(text)) => text.as_str().into(),
            (_, Value::List(items)) => {
                items.iter().enumerate().map(|(n, it)| self.item(n).pack(it)).collect()
            }
            (Self::Object(fields), wire @ Value::Map(_)) => Pack::Map(
                fields
                    .iter()
                    .map(|(key, field)| (key.as_str().into(), field.pack(wire.field(key))))
                    .collect(),
            ),
            (_, Value::Map(map)) => Pack::Map(
                map.iter().map(|(key, it)| (key.as_str().into(), self.field(key).pack(it))).collect(),
            ),
            (_, Value::Null | Value::Sensitive(_) | Value::Real(_)) => Pack::Nil,
        }
    }

    pub fn decode(&self, value: Option<&DynamicValue>) -> Result<Value, Error> {
        match value {
            Some(DynamicValue { msgpack, .. }) if !msgpack.is_empty() => {
                rmpv::decode::read_value(&mut &msgpack[..])
                    .ok()
                    .and_then(|pack| self.unpack(pack))
                    .ok_or_else(malformed)
            }
            Some(DynamicValue { json, .. }) if !json.is_empty() => {
                serde_json::from_slice::<Json>(json).map(Value::from).map_err(|_| malformed())
            }
            _ => Ok(Value::Null),
        }
    }

    fn unpack(&self, pack: Pack) -> Option<Value> {
        Some(match (self, pack) {
            (_, Pack::Nil) => Value::Null,
            (_, Pack::Ext(..)) => Value::Unknown,
            (Self::Dynamic, Pack::Array(pair)) => {
                let [type_, value] = <[Pack; 2]>::try_from(pair).ok()?;
                let type_: Json = serde_json::from_slice(type_.as_slice()?).ok()?;
                Value::map([("value", Self::from_json(&type_)?.unpack(value)?), ("type", type_.into())])
            }
            (Self::Bool, Pack::Boolean(value)) => Value::Bool(value),
            (Self::Text, Pack::String(text)) => {
                Value::Text(String::from_utf8_lossy(text.as_bytes()).into_owned())
            }
            (Self::Number, Pack::Integer(n)) => {
                n.as_i64().map_or_else(|| json!(n.as_u64()), |n| json!(n)).into()
            }
            (Self::Number, Pack::String(text)) => exact_number(text.as_str()?),
            (Self::Number, float) => exact_number(&float.as_f64()?.to_string()),
            (Self::List(_) | Self::Set(_) | Self::Tuple(_), Pack::Array(items)) => Value::List(
                items
                    .into_iter()
                    .enumerate()
                    .map(|(n, it)| self.item(n).unpack(it))
                    .collect::<Option<_>>()?,
            ),
            (Self::Map(_) | Self::Object(_), Pack::Map(entries)) => {
                let entry = |(key, value): (Pack, Pack)| {
                    Some((key.as_str()?.to_owned(), self.field(key.as_str()?).unpack(value)?))
                };
                Value::Map(entries.into_iter().map(entry).collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }
}

/// A number with more digits than ours can hold stays text, which providers take for a number too.
fn exact_number(text: &str) -> Value {
    let is_exact =
        text.parse::<u64>().is_ok() || text.parse::<f64>().is_ok_and(|float| float.to_string() == text);
    match text.parse() {
        Ok(number) if is_exact => Value::number(number),
        _ => text.into(),
    }
}

/// The type that a wire value of dynamic type states.
fn concrete(wire: &Value) -> Option<Type> {
    Type::from_json(&wire.entries().get("type")?.reveal_json())
}

/// The type that Terraform gives a literal. What is unknown is nearly always an id or a name, and providers
/// refuse an open type within a value.
fn infer(value: &Value) -> Json {
    match value.reveal() {
        Value::Bool(_) => json!("bool"),
        Value::Number(_) => json!("number"),
        Value::Text(_) | Value::Unknown => json!("string"),
        Value::List(items) => json!(["tuple", items.iter().map(infer).collect::<Json>()]),
        Value::Map(map) => json!(["object", map.iter().map(|(key, it)| (key, infer(it))).collect::<Json>()]),
        _ => json!("dynamic"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::value;

    #[test]
    fn values_survive_the_wire() {
        let type_ = json!(["object", {"any": "dynamic", "big": "number", "part": "number", "ids": ["set", "string"], "none": "bool"}]);
        let type_ = Type::from_json(&type_).unwrap();
        let mut plain = value!({"any": {"type": [1, "a", null]}, "big": "123456789012345678901234567890", "part": 0.1, "none": null});
        plain.set(&["ids".into()], Value::List(vec![value!("a"), Value::Unknown]));
        let wire = type_.wire(&plain);
        assert_eq!(
            wire.field("any").field("type"),
            &value!(["object", {"type": ["tuple", ["number", "string", "dynamic"]]}])
        );
        assert_eq!(type_.decode(type_.encode(&wire).as_ref()).unwrap(), wire);
        assert_eq!(type_.plain(&wire), plain);
    }

    #[test]
    fn a_value_of_another_type_is_malformed() {
        assert!(Type::Bool.decode(Type::Text.encode(&value!("yes")).as_ref()).is_err());
    }
}
