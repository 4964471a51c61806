//! A REST service for the provider `restapi` to manage: JSON objects under `/things/<id>`.

use std::collections::BTreeMap;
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
        match method {
            Method::GET => things.objects.get(&id).cloned(),
            Method::DELETE => things.objects.remove(&id),
            _ => Some(things.objects.entry(id).insert_entry(object).get().clone()),
        }
    };
    while method == Method::POST && things.lock().unwrap().holds_answers {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    found.map_or((StatusCode::NOT_FOUND, String::new()), |object| (StatusCode::OK, object.to_string()))
}
