//! The fields and items that others have added to an object, beyond what its manifest sets.

use serde_json::Value as Json;

use super::manifest::is_bookkeeping;
use super::owners::{Owners, Role};
use super::place::Place;

pub struct Addition<'a> {
    pub place: Place,
    pub value: &'a Json,
    /// A person has written it, or a part of it.
    pub is_edited_by_hand: bool,
    /// It is there because of a person, and no controller has a share in that.
    pub is_made_by_hand: bool,
}

/// Defaults and what admission webhooks add have no owner, so they are not among them.
pub fn additions<'a>(manifest: &Json, live: &'a Json, owners: &Owners<'_>) -> Vec<Addition<'a>> {
    let mut found = Vec::new();
    collect(Place::default(), Some(manifest), live, owners, &mut found);
    found
}

fn collect<'a>(
    place: Place,
    written: Option<&Json>,
    live: &'a Json,
    owners: &Owners<'_>,
    found: &mut Vec<Addition<'a>>,
) {
    if !owners.has_others() || written.is_some_and(Json::is_null) {
        return;
    }
    match (live, owners.keys()) {
        (Json::Object(fields), _) if !owners.is_atomic() => {
            for (name, inner) in fields.iter().filter(|(name, _)| !is_bookkeeping(&place, name)) {
                let written = written.and_then(|it| it.get(name));
                collect(place.field(name), written, inner, &owners.field(name), found);
            }
        }
        (Json::Array(items), Some(keys)) => {
            for item in items {
                let identity = keys.identity(item);
                let owners = owners.item(&identity);
                match written.map(|list| identity.within(list)).filter(|it| !it.is_null()) {
                    Some(written) => collect(place.item(&identity), Some(written), item, &owners, found),
                    None if owners.has_others() => found.push(addition(place.item(&identity), item, &owners)),
                    None => {}
                }
            }
        }
        _ if written.is_none() => found.push(addition(place, live, owners)),
        _ => {}
    }
}

fn addition<'a>(place: Place, value: &'a Json, owners: &Owners<'_>) -> Addition<'a> {
    let makers = owners.makers();
    Addition {
        place,
        value,
        is_edited_by_hand: owners.has(Role::Person),
        is_made_by_hand: makers.has(Role::Person) && makers.controller().is_none(),
    }
}
