//! What the engine needs for one Environment.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Namespace;
use kube::ResourceExt;

use super::Operator;
use crate::allowance::Permit;
use crate::api::EnvironmentSpec;
use crate::config::Inputs;
use crate::engine::{Context, Interrupted};
use crate::model::EnvironmentId;
use crate::provisioner::{Caller, Priority};
use crate::record::Record;
use crate::value::Redactor;

impl Operator {
    /// After a restart, all Environments would otherwise ask at once. Approved work needs no place.
    pub(super) async fn api_place(
        &self,
        id: &EnvironmentId,
        priority: Priority,
    ) -> Result<Option<Permit>, Interrupted> {
        if priority == Priority::Approved {
            return Ok(None);
        }
        let place = self.api_places.clone().acquire(id.namespace.clone(), 1);
        self.stop.run_until_cancelled(place).await.map(Some).ok_or(Interrupted::Stopped)
    }

    /// A context for calls that no Environment waits for, so backends register no watch.
    pub(super) fn context(
        &self,
        spec: &EnvironmentSpec,
        namespace: Option<&Namespace>,
        inputs: &Inputs,
        record: &Record,
    ) -> Context {
        let labels = namespace.map(|it| it.labels().clone()).unwrap_or_default();
        let directory = self.registry.borrow().directory(&labels, &spec.provisioners);
        let shared = inputs.links.producers.values().flatten().map(|it| &it.outputs);
        let secrets =
            record.values().chain(inputs.secrets.values()).chain(shared).chain(directory.credentials());
        let caller = Caller {
            secrets: Arc::new(Redactor::of(secrets)),
            service_account: record
                .approved
                .as_ref()
                .map_or(&spec.service_account_name, |it| &it.service_account)
                .clone(),
            leader_guard: self.leader_guard.clone(),
            namespace_is_ending: namespace.is_some_and(|it| it.metadata.deletion_timestamp.is_some()),
            ..Caller::background(inputs.environment.clone(), self.stop.child_token())
        };
        Context {
            caller,
            directory,
            compare_references: spec.compare_references,
            ownership: self.record_index.clone(),
        }
    }
}
