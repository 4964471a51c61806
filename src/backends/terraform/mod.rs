//! Any Terraform or OpenTofu provider, spoken to directly over its plugin protocol.
//!
//! One sandboxed process serves a Provisioner for all Environments (`pool`, `provider`, `session`, `process`),
//! until it is worn (`wear`). Settings from a file take another (`configurable`), and so do a module's `files`. No call is cut short for the sake of another (`activity`).
//!
//! A provider can't be asked what became of a
//! create, so one without an answer is never repeated here, and an object that comes back with an error
//! is always handed on to the record. `calls` holds the protocol's rules; `wire`, `schema` and `kind`
//! translate values.

mod access;
mod activity;
mod ask;
mod calls;
mod checksum;
mod configurable;
mod download;
mod files;
mod functions;
mod kind;
mod lease;
mod package;
mod pool;
mod process;
mod propose;
mod proto;
mod provider;
mod sandbox;
mod schema;
mod session;
mod sources;
mod wear;
mod wire;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use globset::GlobSet;

use self::access::Access;
use self::activity::{ExpectedChange, RunningChange};
use self::ask::{Purpose, Question};
use self::calls::Applied;
use self::configurable::Configurable;
use self::kind::{Instance, Kind};
pub use self::package::Package;
use self::pool::Tenant;
pub use self::pool::{Pool, PoolLimits};
use self::provider::Provider;
pub use self::sandbox::Paths;
use self::session::Schemas;
pub use self::session::{Setup, TokenSource};
pub use self::sources::{Packages, Sources};
pub use self::wear::Renewal;
use crate::allowance::Permit;
use crate::model::{Incarnation, Key, Object, ResourceId, State, TypeSchema};
use crate::provisioner::{
    Backend, Call, Caller, Current, Desired, Error, Failure, Found, Imported, Opened, Own, PartialState,
    Planned, Priority, Recorded, function_schema, read_each,
};
use crate::value::Value;

pub struct Terraform {
    provider: Arc<Provider>,
    target: String,
    /// None if a file may set nothing.
    configurable: Option<Configurable>,
}

#[derive(Clone, Copy)]
enum Change<'a> {
    /// A create or an update, to this planned instance.
    Put(&'a Instance),
    Delete,
}

/// A provider's answer to a change.
struct Changed {
    kind: Arc<Kind>,
    /// Its error is already scrubbed.
    applied: Applied,
    /// The provider was told to stop before it answered.
    was_stopped: bool,
}

impl Terraform {
    /// `place` stands for the part of the configuration that says where objects live.
    pub fn new(pool: &Arc<Pool>, setup: Setup, place: &str, configurable: GlobSet) -> Self {
        Self {
            target: format!("{} {place}", setup.package.source()),
            configurable: (!configurable.is_empty())
                .then(|| Configurable::new(pool, setup.clone(), configurable)),
            provider: Provider::new(pool, setup),
        }
    }

    async fn schemas(&self, call: Call<'_>) -> Result<Arc<Schemas>, Error> {
        match (self.provider.known_schemas(), &self.configurable) {
            (Some(schemas), _) => Ok(schemas),
            (None, None) => Ok(call.read(self.provider.session()).await?.schemas.clone()),
            (None, Some(Configurable { describer, .. })) => {
                let schemas = call.read(describer.session()).await?.schemas.clone();
                self.provider.share_schemas(&schemas);
                describer.evict();
                Ok(schemas)
            }
        }
    }

    /// The provider for a call with these settings. The permit has to be held for as long as the call runs.
    async fn provider_for(
        &self,
        call: Call<'_>,
        id: &ResourceId,
        settings: &Value,
    ) -> Result<(Arc<Provider>, Option<Arc<Permit>>), Error> {
        let Some(workspace) = call.caller.workspaces.of(id).filter(|it| files::names_a_file(settings, it))
        else {
            return Ok((self.provider.clone(), None));
        };
        let provider = self.provider.within(workspace).await?;
        let Caller { environment, priority, stop, .. } = call.caller;
        let limits = call.budget.limits;
        let patience =
            if *priority == Priority::Approved { limits.apply_timeout } else { limits.read_timeout };
        let turn =
            stop.run_until_cancelled(tokio::time::timeout(patience, provider.turn(&environment.namespace)));
        let is_busy =
            |_| Error::transient("other modules' providers take all processes that the namespace may have");
        let turn = turn.await.ok_or(Error::Stopped)?.map_err(is_busy)?;
        Ok((provider, Some(turn)))
    }

