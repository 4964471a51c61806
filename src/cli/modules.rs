//! The modules on the user's disk that a joomiz.yaml calls.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Error;
use crate::config::{Blueprint, Fetched, Given, Package};
use crate::lang::{Folder, clean};
use crate::source::{MOST_FILES, MOST_MIB};

/// By their absolute paths, without the first slash.
type Files = BTreeMap<String, Arc<[u8]>>;

/// The directories that the file at `path` calls, with the files `beside` it, within the directory that has them all.
pub fn folder_of(
    path: &Path,
    blueprint: &Blueprint,
    given: &Given,
    beside: &Folder,
) -> Result<Fetched, Error> {
    let own = clean(&format!("./{}/..", std::path::absolute(path)?.display()));
    let mut files: Files =
        beside.files().map(|(name, content)| (clean(&format!("{own}/{name}")), content.into())).collect();
    let mut read = BTreeSet::<String>::new();
    loop {
        let home = Some(fetched(&files, ".", &own));
        let called =
            blueprint.tree(&Given { home, ..given.clone() }).map(|tree| tree.directories).unwrap_or_default();
        let new: Vec<_> = called
            .into_iter()
            .filter(|it| !read.iter().any(|other| Path::new(it).starts_with(other)))
            .collect();
        if new.is_empty() {
            break;
        }
        for directory in new {
            add_directory(&mut files, &directory)
                .map_err(|error| format!("/{directory} can't be read: {error}"))?;
            read.insert(directory);
        }
    }
    let root = Path::new(&own).ancestors().find(|root| read.iter().all(|it| Path::new(it).starts_with(root)));
    Ok(fetched(&files, &root.unwrap_or(Path::new("")).to_string_lossy(), &own))
}

fn fetched(files: &Files, root: &str, directory: &str) -> Fetched {
    let within =
        |path: &str| clean(&Path::new(path).strip_prefix(root).unwrap_or(Path::new(path)).to_string_lossy());
    let files: Files = files.iter().map(|(path, content)| (within(path), content.clone())).collect();
    Fetched {
        package: Arc::new(Package::new(files.into())),
        directory: within(directory),
        spellings: Vec::new(),
    }
}

/// Hidden files, states and values of variables are no part of a module, and may hold secrets.
fn add_directory(files: &mut Files, directory: &str) -> Result<(), Error> {
    let mut bytes: u64 = files.values().map(|it| it.len() as u64).sum();
    let mut open = vec![PathBuf::from(format!("/{directory}"))];
    let mut count = files.len();
    while let Some(path) = open.pop() {
        // What is missing is reported where it is called.
        let Ok(metadata) = path.metadata() else { continue };
        count += 1;
        bytes += metadata.len();
        if count > MOST_FILES || bytes > (MOST_MIB << 20) as u64 {
            return Err(format!("it has more than the limit of {MOST_MIB} MiB or {MOST_FILES} files").into());
        }
        if metadata.is_file() {
            files.insert(clean(&format!(".{}", path.display())), std::fs::read(&path)?.into());
        } else if metadata.is_dir() {
            for entry in path.read_dir()? {
                let name = entry?.file_name();
                let text = name.to_string_lossy();
                if !text.starts_with('.') && !text.contains(".tfstate") && !text.contains(".tfvars") {
                    open.push(path.join(name));
                }
            }
        }
    }
    Ok(())
}
