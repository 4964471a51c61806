//! Working out what an export to Terraform needs besides the record's entries.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::serving::Serving;
use super::{PlanRequest, Reviewed};
use crate::allowance::{self, Crowded};
use crate::engine::{Context, Reality};
use crate::expr::Resolver;
use crate::lang::Marks;
use crate::model::ResourceId;
use crate::plan::Plan;
use crate::record::{Edit, Record, TypedValues};
use crate::tfstate::Typed;
use crate::value::Path;

const MOST_BYTES: usize = 4 << 20;

type Values = BTreeMap<ResourceId, BTreeMap<String, Option<Typed>>>;

/// The edit that records them. That is due once after each apply or edit, as soon as nothing is left to do.
pub async fn typed_values(
    context: &Context,
    request: PlanRequest<'_>,
    plan: &Plan,
    record: &Record,
    reality: &Reality,
) -> Result<Option<Edit>, Crowded> {
    let is_settled =
        plan.file_is_applied && plan.changes.is_empty() && plan.held_back.is_empty() && reality.is_whole();
    let is_current = record.current_typed_values().is_some_and(|it| it.revision == plan.revision);
    let is_due = is_settled && !is_current && plan.file.calls_modules() && request.reviewed.is_none();
    let Some(apply) = record.applies.first().filter(|_| is_due && record.running().is_none()) else {
        return Ok(None);
    };
    // No plan needs them, so they have an allowance of their own, and passing it only leaves them out.
    allowance::renew();
    allowance::extend(plan.file.entries().count());
    let values =
        allowance::bounded(|| evaluate(context, request, plan, record, reality)).await?.unwrap_or_default();
    allowance::renew();
    allowance::extend(plan.file.entries().count());
    let typed = TypedValues { apply: apply.id.clone(), revision: plan.revision.clone(), values };
    Ok(Some(Edit::TypedValues(Arc::new(typed))))
}

async fn evaluate(
    context: &Context,
    request: PlanRequest<'_>,
    plan: &Plan,
    record: &Record,
    reality: &Reality,
) -> Values {
    let serving = Serving::ask(context, &plan.file, record).await;
    let file = Arc::unwrap_or_clone(request.file.with_all(plan.selected.clone()));
    let file = file.with_types(|id| serving.served(id).map(|it| &it.schema.outputs));
    // Terraform reads each object before it works out an output.
    let mut record = record.clone();
    for (id, entry) in &mut record.resources {
        if let Some(real) = reality.object(id) {
            Arc::make_mut(entry).object.outputs.clone_from(&real.outputs);
        }
    }
    let (inputs, data) = (request.inputs.clone(), plan.data.clone());
    let scope = Reviewed { file: plan.file.clone(), inputs, record, data, has_same_provisioners: true };
    let mut resolver = Resolver::default();
    let mut values = Values::new();
    let mut bytes = 0;
    for ((id, name), written) in &file.typed {
        resolver.start_over();
        let mut value = resolver.typed(&written.formula, &Path::default(), &scope);
        if let Some(is_sensitive) = written.is_sensitive {
            value = value.unmarked().marked(Marks { is_sensitive, ..Marks::NONE });
        }
        bytes += value.weight();
        values
            .entry(id.clone())
            .or_default()
            .insert(name.clone(), Typed::of(&value).filter(|_| bytes <= MOST_BYTES));
    }
    values
}
