//! A provisioner in any language, as JSON over HTTP.
//!
//! Every request carries the resource's key, so a create can be repeated and its object found after a
//! crash. The protocol has no planning call: `settings` plans from the type's JSON Schema and the last
//! answer. A malformed reply is a permanent error, never an absent object, and is not quoted.

mod client;
mod kind;
mod protocol;
mod settings;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use tokio::sync::watch;

use self::client::{Body, Client};
use self::kind::Kind;
use self::protocol::{Action, ApplyRequest, Identity, ReadReply, ReadRequest, ReadResult, TypesReply};
use crate::model::{Authors, Incarnation, Key, Object, TypeSchema};
use crate::provisioner::{
    Backend, Call, Current, Desired, Error, Failure, Found, Imported, Own, Planned, Recorded,
};
use crate::value::text::{count, mention};
use crate::value::{Value, differences};

const BATCH: usize = 100;

/// Each type has its own result, so that a faulty description blocks only that type.
type Kinds = BTreeMap<String, Result<Arc<Kind>, Error>>;

pub struct Http {
    client: Client,
    /// As of the last check that worked.
    kinds: watch::Sender<Option<Arc<Kinds>>>,
}

impl Http {
    pub fn new(url: &str, token: Option<&str>, ca: Option<&str>) -> Result<Self, String> {
        Ok(Self { client: Client::new(url, token, ca)?, kinds: watch::Sender::new(None) })
    }

    async fn fetch_kinds(&self, call: Call<'_>) -> Result<Arc<Kinds>, Error> {
        let reply: TypesReply = self.client.types(call).await?.parse()?;
        let kinds = reply.types.into_iter().map(|(name, description)| {
            let faulty =
                |why| Error::Permanent(format!("the provisioner's type {} is faulty: {why}", mention(&name)));
            (name.clone(), Kind::new(description).map(Arc::new).map_err(faulty))
        });
        let kinds = Arc::new(kinds.collect::<Kinds>());
        self.kinds.send_replace(Some(kinds.clone()));
        Ok(kinds)
    }

    /// The cached types. Until there are any, each caller fetches them, and the first answer serves all.
    async fn kinds(&self, call: Call<'_>) -> Result<Arc<Kinds>, Error> {
        let mut known = self.kinds.subscribe();
        let known = async { known.wait_for(Option::is_some).await.ok().and_then(|kinds| kinds.clone()) };
        tokio::select! {
            biased;
            Some(kinds) = known => Ok(kinds),
            fetched = self.fetch_kinds(call) => fetched,
        }
    }

    async fn kind(&self, call: Call<'_>, name: &str) -> Result<Arc<Kind>, Error> {
        let gone =
            || Err(Error::Permanent(format!("the provisioner no longer has the type {}", mention(name))));
        self.kinds(call).await?.get(name).cloned().unwrap_or_else(gone)
    }

