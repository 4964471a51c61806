//! Gathering the files of a source in memory, within limits.

use std::collections::BTreeMap;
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
const LONGEST_CHAIN: usize = 8;

#[derive(Default)]
pub struct Files {
    files: BTreeMap<String, Arc<[u8]>>,
    /// Each with the path that it leads to.
    links: Vec<(String, String)>,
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

    pub fn add(&mut self, path: &str, content: impl Read) -> Result<(), Error> {
        let mut bytes = Vec::new();
        content.take(((MOST_MIB << 20) - self.bytes + 1) as u64).read_to_end(&mut bytes)?;
        self.count(path.len() + bytes.len())?;
        self.files.insert(inner_path(path)?, bytes.into());
        Ok(())
    }

    /// `target` is relative to the link's own directory.
    pub fn link(&mut self, path: &str, target: &str) -> Result<(), Error> {
        self.count(path.len() + target.len())?;
        let path = inner_path(path)?;
        let target =
            if target.starts_with('/') { target.to_owned() } else { clean(&format!("{path}/../{target}")) };
        self.links.push((path, target));
        Ok(())
    }

    /// Each link becomes a copy of what it leads to. One that leads to nothing in the source is left out.
    pub fn finish(mut self) -> Result<Folder, Error> {
        let mut links = std::mem::take(&mut self.links);
        for _ in 0..LONGEST_CHAIN {
            let mut left = Vec::new();
            for (path, target) in links {
                let directory = if target == "." { String::new() } else { format!("{target}/") };
                let below = self.files.range(directory.clone()..).map_while(|(inner, content)| {
                    Some((format!("{path}/{}", inner.strip_prefix(&directory)?), content.clone()))
                });
                let copies: Vec<_> = self
                    .files
                    .get(&target)
                    .map(|it| (path.clone(), it.clone()))
                    .into_iter()
                    .chain(below)
                    .collect();
                left.extend(copies.is_empty().then_some((path, target)));
                for (path, content) in copies {
                    self.count(path.len() + content.len())?;
                    self.files.insert(path, content);
                }
            }
            links = left;
        }
        // Without that file, the resources in it would be deleted.
        let is_code = |path: &str| {
            [".tf", ".tf.json", ".tofu", ".tofu.json", FILE_NAME].iter().any(|it| path.ends_with(it))
        };
        match links.iter().find(|(path, _)| is_code(path)) {
            Some((path, _)) => Err(format!("its link {} leads to nothing within it", mention(path)).into()),
            None => Ok(self.files.into()),
        }
    }
}
