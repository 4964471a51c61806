//! All records at once: for administrators.

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::api::{ListParams, PostParams};
use kube::{Api, ResourceExt};

use super::manifest::{self, Manifest, head_name};
use super::read::{Stored, read};
use super::write::random_suffix;
use super::{LoadError, SecretStore};
use crate::engine::{Store, StoreError, open_all_creates};
use crate::k8s::Cluster;
use crate::model::{EnvironmentId, ambient};
use crate::record::{Edit, Record, StopReason};

pub struct Archive {
    cluster: Cluster,
    api: Api<Secret>,
}

pub struct Filed {
    pub record: Record,
    /// Of the namespace that it was made in.
    pub namespace_uid: String,
}

#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Save(#[from] StoreError),
    #[error("there is a record of {0} already; `joomiz record forget` deletes it")]
    Exists(EnvironmentId),
}

impl Archive {
    pub fn new(cluster: &Cluster, namespace: &str) -> Self {
        let api = Api::namespaced(cluster.requests.clone(), namespace);
        Self { cluster: cluster.clone(), api }
    }

    /// Each Environment that has a record.
    pub async fn list(&self) -> Result<Vec<EnvironmentId>, kube::Error> {
        let all = self.api.list_metadata(&ListParams::default().labels(manifest::LABEL)).await?;
        let heads = all.iter().filter_map(|secret| {
            let (namespace, name) = secret.annotations().get(manifest::ENVIRONMENT)?.split_once('/')?;
            let id = EnvironmentId::new(namespace, name);
            (secret.name_any() == head_name(&id)).then_some(id)
        });
        Ok(heads.collect())
    }

    pub async fn load(&self, id: &EnvironmentId) -> Result<Option<Filed>, LoadError> {
        let Some(head) = self.api.get_opt(&head_name(id)).await? else { return Ok(None) };
        let filed = |(record, stored): (Record, Stored)| Filed {
            record,
            namespace_uid: stored.manifest.namespace_uid,
        };
        Ok(read(&self.api, head, id).await?.map(filed))
    }

    async fn namespace_uid(&self, id: &EnvironmentId) -> Result<String, kube::Error> {
        let namespace = Api::<Namespace>::all(self.cluster.requests.clone()).get(&id.namespace).await?;
        Ok(namespace.uid().unwrap_or_default())
    }

    /// Hands a record to the namespace that has its Environment's name now. False if there is no record.
    pub async fn adopt(&self, id: &EnvironmentId) -> Result<bool, LoadError> {
        let namespace_uid = self.namespace_uid(id).await?;
        let Some(head) = self.api.get_opt(&head_name(id)).await? else {
            return Ok(false);
        };
        let manifest = Manifest { namespace_uid, write: random_suffix(), ..Manifest::of(&head)? };
        self.api
            .replace(
                &head_name(id),
                &PostParams::default(),
                &manifest.head(manifest::log(&head), Some(&head)),
            )
            .await?;
        Ok(true)
    }

    /// As with any backup, an apply that it shows as running is not resumed.
    pub async fn restore(&self, id: &EnvironmentId, mut record: Record) -> Result<(), RestoreError> {
        let namespace_uid = self.namespace_uid(id).await.map_err(LoadError::from)?;
        let stored = match self.api.get_opt(&head_name(id)).await.map_err(LoadError::from)? {
            None => None,
            Some(head) => match read(&self.api, head, id).await {
                Err(error @ LoadError::Api(_)) => return Err(error.into()),
                Ok(Some((existing, stored))) if !existing.has_begun() => Some(stored),
                _ => return Err(RestoreError::Exists(id.clone())),
            },
        };
        if let Some((apply, _)) = record.running() {
            let end =
                [Edit::StopApply(apply.id.clone(), StopReason::Restored), Edit::EndApply(ambient::now())];
            for edit in open_all_creates(&record).into_iter().chain(end) {
                record.edit(edit);
            }
        }
        let mut store = SecretStore::new(self.api.clone(), id.clone(), &namespace_uid, stored);
        Ok(store.save(&record.snapshot(), &record).await?)
    }

    /// False if there is no record.
    pub async fn delete(&self, id: &EnvironmentId) -> Result<bool, kube::Error> {
        SecretStore::new(self.api.clone(), id.clone(), "", None).purge().await
    }
}
