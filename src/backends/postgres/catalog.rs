//! Reading the server's catalog.

use std::collections::{BTreeMap, BTreeSet};

use deadpool_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Row, SimpleQueryMessage};

use super::database::{Database, Overrides, Role};
use super::ownership::Named;
use super::password::PasswordState;
use super::sql;
use crate::provisioner::Error;

/// What `datconnlimit` is while a database is being dropped.
const INVALID: i32 = -2;

/// The columns of the locale provider differ by version, so they are read through JSON.
const NAMED: &str = "
    SELECT d.oid, pg_get_userbyid(d.datdba)::text AS owner, pg_encoding_to_char(d.encoding)::text AS encoding,
           d.datcollate::text, d.datctype::text, whole ->> 'datlocprovider' AS provider,
           coalesce(whole ->> 'datlocale', whole ->> 'daticulocale') AS provider_locale,
           d.datconnlimit, d.datallowconn, s.setconfig,
           has_database_privilege('public', d.oid, 'CONNECT') AS public_connect,
           r.rolcanlogin, r.rolsuper, r.rolcreatedb, r.rolcreaterole, r.rolreplication, r.rolbypassrls,
           c.description
    FROM unnest($1::text[]) WITH ORDINALITY AS wanted (name, position)
    LEFT JOIN pg_database d ON d.datname = wanted.name::name
    CROSS JOIN to_jsonb(d) AS whole
    LEFT JOIN pg_db_role_setting s ON s.setdatabase = d.oid AND s.setrole = 0
    LEFT JOIN pg_roles r ON r.rolname = wanted.name::name
    LEFT JOIN pg_shdescription c ON c.objoid = r.oid AND c.classoid = 'pg_authid'::regclass
    ORDER BY wanted.position";

/// One answer for each name, in order.
pub async fn named(admin: &Client, names: &[&str]) -> Result<Vec<Named>, Error> {
    let rows = admin.query(&admin.prepare_cached(NAMED).await?, &[&names]).await?;
    Ok(names.iter().zip(rows).map(|(name, row)| from_row(name, &row)).collect::<Result<_, _>>()?)
}

pub async fn one(admin: &Client, name: &str) -> Result<Named, Error> {
    Ok(named(admin, &[name]).await?.pop().unwrap_or_default())
}

fn from_row(name: &str, row: &Row) -> Result<Named, tokio_postgres::Error> {
    let mut named =
        Named { oid: row.try_get("oid")?, role_comment: row.try_get("description")?, ..Named::default() };
    if named.oid.is_some() {
        let parameters: Option<Vec<&str>> = row.try_get("setconfig")?;
        let parameters = parameters.into_iter().flatten().filter_map(|pair| pair.split_once('='));
        let locale: String = row.try_get("datcollate")?;
        let provider: Option<&str> = row.try_get("provider")?;
        let provider_locale: Option<String> = row.try_get("provider_locale")?;
        let overrides = Overrides {
            ctype: Some(row.try_get("datctype")?).filter(|ctype| *ctype != locale),
            icu_locale: provider_locale.clone().filter(|_| provider == Some("i")),
            builtin_locale: provider_locale.filter(|_| provider == Some("b")),
        };
        let connection_limit = row.try_get("datconnlimit")?;
        named.database = Some(Database {
            name: name.to_owned(),
            owner: row.try_get("owner")?,
            encoding: row.try_get("encoding")?,
            locale,
            overrides,
            connection_limit,
            half_dropped: connection_limit == INVALID,
            allow_connections: row.try_get("datallowconn")?,
            public_connect: row.try_get::<_, Option<bool>>("public_connect")?.unwrap_or(false),
            parameters: parameters.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            extensions: BTreeSet::new(),
            password: PasswordState::default(),
            role: None,
        });
    }
    named.role = role_in(row)?;
    Ok(named)
}

/// The role in a row that has the columns of `pg_roles`. Whether it is marked is left to the caller.
pub fn role_in(row: &Row) -> Result<Option<Role>, tokio_postgres::Error> {
    let Some(login) = row.try_get("rolcanlogin")? else { return Ok(None) };
    Ok(Some(Role {
        exists: true,
        marked: false,
        login,
        superuser: row.try_get("rolsuper")?,
        createdb: row.try_get("rolcreatedb")?,
        createrole: row.try_get("rolcreaterole")?,
        replication: row.try_get("rolreplication")?,
        bypassrls: row.try_get("rolbypassrls")?,
    }))
}

/// Every database has plpgsql, so it counts only where the file lists it.
pub async fn extensions(
    owner: &tokio_postgres::Client,
    with_plpgsql: bool,
) -> Result<BTreeSet<String>, Error> {
    let answer = owner.simple_query(&sql::unhindered("SELECT extname FROM pg_catalog.pg_extension")).await?;
    let names = answer.iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.try_get(0).ok().flatten(),
        _ => None,
    });
    Ok(names.filter(|name| with_plpgsql || *name != "plpgsql").map(str::to_owned).collect())
}

