//! The half of a step that creates, updates, imports or reads.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::{StepRun, Trouble};
use crate::engine::apply::check::{check_fit, check_update, outdated};
use crate::engine::apply::retry::retry;
use crate::engine::import::Holders;
use crate::engine::propose::Subject;
use crate::engine::{Store, current, desired, recorded};
use crate::model::{Action, Incarnation, Object};
use crate::plan::render::UNCERTAIN;
use crate::provisioner::{Error, Failure, Own, PartialState, Planned, Served};
use crate::record::{Creating, Edit, Entry, Existing, Goal, Intent, Outcome, Progress, Record, Soundness};
use crate::value::{Value, fits};

/// What the record has under the id of a resource that is being created.
#[derive(Clone, Copy)]
enum Earlier<'a> {
    Nothing,
    Absent(&'a Existing, &'a Entry),
    /// An object that is deleted after the create.
    Deposed(&'a Entry),
}

impl<S: Store> StepRun<'_, S> {
    pub(super) async fn put(&self) -> Result<(), Trouble> {
        let Some(to) = &self.step.to else { return Ok(()) };
        let served = self.serve(&to.binding).await?;
        let places = self.run.places(&served);
        let _place = places.acquire().await;
        let intended = self.intend(to, &served).await?;
        if !intended.config.is_known() || !intended.triggers.is_known() {
            return Err(Error::Permanent("a value that it refers to is still unknown".into()).into());
        }
        let subject = self.subject(&served, &intended);
        match (self.step.action, &self.step.from, self.entry().await) {
            (Action::Read, ..) => {
                let outputs = retry(self.run.context, || subject.read_data()).await?;
                Ok(self
                    .save([Edit::Data(self.id.clone(), outputs)], Progress::Done(Outcome::Succeeded))
                    .await?)
            }
            (Action::Import | Action::Update, Some(from), None) => self.import(subject, from, to).await,
            (Action::Create | Action::Replace, _, None) => self.create(subject, to, Earlier::Nothing).await,
            (Action::Create, Some(from), Some(absent)) => {
                self.create(subject, to, Earlier::Absent(from, &absent)).await
            }
            (Action::Replace, Some(from), Some(old)) if self.step.creates_first => {
                let real = self.real(&self.serve(&from.binding).await?, from, &old).await?;
                let is_creating = self.progress().await == Progress::Putting
                    && self.run.writer.read().await.creating.contains_key(self.id);
                match is_creating || self.is_still_to_replace(to, &old, real.as_ref()).await? {
                    true => self.create(subject, to, Earlier::Deposed(&old)).await,
                    false => self.update(subject, from, to, &old).await,
                }
            }
            (Action::Update | Action::Replace, Some(from), Some(entry)) => {
                self.update(subject, from, to, &entry).await
            }
            _ => Err(outdated("the record has changed").into()),
        }
    }

    async fn import(&self, subject: Subject<'_>, from: &Existing, to: &Goal) -> Result<(), Trouble> {
        let (context, external_id) =
            (subject.context, self.step.imports.as_ref().ok_or_else(|| outdated("the record has changed"))?);
        // The plan has looked at this Environment's own record, which nobody else changes.
        let (own, forgotten) = (Record::default(), BTreeSet::new());
        let holders = self
            .run
            .holders
            .get_or_try_init(|| retry(context, || Holders::ask(context, &own, &forgotten)))
            .await?;
        let entry = retry(context, || subject.import(external_id, holders)).await?;
        if (&entry.key, &entry.object.external_id) != (&from.key, &from.external_id) {
            return Err(outdated("another object has taken its place").into());
        }
        let (entry, next) = match self.step.action {
            Action::Import => (Arc::new(entry), Progress::Done(Outcome::Succeeded)),
            _ => (Arc::new(Entry { soundness: Soundness::Unfinished, ..entry }), Progress::Waiting),
        };
        self.save([Edit::Put(self.id.clone(), entry.clone()), Edit::EndCreate(self.id.clone())], next)
            .await?;
        if self.step.action == Action::Import { Ok(()) } else { self.update(subject, from, to, &entry).await }
    }

    async fn create(&self, subject: Subject<'_>, to: &Goal, before: Earlier<'_>) -> Result<(), Trouble> {
        let (absent, deposed) = match before {
            Earlier::Nothing => (None, None),
            Earlier::Absent(from, entry) => (Some((from, entry)), None),
            Earlier::Deposed(entry) => (None, Some(entry)),
        };
        let Subject { id, served, intended, context } = subject;
        // Repeating a create under its first key finds the object, if that one got through after all.
        let earlier = self.run.writer.read().await.creating.get(id).cloned().filter(|it| {
            (&it.intended.type_name, &it.intended.provisioner) == (&intended.type_name, &intended.provisioner)
        });
        if earlier.is_some()
            && !served.backend.has_idempotent_create()
            && self.progress().await == Progress::Putting
        {
            return Err(Error::Permanent(format!("it is uncertain. {UNCERTAIN}")).into());
        }
        let incarnation = earlier.as_ref().map_or_else(Incarnation::random, |it| it.incarnation.clone());
        let own_keys: Vec<_> = absent.iter().map(|(_, entry)| &entry.key).chain([&incarnation.key]).collect();
        let planned =
            retry(self.run.context, || subject.plan_create(Own { keys: &own_keys, external_id: None }))
                .await?;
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
            goes_first: deposed.is_some(),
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
            let old = deposed.map(|old| old.deposed(id)).map(|(id, old)| Edit::Put(id, Arc::new(old)));
            old.into_iter().chain([Edit::Put(id.clone(), Arc::new(entry)), Edit::EndCreate(id.clone())])
        };
        let next = if deposed.is_some() && !self.step.keeps_old {
            Progress::Placed
        } else {
            Progress::Done(Outcome::Succeeded)
        };
        match retry(self.run.context, || {
            served.backend.create(call, desired(id, intended), &planned, &incarnation)
        })
        .await
        {
            Ok(object) => Ok(self.save(made(object, Soundness::Whole), next).await?),
            Err(Failure { error, left }) => match left {
                PartialState::Unfinished(object) => {
                    self.fail_with(made(*object, Soundness::Unfinished), error).await
                }
                PartialState::Tainted(object) => {
                    self.fail_with(made(*object, Soundness::Tainted), error).await
                }
                PartialState::Nothing if earlier.is_none() => {
                    self.run.writer.save([Edit::EndCreate(id.clone())]).await?;
                    Err(error.into())
                }
                PartialState::Nothing | PartialState::Unknown => Err(error.into()),
            },
        }
    }

    async fn update(
        &self,
        subject: Subject<'_>,
        from: &Existing,
        to: &Goal,
        entry: &Entry,
    ) -> Result<(), Trouble> {
        let Subject { id, served, intended, context } = subject;
        let real = self.real(served, from, entry).await?.ok_or_else(|| outdated("the object has gone"))?;
        let planned = retry(self.run.context, || subject.plan_update(entry, &real)).await?;
        check_update(subject, from, to, &real, &planned)?;
        let became = |intended: &Intent, object| {
            let object = intended.guard(object, Some(&Object { settings: Value::Null, ..real.clone() }));
            entry.followed_by(intended.clone(), object, &real.settings)
        };
        let put = |entry| [Edit::Put(id.clone(), Arc::new(entry))];
        let done =
            if self.step.action == Action::Replace { Outcome::UpdatedInstead } else { Outcome::Succeeded };
        if subject.differences(&real.settings, &planned).is_empty() && !planned.changes_unseen {
            let outcome = if self.progress().await == Progress::Putting { done } else { Outcome::Needless };
            return Ok(self
                .save(put(became(intended, real.clone()).applied()), Progress::Done(outcome))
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
                Ok(self.save(put(became(intended, object).applied()), Progress::Done(done)).await?)
            }
            Err(Failure { error, left: PartialState::Unfinished(left) | PartialState::Tainted(left) }) => {
                let left = intended.guard(*left, Some(&real));
                let settings = achieved(&entry.object.settings, &left.settings, &planned, served);
                self.fail_with(put(became(&entry.intended, Object { settings, ..left })), error).await
            }
            Err(Failure { error, .. }) => Err(error.into()),
        }
    }

    /// Saves what a failed call left together with the failure, so that no crash can part them.
    async fn fail_with(&self, edits: impl IntoIterator<Item = Edit>, error: Error) -> Result<(), Trouble> {
        self.save(edits, Progress::Done(Outcome::Failed(self.explain(&error).await))).await?;
        Err(error.into())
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
