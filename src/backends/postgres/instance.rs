//! One server, with what both types keep in memory about it.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use deadpool_postgres::Client;
use parking_lot::Mutex;
use tokio::sync::{Mutex as Turn, OwnedMutexGuard};

use super::logins::Logins;
use super::server::Server;
use crate::model::{Object, unique_name};
use crate::provisioner::{Call, Desired, Error};
use crate::value::Value;

pub struct Instance {
    pub server: Server,
    pub logins: Logins,
    turns: Mutex<HashMap<String, Weak<Turn<()>>>>,
}

impl Instance {
    pub fn new(server: Server) -> Self {
        Self { server, logins: Logins::default(), turns: Mutex::default() }
    }

    /// Changes inside one database take turns: two grants on one table conflict, and one change could
    /// close a database that another has just opened.
    pub async fn turn_in(&self, database: &str) -> OwnedMutexGuard<()> {
        let turn = {
            let mut turns = self.turns.lock();
            turns.retain(|_, turn| turn.strong_count() > 0);
            let turn = turns.get(database).and_then(Weak::upgrade).unwrap_or_default();
            turns.insert(database.to_owned(), Arc::downgrade(&turn));
            turn
        };
        turn.lock_owned().await
    }

    pub async fn ask<T>(
        &self,
        call: Call<'_>,
        work: impl AsyncFnOnce(&Client) -> Result<T, Error>,
    ) -> Result<T, Error> {
        call.read(self.server.as_admin(work)).await
    }

    pub fn outputs(&self, name: &Value, user: &Value, password: &Value) -> Value {
        let url = match (name.reveal_text(), user.reveal_text()) {
            (Some(name), Some(user)) if password.is_known() => {
                Value::Text(self.server.url(name, user, password.reveal_text()))
            }
            _ => Value::Unknown,
        };
        Value::map([
            ("host", self.server.host.as_str().into()),
            ("port", i64::from(self.server.port).into()),
            ("database", name.clone()),
            ("username", user.clone()),
            ("password", password.clone().sensitive()),
            ("url", url.sensitive()),
        ])
    }
}

pub fn password(object: &Object) -> &Value {
    object.outputs.field("password")
}

pub fn name(call: Call<'_>, desired: Desired<'_>) -> Value {
    let environment = &call.caller.environment;
    let made = unique_name(&[&environment.namespace, &environment.name, desired.id], '_');
    match desired.config.field("name") {
        // Roles that start with `pg_` are the server's own.
        Value::Null if made.starts_with("pg_") => Value::Text(made.replacen("pg_", "pg", 1)),
        Value::Null => Value::Text(made),
        given => given.clone(),
    }
}
