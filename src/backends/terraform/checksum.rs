//! The checksums of a provider's package, as a lock file or a mirror writes them.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Checksum {
    /// Of the archive, or of the program where there is no archive.
    File(Vec<u8>),
    /// `zh:`, of the archive.
    Archive(Vec<u8>),
    /// `h1:`, of the names and contents of the unpacked files.
    Folder(Vec<u8>),
}

impl FromStr for Checksum {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = match text.split_once(':') {
            None => hex::decode(text).ok().map(Self::File),
            Some(("zh", digits)) => hex::decode(digits).ok().map(Self::Archive),
            Some(("h1", digits)) => STANDARD.decode(digits).ok().map(Self::Folder),
            Some(_) => None,
        };
        parsed.ok_or_else(|| "a checksum is a SHA-256 in hexadecimal, or starts with zh: or h1:".to_owned())
    }
}

impl std::fmt::Display for Checksum {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::File(digest) => write!(f, "{}", hex::encode(digest)),
            Self::Archive(digest) => write!(f, "zh:{}", hex::encode(digest)),
            Self::Folder(digest) => write!(f, "h1:{}", STANDARD.encode(digest)),
        }
    }
}

/// A provider as it lies on disk.
#[derive(Clone, Copy)]
pub struct Contents<'a> {
    /// The archive, or else the program.
    pub file: &'a Path,
    pub is_archive: bool,
    pub folder: &'a Path,
}

impl Contents<'_> {
    /// Succeeds if one of `expected` matches, or there is none. The error says what was found.
    pub fn check(self, expected: &[Checksum]) -> Result<(), String> {
        if expected.is_empty() {
            return Ok(());
        }
        let unreadable = |error: io::Error| format!("a file that can't be read ({error})");
        let digest = sha256(self.file).map_err(unreadable)?;
        let file = Checksum::File(digest.clone());
        if expected.contains(&file) || self.is_archive && expected.contains(&Checksum::Archive(digest)) {
            return Ok(());
        }
        let folder = of_folder(self.folder).map_err(unreadable)?;
        if expected.contains(&folder) { Ok(()) } else { Err(format!("the SHA-256 {file} and {folder}")) }
    }
}

fn sha256(path: &Path) -> io::Result<Vec<u8>> {
    let mut reader = BufReader::with_capacity(1 << 20, File::open(path)?);
    let mut hash = Sha256::new();
    while !reader.fill_buf()?.is_empty() {
        hash.update(reader.buffer());
        reader.consume(reader.buffer().len());
    }
    Ok(hash.finalize().to_vec())
}

/// Go's `dirhash`: the SHA-256 of what `sha256sum` prints for all files, sorted by name.
fn of_folder(root: &Path) -> io::Result<Checksum> {
    let mut files = Vec::new();
    let mut folders = vec![PathBuf::new()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let path = folder.join(entry.file_name());
            if entry.file_type()?.is_dir() { folders.push(path) } else { files.push(path.into_os_string()) }
        }
    }
    files.sort();
    let mut hash = Sha256::new();
    for name in files {
        hash.update(format!("{}  {}\n", hex::encode(sha256(&root.join(&name))?), name.display()));
    }
    Ok(Checksum::Folder(hash.finalize().to_vec()))
}
