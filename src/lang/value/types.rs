//! The types of the language.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// A key, a variable or a text. It is shared, since loops repeat them.
pub type Name = Arc<str>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Type {
    /// In a constraint: any type will do. In a value, which is then null or unknown: it has none yet.
    Any,
    Bool,
    Number,
    Text,
    List(Arc<Type>),
    Set(Arc<Type>),
    Map(Arc<Type>),
    Tuple(Arc<[Type]>),
    Object(Arc<BTreeMap<Name, Type>>),
}

impl Type {
    pub fn list(self) -> Self {
        Self::List(self.into())
    }

    pub fn set(self) -> Self {
        Self::Set(self.into())
    }

    pub fn map(self) -> Self {
        Self::Map(self.into())
    }

    pub fn tuple(items: impl IntoIterator<Item = Self>) -> Self {
        Self::Tuple(items.into_iter().collect())
    }

    pub fn object(fields: impl IntoIterator<Item = (Name, Self)>) -> Self {
        Self::Object(Arc::new(fields.into_iter().collect()))
    }

    /// The type of all elements of a list, a set or a map.
    pub fn element(&self) -> Option<&Self> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => Some(element),
            _ => None,
        }
    }

    /// A collection of the same kind with other elements.
    pub fn with_element(&self, element: Self) -> Self {
        match self {
            Self::Set(_) => element.set(),
            Self::Map(_) | Self::Object(_) => element.map(),
            _ => element.list(),
        }
    }

    /// The types directly within it.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let (items, fields) = match self {
            Self::Tuple(items) => (Some(items.iter()), None),
            Self::Object(fields) => (None, Some(fields.values())),
            _ => (None, None),
        };
        self.element().into_iter().chain(items.into_iter().flatten()).chain(fields.into_iter().flatten())
    }

    /// The length of a tuple or an object.
    pub fn fixed_length(&self) -> Option<usize> {
        match self {
            Self::Tuple(items) => Some(items.len()),
            Self::Object(fields) => Some(fields.len()),
            _ => None,
        }
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::Text)
    }

    pub fn is_sequence(&self) -> bool {
        matches!(self, Self::List(_) | Self::Set(_) | Self::Tuple(_))
    }

    /// Whether its items have places, as those of a set don't.
    pub fn is_ordered(&self) -> bool {
        matches!(self, Self::List(_) | Self::Tuple(_))
    }

    pub fn is_mapping(&self) -> bool {
        matches!(self, Self::Map(_) | Self::Object(_))
    }

    pub fn is_open(&self) -> bool {
        *self == Self::Any || self.parts().any(Self::is_open)
    }

    /// Whether it is `pattern`, wherever that is not `Any`.
    pub fn fits(&self, pattern: &Self) -> bool {
        *pattern == Self::Any
            || self.has_layout_of(pattern) && self.parts().zip(pattern.parts()).all(|(a, b)| a.fits(b))
    }

    /// Whether both are of one kind, with the same length or keys.
    pub fn has_layout_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Object(a), Self::Object(b)) => a.keys().eq(b.keys()),
            _ => self.has_kind_of(other) && self.fixed_length() == other.fixed_length(),
        }
    }

    pub fn has_kind_of(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }

    /// How many types it is made of, and how deep they nest.
    pub(super) fn extent(&self) -> (usize, usize) {
        let add = |(count, depth): (usize, usize), (more, below): (usize, usize)| {
            (count + more, depth.max(below + 1))
        };
        self.parts().map(Self::extent).fold((1, 0), add)
    }

    /// For messages. It names no key, since those may come from a secret.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Any => "a value",
            Self::Bool => "a boolean",
            Self::Number => "a number",
            Self::Text => "text",
            Self::List(_) | Self::Tuple(_) => "a list",
            Self::Set(_) => "a set",
            Self::Map(_) | Self::Object(_) => "a map",
        }
    }
}
