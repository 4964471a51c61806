//! What Joomiz last applied, and the form in which that is stored.

mod apply;
mod entry;
pub mod export;
pub mod log;
mod step;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use apply::{Apply, Approved, Outcome, Owner, Progress, Report, Verdict};
pub use entry::{Creating, Entry, Intent, Soundness};
pub use step::{Existing, Goal, Step, Traits};

use crate::expr::Expr;
use crate::model::{PlanId, ResourceId};
use crate::value::Value;

const APPLIES_KEPT: usize = 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    pub resources: BTreeMap<ResourceId, Arc<Entry>>,
    /// Creates that were begun and not seen to end.
    pub creating: BTreeMap<ResourceId, Arc<Creating>>,
    /// The file's outputs as last applied. Only their references to resources are left open.
    pub outputs: BTreeMap<String, Expr>,
    /// Newest first.
    pub applies: Vec<Apply>,
    /// How each step of the newest apply went.
    pub report: Report,
    /// The approved plan, for as long as its apply has not ended.
    pub approved: Option<Arc<Approved>>,
    /// The outputs of the data entries that this apply has read.
    pub data: BTreeMap<ResourceId, Value>,
}

/// A record changes only by edits, so that saving a step costs no more than the step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Edit {
    Put(ResourceId, Arc<Entry>),
    Remove(ResourceId),
    /// The new id for each old one.
    Move(BTreeMap<ResourceId, ResourceId>),
    Data(ResourceId, Value),
    BeginCreate(ResourceId, Arc<Creating>),
    EndCreate(ResourceId),
    Outputs(BTreeMap<String, Expr>),
    BeginApply(Apply, Arc<Approved>),
    Progress(ResourceId, Progress),
    EndApply(Timestamp),
    /// Nothing is left of what the newest apply failed at.
    Settle,
    /// Restates the applies in a snapshot.
    Applies(Vec<Apply>, Report, Option<Arc<Approved>>),
}

impl Record {
    pub fn edit(&mut self, edit: Edit) {
        match edit {
            Edit::Put(id, entry) => _ = self.resources.insert(id, entry),
            Edit::Remove(id) => _ = self.resources.remove(&id),
            Edit::Move(new_ids) => self.rename(&new_ids),
            Edit::Data(id, outputs) => _ = self.data.insert(id, outputs),
            Edit::BeginCreate(id, creating) => _ = self.creating.insert(id, creating),
            Edit::EndCreate(id) => _ = self.creating.remove(&id),
            Edit::Outputs(outputs) => self.outputs = outputs,
            Edit::BeginApply(apply, approved) => {
                self.applies.insert(0, apply);
                self.applies.truncate(APPLIES_KEPT);
                self.report = Report::waiting_for(&approved);
                self.approved = Some(approved);
            }
            Edit::Progress(id, progress) => self.report.advance(&id, progress),
            Edit::EndApply(now) => {
                self.approved = None;
                self.data.clear();
                let verdict = self.report.close();
                if let Some(apply) = self.applies.first_mut() {
                    (apply.finished, apply.verdict) = (Some(now), verdict);
                    apply.is_settled = verdict == Verdict::Succeeded;
                }
            }
            Edit::Settle => self.applies.iter_mut().take(1).for_each(|apply| apply.is_settled = true),
            Edit::Applies(applies, report, approved) => {
                (self.applies, self.report, self.approved) = (applies, report, approved);
            }
        }
    }

    fn rename(&mut self, new_ids: &BTreeMap<ResourceId, ResourceId>) {
        let renamed = |id: &ResourceId| new_ids.get(id).unwrap_or(id).clone();
        rekey(&mut self.resources, new_ids);
        rekey(&mut self.creating, new_ids);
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
        resources.chain(creating).chain(data).chain([Edit::Outputs(self.outputs.clone()), applies]).collect()
    }

    /// False until a first plan is approved. Such a record is never stored.
    pub fn has_begun(&self) -> bool {
        !self.applies.is_empty()
    }

    pub fn apply_of(&self, plan: &PlanId) -> Option<&Apply> {
        self.applies.iter().find(|apply| apply.plan == *plan)
    }

    /// The newest apply, if it failed and what it failed at is still to do.
    pub fn open_failure(&self) -> Option<&Apply> {
        self.applies.first().filter(|apply| apply.verdict == Verdict::Failed && !apply.is_settled)
    }

    /// Every value that may hold something sensitive.
    pub fn values(&self) -> impl Iterator<Item = &Value> {
        let creating =
            self.creating.values().flat_map(|it| it.intended.values().chain([&it.incarnation.password]));
        self.resources.values().flat_map(|entry| entry.values()).chain(creating).chain(self.data.values())
    }
}

fn renamed_reference(text: String, new_ids: &BTreeMap<ResourceId, ResourceId>) -> String {
    let parts = text.strip_prefix("resources.").and_then(|rest| rest.split_once('.'));
    parts.and_then(|(id, rest)| Some(format!("resources.{}.{rest}", new_ids.get(id)?))).unwrap_or(text)
}

/// Gives the entries of a map their new ids.
pub fn rekey<T>(map: &mut BTreeMap<ResourceId, T>, new_ids: &BTreeMap<ResourceId, ResourceId>) {
    let moved = new_ids.iter().filter_map(|(old, new)| Some((new.clone(), map.remove(old)?)));
    let moved: Vec<_> = moved.collect();
    map.extend(moved);
}
