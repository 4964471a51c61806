//! One approved step: plan it again, check that it is still the same, save the intent, make the
//! call, save the result.

use std::sync::Arc;

use jiff::Timestamp;

use super::apply::Run;
use super::check::{check_fit, check_update, outdated};
use super::decide::Subject;
use super::order::Task;
use super::refresh::reading;
use super::retry::retry;
use super::{Halt, Store, StoreError, current, desired, recorded};
use crate::model::{
    Action, Binding, Existing, Incarnation, Object, Reference, Resolver, ResourceId, Scope, Step, Wanted,
};
use crate::plan::RecordScope;
use crate::plan::render::UNCERTAIN;
use crate::provisioner::{Error, Failure, Left, Planned, Served};
use crate::record::{Creating, Edit, Entry, Intended, Outcome, Progress, Record, Soundness};
use crate::value::{Path, Redactor, Value, fits};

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
    pub async fn perform(&self, task: Task<'_>, failed: Option<&ResourceId>) -> Result<bool, Halt> {
        let progress = self.progress().await;
        let result = match (task, &progress, failed) {
            (_, Progress::Done(outcome), _) => return Ok(outcome.is_success()),
            (Task::Remove(_), Progress::Removed | Progress::Putting, _) => return Ok(true),
            (.., Some(other)) => {
                return self.give_up(Outcome::Skipped, format!("it waits for {other}, which failed")).await;
            }
            (Task::Remove(_), ..) => self.remove().await,
            (Task::Put(_), ..) => self.put().await,
        };
        match result {
            Ok(()) => Ok(true),
            Err(Trouble::Store(error)) => Err(error.into()),
            Err(Trouble::Failed(Error::Stopped)) => Err(Halt::Stopped),
            Err(Trouble::Failed(error)) => self.give_up(Outcome::Failed, self.explain(&error).await).await,
        }
    }

    async fn give_up(&self, outcome: fn(String) -> Outcome, mut reason: String) -> Result<bool, Halt> {
        let old = self.step.from.as_ref().map(|from| &from.key);
        if self.step.action == Action::Replace && self.entry().await.as_ref().map(|entry| &entry.key) != old {
            reason += " (the old object is deleted)";
        }
        self.save([], Progress::Done(outcome(reason))).await?;
        Ok(false)
    }

    async fn remove(&self) -> Result<(), Trouble> {
        let (Some(from), Some(entry)) = (&self.step.from, self.entry().await) else {
            return Err(outdated("the record has changed").into());
        };
        let served = self.serve(&from.binding).await?;
        let places = self.run.places(&served);
        let _place = places.acquire().await;
        let real = self.real(&served, from, &entry).await?;
        if let Some(to) = &self.step.to
            && !self.is_still_to_replace(to, &entry, real.as_ref()).await?
        {
            return Ok(());
        }
        self.save([], Progress::Removing).await?;
        let (backend, call) = (&served.backend, served.call(&self.run.context.caller));
        match &real {
            Some(real) => {
                retry(self.run.context, || backend.delete(call, current(self.id, &entry, real))).await?
            }
            None => retry(self.run.context, || backend.clean_up(call, recorded(self.id, &entry))).await?,
        }
        let next =
            if self.step.to.is_some() { Progress::Removed } else { Progress::Done(Outcome::Succeeded) };
        Ok(self.save([Edit::Remove(self.id.clone())], next).await?)
    }

    /// The last look before data is lost: the replacement may have become needless or impossible.
    async fn is_still_to_replace(
        &self,
        to: &Wanted,
        entry: &Entry,
        real: Option<&Object>,
    ) -> Result<bool, Trouble> {
        let served = self.serve(&to.binding).await?;
        let intended = self.intend(to, &served).await?;
        let subject = self.subject(&served, &intended);
        if let Some(real) = real.filter(|_| !subject.must_replace(entry))
            && self.progress().await == Progress::Waiting
            && retry(self.run.context, || subject.plan_update(entry, real)).await?.forced_by.is_empty()
        {
            return Ok(false);
        }
        let own_keys = [&entry.key];
        check_fit(to, &retry(self.run.context, || subject.plan_create(&own_keys)).await?, &served)?;
        Ok(true)
    }

    async fn put(&self) -> Result<(), Trouble> {
        let Some(to) = &self.step.to else { return Ok(()) };
        let served = self.serve(&to.binding).await?;
        let places = self.run.places(&served);
        let _place = places.acquire().await;
        let intended = self.intend(to, &served).await?;
        if !intended.config.is_known() {
            return Err(Error::Final("a value that it refers to is still unknown".into()).into());
        }
        let subject = self.subject(&served, &intended);
        match (self.step.action, &self.step.from, self.entry().await) {
            (Action::Create | Action::Replace, _, None) => self.create(subject, to, None).await,
            (Action::Create, Some(from), Some(absent)) => {
                self.create(subject, to, Some((from, &absent))).await
            }
            (Action::Update | Action::Replace, Some(from), Some(entry)) => {
                self.update(subject, from, to, &entry).await
            }
            _ => Err(outdated("the record has changed").into()),
        }
    }

    async fn create(
        &self,
        subject: Subject<'_>,
        to: &Wanted,
        absent: Option<(&Existing, &Entry)>,
    ) -> Result<(), Trouble> {
        let Subject { id, served, intended, context } = subject;
        // Repeating a create under its first key finds the object, if that one got through after all.
        let earlier = self.run.ledger.read().await.creating.get(id).cloned().filter(|it| {
            (&it.intended.type_name, &it.intended.provisioner) == (&intended.type_name, &intended.provisioner)
        });
        if earlier.is_some() && !served.backend.knows_keys() && self.progress().await == Progress::Putting {
            return Err(Error::Final(format!("it is uncertain. {UNCERTAIN}")).into());
        }
        let incarnation = earlier.as_ref().map_or_else(Incarnation::random, |it| it.incarnation.clone());
        let own_keys: Vec<_> = absent.iter().map(|(_, entry)| &entry.key).chain([&incarnation.key]).collect();
        let planned = retry(self.run.context, || subject.plan_create(&own_keys)).await?;
        check_fit(to, &planned, served)?;
        let mut leftovers = None;
        if let Some((from, entry)) = absent {
            let served = self.serve(&from.binding).await?;
            // After an interrupted create, what has come back is the new object.
            if self.progress().await == Progress::Waiting {
                self.real(&served, from, entry).await?;
            }
            leftovers = Some((served, entry));
        }

        let creating = Creating {
            incarnation: incarnation.clone(),
            intended: intended.clone(),
            since: Timestamp::now(),
        };
        self.save([Edit::BeginCreate(id.clone(), Arc::new(creating))], Progress::Putting).await?;
        if let Some((served, entry)) = &leftovers {
            retry(self.run.context, || {
                served.backend.clean_up(served.call(&context.caller), recorded(id, entry))
            })
            .await?;
        }
        let call = served.call(&context.caller);
        let made = |object, soundness| {
            let entry = Entry::new(incarnation.key.clone(), intended.clone(), object, soundness);
            [Edit::Put(id.clone(), Arc::new(entry)), Edit::EndCreate(id.clone())]
        };
        match retry(self.run.context, || {
            served.backend.create(call, desired(id, intended), &planned, &incarnation)
        })
        .await
        {
            Ok(object) => {
                Ok(self.save(made(object, Soundness::Whole), Progress::Done(Outcome::Succeeded)).await?)
            }
            Err(Failure { error, left }) => match left {
                Left::Unfinished(object) => self.fail_with(made(*object, Soundness::Unfinished), error).await,
                Left::Tainted(object) => self.fail_with(made(*object, Soundness::Tainted), error).await,
                Left::Nothing if earlier.is_none() => {
                    self.run.ledger.save([Edit::EndCreate(id.clone())]).await?;
                    Err(error.into())
                }
                Left::Nothing | Left::Unknown => Err(error.into()),
            },
        }
    }

    async fn update(
        &self,
        subject: Subject<'_>,
        from: &Existing,
        to: &Wanted,
        entry: &Entry,
    ) -> Result<(), Trouble> {
        let Subject { id, served, intended, context } = subject;
        let real = self.real(served, from, entry).await?.ok_or_else(|| outdated("the object has gone"))?;
        let planned = retry(self.run.context, || subject.plan_update(entry, &real)).await?;
        check_update(subject, from, to, &real, &planned)?;
        let became = |intended: &Intended, object, soundness| {
            let object = intended.guard(object, Some(&Object { settings: Value::Null, ..real.clone() }));
            [Edit::Put(
                id.clone(),
                Arc::new(Entry { soundness, ..entry.followed_by(intended.clone(), object, &real.settings) }),
            )]
        };
        let done =
            if self.step.action == Action::Replace { Outcome::UpdatedInstead } else { Outcome::Succeeded };
        if subject.differences(&real.settings, &planned).is_empty() && !planned.changes_unseen {
            let outcome = if self.progress().await == Progress::Putting { done } else { Outcome::Needless };
            return Ok(self
                .save(became(intended, real.clone(), Soundness::Whole), Progress::Done(outcome))
                .await?);
        }

        self.save([], Progress::Putting).await?;
        let (call, current) = (served.call(&context.caller), current(id, entry, &real));
        match retry(self.run.context, || {
            served.backend.update(call, desired(id, intended), &planned, current)
        })
        .await
        {
            Ok(object) => {
                Ok(self.save(became(intended, object, Soundness::Whole), Progress::Done(done)).await?)
            }
            Err(Failure { error, left: Left::Unfinished(left) | Left::Tainted(left) }) => {
                let left = intended.guard(*left, Some(&real));
                let settings = achieved(&entry.object.settings, &left.settings, &planned, served);
                self.fail_with(became(&entry.intended, Object { settings, ..left }, entry.soundness), error)
                    .await
            }
            Err(Failure { error, .. }) => Err(error.into()),
        }
    }

    /// Saves what a failed call left together with the failure, so that no crash can part them.
    async fn fail_with(&self, edits: impl IntoIterator<Item = Edit>, error: Error) -> Result<(), Trouble> {
        self.save(edits, Progress::Done(Outcome::Failed(self.explain(&error).await))).await?;
        Err(error.into())
    }

    /// Reads the object again, since an apply can take long. It is returned if it is the one that was approved. None if it is absent.
    async fn real(&self, served: &Served, from: &Existing, entry: &Entry) -> Result<Option<Object>, Trouble> {
        let context = self.run.context;
        let read = || async {
            let found =
                served.backend.read(served.call(&context.caller), &[recorded(self.id, entry)]).await.pop();
            found.unwrap_or_else(|| Err(Error::passing("the backend gave no answer")))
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
        let serve = || context.directory.served_by(&context.caller, &binding.provisioner, &binding.type_name);
        let served = retry(context, serve).await?;
        if served.binding == *binding {
            Ok(served)
        } else {
            Err(outdated("the Provisioner's target has changed").into())
        }
    }

    async fn intend(&self, to: &Wanted, served: &Served) -> Result<Intended, Error> {
        let mut resolver = Resolver::default();
        let record = self.run.ledger.read().await;
        let resolved =
            resolver.resolve(&to.config, &served.schema.settings, &Path::default(), &Finished(&record));
        match resolver.problems.is_empty() {
            true => Ok(Intended::new(&served.binding, resolved, to.traits.clone())),
            false => Err(Error::Rejected(resolver.problems)),
        }
    }

    fn subject<'s>(&'s self, served: &'s Served, intended: &'s Intended) -> Subject<'s> {
        Subject { context: self.run.context, id: self.id, served, intended }
    }

    /// The step may have been given secrets that the Environment had not seen when the apply began.
    async fn explain(&self, error: &Error) -> String {
        let record = self.run.ledger.read().await;
        let mut resolver = Resolver::default();
        let resolve = |to: &Wanted| {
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
        self.run.ledger.read().await.resources.get(self.id).cloned()
    }

    async fn progress(&self) -> Progress {
        self.run.ledger.read().await.report.progress(self.id).cloned().unwrap_or(Progress::Waiting)
    }

    async fn save(
        &self,
        edits: impl IntoIterator<Item = Edit>,
        progress: Progress,
    ) -> Result<(), StoreError> {
        self.run.ledger.save(edits.into_iter().chain([Edit::Progress(self.id.clone(), progress)])).await
    }
}

/// Resolves references to the resources whose steps are done. The others are still unknown.
struct Finished<'a>(&'a Record);

impl Scope for Finished<'_> {
    fn lookup(&self, reference: &Reference) -> Result<Value, String> {
        match reference.resource().and_then(|id| self.0.report.progress(id)) {
            None | Some(Progress::Done(_)) => RecordScope(self.0).lookup(reference),
            Some(_) => Ok(Value::Unknown),
        }
    }
}

/// The recorded settings, with those that a failed update did bring to their planned value.
fn achieved(recorded: &Value, left: &Value, planned: &Planned, served: &Served) -> Value {
    let keys = recorded.entries().keys().chain(left.entries().keys());
    Value::map(keys.map(|key| {
        let is_done =
            fits(planned.object.settings.field(key), left.field(key), served.schema.settings.field(key));
        (key, if is_done { left } else { recorded }.field(key).clone())
    }))
}
