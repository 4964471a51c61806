//! A root module on the disk, with the modules that `tofu init` has downloaded for it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::MAIN;
use crate::cli::{Error, local, modules};
use crate::config::{
    Address, Blueprint, Expansion, FILE_NAME, Fetched, Given, Location, Module, Request, Sources,
};
use crate::model::EnvironmentId;
use crate::value::Value;

pub struct Root {
    pub dir: PathBuf,
    pub module: Arc<Module>,
}

/// `.terraform/modules/modules.json`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Downloads {
    modules: Vec<Download>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Download {
    key: String,
    source: String,
    version: Option<String>,
    dir: PathBuf,
}

fn calling(inputs: &Value) -> Blueprint {
    let file = json!({"resources": {}, "modules": {MAIN: {"source": "./", "inputs": inputs.reveal_json()}}});
    Blueprint::parse(&file.to_string())
}

fn home(dir: &Path, blueprint: &Blueprint, given: &Given) -> Result<Fetched, Error> {
    modules::folder_of(&dir.join(FILE_NAME), blueprint, given, &Default::default())
}

impl Root {
    pub fn read(dir: &Path) -> Result<Self, Error> {
        let dir = dir.canonicalize().map_err(|error| format!("{}: {error}", dir.display()))?;
        let blueprint = calling(&Value::Null);
        let given = Given { home: Some(home(&dir, &blueprint, &Given::default())?), ..Given::default() };
        let module = blueprint.tree(&given).and_then(|tree| Some(tree.modules.get(1)?.module.clone()));
        let module = module.ok_or_else(|| format!("{} is no folder with .tf files", dir.display()))?;
        if !module.is_terraform() {
            local::check(&dir, &module.written.errors)?;
        }
        Ok(Self { dir, module })
    }

    /// None if there is no such file in its folder.
    pub fn text(&self, path: impl AsRef<Path>) -> Result<Option<String>, Error> {
        let path = self.dir.join(path);
        path.exists().then(|| local::read(&path)).transpose()
    }

    pub fn json<T: DeserializeOwned + Default>(&self, path: &str) -> Result<T, Error> {
        let Some(text) = self.text(path)? else { return Ok(T::default()) };
        serde_json::from_str(&text)
            .map_err(|error| format!("{path} is damaged at line {}; run `tofu init`", error.line()).into())
    }

    pub fn expand(&self, id: &EnvironmentId, inputs: &Value) -> Result<Expansion, Error> {
        let blueprint = calling(inputs);
        let mut given = Given {
            environment: Some(id.clone()),
            vars: Some(Value::Null),
            sources: Some(Sources::new()),
            wants_all: true,
            ..Given::default()
        };
        given.home = Some(home(&self.dir, &blueprint, &given)?);
        let downloads: Downloads = self.json(".terraform/modules/modules.json")?;
        // A downloaded module may call others.
        loop {
            let mut requests = blueprint.requests(&given);
            let sources = given.sources.get_or_insert_default();
            requests.retain(|it| !sources.contains_key(it));
            if requests.is_empty() {
                return Ok(blueprint.expand(given));
            }
            for request in requests {
                let found = downloads.modules.iter().find(|it| it.answers(&request));
                let fetched = found.map(|it| it.fetched(&self.dir)).transpose()?;
                sources.insert(
                    request,
                    fetched.ok_or_else(|| "it is not downloaded here; run `tofu init` first".to_owned()),
                );
            }
        }
    }
}

impl Download {
    fn answers(&self, Request { address, versions }: &Request) -> bool {
        let Ok(mut own) = self.source.parse::<Address>() else { return false };
        // `tofu init` writes the default registry out.
        if let (Location::Registry { host, .. }, Location::Registry { host: None, .. }) =
            (&mut own.location, &address.location)
        {
            *host = None;
        }
        let version = self.version.as_ref().and_then(|it| it.parse().ok());
        own == *address && version.is_none_or(|it| versions.allow(&it))
    }

    fn fetched(&self, root: &Path) -> Result<Fetched, Error> {
        modules::package_at(&root.join(".terraform/modules").join(&self.key), &root.join(&self.dir))
    }
}
