//! What references come to while planning.

use std::collections::{BTreeMap, BTreeSet};

use super::{Draft, Planner};
use crate::config::Inputs;
use crate::expr::{Reference, Scope};
use crate::model::{Object, ResourceId};
use crate::plan::lookup_in;
use crate::provisioner::Dependency;
use crate::value::{RealTexts, Value};

/// Each planned resource as it will be after the apply.
pub struct Expected<'a> {
    pub inputs: &'a Inputs,
    pub resources: BTreeMap<&'a ResourceId, View>,
    /// What to mark in the values of each entry that has real text. A value is marked only when it is
    /// referred to, since most never are.
    real_texts: BTreeMap<&'a ResourceId, RealTexts>,
    is_preview: bool,
}

pub struct View {
    pub config: Value,
    object: Object,
    /// It has yet to become ready, so an output that it lacks may still come.
    is_unready: bool,
}

impl<'a> Expected<'a> {
    pub fn new(inputs: &'a Inputs, is_preview: bool) -> Self {
        Self { inputs, resources: BTreeMap::new(), real_texts: BTreeMap::new(), is_preview }
    }

    pub fn add_real_texts(&mut self, id: &'a ResourceId, texts: impl IntoIterator<Item = String>) {
        for text in texts {
            self.real_texts.entry(id).or_default().0.insert(text);
        }
    }

    /// This scope with real text marked, for an entry that has these `dependencies`. The real text of
    /// each of them counts, since a backend may quote one object in the outputs of another.
    pub fn marking(&self, dependencies: &BTreeSet<ResourceId>) -> impl Scope {
        let real_texts: Vec<_> = dependencies.iter().filter_map(|id| self.real_texts.get(id)).collect();
        move |reference: &Reference| {
            let mut value = self.lookup(reference)?;
            if reference.resource().is_some() {
                for texts in &real_texts {
                    value = texts.mark_quotes(value);
                }
            }
            Ok(value)
        }
    }
}

impl Scope for Expected<'_> {
    fn lookup(&self, reference: &Reference) -> Result<Value, String> {
        match (reference.resource().and_then(|id| self.resources.get(id)), reference) {
            (Some(view), Reference::Output { .. }) if view.is_unready => {
                Ok(lookup_in(&view.config, &view.object, reference).unwrap_or(Value::Unknown))
            }
            (Some(view), _) => lookup_in(&view.config, &view.object, reference),
            // A preview doesn't even tell whether a Secret or a key exists.
            (_, Reference::Secret { .. }) if self.is_preview => {
                Ok(self.inputs.lookup(reference).unwrap_or(Value::Unknown.sensitive()))
            }
            _ => self.inputs.lookup(reference),
        }
    }
}

impl<'a> Planner<'a> {
    /// What a resource depends on at its own Provisioner, as it will be after the apply.
    pub(super) fn expected_dependencies(&self, draft: &Draft<'a>) -> Vec<Dependency> {
        if !draft.served.schema.needs_dependencies {
            return Vec::new();
        }
        let expected = |id: &ResourceId| {
            let binding = &self.serving.served(id)?.binding;
            if binding.provisioner != draft.served.binding.provisioner {
                return None;
            }
            Some(Dependency {
                type_name: binding.type_name.clone(),
                key: self.record.resources.get(id).map(|entry| entry.key.clone()),
                object: self.scope.resources.get(id)?.object.clone(),
                is_new: self.plan.changes.get(id).is_some_and(|change| change.step.creates()),
            })
        };
        draft.intended.traits.depends_on.iter().filter_map(expected).collect()
    }

    pub(super) fn expect(&mut self, id: &'a ResourceId, config: &Value, object: Object) {
        if let Some(entry) = self.record.resources.get(id) {
            let real = self.reality.object(id).unwrap_or(&entry.object);
            let has_recorded_real_text =
                !entry.foreign.is_empty() || !entry.intended.traits.carried.is_empty();
            if has_recorded_real_text || real.settings != entry.object.settings {
                self.scope.add_real_texts(id, entry.real_texts(&real.settings, config).0);
            }
        }
        let waits = self.file.resources.get(id).is_some_and(|it| it.ready_when.is_some());
        let is_unready = waits && (self.plan.changes.contains_key(id) || self.blocked.contains_key(id));
        self.scope.resources.insert(id, View { config: config.clone(), object, is_unready });
    }
}
