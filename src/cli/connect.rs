use std::path::PathBuf;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};

use super::Error;
use crate::client::Remote;
use crate::k8s::Cluster;
use crate::value::text::with_causes;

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
