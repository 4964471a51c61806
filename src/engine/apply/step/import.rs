//! The half of a step that takes an object over, by its id or from a Terraform state.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{StepRun, Trouble};
use crate::engine::Store;
use crate::engine::apply::check::outdated;
use crate::engine::import::{Freshness, Holders};
use crate::engine::propose::Subject;
use crate::provisioner::{Error, Served};
use crate::record::{Adopted, Edit, Entry, Existing, Goal, Outcome, Progress, Record, Soundness, Step};

impl<S: Store> StepRun<'_, S> {
    pub(super) async fn import(
        &self,
        subject: Subject<'_>,
        from: &Existing,
        to: &Goal,
    ) -> Result<(), Trouble> {
        let external_id = self.step.imports().ok_or_else(|| outdated("the record has changed"))?;
        let adopted = self.run.approved.adopted.get(self.id);
        let import = |served: Served| async move {
            let subject = self.subject(&served, subject.intended);
            let holders = self.holders().await?;
            let Some(Adopted { entry, deposed, .. }) = adopted.map(AsRef::as_ref) else {
                return subject.import(external_id, holders).await;
            };
            subject.context.directory.check_reads_states(&served).map_err(Error::refusal)?;
            deposed.iter().chain([entry]).try_for_each(|it| subject.check_is_free(it, holders))?;
            Ok(with_settings_of(subject, entry))
        };
        let entry = self.read(&to.binding, import).await?;
        if (&entry.key, &entry.object.external_id) != (&from.key, &from.external_id) {
            return Err(outdated("another object has taken its place").into());
        }
        let mut edits = vec![Edit::EndCreate(self.id.clone())];
        if let Some(Adopted { import, address, deposed, .. }) = adopted.map(AsRef::as_ref) {
            let deposed = deposed.iter().map(|it| with_settings_of(subject, it).deposed(self.id));
            edits.extend(deposed.map(|(id, it)| Edit::Put(id, Arc::new(it))));
            edits.push(Edit::TakeFromState(import.clone(), address.clone()));
        }
        let with = |entry| [Edit::Put(self.id.clone(), entry)].into_iter().chain(edits);
        if matches!(self.step, Step::Keep { .. }) {
            return Ok(self.save_result(with(Arc::new(entry)), Progress::Done(Outcome::Succeeded)).await?);
        }
        let entry = Arc::new(Entry { soundness: Soundness::Unfinished, ..entry });
        self.save(with(entry.clone()), Progress::Waiting).await?;
        self.update(subject, from, to, &entry).await
    }

    async fn holders(&self) -> Result<&Holders, Error> {
        // The plan has looked at this Environment's own record, which nobody else changes.
        let (own, forgotten) = (Record::default(), BTreeSet::new());
        let ask = || Holders::ask(self.run.context, &own, &forgotten, Freshness::SinceOwnSave);
        self.run.holders.get_or_try_init(ask).await
    }
}

/// The entry that the plan made, with the settings that were still unknown then.
fn with_settings_of(Subject { intended, served, .. }: Subject<'_>, planned: &Entry) -> Entry {
    let entry = Entry::imported(
        planned.key.clone(),
        intended.clone(),
        planned.object.clone(),
        &served.schema.settings,
    );
    Entry { soundness: planned.soundness, origin: planned.origin.clone(), ..entry }
}
