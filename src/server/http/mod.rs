//! The routes: probes and metrics always, and the API and the page where they are switched on.

mod access;
mod analysis;
mod answers;
mod connections;
mod description;
mod page;
mod probes;
mod refusal;

use std::net::ToSocketAddrs;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use aspectd_formats::{EventKind, InputSettings, schemas};
use aspectd_inference::Analyzer;
use aspectd_system::threads;
use axum::http::{HeaderMap, HeaderValue, header};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};

pub use answers::Answering;
pub use description::openapi;
pub use probes::Probes;

use crate::settings::HttpSettings;

/// What the API answers from.
pub struct Served {
    /// Set once the model is warm. A process that only collects has none.
    pub analyzer: Option<Arc<OnceLock<Analyzer>>>,
    pub answering: Option<Answering>,
}

/// Finds what `listen` would refuse in the settings, without taking the port.
pub fn check(settings: &HttpSettings) -> Result<()> {
    access::token(settings)?;
    connections::tls(settings)?;
    if let Some(address) = settings.listen.to_socket_addrs().into_iter().flatten().next().filter(|_| settings.api) {
        access::Access::new(settings, address)?;
    }
    Ok(())
}

/// Takes the port now, so that a clash is an error at start, and serves in the background.
pub fn listen(settings: &HttpSettings, input: &InputSettings, probes: Probes, served: Served) -> Result<()> {
    let address = &settings.listen;
    let listener = std::net::TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address}; set http.listen to a free address"))?;
    listener.set_nonblocking(true)?;
    let tls = connections::tls(settings)?;
    let url = format!("http{}://{}", if tls.is_some() { "s" } else { "" }, listener.local_addr()?);
    tracing::info!("metrics are at {url}/metrics");
    let requests =
        probes.metrics.counter_by("aspectd_api_requests_total", "Answers of POST /v1/analyze.", "code", &["200"])?;
    let mut routes = probes.clone().routes();
    if let Some(answering) = served.answering.filter(|_| settings.api) {
        let access = Arc::new(access::Access::new(settings, listener.local_addr()?)?);
        let mut api =
            answers::routes(answering, access.clone(), served.analyzer.is_some()).merge(documents(access.clone()));
        if let Some(analyzer) = served.analyzer {
            api = api.merge(analysis::Api::new(settings, input, access, analyzer, probes, requests).routes());
        }
        routes = routes.merge(api.layer(axum::middleware::map_response(private)));
        tracing::info!("the page is at {url}/");
    }
    let _entered = threads::runtime().enter();
    tokio::spawn(connections::serve(tokio::net::TcpListener::from_std(listener)?, tls, routes));
    Ok(())
}

fn documents(access: Arc<access::Access>) -> Router {
    Router::new()
        .route("/", get(move |headers: HeaderMap| async move { page::answer(access.check(&headers)) }))
        .route("/openapi.json", get(Json(openapi())))
        .route("/review-1.schema.json", get(Json(schemas::json_schema(EventKind::Review))))
}

async fn private(mut response: Response) -> Response {
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
