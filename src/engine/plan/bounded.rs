//! Planning within the job's allowance.

use std::collections::BTreeMap;

use super::{PlanRequest, plan};
use crate::allowance::{self, Crowded, Overdraft};
use crate::config::{Diagnostic, File, Inputs, settings_path};
use crate::engine::{Context, Reality};
use crate::expr::{Reference, Resolver, Scope};
use crate::plan::Plan;
use crate::record::{Edit, Record};
use crate::value::{Shape, Value};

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
    let PlanRequest { file, inputs, .. } = request;
    allowance::extend(file.entries().count().max(record.resources.len()));
    let overdraft = match allowance::bounded(|| plan(context, request, record, reality)).await? {
        Ok(planned) => return Ok(planned.map_err(|errors| Invalid { errors, is_past_its_allowance: false })),
        Err(overdraft) => overdraft,
    };
    let mut errors = [overdraft.into()].into_iter().chain(file.errors.iter().cloned()).collect();
    if let Overdraft::Memory(_) = overdraft
        && let Ok(Some(located)) = allowance::bounded(async || excess_of_references(file, inputs)).await?
    {
        errors = located;
    }
    Ok(Err(Invalid { errors, is_past_its_allowance: true }))
}

/// The place at which the references pass their own limit, if they do. A plan keeps several copies of each
/// value, and so runs out of memory before it gets there.
fn excess_of_references(file: &File, inputs: &Inputs) -> Option<Vec<Diagnostic>> {
    let mut resolver = Resolver::default();
    let mut settings = BTreeMap::<_, Value>::new();
    for id in file.levels.iter().flatten() {
        let scope = |reference: &Reference| {
            let value = match reference {
                Reference::Setting { resource, path } => settings.get(resource).and_then(|it| it.get(path)),
                _ => inputs.lookup(reference).ok(),
            };
            Ok(value.unwrap_or(Value::Unknown))
        };
        let resolved = resolver.resolve(&file.entry(id)?.settings, &Shape::Any, &settings_path(id), &scope);
        if resolver.is_exhausted() {
            return Some(file.diagnose(resolver.problems));
        }
        settings.insert(id.clone(), resolved.value);
    }
    None
}
