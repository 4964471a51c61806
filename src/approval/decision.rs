//! The one decision.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::auto::{self, Objection};
use super::{Controls, Deletion, barrier};
use crate::api::{ApprovalMode, Ids};
use crate::engine::{Clearance, Held, Hold};
use crate::model::{ApplyId, Consent, Graph, PlanId, PreviewId, ResourceId};
use crate::plan::PlanOutcome;
use crate::record::{Apply, Approved, Authority, Edit, Owner, Record, Safeguard, Step, StopReason, Verdict};

/// A plan that was just made, with its ids.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub outcome: &'a PlanOutcome,
    pub ids: &'a Ids,
    /// The id of a Preview that has shown this very plan.
    pub previewed_as: Option<&'a PreviewId>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// Nothing is read, planned or applied.
    Rest,
    /// The cancel came after this apply had failed. It still keeps the modes from trying again.
    RecordCancel(ApplyId),
    /// Refresh and plan, and then ask again.
    Plan,
    /// Nothing is approved. A mode that would apply the plan says why it doesn't.
    Wait(Option<Objection>),
    /// Take the drift into the record.
    Accept(PlanId, Consent),
    Start(PlanId, Authority, Consent),
    /// The record has a running apply.
    Running(Clearance),
}

/// Whether a change may start or go on. There are no `controls` if the Environment is gone.
pub fn decide(
    controls: Option<&Controls>,
    record: &Record,
    plan: Option<Candidate<'_>>,
    now: Timestamp,
) -> Decision {
    if let Some((apply, approved)) = record.running() {
        return Decision::Running(clearance(controls, record, apply, approved));
    }
    let Some(controls) = controls else { return Decision::Rest };
    if let Some(apply) = record.last_change()
        && controls.cancels.as_deref() == Some(&apply.id)
        && apply.verdict == Verdict::Failed
        && !apply.is_cancelled
    {
        return Decision::RecordCancel(apply.id.clone());
    }
    if controls.is_suspended || controls.deletion == Deletion::Retain {
        return Decision::Rest;
    }
    let Some(Candidate { outcome, ids, previewed_as }) = plan else { return Decision::Plan };
    if controls.mode == ApprovalMode::Never {
        return Decision::Wait(None);
    }
    let approved = controls.approves.as_ref().filter(|id| record.apply_of(id).is_none());
    if let Some(id) = approved
        && ids.accept.as_ref().is_some_and(|accept| accept.id == **id)
    {
        return Decision::Accept(id.clone(), controls.consent_to(id, None));
    }
    let (Some(id), Ok(plan)) = (ids.current_id(), outcome.plan()) else { return Decision::Wait(None) };
    if let Some(objection) = others_to_wait_for(controls, outcome) {
        return Decision::Wait(Some(objection));
    }
    let preview = previewed_as
        .filter(|it| controls.approves_preview.as_ref() == Some(it) && record.apply_approved_as(it).is_none())
        .map(|it| &**it);
    let is_approved = approved == Some(&id) || preview.is_some();
    let consent = is_approved.then(|| controls.consent_to(&id, preview));
    if let Some(barrier) = barrier::to_start(controls, plan, &id, consent.as_ref(), now) {
        return Decision::Wait(Some(Objection::Policy(barrier)));
    }
    if let Some(consent) = consent {
        return Decision::Start(id, Authority::Annotation, consent);
    }
    match auto::authority(controls, outcome, record, now) {
        Ok(authority) => {
            let overridden = controls.override_of(&id, None).cloned();
            Decision::Start(id, authority, Consent { overridden, ..Consent::default() })
        }
        Err(objection) => Decision::Wait(objection),
    }
}

fn others_to_wait_for(controls: &Controls, outcome: &PlanOutcome) -> Option<Objection> {
    if controls.deletion.destroys() {
        return awaited_consumers(controls);
    }
    let only_repairs_drift = outcome.plan().is_ok_and(|plan| plan.file_is_applied);
    if only_repairs_drift {
        None
    } else {
        controls.unmet_dependency.clone().map(Objection::OtherEnvironments)
    }
}

