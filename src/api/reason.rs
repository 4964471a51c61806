use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Of an event. The last eight are also those of the condition Stalled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Reason {
    Planned,
    PlanDenied,
    ApprovalAccepted,
    ApprovalWaiting,
    ApprovalRejected,
    ApplyStarted,
    ApplyPaused,
    ApplySucceeded,
    ApplyStopped,
    DriftDetected,
    DriftResolved,
    StateChanged,
    Unchecked,
    RefreshOverdue,
    NeedsApproval,
    BackingOff,
    CheckFailed,
    CheckPassed,
    OutputsChanged,
    InvalidFile,
    InvalidSpec,
    ApplyFailed,
    OutputsNotWritten,
    DeletionBlocked,
    RecordUnreadable,
    RecordNeedsAdoption,
    RecordNotSaved,
}

impl Reason {
    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }

    pub fn is_a_warning(self) -> bool {
        use Reason::*;
        !matches!(
            self,
            Planned
                | ApprovalAccepted
                | ApprovalWaiting
                | ApplyStarted
                | ApplySucceeded
                | DriftResolved
                | NeedsApproval
                | CheckPassed
                | OutputsChanged
        )
    }

    /// Whether it tells of an apply's start or end.
    pub fn is_of_an_apply(self) -> bool {
        matches!(self, Self::ApplyStarted | Self::ApplySucceeded | Self::ApplyStopped | Self::ApplyFailed)
    }
}
