//! Records in Secrets of the operator's namespace.
//!
//! A save lands whole or not at all, and fences out every other writer. A record exists in memory only as a
//! `LoadedRecord`, so one that couldn't be loaded can never pass for an empty one.

mod archive;
mod at_rest;
mod cache;
mod holders;
mod index;
mod manifest;
mod read;
mod write;

pub use self::archive::Archive;
pub use self::cache::RecordCache;
pub use self::index::RecordIndex;
pub use self::manifest::{all_heads, head_name};
pub use self::write::SecretStore;
use crate::engine::{RecordWriter, StoreError};
use crate::k8s::describe;
use crate::record::log::FORMAT;

/// A record as its Secrets have it, and the way to change it.
pub type LoadedRecord = RecordWriter<SecretStore>;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("{}", describe(.0))]
    Api(#[from] kube::Error),
    #[error("the record is damaged: {0}")]
    Damaged(String),
    #[error("the record has format {0}, and this version of Joomiz reads up to format {FORMAT}")]
    Newer(u32),
    #[error("the record was made in an earlier namespace of this name, so it may be another team's")]
    OtherNamespace,
    #[error(transparent)]
    WriteBack(#[from] StoreError),
}
