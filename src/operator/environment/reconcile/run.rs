//! Running the record's apply, with a keeper at its gate and its progress in the status.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::gatekeeper::Gatekeeper;
use super::load::{Declared, Pass, Planned};
use super::{Error, Reconciler};
use crate::allowance;
use crate::approval::barrier;
use crate::engine::{self, Gate};
use crate::operator::environment::schedule::Requeue;
use crate::provisioner::Priority;
use crate::status::history;
use crate::store::LoadedRecord;

const BETWEEN_PROGRESS_REPORTS: Duration = Duration::from_secs(1);

impl Reconciler {
    /// Returns when the apply has ended or is paused. `planned` is there if it was approved just now.
    pub(super) async fn run(
        &mut self,
        pass: &Pass<'_>,
        declared: &Declared<'_>,
        planned: Option<Planned>,
        record: &mut LoadedRecord,
    ) -> Result<Requeue, Error> {
        let mut context = self.context(pass, declared, record.record()).await?;
        context.caller.priority = Priority::Approved;
        let (gate, rechecks) = Gate::new(context.caller.stop.clone());
        let gate = Arc::new(gate);
        let mut keeper = Gatekeeper::new(&gate, &self.id, &self.reporter, record.record());

        // Before the status shows the apply, since until then an approval can still be withdrawn.
        keeper.decide(&mut self.inputs).await?;
        keeper.save_stops(record).await;
        let is_as_declared =
            keeper.known.asks_the_same_as(declared.object) && keeper.policies == declared.controls.policies;
        if planned.is_none() && !is_as_declared {
            return Err(Error::Outdated);
        }
        let id = record.record().applies.first().map(|apply| &*apply.id);
        if self.reporter.status().last_apply.as_ref().map(|apply| &*apply.id) != id {
            self.log_apply(record.record()).await?;
        }
        let announced = match planned {
            Some(mut planned) => self.report(declared, &mut planned, record.record(), None).await.map(drop),
            None => self.report_without_refresh(declared, record.record()).await,
        };
        if let Err(error) = announced {
            tracing::warn!("the apply goes on, though {error}");
        }
        allowance::renew();
        if gate.is_paused() {
            let apply = record.record().applies.first();
            let is_frozen = apply.is_some_and(|apply| barrier::to_go_on(&declared.controls, apply).is_some());
            // A pause that this pass didn't know of is news to the next one.
            let is_known = declared.controls.is_suspended || is_frozen;
            return if is_known { Ok(Requeue::OnChange) } else { Err(Error::Outdated) };
        }

        let labels =
            self.inputs.namespace.peek().and_then(|it| it.metadata.labels.clone()).unwrap_or_default();
        let provisioners = || self.operator.registry.borrow().directory(&labels, &declared.spec.provisioners);
        // A report costs as much as the plan is long, so a long one is reported less often.
        let pause =
            BETWEEN_PROGRESS_REPORTS.mul_f64((record.record().report.0.len() as f64 / 1000.0).max(1.0));
        let has_ended = CancellationToken::new();
        let writer = &*record;
        let apply = async {
            let _guard = has_ended.drop_guard_ref();
            tokio::select! {
                biased;
                never = keeper.keep(&mut self.inputs, writer, rechecks, pass.latest.clone(), &self.wake, self.operator.registry.subscribe()) => match never {},
                result = engine::apply(&context, writer, &gate, &provisioners) => result,
            }
        };
        let progress = async {
            while has_ended.run_until_cancelled(tokio::time::sleep(pause)).await.is_some() {
                let last_apply = history::last_apply(&self.id, &*writer.read().await);
                if !context.caller.stop.is_cancelled() {
                    self.reporter.report_progress(last_apply).await;
                }
            }
        };
        let (result, ()) = tokio::join!(apply, progress);
        self.reporter.invalidate();
        result?;

        if let Some(apply) = record.record().applies.first() {
            self.operator.metrics.applied(apply);
        }
        // Applications should not wait for the refresh that follows. That one reports any error.
        if !declared.object.is_being_destroyed() && self.operator.leader_guard.holds().await {
            _ = self.secrets.write_outputs(record.record(), true).await;
        }
        // The Environment may be gone, so that no reconcile follows.
        self.log_ended_apply(record).await?;
        Ok(Requeue::Now)
    }
}
