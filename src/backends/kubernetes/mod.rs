//! The type `object`: any Kubernetes object, applied with the rights of the Environment's service account.
//!
//! Only discovery runs in the operator's own name. Objects are written by server-side apply and marked
//! with the resource's key, and one that is somebody else's is refused. A delete names the UID that was
//! read. Plans are checked by the API server (`dry_run`), and drift is looked for only in the fields
//! that the file sets (`view`).

mod address;
mod api;
mod dry_run;
mod foreign;
mod manifest;
mod quantity;
mod view;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::join_all;
use serde_json::Value as Json;
use tokio::time::Instant;

use self::address::{Address, address};
use self::api::{Api, refused};
use self::dry_run::{DryRun, conflict};
use self::manifest::{check_unclaimed, mark, normalized};
use self::quantity::Reading;
use self::view::{Baseline, object};
use self::watch::Watches;
use crate::model::{Incarnation, Key, Object, TypeSchema};
use crate::provisioner::{
    Backend, Call, Caller, Current, Desired, Error, Failure, Found, Imported, Own, Planned, Recorded,
};
use crate::value::text::mention;
use crate::value::{Path, Redactor, Shape, Value, differences};

const TYPE: &str = "object";

pub struct Kubernetes {
    api: Api,
    watches: Watches,
    schema: Arc<TypeSchema>,
}

