//! A database with its owner, as the settings of an object.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::parameters;
use super::password::{self, PasswordState};
use crate::provisioner::Error;
use crate::value::{Fields, Shape, Value};

pub const TYPE: &str = "postgres";

pub fn fields<const N: usize>(all: [(&str, Shape); N]) -> BTreeMap<String, Shape> {
    all.into_iter().map(|(name, shape)| (name.to_owned(), shape)).collect()
}

/// The shape of a struct that has only switches.
pub fn switches(example: impl Serialize) -> Shape {
    Shape::object(Value::from(serde_json::json!(example)).entries().keys().map(|key| (key, Shape::Bool)))
}

pub fn shape() -> Shape {
    let named = fields([
        ("name", Shape::Text),
        ("encoding", Shape::Text),
        ("locale", Shape::Text),
        ("connection-limit", Shape::Number),
        ("allow-connections", Shape::Bool),
        ("parameters", Shape::map_of(Shape::Text)),
        ("extensions", Shape::Set(Box::new(Shape::Text))),
        (password::VERSION, Shape::Number),
    ]);
    let unwritable = fields([
        ("owner", Shape::Text),
        ("public-connect", Shape::Bool),
        ("role", switches(Role::default())),
        (password::CHANGED, Shape::Bool),
        ("ctype", Shape::Text),
        ("icu-locale", Shape::Text),
        ("builtin-locale", Shape::Text),
        ("half-dropped", Shape::Bool),
    ]);
    Shape::Map(Box::new(Fields { named, unwritable, ..Fields::default() }))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Database {
    pub name: String,
    pub encoding: String,
    pub locale: String,
    pub connection_limit: i32,
    pub allow_connections: bool,
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
    #[serde(default)]
    pub extensions: BTreeSet<String>,
    #[serde(flatten)]
    pub password: PasswordState,
    // No file sets the rest. They are here because they can drift.
    pub owner: String,
    pub public_connect: bool,
    /// None for an imported database, whose owner and its password are not ours.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    #[serde(flatten)]
    pub overrides: Overrides,
    /// A `DROP DATABASE` was interrupted. All that is left to do with the database is to drop it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub half_dropped: bool,
}

/// What a database sorts or classifies text by, where that is not its `locale`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Overrides {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ctype: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub icu_locale: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub builtin_locale: Option<String>,
}

impl Overrides {
    pub const SETTINGS: [&str; 3] = ["ctype", "icu-locale", "builtin-locale"];

    pub fn has_other_provider(&self) -> bool {
        self.icu_locale.is_some() || self.builtin_locale.is_some()
    }
}

/// A database's owner, or a user. The default is what it should be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Role {
    pub exists: bool,
    /// Its comment is our mark. A database's own comment won't do: its owner can rewrite that.
    pub marked: bool,
    pub login: bool,
    pub superuser: bool,
    pub createdb: bool,
    pub createrole: bool,
    pub replication: bool,
    pub bypassrls: bool,
}

impl Default for Role {
    fn default() -> Self {
        Self {
            exists: true,
            marked: true,
            login: true,
            superuser: false,
            createdb: false,
            createrole: false,
            replication: false,
            bypassrls: false,
        }
    }
}

/// The external id is `OID/name`: a database that is made again by hand is another object.
pub fn external_id(oid: Option<u32>, name: &str) -> String {
    format!("{}/{name}", oid.unwrap_or(0))
}

/// The OID and the name.
pub fn split_external_id(id: &str) -> (Option<u32>, &str) {
    id.split_once('/').map_or((None, ""), |(oid, name)| (oid.parse().ok(), name))
}

impl Database {
    pub fn from_settings(settings: &Value) -> Result<Self, Error> {
        let invalid = |_| Error::Permanent("these are not the settings of a PostgreSQL database".to_owned());
        serde_json::from_value(settings.without_nulls().reveal_json()).map_err(invalid)
    }

    pub fn settings(&self) -> Value {
        serde_json::json!(self).into()
    }

    pub fn is_open(&self) -> bool {
        self.allow_connections && self.connection_limit != 0
    }

    pub fn admits_its_role(&self) -> bool {
        self.is_open()
            && !self.half_dropped
            && self.owner == self.name
            && self.role.is_some_and(|it| it.exists && it.marked && it.login)
    }

    /// Takes over the spelling of each parameter that means the same in `known`.
    pub fn spelled_like(mut self, known: &BTreeMap<String, String>) -> Self {
        let known: BTreeMap<_, _> = known.iter().map(|pair| (pair.0.to_lowercase(), pair)).collect();
        let respell = |(name, value): (String, String)| match known.get(&name.to_lowercase()) {
            Some((name, old)) if parameters::means_the_same(name, old, &value) => {
                ((*name).clone(), (*old).clone())
            }
            Some((name, _)) => ((*name).clone(), value),
            None => (name, value),
        };
        self.parameters = self.parameters.into_iter().map(respell).collect();
        self
    }
}
