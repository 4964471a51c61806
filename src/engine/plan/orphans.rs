//! Recorded resources that the file no longer has: each is deleted or forgotten.

use std::collections::{BTreeMap, VecDeque};

use super::Planner;
use crate::model::{Problem, ResourceId, digest};
use crate::plan::{Cause, Change, Obstacle, Omission};
use crate::record::{Entry, Existing, Step};
use crate::value::{Path, Revealed};

/// Each with its root cause, and the resource that it waits for unless it is the cause itself.
type Waiting<'a> = BTreeMap<&'a ResourceId, (Cause, Option<&'a ResourceId>)>;

impl<'a> Planner<'a> {
    pub(super) fn plan_orphans(&mut self) {
        let file = self.file;
        let record = self.record;
        let orphans: Vec<_> =
            record.resources.iter().filter(|(id, _)| !file.resources.contains_key(*id)).collect();
        if orphans.is_empty() {
            return;
        }
        let is_forgotten = |id: &ResourceId| file.handovers.forgotten.contains(id);
        let with_cause = |cause: &dyn Fn(&ResourceId) -> Option<Cause>| -> Waiting<'a> {
            orphans.iter().filter_map(|&(id, _)| Some((id, (cause(id)?, None)))).collect()
        };
        let unchecked = with_cause(&|id| {
            let why = self.reality.obstacle(id).filter(|_| !is_forgotten(id))?;
            Some(Cause { obstacle: Obstacle::Unreadable(why.to_owned()), id: id.clone() })
        });
        let unsure = orphans.iter().filter(|(id, _)| !is_forgotten(id)).filter_map(|(id, _)| {
            self.waiting_for_keys(id).map(|(cause, entry)| (*id, (cause, Some(entry))))
        });
        let unchecked = unchecked.into_iter().chain(unsure).collect();
        let mut blocked =
            self.with_all_used(unchecked, self.blocked.iter().map(|(id, cause)| (*id, cause.clone())));
        let held = with_cause(&|id| self.hold_on(id));
        let staying =
            file.resources.keys().filter_map(|id| Some((id, self.plan.held.get(id)?.cause.clone())));
        let mut held = self.with_all_used(held, staying);
        let new = file.resources.iter().filter(|(id, _)| !record.resources.contains_key(*id));
        let mut created = BTreeMap::<_, VecDeque<_>>::new();
        for (id, resource) in new {
            if let Some(planned) = self.scope.resources.get(id) {
                created
                    .entry(digest(&(&resource.type_name, Revealed(&planned.config))))
                    .or_default()
                    .push_back(id);
            }
        }
        // A mistyped key lets the instance be deleted that was to be kept.
        let strays = file
            .handovers
            .forgotten
            .iter()
            .filter(|id| id.is_instance() && !record.resources.contains_key(*id));
        let stray_removals: BTreeMap<_, _> = strays.map(|id| (id.name(), id)).collect();
        for (id, entry) in orphans {
            self.plan.file_is_applied = false;
            let waiting = |(cause, user)| Omission::new(&entry.intended.type_name, cause, user);
            match (held.remove(id), blocked.remove(id), self.known(id)) {
                (Some(hold), ..) => self.omit(id, waiting(hold)),
                _ if is_forgotten(id) => _ = self.plan.changes.insert(id.clone(), forgetting(entry)),
                (_, None, Some(known)) if entry.intended.is_protected() && known.real.is_some() => {
                    let message = format!(
                        "{id} would be deleted, but it was recorded with prevent-destroy; to lift that, keep it in the file \
                         without prevent-destroy and approve the plan, or list it under `removed` with `destroy: false`"
                    );
                    self.resolver
                        .problems
                        .push(Problem { in_key: true, ..Problem::new(Path::of(["resources"]), message) });
                }
                (_, None, Some(known)) => {
                    self.note_rename(id, entry, &mut created);
                    if let Some(stray) = stray_removals.get(id.name()) {
                        self.plan.notes.insert(format!(
                            "`removed` names {stray}, which is not recorded, so it keeps nothing"
                        ));
                    }
                    self.plan.changes.insert(id.clone(), known.deletion());
                }
                (_, Some(obstacle), _) => self.omit(id, waiting(obstacle)),
                // What can't be read is blocked, so every other orphan is known.
                (_, None, None) => {}
            }
        }
    }

    /// A new id with the settings of one that is deleted was most likely meant as a rename. Like ones pair up
    /// in their order.
    fn note_rename(
        &mut self,
        id: &ResourceId,
        entry: &Entry,
        created: &mut BTreeMap<String, VecDeque<&ResourceId>>,
    ) {
        if entry.replaced_by.is_none()
            && let Some(new) = created
                .get_mut(&digest(&(&entry.intended.type_name, Revealed(&entry.intended.config))))
                .and_then(VecDeque::pop_front)
        {
            self.plan.notes.insert(format!(
                "{new} has the settings of {id}; to keep the object under its new id, add {}",
                move_advice(id, new)
            ));
        }
    }

    /// A delete waits while anything that may still use the resource does.
    fn with_all_used(
        &self,
        mut waiting: Waiting<'a>,
        staying: impl Iterator<Item = (&'a ResourceId, Cause)>,
    ) -> Waiting<'a> {
        let resources = &self.record.resources;
        let mut deposed = BTreeMap::<_, Vec<_>>::new();
        for (id, entry) in resources {
            if let Some(successor) = &entry.replaced_by {
                deposed.entry(successor).or_default().push(id);
            }
        }
        let mut users: Vec<_> =
            staying.chain(waiting.iter().map(|(id, (cause, _))| (*id, cause.clone()))).collect();
        while let Some((user, cause)) = users.pop() {
            let used = resources.get(user).into_iter().flat_map(|entry| &entry.intended.traits.depends_on);
            let earlier = used.clone().chain([user]).filter_map(|id| deposed.get(id)).flatten().copied();
            for used in used.chain(earlier) {
                let is_deleted =
                    !self.file.resources.contains_key(used) && !self.file.handovers.forgotten.contains(used);
                if is_deleted && !waiting.contains_key(used) {
                    waiting.insert(used, (cause.clone(), Some(user)));
                    users.push((used, cause.clone()));
                }
            }
        }
        waiting
    }
}

pub(super) fn move_advice(from: &ResourceId, to: &ResourceId) -> String {
    format!("`moved: [{{from: {}, to: {}}}]`", from.in_yaml(), to.in_yaml())
}

/// The change that forgets an entry. It needs neither a read nor a Provisioner.
fn forgetting(entry: &Entry) -> Change {
    let from =
        Existing { settings: None, ..entry.existing(entry.intended.binding_without_target(), &entry.object) };
    Change::of(Step::Forget { from, unprotects: entry.intended.is_protected() })
}
