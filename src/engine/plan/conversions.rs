//! Moves to a resource of another type, whose provider takes the recorded object over.
//!
//! A module's types have no category of their own, so a move into or out of one may also just rename the type.
//! A move that it can't make holds the resource back. It never becomes a replacement.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::moves;
use super::serving::Serving;
use crate::config::File;
use crate::engine::refresh::read_through;
use crate::engine::{Context, Reality, recorded};
use crate::model::{Requirement, ResourceId};
use crate::plan::Reading;
use crate::provisioner::{Error, Served};
use crate::record::{Edit, Entry, Intent, Record, Traits};
use crate::value::Value;

/// Has `record` and `reality` show each such resource with its new type. Returns their entries by their old ids.
pub async fn convert(
    context: &Context,
    file: &File,
    record: &mut Cow<'_, Record>,
    reality: &mut Cow<'_, Reality>,
) -> BTreeMap<ResourceId, Arc<Entry>> {
    let mut converted = BTreeMap::new();
    let mut due = moves::due(file, record, &mut Vec::new());
    due.retain(|old, new| {
        let both = record.resources.get(old).zip(file.resources.get(new));
        both.is_some_and(|(entry, it)| {
            let may_convert = it.is_written_in_terraform()
                || old.is_in_a_module() && it.type_name.name() == entry.intended.type_name.name();
            may_convert && it.type_name != entry.intended.type_name
        })
    });
    if due.is_empty() {
        return converted;
    }
    let before = record.clone();
    let serving = Serving::ask(context, file, &before).await;
    for (old, new) in due {
        let Some(served) = serving.served(&new) else { continue };
        let entry = &before.resources[&old];
        let result = match served.binding.type_name.name() == entry.intended.type_name.name() {
            true if served.binding.provisioner != entry.intended.provisioner => continue,
            true => renamed_entry(context, served, &new, entry).await,
            false => {
                let requirement = file.resources[&new].requirement.clone().unwrap_or_default();
                converted_entry(context, served, &new, entry, &requirement).await
            }
        };
        match result {
            Ok((served, entry, reading)) => {
                reality.to_mut().replace(&old, served, reading);
                record.to_mut().edit(Edit::Put(old.clone(), entry.clone()));
                converted.insert(old, entry);
            }
            Err(error) => {
                let why = format!(
                    "it can't be moved from {}: {}",
                    entry.intended.type_name,
                    context.explain(&error)
                );
                reality.to_mut().unfound.insert(old, (served.binding.type_name.clone(), why));
            }
        }
    }
    converted
}

async fn renamed_entry(
    context: &Context,
    served: &Served,
    id: &ResourceId,
    old: &Entry,
) -> Result<(Served, Arc<Entry>, Reading), Error> {
    let served = served.clone().configured(&old.intended.configuration)?;
    let mut entry = old.clone();
    entry.intended.type_name = served.binding.type_name.clone();
    let reading = read_through(context, &served, id, &entry).await?;
    Ok((served, Arc::new(entry), reading))
}

async fn converted_entry(
    context: &Context,
    served: &Served,
    id: &ResourceId,
    old: &Entry,
    requirement: &Requirement,
) -> Result<(Served, Arc<Entry>, Reading), Error> {
    let provisioner = &served.binding.provisioner;
    let stays = *provisioner == old.intended.provisioner;
    for name in [provisioner, &old.intended.provisioner].into_iter().filter(|_| !stays) {
        if !context.directory.0.iter().any(|it| it.provisioner.name == *name && it.is_open_to(requirement)) {
            return Err(Error::Permanent(format!("Provisioner {name} is not open to this move")));
        }
    }
    let served = served.clone().configured(if stays { &old.intended.configuration } else { &Value::Null })?;
    let type_name = &served.binding.type_name;
    let object =
        served.backend.convert(served.call(&context.caller), type_name.name(), recorded(id, old)).await?;
    let intended = Intent {
        type_name: type_name.clone(),
        provisioner: provisioner.clone(),
        configuration: served.binding.configuration.clone(),
        secrets: old.values().filter(|it| it.holds_sensitive()).cloned().collect(),
        traits: Traits { left_behind: Vec::new(), ..old.intended.traits.clone() },
        ..old.intended.with_config(Value::Map(Default::default()))
    };
    let entry = Entry::imported(old.key.clone(), intended, object, &served.schema.settings);
    let entry = Entry { soundness: old.soundness, is_leaving: old.is_leaving, ..entry };
    let reading = read_through(context, &served, id, &entry).await?;
    Ok((served, Arc::new(entry), reading))
}
