//! Downloading a provider's package, by the registry protocol or from a network mirror.

use std::collections::HashMap;
use std::io::Write;
use std::time::Duration;

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey};
use reqwest::{Client, Response, Url};
use serde::Deserialize;
use tempfile::NamedTempFile;
use url::Origin;

use super::checksum::Checksum;
use super::package::{Package, platform};
use crate::model::is_loopback;
use crate::tls::{self, Verify};

const LARGEST_PACKAGE: u64 = 2 << 30;
const SILENCE: Duration = Duration::from_secs(60);

type Error = Box<dyn std::error::Error + Send + Sync>;

pub struct Download {
    pub archive: NamedTempFile,
    /// What the server says that it has. One of them must match.
    pub listed: Vec<Checksum>,
}

#[derive(Deserialize)]
struct Services {
    #[serde(rename = "providers.v1")]
    providers: String,
}

#[derive(Deserialize)]
struct Release {
    download_url: String,
    shasum: String,
    shasums_url: Option<String>,
    shasums_signature_url: Option<String>,
    signing_keys: Option<SigningKeys>,
}

#[derive(Deserialize)]
struct SigningKeys {
    gpg_public_keys: Option<Vec<SigningKey>>,
}

#[derive(Deserialize)]
struct SigningKey {
    ascii_armor: String,
}

#[derive(Deserialize)]
struct MirroredVersion {
    archives: HashMap<String, MirroredArchive>,
}

#[derive(Deserialize)]
struct MirroredArchive {
    url: String,
    #[serde(default)]
    hashes: Vec<String>,
}

pub struct Downloader<'a> {
    client: Client,
    token: Option<&'a str>,
    /// Those that get the token. Packages mostly lie with a third party.
    trusted: Vec<Origin>,
}

impl<'a> Downloader<'a> {
    fn new(start: &Url, token: Option<&'a str>) -> Result<Self, Error> {
        let client = Client::builder()
            .tls_backend_preconfigured(tls::client(Verify::IssuerAndName, None)?.with_no_client_auth())
            .https_only(!is_loopback(start))
            .connect_timeout(SILENCE)
            .read_timeout(SILENCE)
            .build()?;
        Ok(Self { client, token, trusted: vec![start.origin()] })
    }

    async fn get(&self, url: Url) -> Result<Response, Error> {
        let token = self.token.filter(|_| self.trusted.contains(&url.origin()));
        let mut request = self.client.get(url);
        if let Some(token) = token {
            request = request.bearer_auth(token);
        }
        // A package's address may hold a signature that grants access.
        Ok(request.send().await.and_then(Response::error_for_status).map_err(|mut error| {
            if let Some(url) = error.url_mut() {
                url.set_query(None);
            }
            error
        })?)
    }

    /// With the address after all redirects, against which the document's links are resolved.
    async fn document<T: serde::de::DeserializeOwned>(&self, url: Url) -> Result<(T, Url), Error> {
        let response = self.get(url).await?;
        let url = response.url().clone();
        Ok((response.json().await?, url))
    }

    async fn archive(&self, url: Url) -> Result<NamedTempFile, Error> {
        let mut response = self.get(url).await?;
        let mut archive = NamedTempFile::new()?;
        let mut size = 0;
        while let Some(chunk) = response.chunk().await? {
            size += chunk.len() as u64;
            if size > LARGEST_PACKAGE {
                return Err("the package is larger than 2 GiB".into());
            }
            archive.write_all(&chunk)?;
        }
        Ok(archive)
    }

    pub async fn by_registry(
        host: &str,
        package: &Package,
        token: Option<&'a str>,
    ) -> Result<Download, Error> {
        let mut discovery = Url::parse(&format!("https://{host}/.well-known/terraform.json"))?;
        if is_loopback(&discovery) {
            _ = discovery.set_scheme("http");
        }
        let mut this = Self::new(&discovery, token)?;
        let (Services { providers }, base) = this.document(discovery).await?;
        let (os, processor) = platform();
        let providers = providers.trim_end_matches('/');
        let url = base.join(&format!(
            "{providers}/{}/{}/download/{os}/{processor}",
            package.source(),
            package.version
        ))?;
        this.trusted.push(url.origin());
        let (release, base): (Release, _) = this.document(url).await?;
        this.check_signature(&release, &base).await?;
        let archive = this.archive(base.join(&release.download_url)?).await?;
        Ok(Download { archive, listed: vec![release.shasum.parse()?] })
    }

    /// A registry that gives no key has only its TLS certificate and the pins to vouch for it.
    async fn check_signature(&self, release: &Release, base: &Url) -> Result<(), Error> {
        let keys = release.signing_keys.iter().flat_map(|it| it.gpg_public_keys.iter().flatten());
        let keys: Vec<_> = keys.map(|key| key.ascii_armor.as_str()).collect();
        if keys.is_empty() {
            return Ok(());
        }
        let (Some(sums), Some(signature)) = (&release.shasums_url, &release.shasums_signature_url) else {
            return Err("the registry gives a signing key, but no signed checksums".into());
        };
        let sums = self.get(base.join(sums)?).await?.bytes().await?;
        let signature = self.get(base.join(signature)?).await?.bytes().await?;
        if !is_signed(&sums, &signature, &keys) {
            return Err("its checksums are not signed by any of the registry's keys".into());
        }
        let lists_it =
            |line: &[u8]| line.get(..64).is_some_and(|it| it.eq_ignore_ascii_case(release.shasum.as_bytes()));
        if !sums.split(|byte| *byte == b'\n').any(lists_it) {
            return Err("its package is not among the signed checksums".into());
        }
        Ok(())
    }

    pub async fn by_mirror(
        mirror: &Url,
        host: &str,
        package: &Package,
        token: Option<&'a str>,
    ) -> Result<Download, Error> {
        let this = Self::new(mirror, token)?;
        let root = mirror.as_str().trim_end_matches('/');
        let url = Url::parse(&format!("{root}/{host}/{}/{}.json", package.source(), package.version))?;
        let (MirroredVersion { archives }, base) = this.document(url).await?;
        let (os, processor) = platform();
        let platform = format!("{os}_{processor}");
        let listing = archives.get(&platform).ok_or_else(|| format!("it has no package for {platform}"))?;
        // A mirror may list checksums of kinds that came after this program.
        let listed = listing.hashes.iter().filter_map(|hash| hash.parse().ok()).collect();
        Ok(Download { archive: this.archive(base.join(&listing.url)?).await?, listed })
    }
}

/// A key that has expired since still counts: released packages are not signed again.
fn is_signed(content: &[u8], signature: &[u8], armored_keys: &[&str]) -> bool {
    let Ok((signature, _)) = DetachedSignature::from_reader_single(signature) else { return false };
    let mut keys = armored_keys.iter().filter_map(|armor| SignedPublicKey::from_string(armor).ok());
    keys.any(|(key, _)| {
        signature.verify(&key.primary_key, content).is_ok()
            || key.public_subkeys.iter().any(|subkey| signature.verify(&subkey.key, content).is_ok())
    })
}
