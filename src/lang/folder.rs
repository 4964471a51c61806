//! The files that an expression may read.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use base64::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A provider's process runs in its module's folder, so a path that starts so means the same to it.
const WORKING_DIRECTORY: &str = "/proc/self/cwd";

/// Contents by their clean, relative paths. They are in memory, so no path leads anywhere else.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Folder {
    files: Arc<BTreeMap<String, Arc<[u8]>>>,
    /// No expression can tell, but an archive keeps it.
    executables: Arc<BTreeSet<String>>,
    /// Other folders, each with the path that it lies at, which ends in a slash.
    mounts: Arc<Vec<(String, Folder)>>,
}

/// The part of a folder that a module can read, and where in it relative paths start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Within {
    pub root: String,
    /// It is clean, and relative to `root`.
    pub directory: String,
}

impl Folder {
    pub fn get(&self, path: &str) -> Option<&[u8]> {
        self.content(path).map(AsRef::as_ref)
    }

    pub fn content(&self, path: &str) -> Option<&Arc<[u8]>> {
        let mounted = || self.mounts.iter().find_map(|(place, it)| it.content(path.strip_prefix(place)?));
        self.files.get(path).or_else(mounted)
    }

    pub fn is_executable(&self, path: &str) -> bool {
        let is_in = |(place, it): &(String, Self)| {
            path.strip_prefix(place).is_some_and(|rest| it.is_executable(rest))
        };
        self.executables.contains(path) || self.mounts.iter().any(is_in)
    }

    pub fn with_executables(self, paths: impl IntoIterator<Item = String>) -> Self {
        Self { executables: Arc::new(paths.into_iter().collect()), ..self }
    }

    /// Without those of mounted folders.
    pub fn paths(&self) -> impl ExactSizeIterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// Likewise.
    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.files.iter().map(|(path, content)| (path.as_str(), &**content))
    }

    /// The paths of all files below `directory`, from there on. None leads upwards.
    pub fn below(&self, directory: &str) -> Vec<String> {
        let start = if matches!(directory, "" | ".") { String::new() } else { format!("{directory}/") };
        let own = self.files.range(start.clone()..).map_while(|(path, _)| path.strip_prefix(&start));
        let mut found: Vec<_> = own.map(str::to_owned).collect();
        for (place, folder) in self.mounts.iter() {
            if let Some(rest) = start.strip_prefix(place) {
                found.extend(folder.below(rest.trim_end_matches('/')));
            } else if let Some(between) = place.strip_prefix(&start) {
                found.extend(folder.below("").into_iter().map(|path| format!("{between}{path}")));
            }
        }
        found.retain(|path| !path.starts_with("../"));
        found
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.mounts.is_empty()
    }

    pub fn weight(&self) -> usize {
        self.files.iter().map(|(path, content)| path.len() + content.len()).sum()
    }

    pub fn only(&self, paths: impl IntoIterator<Item = String>) -> Self {
        let kept = paths.into_iter().filter_map(|path| Some((self.content(&path)?.clone(), path)));
        Self { files: Arc::new(kept.map(|(content, path)| (path, content)).collect()), ..Self::default() }
    }

    pub fn mount(&mut self, directory: &str, other: Self) {
        Arc::make_mut(&mut self.mounts).push((format!("{directory}/"), other));
    }
}

impl Within {
    /// What `path` is relative to `root`. None if it leads outside.
    pub fn relative(&self, path: &str) -> Option<String> {
        let path = match path.strip_prefix(WORKING_DIRECTORY) {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => rest,
            _ if path.starts_with(['/', '~']) => return None,
            _ => path,
        };
        Some(clean(&format!("{}/{path}", self.directory))).filter(|it| it.split('/').next() != Some(".."))
    }

    /// An absolute path that ends in the names of the module's own directories.
    pub fn absolute(&self, path: &str) -> String {
        let Some(relative) = self.relative(path) else {
            return if path.starts_with('/') {
                clean(path)
            } else {
                format!("{WORKING_DIRECTORY}/{}", clean(path))
            };
        };
        let up = self.directory.split('/').filter(|part| *part != ".").map(|_| "/..");
        let down = relative.split('/').filter(|part| *part != ".").flat_map(|part| ["/", part]);
        [WORKING_DIRECTORY].into_iter().chain(up).chain(down).collect()
    }
}

impl<P: Into<String>, C: AsRef<[u8]>> FromIterator<(P, C)> for Folder {
    fn from_iter<I: IntoIterator<Item = (P, C)>>(files: I) -> Self {
        let files = files.into_iter().map(|(path, bytes)| (path.into(), bytes.as_ref().into()));
        Self { files: Arc::new(files.collect()), ..Self::default() }
    }
}

impl From<BTreeMap<String, Arc<[u8]>>> for Folder {
    fn from(files: BTreeMap<String, Arc<[u8]>>) -> Self {
        Self { files: Arc::new(files), ..Self::default() }
    }
}

/// Only a folder without mounts is stored.
impl Serialize for Folder {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.files().map(|(path, content)| (path, BASE64_STANDARD.encode(content))))
    }
}

impl<'de> Deserialize<'de> for Folder {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let files = BTreeMap::<String, String>::deserialize(deserializer)?.into_iter();
        files
            .map(|(path, text)| Ok((path, BASE64_STANDARD.decode(text).map_err(de::Error::custom)?)))
            .collect()
    }
}

/// The shortest path that means the same, without looking at any file.
pub fn clean(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut kept = Vec::new();
    for part in path.split('/') {
        match (part, kept.last()) {
            ("" | ".", _) => {}
            ("..", Some(&last)) if last != ".." => _ = kept.pop(),
            ("..", None) if is_absolute => {}
            _ => kept.push(part),
        }
    }
    match kept.join("/") {
        joined if is_absolute => format!("/{joined}"),
        joined if joined.is_empty() => ".".to_owned(),
        joined => joined,
    }
}
