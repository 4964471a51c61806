use std::collections::BTreeMap;

use super::{Detail, Document, Drift, Filled, Observation, Plan, StateSummary};
use crate::config::Diagnostic;
use crate::model::{EnvironmentId, PlanId, ResourceId};
use crate::value::Path;
use crate::value::text::listed;

/// What one refresh and the plan after it have found.
pub struct PlanOutcome {
    pub drift: Drift,
    /// The plan, or the errors that make the file invalid.
    pub plan: Result<Plan, Vec<Diagnostic>>,
    /// That is the cause of the errors, or one of them.
    pub is_past_its_allowance: bool,
    /// The recorded settings in which no drift was looked for, since they hold a reference.
    pub not_compared: BTreeMap<ResourceId, Vec<Path>>,
    pub baseline: Vec<Filled>,
    /// Those that are observed or imported.
    pub states: Vec<StateSummary>,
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

    pub fn add(&mut self, Observation { drift, baseline, states, notes }: Observation) {
        let settings =
            baseline.iter().flat_map(|it| it.settings.iter().map(|name| format!("{}.{name}", it.id)));
        let settings: Vec<_> = settings.collect();
        if !settings.is_empty() {
            self.note(format!(
                "the state is stale where other resources fill in a setting, so that much is the baseline: {}",
                listed(&settings, 20)
            ));
        }
        notes.into_iter().for_each(|note| self.note(note));
        self.drift.0.extend(drift);
        self.baseline = baseline;
        self.states.extend(states);
    }

    /// A hold says to go on without the resource, so it need not be readable. Nor does any change depend on what is observed.
    pub fn is_incomplete_beyond_holds(&self) -> bool {
        let Ok(plan) = self.plan() else { return true };
        !plan.held_back.is_empty()
            || self.drift.unchecked().any(|(id, ..)| !plan.held.contains_key(id) && !id.is_observed())
    }

    pub fn is_incomplete(&self) -> bool {
        self.drift.unchecked().next().is_some() || self.plan().is_ok_and(|plan| !plan.held_back.is_empty())
    }
}
