//! The type `postgres-user`: a role that may read, or also write, one database of its Environment.
//!
//! The administrator makes the role, with the same mark as an owner's, and the database's owner grants it its
//! privileges. A create can be repeated, since the role and its mark are one transaction, and all grants another.
//! A read logs in as the user itself, so it needs nothing from the database's record.

mod account;
mod home;
mod plan;
mod user;

use deadpool_postgres::Client;
use futures::future::join_all;

use self::account::Account;
use self::home::Home;
pub use self::plan::{plan_create, plan_update};
pub use self::user::schema;
use self::user::{Privileges, User};
use super::change::{self, run_all};
use super::database::{Role, external_id, split_external_id};
use super::instance::{Instance, name, password};
use super::logins::{Login, Verdict};
use super::{catalog, privileges, rotation, sql};
use crate::model::{Incarnation, Object};
use crate::provisioner::{Call, Current, Desired, Error, Found, Planned, Recorded};
use crate::value::Value;

pub const TYPE: &str = "postgres-user";

pub struct Users<'a>(pub &'a Instance);

impl Users<'_> {
    pub async fn read(
        &self,
        call: Call<'_>,
        resources: &[Recorded<'_>],
    ) -> Vec<Result<Option<Found>, Error>> {
        if resources.is_empty() {
            return Vec::new();
        }
        let recorded: Vec<_> = resources.iter().map(|it| User::from_settings(&it.object.settings)).collect();
        let users: Vec<_> = recorded.iter().flatten().collect();
        let mut accounts = match self.0.ask(call, async |admin| Account::of_all(admin, &users).await).await {
            Ok(accounts) => accounts.into_iter(),
            Err(error) => return vec![Err(error); resources.len()],
        };
        let mut reads = Vec::new();
        for (resource, recorded) in resources.iter().zip(recorded) {
            let account = if recorded.is_ok() { accounts.next().flatten() } else { None };
            reads.push(async move {
                let recorded = recorded?;
                match account.filter(|it| it.is_ours(resource.key, oid(resource.object))) {
                    Some(account) => self.read_one(call, *resource, &recorded, &account).await.map(Some),
                    None => Ok(None),
                }
            });
        }
        join_all(reads).await
    }

    /// What can't be read stays as recorded, and the caveat says so.
    async fn read_one(
        &self,
        call: Call<'_>,
        resource: Recorded<'_>,
        recorded: &User,
        account: &Account,
    ) -> Result<Found, Error> {
        let password = password(resource.object);
        let mut real = account.describe(recorded);
        let found = |real: &User, caveat| Found { caveat, ..self.object(real, account.oid, password).into() };
        if !(real.role.login && real.privileges.connect && account.is_database_open) {
            let caveat = "its password and privileges are not checked while it may not connect";
            return Ok(found(&real, Some(caveat.to_owned())));
        }
        let login = Login {
            key: resource.key,
            database: &recorded.database,
            role: &recorded.name,
            password: &password.reveal_as_text(),
            inspect: Some(recorded.access),
        };
        let finding = self.0.logins.check(call, &self.0.server, login).await;
        let mut caveat = finding.password.enter(&mut real.password);
        match (finding.privileges, finding.password) {
            (Ok(Some(standing)), _) => {
                real.access = standing.access;
                real.privileges =
                    Privileges { connect: true, missing: standing.lacks, extra: standing.exceeds };
            }
            // If other drift was found, the failed read must not hide it.
            (Err(error), _) if real == *recorded => return Err(error),
            (_, Verdict::Unknown(reason)) => {
                caveat = Some(format!("its password and privileges could not be checked: {reason}"));
            }
            _ => caveat = Some("its privileges are not checked until its password is repaired".to_owned()),
        }
        Ok(found(&real, caveat))
    }

    /// A role whose grants were never made lacks `CONNECT`, so an update finishes it.
    pub async fn find(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        incarnation: &Incarnation,
    ) -> Result<Option<Object>, Error> {
        let wanted = User::from_settings(&plan::settings(desired.config, name(call, desired)))?;
        let look = async |admin: &Client| Account::own(admin, &wanted, &incarnation.key, None).await;
        let account = self.0.ask(call, look).await?;
        Ok(account.map(|it| self.object(&it.describe(&wanted), it.oid, &incarnation.password)))
    }

    pub async fn create(
        &self,
        call: Call<'_>,
        planned: &Planned,
        incarnation: &Incarnation,
    ) -> Result<Object, Error> {
        let wanted = &User::from_settings(&planned.object.settings)?;
        let Incarnation { key, password } = incarnation;
        let create = async |admin: &Client| {
            let home = Home::require(admin, call, &wanted.database).await?;
            // CREATE ROLE takes over no role that somebody else has made since the plan.
            let exists = Account::own(admin, wanted, key, None).await?.is_some();
            change::claim_role(admin, &wanted.name, exists, key, &password.reveal_as_text()).await?;
            let account = Account::own(admin, wanted, key, None).await?.ok_or_else(dropped)?;
            self.grant(admin, &home, &account, wanted).await?;
            Ok(self.object(wanted, account.oid, password))
        };
        self.change(call, wanted, create).await
    }

    pub async fn update(
        &self,
        call: Call<'_>,
        planned: &Planned,
        current: Current<'_>,
    ) -> Result<Object, Error> {
        let seen = &User::from_settings(&current.real.settings)?;
        let mut wanted = User::from_settings(&planned.object.settings)?;
        let has_new_database = planned.changes_unseen;
        if has_new_database {
            wanted.privileges = Privileges::default();
        }
        let wanted = &wanted;
        let key = current.recorded.key;
        let update = async |admin: &Client| {
            let name = &seen.name;
            let account = Account::own(admin, seen, key, oid(current.real)).await?.ok_or_else(dropped)?;
            let version = catalog::version(admin).await?;
            let mut repairs = Vec::from_iter(sql::set_powers(name, seen.role, wanted.role));
            if wanted.role.marked && !account.role.marked {
                repairs.push(sql::mark_role(name, key));
            }
            let is_unwanted =
                |role: &String| seen.member_of.contains(role) && !wanted.member_of.contains(role);
            let unwanted = account.memberships.iter().filter(|it| is_unwanted(&it.role));
            repairs.extend(unwanted.map(|it| sql::leave_role(name, &it.role, &it.grantor, version)));
            run_all(admin, repairs).await?;
            if has_new_database || seen.access != wanted.access || seen.privileges != wanted.privileges {
                let home = Home::require(admin, call, &wanted.database).await?;
                self.grant(admin, &home, &account, wanted).await?;
            }

            let rotates = wanted.password.is_newer_than(seen.password);
            let mut password = password(current.real).clone();
            if rotates {
                password = rotation::rotate(admin, name).await?;
            } else if wanted.password.repairs(seen.password) {
                change::set_password(admin, name, &password.reveal_as_text()).await?;
            }
            let reached = User { password: wanted.password.after(seen.password, rotates), ..wanted.clone() };
            Ok(self.object(&reached, account.oid, &password))
        };
        let result = self.change(call, wanted, update).await;
        self.0.logins.forget(key);
        result
    }

    /// The role is locked out first, so it has no access even if something keeps it from being dropped.
    pub async fn delete(&self, call: Call<'_>, current: Current<'_>) -> Result<(), Error> {
        let user = &User::from_settings(&current.real.settings)?;
        let delete = async |admin: &Client| {
            let name = &user.name;
            let Some(account) = Account::own(admin, user, current.recorded.key, oid(current.real)).await?
            else {
                return Ok(());
            };
            change::join_role(admin, name).await?;
            run_all(admin, sql::set_powers(name, account.role, Role { login: false, ..account.role }))
                .await?;
            admin.batch_execute(&sql::end_all_sessions(name)).await?;
            if let Some(home) = Home::find(admin, call, &user.database).await? {
                home.as_owner(&self.0.server, admin, async |owner| {
                    privileges::revoke(owner, account.oid).await
                })
                .await?;
            }
            if catalog::is_needed(admin, account.oid).await? {
                return Err(Error::Permanent(
                    "the user can no longer log in, but it has objects or privileges that Joomiz can't take away. \
                     A superuser can run REASSIGN OWNED and then DROP OWNED for it, in each database that has any"
                        .to_owned(),
                ));
            }
            run_all(admin, [sql::drop_role(name)]).await
        };
        self.change(call, user, delete).await
    }

    async fn grant(
        &self,
        admin: &Client,
        home: &Home,
        account: &Account,
        wanted: &User,
    ) -> Result<(), Error> {
        let grant =
            async |owner: &tokio_postgres::Client| privileges::grant(owner, account.oid, wanted.access).await;
        let standing = home.as_owner(&self.0.server, admin, grant).await?;
        if standing.exceeds && !wanted.privileges.extra {
            return Err(Error::Permanent(
                "the user has privileges beyond its access that the database's owner can't revoke; \
                 the role that granted them, or a superuser, has to"
                    .to_owned(),
            ));
        }
        if standing.lacks {
            return Err(Error::transient("tables were made while the privileges were being granted"));
        }
        Ok(())
    }

    async fn change<T>(
        &self,
        call: Call<'_>,
        user: &User,
        work: impl AsyncFnOnce(&Client) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let in_turn = async {
            let _turn = self.0.turn_in(&user.database).await;
            self.0.server.as_admin(work).await
        };
        call.change(in_turn).await
    }

    fn object(&self, user: &User, oid: u32, password: &Value) -> Object {
        Object {
            external_id: external_id(Some(oid), &user.name),
            settings: user.settings(),
            outputs: self.0.outputs(&user.database.as_str().into(), &user.name.as_str().into(), password),
            state: None,
        }
    }
}

fn oid(object: &Object) -> Option<u32> {
    split_external_id(&object.external_id).0
}

fn dropped() -> Error {
    Error::Permanent("the user was dropped meanwhile".to_owned())
}
