//! One refresh and the plan that follows from it.

use std::collections::BTreeSet;

use super::approval::Ids;
use super::conditions::{Stall, Standing};
use super::seal::Sealer;
use crate::api::status;
use crate::engine::{self, Context, Halt, Ledger, Reality, Store, Wish};
use crate::file::{Diagnostic, File};
use crate::plan::{Drift, Drifted, Plan, State};
use crate::record::{Outcome, Record};
use crate::value::text::count;

pub struct Survey {
    pub reality: Reality,
    pub drift: Drift,
    plan: Result<Plan, Vec<Diagnostic>>,
}

impl Survey {
    pub async fn read(
        context: &Context,
        ledger: &mut Ledger<impl Store>,
        file: &File,
    ) -> Result<Reality, Halt> {
        let forgotten = if file.errors.is_empty() { &file.handovers.forgotten } else { &BTreeSet::new() };
        let mut reality = engine::refresh(context, ledger.record(), forgotten).await;
        ledger.save(std::mem::take(&mut reality.discoveries)).await?;
        Ok(reality)
    }

    /// Changes nothing real. The record is written only where it has something to catch up on.
    pub async fn take(
        context: &Context,
        ledger: &mut Ledger<impl Store>,
        wish: Wish<'_>,
        reality: Reality,
    ) -> Result<Self, Halt> {
        let planned = engine::plan(context, wish, ledger.record(), &reality).await;
        // Reads that a stop has cut short would show as unchecked.
        if context.caller.stop.is_cancelled() {
            return Err(Halt::Stopped);
        }
        let plan = match planned {
            Ok((plan, catch_up)) => ledger.save(catch_up).await.map(|()| Ok(plan))?,
            Err(errors) => Err(errors),
        };
        Ok(Self { drift: reality.drift(context, ledger.record()), reality, plan })
    }

    /// Keeps each reason that differs from the one `reported` only in numbers, such as a request's id.
    /// An outage would otherwise turn every refresh into a write.
    pub fn keep_reasons(&mut self, reported: Option<&status::Drift>) {
        let gist = |text: &str| {
            text.split_whitespace().filter(|word| !word.contains(char::is_numeric)).collect::<String>()
        };
        for resource in reported.into_iter().flat_map(|drift| &drift.resources) {
            if let Some(Drifted { state: State::Unchecked(reason), .. }) =
                self.drift.0.get_mut(resource.id.as_str())
                && let Some(earlier) =
                    resource.reason.as_ref().filter(|earlier| gist(earlier) == gist(reason))
            {
                reason.clone_from(earlier);
            }
        }
    }

    pub fn plan(&self) -> Result<&Plan, &[Diagnostic]> {
        self.plan.as_ref().map_err(Vec::as_slice)
    }

    pub fn note(&mut self, note: String) {
        if let Ok(plan) = &mut self.plan {
            plan.notes.insert(note);
        }
    }

    pub fn is_incomplete(&self) -> bool {
        self.drift.unchecked().next().is_some() || self.plan().is_ok_and(|plan| !plan.held_back.is_empty())
    }

    /// An id is good for one Environment object, and only until the next apply of its kind begins.
    pub fn ids(&self, earlier: Ids, sealer: &Sealer, uid: &str, record: &Record) -> Ids {
        let content = |is_refresh_only: bool, digest: String| {
            let last_apply =
                record.applies.iter().find(|apply| is_refresh_only || !apply.plan.is_refresh_only());
            format!("{uid} {} {digest}", last_apply.map_or("", |apply| &apply.id))
        };
        let ids =
            earlier.with_drift(sealer, self.drift.digest(record).map(|it| content(true, it)).as_deref());
        match self.plan() {
            Ok(plan) => {
                let content = (!plan.changes.is_empty()).then(|| content(false, plan.digest()));
                ids.followed_by(sealer, content.as_deref(), self.is_incomplete())
            }
            Err(_) => Ids { is_incomplete: self.is_incomplete(), accept: ids.accept, ..Ids::default() },
        }
    }

    pub fn standing(&self) -> Standing {
        match (self.plan().is_ok_and(|plan| plan.file_is_applied), self.drift.absent().count()) {
            (false, _) => Standing::Pending,
            (true, 0) => Standing::Applied,
            (true, absent) => Standing::Missing(absent),
        }
    }

    pub fn stall(&self, record: &Record) -> Option<(Stall, String)> {
        match self.plan() {
            Ok(plan) => failed_apply(record, &plan.revision),
            Err(errors) => {
                let first: Vec<_> = errors.iter().take(5).map(ToString::to_string).collect();
                Some((
                    Stall::InvalidFile,
                    format!("joomiz.yaml has {}: {}", count(errors.len(), "error"), first.join("; ")),
                ))
            }
        }
    }
}

/// An edit of the file counts as the fix: its plan waits for approval like any other.
pub fn failed_apply(record: &Record, revision: &str) -> Option<(Stall, String)> {
    let apply = record.open_failure().filter(|apply| apply.revision == revision)?;
    let mut failures: Vec<_> = record.report.failures().collect();
    failures.sort_by_key(|(_, outcome)| !matches!(outcome, Outcome::Failed(_)));
    let cause = match failures.first() {
        Some((id, Outcome::Failed(reason) | Outcome::Skipped(reason))) => format!(" at {id}: {reason}"),
        _ => String::new(),
    };
    Some((Stall::ApplyFailed, format!("Apply {} failed{cause}", apply.id)))
}
