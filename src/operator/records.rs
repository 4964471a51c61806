//! Records, as the operator's controllers use them.

use std::sync::Arc;

use tokio::sync::Notify;

use super::Operator;
use crate::model::EnvironmentId;
use crate::status::conditions::Stall;
use crate::store::{LoadError, RecordCache, head_name};

pub fn cache(operator: &Operator, id: &EnvironmentId, wake: &Arc<Notify>) -> RecordCache {
    RecordCache::new(&operator.secrets, operator.record_index.clone(), id, operator.election.me.clone(), wake)
}

/// What a person has to do about a record that can't be used.
pub fn stall(error: &LoadError, id: &EnvironmentId, operator_namespace: &str) -> (Stall, String) {
    let secret = format!("the Secret {operator_namespace}/{}", head_name(id));
    match error {
        LoadError::OtherNamespace => {
            let EnvironmentId { namespace, name } = id;
            let command = format!(
                "joomiz record adopt {name} -n {namespace} --operator-namespace {operator_namespace}"
            );
            (
                Stall::RecordNeedsAdoption,
                format!(
                    "Nothing is planned: {error}. If it is this team's, an administrator can run: {command}"
                ),
            )
        }
        LoadError::WriteBack(_) => {
            (Stall::RecordNotSaved, format!("Nothing goes on until this is mended: {error}"))
        }
        LoadError::Newer(_) => {
            (Stall::RecordUnreadable, format!("Nothing is planned: {error}. Upgrade the operator."))
        }
        _ => (
            Stall::RecordUnreadable,
            format!("Nothing is planned: {error}. Restore {secret} and its parts from a backup."),
        ),
    }
}
