use std::collections::BTreeMap;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use futures::TryStreamExt;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use super::Error;
use crate::api::{EnvironmentObject, FIELD_MANAGER, KeyRef};
use crate::config::{Blueprint, Expansion, Given};
use crate::k8s::{Cluster, describe, pages};
use crate::lang::Folder;
use crate::model::EnvironmentId;

/// One namespace of a cluster.
#[derive(Clone)]
pub struct Remote {
    pub cluster: Cluster,
    pub namespace: String,
}

/// Some Environments: those of the namespace or of all, that have these labels.
#[derive(Clone, Default)]
pub struct Selection {
    pub all_namespaces: bool,
    pub labels: String,
}

impl Remote {
    pub fn within(&self, namespace: &str) -> Self {
        Self { cluster: self.cluster.clone(), namespace: namespace.to_owned() }
    }

    pub async fn select(&self, selection: &Selection) -> Result<Vec<EnvironmentObject>, Error> {
        let api = if selection.all_namespaces { Api::all(self.client()) } else { self.environments() };
        Ok(pages::listed(&api, &selection.labels).try_collect().await?)
    }

    /// The user's name, as the API server knows it.
    pub async fn user(&self) -> Result<String, Error> {
        let review =
            Api::all(self.client()).create(&PostParams::default(), &SelfSubjectReview::default()).await?;
        let name = review.status.and_then(|it| it.user_info?.username);
        Ok(name.ok_or("the API server doesn't say who you are")?)
    }

    /// Writes the annotations that `edit` gives for the Environment as it is. If that changes meanwhile, it is asked again.
    pub async fn edit_annotations(
        &self,
        name: &str,
        edit: impl AsyncFn(&EnvironmentObject) -> Result<Vec<(&'static str, Option<String>)>, Error>,
    ) -> Result<EnvironmentObject, Error> {
        let attempt = || async {
            let object = self.environment(name).await?;
            let annotations: BTreeMap<_, _> = edit(&object).await?.into_iter().collect();
            self.patch(
                name,
                json!({"annotations": annotations, "resourceVersion": object.resource_version()}),
            )
            .await
        };
        // Every write of the status changes the resourceVersion too, so conflicts are common.
        let backoff = ConstantBuilder::new().with_delay(Duration::from_millis(50)).with_max_times(20);
        let is_conflict = |error: &Error| matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 409);
        attempt.retry(backoff).when(is_conflict).await
    }

    pub fn client(&self) -> Client {
        self.cluster.requests.clone()
    }

    pub fn environments(&self) -> Api<EnvironmentObject> {
        Api::namespaced(self.client(), &self.namespace)
    }

    pub async fn environment(&self, name: &str) -> Result<EnvironmentObject, Error> {
        let missing = || format!("there is no Environment {name} in namespace {}", self.namespace);
        Ok(self.environments().get_opt(name).await?.ok_or_else(missing)?)
    }

    pub async fn annotate(&self, name: &str, key: &str, value: &str) -> Result<EnvironmentObject, Error> {
        self.patch(name, json!({"annotations": {key: value}})).await
    }

    async fn patch(&self, name: &str, metadata: serde_json::Value) -> Result<EnvironmentObject, Error> {
        let patch = json!({"metadata": metadata});
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
        Ok(self.environments().patch(name, &params, &Patch::Merge(patch)).await?)
    }

    /// As far as it can be expanded without reading anything.
    pub async fn file_of(&self, environment: &EnvironmentObject) -> Result<Expansion, Error> {
        let spec = environment.spec.as_ref().map_err(Clone::clone)?;
        let (blueprint, folder) = match spec.config_map() {
            Some(reference) => self.file_in(reference).await?,
            None if spec.joomiz_yaml_from.is_some() => {
                return Err("only the operator fetches this Environment's file".into());
            }
            None => (Blueprint::parse(spec.joomiz_yaml.as_deref().unwrap_or_default()), Folder::default()),
        };
        Ok(blueprint.expand(Given {
            environment: Some(EnvironmentId::new(&self.namespace, &environment.name_any())),
            vars: Some(spec.vars.json().into()),
            folder: Some(folder),
            ..Given::default()
        }))
    }

    pub async fn file_in(&self, reference: &KeyRef) -> Result<(Blueprint, Folder), Error> {
        let KeyRef { name, key } = reference;
        let api = Api::<ConfigMap>::namespaced(self.client(), &self.namespace);
        let config_map = api.get(name).await.map_err(|error| describe(&error))?;
        let text = config_map.data.as_ref().and_then(|data| data.get(key));
        let text = text.ok_or_else(|| format!("the ConfigMap {name} has no key {key}"))?;
        Ok((Blueprint::parse(text), reference.files_beside(&config_map)))
    }
}
