//! The key that ties a plan's id to its content.
//!
//! A plan waits in the status, since no record exists before the first approval. A plain digest
//! there would let its readers guess at secrets, and its writers put another plan under an id.

use std::collections::BTreeMap;

use backon::{ExponentialBuilder, Retryable};
use hmac::{Hmac, KeyInit, Mac};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use sha2::Sha256;

use super::cluster::{Cluster, describe};
use crate::backends::is_passing;

const SECRET: &str = "joomiz-plan-key";
const KEY: &str = "key";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("can't get or create the Secret {SECRET} in namespace {0}: {cause}", cause = describe(.1))]
    Api(String, kube::Error),
    #[error("the Secret {SECRET} has no key; delete it, and Joomiz makes a new one")]
    Empty,
}

pub struct Sealer(Hmac<Sha256>);

impl Sealer {
    pub fn new(key: &[u8]) -> Self {
        Self(Hmac::new_from_slice(key).expect("HMAC takes a key of any length"))
    }

    pub async fn load(cluster: &Cluster, namespace: &str) -> Result<Self, Error> {
        let api = Api::<Secret>::namespaced(cluster.requests.clone(), namespace);
        let get_or_create = || async {
            match api.get_opt(SECRET).await? {
                Some(secret) => Ok(secret),
                None => api.create(&PostParams::default(), &new_key()).await,
            }
        };
        let secret = (get_or_create.retry(ExponentialBuilder::default().without_max_times()))
            .when(|error| {
                is_passing(error) || matches!(error, kube::Error::Api(it) if it.is_already_exists())
            })
            .notify(|error, _| tracing::warn!("waiting for the API server: {}", describe(error)))
            .await
            .map_err(|error| Error::Api(namespace.to_owned(), error))?;
        let key = secret.data.and_then(|mut data| data.remove(KEY)).filter(|key| !key.0.is_empty());
        Ok(Self::new(&key.ok_or(Error::Empty)?.0))
    }

    pub fn seal(&self, id: &str, content: &str) -> String {
        let mac = self.0.clone().chain_update(id).chain_update("\n").chain_update(content);
        hex::encode(&mac.finalize().into_bytes()[..16])
    }
}

fn new_key() -> Secret {
    Secret {
        metadata: ObjectMeta { name: Some(SECRET.to_owned()), ..ObjectMeta::default() },
        data: Some(BTreeMap::from([(KEY.to_owned(), ByteString(rand::random::<[u8; 32]>().into()))])),
        immutable: Some(true),
        ..Secret::default()
    }
}
