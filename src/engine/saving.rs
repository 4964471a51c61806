//! Refreshing and planning, with what the record learns from them saved at once.

use std::collections::BTreeSet;

use super::{Context, Interrupted, PlanRequest, Reality, RecordWriter, Store, plan, refresh};
use crate::config::File;
use crate::plan::PlanOutcome;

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
    let planned = plan(context, request, writer.record(), reality).await;
    // Reads that a stop has cut short would show as unchecked.
    if context.caller.stop.is_cancelled() {
        return Err(Interrupted::Stopped);
    }
    let plan = match planned {
        Ok((plan, sync_record)) => writer.save(sync_record).await.map(|()| Ok(plan))?,
        Err(errors) => Err(errors),
    };
    Ok(PlanOutcome { drift: reality.drift(context, writer.record()), plan })
}
