//! The type of a value, as far as reading a file and comparing need it.

use std::collections::{BTreeMap, BTreeSet};

use super::text::{hint, mention};
use super::{Path, PathStep, Value};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Shape {
    #[default]
    Any,
    /// Any value, in which an empty list or map is not the same as none.
    Exact,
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
    /// Keys that an object can have and a file can't write.
    pub unwritable: BTreeMap<String, Shape>,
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

    /// Guesses the shape from a value, for when the backend can't be asked for its schema.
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
                others: Some(Self::Any),
                ..Fields::default()
            })),
            _ => Self::Any,
        }
    }

    pub fn field(&self, key: &str) -> &Self {
        match self {
            Self::Map(fields) => {
                fields.named.get(key).or_else(|| fields.unwritable.get(key)).or(fields.others.as_ref())
            }
            Self::Exact => Some(self),
            _ => None,
        }
        .unwrap_or(&Self::Any)
    }

    /// Whether the first key of `path` is one that a file may write.
    pub fn accepts(&self, path: &[PathStep]) -> bool {
        match (self, path.first()) {
            (Self::Map(fields), Some(PathStep::Key(key))) => {
                fields.others.is_some() || fields.named.contains_key(&**key)
            }
            _ => true,
        }
    }

    /// Whether this is a map that lists `key` among those that a file may write.
    pub fn names(&self, key: &str) -> bool {
        matches!(self, Self::Map(fields) if fields.named.contains_key(key))
    }

    /// Whether this is a list of maps with named keys. A file may write a list of one as just the map.
    pub fn is_list_of_blocks(&self) -> bool {
        self.item().is_a_block()
    }

    /// Whether this is a map with named keys. A module doesn't say whether a block can be repeated, so it gives a list.
    pub fn is_a_block(&self) -> bool {
        matches!(self, Self::Map(fields) if !fields.named.is_empty() || fields.others.is_none())
    }

    /// The path in the resolved value for a `path` in the file. It adds `[0]` where the file writes a list
    /// of one block as just the block.
    pub fn place_of(&self, path: &[PathStep]) -> Path {
        let (mut shape, mut place) = (self, Vec::new());
        for step in path {
            if matches!(step, PathStep::Key(_)) && shape.is_list_of_blocks() {
                place.push(PathStep::Index(0));
                shape = shape.item();
            }
            place.push(step.clone());
            shape = shape.at(std::slice::from_ref(step));
        }
        place.into_iter().collect()
    }

    /// Whether a value of this shape can have a part at `path`, or else why not.
    pub fn check_path(&self, path: &[PathStep]) -> Result<(), String> {
        let Some((step, rest)) = path.split_first() else { return Ok(()) };
        match (self, step) {
            (Self::Any | Self::Exact, _) => Ok(()),
            (Self::List(item), PathStep::Index(_)) => item.check_path(rest),
            (Self::Set(_), _) => Err("the items of a set have no places; name the whole set".to_owned()),
            (Self::Map(fields), PathStep::Key(key))
                if !self.accepts(path) && !fields.unwritable.contains_key(&**key) =>
            {
                let names = fields.named.keys().chain(fields.unwritable.keys()).map(String::as_str);
                Err(format!("unknown setting {}{}", mention(key), hint(key, names)))
            }
            (Self::Map(_), PathStep::Key(key)) => self.field(key).check_path(rest),
            _ => Err(format!("this path leads into {}, which has no such part", self.expectation())),
        }
    }

    pub fn at(&self, path: &[PathStep]) -> &Self {
        path.iter().fold(self, |shape, step| match step {
            PathStep::Key(key) => shape.field(key),
            PathStep::Index(_) => shape.item(),
        })
    }

    pub fn item(&self) -> &Self {
        match self {
            Self::List(item) | Self::Set(item) => item,
            Self::Exact => self,
            _ => &Self::Any,
        }
    }

    /// What a file has to write for this shape, for messages.
    pub fn expectation(&self) -> &'static str {
        match self {
            Self::Any | Self::Exact => "a value",
            Self::Bool => "true or false",
            Self::Number => "a number",
            Self::Text => "text",
            Self::List(_) | Self::Set(_) => "a list",
            Self::Map(_) => "a map",
        }
    }
}
