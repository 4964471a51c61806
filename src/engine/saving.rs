//! Refreshing and planning, with what the record learns from them saved at once.

use std::collections::{BTreeMap, BTreeSet};

use super::plan::typed_values;
use super::{Context, Interrupted, PlanRequest, Reality, RecordWriter, Store, plan_bounded, refresh};
use crate::allowance::Crowded;
use crate::config::File;
use crate::expr::within_allowance;
use crate::model::ambient;
use crate::plan::{PlanOutcome, outputs_secret_values};
use crate::record::{Edit, OutputNames, Record};
use crate::value::text::count;

pub async fn refresh_and_save(
    context: &Context,
    writer: &mut RecordWriter<impl Store>,
    file: &File,
) -> Result<Reality, Interrupted> {
    let forgotten = if file.errors.is_empty() { &file.handovers.forgotten } else { &BTreeSet::new() };
    let mut reality = refresh(context, writer.record(), forgotten).await;
    writer.save(std::mem::take(&mut reality.discoveries)).await?;
    Ok(reality)
}

/// Changes nothing real. The record is written only where it has something to catch up on.
pub async fn plan_and_save(
    context: &Context,
    writer: &mut RecordWriter<impl Store>,
    request: PlanRequest<'_>,
    reality: &Reality,
) -> Result<PlanOutcome, Interrupted> {
    let planned = plan_bounded(context, request, writer.record(), reality).await?;
    // Reads that a stop has cut short would show as unchecked.
    if context.caller.stop.is_cancelled() {
        return Err(Interrupted::Stopped);
    }
    let is_past_its_allowance = planned.as_ref().is_err_and(|invalid| invalid.is_past_its_allowance);
    let mut plan = match planned {
        Ok((plan, edits)) => {
            // A candidate's outputs are never worked out with the secrets.
            let is_preview = request.reviewed.is_some();
            let edits = if is_preview {
                edits
            } else {
                with_output_changes(writer.record(), edits, &plan.revision).await?
            };
            writer.save(edits).await?;
            let typed = typed_values(context, request, &plan, writer.record(), reality).await?;
            writer.save(typed).await?;
            Ok(plan)
        }
        Err(invalid) => Err(invalid.errors),
    };
    let record = writer.record();
    let uncompared = record.resources.iter().map(|(id, entry)| (id, context.uncompared(&entry.intended)));
    let not_compared: BTreeMap<_, _> = uncompared
        .filter(|(_, paths)| !paths.is_empty())
        .map(|(id, paths)| (id.clone(), paths.to_vec()))
        .collect();
    let settings: usize = not_compared.values().map(Vec::len).sum();
    if let (Ok(plan), 1..) = (&mut plan, settings) {
        plan.notes.insert(format!(
            "drift is not looked for in {} with a reference; spec.compareReferences: true changes that",
            count(settings, "setting")
        ));
    }
    let states = plan.as_mut().map(|plan| std::mem::take(&mut plan.states)).unwrap_or_default();
    let drift = reality.drift(context, record);
    Ok(PlanOutcome { drift, plan, is_past_its_allowance, not_compared, baseline: Vec::new(), states })
}

/// The edits, and a note of what they change in the outputs Secret.
async fn with_output_changes(
    record: &Record,
    mut edits: Vec<Edit>,
    revision: &str,
) -> Result<Vec<Edit>, Crowded> {
    if record.has_begun() && !edits.is_empty() {
        let mut next = record.clone();
        for edit in &edits {
            next.edit(edit.clone());
        }
        let compare = || OutputNames::between(&outputs_secret_values(record), &outputs_secret_values(&next));
        let exprs = record.outputs.values().chain(next.outputs.values());
        let names = within_allowance(exprs, compare).await?.unwrap_or_default();
        edits.extend(record.note_outputs(names, revision, ambient::now()));
    }
    Ok(edits)
}
