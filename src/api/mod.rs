//! The custom resources, and the annotations that people set on them.
//!
//! All of it is released: fields may be added, and never renamed. Doc comments here are what `kubectl explain` shows.

#![expect(clippy::duplicated_attributes, reason = "printer columns share a type")]

mod allowed_source;
pub mod apply_policy;
mod catalog;
pub mod details;
mod environment;
mod free;
pub mod history;
pub mod holds;
mod ids;
mod lenient;
pub mod link;
pub mod notifier;
mod preview;
mod provisioner;
mod ready;
mod reason;
mod signed;
pub mod status;

use globset::{Glob, GlobSet};
use kube::CustomResourceExt;
use serde_json::json;

pub use allowed_source::{AllowedSource, AllowedSourceSpec};
pub use apply_policy::ApplyPolicy;
pub use catalog::{CatalogSetting, CatalogType, SettingType};
pub use environment::{
    ApprovalMode, DeletionPolicy, Environment, EnvironmentSpec, FileSource, FluxKind, KeyRef, Share,
    SourceRef,
};
pub use free::AnyMap;
use free::AnyValue;
pub use history::HistoryEntry;
pub use ids::Ids;
pub use lenient::{EnvironmentObject, Lenient};
pub use notifier::Notifier;
pub use preview::{
    Absorb, Approvable, Describe, Draft, OfferedSetting, OfferedType, Preview, PreviewPhase, PreviewSpec,
    PreviewStatus,
};
pub use provisioner::{Identity, Limits, Provisioner, ProvisionerSpec, ProvisionerStatus, TerraformBackend};
pub use ready::ReadyStatus;
pub use reason::Reason;
pub use signed::Signed;

use crate::model::EnvironmentId;

/// For printed commands. Other API groups have an `environment` too.
pub const ENVIRONMENTS: &str = "environments.joomiz.io";
pub const OPERATOR_NAMESPACE: &str = "joomiz-system";
/// How often `lastRefreshTime` is written while nothing else changes.
pub const HEARTBEAT: jiff::SignedDuration = jiff::SignedDuration::from_mins(10);
pub const APPROVE: &str = "joomiz.io/approve";
pub const APPROVED_BY: &str = "joomiz.io/approved-by";
pub const OVERRIDE: &str = "joomiz.io/override";
pub const OVERRIDE_REASON: &str = "joomiz.io/override-reason";
pub const REFRESH: &str = "joomiz.io/refresh";
pub const HOLD: &str = "joomiz.io/hold";
pub const HOLD_NOTES: &str = "joomiz.io/hold-notes";
pub const CANCEL: &str = "joomiz.io/cancel";
pub const SHARD: &str = "joomiz.io/shard";
/// Argo CD names its Application in this annotation.
pub const ARGO_TRACKING: &str = "argocd.argoproj.io/tracking-id";
pub const FINALIZER: &str = "joomiz.io/destroy";
pub const FIELD_MANAGER: &str = "joomiz";

/// The name of a Secret or a ConfigMap.
const OBJECT_NAME: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

/// The shell fills in the name of whoever runs it.
pub fn approve_command(environment: &EnvironmentId, plan: &str) -> String {
    let EnvironmentId { namespace, name } = environment;
    format!(
        "kubectl annotate {ENVIRONMENTS} {name} -n {namespace} --overwrite --field-manager={FIELD_MANAGER} {APPROVE}={plan} \
         \"{APPROVED_BY}={plan}:$(kubectl auth whoami -o jsonpath={{.status.userInfo.username}})\""
    )
}

/// This one keeps the names of earlier approvers.
pub fn apply_command(EnvironmentId { namespace, name }: &EnvironmentId, plan: &str) -> String {
    format!("joomiz apply {name} -n {namespace} --plan {plan}")
}

/// Each definition as a YAML document.
pub fn crds() -> [String; 7] {
    let unseen = Some(json!({"observedGeneration": -1}));
    let pending = Some(json!({"observedGeneration": -1, "phase": "Pending"}));
    let all = [
        (Environment::crd(), &pending),
        (Preview::crd(), &pending),
        (Provisioner::crd(), &unseen),
        (AllowedSource::crd(), &unseen),
        (ApplyPolicy::crd(), &unseen),
        (Notifier::crd(), &unseen),
        (HistoryEntry::crd(), &None),
    ];
    all.map(|(crd, first_status)| {
        let mut crd = json!(crd);
        // So that an object which no operator has seen is not taken as ready.
        if let Some(status) = first_status {
            crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["default"] =
                status.clone();
        }
        format!("---\n{}", serde_yaml::to_string(&crd).expect("JSON is YAML"))
    })
}

pub fn globs(patterns: &[String]) -> Result<GlobSet, String> {
    let globs: Result<Vec<_>, _> = patterns.iter().map(|pattern| Glob::new(pattern)).collect();
    globs.and_then(GlobSet::new).map_err(|error| error.to_string())
}
