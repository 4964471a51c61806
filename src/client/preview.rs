use std::time::Duration;

use kube::api::{DeleteParams, ObjectMeta, PostParams};
use kube::{Api, ResourceExt};

use super::details::details;
use super::wait::Wait;
use super::{Error, Remote};
use crate::api::details::Details;
use crate::api::{Preview, PreviewPhase, PreviewSpec, PreviewStatus};

/// Makes a Preview, and deletes it once it is answered or `interrupt` ends. The details are empty unless
/// the answer names a Secret.
/// If only the status's part of the answer can be had, `on_partial` is told why.
pub async fn preview(
    remote: &Remote,
    spec: PreviewSpec,
    timeout: Duration,
    interrupt: impl Future,
    on_partial: impl FnOnce(&Error),
) -> Result<(PreviewStatus, Details), Error> {
    let api = Api::<Preview>::namespaced(remote.client(), &remote.namespace);
    let needs_details = spec.show_real || spec.joomiz_yaml.is_none();
    let metadata = ObjectMeta { generate_name: Some("cli-".to_owned()), ..ObjectMeta::default() };
    let name =
        api.create(&PostParams::default(), &Preview { metadata, spec, status: None }).await?.name_any();
    let answer = async {
        let mut wait = Wait::start(timeout);
        let status = loop {
            match api.get(&name).await?.status {
                Some(status) if status.phase != PreviewPhase::Pending => break status,
                _ => wait.or_give_up(None).await?,
            }
        };
        let details = match &status.secret_name {
            _ if status.phase == PreviewPhase::Failed && status.plan.is_none() => {
                return Err(status.message.unwrap_or_default().into());
            }
            Some(name) if needs_details => details(remote, name, &status.secret_digest).await?,
            Some(name) => {
                details(remote, name, &status.secret_digest).await.inspect_err(on_partial).unwrap_or_default()
            }
            None => Details::default(),
        };
        Ok::<_, Error>((status, details))
    };
    let answer = tokio::select! {
        answer = answer => answer,
        _ = interrupt => Err("interrupted".into()),
    };
    // If this fails, as without the right to delete, the operator deletes the Preview after an hour.
    _ = api.delete(&name, &DeleteParams::background()).await;
    answer
}
