use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use super::Error;
use crate::api::{EnvironmentObject, FIELD_MANAGER, KeyRef};
use crate::config::{Blueprint, Expansion, Given};
use crate::k8s::{Cluster, describe};
use crate::lang::Folder;
use crate::model::EnvironmentId;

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
