//! What has happened to an Environment. Only the operator writes it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::status::{DriftedResource, PastApply};
use crate::model::{Consent, unique_name};

/// A label. Its value is the [`label_for`] the Environment.
pub const ENVIRONMENT: &str = "joomiz.io/environment";
/// A label: `apply`, `drift`, or `open-drift` while some of it lasts.
pub const SUBJECT: &str = "joomiz.io/subject";
pub const OF_AN_APPLY: &str = "apply";
pub const OF_DRIFT: &str = "drift";
pub const OF_OPEN_DRIFT: &str = "open-drift";
/// A label, with the value `true`, of an apply that has not ended.
pub const RUNNING: &str = "joomiz.io/running";

/// A name may be longer than a label.
pub fn label_for(environment: &str) -> String {
    if environment.len() <= 63 { environment.to_owned() } else { unique_name(&[environment], '-') }
}

pub fn entry_name(environment: &str, id: &str) -> String {
    format!("{}-{id}", environment.get(..200).unwrap_or(environment).trim_end_matches(['.', '-']))
}

/// One apply, or the drift that one refresh has found.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "joomiz.io",
    version = "v1alpha1",
    kind = "HistoryEntry",
    namespaced,
    doc = "An apply of an Environment, or drift in it. It outlives the Environment, and holds no secret and no real text. joomiz history lists these.",
    printcolumn(name = "Environment", type_ = "string", json_path = ".spec.environment"),
    printcolumn(name = "Subject", type_ = "string", json_path = r".metadata.labels.joomiz\.io/subject"),
    printcolumn(name = "Changes", type_ = "string", json_path = ".spec.apply.summary"),
    printcolumn(name = "Result", type_ = "string", json_path = ".spec.apply.result"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
pub struct HistoryEntrySpec {
    /// The Environment's name.
    pub environment: String,
    /// The apply, if this tells of one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apply: Option<LoggedApply>,
    /// With an apply: the Environment's resources, as many as fit. Only the operator can expand a fetched module.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub graph: Vec<GraphNode>,
    /// The resources, if this tells of drift.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<LoggedDrift>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoggedApply {
    #[serde(flatten)]
    pub apply: PastApply,
    #[serde(flatten)]
    pub consent: Consent,
    /// The commit that the file was fetched at, or that a GitOps controller had applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The plan in its short form, as the status had it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub plan_text: String,
    /// The report, once it has ended.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub report: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoggedDrift {
    #[serde(flatten)]
    pub resource: DriftedResource,
    /// Lets the operator tell later whether the record has changed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub record_seal: String,
    /// The last apply before it was seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_apply: Option<String>,
    /// Left out while it lasts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end: Option<DriftEnd>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DriftEnd {
    /// When it was seen to have ended.
    pub time: Time,
    /// Reverted by an apply, Accepted into the record, Absorbed into the file, Undone outside Joomiz, Removed from the Environment, or Superseded by other drift in the resource.
    pub how: Ending,
    /// The apply that has ended it, if one has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub apply: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Ending {
    Reverted,
    Accepted,
    Absorbed,
    Undone,
    Removed,
    Superseded,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GraphNode {
    /// The resource's id.
    pub id: String,
    /// Its type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// The places in this list of those that it depends on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<u16>,
}
