//! The manifests of a migration.

use std::collections::BTreeSet;

use base64::prelude::*;
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::backend::StatePlace;
use super::code::Code;
use super::providers::Provider;
use super::{MAIN, Migration, label};
use crate::cli::Error;
use crate::config::{FILE_NAME, Location, escaped};
use crate::tfstate::{SECRET_PART, gzipped};
use crate::value::Value;
use crate::value::text::is_name;

const OURS: &str = "joomiz.io/v1alpha1";
/// The chart's, for a module whose source names no host.
const MODULE_REGISTRY: &str = "registry.opentofu.org";

/// Its fields come in the order in which people write them.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    api_version: &'static str,
    kind: &'static str,
    metadata: Json,
    #[serde(flatten)]
    content: Json,
}

#[derive(Default, Serialize)]
struct JoomizYaml {
    #[serde(skip_serializing_if = "is_empty")]
    provisioners: Json,
    resources: serde_json::Map<String, Json>,
    #[serde(skip_serializing_if = "is_empty")]
    observe: Json,
    #[serde(skip_serializing_if = "is_empty")]
    modules: Json,
    #[serde(skip_serializing_if = "is_empty")]
    imports: Json,
    #[serde(skip_serializing_if = "is_empty")]
    outputs: Json,
}

fn is_empty(json: &Json) -> bool {
    json.is_null() || *json == json!({}) || *json == json!([])
}

fn without_empty(mut object: Json) -> Json {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, it| !is_empty(it)));
    object
}

/// This writer also quotes `on` and `n`, which kubectl would take for true and false.
pub fn joined(manifests: &[Manifest]) -> Result<String, Error> {
    manifests.iter().map(|it| Ok(format!("---\n{}", serde_saphyr::to_string(it)?))).collect()
}

