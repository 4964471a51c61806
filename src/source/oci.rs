//! An artifact in an OCI registry: OpenTofu's package of a module, or the archive that Flux pushes.

use std::collections::BTreeMap;

use oci_spec::image::ImageManifest;
use reqwest::{Method, Response, StatusCode, Url};
use serde::Deserialize;

use super::archive::{digest_of, unpack};
use super::files::MOST_MIB;
use super::web::{LARGEST_DOCUMENT, Web, header, json, send, success};
use super::{Download, Error};
use crate::config::{Format, root_of};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
/// By how their media types end.
const LAYERS: [(&str, Format); 4] =
    [("/zip", Format::Zip), ("tar+gzip", Format::TarGz), ("tar.gzip", Format::TarGz), (".tar", Format::Tar)];

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

struct Session<'a> {
    web: &'a Web<'a>,
    repository: &'a str,
    token: Option<String>,
}

pub async fn fetch(
    web: &Web<'_>,
    host: &str,
    repository: &str,
    reference: &str,
    known: &str,
) -> Result<Option<Download>, Error> {
    let base = root_of(host)?.join(&format!("v2/{repository}/"))?;
    let mut session = Session { web, repository, token: None };
    let manifest = web
        .body(session.get(&base.join(&format!("manifests/{reference}"))?).await?, LARGEST_DOCUMENT)
        .await?;
    let digest = digest_of(&manifest);
    if reference.contains(':') && reference != digest {
        return Err("the registry gives a manifest with another digest".into());
    }
    if digest == known {
        return Ok(None);
    }
    let manifest: ImageManifest = json(&manifest).map_err(|_| "this is no artifact with one manifest")?;
    let archives = manifest.layers().iter().filter_map(|layer| {
        let media_type = layer.media_type().to_string();
        Some((layer.digest().to_string(), LAYERS.iter().find(|(ending, _)| media_type.ends_with(ending))?.1))
    });
    let Ok([(layer, format)]) = <[_; 1]>::try_from(archives.collect::<Vec<_>>()) else {
        return Err("the artifact must have one layer that is an archive, such as archive/zip".into());
    };
    let bytes = web.body(session.get(&base.join(&format!("blobs/{layer}"))?).await?, MOST_MIB << 20).await?;
    if digest_of(&bytes) != layer {
        return Err("the registry gives a layer with another digest".into());
    }
    Ok(Some(Download::new(unpack(web.room, bytes, format).await?, digest)))
}

impl Session<'_> {
    async fn get(&mut self, url: &Url) -> Result<Response, Error> {
        let response = self.send(url).await?;
        let challenge = header(&response, "www-authenticate").and_then(|it| it.strip_prefix("Bearer "));
        match challenge.filter(|_| {
            response.status() == StatusCode::UNAUTHORIZED && response.url().origin() == url.origin()
        }) {
            Some(challenge) => self.token = self.ask_for_a_token(challenge).await?,
            None => return success(response),
        }
        success(self.send(url).await?)
    }

    async fn send(&self, url: &Url) -> Result<Response, Error> {
        let request = match &self.token {
            Some(token) => self.web.anonymous(Method::GET, url)?.bearer_auth(token),
            None => self.web.with_password(Method::GET, url)?,
        };
        send(request.header("accept", MANIFEST)).await
    }

    /// A token service on another host is asked without the login.
    async fn ask_for_a_token(&self, challenge: &str) -> Result<Option<String>, Error> {
        let pairs = challenge.split(',').filter_map(|pair| pair.trim().split_once('='));
        let parameters: BTreeMap<_, _> = pairs.map(|(key, value)| (key, value.trim_matches('"'))).collect();
        let mut url = Url::parse(parameters.get("realm").ok_or("the registry names no token service")?)?;
        let service = parameters.get("service").map(|it| ("service", *it));
        url.query_pairs_mut()
            .extend_pairs(service)
            .append_pair("scope", &format!("repository:{}:pull", self.repository));
        let response = success(send(self.web.with_password(Method::GET, &url)?).await?)?;
        let Grant { token, access_token } = json(&self.web.body(response, LARGEST_DOCUMENT).await?)?;
        Ok(token.or(access_token))
    }
}
