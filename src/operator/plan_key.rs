//! The Secret with the key that seals plan ids.

use std::collections::BTreeMap;

use backon::{ExponentialBuilder, Retryable};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};

use crate::approval::seal::Sealer;
use crate::k8s::{Cluster, describe, is_transient};

const SECRET: &str = "joomiz-plan-key";
const KEY: &str = "key";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("can't get or create the Secret {SECRET} in namespace {0}: {cause}", cause = describe(.1))]
    Api(String, kube::Error),
    #[error("the Secret {SECRET} has no key; delete it, and Joomiz makes a new one")]
    Empty,
}

pub async fn load(cluster: &Cluster, namespace: &str) -> Result<Sealer, Error> {
    let api = Api::<Secret>::namespaced(cluster.requests.clone(), namespace);
    let get_or_create = || async {
        match api.get_opt(SECRET).await? {
            Some(secret) => Ok(secret),
            None => api.create(&PostParams::default(), &new_key()).await,
        }
    };
    let secret = (get_or_create.retry(ExponentialBuilder::default().without_max_times()))
        .when(|error| is_transient(error) || matches!(error, kube::Error::Api(it) if it.is_already_exists()))
        .notify(|error, _| tracing::warn!("waiting for the API server: {}", describe(error)))
        .await
        .map_err(|error| Error::Api(namespace.to_owned(), error))?;
    let key = secret.data.and_then(|mut data| data.remove(KEY)).filter(|key| !key.0.is_empty());
    Ok(Sealer::new(&key.ok_or(Error::Empty)?.0))
}

fn new_key() -> Secret {
    Secret {
        metadata: ObjectMeta { name: Some(SECRET.to_owned()), ..ObjectMeta::default() },
        data: Some(BTreeMap::from([(KEY.to_owned(), ByteString(rand::random::<[u8; 32]>().into()))])),
        immutable: Some(true),
        ..Secret::default()
    }
}
