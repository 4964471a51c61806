//! Lists that may be long, taken a page at a time.

use futures::{Stream, TryStreamExt};
use kube::Api;
use kube::api::ListParams;

use super::watch::Kind;

const PAGE: u32 = 250;

/// The objects with these labels, by namespace and name. For `PartialObjectMeta`, only metadata is fetched.
pub fn listed<K: Kind>(
    api: &Api<K>,
    labels: &str,
) -> impl Stream<Item = Result<K, kube::Error>> + Send + Unpin + use<K> {
    let first = Some(ListParams::default().labels(labels).limit(PAGE));
    let pages = futures::stream::try_unfold((api.clone(), first), async |(api, params)| {
        let Some(params) = params else { return Ok::<_, kube::Error>(None) };
        let page = api.list(&params).await?;
        let next =
            page.metadata.continue_.filter(|it| !it.is_empty()).map(|token| params.continue_token(&token));
        Ok(Some((futures::stream::iter(page.items.into_iter().map(Ok)), (api, next))))
    });
    Box::pin(pages.try_flatten())
}

/// One that is gone already is no error.
pub async fn delete<K: Kind>(api: &Api<K>, name: &str) -> Result<(), kube::Error> {
    match api.delete(name, &Default::default()).await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
        other => other.map(drop),
    }
}
