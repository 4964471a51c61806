//! From a decision to start to the saved approval.

use super::load::{Declared, Pass, Planned};
use super::{Error, Reconciler};
use crate::allowance;
use crate::approval::Decision;
use crate::engine::{self, Approval, Interrupted};
use crate::operator::environment::schedule::Requeue;
use crate::plan::{Detail, Document, Plan};
use crate::record::{Owner, Record, Unlogged};
use crate::status::truncate::{PLAN_TEXT, Truncator};
use crate::store::LoadedRecord;

/// An apply holds each value in its plan, its steps, the backend's answers, the record and the record's log.
fn memory_for(plan: &Plan) -> usize {
    const COPIES: usize = 12;
    let goals = plan.changes.values().filter_map(|change| change.step.to());
    COPIES * goals.map(|goal| goal.planned.weight()).sum::<usize>()
}

impl Reconciler {
    pub(super) async fn approve(
        &mut self,
        pass: &Pass<'_>,
        declared: &Declared<'_>,
        planned: Planned,
        record: &mut LoadedRecord,
        decision: Decision,
    ) -> Result<Requeue, Error> {
        if !self.is_confirmed(declared, &planned, record.record(), &decision).await? {
            return Ok(Requeue::Now);
        }
        let Planned { context, reality, outcome, .. } = &planned;
        match (decision, outcome.plan()) {
            (Decision::Accept(id, consent), plan) => {
                let drift =
                    Document::new(&self.id, &outcome.drift, Ok(&Plan::default()), Some(&id), Detail::Public);
                let unlogged = Unlogged {
                    plan: Truncator::default().text(&drift.diff(usize::MAX), PLAN_TEXT),
                    ..self.unlogged(declared, &planned, &consent).await
                };
                let revision = plan.map_or("", |plan| &plan.revision);
                engine::accept(
                    context,
                    record,
                    &outcome.drift,
                    reality,
                    Approval { id, consent, unlogged },
                    revision,
                )
                .await?;
                Ok(Requeue::Now)
            }
            (Decision::Start(id, authority, consent), Ok(plan)) => {
                allowance::reserve(memory_for(plan)).map_err(Interrupted::from)?;
                let controls = &declared.controls;
                let owner =
                    Owner { uid: controls.uid.clone(), is_destroy: controls.deletion.destroys(), authority };
                let seed = self.operator.sealer.seal(&id, "keys");
                let open_rules = controls.policies.open_rules(&plan.rules, consent.verified_approvers());
                let approval =
                    Approval { unlogged: self.unlogged(declared, &planned, &consent).await, id, consent };
                engine::approve(record, plan, approval, owner, open_rules, &seed).await?;
                self.run(pass, declared, Some(planned), record).await
            }
            _ => Ok(Requeue::Now),
        }
    }

    /// A refresh can take minutes, and a watch can lag. So just before an approval is saved, the Environment
    /// and its inputs are read from the API server, and must give the same plan and the same decision.
    async fn is_confirmed(
        &mut self,
        declared: &Declared<'_>,
        planned: &Planned,
        record: &Record,
        decision: &Decision,
    ) -> Result<bool, Error> {
        self.inputs.invalidate();
        tokio::try_join!(self.reporter.reload(), self.inputs.reload_policies())?;
        let Some(object) = self.reporter.current().await? else { return Ok(false) };
        let Ok(spec) = &object.spec else { return Ok(false) };
        let fresh = Declared::load(&mut self.inputs, &object, spec, record).await?;
        Ok(fresh.plans_like(declared) && planned.decide(&fresh, record) == *decision)
    }
}
