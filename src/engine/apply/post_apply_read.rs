//! The last read of an apply.
//!
//! With Terraform providers, one resource often fills in a setting of another: a rule shows up in
//! its security group. That is the apply's own work, and must not be reported as drift.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::filling::Filling;
use crate::engine::{Context, RecordWriter, Store, StoreError, refresh};
use crate::model::{Object, ResourceId, TypeName};
use crate::record::{Approved, Edit, Entry, Progress, Record, Step};
use crate::value::{Shape, Value, differences};

pub async fn post_apply_read(
    context: &Context,
    writer: &RecordWriter<impl Store>,
    approved: &Approved,
) -> Result<(), StoreError> {
    let (changed, mentions, touched) = {
        let record = writer.read().await;
        let succeeded = |id: &&ResourceId| matches!(record.report.progress(id), Some(Progress::Done(it)) if it.is_success());
        let changed: BTreeSet<_> = approved
            .steps
            .iter()
            .filter(|(_, it)| !it.action().changes_only_the_record())
            .map(|(id, _)| id)
            .filter(succeeded)
            .collect();
        let settles_late = |entry: &Entry| context.directory.settles_late(&entry.intended.provisioner);
        let mut mentions = BTreeMap::<_, BTreeSet<_>>::new();
        for (used, user) in uses(&record, approved, &changed) {
            if settles_late(&record.resources[used]) {
                mentions.entry(used.clone()).or_default().extend(texts_of(&record, approved, user));
            }
        }
        let created = changed.iter().copied().filter(|id| approved.steps[*id].creates());
        let entries = created.chain(mentions.keys()).filter_map(|id| record.resources.get_key_value(id));
        let resources =
            entries.filter(|(_, it)| settles_late(it)).map(|(id, it)| (id.clone(), it.clone())).collect();
        (changed, mentions, Record { resources, ..Record::default() })
    };
    let after = refresh(context, &touched, &BTreeSet::new()).await;
    let edits = touched.resources.iter().filter_map(|(id, entry)| {
        let real = after.readings.get(id)?.object().filter(|it| it.settings != entry.object.settings)?;
        let shape = &after.served.get(id)?.schema.settings;
        let step = approved.steps.get(id).filter(|_| changed.contains(id));
        let old = approved.settings_at_start(id, entry);
        let settings = settled(entry, old, &real.settings, step, mentions.get(id), shape);
        let news = differences(&entry.object.settings, &settings, shape);
        let mut next =
            entry.followed_by(entry.intended.clone(), Object { settings, ..real.clone() }, &real.settings);
        let filled = news.iter().filter(|it| mentions.contains_key(id) && !it.after.is_empty());
        next.filled.extend(filled.map(|it| it.path.iter().take(1).cloned().collect()));
        Some(Edit::Put(id.clone(), Arc::new(next)))
    });
    writer.save(edits.collect::<Vec<_>>()).await
}

/// The settings to record. `old` are the real ones from before the apply, and `step` is the resource's own.
fn settled(
    entry: &Entry,
    old: Option<&Value>,
    real: &Value,
    step: Option<&Step>,
    mentions: Option<&BTreeSet<String>>,
    shape: &Shape,
) -> Value {
    let settings = &entry.object.settings;
    Value::map(settings.entries().keys().chain(real.entries().keys()).map(|key| {
        let recorded = settings.field(key);
        let now = real.field(key);
        let earlier = match (step, old.map(|it| it.field(key))) {
            (None, old) => old,
            // An update leaves drift in what it doesn't change.
            (Some(Step::Update { to, .. }), Some(old)) if old == now || old == to.planned.field(key) => {
                Some(old)
            }
            (Some(_), _) => Some(recorded),
        };
        let is_unset = entry.intended.config.field(key).is_null();
        let is_new = step.is_some_and(Step::creates);
        let filling =
            earlier.filter(|_| is_unset).map(|earlier| Filling { recorded, earlier, now, is_new, mentions });
        (key, filling.and_then(|it| it.settled(shape.field(key))).unwrap_or(recorded.clone()))
    }))
}

/// Each resource that a changed one of the same provider uses or used, with that user. It may do so as a
/// dependency, or by the external id.
fn uses<'a>(
    record: &'a Record,
    approved: &'a Approved,
    changed: &BTreeSet<&'a ResourceId>,
) -> BTreeSet<(&'a ResourceId, &'a ResourceId)> {
    let mut named = HashMap::<_, Vec<_>>::new();
    for (id, entry) in &record.resources {
        named.entry(entry.object.name()).or_default().push(id);
    }
    let mut uses = BTreeSet::new();
    for user in changed {
        let step = &approved.steps[*user];
        let new = step.to().into_iter().flat_map(|to| &to.traits.depends_on);
        let old = step.from().into_iter().flat_map(|from| &from.depends_on);
        let texts = sides(step).flat_map(|side| side.entries().values()).filter_map(Value::reveal_text);
        let by_name = texts.filter_map(|text| named.get(&Some(text))).flatten().copied();
        let is_within_reach =
            |id: &&ResourceId| id != user && record.resources.get(*id).is_some_and(|it| can_reach(step, it));
        uses.extend(new.chain(old).chain(by_name).filter(is_within_reach).map(|used| (used, *user)));
    }
    uses
}

fn sides(step: &Step) -> impl Iterator<Item = &Value> {
    step.to().map(|to| &to.planned).into_iter().chain(step.from().and_then(|from| from.settings.as_ref()))
}

/// All texts that a changed resource has or had, in lower case.
fn texts_of(record: &Record, approved: &Approved, id: &ResourceId) -> Vec<String> {
    let object =
        record.resources.get(id).into_iter().flat_map(|it| [&it.object.settings, &it.object.outputs]);
    sides(&approved.steps[id]).chain(object).flat_map(Value::texts).map(str::to_lowercase).collect()
}

/// A provider's types all start with its name, as `aws_vpc` does.
fn provider(type_name: &TypeName) -> Option<&str> {
    type_name.name().split('_').next()
}

fn can_reach(step: &Step, other: &Entry) -> bool {
    let mut bindings =
        step.to().map(|to| &to.binding).into_iter().chain(step.from().map(|from| &from.binding));
    bindings.any(|it| {
        it.provisioner == other.intended.provisioner
            || provider(&it.type_name) == provider(&other.intended.type_name)
    })
}
