//! Accepts connections, with or without TLS, and keeps silent ones from crowding out the probes.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use aspectd_system::UsageError;
use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use openssl::pkey::PKey;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_native_tls::{TlsAcceptor, native_tls};

use crate::settings::HttpSettings;

/// Well below the usual limit of 1,024 open files.
const MOST_CONNECTIONS: usize = 256;
/// For a handshake, for a request's headers, and between requests.
const LONGEST_SILENCE: Duration = Duration::from_secs(20);

struct Connection {
    task: JoinHandle<()>,
    /// A request in progress holds a copy.
    busy: Arc<()>,
}

pub fn tls(settings: &HttpSettings) -> Result<Option<TlsAcceptor>, UsageError> {
    let read = |file: &Path| std::fs::read(file).with_context(|| format!("cannot read {}", file.display()));
    let load = |(certificate, key)| {
        let key = PKey::private_key_from_pem_passphrase(&read(key)?, b"")?.private_key_to_pem_pkcs8()?;
        anyhow::Ok(native_tls::TlsAcceptor::new(native_tls::Identity::from_pkcs8(&read(certificate)?, &key)?)?.into())
    };
    let files = settings.tls_cert_file.as_deref().zip(settings.tls_key_file.as_deref());
    let refuse = |error| {
        UsageError(format!(
            "http.tls_cert_file and http.tls_key_file must be a PEM certificate and its key, with no password: {error:#}"
        ))
    };
    files.map(load).transpose().map_err(refuse)
}

pub async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, routes: Router) {
    let mut open = VecDeque::<Connection>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        open.retain(|connection| !connection.task.is_finished());
        if open.len() >= MOST_CONNECTIONS {
            let oldest_idle = open.iter().position(|connection| Arc::strong_count(&connection.busy) == 1);
            if let Some(Connection { task, .. }) = open.remove(oldest_idle.unwrap_or(0)) {
                task.abort();
                let _ = task.await;
            }
        }
        let (busy, tls) = (Arc::new(()), tls.clone());
        let mark = Arc::downgrade(&busy);
        let routes = routes.clone().layer(from_fn(move |request: Request, next: Next| {
            let held = mark.upgrade();
            async move { (next.run(request).await, held).0 }
        }));
        let task = tokio::spawn(async move {
            let Some(tls) = tls else { return answer(stream, routes).await };
            if let Ok(Ok(stream)) = tokio::time::timeout(LONGEST_SILENCE, tls.accept(stream)).await {
                answer(stream, routes).await;
            }
        });
        open.push_back(Connection { task, busy });
    }
}

async fn answer(stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(LONGEST_SILENCE);
    // An error here is the client's going away.
    let _ = builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await;
}
