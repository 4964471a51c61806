//! The Secrets that Joomiz keeps in an Environment's namespace: its outputs, and its plan in full.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{DeleteParams, ObjectMeta, PostParams, Preconditions};
use kube::{Api, ResourceExt};
use sha2::{Digest, Sha256};
use tokio::sync::Notify;

use super::Operator;
use crate::allowance::{self, Crowded, Overdraft};
use crate::api::details::Details;
use crate::config::Shared;
use crate::expr::within_allowance;
use crate::k8s::cache::Cached;
use crate::k8s::describe;
use crate::k8s::prefetch::Prefetch;
use crate::model::EnvironmentId;
use crate::plan::{outputs_secret_values, published};
use crate::record::Record;
use crate::value::Value;

/// A Secret's type can't be edited, so it marks ours more firmly than a label could.
pub const OUTPUTS_TYPE: &str = "joomiz.io/outputs";
/// The annotation with the types and marks of the outputs.
const DESCRIPTION: &str = "joomiz.io/output-types";
const PLAN_TYPE: &str = "joomiz.io/plan";
const PLAN_PART_BYTES: usize = 900 << 10;

type Data = BTreeMap<String, ByteString>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the Secret {0} exists and Joomiz didn't make it, so it is left alone; delete or rename it")]
    Foreign(String),
    #[error("the Secret {0} can't be written: {cause}", cause = describe(.1))]
    Api(String, kube::Error),
    #[error(transparent)]
    TooCostly(#[from] Overdraft),
    #[error(transparent)]
    Crowded(#[from] Crowded),
}

pub struct EnvironmentSecrets {
    outputs: Cached<Secret>,
    pub plan: PlanSecret,
}

impl EnvironmentSecrets {
    pub fn new(operator: &Arc<Operator>, id: &EnvironmentId, wake: &Arc<Notify>) -> Self {
        let plan = PlanSecret::new(operator, &id.namespace, format!("{}-plan", id.name), wake);
        Self { outputs: operator.secrets.track(plan.api.clone(), &id.outputs_secret(), wake), plan }
    }

    pub fn seed(&mut self, prefetch: &Prefetch<Secret>) {
        self.outputs.seed(prefetch);
        self.plan.part(0).seed(prefetch);
    }

    pub fn has_changed(&self) -> bool {
        self.outputs.has_changed() || self.plan.parts.iter().any(Cached::has_changed)
    }

    /// The Secret has no owner reference: it outlives the Environment, as its resources do.
    pub async fn write_outputs(&mut self, record: &Record, file_is_applied: bool) -> Result<(), Error> {
        let resolve = || {
            let values = outputs_secret_values(record);
            (published::describe(record, &values), values)
        };
        // These are the applied outputs, so they are published also if the file as it stands has used up its allowance.
        allowance::renew();
        let (description, values) = within_allowance(record.outputs.values(), resolve).await??;
        let data: Data =
            values.into_iter().map(|(key, value)| (key, ByteString(value.reveal_as_text().into()))).collect();
        let existing = self.outputs.get().await.map(|it| it.is_some_and(|it| is_ours(it, OUTPUTS_TYPE)));
        // With resources in the file and no record, the Secret may hold the last copy of their passwords.
        let is_empty = data.is_empty() && description.is_none();
        if !record.has_begun() && !file_is_applied || is_empty && !existing.unwrap_or(true) {
            return Ok(());
        }
        write(&mut self.outputs, OUTPUTS_TYPE, data, description, ObjectMeta::default()).await
    }

    pub async fn delete_outputs(&mut self) -> Result<(), Error> {
        delete(&mut self.outputs, OUTPUTS_TYPE).await.map(drop)
    }
}

/// A map of sensitive texts, with null for a value that isn't UTF-8.
pub fn secret_values(secret: &Secret) -> Value {
    let text = |bytes: &[u8]| str::from_utf8(bytes).map(Value::from).unwrap_or_default().sensitive();
    Value::map(secret.data.iter().flatten().map(|(key, bytes)| (key, text(&bytes.0))))
}

/// What a producer's outputs Secret holds for other Environments. None if it is no such Secret.
pub fn shared_outputs(secret: &Secret, is_shared: impl Fn(&str) -> bool) -> Option<Shared> {
    let description = secret.annotations().get(DESCRIPTION).filter(|_| is_ours(secret, OUTPUTS_TYPE))?;
    published::read(description, &secret_values(secret), is_shared)
}

/// What a status cuts or hides, in as many Secrets as it takes.
pub struct PlanSecret {
    operator: Arc<Operator>,
    api: Api<Secret>,
    name: String,
    wake: Arc<Notify>,
    /// `<name>`, `<name>-2` and so on, ending with one that is not in use.
    parts: Vec<Cached<Secret>>,
}

impl PlanSecret {
    pub fn new(operator: &Arc<Operator>, namespace: &str, name: String, wake: &Arc<Notify>) -> Self {
        let api = Api::namespaced(operator.cluster.requests.clone(), namespace);
        Self { operator: operator.clone(), api, name, wake: wake.clone(), parts: Vec::new() }
    }

    fn part(&mut self, index: usize) -> &mut Cached<Secret> {
        if index == self.parts.len() {
            self.parts.reserve_exact(1);
            self.parts.push(self.operator.secrets.track(
                self.api.clone(),
                &Details::part_name(&self.name, index),
                &self.wake,
            ));
        }
        &mut self.parts[index]
    }

    /// Returns the name of the first part, and the digest. With no details, the Secrets are deleted.
    pub async fn write(
        &mut self,
        details: Option<Details>,
        owner: ObjectMeta,
    ) -> Result<Option<(String, String)>, Error> {
        let salt = || self.operator.sealer.seal(&self.name, self.api.namespace().unwrap_or_default());
        let details = details.map(|it| Details { salt: salt(), ..it }).map(|it| (it.encode(), it.real));
        let mut contents = details
            .iter()
            .flat_map(|(bytes, real)| split(real.as_ref().map_or("", |it| &it.plan.text), bytes))
            .collect::<Vec<_>>()
            .into_iter();
        for index in 0.. {
            match contents.next() {
                Some(data) => write(self.part(index), PLAN_TYPE, data, None, owner.clone()).await?,
                None if delete(self.part(index), PLAN_TYPE).await? => {}
                None => {
                    self.parts.truncate(index + 1);
                    break;
                }
            }
        }
        Ok(details.map(|(bytes, _)| (self.name.clone(), Details::digest(&bytes))))
    }
}

/// The text for people comes first, and the details fill the room after it.
fn split(mut text: &str, mut bytes: &[u8]) -> Vec<Data> {
    let mut parts = Vec::new();
    while !text.is_empty() || !bytes.is_empty() {
        let (some_text, some_bytes);
        (some_text, text) = text.split_at(text.floor_char_boundary(PLAN_PART_BYTES));
        (some_bytes, bytes) = bytes.split_at(bytes.len().min(PLAN_PART_BYTES - some_text.len()));
        let fields = [("text", some_text.as_bytes()), (Details::KEY, some_bytes)]
            .into_iter()
            .filter(|(_, it)| !it.is_empty());
        parts.push(fields.map(|(key, it)| (key.to_owned(), ByteString(it.to_vec()))).collect());
    }
    parts
}

fn is_ours(secret: &Secret, type_: &str) -> bool {
    secret.type_.as_deref() == Some(type_)
}

/// Others' labels and annotations stay, since tools that copy or reload Secrets go by them.
async fn write(
    cached: &mut Cached<Secret>,
    type_: &str,
    data: Data,
    description: Option<String>,
    fresh: ObjectMeta,
) -> Result<(), Error> {
    let name = cached.name().to_owned();
    let failed = |error| Error::Api(name.clone(), error);
    let digest = digest_of(&data);
    let is_as_wanted = |secret: &Secret| {
        let has_the_data = secret.data.iter().flatten().eq(&data) || secret.data.as_ref() == Some(&digest);
        has_the_data && secret.annotations().get(DESCRIPTION) == description.as_ref()
    };
    let existing = match cached.get().await.map_err(failed)? {
        Some(secret) if !is_ours(secret, type_) => return Err(Error::Foreign(name)),
        Some(secret) if is_as_wanted(secret) => {
            keep_only(cached, digest);
            return Ok(());
        }
        existing => existing.map(|secret| secret.metadata.clone()),
    };
    let mut secret = Secret {
        metadata: existing.clone().unwrap_or(ObjectMeta { name: Some(name.clone()), ..fresh }),
        type_: Some(type_.to_owned()),
        data: Some(data),
        ..Secret::default()
    };
    secret.labels_mut().insert("app.kubernetes.io/managed-by".to_owned(), "joomiz".to_owned());
    match description {
        Some(description) => secret.annotations_mut().insert(DESCRIPTION.to_owned(), description),
        None => secret.annotations_mut().remove(DESCRIPTION),
    };
    cached.invalidate();
    let written = match existing {
        Some(_) => cached.api.replace(&name, &PostParams::default(), &secret).await,
        None => cached.api.create(&PostParams::default(), &secret).await,
    };
    cached.set(Some(written.map_err(failed)?));
    keep_only(cached, digest);
    Ok(())
}

/// Under the empty key, which no real Secret can have.
fn digest_of(data: &Data) -> Data {
    let mut hash = Sha256::new();
    for part in data.iter().flat_map(|(key, value)| [key.as_bytes(), &value.0]) {
        hash.update(part.len().to_be_bytes());
        hash.update(part);
    }
    Data::from([(String::new(), ByteString(hash.finalize().to_vec()))])
}

/// Our Secrets are only ever compared, so a fleet need not keep their content in memory.
fn keep_only(cached: &mut Cached<Secret>, digest: Data) {
    if let Some(secret) = cached.peek_mut() {
        secret.data = Some(digest);
    }
}

/// Returns whether there was one of ours to delete.
async fn delete(cached: &mut Cached<Secret>, type_: &str) -> Result<bool, Error> {
    let name = cached.name().to_owned();
    let failed = |error| Error::Api(name.clone(), error);
    let Some(secret) = cached.get().await.map_err(failed)?.filter(|secret| is_ours(secret, type_)) else {
        return Ok(false);
    };
    let params =
        DeleteParams::default().preconditions(Preconditions { uid: secret.uid(), resource_version: None });
    cached.invalidate();
    cached.api.delete(&name, &params).await.map_err(failed)?;
    cached.set(None);
    Ok(true)
}
