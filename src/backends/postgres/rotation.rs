//! Giving a role a new password when its `password-version` rises.
//!
//! The new password is random, so that a leaked one tells nothing about the next. Setting it is the last
//! statement of an update. If its result is lost, the record still has the old version, and the next attempt
//! sets another password.

use deadpool_postgres::Client;
use rand::distr::{Alphanumeric, SampleString};

use super::database::split_external_id;
use super::instance::Instance;
use super::password::{CHANGED, PasswordState, VERSION, version_of};
use super::plan::refuse;
use super::{catalog, change};
use crate::model::{Object, Remark, ambient};
use crate::provisioner::{Call, Error, Planned};
use crate::value::{Path, Value};

const LENGTH: usize = 32;

/// The state of a role that has just been made for `config`.
pub fn first(config: &Value) -> PasswordState {
    PasswordState { version: version_of(config).unwrap_or_default(), is_changed: false }
}

/// Adds to a planned update what its version means for the password.
pub async fn plan(
    instance: &Instance,
    call: Call<'_>,
    real: &Object,
    mut planned: Planned,
) -> Result<Planned, Error> {
    let wanted = version_of(&planned.object.settings);
    let applied = version_of(&real.settings);
    if wanted == applied || !planned.forced_by.is_empty() {
        return Ok(planned);
    }
    let remark = |text: &str| Remark { path: Path::of([VERSION]), text: text.to_owned() };
    if wanted.is_some() && wanted < applied {
        planned.remarks.push(remark("is lowered, so the password stays as it is"));
        return Ok(planned);
    }
    let role = split_external_id(&real.external_id).1;
    let check = async |admin: &Client| {
        if catalog::is_out_of_reach(admin, role).await? {
            return refuse(VERSION, change::out_of_reach(admin, role).await?);
        }
        Ok(())
    };
    instance.ask(call, check).await?;
    planned.remarks.push(remark(match wanted {
        Some(_) => "is raised, so the password is rotated, and the old one stops working",
        None => "is not known yet; if it is raised, the password is rotated",
    }));
    let Object { settings, outputs, .. } = &mut planned.object;
    for output in ["password", "url"] {
        outputs.set(&Path::of([output]), Value::Unknown.sensitive());
    }
    // After a crash, the rotation's own first attempt reads as a changed password. If undoing that were a
    // change of its own, the step would no longer be the approved one, and nobody would have the password.
    if wanted.is_some() {
        *settings = settings.clone().keeping([&Path::of([CHANGED])], &real.settings);
    }
    Ok(planned)
}

/// Returns the new password. Nothing that can fail may come between this and the record.
pub async fn rotate(admin: &Client, role: &str) -> Result<Value, Error> {
    let password = Alphanumeric.sample_string(&mut ambient::rng(), LENGTH);
    change::set_password(admin, role, &password).await?;
    Ok(Value::Text(password).sensitive())
}
