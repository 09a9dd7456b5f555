//! The page, as one response that may load nothing else and run only its own script.

use std::sync::LazyLock;

use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

use super::refusal::Refusal;

const SCRIPT: &str = concat!(include_str!("session.js"), include_str!("answers.js"), include_str!("trial.js"));

static STYLE: LazyLock<String> = LazyLock::new(|| [aspectd_store::view::STYLE, include_str!("page.css")].concat());
static HTML: LazyLock<String> =
    LazyLock::new(|| include_str!("page.html").replace("/* style */", &STYLE).replace("/* script */", SCRIPT));
static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [style, script] = [&STYLE, SCRIPT].map(|source| BASE64_STANDARD.encode(Sha256::digest(source)));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; connect-src 'self'; img-src data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
});

/// A browser cannot send a token with a link, so a 401 carries the page too. It holds no
/// reviews, and asks for the token.
pub fn answer(access: Result<(), Refusal>) -> Response {
    let page = ([(header::CONTENT_SECURITY_POLICY, POLICY.as_str())], Html(HTML.as_str()));
    match access {
        Ok(()) => page.into_response(),
        Err(refusal) if refusal.status == StatusCode::UNAUTHORIZED => {
            (refusal.status, [(header::WWW_AUTHENTICATE, "Bearer")], page).into_response()
        }
        Err(refusal) => refusal.into_response(),
    }
}
