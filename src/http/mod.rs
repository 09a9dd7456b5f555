//! The routes: probes and metrics always, and the API and the page where they are switched on.

mod access;
mod api;
mod page;

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

pub use access::token;

use crate::daemon::Daemon;

/// Takes the port now, so that a clash is an error at start, and gives the server to run.
pub fn bind(daemon: Arc<Daemon>) -> Result<impl Future<Output = std::io::Result<()>>> {
    let address = &daemon.settings.http.listen;
    let listener = std::net::TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address}; set http.listen to a free address"))?;
    listener.set_nonblocking(true)?;
    tracing::info!("metrics are at http://{}/metrics", listener.local_addr()?);
    let routes =
        Router::new().route("/metrics", get(metrics)).route("/healthz", get(liveness)).route("/readyz", get(readiness));
    let mut routes = routes.with_state(daemon.clone());
    if daemon.settings.http.api {
        let access = access::Access::new(&daemon.settings.http, listener.local_addr()?)?;
        routes = routes.merge(api::routes(daemon, access));
    }
    Ok(axum::serve(tokio::net::TcpListener::from_std(listener)?, routes).into_future())
}

async fn metrics(State(daemon): State<Arc<Daemon>>) -> Response {
    match daemon.metrics.render() {
        Ok(text) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

async fn liveness(State(daemon): State<Arc<Daemon>>) -> (StatusCode, &'static str) {
    probe(daemon.health.is_alive(), "the consumer loop has stalled\n")
}

async fn readiness(State(daemon): State<Arc<Daemon>>) -> (StatusCode, &'static str) {
    probe(daemon.health.is_ready(), "starting or stopping\n")
}

fn probe(is_well: bool, otherwise: &'static str) -> (StatusCode, &'static str) {
    if is_well { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, otherwise) }
}
