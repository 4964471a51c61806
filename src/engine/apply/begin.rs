//! Saving an approval, together with the steps that change only the record.

use std::collections::BTreeMap;
use std::sync::Arc;

use rand::RngExt;

use crate::engine::{Context, Reality, RecordWriter, Store, StoreError};
use crate::lang::Needs;
use crate::model::{ApplyId, Consent, Incarnation, Key, PlanId, ambient};
use crate::plan::{Drift, DriftState, Plan, accepted};
use crate::record::{
    Apply, Approved, Authority, Edit, OpenRule, Outcome, Owner, Progress, Record, Step, Unlogged, Verdict,
};

/// An approval that is to be saved.
pub struct Approval {
    pub id: PlanId,
    pub consent: Consent,
    pub unlogged: Unlogged,
}

fn begin(
    Approval { id, consent, unlogged }: Approval,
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
        started: ambient::now(),
        finished: None,
        verdict: Verdict::Running,
        is_settled: false,
        unasked,
        stopped: None,
        is_cancelled: false,
        consent: Box::new(consent),
    };
    let done = approved.steps.iter().filter(|(_, step)| step.action().changes_only_the_record());
    let done: Vec<_> =
        done.map(|(id, _)| Edit::Progress(id.clone(), Progress::Done(Outcome::Succeeded))).collect();
    [Edit::BeginApply(apply, Arc::new(approved)), Edit::Unlogged(Some(Arc::new(unlogged)))]
        .into_iter()
        .chain(done)
        .collect()
}

/// Makes the plan the record's running apply. The keys of its new objects are made from `seed`, which has to
/// be the same for the same approval: one that a restore brings back then finds its objects again.
pub async fn approve(
    writer: &RecordWriter<impl Store>,
    plan: &Plan,
    approval: Approval,
    owner: Owner,
    open_rules: Vec<OpenRule>,
    seed: &str,
) -> Result<(), StoreError> {
    let unasked = (owner.authority != Authority::Annotation).then(|| plan.settings());
    let created = plan.changes.iter().filter(|(_, change)| change.step.creates());
    let incarnations =
        created.map(|(id, _)| (id.clone(), Incarnation::new(Key::of_create(seed, id)))).collect();
    let goals = plan.changes.values().filter_map(|change| change.step.to());
    let mut formulas = goals.flat_map(|to| to.config.formulas());
    let needs_chance = formulas.any(|(_, it)| it.node.call_needing(Needs::TheMoment).is_some());
    let seed = needs_chance.then(|| hex::encode(ambient::rng().random::<[u8; 32]>()));
    let approved = Approved { owner: Some(owner), incarnations, seed, open_rules, ..plan.approved() };
    let mut edits = begin(approval, &plan.revision, plan.summary(), unasked, approved);
    edits.extend(paperwork(plan, &*writer.read().await));
    writer.save(edits).await
}

fn paperwork(plan: &Plan, record: &Record) -> Vec<Edit> {
    let states = plan.imported_states.iter().map(|(to, state)| Edit::ImportState(to.clone(), state.clone()));
    let mut edits: Vec<_> = states.collect();
    let mut new_ids = BTreeMap::new();
    for (id, change) in &plan.changes {
        let step = &change.step;
        if let Step::Forget { from, .. } = step {
            let open =
                record.creating.iter().filter(|(other, it)| *other == id || it.incarnation.key == from.key);
            edits.extend(open.map(|(id, _)| Edit::EndCreate(id.clone())));
            edits.push(Edit::Remove(id.clone()));
        }
        let recorded_id = step.moved_from().unwrap_or(id);
        let converted = step.moved_from().and_then(|old| plan.converted.get(old));
        if let (Some(entry), Some(to)) = (converted.or(record.resources.get(recorded_id)), step.to())
            && (converted.is_some() || entry.intended.traits.lifecycle != to.traits.lifecycle)
        {
            let entry = (**entry).clone().with_lifecycle(to.traits.lifecycle.clone());
            edits.push(Edit::Put(recorded_id.clone(), Arc::new(entry)));
        }
        if let Some(old) = step.moved_from() {
            new_ids.insert(old.clone(), id.clone());
        }
    }
    if !new_ids.is_empty() {
        edits.push(Edit::Move(new_ids));
    }
    edits
}

/// A refresh-only plan, from its approval to its end in one save.
pub async fn accept(
    context: &Context,
    writer: &mut RecordWriter<impl Store>,
    drift: &Drift,
    reality: &Reality,
    approval: Approval,
    revision: &str,
) -> Result<(), StoreError> {
    let record = writer.record();
    let mut approved = Approved::default();
    let mut puts = Vec::new();
    for (id, drifted) in drift.differing() {
        let entry = &record.resources[id];
        let from = entry.existing(reality.served[id].binding.clone(), &entry.object);
        approved.steps.insert(id.clone(), Step::Accept { from });
        let settings =
            if let DriftState::Changed { settings, .. } = &drifted.state { &settings[..] } else { &[] };
        let shape = &reality.served[id].schema.settings;
        let entry = accepted(entry, reality.object(id), settings, context.uncompared(&entry.intended), shape);
        puts.push(Edit::Put(id.clone(), Arc::new(entry)));
    }
    let edits = begin(approval, revision, format!("accept:{}", puts.len()), None, approved);
    writer.save(edits.into_iter().chain(puts).chain([Edit::EndApply(ambient::now())])).await
}
