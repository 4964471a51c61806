//! Small types of the platform team's own, over the types of any other backend.

mod kind;
mod mapping;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;

use self::kind::{Base, Kind};
use crate::api::CatalogType;
use crate::model::{Expr, Incarnation, Key, Object, Provided, Reference, TypeSchema, unique_name};
use crate::provisioner::{Backend, Call, Current, Desired, Error, Failure, Found, Left, Planned, Recorded};
use crate::value::text::{is_name, mention};
use crate::value::{Path, Value, fits};

/// Passes the backend's own types through, except where a catalog type has the name.
pub struct Catalog {
    base: Arc<dyn Backend>,
    kinds: BTreeMap<String, Kind>,
}

/// One catalog type, with the schema of its base.
struct Lens<'a> {
    kind: &'a Kind,
    schema: Arc<TypeSchema>,
}

fn base_of(object: &Object) -> Result<Base, Error> {
    object.held().ok_or_else(|| Error::Final("it was not made as a catalog type".to_owned()))
}

impl Lens<'_> {
    fn config(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        password: &Value,
        kept: Option<&Base>,
    ) -> Result<Value, Error> {
        let environment = &call.caller.environment;
        let scope = |reference: &Reference| match reference {
            Reference::EnvironmentName => Ok((*environment.name).into()),
            Reference::EnvironmentNamespace => Ok((*environment.namespace).into()),
            Reference::Provided(Provided::GeneratedPassword) => Ok(password.clone().sensitive()),
            Reference::Provided(Provided::UniqueName) => {
                Ok(Value::Text(strict_name(&[&environment.namespace, &environment.name, desired.id])))
            }
            other => Err(format!("a catalog can't refer to {other}")),
        };
        self.kind.base_config(desired.config, &self.schema.settings, &scope, kept)
    }

    fn desired<'d>(&'d self, desired: Desired<'d>, config: &'d Value) -> Desired<'d> {
        Desired { type_name: &self.kind.base, config, ..desired }
    }

    fn stored(&self, recorded: Recorded<'_>) -> Result<Base, Error> {
        let Base { config, object } = base_of(recorded.object)?;
        Ok(Base {
            config: self.kind.recorded_config(recorded.config, &config, &self.schema.settings),
            object,
        })
    }

    fn recorded<'r>(&'r self, recorded: Recorded<'r>, stored: &'r Base) -> Recorded<'r> {
        Recorded { type_name: &self.kind.base, config: &stored.config, object: &stored.object, ..recorded }
    }

    fn object(&self, config: &Value, object: Object) -> Object {
        self.kind.object(Base { config: config.clone(), object }, &self.schema.settings)
    }

    fn planned(&self, config: &Value, planned: Result<Planned, Error>) -> Result<Planned, Error> {
        let planned = planned.map_err(|error| self.kind.translated(error, config))?;
        let object = self.object(config, planned.object);
        let mut secret_outputs = self.kind.secret_outputs(&planned.secret_outputs);
        secret_outputs.retain(|name| !object.outputs.field(name).holds_sensitive());
        let forced_by = planned.forced_by.iter().map(|path: &Path| self.kind.small_path(path)).collect();
        Ok(Planned { object, secret_outputs, forced_by, before: None, ..planned })
    }

    fn outcome(&self, config: &Value, result: Result<Object, Failure>) -> Result<Object, Failure> {
        let small = |object: Box<Object>| Box::new(self.object(config, *object));
        result.map(|object| self.object(config, object)).map_err(|Failure { error, left }| Failure {
            error: self.kind.translated(error, config),
            left: match left {
                Left::Unfinished(object) => Left::Unfinished(small(object)),
                Left::Tainted(object) => Left::Tainted(small(object)),
                other => other,
            },
        })
    }
}

