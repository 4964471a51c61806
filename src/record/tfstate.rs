//! A record as a Terraform state, for going back.

use std::collections::BTreeMap;

use serde_json::value::to_raw_value;
use serde_json::{Value as Json, json};

use super::{Entry, Record, Soundness};
use crate::expr::to_typed;
use crate::model::{AttributePath, AttributeStep, BUILT_IN, EnvironmentId, ResourceId, State, digest};
use crate::tfstate::Typed;
use crate::tfstate::format::{
    Document, IndexKey, Instance, Mode, Output, Resource, Status, VERSION, escaped,
};
use crate::value::text::{hint, listed, mention};

const DATA: &str = "terraform_data";
const DEFAULT_HOST: &str = "registry.opentofu.org";

pub struct Export {
    pub state: Document,
    /// What the state lacks.
    pub notes: Vec<String>,
}

type TypedByName = BTreeMap<String, Option<Typed>>;

struct Exporter<'a> {
    record: &'a Record,
    /// What the ids of the root module start with.
    prefix: String,
}

/// With `module`, that one is the root module, and all else is left out.
pub fn export(environment: &EnvironmentId, record: &Record, module: Option<&str>) -> Result<Export, String> {
    if let Some((apply, _)) = record.running() {
        return Err(format!("apply {} is running; wait for its end, or cancel it", apply.id));
    }
    let root = module.map(|name| root_named(record, name)).transpose()?;
    let exporter = Exporter { record, prefix: root.as_ref().map(|id| format!("{id}.")).unwrap_or_default() };
    let mut notes = Vec::new();
    let resources = exporter.resources(&mut notes)?;
    let outputs = root.as_ref().map(|root| exporter.outputs(root, &mut notes)).unwrap_or_default();
    if let Some(id) = record.resources.keys().find(|id| id.is_in_a_module()).filter(|_| root.is_none()) {
        let name = id.steps().next().unwrap_or_default().trim_start_matches("module.");
        notes.push(format!(
            "this state is for a root module that calls module.{name}; for that module itself, pass --module {name}"
        ));
    }
    let open: Vec<_> = record.creating.keys().filter(|id| id.starts_with(&exporter.prefix)).collect();
    if !open.is_empty() {
        notes.push(format!("an object may exist for {}, whose create was interrupted", listed(&open, 10)));
    }
    exporter.note_what_was_not_imported(&mut notes);
    // As the successor of the state that was imported, it can be pushed to that one's backend.
    let imported = root.and_then(|root| record.imported_states.get(&root));
    let predecessor = imported.filter(|it| !it.is_a_part && it.open.is_empty());
    if let Some(imported) = imported.filter(|_| predecessor.is_none()) {
        notes.push(format!(
            "only a part of {} was imported, so this state has a lineage of its own; pushing it there by force loses the rest",
            imported.location
        ));
    }
    let (lineage, serial) = match predecessor {
        Some(imported) => (imported.lineage.clone(), imported.serial.saturating_add(1)),
        None => {
            let name = format!("{environment} {}", exporter.prefix);
            (uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, name.as_bytes()).to_string(), 1)
        }
    };
    let terraform_version = "1.11.5".to_owned();
    Ok(Export {
        state: Document { version: VERSION, terraform_version, serial, lineage, outputs, resources },
        notes,
    })
}

fn root_named(record: &Record, name: &str) -> Result<ResourceId, String> {
    let name = name.trim_start_matches("module.");
    let root = format!("module.{name}").parse::<ResourceId>().map_err(|error| error.to_string())?;
    if record.resources.keys().any(|id| id.starts_with(&format!("{root}."))) {
        return Ok(root);
    }
    let mut names: Vec<_> =
        record.resources.keys().filter_map(|id| id.steps().next()?.strip_prefix("module.")).collect();
    names.dedup();
    Err(format!("the record has nothing in the module {}{}", mention(name), hint(name, names)))
}

