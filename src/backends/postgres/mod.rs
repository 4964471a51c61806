//! The type `postgres`: a database and its owner role, on an existing server.
//!
//! It changes or drops only what `ownership` shows to be the resource's own. The administrator never
//! connects to a team's database. A create can be repeated after a crash, since it marks the role
//! before it makes the database. What the server would refuse is refused while planning, as far as its
//! catalog tells (`plan`, `preflight`). `sql` builds the statements, and `change` runs them.

mod cancel;
mod catalog;
mod change;
mod database;
mod ownership;
mod parameters;
mod plan;
mod preflight;
mod server;
mod sql;

use std::sync::Arc;

use async_trait::async_trait;
use deadpool_postgres::Client;
use futures::future::join_all;

use self::change::{Work, run_all};
use self::database::{Database, Overrides, Role, external_id, split_external_id};
use self::ownership::Named;
use self::plan::Additions;
use self::server::{OwnerError, Server};
use crate::model::{HoldsData, Incarnation, Key, Object, TypeSchema, unique_name};
use crate::provisioner::{
    Backend, Call, Current, Desired, Error, Failure, Found, Imported, Own, PartialState, Planned, Recorded,
};
use crate::value::{Path, Value};

const TYPE: &str = "postgres";
const OLDEST_VERSION: i32 = 14_00_00;

pub struct Postgres {
    server: Server,
    schema: Arc<TypeSchema>,
}

impl Postgres {
    pub fn new(url: &str, ca: Option<&str>, connections: usize) -> Result<Self, String> {
        let schema = TypeSchema {
            settings: database::shape(),
            holds_data: HoldsData::Yes,
            publishes_secrets: true,
            ..TypeSchema::default()
        };
        Ok(Self { server: Server::new(url, ca, connections)?, schema: Arc::new(schema) })
    }

    /// The administrator's password, as a sensitive value.
    pub fn credential(&self) -> Value {
        self.server.password.clone()
    }

    async fn ask<T>(
        &self,
        call: Call<'_>,
        work: impl AsyncFnOnce(&Client) -> Result<T, Error>,
    ) -> Result<T, Error> {
        call.read(self.server.as_admin(work)).await
    }

