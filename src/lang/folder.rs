//! The files that an expression may read.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Contents by their clean, relative paths. They are in memory, so no path leads anywhere else.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Folder(Arc<BTreeMap<String, Arc<[u8]>>>);

impl Folder {
    pub fn get(&self, path: &str) -> Option<&[u8]> {
        self.0.get(path).map(AsRef::as_ref)
    }

    pub fn paths(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().map(|(path, content)| (path.as_str(), &**content))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn weight(&self) -> usize {
        self.0.iter().map(|(path, content)| path.len() + content.len()).sum()
    }

    pub fn only(&self, paths: impl IntoIterator<Item = String>) -> Self {
        let kept = paths.into_iter().filter_map(|path| Some((self.0.get(&path)?.clone(), path)));
        Self(Arc::new(kept.map(|(content, path)| (path, content)).collect()))
    }
}

impl<P: Into<String>, C: AsRef<[u8]>> FromIterator<(P, C)> for Folder {
    fn from_iter<I: IntoIterator<Item = (P, C)>>(files: I) -> Self {
        Self(Arc::new(files.into_iter().map(|(path, bytes)| (path.into(), bytes.as_ref().into())).collect()))
    }
}

impl Serialize for Folder {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(path, content)| (path, BASE64_STANDARD.encode(content))))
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
