//! Keeps one Environment's record in memory for as long as its Secret is unchanged.

use std::sync::Arc;

use jiff::Timestamp;
use kube::Api;
use tokio::sync::Notify;

use super::Operator;
use crate::engine::RecordWriter;
use crate::model::EnvironmentId;
use crate::record::{Edit, Record};
use crate::status::conditions::Stall;
use crate::store::{LoadError, SecretStore, head_name};

pub struct Records {
    pub writer: RecordWriter<SecretStore>,
    is_loaded: bool,
}

impl Records {
    pub fn new(operator: &Operator, id: &EnvironmentId, wake: &Arc<Notify>) -> Self {
        let api = Api::namespaced(operator.cluster.requests.clone(), &operator.namespace);
        let mut store = SecretStore::new(operator.secrets.track(api, &head_name(id), wake), id.clone());
        store.writer = Some(operator.election.me.clone());
        Self { writer: RecordWriter::new(Record::default(), store), is_loaded: false }
    }

    /// Only after `load`.
    pub fn record(&mut self) -> &Record {
        self.writer.record()
    }

    /// After a failed save, the record in memory may be ahead of the stored one.
    pub fn invalidate(&mut self) {
        self.is_loaded = false;
        self.writer.store().head.invalidate();
    }

    /// Keeps only the compressed form, if all of that is at hand. `load` unpacks it again.
    pub fn pack(&mut self) {
        if self.writer.store().unload_if_small() {
            self.is_loaded = false;
            self.writer.reset(Record::default());
        }
    }

    /// Returns whether it had to be read.
    pub async fn load(&mut self, namespace_uid: &str) -> Result<bool, LoadError> {
        let is_stale = !self.is_loaded || !self.writer.store().is_current(namespace_uid).await?;
        if is_stale {
            self.is_loaded = false;
            let record = self.writer.store().load(namespace_uid).await?;
            self.writer.reset(record);
            self.is_loaded = true;
        }
        Ok(is_stale)
    }

    /// The edit that ends the apply of a record from a backup: it may long have been finished.
    pub fn end_of_restored_apply(&mut self) -> Option<Edit> {
        let is_restored = std::mem::take(&mut self.writer.store().is_restored);
        (is_restored && self.record().approved.is_some()).then(|| Edit::EndApply(Timestamp::now()))
    }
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
        LoadError::Newer(_) => {
            (Stall::RecordUnreadable, format!("Nothing is planned: {error}. Upgrade the operator."))
        }
        _ => (
            Stall::RecordUnreadable,
            format!("Nothing is planned: {error}. Restore {secret} and its parts from a backup."),
        ),
    }
}
