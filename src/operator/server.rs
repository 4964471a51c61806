//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

pub struct Metrics {
    pub refreshes: Counter,
    is_ready: AtomicBool,
    registry: Registry,
}

impl Default for Metrics {
    fn default() -> Self {
        let (mut registry, refreshes) = (Registry::with_prefix("joomiz"), Counter::default());
        registry.register("refreshes", "Times that an Environment was read and planned", refreshes.clone());
        Self { refreshes, is_ready: AtomicBool::new(false), registry }
    }
}

impl Metrics {
    pub fn set_ready(&self, is_ready: bool) {
        self.is_ready.store(is_ready, Ordering::Relaxed);
    }
}

pub async fn serve(listener: TcpListener, metrics: Arc<Metrics>) {
    let routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(export));
    if let Ok(address) = listener.local_addr() {
        tracing::info!("serving /healthz, /readyz and /metrics on {address}");
    }
    if let Err(error) = axum::serve(listener, routes.with_state(metrics)).await {
        tracing::error!("the HTTP server has ended: {error}");
    }
}

async fn ready(State(metrics): State<Arc<Metrics>>) -> impl IntoResponse {
    match metrics.is_ready.load(Ordering::Relaxed) {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "not watching Environments\n"),
    }
}

async fn export(State(metrics): State<Arc<Metrics>>) -> Result<impl IntoResponse, StatusCode> {
    let mut text = String::new();
    encode(&mut text, &metrics.registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}
