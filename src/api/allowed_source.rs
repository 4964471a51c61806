use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Duration;
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::OBJECT_NAME;
use super::ready::ReadyStatus;

/// Which sources the Environments of which namespaces may use.
#[derive(CustomResource, KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "joomiz.io",
    version = "v1alpha1",
    kind = "AllowedSource",
    category = "joomiz",
    status = "ReadyStatus",
    doc = "Lets the Environments of chosen namespaces take modules, files and Terraform states from chosen sources. Nothing else is fetched.",
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct AllowedSourceSpec {
    /// The namespaces that may use the sources. {} admits every namespace.
    pub namespace_selector: LabelSelector,

    /// Globs over a source as Joomiz spells it, such as registry.opentofu.org/terraform-aws-modules/*/aws or git::https://github.com/acme/*. A * stops at a slash, and ** doesn't. One that names no //directory or no ?ref= allows all.
    #[schemars(length(min = 1, max = 100), inner(length(max = 1024)))]
    pub urls: Vec<String>,

    /// A Secret in the operator's namespace, with token, with username and password, or with the login for a store of states, and perhaps with ca.crt. All urls must then name one host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretRef>,

    /// How often a source is asked for new content.
    #[serde(default = "five_minutes")]
    #[schemars(length(max = 32))]
    #[x_kube(validation = Rule::new("duration(self) >= duration('1s')").message("must be a duration of at least 1s, such as 60s or 5m"))]
    pub interval: Duration,

    /// The Provisioners that modules from these sources may use, though their namespace may not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100))]
    pub provisioners: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef {
    /// The Secret's name.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: String,
}

fn five_minutes() -> Duration {
    std::time::Duration::from_secs(300).into()
}
