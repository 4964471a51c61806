//! Dry runs, by which the API server judges a change while it is being planned.

use kube::core::Status;
use serde_json::{Value as Json, json};

use super::address::{Address, Location};
use super::api::{Api, Run};
use super::links::Upcoming;
use super::manifest::{self, check_unclaimed, rejected};
use super::update::{Update, operations};
use crate::model::Key;
use crate::provisioner::{Caller, Error, Own};
use crate::value::text::{hint, mention};
use crate::value::{Path, PathStep, Value};

const FORBIDDEN: u16 = 403;
const NOT_FOUND: u16 = 404;
const CONFLICT: u16 = 409;
const INVALID: u16 = 422;

/// Refusals that end with the old object, which holds a share of a quota, an address or a port.
const HELD_BY_THE_OLD: [&str; 2] = ["exceeded quota", "already allocated"];

/// How an admission policy and a webhook word a refusal. Its code is theirs to choose.
const DENIALS: [&str; 2] = ["denied request", "denied the request"];

/// Above this, it is not tried for each part whether it could stay.
const MOST_CLEARED_SINGLY: usize = 16;

pub struct DryRun<'a> {
    pub api: &'a Api,
    pub caller: &'a Caller,
    pub manifest: &'a Value,
    pub upcoming: Upcoming,
}

pub enum Verdict {
    /// It passes without the `cleared` parts of the object, and the server would store `result`.
    Update {
        cleared: Vec<Path>,
        result: Json,
    },
    Replace {
        forced_by: Vec<Path>,
    },
}

/// The fields that a refusal is about. Its message may quote the live object, which is real text.
pub fn refused_fields(refusal: &Status) -> Vec<Path> {
    refusal.details.iter().flat_map(|it| &it.causes).filter_map(|cause| cause.field.parse().ok()).collect()
}

/// Whether rights or a policy are against it, and not the manifest itself.
fn is_denial(refusal: &Status) -> bool {
    refusal.code == FORBIDDEN || DENIALS.iter().any(|it| refusal.message.contains(it))
}

fn is_held_by_the_old(refusal: &Status) -> bool {
    HELD_BY_THE_OLD.iter().any(|it| refusal.message.contains(it))
}

pub fn refused_update(refusal: Box<Status>) -> Error {
    if refusal.code != INVALID || is_denial(&refusal) {
        return Error::Permanent(refusal.message);
    }
    let fields: Vec<_> = refused_fields(&refusal).iter().map(ToString::to_string).collect();
    Error::Permanent(format!(
        "the API server refuses the file's fields together with what others have set in the object, at {}; \
         set those fields in the file, or change the object by hand",
        fields.join(", ")
    ))
}

