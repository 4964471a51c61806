//! A user, as the settings of an object.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::backends::postgres::database::{Role, fields, switches};
use crate::backends::postgres::password::{self, PasswordState};
use crate::backends::postgres::privileges::Access;
use crate::model::TypeSchema;
use crate::provisioner::Error;
use crate::value::{Fields, Shape, Value};

pub fn schema() -> TypeSchema {
    let named = fields([
        ("name", Shape::Text),
        ("database", Shape::Text),
        ("access", Shape::Text),
        (password::VERSION, Shape::Number),
    ]);
    let unwritable = fields([
        ("role", switches(Role::default())),
        ("member-of", Shape::Set(Box::new(Shape::Text))),
        ("privileges", switches(Privileges::default())),
        (password::CHANGED, Shape::Bool),
    ]);
    let required = ["database", "access"].map(str::to_owned).into();
    let notes = [("access", "read or write"), ("database", "the name of a database in the same file")];
    TypeSchema {
        settings: Shape::Map(Box::new(Fields { named, required, unwritable, others: None })),
        publishes_secrets: true,
        needs_dependencies: true,
        notes: notes.map(|(setting, note)| (setting.to_owned(), note.to_owned())).into(),
        ..TypeSchema::default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct User {
    pub name: String,
    pub database: String,
    pub access: Access,
    #[serde(flatten)]
    pub password: PasswordState,
    // No file sets the rest. They are here because they can drift.
    pub role: Role,
    #[serde(default)]
    pub member_of: BTreeSet<String>,
    pub privileges: Privileges,
}

/// How the privileges differ from the user's access. The default is what they should be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Privileges {
    /// Its database exists, and has granted it `CONNECT`.
    pub connect: bool,
    pub missing: bool,
    pub extra: bool,
}

impl Default for Privileges {
    fn default() -> Self {
        Self { connect: true, missing: false, extra: false }
    }
}

impl User {
    pub fn from_settings(settings: &Value) -> Result<Self, Error> {
        let invalid = |_| Error::Permanent("these are not the settings of a PostgreSQL user".to_owned());
        serde_json::from_value(settings.without_nulls().reveal_json()).map_err(invalid)
    }

    pub fn settings(&self) -> Value {
        serde_json::json!(self).into()
    }
}
