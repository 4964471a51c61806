//! Creating an object so that it is never lost and never made twice.
//!
//! The create is open in the record from before its call until its object is recorded, or is known not to exist.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::calls::{Attempt, GivenUp, Repeat};
use super::{StepRun, Trouble};
use crate::engine::apply::check::check_fit;
use crate::engine::propose::Subject;
use crate::engine::{Store, desired};
use crate::model::{Incarnation, Key, Object, ambient};
use crate::plan::render::UNCERTAIN;
use crate::provisioner::{Error, Own, PartialState, Planned, Served};
use crate::record::{Creating, Edit, Entry, Goal, Intent, Outcome, Progress, Soundness, Step};
use crate::value::differences;

/// Backends like to give a text back in their own way, such as `UTF8` for `utf-8`.
fn is_respelled(written: &str, real: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    letters(written) == letters(real)
}

impl<S: Store> StepRun<'_, S> {
    /// `old` is the recorded entry: an absent object, or one that is deleted after the create.
    pub(super) async fn create(
        &self,
        subject: Subject<'_>,
        to: &Goal,
        old: Option<&Entry>,
    ) -> Result<(), Trouble> {
        let Subject { id, served, intended, .. } = subject;
        let is_idempotent = served.backend.has_idempotent_create();
        let is_resumed = self.progress().await == Progress::Putting;
        let earlier = self.open_create().await;
        if earlier.is_some() && is_resumed && !is_idempotent {
            return Err(Error::Permanent(format!("it is uncertain. {UNCERTAIN}")).into());
        }
        let absent = match self.step {
            Step::Create { absent: Some(from), .. } => old.map(|entry| (from, entry)),
            _ => None,
        };
        let planned = &self.plan_create(to, intended, absent.map(|(_, entry)| &entry.key), None).await?;
        check_fit(to, planned, served)?;
        self.obey_rules(&planned.object.settings, false).await?;
        // After an interrupted create, what has come back is the new object.
        if let Some((from, entry)) = absent
            && !is_resumed
        {
            self.real(from, entry).await?;
        }

        // Repeating a create under its first key finds the object, if that one got through after all.
        let earlier = earlier.filter(|it| it.claim.is_none() || it.claim == planned.claim);
        let creating = Creating {
            incarnation: earlier.as_ref().map_or_else(|| self.new_incarnation(), |it| it.incarnation.clone()),
            intended: intended.clone(),
            since: ambient::now(),
            goes_first: self.step.creates_first(),
            is_answered: false,
            claim: planned.claim.clone(),
            first_id: None,
            is_leaving: false,
        };
        self.save([Edit::BeginCreate(id.clone(), Arc::new(creating.clone()))], Progress::Putting).await?;
        let repeat = if is_idempotent { Repeat::Harmless } else { Repeat::OnlyIfUnsent };
        let incarnation = &creating.incarnation;
        let attempts = &AtomicUsize::new(0);
        let create = |attempt: Attempt| async move {
            attempts.fetch_add(1, Ordering::Relaxed);
            attempt.served.backend.create(attempt.call(), desired(id, intended), planned, incarnation).await
        };
        let cleaned_up = match absent {
            Some((from, entry)) => self.clean_up(from, entry).await,
            None => Ok(()),
        };
        let created = match cleaned_up {
            Ok(()) => self.change(&to.binding, repeat, create).await,
            Err(error) => Err(GivenUp { error, left: PartialState::Nothing, may_still_land: false }),
        };
        // After a restore to before the approval, only an edit by hand shows that the object is an earlier one.
        let is_edited = |object: &Object| {
            let found = differences(&intended.config, &object.settings, &served.schema.settings);
            let mut texts = found.iter().filter_map(|it| it.before.reveal_text().zip(it.after.reveal_text()));
            texts.any(|(written, real)| !is_respelled(written, real))
        };
        let is_repeat = earlier.is_some()
            || attempts.load(Ordering::Relaxed) > 1
            || is_idempotent && created.as_ref().is_ok_and(is_edited);
        self.record_create(creating, earlier, old, is_repeat, created).await
    }

    async fn record_create(
        &self,
        creating: Creating,
        earlier: Option<Arc<Creating>>,
        old: Option<&Entry>,
        is_repeat: bool,
        created: Result<Object, GivenUp>,
    ) -> Result<(), Trouble> {
        let id = self.id;
        let made = |object, soundness| {
            let mut edits = Vec::new();
            if creating.goes_first
                && let Some(old) = old
            {
                let (id, deposed) = old.deposed(id);
                edits.push(Edit::Put(id, Arc::new(deposed)));
            }
            let mut entry =
                Entry::new(creating.incarnation.key.clone(), creating.intended.clone(), object, soundness);
            // An earlier attempt may have made the object, and somebody may have edited it since.
            if is_repeat {
                entry = entry.with_unwritten_texts_as_real();
            }
            edits.extend([Edit::Put(id.clone(), Arc::new(entry)), Edit::EndCreate(id.clone())]);
            edits
        };
        let GivenUp { error, left, may_still_land } = match created {
            Err(given_up) => given_up,
            Ok(object) => {
                // The answer may be the object of an earlier attempt, which asked for other settings.
                // What a restore has opened for this very step only lacks values that were unknown then.
                let own_key = self.run.approved.incarnations.get(id).map(|it| &it.key);
                let may_differ = earlier.is_some_and(|it| {
                    let is_this_step = Some(&it.incarnation.key) == own_key && !it.intended.config.is_known();
                    !it.is_answered && !is_this_step && it.intended.config != creating.intended.config
                });
                let soundness = if may_differ { Soundness::Unfinished } else { Soundness::Whole };
                let has_more_to_do = creating.goes_first && !self.step.keeps_old();
                let next = if has_more_to_do { Progress::Placed } else { Progress::Done(Outcome::Succeeded) };
                return Ok(self.save_result(made(object, soundness), next).await?);
            }
        };
        let edit = match (left, earlier) {
            (PartialState::Unfinished(object), _) => {
                return self.fail_with(made(*object, Soundness::Unfinished), error).await;
            }
            (PartialState::Tainted(object), _) => {
                return self.fail_with(made(*object, Soundness::Tainted), error).await;
            }
            (PartialState::Nothing, None) => Edit::EndCreate(id.clone()),
            (PartialState::Nothing, Some(earlier)) => Edit::BeginCreate(id.clone(), earlier),
            (PartialState::Unknown, earlier) => {
                let is_answered = !may_still_land && earlier.is_none_or(|it| it.is_answered);
                Edit::BeginCreate(id.clone(), Arc::new(Creating { is_answered, ..creating }))
            }
        };
        self.run.writer.save([edit]).await?;
        Err(error.into())
    }

    /// The open create of this resource, unless it was for another type or Provisioner.
    pub(super) async fn open_create(&self) -> Option<Arc<Creating>> {
        let binding = &self.step.to()?.binding;
        let open = self.run.writer.read().await.creating.get(self.id)?.clone();
        let is_same =
            open.intended.type_name == binding.type_name && open.intended.provisioner == binding.provisioner;
        is_same.then_some(open)
    }

    /// An apply of format 1 or 2 has none planned.
    fn new_incarnation(&self) -> Incarnation {
        self.run
            .approved
            .incarnations
            .get(self.id)
            .cloned()
            .unwrap_or_else(|| Incarnation::new(Key::random()))
    }

    /// The resource's own objects are not in the way: the `old` one, and what an earlier attempt has made.
    pub(super) async fn plan_create(
        &self,
        to: &Goal,
        intended: &Intent,
        old: Option<&Key>,
        old_external_id: Option<&str>,
    ) -> Result<Planned, Error> {
        let open = self.open_create().await;
        let attempts =
            open.iter().map(|it| &it.incarnation).chain(self.run.approved.incarnations.get(self.id));
        let keys: Vec<_> = attempts.map(|it| &it.key).chain(old).collect();
        let own = Own { keys: &keys, external_id: old_external_id };
        let plan = |served: Served| async move {
            let dependencies = &self.dependencies(&served).await;
            Subject { dependencies, ..self.subject(&served, intended) }.plan_create(own).await
        };
        self.read(&to.binding, plan).await
    }
}
