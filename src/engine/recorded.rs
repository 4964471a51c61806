//! Refreshing and planning, with what the record learns from them saved at once.

use std::collections::BTreeSet;

use super::{Context, Halt, Ledger, Reality, Store, Wish, plan, refresh};
use crate::config::File;
use crate::plan::PlanOutcome;

pub async fn refresh_and_save(
    context: &Context,
    ledger: &mut Ledger<impl Store>,
    file: &File,
) -> Result<Reality, Halt> {
    let forgotten = if file.errors.is_empty() { &file.handovers.forgotten } else { &BTreeSet::new() };
    let mut reality = refresh(context, ledger.record(), forgotten).await;
    ledger.save(std::mem::take(&mut reality.discoveries)).await?;
    Ok(reality)
}

/// Changes nothing real. The record is written only where it has something to catch up on.
pub async fn plan_and_save(
    context: &Context,
    ledger: &mut Ledger<impl Store>,
    wish: Wish<'_>,
    reality: &Reality,
) -> Result<PlanOutcome, Halt> {
    let planned = plan(context, wish, ledger.record(), reality).await;
    // Reads that a stop has cut short would show as unchecked.
    if context.caller.stop.is_cancelled() {
        return Err(Halt::Stopped);
    }
    let plan = match planned {
        Ok((plan, catch_up)) => ledger.save(catch_up).await.map(|()| Ok(plan))?,
        Err(errors) => Err(errors),
    };
    Ok(PlanOutcome { drift: reality.drift(context, ledger.record()), plan })
}
