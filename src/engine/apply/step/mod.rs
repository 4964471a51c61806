//! One approved step: plan it again, check that it is still the same, save the intent, make the
//! call, save the result.

mod put;
mod remove;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};

use super::check::outdated;
use super::order::Task;
use super::retry::retry;
use crate::engine::import::Holders;
use crate::engine::propose::Subject;
use crate::engine::refresh::reading;
use crate::engine::{Context, Interrupted, RecordWriter, Store, StoreError, recorded};
use crate::expr::{Expr, Reference, Resolver, Scope};
use crate::model::{Action, Binding, Object, ResourceId};
use crate::plan::RecordScope;
use crate::provisioner::{Error, Failure, Purpose, Served};
use crate::record::{Approved, Edit, Entry, Existing, Goal, Intent, Outcome, Progress, Record, Step};
use crate::value::{Path, Redactor, Shape, Value};

pub struct Run<'a, S> {
    pub context: &'a Context,
    pub writer: &'a RecordWriter<S>,
    pub approved: &'a Approved,
    /// Asked after the approval was saved, so that of two applies that import one object, one sees the other.
    pub holders: OnceCell<Holders>,
    pub places: Mutex<HashMap<String, Arc<Semaphore>>>,
}

impl<'a, S: Store> Run<'a, S> {
    /// Also gives the resource whose failure holds up all that comes after this task.
    pub async fn task(
        &self,
        task: Task<'a>,
        failed: Option<&'a ResourceId>,
    ) -> (Task<'a>, Result<Option<&'a ResourceId>, Interrupted>) {
        let id = task.id();
        let Some(step) = self.approved.steps.get(id).filter(|it| !it.action.changes_only_the_record()) else {
            return (task, Ok(failed));
        };
        let succeeded = StepRun { run: self, id, step }.perform(task, failed).await;
        (task, succeeded.map(|succeeded| (!succeeded).then_some(failed.unwrap_or(id))))
    }

    /// Keeps steps from saving an intent long before their Provisioner has room for the call.
    pub fn places(&self, served: &Served) -> Arc<Semaphore> {
        let mut places = self.places.lock();
        let new = || Arc::new(Semaphore::new(served.budget.limits.concurrency));
        places.entry(served.binding.provisioner.clone()).or_insert_with(new).clone()
    }
}

enum Trouble {
    Failed(Error),
    Store(StoreError),
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure.error)
    }
}

impl From<StoreError> for Trouble {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

pub struct StepRun<'a, S> {
    pub run: &'a Run<'a, S>,
    pub id: &'a ResourceId,
    pub step: &'a Step,
}

