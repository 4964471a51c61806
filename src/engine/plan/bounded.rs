//! Planning within the job's allowance.

use super::{PlanRequest, plan};
use crate::allowance::{self, Crowded};
use crate::config::Diagnostic;
use crate::engine::{Context, Reality};
use crate::plan::Plan;
use crate::record::{Edit, Record};

pub struct Invalid {
    pub errors: Vec<Diagnostic>,
    pub is_past_its_allowance: bool,
}

/// Like `plan`. Past the allowance, the file is invalid.
pub async fn plan_bounded(
    context: &Context,
    request: PlanRequest<'_>,
    record: &Record,
    reality: &Reality,
) -> Result<Result<(Plan, Vec<Edit>), Invalid>, Crowded> {
    let file = request.file;
    allowance::extend(file.entries().count().max(record.resources.len()));
    // A change shows each value before and after, and what could be created must stay changeable.
    allowance::extend_memory(3 * record.weight());
    let overdraft = match allowance::bounded(|| plan(context, request, record, reality)).await? {
        Ok(planned) => return Ok(planned.map_err(|errors| Invalid { errors, is_past_its_allowance: false })),
        Err(overdraft) => overdraft,
    };
    let mut errors = vec![overdraft.into()];
    errors.extend(file.errors.iter().cloned());
    errors.dedup();
    Ok(Err(Invalid { errors, is_past_its_allowance: true }))
}