impl Exporter<'_> {
    fn resources(&self, notes: &mut Vec<String>) -> Result<Vec<Resource>, String> {
        let mut resources = BTreeMap::new();
        let mut foreign = Vec::new();
        let within = self.record.resources.iter().filter(|(id, _)| id.starts_with(&self.prefix));
        for (id, entry) in within.filter(|(_, entry)| entry.soundness != Soundness::Gone) {
            let Some(source) = provider_of(entry) else {
                foreign.push(id);
                continue;
            };
            let address = self.address(entry.replaced_by.as_ref().unwrap_or(id), entry);
            let (type_name, name) =
                address.name()[address.modules().len()..].split_once('.').unwrap_or_default();
            let resource = resources.entry(address.declared()).or_insert_with(|| Resource {
                module: escaped(address.modules().trim_end_matches('.')),
                mode: Mode::Managed,
                type_name: type_name.to_owned(),
                name: name.to_owned(),
                provider: Some(format!("provider[\"{}/{source}\"]", self.host_of(source))),
                instances: Vec::new(),
            });
            resource.instances.push(self.instance(id, &address, entry).map_err(|error| error.to_string())?);
        }
        if !foreign.is_empty() {
            notes.push(format!(
                "no provider's type stands for {}, so the state lacks that",
                listed(&foreign, 10)
            ));
        }
        Ok(resources.into_values().collect())
    }

    fn note_what_was_not_imported(&self, notes: &mut Vec<String>) {
        let within =
            self.record.imported_states.iter().filter(|(to, _)| format!("{to}.").starts_with(&self.prefix));
        for (to, imported) in within.filter(|(_, it)| !it.open.is_empty()) {
            let missing: Vec<_> = imported.open.iter().collect();
            notes.push(format!(
                "the state lacks {}, which {to} has not imported from {}",
                listed(&missing, 10),
                imported.location
            ));
        }
    }

    /// A resource of a joomiz.yaml gets its type before its name.
    fn address(&self, id: &ResourceId, entry: &Entry) -> ResourceId {
        let id = ResourceId::verbatim(id.strip_prefix(&self.prefix).unwrap_or(id));
        if id.declared().local().contains('.') {
            return id;
        }
        let start =
            if id.local().starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') { "" } else { "_" };
        ResourceId::verbatim(&format!(
            "{}{}.{start}{}",
            id.modules(),
            entry.intended.type_name.name(),
            id.local()
        ))
    }

    fn host_of(&self, source: &str) -> &str {
        let imported = self.record.imported_states.values().find_map(|it| it.hosts.get(source));
        if source == BUILT_IN { "terraform.io" } else { imported.map_or(DEFAULT_HOST, String::as_str) }
    }

    fn instance(&self, id: &ResourceId, address: &ResourceId, entry: &Entry) -> serde_json::Result<Instance> {
        let state = entry.object.state.as_deref().cloned().unwrap_or_else(|| self.state_of_data(id, entry));
        let in_the_file = entry.object.state.as_ref().map_or(&[][..], |it| &it.sensitive);
        let origin = entry.origin.as_ref().filter(|it| it.sensitive_in_the_file == in_the_file);
        let key = address[address.name().len()..].strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        Ok(Instance {
            index_key: key.map(serde_json::from_str::<IndexKey>).transpose()?,
            status: (entry.soundness == Soundness::Tainted).then_some(Status::Tainted),
            deposed: entry.replaced_by.as_ref().map(|_| digest(&entry.key)[..8].to_owned()),
            provider: None,
            schema_version: state.schema_version,
            attributes: Some(to_raw_value(&state.json)?),
            sensitive_attributes: Some(origin.map_or(state.sensitive, |it| it.sensitive.clone())),
            identity: state.identity.as_ref().map(|it| to_raw_value(&it.json)).transpose()?,
            identity_schema_version: state.identity.map(|it| it.schema_version),
            private: state.private,
            dependencies: self.dependencies(entry),
            create_before_destroy: entry.intended.traits.lifecycle.create_before_destroy,
        })
    }

    /// Terraform names them without keys.
    fn dependencies(&self, entry: &Entry) -> Vec<String> {
        let within = entry.intended.traits.depends_on.iter().filter(|id| id.starts_with(&self.prefix));
        let used = within.filter_map(|id| self.record.resources.get_key_value(id));
        let exported = used.filter(|(_, entry)| provider_of(entry).is_some());
        let mut blocks: Vec<_> =
            exported.map(|(id, entry)| self.address(id, entry).block().to_string()).collect();
        blocks.sort();
        blocks.dedup();
        blocks
    }

    fn typed(&self, id: &ResourceId) -> Option<&TypedByName> {
        self.record.current_typed_values()?.values.get(id)
    }

    /// A `terraform_data` has no provider to keep a state.
    fn state_of_data(&self, id: &ResourceId, entry: &Entry) -> State {
        let mut state = State { json: json!({"id": entry.object.external_id}), ..State::default() };
        for (attribute, setting) in
            [("input", "input"), ("output", "input"), ("triggers_replace", "triggers_replace")]
        {
            let guess = Typed::of(&to_typed(entry.object.settings.field(setting)));
            let exact = self.typed(id).and_then(|all| all.get(setting)?.as_ref());
            let is_current = |exact: &&Typed| guess.as_ref().is_some_and(|it| it.value == exact.value);
            let Some(typed) = exact.filter(is_current).or(guess.as_ref()) else { continue };
            state.json[attribute] = typed.as_attribute();
            let within = |path: &AttributePath| {
                AttributePath(
                    [AttributeStep::GetAttr(attribute.to_owned())]
                        .into_iter()
                        .chain(path.0.clone())
                        .collect(),
                )
            };
            state.sensitive.extend(typed.sensitive.iter().filter(|_| attribute == setting).map(within));
        }
        state
    }

    fn outputs(&self, root: &ResourceId, notes: &mut Vec<String>) -> BTreeMap<String, Output> {
        if self.record.current_typed_values().is_none() {
            notes.push("the state lacks the module's outputs, since the Environment has not been in sync after its last apply; `tofu apply` adds them".to_owned());
        }
        let all = || self.typed(root).into_iter().flatten();
        let unknown: Vec<_> = all().filter(|(_, it)| it.is_none()).map(|(name, _)| name).collect();
        if !unknown.is_empty() {
            notes.push(format!(
                "only Terraform can work out the outputs {}; `tofu apply` adds them",
                listed(&unknown, 10)
            ));
        }
        let known = all()
            .filter_map(|(name, it)| Some((name, it.as_ref()?)))
            .filter(|(_, it)| it.value != Json::Null);
        let output = |it: &Typed| Output {
            value: it.value.clone(),
            type_: it.type_.clone(),
            sensitive: !it.sensitive.is_empty(),
        };
        known.map(|(name, it)| (name.clone(), output(it))).collect()
    }
}

fn provider_of(entry: &Entry) -> Option<&str> {
    match &entry.object.state {
        None if entry.intended.type_name.name() == DATA => Some(BUILT_IN),
        state => state.as_ref()?.provider(),
    }
}
