//! What the settings of both types say about a password. The password itself is only in the outputs.

use serde::{Deserialize, Serialize};

use crate::value::Value;

pub const VERSION: &str = "password-version";
pub const CHANGED: &str = "password-changed";

/// The defaults are left out, so that records from before these settings are no different.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PasswordState {
    /// The server doesn't know it, so a read takes it from the record.
    #[serde(rename = "password-version", default, skip_serializing_if = "is_zero")]
    pub version: i64,
    /// The server refuses the recorded password.
    #[serde(rename = "password-changed", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_changed: bool,
}

fn is_zero(version: &i64) -> bool {
    *version == 0
}

impl PasswordState {
    pub fn is_newer_than(self, real: Self) -> bool {
        self.version > real.version
    }

    /// Whether the recorded password is to be set again.
    pub fn repairs(self, real: Self) -> bool {
        real.is_changed && !self.is_changed
    }

    /// What an update from `real` to this ends with.
    pub fn after(self, real: Self, has_rotated: bool) -> Self {
        Self { is_changed: self.is_changed && real.is_changed && !has_rotated, ..self }
    }
}

/// The version in a file's or an object's settings. None if it is still unknown, or invalid.
pub fn version_of(settings: &Value) -> Option<i64> {
    match settings.field(VERSION).reveal() {
        Value::Null => Some(0),
        Value::Number(version) => version.as_i64().filter(|version| *version >= 0),
        _ => None,
    }
}

pub fn has_valid_version(config: &Value) -> bool {
    !config.field(VERSION).is_known() || version_of(config).is_some()
}

/// The setting that `config` comes to, unless that is the default.
pub fn version_in(config: &Value) -> Option<(&'static str, Value)> {
    if version_of(config) == Some(0) { None } else { Some((VERSION, config.field(VERSION).clone())) }
}
