//! What a backend is told about the resources that one of its own depends on.

use std::collections::BTreeSet;

use crate::model::{Object, ResourceId};
use crate::provisioner::{Dependency, Served};
use crate::record::{Progress, Record, Step};

/// The recorded objects of these resources, with the old ones that still wait for their delete.
/// After them come those that the running apply has yet to create, with only their planned settings.
pub fn recorded_dependencies(
    record: &Record,
    served: &Served,
    ids: &BTreeSet<&ResourceId>,
) -> Vec<Dependency> {
    if !served.schema.needs_dependencies {
        return Vec::new();
    }
    let mut dependencies = Vec::new();
    for (id, entry) in &record.resources {
        let is_used = ids.contains(id) || entry.replaced_by.as_ref().is_some_and(|it| ids.contains(it));
        if is_used && entry.intended.provisioner == served.binding.provisioner {
            let step = record.running().and_then(|(_, approved)| approved.steps.get(id));
            dependencies.push(Dependency {
                type_name: entry.intended.type_name.clone(),
                key: Some(entry.key.clone()),
                object: entry.object.clone(),
                is_new: step.is_some_and(Step::creates),
            });
        }
    }
    for id in ids {
        let step = record.running().and_then(|(_, approved)| approved.steps.get(*id));
        let is_placed = matches!(record.report.progress(id), Some(Progress::Placed | Progress::Done(_)));
        if let Some(to) = step.filter(|it| it.creates() && !is_placed).and_then(Step::to)
            && to.binding.provisioner == served.binding.provisioner
        {
            let object = Object { settings: to.planned.clone(), ..Object::default() };
            dependencies.push(Dependency {
                type_name: to.binding.type_name.clone(),
                key: None,
                object,
                is_new: true,
            });
        }
    }
    dependencies
}
