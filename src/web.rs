//! The HTTP client that every outgoing request uses.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use ureq::{Agent, Body};

const RETRIES: u32 = 5;

/// Trusts the system's certificates, or those of `SSL_CERT_FILE`. An error status is a response.
pub fn agent(timeout: Duration) -> Agent {
    let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(RootCerts::PlatformVerifier).build();
    Agent::config_builder().tls_config(tls).timeout_global(Some(timeout)).http_status_as_error(false).build().into()
}

/// Makes any text one segment of a URL's path.
pub fn escape(segment: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(segment, RESERVED).to_string()
}

/// Repeats a request that failed on the way, or that the server was too busy for.
pub fn with_retries(request: impl Fn() -> Result<Response<Body>, ureq::Error>) -> Result<Response<Body>, ureq::Error> {
    for retry in 0..RETRIES {
        let asked = match request() {
            Ok(response) if matches!(response.status().as_u16(), 408 | 429 | 500..) => {
                response.headers().get("retry-after").and_then(|seconds| seconds.to_str().ok()?.parse().ok())
            }
            Err(ureq::Error::Io(_) | ureq::Error::Timeout(_) | ureq::Error::ConnectionFailed) => None,
            settled => return settled,
        };
        let pause =
            asked.map_or(Duration::from_millis(500 << retry), |seconds: u64| Duration::from_secs(seconds.min(120)));
        tracing::warn!("a request failed; trying again in {pause:?}");
        std::thread::sleep(pause);
    }
    request()
}
