//! What the record takes over without an approval, since nothing real changes by it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Planner;
use crate::engine::propose::Known;
use crate::expr::{Expr, Reference, Scope};
use crate::model::{Lifecycle, Object, ResourceId};
use crate::plan::{Plan, check_ready, synced};
use crate::record::{Edit, Entry, Intent, OutputNames};
use crate::value::Value;

impl<'a> Planner<'a> {
    pub(super) fn latest(&self, id: &ResourceId) -> Option<&Entry> {
        self.updates.get(id).or_else(|| self.record.resources.get(id)).map(AsRef::as_ref)
    }

    /// Takes the file's lifecycle into the record, but never lifts `prevent-destroy`: that needs an approval.
    pub(super) fn record_lifecycle(&mut self, id: &'a ResourceId, lifecycle: &Lifecycle) {
        let Some(entry) = self.latest(id) else { return };
        let lifecycle = Lifecycle {
            prevent_destroy: lifecycle.prevent_destroy || entry.intended.is_protected(),
            ..lifecycle.clone()
        };
        if lifecycle != entry.intended.traits.lifecycle {
            self.updates.insert(id, Arc::new(entry.clone().with_lifecycle(lifecycle)));
        }
    }

    /// For a resource whose file and reality agree.
    pub(super) fn sync_record(&mut self, id: &'a ResourceId, intended: &Intent) {
        let (Some(entry), Some(Known { real: Some(real), .. })) = (self.latest(id), self.known(id)) else {
            return;
        };
        if intended.config.is_known() && intended.triggers.is_known() {
            let mut intended = intended.clone();
            intended.traits.lifecycle.clone_from(&entry.intended.traits.lifecycle);
            let uncompared = self.context.uncompared(&intended).to_vec();
            let mut entry = synced(entry, intended, real, &uncompared);
            if self.request.only_observes
                && let Some(entry) = &mut entry
            {
                entry.object.outputs.clone_from(&self.record.resources[id].object.outputs);
            }
            self.updates.extend(entry.map(|entry| (id, Arc::new(entry))));
        }
    }

    /// The error says why a resource is still not ready since its last change.
    pub(super) fn sync_readiness(&mut self, id: &'a ResourceId) -> Result<(), String> {
        let Some(entry) = self.latest(id).filter(|it| it.is_unready).cloned() else { return Ok(()) };
        let Some(real) = self.reality.object(id) else { return Ok(()) };
        let written = self.file.resources.get(id).and_then(|it| it.ready_when.as_ref());
        // A candidate's condition could spell out a sensitive output.
        let own =
            self.request.reviewed.map(|it| it.file.resources.get(id).and_then(|it| it.ready_when.as_ref()));
        if let Some(condition) = written.and(own.unwrap_or(written)) {
            check_ready(&condition.bind(self.request.inputs), real, &mut self.resolver)?;
        }
        let object = Object { outputs: real.outputs.clone(), ..entry.object.clone() };
        self.updates.insert(id, Arc::new(Entry { object, is_unready: false, ..entry }));
        Ok(())
    }

    pub(super) fn finish(mut self) -> (Plan, Vec<Edit>) {
        let file = self.file;
        let record = self.record;
        self.plan.context.service_account = self.context.caller.service_account.clone();
        self.plan.context.outputs = self.recordable_outputs();
        if !self.plan.changes.is_empty() {
            self.plan.context.graph = file.graph();
            self.plan.context.workspaces = self.context.caller.workspaces.digests();
            self.plan.context.drifted = self.drifted_before_filling();
        }
        if !self.request.only_observes {
            self.follow_outputs();
        }
        // These entries use ids that the record gets only once a move is approved.
        let awaits_move = |id: &ResourceId, entry: &Entry| {
            entry.intended.traits.depends_on.iter().chain([id]).any(|id| self.old_ids.contains_key(id))
        };
        let updates = self.updates.iter().filter(|(id, entry)| !awaits_move(id, entry));
        let mut edits: Vec<_> = updates.map(|(id, entry)| Edit::Put((*id).clone(), entry.clone())).collect();
        let is_unread = |expr: &Expr| {
            let is_open = |it: &Reference| {
                matches!(it, Reference::Pending(_)) || it.resource().is_some_and(ResourceId::is_data)
            };
            expr.references().iter().any(|(_, it)| is_open(it))
        };
        let outputs = self.plan.context.outputs.iter().filter_map(|(name, expr)| {
            Some((name.clone(), if is_unread(expr) { record.outputs.get(name)? } else { expr }.clone()))
        });
        let outputs: BTreeMap<_, _> = outputs.collect();
        // While changes wait, the outputs stay as they are: an application may depend on them.
        let takes_effect = self.plan.file_is_applied && !self.request.only_observes;
        if !takes_effect || self.request.reviewed.is_some() {
            self.plan.outputs = OutputNames::between(&record.outputs, &outputs);
        }
        self.plan.file_is_applied &= !self.request.only_observes || outputs == record.outputs;
        let is_awaited =
            |expr: &Expr| self.awaited_by(expr.references().into_iter().map(|(_, it)| it)).is_some();
        let lacks_an_output =
            file.outputs.iter().any(|(name, expr)| !outputs.contains_key(name) && is_awaited(expr));
        self.plan.file_is_applied &= !lacks_an_output;
        if takes_effect && outputs != record.outputs {
            edits.push(Edit::Outputs(outputs));
        }
        if self.is_last_apply_made_up_for() {
            edits.push(Edit::Settle);
        }
        (self.plan, edits)
    }

