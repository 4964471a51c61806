use std::collections::BTreeMap;

use super::{Detail, Document, Drift, Plan};
use crate::config::Diagnostic;
use crate::model::{EnvironmentId, PlanId, ResourceId};
use crate::value::Path;

/// What one refresh and the plan after it have found.
pub struct PlanOutcome {
    pub drift: Drift,
    /// The plan, or the errors that make the file invalid.
    pub plan: Result<Plan, Vec<Diagnostic>>,
    /// That is the cause of the errors, or one of them.
    pub is_past_its_allowance: bool,
    /// The recorded settings in which no drift was looked for, since they hold a reference.
    pub not_compared: BTreeMap<ResourceId, Vec<Path>>,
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

    /// A hold says to go on without the resource, so it need not be readable.
    pub fn is_incomplete_beyond_holds(&self) -> bool {
        let Ok(plan) = self.plan() else { return true };
        !plan.held_back.is_empty() || self.drift.unchecked().any(|(id, ..)| !plan.held.contains_key(id))
    }

    pub fn is_incomplete(&self) -> bool {
        self.drift.unchecked().next().is_some() || self.plan().is_ok_and(|plan| !plan.held_back.is_empty())
    }
}
