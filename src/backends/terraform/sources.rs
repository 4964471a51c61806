//! Finding a provider's program: in a folder, or else by downloading its package.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::Url;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::checksum::{Checksum, Contents};
use super::download::{Download, Downloader};
use super::package::{Package, entries, platform};
use crate::value::text::with_causes;

/// Under which host a mirror has the providers whose source names none, as OpenTofu fills one.
const USUAL_HOST: &str = "registry.opentofu.org";

/// Where the operator gets providers from, in this order.
#[derive(Default)]
pub struct Sources {
    /// Each in either layout of a filesystem mirror.
    pub folders: Vec<PathBuf>,
    /// A network mirror, which stands in for every registry.
    pub mirror: Option<Url>,
    /// The host for sources that name none.
    pub registry: Option<String>,
}

#[derive(Default)]
pub struct Packages {
    sources: Sources,
    unpacked: Mutex<HashMap<Package, Arc<OnceCell<TempDir>>>>,
}

impl Packages {
    pub fn new(sources: Sources) -> Self {
        Self { sources, ..Self::default() }
    }

    /// `token` is for the registry or the mirror.
    pub async fn program(&self, package: &Package, token: Option<&str>) -> Result<PathBuf, String> {
        let (os, processor) = platform();
        let homes = self.homes(package);
        let mut folders =
            homes.iter().map(|home| home.join(&package.version).join(format!("{os}_{processor}")));
        if let Some((program, folder)) = folders.find_map(|it| Some((package.program_in(&it)?, it))) {
            let (package, file) = (package.clone(), program.clone());
            blocking(move || {
                package.check_pins(Contents { file: &file, is_archive: false, folder: &folder })
            })
            .await?;
            return std::path::absolute(program).map_err(|error| error.to_string());
        }
        let name = format!("terraform-provider-{}_{}_{os}_{processor}.zip", package.name, package.version);
        let packed = homes.iter().map(|home| home.join(&name)).find(|archive| archive.is_file());
        let cell = self.unpacked.lock().entry(package.clone()).or_default().clone();
        let folder = cell.get_or_try_init(|| self.unpack(package, packed, token)).await?;
        let program =
            package.program_in(folder.path()).ok_or("its package holds no provider of that name")?;
        fs::set_permissions(&program, fs::Permissions::from_mode(0o700))
            .map_err(|error| error.to_string())?;
        Ok(program)
    }

    /// The folders `HOST/NAMESPACE/NAME` that could have the package.
    fn homes(&self, package: &Package) -> Vec<PathBuf> {
        let hosts = self.sources.folders.iter().flat_map(|folder| match &package.host {
            Some(host) => vec![folder.join(host)],
            None => entries(folder),
        });
        hosts.map(|host| host.join(package.source())).collect()
    }

    async fn unpack(
        &self,
        package: &Package,
        packed: Option<PathBuf>,
        token: Option<&str>,
    ) -> Result<TempDir, String> {
        let package = package.clone();
        if let Some(archive) = packed {
            return blocking(move || unpack(&package, &archive, &[])).await;
        }
        let Download { archive, listed } = self.download(&package, token).await?;
        blocking(move || unpack(&package, archive.path(), &listed)).await
    }

    async fn download(&self, package: &Package, token: Option<&str>) -> Result<Download, String> {
        let host = package.host.as_deref().or(self.sources.registry.as_deref());
        let (origin, download) = match (&self.sources.mirror, host) {
            (Some(mirror), _) => (
                "the mirror",
                Downloader::by_mirror(mirror, host.unwrap_or(USUAL_HOST), package, token).await,
            ),
            (None, Some(host)) => (host, Downloader::by_registry(host, package, token).await),
            (None, None) => {
                let advice = "to download it, give its source a host or the operator a --provider-registry";
                return Err(format!("it is in no --provider-dir; {advice}"));
            }
        };
        download.map_err(|error| format!("downloading it from {origin} failed: {}", with_causes(&*error)))
    }
}

/// `listed` are the checksums that the registry or the mirror gives.
fn unpack(package: &Package, archive: &Path, listed: &[Checksum]) -> Result<TempDir, String> {
    let folder =
        tempfile::Builder::new().prefix("joomiz-provider-").tempdir().map_err(|error| error.to_string())?;
    let file = fs::File::open(archive).map_err(|error| format!("its package can't be read: {error}"))?;
    let unpacked = zip::ZipArchive::new(file).and_then(|mut archive| archive.extract(folder.path()));
    unpacked.map_err(|error| format!("its package can't be unpacked: {error}"))?;
    let contents = Contents { file: archive, is_archive: true, folder: folder.path() };
    contents.check(listed).map_err(|found| {
        let listed: Vec<_> = listed.iter().map(ToString::to_string).collect();
        format!("its package has {found}, but the registry says {}", listed.join(", "))
    })?;
    package.check_pins(contents)?;
    Ok(folder)
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, String> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?
}
