//! A path into a provider's object as Terraform writes it, which tells an attribute from the key of a map.

use serde::{Deserialize, Serialize};

use crate::value::{Path, PathStep};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct AttributePath(pub Vec<AttributeStep>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "snake_case")]
pub enum AttributeStep {
    GetAttr(String),
    Index(TypedKey),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "snake_case")]
pub enum TypedKey {
    String(String),
    Number(usize),
    /// The element of a set is its own key.
    #[serde(untagged)]
    Element(serde_json::Value),
}

impl AttributePath {
    pub fn child(&self, step: AttributeStep) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    /// It ends at a set.
    pub fn in_a_value(&self) -> Path {
        let step = |step: &AttributeStep| match step {
            AttributeStep::GetAttr(key) | AttributeStep::Index(TypedKey::String(key)) => {
                Some(key.as_str().into())
            }
            AttributeStep::Index(TypedKey::Number(index)) => Some(PathStep::Index(*index)),
            AttributeStep::Index(TypedKey::Element(_)) => None,
        };
        self.0.iter().map_while(step).collect()
    }
}

/// A key may be a secret.
impl std::fmt::Debug for AttributePath {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AttributePath").finish_non_exhaustive()
    }
}
