//! Reasoning about unknown values. `"a-${id}" != ""` is true, whatever the id will be.

use std::sync::Arc;

use unicode_segmentation::UnicodeSegmentation;

use super::data::{Bounds, Data, Entries, Unknown, Value, normal};
use super::number::Number;
use super::types::Type;

const LONGEST_PREFIX: usize = 128;

impl Value {
    /// An unknown value that is not null.
    pub fn some(ty: Type) -> Self {
        Self::unknown(ty).not_null()
    }

    /// An unknown text that starts so.
    pub fn starting_with(start: &str) -> Self {
        let start = normal(&start[..start.floor_char_boundary(LONGEST_PREFIX)]);
        // What follows could be an accent, and so change a last letter.
        let is_final = |last: &str| last.len() == 1 && "-_:;/\\,.(){}[]|?!~ \t@#$%^&*+\"'".contains(last);
        let end = match start.grapheme_indices(true).next_back() {
            Some((place, last)) if !is_final(last) => place,
            _ => start.len(),
        };
        Self::some(Type::Text).bounded(Bounds::Prefix(start[..end].to_owned()))
    }

    pub fn not_null(self) -> Self {
        self.refined(|unknown| unknown.is_not_null = true)
    }

    pub fn not_null_if(self, condition: bool) -> Self {
        if condition { self.not_null() } else { self }
    }

    pub fn bounded(self, bounds: Bounds) -> Self {
        self.refined(|unknown| unknown.bounds = bounds)
    }

    /// If only one value is left that it can be, it becomes that.
    fn refined(self, refine: impl FnOnce(&mut Unknown)) -> Self {
        let mut unknown = match &self.data {
            Data::Unknown(unknown) if unknown.ty != Type::Any => Unknown::clone(unknown),
            _ => return self,
        };
        refine(&mut unknown);
        let value = match (&unknown.bounds, &unknown.ty) {
            _ if !unknown.is_not_null => Self::of(Data::Unknown(Arc::new(unknown))),
            (Bounds::Range(least, most), _) if least.equals(most) => least.clone().into(),
            (Bounds::Length(0, 0), Type::Map(_)) => Self::with_entries(unknown.ty, Entries::new()),
            (&Bounds::Length(fewest, most), ty @ (Type::List(element) | Type::Set(element)))
                if fewest == most && (most <= 1 || ty.is_ordered()) =>
            {
                Self::with_items(ty.clone(), vec![Self::unknown(Type::clone(element)); most])
            }
            _ => Self::of(Data::Unknown(Arc::new(unknown))),
        };
        value.marked(self.marks)
    }

    pub fn cannot_be_null(&self) -> bool {
        match &self.data {
            Data::Unknown(unknown) => unknown.is_not_null,
            _ => !self.is_null(),
        }
    }

    fn bounds(&self) -> &Bounds {
        if let Data::Unknown(unknown) = &self.data { &unknown.bounds } else { &Bounds::None }
    }

    /// How a text is sure to start.
    pub fn prefix(&self) -> &str {
        if let Bounds::Prefix(prefix) = self.bounds() { prefix } else { self.text() }
    }

    /// The least and the most that a number can be.
    pub fn range(&self) -> (Number, Number) {
        match (self.as_number(), self.bounds()) {
            (Some(number), _) => (number.clone(), number.clone()),
            (_, Bounds::Range(least, most)) => (least.clone(), most.clone()),
            _ => (Number::infinity(true), Number::infinity(false)),
        }
    }

    /// The fewest and the most elements that a collection can have.
    pub fn length_range(&self) -> (usize, usize) {
        let stored = self.items().len() + self.entries().len();
        let ty = self.ty();
        match (ty.fixed_length(), self.bounds()) {
            (Some(length), _) => (length, length),
            (_, Bounds::Length(fewest, most)) => (*fewest, *most),
            _ if self.is_unknown() || self.is_null() => (0, usize::MAX),
            // Unknown elements of a set may turn out to be equal.
            _ if matches!(ty, Type::Set(_)) && !self.is_wholly_known() => (1, stored),
            _ => (stored, stored),
        }
    }

    pub fn known_length(&self) -> Option<usize> {
        let (fewest, most) = self.length_range();
        Some(most).filter(|_| fewest == most)
    }

    /// An unknown number between these two.
    pub fn count_between(fewest: usize, most: usize) -> Self {
        let most = if most == usize::MAX { Number::infinity(false) } else { most.into() };
        Self::some(Type::Number).bounded(Bounds::Range(fewest.into(), most))
    }

    /// Whether this unknown value can't turn out to be the known one.
    pub(super) fn rules_out(&self, known: &Self) -> bool {
        match (self.bounds(), &known.data) {
            (_, Data::Null(_)) => self.cannot_be_null(),
            _ if !known.ty().fits(&self.ty()) => true,
            (Bounds::Prefix(prefix), Data::Text(text)) => !text.starts_with(prefix),
            (Bounds::Range(least, most), Data::Number(number)) => {
                number.compare(least).is_lt() || number.compare(most).is_gt()
            }
            (&Bounds::Length(fewest, most), _) => {
                let (at_least, at_most) = known.length_range();
                at_most < fewest || at_least > most
            }
            _ => false,
        }
    }

    /// An unknown value of this type that is one of the two.
    pub fn either(ty: Type, a: &Self, b: &Self) -> Self {
        if a.is_null() && b.is_null() {
            return Self::null(ty);
        }
        let bounds = match a.ty() {
            own if own != b.ty() || a.is_null() || b.is_null() => Bounds::None,
            Type::Number => {
                let ((a_least, a_most), (b_least, b_most)) = (a.range(), b.range());
                let least = std::cmp::min_by(a_least, b_least, Number::compare);
                Bounds::Range(least, std::cmp::max_by(a_most, b_most, Number::compare))
            }
            Type::List(_) | Type::Set(_) | Type::Map(_) => {
                let ((a_fewest, a_most), (b_fewest, b_most)) = (a.length_range(), b.length_range());
                Bounds::Length(a_fewest.min(b_fewest), a_most.max(b_most))
            }
            _ => Bounds::None,
        };
        Self::unknown(ty).bounded(bounds).not_null_if(a.cannot_be_null() && b.cannot_be_null())
    }
}
