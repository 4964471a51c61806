//! A value of the language. Copies share their parts, and all that is asked often is worked out once.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{BitOr, BitOrAssign};
use std::sync::Arc;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::number::Number;
use super::types::{Name, Type};

/// What each value weighs besides its text.
pub const OWN_WEIGHT: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Marks {
    pub is_sensitive: bool,
    pub is_real_text: bool,
}

impl Marks {
    pub const NONE: Self = Self { is_sensitive: false, is_real_text: false };
    pub const SENSITIVE: Self = Self { is_sensitive: true, is_real_text: false };
    pub const REAL_TEXT: Self = Self { is_sensitive: false, is_real_text: true };
}

impl BitOr for Marks {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            is_sensitive: self.is_sensitive || other.is_sensitive,
            is_real_text: self.is_real_text || other.is_real_text,
        }
    }
}

impl BitOrAssign for Marks {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

/// `==` is true of values that are the same in every way. The language's own operator is `equals`.
#[derive(Clone, PartialEq)]
pub struct Value {
    pub data: Data,
    /// Its own. Its parts may have others.
    pub marks: Marks,
}

#[derive(Clone, PartialEq)]
pub enum Data {
    Null(Type),
    Unknown(Arc<Unknown>),
    Bool(bool),
    Number(Number),
    Text(Name),
    /// A list, a set or a tuple.
    Items(Arc<Collection<Vec<Value>>>),
    /// A map or an object.
    Entries(Arc<Collection<Entries>>),
}

pub type Entries = BTreeMap<Name, Value>;

/// What is already sure of a value that is known only after an apply.
#[derive(Clone, PartialEq)]
pub struct Unknown {
    pub ty: Type,
    pub is_not_null: bool,
    pub bounds: Bounds,
}

#[derive(Clone, PartialEq)]
pub enum Bounds {
    None,
    /// How a text starts.
    Prefix(String),
    /// The least and the most that a number is.
    Range(Number, Number),
    /// The fewest and the most elements.
    Length(usize, usize),
}

#[derive(PartialEq)]
pub struct Collection<T> {
    ty: Type,
    parts: T,
    facts: Facts,
}

/// Of a value with all its parts.
#[derive(Clone, Copy, PartialEq)]
pub struct Facts {
    /// Roughly the bytes that it takes with nothing shared.
    pub weight: usize,
    pub depth: usize,
    pub marks: Marks,
    pub is_known: bool,
    /// No unknown part lacks a type.
    pub is_typed: bool,
}

impl Facts {
    const LEAF: Self =
        Self { weight: OWN_WEIGHT, depth: 0, marks: Marks::NONE, is_known: true, is_typed: true };

    /// A type counts where no parts stand for it, since types can multiply as values do.
    fn of_type(ty: &Type) -> Self {
        let (count, depth) = ty.extent();
        Self { weight: count * OWN_WEIGHT, depth, ..Self::LEAF }
    }

    fn of_parts<'a>(ty: &Type, parts: impl ExactSizeIterator<Item = &'a Value>, keys: usize) -> Self {
        if parts.len() == 0 {
            return Self::of_type(ty);
        }
        parts.map(Value::facts).fold(Self { weight: OWN_WEIGHT + keys, ..Self::LEAF }, |all, part| Self {
            weight: all.weight.saturating_add(part.weight),
            depth: all.depth.max(part.depth + 1),
            marks: all.marks | part.marks,
            is_known: all.is_known && part.is_known,
            is_typed: all.is_typed && part.is_typed,
        })
    }
}

/// Texts and keys are in Unicode's composed form, so that two which look the same are equal.
pub fn normal(text: &str) -> Name {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect::<String>().into() }
}

impl Value {
    pub const NULL: Self = Self::of(Data::Null(Type::Any));

    pub const fn of(data: Data) -> Self {
        Self { data, marks: Marks::NONE }
    }

    pub fn null(ty: Type) -> Self {
        Self::of(Data::Null(ty))
    }

    pub fn unknown(ty: Type) -> Self {
        Self::of(Data::Unknown(Arc::new(Unknown { ty, is_not_null: false, bounds: Bounds::None })))
    }

    /// Not even its type is known.
    pub fn anything() -> Self {
        Self::unknown(Type::Any)
    }

    /// The items have to fit the type already, and those of a set have to be in order.
    pub(super) fn with_items(ty: Type, parts: Vec<Self>) -> Self {
        let facts = Facts::of_parts(&ty, parts.iter(), 0);
        Self::of(Data::Items(Arc::new(Collection { ty, parts, facts })))
    }

    pub(super) fn with_entries(ty: Type, parts: Entries) -> Self {
        let facts = Facts::of_parts(&ty, parts.values(), parts.keys().map(|key| key.len()).sum());
        Self::of(Data::Entries(Arc::new(Collection { ty, parts, facts })))
    }

    pub fn tuple(items: Vec<Self>) -> Self {
        Self::with_items(Type::tuple(items.iter().map(Self::ty)), items)
    }

    pub fn object(entries: Entries) -> Self {
        Self::with_entries(Type::object(entries.iter().map(|(key, it)| (key.clone(), it.ty()))), entries)
    }

