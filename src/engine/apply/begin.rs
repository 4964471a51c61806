//! Saving an approval, together with the steps that change only the record.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use crate::engine::{Context, Reality, RecordWriter, Store, StoreError};
use crate::model::{Action, ApplyId, PlanId};
use crate::plan::{Drift, Plan, State, accepted};
use crate::record::{Apply, Approved, Edit, Outcome, Owner, Progress, Record, Step, Verdict};

fn begin(
    id: PlanId,
    revision: &str,
    summary: String,
    unasked: Option<Vec<String>>,
    approved: Approved,
) -> Vec<Edit> {
    let apply = Apply {
        id: ApplyId::random(),
        plan: id,
        revision: revision.to_owned(),
        summary,
        started: Timestamp::now(),
        finished: None,
        verdict: Verdict::Running,
        is_settled: false,
        unasked,
    };
    let done = approved.steps.iter().filter(|(_, step)| step.action.changes_only_the_record());
    let done: Vec<_> =
        done.map(|(id, _)| Edit::Progress(id.clone(), Progress::Done(Outcome::Succeeded))).collect();
    [Edit::BeginApply(apply, Arc::new(approved))].into_iter().chain(done).collect()
}

/// From here on the plan is applied, whatever becomes of the annotation.
pub async fn approve(
    writer: &RecordWriter<impl Store>,
    plan: &Plan,
    id: PlanId,
    is_unasked: bool,
    owner: Owner,
) -> Result<(), StoreError> {
    let approved = Approved { owner: Some(owner), ..plan.approved() };
    let mut edits = begin(id, &plan.revision, plan.summary(), is_unasked.then(|| plan.settings()), approved);
    edits.extend(paperwork(plan, &*writer.read().await));
    writer.save(edits).await
}

fn paperwork(plan: &Plan, record: &Record) -> Vec<Edit> {
    let (mut edits, mut new_ids) = (Vec::new(), BTreeMap::new());
    for (id, step) in plan.changes.iter().map(|(id, change)| (id, &change.step)) {
        let recorded_id = step.moved_from.as_ref().unwrap_or(id);
        if step.action == Action::Forget {
            edits.extend([Edit::Remove(id.clone()), Edit::EndCreate(id.clone())]);
        } else if let Some((entry, to)) = record.resources.get(recorded_id).zip(step.to.as_ref()) {
            let has_new_lifecycle = entry.intended.traits.lifecycle != to.traits.lifecycle;
            let entry = || Arc::new((**entry).clone().with_lifecycle(to.traits.lifecycle.clone()));
            edits.extend(has_new_lifecycle.then(|| Edit::Put(recorded_id.clone(), entry())));
        }
        new_ids.extend(step.moved_from.clone().map(|old| (old, id.clone())));
    }
    edits.extend((!new_ids.is_empty()).then_some(Edit::Move(new_ids)));
    edits
}

/// A refresh-only plan, from its approval to its end in one save.
pub async fn accept(
    context: &Context,
    writer: &mut RecordWriter<impl Store>,
    drift: &Drift,
    reality: &Reality,
    id: PlanId,
    revision: &str,
) -> Result<(), StoreError> {
    let (record, mut approved, mut puts) = (writer.record(), Approved::default(), Vec::new());
    for (id, drifted) in drift.differing() {
        let (entry, real) = (&record.resources[id], reality.readings[id].object());
        let from = entry.existing(reality.served[id].binding.clone(), &entry.object);
        approved.steps.insert(id.clone(), Step::new(Action::Accept, Some(from), None));
        let settings = if let State::Changed { settings, .. } = &drifted.state { &settings[..] } else { &[] };
        puts.push(Edit::Put(
            id.clone(),
            Arc::new(accepted(entry, real, settings, context.compare_references)),
        ));
    }
    let edits = begin(id, revision, format!("accept:{}", puts.len()), None, approved);
    writer.save(edits.into_iter().chain(puts).chain([Edit::EndApply(Timestamp::now())])).await
}
