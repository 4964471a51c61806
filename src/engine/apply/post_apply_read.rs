//! The last read of an apply.
//!
//! With Terraform providers, one resource often fills in a setting of another: a rule shows up in
//! its security group. That is the apply's own work, and must not be reported as drift.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::engine::{Context, Reality, RecordWriter, Store, StoreError, refresh};
use crate::model::{Object, ResourceId};
use crate::plan::Reading;
use crate::record::{Approved, Edit, Entry, Progress, Record};
use crate::value::{Value, differences};

pub async fn post_apply_read(
    context: &Context,
    writer: &RecordWriter<impl Store>,
    approved: &Approved,
    before: &Reality,
) -> Result<(), StoreError> {
    let (changed, used, touched) = {
        let record = writer.read().await;
        let succeeded = |id: &&ResourceId| matches!(record.report.progress(id), Some(Progress::Done(it)) if it.is_success());
        let changed: BTreeSet<_> = approved
            .steps
            .iter()
            .filter(|(_, it)| !it.action().changes_only_the_record())
            .map(|(id, _)| id)
            .filter(succeeded)
            .collect();
        let used = used(&record, approved, &changed);
        let settles_late = |entry: &Entry| context.directory.settles_late(&entry.intended.provisioner);
        let entries =
            changed.iter().copied().chain(&used).filter_map(|id| record.resources.get_key_value(id));
        let resources =
            entries.filter(|(_, it)| settles_late(it)).map(|(id, it)| (id.clone(), it.clone())).collect();
        (changed, used, Record { resources, ..Record::default() })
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
        let mut filled = BTreeSet::new();
        if used.contains(id) {
            let shape = &after.served.get(id)?.schema.settings;
            let news = differences(&entry.object.settings, &settings, shape);
            filled.extend(
                news.iter()
                    .filter(|it| !it.after.is_empty())
                    .map(|it| it.path.iter().take(1).cloned().collect()),
            );
        }
        let mut settled =
            entry.followed_by(entry.intended.clone(), Object { settings, ..real.clone() }, &real.settings);
        settled.filled.append(&mut filled);
        (real.settings != entry.object.settings).then(|| Edit::Put(id.clone(), Arc::new(settled)))
    });
    writer.save(edits.collect::<Vec<_>>()).await
}

/// The resources that the changed ones use or used: as a dependency, or by their external id.
fn used(record: &Record, approved: &Approved, changed: &BTreeSet<&ResourceId>) -> BTreeSet<ResourceId> {
    let mut used = BTreeSet::new();
    let mut mentions = HashMap::<_, Vec<_>>::new();
    for id in changed {
        let step = &approved.steps[*id];
        used.extend(step.to().into_iter().flat_map(|to| &to.traits.depends_on).cloned());
        used.extend(step.from().into_iter().flat_map(|from| &from.depends_on).cloned());
        let sides = step
            .to()
            .map(|to| &to.planned)
            .into_iter()
            .chain(step.from().and_then(|from| from.settings.as_ref()));
        for text in sides.flat_map(|side| side.entries().values()).filter_map(Value::reveal_text) {
            mentions.entry(text).or_default().push(*id);
        }
    }
    for (id, entry) in &record.resources {
        let users = entry.object.name().and_then(|name| mentions.get(name));
        if users.is_some_and(|users| users.iter().any(|user| *user != id)) {
            used.insert(id.clone());
        }
    }
    used
}
