//! Reading and planning one resource with a running provider.

use std::sync::Arc;

use super::calls::{Calls, Plan};
use super::kind::{Instance, Kind, with_stored_blanks};
use super::proto::Method;
use super::session::Session;
use crate::model::{Object, Problem, Remark, ResourceId, State};
use crate::provisioner::{Current, Desired, Error, Found, Planned, Purpose, Recorded};
use crate::value::text::mention;
use crate::value::{Path, Redactor, Value, differences};

/// A running provider and one of its types.
#[derive(Clone)]
pub struct Access {
    pub session: Arc<Session>,
    pub kind: Arc<Kind>,
}

impl Access {
    /// `id` tells a resource type from the data source of the same name.
    pub fn new(session: Arc<Session>, id: &ResourceId, type_name: &str) -> Result<Self, Error> {
        let schemas = &session.schemas;
        let among = match Purpose::of(id) {
            Purpose::Resource => &schemas.resources,
            Purpose::Ephemeral => &schemas.ephemerals,
            Purpose::Data | Purpose::Function => &schemas.data_sources,
        };
        let missing = || Error::Permanent(format!("the provider has no type {}", mention(type_name)));
        Ok(Self { kind: schemas.kind(among, type_name)?.ok_or_else(missing)?, session })
    }

    pub fn calls(&self) -> Calls<'_> {
        Calls { session: &self.session, kind: &self.kind }
    }

    pub fn scrub(&self, error: Error, config: &Value) -> Error {
        self.kind.scrub(error, config).scrubbed(&self.session.secrets)
    }

    /// The object in the provider's own form, upgraded first if another version has written it.
    pub async fn instance(&self, object: &Object) -> Result<Instance, Error> {
        match self.kind.own(object) {
            Some(instance) => Ok(instance),
            None => self.calls().upgrade(object).await,
        }
    }

    pub async fn read(&self, resource: Recorded<'_>) -> Result<Option<Found>, Error> {
        let Recorded { config, object: recorded, .. } = resource;
        let instance = self.instance(recorded).await?;
        let Some(real) = self.calls().read(&instance).await? else { return Ok(None) };
        let mut object = self.kind.object(&real, config, &recorded.settings);
        let upgraded = self.upgraded(resource, &instance, &object);
        if upgraded.is_none() && !resource.is_unfinished && real.state != instance.state {
            let telltales = self.telltales(resource, &instance, &real, &object).await;
            for name in telltales {
                object.settings.set(&[name.into()], object.outputs.field(name).clone());
            }
        }
        Ok(Some(Found { upgraded, ..object.into() }))
    }

    /// The recorded object in today's terms, if another provider or an earlier release has put it otherwise.
    fn upgraded(&self, resource: Recorded<'_>, instance: &Instance, real: &Object) -> Option<Object> {
        let recorded = resource.object;
        let stored = || self.kind.object(instance, resource.config, &recorded.settings);
        let old = recorded.state.as_ref()?;
        if old.writer != self.kind.writer {
            // An attribute that the old provider didn't have can't have drifted.
            let mut upgraded = stored();
            for (name, value) in
                real.settings.entries().iter().filter(|(name, _)| old.json.get(name).is_none())
            {
                upgraded.settings.set(&[name.as_str().into()], value.clone());
            }
            return Some(upgraded);
        }
        if real.settings == recorded.settings {
            return None;
        }
        let settings = with_stored_blanks(&recorded.settings, &stored().settings);
        if settings == recorded.settings { None } else { Some(Object { settings, ..recorded.clone() }) }
    }

    /// The computed attributes that are the only sign of drift, such as a hash of the live object. Many
    /// change by themselves, so one counts only if the provider wants a change for the recorded settings.
    async fn telltales(
        &self,
        resource: Recorded<'_>,
        recorded: &Instance,
        real: &Instance,
        object: &Object,
    ) -> Vec<&str> {
        let names = self.kind.computed_changes(recorded, real);
        let shape = &self.kind.schema.settings;
        if names.is_empty() || !differences(&resource.object.settings, &object.settings, shape).is_empty() {
            return Vec::new();
        }
        // The plan that follows this read reports the same error.
        let Ok(plan) = self.calls().plan(real, resource.config, &[]).await else { return Vec::new() };
        let settings = self.kind.object(&plan.instance, resource.config, &object.settings).settings;
        let changes_a_setting =
            differences(&object.settings, &settings, shape).iter().any(|it| it.after.is_known());
        let wants_a_change = !self.kind.computed_changes(real, &plan.instance).is_empty();
        if wants_a_change && !changes_a_setting { names } else { Vec::new() }
    }

    /// `config` has the real values of the ignored settings.
    pub async fn plan(
        &self,
        desired: Desired<'_>,
        config: &Value,
        current: Option<Current<'_>>,
    ) -> Result<Planned, Error> {
        let kind = &self.kind;
        let mut warnings = Vec::new();
        if current.is_none_or(|it| it.recorded.config != desired.config) {
            warnings = self.calls().validate(Method::VALIDATE, desired.config).await?;
        }
        let prior = match current {
            Some(current) => self.instance(current.real).await?,
            None => Instance::default(),
        };
        let plan = self.calls().plan(&prior, config, desired.ignored).await.map_err(|error| match error {
            // It may need what the earlier changes make, such as the definition of a custom resource.
            Error::Permanent(why) if !desired.upcoming.is_empty() => Error::Deferred(why),
            other => other,
        })?;
        let Plan { instance, forced_by, warnings: more } = plan;
        warnings.extend(more);
        let [before, after] = [&prior, &instance].map(|it| kind.type_.plain(&it.state));
        let is_unchanged =
            forced_by.is_empty() && differences(&before, &after, &kind.type_.shape()).is_empty();
        let mut planned = match current {
            Some(current) if is_unchanged => Planned { object: current.real.clone(), ..Planned::default() },
            _ => {
                let known = current.map_or(&Value::Null, |it| &it.real.settings);
                // Unlike a stored state, a planned one has unknown values to keep.
                let mut object =
                    Object { state: State::holding(&instance), ..kind.object(&instance, config, known) };
                for name in known.entries().keys().filter(|name| kind.is_computed_only(name)) {
                    object.settings.set(&[name.as_str().into()], Value::Unknown);
                }
                let changes_unseen = differences(known, &object.settings, &kind.schema.settings).is_empty();
                let unseen = vec![kind.write_only(config), if changes_unseen { after } else { Value::Null }];
                Planned {
                    object,
                    forced_by: if current.is_some() { forced_by } else { Vec::new() },
                    changes_unseen,
                    unseen: Value::List(unseen).sensitive(),
                    remarks: self.remarks(warnings, config),
                    ..Planned::default()
                }
            }
        };
        if let Some(current) = current.filter(|_| planned.forced_by.is_empty()) {
            planned.left_behind = self.left_behind(current, config, &planned.object.settings);
            planned
                .remarks
                .extend(planned.left_behind.iter().map(|path| how_to_remove(path, &current.real.settings)));
        }
        Ok(planned)
    }

    fn remarks(&self, warnings: Vec<Problem>, config: &Value) -> Vec<Remark> {
        let secrets = Redactor::of([&self.kind.block.marked(config)]);
        let remark = |Problem { path, message, .. }| {
            let text = self.session.secrets.scrub(&secrets.scrub(&message));
            let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            Remark { path, text: format!("gets a warning from the provider: {text}") }
        };
        let mut remarks: Vec<_> = warnings.into_iter().map(remark).collect();
        remarks.dedup();
        remarks
    }

    /// The settings that have left the file and stay, since the provider can also compute them.
    fn left_behind(&self, current: Current<'_>, config: &Value, planned: &Value) -> Vec<Path> {
        let mut paths = current.recorded.left_behind.to_vec();
        if current.recorded.config != config {
            dropped(current.recorded.config, config, &Path::default(), &mut paths);
        }
        paths.retain(|path| {
            let real = current.real.settings.get(path).unwrap_or_default();
            let is_zero = real.is_empty() || [Value::Bool(false), Value::from(0)].contains(&real);
            !config.has(path)
                && !is_zero
                && planned.get(path) == Some(real)
                && self.kind.block.is_computed(path)
        });
        paths.sort();
        paths.dedup();
        paths
    }
}

/// The outermost keys that `old` sets and `new` doesn't.
fn dropped(old: &Value, new: &Value, path: &Path, found: &mut Vec<Path>) {
    for (name, value) in old.entries().iter().filter(|(_, it)| !it.is_null() && *new != Value::Unknown) {
        match new.field(name) {
            Value::Null => found.push(path.child(name.as_str())),
            inner => dropped(value, inner, &path.child(name.as_str()), found),
        }
    }
    for (at, (old, new)) in old.items().iter().zip(new.items()).enumerate() {
        dropped(old, new, &path.child(at), found);
    }
}

fn how_to_remove(path: &Path, real: &Value) -> Remark {
    let remedy = match real.get(path).unwrap_or_default().reveal() {
        Value::List(_) => "to remove it, write it as []",
        Value::Map(_) => "to remove it, write it as {}",
        _ => "to change it, write it again",
    };
    Remark { path: path.clone(), text: format!("has left the file and stays as it is; {remedy}") }
}
