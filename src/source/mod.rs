//! Fetching the sources of modules and of whole Environments: from Git, registries, OCI, archives and Flux. Also
//! Terraform states.
//!
//! Whether a source may be fetched is settled before it gets here. A login goes only to the source's own host, and
//! only loopback and Flux are spoken to without TLS. Content is unpacked in memory and within limits, so no path in it
//! leads anywhere. A source that is away keeps its last content.

mod archive;
mod cache;
mod files;
mod flux;
mod git;
mod oci;
mod registry;
mod room;
mod state;
mod web;

use std::sync::Arc;

use async_trait::async_trait;

pub use self::cache::{Cache, Key, State, Subscription};
pub use self::files::{MOST_FILES, MOST_MIB};
pub use self::room::Room;
pub use self::state::{STATE_FILE, STORE_KEYS};
pub use self::web::{Login, Trust};

use self::web::Web;
use crate::api::SourceRef;
use crate::config::{Location, Package, root_of};
use crate::lang::Folder;
use crate::model::Versions;
use crate::tfstate::StateUrl;
use crate::value::text::{printable, shortened};

/// Its message is for the status, so it has no login and no query in it.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Origin {
    Remote(Location, Versions),
    /// With its namespace.
    Flux(Arc<str>, SourceRef),
    State(StateUrl),
}

pub struct Content {
    pub package: Arc<Package>,
    pub directory: String,
    pub revision: String,
    pub marker: String,
}

#[async_trait]
pub trait Fetcher: Send + Sync + 'static {
    /// None if the content still has the `known` marker.
    async fn fetch(
        &self,
        origin: &Origin,
        trust: &Trust,
        known: &str,
        room: &Room,
    ) -> Result<Option<Content>, Error>;
}

/// The client is for Flux's objects.
pub struct Network(pub kube::Client);

#[async_trait]
impl Fetcher for Network {
    async fn fetch(
        &self,
        origin: &Origin,
        trust: &Trust,
        known: &str,
        room: &Room,
    ) -> Result<Option<Content>, Error> {
        let download = match origin {
            Origin::Remote(location, versions) => fetch(location, versions, trust, known, room).await?,
            Origin::Flux(namespace, source) => flux::fetch(&self.0, namespace, source, known, room).await?,
            Origin::State(url) => state::fetch(url, trust, known, room).await?,
        };
        let Some(Download { folder, directory, revision, marker }) = download else { return Ok(None) };
        let package = Arc::new(tokio::task::spawn_blocking(|| Package::new(folder)).await?);
        Ok(Some(Content { package, directory, revision: printable(&shortened(&revision, 200)), marker }))
    }
}

struct Download {
    folder: Folder,
    /// Where in it a registry has the module.
    directory: String,
    /// For people: a commit, a version or a digest.
    revision: String,
    /// It differs whenever the content may. Empty if the server has no way to tell.
    marker: String,
}

impl Download {
    fn new(folder: Folder, revision: String) -> Self {
        Self { folder, directory: ".".to_owned(), marker: revision.clone(), revision }
    }
}

async fn fetch(
    location: &Location,
    versions: &Versions,
    trust: &Trust,
    known: &str,
    room: &Room,
) -> Result<Option<Download>, Error> {
    let web = Web::new(home_of(location)?, trust, room)?;
    let Location::Registry { module, .. } = location else { return package(&web, location, known).await };
    let (version, address) = registry::locate(&web, module, versions).await?;
    let stamp = format!("{version} {} ", address.directory);
    let download = package(&web, &address.location, known.strip_prefix(&stamp).unwrap_or_default()).await?;
    Ok(download.map(|Download { folder, revision, marker, .. }| Download {
        folder,
        directory: address.directory,
        revision: format!("{version} {revision}").trim_end().to_owned(),
        marker: stamp + &marker,
    }))
}

fn home_of(location: &Location) -> Result<url::Url, Error> {
    Ok(match location {
        Location::Git { url, .. } | Location::Archive { url, .. } => url.clone(),
        Location::Oci { host, .. } | Location::Registry { host: Some(host), .. } => root_of(host)?,
        Location::Registry { host: None, .. } => return Err("it names no host".into()),
    })
}

async fn package(web: &Web<'_>, location: &Location, known: &str) -> Result<Option<Download>, Error> {
    match location {
        Location::Git { url, reference } => git::fetch(web, url, reference.as_deref(), known).await,
        Location::Oci { host, repository, reference } => {
            oci::fetch(web, host, repository, reference, known).await
        }
        Location::Archive { url, format } => archive::fetch(web, url, *format, known).await,
        Location::Registry { .. } => Err("the registry names another registry".into()),
    }
}

/// Unpacking takes too long for a thread that others share.
async fn blocking(
    room: &Room,
    work: impl FnOnce() -> Result<Folder, Error> + Send + 'static,
) -> Result<Folder, Error> {
    room.claim().await;
    tokio::task::spawn_blocking(work).await.map_err(|_| "it can't be unpacked")?
}
