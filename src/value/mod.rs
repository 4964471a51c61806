//! The values of settings and outputs, paths into them, and differences between them.
//!
//! A value may be unknown until an apply, and may be marked as sensitive or as real text. A part of a
//! sensitive value is sensitive too. A value has no `Display`, and its `Debug` hides what is marked.
//! Methods whose names start with `reveal`, and the stored form, give secrets out: nothing that they
//! return may be shown. [`differences`] finds no difference in marks.

mod diff;
mod edit;
mod marks;
mod matching;
mod path;
mod real;
mod redact;
mod reveal;
mod shape;
mod stored;
pub mod text;

use std::collections::BTreeSet;
use std::fmt;
use std::hash::{Hash, Hasher};

use serde_json::{Number, Value as Json};

pub use diff::{Difference, Line, differences, fits, lines};
pub use marks::Marks;
pub use matching::Matching;
pub use path::{Path, PathStep};
pub use real::{Real, RealTexts};
pub use redact::Redactor;
pub(crate) use reveal::holds_secrets;
pub use reveal::{Reveal, Revealed, revealed};
pub use shape::{Fields, Shape};

/// A sorted vector of entries. A fleet keeps hundreds of thousands of small maps, and a tree would take
/// several times the memory.
pub type Map = litemap::LiteMap<String, Value>;

/// A setting or an output. It has no `Display`, and its `Debug` hides what is sensitive or real text.
#[derive(Clone, Default)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    Text(String),
    List(Vec<Value>),
    Map(Map),
    /// Known only after an apply.
    Unknown,
    Sensitive(Box<Value>),
    /// Real text, or a map with real text among its keys. A backend is never given this.
    Real(Box<Real>),
}

impl Value {
    /// Whole numbers are kept as integers, so that `20.0` equals `20`.
    pub fn number(number: Number) -> Self {
        const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        match number.as_f64() {
            Some(float) if float.fract() == 0.0 && float.abs() < LARGEST_EXACT => {
                Self::Number((float as i64).into())
            }
            _ => Self::Number(number),
        }
    }

    pub fn map<K: Into<String>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        let mut entries = entries.into_iter().map(|(k, v)| (k.into(), v)).collect::<Map>().into_tuple_vec();
        entries.shrink_to_fit();
        Self::Map(Map::from_sorted_store_unchecked(entries))
    }

    /// Marks the value as sensitive. Null stays null: there is nothing in it to hide.
    pub fn sensitive(self) -> Self {
        match self {
            Self::Null | Self::Sensitive(_) => self,
            other => Self::Sensitive(Box::new(other)),
        }
    }

    pub fn sensitive_if(self, condition: bool) -> Self {
        if condition { self.sensitive() } else { self }
    }

    pub fn is_sensitive(&self) -> bool {
        matches!(self, Self::Sensitive(_))
    }

    /// The value without its outermost mark, for backends and comparisons. Never show it.
    pub fn reveal(&self) -> &Self {
        match self {
            Self::Sensitive(inner) => inner.reveal(),
            Self::Real(real) => &real.value,
            other => other,
        }
    }

    pub fn reveal_text(&self) -> Option<&str> {
        match self.reveal() {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Plain JSON with every secret in it, and null for what is unknown.
    pub fn reveal_json(&self) -> Json {
        match self {
            Self::Null | Self::Unknown => Json::Null,
            Self::Bool(value) => Json::Bool(*value),
            Self::Number(number) => Json::Number(number.clone()),
            Self::Text(text) => Json::String(text.clone()),
            Self::List(items) => items.iter().map(Self::reveal_json).collect(),
            Self::Map(map) => map.iter().map(|(k, v)| (k, v.reveal_json())).collect(),
            Self::Sensitive(inner) => inner.reveal_json(),
            Self::Real(real) => real.value.reveal_json(),
        }
    }

    /// Text as it is, and anything else as JSON.
    pub fn reveal_as_text(&self) -> String {
        match self.reveal_text() {
            Some(text) => text.to_owned(),
            None => self.reveal_json().to_string(),
        }
    }

    /// The entries of a map, and none for any other value.
    pub fn entries(&self) -> &Map {
        static NONE: Map = Map::new_vec();
        match self.reveal() {
            Self::Map(map) => map,
            _ => &NONE,
        }
    }

    /// The items of a list, and none for any other value.
    pub fn items(&self) -> &[Self] {
        match self.reveal() {
            Self::List(items) => items,
            _ => &[],
        }
    }

    /// The entry of a map, or null.
    pub fn field(&self, key: &str) -> &Self {
        self.entries().get(key).unwrap_or(&Self::Null)
    }

    /// The part at `path`. A part of a sensitive value is sensitive, and of an unknown one unknown.
    pub fn get(&self, path: &[PathStep]) -> Option<Self> {
        let Some((step, rest)) = path.split_first() else {
            return Some(self.clone());
        };
        match (self, step) {
            (Self::Unknown, _) => Some(Self::Unknown),
            (Self::Sensitive(inner), _) => inner.get(path).map(Self::sensitive),
            (Self::Real(real), _) => real.value.get(path),
            (Self::Map(map), PathStep::Key(key)) => map.get(&**key)?.get(rest),
            (Self::List(items), PathStep::Index(index)) => items.get(*index)?.get(rest),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_known(&self) -> bool {
        !self.any(&|part| matches!(part, Self::Unknown))
    }

    pub fn holds_sensitive(&self) -> bool {
        self.any(&Self::is_sensitive)
    }

    fn children(&self) -> impl Iterator<Item = &Self> {
        let (inner, items, entries) = match self {
            Self::Sensitive(inner) => (Some(&**inner), None, None),
            Self::Real(real) => (Some(&real.value), None, None),
            Self::List(items) => (None, Some(items), None),
            Self::Map(map) => (None, None, Some(map.values())),
            _ => (None, None, None),
        };
        let items = items.into_iter().flatten();
        (inner.into_iter().chain(items)).chain(entries.into_iter().flatten())
    }

    fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children().any(|child| child.any(test))
    }

    /// Calls `visit` with the value and everything in it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.children().for_each(|child| child.walk(visit));
    }

    /// Every text and every key in the value.
    pub fn texts(&self) -> BTreeSet<&str> {
        let mut texts = BTreeSet::new();
        self.walk(&mut |part| match part {
            Self::Text(text) => _ = texts.insert(text.as_str()),
            Self::Map(map) => texts.extend(map.keys().map(String::as_str)),
            _ => {}
        });
        texts
    }

    /// Roughly the bytes that the value takes.
    pub fn weight(&self) -> usize {
        let own = match self {
            Self::Text(text) => text.len(),
            Self::Map(map) => map.keys().map(String::len).sum(),
            _ => 0,
        };
        size_of::<Self>() + own + self.children().map(Self::weight).sum::<usize>()
    }

    pub fn depth(&self) -> usize {
        let deepest = self.children().map(Self::depth).max().unwrap_or(0);
        deepest + usize::from(matches!(self, Self::List(_) | Self::Map(_)))
    }

    /// What sort of value this is, for messages that must not quote it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::Text(_) => "text",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
            Self::Unknown => "unknown",
            Self::Sensitive(inner) => inner.kind(),
            Self::Real(real) => real.value.kind(),
        }
    }
}

