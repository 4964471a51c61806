//! Looking for a recorded object with other provider settings than it was made with.
//!
//! They may be new credentials for the same place, or lead to another place with an object of the same name. So the
//! record takes them over unasked only where its own no longer find the object, and only secrets differ.

use std::sync::Arc;

use futures::future::join_all;

use super::refresh::read_through;
use super::{Context, Interrupted, Reality, RecordWriter, Store};
use crate::config::{Config, File, Inputs, part_of};
use crate::expr::{Reference, Resolver, Scope};
use crate::model::{Object, ResourceId};
use crate::plan::RecordScope;
use crate::provisioner::Purpose;
use crate::record::{Edit, Entry, Intent, Reconfiguration, Record};
use crate::value::{Path, Shape, Value, differences};

/// A config as the record keeps it. Real text in it counts as a secret, since a provider may quote it.
pub fn configuration_of(resolved: Value) -> Value {
    fn hidden(value: Value) -> Value {
        match value {
            _ if value.is_real_text() => value.under_real_mark().clone().sensitive(),
            Value::Real(_) => hidden(value.under_real_mark().clone()),
            Value::List(items) => Value::List(items.into_iter().map(hidden).collect()),
            Value::Map(map) => Value::map(map.into_iter().map(|(key, it)| (key, hidden(it)))),
            other => other,
        }
    }
    let mut value = hidden(resolved);
    value.take_real_marks(&mut Default::default());
    Some(value.without_nulls()).filter(|it| !it.entries().is_empty()).unwrap_or_default()
}

/// Whether nothing speaks for two objects. With only a name for an id, they could still be twins.
pub fn is_one_object(entry: &Entry, before: &Object, now: &Object, reconfiguration: Reconfiguration) -> bool {
    let computes_the_same =
        now.computed_outputs().all(|(name, it)| it.reveal_json() == before.outputs.field(name).reveal_json());
    let has_a_mark = now
        .computed_outputs()
        .filter_map(|(_, it)| it.reveal_text())
        .any(|it| !it.is_empty() && it != now.external_id);
    let changed = differences(&before.settings, &now.settings, &Shape::Any);
    let has_the_same_settings = changed.iter().all(|it| it.path.is_within_any(entry.intended.ignored()));
    now.external_id == before.external_id
        && (computes_the_same && has_a_mark
            || has_the_same_settings && (computes_the_same || reconfiguration == Reconfiguration::OfSecrets))
}

/// Reads what is unchecked or absent again, if its entry of `provisioners` has new secrets. That includes what is
/// about to be deleted, since some providers answer a refused login with "gone".
pub async fn renew_credentials(
    context: &Context,
    writer: &mut RecordWriter<impl Store>,
    file: &File,
    inputs: &Inputs,
    reality: &mut Reality,
) -> Result<(), Interrupted> {
    if file.configs.is_empty() {
        return Ok(());
    }
    let record = writer.record();
    let is_missed = |id: &ResourceId| reality.readings.get(id).is_some_and(|it| it.object().is_none());
    let renew = async |(id, entry): (&ResourceId, &Arc<Entry>)| {
        let configuration = rotated(context, &entry.intended, file, inputs, record)?;
        let Intent { provisioner, type_name, .. } = &entry.intended;
        let served = context
            .directory
            .served_by(&context.caller, provisioner, &configuration, type_name, Purpose::Resource)
            .await
            .ok()?;
        let reading = read_through(context, &served, id, entry).await.ok()?;
        if !is_one_object(entry, &entry.object, reading.object()?, Reconfiguration::OfSecrets) {
            return None;
        }
        let entry =
            Entry { intended: Intent { configuration, ..entry.intended.clone() }, ..(**entry).clone() };
        Some((id.clone(), entry, served, reading))
    };
    let renewed = join_all(record.resources.iter().filter(|(id, _)| is_missed(id)).map(renew)).await;
    let mut edits = Vec::new();
    for (id, entry, served, reading) in renewed.into_iter().flatten() {
        reality.replace(&id, served, reading);
        edits.push(Edit::Put(id, Arc::new(entry)));
    }
    Ok(writer.save(edits).await?)
}

/// What the file has by now for a recorded config, if that differs only in secrets and needs no read.
fn rotated(
    context: &Context,
    intended: &Intent,
    file: &File,
    inputs: &Inputs,
    record: &Record,
) -> Option<Value> {
    let config = file.configs.get(intended.traits.config_name.as_ref()?)?;
    let new = applied_config(config, file, inputs, record);
    let new =
        if config.is_a_block { context.directory.without_repeats(&intended.provisioner, new) } else { new };
    let new = context.directory.marked_config(&intended.provisioner, new);
    let is_rotated =
        config.provisioner.as_ref().map_or(config.is_a_block, |name| *name == intended.provisioner)
            && new.is_known()
            && intended.compare_configuration(&new) == Reconfiguration::OfSecrets;
    is_rotated.then_some(new)
}

/// What a config comes to with the record as it is. What would need a read stays unknown.
pub fn applied_config(config: &Config, file: &File, inputs: &Inputs, record: &Record) -> Value {
    let scope = |reference: &Reference| match reference {
        Reference::Output { resource, path }
            if let Some((_, Ok(shared))) = inputs.links.producer(file, resource) =>
        {
            part_of(&shared.outputs, path, reference)
        }
        _ if reference.resource().is_some() => RecordScope(record).lookup(reference),
        _ => inputs.lookup(reference),
    };
    configuration_of(
        Resolver::for_a_trial().resolve(&config.settings, &Shape::Any, &Path::default(), &scope).value,
    )
}