pub async fn available_extensions(admin: &Client) -> Result<Vec<String>, Error> {
    texts(admin, "SELECT name::text FROM pg_available_extensions").await
}

/// The names of the parameters that can be set for a database, in lower case.
pub async fn parameters(admin: &Client) -> Result<Vec<String>, Error> {
    texts(admin, "SELECT lower(name) FROM pg_settings WHERE context IN ('user', 'superuser')").await
}

async fn texts(client: &tokio_postgres::Client, query: &str) -> Result<Vec<String>, Error> {
    Ok(client.query(query, &[]).await?.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
}

/// The database whose encoding and locale a new one gets when it asks for none.
pub async fn template(admin: &Client) -> Result<Database, Error> {
    let template = one(admin, "template0").await?.database;
    template.ok_or_else(|| Error::Permanent("the server has no database template0".to_owned()))
}

/// The server's own name for an encoding, if a database can have it.
pub async fn encoding(admin: &Client, name: &str) -> Result<Option<String>, Error> {
    // The encodings numbered after KOI8U are for clients only.
    let query = "SELECT pg_encoding_to_char(id)::text FROM pg_char_to_encoding($1::text::name) AS id
                 WHERE id BETWEEN 0 AND pg_char_to_encoding('KOI8U')";
    Ok(admin.query_opt(query, &[&name]).await?.map(|row| row.try_get(0)).transpose()?)
}

/// The operating system's locales, each with the encoding that it needs.
pub async fn locales(admin: &Client) -> Result<BTreeMap<String, String>, Error> {
    let query = "SELECT DISTINCT collcollate::text, pg_encoding_to_char(collencoding)::text
                 FROM pg_collation WHERE collprovider = 'c' AND collcollate IS NOT NULL";
    let pair = |row: &Row| Ok::<_, tokio_postgres::Error>((row.try_get(0)?, row.try_get(1)?));
    Ok(admin.query(query, &[]).await?.iter().map(pair).collect::<Result<_, _>>()?)
}

pub async fn owns_another_database(admin: &Client, role: &str) -> Result<bool, Error> {
    let query = "SELECT FROM pg_database WHERE pg_get_userbyid(datdba) = $1::text::name AND datname <> $1::text::name";
    Ok(!admin.query(query, &[&role]).await?.is_empty())
}

/// Whether the server takes the value. A text can mean something else in each database, so only
/// numbers, switches and choices are tried, for the length of one statement.
pub async fn takes_value(admin: &Client, parameter: &str, value: &str) -> Result<bool, Error> {
    let query = "SELECT set_config(name, $2, true) IS NULL FROM pg_settings
                 WHERE lower(name) = lower($1) AND context = 'user' AND vartype <> 'string' AND name NOT LIKE 'transaction%'";
    try_value(admin, query, parameter, value).await
}

/// Like `takes_value`, for a text that is known to mean the same in every database.
pub async fn takes_text(admin: &Client, parameter: &str, value: &str) -> Result<bool, Error> {
    try_value(admin, "SELECT set_config($1, $2, true) IS NULL", parameter, value).await
}

async fn try_value(admin: &Client, query: &str, parameter: &str, value: &str) -> Result<bool, Error> {
    match admin.query(query, &[&parameter, &value]).await {
        Err(error) if error.code() == Some(&SqlState::INVALID_PARAMETER_VALUE) => Ok(false),
        answer => Ok(answer.map(|_| true)?),
    }
}

/// Whether Joomiz or the server itself needs the database.
pub async fn is_reserved(admin: &Client, name: &str) -> Result<bool, Error> {
    let query = "SELECT FROM pg_database WHERE datname = $1::text::name AND (datistemplate OR datname = current_database())";
    Ok(admin.query_opt(query, &[&name]).await?.is_some())
}

pub async fn version(admin: &Client) -> Result<i32, Error> {
    Ok(admin.query_one("SELECT current_setting('server_version_num')::int", &[]).await?.try_get(0)?)
}

pub async fn can_administer(admin: &Client) -> Result<bool, Error> {
    let query = "SELECT rolsuper OR rolcreatedb AND rolcreaterole FROM pg_roles WHERE rolname = current_user";
    Ok(admin.query_one(query, &[]).await?.try_get(0)?)
}

pub async fn own_name(admin: &Client) -> Result<String, Error> {
    Ok(admin.query_one("SELECT current_user::text", &[]).await?.try_get(0)?)
}

pub async fn is_superuser(admin: &Client) -> Result<bool, Error> {
    Ok(admin
        .query_one("SELECT rolsuper FROM pg_roles WHERE rolname = current_user", &[])
        .await?
        .try_get(0)?)
}

/// The encoding of the administrator's own database.
pub async fn own_encoding(admin: &Client) -> Result<String, Error> {
    Ok(admin.query_one("SELECT current_setting('server_encoding')", &[]).await?.try_get(0)?)
}

pub async fn has_rights_of(admin: &Client, role: &str) -> Result<bool, Error> {
    let query = "SELECT FROM pg_roles WHERE rolname = $1::text::name AND pg_has_role(oid, 'USAGE')";
    Ok(admin.query_opt(query, &[&role]).await?.is_some())
}

/// The roles that are connected to the database, and whose sessions the administrator may not end.
pub async fn other_users(admin: &Client, database: &str) -> Result<Vec<String>, Error> {
    let query = "SELECT DISTINCT usename::text FROM pg_stat_activity
                 WHERE datname = $1::text::name AND NOT pg_has_role(usesysid, 'USAGE')
                   AND NOT pg_has_role('pg_signal_backend', 'USAGE')";
    Ok(admin.query(query, &[&database]).await?.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
}

pub async fn can_drop_role(admin: &Client, role: &str) -> Result<bool, Error> {
    // From version 16 on, CREATEROLE reaches only the roles that it has the admin option for.
    let query = "SELECT FROM pg_roles me, pg_roles it
                 WHERE me.rolname = current_user AND it.rolname = $1::text::name
                   AND (me.rolsuper OR NOT it.rolsuper AND (current_setting('server_version_num')::int < 160000
                        OR pg_has_role(it.oid, 'MEMBER WITH ADMIN OPTION')))";
    Ok(admin.query_opt(query, &[&role]).await?.is_some())
}

/// Whether anything would still depend on the role once the database of its name is dropped.
pub async fn is_needed_outside_its_database(admin: &Client, role: &str) -> Result<bool, Error> {
    let query = "SELECT FROM pg_shdepend s
                 JOIN pg_roles r ON s.refclassid = 'pg_authid'::regclass AND s.refobjid = r.oid
                 JOIN pg_database d ON d.datname = r.rolname
                 WHERE r.rolname = $1::text::name AND s.dbid <> d.oid
                   AND NOT (s.classid = 'pg_database'::regclass AND s.objid = d.oid)
                 LIMIT 1";
    Ok(admin.query_opt(query, &[&role]).await?.is_some())
}

/// Whether the role exists, and the administrator may not give it a password.
pub async fn is_out_of_reach(admin: &Client, role: &str) -> Result<bool, Error> {
    Ok(one(admin, role).await?.role.is_some() && !can_drop_role(admin, role).await?)
}

/// Whether any object or privilege depends on the role.
pub async fn is_needed(admin: &Client, role: u32) -> Result<bool, Error> {
    let query = "SELECT FROM pg_shdepend WHERE refclassid = 'pg_authid'::regclass AND refobjid = $1 LIMIT 1";
    Ok(admin.query_opt(query, &[&role]).await?.is_some())
}

pub async fn has_expired(admin: &Client, role: &str) -> Result<bool, Error> {
    let query = "SELECT FROM pg_roles WHERE rolname = $1::text::name AND rolvaliduntil < now()";
    Ok(admin.query_opt(query, &[&role]).await?.is_some())
}

pub struct ExtensionNeeds {
    pub name: String,
    pub needs_superuser: bool,
    pub requires: Vec<String>,
}

/// What it takes to install the default version of each of these extensions.
pub async fn extension_needs(admin: &Client, names: &[&str]) -> Result<Vec<ExtensionNeeds>, Error> {
    // The module pgextwlist lets a database's owner install the extensions on its list.
    let query = "SELECT name::text, coalesce(v.requires::text[], '{}'),
                        v.superuser AND NOT v.trusted AND name::text <> ALL (string_to_array(
                            replace(coalesce(current_setting('extwlist.extensions', true), ''), ' ', ''), ','))
                 FROM pg_available_extensions e JOIN pg_available_extension_versions v USING (name)
                 WHERE v.version = e.default_version AND name::text = ANY ($1::text[]) ORDER BY 1";
    let mut all = Vec::new();
    for row in admin.query(query, &[&names]).await? {
        all.push(ExtensionNeeds {
            name: row.try_get(0)?,
            requires: row.try_get(1)?,
            needs_superuser: row.try_get(2)?,
        });
    }
    Ok(all)
}

/// Those of the parameters that a role without privileges of its own can't set for its database.
pub async fn privileged_parameters(admin: &Client, names: &[&str]) -> Result<Vec<String>, Error> {
    let is_granted = match version(admin).await? {
        15_00_00.. => "has_parameter_privilege('public', wanted, 'SET')",
        _ => "false",
    };
    let query = format!(
        "SELECT wanted FROM unnest($1::text[]) AS wanted
         WHERE lower(wanted) NOT IN (SELECT lower(name) FROM pg_settings WHERE context = 'user') AND NOT {is_granted}"
    );
    Ok(admin.query(&query, &[&names]).await?.iter().map(|row| row.try_get(0)).collect::<Result<_, _>>()?)
}
