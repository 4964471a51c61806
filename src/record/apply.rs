//! Applies in the record: what was approved, and how far it has come.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Adopted, Entry, Step};
use crate::expr::Expr;
use crate::model::{Action, ApplyId, Consent, Graph, Incarnation, PlanId, ResourceId, TypeName};
use crate::value::{Value, holds_secrets, revealed};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Apply {
    pub id: ApplyId,
    pub plan: PlanId,
    pub revision: String,
    pub summary: String,
    pub started: Timestamp,
    pub finished: Option<Timestamp>,
    pub verdict: Verdict,
    pub is_settled: bool,
    /// For an apply that nobody approved by annotation: the first settings that it changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unasked: Option<Vec<String>>,
    /// Why it was stopped, if it was. Saved at once, so that no crash lets it go on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<StopReason>,
    /// It stays so if a harder reason to stop follows.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cancelled: bool,
    #[serde(default, skip_serializing_if = "Consent::is_empty")]
    pub consent: Box<Consent>,
}

/// What the history is to say of the newest apply, beyond what the record keeps anyway.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unlogged {
    /// The short form, as the status had it.
    pub plan: String,
    pub commit: Option<String>,
}

/// A policy's rule that unknown values have kept from an answer, and that would have stopped the apply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenRule {
    pub when: String,
    /// What a step says that it stops.
    pub refusal: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StopReason {
    Cancelled,
    /// The approval was taken back, or the file changed, while the approval was being saved.
    Withdrawn,
    /// The mode or the deletion policy that let it go ahead unasked no longer would.
    ModeLowered,
    /// A policy has got a rule that would have kept it from starting.
    Denied,
    /// The approval mode is `Never`.
    Observing,
    /// The Environment is deleted under `Retain`.
    Retained,
    /// The Environment object that it belongs to is gone.
    Orphaned,
    /// The record is from a backup, so its steps may have been taken long ago.
    Restored,
}

impl StopReason {
    /// What the report says of each step that was left.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::Cancelled => "the apply was cancelled",
            Self::Withdrawn => "the approval was withdrawn, or the file changed, before the apply began",
            Self::ModeLowered => "the spec no longer lets this plan be applied unasked",
            Self::Denied => "a new rule of an ApplyPolicy doesn't let this plan go on",
            Self::Observing => "spec.approval became Never",
            Self::Retained => "the Environment was deleted with the policy Retain",
            Self::Orphaned => "the Environment of this apply is gone",
            Self::Restored => "the record may be from a backup, so the apply was given up",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verdict {
    Running,
    Succeeded,
    Failed,
}

/// All that is needed to finish an apply without the file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "camelCase")]
pub struct Approved {
    #[serde(serialize_with = "revealed")]
    pub steps: BTreeMap<ResourceId, Step>,
    pub graph: Graph,
    #[serde(serialize_with = "revealed")]
    pub outputs: BTreeMap<String, Expr>,
    pub service_account: String,
    /// None in formats 1 and 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
    /// The key and password of each object to be made. They are fixed with the approval, so that a record
    /// which is restored to any point of the apply still names what the apply went on to make.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty", serialize_with = "revealed")]
    pub incarnations: BTreeMap<ResourceId, Incarnation>,
    /// The real settings of the resources that others can fill in, where those were not as recorded at the
    /// approval. Null for one that was absent or unchecked.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty", serialize_with = "revealed")]
    pub drifted: BTreeMap<ResourceId, Value>,
    /// The digest of the files that each module had.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub workspaces: BTreeMap<String, String>,
    /// What `uuid()` and its kin are made from, where a step calls one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seed: Option<String>,
    /// For the steps that import from a state.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty", serialize_with = "revealed")]
    pub adopted: BTreeMap<ResourceId, Arc<Adopted>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open_rules: Vec<OpenRule>,
}

holds_secrets!(Approved);

impl Approved {
    /// The real settings of a resource when the apply began, if they are known. Earlier formats don't tell.
    pub fn settings_at_start<'a>(&'a self, id: &ResourceId, entry: &'a Entry) -> Option<&'a Value> {
        let settings = self.drifted.get(id).unwrap_or(&entry.object.settings);
        Some(settings).filter(|it| self.owner.is_some() && !it.is_null())
    }
}

/// The Environment object that an apply belongs to. Another one of the same name doesn't inherit it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    pub uid: String,
    /// The apply carries out the object's deletion policy.
    pub is_destroy: bool,
    pub authority: Authority,
}