/// They hold a deletion up also when there is nothing to destroy but the outputs.
pub fn awaited_consumers(controls: &Controls) -> Option<Objection> {
    let consumers = controls.consumers.as_ref()?;
    Some(Objection::OtherEnvironments(format!(
        "The destroy waits until its outputs are no longer used by {consumers}."
    )))
}

fn clearance(controls: Option<&Controls>, record: &Record, apply: &Apply, approved: &Approved) -> Clearance {
    let Some(controls) = controls else { return Clearance::Stop(StopReason::Orphaned) };
    let owner = approved.owner.clone().unwrap_or_else(|| presumed_owner(controls, apply, approved));
    if let Some(reason) = reason_to_stop(controls, apply, &owner) {
        return Clearance::Stop(reason);
    }
    let is_in_a_replacement =
        approved.steps.iter().any(|(id, step)| step.deletes_first() && record.report.is_halfway(id));
    let is_paused = controls.is_suspended || barrier::to_go_on(controls, apply).is_some();
    let held = || held(controls, record, approved, owner.authority);
    match reason_to_wind_down(controls, apply, &owner) {
        Some(reason) if !is_paused => Clearance::WindDown(reason, held()),
        Some(reason) if !is_in_a_replacement => Clearance::Stop(reason),
        reason if is_paused => Clearance::Pause(reason),
        _ => Clearance::Go(held()),
    }
}

/// For these, not even a replacement is completed.
fn reason_to_stop(controls: &Controls, apply: &Apply, owner: &Owner) -> Option<StopReason> {
    use StopReason::{Observing, Orphaned, Restored, Retained};
    if let Some(reason @ (Observing | Orphaned | Restored | Retained)) = apply.stopped {
        return Some(reason);
    }
    if owner.uid != controls.uid {
        return Some(Orphaned);
    }
    if controls.deletion == Deletion::Retain {
        return Some(Retained);
    }
    // A deletion can't be taken back, so only a restore can have undone it.
    if owner.is_destroy && !controls.deletion.destroys() {
        return Some(Restored);
    }
    if controls.mode == ApprovalMode::Never {
        return Some(Observing);
    }
    None
}

fn reason_to_wind_down(controls: &Controls, apply: &Apply, owner: &Owner) -> Option<StopReason> {
    if controls.cancels.as_deref() == Some(&apply.id) {
        return Some(StopReason::Cancelled);
    }
    if apply.stopped.is_some() {
        return apply.stopped;
    }
    if controls.is_apply_denied {
        return Some(StopReason::Denied);
    }
    let is_still_allowed = match owner.authority {
        Authority::Annotation => true,
        Authority::SelfHeal => matches!(controls.mode, ApprovalMode::SelfHeal | ApprovalMode::Auto),
        Authority::Auto => controls.mode == ApprovalMode::Auto,
        Authority::Destroy => controls.deletion == Deletion::Destroy,
    };
    let is_refused_by_a_policy = owner.authority != Authority::Annotation
        && barrier::refusal_of(controls, owner.authority, owner.is_destroy).is_some();
    if !is_still_allowed || is_refused_by_a_policy {
        return Some(StopReason::ModeLowered);
    }
    // Until the status shows the apply, people still see a plan that they can take back.
    let is_announced = controls.announced.as_deref() == Some(&apply.id);
    let is_still_approved = controls.approves.as_ref() == Some(&apply.plan)
        || controls
            .approves_preview
            .as_deref()
            .is_some_and(|id| apply.consent.preview.as_deref() == Some(id));
    let is_withdrawn = owner.authority == Authority::Annotation && !is_still_approved;
    let has_another_file = !owner.is_destroy && controls.revision != apply.revision;
    if !is_announced && (is_withdrawn || has_another_file) {
        return Some(StopReason::Withdrawn);
    }
    None
}

