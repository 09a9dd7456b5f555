//! The HTTP client that every outgoing request uses.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};
use ureq::{Agent, Body};

const RETRIES: usize = 5;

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

type Answer = Result<Response<Body>, ureq::Error>;

/// Repeats a request that failed on the way, or that the server was too busy for.
pub fn with_retries(request: impl Fn() -> Answer) -> Answer {
    let mut pauses =
        ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_max_times(RETRIES).build();
    loop {
        let answer = request();
        let asked = match &answer {
            Ok(response) if matches!(response.status().as_u16(), 408 | 429 | 500..) => {
                response.headers().get("retry-after").and_then(|seconds| seconds.to_str().ok()?.parse().ok())
            }
            Err(ureq::Error::Io(_) | ureq::Error::Timeout(_) | ureq::Error::ConnectionFailed) => None,
            _ => return answer,
        };
        let Some(pause) = pauses.next() else { return answer };
        let pause = asked.map_or(pause, |seconds: u64| Duration::from_secs(seconds.min(120)));
        tracing::warn!("a request failed; trying again in {pause:?}");
        std::thread::sleep(pause);
    }
}
