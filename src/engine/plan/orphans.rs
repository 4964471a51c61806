//! Recorded resources that the file no longer has: each is deleted or forgotten.

use std::collections::BTreeMap;

use super::Planner;
use crate::model::{Binding, Problem, ResourceId};
use crate::plan::{Change, HeldBack};
use crate::record::{Entry, Existing, Step};
use crate::value::Path;

type Reasons<'a> = BTreeMap<&'a ResourceId, String>;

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
        let with_reason = |reason: &str, test: &dyn Fn(&ResourceId) -> bool| -> Reasons<'a> {
            orphans.iter().filter(|(id, _)| test(id)).map(|(id, _)| (*id, reason.to_owned())).collect()
        };
        let unchecked =
            with_reason("it is unchecked", &|id| !is_forgotten(id) && self.reality.obstacle(id).is_some());
        let mut blocked = self.with_all_used(unchecked, self.blocked.keys().copied());
        let held = with_reason("it is named in the hold annotation", &|id| self.is_held(id));
        let mut held =
            self.with_all_used(held, file.resources.keys().filter(|id| self.plan.held.contains_key(*id)));
        for (id, entry) in orphans {
            self.plan.file_is_applied = false;
            let waiting = |reason| HeldBack { type_name: entry.intended.type_name.clone(), reason };
            match (held.remove(id), blocked.remove(id), self.known(id)) {
                (Some(reason), ..) => _ = self.plan.held.insert(id.clone(), waiting(reason)),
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
                (_, None, Some(known)) => _ = self.plan.changes.insert(id.clone(), known.deletion()),
                (_, reason, _) => {
                    _ = self.plan.held_back.insert(id.clone(), waiting(reason.unwrap_or_default()))
                }
            }
        }
    }

    /// A delete waits while anything that may still use the resource does.
    fn with_all_used(
        &self,
        mut reasons: Reasons<'a>,
        staying: impl Iterator<Item = &'a ResourceId>,
    ) -> Reasons<'a> {
        let resources = &self.record.resources;
        let mut deposed = BTreeMap::<_, Vec<_>>::new();
        for (id, entry) in resources {
            if let Some(successor) = &entry.replaced_by {
                deposed.entry(successor).or_default().push(id);
            }
        }
        let mut users: Vec<_> = staying.chain(reasons.keys().copied()).collect();
        while let Some(user) = users.pop() {
            let used = resources.get(user).into_iter().flat_map(|entry| &entry.intended.traits.depends_on);
            let earlier = used.clone().chain([user]).filter_map(|id| deposed.get(id)).flatten().copied();
            for used in used.chain(earlier) {
                let is_deleted =
                    !self.file.resources.contains_key(used) && !self.file.handovers.forgotten.contains(used);
                if is_deleted && !reasons.contains_key(used) {
                    reasons.insert(used, format!("it waits for {user}"));
                    users.push(used);
                }
            }
        }
        reasons
    }
}

/// The change that forgets an entry. It needs neither a read nor a Provisioner.
fn forgetting(entry: &Entry) -> Change {
    let type_name = entry.intended.type_name.clone();
    let provisioner = entry.intended.provisioner.clone();
    let from = Existing {
        settings: None,
        ..entry.existing(Binding { type_name, provisioner, target: String::new() }, &entry.object)
    };
    Change::of(Step::Forget { from, unprotects: entry.intended.is_protected() })
}
