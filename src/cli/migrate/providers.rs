//! One Provisioner for each provider of a root module.
//!
//! It has the settings that all blocks of the provider share. The others, and all secrets, stay the Environment's.

use std::collections::{BTreeMap, BTreeSet};

use super::MAIN;
use super::root::Root;
use super::secrets::Secrets;
use crate::cli::Error;
use crate::config::{Expansion, File, Inputs, Resource};
use crate::expr::Resolver;
use crate::lang::{self, Evaluator};
use crate::model::{BUILT_IN, EnvironmentId, ResourceId};
use crate::value::text::listed;
use crate::value::{Path, Shape, Value};

const LOCK_FILE: &str = ".terraform.lock.hcl";
/// Teams change these like any input. Merged with a Provisioner's own, none could be taken away.
const LABELS: [&str; 2] = ["default_tags", "default_labels"];
/// Where the blocks have no login, the provider has had it from these variables.
const LOGINS: [(&str, &[&str]); 4] = [
    ("aws", &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]),
    ("google", &["GOOGLE_CREDENTIALS"]),
    ("google-beta", &["GOOGLE_CREDENTIALS"]),
    ("azurerm", &["ARM_CLIENT_ID", "ARM_CLIENT_SECRET", "ARM_TENANT_ID", "ARM_SUBSCRIPTION_ID"]),
];
/// These take no login.
const SELF_CONTAINED: [&str; 8] = ["archive", "cloudinit", "http", "local", "null", "random", "time", "tls"];
/// These name what lies on the machine where Terraform has run.
const OF_THAT_MACHINE: [&str; 6] =
    ["profile", "shared_credentials_files", "shared_config_files", "config_path", "config_paths", "exec"];

#[derive(Default)]
pub struct Provider {
    /// With its host, as the lock file has it.
    pub address: String,
    pub version: String,
    pub hashes: Vec<String>,
    pub config: Value,
    pub configurable: BTreeSet<String>,
    /// What each block has beyond `config`, by the name that a state gives it.
    pub blocks: BTreeMap<String, Value>,
    pub data_types: BTreeSet<String>,
    /// The variables that its process needs.
    pub env: Vec<&'static str>,
}

impl Provider {
    pub fn name(&self) -> &str {
        self.address.rsplit('/').next().unwrap_or_default()
    }

    fn source(&self) -> &str {
        self.address.split_once('/').map_or("", |(_, source)| source)
    }
}

fn source_of(entry: &Resource) -> Option<&str> {
    Some(&entry.requirement.as_ref()?.provider.as_ref()?.source)
}

pub fn of(
    root: &Root,
    file: &Expansion,
    id: &EnvironmentId,
    secrets: &Secrets,
    notes: &mut Vec<String>,
) -> Result<Vec<Provider>, Error> {
    let mut providers = locked(root)?;
    let mut sources = file.entries().filter_map(|(_, it)| source_of(it)).filter(|it| *it != BUILT_IN);
    if let Some(source) = sources.find(|source| !providers.iter().any(|it| it.source() == *source)) {
        return Err(
            format!("{LOCK_FILE} has no version of the provider {source}; run `tofu init` first").into()
        );
    }
    let inputs = Inputs {
        environment: id.clone(),
        vars: Value::Null,
        secrets: [(secrets.name.clone(), secrets.as_value())].into(),
        links: Default::default(),
        states: BTreeMap::new(),
    };
    for provider in &mut providers {
        let blocks = blocks(provider, file, &inputs);
        let blocks = blocks.into_iter().map(|(name, it)| (name, secrets.marked_settings(it))).collect();
        share_out(provider, blocks, notes);
        provider.data_types = data_types(provider, file);
    }
    Ok(providers)
}

fn locked(root: &Root) -> Result<Vec<Provider>, Error> {
    let damaged = || format!("{LOCK_FILE} is damaged; run `tofu init`");
    let body = lang::parse_body(&root.text(LOCK_FILE)?.unwrap_or_default(), 0).map_err(|_| damaged())?;
    let provider = |block: &lang::Block| {
        let value = |name| Evaluator::default().evaluate(block.body.value(name)?, Default::default()).ok();
        let hashes = value("hashes").map(|all| all.items().iter().map(|it| it.text().to_owned()).collect());
        Some(Provider {
            address: block.labels.first()?.to_string(),
            version: value("version")?.text().to_owned(),
            hashes: hashes.unwrap_or_default(),
            ..Provider::default()
        })
    };
    Ok(body.blocks_of("provider").map(provider).collect::<Option<_>>().ok_or_else(damaged)?)
}