impl DryRun<'_> {
    /// A denial holds back this object alone. Any other refusal is an error in the file.
    fn error(&self, refusal: Box<Status>) -> Error {
        if is_denial(&refusal) {
            self.denied(refusal.message)
        } else if self.upcoming.defines_its_kind {
            Error::Deferred("it doesn't fit its kind's definition as that is now".to_owned())
        } else {
            rejected(Path::default(), refusal.message)
        }
    }

    fn denied(&self, message: String) -> Error {
        let lacks_a_right = message.contains("\" cannot ") || message.contains("not currently held");
        if self.upcoming.changes_rights && lacks_a_right {
            Error::Deferred("the service account lacks the rights for it so far".to_owned())
        } else {
            Error::Permanent(message)
        }
    }

    async fn refusal(&self, location: &Location) -> Result<Option<Box<Status>>, Error> {
        let body = manifest::body(self.manifest, location, &Key::random());
        Ok(self.api.apply(self.caller, location, &body, Run::Dry).await?.err())
    }

    /// Checks a create. A missing custom kind or namespace is let through: the same plan may make it.
    pub async fn create(&self, address: &Address, own: Own<'_>) -> Result<(), Error> {
        let Some(location) = self.api.locate(address).await? else {
            let kinds = self.api.discover(&address.api_version).await?;
            let group = address.group();
            let is_built_in = !group.contains('.') || group.ends_with(".k8s.io") && !kinds.is_empty();
            if !is_built_in || self.upcoming.defines_its_kind {
                return Ok(());
            }
            let hint = hint(&address.kind, kinds.iter().map(|it| it.kind.as_str()));
            let message = format!("{} has no kind {}{hint}", address.api_version, mention(&address.kind));
            return Err(rejected(Path::of(["kind"]), message));
        };
        let live = self.api.live(self.caller, address).await.map_err(|error| match error {
            Error::Permanent(refusal) => self.denied(refusal),
            transient => transient,
        })?;
        check_unclaimed(live.as_ref(), own)?;
        if !self.manifest.is_known() {
            return Ok(());
        }
        if live.is_some() {
            return self.create_again(&location).await;
        }
        let Some(refusal) = self.refusal(&location).await? else { return Ok(()) };
        let lacks_its_account = refusal.message.contains("error looking up service account");
        if refusal.code == NOT_FOUND || lacks_its_account && self.upcoming.makes_its_account {
            return Ok(());
        }
        Err(self.error(refusal))
    }

    /// Whether the object could be made once its predecessor of the same name is deleted.
    async fn create_again(&self, location: &Location) -> Result<(), Error> {
        // The real create is an apply, which takes the right to patch as well.
        if let Err(refusal) = self.api.patch(self.caller, location, &json!([]), Run::Dry).await?
            && refusal.code == FORBIDDEN
        {
            return Err(self.error(refusal));
        }
        let body = manifest::body(self.manifest, location, &Key::random());
        match self.api.try_create(self.caller, location, &body).await? {
            Err(refusal) if refusal.code != CONFLICT && !is_held_by_the_old(&refusal) => {
                Err(self.error(refusal))
            }
            _ => Ok(()),
        }
    }

    /// `changed` are the settings that differ.
    pub async fn update(&self, update: &Update<'_>, changed: Vec<Path>) -> Result<Verdict, Error> {
        let refusal = match update.rehearse(&[]).await? {
            Ok(result) => return Ok(Verdict::Update { cleared: Vec::new(), result }),
            Err(refusal) if refusal.code != INVALID || is_denial(&refusal) => return Err(self.error(refusal)),
            Err(refusal) if self.upcoming.defines_its_kind => return Err(self.error(refusal)),
            Err(refusal) => refusal,
        };
        let causes = refused_fields(&refusal);
        if let Some(verdict) = clear_the_way(update, &causes).await? {
            return Ok(verdict);
        }
        if is_unbound_claim(&update.live)
            && changed.iter().all(|it| it.starts_with(&Path::of(["spec", "resources"])))
        {
            return Err(Error::Permanent("a claim can grow only once it is bound to a volume".to_owned()));
        }
        self.check_is_immutable(update, refusal).await?;
        let (named, others): (Vec<_>, Vec<_>) =
            changed.into_iter().partition(|path| causes.iter().any(|it| it.overlaps(path)));
        Ok(Verdict::Replace { forced_by: if named.is_empty() { others } else { named } })
    }

    /// Succeeds if an update was refused for an immutable field, which has no error code of its own.
    /// Two dry runs tell: overwriting all of the object's fields fails too, but a create of the same
    /// manifest under another name passes.
    async fn check_is_immutable(&self, update: &Update<'_>, refusal: Box<Status>) -> Result<(), Error> {
        let mut overwrite = operations("", &Json::Null, &update.body);
        overwrite.retain(|it| it["path"] != "/metadata");
        let overwritten = self.api.patch(self.caller, &update.location, &overwrite.into(), Run::Dry).await?;
        let is_about_metadata =
            refused_fields(&refusal).iter().any(|field| field.starts_with(&Path::of(["metadata"])));
        if overwritten.is_ok() && !is_about_metadata {
            return Err(refused_update(refusal));
        }
        let name = format!("joomiz-{:08x}", rand::random::<u32>());
        match self.refusal(&Location { name, ..update.location.clone() }).await? {
            None => Ok(()),
            Some(refusal) if is_held_by_the_old(&refusal) => Ok(()),
            Some(refusal) if !is_denial(&refusal) => Err(self.error(refusal)),
            Some(refusal) => Err(Error::Permanent(format!(
                "it can't be updated, and a replacement is refused too: {}",
                refusal.message
            ))),
        }
    }
}

fn is_unbound_claim(live: &Json) -> bool {
    live["kind"] == "PersistentVolumeClaim" && live["status"]["phase"] != "Bound"
}

/// Looks for what excludes the manifest's fields, as a default `rollingUpdate` does the type `Recreate`.
/// The search widens from the refused fields to their neighbours, and then to the other items of their lists.
async fn clear_the_way(update: &Update<'_>, causes: &[Path]) -> Result<Option<Verdict>, Error> {
    let distance = |path: &Path, cause: &Path| {
        let (last, parent) = path.split_last()?;
        match last {
            _ if cause.starts_with(path) => Some(0),
            PathStep::Key(_) if cause.starts_with(parent) && cause.len() <= path.len() => Some(1),
            PathStep::Index(_) if cause.starts_with(parent) => Some(2),
            _ => None,
        }
    };
    let mut cleared = Vec::new();
    for reach in 0..=2 {
        let is_within_reach =
            |path: &&Path| causes.iter().any(|it| distance(path, it).is_some_and(|it| it <= reach));
        let candidates: Vec<_> = update.unwritten.iter().filter(is_within_reach).cloned().collect();
        if candidates == cleared {
            continue;
        }
        cleared = candidates;
        let Ok(mut result) = update.rehearse(&cleared).await? else { continue };
        for path in cleared.clone().iter().take(MOST_CLEARED_SINGLY) {
            let fewer: Vec<_> = cleared.iter().filter(|other| *other != path).cloned().collect();
            if !fewer.is_empty()
                && let Ok(answer) = update.rehearse(&fewer).await?
            {
                cleared = fewer;
                result = answer;
            }
        }
        return Ok(Some(Verdict::Update { cleared, result }));
    }
    Ok(None)
}
