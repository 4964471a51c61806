//! One approved step: read its object, plan it again, check that it is still the same, save the intent,
//! make the call, and save the result.

mod calls;
mod create;
mod ephemerals;
mod import;
mod intend;
mod put;
mod ready;
mod remove;
mod rules;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

use self::calls::GivenUp;
use super::check::outdated;
use super::gate::{Exemption, Gate};
use super::order::{Prerequisites, Task, prerequisites};
use crate::engine::dependencies::recorded_dependencies;
use crate::engine::import::Holders;
use crate::engine::propose::Subject;
use crate::engine::refresh::read_through;
use crate::engine::{Context, Interrupted, RecordWriter, Store, StoreError};
use crate::expr::Resolver;
use crate::model::{Object, ResourceId};
use crate::provisioner::{Dependency, Directory, Error, Served};
use crate::record::{Approved, Edit, Entry, Existing, Intent, Outcome, Progress, Step};
use crate::value::{Redactor, Value};

/// A backend may answer a small create with a large object. Past this, an apply adds nothing to the record.
const LARGEST_RECORD_MIB: usize = 96;

/// What the steps of one apply share.
pub struct Run<'a, S> {
    context: &'a Context,
    writer: &'a RecordWriter<S>,
    pub approved: &'a Approved,
    gate: &'a Arc<Gate>,
    provisioners: &'a (dyn Fn() -> Directory + Sync),
    /// Asked after the approval was saved, so that of two applies that import one object, one sees the other.
    holders: OnceCell<Holders>,
    prerequisites: OnceLock<Prerequisites>,
    places: Mutex<HashMap<String, Arc<Semaphore>>>,
    /// One for all steps, since values that the plan didn't know yet count towards the file's limit too.
    resolver: Mutex<Resolver>,
    /// The record's weight at the start, and that of all that steps have added.
    stored: AtomicUsize,
    /// Every credential that a Provisioner has had during the apply. An error may quote any of them.
    credentials: Mutex<Vec<Value>>,
    ephemerals: tokio::sync::Mutex<ephemerals::Open>,
    rulebook: Mutex<Option<rules::Rulebook>>,
}

impl<'a, S: Store> Run<'a, S> {
    pub fn new(
        context: &'a Context,
        writer: &'a RecordWriter<S>,
        approved: &'a Approved,
        gate: &'a Arc<Gate>,
        provisioners: &'a (dyn Fn() -> Directory + Sync),
        stored: usize,
    ) -> Self {
        Self {
            context,
            writer,
            approved,
            gate,
            provisioners,
            holders: OnceCell::new(),
            prerequisites: OnceLock::new(),
            places: Mutex::default(),
            resolver: Mutex::default(),
            stored: stored.into(),
            credentials: Mutex::default(),
            ephemerals: Default::default(),
            rulebook: Mutex::default(),
        }
    }

    /// A blocker is the resource whose step failed or was skipped, and so holds up all that waits for it.
    pub async fn task(
        &self,
        task: Task<'a>,
        blocker: Option<&'a ResourceId>,
    ) -> (Task<'a>, Result<Option<&'a ResourceId>, Interrupted>) {
        let id = task.id();
        let Some(step) = self.approved.steps.get(id).filter(|it| !it.action().changes_only_the_record())
        else {
            return (task, Ok(blocker));
        };
        let may_have_sent = &AtomicBool::new(false);
        let has_succeeded = StepRun { run: self, id, step, exemption: Exemption::None, may_have_sent }
            .perform(task, blocker)
            .await;
        (task, has_succeeded.map(|yes| if yes { blocker } else { Some(blocker.unwrap_or(id)) }))
    }

    fn provisioners(&self) -> Directory {
        let directory = (self.provisioners)();
        let mut seen = self.credentials.lock();
        for credential in directory.credentials() {
            if !seen.contains(credential) {
                seen.push(credential.clone());
            }
        }
        directory
    }

    /// Keeps steps from saving an intent long before their Provisioner has room for the call.
    async fn place(&self, served: &Served) -> Option<OwnedSemaphorePermit> {
        let new = || Arc::new(Semaphore::new(served.budget.limits.concurrency));
        let places = self.places.lock().entry(served.binding.provisioner.clone()).or_insert_with(new).clone();
        places.acquire_owned().await.ok()
    }
}

