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
    /// The instances of a loop share their place in the file, so only this tells which one is meant.
    pub instance: Option<ResourceId>,
}

impl Problem {
    pub fn new(path: Path, message: impl Into<String>) -> Self {
        Self { path, message: message.into(), in_key: false, offset: None, instance: None }
    }

    pub fn about(self, id: &ResourceId) -> Self {
        // A module can be called twice, too.
        let needs_naming = (id.is_repeated() || id.is_in_a_module()) && !self.message.starts_with(&**id);
        Self { instance: self.instance.or_else(|| needs_naming.then(|| id.clone())), ..self }
    }

    pub fn under(self, parent: &Path) -> Self {
        Self { path: parent.join(&self.path), ..self }
    }
}
