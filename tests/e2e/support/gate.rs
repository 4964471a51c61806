//! A proxy between the operator and the real API server, for acting at the moment of a request.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::World;

pub struct Gate;

impl Gate {
    /// From the operator's next start on. `lets_pass` is asked before each write of a record and
    /// again, with true, before its answer. A refusal loses the one or the other.
    pub fn on_saves(world: &World, lets_pass: impl Fn(bool) -> bool + Send + Sync + 'static) {
        let (client, lets_pass) =
            (super::world::client(&world.file("operator.kubeconfig")), Arc::new(lets_pass));
        let forward = async move |request: Request| -> Response {
            let (mut parts, body) = request.into_parts();
            parts.headers.remove("host");
            let is_save = parts.method != "GET" && parts.uri.path().contains("/joomiz-system/secrets");
            let Ok(body) = to_bytes(body, usize::MAX).await else {
                return StatusCode::BAD_REQUEST.into_response();
            };
            if is_save && !lets_pass(false) {
                return StatusCode::BAD_GATEWAY.into_response();
            }
            // In a task of its own, so that it lands also if the operator has died.
            let client = client.clone();
            let answer =
                tokio::spawn(
                    async move { client.send(Request::from_parts(parts, body.to_vec().into())).await },
                );
            match answer.await.unwrap() {
                Ok(answer) if !is_save || lets_pass(true) => answer.map(Body::new),
                _ => StatusCode::BAD_GATEWAY.into_response(),
            }
        };
        let url = super::serve(axum::Router::new().fallback(forward));
        world
            .write_kubeconfig("operator", |config| config["clusters"][0]["cluster"] = json!({"server": url}));
    }
}
