//! The database that a user belongs to, and working in it as its owner.
//!
//! It is found only among the user's dependencies, which are all of its own Environment. So a name in a
//! file reaches no other database, and the owner's password comes from the Environment's own record.

use deadpool_postgres::Client;

use crate::backends::postgres::change::{join_role, run_all};
use crate::backends::postgres::database::{self, Database, split_external_id};
use crate::backends::postgres::instance::password;
use crate::backends::postgres::server::{LoginError, Server};
use crate::backends::postgres::{catalog, sql};
use crate::provisioner::{Call, Dependency, Error};
use crate::value::Value;

/// A catalog's type may have the same name, but its objects have a state.
pub fn databases<'a>(call: Call<'a>) -> impl Iterator<Item = &'a Dependency> {
    call.dependencies.iter().filter(|it| it.type_name.name() == database::TYPE && it.object.state.is_none())
}

pub fn name_of(database: &Dependency) -> &Value {
    database.object.settings.field("name")
}

pub fn named<'a>(call: Call<'a>, name: &str) -> Option<&'a Dependency> {
    databases(call).find(|it| name_of(it).reveal_text() == Some(name))
}

/// A database that has just been seen to be the Environment's own.
pub struct Home {
    real: Database,
    password: String,
}

impl Home {
    /// None if the Environment has no such database, or another has taken its name.
    pub async fn find(admin: &Client, call: Call<'_>, name: &str) -> Result<Option<Self>, Error> {
        let Some(Dependency { key: Some(key), object, .. }) = named(call, name) else { return Ok(None) };
        let Some(password) = password(object).reveal_text() else { return Ok(None) };
        let real = catalog::one(admin, name).await?.ours(key, split_external_id(&object.external_id).0);
        Ok(real.filter(|it| !it.half_dropped).map(|real| Self { real, password: password.to_owned() }))
    }

    pub async fn require(admin: &Client, call: Call<'_>, name: &str) -> Result<Self, Error> {
        let gone = || Error::Permanent("its database is gone, or is no longer this Environment's".to_owned());
        Self::find(admin, call, name).await?.ok_or_else(gone)
    }

    /// A closed database is opened for that moment.
    pub async fn as_owner<T>(
        &self,
        server: &Server,
        admin: &Client,
        work: impl AsyncFnOnce(&tokio_postgres::Client) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let real = &self.real;
        if real.owner != real.name {
            return Err(Error::Permanent(
                "its database has another owner; apply that repair first".to_owned(),
            ));
        }
        let mut meanwhile = real.clone();
        if !real.is_open() {
            join_role(admin, &real.name).await?;
            meanwhile = Database { allow_connections: true, connection_limit: -1, ..meanwhile };
        }
        run_all(admin, sql::set_connections(real, &meanwhile)).await?;
        let result = server.as_owner(&real.name, &self.password, work).await;
        run_all(admin, sql::set_connections(&meanwhile, real)).await?;
        result.map_err(|error| match error {
            // The same apply may be rotating or repairing it, and the next attempt gets what is recorded then.
            LoginError::WrongPassword => Error::transient(Error::from(error).message(&[])),
            other => other.into(),
        })
    }
}
