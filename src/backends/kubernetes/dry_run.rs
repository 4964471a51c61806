//! Dry runs, by which the API server judges a change while it is being planned.

use kube::core::Status;
use serde_json::{Value as Json, json};

use super::address::{Address, Location};
use super::api::Api;
use super::manifest::{self, check_unclaimed, rejected};
use crate::model::Key;
use crate::provisioner::{Caller, Error, Own};
use crate::value::text::{hint, mention};
use crate::value::{Path, Value};

const FORBIDDEN: u16 = 403;
const NOT_FOUND: u16 = 404;
const CONFLICT: u16 = 409;
const INVALID: u16 = 422;

/// Refusals that end with the old object, which holds a share of a quota, an address or a port.
const HELD_BY_THE_OLD: [&str; 2] = ["exceeded quota", "already allocated"];

pub struct DryRun<'a> {
    pub api: &'a Api,
    pub caller: &'a Caller,
    pub manifest: &'a Value,
}

/// The fields that a refusal is about. Its message may quote the live object, which is real text.
pub fn refused_fields(refusal: &Status) -> Vec<Path> {
    refusal.details.iter().flat_map(|it| &it.causes).filter_map(|cause| cause.field.parse().ok()).collect()
}

pub fn conflict(refusal: &Status) -> Error {
    let fields: Vec<_> = refused_fields(refusal).iter().map(ToString::to_string).collect();
    Error::Permanent(format!(
        "the API server refuses the file's fields together with what others have set or it has filled in, at {}; \
         remove those values from the object by hand",
        fields.join(", ")
    ))
}

impl DryRun<'_> {
    async fn refusal(&self, location: &Location, key: &Key) -> Result<Option<Box<Status>>, Error> {
        Ok(self
            .api
            .apply(self.caller, location, &manifest::body(self.manifest, location, key), true)
            .await?
            .err())
    }

    /// Checks a create. A missing custom kind or namespace is let through: the same plan may make it.
    pub async fn create(&self, address: &Address, own: Own<'_>) -> Result<(), Error> {
        let Some(location) = self.api.locate(address).await? else {
            let kinds = self.api.discover(&address.api_version).await?;
            let group = address.group();
            let is_built_in = !group.contains('.') || group.ends_with(".k8s.io") && !kinds.is_empty();
            let hint = hint(&address.kind, kinds.iter().map(|it| it.kind.as_str()));
            let message = format!("{} has no kind {}{hint}", address.api_version, mention(&address.kind));
            return if is_built_in { Err(rejected(Path::of(["kind"]), message)) } else { Ok(()) };
        };
        let live = self.api.live(self.caller, address).await.map_err(|error| match error {
            Error::Permanent(refusal) => rejected(Path::default(), refusal),
            transient => transient,
        })?;
        check_unclaimed(live.as_ref(), own)?;
        if !self.manifest.is_known() {
            return Ok(());
        }
        if live.is_some() {
            return self.create_again(&location).await;
        }
        match self.refusal(&location, &Key::random()).await? {
            None => Ok(()),
            Some(status) if status.code == NOT_FOUND => Ok(()),
            Some(status) => Err(rejected(Path::default(), status.message)),
        }
    }

    /// Whether the object could be made once its predecessor of the same name is deleted.
    async fn create_again(&self, location: &Location) -> Result<(), Error> {
        // The real create is an apply, which takes the right to patch as well.
        if let Err(status) = self.api.try_patch(self.caller, location, &json!([])).await?
            && status.code == FORBIDDEN
        {
            return Err(rejected(Path::default(), status.message));
        }
        let body = manifest::body(self.manifest, location, &Key::random());
        match self.api.try_create(self.caller, location, &body).await? {
            Ok(_) => Ok(()),
            Err(status) if status.code == CONFLICT => Ok(()),
            Err(status) if HELD_BY_THE_OLD.iter().any(|it| status.message.contains(it)) => Ok(()),
            Err(status) => Err(rejected(Path::default(), status.message)),
        }
    }

    /// Those of the `changed` paths that force a replacement.
    pub async fn update(&self, old: &Address, key: &Key, changed: Vec<Path>) -> Result<Vec<Path>, Error> {
        let Some(new) = Address::of(self.manifest, &self.caller.environment.namespace)? else {
            let is_open = |path: &Path| self.manifest.get(path).is_some_and(|it| !it.is_known());
            return Ok(Address::paths().into_iter().filter(is_open).collect());
        };
        let location = self.api.locate(&new).await?;
        let moved = old.differences(&new, location.as_ref().is_none_or(|it| it.namespace.is_some()));
        let Some(location) = location else { return Ok(moved) };
        if !moved.is_empty() || !self.manifest.is_known() {
            return Ok(moved);
        }
        let Some(refusal) = self.refusal(&location, key).await? else {
            return Ok(Vec::new());
        };
        self.check_is_immutable(location, key, &refusal).await?;
        let causes = refused_fields(&refusal);
        let (named, others): (Vec<_>, Vec<_>) =
            changed.into_iter().partition(|path| causes.iter().any(|it| it.overlaps(path)));
        Ok(if named.is_empty() { others } else { named })
    }

    /// Succeeds if an update was refused for an immutable field, which has no error code of its own.
    /// Two dry runs tell: overwriting all of the object's fields fails too, but a create of the same
    /// manifest under another name passes.
    async fn check_is_immutable(&self, location: Location, key: &Key, refusal: &Status) -> Result<(), Error> {
        if refusal.code != INVALID {
            return Err(rejected(Path::default(), refusal.message.clone()));
        }
        let body = manifest::body(self.manifest, &location, key);
        let parts = body.as_object().into_iter().flatten().filter(|(name, _)| *name != "metadata");
        let pointer = |name: &str| format!("/{}", name.replace('~', "~0").replace('/', "~1"));
        let overwrite: Json =
            parts.map(|(name, value)| json!({"op": "add", "path": pointer(name), "value": value})).collect();
        let can_overwrite = self.api.try_patch(self.caller, &location, &overwrite).await?.is_ok();
        let is_about_metadata =
            refused_fields(refusal).iter().any(|field| field.starts_with(&Path::of(["metadata"])));
        if can_overwrite && !is_about_metadata {
            return Err(conflict(refusal));
        }
        let stand_in = Location { name: format!("joomiz-{:08x}", rand::random::<u32>()), ..location };
        match self.refusal(&stand_in, key).await? {
            None => Ok(()),
            Some(status) if status.code == INVALID => Err(rejected(Path::default(), status.message)),
            Some(status) => Err(Error::Permanent(format!(
                "it can't be updated, and a replacement is refused too: {}",
                status.message
            ))),
        }
    }
}
