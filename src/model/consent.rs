//! Who has let an apply go ahead. The doc comments here are what `kubectl explain` shows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Consent {
    /// The users in the annotation joomiz.io/approved-by. There are none if the approval was unnamed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<Approver>,
    /// There if a GitOps controller has set the approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub through_git: Option<ThroughGit>,
    /// The id from a Preview, if that is what was approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<String>,
    /// There if somebody has let the plan pass windows and freezes.
    #[serde(default, rename = "override", skip_serializing_if = "Option::is_none")]
    pub overridden: Option<Override>,
}

impl Consent {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn verified_approvers(&self) -> usize {
        self.approvers.iter().filter(|it| it.verified).count()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approver {
    /// The user's name, as the API server knows it.
    pub name: String,
    /// Whether the chart's admission policy was in force, so that only this user can have added the name.
    pub verified: bool,
}

impl std::fmt::Display for Approver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.name, if self.verified { "" } else { " (unverified)" })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ThroughGit {
    /// The field manager of the annotation, such as kustomize-controller.
    pub controller: String,
    /// What that controller was applying, if its Kustomization or Application could be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Override {
    /// The user, who had the verb override.
    pub by: String,
    /// The reason that was given.
    pub reason: String,
}
