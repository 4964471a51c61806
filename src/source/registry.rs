//! Terraform's protocol for registries of modules.

use serde::Deserialize;

use super::Error;
use super::web::{LARGEST_DOCUMENT, Web, header, json, send, success};
use crate::config::Address;
use crate::model::{Versions, lenient_version};

#[derive(Deserialize)]
struct Services {
    #[serde(rename = "modules.v1")]
    modules: String,
}

#[derive(Deserialize)]
struct Listing {
    modules: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    versions: Vec<Release>,
}

#[derive(Deserialize)]
struct Release {
    version: String,
}

#[derive(Deserialize)]
struct Whereabouts {
    location: String,
}

/// The newest version that will do, and where the registry keeps it.
pub async fn locate(web: &Web<'_>, module: &str, wanted: &Versions) -> Result<(String, Address), Error> {
    let (Services { modules }, base) = web.document(&web.home.join(".well-known/terraform.json")?).await?;
    let base = base.join(&format!("{}/{module}/", modules.trim_end_matches('/')))?;
    let (listing, _): (Listing, _) = web.document(&base.join("versions")?).await?;
    let releases = listing.modules.into_iter().flat_map(|it| it.versions);
    let all: Vec<_> = releases.filter_map(|it| Some((lenient_version(&it.version)?.0, it.version))).collect();
    let Some((version, spelled)) = all.iter().filter(|(version, _)| wanted.allow(version)).max() else {
        return Err(match all.iter().max() {
            Some((newest, _)) => format!("it has no version {wanted}; the newest is {newest}").into(),
            None => "the registry has no version of it".into(),
        });
    };
    let response = success(send(web.get(&base.join(&format!("{}/download", spelled.trim()))?)?).await?)?;
    let url = response.url().clone();
    let mut location = match header(&response, "x-terraform-get") {
        Some(location) => location.to_owned(),
        None => json::<Whereabouts>(&web.body(response, LARGEST_DOCUMENT).await?)?.location,
    };
    if ["/", "./", "../"].iter().any(|start| location.starts_with(start)) {
        location = url.join(&location)?.into();
    }
    let address = location
        .parse()
        .map_err(|why| format!("the registry's address for version {version} can't be used: {why}"))?;
    Ok((version.to_string(), address))
}
