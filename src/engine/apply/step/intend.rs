//! Working out a step's settings, within the file's allowance.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::StepRun;
use crate::allowance;
use crate::config::part_of;
use crate::engine::Store;
use crate::engine::apply::gate::Exemption;
use crate::expr::{Condition, Expr, Reference, Resolver, Scope, within_allowance};
use crate::lang::{Occasion, Purity};
use crate::model::ResourceId;
use crate::plan::RecordScope;
use crate::provisioner::{Error, Opened, Served};
use crate::record::{Goal, Intent, Progress, Record};
use crate::value::{Path, Shape, Value};

/// Cheap formulas need no allowance, so they go on however much others have taken. `work` may run more than once.
pub async fn evaluate<T>(
    exprs: &[&Expr],
    trial: impl Fn(&mut Resolver),
    work: impl Fn() -> T,
) -> Result<T, Error> {
    let mut resolver = Resolver::for_a_trial();
    if exprs.iter().any(|expr| !expr.formulas().is_empty()) {
        trial(&mut resolver);
    }
    if !resolver.is_exhausted() {
        return Ok(work());
    }
    allowance::leave_shared_threads().await;
    allowance::extend(1);
    // Without the memory for it, the apply pauses, and the next reconcile waits for its turn.
    let result = within_allowance(exprs.iter().copied(), work).await.map_err(|_| Error::Stopped)?;
    result.map_err(|overdraft| Error::Permanent(overdraft.to_string()))
}

/// Fails if one of a module's conditions does.
pub async fn judge(conditions: &[Condition], scope: &impl Scope) -> Result<(), Error> {
    if conditions.is_empty() {
        return Ok(());
    }
    let exprs: Vec<_> = conditions.iter().flat_map(Condition::exprs).collect();
    let check = |resolver: &mut Resolver| {
        resolver.evaluator.purity = Purity::Impure;
        conditions.iter().try_for_each(|it| it.check(resolver, scope).map(drop))
    };
    evaluate(&exprs, |trial| _ = check(trial), || check(&mut Resolver::default()))
        .await?
        .map_err(Error::Permanent)
}

impl<S: Store> StepRun<'_, S> {
    /// The step's settings, with the values that earlier steps have made known.
    pub(super) async fn intend(
        &self,
        to: &Goal,
        served: &Served,
        open: &BTreeMap<ResourceId, Arc<Opened>>,
    ) -> Result<Intent, Error> {
        // A replacement whose old object is gone must not fail for what other steps have taken.
        let is_alone = self.exemption == Exemption::Completion;
        if is_alone {
            allowance::renew();
        }
        let record = self.run.writer.read().await;
        let scope = Finished(&record, open);
        judge(&to.conditions.before, &scope).await?;
        let exprs: Vec<_> = to.triggers.iter().chain([&to.config]).collect();
        let trial = |resolver: &mut Resolver| {
            for expr in &exprs {
                resolver.resolve(expr, &Shape::Any, &Path::default(), &scope);
            }
        };
        let resolve = || {
            let mut shared = self.run.resolver.lock();
            let resolver = if is_alone { &mut Resolver::default() } else { &mut *shared };
            resolver.start_over();
            resolver.evaluator.occasion = record.running().and_then(|(apply, approved)| {
                Some(Occasion { began: apply.started, seed: approved.seed.clone()? })
            });
            resolver.evaluator.purity = Purity::Impure;
            let mut resolve = |expr: &Expr, shape| resolver.resolve(expr, shape, &Path::default(), &scope);
            let resolved = resolve(&to.config, &served.schema.settings);
            let triggers =
                to.triggers.as_ref().map(|expr| resolve(expr, &Shape::Any).value).unwrap_or_default();
            if !resolver.problems.is_empty() {
                return Err(Error::Rejected(std::mem::take(&mut resolver.problems)));
            }
            if resolver.is_exhausted() && !resolved.value.is_known() {
                return Err(Error::Permanent(
                    "the references and expressions of earlier steps have used up the file's limit".into(),
                ));
            }
            Ok((resolved, triggers))
        };
        let (resolved, triggers) = evaluate(&exprs, trial, resolve).await??;
        Ok(Intent {
            triggers,
            ..Intent::new(&served.binding, resolved, to.traits.clone()).for_schema(&served.schema)
        })
    }

    /// All that the step may have given its backend and that no message is to quote. It is an error if that can't be told.
    pub(super) async fn hidden_values(&self, to: &Goal) -> Result<Vec<Value>, Error> {
        let record = self.run.writer.read().await;
        let resolve = |resolver: &mut Resolver| {
            resolver.resolve(&to.config, &Shape::Any, &Path::default(), &RecordScope(&record))
        };
        let given =
            evaluate(&[&to.config], |trial| _ = resolve(trial), || resolve(&mut Resolver::default())).await?;
        Ok(given
            .secrets
            .into_iter()
            .chain([given.value, to.planned.clone(), to.traits.carried_as_secrets()])
            .collect())
    }
}

/// Resolves references to the resources whose steps are done, and to what is open. The others are still unknown.
pub struct Finished<'a>(pub &'a Record, pub &'a BTreeMap<ResourceId, Arc<Opened>>);

impl Scope for Finished<'_> {
    fn lookup(&self, reference: &Reference) -> Result<Value, String> {
        if let Reference::Output { resource, path } = reference
            && let Some(opened) = self.1.get(resource)
        {
            return part_of(&opened.outputs, path, reference);
        }
        match reference.resource().and_then(|id| self.0.report.progress(id)) {
            None | Some(Progress::Placed | Progress::Done(_)) => RecordScope(self.0).lookup(reference),
            Some(_) => Ok(Value::Unknown),
        }
    }
}
