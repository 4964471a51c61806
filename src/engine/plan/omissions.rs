//! Resources whose changes are left out of the plan: held, held back or deferred.

use std::collections::BTreeSet;

use super::orphans::move_advice;
use super::{Draft, Planner};
use crate::config::settings_path;
use crate::model::EVERYTHING;
use crate::model::{Problem, ResourceId};
use crate::plan::{Cause, Obstacle, Omission, Reading};
use crate::provisioner::{Error, Taken};
use crate::record::Entry;
use crate::value::text::{hint, mention};
use crate::value::{Redactor, Value};

impl<'a> Planner<'a> {
    /// Wrong settings make the file invalid. Any other error blocks only this resource and its dependents.
    pub(super) fn fail(&mut self, draft: &Draft<'a>, error: Error) {
        let id = draft.id;
        let is_absent = matches!(self.reality.readings.get(id), Some(Reading::Absent));
        let error = match error {
            // The file is not at fault here.
            Error::Taken(taken) if is_absent && self.own_holder(draft, &taken).is_none() => {
                Error::Permanent(format!(
                    "its object is gone, and another one has its name; delete that one, or list {id} under `removed` \
                     with `destroy: false` and import that one under another id"
                ))
            }
            other => other,
        };
        let hidden =
            Redactor::of(draft.intended.values().chain([&draft.intended.traits.carried_as_secrets()]));
        let context = self.context;
        let explain = |error: &Error| error.explain(&[&context.caller.secrets, &hidden]);
        let Some(problems) = error.problems() else {
            let why = explain(&error);
            let is_deferred = matches!(error, Error::Deferred(_));
            let mut dependencies = self.file.entry(id).into_iter().flat_map(|it| &it.depends_on);
            if is_deferred && let Some(held) = dependencies.find(|it| self.held_changes.contains_key(it)) {
                return self.hold(id, &draft.intended.config, Some(held));
            }
            let obstacle = if is_deferred { Obstacle::Deferred(why) } else { Obstacle::Unplannable(why) };
            return self.block(id, &draft.intended.config, Cause { obstacle, id: id.clone() }, None);
        };
        for problem in problems {
            let message = match &error {
                Error::Taken(taken) => self.own_holder(draft, taken),
                _ => None,
            };
            let message = message.unwrap_or_else(|| explain(&Error::Permanent(problem.message.clone())));
            let place = match &draft.import {
                Some(_) if problem.path.is_empty() => self.file.import_path(id),
                _ => settings_path(id),
            };
            self.resolver.problems.push(Problem { message, ..problem.clone() }.under(&place).about(id));
        }
    }

    /// What to say if another resource of this record holds the object that a create wants.
    fn own_holder(&self, draft: &Draft<'a>, taken: &Taken) -> Option<String> {
        let holds = |entry: &Entry| {
            let is_named = entry.object.external_id == taken.external_id;
            taken.mark.as_deref() == Some(&entry.key)
                || is_named && entry.intended.provisioner == draft.intended.provisioner
        };
        let (holder, _) = self.record.resources.iter().find(|(id, entry)| *id != draft.id && holds(entry))?;
        let id = draft.id;
        Some(if self.file.resources.contains_key(holder) {
            format!("this is the same object as {holder}; give one of the two another name")
        } else {
            format!(
                "this Environment holds the object as {holder}; if {id} is its new id, add {}",
                move_advice(holder, id)
            )
        })
    }

