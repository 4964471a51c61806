//! What of a refresh can make a difference to drift and plan.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use super::Reality;
use crate::config::File;
use crate::expr::{Expr, Reference};
use crate::model::ResourceId;
use crate::plan::Reading;
use crate::record::Record;
use crate::value::{Path, Value};

/// The outputs that the file or the record refers to, by their resource or data entry. Others may change at
/// every read.
pub struct UsedOutputs(Box<[(ResourceId, Path)]>);

impl UsedOutputs {
    pub fn of(file: &File, record: &Record) -> Self {
        let recorded = record.outputs.values().flat_map(Expr::references);
        let references = file.references().chain(recorded).map(|(_, reference)| reference);
        // Until a move is applied, its object is read under the old id.
        let mut old_ids = BTreeMap::<_, Vec<_>>::new();
        for (old, (_, new)) in &file.handovers.moved {
            old_ids.entry(new).or_default().push(old);
        }
        let mut used = BTreeSet::new();
        for reference in references {
            if let Reference::Output { resource, path } = reference {
                let ids = old_ids.get(resource).into_iter().flatten().copied().chain([resource]);
                used.extend(ids.map(|id| (id, path)));
            }
        }
        Self(used.into_iter().map(|(id, path)| (id.clone(), path.clone())).collect())
    }
}

impl Reality {
    /// What a check compares with the last one. A sensitive output counts too, since it may be published.
    pub fn fingerprint(&self, used: &UsedOutputs) -> impl Hash {
        let objects = self.readings.iter().map(|(id, reading)| {
            let present = match reading {
                Reading::Present { object, authors } => {
                    let secrets = object.outputs.entries().iter().filter(|(_, it)| it.holds_sensitive());
                    Some((&object.external_id, &object.settings, &authors.0, secrets.collect::<Vec<_>>()))
                }
                _ => None,
            };
            (id, std::mem::discriminant(reading), present, self.caveats.get(id))
        });
        let outputs_of = |id| -> Option<&Value> {
            self.object(id).map(|object| &object.outputs).or_else(|| Some(&self.data.get(id)?.outputs))
        };
        let outputs = used.0.iter().map(|(id, path)| outputs_of(id)?.get(path));
        (objects.collect::<Vec<_>>(), outputs.collect::<Vec<_>>(), self.data.keys().collect::<Vec<_>>())
    }
}