    /// Few providers read a file to find an object, so the shared process is asked first.
    async fn read_one(&self, call: Call<'_>, resource: Recorded<'_>) -> Result<Option<Found>, Error> {
        let workspace =
            call.caller.workspaces.of(resource.id).filter(|it| files::names_a_file(resource.config, it));
        let reads_only_files = files::reads_only_files(&self.provider.setup().package.name);
        if reads_only_files && resource.id.is_observed() && files::has_a_relative_path(resource.config) {
            return Err(Error::Permanent(
                "its file lies where Terraform runs; list it in ignore-changes".into(),
            ));
        }
        let Some(workspace) = workspace else { return self.provider.read(call, resource).await };
        if !reads_only_files {
            let found = self.provider.read(call, resource).await;
            // Without the files, another process could tell no more.
            if workspace.is_lost()
                || matches!(found, Ok(Some(_)) | Err(Error::Transient { .. } | Error::Stopped))
            {
                return found;
            }
        }
        let (provider, _turn) = self.provider_for(call, resource.id, resource.config).await?;
        match provider.read(call, resource).await {
            // An archive is made again to be read, and this one went with its module's directory.
            Err(Error::Permanent(_)) if workspace.is_lost() && files::lies_within(resource.config) => {
                Ok(None)
            }
            other => other,
        }
    }

    async fn call_function(
        &self,
        call: Call<'_>,
        Desired { type_name, config, .. }: Desired<'_>,
    ) -> Result<Value, Error> {
        let ask = async |provider: &Provider| {
            let (session, _read) = provider.session_for_read().await?;
            functions::call_all(&session, type_name, config.field("calls")).await
        };
        match (call.read(ask(&self.provider)).await, &self.configurable) {
            // The Provisioner's own settings may be too few to configure it.
            (Err(Error::Transient { .. }), Some(configurable)) => {
                call.read(ask(&configurable.describer)).await
            }
            (answer, _) => answer,
        }
    }

    async fn plan(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        current: Option<Current<'_>>,
    ) -> Result<Planned, Error> {
        let config = &*current.map_or(Cow::Borrowed(desired.config), |it| desired.config_for(it.real));
        let question = Question { config, ..Question::about(desired, Purpose::Plan) };
        let (provider, _turn) = self.provider_for(call, desired.id, config).await?;
        let mut planned = provider
            .ask(call, question, |access| async move { access.plan(desired, config, current).await })
            .await?;
        // The call may send any of the files, so other files make another plan.
        if let Some(digest) = call
            .caller
            .workspaces
            .of(desired.id)
            .and_then(|it| it.digest())
            .filter(|_| provider.setup().site.is_some())
        {
            planned.unseen = Value::List(vec![planned.unseen, digest.into()]);
        }
        Ok(planned)
    }

    /// A process that takes changes, and the instance that the change starts from.
    async fn prepare(
        provider: &Provider,
        id: &ResourceId,
        type_name: &str,
        real: Option<&Object>,
    ) -> Result<(Access, ExpectedChange, Instance), Error> {
        // The read has to end first: it could keep a retired process from making way for the next.
        let (kind, prior) = {
            let (session, _read) = provider.session_for_read().await?;
            let access = Access::new(session, id, type_name)?;
            let prior = match real {
                Some(real) => access.instance(real).await?,
                None => Instance::default(),
            };
            (access.kind, prior)
        };
        let (session, expected) = provider.session_for_change().await?;
        Ok((Access { session, kind }, expected, prior))
    }

    /// Runs one change. Past `applyTimeout` the provider is asked to stop, and its answer is awaited.
    async fn change(
        &self,
        call: Call<'_>,
        id: &ResourceId,
        type_name: &str,
        config: &Value,
        real: Option<&Object>,
        change: Change<'_>,
    ) -> Result<Changed, Failure> {
        let (provider, _turn) = self.provider_for(call, id, config).await.map_err(Failure::without_effect)?;
        let (access, _expected, prior) = call
            .read(Self::prepare(&provider, id, type_name, real))
            .await
            .map_err(Failure::without_effect)?;
        let process = &access.session.process;
        // Set only once the budget admits the change: one that still waits must not hold up a Stop.
        let running = OnceLock::<RunningChange>::new();
        let request = async {
            let Some(begun) = process.activity.begin_change() else {
                return Err(Error::transient("the provider's process was retired before the call began"));
            };
            running.get_or_init(|| begun);
            match change {
                Change::Put(planned) => access.calls().apply(&prior, planned, config).await,
                Change::Delete => access.calls().delete(&prior).await,
            }
        };
        let interrupt = async {
            if let Some(running) = running.get() {
                running.interrupt(|| process.send_stop()).await;
            }
        };
        let answer = call.change_or_interrupt(request, interrupt).await;
        let was_stopped = process.activity.is_stopped();
        // The cause may be a login that has expired, which the next change would meet too.
        if matches!(answer, Ok(Applied { result: Err(_), .. })) && !access.session.wear.is_fresh() {
            provider.renew(&access.session, Renewal::Errors);
        }
        let explain = |error| if was_stopped { call.overdue() } else { access.scrub(error, config) };
        match answer {
            Ok(Applied { instance, result }) => {
                let applied = Applied { instance, result: result.map_err(explain) };
                Ok(Changed { kind: access.kind.clone(), applied, was_stopped })
            }
            Err(error) if running.get().is_none() => Err(Failure::without_effect(error)),
            Err(error) => Err(Failure { error: explain(error), left: PartialState::Unknown }),
        }
    }

