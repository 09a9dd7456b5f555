//! Who may use the API and the page, both of which handle review text.

use std::net::{IpAddr, SocketAddr};

use aspectd_core::checksum;
use aspectd_system::{Secret, UsageError};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use subtle::ConstantTimeEq;

use super::refusal::Refusal;
use crate::settings::HttpSettings;

pub struct Access {
    token: Option<Secret>,
    is_on_loopback: bool,
    is_public: bool,
}

pub fn token(settings: &HttpSettings) -> Result<Option<Secret>, UsageError> {
    let token = settings.token_file.as_deref().map(Secret::from_file).transpose()?.or(settings.token.clone());
    let is_sendable = |token: &str| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    if token.as_ref().is_some_and(|token| !is_sendable(token.expose())) {
        return Err(UsageError(
            "the token of http.token or http.token_file must be ASCII, with no spaces, and not empty".to_owned(),
        ));
    }
    Ok(token)
}

impl Access {
    pub fn new(settings: &HttpSettings, address: SocketAddr) -> Result<Self, UsageError> {
        let access =
            Self { token: token(settings)?, is_on_loopback: address.ip().is_loopback(), is_public: settings.public };
        if access.token.is_none() && !access.is_on_loopback && !settings.public {
            return Err(UsageError(format!(
                "whoever can reach {address} could read reviews; set http.token or http.token_file, or http.public = true"
            )));
        }
        Ok(access)
    }

    pub fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let Some(token) = &self.token else {
            // Any site can point its own name at 127.0.0.1, and so read this through a visitor's browser.
            if self.is_on_loopback && !header(header::HOST).is_none_or(is_local_name) {
                let advice = "without http.token, only localhost or an address may be named as the host";
                return Err(Refusal::new(StatusCode::FORBIDDEN, "foreign_host", advice));
            }
            return Ok(());
        };
        let given = header(header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let given =
            given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map_or("", |(_, given)| given.trim());
        if checksum(given).as_bytes().ct_eq(checksum(token.expose()).as_bytes()).into() {
            return Ok(());
        }
        Err(Refusal::new(StatusCode::UNAUTHORIZED, "unauthorized", "send http.token as `Authorization: Bearer TOKEN`"))
    }

    /// Anyone may read a public page, but corrections teach the model.
    pub fn allows_changes(&self) -> bool {
        self.token.is_some() || self.is_on_loopback && !self.is_public
    }

    pub fn check_a_change(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        self.check(headers)?;
        if !self.allows_changes() {
            return Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "needs_token",
                "corrections need http.token or http.token_file",
            ));
        }
        // Another site's form cannot send this type.
        let kind = headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        if self.token.is_none() && !kind.is_some_and(|kind| kind.to_ascii_lowercase().starts_with("application/json")) {
            return Err(Refusal::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "not_json",
                "send `Content-Type: application/json`",
            ));
        }
        Ok(())
    }
}

fn is_local_name(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok()
    })
}
