//! Gathering the files of a source in memory, within limits.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::sync::Arc;

use super::Error;
use crate::config::FILE_NAME;
use crate::lang::{Folder, clean};
use crate::value::text::mention;

pub const MOST_MIB: usize = 64;
pub const MOST_FILES: usize = 20_000;
const LONGEST_PATH: usize = 1024;
/// Of links that lead to links.
const LONGEST_CHAIN: usize = 32;

#[derive(Default)]
pub struct Files {
    files: BTreeMap<String, Arc<[u8]>>,
    executables: BTreeSet<String>,
    /// Each with the path that it leads to.
    links: BTreeMap<String, String>,
    bytes: usize,
    entries: usize,
}

fn inner_path(path: &str) -> Result<String, Error> {
    let clean = clean(path);
    if clean.starts_with('/')
        || clean.split('/').next() == Some("..")
        || clean.len() > LONGEST_PATH
        || clean.contains('\0')
    {
        return Err(format!("it has the path {}, which leads out of it or is too long", mention(path)).into());
    }
    Ok(clean)
}

impl Files {
    /// Directories count too, since a small source can name one a great many times.
    pub fn count(&mut self, bytes: usize) -> Result<(), Error> {
        self.entries += 1;
        self.bytes += bytes;
        if self.bytes > MOST_MIB << 20 || self.entries > MOST_FILES {
            return Err(format!(
                "unpacked, it has more than the limit of {MOST_MIB} MiB or {MOST_FILES} files"
            )
            .into());
        }
        Ok(())
    }

    pub fn add(&mut self, path: &str, mode: u32, content: impl Read) -> Result<(), Error> {
        let mut bytes = Vec::new();
        content.take(((MOST_MIB << 20) - self.bytes + 1) as u64).read_to_end(&mut bytes)?;
        self.count(path.len() + bytes.len())?;
        let path = inner_path(path)?;
        if mode & 0o100 != 0 {
            self.executables.insert(path.clone());
        }
        self.files.insert(path, bytes.into());
        Ok(())
    }

    /// `target` is relative to the link's own directory.
    pub fn link(&mut self, path: &str, target: &str) -> Result<(), Error> {
        self.count(path.len() + target.len())?;
        let path = inner_path(path)?;
        let target =
            if target.starts_with('/') { target.to_owned() } else { clean(&format!("{path}/../{target}")) };
        self.links.insert(path, target);
        Ok(())
    }

    /// Each link becomes a copy of what it leads to. One that leads to nothing in the source is left out.
    pub fn finish(mut self) -> Result<Folder, Error> {
        for _ in 0..LONGEST_CHAIN {
            // A directory is copied only once the links within it are.
            let mut ready = self.links.clone();
            ready.retain(|path, target| below(&self.links, target).all(|(other, _)| other == path));
            let mut has_copied = false;
            for (path, target) in &ready {
                has_copied |= self.copy(path, target)?;
            }
            // Those that lead nowhere must not hold up the others. Without a module's file its resources would be deleted.
            if !has_copied {
                self.links.retain(|path, _| is_code(path) || !ready.contains_key(path));
            }
        }
        let has_code = |target: &str| below(&self.files, target).any(|(path, _)| is_code(path));
        match self.links.iter().find(|(path, target)| is_code(path) || has_code(target)) {
            Some((path, _)) => {
                Err(format!("its link {} leads to nothing within it, or in a circle", mention(path)).into())
            }
            None => Ok(Folder::from(self.files).with_executables(self.executables)),
        }
    }

    /// Returns false if nothing is at `target`.
    fn copy(&mut self, link: &str, target: &str) -> Result<bool, Error> {
        let found = self.files.get_key_value(target).into_iter().chain(below(&self.files, target));
        let found: Vec<_> = found.map(|(path, content)| (path.clone(), content.clone())).collect();
        for (path, content) in &found {
            let rest = if target == "." { path } else { &path[target.len()..] };
            let copy = clean(&format!("{link}/{rest}"));
            self.count(copy.len() + content.len())?;
            if self.executables.contains(path) {
                self.executables.insert(copy.clone());
            }
            self.files.insert(copy, content.clone());
        }
        Ok(!found.is_empty() && self.links.remove(link).is_some())
    }
}

fn below<'a, T>(
    all: &'a BTreeMap<String, T>,
    directory: &str,
) -> impl Iterator<Item = (&'a String, &'a T)> + use<'a, T> {
    let start = if directory == "." { String::new() } else { format!("{directory}/") };
    all.range(start.clone()..).take_while(move |(path, _)| path.starts_with(&start))
}

fn is_code(path: &str) -> bool {
    [".tf", ".tf.json", ".tofu", ".tofu.json", FILE_NAME].iter().any(|it| path.ends_with(it))
}
