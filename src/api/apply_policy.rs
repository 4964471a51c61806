use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Duration;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ready::ReadyStatus;
use super::{ApprovalMode, DeletionPolicy};
use crate::plan::rules::Effect;

/// What may be applied when, and on whose word.
#[derive(CustomResource, KubeSchema, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "joomiz.io",
    version = "v1alpha1",
    kind = "ApplyPolicy",
    category = "joomiz",
    status = "ReadyStatus",
    doc = "Limits the applies of chosen Environments, be they approved, unasked or destroying. Drift detection goes on. Where several select an Environment, all of them hold.",
    printcolumn(name = "Freeze", type_ = "string", json_path = ".spec.freeze.reason"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct ApplyPolicySpec {
    /// The namespaces that it holds for. Unset, it holds for all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// Narrows it to Environments with these labels. One that it has selected stays so when its labels change, until this selector does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment_selector: Option<LabelSelector>,
    /// While it is there, no apply starts, and a running one pauses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freeze: Option<Freeze>,
    /// If there are any, an apply starts only within one of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub windows: Vec<Window>,
    /// The values of spec.approval that count. Another one applies unasked only what these would. With only Never, nothing is applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4))]
    pub approval_modes: Option<Vec<ApprovalMode>>,
    /// The values of spec.deletionPolicy that count. Without Destroy, a destroy needs an approval. With only Retain, none runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 3))]
    pub deletion_policies: Option<Vec<DeletionPolicy>>,
    /// A shorter spec.interval counts as this.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    #[x_kube(validation = Rule::new("duration(self) >= duration('1s')").message("must be a duration of at least 1s, such as 60s or 5m"))]
    pub min_interval: Option<Duration>,
    /// Each is asked of every plan that has changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub rules: Vec<PolicyRule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Freeze {
    /// The status of each Environment that waits repeats it.
    #[schemars(length(min = 1, max = 200))]
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// When it opens, in the five fields of cron, such as 0 8 * * MON-THU.
    #[schemars(length(min = 1, max = 200))]
    pub schedule: String,
    /// How long it stays open, such as 9h.
    #[schemars(length(max = 32))]
    #[x_kube(validation = Rule::new("self.matches('^[+]?([0-9.]+(h|m|[mnuµμ]?s))+$') && duration(self) >= duration('1s')").message("must be a duration of at least 1s in hours, minutes or seconds, such as 30m or 48h"))]
    pub duration: Duration,
    /// The zone of the schedule, such as Europe/Berlin. By default UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("has(self.approvers) == (self.then == 'RequireApprovers')").message("approvers goes with RequireApprovers, and only with that"))]
pub struct PolicyRule {
    /// Plans name it.
    #[schemars(length(max = 63), pattern(r"^[-_.a-zA-Z0-9]+$"))]
    pub name: String,
    /// An expression over plan.changes, plan.destructive, environment.name and environment.namespace. If it fails, the rule counts as matched.
    #[schemars(length(min = 1, max = 8192))]
    pub when: String,
    /// Deny, RequireApprovers or Warn.
    pub then: Effect,
    /// How many different users have to approve.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 10))]
    pub approvers: Option<u8>,
    /// Tells the team what to do.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 300))]
    pub message: String,
}
