use std::path::PathBuf;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Patch, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use serde_json::json;

use super::Error;
use crate::api::{EnvironmentObject, FIELD_MANAGER};
use crate::config::File;
use crate::k8s::Cluster;
use crate::value::text::with_causes;

pub const OPERATOR_NAMESPACE: &str = "joomiz-system";

/// The same flags as kubectl's.
#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The namespace
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long, global = true)]
    context: Option<String>,
    /// The kubeconfig file to use
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

impl Connection {
    pub async fn open(&self) -> Result<Remote, Error> {
        let config = self.config().await?;
        let namespace = self.namespace.as_ref().unwrap_or(&config.default_namespace).clone();
        Ok(Remote { cluster: Cluster::new(config)?, namespace })
    }

    pub async fn config(&self) -> Result<Config, Error> {
        let unusable =
            |error: &dyn std::error::Error| format!("no cluster to connect to: {}", with_causes(error));
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let config = match (&self.kubeconfig, &self.context) {
            (None, None) => return Ok(Config::infer().await.map_err(|error| unusable(&error))?),
            (None, Some(_)) => Config::from_kubeconfig(&options).await,
            (Some(path), _) => {
                Config::from_custom_kubeconfig(
                    Kubeconfig::read_from(path).map_err(|error| unusable(&error))?,
                    &options,
                )
                .await
            }
        };
        Ok(config.map_err(|error| unusable(&error))?)
    }
}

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

    /// With a `version`, only if the Environment still has that.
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
        let config_map =
            Api::<ConfigMap>::namespaced(self.client(), &self.namespace).get(&reference.name).await?;
        let text = config_map.data.unwrap_or_default().remove(&reference.key);
        Ok(File::parse(
            &text.ok_or_else(|| format!("the ConfigMap {} has no key {}", reference.name, reference.key))?,
        ))
    }
}
