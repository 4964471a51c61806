//! From bytes to a snapshot, within limits.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{ErrorKind, Read, Write};
use std::sync::Arc;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::format::{Document, IndexKey, Mode, Resource, VERSION, unescaped};
use super::{ProviderAddress, Snapshot, StateObject};
use crate::lang::is_identifier;
use crate::model::{BUILT_IN, ResourceId, TypeName};
use crate::value::text::is_name;

pub const MOST_MIB: usize = 64;
/// After a Secret that has this much, a state goes on in `<name>-part-1`, as Terraform's `kubernetes` backend has it.
pub const SECRET_PART: usize = 1_000_000;
const MOST_OBJECTS: usize = 20_000;
/// A value takes far more room in memory than the two bytes of `0,`.
const MOST_VALUES: usize = 4_000_000;
/// Of its text, while a state is read.
const COPIES: usize = 3;
const GZIP: [u8; 2] = [0x1f, 0x8b];

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("it is empty")]
    Empty,
    #[error("it is larger than the limit of {MOST_MIB} MiB")]
    TooLarge,
    #[error("it has more than the limit of {MOST_OBJECTS} objects or {MOST_VALUES} values")]
    TooMany,
    #[error("it is cut short")]
    Truncated,
    #[error("its compression is damaged")]
    Corrupt,
    #[error("it is encrypted; `tofu state pull` gives a copy that is not")]
    Encrypted,
    #[error("it has the format of Terraform 0.11 or older; apply once with a newer one")]
    Older,
    #[error("it has the format version {0}, and Joomiz reads version {VERSION}")]
    Newer(u64),
    #[error("it is the output of `show -json`; `state pull` gives the state itself")]
    Shown,
    #[error(
        "it only names a backend, as .terraform/terraform.tfstate does; `state pull` gives the state itself"
    )]
    OfABackend,
    #[error("it is no Terraform state, or is damaged at line {0}, column {1}")]
    Damaged(usize, usize),
    #[error("its resource number {0} has an address or a provider that Joomiz can't take")]
    Address(usize),
    #[error("it has {0} twice")]
    Twice(ResourceId),
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        if error.is_eof() { Self::Truncated } else { Self::Damaged(error.line(), error.column()) }
    }
}

/// What tells a state from the files that people take for one.
#[derive(Deserialize)]
struct Header {
    version: Option<u64>,
    encrypted_data: Option<IgnoredAny>,
    format_version: Option<IgnoredAny>,
    backend: Option<IgnoredAny>,
}

/// States compress well, and they are read from either form.
pub fn gzipped(bytes: Vec<u8>) -> Vec<u8> {
    if bytes.starts_with(&GZIP) {
        return bytes;
    }
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(&bytes).and_then(|()| encoder.finish()).expect("memory takes every write")
}

/// Terraform's `kubernetes` backend compresses a state.
fn unpacked(bytes: &[u8]) -> Result<Vec<u8>, Error> {
    let reader: Box<dyn Read> =
        if bytes.starts_with(&GZIP) { Box::new(GzDecoder::new(bytes)) } else { Box::new(bytes) };
    let mut plain = Vec::new();
    match reader.take((MOST_MIB << 20) as u64 + 1).read_to_end(&mut plain) {
        Ok(length) if length > MOST_MIB << 20 => Err(Error::TooLarge),
        Ok(_) => Ok(plain),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(Error::Truncated),
        Err(_) => Err(Error::Corrupt),
    }
}

impl Snapshot {
    pub const MOST_MEMORY: usize = COPIES * (MOST_MIB << 20);

