//! How the operator gets a root module's code.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::root::Root;
use crate::cli::Error;
use crate::config::{Address, Expansion, FILE_NAME, MAX_BYTES};
use crate::value::text::is_name_char;

pub enum Code {
    Source(Address),
    /// These files go into a ConfigMap, beside the joomiz.yaml.
    Files(Vec<PathBuf>),
}

impl Code {
    pub fn find(
        root: &Root,
        file: &Expansion,
        source: Option<&str>,
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        if let Some(source) = source {
            return Ok(Self::Source(source.parse().map_err(|why| format!("--source is invalid: {why}"))?));
        }
        if let Some(address) = in_git(&root.dir) {
            notes.push(format!(
                "the operator fetches the code from {address}, so push it. A private repository needs a secretRef in its AllowedSource"
            ));
            return Ok(Self::Source(address));
        }
        let calls_a_folder = file.tree().is_some_and(|tree| tree.directories.len() > 1);
        match files(root)?.filter(|_| !calls_a_folder) {
            Some(files) => Ok(Self::Files(files)),
            None => Err("the code has no Git remote, and a ConfigMap takes only one flat folder of up to 1 MiB; push it, or pass --source".into()),
        }
    }
}

fn in_git(dir: &Path) -> Option<Address> {
    let git = |args: &[&str]| {
        let output = Command::new("git")
            .arg("-C")
            .arg(dir)
            .args(args)
            .output()
            .ok()
            .filter(|it| it.status.success())?;
        Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
    };
    git(&["ls-files", "--", "*.tf", "*.tofu", "*.tf.json"]).filter(|tracked| !tracked.is_empty())?;
    let remote = git(&["remote", "get-url", "origin"])?;
    let mut url = match remote.split_once(':') {
        // `git@host:path` is SSH, which the operator doesn't speak. Most servers have the same path under HTTPS.
        Some((host, path)) if !path.starts_with("//") => {
            url::Url::parse(&format!("https://{host}/{path}")).ok()?
        }
        _ => url::Url::parse(&remote).ok()?,
    };
    if url.scheme() == "ssh" {
        url = url::Url::parse(&format!("https://{}{}", url.host_str()?, url.path())).ok()?;
    }
    url.set_username("").and(url.set_password(None)).ok()?;
    let reference = git(&["symbolic-ref", "--short", "HEAD"]).or_else(|| git(&["rev-parse", "HEAD"]))?;
    let reference: String = url::form_urlencoded::byte_serialize(reference.as_bytes()).collect();
    format!("git::{url}//{}?ref={reference}", git(&["rev-parse", "--show-prefix"])?).parse().ok()
}

/// The code, and the files that it names. None if a ConfigMap can't hold those.
fn files(Root { dir, module }: &Root) -> Result<Option<Vec<PathBuf>>, Error> {
    let texts = &module.layout.texts;
    let is_named = |name: &str| {
        texts
            .iter()
            .any(|it| it.content.contains(&format!("{name}\"")) || it.content.contains(&format!("{name}/")))
    };
    let takes_all = texts.iter().any(|it| it.content.contains("fileset("));
    let mut files = Vec::new();
    let mut bytes = 0;
    for entry in dir.read_dir()? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_code = texts.iter().any(|it| Path::new(&it.path).ends_with(&*name));
        let is_private = name.contains(".tfstate")
            || name.contains(".tfvars")
            || name.starts_with(".terraform")
            || name == FILE_NAME;
        let is_a_part = if path.is_dir() {
            texts.iter().any(|it| {
                ["/", "\""].iter().any(|start| it.content.contains(&format!("{start}{name}")))
                    && is_named(&name)
            })
        } else {
            is_code || is_named(&name) || takes_all && !name.starts_with('.')
        };
        if is_private || !is_a_part {
            continue;
        }
        bytes += path.metadata()?.len();
        if path.is_dir() || bytes > MAX_BYTES as u64 || !name.chars().all(|c| is_name_char(c) || c == '.') {
            return Ok(None);
        }
        files.push(path);
    }
    files.sort();
    Ok(Some(files))
}