enum Trouble {
    /// A step that this one waits for has failed or was skipped.
    Blocked(String),
    Failed(Error),
    Store(StoreError),
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<GivenUp> for Trouble {
    fn from(given_up: GivenUp) -> Self {
        Self::Failed(given_up.error)
    }
}

impl From<StoreError> for Trouble {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

struct StepRun<'a, S> {
    run: &'a Run<'a, S>,
    id: &'a ResourceId,
    step: &'a Step,
    exemption: Exemption,
    /// Whether a change of this task has left, before a crash or since.
    may_have_sent: &'a AtomicBool,
}

impl<S: Store> StepRun<'_, S> {
    /// Returns whether what waits for this task may go ahead.
    async fn perform(mut self, task: Task<'_>, blocker: Option<&ResourceId>) -> Result<bool, Interrupted> {
        let gate = self.run.gate;
        match (task, self.progress().await) {
            (_, Progress::Done(outcome)) => return Ok(outcome.is_success()),
            (Task::Remove(_), Progress::Removed | Progress::Putting | Progress::Readying(_)) => {
                return Ok(true);
            }
            (Task::Put(_), Progress::Readying(_)) => return self.once_ready().await,
            (Task::Put(_), Progress::Placed) => return Ok(true),
            (_, Progress::Removing | Progress::Putting) => self.may_have_sent.store(true, Ordering::Relaxed),
            _ => {}
        }
        if self.step.deletes_first() && self.entry().await.is_none() {
            self.exemption = Exemption::Completion;
        }
        let mut result = self.attempt(task, blocker).await;
        if matches!(result, Err(Trouble::Blocked(_) | Trouble::Failed(Error::Stopped))) {
            if self.has_unanswered_delete().await {
                result = StepRun { exemption: Exemption::Completion, ..self }.remove().await;
            } else if self.is_needed_by_a_replacement().await {
                self.exemption = Exemption::Prerequisite;
                result = self.attempt(task, blocker).await;
            }
        }
        match result {
            Ok(()) => self.once_ready().await,
            Err(Trouble::Store(error)) => Err(error.into()),
            Err(Trouble::Blocked(reason)) => self.give_up(Outcome::Skipped, reason).await,
            Err(Trouble::Failed(Error::Stopped)) => match gate.refusal(self.id, self.exemption) {
                Some(reason) if !self.is_paused_halfway().await => {
                    let is_sent = self.may_have_sent.load(Ordering::Relaxed);
                    let doubt =
                        if is_sent { ", but its request may have been sent and may take effect" } else { "" };
                    self.give_up(Outcome::Skipped, format!("{reason}{doubt}")).await
                }
                _ => Err(Interrupted::Stopped),
            },
            Err(Trouble::Failed(error)) => self.give_up(Outcome::Failed, self.explain(&error).await).await,
        }
    }

    async fn attempt(&self, task: Task<'_>, blocker: Option<&ResourceId>) -> Result<(), Trouble> {
        if self.run.gate.refusal(self.id, self.exemption).is_some() {
            return Err(Error::Stopped.into());
        }
        if let Some(blocker) = blocker {
            let was_skipped = matches!(
                self.run.writer.read().await.report.progress(blocker),
                Some(Progress::Done(Outcome::Skipped(_)))
            );
            // A person's stop of another step must not leave a replacement without any object.
            let is_stopped = was_skipped || self.run.gate.stop_reason().is_some();
            if !is_stopped || self.exemption == Exemption::None {
                let fate = if was_skipped { "was skipped" } else { "failed" };
                return Err(Trouble::Blocked(format!("it waits for {blocker}, which {fate}")));
            }
        }
        match task {
            Task::Remove(_) => self.remove().await,
            Task::Put(_) => self.put().await,
        }
    }

    /// Whether this is a refused replacement whose delete was sent, so that its old object may be gone.
    async fn has_unanswered_delete(&self) -> bool {
        let gate = self.run.gate;
        self.step.deletes_first()
            && gate.refusal(self.id, Exemption::None).is_some()
            && gate.refusal(self.id, Exemption::Completion).is_none()
            && self.progress().await == Progress::Removing
    }

    /// The operator is stopping before it could tell whether such a replacement has to be completed.
    async fn is_paused_halfway(&self) -> bool {
        self.run.context.caller.stop.is_cancelled() && self.has_unanswered_delete().await
    }

