//! Names and ids.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::{ambient, digest};
use crate::value::text::{is_name, mention};

pub(super) const LONGEST_NAME: usize = 128;

macro_rules! name {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(Arc<str>);

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}
pub(super) use name;

name!(
    /// `category/type`.
    TypeName
);
name!(
    /// Names one incarnation of a resource: a replacement gets a new one.
    Key
);
name!(PlanId);
name!(
    /// Stands for the plan that a Preview has shown.
    PreviewId
);
name!(ApplyId);

#[derive(Debug, thiserror::Error)]
pub enum InvalidName {
    #[error("{} is not a resource id: use up to {LONGEST_NAME} of a-z, A-Z, 0-9, - and _", mention(.0))]
    Resource(String),
    #[error(r#"{} is not an instance's id: write name["key"]"#, mention(.0))]
    Instance(String),
    #[error("{} is not a type: write category/type, such as managed-resource/postgres", mention(.0))]
    Type(String),
    #[error("{} is not a plan id", mention(.0))]
    Plan(String),
}

pub(super) fn is_short_name(text: &str) -> bool {
    text.len() <= LONGEST_NAME && is_name(text)
}

impl FromStr for TypeName {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let parts = text.split_once('/');
        let valid = parts.is_some_and(|(a, b)| is_short_name(a) && is_short_name(b));
        (valid.then(|| Self(text.into()))).ok_or_else(|| InvalidName::Type(text.into()))
    }
}

impl TypeName {
    /// The category of all types in a module, whatever their Provisioner's is.
    pub const OF_MODULES: &str = "terraform";

    pub fn category(&self) -> &str {
        self.split_once('/').map_or(self, |(category, _)| category)
    }

    /// The type as its backend calls it.
    pub fn name(&self) -> &str {
        self.split_once('/').map_or(self, |(_, name)| name)
    }
}

const ALPHABET: &[u8] = b"abcdefghijklmnopqrstuvwxyz0123456789";
const ID_LENGTH: usize = 10;

fn random(prefix: &str, length: usize) -> Arc<str> {
    let mut rng = ambient::rng();
    let letters = (0..length).filter_map(|_| ALPHABET.choose(&mut rng).map(|&b| char::from(b)));
    prefix.chars().chain(letters).collect::<String>().into()
}

impl Key {
    pub fn random() -> Self {
        Self(random("k-", 24))
    }

    /// The same whenever the approval that `seed` stands for is carried out.
    pub fn of_create(seed: &str, id: &str) -> Self {
        Self(format!("k-{}", &digest(&(seed, id))[..24]).into())
    }

    /// The same for each plan of one import.
    pub fn of_import(environment: &EnvironmentId, type_name: &TypeName, external_id: &str) -> Self {
        Self(format!("k-{}", &digest(&(environment, type_name, external_id))[..24]).into())
    }

    /// The same for each Environment that imports this object of a state, so that even one without a name is held.
    pub fn of_state_object(
        lineage: &str,
        address: &str,
        deposed_key: Option<&str>,
        external_id: &str,
    ) -> Self {
        Self(format!("k-{}", &digest(&(lineage, address, deposed_key, external_id))[..24]).into())
    }

    /// The key that an object is marked with, if that can be one.
    pub fn in_mark(mark: &str) -> Option<Self> {
        (mark.starts_with("k-") && is_short_name(mark)).then(|| Self(mark.into()))
    }
}

impl ApplyId {
    pub fn random() -> Self {
        Self(random("a-", ID_LENGTH))
    }
}

impl PlanId {
    pub fn random() -> Self {
        Self(random("p-", ID_LENGTH))
    }

    pub fn random_refresh_only() -> Self {
        Self(random("r-", ID_LENGTH))
    }

    pub fn is_refresh_only(&self) -> bool {
        self.starts_with("r-")
    }
}

fn is_random_id(text: &str, prefix: &str) -> bool {
    let is_tail = |tail: &str| tail.len() == ID_LENGTH && tail.bytes().all(|b| ALPHABET.contains(&b));
    text.strip_prefix(prefix).is_some_and(is_tail)
}

impl PreviewId {
    pub fn random() -> Self {
        Self(random("v-", ID_LENGTH))
    }
}

impl FromStr for PreviewId {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        if is_random_id(text, "v-") { Ok(Self(text.into())) } else { Err(InvalidName::Plan(text.into())) }
    }
}

impl FromStr for PlanId {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let valid = is_random_id(text, "p-") || is_random_id(text, "r-");
        (valid.then(|| Self(text.into()))).ok_or_else(|| InvalidName::Plan(text.into()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EnvironmentId {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl EnvironmentId {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn outputs_secret(&self) -> String {
        format!("{}-outputs", self.name)
    }
}

impl fmt::Display for EnvironmentId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Up to 63 lowercase letters, digits and `separator`s: the parts for people, then a hash that
/// keeps different parts apart.
pub fn unique_name(parts: &[&str], separator: char) -> String {
    const HASH: usize = 16;
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { separator };
    let readable: String = parts.join("-").chars().map(plain).take(62 - HASH).collect();
    let readable = readable.trim_matches(separator);
    format!("{readable}{separator}{}", &digest(&parts)[..HASH])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unique_names_are_stable_short_and_distinct() {
        let name = unique_name(&["shop", "test", "Shop-DB"], '_');
        assert_eq!(name, "shop_test_shop_db_94bae9edf22a5cc3");
        assert_ne!(unique_name(&["a-b", "c"], '_'), unique_name(&["a", "b-c"], '_'));
        assert_eq!(unique_name(&[&"x".repeat(200)], '-').len(), 63);
    }

    #[test]
    fn a_random_plan_id_is_a_valid_one() {
        let id = PlanId::random();
        assert_eq!(id.parse::<PlanId>().unwrap(), id);
        assert!("true".parse::<PlanId>().is_err());
    }
}
