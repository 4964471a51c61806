//! The routes. Without a session there is nothing to get but the page's empty frame and its script.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use tokio::runtime::Handle;

use super::actions::{self, Action};
use super::door::Door;
use super::site::Site;
use super::views::{self, Asked};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const ASSETS: [(&str, &str, &str); 4] = [
    ("/assets/app.js", SCRIPT, include_str!("assets/app.js")),
    ("/assets/morph.js", SCRIPT, include_str!("assets/morph.js")),
    ("/assets/app.css", "text/css; charset=utf-8", include_str!("assets/app.css")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

pub fn routes(site: Arc<Site>, door: Door) -> Router {
    let door = Arc::new(door);
    let mut routes = Router::new()
        .route("/api/view", post(view))
        .route("/api/action", post(act))
        .route_layer(from_fn_with_state(door.clone(), needs_a_session))
        .with_state(site)
        .route("/api/session", post(begin_a_session).with_state(door.clone()));
    for (path, content_type, text) in ASSETS {
        routes = routes.route(path, get(([(header::CONTENT_TYPE, content_type)], text)));
    }
    let frame = ([(header::CONTENT_TYPE, "text/html; charset=utf-8")], include_str!("assets/index.html"));
    routes.fallback(get(frame)).layer(from_fn_with_state(door, guard))
}

async fn guard(State(door): State<Arc<Door>>, request: Request, next: Next) -> Response {
    if !door.is_for_us(request.headers()) {
        return StatusCode::FORBIDDEN.into_response();
    }
    let mut response = next.run(request).await;
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("cache-control", "no-store"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn needs_a_session(State(door): State<Arc<Door>>, request: Request, next: Next) -> Response {
    if door.admits(request.headers()) {
        next.run(request).await
    } else {
        StatusCode::UNAUTHORIZED.into_response()
    }
}

async fn begin_a_session(State(door): State<Arc<Door>>, token: String) -> Result<String, StatusCode> {
    door.exchange(&token).ok_or(StatusCode::UNAUTHORIZED)
}

/// The client's errors can't cross threads, so each request keeps to one of its own.
async fn on_one_thread(work: impl AsyncFnOnce() -> Response + Send + 'static) -> Response {
    let answered = tokio::task::spawn_blocking(move || Handle::current().block_on(work())).await;
    answered.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

async fn view(State(site): State<Arc<Site>>, Json(asked): Json<Asked>) -> Response {
    on_one_thread(async move || match views::render(&site, &asked).await {
        Some(page) => Json(page).into_response(),
        None => StatusCode::NO_CONTENT.into_response(),
    })
    .await
}

async fn act(State(site): State<Arc<Site>>, Json(action): Json<Action>) -> Response {
    on_one_thread(async move || Json(actions::perform(&site, action).await).into_response()).await
}
