//! The statements that change things. Nothing here runs one.

use postgres_protocol::escape::{escape_identifier as identifier, escape_literal as literal};
use postgres_protocol::password::scram_sha_256;

use super::database::{Database, Role};
use super::ownership::mark;
use super::parameters;
use crate::model::Key;

#[derive(Clone, Copy)]
pub enum Password<'a> {
    /// The server sees only a hash of it.
    Hashed(&'a str),
    Plain(&'a str),
}

impl Password<'_> {
    fn literal(self) -> String {
        match self {
            Self::Hashed(password) => literal(&scram_sha_256(password.as_bytes())),
            Self::Plain(password) => literal(password),
        }
    }
}

/// An expired password is refused like a wrong one, so a date that has passed is lifted.
pub fn set_password(name: &str, password: Password<'_>, has_expired: bool) -> String {
    let validity = if has_expired { " VALID UNTIL 'infinity'" } else { "" };
    format!("ALTER ROLE {} PASSWORD {}{validity}", identifier(name), password.literal())
}

/// Makes the role, or takes one back that has lost its mark.
pub fn claim_role(name: &str, exists: bool, key: &Key, password: Password<'_>, version: i32) -> String {
    let role = identifier(name);
    let verb = if exists { "ALTER" } else { "CREATE" };
    let password = password.literal();
    let mark = mark_role(name, key);
    let join = join_role(name, version);
    format!("{verb} ROLE {role} LOGIN PASSWORD {password}; {mark}; {join}")
}

/// Without the owner's rights, a limited administrator can't alter a database, and its REVOKE only warns.
pub fn join_role(name: &str, version: i32) -> String {
    let options = if version >= 16_00_00 { " WITH SET TRUE, INHERIT TRUE" } else { "" };
    format!("GRANT {} TO CURRENT_USER{options}", identifier(name))
}

/// What somebody else has to run so that `admin` can manage a role.
pub fn hand_over(name: &str, admin: &str) -> String {
    format!("GRANT {} TO {} WITH ADMIN OPTION", identifier(name), identifier(admin))
}

/// Ends a role's sessions in a database. The rights that this takes last only for the transaction.
pub fn end_sessions(database: &str, role: &str, version: i32) -> String {
    format!(
        "BEGIN; {}; SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity \
         WHERE datname = {} AND usename = {}; ROLLBACK",
        join_role(role, version),
        literal(database),
        literal(role)
    )
}

/// The database starts closed, so that no other role gets in before PUBLIC's rights are revoked.
/// Another locale provider than libc is always the template's.
pub fn create_database(wanted: &Database, version: i32) -> String {
    let name = identifier(&wanted.name);
    let encoding = literal(&wanted.encoding);
    let locale = literal(&wanted.locale);
    let ctype = literal(wanted.overrides.ctype.as_ref().unwrap_or(&wanted.locale));
    let names_libc = version >= 15_00_00 && !wanted.overrides.has_other_provider();
    let provider = if names_libc { " LOCALE_PROVIDER libc" } else { "" };
    format!(
        "CREATE DATABASE {name} OWNER {name} TEMPLATE template0 ENCODING {encoding} \
         LC_COLLATE {locale} LC_CTYPE {ctype}{provider} ALLOW_CONNECTIONS false"
    )
}

/// Keeps the database's own parameters from stopping the statement. Nothing outlasts the transaction,
/// since a pooler gives the session to the team's programs next.
pub fn unhindered(statement: &str) -> String {
    format!("SET LOCAL statement_timeout = 0; SET TRANSACTION READ WRITE; {statement}")
}

pub fn drop_database(name: &str) -> String {
    format!("DROP DATABASE IF EXISTS {} WITH (FORCE)", identifier(name))
}

pub fn mark_role(name: &str, key: &Key) -> String {
    format!("COMMENT ON ROLE {} IS {}", identifier(name), literal(&mark(key)))
}

/// From version 16 on, a membership has to be revoked once for each role that has granted it.
pub fn leave_role(member: &str, role: &str, grantor: &str, version: i32) -> String {
    let grantor =
        if version >= 16_00_00 { format!(" GRANTED BY {}", identifier(grantor)) } else { String::new() };
    format!("REVOKE {} FROM {}{grantor}", identifier(role), identifier(member))
}

/// A session would outlive its role.
pub fn end_all_sessions(role: &str) -> String {
    format!("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = {}", literal(role))
}

