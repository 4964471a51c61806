//! The last read of an apply.
//!
//! With Terraform providers, one resource often fills in a setting of another: a rule shows up in
//! its security group. That is the apply's own work, and must not be reported as drift.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::engine::{Context, Reality, RecordWriter, Store, StoreError, refresh};
use crate::model::{Object, ResourceId, TypeName};
use crate::plan::Reading;
use crate::record::{Approved, Edit, Entry, Progress, Record, Step};
use crate::value::{Shape, Value, differences};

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
        let real = after.readings.get(id)?.object()?;
        let shape = &after.served.get(id)?.schema.settings;
        let old = before.readings.get(id).and_then(Reading::object).map(|it| &it.settings);
        let step = approved.steps.get(id).filter(|_| changed.contains(id));
        let keys = entry.object.settings.entries().keys().chain(real.settings.entries().keys());
        let settings = Value::map(keys.map(|key| {
            let recorded = entry.object.settings.field(key);
            let now = real.settings.field(key);
            let earlier = match (step, old.map(|it| it.field(key))) {
                (None, old) => old,
                // An update leaves drift in what it doesn't change.
                (Some(Step::Update { to, .. }), Some(old)) if old == now || old == to.planned.field(key) => {
                    Some(old)
                }
                (Some(_), _) => Some(recorded),
            };
            let earlier = earlier.filter(|_| entry.intended.config.field(key).is_null());
            (
                key,
                earlier
                    .and_then(|it| settled(recorded, it, now, shape.field(key)))
                    .unwrap_or(recorded.clone()),
            )
        }));
        let mut filled = BTreeSet::new();
        if used.contains(id) {
            let news = differences(&entry.object.settings, &settings, shape);
            filled.extend(
                news.iter()
                    .filter(|it| !it.after.is_empty())
                    .map(|it| it.path.iter().take(1).cloned().collect()),
            );
        }
        let mut next =
            entry.followed_by(entry.intended.clone(), Object { settings, ..real.clone() }, &real.settings);
        next.filled.append(&mut filled);
        (real.settings != entry.object.settings).then(|| Edit::Put(id.clone(), Arc::new(next)))
    });
    writer.save(edits.collect::<Vec<_>>()).await
}

/// What to record for an unset setting that went from `earlier` to `now` during the apply. None if that
/// is no work of the apply.
fn settled(recorded: &Value, earlier: &Value, now: &Value, shape: &Shape) -> Option<Value> {
    match (recorded.reveal(), shape) {
        // Resources fill in texts, blocks and items. They don't flip a switch or change a number.
        (Value::Bool(_) | Value::Number(_), _) => None,
        _ if earlier == recorded => Some(now.clone()),
        // What had drifted before the apply is still drift.
        (_, Shape::Set(_)) if ![recorded, earlier, now].iter().any(|it| it.is_sensitive()) => {
            let has_gone = |item: &&Value| earlier.items().contains(item) && !now.items().contains(item);
            let has_come =
                |item: &&Value| !earlier.items().contains(item) && !recorded.items().contains(item);
            let kept = recorded.items().iter().filter(|item| !has_gone(item));
            Some(Value::List(kept.chain(now.items().iter().filter(has_come)).cloned().collect()))
        }
        _ => None,
    }
}

/// The resources of their own provider that the changed ones use or used: as a dependency, or by their external id.
fn used(record: &Record, approved: &Approved, changed: &BTreeSet<&ResourceId>) -> BTreeSet<ResourceId> {
    let mut used = BTreeSet::new();
    let mut mentions = HashMap::<_, Vec<_>>::new();
    for id in changed {
        let step = &approved.steps[*id];
        let new = step.to().into_iter().flat_map(|to| &to.traits.depends_on);
        let old = step.from().into_iter().flat_map(|from| &from.depends_on);
        let is_within_reach =
            |other: &&ResourceId| record.resources.get(*other).is_some_and(|it| can_reach(step, it));
        used.extend(new.chain(old).filter(is_within_reach).cloned());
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
        if users.is_some_and(|users| {
            users.iter().any(|user| *user != id && can_reach(&approved.steps[*user], entry))
        }) {
            used.insert(id.clone());
        }
    }
    used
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::value;

    #[test]
    fn only_what_a_resource_can_have_filled_in_is_recorded() {
        let set = Shape::Set(Box::new(Shape::Any));
        let cases = [
            (value!([null, null, "policy"]), &Shape::Text, Some(value!("policy"))),
            (value!(["a", "by hand", "by hand"]), &Shape::Text, None),
            (value!([false, false, true]), &Shape::Bool, None),
            (value!([[80], [80, 22], [22, 81]]), &set, Some(value!([81]))),
        ];
        for (sides, shape, expected) in cases {
            let [recorded, earlier, now] = sides.items() else { unreachable!() };
            assert_eq!(settled(recorded, earlier, now, shape), expected, "{sides:?}");
        }
    }
}
