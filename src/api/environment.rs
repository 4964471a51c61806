use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Duration;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::status::EnvironmentStatus;
use super::{AnyMap, OBJECT_NAME};
use crate::lang::Folder;
use crate::model::EnvironmentId;

/// The file that says what the Environment should hold, and how to watch over it.
#[derive(CustomResource, KubeSchema, Clone, Debug, Serialize, Deserialize)]
#[kube(
    group = "joomiz.io",
    version = "v1alpha1",
    kind = "Environment",
    namespaced,
    shortname = "env",
    category = "joomiz",
    status = "EnvironmentStatus",
    selectable = ".status.phase",
    doc = "Infrastructure described by a joomiz.yaml. Joomiz keeps comparing it with reality and writes drift and a plan into the status. The annotation joomiz.io/approve, set to status.plan.id, applies exactly that plan, and joomiz.io/approved-by names who approves it. A new value in the annotation joomiz.io/refresh refreshes at once. The annotation joomiz.io/hold lists resources to which no change is made. The annotation joomiz.io/cancel, set to status.lastApply.id, stops that apply.",
    validation = Rule::new("size(self.metadata.name) <= 240").message("the name may have up to 240 characters, since Secrets are named after it"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
    printcolumn(name = "Drift", type_ = "integer", json_path = ".status.drift.count"),
    printcolumn(name = "Changes", type_ = "string", json_path = ".status.plan.summary"),
    printcolumn(name = "Plan", type_ = "string", json_path = ".status.plan.id"),
    printcolumn(name = "Omitted", type_ = "string", json_path = ".status.plan.omittedSummary"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[x_kube(validation = Rule::new("has(self.joomizYaml) != has(self.joomizYamlFrom)").message("set exactly one of joomizYaml and joomizYamlFrom"))]
#[serde(rename_all = "camelCase")]
pub struct EnvironmentSpec {
    /// The text of joomiz.yaml.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joomiz_yaml: Option<String>,

    /// Where to find joomiz.yaml, instead of writing it here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joomiz_yaml_from: Option<FileSource>,

    /// What differs between Environments that share one file, which reads them as ${{ vars.NAME }}.
    #[serde(default, skip_serializing_if = "AnyMap::is_empty")]
    pub vars: AnyMap,

    /// How often reality is read, such as 30s, 5m or 1h30m. At least 1s.
    #[serde(default = "one_minute")]
    #[schemars(length(max = 32))]
    #[x_kube(validation = Rule::new("duration(self) >= duration('1s')").message("must be a duration of at least 1s, such as 60s or 5m"))]
    pub interval: Duration,

    /// Who lets a plan go ahead. Manual: the annotation joomiz.io/approve. SelfHeal: also Joomiz, if the plan only reverts changed settings. Auto: also Joomiz, unless it deletes, replaces or is incomplete. Never: nobody.
    #[serde(default)]
    pub approval: ApprovalMode,

    /// What deleting the Environment does. Retain: resources, record and outputs stay, and the same Environment made again carries on. DestroyOnApproval: the deletion waits for the approval of a plan that destroys the resources. Destroy: that plan runs unasked.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,

    /// The Provisioners to use where several could serve a type.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub provisioners: Vec<String>,

    /// The service account of this namespace whose rights Kubernetes objects are read and written with.
    #[serde(default = "default_account")]
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub service_account_name: String,

    /// Whether to look for drift in settings that hold a reference to a Secret or to another resource. Unset: yes for the backends terraform and kubernetes, and no for postgres, http and catalog types.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compare_references: Option<bool>,

    /// Lets Environments in other namespaces use outputs of this one. Those in its own namespace always may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub share: Option<Box<Share>>,

    /// No plan starts before these Environments are Ready, unless it only repairs drift.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 25))]
    pub depends_on: Vec<Dependency>,

    /// Stop refreshing and applying. A running apply pauses after the calls that it has begun.
    #[serde(default)]
    pub suspend: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Share {
    /// Globs of the names of the file's outputs that are shared, sensitive ones too.
    #[schemars(length(max = 100), inner(length(max = 253)))]
    pub outputs: Vec<String>,
    /// The namespaces that may use them. {} admits every namespace.
    pub namespace_selector: LabelSelector,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Dependency {
    /// The other Environment's name.
    #[schemars(length(max = 240), pattern(OBJECT_NAME))]
    pub name: String,
    /// Its namespace, if that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"))]
    pub namespace: Option<String>,
    /// It has to be Ready on this very joomiz.yaml, whatever its vars are.
    #[serde(default)]
    pub same_file: bool,
}

impl Dependency {
    pub fn id(&self, own_namespace: &str) -> EnvironmentId {
        EnvironmentId::new(self.namespace.as_deref().unwrap_or(own_namespace), &self.name)
    }
}

impl Default for EnvironmentSpec {
    fn default() -> Self {
        serde_json::from_str("{}").expect("every field has a default")
    }
}

fn one_minute() -> Duration {
    std::time::Duration::from_secs(60).into()
}

fn default_account() -> String {
    "default".to_owned()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ApprovalMode {
    #[default]
    Manual,
    SelfHeal,
    Auto,
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Retain,
    DestroyOnApproval,
    Destroy,
}

#[derive(Clone, Debug, Serialize, Deserialize, KubeSchema)]
#[x_kube(
    validation = Rule::new("[has(self.configMapKeyRef), has(self.url), has(self.sourceRef)].exists_one(set, set)").message("set exactly one of configMapKeyRef, url and sourceRef"),
    validation = Rule::new("!has(self.path) || !has(self.configMapKeyRef)").message("path is for url and sourceRef")
)]
#[serde(rename_all = "camelCase")]
pub struct FileSource {
    /// A key of a ConfigMap in the Environment's namespace. An edit of it causes a new plan at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config_map_key_ref: Option<KeyRef>,
    /// A folder with a joomiz.yaml, written as a module's source is: git::https://github.com/acme/infra.git//shop?ref=main. An AllowedSource has to allow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 2048))]
    pub url: Option<String>,
    /// A Flux source in the Environment's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_ref: Option<SourceRef>,
    /// The folder within that source that has the joomiz.yaml.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub path: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct SourceRef {
    /// GitRepository, OCIRepository or Bucket.
    pub kind: FluxKind,
    /// The source's name.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum FluxKind {
    GitRepository,
    OCIRepository,
    Bucket,
}

impl EnvironmentSpec {
    pub fn config_map(&self) -> Option<&KeyRef> {
        self.joomiz_yaml_from.as_ref()?.config_map_key_ref.as_ref()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeyRef {
    /// The object's name.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: String,
    /// The key within its data.
    #[schemars(length(max = 253), pattern(r"^[-._a-zA-Z0-9]+$"))]
    pub key: String,
}

impl KeyRef {
    /// The other keys of the ConfigMap that has this one.
    pub fn files_beside(&self, config_map: &ConfigMap) -> Folder {
        let texts = config_map.data.iter().flatten().map(|(key, text)| (key, text.as_bytes()));
        let others = config_map.binary_data.iter().flatten().map(|(key, bytes)| (key, &bytes.0[..]));
        texts.chain(others).filter(|(key, _)| **key != self.key).collect()
    }
}
