//! Running the statements that take a database from how it is to how it is wanted.

use deadpool_postgres::Client;
use tokio_postgres::error::SqlState;

use super::database::Database;
use super::server::Server;
use super::sql::Password;
use super::{catalog, sql};
use crate::model::Key;
use crate::provisioner::Error;
use crate::value::{Redactor, Value};

pub struct Work<'a> {
    pub server: &'a Server,
    pub admin: &'a Client,
    pub key: &'a Key,
    pub password: &'a str,
}

impl Work<'_> {
    /// Makes the role and a closed database, or whichever of them an earlier attempt has not.
    pub async fn create(&self, wanted: &Database) -> Result<Database, Error> {
        let admin = self.admin;
        let name = wanted.name.as_str();
        let named = catalog::one(admin, name).await?;
        if named.key() != Some(self.key) {
            // Neither statement takes over what somebody else has made since the plan.
            claim_role(admin, name, false, self.key, self.password).await?;
        }
        if named.key() != Some(self.key) || named.database.is_none() {
            let created =
                admin.batch_execute(&sql::create_database(wanted, catalog::version(admin).await?)).await;
            if let Err(error) = created {
                // Without a refusal the database may exist, so the marked role stays for `find` to see.
                if error.as_db_error().is_some() {
                    admin.batch_execute(&sql::drop_role(name)).await?;
                }
                return Err(error.into());
            }
        }
        let created = catalog::one(admin, name).await?.ours(self.key, None);
        created.ok_or_else(|| Error::transient("the database was dropped as soon as it was made"))
    }

    pub async fn converge(&self, real: &Database, wanted: &Database) -> Result<(), Error> {
        let (Some(role), Some(wanted_role)) = (real.role, wanted.role) else {
            return self.converge_imported(real, wanted).await;
        };
        let claim = async || claim_role(self.admin, &real.name, role.exists, self.key, self.password).await;
        if !role.exists && wanted_role.exists {
            claim().await?;
        }
        if let Err(refusal) = join_role(self.admin, &real.name).await {
            return self.converge_as_owner(real, wanted, refusal).await;
        }
        run_all(self.admin, sql::restore_ownership(real, wanted)).await?;
        if role.exists && !role.marked && wanted_role.marked {
            claim().await?;
        }
        let inside = [sql::set_parameters(real, wanted), sql::set_extensions(real, wanted)].concat();
        if inside.is_empty() {
            return run_all(self.admin, sql::set_connections(real, wanted)).await;
        }
        // The owner has to get in, also where the database is to stay closed.
        let opened = Database { allow_connections: true, connection_limit: -1, ..Database::default() };
        let meanwhile = [wanted, real].into_iter().find(|it| it.is_open()).unwrap_or(&opened);
        run_all(self.admin, sql::set_connections(real, meanwhile)).await?;
        let result = self.run_as_owner(&real.name, inside).await;
        let meanwhile = Database { name: real.name.clone(), ..meanwhile.clone() };
        run_all(self.admin, sql::set_connections(&meanwhile, wanted)).await?;
        result
    }

    /// For a role that an earlier administrator made. Its own login can do all but close the database or
    /// change the role.
    async fn converge_as_owner(
        &self,
        real: &Database,
        wanted: &Database,
        refusal: Error,
    ) -> Result<(), Error> {
        if !real.admits_its_role() || !wanted.allow_connections || real.role != wanted.role {
            return Err(refusal);
        }
        let mut statements = [
            sql::restore_ownership(real, wanted),
            sql::set_parameters(real, wanted),
            sql::set_extensions(real, wanted),
        ]
        .concat();
        statements.extend(sql::set_connections(real, wanted));
        self.run_as_owner(&real.name, statements).await
    }

    async fn run_as_owner(&self, name: &str, statements: Vec<String>) -> Result<(), Error> {
        let change =
            async |owner: &tokio_postgres::Client| run_each(owner, statements, sql::unhindered).await;
        Ok(self.server.as_owner(name, self.password, change).await?)
    }

    /// Joomiz has no password for an imported database, so the administrator takes the owner's role.
    async fn converge_imported(&self, real: &Database, wanted: &Database) -> Result<(), Error> {
        run_all(self.admin, sql::restore_ownership(real, wanted)).await?;
        let parameters =
            sql::set_parameters(real, wanted).into_iter().map(|it| sql::as_role(&wanted.owner, &it));
        run_all(self.admin, sql::set_connections(real, wanted).into_iter().chain(parameters)).await
    }
}

