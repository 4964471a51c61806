//! What references come to while planning.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Planner;
use crate::config::{File, Inputs};
use crate::engine::propose::Known;
use crate::expr::{Expr, Reference, Scope};
use crate::model::{Object, ResourceId};
use crate::plan::{Sample, lookup_in};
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

/// An Environment's own file, with what its data entries have just read.
pub struct Reviewed {
    pub file: Arc<File>,
    pub data: BTreeMap<ResourceId, Sample>,
}

impl Reviewed {
    /// Each resource with each of its references, under the ids that `candidate` gives them.
    pub(super) fn references(&self, candidate: &File) -> BTreeSet<(ResourceId, String)> {
        let moved =
            candidate.handovers.moved.iter().filter(|(old, _)| !candidate.resources.contains_key(*old));
        let new_ids: BTreeMap<_, _> = moved.map(|(old, (_, new))| (old.clone(), new.clone())).collect();
        let all =
            self.file.entries().flat_map(|(id, resource)| resource.references().map(move |it| (id, it)));
        all.map(|(id, it)| (new_ids.get(id).unwrap_or(id).clone(), it.renamed(&new_ids).to_string()))
            .collect()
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

    /// In a preview, `expr` without the secrets that the Environment doesn't already give to `id`.
    pub(super) fn vetted(&mut self, id: &ResourceId, expr: &Expr) -> Option<Expr> {
        let trusted = self.trusted.as_ref()?;
        let is_withheld = |reference: &Reference| {
            !trusted.contains(&(id.clone(), reference.to_string()))
                && self.scope.lookup(reference).is_ok_and(|value| value.holds_sensitive())
        };
        for (_, reference) in expr.references().into_iter().filter(|(_, it)| is_withheld(it)) {
            let note = format!(
                "{reference} stays unknown to {id} in a preview, since the Environment's own file doesn't give it that secret"
            );
            self.plan.notes.insert(note);
        }
        Some(expr.rewrite(&|reference| match is_withheld(reference) {
            true => Expr::Literal(Value::Unknown.sensitive()),
            false => Expr::Reference(reference.clone()),
        }))
    }
}
