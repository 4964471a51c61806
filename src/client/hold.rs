//! Putting resources on hold, and releasing them.

use std::collections::BTreeSet;

use super::{Error, Remote};
use crate::api::EnvironmentObject;
use crate::api::holds::{HoldNote, Holds};
use crate::model::{EVERYTHING, ResourceId};
use crate::value::text::{hint, mention};

/// An id that is on hold already gets the new end, and any new reason. Returns all holds.
pub async fn hold(
    remote: &Remote,
    name: &str,
    ids: &BTreeSet<String>,
    note: &HoldNote,
) -> Result<Holds, Error> {
    if let Some(id) = ids.iter().find(|id| ResourceId::verbatim(id).is_observed()) {
        return Err(format!("{} is only observed, so no change to it needs a hold", mention(id)).into());
    }
    let annotations = async |object: &EnvironmentObject| {
        let mut holds = Holds::of(object);
        check_ids(remote, object, &holds, ids).await?;
        for id in ids {
            let earlier = holds.0.remove(id).and_then(|it| it.reason);
            holds
                .0
                .insert(id.clone(), HoldNote { reason: note.reason.clone().or(earlier), until: note.until });
        }
        Ok(holds.annotations().into())
    };
    Ok(Holds::of(&remote.edit_annotations(name, annotations).await?))
}

/// Returns the holds that stay.
pub async fn release(remote: &Remote, name: &str, ids: &BTreeSet<String>) -> Result<Holds, Error> {
    let annotations = async |object: &EnvironmentObject| {
        let mut holds = Holds::of(object);
        check_ids(remote, object, &holds, ids).await?;
        holds.0.retain(|id, _| !ResourceId::verbatim(id).is_among(ids));
        if holds.0.contains_key(EVERYTHING) {
            return Err("everything is on hold; release that with --all, and hold what is to stay so".into());
        }
        let covering = |id: &String| {
            ResourceId::verbatim(id).enclosing().find(|all| holds.0.contains_key(*all)).map(str::to_owned)
        };
        if let Some(all) = ids.iter().find_map(covering) {
            return Err(format!(
                "all of {all} is on hold; release that, and hold the instances that are to stay so"
            )
            .into());
        }
        Ok(holds.annotations().into())
    };
    Ok(Holds::of(&remote.edit_annotations(name, annotations).await?))
}

async fn check_ids(
    remote: &Remote,
    object: &EnvironmentObject,
    holds: &Holds,
    ids: &BTreeSet<String>,
) -> Result<(), Error> {
    let file = remote.file_of(object).await.unwrap_or_default();
    let drifted = object.status.drift.iter().flat_map(|it| &it.resources).map(|it| &it.id);
    let changed = object.status.plan.iter().flat_map(|it| &it.changes).map(|it| &it.id);
    let shown: Vec<_> =
        drifted.chain(changed).chain(holds.0.keys()).map(|id| ResourceId::verbatim(id)).collect();
    let known: BTreeSet<_> = file.resources.keys().chain(&shown).flat_map(ResourceId::enclosing).collect();
    // Only the operator knows the instances that depend on what is read, and the modules that are fetched.
    let is_known = |id: &str| {
        let id = ResourceId::verbatim(id);
        *id == *EVERYTHING
            || known.contains(&*id)
            || file.pending_around(&id).is_some()
            || id.block().enclosing().any(|it| file.unfetched.contains(it))
    };
    // In an incident, a file that can't be read must not stand in the way of a hold.
    let can_check_ids = !file.resources.is_empty() || !file.unfetched.is_empty();
    match ids.iter().find(|id| can_check_ids && !is_known(id)) {
        Some(id) => Err(format!("there is no resource {}{}", mention(id), hint(id, known)).into()),
        None => Ok(()),
    }
}
