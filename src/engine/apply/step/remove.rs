//! The half of a step that deletes.

use super::calls::{Attempt, Repeat};
use super::{StepRun, Trouble};
use crate::engine::apply::check::{check_fit, outdated};
use crate::engine::apply::gate::Exemption;
use crate::engine::{Store, current, recorded};
use crate::model::Object;
use crate::provisioner::{Error, Served};
use crate::record::{Edit, Entry, Existing, Goal, Outcome, Progress, Reconfiguration, Step};

impl<S: Store> StepRun<'_, S> {
    pub(super) async fn remove(&self) -> Result<(), Trouble> {
        // `sequel` is the object that is still to be created afterwards.
        let (id, from, sequel) = match self.step {
            Step::Delete { from } => (self.id.clone(), from, None),
            Step::Replace { from, .. } if self.step.creates_first() => {
                (self.id.of_deposed(&from.key), from, None)
            }
            Step::Replace { from, to, .. } => (self.id.clone(), from, Some(to)),
            _ => return Ok(()),
        };
        let entry = self.run.writer.read().await.resources.get(&id).cloned();
        let entry = &*entry.ok_or_else(|| outdated("the record has changed"))?;
        let served = self.serve(&from.binding).await?;
        if self.lives_on(&served, entry).await {
            return Ok(self.save([Edit::Remove(id)], Progress::Done(Outcome::Spared)).await?);
        }
        let _place = self.run.place(&served).await;
        let real = self.real(from, entry).await?;
        // A refused replacement is completed only if its delete has gone through.
        if self.exemption == Exemption::Completion && real.is_some() {
            return Err(Error::Stopped.into());
        }
        if let Some(to) = sequel
            && !self.is_still_to_replace(to, entry, real.as_ref()).await?
        {
            return Ok(());
        }

        self.save([], if self.step.creates_first() { Progress::Placed } else { Progress::Removing }).await?;
        match &real {
            Some(real) => {
                let delete = |attempt: Attempt| async move {
                    attempt.served.backend.delete(attempt.call(), current(self.id, entry, real)).await
                };
                self.change(&from.binding, Repeat::Harmless, delete).await?;
            }
            None => self.clean_up(from, entry).await?,
        }
        let next = if sequel.is_some() { Progress::Removed } else { Progress::Done(Outcome::Succeeded) };
        Ok(self.save([Edit::Remove(id)], next).await?)
    }

    /// Removes what an absent object has left behind.
    pub(super) async fn clean_up(&self, from: &Existing, absent: &Entry) -> Result<(), Error> {
        let clean_up = |attempt: Attempt| async move {
            attempt.served.backend.clean_up(attempt.call(), recorded(self.id, absent)).await
        };
        self.change(&from.binding, Repeat::Harmless, clean_up).await.map_err(|given_up| given_up.error)
    }

    /// Some services answer a create with the object that already has the name.
    async fn lives_on(&self, served: &Served, old: &Entry) -> bool {
        fn identity(it: &Entry) -> Option<(&str, &str, &str)> {
            Some((it.object.name()?, &it.intended.provisioner, &it.intended.type_name))
        }
        let is_same = |other: &Entry| {
            let is_elsewhere = old.intended.compare_configuration(&other.intended.configuration)
                == Reconfiguration::OfSettings;
            other.replaced_by.is_none()
                && !is_elsewhere
                && identity(other) == identity(old)
                && served.backend.is_one_object(old.intended.type_name.name(), &old.object, &other.object)
        };
        old.replaced_by.is_some()
            && identity(old).is_some()
            && self.run.writer.read().await.resources.values().any(|it| is_same(it))
    }

    /// The last look before data is lost: the replacement may have become needless or impossible.
    pub(super) async fn is_still_to_replace(
        &self,
        to: &Goal,
        entry: &Entry,
        real: Option<&Object>,
    ) -> Result<bool, Error> {
        let served = self.serve(&to.binding).await?;
        let intended = self.intend(to, &served, &Default::default()).await?;
        let subject = self.subject(&served, &intended);
        // Once a delete was sent it may still land, so there is no way back to an update.
        let is_untouched = self.step.creates_first() || self.progress().await == Progress::Waiting;
        if let Some(real) = real
            && is_untouched
            && self.step.from().is_some_and(|from| !subject.is_elsewhere(&from.binding))
            && !subject.must_replace(entry)
            && self.plan_update(to, &intended, entry, real).await?.forced_by.is_empty()
        {
            return Ok(false);
        }
        let planned = self.plan_create(to, &intended, Some(&entry.key), entry.object.name()).await?;
        check_fit(to, &planned, &served)?;
        self.obey_rules(&planned.object.settings, is_untouched && !intended.sent().is_known()).await?;
        Ok(true)
    }
}
