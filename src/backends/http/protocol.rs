//! The messages of the HTTP protocol.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::model::EnvironmentId;

#[derive(Deserialize)]
pub struct TypesReply {
    pub types: BTreeMap<String, TypeDescription>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TypeDescription {
    pub settings: Option<Json>,
    pub replace_on: Option<Vec<String>>,
    pub sensitive: Option<Vec<String>>,
    pub holds_data: Option<bool>,
}

#[derive(Serialize)]
pub struct ReadRequest<'a> {
    pub resources: &'a [Identity<'a>],
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity<'a> {
    #[serde(rename = "type")]
    pub type_name: &'a str,
    pub key: &'a str,
    pub external_id: Option<&'a str>,
}

#[derive(Deserialize)]
pub struct ReadReply {
    pub results: Vec<ReadResult>,
}

#[derive(Deserialize)]
#[serde(tag = "state", rename_all = "camelCase")]
pub enum ReadResult {
    Present(ObjectReply),
    Absent,
    Unreadable { reason: Option<String> },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectReply {
    pub external_id: String,
    pub settings: Map<String, Json>,
    pub outputs: Option<Map<String, Json>>,
    pub changed_by: Option<String>,
}

#[derive(Serialize)]
pub struct ApplyRequest<'a> {
    pub action: Action,
    #[serde(flatten)]
    pub identity: Identity<'a>,
    pub environment: &'a EnvironmentId,
    pub resource: &'a str,
    pub settings: Json,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Create,
    Update,
    Delete,
}

#[derive(Deserialize)]
pub struct ErrorReply {
    pub message: String,
}
