//! What a file calls a resource: `db`, `subnet["a"]` for one instance of a loop, or `data.zone`.

use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::address::{InvalidName, Key, LONGEST_NAME, is_short_name, name};
use super::digest;
use crate::value::Path;
use crate::value::text::{is_name, is_name_char, quoted};

pub const LONGEST_KEY: usize = 512;
const DATA: &str = "data.";
const LOCALS: &str = "locals.";
const ENVIRONMENTS: &str = "environments.";

name!(
    /// An instance's key is spelled as printable JSON, so an id is always one line, and has one spelling.
    ResourceId
);

impl FromStr for ResourceId {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let Some((name, rest)) = text.split_once('[') else { return Self::named(text) };
        let key = rest.strip_suffix(']').and_then(|key| match key {
            // A shell takes the quotes away.
            _ if is_name(key) && key.parse::<f64>().is_err() => Some(key.to_owned()),
            _ => serde_json::from_str(key).ok(),
        });
        let key =
            key.filter(|key| key.len() <= LONGEST_KEY).ok_or_else(|| InvalidName::Instance(text.into()))?;
        Ok(Self::named(name)?.instance(&key))
    }
}

impl ResourceId {
    /// An id without a key, as a file declares it.
    pub fn named(name: &str) -> Result<Self, InvalidName> {
        if is_short_name(name) { Ok(Self(name.into())) } else { Err(InvalidName::Resource(name.into())) }
    }

    /// A data entry stands among the resources as `data.<name>`, which no resource can be called.
    pub fn of_data(name: &str) -> Result<Self, InvalidName> {
        Self::named(name).map(|name| Self(format!("{DATA}{name}").into()))
    }

    /// A local stands among them too, until a file is expanded.
    pub fn of_local(name: &str) -> Self {
        Self(format!("{LOCALS}{name}").into())
    }

    /// Another Environment is like a data entry whose outputs are at hand before anything is read.
    pub fn of_environment(name: &str) -> Result<Self, InvalidName> {
        Self::named(name).map(|name| Self(format!("{ENVIRONMENTS}{name}").into()))
    }

    /// An id again, from the text of one.
    pub fn verbatim(id: &str) -> Self {
        Self(id.into())
    }

    pub fn instance(&self, key: &str) -> Self {
        Self(format!("{}[{}]", self.name(), quoted(key)).into())
    }

    /// The id without its key.
    pub fn name(&self) -> &str {
        self.split_once('[').map_or(self, |(name, _)| name)
    }

    /// The id that the file declares it under.
    pub fn declared(&self) -> Self {
        if self.is_instance() { Self(self.name().into()) } else { self.clone() }
    }

    pub fn is_instance(&self) -> bool {
        self.ends_with(']')
    }

    pub fn key(&self) -> Option<String> {
        serde_json::from_str(self.split_once('[')?.1.strip_suffix(']')?).ok()
    }

    /// The same instance of another resource.
    pub fn under(&self, other: &Self) -> Self {
        Self(format!("{}{}", other.name(), &self[self.name().len()..]).into())
    }

    /// Whether `ids` name it, or all instances of its resource.
    pub fn is_among(&self, ids: &BTreeSet<String>) -> bool {
        ids.contains(&**self) || ids.contains(self.name())
    }

    /// Whether it is only ever read.
    pub fn is_data(&self) -> bool {
        self.starts_with(DATA) || self.is_environment()
    }

    pub fn is_environment(&self) -> bool {
        self.starts_with(ENVIRONMENTS)
    }

    /// Where it is written in a file.
    pub fn path(&self) -> Path {
        let (section, name) = self.name().split_once('.').unwrap_or(("resources", self.name()));
        Path::of([section, name])
    }

    /// How an expression refers to it.
    pub fn reference(&self) -> String {
        if self.is_data() { self.to_string() } else { format!("resources.{self}") }
    }

    /// The id under which a replaced object waits for its delete.
    pub fn of_deposed(&self, key: &Key) -> Self {
        let suffix = format!("-old-{}", &digest(key)[..6]);
        let name = self.name();
        self.under(&Self(format!("{}{suffix}", &name[..name.len().min(LONGEST_NAME - suffix.len())]).into()))
    }

    /// What the keys of its outputs start with in a Secret, which allows neither brackets nor much length.
    pub fn in_a_secret(&self) -> String {
        const LONGEST: usize = 150;
        match self.key() {
            None => self.to_string(),
            Some(key) if is_name(&key) && self.len() <= LONGEST => format!("{}.{key}", self.name()),
            Some(key) => {
                let start: String = key.chars().filter(|c| is_name_char(*c)).take(7).collect();
                format!("{}.{start}-{}", self.name(), &digest(&key)[..12])
            }
        }
    }

    /// As one word of a shell's command.
    pub fn in_a_shell(&self) -> String {
        if self.is_instance() { format!("'{}'", self.replace('\'', r"'\''")) } else { self.to_string() }
    }

    /// As one value within `{ }` or `[ ]`.
    pub fn in_yaml(&self) -> String {
        if self.is_instance() { format!("'{}'", self.replace('\'', "''")) } else { self.to_string() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instance_has_one_spelling_and_keeps_any_key() {
        let id = |text: &str| text.parse::<ResourceId>().ok();
        assert_eq!(id("net[a]"), id(r#"net["\u0061"]"#));
        assert_eq!([id("net[0]"), id("net[]"), id(r#"net["a"]x"#), id(r#"["a"]"#)], [None, None, None, None]);
        for key in ["", "a, b", "it's [\"x\"]\n\u{202e}", "日本.語"] {
            let instance = ResourceId::named("net").unwrap().instance(key);
            assert_eq!((instance.name(), instance.key().as_deref()), ("net", Some(key)));
            assert_eq!(id(&instance).as_ref(), Some(&instance));
            assert_eq!(
                serde_yaml::from_str::<[String; 1]>(&format!("[{}]", instance.in_yaml())).unwrap()[0],
                *instance
            );
            assert!(instance.in_a_secret().chars().all(|c| is_name_char(c) || c == '.'));
            assert_eq!(instance.of_deposed(&Key::random()).key().as_deref(), Some(key));
        }
    }
}
