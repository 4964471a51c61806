//! From a plan to its ids and its words, within the job's allowance.

use crate::allowance::{self, Crowded};
use crate::api::Ids;
use crate::api::details::{Details, PlanStatus};
use crate::model::EnvironmentId;
use crate::plan::PlanOutcome;
use crate::status::history::FirstSeen;
use crate::status::plan::PlanFacts;

/// More would not be read by anybody.
const MOST_ERRORS: usize = 200;

#[derive(Default)]
pub struct Rendered {
    pub status: PlanStatus,
    /// What the status cuts or hides.
    pub details: Option<Details>,
}

impl Rendered {
    /// For a plan whose apply has begun.
    pub fn retire_ids(&mut self) {
        let in_full = self.details.iter_mut().flat_map(|it| it.uncut.iter_mut().chain(&mut it.real));
        for PlanStatus { drift, plan, .. } in in_full.chain([&mut self.status]) {
            plan.retire_id();
            drift.retire_id();
        }
    }
}

/// A plan that is too large to be shown can't be approved, so it makes `outcome` invalid. Its drift stays.
pub async fn render(
    environment: &EnvironmentId,
    outcome: &mut PlanOutcome,
    first_seen: &FirstSeen,
    assign_ids: impl Fn(&PlanOutcome) -> Ids,
) -> Result<(Ids, Rendered), Crowded> {
    let render = |outcome: &PlanOutcome| {
        let ids = assign_ids(outcome);
        let (status, details) = PlanFacts { environment, outcome, ids: &ids, first_seen }.plan_status();
        (ids, Rendered { status, details })
    };
    let overdraft = match allowance::bounded(async || render(outcome)).await? {
        Ok(rendered) => return Ok(rendered),
        Err(overdraft) => overdraft,
    };
    outcome.is_past_its_allowance = true;
    match &mut outcome.plan {
        Ok(_) => outcome.plan = Err(vec![overdraft.into()]),
        Err(errors) => errors.truncate(MOST_ERRORS),
    }
    Ok(render(outcome))
}
