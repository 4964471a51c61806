//! Serializing what may hold a secret.
//!
//! A value has no `Serialize`, and nor has any type that can hold a secret. So none of them can get into a
//! status, a message or a reply by accident: that doesn't compile. They have `Reveal`, and each place that
//! writes secrets out says `Revealed`: the record's log, digests, and a backend's own state.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Serialize, Serializer};

pub trait Reveal {
    fn reveal_to<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
}

/// Serializes with every secret in plain text.
pub struct Revealed<'a, T>(pub &'a T);

impl<T: Reveal> Serialize for Revealed<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.reveal_to(serializer)
    }
}

/// For `serialize_with`.
pub fn revealed<T: Reveal, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
    value.reveal_to(serializer)
}

/// For a type with `#[serde(remote = "Self")]`, whose derived code is then no `Serialize`.
macro_rules! holds_secrets {
    ($($name:ty),+) => {$(
        impl $crate::value::Reveal for $name {
            fn reveal_to<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Self::serialize(self, serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::deserialize(deserializer)
            }
        }
    )+};
}
pub(crate) use holds_secrets;

impl<T: Reveal> Reveal for &T {
    fn reveal_to<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        T::reveal_to(self, serializer)
    }
}

impl<T: Reveal> Reveal for Box<T> {
    fn reveal_to<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        T::reveal_to(self, serializer)
    }
}

impl<T: Reveal> Reveal for Arc<T> {
    fn reveal_to<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        T::reveal_to(self, serializer)
    }
}

impl<T: Reveal> Reveal for Option<T> {
    fn reveal_to<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.as_ref().map(Revealed).serialize(serializer)
    }
}

impl<T: Reveal> Reveal for Vec<T> {
    fn reveal_to<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(Revealed))
    }
}

impl<K: Serialize, T: Reveal> Reveal for BTreeMap<K, T> {
    fn reveal_to<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(key, value)| (key, Revealed(value))))
    }
}

impl<K: Serialize, T: Reveal> Reveal for (K, T) {
    fn reveal_to<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.0, Revealed(&self.1)).serialize(serializer)
    }
}