/// The settings of each block. What has no block gets one without settings.
fn blocks(provider: &Provider, file: &File, inputs: &Inputs) -> BTreeMap<String, Value> {
    let own = file.configs.iter().filter(|(_, it)| it.source.as_deref() == Some(provider.source()));
    let blocks = own.map(|(name, config)| {
        let id = ResourceId::verbatim(name.trim_start_matches(&format!("module.{MAIN}.")));
        // A state goes by the provider's own name, and not by the module's name for it.
        let written = id.local().trim_start_matches("provider.");
        let alias = written.find('.').map_or("", |dot| &written[dot..]);
        let settings =
            Resolver::default().resolve(&config.settings, &Shape::Any, &Path::default(), inputs).value;
        (format!("{}{}{alias}", id.modules(), provider.name()), settings.without_nulls())
    });
    let mut blocks: BTreeMap<_, _> = blocks.collect();
    if file.entries().any(|(id, it)| {
        !id.is_function() && it.config_name.is_none() && source_of(it) == Some(provider.source())
    }) {
        blocks.entry(provider.name().to_owned()).or_default();
    }
    blocks
}

fn share_out(provider: &mut Provider, blocks: BTreeMap<String, Value>, notes: &mut Vec<String>) {
    let name = provider.name().to_owned();
    let keys: BTreeSet<_> = blocks.values().flat_map(|it| it.entries().keys()).collect();
    let first = blocks.values().next().unwrap_or(&Value::Null);
    let (shared, others): (BTreeSet<_>, _) = keys.iter().copied().partition(|key| {
        let value = first.field(key);
        let is_plain = value.is_known() && !value.holds_sensitive() && !LABELS.contains(&key.as_str());
        is_plain && blocks.values().all(|it| it.field(key) == value)
    });
    provider.config = Value::map(shared.into_iter().map(|key| (key, first.field(key).clone())));
    provider.configurable = others.iter().copied().cloned().collect();
    for (block, settings) in &blocks {
        let rest = settings.entries().iter().filter(|(key, _)| others.contains(key));
        provider.blocks.insert(block.clone(), Value::map(rest.map(|(key, it)| (key, it.clone()))));
    }

    let has_a_login = !blocks.is_empty() && blocks.values().all(|it| it.holds_sensitive() || !it.is_known());
    match LOGINS.iter().find(|(known, _)| *known == name) {
        _ if has_a_login || SELF_CONTAINED.contains(&name.as_str()) => {}
        Some((_, variables)) => provider.env = variables.to_vec(),
        None => notes.push(format!("if the provider {name} has its login from variables of the shell, put those into its Provisioner's env")),
    }
    if !provider.env.is_empty()
        && others.iter().any(|it| ["endpoint", "proxy", "host", "url"].iter().any(|word| it.contains(word)))
    {
        notes.push(format!("the Provisioner for {name} has a login of its own, and lets the namespace set where that is sent; check its configurable"));
    }
    if name == "aws" && blocks.values().any(|it| it.field("region").is_null()) {
        provider.env.push("AWS_REGION");
    }
    let texts: BTreeSet<_> = blocks.values().flat_map(Value::texts).collect();
    let local: Vec<_> = OF_THAT_MACHINE.iter().filter(|it| texts.contains(*it)).collect();
    if !local.is_empty() {
        notes.push(format!(
            "the provider {name} sets {}, but the operator has none of this machine's files and programs",
            listed(&local, 6)
        ));
    }
}

/// The type of a data source that has no instance yet tells its provider only by its name.
fn data_types(provider: &Provider, file: &Expansion) -> BTreeSet<String> {
    let written =
        file.tree().into_iter().flat_map(|tree| &tree.modules).flat_map(|it| it.module.written.data.values());
    let by_name =
        written.filter(|it| it.type_name.name().split('_').next() == provider.name().split('-').next());
    let in_use =
        file.data.iter().filter(|(id, it)| !id.is_function() && source_of(it) == Some(provider.source()));
    by_name.chain(in_use.map(|(_, it)| it)).map(|it| it.type_name.name().to_owned()).collect()
}
