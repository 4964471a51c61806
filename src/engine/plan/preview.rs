//! A candidate file is unreviewed, so it gets a secret only to send it where the Environment does.
//!
//! Planning calls reach real services. A secret that the candidate moves to another resource, type or
//! setting, or beside another address, stays unknown.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Planner;
use crate::config::{File, Inputs, part_of};
use crate::expr::{Expr, Reference, Resolver, Scope};
use crate::model::ResourceId;
use crate::plan::{DataRead, RecordScope};
use crate::provisioner::Served;
use crate::record::Record;
use crate::value::{Path, Value, differences};

/// What the Environment itself declares, and what its data entries have just read.
pub struct Reviewed {
    pub file: Arc<File>,
    pub inputs: Inputs,
    /// The record before the candidate's moves, which has the ids that `file` uses.
    pub record: Record,
    pub data: BTreeMap<ResourceId, DataRead>,
    /// The Preview leaves `spec.provisioners` as they are.
    pub has_same_provisioners: bool,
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

impl Scope for Reviewed {
    fn lookup(&self, reference: &Reference) -> Result<Value, String> {
        match reference {
            Reference::Output { resource, path } if resource.is_data() => {
                self.data.get(resource).map_or(Ok(Value::Unknown), |it| part_of(&it.outputs, path, reference))
            }
            Reference::Output { .. } | Reference::Setting { .. } => {
                RecordScope(&self.record).lookup(reference)
            }
            _ => self.inputs.lookup(reference),
        }
    }
}

/// `config` with each secret unknown that `own` doesn't have in the same place.
fn only_secrets_of(own: &Value, config: Value) -> Value {
    match config {
        Value::Sensitive(_) if config != *own => Value::Unknown.sensitive(),
        Value::Map(map) => Value::map(map.into_iter().map(|(key, it)| {
            let kept = only_secrets_of(own.field(&key), it);
            (key, kept)
        })),
        Value::List(items) => {
            let owns = own.items().iter().chain(std::iter::repeat(&Value::Null));
            Value::List(owns.zip(items).map(|(own, it)| only_secrets_of(own, it)).collect())
        }
        other => other,
    }
}

impl Planner<'_> {
    /// In a preview, `config` without the secrets that would go to a new place.
    pub(super) fn confined(&mut self, id: &ResourceId, served: &Served, config: Value) -> Value {
        let Some(reviewed) = self.request.reviewed.filter(|_| config.holds_sensitive()) else {
            return config;
        };
        let old_ids = self.file.handovers.moved.iter().filter(|(_, (_, new))| new == id).map(|(old, _)| old);
        let own = [id].into_iter().chain(old_ids).find_map(|id| reviewed.file.entry(id));
        // A recorded resource can't change its Provisioner.
        let has_same_provisioner = reviewed.has_same_provisioners
            || self
                .record
                .resources
                .get(id)
                .is_some_and(|it| it.intended.provisioner == served.binding.provisioner);
        let shape = &served.schema.settings;
        let mut own = match own {
            Some(own) if own.type_name == served.binding.type_name && has_same_provisioner => {
                Resolver::default().resolve(&own.settings, shape, &Path::default(), reviewed).value
            }
            _ => Value::Null,
        };
        let is_redirected = differences(&own, &config, shape).iter().any(|it| {
            let has_text = !it.before.texts().is_empty() || !it.after.texts().is_empty();
            has_text && served.backend.directs_calls(served.binding.type_name.name(), &it.path)
        });
        if is_redirected {
            own = Value::Null;
        }
        let confined = only_secrets_of(&own, config.clone());
        if confined != config {
            self.plan.notes.insert(format!(
                "a secret stays unknown to {id} in a preview, since the candidate could send it to another place \
                 than the Environment's own file does"
            ));
        }
        confined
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
        Some(expr.rewrite(&|reference| {
            if is_withheld(reference) {
                Expr::Literal(Value::Unknown.sensitive())
            } else {
                Expr::Reference(reference.clone())
            }
        }))
    }
}
