//! A REST service for the provider `restapi` to manage: JSON objects under `/things/<id>`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Things {
    pub objects: BTreeMap<String, Value>,
    pub creates: usize,
    pub authorization: String,
    /// While true, a create takes effect but its answer waits.
    pub holds_answers: bool,
    /// Any write to one of these ids takes effect, but its answer waits while the id is here.
    pub held: BTreeSet<String>,
    /// The method and the id of each request that was not a read.
    pub writes: Vec<(Method, String)>,
    /// The ids of creates whose object existed already. A service that picks the ids would have two.
    pub made_twice: Vec<String>,
    /// What a read still answers for each deleted object, if the service was started that way.
    deleted: Option<BTreeMap<String, Value>>,
}

pub struct Rest {
    pub url: String,
    things: Arc<Mutex<Things>>,
}

impl Rest {
    pub fn start() -> Self {
        let things = Arc::<Mutex<Things>>::default();
        Self { url: super::serve(Router::new().fallback(answer).with_state(things.clone())), things }
    }

    /// Reads go on finding a deleted object, as in a service that is slow to agree with itself. That is for
    /// tests that interrupt deletes: `restapi` 3.0.0 fails to read a missing object, under OpenTofu too.
    pub fn with_stale_reads() -> Self {
        let rest = Self::start();
        rest.things().deleted = Some(BTreeMap::new());
        rest
    }

    pub fn provider(&self) -> Value {
        super::provider("restapi", json!({"uri": self.url, "write_returns_object": true}))
    }

    pub fn things(&self) -> MutexGuard<'_, Things> {
        self.things.lock().unwrap()
    }
}

async fn answer(
    State(things): State<Arc<Mutex<Things>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> (StatusCode, String) {
    let object: Value = serde_json::from_str(&body).unwrap_or_default();
    let id = uri.path().strip_prefix("/things/").or(object["id"].as_str()).unwrap_or_default().to_owned();
    let found = {
        let mut things = things.lock().unwrap();
        things.authorization =
            headers.get("authorization").map(|it| it.to_str().unwrap().to_owned()).unwrap_or_default();
        things.creates += usize::from(method == Method::POST);
        if method != Method::GET {
            things.writes.push((method.clone(), id.clone()));
        }
        if method == Method::POST && things.objects.contains_key(&id) {
            things.made_twice.push(id.clone());
        }
        match method {
            Method::GET => things.objects.get(&id).or_else(|| things.deleted.as_ref()?.get(&id)).cloned(),
            Method::DELETE => {
                let removed = things.objects.remove(&id);
                if let (Some(deleted), Some(object)) = (&mut things.deleted, &removed) {
                    deleted.insert(id.clone(), object.clone());
                }
                removed
            }
            _ => Some(things.objects.entry(id.clone()).insert_entry(object).get().clone()),
        }
    };
    let is_held = || {
        let things = things.lock().unwrap();
        (method == Method::POST && things.holds_answers)
            || (method != Method::GET && things.held.contains(&id))
    };
    while is_held() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    found.map_or((StatusCode::NOT_FOUND, String::new()), |object| (StatusCode::OK, object.to_string()))
}
