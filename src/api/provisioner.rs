use std::collections::BTreeMap;
use std::time::Duration as StdDuration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector};
use kube::core::{Duration, Rule};
use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AnyMap, CatalogType, KeyRef, OBJECT_NAME};

/// Which backend serves a category of types, for which namespaces, with which credentials.
#[derive(CustomResource, KubeSchema, Clone, Debug, PartialEq, Serialize, Deserialize)]
#[kube(
    group = "joomiz.io",
    version = "v1alpha1",
    kind = "Provisioner",
    category = "joomiz",
    status = "ProvisionerStatus",
    doc = "Offers the types of one backend to the Environments of chosen namespaces. Its Secrets are in the operator's namespace, and a change to one takes effect at once.",
    printcolumn(name = "Category", type_ = "string", json_path = ".spec.category"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].status"#
    ),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].message"#
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[x_kube(validation = Rule::new("[has(self.postgres), has(self.http), has(self.terraform), has(self.kubernetes)].exists_one(set, set)").message("set exactly one backend: postgres, http, terraform or kubernetes"))]
#[serde(rename_all = "camelCase")]
pub struct ProvisionerSpec {
    /// The first part of its types' names: with managed-resource, a file writes managed-resource/postgres.
    #[schemars(length(max = 63), pattern(r"^[-_a-zA-Z0-9]+$"))]
    pub category: String,

    /// The namespaces whose Environments may use it. {} admits every namespace.
    pub namespace_selector: LabelSelector,

    /// Globs of the backend's own types that are offered.
    #[serde(default = "every_type")]
    pub types: Vec<String>,

    /// Globs of the data sources that are offered. None by default, since they are read without an approval.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub data_types: Vec<String>,
    /// Let Environments import existing objects. An import takes over whatever the credentials reach.
    #[serde(default)]
    pub allow_import: bool,
    /// Globs of types that hold no data, where the backend can't tell.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stateless_types: Vec<String>,

    /// One budget for all Environments. They take turns, and approved work goes first.
    #[serde(default)]
    pub limits: Limits,

    /// Databases with an owner role each, on an existing PostgreSQL server.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub postgres: Option<PostgresBackend>,

    /// A provisioner in any language, spoken to as JSON over HTTP.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpBackend>,

    /// Any Terraform or OpenTofu provider. Its raw types give every admitted namespace the whole reach of its credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terraform: Option<TerraformBackend>,

    /// The type object: any Kubernetes object, with the rights of the Environment's service account.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubernetes: Option<KubernetesBackend>,

    /// Small types of your own, by name. They are offered whatever types says.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub catalog: BTreeMap<String, CatalogType>,
}

fn every_type() -> Vec<String> {
    vec!["*".to_owned()]
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Limits {
    /// How many requests may run at once.
    #[schemars(range(min = 1, max = 10_000))]
    pub concurrency: i32,

    /// How many requests may start in a second.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub requests_per_second: i32,

    /// After this long without an answer, a read's resources are unchecked.
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [timeout_rule()]))]
    pub read_timeout: Duration,

    /// After this long, a create, update or delete has failed.
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [timeout_rule()]))]
    pub apply_timeout: Duration,
}

fn timeout_rule() -> Rule {
    Rule::new("duration(self) >= duration('100ms')").message("must be a duration of at least 100ms")
}

fn age_rule() -> Rule {
    Rule::new("duration(self) >= duration('1s')").message("must be a duration of at least 1s")
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            concurrency: 10,
            requests_per_second: 50,
            read_timeout: StdDuration::from_secs(30).into(),
            apply_timeout: StdDuration::from_secs(3600).into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PostgresBackend {
    /// The postgresql:// URL of an administrator, who needs CREATEDB and CREATEROLE.
    pub url_secret_ref: KeyRef,
    /// PEM certificates to verify the server with, in place of the URL's sslrootcert.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_secret_ref: Option<KeyRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HttpBackend {
    /// The URL under which /v1/types, /v1/read and /v1/apply are served.
    #[schemars(length(max = 2048), pattern(r"^https?://"))]
    pub url: String,
    /// A bearer token, sent with every request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_secret_ref: Option<KeyRef>,
    /// PEM certificates to verify the server with, in place of the system's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_secret_ref: Option<KeyRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct KubernetesBackend {
    /// Globs of the field managers that are people: what they add to an object is drift. Unset, these are
    /// kubectl's and those of the common dashboards. An empty list turns it off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manual_managers: Option<Vec<String>>,
}

impl KubernetesBackend {
    /// A client that names no field manager gets the start of its user agent: Mozilla for a browser,
    /// and node-fetch for Lens.
    const PEOPLE: [&str; 10] = [
        "kubectl*",
        "oc",
        "k9s",
        "dashboard",
        "dashboard-api",
        "[Hh]eadlamp*",
        "Mozilla",
        "node-fetch",
        "*[Ll]ens",
        "GoogleCloudConsole",
    ];

    pub fn people(&self) -> Vec<String> {
        self.manual_managers.clone().unwrap_or_else(|| Self::PEOPLE.map(str::to_owned).into())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TerraformBackend {
    /// namespace/name or host/namespace/name.
    pub source: String,
    /// The exact version.
    pub version: String,
    /// Checksums, one of which must match: the SHA-256 of the package or of an unpacked program, or a lock
    /// file's zh: or h1: hash.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern(r"^((zh:)?[0-9a-fA-F]{64}|h1:[A-Za-z0-9+/]{43}=)$")))]
    pub sha256: Vec<String>,
    /// A bearer token for the registry or the mirror that it is downloaded from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_secret_ref: Option<KeyRef>,
    /// The provider's configuration. It may use ${{ secrets.NAME.KEY }} and ${{ identity.token }}.
    #[serde(default, skip_serializing_if = "AnyMap::is_empty")]
    pub config: AnyMap,
    /// Globs of the settings in config that a file may set, such as region or kubernetes.host. Never list an endpoint beside credentials of your own: a file could send them anywhere.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub configurable: Vec<String>,
    /// Its environment variables, which may use the same. It gets none of the operator's.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Where ${{ identity.token }} comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// What it may reach on disk besides its scratch folder.
    #[serde(default)]
    pub paths: Paths,
    /// How long one of its processes serves before a new one takes over. Unset, 24h.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("x-kubernetes-validations" = [age_rule()]))]
    pub max_age: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// A service account in the operator's namespace.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub service_account_name: String,
    /// Whom the token is for, such as sts.amazonaws.com.
    #[schemars(length(min = 1))]
    pub audience: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Paths {
    /// Files and folders that it may read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern("^/")))]
    pub read: Vec<String>,
    /// Files and folders that it may read and write.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(pattern("^/")))]
    pub write: Vec<String>,
}

/// Whether the backend answers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProvisionerStatus {
    /// The generation that this status describes.
    pub observed_generation: i64,
    /// Ready, whose message says why not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}
