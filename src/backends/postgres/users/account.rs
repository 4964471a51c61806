//! What the administrator can see of a user from outside its database.

use deadpool_postgres::Client;
use tokio_postgres::Row;

use super::user::{Privileges, User};
use crate::backends::postgres::catalog::role_in;
use crate::backends::postgres::database::Role;
use crate::backends::postgres::ownership::key_in;
use crate::model::Key;
use crate::provisioner::Error;

const ACCOUNTS: &str = "
    SELECT r.oid, r.rolcanlogin, r.rolsuper, r.rolcreatedb, r.rolcreaterole, r.rolreplication, r.rolbypassrls,
           c.description, coalesce(d.datallowconn AND d.datconnlimit NOT IN (0, -2), false) AS is_open,
           EXISTS (SELECT FROM aclexplode(d.datacl) WHERE grantee = r.oid AND privilege_type = 'CONNECT') AS connect,
           m.roles, m.grantors
    FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS wanted (name, database, position)
    LEFT JOIN pg_roles r ON r.rolname = wanted.name::name
    LEFT JOIN pg_database d ON d.datname = wanted.database::name
    LEFT JOIN pg_shdescription c ON c.objoid = r.oid AND c.classoid = 'pg_authid'::regclass
    CROSS JOIN LATERAL (
        SELECT coalesce(array_agg(pg_get_userbyid(roleid)::text), '{}') AS roles,
               coalesce(array_agg(pg_get_userbyid(grantor)::text), '{}') AS grantors
        FROM pg_auth_members WHERE member = r.oid
    ) AS m
    ORDER BY wanted.position";

/// The role that has a user's name, whoever made it.
pub struct Account {
    pub oid: u32,
    pub role: Role,
    pub memberships: Vec<Membership>,
    pub is_database_open: bool,
    may_connect: bool,
    mark: Option<String>,
}

pub struct Membership {
    pub role: String,
    pub grantor: String,
}

impl Account {
    /// One answer for each user, in order.
    pub async fn of_all(admin: &Client, users: &[&User]) -> Result<Vec<Option<Self>>, Error> {
        let names: Vec<_> = users.iter().map(|it| &it.name).collect();
        let databases: Vec<_> = users.iter().map(|it| &it.database).collect();
        let rows = admin.query(&admin.prepare_cached(ACCOUNTS).await?, &[&names, &databases]).await?;
        Ok(rows.iter().map(Self::from_row).collect::<Result<_, _>>()?)
    }

    /// The user's role, if it is the resource's own.
    pub async fn own(
        admin: &Client,
        user: &User,
        key: &Key,
        oid: Option<u32>,
    ) -> Result<Option<Self>, Error> {
        Ok(Self::of_all(admin, &[user]).await?.pop().flatten().filter(|it| it.is_ours(key, oid)))
    }

    /// A restore gives the role another OID, but keeps its mark.
    pub fn is_ours(&self, key: &Key, oid: Option<u32>) -> bool {
        match &self.mark {
            Some(mark) => **mark == **key,
            None => oid == Some(self.oid),
        }
    }

    /// The `known` user, with all that this shows of it.
    pub fn describe(&self, known: &User) -> User {
        User {
            role: self.role,
            member_of: self.memberships.iter().map(|it| it.role.clone()).collect(),
            privileges: Privileges { connect: self.may_connect, ..known.privileges },
            ..known.clone()
        }
    }

    fn from_row(row: &Row) -> Result<Option<Self>, tokio_postgres::Error> {
        let Some(role) = role_in(row)? else { return Ok(None) };
        let mark = key_in(row.try_get("description")?).map(str::to_owned);
        let roles: Vec<String> = row.try_get("roles")?;
        let grantors: Vec<String> = row.try_get("grantors")?;
        Ok(Some(Self {
            oid: row.try_get("oid")?,
            role: Role { marked: mark.is_some(), ..role },
            memberships: roles
                .into_iter()
                .zip(grantors)
                .map(|(role, grantor)| Membership { role, grantor })
                .collect(),
            is_database_open: row.try_get("is_open")?,
            may_connect: row.try_get("connect")?,
            mark,
        }))
    }
}
