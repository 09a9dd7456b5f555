//! Tokens from an OpenID Connect provider, by the client credentials grant.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use aspectd_system::{Secret, UsageError, web};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use serde_json::Value;

use super::issuer::{Issuer, Properties, Token};
use crate::failure::Permanent;

const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Provider {
    url: Secret,
    authorization: Secret,
    scope: Option<Secret>,
}

impl Provider {
    /// The names are librdkafka's, whose own OIDC would need libcurl.
    pub fn from_properties(properties: &mut Properties) -> Result<Option<Self>, UsageError> {
        let [method, url, id, secret, scope] = ["method", "token.endpoint.url", "client.id", "client.secret", "scope"]
            .map(|name| properties.remove(&format!("sasl.oauthbearer.{name}")));
        match (url, id, secret) {
            (Some(url), Some(id), Some(secret)) => {
                let pair = BASE64_STANDARD.encode(format!("{}:{}", id.expose(), secret.expose()));
                Ok(Some(Self { url, authorization: Secret::new(format!("Basic {pair}")), scope }))
            }
            (None, None, None) if method.is_none_or(|method| method.expose() == "default") => Ok(None),
            _ => Err(UsageError(
                "OIDC needs the Kafka properties sasl.oauthbearer.token.endpoint.url, sasl.oauthbearer.client.id \
                 and sasl.oauthbearer.client.secret"
                    .to_owned(),
            )),
        }
    }
}

impl Issuer for Provider {
    fn issue(&self, now: Timestamp) -> Result<Token> {
        let scope = self.scope.iter().map(|scope| ("scope", scope.expose()));
        let mut response = (web::agent(TIMEOUT).post(self.url.expose()))
            .header("authorization", self.authorization.expose())
            .send_form(scope.chain([("grant_type", "client_credentials")]))
            .context("cannot reach sasl.oauthbearer.token.endpoint.url")?;
        let answer: Value = response.body_mut().read_json().unwrap_or_default();
        match response.status().as_u16() {
            200 => token_in(&answer, now).context("the token endpoint's answer holds no token that is still valid"),
            status @ (408 | 429 | 500..) => bail!("the token endpoint answered {status}"),
            status => bail!(Permanent(format!(
                "the token endpoint answered {status} {:.40?}; check the URL, and sasl.oauthbearer.client.id, .client.secret and .scope",
                answer["error"].as_str().unwrap_or_default()
            ))),
        }
    }

    fn advice(&self) -> &'static str {
        "that the brokers trust this issuer, and sasl.oauthbearer.scope and .extensions"
    }
}

/// The brokers go by the token's own end. Only a token that is no JWT has none.
fn token_in(answer: &Value, now: Timestamp) -> Option<Token> {
    let value = answer["access_token"].as_str()?;
    let claimed = || {
        let claims: Value =
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(value.split('.').nth(1)?).ok()?).ok()?;
        claims["exp"].as_i64()
    };
    let end = claimed().or_else(|| now.as_second().checked_add(answer["expires_in"].as_i64()?))?;
    Some(Token { value: Secret::new(value), expires: Timestamp::from_second(end).ok().filter(|&end| end > now)? })
}
