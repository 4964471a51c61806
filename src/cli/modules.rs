//! The modules on the user's disk that a joomiz.yaml calls.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Error;
use crate::config::{Blueprint, Fetched, Given, Package};
use crate::lang::{Folder, clean};
use crate::source::{MOST_FILES, MOST_MIB};
use crate::value::text::printable;

/// By their absolute paths, without the first slash, each with whether it is executable.
type Files = BTreeMap<String, (Arc<[u8]>, bool)>;

/// The directories that the file at `path` calls, with the files `beside` it, within the directory that has them all.
pub fn folder_of(
    path: &Path,
    blueprint: &Blueprint,
    given: &Given,
    beside: &Folder,
) -> Result<Fetched, Error> {
    let own = clean(&format!("./{}/..", std::path::absolute(path)?.display()));
    let mut files: Files = beside
        .files()
        .map(|(name, content)| (clean(&format!("{own}/{name}")), (content.into(), false)))
        .collect();
    let mut read = BTreeSet::<String>::new();
    loop {
        let home = Some(fetched(&files, ".", &own));
        let called =
            blueprint.tree(&Given { home, ..given.clone() }).map(|tree| tree.directories).unwrap_or_default();
        let new: BTreeSet<_> = (called.into_iter().chain(paths_upwards(&files)))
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

/// A package that lies in `root`, with the module in this `directory` of it.
pub fn package_at(root: &Path, directory: &Path) -> Result<Fetched, Error> {
    let relative =
        |path: &Path| Ok::<_, Error>(clean(&format!("./{}", std::path::absolute(path)?.display())));
    let mut files = Files::new();
    add_directory(&mut files, &relative(root)?)
        .map_err(|error| format!("{} can't be read: {error}", root.display()))?;
    Ok(fetched(&files, &relative(root)?, &relative(directory)?))
}

fn fetched(files: &Files, root: &str, directory: &str) -> Fetched {
    let within =
        |path: &str| clean(&Path::new(path).strip_prefix(root).unwrap_or(Path::new(path)).to_string_lossy());
    let contents: BTreeMap<_, _> =
        files.iter().map(|(path, (content, _))| (within(path), content.clone())).collect();
    let executables =
        files.iter().filter(|(_, (_, is_executable))| *is_executable).map(|(path, _)| within(path));
    Fetched {
        package: Arc::new(Package::new(Folder::from(contents).with_executables(executables))),
        directory: within(directory),
        address: None,
    }
}

fn code_in(files: &Files) -> impl Iterator<Item = (&str, &str)> {
    let code =
        files.iter().filter(|(path, _)| [".tf", ".tofu", ".tf.json"].iter().any(|it| path.ends_with(it)));
    code.filter_map(|(path, (content, _))| Some((path.as_str(), str::from_utf8(content).ok()?)))
}

/// What modules name outside of their own directories, as far as the path is written out.
fn paths_upwards(files: &Files) -> impl Iterator<Item = String> {
    code_in(files).flat_map(|(path, text)| {
        text.split("${path.module}/../").skip(1).filter_map(move |rest| {
            let end = rest.find(['"', '$', '\n'])?;
            let is_whole = rest[end..].starts_with('"');
            let named = if is_whole { &rest[..end] } else { rest[..end].rsplit_once('/')?.0 };
            // One that only leads upwards would take all that lies beside the module.
            Some(clean(&format!("{path}/../../{named}")))
                .filter(|_| !named.trim_matches(['.', '/']).is_empty())
        })
    })
}

/// States and values of variables are no part of a module, and may hold secrets. So may a hidden file that it doesn't name.
fn add_directory(files: &mut Files, directory: &str) -> Result<(), Error> {
    let mut bytes: u64 = files.values().map(|(it, _)| it.len() as u64).sum();
    let mut open = VecDeque::from([PathBuf::from(format!("/{directory}"))]);
    let mut count = files.len();
    while let Some(path) = open.pop_front() {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_named = || code_in(files).any(|(_, text)| text.contains(&format!("{name}\"")));
        let is_private =
            name == ".git" || name == ".terraform" || name.contains(".tfstate") || name.contains(".tfvars");
        if is_private {
            continue;
        }
        if name.starts_with('.') && !path.ends_with(directory) && !is_named() {
            let takes_all =
                code_in(files).any(|(_, text)| text.contains("fileset(") || text.contains("source_dir"));
            if takes_all && path.parent() != Some(Path::new(&format!("/{directory}"))) {
                let path = printable(&path.to_string_lossy());
                eprintln!("note: {path} is hidden, so it is left out of any fileset or archive here");
            }
            continue;
        }
        // What is missing is reported where it is called.
        let Ok(metadata) = path.metadata() else { continue };
        count += 1;
        bytes += metadata.len();
        if count > MOST_FILES || bytes > (MOST_MIB << 20) as u64 {
            return Err(format!("it has more than the limit of {MOST_MIB} MiB or {MOST_FILES} files").into());
        }
        if metadata.is_file() {
            let is_executable = metadata.permissions().mode() & 0o100 != 0;
            files.insert(
                clean(&format!(".{}", path.display())),
                (std::fs::read(&path)?.into(), is_executable),
            );
        } else if metadata.is_dir() {
            let mut inner = path.read_dir()?.map(|it| Ok(it?.path())).collect::<std::io::Result<Vec<_>>>()?;
            // The code comes before the hidden files that it may name.
            inner.sort_by_key(|it| {
                it.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
            });
            open.extend(inner);
        }
    }
    Ok(())
}
