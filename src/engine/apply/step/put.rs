//! The half of a step that creates, updates, imports or reads.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::calls::{Attempt, GivenUp, Repeat};
use super::intend::judge;
use super::{StepRun, Trouble};
use crate::config::part_of;
use crate::engine::apply::check::{check_result, check_update, outdated};
use crate::engine::propose::Subject;
use crate::engine::{Store, current, desired, recorded};
use crate::expr::{Reference, Scope};
use crate::model::Object;
use crate::plan::RecordScope;
use crate::provisioner::{Desired, Error, PartialState, Planned, Served};
use crate::record::{Edit, Entry, Existing, Goal, Intent, Outcome, Progress, Soundness, Step};
use crate::value::{Shape, Value, differences, fits};

impl<S: Store> StepRun<'_, S> {
    pub(super) async fn put(&self) -> Result<(), Trouble> {
        let Some(to) = self.step.to() else { return Ok(()) };
        let served = self.serve(&to.binding).await?;
        let _place = self.run.place(&served).await;
        let open = self.open_ephemerals(to).await?;
        let intended = &self.intend(to, &served, &open).await?;
        if !intended.sent().is_known() || !intended.triggers.is_known() {
            return Err(Error::Permanent("a value that it refers to is still unknown".into()).into());
        }
        let subject = self.subject(&served, intended);
        match (self.step, self.entry().await) {
            (Step::Read { .. }, _) => self.adding(pin!(self.read_data(to, intended))).await,
            (Step::Keep { from, .. } | Step::Update { from, .. }, None) => {
                self.adding(pin!(self.import(subject, from, to))).await
            }
            (Step::Create { .. } | Step::Replace { .. }, None) => {
                self.adding(pin!(self.create(subject, to, None))).await
            }
            (Step::Create { absent: Some(_), .. }, Some(absent)) => {
                self.create(subject, to, Some(&absent)).await
            }
            (Step::Replace { from, .. }, Some(old)) if self.step.creates_first() => {
                let real = self.real(from, &old).await?;
                let is_creating =
                    self.progress().await == Progress::Putting && self.open_create().await.is_some();
                if is_creating || self.is_still_to_replace(to, &old, real.as_ref()).await? {
                    self.create(subject, to, Some(&old)).await
                } else {
                    self.update(subject, from, to, &old).await
                }
            }
            // A replacement that still has its entry here has turned out to need only an update.
            (Step::Update { from, .. } | Step::Replace { from, .. }, Some(entry)) => {
                self.update(subject, from, to, &entry).await
            }
            _ => Err(outdated("the record has changed").into()),
        }
    }

    async fn read_data(&self, to: &Goal, intended: &Intent) -> Result<(), Trouble> {
        let read = |served: Served| async move { self.subject(&served, intended).read_data().await };
        let outputs = self.read(&to.binding, read).await?;
        {
            let record = self.run.writer.read().await;
            let scope = |reference: &Reference| match reference {
                Reference::Output { resource, path } if resource == self.id => {
                    part_of(&outputs, path, reference)
                }
                _ => RecordScope(&record).lookup(reference),
            };
            judge(&to.conditions.after, &scope).await?;
        }
        Ok(self.save([Edit::Data(self.id.clone(), outputs)], Progress::Done(Outcome::Succeeded)).await?)
    }

    pub(super) async fn update(
        &self,
        subject: Subject<'_>,
        from: &Existing,
        to: &Goal,
        entry: &Entry,
    ) -> Result<(), Trouble> {
        let Subject { id, served, intended, .. } = subject;
        let real = &self.real(from, entry).await?.ok_or_else(|| outdated("the object has gone"))?;
        let planned = &self.plan_update(to, intended, entry, real).await?;
        check_update(subject, from, to, real, planned)?;
        self.obey_rules(&planned.object.settings, false).await?;
        let became = |intended: &Intent, object| {
            let object = intended.guard(object, Some(&Object { settings: Value::Null, ..real.clone() }));
            let left = entry.left_drifted(intended, &real.settings, &object.settings, &served.schema);
            let settings = object.settings.clone().keeping(&left, &entry.object.settings);
            entry.followed_by(intended.clone(), Object { settings, ..object }, &real.settings)
        };
        let put = |entry| [Edit::Put(id.clone(), Arc::new(entry))];
        let done = if self.step.creates() { Outcome::UpdatedInstead } else { Outcome::Succeeded };
        if subject.differences(&real.settings, planned).is_empty() && !planned.changes_unseen {
            let outcome = if self.progress().await == Progress::Putting { done } else { Outcome::Needless };
            return Ok(self
                .save_result(put(became(intended, real.clone()).applied()), Progress::Done(outcome))
                .await?);
        }

        self.save([], Progress::Putting).await?;
        let desired = Desired { ignored: &entry.untouched_by(intended), ..desired(id, intended) };
        let update = |attempt: Attempt| async move {
            attempt.served.backend.update(attempt.call(), desired, planned, current(id, entry, real)).await
        };
        let (error, left) = match self.change(&to.binding, Repeat::Harmless, update).await {
            Ok(object) => match check_result(&subject.differences(&real.settings, planned), &object.settings)
            {
                Ok(()) => {
                    return Ok(self
                        .save_result(put(became(intended, object).applied()), Progress::Done(done))
                        .await?);
                }
                Err(error) => (error, Some(object)),
            },
            Err(GivenUp { error: Error::Stopped, left: PartialState::Unknown, .. }) => (Error::Stopped, None),
            Err(GivenUp { error, left, .. }) => match left {
                PartialState::Unfinished(left) | PartialState::Tainted(left) => (error, Some(*left)),
                PartialState::Unknown => (error, self.read_once(served, entry).await),
                PartialState::Nothing => (error, None),
            },
        };
        let Some(left) = left else {
            return Err(error.into());
        };
        let left = intended.guard(left, Some(real));
        let error = with_progress(error, subject, &entry.intended, &real.settings, &left.settings);
        let settings = achieved(&entry.object.settings, &left.settings, planned, served);
        let mut entry = became(&entry.intended, Object { settings, ..left });
        if entry.soundness == Soundness::Whole
            && entry.intended.config != entry.effective(&intended.config, intended.ignored())
        {
            entry.soundness = Soundness::Unfinished;
        }
        self.fail_with(put(entry), error).await
    }

    /// What a failed update has left, if that can be learned at once.
    async fn read_once(&self, served: &Served, entry: &Entry) -> Option<Object> {
        let call = served.call(&self.run.context.caller);
        let found = served.backend.read(call, &[recorded(self.id, entry)]).await.pop()?;
        Some(found.ok()??.object).filter(|object| object.external_id == entry.object.external_id)
    }

    /// An update to new settings that may have been sent leaves an object that no file describes.
    pub(super) async fn after_doubtful_update(&self) -> Option<Edit> {
        let Step::Update { to, .. } = self.step else { return None };
        let entry = self.entry().await?;
        let is_doubtful = self.may_have_sent.load(Ordering::Relaxed)
            && self.progress().await == Progress::Putting
            && entry.soundness == Soundness::Whole
            && !fits(&to.planned, &entry.object.settings, &Shape::Any);
        if !is_doubtful {
            return None;
        }
        Some(Edit::Put(
            self.id.clone(),
            Arc::new(Entry { soundness: Soundness::Unfinished, ..(*entry).clone() }),
        ))
    }

    pub(super) async fn plan_update(
        &self,
        to: &Goal,
        intended: &Intent,
        entry: &Entry,
        real: &Object,
    ) -> Result<Planned, Error> {
        let plan = |served: Served| async move {
            let dependencies = &self.dependencies(&served).await;
            Subject { dependencies, ..self.subject(&served, intended) }.plan_update(entry, real).await
        };
        self.read(&to.binding, plan).await
    }
}

/// The error, with the settings of the file that the failed update has changed all the same.
fn with_progress(
    error: Error,
    subject: Subject<'_>,
    earlier: &Intent,
    before: &Value,
    after: &Value,
) -> Error {
    let shape = &subject.served.schema.settings;
    let written: BTreeSet<_> =
        [subject.intended, earlier].iter().flat_map(|it| it.config.entries().keys()).collect();
    let is_changed =
        |key: &&String| !differences(before.field(key), after.field(key), shape.field(key)).is_empty();
    let changed: Vec<_> = written.into_iter().filter(is_changed).map(String::as_str).collect();
    if changed.is_empty() {
        return error;
    }
    Error::Permanent(format!(
        "{} (it has changed {} all the same)",
        error.message(&[]).trim(),
        changed.join(", ")
    ))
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
