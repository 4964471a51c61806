//! What the story needs from a backend.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// What a file asks of one resource. Another size is an update, and the variant is a replacement.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub size: u64,
    pub is_variant: bool,
}

/// A real object.
#[derive(Debug)]
pub struct Object {
    /// Differs when the object is made again.
    pub identity: String,
    pub shape: Shape,
    pub note: String,
}

#[derive(Clone, Copy, Debug)]
pub enum Call {
    Create(&'static str),
    Delete(&'static str),
}

impl Call {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create(name) | Self::Delete(name) => name,
        }
    }
}

/// A backend as the story needs it. Objects go by the ids of their resources.
pub trait Backend {
    /// An output for other resources to refer to.
    const OUTPUT: &str;
    const FINDS_INTERRUPTED_CREATES: bool = true;
    const KEEPS_SIZE_AND_NOTE_TOGETHER: bool = false;

    /// The resource's entry in the file.
    fn resource(&self, name: &str, shape: Shape, note: &str) -> Value;

    /// Fails if an object exists twice.
    fn objects(&self) -> BTreeMap<String, Object>;

    /// The objects that were written to since the last call, even if that changed nothing.
    fn written(&self) -> BTreeSet<String>;

    fn resize_by_hand(&self, name: &str, size: u64);

    fn delete_by_hand(&self, name: &str);

    /// Keeps the operator from recording the results of these calls.
    fn hold(&self, calls: &[Call]);

    fn has_received(&self, call: Call) -> bool;

    /// Returns when the held calls have taken effect.
    fn let_go(&self);
}
