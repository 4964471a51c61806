//! Our own objects, read so that one malformed object can't fail a list or a watch.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Debug;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{Patch, PatchParams};
use kube::core::object::{HasSpec, HasStatus};
use kube::core::{ObjectMeta, Resource};
use kube::{Api, ResourceExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::status::EnvironmentStatus;
use super::{APPROVE, ARGO_TRACKING, Environment, FIELD_MANAGER, FINALIZER, Ids, SHARD};
use crate::model::EnvironmentId;

#[derive(Clone, Debug)]
pub struct Lenient<K: HasSpec + HasStatus> {
    pub metadata: ObjectMeta,
    /// Or why it can't be read.
    pub spec: Result<K::Spec, String>,
    /// Empty if it can't be read: the next refresh writes it anew.
    pub status: K::Status,
}

/// Raw JSON is skipped without recursion, so no nesting within an object is too deep for it.
#[derive(Deserialize)]
struct Raw {
    metadata: Metadata,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

/// Leaves out the managed fields, which nest as deep as the spec.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Metadata {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    finalizers: Option<Vec<String>>,
    annotations: BTreeMap<String, String>,
    labels: BTreeMap<String, String>,
}

impl<'de, K> Deserialize<'de> for Lenient<K>
where
    K: HasSpec<Spec: DeserializeOwned> + HasStatus<Status: DeserializeOwned + Default>,
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Raw { metadata, spec, status } = Raw::deserialize(deserializer)?;
        let Metadata {
            name,
            namespace,
            uid,
            resource_version,
            generation,
            creation_timestamp,
            deletion_timestamp,
            finalizers,
            mut annotations,
            labels,
        } = metadata;
        // kubectl keeps a whole copy of the object in one of the others.
        annotations.retain(|key, _| key.starts_with("joomiz.io/") || key == ARGO_TRACKING);
        let annotations = Some(annotations);
        let labels = Some(labels);
        let spec = serde_json::from_str(spec.as_deref().map_or("{}", RawValue::get));
        Ok(Self {
            metadata: ObjectMeta {
                name,
                namespace,
                uid,
                resource_version,
                generation,
                creation_timestamp,
                deletion_timestamp,
                finalizers,
                annotations,
                labels,
                ..ObjectMeta::default()
            },
            spec: spec.map_err(|error| format!("the spec can't be read: {error}")),
            status: status.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default(),
        })
    }
}

impl<K: Resource<DynamicType = ()> + HasSpec + HasStatus> Resource for Lenient<K> {
    type DynamicType = ();
    type Scope = K::Scope;

    fn kind((): &()) -> Cow<'_, str> {
        K::kind(&())
    }

    fn group((): &()) -> Cow<'_, str> {
        K::group(&())
    }

    fn version((): &()) -> Cow<'_, str> {
        K::version(&())
    }

    fn plural((): &()) -> Cow<'_, str> {
        K::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

impl<K> Lenient<K>
where
    K: Resource<DynamicType = ()> + HasSpec + HasStatus<Status: Serialize>,
    Self: Clone + Debug + DeserializeOwned,
{
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations().get(key).map(String::as_str)
    }

    pub fn shard(&self) -> Option<&String> {
        self.labels().get(SHARD)
    }

    /// For an object that should be deleted with this one.
    pub fn as_owner(&self) -> ObjectMeta {
        ObjectMeta { owner_references: self.owner_ref(&()).map(|owner| vec![owner]), ..ObjectMeta::default() }
    }

    /// Replaces the whole status, whatever else has changed meanwhile, unless the object is another.
    pub async fn write_status(&self, api: &Api<Self>, status: &K::Status) -> Result<Self, kube::Error> {
        let patch = serde_json::from_value(json!([
            {"op": "test", "path": "/metadata/uid", "value": self.metadata.uid},
            {"op": "add", "path": "/status", "value": status},
        ]));
        let patch = Patch::<()>::Json(patch.map_err(kube::Error::SerdeError)?);
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
        api.patch_status(&self.name_any(), &params, &patch).await
    }
}

pub type EnvironmentObject = Lenient<Environment>;

impl EnvironmentObject {
    pub fn id(&self) -> EnvironmentId {
        EnvironmentId::new(&self.namespace().unwrap_or_default(), &self.name_any())
    }

    pub fn has_finalizer(&self) -> bool {
        self.finalizers().iter().any(|it| it == FINALIZER)
    }

    /// Whether the annotation names an id that `status` offers, and no policy or other Environment is in its way.
    pub fn approves_any_in(&self, status: &EnvironmentStatus) -> bool {
        let is_offered = |value: &str| Ids::in_status(status).includes(value.trim());
        status.waiting_for.is_none() && self.annotation(APPROVE).is_some_and(is_offered)
    }

    /// Whether nothing differs that a person can ask for. Only the metadata of both is looked at.
    pub fn asks_the_same_as(&self, other: &Self) -> bool {
        self.metadata.uid == other.metadata.uid
            && self.metadata.generation == other.metadata.generation
            && self.metadata.deletion_timestamp == other.metadata.deletion_timestamp
            && self.has_finalizer() == other.has_finalizer()
            && self.annotations() == other.annotations()
            && self.labels() == other.labels()
    }

    pub fn is_suspended(&self) -> bool {
        self.spec.as_ref().is_ok_and(|spec| spec.suspend)
    }

    pub fn is_being_destroyed(&self) -> bool {
        self.metadata.deletion_timestamp.is_some() && self.has_finalizer()
    }
}
