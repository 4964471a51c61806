//! The type `postgres`: a database and its owner role.
//!
//! A create can be repeated after a crash, since it marks the role before it makes the database.

use deadpool_postgres::Client;
use futures::future::join_all;

use super::change::{self, Work, run_all};
use super::database::{Database, Overrides, Role, external_id, split_external_id};
use super::instance::{Instance, name, password};
use super::logins::{Login, Verdict};
use super::ownership::Named;
use super::plan::{self, Additions};
use super::server::LoginError;
use super::{catalog, preflight, rotation, sql};
use crate::model::{Incarnation, Key, Object};
use crate::provisioner::{
    Call, Current, Desired, Error, Failure, Found, Imported, Own, PartialState, Planned, Recorded,
};
use crate::value::{Path, Value};

pub struct Databases<'a>(pub &'a Instance);

impl Databases<'_> {
    pub async fn read(
        &self,
        call: Call<'_>,
        resources: &[Recorded<'_>],
    ) -> Vec<Result<Option<Found>, Error>> {
        if resources.is_empty() {
            return Vec::new();
        }
        let names: Vec<_> = resources.iter().map(|it| name_of(it.object)).collect();
        match self.0.ask(call, async |admin| catalog::named(admin, &names).await).await {
            Ok(all) => {
                join_all(resources.iter().zip(&all).map(|(it, named)| self.read_one(call, *it, named))).await
            }
            Err(error) => vec![Err(error); resources.len()],
        }
    }

    pub async fn find(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        incarnation: &Incarnation,
    ) -> Result<Option<Object>, Error> {
        let name = name(call, desired).reveal_as_text();
        let named = self.0.ask(call, async |admin| catalog::one(admin, &name).await).await?;
        let mut found = named.ours(&incarnation.key, None);
        // A role without its database is recorded too: it then reads as absent, and is cleaned up.
        if found.is_none() && named.key() == Some(&incarnation.key) {
            found = Some(Database { name, role: Some(Role::default()), ..Database::default() });
        }
        let found = found.map(|database| Database { password: rotation::first(desired.config), ..database });
        Ok(found.map(|database| self.object(&database, named.oid, &incarnation.password)))
    }

    pub async fn plan_create(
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
        let mut base = self.0.ask(call, check).await?;
        let outputs = self.0.outputs(&name, &name, &Value::Unknown);
        let claim = name.reveal_text().map(str::to_owned);
        base.set(&Path::of(["name"]), name);
        let object = Object { settings: plan::settings(config, &base), outputs, ..Object::default() };
        Ok(Planned { object, claim, ..Planned::default() })
    }

    pub async fn plan_update(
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
            self.0.ask(call, async |admin| additions.check(admin).await).await?;
        }
        let mut settings = plan::settings(config, &real.settings);
        if recorded.field("role").is_null() {
            settings = plan::as_imported(settings, desired.config, recorded)?;
        }
        let settings = settings.keeping(desired.ignored, &real.settings);
        let differs = |key: &&str| settings.field(key).reveal() != real.settings.field(key).reveal();
        let fixed = ["name", "encoding", "locale", "half-dropped"].into_iter().chain(Overrides::SETTINGS);
        let forced_by: Vec<_> = fixed.filter(differs).map(|key| Path::of([key])).collect();
        let planned =
            Planned { object: Object { settings, ..real.clone() }, forced_by, ..Planned::default() };
        rotation::plan(self.0, call, real, planned).await
    }

    pub async fn create(
        &self,
        call: Call<'_>,
        planned: &Planned,
        incarnation: &Incarnation,
    ) -> Result<Object, Failure> {
        let wanted = Database::from_settings(&planned.object.settings)?;
        let password = incarnation.password.reveal_as_text();
        let create = async |admin: &Client| {
            let work = Work { server: &self.0.server, admin, key: &incarnation.key, password: &password };
            let real = Database { password: wanted.password, ..work.create(&wanted).await? };
            self.converge(work, &real.spelled_like(&wanted.parameters), &wanted, None).await
        };
        call.change(self.0.server.as_admin(create)).await
    }

    pub async fn update(
        &self,
        call: Call<'_>,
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
            let mut real = Database { role: now.role, ..seen.clone() };
            let rotates = wanted.password.is_newer_than(seen.password);
            // Work as the owner needs the recorded password, which an earlier attempt may have rotated away.
            let logs_in = real.parameters != wanted.parameters || real.extensions != wanted.extensions;
            let restores = if rotates { logs_in } else { wanted.password.repairs(seen.password) };
            if restores {
                // A role that is gone gets its password when it is made again.
                if real.role.is_some_and(|role| role.exists) {
                    change::set_password(admin, &real.name, &password).await?;
                }
                real.password.is_changed = false;
            }
            let work = Work { server: &self.0.server, admin, key, password: &password };
            let object = self.converge(work, &real, &wanted, oid).await?;
            let password =
                if rotates { rotation::rotate(admin, &real.name).await? } else { password.as_str().into() };
            let reached = Database {
                password: wanted.password.after(real.password, rotates),
                ..Database::from_settings(&object.settings)?
            };
            Ok(self.object(&reached, self::oid(&object), &password))
        };
        let in_turn = async {
            let _turn = self.0.turn_in(&seen.name).await;
            self.0.server.as_admin(update).await
        };
        let result = call.change(in_turn).await;
        self.0.logins.forget(key);
        result
    }

    pub async fn delete(&self, call: Call<'_>, current: Current<'_>) -> Result<(), Error> {
        self.drop(call, Recorded { object: current.real, ..current.recorded }, true).await
    }

    /// The id is the database's name.
    pub async fn import(&self, call: Call<'_>, desired: Desired<'_>, id: &str) -> Result<Imported, Error> {
        plan::validate(&Value::map([("name", id.into())])).map_err(|_| Error::no_such_object())?;
        let look = async |admin: &Client| match catalog::is_reserved(admin, id).await? {
            true => Err(Error::refusal("this is a template or the administrator's own database")),
            false => catalog::one(admin, id).await,
        };
        let named = self.0.ask(call, look).await?;
        let written = desired.config.field("parameters").entries().iter();
        let written = written.map(|(name, value)| (name.clone(), value.reveal_as_text())).collect();
        let database = named.database.clone().ok_or_else(Error::no_such_object)?.spelled_like(&written);
        Ok(Imported {
            object: self.object(&database, named.oid, &Value::Null),
            mark: named.key().and_then(Key::in_mark),
        })
    }

    pub async fn clean_up(&self, call: Call<'_>, absent: Recorded<'_>) -> Result<(), Error> {
        self.drop(call, absent, false).await
    }

    fn object(&self, database: &Database, oid: Option<u32>, password: &Value) -> Object {
        let (user, password) = match database.role {
            Some(_) => (&database.name, password),
            None => (&database.owner, &Value::Null),
        };
        Object {
            external_id: external_id(oid, &database.name),
            settings: database.settings(),
            outputs: self.0.outputs(&database.name.as_str().into(), &user.as_str().into(), password),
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
        let mut real = Database {
            extensions: recorded.extensions.clone(),
            password: recorded.password,
            ..real.spelled_like(&recorded.parameters)
        };
        if real.half_dropped {
            real.connection_limit = recorded.connection_limit;
        }
        // These never change, and records of format 2 lack them.
        let upgraded =
            (real.overrides != recorded.overrides && named.oid == oid(resource.object)).then(|| {
                let settings = resource.object.settings.clone().keeping(&override_paths(), &real.settings());
                Object { settings, ..resource.object.clone() }
            });
        let caveat = self.read_as_owner(call, resource, &recorded, &mut real).await?;
        Ok(Some(Found { upgraded, caveat, ..self.object(&real, named.oid, password).into() }))
    }

    /// Fills in what only a login shows: the password and the extensions. What can't be read stays as
    /// recorded. Returns why the password could not be checked, if it couldn't.
    async fn read_as_owner(
        &self,
        call: Call<'_>,
        resource: Recorded<'_>,
        recorded: &Database,
        real: &mut Database,
    ) -> Result<Option<String>, Error> {
        if real.role.is_none() || real.half_dropped {
            return Ok(None);
        }
        if !real.admits_its_role() {
            return Ok(Some("its password is not checked while its owner may not connect".to_owned()));
        }
        let password = &password(resource.object).reveal_as_text();
        let login =
            Login { key: resource.key, database: &real.name, role: &real.name, password, inspect: None };
        let mut verdict = self.0.logins.check(call, &self.0.server, login).await.password;
        let mut failure = None;
        let listed = resource.config.field("extensions");
        if !listed.is_null() && verdict != Verdict::Changed {
            let with_plpgsql = listed.texts().contains("plpgsql");
            let list = async |owner: &tokio_postgres::Client| catalog::extensions(owner, with_plpgsql).await;
            let read = async {
                match self.0.server.as_owner(&real.name, password, list).await {
                    Err(LoginError::Failed(error)) => Err(error),
                    answer => Ok(answer),
                }
            };
            match call.read(read).await {
                Ok(Ok(extensions)) => real.extensions = extensions,
                // A database at its limit is normal, and raising the limit must stay possible.
                Ok(Err(LoginError::Full)) => {}
                Ok(Err(refusal)) if self.0.logins.means_changed(&refusal) => {
                    self.0.logins.forget(resource.key);
                    verdict = Verdict::Changed;
                }
                Ok(Err(refusal)) => failure = Some(refusal.into()),
                Err(error) => failure = Some(error),
            }
        }
        let caveat = verdict.enter(&mut real.password);
        // If other drift was found, the failed read must not hide it.
        if let Some(error) = failure
            && real == recorded
        {
            return Err(error);
        }
        if real.password.is_changed && !listed.is_null() {
            return Ok(Some("its extensions are not checked until its password is repaired".to_owned()));
        }
        Ok(caveat)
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
        let reached = if result.is_ok() { wanted } else { real };
        let now = Database {
            extensions: reached.extensions.clone(),
            password: real.password,
            ..now.spelled_like(&wanted.parameters)
        };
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
        call.change(self.0.server.as_admin(drop)).await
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