    /// Creates if there is no `real` object, and otherwise updates it.
    async fn put(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        planned: &Planned,
        real: Option<&Object>,
    ) -> Result<Object, Failure> {
        let instance: Instance =
            planned.object.held().ok_or_else(|| Failure::without_effect(wire::malformed()))?;
        let changed = self
            .change(call, desired.id, desired.type_name, desired.config, real, Change::Put(&instance))
            .await;
        let Changed { kind, applied, was_stopped } = changed.map_err(|failure| match failure {
            // Whatever the provider had done by then, doing it again could do it twice.
            Failure { error: Error::Transient { message, .. }, left: PartialState::Unknown } => {
                Error::Permanent(message).into()
            }
            other => other,
        })?;
        let known = planned.object.settings.entries().iter().filter(|(name, _)| !kind.is_computed_only(name));
        let known = Value::map(known.map(|(name, value)| (name, value.clone())));
        let object = kind.object(&applied.instance, desired.config, &known);
        let Err(error) = applied.result else { return Ok(object) };
        let has_object = !applied.instance.state.is_null();
        let left = match real {
            Some(_) if has_object => PartialState::Unfinished(Box::new(object)),
            None if has_object => PartialState::Tainted(Box::new(object)),
            // The provider may have dropped a request that its service carries out all the same.
            _ if was_stopped => PartialState::Unknown,
            _ => PartialState::Nothing,
        };
        Err(Failure { error, left })
    }
}

#[async_trait]
impl Backend for Terraform {
    fn target(&self) -> &str {
        &self.target
    }

    fn configured(&self, configuration: &Value) -> Result<Arc<dyn Backend>, Error> {
        let refusal = || {
            let mut problems = Vec::new();
            configurable::refuse_others(&GlobSet::empty(), configuration, &Default::default(), &mut problems);
            Error::Rejected(problems)
        };
        let provider = self.configurable.as_ref().ok_or_else(refusal)?.provider(configuration)?;
        Ok(Arc::new(Self { provider, target: self.target.clone(), configurable: None }))
    }

    fn marked_config(&self, configuration: &Value) -> Value {
        let schemas = self.provider.known_schemas();
        schemas.map_or_else(|| configuration.clone(), |it| it.provider.marked_as_written(configuration))
    }

    fn without_repeats(&self, configuration: &Value) -> Value {
        let shape = self.provider.known_schemas().map(|it| it.provider.shape()).unwrap_or_default();
        configurable::without_repeats(self.provider.setup().config.as_ref(), configuration, &shape)
    }

    async fn check(&self, call: Call<'_>) -> Result<Option<&'static str>, Error> {
        self.provider.drop_unused();
        if let Some(configurable) = &self.configurable {
            configurable.drop_unused();
            self.schemas(call).await?;
        } else if !self.provider.is_resting() {
            let ping = async {
                let (session, _read) = self.provider.session_for_read().await?;
                session.process.ping().await;
                Ok(())
            };
            call.read(ping).await?;
        }
        if sandbox::is_enforced() {
            Ok(None)
        } else {
            Ok(Some("this kernel has no Landlock, so the provider can read the operator's files"))
        }
    }

    async fn type_names(&self, call: Call<'_>) -> Result<Vec<String>, Error> {
        Ok(self.schemas(call).await?.resources.keys().cloned().collect())
    }

    async fn schema(&self, call: Call<'_>, type_name: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        let schemas = self.schemas(call).await?;
        Ok(schemas.kind(&schemas.resources, type_name)?.map(|kind| kind.schema.clone()))
    }

    async fn read(&self, call: Call<'_>, resources: &[Recorded<'_>]) -> Vec<Result<Option<Found>, Error>> {
        read_each(resources, |resource| self.read_one(call, resource)).await
    }

    fn compares_references(&self, _: &str) -> bool {
        true
    }

    /// A provider of files names each by a digest of its content, wherever it lies.
    fn is_one_object(&self, _: &str, a: &Object, b: &Object) -> bool {
        let is_digest = [32, 40, 64].contains(&a.external_id.len()) && hex::decode(&a.external_id).is_ok();
        let mut places = a
            .settings
            .entries()
            .iter()
            .filter(|(name, _)| name.ends_with("filename") || name.ends_with("path"));
        !is_digest || places.all(|(name, place)| place == b.settings.field(name))
    }

