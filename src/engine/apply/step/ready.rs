//! Waiting for a changed object to be ready, before anything that depends on it starts.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::intend::{evaluate, judge};
use super::{StepRun, Trouble};
use crate::engine::apply::check::outdated;
use crate::engine::apply::gate::Exemption;
use crate::engine::refresh::read_through;
use crate::engine::{Interrupted, Store, StoreError};
use crate::expr::{Expr, Resolver};
use crate::model::{Binding, Object};
use crate::plan::{RecordScope, check_ready};
use crate::provisioner::{Error, Served};
use crate::record::{Edit, Entry, Goal, Outcome, Progress};

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

impl<S: Store> StepRun<'_, S> {
    /// Saves what a create, an update or an import has made. With `ready-when` or a postcondition, the step is not done yet.
    pub(super) async fn save_result(
        &self,
        edits: impl IntoIterator<Item = Edit>,
        next: Progress,
    ) -> Result<(), StoreError> {
        let waits =
            self.step.to().is_some_and(|to| to.ready_when.is_some() || !to.conditions.after.is_empty());
        let edits = edits.into_iter().map(|edit| match edit {
            Edit::Put(id, mut entry) if id == *self.id => {
                Arc::make_mut(&mut entry).is_unready = waits;
                Edit::Put(id, entry)
            }
            other => other,
        });
        self.save(edits, if waits { Progress::Readying(Box::new(next)) } else { next }).await
    }

    /// Returns whether what waits for this step may go ahead.
    pub(super) async fn once_ready(self) -> Result<bool, Interrupted> {
        let (Some(to), Progress::Readying(next)) = (self.step.to(), self.progress().await) else {
            return Ok(true);
        };
        // Nothing is halfway any more, so any stop ends the wait.
        let waiting = Self { exemption: Exemption::None, ..self };
        let result = match &to.ready_when {
            Some(condition) => waiting.wait(&to.binding, condition, *next).await,
            None => self.judge_result(to, *next).await,
        };
        match result {
            Ok(()) => Ok(true),
            Err(Trouble::Store(error)) => Err(error.into()),
            Err(Trouble::Failed(Error::Stopped)) => match self.run.gate.refusal(self.id, Exemption::None) {
                Some(reason) => {
                    self.give_up(Outcome::Skipped, format!("{reason}; it is changed, but was not ready yet"))
                        .await
                }
                None => Err(Interrupted::Stopped),
            },
            Err(Trouble::Failed(error)) => self.give_up(Outcome::Failed, self.explain(&error).await).await,
            Err(Trouble::Blocked(reason)) => self.give_up(Outcome::Skipped, reason).await,
        }
    }

    async fn judge_result(&self, to: &Goal, next: Progress) -> Result<(), Trouble> {
        let entry = self.entry().await.ok_or_else(|| outdated("the record has changed"))?;
        judge(&to.conditions.after, &RecordScope(&*self.run.writer.read().await)).await?;
        let ready = Entry { is_unready: false, ..(*entry).clone() };
        Ok(self.save([Edit::Put(self.id.clone(), Arc::new(ready))], next).await?)
    }

    async fn wait(&self, binding: &Binding, condition: &Expr, next: Progress) -> Result<(), Trouble> {
        let context = self.run.context;
        let entry = &*self.entry().await.ok_or_else(|| outdated("the record has changed"))?;
        let limit = self.serve(binding).await?.budget.limits.apply_timeout;
        let deadline = Instant::now() + limit;
        let read = |served: Served| async move { read_through(context, &served, self.id, entry).await };
        let mut pause = SHORTEST_PAUSE;
        loop {
            let why = match self.read(binding, read).await?.object() {
                None => "the object is absent".to_owned(),
                Some(real) => match is_ready(condition, real).await? {
                    Err(why) => why,
                    Ok(()) => {
                        // Dependents get what has only now appeared, such as an address.
                        let object = Object { outputs: real.outputs.clone(), ..entry.object.clone() };
                        let ready = Entry { object, is_unready: false, ..entry.clone() };
                        return Ok(self.save([Edit::Put(self.id.clone(), Arc::new(ready))], next).await?);
                    }
                },
            };
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Err(Error::Permanent(format!("it is changed, but after {limit:?} {why}")).into());
            }
            self.unless_refused(context.caller.pause(pause.min(left))).await?;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}

/// The inner error says why it isn't.
async fn is_ready(condition: &Expr, object: &Object) -> Result<Result<(), String>, Error> {
    let check = |resolver: &mut Resolver| check_ready(condition, object, resolver);
    evaluate(&[condition], |trial| _ = check(trial), || check(&mut Resolver::default())).await
}
