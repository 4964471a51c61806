//! Planning an update.

use serde_json::Value as Json;

use super::address::{Address, address};
use super::api::Api;
use super::baseline::Baseline;
use super::dry_run::{DryRun, Verdict};
use super::links::Upcoming;
use super::manifest::{self, normalized};
use super::quantity::{self, Reading};
use super::update::Update;
use super::view::Viewer;
use crate::model::Object;
use crate::provisioner::{Call, Caller, Current, Desired, Error, Planned};
use crate::value::{Path, Value, differences};

pub async fn plan_update(
    (api, viewer): (&Api, &Viewer),
    call: Call<'_>,
    desired: Desired<'_>,
    current: Current<'_>,
) -> Result<Planned, Error> {
    let real = current.real;
    let manifest =
        quantity::spelled_like(&normalized(&desired.config_for(real)), &real.settings, Reading::Plain);
    // The file may have dropped the very items that were removed by hand.
    let agrees = |real: &Value| manifest.is_known() && manifest.reveal_json() == real.reveal_json();
    if agrees(&real.settings) || agrees(&real.settings.without_gaps().without_nulls()) {
        return Ok(Planned { object: real.clone(), ..Planned::default() });
    }
    let changed: Vec<_> =
        differences(&real.settings, &manifest, &manifest::shape()).into_iter().map(|it| it.path).collect();
    let mut outputs = overlaid(&real.outputs, &manifest);
    for name in ["resourceVersion", "generation"] {
        outputs.set(&Path::of(["metadata", name]), Value::Unknown);
    }
    let planned = Planned {
        changes_unseen: changed.is_empty(),
        unseen: if changed.is_empty() { manifest.clone() } else { Value::Null },
        before: Some(with_live_values(viewer, real, &manifest, &changed)),
        object: Object { outputs, settings: manifest, ..real.clone() },
        ..Planned::default()
    };
    call.read(judged((api, viewer), call.caller, desired, current, planned, changed)).await
}

/// Adds what the API server and the live object say about the update.
async fn judged(
    (api, viewer): (&Api, &Viewer),
    caller: &Caller,
    desired: Desired<'_>,
    current: Current<'_>,
    planned: Planned,
    changed: Vec<Path>,
) -> Result<Planned, Error> {
    let manifest = &planned.object.settings;
    let own_namespace = &caller.environment.namespace;
    let Some(new) = Address::of(manifest, own_namespace)? else {
        let is_open = |path: &Path| manifest.get(path).is_some_and(|it| !it.is_known());
        return Ok(Planned { forced_by: Address::paths().into_iter().filter(is_open).collect(), ..planned });
    };
    let location = api.locate(&new).await?;
    let is_namespaced = location.as_ref().is_none_or(|it| it.namespace.is_some());
    let moved = address(caller, current.recorded.config)?.differences(&new, is_namespaced);
    let Some(location) = location.filter(|_| moved.is_empty()) else {
        return Ok(Planned { forced_by: moved, ..planned });
    };
    // A Job that has expired can only be made again.
    let Some(live) = api.live(caller, &new).await? else {
        return Ok(Planned { forced_by: changed, ..planned });
    };
    let update = Update::new((api, viewer), caller, (location, live), manifest, current);
    let dry_run =
        DryRun { api, caller, manifest, upcoming: Upcoming::of(manifest, own_namespace, desired.upcoming) };
    let verdict = match manifest.is_known() {
        true => dry_run.update(&update, changed).await?,
        false => Verdict::Update { cleared: Vec::new(), result: Json::Null },
    };
    let (cleared, result) = match verdict {
        Verdict::Replace { forced_by } => return Ok(Planned { forced_by, ..planned }),
        Verdict::Update { cleared, result } => (cleared, result),
    };
    let mut before = planned.before.unwrap_or_default();
    for path in update.not_removed(&result) {
        before.set(&path, Value::Null);
    }
    Ok(Planned {
        before: Some(before),
        cleared: update.side_effects(&cleared),
        remarks: update.remarks(&result),
        ..planned
    })
}

/// The live object as it will be, as far as the manifest tells.
fn overlaid(live: &Value, manifest: &Value) -> Value {
    match (live, manifest) {
        (Value::Map(live), Value::Map(manifest)) => {
            let changed =
                manifest.iter().map(|(key, new)| (key, overlaid(live.get(key).unwrap_or(&Value::Null), new)));
            Value::map(live.iter().map(|(key, old)| (key, old.clone())).chain(changed))
        }
        // The server fills in the items of a list, so a changed one is not known yet.
        (Value::List(old), Value::List(new)) => {
            let is_same =
                old.len() == new.len() && old.iter().zip(new).all(|(old, new)| overlaid(old, new) == *old);
            if is_same { live.clone() } else { Value::Unknown }
        }
        _ => manifest.clone().sensitive_if(live.is_sensitive()),
    }
}

/// The real settings, and the live values that the file now sets for the first time.
fn with_live_values(viewer: &Viewer, real: &Object, manifest: &Value, changed: &[Path]) -> Value {
    let live =
        viewer.written(manifest, &real.outputs.reveal_json(), &real.held::<Baseline>().unwrap_or_default());
    let mut settings = real.settings.clone();
    for path in changed.iter().filter(|path| real.settings.get(path).is_none()) {
        let Some(value) = live.get(path) else { continue };
        let has_content = !value.without_nulls().texts().is_empty()
            || matches!(value.reveal(), Value::Number(_) | Value::Bool(_));
        if has_content && Some(&value) != manifest.get(path).as_ref() {
            settings.set(path, value);
        }
    }
    settings
}
