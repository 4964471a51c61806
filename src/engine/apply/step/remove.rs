//! The half of a step that deletes.

use super::{StepRun, Trouble};
use crate::engine::apply::check::{check_fit, outdated};
use crate::engine::apply::retry::retry;
use crate::engine::{Store, current, recorded};
use crate::model::Object;
use crate::provisioner::Own;
use crate::record::{Edit, Entry, Goal, Outcome, Progress};

impl<S: Store> StepRun<'_, S> {
    pub(super) async fn remove(&self) -> Result<(), Trouble> {
        let id = match &self.step.from {
            Some(from) if self.step.creates_first => &self.id.of_deposed(&from.key),
            _ => self.id,
        };
        let entry = self.run.writer.read().await.resources.get(id).cloned();
        let (Some(from), Some(entry)) = (&self.step.from, entry) else {
            return Err(outdated("the record has changed").into());
        };
        if self.lives_on(&entry).await {
            return Ok(self.save([Edit::Remove(id.clone())], Progress::Done(Outcome::Spared)).await?);
        }
        let served = self.serve(&from.binding).await?;
        let places = self.run.places(&served);
        let _place = places.acquire().await;
        let real = self.real(&served, from, &entry).await?;
        let sequel = self.step.to.as_ref().filter(|_| !self.step.creates_first);
        if let Some(to) = sequel
            && !self.is_still_to_replace(to, &entry, real.as_ref()).await?
        {
            return Ok(());
        }
        self.save([], if self.step.creates_first { Progress::Placed } else { Progress::Removing }).await?;
        let (backend, call) = (&served.backend, served.call(&self.run.context.caller));
        match &real {
            Some(real) => {
                retry(self.run.context, || backend.delete(call, current(self.id, &entry, real))).await?
            }
            None => retry(self.run.context, || backend.clean_up(call, recorded(self.id, &entry))).await?,
        }
        let next = if sequel.is_some() { Progress::Removed } else { Progress::Done(Outcome::Succeeded) };
        Ok(self.save([Edit::Remove(id.clone())], next).await?)
    }

    /// Some services answer a create with the object that already has the name.
    async fn lives_on(&self, old: &Entry) -> bool {
        fn identity(it: &Entry) -> Option<(&str, &str, &str)> {
            Some((it.object.name()?, &it.intended.provisioner, &it.intended.type_name))
        }
        let is_same = |other: &Entry| other.replaced_by.is_none() && identity(other) == identity(old);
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
    ) -> Result<bool, Trouble> {
        let served = self.serve(&to.binding).await?;
        let intended = self.intend(to, &served).await?;
        let subject = self.subject(&served, &intended);
        if let Some(real) = real.filter(|_| !subject.must_replace(entry))
            && (self.step.creates_first || self.progress().await == Progress::Waiting)
            && retry(self.run.context, || subject.plan_update(entry, real)).await?.forced_by.is_empty()
        {
            return Ok(false);
        }
        let own = Own { keys: &[&entry.key], external_id: entry.object.name() };
        check_fit(to, &retry(self.run.context, || subject.plan_create(own)).await?, &served)?;
        Ok(true)
    }
}