/// What most services take as a name: a letter first, single hyphens, and up to 50 characters.
fn strict_name(parts: &[&str]) -> String {
    let name = unique_name(parts, '-');
    let (readable, hash) = name.rsplit_once('-').unwrap_or_default();
    let words: Vec<_> = readable
        .trim_start_matches(|c: char| !c.is_ascii_alphabetic())
        .split('-')
        .filter(|it| !it.is_empty())
        .collect();
    let readable: String = words.join("-").chars().take(49 - hash.len()).collect();
    format!("{}-{hash}", Some(readable.trim_end_matches('-')).filter(|it| !it.is_empty()).unwrap_or("r"))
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
        Ok(Self { base, kinds: types.iter().map(kind).collect::<Result<_, _>>()? })
    }

    /// None for one of the backend's own types.
    async fn lens(&self, call: Call<'_>, type_name: &str) -> Result<Option<Lens<'_>>, Error> {
        let Some(kind) = self.kinds.get(type_name) else { return Ok(None) };
        let missing = || {
            Error::Final(format!(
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

    async fn check(&self, call: Call<'_>) -> Result<Option<&'static str>, Error> {
        let caveat = self.base.check(call).await?;
        join_all(self.kinds.keys().map(|name| self.lens(call, name)))
            .await
            .into_iter()
            .try_for_each(|lens| lens.map(drop))?;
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

    fn may_hold_data(&self, type_name: &str, config: &Value) -> bool {
        self.kinds.contains_key(type_name) || self.base.may_hold_data(type_name, config)
    }

    fn settles_late(&self) -> bool {
        self.base.settles_late()
    }

    fn knows_keys(&self) -> bool {
        self.base.knows_keys()
    }

    /// Still one batch for the base.
    async fn read(&self, call: Call<'_>, resources: &[Recorded<'_>]) -> Vec<Result<Option<Found>, Error>> {
        let unwrap = async |resource: &Recorded<'_>| match self.lens(call, resource.type_name).await? {
            Some(lens) => Ok::<_, Error>(Some((lens.stored(*resource)?, lens))),
            None => Ok(None),
        };
        let unwrapped = join_all(resources.iter().map(unwrap)).await;
        let readable = resources.iter().zip(&unwrapped).filter_map(|(resource, unwrapped)| {
            Some(
                unwrapped
                    .as_ref()
                    .ok()?
                    .as_ref()
                    .map_or(*resource, |(stored, lens)| lens.recorded(*resource, stored)),
            )
        });
        let mut answers = self.base.read(call, &readable.collect::<Vec<_>>()).await.into_iter();
        let wrap = |(resource, unwrapped): (&Recorded<'_>, &Result<Option<(Base, Lens<'_>)>, Error>)| {
            let unwrapped = unwrapped.as_ref().map_err(Clone::clone)?;
            let answer = answers.next().unwrap_or_else(|| Err(Error::passing("the backend gave no answer")));
            let Some((Base { config, object: stored }, lens)) = unwrapped else { return answer };
            let found = answer.map_err(|error| lens.kind.translated(error, config))?;
            let small = |object| lens.object(config, object);
            // An edit of the catalog is no drift: the record is put into its new words.
            let remapped = || {
                resource
                    .object
                    .state
                    .as_ref()
                    .filter(|it| it.writer != lens.kind.edition)
                    .map(|_| stored.clone())
            };
            Ok(found.map(|found| Found {
                object: small(found.object),
                upgraded: found.upgraded.or_else(remapped).map(small),
                ..found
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
        own_keys: &[&Key],
    ) -> Result<Planned, Error> {
        let Some(lens) = self.lens(call, desired.type_name).await? else {
            return self.base.plan_create(call, desired, own_keys).await;
        };
        let config = lens.config(call, desired, &Value::Unknown, None)?;
        lens.planned(&config, self.base.plan_create(call, lens.desired(desired, &config), own_keys).await)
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
        let (stored, real) = (lens.stored(current.recorded)?, base_of(current.real)?);
        let config = lens.config(call, desired, &Value::Null, Some(&real))?;
        let current = Current { recorded: lens.recorded(current.recorded, &stored), real: &real.object };
        lens.planned(&config, self.base.plan_update(call, lens.desired(desired, &config), current).await)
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
        let (desired, own_keys) = (lens.desired(desired, &config), [&incarnation.key]);
        let prepare = async {
            let approved = base_of(&planned.object)?.object;
            if !lens.kind.generates_password() {
                return Ok(Planned { object: approved, ..planned.clone() });
            }
            // The password was unknown until now.
            let again = self.base.plan_create(call, desired, &own_keys).await?;
            let is_approved = fits(&approved.settings, &again.object.settings, &lens.schema.settings);
            is_approved
                .then_some(again)
                .ok_or_else(|| Error::Final("the generated password has changed the plan".to_owned()))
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
        let (stored, real, Base { config, object }) =
            (lens.stored(current.recorded)?, base_of(current.real)?, base_of(&planned.object)?);
        let current = Current { recorded: lens.recorded(current.recorded, &stored), real: &real.object };
        let result = self
            .base
            .update(call, lens.desired(desired, &config), &Planned { object, ..planned.clone() }, current)
            .await;
        lens.outcome(&config, result)
    }

    async fn delete(&self, call: Call<'_>, current: Current<'_>) -> Result<(), Error> {
        let Some(lens) = self.lens(call, current.recorded.type_name).await? else {
            return self.base.delete(call, current).await;
        };
        let (stored, real) = (lens.stored(current.recorded)?, base_of(current.real)?);
        let deleted = self
            .base
            .delete(call, Current { recorded: lens.recorded(current.recorded, &stored), real: &real.object })
            .await;
        deleted.map_err(|error| lens.kind.translated(error, &stored.config))
    }

    async fn clean_up(&self, call: Call<'_>, absent: Recorded<'_>) -> Result<(), Error> {
        match self.lens(call, absent.type_name).await? {
            Some(lens) => self.base.clean_up(call, lens.recorded(absent, &lens.stored(absent)?)).await,
            None => self.base.clean_up(call, absent).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unique_name_suits_strict_services() {
        let name = strict_name(&["1-team", "test--eu", "Shop_DB"]);
        assert!(name.starts_with("team-test-eu-shop-db-"), "{name}");
        assert_eq!(strict_name(&[&"x".repeat(99)]).len(), 50);
        assert!(strict_name(&["1", "2"]).starts_with("r-"));
    }
}