impl Migration<'_> {
    pub(super) fn manifests(&self) -> Result<Vec<Manifest>, Error> {
        let mut all: Vec<_> = self.providers.iter().map(|it| self.provisioner(it)).collect();
        all.extend(self.allowed_sources());
        let names: Vec<_> = self.providers.iter().map(|it| self.name_for(it.name())).collect();
        let mut spec = without_empty(json!({"provisioners": names}));
        let file = serde_yaml::to_string(
            &self.code.as_ref().map_or_else(|| self.observing(), |code| self.adopting(code)),
        )?;
        if let Some(Code::Files(_)) = self.code {
            spec["joomizYamlFrom"] =
                json!({"configMapKeyRef": {"name": self.config_map(), "key": FILE_NAME}});
            all.push(self.in_the_namespace(
                "v1",
                "ConfigMap",
                &self.config_map(),
                json!({"data": {FILE_NAME: file}}),
            ));
        } else {
            spec["joomizYaml"] = json!(file);
        }
        all.push(self.in_the_namespace(OURS, "Environment", &self.id.name, json!({"spec": spec})));
        Ok(all)
    }

    pub(super) fn config_map(&self) -> String {
        format!("{}-code", self.id.name)
    }

    fn in_the_namespace(
        &self,
        api_version: &'static str,
        kind: &'static str,
        name: &str,
        content: Json,
    ) -> Manifest {
        Manifest {
            api_version,
            kind,
            metadata: json!({"name": name, "namespace": &*self.id.namespace}),
            content,
        }
    }

    fn for_the_namespace(&self, kind: &'static str, part: &str, spec: Json) -> Manifest {
        let mut spec = without_empty(spec);
        spec["namespaceSelector"] =
            json!({"matchLabels": {"kubernetes.io/metadata.name": &*self.id.namespace}});
        Manifest {
            api_version: OURS,
            kind,
            metadata: json!({"name": self.name_for(part)}),
            content: json!({"spec": spec}),
        }
    }

    fn provisioner(&self, provider: &Provider) -> Manifest {
        let secret = self.name_for(provider.name());
        let env: Json =
            provider.env.iter().map(|key| (*key, format!("${{{{ secrets.{secret}.{key} }}}}"))).collect();
        let terraform = json!({
            "source": provider.address,
            "version": provider.version,
            "sha256": provider.hashes,
            "config": escaped(provider.config.clone()).reveal_json(),
            "configurable": provider.configurable,
            "env": env,
        });
        let data_types = self.code.as_ref().map(|_| &provider.data_types);
        let spec = json!({"category": "terraform", "allowImport": true, "dataTypes": data_types, "terraform": without_empty(terraform)});
        self.for_the_namespace("Provisioner", provider.name(), spec)
    }

    /// One with a login may name only one host, so the code, its modules and the state each have their own.
    fn allowed_sources(&self) -> Vec<Manifest> {
        let mut all = Vec::new();
        let mut allow = |part, urls: BTreeSet<String>, secret: Option<Json>| {
            let spec = json!({"urls": urls, "secretRef": secret});
            all.extend((!urls.is_empty()).then(|| self.for_the_namespace("AllowedSource", part, spec)));
        };
        if let Some(Code::Source(address)) = &self.code {
            allow("code", [address.location.name()].into(), None);
        }
        let requests =
            self.file.tree().filter(|_| self.code.is_some()).into_iter().flat_map(|tree| &tree.requests);
        let modules = requests.map(|it| match &it.address.location {
            Location::Registry { host: None, module } => format!("{MODULE_REGISTRY}/{module}"),
            location => location.name(),
        });
        allow("modules", modules.collect(), None);
        if let StatePlace::Url(url, login) = &self.state {
            allow(
                "state",
                [url.to_string()].into(),
                (!login.is_empty()).then(|| json!({"name": self.name_for("state")})),
            );
        }
        all
    }

    fn observing(&self) -> JoomizYaml {
        let mut file = JoomizYaml::default();
        let mut picks = json!({});
        for provider in &self.providers {
            let provisioner = self.name_for(provider.name());
            for (block, settings) in &provider.blocks {
                if settings.is_empty() {
                    picks[block] = json!(provisioner);
                    continue;
                }
                let name = label(block);
                file.provisioners[&name] =
                    json!({"use": provisioner, "config": known_parts(settings).reveal_json()});
                picks[block] = json!(name);
            }
        }
        file.observe =
            json!({MAIN: without_empty(json!({"state": self.state.location(), "provisioners": picks}))});
        file
    }

    fn adopting(&self, code: &Code) -> JoomizYaml {
        let source = match code {
            Code::Source(address) => self.args.source.clone().unwrap_or_else(|| address.to_string()),
            Code::Files(_) => "./".to_owned(),
        };
        let outputs = self.root.module.written.outputs.keys().filter(|name| is_name(name));
        JoomizYaml {
            modules: json!({MAIN: without_empty(json!({"source": source, "inputs": self.inputs.reveal_json()}))}),
            imports: json!([{"to": format!("module.{MAIN}"), "state": self.state.location()}]),
            outputs: outputs
                .map(|name| (name, format!("${{{{ modules.{MAIN}.outputs.{name} }}}}")))
                .collect(),
            ..JoomizYaml::default()
        }
    }

    pub(super) fn secret_manifests(&self) -> Result<Vec<Manifest>, Error> {
        let secret =
            |name: &str, data: Json| self.in_the_namespace("v1", "Secret", name, json!({"data": data}));
        let mut all = Vec::new();
        if !self.secrets.values.is_empty() {
            let data = self.secrets.values.iter().map(|(key, it)| (key, BASE64_STANDARD.encode(it)));
            all.push(secret(&self.secrets.name, data.collect()));
        }
        if let StatePlace::Copy(name, bytes, _) = &self.state {
            for (number, part) in gzipped(bytes.clone()).chunks(SECRET_PART).enumerate() {
                let name = if number == 0 { name.clone() } else { format!("{name}-part-{number}") };
                all.push(secret(&name, json!({"tfstate": BASE64_STANDARD.encode(part)})));
            }
        }
        if all.is_empty() {
            Err("the manifests name no Secret that this could print".into())
        } else {
            Ok(all)
        }
    }
}

/// What comes from a resource can't be known without running the code. It stays an error until a person writes it in.
fn known_parts(settings: &Value) -> Value {
    match settings {
        Value::Unknown => "${{ vars.fill-this-in }}".into(),
        Value::List(items) => Value::List(items.iter().map(known_parts).collect()),
        Value::Map(map) => Value::map(map.iter().map(|(key, it)| (key, known_parts(it)))),
        other => other.clone(),
    }
}
