//! The type of a value, as far as reading a file and comparing need it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Step, Value};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Shape {
    #[default]
    Any,
    Bool,
    Number,
    Text,
    List(Box<Shape>),
    /// A list whose order and repeats mean nothing.
    Set(Box<Shape>),
    Map(Box<Fields>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields {
    pub named: BTreeMap<String, Shape>,
    pub required: BTreeSet<String>,
    /// The shape under any other key; none where other keys are refused.
    pub others: Option<Shape>,
}

impl Shape {
    /// A map with these optional keys and no others.
    pub fn object<K: Into<String>>(named: impl IntoIterator<Item = (K, Shape)>) -> Self {
        Self::Map(Box::new(Fields {
            named: named.into_iter().map(|(k, v)| (k.into(), v)).collect(),
            ..Fields::default()
        }))
    }

    pub fn map_of(values: Shape) -> Self {
        Self::Map(Box::new(Fields { others: Some(values), ..Fields::default() }))
    }

    /// The shape that `value` was probably given, for when its schema can't be had.
    pub fn of(value: &Value) -> Self {
        match value.reveal() {
            Value::Bool(_) => Self::Bool,
            Value::Number(_) => Self::Number,
            Value::Text(_) => Self::Text,
            Value::List(items) => {
                let mut shapes = items.iter().map(Self::of);
                let first = shapes.next().filter(|first| shapes.all(|s| s == *first));
                Self::List(Box::new(first.unwrap_or_default()))
            }
            Value::Map(map) => Self::Map(Box::new(Fields {
                named: map.iter().map(|(k, v)| (k.clone(), Self::of(v))).collect(),
                required: BTreeSet::new(),
                others: Some(Self::Any),
            })),
            _ => Self::Any,
        }
    }

    pub fn field(&self, key: &str) -> &Self {
        match self {
            Self::Map(fields) => fields.named.get(key).or(fields.others.as_ref()),
            _ => None,
        }
        .unwrap_or(&Self::Any)
    }

    /// Whether the first key of `path` is one that a file may write.
    pub fn accepts(&self, path: &[Step]) -> bool {
        match (self, path.first()) {
            (Self::Map(fields), Some(Step::Key(key))) => {
                fields.others.is_some() || fields.named.contains_key(key)
            }
            _ => true,
        }
    }

    pub fn at(&self, path: &[Step]) -> &Self {
        path.iter().fold(self, |shape, step| match step {
            Step::Key(key) => shape.field(key),
            Step::Index(_) => shape.item(),
        })
    }

    pub fn item(&self) -> &Self {
        match self {
            Self::List(item) | Self::Set(item) => item,
            _ => &Self::Any,
        }
    }

    /// What a file has to write for this shape, for messages.
    pub fn expectation(&self) -> &'static str {
        match self {
            Self::Any => "a value",
            Self::Bool => "true or false",
            Self::Number => "a number",
            Self::Text => "text",
            Self::List(_) | Self::Set(_) => "a list",
            Self::Map(_) => "a map",
        }
    }
}