pub fn drop_role(name: &str) -> String {
    format!("DROP ROLE IF EXISTS {}", identifier(name))
}

/// None if the role has the powers that are wanted.
pub fn set_powers(name: &str, real: Role, wanted: Role) -> Option<String> {
    let powers = |role: Role| {
        let Role { login, superuser, createdb, createrole, replication, bypassrls, .. } = role;
        [superuser, createdb, createrole, replication, bypassrls, login]
    };
    let words = ["SUPERUSER", "CREATEDB", "CREATEROLE", "REPLICATION", "BYPASSRLS", "LOGIN"];
    let changed =
        words.into_iter().zip(powers(real)).zip(powers(wanted)).filter(|((_, real), wanted)| real != wanted);
    let powers: Vec<_> =
        changed.map(|((word, _), has)| format!("{}{word}", if has { "" } else { "NO" })).collect();
    if powers.is_empty() {
        None
    } else {
        Some(format!("ALTER ROLE {} {}", identifier(name), powers.join(" ")))
    }
}

/// Puts right what no file sets: the role's powers, the owner, and who may connect.
pub fn restore_ownership(real: &Database, wanted: &Database) -> Vec<String> {
    let name = identifier(&real.name);
    let public = match wanted.public_connect {
        true => format!("GRANT CONNECT ON DATABASE {name} TO PUBLIC"),
        false => format!("REVOKE ALL ON DATABASE {name} FROM PUBLIC"),
    };
    let powers = set_powers(&real.name, real.role.unwrap_or_default(), wanted.role.unwrap_or_default());
    let mut statements = Vec::from_iter(powers);
    if real.owner != wanted.owner {
        statements.push(format!("ALTER DATABASE {name} OWNER TO {}", identifier(&wanted.owner)));
    }
    if real.public_connect != wanted.public_connect {
        statements.push(public);
    }
    statements
}

/// Runs the statement with the rights of `role`. Never use this inside that role's own database,
/// where its code could undo `SET ROLE`.
pub fn as_role(role: &str, statement: &str) -> String {
    format!("SET LOCAL ROLE {}; {statement}", identifier(role))
}

pub fn set_connections(real: &Database, wanted: &Database) -> Option<String> {
    let allow = wanted.allow_connections;
    let limit = wanted.connection_limit;
    let statement = format!(
        "ALTER DATABASE {} ALLOW_CONNECTIONS {allow} CONNECTION LIMIT {limit}",
        identifier(&real.name)
    );
    let is_unchanged = allow == real.allow_connections && limit == real.connection_limit;
    if is_unchanged { None } else { Some(statement) }
}

pub fn set_parameters(real: &Database, wanted: &Database) -> Vec<String> {
    let database = identifier(&real.name);
    let parameter = |name: &str| name.split('.').map(identifier).collect::<Vec<_>>().join(".");
    let resets = (real.parameters.keys().filter(|name| !wanted.parameters.contains_key(*name)))
        .map(|name| format!("ALTER DATABASE {database} RESET {}", parameter(name)));
    let sets = wanted.parameters.iter().filter(|(name, value)| real.parameters.get(*name) != Some(value));
    let sets = sets.map(|(name, value)| {
        let elements: Vec<_> = parameters::elements(name, value).iter().map(|it| literal(it)).collect();
        format!("ALTER DATABASE {database} SET {} TO {}", parameter(name), elements.join(", "))
    });
    resets.chain(sets).collect()
}

/// A statement fit for a message: a parameter's value may be a secret, in a spelling of SQL's own.
pub fn without_value(statement: &str) -> String {
    statement
        .split_once("\" TO ")
        .map_or_else(|| statement.to_owned(), |(start, _)| format!("{start}\" TO <value>"))
}

/// Without CASCADE, so that nothing goes or comes that the plan didn't name.
pub fn set_extensions(real: &Database, wanted: &Database) -> Vec<String> {
    let drops = real.extensions.difference(&wanted.extensions).filter(|name| *name != "plpgsql");
    let creates = wanted.extensions.difference(&real.extensions);
    (drops.map(|name| format!("DROP EXTENSION IF EXISTS {}", identifier(name))))
        .chain(creates.map(|name| format!("CREATE EXTENSION IF NOT EXISTS {}", identifier(name))))
        .collect()
}