/// What let an apply go ahead.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Authority {
    Annotation,
    /// The plan only reverts, so `SelfHeal` and `Auto` both allow it.
    SelfHeal,
    Auto,
    /// The deletion policy `Destroy`.
    Destroy,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Progress {
    Waiting,
    /// Saved before the call that deletes.
    Removing,
    /// A replacement's old object is gone.
    Removed,
    /// Saved before the call that creates or updates.
    Putting,
    /// A replacement's new object exists, and the old one is still to be deleted.
    Placed,
    /// The object is recorded, and its `ready-when` has yet to hold. Then the step goes on to this.
    Readying(Box<Progress>),
    Done(Outcome),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Succeeded,
    /// Once its unknown values were known, nothing was left to change.
    Needless,
    /// Once its unknown values were known, an update did for the replacement.
    UpdatedInstead,
    /// The old object is the new one too, so it was not deleted.
    Spared,
    Failed(String),
    Skipped(String),
}

impl Outcome {
    pub fn is_success(&self) -> bool {
        !matches!(self, Self::Failed(_) | Self::Skipped(_))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Report(pub BTreeMap<ResourceId, StepReport>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepReport {
    #[serde(rename = "type")]
    pub type_name: TypeName,
    pub action: Action,
    pub progress: Progress,
}

impl StepReport {
    pub fn outcome(&self) -> Option<&Outcome> {
        match &self.progress {
            Progress::Done(outcome) => Some(outcome),
            _ => None,
        }
    }
}

impl Report {
    pub(super) fn waiting_for(approved: &Approved) -> Self {
        let waiting = |step: &Step| StepReport {
            type_name: step.type_name().clone(),
            action: step.action(),
            progress: Progress::Waiting,
        };
        Self(approved.steps.iter().map(|(id, step)| (id.clone(), waiting(step))).collect())
    }

    pub(super) fn advance(&mut self, id: &ResourceId, progress: Progress) {
        if let Some(step) = self.0.get_mut(id) {
            step.progress = progress;
        }
    }

    pub(super) fn close(&mut self, stopped: Option<StopReason>) -> Verdict {
        let reason = stopped.map_or("the apply was given up before this step ended", StopReason::explanation);
        for step in self.0.values_mut().filter(|step| step.outcome().is_none()) {
            step.progress = Progress::Done(Outcome::Skipped(reason.to_owned()));
        }
        if self.failures().next().is_none() { Verdict::Succeeded } else { Verdict::Failed }
    }

    pub fn progress(&self, id: &ResourceId) -> Option<&Progress> {
        self.0.get(id).map(|step| &step.progress)
    }

    pub fn has_ended(&self, id: &ResourceId) -> bool {
        matches!(self.progress(id), Some(Progress::Done(_)))
    }

    /// Whether the step has saved an intent, and has changes left to make.
    pub fn is_halfway(&self, id: &ResourceId) -> bool {
        !matches!(
            self.progress(id),
            None | Some(Progress::Waiting | Progress::Readying(_) | Progress::Done(_))
        )
    }

    /// The steps that failed or were skipped.
    pub fn failures(&self) -> impl Iterator<Item = (&ResourceId, &Outcome)> {
        let outcomes = self.0.iter().filter_map(|(id, step)| Some((id, step.outcome()?)));
        outcomes.filter(|(_, outcome)| !outcome.is_success())
    }
}
