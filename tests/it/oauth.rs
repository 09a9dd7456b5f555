//! Bearer tokens, against a broker that checks their signatures and ends a session when its token does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use axum::http::{HeaderMap, StatusCode};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD as BASE64};
use openssl::hash::MessageDigest;
use openssl::pkey::{PKey, Private};
use openssl::rsa::Rsa;
use serde_json::json;

use crate::daemon::DELIVERIES;
use crate::support::{Broker, Daemon, Message, Topics, free_port, run, serve_http};

const SECRET: &str = "00s3cret";
const LIFE_SECONDS: i64 = 8;

struct Provider {
    key: PKey<Private>,
    issued: AtomicUsize,
    is_down: AtomicBool,
}

impl Provider {
    /// The scope that is asked for becomes the token's audience.
    fn answer(&self, headers: &HeaderMap, form: &str) -> (StatusCode, String) {
        if self.is_down.load(Relaxed) {
            return (StatusCode::SERVICE_UNAVAILABLE, String::new());
        }
        let known = format!("Basic {}", BASE64_STANDARD.encode(format!("app:{SECRET}")));
        if headers["authorization"] != known || !form.contains("grant_type=client_credentials") {
            return (StatusCode::UNAUTHORIZED, json!({"error": "invalid_client"}).to_string());
        }
        let (now, scope) =
            (jiff::Timestamp::now().as_second(), form.split('&').find_map(|pair| pair.strip_prefix("scope=")));
        let claims = json!({"iss": "test", "sub": "app", "aud": scope, "iat": now, "exp": now + LIFE_SECONDS});
        let signed =
            [json!({"alg": "RS256", "kid": "one"}), claims].map(|part| BASE64.encode(part.to_string())).join(".");
        let mut signer = openssl::sign::Signer::new(MessageDigest::sha256(), &self.key).unwrap();
        let signature = BASE64.encode(signer.sign_oneshot_to_vec(signed.as_bytes()).unwrap());
        self.issued.fetch_add(1, Relaxed);
        (StatusCode::OK, json!({"access_token": format!("{signed}.{signature}")}).to_string())
    }
}

#[test]
fn oidc_carries_reviews_past_the_end_of_a_token_and_each_mistake_is_named() {
    let rsa = Rsa::generate(2048).unwrap();
    let [n, e] = [rsa.n(), rsa.e()].map(|number| BASE64.encode(number.to_vec()));
    let keys = json!({"keys": [{"kty": "RSA", "kid": "one", "alg": "RS256", "n": n, "e": e}]}).to_string();
    let provider = Arc::new(Provider { key: PKey::from_rsa(rsa).unwrap(), issued: 0.into(), is_down: false.into() });
    let answering = provider.clone();
    let token = move |headers: HeaderMap, form: String| async move { answering.answer(&headers, &form) };
    let routes = axum::Router::new().route("/token", axum::routing::post(token));
    let (url, port) = (serve_http(routes.route("/keys", axum::routing::get(|| async { keys }))), free_port());
    let allowed = format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={url}/keys");
    let broker = Broker::on([free_port(), free_port()], &allowed, |listeners| {
        let (own, classes) = ("listener.name.oidc.oauthbearer", "org.apache.kafka.common.security.oauthbearer");
        format!(
            "listeners={listeners},OIDC://127.0.0.1:{port}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,OIDC:SASL_PLAINTEXT
            sasl.enabled.mechanisms=OAUTHBEARER
            sasl.oauthbearer.jwks.endpoint.url={url}/keys
            # Not every release's default checks a token's signature and its audience.
            sasl.oauthbearer.jwt.validator.class={classes}.BrokerJwtValidator
            sasl.oauthbearer.expected.issuer=test
            sasl.oauthbearer.expected.audience=kafka
            sasl.oauthbearer.clock.skew.seconds=0
            connections.max.reauth.ms=60000
            {own}.sasl.jaas.config={classes}.OAuthBearerLoginModule required;
            {own}.sasl.server.callback.handler.class={classes}.OAuthBearerValidatorCallbackHandler
            "
        )
    });
    let plain = format!("kafka.brokers=127.0.0.1:{port} kafka.properties.security_protocol=sasl_plaintext");
    let oidc = format!(
        "{plain} O.method=oidc O.token_endpoint_url={url}/token O.client_id=app O.client_secret={SECRET} O.scope=kafka \
         O.extensions=logicalCluster=lkc-1,identityPoolId=pool-2"
    )
    .replace(" O.", " kafka.properties.sasl_oauthbearer_");

    let mut running = DELIVERIES.map(|delivery| {
        let topics = Topics::new(&broker, 1);
        (Daemon::start(&topics, &Vec::from_iter(oidc.split(' ').chain([delivery]))), topics)
    });
    let mut deliver = |id: usize| {
        for (daemon, topics) in &mut running {
            topics.produce([Message::review(id)]);
            daemon.catch_up(topics);
            assert_eq!(topics.read(&topics.output).len(), id + 1);
            assert!(!daemon.log().contains(SECRET) && !daemon.log().contains("eyJ"));
        }
    };
    deliver(0);
    provider.is_down.store(true, Relaxed);
    std::thread::sleep(std::time::Duration::from_secs(LIFE_SECONDS as u64 + 1));
    let issued = provider.issued.load(Relaxed);
    provider.is_down.store(false, Relaxed);
    deliver(1);
    assert!(provider.issued.load(Relaxed) >= issued + 2);
    assert!(running[0].0.log().contains("the token endpoint answered 503"));

    for (settings, status, cause) in [
        (oidc.replace(SECRET, "hunter2"), 1, r#"the token endpoint answered 401 "invalid_client""#),
        (oidc.replace("scope=kafka", "scope=other"), 1, "check that the brokers trust this issuer"),
        (oidc.replace("=lkc-1", ""), 2, "must be name=value pairs"),
        (oidc.replace("client_id=app", "client_id="), 2, "OIDC needs the Kafka properties"),
        (format!("{plain} kafka.properties.sasl_mechanism=OAUTHBEARER"), 2, "OAUTHBEARER needs tokens"),
        // Only Amazon's brokers take these tokens, so this shows no more than that one is sent.
        (format!("{plain} kafka.msk_iam_region=eu-west-1"), 1, "that the IAM role may do kafka-cluster:Connect"),
    ] {
        let mut command = running[0].1.command("run", &Vec::from_iter(settings.split(' ')));
        command.envs([("AWS_ACCESS_KEY_ID", "KEY"), ("AWS_SECRET_ACCESS_KEY", "hunter2"), ("RUST_LOG", "trace")]);
        let log = run(&mut command, "").ends(status, &[cause]).stderr;
        assert!(!log.contains("hunter2") && !log.contains("Basic ") && !log.contains("eyJ"));
    }
}
