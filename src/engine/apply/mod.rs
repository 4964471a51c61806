//! Carrying out an approved plan, in parallel where its steps are independent.

mod begin;
mod check;
mod order;
mod post_apply_read;
mod retry;
mod step;

use std::collections::HashMap;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use jiff::Timestamp;
use parking_lot::Mutex;
use petgraph::Direction::Incoming;
use tokio::sync::OnceCell;

pub use self::begin::{accept, approve};
use self::order::order;
use self::post_apply_read::post_apply_read;
use self::step::Run;
use super::{Context, Reality, RecordWriter, Store, StoreError};
use crate::expr::{Reference, Resolver, Scope};
use crate::model::ResourceId;
use crate::plan::RecordScope;
use crate::record::{Approved, Edit, Record};
use crate::value::{Path, Shape, Value};

/// Why an apply paused. It goes on from its record when `apply` is called again.
#[derive(Debug, thiserror::Error)]
pub enum Interrupted {
    #[error("the apply was told to stop")]
    Stopped,
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Runs what is left of the approved plan. `reality` is what the plan saw, if that is still known.
pub async fn apply(
    context: &Context,
    writer: &RecordWriter<impl Store>,
    reality: &Reality,
) -> Result<(), Interrupted> {
    let Some(approved) = writer.read().await.approved.clone() else {
        return Ok(());
    };
    let run =
        Run { context, writer, approved: &approved, places: Mutex::default(), holders: OnceCell::new() };
    let tasks = order(&approved);
    let mut waits: HashMap<_, _> =
        tasks.nodes().map(|t| (t, tasks.neighbors_directed(t, Incoming).count())).collect();
    let mut causes = HashMap::new();
    let mut interrupted = None;
    let mut running: FuturesUnordered<_> =
        tasks.nodes().filter(|t| waits[t] == 0).map(|t| run.task(t, None)).collect();
    while let Some((task, result)) = running.next().await {
        let failed = result.unwrap_or_else(|reason| {
            interrupted = Some(reason);
            None
        });
        for next in tasks.neighbors(task).filter(|_| interrupted.is_none()) {
            if let Some(failed) = failed {
                causes.entry(next).or_insert(failed);
            }
            if *waits.entry(next).and_modify(|waits| *waits -= 1).or_default() == 0 {
                running.push(run.task(next, causes.get(&next).copied()));
            }
        }
    }
    if let Some(interrupted) = interrupted {
        return Err(interrupted);
    }
    post_apply_read(context, writer, &approved, reality).await?;
    let outputs = outputs_after(&approved, &*writer.read().await);
    Ok(writer.save([outputs, Edit::EndApply(Timestamp::now())]).await?)
}

/// Takes over each approved output that has a value by now. After a failure the others keep theirs.
fn outputs_after(approved: &Approved, record: &Record) -> Edit {
    let mut resolver = Resolver::default();
    let ready = approved.outputs.iter().filter(|(_, expr)| {
        resolver.resolve(expr, &Shape::Text, &Path::default(), &RecordScope(record)).value.is_known()
    });
    let data = |reference: &Reference| match reference.resource().is_some_and(ResourceId::is_data) {
        true => RecordScope(record).lookup(reference),
        false => Ok(Value::Unknown),
    };
    Edit::Outputs(
        record.outputs.iter().chain(ready).map(|(name, expr)| (name.clone(), expr.bind(&data))).collect(),
    )
}
