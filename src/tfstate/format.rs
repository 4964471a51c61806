//! The JSON of a state.

use std::collections::BTreeMap;

use base64::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::model::AttributePath;

pub const VERSION: u64 = 4;

#[derive(Serialize, Deserialize)]
pub struct Document {
    pub version: u64,
    #[serde(default)]
    pub terraform_version: String,
    pub serial: u64,
    pub lineage: String,
    #[serde(skip_deserializing)]
    pub outputs: BTreeMap<String, Output>,
    pub resources: Vec<Resource>,
}

#[derive(Serialize)]
pub struct Output {
    pub value: Json,
    #[serde(rename = "type")]
    pub type_: Json,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Resource {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub module: String,
    pub mode: Mode,
    #[serde(rename = "type")]
    pub type_name: String,
    pub name: String,
    /// Where a provider block has `for_each`, each instance names its own instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    pub instances: Vec<Instance>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Managed,
    Data,
    Ephemeral,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Instance {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index_key: Option<IndexKey>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deposed: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    pub schema_version: i64,
    pub attributes: Option<Box<RawValue>>,
    pub sensitive_attributes: Option<Vec<AttributePath>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity_schema_version: Option<i64>,
    #[serde(
        serialize_with = "to_base64",
        deserialize_with = "from_base64",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub private: Vec<u8>,
    /// Joomiz takes these two from the code, so it only writes them.
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<String>,
    #[serde(skip_deserializing, skip_serializing_if = "std::ops::Not::not")]
    pub create_before_destroy: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum IndexKey {
    Number(usize),
    Text(String),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Tainted,
}

fn to_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(de::Error::custom)
}

/// In an address, a key is quoted as in Terraform's language, where these two would start a template.
const ESCAPES: [(&str, &str); 2] = [("${", "$${"), ("%{", "%%{")];

pub fn escaped(address: &str) -> String {
    ESCAPES.iter().fold(address.to_owned(), |text, (plain, escape)| text.replace(plain, escape))
}

pub fn unescaped(address: &str) -> String {
    ESCAPES.iter().fold(address.to_owned(), |text, (plain, escape)| text.replace(escape, plain))
}
