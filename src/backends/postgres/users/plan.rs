//! What a user's settings come to, and whether the apply could carry them out.

use deadpool_postgres::Client;

use super::home;
use super::user::Privileges;
use crate::backends::postgres::database::{Role, external_id};
use crate::backends::postgres::instance::{Instance, name};
use crate::backends::postgres::plan::{refuse, validate};
use crate::backends::postgres::{catalog, change, password, rotation};
use crate::model::{Object, Problem, Remark};
use crate::provisioner::{Call, Dependency, Desired, Error, Own, Planned, Taken};
use crate::value::{Path, Value};

const NOT_OURS: &str = "a user can only be for a postgres resource of the same file and Provisioner; \
    write ${{ resources.<id>.outputs.database }}";
const IMPORTED: &str =
    "privileges are granted as the owner, and Joomiz has no password for an imported database";
const OPEN_SCHEMA: &str = "on PostgreSQL 14 it can make tables in the schema public, until a superuser runs \
    REVOKE CREATE ON SCHEMA public FROM PUBLIC in its database";

pub async fn plan_create(
    instance: &Instance,
    call: Call<'_>,
    desired: Desired<'_>,
    own: Own<'_>,
) -> Result<Planned, Error> {
    let config = desired.config;
    check_settings(config)?;
    database_of(call, config)?;
    let name = name(call, desired);
    let check = async |admin: &Client| {
        if !catalog::can_administer(admin).await? {
            return Err(Error::refusal("the Provisioner's administrator needs CREATEDB and CREATEROLE"));
        }
        if let Some(name) = name.reveal_text() {
            check_name_is_free(admin, name, own).await?;
        }
        catalog::version(admin).await
    };
    let mut remarks = Vec::new();
    if instance.ask(call, check).await? < 15_00_00 {
        remarks.push(remark(OPEN_SCHEMA));
    }
    let outputs = instance.outputs(config.field("database"), &name, &Value::Unknown);
    let claim = name.reveal_text().map(str::to_owned);
    let object = Object { settings: settings(config, name), outputs, ..Object::default() };
    Ok(Planned { object, claim, remarks, ..Planned::default() })
}

pub async fn plan_update(
    instance: &Instance,
    call: Call<'_>,
    desired: Desired<'_>,
    real: &Object,
) -> Result<Planned, Error> {
    let config = &*desired.config_for(real);
    check_settings(config)?;
    let database = database_of(call, config)?;
    let name = Some(config.field("name")).filter(|it| !it.is_null()).unwrap_or(real.settings.field("name"));
    let settings = settings(config, name.clone()).keeping(desired.ignored, &real.settings);
    let differs = |key: &&str| settings.field(key).reveal() != real.settings.field(key).reveal();
    let forced_by: Vec<_> =
        ["name", "database"].into_iter().filter(differs).map(|key| Path::of([key])).collect();
    let mut planned =
        Planned { object: Object { settings, ..real.clone() }, forced_by, ..Planned::default() };
    if planned.forced_by.is_empty() && database.is_some_and(|it| it.is_new) {
        // The privileges go with the old database. By the time of this step they differ from what the plan saw,
        // which must not count as a change by hand.
        planned.object.settings =
            planned.object.settings.keeping([&Path::of(["privileges"])], &real.settings);
        planned.changes_unseen = true;
        planned.remarks.push(remark("its database is made anew, so its privileges are granted again"));
    }
    rotation::plan(instance, call, real, planned).await
}

fn remark(text: &str) -> Remark {
    Remark { path: Path::default(), text: text.to_owned() }
}

fn check_settings(config: &Value) -> Result<(), Error> {
    validate(config)?;
    let access = config.field("access");
    if access.is_known() && !matches!(access.reveal_text(), Some("read" | "write")) {
        return refuse("access", "write read or write");
    }
    Ok(())
}

/// None if a name is still unknown, so that only the apply can tell.
fn database_of<'a>(call: Call<'a>, config: &Value) -> Result<Option<&'a Dependency>, Error> {
    let wanted = config.field("database");
    match wanted.reveal_text().and_then(|name| home::named(call, name)) {
        Some(database) if database.object.settings.field("role").is_null() => refuse("database", IMPORTED),
        Some(database) => Ok(Some(database)),
        None if home::databases(call).any(|it| !wanted.is_known() || !home::name_of(it).is_known()) => {
            Ok(None)
        }
        None => refuse("database", NOT_OURS),
    }
}

pub fn settings(config: &Value, name: Value) -> Value {
    let settings = [
        ("name", name),
        ("database", config.field("database").clone()),
        ("access", config.field("access").clone()),
        ("role", serde_json::json!(Role::default()).into()),
        ("member-of", Value::List(Vec::new())),
        ("privileges", serde_json::json!(Privileges::default()).into()),
    ];
    Value::map(settings.into_iter().chain(password::version_in(config)))
}

/// A database of the name counts too, since a role of its name is taken for its owner.
async fn check_name_is_free(admin: &Client, name: &str, own: Own<'_>) -> Result<(), Error> {
    let named = catalog::one(admin, name).await?;
    let why = match named.key() {
        Some(key) if own.has_key(key) && catalog::is_out_of_reach(admin, name).await? => {
            return Err(Error::refusal(change::out_of_reach(admin, name).await?));
        }
        Some(key) if own.has_key(key) => return Ok(()),
        Some(_) => "a role of this name belongs to another Joomiz resource, or to one that was released",
        None if named.role.is_some() => {
            "a role of this name exists, and Joomiz didn't make it, so it won't touch it"
        }
        None if named.database.is_some() => "a database has this name, so its owner may need it",
        None => return Ok(()),
    };
    Err(Error::Taken(Box::new(Taken {
        problem: Problem::new(Path::of(["name"]), why),
        mark: named.key().map(str::to_owned),
        external_id: external_id(None, name),
    })))
}
