//! Drift and changes as data: what a refresh and a plan have found, the digests that approvals stand for,
//! and the words for all of it. Nothing here does I/O or reads a clock.
//!
//! [`Plan`] and [`Drift`] hold values, secrets among them. Whatever is shown of them is made from a
//! [`Document`], which holds only words. No secret is in it, and real text only at [`Detail::Full`].

mod checks;
mod diff;
pub mod document;
mod drift;
mod observation;
mod omission;
mod outcome;
mod outputs;
pub mod previewed;
pub mod published;
mod readiness;
mod references;
pub mod render;
mod report;
pub mod rules;
mod show;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use checks::{CheckResult, Judge};
pub use diff::LONGEST_IN_A_DIFF;
pub use document::Document;
pub use drift::{Drift, DriftState, Drifted, Reading, accepted, synced};
pub use observation::{Filled, Observation, StateSummary};
pub use omission::{Cause, Obstacle, Omission};
pub use outcome::PlanOutcome;
pub use outputs::{RecordScope, lookup_in, outputs_secret_values};
pub use readiness::check_ready;
pub use references::Uncompared;
pub use report::{StepResult, StepSummary, apply_text};
pub use show::Detail;

use crate::config::{File, Selector};
use crate::expr::Expr;
use crate::lang;
use crate::model::{Action, Binding, HoldsData, Remark, ResourceId, digest};
use crate::record::{Approved, Entry, Ephemeral, ImportedState, Intent, OutputNames, Reconfiguration, Step};
use crate::value::{Difference, Line, Path, Revealed, Value};

/// The changes that take reality to the file.
#[derive(Debug, Default)]
pub struct Plan {
    pub revision: String,
    /// As it was planned, with all instances that could be told.
    pub file: Arc<File>,
    pub changes: BTreeMap<ResourceId, Change>,
    /// Resources whose changes can't be planned now.
    pub held_back: BTreeMap<ResourceId, Omission>,
    /// Resources whose changes are left out because of a hold. The plan is whole without them.
    pub held: BTreeMap<ResourceId, Omission>,
    /// Resources that the next plan takes up, once this one is applied. The plan is whole without them.
    pub deferred: BTreeMap<ResourceId, Omission>,
    /// How the file's outputs differ from those that are published.
    pub outputs: OutputNames,
    /// The other outputs whose values may change with the resources.
    pub following_outputs: Vec<String>,
    pub data: BTreeMap<ResourceId, DataRead>,
    pub checks: BTreeMap<String, CheckResult>,
    /// The policies' rules that have matched, or may.
    pub rules: Vec<rules::RuleResult>,
    pub notes: BTreeSet<String>,
    /// The file as it stands has been applied. Any change in the plan is there because of drift.
    pub file_is_applied: bool,
    /// What an approval saves besides the steps.
    pub context: Approved,
    /// The entries that a move gives another type, by their old ids.
    pub converted: BTreeMap<ResourceId, Arc<Entry>>,
    /// What the record is to say of each state that this plan imports from.
    pub imported_states: BTreeMap<ResourceId, Arc<ImportedState>>,
    pub states: Vec<StateSummary>,
    /// The values that the instances of `file` come from.
    pub selected: BTreeMap<(ResourceId, Selector), lang::Value>,
}

#[derive(Debug)]
pub struct Change {
    pub step: Step,
    /// Real text is marked in these, in `lines` and in `forced_by`.
    pub differences: Vec<Difference>,
    /// The differences as people are shown them.
    pub lines: Vec<Line>,
    /// The settings that the file writes. A backend fills in the others.
    pub written: BTreeSet<String>,
    pub remarks: Vec<Remark>,
    pub forced_by: Vec<Path>,
    /// The outputs that will be in the outputs Secret under the resource's id.
    pub secret_outputs: Vec<String>,
    /// Whether the object that ends, if one does, holds data.
    pub holds_data: HoldsData,
    /// An earlier create was interrupted, and its backend can't be asked what came of it.
    pub is_uncertain: bool,
    /// What the backend's call would send besides the settings. It counts for the digest, and is not shown.
    pub unseen: Value,
    /// It only brings drifted settings back to their recorded values.
    pub is_revert: bool,
    pub reconfiguration: Reconfiguration,
    /// The new object of this replacement can exist beside the old one.
    pub may_create_first: bool,
    /// Once `prevent-destroy` is lifted, the next plan replaces the resource.
    pub replacement_follows: bool,
}

/// What a data entry has read, and for which settings.
#[derive(Clone, Debug)]
pub struct DataRead {
    pub intended: Intent,
    pub outputs: Value,
}

impl Plan {
    /// A step that imports and then updates counts as both.
    pub fn count(&self, action: Action) -> usize {
        self.changes.values().filter(|change| change.step.actions().any(|it| it == action)).count()
    }

