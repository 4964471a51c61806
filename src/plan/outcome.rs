use super::{Detail, Document, Drift, Plan};
use crate::config::Diagnostic;
use crate::model::{EnvironmentId, PlanId};

/// What one refresh and the plan after it have found.
pub struct PlanOutcome {
    pub drift: Drift,
    /// The plan, or the errors that make the file invalid.
    pub plan: Result<Plan, Vec<Diagnostic>>,
}

impl PlanOutcome {
    pub fn plan(&self) -> Result<&Plan, &[Diagnostic]> {
        self.plan.as_ref().map_err(Vec::as_slice)
    }

    pub fn document(&self, environment: &EnvironmentId, id: Option<&PlanId>, detail: Detail) -> Document {
        Document::new(environment, &self.drift, self.plan(), id, detail)
    }

    pub fn note(&mut self, note: String) {
        if let Ok(plan) = &mut self.plan {
            plan.notes.insert(note);
        }
    }

    pub fn is_incomplete(&self) -> bool {
        self.drift.unchecked().next().is_some() || self.plan().is_ok_and(|plan| !plan.held_back.is_empty())
    }
}
