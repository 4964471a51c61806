//! What Joomiz last applied, and the form in which that is stored.
//!
//! A record changes only by edits, and its log is those edits in order. Every form here is part of a
//! released format: fields may be added with a default, and never renamed or given another meaning.

mod adoption;
mod apply;
mod creating;
mod entry;
pub mod export;
mod intent;
pub mod log;
mod outputs;
mod safeguard;
mod step;
pub mod tfstate;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use adoption::{Adopted, ImportedState, TypedValues};
pub use apply::{
    Apply, Approved, Authority, OpenRule, Outcome, Owner, Progress, Report, StepReport, StopReason, Unlogged,
    Verdict,
};
pub use creating::Creating;
pub use entry::{Entry, Origin, Soundness};
pub use intent::{Intent, Reconfiguration};
pub use outputs::{OutputChange, OutputNames};
pub use safeguard::Safeguard;
pub use step::{Ephemeral, Existing, Goal, Paperwork, ReplaceOrder, Step, Traits};

use crate::expr::Expr;
use crate::model::{ApplyId, Override, PlanId, ResourceId};
use crate::value::{Value, holds_secrets, revealed};

const APPLIES_KEPT: usize = 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub resources: BTreeMap<ResourceId, Arc<Entry>>,
    /// Creates that were begun and not seen to end.
    pub creating: BTreeMap<ResourceId, Arc<Creating>>,
    /// The file's outputs as last applied. Only their references to resources are left open.
    pub outputs: BTreeMap<String, Expr>,
    /// Newest first.
    pub output_changes: Vec<OutputChange>,
    /// Newest first.
    pub applies: Vec<Apply>,
    /// How each step of the newest apply went.
    pub report: Report,
    /// The approved plan, for as long as its apply has not ended.
    pub approved: Option<Arc<Approved>>,
    /// The outputs of the data entries that this apply has read.
    pub data: BTreeMap<ResourceId, Value>,
    /// What the file has gained during this apply. Steps overwrite entries, so it enters them only at the end.
    pub safeguards: BTreeSet<(ResourceId, Safeguard)>,
    /// By the `to` of their entries in `imports`.
    pub imported_states: BTreeMap<ResourceId, Arc<ImportedState>>,
    pub typed_values: Option<Arc<TypedValues>>,
    /// There until the history has the end of the newest apply.
    pub unlogged: Option<Arc<Unlogged>>,
    /// The ApplyPolicies that have selected the Environment by its labels, each with a digest of its selector.
    pub policies: BTreeMap<String, String>,
}

