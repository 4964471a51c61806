//! The files that one source has, and the modules in them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::address::Address;
use super::diagnostic::Diagnostic;
use super::file::File;
use super::module::Module;
use super::places::Text;
use super::{hcl, parse};
use crate::lang::{Folder, clean};
use crate::model::Versions;
use crate::value::text::{mention, printable};

pub const FILE_NAME: &str = "joomiz.yaml";

/// Environments that use the same content share one, so each of its modules is parsed once.
pub struct Package {
    pub folder: Folder,
    pub digest: String,
    parsed: Mutex<HashMap<(String, Language), Arc<Module>>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Language {
    Terraform,
    Yaml,
}

/// What a call asks for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Request {
    pub address: Address,
    pub versions: Versions,
}

/// A directory of a package.
#[derive(Clone)]
pub struct Fetched {
    pub package: Arc<Package>,
    /// It is clean.
    pub directory: String,
    /// What an AllowedSource's globs are tried on. None for a folder beside the caller.
    pub address: Option<Arc<str>>,
}

/// Each with its content, or with the reason why there is none.
pub type Sources = BTreeMap<Request, Result<Fetched, String>>;

impl Package {
    pub fn new(folder: Folder) -> Self {
        let mut hash = Sha256::new();
        let mode = |path| if folder.is_executable(path) { &b"x"[..] } else { b"" };
        for part in folder.files().flat_map(|(path, content)| [path.as_bytes(), mode(path), content]) {
            hash.update((part.len() as u64).to_be_bytes());
            hash.update(part);
        }
        Self { digest: hex::encode(hash.finalize()), folder, parsed: Mutex::default() }
    }

    /// A directory with both languages is its joomiz.yaml, except to that very file.
    pub(super) fn module(&self, directory: &str, is_called_from_there: bool) -> Result<Arc<Module>, String> {
        let yaml = clean(&format!("{directory}/{FILE_NAME}"));
        let is_yaml = !is_called_from_there && self.folder.get(&yaml).is_some();
        let key = (directory.to_owned(), if is_yaml { Language::Yaml } else { Language::Terraform });
        if let Some(module) = self.parsed.lock().get(&key) {
            return Ok(module.clone());
        }
        let paths = if is_yaml { vec![yaml] } else { hcl::files_in(&self.folder, directory) };
        if paths.is_empty() {
            return Err(format!("there is no .tf file and no {FILE_NAME} in {}", mention(directory)));
        }
        let module = match self.texts(&paths) {
            Ok(mut texts) if is_yaml => parse::module(texts.remove(0)),
            Ok(texts) => hcl::module(texts),
            Err(error) => Module { written: Arc::new(File::refused(error)), ..Module::default() },
        };
        Ok(self.parsed.lock().entry(key).or_insert(Arc::new(module)).clone())
    }

    fn texts(&self, paths: &[String]) -> Result<Vec<Text>, Diagnostic> {
        const MOST_MIB: usize = 4;
        let mut bytes = 0;
        let read = |path: &String| {
            let refusal = |why: String| Diagnostic { file: Some(printable(path)), ..Diagnostic::new(why) };
            let content = self.folder.get(path).unwrap_or_default();
            bytes += content.len();
            if bytes > MOST_MIB << 20 {
                return Err(refusal(format!(
                    "with this file, the module is larger than the limit of {MOST_MIB} MiB"
                )));
            }
            let content = str::from_utf8(content)
                .map_err(|error| refusal(format!("the file must be saved as UTF-8: {error}")))?;
            Ok(Text::new(&self.digest, path, content))
        };
        let texts = paths.iter().map(read).collect();
        crate::allowance::extend(bytes >> 10);
        texts
    }
}
