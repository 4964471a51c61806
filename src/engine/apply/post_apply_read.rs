//! The last read of an apply.
//!
//! With Terraform providers, one resource often fills in a setting of another: a rule shows up in
//! its security group. That is the apply's own work, and must not be reported as drift.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::engine::{Context, Reality, RecordWriter, Store, StoreError, refresh};
use crate::model::{Object, ResourceId};
use crate::plan::Reading;
use crate::record::{Approved, Edit, Entry, Progress, Record};
use crate::value::Value;

pub async fn post_apply_read(
    context: &Context,
    writer: &RecordWriter<impl Store>,
    approved: &Approved,
    before: &Reality,
) -> Result<(), StoreError> {
    let (changed, touched) = {
        let record = writer.read().await;
        let succeeded = |id: &&ResourceId| matches!(record.report.progress(id), Some(Progress::Done(it)) if it.is_success());
        let changed: BTreeSet<_> = approved
            .steps
            .iter()
            .filter(|(_, it)| !it.action().changes_only_the_record())
            .map(|(id, _)| id)
            .filter(succeeded)
            .collect();
        let touched = touched(context, &record, approved, &changed);
        (changed, touched)
    };
    let after = refresh(context, &touched, &BTreeSet::new()).await;
    let edits = touched.resources.iter().filter_map(|(id, entry)| {
        // What had drifted before the apply is still drift.
        let earlier = if changed.contains(id) {
            &entry.object
        } else {
            before.readings.get(id).and_then(Reading::object)?
        };
        let real = after.readings.get(id)?.object()?;
        let keys = entry.object.settings.entries().keys().chain(real.settings.entries().keys());
        let settings = Value::map(keys.map(|key| {
            let recorded = entry.object.settings.field(key);
            let is_ours =
                entry.intended.config.field(key).is_null() && earlier.settings.field(key) == recorded;
            (key, if is_ours { real.settings.field(key) } else { recorded }.clone())
        }));
        let settled =
            entry.followed_by(entry.intended.clone(), Object { settings, ..real.clone() }, &real.settings);
        (real.settings != entry.object.settings).then(|| Edit::Put(id.clone(), Arc::new(settled)))
    });
    writer.save(edits.collect::<Vec<_>>()).await
}

/// The resources that were changed and those that they use or used, where their type settles late.
fn touched(
    context: &Context,
    record: &Record,
    approved: &Approved,
    changed: &BTreeSet<&ResourceId>,
) -> Record {
    let mut ids = changed.clone();
    for step in changed.iter().map(|id| &approved.steps[*id]) {
        ids.extend(step.to().into_iter().flat_map(|to| &to.traits.depends_on));
        ids.extend(step.from().into_iter().flat_map(|from| &from.depends_on));
    }
    let settles_late = |entry: &Entry| context.directory.settles_late(&entry.intended.provisioner);
    let entries = ids
        .into_iter()
        .filter_map(|id| record.resources.get_key_value(id))
        .filter(|(_, entry)| settles_late(entry));
    Record {
        resources: entries.map(|(id, entry)| (id.clone(), entry.clone())).collect(),
        ..Record::default()
    }
}
