//! Entries whose `for-each` or `enabled` depends on other entries.
//!
//! Not knowing the instances is never taken for having none: those in the record wait with their entry.

use std::collections::{BTreeMap, BTreeSet};

use super::Planner;
use super::configs::Reconfigured;
use crate::allowance::checkpoint;
use crate::config::{File, Resource, Selector};
use crate::lang;
use crate::model::ResourceId;
use crate::plan::{Cause, DataRead, Obstacle, Omission};

/// How much of a file one pass plans.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// Only what the pending entries depend on.
    Selectors,
    All,
}

/// What a pass has learnt for the next.
pub struct Findings {
    pub selected: BTreeMap<(ResourceId, Selector), lang::Value>,
    pub data: BTreeMap<ResourceId, DataRead>,
    pub reconfigured: BTreeMap<ResourceId, Reconfigured>,
}

impl Reach {
    pub fn for_file(file: &File) -> Self {
        if file.pending.is_empty() { Self::All } else { Self::Selectors }
    }

    /// None for all.
    pub fn entries(self, file: &File) -> Option<BTreeSet<&ResourceId>> {
        if self == Self::All {
            return None;
        }
        let mut found = BTreeSet::new();
        let mut open: Vec<_> = file.pending.keys().collect();
        while let Some(id) = open.pop() {
            checkpoint();
            if found.insert(id) {
                open.extend(file.entry(id).into_iter().flat_map(|it| &it.depends_on));
            }
        }
        Some(found)
    }
}

impl<'a> Planner<'a> {
    /// Finds out the instances of a pending entry, or else leaves it out of the plan with the reason.
    pub(super) fn select(&mut self, id: &'a ResourceId, resource: &'a Resource, selector: Selector) {
        let key = (id.clone(), selector);
        let formula = &self.file.selectors[&key];
        let sources = || formula.references().filter_map(|reference| reference.resource());
        let blocked = sources().filter_map(|other| Some((self.blocked.get(other)?.clone(), other)));
        let is_missing = |other: &ResourceId| !self.scope.resources.contains_key(other);
        let held = sources().find_map(|other| {
            Some((self.plan.held.get(other).filter(|_| is_missing(other))?.cause.clone(), other))
        });
        let blocked = blocked.chain(self.awaited_by(formula.references()));
        let (cause, upstream) = match blocked.min_by_key(|(cause, _)| cause.is_deferral()).or(held) {
            Some((cause, other)) => (cause, Some(other)),
            None => {
                let vetted = self.vetted_selector(&key, formula);
                let scope = self.scope.marking(&resource.depends_on);
                let path = id.path().child(selector.key());
                let value = self.resolver.typed(vetted.as_ref().unwrap_or(formula), &path, &scope);
                if value.is_wholly_known() || !value.is_unknown() && value.ty().is_mapping() {
                    self.selected.insert(key, value);
                }
                let key = if id.is_in_a_module() {
                    selector.key().replace('-', "_")
                } else {
                    selector.key().to_owned()
                };
                let why = format!("its {key} is known only after an apply");
                let mut behind = self.file.through_data(sources()).into_iter();
                let obstacle = match self.request.reviewed {
                    Some(_) if !behind.any(|other| self.plan.changes.contains_key(other)) => {
                        Obstacle::Unreviewed(format!("its {key} needs a value that a preview doesn't get"))
                    }
                    _ => Obstacle::Deferred(why),
                };
                (Cause { obstacle, id: id.clone() }, None)
            }
        };
        let (cause, upstream) = if self.is_held(id) {
            (Cause { obstacle: Obstacle::Held, id: id.clone() }, None)
        } else {
            (cause, upstream)
        };
        if cause.obstacle != Obstacle::Held {
            self.blocked.insert(id, cause.clone());
        }
        self.plan.file_is_applied &= id.is_data();
        if !self.for_checks_only.contains(id) {
            self.omit(id, Omission::new(&resource.type_name, cause, upstream));
        }
    }

    /// Why a recorded instance that the file doesn't list has to stay, if it does.
    pub(super) fn waiting_for_keys(&self, id: &ResourceId) -> Option<(Cause, &'a ResourceId)> {
        let entry = self.file.pending_for(id)?;
        let cause = self.blocked.get(entry).or_else(|| Some(&self.plan.held.get(entry)?.cause));
        let unknown = || Cause {
            obstacle: Obstacle::Unplannable("its instances are not known".to_owned()),
            id: entry.clone(),
        };
        Some((cause.cloned().unwrap_or_else(unknown), entry))
    }
}
