//! The directory in which a provider finds a module's files, and leaves its own.
//!
//! Each belongs to one module of one Environment, and is written only once a provider needs it. Other content gets
//! another directory, so a running apply keeps the files that it was approved with.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use tempfile::TempDir;

use super::Error;
use crate::lang::{Folder, Within, clean};
use crate::model::ResourceId;

const PREFIX: &str = "joomiz-module-";
/// For the copies of one Environment's modules.
const MOST_MIB: usize = 256;

/// By what the ids of their modules start with.
#[derive(Clone, Default)]
pub struct Workspaces(pub BTreeMap<String, Workspace>);

#[derive(Clone)]
pub struct Workspace {
    pub content: Content,
    pub disk: Arc<Disk>,
}

#[derive(Clone)]
pub enum Content {
    Files {
        folder: Folder,
        directory: String,
        digest: String,
    },
    /// What is on the disk stays as it is, as for a module that has left the file.
    Unknown,
    /// It is not what the running apply was approved with.
    Outdated,
}

/// Where a module's files were last written.
pub struct Disk {
    site: Mutex<Option<Arc<Site>>>,
    writing: Mutex<()>,
    /// The bytes of all sites of its Environment.
    used: Arc<AtomicUsize>,
    /// It came to be in the middle of an apply, so it lacks what providers had written before.
    pub is_after_a_restart: bool,
}

struct Claim {
    used: Arc<AtomicUsize>,
    bytes: usize,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// It is deleted when the last process in it has ended.
pub struct Site {
    root: TempDir,
    within: Within,
    digest: String,
    /// The files that came from the module, and not from a provider.
    written: BTreeSet<String>,
    _claim: Claim,
    /// It shows other operators that the directory is in use.
    _lock: fs::File,
}

/// Deletes the sites that an operator which was killed has left.
pub fn remove_abandoned_sites() {
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        let is_a_site = entry.file_name().to_string_lossy().starts_with(PREFIX);
        if is_a_site && fs::File::open(entry.path()).is_ok_and(|it| it.try_lock().is_ok()) {
            _ = fs::remove_dir_all(entry.path());
        }
    }
}

impl Workspaces {
    /// That of the innermost module around `id` that has one.
    pub fn of(&self, id: &ResourceId) -> Option<&Workspace> {
        if self.0.is_empty() || !id.is_in_a_module() {
            return None;
        }
        let block = id.block();
        block.enclosing().filter_map(|module| self.0.get(&format!("{module}."))).last()
    }

    pub fn digests(&self) -> BTreeMap<String, String> {
        let known = self.0.iter().filter_map(|(name, it)| Some((name.clone(), it.digest()?.to_owned())));
        known.collect()
    }

    /// `writer` may have left a file that later steps count on.
    pub fn give_up_if_restarted(&mut self, writer: &ResourceId) {
        let Some(disk) = self.of(writer).map(|it| it.disk.clone()).filter(|it| it.is_after_a_restart) else {
            return;
        };
        for workspace in self.0.values_mut().filter(|it| Arc::ptr_eq(&it.disk, &disk)) {
            workspace.content = Content::Outdated;
        }
    }

    /// For an apply that is taken up again, and was approved with these.
    pub fn hold_to(&mut self, approved: &BTreeMap<String, String>) {
        for (name, digest) in approved {
            let Some(workspace) = self.0.get_mut(name).filter(|it| it.digest() != Some(digest)) else {
                continue;
            };
            let is_still_there = workspace.disk.site().is_some_and(|site| site.digest == *digest);
            workspace.content = if is_still_there { Content::Unknown } else { Content::Outdated };
        }
    }
}

impl Disk {
    pub fn new(used: &Arc<AtomicUsize>, is_after_a_restart: bool) -> Self {
        Self { site: Mutex::default(), writing: Mutex::default(), used: used.clone(), is_after_a_restart }
    }

    fn claim(&self, bytes: usize) -> io::Result<Claim> {
        let claim = Claim { used: self.used.clone(), bytes };
        if self.used.fetch_add(bytes, Ordering::Relaxed) + bytes > MOST_MIB << 20 {
            return Err(io::Error::other(format!(
                "the Environment's copies would take more than {MOST_MIB} MiB"
            )));
        }
        Ok(claim)
    }

    fn site(&self) -> Option<Arc<Site>> {
        self.site.lock().clone()
    }
}

impl Workspace {
    pub fn digest(&self) -> Option<&str> {
        if let Content::Files { digest, .. } = &self.content { Some(digest) } else { None }
    }

