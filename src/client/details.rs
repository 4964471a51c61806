use k8s_openapi::api::core::v1::Secret;
use kube::Api;

use super::{Error, Remote};
use crate::api::details::Details;
use crate::k8s::describe;

/// Reads the Secret `first` and its further parts, until what they hold has the `digest` from the status.
pub async fn details(remote: &Remote, first: &str, digest: &Option<String>) -> Result<Details, Error> {
    let (api, mut bytes) = (Api::<Secret>::namespaced(remote.client(), &remote.namespace), Vec::new());
    for name in (0..).map(|index| Details::part_name(first, index)) {
        let part = api
            .get_opt(&name)
            .await
            .map_err(|error| format!("the Secret {name} can't be read: {}", describe(&error)))?;
        let Some(part) = part else { break };
        bytes.extend(part.data.unwrap_or_default().remove(Details::KEY).unwrap_or_default().0);
        if Some(Details::digest(&bytes)) == *digest {
            return Ok(Details::decode(&bytes).ok_or("the operator is of another version")?);
        }
    }
    Err(format!("the Secret {first} is not the one that the status names: the plan has just changed, or somebody has written it").into())
}