    /// `+1 ~2 -1 -/+1 import:1`, without the actions that don't occur.
    pub fn summary(&self) -> String {
        use Action::{Create, Delete, Forget, Import, Move, Read, Replace, Unprotect, Update};
        let early = self.changes.values().filter(|change| change.step.creates_first()).count();
        let counted =
            |action| (show::symbol(action), self.count(action) - if action == Replace { early } else { 0 });
        let counts =
            [Create, Update, Delete, Replace].map(counted).into_iter().chain([(show::CREATES_FIRST, early)]);
        let counts = counts
            .chain([Read, Import, Move, Forget, Unprotect].map(counted))
            .filter(|(_, count)| *count > 0);
        counts.map(|(symbol, count)| format!("{symbol}{count}")).collect::<Vec<_>>().join(" ")
    }

    /// Names the first 20 things that the plan changes: `id: path` for each setting that an update gives a
    /// known value, and just the id for any other change. The approval modes use it to notice repeats.
    pub fn settings(&self) -> Vec<String> {
        let all = self.changes.iter().flat_map(|(id, change)| {
            let mut names = BTreeSet::new();
            if change.step.action() == Action::Update {
                let known = change.differences.iter().filter(|it| it.after.is_known());
                names.extend(known.map(|it| format!("{id}: {}", Detail::Public.path(&it.path))));
            }
            if names.is_empty() {
                names.insert(id.to_string());
            }
            names
        });
        all.take(20).collect()
    }

    /// Equal for two plans exactly if one approval stands for both. It covers sensitive values
    /// without a key, so it must be sealed before anyone sees it.
    pub fn digest(&self) -> String {
        let changes: Vec<_> = self.changes.iter().map(|(id, change)| (id, change.content())).collect();
        let content = (&self.context.service_account, changes);
        // No step shows all that it takes from a state, such as a password.
        let states: Vec<_> = self.imported_states.values().map(|it| (&it.lineage, it.serial)).collect();
        if states.is_empty() { digest(&content) } else { digest(&(content, states)) }
    }

    pub fn approved(&self) -> Approved {
        let steps = self.changes.iter().map(|(id, change)| (id.clone(), change.step.clone()));
        Approved { steps: steps.collect(), ..self.context.clone() }
    }
}

#[derive(serde::Serialize)]
struct Content<'a> {
    action: Action,
    from: Option<(Revealed<'a, Binding>, &'a str, &'a str, bool)>,
    to: Option<Revealed<'a, Binding>>,
    differences: Vec<(&'a Path, Revealed<'a, Value>, Revealed<'a, Value>)>,
    /// Two settings that are both known after the apply still differ in what they are made from.
    unknowns: Option<Revealed<'a, Expr>>,
    /// All of a new object, since its lines leave out what no file can set.
    created: Option<Revealed<'a, Value>>,
    is_uncertain: bool,
    unseen: Revealed<'a, Value>,
    // Left out where it says nothing, so that an upgrade retires no plan.
    #[serde(skip_serializing_if = "Option::is_none")]
    manner: Option<([bool; 3], Option<&'a ResourceId>, Option<&'a str>)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ephemerals: Option<Revealed<'a, Vec<Ephemeral>>>,
}

impl Change {
    /// A change that has this step, no differences and no warnings.
    pub fn of(step: Step) -> Self {
        Self {
            step,
            differences: Vec::new(),
            lines: Vec::new(),
            written: BTreeSet::new(),
            remarks: Vec::new(),
            forced_by: Vec::new(),
            secret_outputs: Vec::new(),
            holds_data: HoldsData::No,
            is_uncertain: false,
            unseen: Value::Null,
            is_revert: false,
            reconfiguration: Reconfiguration::None,
            may_create_first: false,
            replacement_follows: false,
        }
    }

    fn content(&self) -> Content<'_> {
        let step = &self.step;
        let (from, to) = (step.from(), step.to());
        let flags = [step.creates_first(), step.keeps_old(), step.unprotects()];
        let manner = (flags, step.moved_from(), step.imports());
        Content {
            action: step.action(),
            created: to
                .filter(|_| step.creates() || step.action() == Action::Read)
                .map(|to| Revealed(&to.planned)),
            is_uncertain: self.is_uncertain,
            ephemerals: to.map(|to| &to.ephemerals).filter(|all| !all.is_empty()).map(Revealed),
            unseen: Revealed(&self.unseen),
            manner: Some(manner).filter(|it| *it != ([false; 3], None, None)),
            from: from.map(|it| (Revealed(&it.binding), &*it.key, &*it.external_id, it.settings.is_some())),
            to: to.map(|to| Revealed(&to.binding)),
            differences: self
                .differences
                .iter()
                .map(|d| (&d.path, Revealed(&d.before), Revealed(&d.after)))
                .collect(),
            unknowns: to.map(|to| &to.config).filter(|config| config.is_open()).map(Revealed),
        }
    }
}
