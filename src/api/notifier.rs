use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::KeyRef;
use super::ready::ReadyStatus;

/// Who hears of what.
#[derive(CustomResource, KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "joomiz.io",
    version = "v1alpha1",
    kind = "Notifier",
    namespaced,
    category = "joomiz",
    status = "ReadyStatus",
    doc = "Sends the events of its namespace's Environments to a chat or a webhook. One in the operator's namespace hears of all Environments.",
    printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[x_kube(validation = Rule::new("has(self.signingSecretRef) == (self.type == 'Webhook')").message("signingSecretRef goes with the type Webhook, and only with that"))]
#[serde(rename_all = "camelCase")]
pub struct NotifierSpec {
    /// Slack and Teams get one message for all that happens together. Webhook gets each event as a signed CloudEvent, at least once.
    #[serde(rename = "type")]
    pub receiver: Receiver,
    /// The URL, in a Secret of this namespace. If that has a ca.crt too, it takes the place of the system's certificates.
    pub url_secret_ref: KeyRef,
    /// The key that signs each request, as Standard Webhooks has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signing_secret_ref: Option<KeyRef>,
    /// The reasons of the events to send. By default all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub events: Vec<super::Reason>,
    /// Only of Environments with these labels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment_selector: Option<LabelSelector>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Receiver {
    Slack,
    Teams,
    Webhook,
}
