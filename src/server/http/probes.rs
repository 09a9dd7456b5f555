//! `/metrics`, `/healthz` and `/readyz`.

use std::sync::Arc;

use aspectd_system::metrics::Metrics;
use aspectd_system::{Health, Shutdown};
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

#[derive(Clone)]
pub struct Probes {
    pub metrics: Metrics,
    pub health: Arc<Health>,
    pub shutdown: Shutdown,
}

impl Probes {
    pub fn routes(self) -> Router {
        Router::new()
            .route("/metrics", get(metrics))
            .route("/healthz", get(liveness))
            .route("/readyz", get(readiness))
            .with_state(self)
    }
}

async fn metrics(State(probes): State<Probes>) -> Response {
    match probes.metrics.render() {
        Ok(text) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

async fn liveness(State(probes): State<Probes>) -> (StatusCode, &'static str) {
    probe(probes.health.is_alive(), "the consumer loop has stalled, or the device has failed\n")
}

async fn readiness(State(probes): State<Probes>) -> (StatusCode, &'static str) {
    probe(probes.health.is_ready() && !probes.shutdown.is_requested(), "starting, stopping or stuck; see the log\n")
}

fn probe(is_well: bool, otherwise: &'static str) -> (StatusCode, &'static str) {
    if is_well { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, otherwise) }
}
