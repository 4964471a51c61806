use super::ResourceId;
use crate::value::Path;

/// Something wrong with the value at `path`.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub path: Path,
    pub message: String,
    /// The fault is in the path's last key, and not in the value under it.
    pub in_key: bool,
    /// Where in the file's text the fault of an expression is. A local may lie far from `path`.
    pub offset: Option<usize>,
}

impl Problem {
    pub fn new(path: Path, message: impl Into<String>) -> Self {
        Self { path, message: message.into(), in_key: false, offset: None }
    }

    /// The instances of a loop share their place in the file, so only its words can tell which one is meant.
    pub fn about(self, id: &ResourceId) -> Self {
        if !id.is_instance() || self.message.starts_with(&**id) {
            return self;
        }
        Self { message: format!("{id}: {}", self.message), ..self }
    }

    pub fn under(self, parent: &Path) -> Self {
        Self { path: parent.join(&self.path), ..self }
    }
}
