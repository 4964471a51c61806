//! A user's privileges inside its database: what each access allows, and how reality differs.
//!
//! One query, in `privileges.sql`, serves both the comparison and the repair, so the two can't disagree. The
//! server quotes the objects' names, and none of them gets into a message.

use serde::{Deserialize, Serialize};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, SimpleQueryMessage, SimpleQueryRow};

use super::sql;
use crate::provisioner::Error;

/// The owner chooses the database's `search_path`, and could put its own functions first.
const PLAINLY: &str = "SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL jit = off";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
}

impl Access {
    /// The privileges on each kind of object, as rows of SQL.
    fn level(self) -> String {
        let (table, sequence) = match self {
            Self::Read => ("SELECT", "SELECT"),
            Self::Write => ("SELECT,INSERT,UPDATE,DELETE", "SELECT,USAGE,UPDATE"),
        };
        let kinds = [("database", "CONNECT"), ("schema", "USAGE"), ("table", table), ("sequence", sequence)];
        kinds.map(|(kind, privileges)| format!("('{kind}', '{{{privileges}}}'::text[])")).join(", ")
    }

    fn other(self) -> Self {
        match self {
            Self::Read => Self::Write,
            Self::Write => Self::Read,
        }
    }
}

/// How a user's privileges compare with an access.
#[derive(Clone, Copy)]
pub struct Standing {
    pub access: Access,
    pub lacks: bool,
    pub exceeds: bool,
}

impl Standing {
    fn is_exact(self) -> bool {
        !self.lacks && !self.exceeds
    }
}

/// Roles are named by OID here, since a database of another encoding reads their names differently.
#[derive(Clone, Copy)]
enum Grantee {
    LoggedIn,
    Role(u32),
}

/// Compares the user who is logged in with the `recorded` access, or with the other if it has exactly that.
pub async fn standing(user: &Client, recorded: Access) -> Result<Standing, Error> {
    let standing = compare(user, Grantee::LoggedIn, recorded).await?;
    if standing.is_exact() {
        return Ok(standing);
    }
    let other = compare(user, Grantee::LoggedIn, recorded.other()).await?;
    Ok(if other.is_exact() { other } else { standing })
}

/// Gives the role exactly this access, as far as the owner can.
pub async fn grant(owner: &Client, role: u32, access: Access) -> Result<Standing, Error> {
    converge(owner, role, Some(access)).await?;
    compare(owner, Grantee::Role(role), access).await
}

/// Takes away all that the owner can. Unlike `DROP OWNED`, this drops no object.
pub async fn revoke(owner: &Client, role: u32) -> Result<(), Error> {
    converge(owner, role, None).await
}

async fn compare(client: &Client, grantee: Grantee, access: Access) -> Result<Standing, Error> {
    let select = "SELECT coalesce(bool_or(lacks), false), coalesce(bool_or(exceeds), false) FROM wrong";
    let rows = ask(client, grantee, Some(access), select).await?;
    let row = rows.first().ok_or_else(|| Error::transient("PostgreSQL gave no answer"))?;
    Ok(Standing { access, lacks: row.try_get(0)? == Some("t"), exceeds: row.try_get(1)? == Some("t") })
}

/// All changes are one transaction, so neither a crash nor a running query sees half of them.
async fn converge(owner: &Client, role: u32, access: Option<Access>) -> Result<(), Error> {
    let select = "
        SELECT format('%sREVOKE ALL %s FROM %s CASCADE', prefix, target, role::regrole)
               || CASE WHEN allowed = '{}' THEN ''
                  ELSE format('; %sGRANT %s %s TO %s', prefix, array_to_string(allowed, ', '), target, role::regrole) END
        FROM wrong WHERE is_owned AND (lacks OR exceeds)";
    let mut statements = vec![PLAINLY];
    let rows = ask(owner, Grantee::Role(role), access, select).await?;
    for row in &rows {
        statements.extend(row.try_get(0)?);
    }
    owner.batch_execute(&sql::unhindered(&statements.join("; "))).await.map_err(without_names)
}

/// Without an access, the role is leaving, and nothing is allowed to it.
async fn ask(
    client: &Client,
    grantee: Grantee,
    access: Option<Access>,
    select: &str,
) -> Result<Vec<SimpleQueryRow>, Error> {
    let role = match grantee {
        Grantee::LoggedIn => "quote_ident(session_user)::regrole::oid".to_owned(),
        Grantee::Role(oid) => format!("{oid}::oid"),
    };
    let level = access.map_or_else(|| "('', '{}'::text[])".to_owned(), Access::level);
    let is_leaving = access.is_none();
    let query = format!(
        "{PLAINLY}; WITH asked (role, is_leaving) AS (SELECT {role}, {is_leaving}), \
         levels (kind, allowed) AS (VALUES {level}),\n{}\n{select}",
        include_str!("privileges.sql")
    );
    let answer = client.simple_query(&sql::unhindered(&query)).await.map_err(without_names)?;
    let rows = answer.into_iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some(row),
        _ => None,
    });
    Ok(rows.collect())
}

/// The server's message could quote a name that somebody unknown has typed.
fn without_names(error: tokio_postgres::Error) -> Error {
    let Some(code) = error.code().cloned() else { return error.into() };
    let message = format!(
        "PostgreSQL refuses work on the user's privileges with SQLSTATE {}; its log tells more",
        code.code()
    );
    // A migration may have dropped an object since it was listed.
    let is_gone = [SqlState::UNDEFINED_TABLE, SqlState::UNDEFINED_COLUMN, SqlState::INVALID_SCHEMA_NAME]
        .contains(&code);
    if is_gone || matches!(Error::from(error), Error::Transient { .. }) {
        Error::transient(message)
    } else {
        Error::Permanent(message)
    }
}
