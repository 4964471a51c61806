use super::status::{EnvironmentStatus, SealedId};
use crate::model::PlanId;

/// The ids that can be approved.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ids {
    pub current: Option<SealedId>,
    /// While the current plan is incomplete, the last complete one.
    pub complete: Option<SealedId>,
    pub is_incomplete: bool,
    /// For taking the drift into the record.
    pub accept: Option<SealedId>,
}

impl Ids {
    pub fn in_status(status: &EnvironmentStatus) -> Self {
        let sealed = |id: &Option<String>, seal: &Option<String>| {
            id.clone().zip(seal.clone()).map(|(id, seal)| SealedId { id, seal })
        };
        let plan = status.plan.as_ref();
        Self {
            current: plan.and_then(|plan| sealed(&plan.id, &plan.seal)),
            complete: plan.and_then(|plan| plan.complete.clone()),
            is_incomplete: plan.is_some_and(|plan| plan.incomplete),
            accept: status.drift.as_ref().and_then(|drift| sealed(&drift.accept_id, &drift.accept_seal)),
        }
    }

    pub fn current_id(&self) -> Option<PlanId> {
        self.current.as_ref()?.id.parse().ok()
    }

    pub fn includes(&self, value: &str) -> bool {
        self.current.iter().chain(&self.complete).chain(&self.accept).any(|it| it.id == value)
    }
}
