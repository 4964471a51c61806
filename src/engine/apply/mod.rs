//! Carrying out an approved plan, in parallel where its steps are independent.
//!
//! `begin` saves the approval. `order` turns the steps into a graph of tasks, and `step` runs each of them.
//! A change is sent only from `step/calls.rs`, and only if the `gate` admits it at that moment.

mod begin;
mod check;
mod filling;
mod gate;
mod order;
mod post_apply_read;
mod restore;
mod step;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use petgraph::Direction::Incoming;

pub use self::begin::{Approval, accept, approve};
pub use self::gate::{Clearance, Gate, Held, Hold, Recheck};
use self::order::order;
use self::post_apply_read::post_apply_read;
pub use self::restore::open_all_creates;
use self::step::Run;
use super::{Context, RecordWriter, Store, StoreError};
use crate::allowance::{self, Crowded};
use crate::expr::{Reference, Resolver, Scope, within_allowance};
use crate::model::{ResourceId, ambient};
use crate::plan::RecordScope;
use crate::provisioner::Directory;
use crate::record::{Approved, Edit, OutputNames, Record};
use crate::value::{Path, Shape, Value};

/// Why a plan or an apply ended early. An apply goes on from its record when `apply` is called again.
#[derive(Debug, thiserror::Error)]
pub enum Interrupted {
    #[error("the apply was told to stop")]
    Stopped,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Crowded(#[from] Crowded),
}

/// Runs what is left of the approved plan, as far as the `gate` lets it, and ends the apply.
///
/// `provisioners` gives them as they are at the time.
pub async fn apply(
    context: &Context,
    writer: &RecordWriter<impl Store>,
    gate: &Arc<Gate>,
    provisioners: &(dyn Fn() -> Directory + Sync),
) -> Result<(), Interrupted> {
    let Some(approved) = writer.read().await.approved.clone() else {
        return Ok(());
    };
    let filled: BTreeSet<_> = {
        let record = writer.read().await;
        record.resources.iter().filter(|(_, it)| !it.filled.is_empty()).map(|(id, _)| id.clone()).collect()
    };
    let stored = writer.read().await.weight();
    run_in_order(&Run::new(context, writer, &approved, gate, provisioners, stored), &filled).await?;
    post_apply_read(context, writer, &approved).await?;
    allowance::renew();
    let outputs = {
        let record = writer.read().await;
        // Past the allowance the outputs stay as they are, and the next plan says why.
        within_allowance(approved.outputs.values(), || outputs_after(&approved, &record))
            .await?
            .unwrap_or_default()
    };
    Ok(writer.save(outputs.into_iter().chain([Edit::EndApply(ambient::now())])).await?)
}

/// After an interruption no further task starts, but those that run are waited for.
async fn run_in_order(run: &Run<'_, impl Store>, filled: &BTreeSet<ResourceId>) -> Result<(), Interrupted> {
    let tasks = order(run.approved, filled);
    let mut waits_for: HashMap<_, _> =
        tasks.nodes().map(|task| (task, tasks.neighbors_directed(task, Incoming).count())).collect();
    let mut blockers = HashMap::new();
    let mut result = Ok(());
    let ready = tasks.nodes().filter(|task| waits_for[task] == 0);
    let mut running: FuturesUnordered<_> = ready.map(|task| run.task(task, None)).collect();
    while let Some((task, ended)) = running.next().await {
        let blocker = match ended {
            Ok(blocker) if result.is_ok() => blocker,
            Ok(_) => continue,
            Err(interrupted) => {
                result = Err(interrupted);
                continue;
            }
        };
        for next in tasks.neighbors(task) {
            if let Some(blocker) = blocker {
                blockers.entry(next).or_insert(blocker);
            }
            let waits = waits_for.entry(next).or_default();
            *waits -= 1;
            if *waits == 0 {
                running.push(run.task(next, blockers.get(&next).copied()));
            }
        }
    }
    result
}

/// Takes over each approved output that has a value by now. After a failure the others keep theirs.
fn outputs_after(approved: &Approved, record: &Record) -> Vec<Edit> {
    let mut resolver = Resolver::default();
    let ready = approved.outputs.iter().filter(|(_, expr)| {
        resolver.resolve(expr, &Shape::Text, &Path::default(), &RecordScope(record)).value.is_known()
    });
    let data = |reference: &Reference| {
        if reference.resource().is_some_and(ResourceId::is_data) {
            RecordScope(record).lookup(reference)
        } else {
            Ok(Value::Unknown)
        }
    };
    let outputs =
        record.outputs.iter().chain(ready).map(|(name, expr)| (name.clone(), expr.bind(&data))).collect();
    // The first apply publishes all outputs, which is no news.
    let noted = match &record.applies[..] {
        [apply, _, ..] => record.note_outputs(
            OutputNames::between(&record.outputs, &outputs),
            &apply.revision,
            ambient::now(),
        ),
        _ => None,
    };
    [Edit::Outputs(outputs)].into_iter().chain(noted).collect()
}