/// A record changes only by edits, so that saving a step costs no more than the step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "camelCase")]
pub enum Edit {
    Put(ResourceId, #[serde(serialize_with = "revealed")] Arc<Entry>),
    Remove(ResourceId),
    /// The new id for each old one.
    Move(BTreeMap<ResourceId, ResourceId>),
    Data(ResourceId, #[serde(serialize_with = "revealed")] Value),
    BeginCreate(ResourceId, #[serde(serialize_with = "revealed")] Arc<Creating>),
    EndCreate(ResourceId),
    Outputs(#[serde(serialize_with = "revealed")] BTreeMap<String, Expr>),
    OutputsChanged(OutputChange),
    BeginApply(Apply, #[serde(serialize_with = "revealed")] Arc<Approved>),
    Progress(ResourceId, Progress),
    StopApply(ApplyId, StopReason),
    /// Of the running apply.
    Override(Override),
    Unlogged(Option<Arc<Unlogged>>),
    /// A policy's name, and the digest of its selector.
    Bind(String, String),
    Safeguard(ResourceId, Safeguard),
    EndApply(Timestamp),
    ImportState(ResourceId, Arc<ImportedState>),
    /// The `to` of such an import, and the address of an object that it has brought.
    TakeFromState(ResourceId, ResourceId),
    TypedValues(#[serde(serialize_with = "revealed")] Arc<TypedValues>),
    /// Nothing is left of what the last applied plan failed at.
    Settle,
    /// Restates the applies in a snapshot.
    Applies(Vec<Apply>, Report, #[serde(serialize_with = "revealed")] Option<Arc<Approved>>),
}

holds_secrets!(Edit);

impl Record {
    /// About the bytes that its resources take in memory.
    pub fn weight(&self) -> usize {
        self.resources.values().map(|entry| entry.weight()).sum()
    }

    pub fn edit(&mut self, edit: Edit) {
        match edit {
            Edit::Put(id, entry) => _ = self.resources.insert(id, entry),
            Edit::Remove(id) => _ = self.resources.remove(&id),
            Edit::Move(new_ids) => self.rename(&new_ids),
            Edit::Data(id, outputs) => _ = self.data.insert(id, outputs),
            Edit::BeginCreate(id, creating) => self.begin_create(id, creating),
            Edit::EndCreate(id) => _ = self.creating.remove(&id),
            Edit::Outputs(outputs) => self.outputs = outputs,
            Edit::OutputsChanged(change) => {
                self.output_changes.insert(0, change);
                self.output_changes.truncate(APPLIES_KEPT);
            }
            Edit::BeginApply(apply, approved) => {
                self.applies.insert(0, apply);
                self.applies.truncate(APPLIES_KEPT);
                self.report = Report::waiting_for(&approved);
                self.approved = Some(approved);
            }
            Edit::Progress(id, progress) => self.report.advance(&id, progress),
            Edit::StopApply(id, reason) => {
                if let Some(apply) = self.applies.iter_mut().find(|apply| apply.id == id) {
                    apply.stopped = Some(reason);
                    apply.is_cancelled |= reason == StopReason::Cancelled;
                }
            }
            Edit::Override(given) => {
                if let Some(apply) = self.applies.first_mut() {
                    apply.consent.overridden = Some(given);
                }
            }
            Edit::Unlogged(unlogged) => self.unlogged = unlogged,
            Edit::Bind(policy, selector) => _ = self.policies.insert(policy, selector),
            Edit::Safeguard(id, safeguard) => _ = self.safeguards.insert((id, safeguard)),
            Edit::EndApply(now) => {
                self.approved = None;
                self.data.clear();
                for (id, safeguard) in std::mem::take(&mut self.safeguards) {
                    self.keep_safeguard(&id, safeguard);
                }
                if let Some(apply) = self.applies.first_mut() {
                    apply.finished = Some(now);
                    apply.verdict = self.report.close(apply.stopped);
                    // A cancel also holds for what the plan had deferred.
                    apply.is_settled = apply.verdict == Verdict::Succeeded && !apply.is_cancelled;
                }
            }
            Edit::ImportState(to, state) => _ = self.imported_states.insert(to, state),
            Edit::TakeFromState(to, address) => {
                if let Some(state) = self.imported_states.get_mut(&to).map(Arc::make_mut) {
                    state.open.remove(&address);
                    state.taken.insert(address);
                }
            }
            Edit::TypedValues(values) => self.typed_values = Some(values),
            Edit::Settle => {
                if let Some(apply) = self.applies.iter_mut().find(|apply| !apply.plan.is_refresh_only()) {
                    apply.is_settled = true;
                }
            }
            Edit::Applies(applies, report, approved) => {
                (self.applies, self.report, self.approved) = (applies, report, approved);
            }
        }
    }

    fn keep_safeguard(&mut self, id: &ResourceId, safeguard: Safeguard) {
        let keep = |intended: &mut Intent, is_leaving: &mut bool| match safeguard {
            Safeguard::Protect => intended.traits.lifecycle.prevent_destroy = true,
            Safeguard::Leave => *is_leaving = true,
        };
        if let Some(entry) = self.resources.get_mut(id).map(Arc::make_mut) {
            keep(&mut entry.intended, &mut entry.is_leaving);
        }
        if let Some(open) = self.creating.get_mut(id).map(Arc::make_mut) {
            keep(&mut open.intended, &mut open.is_leaving);
        }
    }

    /// An open create of another key is not overwritten: it gets an id of its own, and is still looked for.
    fn begin_create(&mut self, id: ResourceId, creating: Arc<Creating>) {
        let key = creating.incarnation.key.clone();
        if let Some(mut earlier) = self.creating.insert(id.clone(), creating)
            && earlier.incarnation.key != key
        {
            let aside = id.of_deposed(&earlier.incarnation.key);
            let displaced = Arc::make_mut(&mut earlier);
            displaced.first_id.get_or_insert(id);
            self.creating.insert(aside, earlier);
        }
    }

    fn rename(&mut self, new_ids: &BTreeMap<ResourceId, ResourceId>) {
        let renamed = |id: &ResourceId| new_ids.get(id).unwrap_or(id).clone();
        rekey(&mut self.resources, new_ids);
        for (old, new) in new_ids {
            if let Some(mut creating) = self.creating.remove(old) {
                Arc::make_mut(&mut creating).first_id.get_or_insert_with(|| old.clone());
                self.begin_create(new.clone(), creating);
            }
        }
        for entry in self.resources.values_mut() {
            if entry
                .intended
                .traits
                .depends_on
                .iter()
                .chain(&entry.replaced_by)
                .any(|id| new_ids.contains_key(id))
            {
                let Entry { intended: Intent { traits, triggers, .. }, replaced_by, .. } =
                    Arc::make_mut(entry);
                traits.depends_on = traits.depends_on.iter().map(renamed).collect();
                if let Value::Map(triggers) = triggers {
                    *triggers = std::mem::take(triggers)
                        .into_iter()
                        .map(|(it, value)| (renamed_reference(it, new_ids), value))
                        .collect();
                }
                *replaced_by = replaced_by.as_ref().map(renamed);
            }
        }
        for expr in self.outputs.values_mut() {
            *expr = expr.rewrite(&|reference| Expr::Reference(reference.renamed(new_ids)));
        }
    }

    /// The fewest edits that make this record from an empty one.
    pub fn snapshot(&self) -> Vec<Edit> {
        let resources = self.resources.iter().map(|(id, entry)| Edit::Put(id.clone(), entry.clone()));
        let creating = self.creating.iter().map(|(id, it)| Edit::BeginCreate(id.clone(), it.clone()));
        let applies = Edit::Applies(self.applies.clone(), self.report.clone(), self.approved.clone());
        let data = self.data.iter().map(|(id, outputs)| Edit::Data(id.clone(), outputs.clone()));
        let safeguards = self.safeguards.iter().map(|(id, it)| Edit::Safeguard(id.clone(), *it));
        resources
            .chain(creating)
            .chain(data)
            .chain(safeguards)
            .chain(self.imported_states.iter().map(|(to, it)| Edit::ImportState(to.clone(), it.clone())))
            .chain(self.typed_values.clone().map(Edit::TypedValues))
            .chain(self.unlogged.clone().map(|it| Edit::Unlogged(Some(it))))
            .chain(self.policies.iter().map(|(name, it)| Edit::Bind(name.clone(), it.clone())))
            .chain(self.output_changes.iter().rev().cloned().map(Edit::OutputsChanged))
            .chain([Edit::Outputs(self.outputs.clone()), applies])
            .collect()
    }

    /// The edit that notes a change of these outputs. A value that changes all the time is noted once an hour.
    pub fn note_outputs(&self, names: OutputNames, revision: &str, now: Timestamp) -> Option<Edit> {
        let is_repeat = self.output_changes.first().is_some_and(|last| {
            last.names == names && last.revision == revision && now.duration_since(last.time).as_hours() < 1
        });
        if names.is_empty() || is_repeat {
            return None;
        }
        Some(Edit::OutputsChanged(OutputChange { time: now, revision: revision.to_owned(), names }))
    }

    /// False until a first plan is approved. Such a record is never stored.
    pub fn has_begun(&self) -> bool {
        !self.applies.is_empty()
    }

    pub fn apply_of(&self, plan: &PlanId) -> Option<&Apply> {
        self.applies.iter().find(|apply| apply.plan == *plan)
    }

    /// The apply that an approval of this id has started, be it a plan's or a Preview's.
    pub fn apply_approved_as(&self, id: &str) -> Option<&Apply> {
        self.applies.iter().find(|apply| *apply.plan == *id || apply.consent.preview.as_deref() == Some(id))
    }

    /// The apply that has not ended, with its approved plan.
    pub fn running(&self) -> Option<(&Apply, &Approved)> {
        self.applies.first().zip(self.approved.as_deref())
    }

    /// The newest apply that did more than take drift into the record.
    pub fn last_change(&self) -> Option<&Apply> {
        self.applies.iter().find(|apply| !apply.plan.is_refresh_only())
    }

    /// None once an apply has made them stale.
    pub fn current_typed_values(&self) -> Option<&TypedValues> {
        self.typed_values
            .as_deref()
            .filter(|it| self.applies.first().is_some_and(|apply| apply.id == it.apply))
    }

    /// The last apply, if it was cancelled and some of its work is still to do.
    pub fn open_cancel(&self) -> Option<&Apply> {
        self.last_change().filter(|apply| apply.is_cancelled && !apply.is_settled)
    }

    /// The newest apply, if it failed and what it failed at is still to do.
    pub fn open_failure(&self) -> Option<&Apply> {
        self.applies.first().filter(|apply| apply.verdict == Verdict::Failed && !apply.is_settled)
    }

    /// Every value that may hold something sensitive.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        let creating =
            self.creating.values().flat_map(|it| it.intended.values().chain([&it.incarnation.password]));
        let passwords = self.approved.iter().flat_map(|it| it.incarnations.values()).map(|it| &it.password);
        let adopted = self.approved.iter().flat_map(|it| it.adopted.values()).map(|it| &it.entry);
        let entries = self.resources.values().map(AsRef::as_ref).chain(adopted).flat_map(Entry::values);
        entries.chain(creating).chain(passwords).chain(self.data.values())
    }
}

fn renamed_reference(text: String, new_ids: &BTreeMap<ResourceId, ResourceId>) -> String {
    let rest = text.strip_prefix("resources.").unwrap_or(&text);
    // The key of an instance may have dots too.
    let mut splits = rest.match_indices('.').map(|(end, _)| rest.split_at(end));
    let renamed = splits.find_map(|(id, part)| Some(format!("{}{part}", new_ids.get(id)?.reference())));
    renamed.unwrap_or(text)
}

/// Gives the entries of a map their new ids.
pub fn rekey<T>(map: &mut BTreeMap<ResourceId, T>, new_ids: &BTreeMap<ResourceId, ResourceId>) {
    let moved = new_ids.iter().filter_map(|(old, new)| Some((new.clone(), map.remove(old)?)));
    let moved: Vec<_> = moved.collect();
    map.extend(moved);
}
