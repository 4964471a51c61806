//! What the controllers of the small kinds share: AllowedSources, ApplyPolicies and Notifiers.

use std::fmt::Debug;

use kube::Api;
use kube::api::ListParams;
use kube::core::Resource;
use kube::core::object::{HasSpec, HasStatus};
use serde::de::DeserializeOwned;

use super::Operator;
use crate::api::{Lenient, ReadyStatus};
use crate::k8s::is_unserved;
use crate::k8s::watch::Kind;
use crate::model::ambient;
use crate::status::conditions::{READY, Statement};

/// An upgrade may have left out a CRD, or the right to list it. Then there are none of the kind until that is mended.
pub async fn is_listable<K: Kind>(operator: &Operator) -> bool {
    let listed = Api::<K>::all(operator.cluster.requests.clone()).list(&ListParams::default().limit(1)).await;
    !listed.is_err_and(|error| is_unserved(&error))
}

/// Writes the condition Ready, unless the `object` has it already.
pub async fn report<K>(
    operator: &Operator,
    api: &Api<Lenient<K>>,
    object: &mut Lenient<K>,
    ready: Statement,
) -> Result<(), kube::Error>
where
    K: Resource<DynamicType = ()> + HasSpec + HasStatus<Status = ReadyStatus>,
    Lenient<K>: Clone + Debug + DeserializeOwned,
{
    let generation = object.metadata.generation.unwrap_or(0);
    let conditions = vec![ready.condition(READY, generation, &object.status.conditions, ambient::now())];
    let status = ReadyStatus { observed_generation: generation, conditions };
    if status != object.status && operator.leader_guard.holds().await {
        object.status = object.write_status(api, &status).await?.status;
    }
    Ok(())
}