    fn settles_late(&self) -> bool {
        true
    }

    fn has_idempotent_create(&self) -> bool {
        false
    }

    async fn find(&self, _: Call<'_>, _: Desired<'_>, _: &Incarnation) -> Result<Option<Object>, Error> {
        Ok(None)
    }

    async fn plan_create(&self, call: Call<'_>, desired: Desired<'_>, _: Own<'_>) -> Result<Planned, Error> {
        self.plan(call, desired, None).await
    }

    async fn plan_update(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        current: Current<'_>,
    ) -> Result<Planned, Error> {
        self.plan(call, desired, Some(current)).await
    }

    async fn create(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        planned: &Planned,
        _: &Incarnation,
    ) -> Result<Object, Failure> {
        self.put(call, desired, planned, None).await
    }

    async fn update(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        planned: &Planned,
        current: Current<'_>,
    ) -> Result<Object, Failure> {
        self.put(
            call,
            Desired { config: &desired.config_for(current.real), ..desired },
            planned,
            Some(current.real),
        )
        .await
    }

    async fn delete(&self, call: Call<'_>, current: Current<'_>) -> Result<(), Error> {
        let Recorded { id, type_name, config, .. } = current.recorded;
        let changed = self.change(call, id, type_name, config, Some(current.real), Change::Delete).await;
        changed.map_err(|failure| failure.error)?.applied.result
    }

    async fn import(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        id: &str,
        _: &Key,
    ) -> Result<Imported, Error> {
        let import = |access: Access| async move {
            let object = access.kind.object(&access.calls().import(id).await?, desired.config, &Value::Null);
            Ok(Imported { object, mark: None })
        };
        let (provider, _turn) = self.provider_for(call, desired.id, desired.config).await?;
        provider.ask(call, Question::about(desired, Purpose::Read), import).await
    }

    async fn data_type_names(&self, call: Call<'_>) -> Result<Vec<String>, Error> {
        Ok(self.schemas(call).await?.data_sources.keys().cloned().collect())
    }

    async fn data_schema(&self, call: Call<'_>, type_name: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        let schemas = self.schemas(call).await?;
        Ok(schemas.kind(&schemas.data_sources, type_name)?.map(|kind| kind.schema.clone()))
    }

    async fn read_data(&self, call: Call<'_>, desired: Desired<'_>) -> Result<Value, Error> {
        if desired.id.is_function() {
            return self.call_function(call, desired).await;
        }
        let read = |access: Access| async move {
            let instance = access.calls().read_data(desired.config).await?;
            Ok(access.kind.object(&instance, desired.config, &Value::Null).outputs)
        };
        let (provider, _turn) = self.provider_for(call, desired.id, desired.config).await?;
        provider.ask(call, Question::about(desired, Purpose::Read), read).await
    }

    async fn function_schema(&self, call: Call<'_>, name: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        let schemas = self.schemas(call).await?;
        let result = schemas.functions.get(name).map(functions::result_type).transpose()?;
        Ok(result.map(|it| function_schema(it.shape())))
    }

    async fn ephemeral_schema(
        &self,
        call: Call<'_>,
        type_name: &str,
    ) -> Result<Option<Arc<TypeSchema>>, Error> {
        let schemas = self.schemas(call).await?;
        Ok(schemas.kind(&schemas.ephemerals, type_name)?.map(|kind| kind.schema.clone()))
    }

    async fn open(&self, call: Call<'_>, desired: Desired<'_>) -> Result<Opened, Error> {
        let (provider, _turn) = self.provider_for(call, desired.id, desired.config).await?;
        provider
            .ask(call, Question::about(desired, Purpose::Read), |access| lease::open(access, desired.config))
            .await
    }

    async fn take_over(&self, call: Call<'_>, type_name: &str, state: State) -> Result<Object, Error> {
        let schemas = self.schemas(call).await?;
        let kind = schemas.kind(&schemas.resources, type_name)?;
        Ok(kind.ok_or_else(|| Error::refusal("the provider has no such type"))?.taken_over(state))
    }

    async fn convert(&self, call: Call<'_>, type_name: &str, old: Recorded<'_>) -> Result<Object, Error> {
        let convert = |access: Access| async move {
            let instance = access.calls().convert(old.type_name, old.object).await?;
            Ok(access.kind.object(&instance, &Value::Null, &Value::Null))
        };
        self.provider
            .ask(
                call,
                Question { purpose: Purpose::Plan, id: old.id, type_name, config: old.config },
                convert,
            )
            .await
    }
}