    pub fn list(element: Type, items: Vec<Self>) -> Self {
        Self::with_items(element.list(), items)
    }

    pub fn map(element: Type, entries: Entries) -> Self {
        Self::with_entries(element.map(), entries)
    }

    pub fn texts<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Self {
        Self::list(Type::Text, texts.into_iter().map(|text| text.as_ref().into()).collect())
    }

    pub fn ty(&self) -> Type {
        match &self.data {
            Data::Null(ty) => ty.clone(),
            Data::Unknown(unknown) => unknown.ty.clone(),
            Data::Bool(_) => Type::Bool,
            Data::Number(_) => Type::Number,
            Data::Text(_) => Type::Text,
            Data::Items(it) => it.ty.clone(),
            Data::Entries(it) => it.ty.clone(),
        }
    }

    pub fn facts(&self) -> Facts {
        let facts = match &self.data {
            Data::Null(ty) => Facts::of_type(ty),
            Data::Unknown(it) => {
                Facts { is_known: false, is_typed: !it.ty.is_open(), ..Facts::of_type(&it.ty) }
            }
            Data::Bool(_) | Data::Number(_) => Facts::LEAF,
            Data::Text(text) => Facts { weight: OWN_WEIGHT + text.len(), ..Facts::LEAF },
            Data::Items(it) => it.facts,
            Data::Entries(it) => it.facts,
        };
        Facts { marks: facts.marks | self.marks, ..facts }
    }

    pub fn weight(&self) -> usize {
        self.facts().weight
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null(_))
    }

    /// Of the value itself: a list with an unknown item is not unknown.
    pub fn is_unknown(&self) -> bool {
        matches!(self.data, Data::Unknown(_))
    }

    pub fn is_wholly_known(&self) -> bool {
        self.facts().is_known
    }

    /// Whether it is known and has no mark, in all its parts.
    pub fn is_plain(&self) -> bool {
        let facts = self.facts();
        facts.is_known && facts.marks == Marks::NONE
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Data::Bool(value) = self.data { Some(value) } else { None }
    }

    pub fn as_number(&self) -> Option<&Number> {
        if let Data::Number(number) = &self.data { Some(number) } else { None }
    }

    pub fn as_text(&self) -> Option<&Name> {
        if let Data::Text(text) = &self.data { Some(text) } else { None }
    }

    /// Empty for any other value.
    pub fn text(&self) -> &str {
        self.as_text().map_or("", AsRef::as_ref)
    }

    /// None for any other value.
    pub fn items(&self) -> &[Self] {
        if let Data::Items(it) = &self.data { &it.parts } else { &[] }
    }

    /// None for any other value.
    pub fn entries(&self) -> &Entries {
        if let Data::Entries(it) = &self.data { &it.parts } else { const { &Entries::new() } }
    }

    /// The items, or the values of the entries.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        self.items().iter().chain(self.entries().values())
    }

    /// Each part with its key: its place in a list, or itself in a set.
    pub fn pairs(&self) -> impl Iterator<Item = (Self, &Self)> {
        let is_set = matches!(self.ty(), Type::Set(_));
        let items = self.items().iter().enumerate();
        let items = items.map(move |(place, item)| (if is_set { item.clone() } else { place.into() }, item));
        items.chain(self.entries().iter().map(|(key, value)| (key.clone().into(), value)))
    }

    pub fn marked(self, marks: Marks) -> Self {
        Self { marks: self.marks | marks, ..self }
    }

    /// Without its own marks.
    pub fn bare(&self) -> Self {
        Self::of(self.data.clone())
    }

    /// Without any mark, in any part.
    pub fn unmarked(&self) -> Self {
        match &self.data {
            Data::Items(it) if it.facts.marks != Marks::NONE => {
                Self::with_items(it.ty.clone(), it.parts.iter().map(Self::unmarked).collect())
            }
            Data::Entries(it) if it.facts.marks != Marks::NONE => {
                let entries = it.parts.iter().map(|(key, value)| (key.clone(), value.unmarked()));
                Self::with_entries(it.ty.clone(), entries.collect())
            }
            _ => self.bare(),
        }
    }

    /// What sort of value this is, for messages.
    pub fn noun(&self) -> &'static str {
        if self.is_null() { "null" } else { self.ty().noun() }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::of(Data::Bool(value))
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self::of(Data::Number(number))
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Number::from(count).into()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        normal(text).into()
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Name> for Value {
    fn from(text: Name) -> Self {
        Self::of(Data::Text(text))
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.data {
            _ if self.marks.is_sensitive => f.write_str("(sensitive)"),
            _ if self.marks.is_real_text => f.write_str("(real text)"),
            Data::Null(_) => f.write_str("null"),
            Data::Unknown(_) => f.write_str("(unknown)"),
            Data::Bool(value) => write!(f, "{value}"),
            Data::Number(number) => write!(f, "{number}"),
            Data::Text(text) => write!(f, "{text:?}"),
            Data::Items(it) => f.debug_list().entries(&it.parts).finish(),
            Data::Entries(it) => f.debug_map().entries(&it.parts).finish(),
        }
    }
}