/// Makes a role with its mark and its password, or gives both to one that `exists`.
pub async fn claim_role(
    admin: &Client,
    name: &str,
    exists: bool,
    key: &Key,
    password: &str,
) -> Result<(), Error> {
    let version = catalog::version(admin).await?;
    send_password(admin, password, |password| sql::claim_role(name, exists, key, password, version)).await
}

pub async fn set_password(admin: &Client, name: &str, password: &str) -> Result<(), Error> {
    if catalog::is_out_of_reach(admin, name).await? {
        return Err(Error::Permanent(out_of_reach(admin, name).await?));
    }
    let has_expired = catalog::has_expired(admin, name).await?;
    send_password(admin, password, |password| sql::set_password(name, password, has_expired)).await
}

/// What to say about a role that the administrator may not change.
pub async fn out_of_reach(admin: &Client, name: &str) -> Result<String, Error> {
    Ok(format!(
        "the Provisioner's administrator may not change this role. Unless it is a superuser, the one who made it \
         can run: {};",
        sql::hand_over(name, &catalog::own_name(admin).await?)
    ))
}

/// No error quotes the statement or the password.
async fn send_password(
    admin: &Client,
    password: &str,
    statement: impl Fn(Password<'_>) -> String,
) -> Result<(), Error> {
    match admin.batch_execute(&statement(Password::Hashed(password))).await {
        // Some hosted services check a password's strength, or keep it for their own proxy.
        Err(error)
            if error.as_db_error().is_some_and(|it| it.message().to_lowercase().contains("password")) =>
        {
            let secrets = Redactor::of([&Value::from(password).sensitive()]);
            let answer = admin.batch_execute(&statement(Password::Plain(password))).await;
            answer.map_err(|error| Error::from(error).scrubbed(&secrets))
        }
        answer => Ok(answer?),
    }
}

/// Gives the administrator the rights of a role that another administrator has made.
pub async fn join_role(admin: &Client, name: &str) -> Result<(), Error> {
    if catalog::has_rights_of(admin, name).await? {
        return Ok(());
    }
    match admin.batch_execute(&sql::join_role(name, catalog::version(admin).await?)).await {
        Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
            Err(Error::Permanent(format!(
                "the Provisioner's administrator lacks the rights of the role. The one who made it, \
             or a superuser, can run: {};",
                sql::hand_over(name, &catalog::own_name(admin).await?)
            )))
        }
        answer => Ok(answer?),
    }
}

/// Drops a database and ends its sessions, as far as a limited administrator can.
pub async fn drop_database(admin: &Client, name: &str) -> Result<(), Error> {
    let version = catalog::version(admin).await?;
    for role in catalog::other_users(admin, name).await? {
        if admin.batch_execute(&sql::end_sessions(name, &role, version)).await.is_err() {
            admin.batch_execute("ROLLBACK").await?;
            return Err(Error::transient(
                "another role is connected, whose sessions the Provisioner's administrator may not end; \
                 close them, or have a superuser grant it pg_signal_backend",
            ));
        }
    }
    run_all(admin, [sql::drop_database(name)]).await
}

pub async fn run_all(
    client: &tokio_postgres::Client,
    statements: impl IntoIterator<Item = String>,
) -> Result<(), Error> {
    run_each(client, statements, str::to_owned).await
}

/// Runs all that can be run, each in the form that `wrap` gives it. One extension may need another, so
/// the rest is tried again for as long as that gets further.
async fn run_each(
    client: &tokio_postgres::Client,
    statements: impl IntoIterator<Item = String>,
    wrap: fn(&str) -> String,
) -> Result<(), Error> {
    let mut left: Vec<_> = statements.into_iter().collect();
    loop {
        let count = left.len();
        let mut failures = Vec::new();
        for statement in std::mem::take(&mut left) {
            if let Err(error) = client.batch_execute(&wrap(&statement)).await {
                failures.push(error);
                left.push(statement);
            }
        }
        match failures.into_iter().next() {
            None => return Ok(()),
            Some(_) if left.len() < count => {}
            Some(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
                let refusal = error.as_db_error().map_or("", |error| error.message());
                return Err(Error::Permanent(format!(
                    "PostgreSQL says: {refusal}. A superuser can run: {};",
                    left.iter().map(|it| sql::without_value(it)).collect::<Vec<_>>().join("; ")
                )));
            }
            Some(error) => return Err(error.into()),
        }
    }
}
