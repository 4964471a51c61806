use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::status::{Check, Drift, Plan};
use super::{AnyMap, OBJECT_NAME};

/// A question about an Environment, which changes nothing.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, Serialize, Deserialize)]
#[kube(
    group = "joomiz.io",
    version = "v1alpha1",
    kind = "Preview",
    namespaced,
    category = "joomiz",
    status = "PreviewStatus",
    doc = "Asks for the plan of a candidate file against an Environment's record. It changes nothing, and is deleted after an hour.",
    validation = Rule::new("size(self.metadata.name) <= 240").message("the name may have up to 240 characters, since Secrets are named after it"),
    printcolumn(name = "Environment", type_ = "string", json_path = ".spec.environment"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Changes", type_ = "string", json_path = ".status.plan.summary"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[x_kube(validation = Rule::new("[has(self.joomizYaml), has(self.absorb), has(self.draft), has(self.describe)].exists_one(set, set)").message("set exactly one of joomizYaml, absorb, draft and describe"))]
#[serde(rename_all = "camelCase")]
pub struct PreviewSpec {
    /// An Environment of this namespace. If there is none yet, its record is empty.
    #[schemars(length(max = 240), pattern(OBJECT_NAME))]
    pub environment: String,
    /// The candidate. Data entries and Secret references that the Environment doesn't already have stay unknown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joomiz_yaml: Option<String>,
    /// In place of the Environment's vars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vars: Option<AnyMap>,
    /// Single vars, in place of those of the same names.
    #[serde(default, skip_serializing_if = "AnyMap::is_empty")]
    pub var_overrides: AnyMap,
    /// In place of the Environment's folder, which has local modules and what file() and its kin read. The keys are paths, and the contents base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub files: Option<BTreeMap<String, ByteString>>,
    /// The paths of those files that are executable.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub executables: Vec<String>,
    /// The directory within files that the candidate lies in, if it calls modules above it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub path: Option<String>,

    /// In place of the Environment's provisioners.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 100))]
    pub provisioners: Option<Vec<String>>,
    /// The service account that an Environment which doesn't exist yet will have. One that exists keeps its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub service_account_name: Option<String>,
    /// The labels that the Environment will have, for ApplyPolicies to select it by.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Also put the plan with its real text into a Secret.
    #[serde(default)]
    pub show_real: bool,
    /// For joomiz absorb: put the real values of drifted settings into a Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub absorb: Option<Absorb>,
    /// For joomiz import: put the settings of an existing object into a Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<Draft>,
    /// For joomiz types: list the types on offer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub describe: Option<Describe>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Absorb {}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Draft {
    /// category/type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// The id that an entry under imports would have.
    #[schemars(length(min = 1, max = 4096))]
    pub id: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Describe {
    /// Only the type of this name, or else those whose name has this text in it.
    #[serde(default)]
    pub matching: String,
}

/// The answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreviewStatus {
    /// The generation that this status answers, or -1 before Joomiz has seen the object.
    pub observed_generation: i64,
    /// Pending, Succeeded, or Failed if there is no plan or no answer.
    pub phase: PreviewPhase,
    /// Why it has failed, or what is missing from the answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// How reality differs from the Environment's record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<Drift>,
    /// The changes that would take reality to the candidate. It has no id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
    /// How to approve that plan before the candidate is the Environment's file. Only a complete plan with changes has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approvable>,
    /// The candidate's checks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    /// The types on offer.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<OfferedType>,
    /// The Secret with the part of the answer that is too large for this status, or has real text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<String>,
    /// Lets the command line tell that nobody else has written that Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_digest: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum PreviewPhase {
    #[default]
    Pending,
    Succeeded,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OfferedType {
    /// category/type.
    pub name: String,
    /// The Provisioner that offers it.
    pub provisioner: String,
    /// Whether it is for an entry under data.
    pub is_data_source: bool,
    /// What a file can set. Left out if many types are listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<Vec<OfferedSetting>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OfferedSetting {
    /// Such as rule[0].port.
    pub path: String,
    /// What it takes, in words.
    pub takes: String,
    /// Whether the map that it is in must have it.
    pub required: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approvable {
    /// A value for the annotation joomiz.io/approve. The real plan is then applied, once, if it is the previewed one.
    pub id: String,
    /// From then on the id is rejected.
    pub expires: Time,
}