    /// Leaves `id` unplanned, and all that depends on it. `upstream` is the dependency that it waits for, if any.
    pub(super) fn block(
        &mut self,
        id: &'a ResourceId,
        config: &Value,
        cause: Cause,
        upstream: Option<&ResourceId>,
    ) {
        if self.is_held(id) && !id.is_data() {
            return self.hold(id, config, None);
        }
        self.blocked.insert(id, cause.clone());
        let applied = self.applied(id, config);
        let has_drifted = |entry: &Entry| match self.reality.readings.get(id) {
            Some(Reading::Present { object, .. }) => object.settings != entry.object.settings,
            reading => matches!(reading, Some(Reading::Absent)),
        };
        // A resource that can't be read is listed as unchecked already.
        let is_the_cause = upstream.is_none() && !matches!(cause.obstacle, Obstacle::Unreadable(_));
        let is_missed = if id.is_data() {
            is_the_cause && !self.for_checks_only.contains(id)
        } else {
            is_the_cause || applied.is_none_or(has_drifted) || cause.is_deferral() && !config.is_known()
        };
        self.plan.file_is_applied &= id.is_data() || applied.is_some();
        if is_missed && let Some(resource) = self.file.entry(id) {
            self.omit(id, Omission::new(&resource.type_name, cause, upstream));
        }
        if let Some(entry) = applied {
            self.expect(id, config, entry.object.clone());
        }
    }

    /// Leaves the changes of `id` out of the plan, for its own hold or that of an `upstream` resource that
    /// doesn't exist yet. What depends on it is planned with the object as it is, or else as it was recorded.
    pub(super) fn hold(&mut self, id: &'a ResourceId, config: &Value, upstream: Option<&ResourceId>) {
        let Some(resource) = self.file.entry(id) else { return };
        self.plan.file_is_applied &= id.is_data() || self.applied(id, config).is_some();
        let cause = match upstream.and_then(|other| self.plan.held.get(other)) {
            Some(omission) => omission.cause.clone(),
            None => self.hold_on(id).unwrap_or(Cause { obstacle: Obstacle::Held, id: id.clone() }),
        };
        self.omit(id, Omission::new(&resource.type_name, cause, upstream));
        if let Some(entry) = self.record.resources.get(id) {
            self.expect(id, &entry.intended.config, self.reality.object(id).unwrap_or(&entry.object).clone());
        }
    }

    pub(super) fn omit(&mut self, id: &ResourceId, omission: Omission) {
        let list = match omission.cause.obstacle {
            Obstacle::Unreadable(_)
            | Obstacle::Unplannable(_)
            | Obstacle::Unready(_)
            | Obstacle::Awaited(_)
            | Obstacle::Unreviewed(_) => &mut self.plan.held_back,
            Obstacle::Held => &mut self.plan.held,
            Obstacle::Deferred(_) => &mut self.plan.deferred,
        };
        list.insert(id.clone(), omission);
    }

    pub(super) fn is_held(&self, id: &ResourceId) -> bool {
        self.hold_on(id).is_some()
    }

    /// The cause has the id that is in the annotation, since only releasing that one helps.
    pub(super) fn hold_on(&self, id: &ResourceId) -> Option<Cause> {
        let held = self.request.held;
        let successor = self.record.resources.get(id).and_then(|entry| entry.replaced_by.as_ref());
        let mut names = [Some(id), self.old_ids.get(id).copied(), successor].into_iter().flatten();
        let everything = Some(EVERYTHING).filter(|it| held.contains(*it));
        let named =
            everything.or_else(|| names.find_map(|id| id.enclosing().find(|it| held.contains(*it))))?;
        Some(Cause { obstacle: Obstacle::Held, id: ResourceId::verbatim(named) })
    }

    /// A mistyped hold protects nothing.
    pub(super) fn note_stray_holds(&mut self) {
        let file = self.file;
        let record = self.record;
        let all = file.resources.keys().chain(record.resources.keys()).chain(self.old_ids.values().copied());
        let groups: BTreeSet<_> =
            all.filter(|_| !self.request.held.is_empty()).flat_map(ResourceId::enclosing).collect();
        let is_known = |id: &str| {
            id == EVERYTHING
                || groups.contains(id)
                || record.creating.contains_key(id)
                || file.handovers.moved.get(id).is_some_and(|(_, to)| self.old_ids.contains_key(to))
        };
        for id in self.request.held.iter().filter(|id| !is_known(id)).take(10) {
            let hint = hint(id, record.resources.keys().map(|id| &**id));
            self.plan.notes.insert(format!(
                "the hold annotation names {}, which is no resource here{hint}",
                mention(id)
            ));
        }
    }
}
