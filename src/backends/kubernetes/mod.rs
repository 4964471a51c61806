//! The type `object`: any Kubernetes object, applied with the rights of the Environment's service account.
//!
//! Only discovery runs in the operator's own name. Objects are written by server-side apply and marked
//! with the resource's key, and one that is somebody else's is refused. A delete names the UID that was
//! read. Plans are checked by the API server (`dry_run`). Drift is looked for in the fields that the file
//! sets and in those that people have added (`view`), and an update removes what its plan shows as removed,
//! whoever owns it (`merge`).

mod additions;
mod address;
mod api;
mod baseline;
mod defaults;
mod dry_run;
mod foreign;
mod job;
mod links;
mod manifest;
mod merge;
mod owners;
mod place;
mod plan;
mod quantity;
mod replicas;
mod update;
mod view;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use globset::GlobSet;
use kube::core::Status;
use serde_json::Value as Json;
use tokio::time::Instant;

use self::address::{Address, Location, address};
use self::api::{Api, Run, refused};
use self::baseline::Baseline;
use self::dry_run::{DryRun, refused_update};
use self::job::Outcome;
use self::links::Upcoming;
use self::manifest::{check_unclaimed, mark, normalized};
use self::owners::{Owners, Role};
use self::place::Place;
use self::update::Update;
use self::view::{Viewer, object};
use self::watch::Watches;
use crate::model::{HoldsData, Incarnation, Key, Object, State, TypeSchema, ambient};
use crate::provisioner::{
    Backend, Call, Caller, Current, Desired, Error, Failure, Found, Imported, Links, Own, PartialState,
    Planned, Recorded, read_each,
};
use crate::value::text::mention;
use crate::value::{Path, Redactor, Value, differences};

/// An API server judges by a definition's old schema for a moment after an update, and gives no sign
/// of the switch. Whatever uses the new schema would be refused as invalid until then.
const DEFINITION_DELAY: Duration = Duration::from_secs(1);

const MOST_REPEATS: u32 = 3;

const TYPE: &str = "object";

pub struct Kubernetes {
    api: Api,
    viewer: Viewer,
    watches: Watches,
    schema: Arc<TypeSchema>,
}

/// The API server quotes what it was sent, and a Secret's data is sensitive without the file saying so.
fn scrub(error: Error, config: &Value) -> Error {
    error.scrubbed(&Redactor::of([&normalized(config)]))
}

fn write_refused(refusal: Box<Status>, otherwise: fn(Box<Status>) -> Error) -> Error {
    if matches!(refusal.code, 404 | 409) { Error::transient(refusal.message) } else { otherwise(refusal) }
}

impl Kubernetes {
    /// `config` is for watches, each of which needs a client of its own. `people` matches field managers.
    pub fn new(client: kube::Client, config: kube::Config, people: GlobSet) -> Self {
        let schema = TypeSchema { settings: manifest::shape(), ..TypeSchema::default() };
        Self {
            api: Api::new(client),
            viewer: Viewer { people },
            watches: Watches::new(config),
            schema: Arc::new(schema),
        }
    }

    /// A busy API server says when to ask again. The read holds no place in the budget until then.
    async fn read_patiently(&self, call: Call<'_>, resource: Recorded<'_>) -> Result<Option<Found>, Error> {
        let mut repeats = 0..MOST_REPEATS;
        loop {
            match call.read(self.read_one(call.caller, resource)).await {
                Err(Error::Transient { retry_after: Some(pause), .. }) if repeats.next().is_some() => {
                    call.caller.pause(pause.min(call.budget.limits.read_timeout)).await?;
                }
                answer => return answer.map_err(|error| call.abridged(error)),
            }
        }
    }

