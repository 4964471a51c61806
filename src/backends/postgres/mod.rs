//! The types `postgres` (`databases`) and `postgres-user` (`users`), on an existing server.
//!
//! It changes or drops only what `ownership` shows to be the resource's own. The administrator never
//! connects to a team's database. What the server would refuse is refused while planning, as far as its
//! catalog tells (`plan`, `preflight`). `sql` builds the statements, and `change` runs them. Both types
//! have a password, which `logins` checks and `rotation` renews.

mod cancel;
mod catalog;
mod change;
mod database;
mod databases;
mod instance;
mod logins;
mod ownership;
mod parameters;
mod password;
mod plan;
mod preflight;
mod privileges;
mod rotation;
mod server;
mod sql;
mod users;

use std::sync::Arc;

use async_trait::async_trait;
use deadpool_postgres::Client;

use self::databases::Databases;
use self::instance::Instance;
use self::server::Server;
use self::users::Users;
use crate::model::{HoldsData, Incarnation, Key, Object, TypeSchema};
use crate::provisioner::{
    Backend, Call, Current, Desired, Error, Failure, Found, Imported, Links, Own, Planned, Recorded,
};
use crate::value::{Path, Value};

const OLDEST_VERSION: i32 = 14_00_00;

pub struct Postgres {
    instance: Instance,
    database_schema: Arc<TypeSchema>,
    user_schema: Arc<TypeSchema>,
}

impl Postgres {
    pub fn new(url: &str, ca: Option<&str>, connections: usize) -> Result<Self, String> {
        let schema = TypeSchema {
            settings: database::shape(),
            holds_data: HoldsData::Yes,
            publishes_secrets: true,
            ..TypeSchema::default()
        };
        Ok(Self {
            instance: Instance::new(Server::new(url, ca, connections)?),
            database_schema: Arc::new(schema),
            user_schema: Arc::new(users::schema()),
        })
    }

    /// The administrator's password, as a sensitive value.
    pub fn credential(&self) -> Value {
        self.instance.server.password.clone()
    }

    fn databases(&self) -> Databases<'_> {
        Databases(&self.instance)
    }

    fn users(&self) -> Users<'_> {
        Users(&self.instance)
    }
}

#[async_trait]
impl Backend for Postgres {
    fn target(&self) -> &str {
        &self.instance.server.address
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
        self.instance.ask(call, check).await
    }

    fn plans_creates_by_reading(&self) -> bool {
        true
    }

    fn directs_calls(&self, _: &str, _: &Path) -> bool {
        false
    }

    fn links(&self, _: &str, type_name: &str, config: &mut dyn FnMut() -> Value) -> Option<Links> {
        let mut text = |setting| config().field(setting).reveal_text().map(str::to_owned);
        Some(match type_name {
            users::TYPE => Links { provides: None, needs: Vec::from_iter(text("database")) },
            _ => Links { provides: text("name"), needs: Vec::new() },
        })
    }

    async fn type_names(&self, _: Call<'_>) -> Result<Vec<String>, Error> {
        Ok(vec![database::TYPE.to_owned(), users::TYPE.to_owned()])
    }

    async fn schema(&self, _: Call<'_>, type_name: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        Ok(match type_name {
            database::TYPE => Some(self.database_schema.clone()),
            users::TYPE => Some(self.user_schema.clone()),
            _ => None,
        })
    }

    async fn read(&self, call: Call<'_>, resources: &[Recorded<'_>]) -> Vec<Result<Option<Found>, Error>> {
        let is_user = |resource: &Recorded<'_>| resource.type_name == users::TYPE;
        let (users, databases): (Vec<_>, Vec<_>) = resources.iter().copied().partition(is_user);
        let mut databases = self.databases().read(call, &databases).await.into_iter();
        let mut users = self.users().read(call, &users).await.into_iter();
        resources.iter().filter_map(|it| if is_user(it) { users.next() } else { databases.next() }).collect()
    }

    async fn find(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        incarnation: &Incarnation,
    ) -> Result<Option<Object>, Error> {
        match desired.type_name {
            users::TYPE => self.users().find(call, desired, incarnation).await,
            _ => self.databases().find(call, desired, incarnation).await,
        }
    }

    async fn plan_create(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        own: Own<'_>,
    ) -> Result<Planned, Error> {
        match desired.type_name {
            users::TYPE => users::plan_create(&self.instance, call, desired, own).await,
            _ => self.databases().plan_create(call, desired, own).await,
        }
    }

    async fn plan_update(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        current: Current<'_>,
    ) -> Result<Planned, Error> {
        match desired.type_name {
            users::TYPE => users::plan_update(&self.instance, call, desired, current.real).await,
            _ => self.databases().plan_update(call, desired, current).await,
        }
    }

    async fn create(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        planned: &Planned,
        incarnation: &Incarnation,
    ) -> Result<Object, Failure> {
        match desired.type_name {
            users::TYPE => Ok(self.users().create(call, planned, incarnation).await?),
            _ => self.databases().create(call, planned, incarnation).await,
        }
    }

    async fn update(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        planned: &Planned,
        current: Current<'_>,
    ) -> Result<Object, Failure> {
        match desired.type_name {
            users::TYPE => Ok(self.users().update(call, planned, current).await?),
            _ => self.databases().update(call, planned, current).await,
        }
    }

    async fn delete(&self, call: Call<'_>, current: Current<'_>) -> Result<(), Error> {
        match current.recorded.type_name {
            users::TYPE => self.users().delete(call, current).await,
            _ => self.databases().delete(call, current).await,
        }
    }

    async fn import(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        id: &str,
        _: &Key,
    ) -> Result<Imported, Error> {
        match desired.type_name {
            users::TYPE => Err(Error::refusal(
                "a user can't be imported, since Joomiz takes over no role; make a new one under another name",
            )),
            _ => self.databases().import(call, desired, id).await,
        }
    }

    async fn clean_up(&self, call: Call<'_>, absent: Recorded<'_>) -> Result<(), Error> {
        match absent.type_name {
            users::TYPE => Ok(()),
            _ => self.databases().clean_up(call, absent).await,
        }
    }
}
