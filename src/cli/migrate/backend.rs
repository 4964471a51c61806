//! Where a root module's state lies, and how the operator gets at it.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::root::Root;
use crate::cli::{Error, local};
use crate::config::Backend;
use crate::model::EnvironmentId;
use crate::tfstate::{MOST_MIB, Snapshot, StateUrl};
use crate::value::Value;

const PULL: &str = "run `tofu state pull > copy.tfstate`, and pass --state copy.tfstate";
/// A shorter sensitive text would be taken for many an ordinary value.
const SHORTEST_SECRET: usize = 8;

pub enum StatePlace {
    /// With the keys of the AllowedSource's Secret, each with a word for a shell.
    Url(StateUrl, Vec<(&'static str, String)>),
    /// Terraform's own Secret.
    Secret(String),
    /// A Secret of this name is to hold these bytes.
    Copy(String, Vec<u8>, Snapshot),
}

/// `.terraform/terraform.tfstate`, which has what `-backend-config` gave too.
#[derive(Default, Deserialize)]
struct Initialized {
    backend: Option<InitializedBackend>,
}

#[derive(Deserialize)]
struct InitializedBackend {
    #[serde(rename = "type")]
    kind: String,
    config: Json,
}

pub fn of(root: &Root) -> Result<Backend, Error> {
    let written = root.module.declarations.terraform.as_ref().and_then(|it| it.backend.clone());
    let written = written.unwrap_or(Backend { kind: "local".to_owned(), settings: Value::Null });
    let initialized = root.json::<Initialized>(".terraform/terraform.tfstate")?.backend;
    Ok(match initialized.filter(|it| it.kind == written.kind) {
        Some(InitializedBackend { kind, config }) => Backend { kind, settings: config.into() },
        None => written,
    })
}

pub fn namespace_of(Backend { kind, settings }: &Backend) -> Option<&str> {
    (kind == "kubernetes").then(|| settings.field("namespace").reveal_text().unwrap_or("default"))
}

/// As one word of a shell's command.
pub fn quoted(word: &str) -> String {
    let is_plain =
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=@+,".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// A key whose value the user's shell has under the same name.
pub fn from_the_shell(key: &'static str) -> (&'static str, String) {
    (key, format!("\"${key}\""))
}

impl StatePlace {
    pub fn of(
        root: &Root,
        backend: &Backend,
        copy: Option<&Path>,
        id: &EnvironmentId,
        notes: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let Backend { kind, settings } = backend;
        let text = |key: &str| settings.field(key).reveal_text().filter(|it| !it.is_empty());
        let needed = |key: &str| {
            text(key)
                .ok_or_else(|| format!("the backend's {key} is not known here; run `tofu init`, or {PULL}"))
        };
        let workspace = std::env::var("TF_WORKSPACE").ok().or(root.text(".terraform/environment")?);
        let workspace = workspace.as_deref().map(str::trim).filter(|it| !["", "default"].contains(it));
        if let Some(workspace) = workspace {
            notes.push(format!("this is the workspace {workspace}; to Joomiz, terraform.workspace is \"default\", so use a variable"));
        }
        if let Some(path) = copy {
            return Self::copy(path, id, notes);
        }
        let or_else = |key, value: Option<&str>| value.map_or(from_the_shell(key), |it| (key, quoted(it)));
        let (url, login) = match kind.as_str() {
            "local" => {
                let path = match workspace {
                    Some(name) => format!(
                        "{}/{name}/terraform.tfstate",
                        text("workspace_dir").unwrap_or("terraform.tfstate.d")
                    ),
                    None => text("path").unwrap_or("terraform.tfstate").to_owned(),
                };
                return Self::copy(&root.dir.join(path), id, notes);
            }
            "kubernetes" if namespace_of(backend) == Some(&id.namespace) => {
                return Ok(Self::Secret(format!(
                    "tfstate-{}-{}",
                    workspace.unwrap_or("default"),
                    needed("secret_suffix")?
                )));
            }
            "kubernetes" => {
                return Err(format!(
                    "the state is in another namespace than {}; leave --namespace out, or {PULL}",
                    id.namespace
                )
                .into());
            }
            "s3" => {
                let within = workspace
                    .map(|it| format!("{}/{it}/", text("workspace_key_prefix").unwrap_or("env:")))
                    .unwrap_or_default();
                let endpoint = settings.field("endpoints").field("s3").reveal_text().or(text("endpoint"));
                let login = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"].map(from_the_shell).into_iter();
                let place = [or_else("AWS_REGION", text("region"))]
                    .into_iter()
                    .chain(endpoint.map(|it| ("AWS_ENDPOINT_URL", quoted(it))));
                (
                    format!("s3://{}/{within}{}", needed("bucket")?, needed("key")?),
                    login.chain(place).collect(),
                )
            }
            "gcs" => {
                let prefix =
                    text("prefix").map(|it| format!("{}/", it.trim_matches('/'))).unwrap_or_default();
                let url =
                    format!("gs://{}/{prefix}{}.tfstate", needed("bucket")?, workspace.unwrap_or("default"));
                (url, vec![from_the_shell("GOOGLE_CREDENTIALS")])
            }
            "azurerm" => {
                let suffix = workspace.map(|it| format!("env:{it}")).unwrap_or_default();
                let account = ("ARM_STORAGE_ACCOUNT", quoted(needed("storage_account_name")?));
                (
                    format!("az://{}/{}{suffix}", needed("container_name")?, needed("key")?),
                    vec![account, from_the_shell("ARM_ACCESS_KEY")],
                )
            }
            "http" => {
                let login = [("username", "TF_HTTP_USERNAME"), ("password", "TF_HTTP_PASSWORD")];
                let has_one = text("username").is_some() || std::env::var_os("TF_HTTP_USERNAME").is_some();
                let login = login
                    .into_iter()
                    .filter(|_| has_one)
                    .map(|(key, variable)| (key, from_the_shell(variable).1));
                (needed("address")?.to_owned(), login.collect())
            }
            _ => return Err(format!("Joomiz doesn't read the backend {kind}; {PULL}").into()),
        };
        let url: StateUrl = url
            .parse()
            .map_err(|why| format!("the operator can't read the backend's state: {why}. Or else {PULL}"))?;
        if url.query().is_some() {
            return Err(format!("the backend's address has a query, which may be a secret; {PULL}").into());
        }
        Ok(Self::Url(url, login))
    }

    fn copy(path: &Path, id: &EnvironmentId, notes: &mut Vec<String>) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        local::open(path)?.take((MOST_MIB << 20) as u64 + 1).read_to_end(&mut bytes)?;
        let snapshot =
            Snapshot::read(&bytes).map_err(|error| format!("{} can't be read: {error}", path.display()))?;
        notes.push(format!(
            "Joomiz gets a copy of {}, so run the command with --secrets again after each apply of Terraform",
            path.display()
        ));
        Ok(Self::Copy(format!("{}-state", id.name), bytes, snapshot))
    }

    /// As a file writes it.
    pub fn location(&self) -> Json {
        match self {
            Self::Url(url, _) => json!({"url": url.as_str()}),
            Self::Secret(name) | Self::Copy(name, ..) => {
                json!({"secretKeyRef": {"name": name, "key": "tfstate"}})
            }
        }
    }

    pub fn sensitive_texts(&self) -> BTreeSet<String> {
        let Self::Copy(.., snapshot) = self else { return BTreeSet::new() };
        let mut texts = BTreeSet::new();
        for object in &snapshot.objects {
            let attributes = Value::from(object.attributes());
            for part in object.sensitive_paths().iter().filter_map(|path| attributes.get(&path.in_a_value()))
            {
                texts.extend(part.reveal_text().filter(|it| it.len() >= SHORTEST_SECRET).map(str::to_owned));
            }
        }
        texts
    }
}
