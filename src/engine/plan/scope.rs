//! What references come to while planning.

use std::collections::{BTreeMap, BTreeSet};

use super::Planner;
use crate::config::Inputs;
use crate::engine::propose::Known;
use crate::expr::{Reference, Scope};
use crate::model::{Object, ResourceId};
use crate::plan::lookup_in;
use crate::value::Value;

/// Each planned resource as it will be after the apply.
pub struct Expected<'a> {
    pub inputs: &'a Inputs,
    pub resources: BTreeMap<&'a ResourceId, View>,
    is_preview: bool,
}

pub struct View {
    config: Value,
    object: Object,
    /// Real text that a reference could carry into another resource's plan.
    pub foreign: BTreeSet<String>,
}

impl<'a> Expected<'a> {
    pub fn new(inputs: &'a Inputs, is_preview: bool) -> Self {
        Self { inputs, resources: BTreeMap::new(), is_preview }
    }
}

impl Scope for Expected<'_> {
    fn lookup(&self, reference: &Reference) -> Result<Value, String> {
        match (reference.resource().and_then(|id| self.resources.get(id)), reference) {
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
    pub(super) fn expect(&mut self, id: &'a ResourceId, config: &Value, object: Object) {
        let foreign = match self.known(id) {
            Some(Known { entry, real: Some(real), .. })
                if real.settings != entry.object.settings
                    || !entry.foreign.is_empty()
                    || !entry.intended.traits.carried.is_empty() =>
            {
                entry.foreign_texts(&real.settings, config)
            }
            _ => BTreeSet::new(),
        };
        self.scope.resources.insert(id, View { config: config.clone(), object, foreign });
    }
}
