//! What the API server has filled into an object.
//!
//! A default has no owner until somebody writes it, as `kubectl replace` does with all of them. That
//! changes nothing, so it is no drift, and no apply could take it back.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::owners::Owners;
use super::place::Place;

/// The server may not fill these in as it did before, so a repair has to name the old value.
const UNREPEATABLE: [&str; 4] = ["nodePort", "healthCheckNodePort", "imagePullPolicy", "replicas"];

/// The object with nothing but its defaults, and the keys of the items that have some.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Defaults(Json);

/// What shows that a value is a default although another manager owns it.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub earlier: &'a Defaults,
    /// What an update has just taken out.
    pub removed: &'a [Place],
}

impl Defaults {
    pub fn of(manifest: &Json, live: &Json, owners: &Owners<'_>, evidence: Evidence<'_>) -> Self {
        Self(collect(&Place::default(), manifest, live, owners, evidence).unwrap_or_default())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_null()
    }

    pub fn has(&self, place: &Place, value: &Json) -> bool {
        place.within(&self.0) == value
    }

    pub fn to_restore(&self, place: &Place) -> Option<&Json> {
        let is_unrepeatable = place.last_field().is_some_and(|name| UNREPEATABLE.contains(&name));
        Some(place.within(&self.0)).filter(|value| is_unrepeatable && !value.is_null())
    }
}

fn collect(
    place: &Place,
    written: &Json,
    live: &Json,
    owners: &Owners<'_>,
    evidence: Evidence<'_>,
) -> Option<Json> {
    match (live, owners.keys()) {
        (Json::Object(fields), _) if !owners.is_atomic() && !fields.is_empty() => {
            let is_content = |name: &str| !place.is_root() || !["metadata", "status"].contains(&name);
            let found = fields.iter().filter(|(name, _)| is_content(name)).filter_map(|(name, inner)| {
                let found = collect(&place.field(name), &written[name], inner, &owners.field(name), evidence);
                Some((name.clone(), found?))
            });
            Some(found.collect::<Map<_, _>>()).filter(|it| !it.is_empty()).map(Json::Object)
        }
        (Json::Array(items), Some(keys)) => {
            let found = items.iter().filter_map(|item| {
                let identity = keys.identity(item);
                let written = Some(identity.within(written)).filter(|it| it.is_object())?;
                let found = collect(&place.item(&identity), written, item, &owners.item(&identity), evidence);
                Some(identity.put_on(found?))
            });
            Some(found.collect::<Vec<_>>()).filter(|it| !it.is_empty()).map(Json::Array)
        }
        _ => {
            let is_default =
                !owners.has_others() || evidence.earlier.has(place, live) || evidence.removed.contains(place);
            (written.is_null() && is_default).then(|| live.clone())
        }
    }
}
