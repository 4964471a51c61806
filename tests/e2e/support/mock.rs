//! An HTTP provisioner in memory, for injecting faults and load.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{SECRET, until};

pub enum Fault {
    /// The request is served once the fault is lifted.
    Hang,
    /// Likewise, and also if its sender has gone by then.
    Detached,
    Reply(u16, String),
    /// The request is served, and the answer waits until the fault is lifted.
    HangAfter,
    /// The request is served, and then answered like this.
    ReplyAfter(u16, String),
}

impl Fault {
    pub fn refusal(message: &str) -> Self {
        Self::Reply(422, json!({"message": message}).to_string())
    }
}

/// Gets a request's name, such as `read`, `types` or `create jobs`, and its body.
type Injector = Box<dyn FnMut(&str, &Value) -> Option<Fault> + Send>;

#[derive(Default)]
struct Store {
    /// By key.
    queues: BTreeMap<String, Queue>,
    requests: Vec<String>,
    changes: Vec<String>,
    authorization: String,
    /// That of the last request of each name.
    authorizations: BTreeMap<String, String>,
    injector: Option<Injector>,
    /// Served when the fault is changed.
    late: Vec<(String, Value)>,
    /// Counts the times that the fault was changed.
    epoch: usize,
}

struct Queue {
    resource: String,
    settings: Value,
    changed_by: Option<&'static str>,
}

pub struct Mock {
    pub url: String,
    store: Arc<Mutex<Store>>,
}

impl Mock {
    pub fn start() -> Self {
        let store = Arc::<Mutex<Store>>::default();
        let routes = Router::new().fallback(serve).layer(axum::extract::DefaultBodyLimit::disable());
        Self { url: super::serve(routes.with_state(store.clone())), store }
    }

    fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap()
    }

    pub fn inject(&self, injector: impl FnMut(&str, &Value) -> Option<Fault> + Send + 'static) {
        let mut store = self.store();
        store.injector = Some(Box::new(injector));
        store.epoch += 1;
        std::mem::take(&mut store.late).iter().for_each(|(name, body)| _ = store.answer(name, body));
    }

    /// Every request of this name gets the fault.
    pub fn fail(&self, request: &'static str, fault: impl Fn() -> Fault + Send + 'static) {
        self.inject(move |name, _| (name == request).then(&fault));
    }

    pub fn heal(&self) {
        self.inject(|_, _| None);
    }

    /// The applies that took effect, such as `create jobs`, since the last call.
    pub fn changes(&self) -> Vec<String> {
        std::mem::take(&mut self.store().changes)
    }

    pub fn count(&self, request: &str) -> usize {
        self.store().requests.iter().filter(|name| *name == request).count()
    }

    #[track_caller]
    pub fn receives(&self, request: &str) {
        until(request, || self.count(request) > 0);
    }

    pub fn authorization(&self) -> String {
        self.store().authorization.clone()
    }

    pub fn authorization_of(&self, request: &str) -> String {
        self.store().authorizations[request].clone()
    }

    /// The resource id of each queue that exists.
    pub fn resources(&self) -> Vec<String> {
        let mut ids: Vec<_> = self.store().queues.values().map(|queue| queue.resource.clone()).collect();
        ids.sort();
        ids
    }

    pub fn settings(&self, resource: &str) -> Value {
        self.store().queues.values().find(|queue| queue.resource == resource).unwrap().settings.clone()
    }

    /// The settings of each queue, by its external id.
    pub fn snapshot(&self) -> BTreeMap<String, Value> {
        self.store().queues.iter().map(|(id, queue)| (id.clone(), queue.settings.clone())).collect()
    }

    /// Makes, changes or, with no settings, deletes the queue of this external id.
    pub fn put_by_hand(&self, id: &str, settings: Option<Value>) {
        let queues = &mut self.store().queues;
        let resource = queues.remove(id).map_or(id.to_owned(), |queue| queue.resource);
        let queue = |settings| Queue {
            resource,
            settings: as_the_service_has_it(settings),
            changed_by: Some("console"),
        };
        queues.extend(settings.map(|settings| (id.to_owned(), queue(settings))));
    }

    pub fn delete_by_hand(&self, resource: &str) {
        self.store().queues.retain(|_, queue| queue.resource != resource);
    }

    pub fn change_by_hand(&self, resource: &str, change: impl FnOnce(&mut Value)) {
        let mut store = self.store();
        let queue = store.queues.values_mut().find(|queue| queue.resource == resource).unwrap();
        change(&mut queue.settings);
        queue.changed_by = Some("console");
    }
}

