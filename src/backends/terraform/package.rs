//! One version of a provider, and the checksums that it is pinned to.

use std::fs;
use std::path::{Path, PathBuf};

use super::checksum::{Checksum, Contents};
use crate::value::text::is_name;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Package {
    pub(super) host: Option<String>,
    pub(super) namespace: String,
    pub name: String,
    pub version: String,
    /// One of these must match, if there are any.
    pub(super) pins: Vec<Checksum>,
}

impl Package {
    pub fn new(source: &str, version: &str, pins: &[String]) -> Result<Self, String> {
        let is_plain = |text: &str, more: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c))
        };
        let source = source.to_lowercase();
        let (host, namespace, name) = match source.split('/').collect::<Vec<_>>()[..] {
            [namespace, name] => (None, namespace, name),
            [host, namespace, name] if is_plain(host, "-.:") => (Some(host.to_owned()), namespace, name),
            _ => (None, "", ""),
        };
        if !is_name(namespace) || !is_name(name) || !is_plain(version, "-.+") {
            return Err(
                "its source must be namespace/name or host/namespace/name, and its version an exact one"
                    .to_owned(),
            );
        }
        let pins = pins.iter().map(|pin| pin.parse()).collect::<Result<_, _>>()?;
        Ok(Self { host, namespace: namespace.into(), name: name.into(), version: version.into(), pins })
    }

    /// Without the host: mirrors serve the same provider.
    pub fn source(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    pub(super) fn check_pins(&self, contents: Contents<'_>) -> Result<(), String> {
        contents
            .check(&self.pins)
            .map_err(|found| format!("it has {found}, which is not among the pinned ones"))
    }

    pub(super) fn program_in(&self, folder: &Path) -> Option<PathBuf> {
        let prefix = format!("terraform-provider-{}", self.name);
        let is_program = |path: &PathBuf| {
            path.is_file() && path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(&prefix))
        };
        entries(folder).into_iter().find(is_program)
    }
}

pub(super) fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    entries.sort();
    entries
}

/// Operating system and processor, as Go names them.
pub(super) fn platform() -> (&'static str, &'static str) {
    let processor = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    (std::env::consts::OS, processor)
}
