//! Objects that Joomiz didn't make: importing one, and reading one as data.

use serde_json::Value as Json;

use super::address::{Address, Location, address};
use super::api::{Api, Run};
use super::baseline::Baseline;
use super::dry_run::refused_fields;
use super::manifest::{self, BOOKKEEPING, mark, normalized};
use super::view::{Viewer, object};
use crate::model::Key;
use crate::provisioner::{Caller, Error, Imported};
use crate::value::{Path, Value};

/// `apiVersion/Kind/name` or `apiVersion/Kind/namespace/name`. Only a kind starts with a capital.
fn parse(id: &str, own_namespace: &str) -> Result<Address, Error> {
    let parts: Vec<_> = id.split('/').collect();
    let at = parts.iter().position(|part| part.starts_with(char::is_uppercase)).unwrap_or(0);
    let manifest = |kind: &str, namespace: &str, name: &str| {
        let metadata = Value::map([("name", name.into()), ("namespace", namespace.into())]);
        Value::map([
            ("apiVersion", Value::Text(parts[..at].join("/"))),
            ("kind", kind.into()),
            ("metadata", metadata),
        ])
    };
    let manifest = match parts[at..] {
        [kind, name] => manifest(kind, own_namespace, name),
        [kind, namespace, name] => manifest(kind, namespace, name),
        _ => Value::Null,
    };
    let form = "the id must be apiVersion/Kind/name or apiVersion/Kind/namespace/name, such as apps/v1/Deployment/web";
    Address::of(&manifest, own_namespace).ok().flatten().ok_or_else(|| Error::refusal(form))
}

async fn get(api: &Api, caller: &Caller, address: &Address) -> Result<Option<(Location, Json)>, Error> {
    Ok(api.get(caller, address).await?.and_then(|(location, live)| Some((location, live?))))
}

pub async fn import(
    (api, viewer): (&Api, &Viewer),
    caller: &Caller,
    config: &Value,
    id: &str,
    key: &Key,
) -> Result<Imported, Error> {
    let own_namespace = &caller.environment.namespace;
    let address = parse(id, own_namespace)?;
    let (location, live) = get(api, caller, &address).await?.ok_or_else(Error::no_such_object)?;
    let mark = mark(&live).and_then(Key::in_mark);
    if config.is_null() {
        return Ok(Imported {
            object: object(draft(&live, own_namespace), live, &Baseline::default()),
            mark,
        });
    }
    let manifest = normalized(config);
    let named = Address::of(&manifest, own_namespace)?;
    if named.is_none_or(|named| !named.differences(&address, location.namespace.is_some()).is_empty()) {
        return Err(Error::refusal("the settings describe another object than the id names"));
    }
    // A dry run tells the keys of lists, and which of the live values are just defaults.
    let known = Value::from(manifest.reveal_json()).without_nulls();
    let rehearsed = api.apply(caller, &location, &manifest::body(&known, &location, key), Run::Dry).await?;
    let rehearsed = rehearsed.map_err(|refusal| {
        let fields: Vec<_> = refused_fields(&refusal).iter().map(ToString::to_string).collect();
        match fields.is_empty() {
            true => Error::refusal(refusal.message),
            false => {
                Error::refusal(format!("the object can't be updated to the file's {}", fields.join(", ")))
            }
        }
    })?;
    let mut baseline = viewer.baseline(&known, &rehearsed, &Baseline::default(), &[]);
    viewer.inherit(&manifest, &live, &mut baseline);
    Ok(Imported { object: object(viewer.written(&manifest, &live, &baseline), live, &baseline), mark })
}

/// The manifest that would make the object as it is.
fn draft(live: &Json, own_namespace: &str) -> Value {
    let kept =
        ["name", "namespace", "labels", "annotations"].map(|key| (key, live["metadata"][key].clone().into()));
    let mut metadata =
        Value::map(kept).keeping(&BOOKKEEPING.map(|key| Path::of(["annotations", key])), &Value::Null);
    if metadata.field("namespace").reveal_text() == Some(own_namespace) {
        metadata.set(&Path::of(["namespace"]), Value::Null);
    }
    if metadata.field("annotations").entries().is_empty() {
        metadata.set(&Path::of(["annotations"]), Value::Null);
    }
    let mut manifest = Value::from(live.clone());
    manifest.set(&Path::of(["metadata"]), metadata);
    normalized(&manifest)
}

pub async fn read(api: &Api, caller: &Caller, config: &Value) -> Result<Value, Error> {
    let found = get(api, caller, &address(caller, config)?).await?;
    let (_, live) = found.ok_or_else(|| Error::Permanent("there is no such object".to_owned()))?;
    Ok(object(normalized(config), live, &Baseline::default()).outputs)
}