    fn drifted_before_filling(&self) -> BTreeMap<ResourceId, Value> {
        let drifted = self.record.resources.iter().filter_map(|(id, entry)| {
            let real = self.reality.object(id).map_or(&Value::Null, |it| &it.settings);
            let can_be_filled = self.context.directory.settles_late(&entry.intended.provisioner);
            (can_be_filled && *real != entry.object.settings).then(|| (id.clone(), real.clone()))
        });
        drifted.collect()
    }

    /// Whether the last apply has left work, and none of that is still to do.
    fn is_last_apply_made_up_for(&self) -> bool {
        let Plan { changes, held, held_back, .. } = &self.plan;
        // The rest of a cancelled apply may come back under any id, so nothing at all may be left.
        if self.record.open_cancel().is_some() {
            return changes.is_empty() && held.is_empty() && held_back.is_empty() && self.blocked.is_empty();
        }
        let is_open =
            |id| changes.contains_key(id) || held_back.contains_key(id) || self.blocked.contains_key(id);
        let has_deposed = self.record.resources.values().any(|entry| entry.replaced_by.is_some());
        self.record.open_failure().is_some()
            && !has_deposed
            && !self.record.report.failures().any(|(id, _)| is_open(id))
    }

    /// Only references to resources stay open, and those to data that has not been read.
    pub(super) fn recordable_outputs(&self) -> BTreeMap<String, Expr> {
        let scope = |reference: &Reference| match reference.resource() {
            Some(id) if !id.is_data() => Ok(Value::Unknown),
            // The record has no mark for real text, so one that is passed on to the next Environment gets the stricter.
            Some(id) if id.is_environment() => {
                let mut value = self.scope.marking(&[id.clone()].into()).lookup(reference)?;
                let has_real_text = value.holds_real_text();
                value.take_real_marks(&mut Default::default());
                Ok(value.sensitive_if(has_real_text))
            }
            _ => self.scope.lookup(reference),
        };
        self.file.outputs.iter().map(|(name, expr)| (name.clone(), expr.bind(&scope))).collect()
    }

    /// A changed output is recorded only if the outputs Secret holds it. Others may change at every
    /// read, and would turn each refresh into a write.
    fn follow_outputs(&mut self) {
        let mut named = BTreeMap::<_, Vec<_>>::new();
        for expr in self.record.outputs.values().chain(self.plan.context.outputs.values()) {
            for (_, reference) in expr.references() {
                if let Reference::Output { resource, path } = reference {
                    named.entry(resource).or_default().push(path);
                }
            }
        }
        for id in self.record.resources.keys() {
            let (Some(entry), Some(Known { real: Some(real), .. })) = (self.latest(id), self.known(id))
            else {
                continue;
            };
            let old = &entry.object.outputs;
            let new = &real.outputs;
            let is_new_secret =
                |(name, value): (&String, &Value)| value.holds_sensitive() && value != old.field(name);
            let is_published = old != new
                && (named.get(id).into_iter().flatten().any(|path| old.get(path) != new.get(path))
                    || entry.intended.traits.publishes_secrets && new.entries().iter().any(is_new_secret));
            if is_published {
                let object = Object { outputs: new.clone(), ..entry.object.clone() };
                // The new outputs may quote what somebody has typed, and other Environments may read them.
                let foreign = entry.real_texts(&real.settings, &Value::Null).0;
                let texts = [&entry.object.settings, &real.settings].map(Value::texts);
                let foreign =
                    foreign.into_iter().filter(|it| texts.iter().any(|all| all.contains(&**it))).collect();
                self.updates.insert(id, Arc::new(Entry { object, foreign, ..entry.clone() }));
            }
        }
    }
}
