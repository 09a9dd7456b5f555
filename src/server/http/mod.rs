//! The routes: probes and metrics always, and the API and the page where they are switched on.

mod access;
mod api;
mod connections;
mod description;
mod page;
mod probes;
mod refusal;

use std::net::ToSocketAddrs;

use anyhow::{Context, Result};
use aspectd_formats::InputSettings;
use aspectd_system::threads;

pub use api::Served;
pub use description::openapi;
pub use probes::Probes;

use crate::settings::HttpSettings;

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
    tracing::info!("metrics are at http{}://{}/metrics", if tls.is_some() { "s" } else { "" }, listener.local_addr()?);
    let requests =
        probes.metrics.counter_by("aspectd_api_requests_total", "Answers of POST /v1/analyze.", "code", &["200"])?;
    let mut routes = probes.clone().routes();
    if settings.api {
        let access = access::Access::new(settings, listener.local_addr()?)?;
        routes = routes.merge(api::Api::new(settings, input, access, served, probes, requests).routes());
    }
    let _entered = threads::runtime().enter();
    tokio::spawn(connections::serve(tokio::net::TcpListener::from_std(listener)?, tls, routes));
    Ok(())
}
