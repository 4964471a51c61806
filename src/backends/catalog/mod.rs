//! Small types of the platform team's own, over the types of any other backend.
//!
//! Each call is translated to the base type and its answer back (`lens`). A file can set only what the
//! catalog maps, but a plan shows every base setting that changes. The base object is kept as the
//! catalog object's state, so the base backend gets back exactly what it returned.

mod kind;
mod lens;
mod mapping;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;

use self::kind::{Base, Kind};
use self::lens::{Lens, Stored, base_of};
use crate::api::CatalogType;
use crate::expr::Expr;
use crate::model::{Authors, HoldsData, Incarnation, Key, Object, State, TypeSchema};
use crate::provisioner::{
    Backend, Call, Current, Desired, Error, Failure, Found, Imported, Links, Opened, Own, Planned, Recorded,
};
use crate::value::text::{is_name, mention};
use crate::value::{Value, fits};

/// Passes the backend's own types through, except where a catalog type has the name.
pub struct Catalog {
    base: Arc<dyn Backend>,
    kinds: Arc<BTreeMap<String, Kind>>,
}

impl Catalog {
    /// `secrets` writes the operator's Secrets into an expression.
    pub fn new(
        base: Arc<dyn Backend>,
        types: &BTreeMap<String, CatalogType>,
        secrets: &impl Fn(Expr) -> Result<Expr, String>,
    ) -> Result<Self, String> {
        let kind = |(name, spec): (&String, &CatalogType)| match Kind::new(spec, secrets) {
            _ if !is_name(name) => {
                Err(format!("its catalog type {} may have only letters, digits, - and _", mention(name)))
            }
            kind => {
                Ok((name.clone(), kind.map_err(|why| format!("its catalog type {name} is invalid: {why}"))?))
            }
        };
        Ok(Self { base, kinds: Arc::new(types.iter().map(kind).collect::<Result<_, _>>()?) })
    }

    /// None for one of the backend's own types.
    async fn lens(&self, call: Call<'_>, type_name: &str) -> Result<Option<Lens<'_>>, Error> {
        let Some(kind) = self.kinds.get(type_name) else { return Ok(None) };
        let missing = || {
            Error::Permanent(format!(
                "the base {} of the catalog type {type_name} does not exist",
                mention(&kind.base)
            ))
        };
        Ok(Some(Lens { kind, schema: self.base.schema(call, &kind.base).await?.ok_or_else(missing)? }))
    }
}

#[async_trait]
impl Backend for Catalog {
    fn target(&self) -> &str {
        self.base.target()
    }

    fn configured(&self, configuration: &Value) -> Result<Arc<dyn Backend>, Error> {
        Ok(Arc::new(Self { base: self.base.configured(configuration)?, kinds: self.kinds.clone() }))
    }

    fn marked_config(&self, configuration: &Value) -> Value {
        self.base.marked_config(configuration)
    }

    fn without_repeats(&self, configuration: &Value) -> Value {
        self.base.without_repeats(configuration)
    }

    async fn check(&self, call: Call<'_>) -> Result<Option<&'static str>, Error> {
        let caveat = self.base.check(call).await?;
        for lens in join_all(self.kinds.keys().map(|name| self.lens(call, name))).await {
            lens?;
        }
        Ok(caveat)
    }

    async fn type_names(&self, call: Call<'_>) -> Result<Vec<String>, Error> {
        Ok(self.kinds.keys().cloned().chain(self.base.type_names(call).await.unwrap_or_default()).collect())
    }

    async fn schema(&self, call: Call<'_>, type_name: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        match self.lens(call, type_name).await? {
            Some(lens) => Ok(Some(Arc::new(lens.kind.schema(&lens.schema)))),
            None => self.base.schema(call, type_name).await,
        }
    }

    fn holds_data(&self, type_name: &str, config: &Value) -> Option<HoldsData> {
        if self.kinds.contains_key(type_name) { None } else { self.base.holds_data(type_name, config) }
    }

    fn compares_references(&self, type_name: &str) -> bool {
        !self.kinds.contains_key(type_name) && self.base.compares_references(type_name)
    }

    fn links(&self, namespace: &str, type_name: &str, config: &mut dyn FnMut() -> Value) -> Option<Links> {
        if self.kinds.contains_key(type_name) { None } else { self.base.links(namespace, type_name, config) }
    }

    fn is_one_object(&self, type_name: &str, a: &Object, b: &Object) -> bool {
        match (self.kinds.get(type_name), base_of(a), base_of(b)) {
            (Some(kind), Ok(a), Ok(b)) => self.base.is_one_object(&kind.base, &a.object, &b.object),
            _ => self.base.is_one_object(type_name, a, b),
        }
    }

    /// A small type's setting may stand for any of its base's.
    fn plans_creates_by_reading(&self) -> bool {
        self.base.plans_creates_by_reading()
    }

