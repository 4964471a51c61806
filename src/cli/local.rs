//! A file on the user's disk.

use std::io::{Read, Write};
use std::path::Path;

use super::Error;
use crate::config::{Diagnostic, MAX_BYTES, TOO_LARGE};
use crate::value::text::{count, printable};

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
    for Diagnostic { position, message } in errors {
        let place = position.map(|at| format!(":{}:{}", at.line, at.column)).unwrap_or_default();
        eprintln!("{name}{place}: {message}");
    }
    if errors.is_empty() {
        Ok(())
    } else {
        Err(format!("{name} has {}", count(errors.len(), "error")).into())
    }
}
