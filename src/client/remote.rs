use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client};
use serde_json::json;

use super::Error;
use crate::api::{EnvironmentObject, FIELD_MANAGER};
use crate::config::File;
use crate::k8s::{Cluster, describe};

/// One namespace of a cluster.
pub struct Remote {
    pub cluster: Cluster,
    pub namespace: String,
}

impl Remote {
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

    /// Sets the annotation, or removes it if `value` is None. With a `version`, it fails with a conflict
    /// unless the Environment still has that resourceVersion.
    pub async fn annotate(
        &self,
        name: &str,
        key: &str,
        value: Option<&str>,
        version: Option<String>,
    ) -> Result<EnvironmentObject, Error> {
        let mut patch = json!({"metadata": {"annotations": {key: value}}});
        if let Some(version) = version {
            patch["metadata"]["resourceVersion"] = version.into();
        }
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.to_owned()), ..PatchParams::default() };
        Ok(self.environments().patch(name, &params, &Patch::Merge(patch)).await?)
    }

    pub async fn file_of(&self, environment: &EnvironmentObject) -> Result<File, Error> {
        let spec = environment.spec.as_ref().map_err(Clone::clone)?;
        let Some(reference) = spec.joomiz_yaml_from.as_ref().map(|it| &it.config_map_key_ref) else {
            return Ok(File::parse(spec.joomiz_yaml.as_deref().unwrap_or_default()));
        };
        self.file_in(&reference.name, &reference.key).await
    }

    pub async fn file_in(&self, config_map: &str, key: &str) -> Result<File, Error> {
        let api = Api::<ConfigMap>::namespaced(self.client(), &self.namespace);
        let data = api.get(config_map).await.map_err(|error| describe(&error))?.data;
        let text = data.unwrap_or_default().remove(key);
        Ok(File::parse(&text.ok_or_else(|| format!("the ConfigMap {config_map} has no key {key}"))?))
    }
}