    fn outputs(&self, name: &Value, user: &Value, password: &Value) -> Value {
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

    fn object(&self, database: &Database, oid: Option<u32>, password: &Value) -> Object {
        let (user, password) = match database.role {
            Some(_) => (&database.name, password),
            None => (&database.owner, &Value::Null),
        };
        Object {
            external_id: external_id(oid, &database.name),
            settings: database.settings(),
            outputs: self.outputs(&database.name.as_str().into(), &user.as_str().into(), password),
            state: None,
        }
    }

    async fn read_one(
        &self,
        call: Call<'_>,
        resource: Recorded<'_>,
        named: &Named,
    ) -> Result<Option<Found>, Error> {
        let recorded = Database::from_settings(&resource.object.settings)?;
        let password = password(resource.object);
        let Some(real) = named.successor_of(&recorded, resource.key, oid(resource.object)) else {
            return Ok(None);
        };
        let mut real =
            Database { extensions: recorded.extensions.clone(), ..real.spelled_like(&recorded.parameters) };
        if real.half_dropped {
            real.connection_limit = recorded.connection_limit;
        }
        // These never change, and records of format 2 lack them.
        let upgraded =
            (real.overrides != recorded.overrides && named.oid == oid(resource.object)).then(|| {
                let settings = resource.object.settings.clone().keeping(&override_paths(), &real.settings());
                Object { settings, ..resource.object.clone() }
            });
        // Extensions are read as the owner. If it can't log in, that is reported as drift, and the
        // extensions count as unchanged until it is repaired.
        let listed = resource.config.field("extensions");
        if !listed.is_null() && real.admits_its_role() {
            let read = async {
                let with_plpgsql = listed.texts().contains("plpgsql");
                let list =
                    async |owner: &tokio_postgres::Client| catalog::extensions(owner, with_plpgsql).await;
                match self.server.as_owner(&real.name, &password.reveal_as_text(), list).await {
                    Ok(extensions) => Ok(Some(extensions)),
                    // A database at its limit is normal, and raising the limit must stay possible.
                    Err(OwnerError::Full) => Ok(None),
                    Err(OwnerError::Failed(error)) => Err(error),
                }
            };
            match call.read(read).await {
                Ok(extensions) => real.extensions = extensions.unwrap_or(real.extensions),
                Err(error) if real == recorded => return Err(error),
                // Other drift was found, which the failed read must not hide.
                Err(_) => {}
            }
        }
        Ok(Some(Found { upgraded, ..self.object(&real, named.oid, password).into() }))
    }

    /// Takes the database to `wanted` and reads it back. A permanent failure carries what was reached.
    async fn converge(
        &self,
        work: Work<'_>,
        real: &Database,
        wanted: &Database,
        oid: Option<u32>,
    ) -> Result<Object, Failure> {
        let result = work.converge(real, wanted).await;
        let named = catalog::one(work.admin, &real.name).await?;
        let now = named
            .successor_of(real, work.key, oid)
            .ok_or_else(|| Error::Permanent("the database was dropped meanwhile".to_owned()))?;
        let extensions = if result.is_ok() { wanted } else { real }.extensions.clone();
        let now = Database { extensions, ..now.spelled_like(&wanted.parameters) };
        let object = self.object(&now, named.oid, &work.password.into());
        match result {
            Ok(()) => Ok(object),
            Err(error @ Error::Transient { .. }) => Err(error.into()),
            Err(error) => Err(Failure { error, left: PartialState::Unfinished(Box::new(object)) }),
        }
    }

    /// Drops only what it can show to be this resource's own.
    async fn drop(&self, call: Call<'_>, resource: Recorded<'_>, with_database: bool) -> Result<(), Error> {
        let name = name_of(resource.object);
        let recorded = Database::from_settings(&resource.object.settings)?;
        let drop = async |admin: &Client| {
            let named = catalog::one(admin, name).await?;
            match named.successor_of(&recorded, resource.key, oid(resource.object)) {
                Some(_) if with_database => {
                    if named.key() == Some(resource.key) {
                        change::join_role(admin, name).await?;
                    }
                    change::drop_database(admin, name).await?;
                }
                Some(_) => return Err(Error::Permanent("the database has come back".to_owned())),
                None => {}
            }
            let is_role_ours = named.key() == Some(resource.key);
            if is_role_ours {
                run_all(admin, [sql::drop_role(name)]).await?;
            }
            Ok(())
        };
        call.change(self.server.as_admin(drop)).await
    }
}

fn override_paths() -> [Path; 3] {
    Overrides::SETTINGS.map(|key| Path::of([key]))
}

fn oid(object: &Object) -> Option<u32> {
    split_external_id(&object.external_id).0
}

fn name_of(object: &Object) -> &str {
    split_external_id(&object.external_id).1
}

fn password(object: &Object) -> &Value {
    object.outputs.field("password")
}

fn name(call: Call<'_>, desired: Desired<'_>) -> Value {
    let environment = &call.caller.environment;
    let made = unique_name(&[&environment.namespace, &environment.name, desired.id], '_');
    match desired.config.field("name") {
        // Roles that start with `pg_` are the server's own.
        Value::Null if made.starts_with("pg_") => Value::Text(made.replacen("pg_", "pg", 1)),
        Value::Null => Value::Text(made),
        given => given.clone(),
    }
}

#[async_trait]
impl Backend for Postgres {
    fn target(&self) -> &str {
        &self.server.address
    }

    async fn check(&self, call: Call<'_>) -> Result<Option<&'static str>, Error> {
        let check = async |admin: &Client| {
            if catalog::version(admin).await? < OLDEST_VERSION {
                return Err(Error::Permanent("the server is older than PostgreSQL 14".to_owned()));
            }
            if !catalog::can_administer(admin).await? {
                return Err(Error::Permanent("the administrator needs CREATEDB and CREATEROLE".to_owned()));
            }
            Ok(None)
        };
        self.ask(call, check).await
    }

    fn plans_creates_by_reading(&self) -> bool {
        true
    }

    fn directs_calls(&self, _: &str, _: &Path) -> bool {
        false
    }

    async fn type_names(&self, _: Call<'_>) -> Result<Vec<String>, Error> {
        Ok(vec![TYPE.to_owned()])
    }

    async fn schema(&self, _: Call<'_>, type_name: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        Ok(if type_name == TYPE { Some(self.schema.clone()) } else { None })
    }

    async fn read(&self, call: Call<'_>, resources: &[Recorded<'_>]) -> Vec<Result<Option<Found>, Error>> {
        let names: Vec<_> = resources.iter().map(|it| name_of(it.object)).collect();
        match self.ask(call, async |admin| catalog::named(admin, &names).await).await {
            Ok(all) => {
                join_all(resources.iter().zip(&all).map(|(it, named)| self.read_one(call, *it, named))).await
            }
            Err(error) => vec![Err(error); resources.len()],
        }
    }

    async fn find(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        incarnation: &Incarnation,
    ) -> Result<Option<Object>, Error> {
        let name = name(call, desired).reveal_as_text();
        let named = self.ask(call, async |admin| catalog::one(admin, &name).await).await?;
        let mut found = named.ours(&incarnation.key, None);
        // A role without its database is recorded too: it then reads as absent, and is cleaned up.
        if found.is_none() && named.key() == Some(&incarnation.key) {
            found = Some(Database { name, role: Some(Role::default()), ..Database::default() });
        }
        Ok(found.map(|database| self.object(&database, named.oid, &incarnation.password)))
    }

