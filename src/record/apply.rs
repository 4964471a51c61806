//! Applies in the record: what was approved, and how far it has come.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Step;
use crate::expr::Expr;
use crate::model::{Action, ApplyId, Graph, PlanId, ResourceId, TypeName};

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
#[serde(rename_all = "camelCase")]
pub struct Approved {
    pub steps: BTreeMap<ResourceId, Step>,
    pub graph: Graph,
    pub outputs: BTreeMap<String, Expr>,
    pub service_account: String,
    /// None in formats 1 and 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Owner>,
}

/// The Environment object that an apply belongs to. Another one of the same name doesn't inherit it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Owner {
    pub uid: String,
    /// The apply carries out the object's deletion policy.
    pub is_destroy: bool,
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
            action: step.action,
            progress: Progress::Waiting,
        };
        Self(approved.steps.iter().map(|(id, step)| (id.clone(), waiting(step))).collect())
    }

    pub(super) fn advance(&mut self, id: &ResourceId, progress: Progress) {
        if let Some(step) = self.0.get_mut(id) {
            step.progress = progress;
        }
    }

    pub(super) fn close(&mut self) -> Verdict {
        for step in self.0.values_mut().filter(|step| step.outcome().is_none()) {
            let reason = "the apply was given up before this step ended".to_owned();
            step.progress = Progress::Done(Outcome::Skipped(reason));
        }
        if self.failures().next().is_none() { Verdict::Succeeded } else { Verdict::Failed }
    }

    pub fn progress(&self, id: &ResourceId) -> Option<&Progress> {
        self.0.get(id).map(|step| &step.progress)
    }

    /// The steps that failed or were skipped.
    pub fn failures(&self) -> impl Iterator<Item = (&ResourceId, &Outcome)> {
        let outcomes = self.0.iter().filter_map(|(id, step)| Some((id, step.outcome()?)));
        outcomes.filter(|(_, outcome)| !outcome.is_success())
    }
}
