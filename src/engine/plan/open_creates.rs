//! Open creates that no step of the plan takes up again, as when their resource has left the file.
//!
//! Their object may exist, so they stay in the record and in every plan's notes. One leaves when its
//! object is found, when it can no longer land, or when a person approves the plan that forgets it.

use jiff::SignedDuration;

use super::Planner;
use crate::model::{ResourceId, ambient};
use crate::plan::Change;
use crate::record::{Creating, Edit, Existing, Step};

/// How long a create that got no answer is still looked for.
const LATE_CREATE: SignedDuration = SignedDuration::from_hours(24);

impl Planner<'_> {
    /// Returns the edits that close those which can no longer land.
    pub(super) fn plan_open_creates(&mut self) -> Vec<Edit> {
        // Forgetting needs the annotation, so it must not hold up other changes by joining their plan.
        let is_otherwise_done = self.plan.changes.is_empty();
        let mut closed = Vec::new();
        for (id, creating) in &self.record.creating {
            let step = self.plan.changes.get(id).map(|change| &change.step);
            if step
                .is_some_and(|it| it.creates() || it.imports().is_some() || matches!(it, Step::Forget { .. }))
            {
                continue;
            }
            let is_waiting =
                self.is_held(id) || self.plan.held.contains_key(id) || self.blocked.contains_key(id);
            let is_forgotten = self.file.handovers.forgotten.contains(id);
            if is_forgotten && !is_waiting {
                self.forget(id, creating, false);
                continue;
            }
            // No refresh looks for an object that the file forgets.
            let is_uncertain = is_forgotten || self.reality.uncertain.contains(id);
            let is_unchecked = self.reality.obstacle(id).is_some();
            if is_unchecked && !is_uncertain {
                continue;
            }
            if !is_uncertain && ambient::now().duration_since(creating.since) > LATE_CREATE {
                closed.push(Edit::EndCreate(self.old_ids.get(id).copied().unwrap_or(id).clone()));
                continue;
            }
            let subject = format!("{} {id}", creating.intended.type_name);
            self.plan.notes.insert(if is_uncertain {
                format!("{subject} is uncertain: its create was interrupted, and its object may exist")
            } else {
                format!("the create of {subject} got no answer, so Joomiz looks for its object for a day")
            });
            if is_otherwise_done && !is_waiting && !is_unchecked && (is_uncertain || self.request.is_destroy)
            {
                self.forget(id, creating, true);
            }
        }
        closed
    }

    fn forget(&mut self, id: &ResourceId, creating: &Creating, is_uncertain: bool) {
        let key = creating.incarnation.key.clone();
        let is_taken = self.file.resources.contains_key(id) || self.record.resources.contains_key(id);
        let id = if is_taken { id.of_deposed(&key) } else { id.clone() };
        let from = Existing {
            binding: creating.intended.binding_without_target(),
            key,
            external_id: String::new(),
            depends_on: Default::default(),
            settings: None,
            replaced_by: None,
        };
        let step = Step::Forget { from, unprotects: false };
        self.plan.changes.insert(id, Change { is_uncertain, ..Change::of(step) });
    }
}