    async fn read_batch(
        &self,
        call: Call<'_>,
        batch: &[(Identity<'_>, Option<&Object>)],
    ) -> Vec<Result<Option<Found>, Error>> {
        let resources: Vec<_> = batch.iter().map(|(identity, _)| *identity).collect();
        let reply = self.client.read(call, &ReadRequest { resources: &resources }).await;
        let results = reply.and_then(|body| body.parse()).and_then(|ReadReply { results }| {
            if results.len() != batch.len() {
                let given = count(results.len(), "result");
                let asked = count(batch.len(), "resource");
                return Err(Error::Permanent(format!("the provisioner's reply has {given} for {asked}")));
            }
            Ok(results)
        });
        let results = match results {
            Ok(results) => results,
            Err(error) => return vec![Err(error); batch.len()],
        };
        let mut answers = Vec::new();
        for ((identity, earlier), result) in batch.iter().zip(results) {
            answers.push(match result {
                ReadResult::Present(mut reply) => self.kind(call, identity.type_name).await.map(|kind| {
                    Some(Found {
                        authors: Authors::of_all(reply.changed_by.take()),
                        ..kind.object(reply, *earlier).into()
                    })
                }),
                ReadResult::Absent => Ok(None),
                ReadResult::Unreadable { reason } => Err(call.abridged(Error::transient(
                    reason.unwrap_or_else(|| "the provisioner can't read it".to_owned()),
                ))),
            });
        }
        answers
    }

    async fn apply(
        &self,
        call: Call<'_>,
        action: Action,
        resource: &str,
        identity: Identity<'_>,
        settings: &Value,
    ) -> Result<Body, Error> {
        let environment = &call.caller.environment;
        let settings = settings::sendable(settings);
        self.client.apply(call, &ApplyRequest { action, identity, environment, resource, settings }).await
    }
}

fn identity<'a>(recorded: Recorded<'a>, object: &'a Object) -> Identity<'a> {
    Identity { type_name: recorded.type_name, key: recorded.key, external_id: Some(&object.external_id) }
}

fn unborn<'a>(desired: Desired<'a>, incarnation: &'a Incarnation) -> Identity<'a> {
    Identity { type_name: desired.type_name, key: &incarnation.key, external_id: None }
}

#[async_trait]
impl Backend for Http {
    fn target(&self) -> &str {
        &self.client.base
    }

    async fn check(&self, call: Call<'_>) -> Result<Option<&'static str>, Error> {
        self.fetch_kinds(call).await?.values().find_map(|kind| kind.clone().err()).map_or(Ok(None), Err)
    }

    fn directs_calls(&self, _: &str, _: &crate::value::Path) -> bool {
        false
    }

    async fn type_names(&self, call: Call<'_>) -> Result<Vec<String>, Error> {
        Ok(self.kinds(call).await?.keys().cloned().collect())
    }

    async fn schema(&self, call: Call<'_>, type_name: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        let kind = self.kinds(call).await?.get(type_name).cloned().transpose()?;
        Ok(kind.map(|kind| kind.schema.clone()))
    }

    async fn read(&self, call: Call<'_>, resources: &[Recorded<'_>]) -> Vec<Result<Option<Found>, Error>> {
        let requests: Vec<_> =
            resources.iter().map(|it| (identity(*it, it.object), Some(it.object))).collect();
        let batches: Vec<_> = requests.chunks(BATCH).map(|batch| self.read_batch(call, batch)).collect();
        join_all(batches).await.into_iter().flatten().collect()
    }

    async fn find(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        incarnation: &Incarnation,
    ) -> Result<Option<Object>, Error> {
        let found = self.read_batch(call, &[(unborn(desired, incarnation), None)]).await.pop().transpose()?;
        Ok(found.flatten().map(|found| found.object))
    }

    async fn plan_create(&self, call: Call<'_>, desired: Desired<'_>, _: Own<'_>) -> Result<Planned, Error> {
        let kind = self.kind(call, desired.type_name).await?;
        kind.validate(desired.config)?;
        let object = Object {
            settings: kind.marked(desired.config.clone()),
            outputs: Value::Unknown,
            ..Object::default()
        };
        Ok(Planned { object, secret_outputs: kind.secret_outputs(), ..Planned::default() })
    }

    async fn plan_update(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        current: Current<'_>,
    ) -> Result<Planned, Error> {
        let kind = self.kind(call, desired.type_name).await?;
        let Current { recorded, real } = current;
        let shape = &kind.schema.settings;
        if desired.config != recorded.config {
            kind.validate(desired.config)?;
        }
        let applied = settings::applied(recorded);
        let mut wanted = settings::wanted(desired.config, &applied, &recorded.object.settings, shape);
        if let Value::Map(wanted) = &mut wanted {
            for (key, value) in wanted.iter_mut() {
                let has_left_the_file = value.is_null() && !recorded.config.field(key).is_null();
                if has_left_the_file {
                    *value = kind.defaults.field(key).clone();
                }
            }
        }
        let wanted = wanted.keeping(desired.ignored, &real.settings);
        let changed =
            differences(&real.settings, &wanted, shape).into_iter().map(|difference| difference.path);
        let forced_by = changed.filter(|path| kind.replace_on.iter().any(|it| it.overlaps(path))).collect();
        Ok(Planned {
            object: Object { settings: kind.marked(wanted), ..real.clone() },
            forced_by,
            ..Planned::default()
        })
    }

    async fn create(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        _: &Planned,
        incarnation: &Incarnation,
    ) -> Result<Object, Failure> {
        let kind = self.kind(call, desired.type_name).await?;
        let reply = self
            .apply(call, Action::Create, desired.id, unborn(desired, incarnation), desired.config)
            .await?;
        Ok(kind.object(reply.parse()?, None))
    }

    async fn update(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        planned: &Planned,
        current: Current<'_>,
    ) -> Result<Object, Failure> {
        let kind = self.kind(call, desired.type_name).await?;
        let Current { recorded, real } = current;
        let shape = &kind.schema.settings;
        let planned_settings = &planned.object.settings;
        // Left out of the request, an adopted or ignored value would go back to its default.
        let unwritten = recorded.adopted.iter().filter(|path| !desired.config.has(path));
        let kept = unwritten.chain(desired.ignored).filter(|path| shape.accepts(path));
        let config = desired.config.clone().keeping(kept, planned_settings);
        let settings = settings::with_reverts(&config, planned_settings, &real.settings, shape);
        let reply = self.apply(call, Action::Update, desired.id, identity(recorded, real), &settings).await?;
        Ok(kind.object(reply.parse()?, Some(&planned.object)))
    }

    async fn import(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        id: &str,
        key: &Key,
    ) -> Result<Imported, Error> {
        let identity = Identity { type_name: desired.type_name, key, external_id: Some(id) };
        let found = self.read_batch(call, &[(identity, None)]).await.pop().transpose()?.flatten();
        let missing = || {
            Error::refusal("its provisioner finds no object of this id, or finds objects only by their key")
        };
        Ok(Imported { object: found.ok_or_else(missing)?.object, mark: None })
    }

    async fn delete(&self, call: Call<'_>, current: Current<'_>) -> Result<(), Error> {
        let Current { recorded, real } = current;
        self.apply(call, Action::Delete, recorded.id, identity(recorded, real), recorded.config)
            .await
            .map(drop)
    }
}
