//! Whether a create would succeed, beyond the server having what the file names.
//!
//! PostgreSQL has no dry run for `CREATE DATABASE`, and the new owner doesn't exist yet. So the
//! server's own rules are applied here, to facts from its catalog. They are asked when planning, and
//! again just before a replacement drops the old database.

use deadpool_postgres::Client;

use super::catalog;
use super::database::split_external_id;
use super::plan::{plain, refuse, verdict};
use crate::model::Problem;
use crate::provisioner::{Error, Own};
use crate::value::text::mention;
use crate::value::{Path, Value};

/// The text parameters whose values mean the same in every database.
const PORTABLE_TEXTS: [&str; 6] =
    ["datestyle", "lc_monetary", "lc_numeric", "lc_time", "timezone", "timezone_abbreviations"];

const ADD_LATER: &str = "leave it out until the database exists";

/// `encoding` and `locale` are what the new database would get.
pub async fn check(
    admin: &Client,
    config: &Value,
    encoding: &Value,
    locale: &Value,
    own: Own<'_>,
) -> Result<(), Error> {
    if !catalog::can_administer(admin).await? {
        return Err(Error::refusal("the Provisioner's administrator needs CREATEDB and CREATEROLE"));
    }
    let replaced = own.external_id.map(|id| split_external_id(id).1);
    if let Some(name) = replaced {
        check_old_role_can_go(admin, name, own).await?;
    }
    if let (Some(encoding), Some(locale)) = (encoding.reveal_text(), locale.reveal_text()) {
        check_encoding(admin, encoding, locale).await?;
        check_owner_can_speak(admin, config, encoding).await?;
    }
    let mut problems = extension_problems(admin, config).await?;
    problems.extend(parameter_problems(admin, config, replaced.is_some()).await?);
    verdict(problems)
}

/// The role is dropped after its database. If that failed, the create would never start.
async fn check_old_role_can_go(admin: &Client, name: &str, own: Own<'_>) -> Result<(), Error> {
    let is_ours = catalog::one(admin, name).await?.key().is_some_and(|key| own.has_key(key));
    if !is_ours {
        return Ok(());
    }
    let obstacle = if !catalog::can_drop_role(admin, name).await? {
        "the Provisioner's administrator may not drop that role"
    } else if catalog::is_needed_outside_its_database(admin, name).await? {
        "that role has privileges or objects outside this database; revoke or reassign them first"
    } else {
        return Ok(());
    };
    Err(Error::refusal(format!("a replacement drops the database's owner too, and {obstacle}")))
}

async fn check_encoding(admin: &Client, encoding: &str, locale: &str) -> Result<(), Error> {
    if encoding == "SQL_ASCII" && plain(locale) != "c" && !catalog::is_superuser(admin).await? {
        return refuse("locale", "only a superuser can give SQL_ASCII another locale than C");
    }
    Ok(())
}

/// Parameters and extensions are set over a connection to the new database, which recodes all text.
async fn check_owner_can_speak(admin: &Client, config: &Value, encoding: &str) -> Result<(), Error> {
    let parameters = config.field("parameters");
    if parameters.entries().is_empty() && config.field("extensions").items().is_empty() {
        return Ok(());
    }
    if encoding == "MULE_INTERNAL" {
        return refuse("encoding", "Joomiz can't log in to such a database to set parameters or extensions");
    }
    // Names and parameters are kept for the whole server, in the encoding of whoever wrote them.
    let is_ascii = |value: &Value| value.texts().iter().all(|text| text.is_ascii());
    let setting = if !is_ascii(parameters) {
        "parameters"
    } else if !is_ascii(config.field("name")) && !parameters.entries().is_empty() {
        "name"
    } else {
        return Ok(());
    };
    if encoding == "SQL_ASCII" || encoding == catalog::own_encoding(admin).await? {
        return Ok(());
    }
    refuse(setting, format!("with parameters and the encoding {encoding}, this can hold only ASCII"))
}

async fn extension_problems(admin: &Client, config: &Value) -> Result<Vec<Problem>, Error> {
    let listed = config.field("extensions");
    let names: Vec<&str> = listed.texts().into_iter().collect();
    let mut problems = Vec::new();
    if names.is_empty() {
        return Ok(problems);
    }
    let mut report = |message: String| problems.push(Problem::new(Path::of(["extensions"]), message));
    for extension in catalog::extension_needs(admin, &names).await? {
        let name = mention(&extension.name);
        if extension.needs_superuser {
            report(format!("only a superuser can install {name}; {ADD_LATER} and one has done so"));
        }
        // An item that is still unknown could be the one that is needed.
        if listed.is_known() {
            for needed in
                extension.requires.iter().filter(|it| *it != "plpgsql" && !names.contains(&it.as_str()))
            {
                report(format!("{name} needs the extension {}; list that too", mention(needed)));
            }
        }
    }
    Ok(problems)
}

/// A first create that fails on a parameter is mended in place, so it gets the benefit of any doubt.
async fn parameter_problems(
    admin: &Client,
    config: &Value,
    is_replacement: bool,
) -> Result<Vec<Problem>, Error> {
    let parameters = config.field("parameters").entries();
    let names: Vec<&str> =
        parameters.iter().filter(|(_, it)| !it.is_null()).map(|(name, _)| name.as_str()).collect();
    let mut problems = Vec::new();
    if names.is_empty() {
        return Ok(problems);
    }
    // Installing an extension can define parameters, which mostly bear its name.
    let extensions = config.field("extensions");
    let may_come_with_extension = |name: &str| match name.split_once('.') {
        None => false,
        Some((prefix, _)) if is_replacement => extensions.texts().contains(prefix),
        Some(_) => !extensions.items().is_empty() || !extensions.is_known(),
    };
    for name in catalog::privileged_parameters(admin, &names).await? {
        if !may_come_with_extension(&name) {
            let message = format!(
                "a new database's owner may not set this parameter; {ADD_LATER}, or have a superuser \
                 GRANT SET ON PARAMETER to PUBLIC"
            );
            problems.push(Problem { in_key: true, ..Problem::new(Path::of(["parameters", &name]), message) });
        }
    }
    if is_replacement {
        for (name, value) in parameters {
            if PORTABLE_TEXTS.contains(&name.to_lowercase().as_str())
                && let Some(value) = value.reveal_text()
                && !catalog::takes_text(admin, name, value).await?
            {
                let message = "PostgreSQL doesn't take this value for the parameter";
                problems.push(Problem::new(Path::of(["parameters", name]), message));
            }
        }
    }
    Ok(problems)
}