    async fn is_needed_by_a_replacement(&self) -> bool {
        let prerequisites = self.run.prerequisites.get_or_init(|| prerequisites(self.run.approved));
        let Some(replacements) = prerequisites.get(self.id) else { return false };
        let record = self.run.writer.read().await;
        replacements.iter().any(|id| record.report.is_halfway(id))
    }

    async fn give_up(&self, outcome: fn(String) -> Outcome, mut reason: String) -> Result<bool, Interrupted> {
        if let Step::Replace { from, .. } = self.step
            && self.entry().await.is_none_or(|entry| entry.key != from.key)
        {
            reason += if self.step.creates_first() {
                " (the new object exists, and the old one is still to be deleted)"
            } else {
                " (the old object is deleted)"
            };
        }
        let edit = self.after_doubtful_update().await;
        self.save(edit, Progress::Done(outcome(reason))).await?;
        Ok(false)
    }

    /// Reads the object again, since an apply can take long. It has to be the approved one. None if it is absent.
    async fn real(&self, from: &Existing, entry: &Entry) -> Result<Option<Object>, Error> {
        let context = self.run.context;
        let read = |served: Served| async move { read_through(context, &served, self.id, entry).await };
        let real = self.read(&from.binding, read).await?.object().cloned();
        match &real {
            _ if entry.key != from.key => Err(outdated("the record has changed")),
            Some(_) if from.settings.is_none() => Err(outdated("the absent object has come back")),
            Some(real) if real.external_id != from.external_id => {
                Err(outdated("another object has taken its place"))
            }
            _ => Ok(real),
        }
    }

    /// Runs a task that adds to the record, if there is room. What a crash or a replacement has begun goes on.
    async fn adding(&self, task: impl Future<Output = Result<(), Trouble>>) -> Result<(), Trouble> {
        let stored = &self.run.stored;
        let is_begun = self.exemption != Exemption::None || self.may_have_sent.load(Ordering::Relaxed);
        if !is_begun && stored.load(Ordering::Relaxed) > LARGEST_RECORD_MIB << 20 {
            return Err(Trouble::Failed(Error::Permanent(format!(
                "the record has grown past {LARGEST_RECORD_MIB} MiB; split the file among Environments"
            ))));
        }
        let result = task.await;
        let record = self.run.writer.read().await;
        let entry = record.resources.get(self.id).map_or(0, |entry| entry.weight());
        stored.fetch_add(entry + record.data.get(self.id).map_or(0, Value::weight), Ordering::Relaxed);
        result
    }

    fn subject<'s>(&'s self, served: &'s Served, intended: &'s Intent) -> Subject<'s> {
        Subject::new(self.run.context, self.id, served, intended)
    }

    /// What its old and its new object depend on, as recorded by now.
    async fn dependencies(&self, served: &Served) -> Vec<Dependency> {
        if !served.schema.needs_dependencies {
            return Vec::new();
        }
        let old = self.step.from().into_iter().flat_map(|from| &from.depends_on);
        let new = self.step.to().into_iter().flat_map(|to| &to.traits.depends_on);
        let ids = old.chain(new).collect();
        recorded_dependencies(&*self.run.writer.read().await, served, &ids)
    }

    /// The step may have been given secrets that the Environment had not seen when the apply began.
    async fn explain(&self, error: &Error) -> String {
        let mut secrets = self.run.credentials.lock().clone();
        if let Some(to) = self.step.to() {
            match self.hidden_values(to).await {
                Ok(values) => secrets.extend(values),
                Err(Error::Stopped) => {
                    return "its error is left out, since there was no memory to search it for secrets"
                        .into();
                }
                Err(overdraft) => return overdraft.explain(&[]),
            }
        }
        let record = self.run.writer.read().await;
        let open = record.creating.get(self.id).map(|it| &it.incarnation);
        secrets.extend(
            open.into_iter().chain(self.run.approved.incarnations.get(self.id)).map(|it| it.password.clone()),
        );
        error.explain(&[&self.run.context.caller.secrets, &Redactor::of(&secrets)])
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

    /// Saves what a failed call left together with the failure, so that no crash can part them.
    async fn fail_with(&self, edits: impl IntoIterator<Item = Edit>, error: Error) -> Result<(), Trouble> {
        self.save(edits, Progress::Done(Outcome::Failed(self.explain(&error).await))).await?;
        Err(error.into())
    }
}
