//! The artifact that Flux's source-controller keeps of one of its sources.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client};
use reqwest::Url;
use serde::Deserialize;

use super::archive::{digest_of, unpack};
use super::files::MOST_MIB;
use super::web::{Trust, Web, send, success};
use super::{Download, Error, Room};
use crate::api::{FluxKind, SourceRef};
use crate::config::Format;
use crate::k8s::describe;
use crate::model::is_loopback;

#[derive(Deserialize)]
struct Artifact {
    url: String,
    revision: String,
    digest: String,
}

pub async fn fetch(
    client: &Client,
    namespace: &str,
    source: &SourceRef,
    known: &str,
    room: &Room,
) -> Result<Option<Download>, Error> {
    let plural = match source.kind {
        FluxKind::GitRepository => "gitrepositories",
        FluxKind::OCIRepository => "ocirepositories",
        FluxKind::Bucket => "buckets",
    };
    let kind = GroupVersionKind::gvk("source.toolkit.fluxcd.io", "v1", &format!("{:?}", source.kind));
    let api = Api::<DynamicObject>::namespaced_with(
        client.clone(),
        namespace,
        &ApiResource::from_gvk_with_plural(&kind, plural),
    );
    let object = match api.get(&source.name).await {
        Err(kube::Error::Api(status)) if status.code == 404 => {
            return Err(format!("there is none in namespace {namespace}").into());
        }
        other => other.map_err(|error| describe(&error))?,
    };
    let artifact = Artifact::deserialize(&object.data["status"]["artifact"]);
    let Artifact { url, revision, digest } =
        artifact.map_err(|_| "it has no artifact yet; its status says why")?;
    let marker = format!("{digest} {revision}");
    if marker == known {
        return Ok(None);
    }
    // Flux serves without TLS, so the digest has to vouch for the content.
    let url = Url::parse(&url)?;
    let is_a_service = url.host_str().is_some_and(|host| host.split('.').nth(2) == Some("svc"));
    if !is_a_service && !is_loopback(&url) {
        return Err("its artifact is not served by a Service of this cluster".into());
    }
    let trust = Trust::default();
    let web = Web::new(url.clone(), &trust, room)?;
    let bytes = web.body(success(send(web.get(&url)?).await?)?, MOST_MIB << 20).await?;
    if digest_of(&bytes) != digest {
        return Err("its artifact doesn't have the sha256 digest that its status gives".into());
    }
    Ok(Some(Download { marker, ..Download::new(unpack(web.room, bytes, Format::TarGz).await?, revision) }))
}
