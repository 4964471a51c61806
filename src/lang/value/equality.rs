//! When two values are equal, and the order of a set.

use std::cmp::Ordering;
use std::fmt::Write;

use super::data::{Data, Marks, Value};
use super::types::Type;

impl Value {
    /// The operator `==`, which ignores marks. None if that is known only after an apply.
    pub fn equals(&self, other: &Self) -> Option<bool> {
        let (a, b) = (self.ty(), other.ty());
        match (&self.data, &other.data) {
            (Data::Unknown(_), Data::Unknown(_)) => None,
            (Data::Unknown(_), _) => Some(false).filter(|_| self.rules_out(other)),
            (_, Data::Unknown(_)) => other.equals(self),
            (Data::Null(_), _) | (_, Data::Null(_)) => Some(self.is_null() && other.is_null()),
            _ if !self.facts().is_typed || !other.facts().is_typed => {
                Some(false).filter(|_| !a.fits(&b) && !b.fits(&a))
            }
            _ if a != b => Some(false),
            (Data::Number(a), Data::Number(b)) => Some(a.equals(b)),
            (Data::Bool(_) | Data::Text(_), _) => Some(self.data == other.data),
            _ if matches!(a, Type::Set(_)) && !(self.is_wholly_known() && other.is_wholly_known()) => None,
            _ if self.items().len() != other.items().len() => Some(false),
            _ if !self.entries().keys().eq(other.entries().keys()) => Some(false),
            _ => {
                let mut results = self.parts().zip(other.parts()).map(|(a, b)| a.equals(b));
                results.find(|result| *result != Some(true)).unwrap_or(Some(true))
            }
        }
    }

    /// The marks of the elements go to the set, since its order and length tell of them.
    pub fn set(element: Type, items: Vec<Self>) -> Self {
        let marks = items.iter().fold(Marks::NONE, |marks, item| marks | item.facts().marks);
        let mut keyed: Vec<_> = items.iter().map(|item| (item.sort_key(), item.unmarked())).collect();
        keyed.sort_by(|(a_key, a), (b_key, b)| match (&a.data, &b.data) {
            (Data::Number(a), Data::Number(b)) => a.compare(b),
            (Data::Text(a), Data::Text(b)) => a.cmp(b),
            _ => rank(a, b).then_with(|| a_key.cmp(b_key)),
        });
        keyed.dedup_by(|(_, a), (_, b)| a.equals(b) == Some(true));
        Self::with_items(element.set(), keyed.into_iter().map(|(_, item)| item).collect()).marked(marks)
    }

    /// Two known values of one type are equal if these are.
    pub fn identity(&self) -> String {
        let mut identity = String::new();
        self.outline(&mut identity, None);
        identity
    }

    /// Sets of lists and maps are in the order of these texts, which is OpenTofu's.
    fn sort_key(&self) -> (String, String) {
        let mut key = String::new();
        if !matches!(self.data, Data::Number(_) | Data::Text(_)) {
            self.outline(&mut key, Some(10));
            return (key, self.identity());
        }
        (key, String::new())
    }

    fn outline(&self, out: &mut String, digits: Option<usize>) {
        let (open, close) = match (&self.data, self.ty()) {
            (Data::Null(_), _) => return out.push('~'),
            (Data::Unknown(_), _) => return out.push('?'),
            (Data::Bool(value), _) => return out.push(if *value { 'T' } else { 'F' }),
            (Data::Number(number), _) if number.is_zero() => return out.push('0'),
            (Data::Number(number), _) => return out.push_str(&number.general(digits)),
            (Data::Text(text), _) => return out.push_str(&format!("{text:?}")),
            (_, Type::Map(_)) => ('{', '}'),
            (_, Type::List(_) | Type::Set(_)) => ('[', ']'),
            _ => ('<', '>'),
        };
        out.push(open);
        for (key, part) in self.pairs() {
            if open == '{' {
                _ = write!(out, "{:?}:", key.text());
            }
            part.outline(out, digits);
            out.push(';');
        }
        out.push(close);
    }
}

/// What is known comes first, then what is unknown, then null.
fn rank(a: &Value, b: &Value) -> Ordering {
    (a.is_null(), a.is_unknown()).cmp(&(b.is_null(), b.is_unknown()))
}
