//! The outputs of other Environments, and who uses those of this one.
//!
//! An output that isn't there holds back only what needs it, and never makes the file invalid.

use std::collections::{BTreeMap, BTreeSet};

use super::Planner;
use crate::allowance::checkpoint;
use crate::config::{Awaited, Consumer, Shared, UsedKeys};
use crate::expr::{Expr, Reference, Resolver, Scope};
use crate::model::{EnvironmentId, Object, Problem, ResourceId};
use crate::plan::{Cause, Obstacle, Omission, RecordScope};
use crate::value::text::{hint, mention};
use crate::value::{Path, Shape, Value};

impl<'a> Planner<'a> {
    pub(super) fn take_producers(&mut self) {
        let inputs = self.request.inputs;
        if !self.request.is_destroy {
            let errors =
                inputs.links.errors.iter().map(|error| Problem::new(Path::of(["environments"]), error));
            self.resolver.problems.extend(errors);
        }
        for (id, keys) in self.file.used_keys() {
            let obstacle = match inputs.links.producer(self.file, id) {
                None => Some(Obstacle::Unreviewed("the Environment's own file doesn't read it".to_owned())),
                Some((producer, Ok(shared))) => {
                    self.take_outputs(id, producer, shared, &keys).map(Obstacle::Awaited)
                }
                Some((producer, Err(Awaited::NotApplied))) => Some(Obstacle::Awaited(format!(
                    "{producer} doesn't exist, or has no applied outputs yet"
                ))),
                Some((producer, Err(Awaited::NotShared))) => Some(Obstacle::Awaited(format!(
                    "{producer} doesn't exist, or its spec.share leaves out namespace {}",
                    inputs.environment.namespace
                ))),
            };
            let Some(obstacle) = obstacle else { continue };
            let cause = Cause { obstacle, id: id.clone() };
            if !self.for_checks_only.contains(id) {
                let type_name = "joomiz/environment".parse().expect("this is a type's name");
                self.omit(id, Omission::new(&type_name, cause.clone(), None));
            }
            // A preview goes on with unknown values.
            if matches!(cause.obstacle, Obstacle::Awaited(_)) {
                self.awaited.insert(id, cause);
            }
        }
    }

    /// Returns why an output that the file needs is missing, if one is.
    fn take_outputs(
        &mut self,
        id: &'a ResourceId,
        producer: &EnvironmentId,
        shared: &Shared,
        keys: &UsedKeys<'_>,
    ) -> Option<String> {
        let given = shared.outputs.entries();
        let missing: Vec<_> = keys.needed.iter().filter(|key| !given.contains_key(**key)).collect();
        let all = given.iter().map(|(key, value)| (key.as_str(), value.clone()));
        let outputs = Value::map(all.chain(missing.iter().map(|key| (**key, Value::Unknown))));
        self.expect(id, &Value::Null, Object { outputs, ..Object::default() });
        self.scope.add_real_texts(id, shared.real_texts.iter().cloned());
        if let Some(key) = missing.first() {
            let verb = if producer.namespace == self.request.inputs.environment.namespace {
                "has"
            } else {
                "shares"
            };
            let hint = hint(key, given.keys().map(String::as_str));
            return Some(format!("{producer} {verb} no applied output {}{hint}", mention(key)));
        }
        let mut used = given.iter().filter(|(key, _)| keys.takes_all || keys.named.contains(key.as_str()));
        let (key, _) = used.find(|(_, value)| !value.is_known())?;
        Some(format!("the output {} of {producer} has no value just now", mention(key)))
    }

    /// The first producer for which one of these references waits.
    pub(super) fn awaited_by<'r>(
        &self,
        references: impl Iterator<Item = &'r Reference>,
    ) -> Option<(Cause, &'a ResourceId)> {
        if self.awaited.is_empty() {
            return None;
        }
        let mut open = references.filter_map(|it| Some((it, self.awaited.get_key_value(it.resource()?)?)));
        let (_, (id, cause)) =
            open.find(|(it, _)| self.scope.lookup(it).is_ok_and(|value| !value.is_known()))?;
        Some((cause.clone(), id))
    }

    /// `planned` is each of the file's outputs as text, as it will be after the apply.
    pub(super) fn note_outputs(&mut self, planned: &BTreeMap<&String, Value>) {
        const MOST_NOTES: usize = 20;
        let links = &self.request.inputs.links;
        let is_preview = self.request.reviewed.is_some();
        // Otherwise the outputs have taken effect already.
        let is_to_come = is_preview || !self.plan.changes.is_empty() || !self.plan.file_is_applied;
        if !is_to_come {
            return;
        }
        let rests_on_a_change = |expr: &Expr| {
            let is_changing = |id| self.plan.changes.contains_key(id) || self.plan.deferred.contains_key(id);
            expr.references().iter().filter_map(|(_, it)| it.resource()).any(is_changing)
        };
        let recorded = self.recordable_outputs();
        let mut resolver = Resolver::default();
        let changes = |name: &&String| {
            let (Some(old), Some(new)) = (self.record.outputs.get(*name), planned.get(name)) else {
                return true;
            };
            let before =
                resolver.resolve(old, &Shape::Text, &Path::default(), &RecordScope(self.record)).value;
            // A candidate must not learn whether it has guessed a secret.
            if !new.is_known() || is_preview && (before.is_sensitive() || new.is_sensitive()) {
                return recorded.get(*name) != Some(old) || rests_on_a_change(&self.file.outputs[*name]);
            }
            before.reveal() != new.reveal()
        };
        let note = |name: &String| {
            checkpoint();
            let users =
                links.name_consumers(|it: &Consumer| it.outputs.is_empty() || it.outputs.contains(name))?;
            let fate = if planned.contains_key(name) { "changes" } else { "goes away" };
            Some(format!("the output {name} {fate}, and is used by {users}"))
        };
        let names: BTreeSet<_> = self.record.outputs.keys().chain(planned.keys().copied()).collect();
        let changing: Vec<_> = names.into_iter().filter(changes).collect();
        let is_written_as_before = |name: &&String| {
            self.record.outputs.get(*name).is_some_and(|old| recorded.get(*name) == Some(old))
        };
        let following = changing.iter().copied().filter(is_written_as_before).cloned().collect();
        let notes: Vec<_> = changing.into_iter().filter_map(note).collect();
        if !self.plan.changes.is_empty() {
            self.plan.following_outputs = following;
        }
        if notes.len() > MOST_NOTES {
            self.plan.notes.insert(format!("{} more outputs change that are used", notes.len() - MOST_NOTES));
        }
        self.plan.notes.extend(notes.into_iter().take(MOST_NOTES));
    }
}