/// Marks for real text make no difference. Marks for what is sensitive do.
impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self.under_real_mark(), other.under_real_mark()) {
            (Self::Null, Self::Null) | (Self::Unknown, Self::Unknown) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Number(a), Self::Number(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            (Self::Sensitive(a), Self::Sensitive(b)) => a == b,
            _ => false,
        }
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let value = self.under_real_mark();
        std::mem::discriminant(value).hash(state);
        match value {
            Self::Null | Self::Unknown | Self::Real(_) => {}
            Self::Bool(value) => value.hash(state),
            Self::Number(number) => number.hash(state),
            Self::Text(text) => text.hash(state),
            Self::List(items) => items.hash(state),
            Self::Map(map) => map.hash(state),
            Self::Sensitive(inner) => inner.hash(state),
        }
    }
}

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(value) => Self::Bool(value),
            Json::Number(number) => Self::number(number),
            Json::String(text) => Self::Text(text),
            Json::Array(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Json::Object(map) => Self::map(map.into_iter().map(|(k, v)| (k, v.into()))),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Number(number.into())
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "{text:?}"),
            Self::List(items) => f.debug_list().entries(items).finish(),
            Self::Map(map) => f.debug_map().entries(map).finish(),
            Self::Unknown => f.write_str("(unknown)"),
            Self::Sensitive(_) => f.write_str("(sensitive)"),
            Self::Real(_) => f.write_str("(real text)"),
        }
    }
}

/// A value from a JSON literal.
#[cfg(test)]
macro_rules! value {
    ($($json:tt)+) => { $crate::value::Value::from(serde_json::json!($($json)+)) };
}
#[cfg(test)]
pub(crate) use value;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_part_of_a_sensitive_value_is_sensitive_and_debug_hides_it() {
        let login = Value::map([("login", value!({"password": "hunter2"}).sensitive())]);
        let path: Path = "login.password".parse().unwrap();
        assert_eq!(login.get(&path), Some(value!("hunter2").sensitive()));
        assert_eq!(format!("{login:?}"), r#"{"login": (sensitive)}"#);
    }

    #[test]
    fn whole_numbers_have_one_spelling() {
        assert_eq!(value!(20.0), value!(20));
        assert_ne!(value!(9007199254740993u64), value!(9007199254740992u64));
    }
}