    /// About the memory that reading these bytes takes. Gzip ends in the length of what it holds.
    pub fn memory_for(bytes: &[u8]) -> usize {
        let length =
            bytes.last_chunk().filter(|_| bytes.starts_with(&GZIP)).map(|it| u32::from_le_bytes(*it));
        (COPIES * length.map_or(bytes.len(), |it| it as usize)).min(Self::MOST_MEMORY)
    }

    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        let plain = unpacked(bytes)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&plain);
        if text.trim().is_empty() {
            return Err(Error::Empty);
        }
        if text.bytes().filter(|byte| b",[{".contains(byte)).count() > MOST_VALUES {
            return Err(Error::TooMany);
        }
        match serde_json::from_str(&text)? {
            Header { encrypted_data: Some(_), .. } => return Err(Error::Encrypted),
            Header { format_version: Some(_), .. } => return Err(Error::Shown),
            Header { backend: Some(_), .. } => return Err(Error::OfABackend),
            Header { version: Some(..VERSION), .. } => return Err(Error::Older),
            Header { version: Some(version), .. } if version > VERSION => return Err(Error::Newer(version)),
            _ => {}
        }
        let Document { lineage, serial, resources, .. } = serde_json::from_str(&text)?;
        Ok(Self { lineage, serial, objects: objects(resources)? })
    }
}

fn objects(resources: Vec<Resource>) -> Result<Vec<StateObject>, Error> {
    let mut objects = Vec::new();
    let mut providers = BTreeMap::new();
    let mut seen = BTreeSet::new();
    for (mut resource, number) in resources.into_iter().zip(1..).filter(|(it, _)| it.mode == Mode::Managed) {
        let invalid = || Error::Address(number);
        let type_name: TypeName =
            format!("{}/{}", TypeName::OF_MODULES, resource.type_name).parse().map_err(|_| invalid())?;
        for instance in std::mem::take(&mut resource.instances) {
            // Only `attributes_flat` is there until a newer Terraform has refreshed the object.
            if instance.attributes.is_none() {
                return Err(Error::Older);
            }
            if objects.len() == MOST_OBJECTS {
                return Err(Error::TooMany);
            }
            let address = address(&resource, instance.index_key.as_ref()).ok_or_else(invalid)?;
            if !seen.insert((address.clone(), instance.deposed.clone())) {
                return Err(Error::Twice(address));
            }
            let written = instance.provider.as_ref().or(resource.provider.as_ref()).ok_or_else(invalid)?;
            let provider =
                providers.entry(written.clone()).or_insert_with(|| provider(written).map(Arc::new));
            let provider = provider.clone().ok_or_else(invalid)?;
            objects.push(StateObject { address, type_name: type_name.clone(), provider, instance });
        }
    }
    Ok(objects)
}

fn address(
    Resource { module, type_name, name, .. }: &Resource,
    key: Option<&IndexKey>,
) -> Option<ResourceId> {
    let modules = if module.is_empty() { String::new() } else { format!("{}.", unescaped(module)) };
    let key = key.map(|key| format!("[{}]", serde_json::json!(key))).unwrap_or_default();
    let address = ResourceId::in_terraform(&format!("{modules}{type_name}.{name}{key}")).ok()?;
    let is_as_meant = is_identifier(name) && !address.is_data() && !address.is_module();
    Some(address).filter(|it| is_as_meant && it.modules().is_empty() == module.is_empty())
}

/// It is written `module.network.provider["registry.opentofu.org/hashicorp/aws"].west`.
fn provider(written: &str) -> Option<ProviderAddress> {
    let (modules, rest) = written.split_once("provider[\"").or_else(|| written.split_once("provider."))?;
    // Terraform 0.12 has only the name.
    let (source, alias) =
        rest.split_once("\"]").unwrap_or(rest.split_at(rest.find('.').unwrap_or(rest.len())));
    let (host, namespace, name) = match source.split('/').collect::<Vec<_>>()[..] {
        [host, namespace, name] => (host, namespace, name),
        [name] => ("registry.terraform.io", "-", name),
        _ => return None,
    };
    let source = match (namespace, name) {
        ("-", "terraform") => BUILT_IN.to_owned(),
        ("-", _) => format!("hashicorp/{name}"),
        _ => format!("{namespace}/{name}"),
    };
    let block = format!("{modules}{name}{}", unescaped(alias));
    let is_sound =
        is_name(namespace) && is_name(name) && written.len() <= 1024 && !written.contains(char::is_control);
    is_sound.then(|| ProviderAddress { host: host.to_owned(), source: source.to_lowercase(), block })
}