    async fn read_one(&self, caller: &Caller, resource: Recorded<'_>) -> Result<Option<Found>, Error> {
        let address = address(caller, resource.config)?;
        let location = self.api.locate(&address).await?;
        if let Some(location) = &location {
            self.watches.follow(caller, location);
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
        let Some(live) = live else {
            let uid = baseline.uid.as_str().unwrap_or_default();
            let end = location.and_then(|location| self.watches.end_of_job(caller, &location, uid));
            let is_done = !baseline.has_failed && job::has_expired(resource.object, end, ambient::now());
            return Ok(if is_done { Some(resource.object.clone().into()) } else { None });
        };
        if !is_ours(&live) {
            return Ok(None);
        }
        let is_expiring =
            job::time_to_live(resource.config).is_some() && Outcome::of(&live) == Outcome::Succeeded;
        if !live["metadata"]["deletionTimestamp"].is_null() && !is_expiring {
            return Err(Error::transient("it is being deleted, and waits for its finalizers"));
        }
        let mut settings = self.viewer.settings(&resource.object.settings, &live, &baseline);
        let is_scaled = settings.has(&replicas::path()) && !resource.object.settings.has(&replicas::path());
        let has_autoscaler = match &location {
            Some(location) if is_scaled => replicas::has_autoscaler(&self.api, caller, location).await?,
            _ => false,
        };
        // The autoscaler corrects a scale by hand, and knows better than a repair how far.
        if has_autoscaler {
            settings = settings.keeping([&replicas::path()], &Value::Null);
        }
        Ok(Some(self.found(resource.object, settings, baseline, live, has_autoscaler)))
    }

    fn found(
        &self,
        recorded: &Object,
        settings: Value,
        mut baseline: Baseline,
        live: Json,
        has_autoscaler: bool,
    ) -> Found {
        let has_failed =
            job::time_to_live(&recorded.settings).is_some() && Outcome::of(&live) == Outcome::Failed;
        let is_autoscaled = has_autoscaler
            || baseline.is_autoscaled
            || self.viewer.owners(&live, &baseline).has(Role::Autoscaler);
        let has_news = baseline.inherited.is_none()
            || has_failed != baseline.has_failed
            || is_autoscaled != baseline.is_autoscaled;
        baseline.has_failed = has_failed;
        baseline.is_autoscaled = is_autoscaled;
        if baseline.inherited.is_none() {
            self.viewer.inherit(&recorded.settings, &live, &mut baseline);
        }
        let upgraded = has_news.then(|| Object { state: State::holding(&baseline), ..recorded.clone() });
        let authors = self.viewer.authors(&recorded.settings, &settings, &live);
        Found { object: object(settings, live, &baseline), authors, upgraded, caveat: None }
    }

    async fn is_within_namespace(&self, caller: &Caller, address: &Address) -> Result<bool, Error> {
        let location = self.api.locate(address).await?;
        Ok(location.is_some_and(|it| it.namespace.as_deref() == Some(&caller.environment.namespace)))
    }

    async fn served_at(&self, address: &Address) -> Result<Location, Error> {
        let unserved =
            || Error::transient(format!("{} has no kind {}", address.api_version, mention(&address.kind)));
        self.api.locate(address).await?.ok_or_else(unserved)
    }

    async fn send_create(&self, caller: &Caller, manifest: &Value, key: &Key) -> Result<Json, Error> {
        let address = address(caller, manifest)?;
        let location = self.served_at(&address).await?;
        if job::time_to_live(manifest).is_some() {
            self.watches.follow(caller, &location);
        }
        let live = self.api.live(caller, &address).await?;
        check_unclaimed(live.as_ref(), Own { keys: &[key], external_id: None })?;
        let mut body = manifest::body(manifest, &location, key);
        if live.is_none() {
            replicas::claim(&mut body, &Json::Null, &Owners::default());
        }
        let answer = self.api.apply(caller, &location, &body, Run::Real).await?;
        answer.map_err(|refusal| write_refused(refusal, refused))
    }

    /// Returns the server's answer, and the places that the update took out.
    async fn send_update(
        &self,
        caller: &Caller,
        planned: &Planned,
        current: Current<'_>,
    ) -> Result<(Json, Vec<Place>), Error> {
        let manifest = &planned.object.settings;
        let address = address(caller, manifest)?;
        let location = self.served_at(&address).await?;
        let uid = current.real.outputs.field("metadata").field("uid").reveal_json();
        let live = self.api.live(caller, &address).await?.filter(|live| live["metadata"]["uid"] == uid);
        let live = live.ok_or_else(|| Error::Permanent("the object has just been deleted".to_owned()))?;
        let update = Update::new((&self.api, &self.viewer), caller, (location, live), manifest, current);
        let answer = update.carry_out(&planned.cleared).await?;
        Ok((answer.map_err(|refusal| write_refused(refusal, refused_update))?, update.removed()))
    }

    /// The object after an apply, unless the server has stored something else than was planned.
    fn applied(
        &self,
        desired: Desired<'_>,
        manifest: &Value,
        live: Json,
        earlier: &Baseline,
        removed: &[Place],
    ) -> Result<Object, Failure> {
        let baseline = self.viewer.baseline(manifest, &live, earlier, removed);
        let stored = self.viewer.written(manifest, &live, &baseline).keeping(desired.ignored, manifest);
        let others = differences(manifest, &stored, &manifest::shape());
        let Some(first) = others.first() else { return Ok(object(manifest.clone(), live, &baseline)) };
        let error = Error::Permanent(format!(
            "the API server has stored another {} than was planned, perhaps through an admission webhook; \
             write that value in the file, or add the setting to ignore-changes",
            first.path
        ));
        Err(Failure { error, left: PartialState::Unfinished(Box::new(object(stored, live, &baseline))) })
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

    fn plans_creates_by_reading(&self) -> bool {
        true
    }

    fn directs_calls(&self, _: &str, path: &Path) -> bool {
        Address::paths().iter().any(|part| part.overlaps(path))
    }

    fn holds_data(&self, _: &str, config: &Value) -> Option<HoldsData> {
        Some(manifest::holds_data(config))
    }

    fn compares_references(&self, _: &str) -> bool {
        true
    }

    fn links(&self, namespace: &str, _: &str, config: &mut dyn FnMut() -> Value) -> Option<Links> {
        Some(links::links(&config(), namespace))
    }

    async fn read(&self, call: Call<'_>, resources: &[Recorded<'_>]) -> Vec<Result<Option<Found>, Error>> {
        read_each(resources, |resource| self.read_patiently(call, resource)).await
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
        let baseline = self.viewer.baseline(&manifest, &live, &Baseline::default(), &[]);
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
            let upcoming = Upcoming::of(&manifest, &call.caller.environment.namespace, desired.upcoming);
            let dry_run = DryRun { api: &self.api, caller: call.caller, manifest: &manifest, upcoming };
            let tried = call.read(dry_run.create(address, own)).await;
            tried.map_err(|error| call.abridged(scrub(error, desired.config)))?;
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
        let planned = plan::plan_update((&self.api, &self.viewer), call, desired, current).await;
        planned.map_err(|error| call.abridged(scrub(error, desired.config)))
    }

    async fn create(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        planned: &Planned,
        incarnation: &Incarnation,
    ) -> Result<Object, Failure> {
        let manifest = &planned.object.settings;
        let live = call.change(self.send_create(call.caller, manifest, &incarnation.key)).await;
        let live = live.map_err(|error| scrub(error, desired.config))?;
        self.applied(desired, manifest, live, &Baseline::default(), &[])
    }

    async fn update(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        planned: &Planned,
        current: Current<'_>,
    ) -> Result<Object, Failure> {
        let sent = call.change(self.send_update(call.caller, planned, current)).await;
        let (live, removed) = sent.map_err(|error| scrub(error, desired.config))?;
        if links::is_definition(&planned.object.settings) {
            tokio::time::sleep(DEFINITION_DELAY).await;
        }
        self.applied(
            desired,
            &planned.object.settings,
            live,
            &current.real.held().unwrap_or_default(),
            &removed,
        )
    }

    async fn import(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        id: &str,
        key: &Key,
    ) -> Result<Imported, Error> {
        let import = foreign::import((&self.api, &self.viewer), call.caller, desired.config, id, key);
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
