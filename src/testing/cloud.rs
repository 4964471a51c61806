//! A cloud in memory, and a backend for it with the one type `thing`.
//!
//! A thing has the settings `name`, `size`, `note` and `zone`. Another zone forces a replacement. An
//! even size can be planned only once the thing's dependencies are as the file has them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::join_all;
use globset::{Glob, GlobSet};
use parking_lot::Mutex;

use crate::model::{Incarnation, Key, Object, ResourceId, State, TypeSchema};
use crate::provisioner::{
    Backend, Budget, Call, Current, Desired, Error, Failure, Found, Imported, Limits, Own, Planned,
    ProviderVersion, Provisioner, Recorded,
};
use crate::value::{Path, Shape, Value};

/// Every password and every value of a Secret starts with this.
pub const SECRET: &str = "hunter2-s3cr3t";

#[derive(Clone, Debug, PartialEq)]
pub struct Thing {
    /// The key of its create, if the backend passed that on.
    pub key: Option<Key>,
    pub settings: Value,
}

#[derive(Clone, Debug)]
pub enum Request {
    Read { id: String },
    Find { key: Key },
    Create { resource: ResourceId, key: Option<Key>, settings: Value },
    Update { resource: ResourceId, id: String, settings: Value },
    Delete { resource: ResourceId, id: String },
}

impl Request {
    pub fn settings(&self) -> &Value {
        match self {
            Self::Create { settings, .. } | Self::Update { settings, .. } => settings,
            _ => &Value::Null,
        }
    }
}

#[derive(Default)]
pub struct Cloud {
    pub things: BTreeMap<String, Thing>,
    made: usize,
}

impl Cloud {
    pub fn add(&mut self, thing: Thing) -> String {
        self.made += 1;
        let id = format!("t{}", self.made);
        self.things.insert(id.clone(), thing);
        id
    }

    pub fn find(&self, key: &Key) -> Option<String> {
        self.things.iter().find(|(_, thing)| thing.key.as_ref() == Some(key)).map(|(id, _)| id.clone())
    }

    /// The object that the request is about, as it is afterwards.
    pub fn serve(&mut self, request: Request) -> Option<Object> {
        let id = match request {
            Request::Read { id } => id,
            Request::Find { key } => self.find(&key)?,
            Request::Create { key, settings, .. } => match key.as_ref().and_then(|key| self.find(key)) {
                Some(id) => id,
                None => self.add(Thing { key, settings }),
            },
            Request::Update { id, settings, .. } => {
                self.things.get_mut(&id)?.settings = settings;
                id
            }
            Request::Delete { id, .. } => {
                self.things.remove(&id);
                id
            }
        };
        let password = Value::Text(format!("{SECRET}-{id}")).sensitive();
        Some(Object {
            settings: self.things.get(&id)?.settings.clone(),
            outputs: Value::map([("id", id.as_str().into()), ("password", password)]),
            external_id: id,
            state: None,
        })
    }
}

/// The way to a cloud, on which requests may get lost.
#[async_trait]
pub trait Link: Send + Sync {
    async fn send(&self, request: Request) -> Result<Option<Object>, Error>;
}

#[async_trait]
impl Link for Mutex<Cloud> {
    async fn send(&self, request: Request) -> Result<Option<Object>, Error> {
        Ok(self.lock().serve(request))
    }
}

struct Things {
    link: Arc<dyn Link>,
    /// If not, it is like a Terraform provider: a create that is repeated makes a second thing.
    has_idempotent_create: bool,
    schema: Arc<TypeSchema>,
}

/// The Provisioners `keyed`, whose creates can be repeated, and `blind`, whose creates can't.
pub fn provisioners(link: &Arc<dyn Link>) -> [Arc<Provisioner>; 2] {
    let settings =
        [("name", Shape::Text), ("size", Shape::Number), ("note", Shape::Text), ("zone", Shape::Text)];
    let schema = Arc::new(TypeSchema {
        settings: Shape::object(settings),
        holds_data: true.into(),
        publishes_secrets: true,
        ..TypeSchema::default()
    });
    let limits = Limits {
        concurrency: 2,
        requests_per_second: 1000,
        read_timeout: Duration::from_secs(5),
        apply_timeout: Duration::from_secs(10),
    };
    let everything = GlobSet::new([Glob::new("thing").unwrap()]).unwrap();
    [("keyed", true), ("blind", false)].map(|(name, has_idempotent_create)| {
        Arc::new(Provisioner {
            name: name.to_owned(),
            category: name.to_owned(),
            provider: Some(ProviderVersion {
                source: format!("hashicorp/{name}"),
                version: "1.2.3".parse().ok(),
            }),
            types: everything.clone(),
            data_types: everything.clone(),
            stateless_types: GlobSet::empty(),
            allows_import: true,
            budget: Budget::new(limits, Box::new(|_, _, _| {})),
            credentials: Vec::new(),
            backend: Ok(Arc::new(Things {
                link: link.clone(),
                has_idempotent_create,
                schema: schema.clone(),
            })),
        })
    })
}

