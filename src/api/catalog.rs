use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AnyMap, AnyValue};

/// A small type over one of the backend's own. Teams see, plan and read drift in its words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CatalogType {
    /// The backend's type that it stands for.
    pub base: String,
    /// Whether deleting one loses data. By default, as for the base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holds_data: Option<bool>,
    /// What a file may set.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, CatalogSetting>,
    /// Settings of the base that are always the same. Their drift is shown under the base's names.
    #[serde(default, skip_serializing_if = "AnyMap::is_empty")]
    pub fixed: AnyMap,
    /// Settings of the base that are set at the create alone. They may use ${{ resource.uniqueName }} and ${{ generated.password }}.
    #[serde(default, skip_serializing_if = "AnyMap::is_empty")]
    pub initial: AnyMap,
    /// Each output, with the path of the base's output or setting that it passes on.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CatalogSetting {
    /// integer, number, string or boolean.
    #[serde(rename = "type")]
    pub type_: SettingType,
    /// The path of the base's setting that it sets.
    pub to: String,
    /// The value where a file leaves it out. Without one, the setting is required.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<AnyValue>,
    /// The least number allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub minimum: Option<f64>,
    /// The greatest number allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub maximum: Option<f64>,
    /// The only values allowed, each with the base's value for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<BTreeMap<String, AnyValue>>,
    /// The base's text, with {} for the value: "{}Gi".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SettingType {
    Integer,
    Number,
    String,
    Boolean,
}
