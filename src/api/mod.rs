//! The custom resources, and the annotations that people set on them.
//!
//! All of it is released: fields may be added, and never renamed. Doc comments here are what `kubectl explain` shows.

mod allowed_source;
mod catalog;
pub mod details;
mod environment;
mod free;
mod ids;
mod lenient;
pub mod link;
mod preview;
mod provisioner;
pub mod status;

use std::collections::BTreeSet;

use globset::{Glob, GlobSet};
use kube::CustomResourceExt;
use serde_json::json;

pub use allowed_source::{AllowedSource, AllowedSourceSpec, AllowedSourceStatus};
pub use catalog::{CatalogSetting, CatalogType, SettingType};
pub use environment::{
    ApprovalMode, DeletionPolicy, Environment, EnvironmentSpec, FileSource, FluxKind, KeyRef, Share,
    SourceRef,
};
pub use free::AnyMap;
use free::AnyValue;
pub use ids::Ids;
pub use lenient::{EnvironmentObject, Lenient};
pub use preview::{
    Absorb, Describe, Draft, OfferedSetting, OfferedType, Preview, PreviewPhase, PreviewSpec, PreviewStatus,
};
pub use provisioner::{Identity, Limits, Provisioner, ProvisionerSpec, ProvisionerStatus, TerraformBackend};

use crate::model::{EnvironmentId, ResourceId};

/// For printed commands. Other API groups have an `environment` too.
pub const ENVIRONMENTS: &str = "environments.joomiz.io";
pub const OPERATOR_NAMESPACE: &str = "joomiz-system";
/// How often `lastRefreshTime` is written while nothing else changes.
pub const HEARTBEAT: jiff::SignedDuration = jiff::SignedDuration::from_mins(10);
pub const APPROVE: &str = "joomiz.io/approve";
pub const REFRESH: &str = "joomiz.io/refresh";
pub const HOLD: &str = "joomiz.io/hold";
pub const CANCEL: &str = "joomiz.io/cancel";
pub const SHARD: &str = "joomiz.io/shard";
pub const FINALIZER: &str = "joomiz.io/destroy";
pub const FIELD_MANAGER: &str = "joomiz";

/// The name of a Secret or a ConfigMap.
const OBJECT_NAME: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

/// The ids in a hold annotation.
pub fn held_ids(annotation: Option<&str>) -> BTreeSet<String> {
    // The key of an instance may have commas and spaces.
    let mut is_quoted = false;
    let mut before = ' ';
    let separates = |c: char| {
        is_quoted = if is_quoted { c != '"' || before == '\\' } else { c == '"' && before == '[' };
        before = if before == '\\' { ' ' } else { c };
        !is_quoted && (c == ',' || c.is_whitespace())
    };
    let ids = annotation.unwrap_or_default().split(separates).filter(|id| !id.is_empty());
    ids.map(|id| id.parse::<ResourceId>().map_or_else(|_| id.to_owned(), |id| id.to_string())).collect()
}

pub fn approve_command(environment: &EnvironmentId, plan: &str) -> String {
    let EnvironmentId { namespace, name } = environment;
    format!(
        "kubectl annotate {ENVIRONMENTS} {name} -n {namespace} --overwrite --field-manager={FIELD_MANAGER} {APPROVE}={plan}"
    )
}

/// Each definition as a YAML document.
pub fn crds() -> [String; 4] {
    let environment = (Environment::crd(), json!({"observedGeneration": -1, "phase": "Pending"}));
    let provisioner = (Provisioner::crd(), json!({"observedGeneration": -1}));
    let preview = (Preview::crd(), json!({"observedGeneration": -1, "phase": "Pending"}));
    let allowed_source = (AllowedSource::crd(), json!({"observedGeneration": -1}));
    [environment, preview, provisioner, allowed_source].map(|(crd, unseen)| {
        let mut crd = json!(crd);
        // So that an object which no operator has seen is not taken as ready.
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["default"] = unseen;
        format!("---\n{}", serde_yaml::to_string(&crd).expect("JSON is YAML"))
    })
}

pub fn globs(patterns: &[String]) -> Result<GlobSet, String> {
    let globs: Result<Vec<_>, _> = patterns.iter().map(|pattern| Glob::new(pattern)).collect();
    globs.and_then(GlobSet::new).map_err(|error| error.to_string())
}