/// What is sent has no marks, so the engine has to put them back on the answer.
fn plain(settings: &Value) -> Value {
    settings.reveal_json().into()
}

#[async_trait]
impl Backend for Things {
    fn target(&self) -> &str {
        "the cloud"
    }

    async fn check(&self, _: Call<'_>) -> Result<Option<&'static str>, Error> {
        Ok(None)
    }

    async fn type_names(&self, _: Call<'_>) -> Result<Vec<String>, Error> {
        Ok(vec!["thing".to_owned()])
    }

    async fn schema(&self, _: Call<'_>, _: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        Ok(Some(self.schema.clone()))
    }

    async fn data_schema(&self, call: Call<'_>, type_name: &str) -> Result<Option<Arc<TypeSchema>>, Error> {
        self.schema(call, type_name).await
    }

    /// It answers with its settings spelled backwards, in which no search would find a secret.
    async fn read_data(&self, _: Call<'_>, desired: Desired<'_>) -> Result<Value, Error> {
        let note = desired.config.field("note").reveal_as_text();
        Ok(Value::map([("id", Value::Text(note.chars().rev().collect())), ("size", 1.into())]))
    }

    async fn read(&self, call: Call<'_>, resources: &[Recorded<'_>]) -> Vec<Result<Option<Found>, Error>> {
        let read = async |resource: &Recorded<'_>| {
            let request = Request::Read { id: resource.object.external_id.clone() };
            Ok(call.read(self.link.send(request)).await?.map(Found::from))
        };
        join_all(resources.iter().map(read)).await
    }

    fn has_idempotent_create(&self) -> bool {
        self.has_idempotent_create
    }

    async fn find(
        &self,
        call: Call<'_>,
        _: Desired<'_>,
        incarnation: &Incarnation,
    ) -> Result<Option<Object>, Error> {
        if !self.has_idempotent_create {
            return Ok(None);
        }
        call.read(self.link.send(Request::Find { key: incarnation.key.clone() })).await
    }

    async fn plan_create(&self, _: Call<'_>, desired: Desired<'_>, _: Own<'_>) -> Result<Planned, Error> {
        let object =
            Object { settings: desired.config.clone(), outputs: Value::Unknown, ..Object::default() };
        Ok(Planned { object, ..Planned::default() })
    }

    async fn plan_update(
        &self,
        _: Call<'_>,
        desired: Desired<'_>,
        current: Current<'_>,
    ) -> Result<Planned, Error> {
        let settings = desired.config_for(current.real).into_owned();
        let is_even = settings.field("size").reveal_json().as_i64().is_some_and(|size| size % 2 == 0);
        if is_even
            && !desired.upcoming.is_empty()
            && settings.field("size") != current.real.settings.field("size")
        {
            return Err(Error::Deferred("its size is even".to_owned()));
        }
        let mut forced_by = Vec::new();
        if settings.field("zone").reveal() != current.real.settings.field("zone").reveal() {
            forced_by.push(Path::of(["zone"]));
        }
        Ok(Planned { object: Object { settings, ..current.real.clone() }, forced_by, ..Planned::default() })
    }

    async fn create(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        planned: &Planned,
        incarnation: &Incarnation,
    ) -> Result<Object, Failure> {
        let request = Request::Create {
            resource: desired.id.clone(),
            key: self.has_idempotent_create.then(|| incarnation.key.clone()),
            settings: plain(&planned.object.settings),
        };
        Ok(call.change(self.link.send(request)).await?.ok_or_else(Error::no_such_object)?)
    }

    async fn update(
        &self,
        call: Call<'_>,
        desired: Desired<'_>,
        planned: &Planned,
        current: Current<'_>,
    ) -> Result<Object, Failure> {
        let request = Request::Update {
            resource: desired.id.clone(),
            id: current.real.external_id.clone(),
            settings: plain(&planned.object.settings),
        };
        Ok(call.change(self.link.send(request)).await?.ok_or_else(Error::no_such_object)?)
    }

    async fn delete(&self, call: Call<'_>, current: Current<'_>) -> Result<(), Error> {
        let request =
            Request::Delete { resource: current.recorded.id.clone(), id: current.real.external_id.clone() };
        call.change(self.link.send(request)).await.map(drop)
    }

    async fn take_over(&self, _: Call<'_>, _: &str, State { json, .. }: State) -> Result<Object, Error> {
        let external_id = json["id"].as_str().unwrap_or_default().to_owned();
        let settings = Value::from(json).keeping([&Path::of(["id"])], &Value::Null);
        Ok(Object {
            outputs: Value::map([("id", external_id.as_str().into())]),
            external_id,
            settings,
            state: None,
        })
    }

    async fn import(&self, call: Call<'_>, _: Desired<'_>, id: &str, _: &Key) -> Result<Imported, Error> {
        let object = call.read(self.link.send(Request::Read { id: id.to_owned() })).await?;
        Ok(Imported { object: object.ok_or_else(Error::no_such_object)?, mark: None })
    }
}
