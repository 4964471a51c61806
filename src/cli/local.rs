//! A file on the user's disk.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use super::{Error, modules};
use crate::config::{self, Diagnostic, FILE_NAME, Given, MAX_BYTES, Source, TOO_LARGE};
use crate::lang::Folder;
use crate::value::text::{count, printable};

/// A directory stands for its joomiz.yaml.
pub fn file_or_folder(text: &str) -> Result<PathBuf, std::convert::Infallible> {
    let path = PathBuf::from(text);
    Ok(if path.is_dir() { path.join(FILE_NAME) } else { path })
}

/// `-` is standard input.
pub fn open(path: &Path) -> Result<Box<dyn Read>, Error> {
    match path == "-" {
        true => Ok(Box::new(std::io::stdin())),
        false => {
            Ok(Box::new(std::fs::File::open(path).map_err(|error| format!("{}: {error}", path.display()))?))
        }
    }
}

pub fn read(path: &Path) -> Result<String, Error> {
    let (mut bytes, name) = (Vec::new(), path.display());
    let length = open(path)?
        .take(MAX_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| format!("{name}: {error}"))?;
    if length > MAX_BYTES {
        return Err(format!("{name}: {TOO_LARGE}").into());
    }
    Ok(String::from_utf8(bytes)
        .map_err(|error| format!("{name}: the file must be saved as UTF-8: {error}"))?)
}

/// What `kubectl create configmap --from-file` would take along with the file, but for hidden and large files.
/// None for standard input.
pub fn files_beside(path: &Path) -> Result<Option<Folder>, Error> {
    if path == "-" {
        return Ok(None);
    }
    let read = || -> std::io::Result<Folder> {
        let path = std::path::absolute(path)?;
        let mut files = Vec::new();
        for entry in path.parent().unwrap_or(&path).read_dir()? {
            let other = entry?.path();
            let name = other.file_name().and_then(|name| name.to_str()).filter(|name| !name.starts_with('.'));
            let fits = other.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_BYTES as u64);
            if let Some(name) = name.filter(|_| fits && other != path) {
                files.extend(std::fs::read(&other).ok().map(|bytes| (name.to_owned(), bytes)));
            }
        }
        Ok(files.into_iter().collect())
    };
    Ok(Some(read().map_err(|error| format!("the folder of {} can't be read: {error}", path.display()))?))
}

pub type Var = (String, serde_json::Value);

pub fn var(text: &str) -> Result<Var, String> {
    let (name, value) = text.split_once('=').ok_or("write NAME=VALUE")?;
    Ok((name.to_owned(), config::value_of(value).reveal_json()))
}

/// What is known without a cluster: the manifests, the `--var` flags, and the files on the disk.
pub fn given(path: &Path, source: &Source, vars: &[Var], needs_files: bool) -> Result<Given, Error> {
    let mut given = source.given();
    for (name, value) in vars {
        given.vars.get_or_insert_default().set(&[name.as_str().into()], value.clone().into());
    }
    if given.folder.is_none() && (needs_files || source.blueprint.reads_files()) {
        given.folder = files_beside(path)?;
        if let Some(beside) = given.folder.as_ref().filter(|_| source.blueprint.calls_modules()) {
            given.home = Some(modules::folder_of(path, &source.blueprint, &given, beside)?);
        }
    }
    Ok(given)
}

/// Replaces the file atomically. If `path` is a symbolic link, its target is replaced.
pub fn replace(path: &Path, text: &str) -> Result<(), Error> {
    let write = || -> std::io::Result<()> {
        let path = path.canonicalize()?;
        let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        new.write_all(text.as_bytes())?;
        new.as_file().set_permissions(path.metadata()?.permissions())?;
        Ok(new.persist(&path).map(drop)?)
    };
    Ok(write().map_err(|error| format!("{} can't be written: {error}", path.display()))?)
}

/// Prints the errors, if there are any, as compilers do.
pub fn check(path: &Path, errors: &[Diagnostic]) -> Result<(), Error> {
    let name = printable(&path.to_string_lossy());
    for Diagnostic { file, position, message } in errors {
        let place = position.map(|at| format!(":{}:{}", at.line, at.column)).unwrap_or_default();
        eprintln!("{}{place}: {message}", file.as_ref().unwrap_or(&name));
    }
    if errors.is_empty() {
        Ok(())
    } else {
        Err(format!("{name} has {}", count(errors.len(), "error")).into())
    }
}
