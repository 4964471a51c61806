//! Folders at `ROOT/<namespace>/<name>`. The link `ROOT/.keys/<key>` says which one a key made.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

pub const USUAL_MODE: &str = "0750";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Refused(&'static str),
    #[error(transparent)]
    Disk(#[from] io::Error),
}

#[derive(Deserialize)]
pub struct Settings {
    name: String,
    mode: Option<String>,
    #[serde(default)]
    files: BTreeMap<String, String>,
}

pub struct Folders {
    root: PathBuf,
}

impl Folders {
    pub fn open(root: &Path) -> io::Result<Self> {
        fs::create_dir_all(root.join(".keys"))?;
        Ok(Self { root: root.canonicalize()? })
    }

    pub fn read(&self, key: &str) -> Result<Option<Value>, Error> {
        let Some(path) = self.made_by(key)? else { return Ok(None) };
        let mut files = BTreeMap::new();
        for file in files_in(&path)? {
            files.insert(name_of(&file), fs::read_to_string(&file)?);
        }
        let mode = format!("{:04o}", path.metadata()?.permissions().mode() & 0o7777);
        let settings = json!({"name": name_of(&path), "mode": mode, "files": files});
        Ok(Some(
            json!({"state": "present", "externalId": path, "settings": settings, "outputs": {"path": path}}),
        ))
    }

    /// The link is written first, so a create that is repeated after a crash knows its own folder.
    pub fn create(&self, key: &str, namespace: &str, settings: &Settings) -> Result<Value, Error> {
        let (link, path) = (self.link(key)?, child(&child(&self.root, namespace)?, &settings.name)?);
        if self.made_by(key)?.is_none() {
            if path.try_exists()? {
                return Err(Error::Refused("a folder of this name exists already"));
            }
            // The key of a folder that was deleted by hand must not come to own the new one.
            for other in fs::read_dir(self.root.join(".keys"))? {
                let other = other?.path();
                if other == link || other.read_link()? == path {
                    fs::remove_file(other)?;
                }
            }
            symlink(&path, link)?;
            fs::create_dir_all(&path)?;
        }
        self.update(key, settings)
    }

    pub fn update(&self, key: &str, settings: &Settings) -> Result<Value, Error> {
        let gone = || Error::Refused("the folder is gone");
        let path = self.made_by(key)?.ok_or_else(gone)?;
        let mode = u32::from_str_radix(settings.mode.as_deref().unwrap_or(USUAL_MODE), 8);
        fs::set_permissions(
            &path,
            Permissions::from_mode(mode.map_err(|_| Error::Refused("the mode is not octal"))?),
        )?;
        for file in files_in(&path)?.iter().filter(|file| !settings.files.contains_key(&name_of(file))) {
            fs::remove_file(file)?;
        }
        for (name, text) in &settings.files {
            fs::write(child(&path, name)?, text)?;
        }
        self.read(key)?.ok_or_else(gone)
    }

    /// Deleting what is gone succeeds, since the request may be a repeat.
    pub fn delete(&self, key: &str) -> Result<(), Error> {
        if let Some(path) = self.made_by(key)? {
            fs::remove_dir_all(path)?;
            fs::remove_file(self.link(key)?)?;
        }
        Ok(())
    }

    fn link(&self, key: &str) -> Result<PathBuf, Error> {
        child(&self.root.join(".keys"), key)
    }

    fn made_by(&self, key: &str) -> Result<Option<PathBuf>, Error> {
        match self.link(key)?.canonicalize() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            path => Ok(Some(path?)),
        }
    }
}

/// A name from a request never leads out of its parent.
fn child(parent: &Path, name: &str) -> Result<PathBuf, Error> {
    let is_plain = !name.is_empty() && !name.starts_with('.') && !name.contains('/');
    is_plain
        .then(|| parent.join(name))
        .ok_or(Error::Refused("a name may neither start with a dot nor hold a slash"))
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    Ok(entries.into_iter().filter(|path| path.is_file()).collect())
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
