//! What a backend says about an object besides its settings.

use std::collections::BTreeSet;

use crate::value::Path;

/// Something that an approver should know about a change.
#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    /// The setting that `text` goes on from. It is empty for a remark on the whole object.
    pub path: Path,
    pub text: String,
}

/// Who has last written each setting that differs, where the backend knows. The empty path stands for all.
#[derive(Clone, Debug, Default)]
pub struct Authors(pub Vec<(Path, String)>);

impl Authors {
    pub fn of_all(name: Option<String>) -> Self {
        Self(name.into_iter().map(|name| (Path::default(), name)).collect())
    }

    /// The names for these settings, joined by commas.
    pub fn of<'a>(&self, paths: impl Iterator<Item = &'a Path> + Clone) -> Option<String> {
        const MOST: usize = 4;
        let mut names = BTreeSet::new();
        for (path, name) in &self.0 {
            if names.len() < MOST && !names.contains(&**name) && paths.clone().any(|it| it.overlaps(path)) {
                names.insert(&**name);
            }
        }
        if names.is_empty() { None } else { Some(Vec::from_iter(names).join(", ")) }
    }
}
