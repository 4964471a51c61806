//! States behind a URL. `aws` has a real S3; here one server answers as each kind of store does.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::IntoResponse;
use serde_json::json;

use super::{drifted, plain_state};
use crate::support::*;

#[derive(Default)]
struct Store {
    objects: usize,
    is_away: bool,
    /// The path and the start of the login, for each time that the state was sent.
    downloads: Vec<String>,
}

fn answer(store: &mut Store, method: Method, uri: Uri, headers: HeaderMap) -> axum::response::Response {
    let header = |name| headers.get(name).map_or("", |it| it.to_str().unwrap());
    let tag = format!("\"{}\"", store.objects);
    if store.is_away || method != Method::GET {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    } else if header("if-none-match") == tag {
        return StatusCode::NOT_MODIFIED.into_response();
    }
    store.downloads.push(format!("{} {}", uri.path(), header("authorization").split(' ').next().unwrap()));
    let headers = [("etag", tag.as_str()), ("last-modified", "Thu, 01 Jan 2026 00:00:00 GMT")];
    (headers, plain_state(store.objects)).into_response()
}

#[test]
fn a_state_is_fetched_where_allowed_and_again_only_when_it_has_changed() {
    let store = Arc::new(Mutex::new(Store { objects: 1, ..Store::default() }));
    let shared = store.clone();
    let handler = async move |method, uri, headers| answer(&mut shared.lock().unwrap(), method, uri, headers);
    let server = serve(axum::Router::new().fallback(handler));
    let team = Team::new("stores");
    let aws = json!({"AWS_ENDPOINT_URL": server, "AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": SECRET});
    let azure = json!({"ARM_ENDPOINT": server, "ARM_STORAGE_ACCOUNT": "acme", "ARM_ACCESS_KEY": "a2V5"});
    let kinds = [
        ("web", format!("{server}/web"), json!({"username": "u", "password": SECRET})),
        ("aws", "s3://states/aws".to_owned(), aws),
        ("google", "gs://states/google".to_owned(), json!({"GOOGLE_ENDPOINT": server})),
        ("azure", "az://states/azure".to_owned(), azure),
    ];
    let observe: serde_json::Value =
        kinds.iter().map(|(name, url, _)| (*name, json!({"state": {"url": url}}))).collect();
    let environment = team.environment("test", &json!({"resources": {}, "observe": observe}).to_string());
    assert_eq!(environment.status().text().matches("no AllowedSource lets").count(), 4);
    assert_eq!(store.lock().unwrap().downloads, [""; 0]);

    for (name, url, login) in kinds {
        let secret = format!("stores-{name}");
        team.world.put_secret("joomiz-system", &secret, login);
        team.allow(name, json!({"urls": [url], "secretRef": {"name": secret}}));
    }
    environment.reaches("InSync");
    environment.refresh();
    let mut downloads = std::mem::take(&mut store.lock().unwrap().downloads);
    downloads.sort();
    assert_eq!(
        downloads,
        ["/states/aws AWS4-HMAC-SHA256", "/states/azure SharedKey", "/states/google ", "/web Basic"]
    );

    store.lock().unwrap().objects = 3;
    let status = environment.refresh();
    assert!((0..4).all(|index| status["states"][index]["objects"] == 3), "{}", *status);

    store.lock().unwrap().is_away = true;
    let status = environment.refresh();
    assert_eq!(drifted(&status).iter().filter(|it| it.ends_with(" unchecked")).count(), 4);
    assert_has(status.text(), "503");
    assert_lacks(environment.public_record(), SECRET);
}