    fn directs_calls(&self, type_name: &str, path: &crate::value::Path) -> bool {
        match self.kinds.get(type_name) {
            Some(kind) => self.base.directs_calls(&kind.base, &Default::default()),
            None => self.base.directs_calls(type_name, path),
        }
    }

    fn settles_late(&self) -> bool {
        self.base.settles_late()
    }

    fn has_idempotent_create(&self) -> bool {
        self.base.has_idempotent_create()
    }

    /// Reads catalog types and base types together, in one batch of the base backend.
    async fn read(&self, call: Call<'_>, resources: &[Recorded<'_>]) -> Vec<Result<Option<Found>, Error>> {
        let unwrap = async |resource: &Recorded<'_>| match self.lens(call, resource.type_name).await? {
            Some(lens) => Ok::<_, Error>(Some((lens.stored(*resource)?, lens))),
            None => Ok(None),
        };
        let unwrapped = join_all(resources.iter().map(unwrap)).await;
        let readable = resources.iter().zip(&unwrapped).filter_map(|(resource, unwrapped)| match unwrapped {
            Ok(Some((stored, lens))) => Some(lens.recorded(*resource, stored)),
            Ok(None) => Some(*resource),
            Err(_) => None,
        });
        let mut answers = self.base.read(call, &readable.collect::<Vec<_>>()).await.into_iter();
        let wrap = |(resource, unwrapped): (&Recorded<'_>, &Result<Option<(Stored, Lens<'_>)>, Error>)| {
            let unwrapped = unwrapped.as_ref().map_err(Clone::clone)?;
            let answer =
                answers.next().unwrap_or_else(|| Err(Error::transient("the backend gave no answer")));
            let Some((Stored { base: Base { config, object: stored }, .. }, lens)) = unwrapped else {
                return answer;
            };
            let found = answer.map_err(|error| lens.kind.translated(error, config))?;
            let small = |object| lens.object(config, object);
            // An edit of the catalog is no drift: the record is put into its new words.
            let remapped = || match &resource.object.state {
                Some(state) if state.writer != lens.kind.edition => Some(stored.clone()),
                _ => None,
            };
            Ok(found.map(|found| Found {
                object: small(found.object),
                upgraded: found.upgraded.or_else(remapped).map(small),
                caveat: found.caveat,
                authors: Authors(
                    found.authors.0.into_iter().map(|(path, who)| (lens.small_or_all(&path), who)).collect(),
                ),
            }))
        };
        resources.iter().zip(&unwrapped).map(wrap).collect()
    }

    async fn find(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        incarnation: &Incarnation,
    ) -> Result<Option<Object>, Error> {
        let Some(lens) = self.lens(call, desired.type_name).await? else {
            return self.base.find(call, desired, incarnation).await;
        };
        let config = lens.config(call, desired, &incarnation.password, None)?;
        let found = self.base.find(call, lens.desired(desired, &config), incarnation).await;
        Ok(found
            .map_err(|error| lens.kind.translated(error, &config))?
            .map(|object| lens.object(&config, object)))
    }

    async fn plan_create(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        own: Own<'_>,
    ) -> Result<Planned, Error> {
        let Some(lens) = self.lens(call, desired.type_name).await? else {
            return self.base.plan_create(call, desired, own).await;
        };
        let config = lens.config(call, desired, &Value::Unknown, None)?;
        lens.planned(&config, self.base.plan_create(call, lens.desired(desired, &config), own).await)
    }

    async fn plan_update(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        current: Current<'_>,
    ) -> Result<Planned, Error> {
        let Some(lens) = self.lens(call, desired.type_name).await? else {
            return self.base.plan_update(call, desired, current).await;
        };
        let stored = lens.stored(current.recorded)?;
        let real = base_of(current.real)?;
        let config = lens.config(call, desired, &Value::Null, Some(&real))?;
        let current = Current { recorded: lens.recorded(current.recorded, &stored), real: &real.object };
        let ignored: Vec<_> = lens.paths(desired.ignored);
        let desired = Desired { ignored: &ignored, ..lens.desired(desired, &config) };
        lens.planned(&config, self.base.plan_update(call, desired, current).await)
    }

    async fn create(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        planned: &Planned,
        incarnation: &Incarnation,
    ) -> Result<Object, Failure> {
        let Some(lens) = self.lens(call, desired.type_name).await.map_err(Failure::without_effect)? else {
            return self.base.create(call, desired, planned, incarnation).await;
        };
        let config =
            lens.config(call, desired, &incarnation.password, None).map_err(Failure::without_effect)?;
        let desired = lens.desired(desired, &config);
        let own_keys = [&incarnation.key];
        let prepare = async {
            let approved = base_of(&planned.object)?.object;
            if !lens.kind.generates_password() {
                return Ok(Planned { object: approved, ..planned.clone() });
            }
            // The password was unknown until now.
            let again =
                self.base.plan_create(call, desired, Own { keys: &own_keys, external_id: None }).await?;
            let is_approved = fits(&approved.settings, &again.object.settings, &lens.schema.settings);
            if !is_approved {
                return Err(Error::Permanent("the generated password has changed the plan".to_owned()));
            }
            Ok(again)
        };
        let result = match prepare.await {
            Ok(planned) => self.base.create(call, desired, &planned, incarnation).await,
            Err(error) => Err(Failure::without_effect(error)),
        };
        lens.outcome(&config, result)
    }

    async fn update(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        planned: &Planned,
        current: Current<'_>,
    ) -> Result<Object, Failure> {
        let Some(lens) = self.lens(call, desired.type_name).await? else {
            return self.base.update(call, desired, planned, current).await;
        };
        let stored = lens.stored(current.recorded)?;
        let real = base_of(current.real)?;
        let Base { config, object } = base_of(&planned.object)?;
        let current = Current { recorded: lens.recorded(current.recorded, &stored), real: &real.object };
        let ignored: Vec<_> = lens.paths(desired.ignored);
        let desired = Desired { ignored: &ignored, ..lens.desired(desired, &config) };
        let result = self.base.update(call, desired, &Planned { object, ..planned.clone() }, current).await;
        lens.outcome(&config, result)
    }

    async fn delete(&self, call: Call<'_>, current: Current<'_>) -> Result<(), Error> {
        let Some(lens) = self.lens(call, current.recorded.type_name).await? else {
            return self.base.delete(call, current).await;
        };
        let stored = lens.stored(current.recorded)?;
        let real = base_of(current.real)?;
        let deleted = self
            .base
            .delete(call, Current { recorded: lens.recorded(current.recorded, &stored), real: &real.object })
            .await;
        deleted.map_err(|error| lens.kind.translated(error, &stored.base.config))
    }

    /// The initial values have to come from the object, so it is read without a file first.
    async fn import(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        id: &str,
        key: &Key,
    ) -> Result<Imported, Error> {
        let Some(lens) = self.lens(call, desired.type_name).await? else {
            return self.base.import(call, desired, id, key).await;
        };
        let mut config = Value::Null;
        let mut imported = self.base.import(call, lens.desired(desired, &config), id, key).await?;
        if !desired.config.is_null() {
            config =
                lens.config(call, desired, &Value::Null, Some(&Base { config, object: imported.object }))?;
            let again = self.base.import(call, lens.desired(desired, &config), id, key).await;
            imported = again.map_err(|error| lens.kind.translated(error, &config))?;
        }
        Ok(Imported { object: lens.object(&config, imported.object), ..imported })
    }

    fn base_type<'a>(&'a self, type_name: &'a str) -> &'a str {
        self.kinds.get(type_name).map_or(type_name, |kind| &kind.base)
    }

    async fn data_type_names(&self, call: Call<'_>) -> Result<Vec<String>, Error> {
        self.base.data_type_names(call).await
    }

    async fn data_schema(&self, call: Call<'_>, type_name: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        self.base.data_schema(call, type_name).await
    }

    async fn read_data(&self, call: Call<'_>, desired: Desired<'_>) -> Result<Value, Error> {
        self.base.read_data(call, desired).await
    }

    async fn function_schema(&self, call: Call<'_>, name: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        self.base.function_schema(call, name).await
    }

    async fn ephemeral_schema(
        &self,
        call: Call<'_>,
        type_name: &str,
    ) -> Result<Option<Arc<TypeSchema>>, Error> {
        self.base.ephemeral_schema(call, type_name).await
    }

    async fn open(&self, call: Call<'_>, desired: Desired<'_>) -> Result<Opened, Error> {
        self.base.open(call, desired).await
    }

    async fn convert(&self, call: Call<'_>, type_name: &str, old: Recorded<'_>) -> Result<Object, Error> {
        if self.kinds.contains_key(type_name) || self.kinds.contains_key(old.type_name) {
            return Err(Error::Permanent("a catalog type can't become another".to_owned()));
        }
        self.base.convert(call, type_name, old).await
    }

    async fn take_over(&self, call: Call<'_>, type_name: &str, state: State) -> Result<Object, Error> {
        if self.kinds.contains_key(type_name) {
            return Err(Error::refusal("a catalog type takes no object from a state; import it by its id"));
        }
        self.base.take_over(call, type_name, state).await
    }

    async fn clean_up(&self, call: Call<'_>, absent: Recorded<'_>) -> Result<(), Error> {
        match self.lens(call, absent.type_name).await? {
            Some(lens) => self.base.clean_up(call, lens.recorded(absent, &lens.stored(absent)?)).await,
            None => self.base.clean_up(call, absent).await,
        }
    }
}
