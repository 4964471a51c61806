//! The Secrets that Joomiz keeps in an Environment's namespace: its outputs, and its plan in full.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, ObjectMeta, PostParams, Preconditions};
use kube::{Api, ResourceExt};
use tokio::sync::Notify;

use super::tracked::Tracked;
use super::{Operator, describe};
use crate::model::EnvironmentId;
use crate::record::Record;

/// A Secret's type can't be edited, so it marks ours more firmly than a label could.
const OUTPUTS_TYPE: &str = "joomiz.io/outputs";
const PLAN_TYPE: &str = "joomiz.io/plan";
const PLAN_PART_BYTES: usize = 900 << 10;

type Data = BTreeMap<String, ByteString>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the Secret {0} exists and Joomiz didn't make it, so it is left alone; delete or rename it")]
    Foreign(String),
    #[error("the Secret {0} can't be written: {cause}", cause = describe(.1))]
    Api(String, kube::Error),
}

pub struct Published {
    operator: Arc<Operator>,
    id: EnvironmentId,
    wake: Arc<Notify>,
    outputs: Tracked<Secret>,
    /// `<name>-plan`, `<name>-plan-2` and so on, ending with one that is not in use.
    plan_parts: Vec<Tracked<Secret>>,
}

impl Published {
    pub fn new(operator: &Arc<Operator>, id: &EnvironmentId, wake: &Arc<Notify>) -> Self {
        let api = Api::namespaced(operator.cluster.requests.clone(), &id.namespace);
        let outputs = operator.secrets.track(api, &id.outputs_secret(), wake);
        Self {
            operator: operator.clone(),
            id: id.clone(),
            wake: wake.clone(),
            outputs,
            plan_parts: Vec::new(),
        }
    }

    pub fn has_changed(&self) -> bool {
        self.outputs.has_changed() || self.plan_parts.iter().any(Tracked::has_changed)
    }

    /// The Secret has no owner reference: it outlives the Environment, as its resources do.
    pub async fn write_outputs(&mut self, record: &Record, file_is_applied: bool) -> Result<(), Error> {
        let values = crate::plan::published(record).into_iter();
        let data: Data =
            values.map(|(key, value)| (key, ByteString(value.reveal_as_text().into()))).collect();
        let existing = self.outputs.get().await.map(|it| it.is_some_and(|it| is_ours(it, OUTPUTS_TYPE)));
        // With resources in the file and no record, the Secret may hold the last copy of their passwords.
        if !record.has_begun() && !file_is_applied || data.is_empty() && !existing.unwrap_or(true) {
            return Ok(());
        }
        write(&mut self.outputs, OUTPUTS_TYPE, data, ObjectMeta::default()).await
    }

    /// Returns the name of the first part. With no text, the Secrets are deleted.
    pub async fn write_plan(
        &mut self,
        text: Option<&str>,
        owner: ObjectMeta,
    ) -> Result<Option<String>, Error> {
        let mut rest = text.unwrap_or_default();
        for index in 0.. {
            if index == self.plan_parts.len() {
                let suffix = if index == 0 { String::new() } else { format!("-{}", index + 1) };
                let name = format!("{}-plan{suffix}", self.id.name);
                self.plan_parts.push(self.operator.secrets.track(
                    self.outputs.api.clone(),
                    &name,
                    &self.wake,
                ));
            }
            let part;
            (part, rest) = rest.split_at(rest.floor_char_boundary(PLAN_PART_BYTES));
            let tracked = &mut self.plan_parts[index];
            if !part.is_empty() {
                write(
                    tracked,
                    PLAN_TYPE,
                    Data::from([("text".to_owned(), ByteString(part.into()))]),
                    owner.clone(),
                )
                .await?;
            } else if !delete(tracked).await.map_err(|error| Error::Api(tracked.name().to_owned(), error))? {
                self.plan_parts.truncate(index + 1);
                break;
            }
        }
        Ok(text.map(|_| self.plan_parts[0].name().to_owned()))
    }
}

fn is_ours(secret: &Secret, type_: &str) -> bool {
    secret.type_.as_deref() == Some(type_)
}

/// Others' labels and annotations stay, since tools that copy or reload Secrets go by them.
async fn write(
    tracked: &mut Tracked<Secret>,
    type_: &str,
    data: Data,
    fresh: ObjectMeta,
) -> Result<(), Error> {
    let name = tracked.name().to_owned();
    let failed = |error| Error::Api(name.clone(), error);
    let existing = match tracked.get().await.map_err(failed)? {
        Some(secret) if !is_ours(secret, type_) => return Err(Error::Foreign(name)),
        Some(secret) if secret.data.iter().flatten().eq(&data) => return Ok(()),
        existing => existing.map(|secret| secret.metadata.clone()),
    };
    let mut secret = Secret {
        metadata: existing.clone().unwrap_or(ObjectMeta { name: Some(name.clone()), ..fresh }),
        type_: Some(type_.to_owned()),
        data: Some(data),
        ..Secret::default()
    };
    secret.labels_mut().insert("app.kubernetes.io/managed-by".to_owned(), "joomiz".to_owned());
    tracked.forget();
    let written = match existing {
        Some(_) => tracked.api.replace(&name, &PostParams::default(), &secret).await,
        None => tracked.api.create(&PostParams::default(), &secret).await,
    };
    tracked.set(Some(written.map_err(failed)?));
    Ok(())
}

/// Returns whether there was a part of a plan to delete.
async fn delete(tracked: &mut Tracked<Secret>) -> Result<bool, kube::Error> {
    let Some(secret) = tracked.get().await?.filter(|secret| is_ours(secret, PLAN_TYPE)) else {
        return Ok(false);
    };
    let params =
        DeleteParams::default().preconditions(Preconditions { uid: secret.uid(), resource_version: None });
    tracked.forget();
    tracked.api.delete(tracked.name(), &params).await?;
    tracked.set(None);
    Ok(true)
}
