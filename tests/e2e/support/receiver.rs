//! Takes what Notifiers send.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::Value;

use super::{SECRET, assert_lacks, eventually};

#[derive(Clone)]
pub struct Delivery {
    pub headers: HeaderMap,
    pub body: String,
    pub json: Value,
}

#[derive(Default)]
struct Inbox {
    is_away: bool,
    /// By the first part of their path.
    deliveries: BTreeMap<String, Vec<Delivery>>,
}

pub struct Receiver {
    pub url: String,
    inbox: Arc<Mutex<Inbox>>,
}

impl Receiver {
    /// What is sent to `/hang` is never answered, `/slow` answers late, and `/redirect` leads to `/elsewhere`.
    pub fn start() -> Self {
        let inbox = Arc::<Mutex<Inbox>>::default();
        Self { url: super::serve(Router::new().fallback(receive).with_state(inbox.clone())), inbox }
    }

    pub fn host(&self) -> &str {
        self.url.trim_start_matches("http://")
    }

    pub fn set_away(&self, is_away: bool) {
        self.inbox.lock().unwrap().is_away = is_away;
    }

    pub fn all(&self, path: &str) -> Vec<Delivery> {
        let all = self.inbox.lock().unwrap().deliveries.get(path).cloned().unwrap_or_default();
        all.iter().for_each(|it| assert_lacks(&it.body, SECRET));
        all
    }

    #[track_caller]
    pub fn gets(&self, path: &str, part: &str) -> Delivery {
        eventually(|| {
            let all = self.all(path);
            let found = all.iter().find(|it| it.body.contains(part)).cloned();
            found.ok_or_else(|| all.iter().map(|it| &*it.body).collect())
        })
    }
}

async fn receive(
    State(inbox): State<Arc<Mutex<Inbox>>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> (StatusCode, [(&'static str, &'static str); 1]) {
    let path = uri.path().split('/').nth(1).unwrap().to_owned();
    let code = match &*path {
        "hang" => std::future::pending().await,
        "redirect" => StatusCode::TEMPORARY_REDIRECT,
        _ if inbox.lock().unwrap().is_away => StatusCode::SERVICE_UNAVAILABLE,
        _ => {
            let delivery = Delivery { headers, json: serde_json::from_str(&body).unwrap(), body };
            inbox.lock().unwrap().deliveries.entry(path.clone()).or_default().push(delivery);
            if path == "slow" {
                tokio::time::sleep(Duration::from_secs(3)).await;
            }
            StatusCode::OK
        }
    };
    (code, [("location", "/elsewhere")])
}
