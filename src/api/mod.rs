//! The custom resources. Doc comments here are what `kubectl explain` shows.

mod catalog;
mod environment;
mod free;
mod provisioner;
pub mod status;

use kube::CustomResourceExt;
use serde_json::json;

pub use catalog::{CatalogSetting, CatalogType, SettingType};
pub use environment::{Environment, EnvironmentSpec, KeyRef};
use free::{AnyMap, AnyValue};
pub use provisioner::{Identity, Limits, Provisioner, ProvisionerSpec, ProvisionerStatus, TerraformBackend};

pub const APPROVE: &str = "joomiz.io/approve";
pub const REFRESH: &str = "joomiz.io/refresh";
pub const FIELD_MANAGER: &str = "joomiz";

/// The name of a Secret or a ConfigMap.
const OBJECT_NAME: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

/// Each definition as a YAML document.
pub fn crds() -> [String; 2] {
    let environment = (Environment::crd(), json!({"observedGeneration": -1, "phase": "Pending"}));
    let provisioner = (Provisioner::crd(), json!({"observedGeneration": -1}));
    [environment, provisioner].map(|(crd, unseen)| {
        let mut crd = json!(crd);
        // So that an object which no operator has seen is not taken as ready.
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["default"] = unseen;
        format!("---\n{}", serde_yaml::to_string(&crd).expect("JSON is YAML"))
    })
}