impl<S: Store> StepRun<'_, S> {
    /// Returns whether what waits for this task may go ahead.
    pub async fn perform(&self, task: Task<'_>, failed: Option<&ResourceId>) -> Result<bool, Interrupted> {
        let progress = self.progress().await;
        let result = match (task, &progress, failed) {
            (_, Progress::Done(outcome), _) => return Ok(outcome.is_success()),
            (Task::Remove(_), Progress::Removed | Progress::Putting, _) => return Ok(true),
            (Task::Put(_), Progress::Placed, _) => return Ok(true),
            (.., Some(other)) => {
                return self.give_up(Outcome::Skipped, format!("it waits for {other}, which failed")).await;
            }
            (Task::Remove(_), ..) => self.remove().await,
            (Task::Put(_), ..) => self.put().await,
        };
        match result {
            Ok(()) => Ok(true),
            Err(Trouble::Store(error)) => Err(error.into()),
            Err(Trouble::Failed(Error::Stopped)) => Err(Interrupted::Stopped),
            Err(Trouble::Failed(error)) => self.give_up(Outcome::Failed, self.explain(&error).await).await,
        }
    }

    async fn give_up(&self, outcome: fn(String) -> Outcome, mut reason: String) -> Result<bool, Interrupted> {
        let old = self.step.from.as_ref().map(|from| &from.key);
        if self.step.action == Action::Replace && self.entry().await.as_ref().map(|entry| &entry.key) != old {
            reason += match self.step.creates_first {
                true => " (the new object exists, and the old one is still to be deleted)",
                false => " (the old object is deleted)",
            };
        }
        self.save([], Progress::Done(outcome(reason))).await?;
        Ok(false)
    }

    /// Reads the object again, since an apply can take long. It is returned if it is the one that was approved. None if it is absent.
    async fn real(&self, served: &Served, from: &Existing, entry: &Entry) -> Result<Option<Object>, Trouble> {
        let context = self.run.context;
        let read = || async {
            let found =
                served.backend.read(served.call(&context.caller), &[recorded(self.id, entry)]).await.pop();
            found.unwrap_or_else(|| Err(Error::transient("the backend gave no answer")))
        };
        let real = reading(context, entry, retry(context, read).await?).object().cloned();
        match &real {
            _ if entry.key != from.key => Err(outdated("the record has changed").into()),
            Some(_) if from.settings.is_none() => Err(outdated("the absent object has come back").into()),
            Some(real) if real.external_id != from.external_id => {
                Err(outdated("another object has taken its place").into())
            }
            _ => Ok(real),
        }
    }

    async fn serve(&self, binding: &Binding) -> Result<Served, Trouble> {
        let context = self.run.context;
        let serve = || {
            context.directory.served_by(
                &context.caller,
                &binding.provisioner,
                &binding.type_name,
                Purpose::of(self.id),
            )
        };
        let served = retry(context, serve).await?;
        if served.binding == *binding {
            Ok(served)
        } else {
            Err(outdated("the Provisioner's target has changed").into())
        }
    }

    async fn intend(&self, to: &Goal, served: &Served) -> Result<Intent, Error> {
        let mut resolver = Resolver::default();
        let record = self.run.writer.read().await;
        let mut resolve =
            |expr: &Expr, shape| resolver.resolve(expr, shape, &Path::default(), &Finished(&record));
        let resolved = resolve(&to.config, &served.schema.settings);
        let triggers = to.triggers.as_ref().map(|expr| resolve(expr, &Shape::Any).value).unwrap_or_default();
        match resolver.problems.is_empty() {
            true => Ok(Intent { triggers, ..Intent::new(&served.binding, resolved, to.traits.clone()) }),
            false => Err(Error::Rejected(resolver.problems)),
        }
    }

    fn subject<'s>(&'s self, served: &'s Served, intended: &'s Intent) -> Subject<'s> {
        Subject { context: self.run.context, id: self.id, served, intended }
    }

    /// The step may have been given secrets that the Environment had not seen when the apply began.
    async fn explain(&self, error: &Error) -> String {
        let record = self.run.writer.read().await;
        let mut resolver = Resolver::default();
        let resolve = |to: &Goal| {
            resolver.resolve(&to.config, &Default::default(), &Path::default(), &RecordScope(&record))
        };
        let given = self.step.to.as_ref().map(resolve);
        let given = given.iter().flat_map(|it| it.secrets.iter().chain([&it.value]));
        let password = record.creating.get(self.id).map(|it| &it.incarnation.password);
        error.explain(&[
            &self.run.context.secrets,
            &Redactor::of(given.chain(password).chain(self.step.to.as_ref().map(|to| &to.planned))),
        ])
    }

    async fn entry(&self) -> Option<Arc<Entry>> {
        self.run.writer.read().await.resources.get(self.id).cloned()
    }

    async fn progress(&self) -> Progress {
        self.run.writer.read().await.report.progress(self.id).cloned().unwrap_or(Progress::Waiting)
    }

    async fn save(
        &self,
        edits: impl IntoIterator<Item = Edit>,
        progress: Progress,
    ) -> Result<(), StoreError> {
        self.run.writer.save(edits.into_iter().chain([Edit::Progress(self.id.clone(), progress)])).await
    }
}

/// Resolves references to the resources whose steps are done. The others are still unknown.
struct Finished<'a>(&'a Record);

impl Scope for Finished<'_> {
    fn lookup(&self, reference: &Reference) -> Result<Value, String> {
        match reference.resource().and_then(|id| self.0.report.progress(id)) {
            None | Some(Progress::Placed | Progress::Done(_)) => RecordScope(self.0).lookup(reference),
            Some(_) => Ok(Value::Unknown),
        }
    }
}