    async fn plan_create(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        own: Own<'_>,
    ) -> Result<Planned, Error> {
        let config = desired.config;
        let name = name(call, desired);
        plan::validate(config)?;
        let check = async |admin: &Client| {
            if let Some(name) = name.reveal_text() {
                plan::check_name_is_free(admin, name, own).await?;
            }
            Additions::between(&Value::Null, config).check(admin).await?;
            let language = plan::language(admin, config).await?;
            preflight::check(admin, config, language.field("encoding"), language.field("locale"), own)
                .await?;
            Ok(language)
        };
        let mut base = self.ask(call, check).await?;
        let outputs = self.outputs(&name, &name, &Value::Unknown);
        let claim = name.reveal_text().map(str::to_owned);
        base.set(&Path::of(["name"]), name);
        let object = Object { settings: plan::settings(config, &base), outputs, ..Object::default() };
        Ok(Planned { object, claim, ..Planned::default() })
    }

    async fn plan_update(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        current: Current<'_>,
    ) -> Result<Planned, Error> {
        let config = &*desired.config_for(current.real);
        let real = current.real;
        let recorded = &current.recorded.object.settings;
        plan::validate(config)?;
        let additions = Additions::between(recorded, desired.config);
        if !additions.is_empty() {
            self.ask(call, async |admin| additions.check(admin).await).await?;
        }
        let mut settings = plan::settings(config, &real.settings);
        if recorded.field("role").is_null() {
            settings = plan::as_imported(settings, desired.config, recorded)?;
        }
        let settings = settings.keeping(desired.ignored, &real.settings);
        let differs = |key: &&str| settings.field(key).reveal() != real.settings.field(key).reveal();
        let fixed = ["name", "encoding", "locale", "half-dropped"].into_iter().chain(Overrides::SETTINGS);
        let forced_by = fixed.filter(differs).map(|key| Path::of([key])).collect();
        Ok(Planned { object: Object { settings, ..real.clone() }, forced_by, ..Planned::default() })
    }

    async fn create(
        &self,
        call: Call<'_>,
        _: Desired<'_>,
        planned: &Planned,
        incarnation: &Incarnation,
    ) -> Result<Object, Failure> {
        let wanted = Database::from_settings(&planned.object.settings)?;
        let password = incarnation.password.reveal_as_text();
        let create = async |admin: &Client| {
            let work = Work { server: &self.server, admin, key: &incarnation.key, password: &password };
            let real = work.create(&wanted).await?;
            self.converge(work, &real.spelled_like(&wanted.parameters), &wanted, None).await
        };
        call.change(self.server.as_admin(create)).await
    }

    async fn update(
        &self,
        call: Call<'_>,
        _: Desired<'_>,
        planned: &Planned,
        current: Current<'_>,
    ) -> Result<Object, Failure> {
        let wanted = Database::from_settings(&planned.object.settings)?;
        let seen = Database::from_settings(&current.real.settings)?;
        let key = current.recorded.key;
        let oid = oid(current.real);
        let password = password(current.real).reveal_as_text();
        let update = async |admin: &Client| {
            let now = catalog::one(admin, &seen.name).await?.successor_of(&seen, key, oid);
            let now = now.ok_or_else(|| Error::Permanent("the database was dropped meanwhile".to_owned()))?;
            // An earlier attempt may have made the role already. All else goes by what the plan saw.
            let real = Database { role: now.role, ..seen.clone() };
            self.converge(Work { server: &self.server, admin, key, password: &password }, &real, &wanted, oid)
                .await
        };
        call.change(self.server.as_admin(update)).await
    }

    async fn delete(&self, call: Call<'_>, current: Current<'_>) -> Result<(), Error> {
        self.drop(call, Recorded { object: current.real, ..current.recorded }, true).await
    }

    /// The id is the database's name.
    async fn import(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        id: &str,
        _: &Key,
    ) -> Result<Imported, Error> {
        plan::validate(&Value::map([("name", id.into())])).map_err(|_| Error::no_such_object())?;
        let look = async |admin: &Client| match catalog::is_reserved(admin, id).await? {
            true => Err(Error::refusal("this is a template or the administrator's own database")),
            false => catalog::one(admin, id).await,
        };
        let named = self.ask(call, look).await?;
        let written = desired.config.field("parameters").entries().iter();
        let written = written.map(|(name, value)| (name.clone(), value.reveal_as_text())).collect();
        let database = named.database.clone().ok_or_else(Error::no_such_object)?.spelled_like(&written);
        Ok(Imported {
            object: self.object(&database, named.oid, &Value::Null),
            mark: named.key().and_then(Key::in_mark),
        })
    }

    async fn clean_up(&self, call: Call<'_>, absent: Recorded<'_>) -> Result<(), Error> {
        self.drop(call, absent, false).await
    }
}
