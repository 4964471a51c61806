//! Finding a provider's program: in a folder, or else by the provider registry protocol.

use std::collections::HashMap;
use std::fs;
use std::io::Write;
use std::net::IpAddr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::Url;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::backends::tls::{self, Verify};
use crate::value::text::{is_name, with_causes};

const LARGEST_PACKAGE: u64 = 2 << 30;
const SILENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Package {
    host: Option<String>,
    namespace: String,
    pub name: String,
    pub version: String,
    /// Lowercase SHA-256s, one of which must match.
    pins: Vec<String>,
}

impl Package {
    pub fn new(source: &str, version: &str, pins: &[String]) -> Result<Self, String> {
        let is_plain = |text: &str, more: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c))
        };
        let source = source.to_lowercase();
        let (host, namespace, name) = match source.split('/').collect::<Vec<_>>()[..] {
            [namespace, name] => (None, namespace, name),
            [host, namespace, name] if is_plain(host, "-.:") => (Some(host.to_owned()), namespace, name),
            _ => (None, "", ""),
        };
        if !is_name(namespace) || !is_name(name) || !is_plain(version, "-.+") {
            return Err(
                "its source must be namespace/name or host/namespace/name, and its version an exact one"
                    .to_owned(),
            );
        }
        let pins = pins.iter().map(|pin| pin.to_lowercase()).collect();
        Ok(Self { host, namespace: namespace.into(), name: name.into(), version: version.into(), pins })
    }

    /// Without the host: mirrors serve the same provider.
    pub fn source(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    fn check_pins(&self, sha256: &str) -> Result<(), String> {
        let is_pinned = self.pins.is_empty() || self.pins.iter().any(|pin| pin == sha256);
        if !is_pinned {
            return Err(format!("its SHA-256 is {sha256}, which is not among the pinned ones"));
        }
        Ok(())
    }

    fn program_in(&self, folder: &Path) -> Option<PathBuf> {
        let prefix = format!("terraform-provider-{}", self.name);
        let is_program = |path: &PathBuf| {
            path.is_file() && path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(&prefix))
        };
        entries(folder).into_iter().find(is_program)
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    entries.sort();
    entries
}

/// Operating system and processor, as Go names them.
fn platform() -> (&'static str, &'static str) {
    let processor = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    (std::env::consts::OS, processor)
}

#[derive(Default)]
pub struct Packages {
    /// In the unpacked mirror layout: `HOST/NAMESPACE/NAME/VERSION/OS_ARCH`.
    folders: Vec<PathBuf>,
    /// The host for sources that name none.
    registry: Option<String>,
    downloads: Mutex<HashMap<Package, Arc<OnceCell<TempDir>>>>,
}

impl Packages {
    pub fn new(folders: Vec<PathBuf>, registry: Option<String>) -> Self {
        Self { folders, registry, ..Self::default() }
    }

    pub async fn program(&self, package: &Package) -> Result<PathBuf, String> {
        if let Some(program) = self.in_folders(package) {
            let package = package.clone();
            let path = program.clone();
            blocking(move || match package.pins.is_empty() {
                true => Ok(()),
                false => package
                    .check_pins(&hex::encode(Sha256::digest(fs::read(path).map_err(|e| e.to_string())?))),
            })
            .await?;
            return std::path::absolute(program).map_err(|error| error.to_string());
        }
        let host = package.host.as_ref().or(self.registry.as_ref()).ok_or(
            "it is in no --provider-dir; to download it, give its source a host or the operator a --provider-registry",
        )?;
        let cell = self.downloads.lock().entry(package.clone()).or_default().clone();
        let folder = cell.get_or_try_init(|| download(host, package)).await?;
        let program =
            package.program_in(folder.path()).ok_or("its package holds no provider of that name")?;
        fs::set_permissions(&program, fs::Permissions::from_mode(0o700))
            .map_err(|error| error.to_string())?;
        Ok(program)
    }

    fn in_folders(&self, package: &Package) -> Option<PathBuf> {
        let (os, processor) = platform();
        let hosts = self.folders.iter().flat_map(|folder| match &package.host {
            Some(host) => vec![folder.join(host)],
            None => entries(folder),
        });
        let folders = hosts
            .map(|host| host.join(package.source()).join(&package.version).join(format!("{os}_{processor}")));
        folders.into_iter().find_map(|folder| package.program_in(&folder))
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?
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
}

async fn download(host: &str, package: &Package) -> Result<TempDir, String> {
    let (archive, sha256, expected) = fetch(host, package)
        .await
        .map_err(|error| format!("downloading it from {host} failed: {}", with_causes(&*error)))?;
    if !sha256.eq_ignore_ascii_case(&expected) {
        return Err(format!("its package has the SHA-256 {sha256}, but the registry says {expected}"));
    }
    package.check_pins(&sha256)?;
    blocking(move || {
        let folder = tempfile::Builder::new()
            .prefix("joomiz-provider-")
            .tempdir()
            .map_err(|error| error.to_string())?;
        let unpacked = zip::ZipArchive::new(archive).and_then(|mut archive| archive.extract(folder.path()));
        unpacked.map(|()| folder).map_err(|error| format!("its package can't be unpacked: {error}"))
    })
    .await
}

/// The archive, its SHA-256, and the one that the registry gives.
async fn fetch(
    host: &str,
    package: &Package,
) -> Result<(fs::File, String, String), Box<dyn std::error::Error + Send + Sync>> {
    let is_loopback =
        host.split(':').next().and_then(|it| it.parse::<IpAddr>().ok()).is_some_and(|ip| ip.is_loopback());
    let client = reqwest::Client::builder()
        .tls_backend_preconfigured(tls::client(Verify::IssuerAndName, None)?.with_no_client_auth())
        .https_only(!is_loopback)
        .connect_timeout(SILENCE)
        .read_timeout(SILENCE)
        .build()?;
    let get = async |url: Url| client.get(url).send().await?.error_for_status();
    let discovery = Url::parse(&format!(
        "{}://{host}/.well-known/terraform.json",
        if is_loopback { "http" } else { "https" }
    ))?;
    let services = get(discovery).await?;
    let (os, processor) = platform();
    let base = services.url().clone();
    let Services { providers } = services.json().await?;
    let url = base.join(&format!(
        "{}/{}/{}/download/{os}/{processor}",
        providers.trim_end_matches('/'),
        package.source(),
        package.version
    ))?;
    let release: Release = get(url.clone()).await?.json().await?;

    let mut response = get(url.join(&release.download_url)?).await?;
    let mut archive = tempfile::tempfile()?;
    let mut hash = Sha256::new();
    let mut size = 0;
    while let Some(chunk) = response.chunk().await? {
        size += chunk.len() as u64;
        if size > LARGEST_PACKAGE {
            return Err("the package is larger than 2 GiB".into());
        }
        hash.update(&chunk);
        archive.write_all(&chunk)?;
    }
    Ok((archive, hex::encode(hash.finalize()), release.shasum))
}