    /// Whether there is no telling which files the module has, or had.
    pub fn is_lost(&self) -> bool {
        match self.content {
            Content::Files { .. } => false,
            Content::Unknown => self.disk.site().is_none_or(|site| site.digest.is_empty()),
            Content::Outdated => true,
        }
    }

    /// Whether a file or a directory is at this path, from the module or from a provider.
    pub fn has(&self, path: &str) -> bool {
        let is_in_the_module = match &self.content {
            Content::Files { folder, directory, .. } => {
                let within = Within { root: String::new(), directory: directory.clone() };
                within
                    .relative(path)
                    .is_some_and(|path| folder.get(&path).is_some() || !folder.below(&path).is_empty())
            }
            Content::Unknown | Content::Outdated => false,
        };
        is_in_the_module || self.disk.site().is_some_and(|site| site.resolve(path).is_some())
    }

    pub async fn site(&self) -> Result<Arc<Site>, Error> {
        let (folder, directory, digest) = match (self.content.clone(), self.disk.site()) {
            (Content::Outdated, _) => {
                return Err(Error::Permanent(
                    "it needs the files that its module had when the plan was approved, and those are no longer at hand".into(),
                ));
            }
            (Content::Unknown, Some(site)) => return Ok(site),
            (Content::Files { digest, .. }, Some(site)) if site.digest == digest => return Ok(site),
            (Content::Files { folder, directory, digest }, _) => (folder, directory, digest),
            (Content::Unknown, None) => (Folder::default(), ".".to_owned(), String::new()),
        };
        let disk = self.disk.clone();
        let write = move || {
            // Calls that came together have to share one.
            let _alone = disk.writing.lock();
            let earlier = disk.site();
            if let Some(site) = earlier.as_ref().filter(|site| site.digest == digest) {
                return Ok(site.clone());
            }
            let site = Arc::new(Site::write(&disk, &folder, directory, digest, earlier.as_deref())?);
            Ok(disk.site.lock().insert(site).clone())
        };
        let written = tokio::task::spawn_blocking(write).await.map_err(io::Error::other).flatten();
        written.map_err(|error| Error::transient(format!("its module's files can't be written: {error}")))
    }
}

impl Site {
    fn write(
        disk: &Disk,
        folder: &Folder,
        directory: String,
        digest: String,
        earlier: Option<&Self>,
    ) -> io::Result<Self> {
        let root = tempfile::Builder::new().prefix(PREFIX).tempdir()?;
        let lock = fs::File::open(root.path())?;
        lock.lock()?;
        let is_within = |path: &String| clean(path) == *path && !path.starts_with('/');
        let written: BTreeSet<_> = folder.below(".").into_iter().filter(is_within).collect();
        let claim = disk.claim(written.iter().filter_map(|path| folder.get(path)).map(<[u8]>::len).sum())?;
        let place = |path: &str| {
            let file = root.path().join(path);
            fs::create_dir_all(file.parent().unwrap_or(&file)).map(|()| file)
        };
        fs::create_dir_all(root.path().join(&directory))?;
        for path in &written {
            let file = place(path)?;
            fs::write(&file, folder.get(path).unwrap_or_default())?;
            let mode = if folder.is_executable(path) { 0o755 } else { 0o644 };
            fs::set_permissions(file, fs::Permissions::from_mode(mode))?;
        }
        for (site, path) in
            earlier.iter().flat_map(|site| site.files().into_iter().map(move |path| (site, path)))
        {
            if !site.written.contains(&path) && !written.contains(&path) {
                // The new content may have a file where a provider had made a directory.
                _ = place(&path).and_then(|file| fs::hard_link(site.root().join(&path), file));
            }
        }
        Ok(Self {
            root,
            within: Within { root: String::new(), directory },
            digest,
            written,
            _claim: claim,
            _lock: lock,
        })
    }

    /// Links are not followed, since a provider may have made one that leads anywhere.
    fn files(&self) -> Vec<String> {
        let mut found = Vec::new();
        let mut open = vec![".".to_owned()];
        while let Some(directory) = open.pop() {
            for entry in fs::read_dir(self.root().join(&directory)).into_iter().flatten().flatten() {
                let path = clean(&format!("{directory}/{}", entry.file_name().to_string_lossy()));
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => open.push(path),
                    Ok(kind) if kind.is_file() => found.push(path),
                    _ => {}
                }
            }
        }
        found
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    pub fn working_directory(&self) -> PathBuf {
        self.root().join(&self.within.directory)
    }

    /// None unless something is at this path, within the site.
    pub fn resolve(&self, path: &str) -> Option<PathBuf> {
        let real = self.root().join(self.within.relative(path)?).canonicalize().ok()?;
        real.starts_with(self.root().canonicalize().ok()?).then_some(real)
    }
}
