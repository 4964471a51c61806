//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use tokio::net::TcpListener;

use super::metrics::Metrics;

#[derive(Clone, Default)]
pub struct ReadyProbe(Arc<AtomicBool>);

impl ReadyProbe {
    pub fn set(&self, is_ready: bool) {
        self.0.store(is_ready, Ordering::Relaxed);
    }
}

pub async fn serve(listener: TcpListener, metrics: Arc<Metrics>, ready_probe: ReadyProbe) {
    let ready = async move || {
        if ready_probe.0.load(Ordering::Relaxed) {
            (StatusCode::OK, "ok\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "neither watching Environments nor standing by\n")
        }
    };
    let export = async move || {
        let mut text = String::new();
        encode(&mut text, &metrics.registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
        Ok::<_, StatusCode>((
            [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
            text,
        ))
    };
    let routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(export));
    if let Ok(address) = listener.local_addr() {
        tracing::info!("serving /healthz, /readyz and /metrics on {address}");
    }
    if let Err(error) = axum::serve(listener, routes).await {
        tracing::error!("the HTTP server has ended: {error}");
    }
}