/// The API server quotes what it was sent, and a Secret's data is sensitive without the file saying so.
fn scrub(error: Error, config: &Value) -> Error {
    error.scrubbed(&Redactor::of([&normalized(config)]))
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
fn with_live_values(real: &Object, manifest: &Value, changed: &[Path]) -> Value {
    let live = real.held::<Baseline>().unwrap_or_default().view(manifest, &real.outputs.reveal_json());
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

impl Kubernetes {
    /// `config` is for watches, each of which needs a client of its own.
    pub fn new(client: kube::Client, config: kube::Config) -> Self {
        let schema = TypeSchema { settings: manifest::shape(), holds_data: true, ..TypeSchema::default() };
        Self { api: Api::new(client), watches: Watches::new(config), schema: Arc::new(schema) }
    }

    async fn read_one(&self, caller: &Caller, resource: Recorded<'_>) -> Result<Option<Found>, Error> {
        let address = address(caller, resource.config)?;
        let recorded = &resource.object.settings;
        if let Some(location) = self.api.locate(&address).await? {
            self.watches.follow(caller, &location);
        }
        let baseline: Baseline = resource.object.held().unwrap_or_default();
        // A restore keeps the mark, and an edit that drops the mark keeps the UID.
        let is_ours = |live: &Json| match mark(live) {
            Some(key) => key == &**resource.key,
            None => live["metadata"]["uid"] == baseline.uid,
        };
        let live = match self.api.live(caller, &address).await {
            // The account's rights are deleted with the namespace, and so is the object.
            Err(Error::Permanent(_))
                if caller.namespace_is_ending && self.is_within_namespace(caller, &address).await? =>
            {
                None
            }
            live => live?,
        };
        let Some(live) = live else { return Ok(None) };
        if !is_ours(&live) {
            return Ok(None);
        }
        if !live["metadata"]["deletionTimestamp"].is_null() {
            return Err(Error::transient("it is being deleted, and waits for its finalizers"));
        }
        let settings = baseline.view(recorded, &live);
        let changed_by = view::changed_by(recorded, &settings, &live);
        Ok(Some(Found { changed_by, ..object(settings, live, &baseline).into() }))
    }

    async fn is_within_namespace(&self, caller: &Caller, address: &Address) -> Result<bool, Error> {
        let location = self.api.locate(address).await?;
        Ok(location.is_some_and(|it| it.namespace.as_deref() == Some(&caller.environment.namespace)))
    }

    async fn put(&self, caller: &Caller, manifest: &Value, key: &Key, is_new: bool) -> Result<Object, Error> {
        let address = address(caller, manifest)?;
        let unserved =
            || Error::transient(format!("{} has no kind {}", address.api_version, mention(&address.kind)));
        let location = self.api.locate(&address).await?.ok_or_else(unserved)?;
        if is_new {
            check_unclaimed(
                self.api.live(caller, &address).await?.as_ref(),
                Own { keys: &[key], external_id: None },
            )?;
        }
        let applied =
            self.api.apply(caller, &location, &manifest::body(manifest, &location, key), false).await?;
        let live = applied.map_err(|status| match status.code {
            404 | 409 => Error::transient(status.message),
            422 if !is_new => conflict(&status),
            _ => refused(status),
        })?;
        let baseline = Baseline::new(manifest, &live);
        Ok(object(manifest.clone(), live, &baseline))
    }
}

#[async_trait]
impl Backend for Kubernetes {
    fn target(&self) -> &str {
        "this cluster"
    }

    async fn check(&self, call: Call<'_>) -> Result<Option<&'static str>, Error> {
        self.watches.prune();
        call.read(self.api.version()).await.map(|()| None)
    }

    async fn type_names(&self, _: Call<'_>) -> Result<Vec<String>, Error> {
        Ok(vec![TYPE.to_owned()])
    }

    async fn schema(&self, _: Call<'_>, type_name: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        Ok(if type_name == TYPE { Some(self.schema.clone()) } else { None })
    }

    fn directs_calls(&self, _: &str, path: &Path) -> bool {
        Address::paths().iter().any(|part| part.overlaps(path))
    }

    fn may_hold_data(&self, _: &str, config: &Value) -> bool {
        manifest::may_hold_data(config)
    }

    async fn read(&self, call: Call<'_>, resources: &[Recorded<'_>]) -> Vec<Result<Option<Found>, Error>> {
        join_all(resources.iter().map(|resource| call.read(self.read_one(call.caller, *resource)))).await
    }

    async fn find(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        incarnation: &Incarnation,
    ) -> Result<Option<Object>, Error> {
        let manifest = normalized(desired.config);
        let live = call.read(self.api.live(call.caller, &address(call.caller, &manifest)?)).await?;
        let Some(live) = live else { return Ok(None) };
        if mark(&live) != Some(&incarnation.key) {
            return Ok(None);
        }
        let baseline = Baseline::new(&manifest, &live);
        Ok(Some(object(manifest, live, &baseline)))
    }

    async fn plan_create(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        own: Own<'_>,
    ) -> Result<Planned, Error> {
        let manifest = normalized(desired.config);
        let address = Address::of(&manifest, &call.caller.environment.namespace)?;
        if let Some(address) = &address {
            let dry_run = DryRun { api: &self.api, caller: call.caller, manifest: &manifest };
            call.read(dry_run.create(address, own)).await.map_err(|error| scrub(error, desired.config))?;
        }
        Ok(Planned {
            object: Object { settings: manifest, outputs: Value::Unknown, ..Object::default() },
            claim: address.map(|it| [it.group(), &it.kind, &it.namespace, &it.name].join("/")),
            ..Planned::default()
        })
    }

    async fn plan_update(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        current: Current<'_>,
    ) -> Result<Planned, Error> {
        let real = current.real;
        let manifest = quantity::spelled_like(
            &normalized(&desired.config_for(current.real)),
            &current.real.settings,
            Reading::Plain,
        );
        let changed: Vec<_> =
            differences(&real.settings, &manifest, &Shape::Any).into_iter().map(|it| it.path).collect();
        // To Kubernetes, `emptyDir: {}` is not the same as nothing.
        let changes_unseen = changed.is_empty() && manifest.reveal_json() != real.settings.reveal_json();
        // The file may have dropped the very items that were removed by hand.
        let agrees = || {
            manifest.is_known()
                && manifest.reveal_json() == real.settings.without_gaps().without_nulls().reveal_json()
        };
        if changed.is_empty() && !changes_unseen || agrees() {
            return Ok(Planned { object: real.clone(), ..Planned::default() });
        }
        let before = with_live_values(real, &manifest, &changed);
        let old = address(call.caller, current.recorded.config)?;
        let dry_run = DryRun { api: &self.api, caller: call.caller, manifest: &manifest };
        let forced_by = call.read(dry_run.update(&old, current.recorded.key, changed)).await;
        let mut outputs = overlaid(&real.outputs, &manifest);
        for name in ["resourceVersion", "generation"] {
            outputs.set(&Path::of(["metadata", name]), Value::Unknown);
        }
        Ok(Planned {
            forced_by: forced_by.map_err(|error| scrub(error, desired.config))?,
            unseen: if changes_unseen { manifest.clone() } else { Value::Null },
            object: Object { outputs, settings: manifest, ..real.clone() },
            changes_unseen,
            before: Some(before),
            ..Planned::default()
        })
    }

    async fn create(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        planned: &Planned,
        incarnation: &Incarnation,
    ) -> Result<Object, Failure> {
        let put = self.put(call.caller, &planned.object.settings, &incarnation.key, true);
        Ok(call.change(put).await.map_err(|error| scrub(error, desired.config))?)
    }

    async fn update(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        planned: &Planned,
        current: Current<'_>,
    ) -> Result<Object, Failure> {
        let put = self.put(call.caller, &planned.object.settings, current.recorded.key, false);
        Ok(call.change(put).await.map_err(|error| scrub(error, desired.config))?)
    }

    async fn import(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        id: &str,
        key: &Key,
    ) -> Result<Imported, Error> {
        let import = foreign::import(&self.api, call.caller, desired.config, id, key);
        call.read(import).await.map_err(|error| scrub(error, desired.config))
    }

    async fn data_type_names(&self, call: Call<'_>) -> Result<Vec<String>, Error> {
        self.type_names(call).await
    }

    async fn data_schema(&self, call: Call<'_>, type_name: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        self.schema(call, type_name).await
    }

    async fn read_data(&self, call: Call<'_>, desired: Desired<'_>) -> Result<Value, Error> {
        call.read(foreign::read(&self.api, call.caller, desired.config)).await
    }

    /// Waits until the object is gone, finalizers included: a replacement needs its name, and the
    /// resources that it depends on are deleted next.
    async fn delete(&self, call: Call<'_>, current: Current<'_>) -> Result<(), Error> {
        let caller = call.caller;
        let uid = current.real.outputs.field("metadata").field("uid").reveal_json();
        let address = address(caller, current.recorded.config)?;
        let deadline = Instant::now() + call.budget.limits.apply_timeout;
        let mut pause = Duration::ZERO;
        while let Some((location, live)) = call.read(self.api.get(caller, &address)).await? {
            self.watches.unfollow(caller, &location);
            let Some(live) = live else { break };
            let is_another_object = live["metadata"]["uid"] != uid;
            if is_another_object {
                break;
            }
            if Instant::now() > deadline {
                return Err(call.overdue());
            }
            if live["metadata"]["deletionTimestamp"].is_null() {
                call.change(self.api.delete(caller, &location, &uid)).await?;
            }
            caller.pause(pause).await?;
            pause = (pause * 2).clamp(Duration::from_millis(100), Duration::from_secs(5));
        }
        Ok(())
    }
}