async fn serve(
    State(store): State<Arc<Mutex<Store>>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let body: Value = serde_json::from_str(&body).unwrap_or_default();
    let name = match uri.path().rsplit('/').next().unwrap() {
        "apply" => format!("{} {}", body["action"].as_str().unwrap(), body["resource"].as_str().unwrap()),
        other => other.to_owned(),
    };
    let (fault, epoch) = {
        let mut store = store.lock().unwrap();
        store.requests.push(name.clone());
        store.authorization =
            headers.get("authorization").map(|it| it.to_str().unwrap().to_owned()).unwrap_or_default();
        let authorization = store.authorization.clone();
        store.authorizations.insert(name.clone(), authorization);
        (store.injector.as_mut().and_then(|inject| inject(&name, &body)), store.epoch)
    };
    let hang = async || {
        while store.lock().unwrap().epoch == epoch {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let reply = |code, text| {
        (StatusCode::from_u16(code).unwrap(), [("retry-after", "0"), ("location", "/v1/elsewhere")], text)
            .into_response()
    };
    match fault {
        Some(Fault::Reply(code, text)) => return reply(code, text),
        Some(Fault::Hang) => hang().await,
        Some(Fault::Detached) => {
            store.lock().unwrap().late.push((name, body));
            return reply(503, String::new());
        }
        _ => {}
    }
    let answer = store.lock().unwrap().answer(&name, &body);
    match fault {
        Some(Fault::ReplyAfter(code, text)) => return reply(code, text),
        Some(Fault::HangAfter) => hang().await,
        _ => {}
    }
    Json(answer).into_response()
}

impl Store {
    fn answer(&mut self, name: &str, body: &Value) -> Value {
        let key =
            |object: &Value| object["externalId"].as_str().or(object["key"].as_str()).unwrap().to_owned();
        match name.split_once(' ') {
            None if name == "types" => types(),
            None => {
                json!({"results": body["resources"].as_array().unwrap().iter().map(|it| self.describe(&key(it))).collect::<Vec<_>>()})
            }
            Some(("create", _)) if self.queues.contains_key(&key(body)) => self.describe(&key(body)),
            Some(("delete", _)) => {
                self.changes.extend(self.queues.remove(&key(body)).map(|_| name.to_owned()));
                json!({})
            }
            Some((_, resource)) => {
                let settings = as_the_service_has_it(body["settings"].clone());
                self.queues
                    .insert(key(body), Queue { resource: resource.to_owned(), settings, changed_by: None });
                self.changes.push(name.to_owned());
                self.describe(&key(body))
            }
        }
    }

    fn describe(&self, key: &str) -> Value {
        let Some(Queue { settings, changed_by, .. }) = self.queues.get(key) else {
            return json!({"state": "absent"});
        };
        let outputs = json!({
            "url": format!("queue://{key}"),
            "home": "somewhere",
            "password": format!("{SECRET}-{key}"),
            "depth": self.requests.len(),
        });
        json!({"state": "present", "externalId": key, "settings": settings, "outputs": outputs, "changedBy": changed_by})
    }
}

/// Like a real service, it adds defaults, has its own spelling, and keeps no order.
fn as_the_service_has_it(mut settings: Value) -> Value {
    let default = |object: &mut Value, key: &str, value: Value| {
        _ = object.as_object_mut().unwrap().entry(key).or_insert(value)
    };
    default(&mut settings, "retention", json!(7));
    default(&mut settings, "region", json!("eu"));
    settings["region"] = settings["region"].as_str().unwrap().to_lowercase().into();
    if let Some(Value::Array(rules)) = settings.get_mut("rules") {
        rules.iter_mut().for_each(|rule| default(rule, "protocol", json!("tcp")));
        rules.reverse();
    }
    settings
}

fn types() -> Value {
    let rule = json!({"type": "object", "properties": {"port": {"type": "integer"}, "protocol": {"type": "string"}}});
    let settings = json!({"type": "object", "properties": {
        "size": {"type": "integer", "minimum": 1},
        "retention": {"type": "integer"},
        "region": {"type": "string"},
        "note": {"type": "string"},
        "tags": {"type": "object", "additionalProperties": {"type": "string"}},
        "rules": {"type": "array", "uniqueItems": true, "items": rule},
    }});
    let queue = json!({"settings": settings, "replaceOn": ["region"], "sensitive": ["outputs.password"]});
    json!({"types": {"queue": queue, "topic": {"settings": settings, "holdsData": false}}})
}