fn held(controls: &Controls, record: &Record, approved: &Approved, authority: Authority) -> Held {
    let is_named = |id: &ResourceId| {
        let has_lapsed = authority != Authority::Annotation && id.is_among(&controls.lapsed);
        id.is_among(&controls.held) || controls.held_before_move.contains(&**id) || has_lapsed
    };
    let unsaved = new_safeguards(controls, record);
    let guarded: BTreeSet<_> = record.safeguards.iter().chain(&unsaved).map(|(id, _)| id).collect();
    let mut held = Held::new();
    for (id, step) in &approved.steps {
        let successor = step.from().and_then(|from| from.replaced_by.as_ref());
        let mut names = [Some(id), step.moved_from(), successor].into_iter().flatten();
        if !id.is_data() && names.any(is_named) {
            held.insert(id.clone(), Hold::Annotation);
        } else if step.destroys() && guarded.contains(id) {
            held.insert(id.clone(), Hold::Protected);
        }
    }
    let stopped = held.keys().filter(|id| !record.report.has_ended(id));
    for id in dependents(&approved.graph, stopped.collect()) {
        if approved.steps.get(id).is_some_and(Step::deletes_first) {
            held.entry(id.clone()).or_insert(Hold::Dependency);
        }
    }
    held
}

/// All that depends on any of the `ids`, directly or not.
fn dependents<'a>(graph: &'a Graph, ids: Vec<&ResourceId>) -> BTreeSet<&'a ResourceId> {
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for (user, dependencies) in graph {
        for dependency in dependencies {
            users.entry(dependency).or_default().push(user);
        }
    }
    let mut found = BTreeSet::new();
    let mut open: Vec<_> = ids.into_iter().filter_map(|id| users.get(id)).flatten().copied().collect();
    while let Some(id) = open.pop() {
        if found.insert(id) {
            open.extend(users.get(id).into_iter().flatten());
        }
    }
    found
}

/// What is said during an apply and has to outlast it, as far as the record doesn't have it yet.
pub fn lasting_edits(controls: &Controls, record: &Record) -> Vec<Edit> {
    let safeguards = new_safeguards(controls, record).into_iter().map(|(id, it)| Edit::Safeguard(id, it));
    let running = record.running().map(|(apply, _)| apply).filter(|it| it.consent.overridden.is_none());
    let overridden =
        running.and_then(|apply| controls.override_of(&apply.plan, apply.consent.preview.as_deref()));
    safeguards
        .chain(overridden.cloned().map(Edit::Override))
        .chain(controls.policies.bindings(record))
        .collect()
}

/// What the file says against losing objects, as far as neither the record nor its running apply has it yet.
fn new_safeguards(controls: &Controls, record: &Record) -> Vec<(ResourceId, Safeguard)> {
    let Some((_, approved)) = record.running() else { return Vec::new() };
    // The record has the ids after the apply's moves, which the file may have taken back.
    let moves = approved.steps.iter().filter_map(|(id, step)| Some((step.moved_from()?, id)));
    let under_old_ids = moves.filter_map(|(old, id)| Some((id, controls.safeguards.get(old)?)));
    let is_new = |(id, safeguard): &(ResourceId, Safeguard)| {
        let step = approved.steps.get(id);
        match (step.and_then(Step::to), record.resources.get(id), safeguard) {
            _ if step.is_some_and(Step::destroys) => true,
            (Some(goal), _, Safeguard::Protect) => !goal.traits.lifecycle.prevent_destroy,
            (Some(_), _, Safeguard::Leave) => true,
            (None, Some(entry), Safeguard::Protect) => !entry.intended.is_protected(),
            (None, Some(entry), Safeguard::Leave) => !entry.is_leaving,
            (None, None, _) => record.creating.contains_key(id),
        }
    };
    let said = controls.safeguards.iter().chain(under_old_ids).map(|(id, it)| (id.clone(), *it));
    said.filter(|it| is_new(it) && !record.safeguards.contains(it)).collect()
}

/// Formats 1 and 2 name no owner. An object that is younger than the apply can't be it, and only a destroy
/// has an empty graph.
fn presumed_owner(controls: &Controls, apply: &Apply, approved: &Approved) -> Owner {
    let only_removes =
        approved.steps.values().all(|step| matches!(step, Step::Delete { .. } | Step::Forget { .. }));
    let is_destroy = controls.deletion != Deletion::NotRequested && only_removes && approved.graph.is_empty();
    let authority = match (&apply.unasked, is_destroy) {
        (None, _) => Authority::Annotation,
        (Some(_), true) => Authority::Destroy,
        (Some(_), false) => Authority::SelfHeal,
    };
    let uid = if controls.created <= apply.started { controls.uid.clone() } else { String::new() };
    Owner { uid, is_destroy, authority }
}
