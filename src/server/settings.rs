//! The `[http]` and `[metrics]` settings, and all that a daemon is started with.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use aspectd_core::taxonomy::Taxonomy;
use aspectd_inference::ModelSettings;
use aspectd_kafka::StreamSettings;
use aspectd_store::StoreSettings;
use aspectd_system::Secret;
use aspectd_system::settings::{check, list};
use aspectd_training::retrain::Plans;
use aspectd_training::{EvaluateSettings, RetrainSettings, TrainSettings};
use schemars::JsonSchema;
use serde::Deserialize;

/// Each part of the daemon is handed only its own share of this.
#[derive(Clone, Default)]
pub struct DaemonSettings {
    /// Where these were read from, for a child process to read them too.
    pub file: Option<PathBuf>,
    pub stream: StreamSettings,
    pub model: ModelSettings,
    pub taxonomy: Arc<Taxonomy>,
    pub store: StoreSettings,
    pub http: HttpSettings,
    pub metrics: MetricsSettings,
    pub train: TrainSettings,
    pub retrain: RetrainSettings,
    pub evaluate: EvaluateSettings,
}

impl DaemonSettings {
    /// The retraining recipe, if a schedule will use it.
    pub(crate) fn plans(&self) -> Result<Option<Plans>> {
        let schedule = self.retrain.schedule.as_ref().or(self.evaluate.schedule.as_ref());
        schedule.map(|_| Plans::new(&self.retrain, &self.train)).transpose()
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HttpSettings {
    /// Serves `/metrics`, `/healthz` and `/readyz`. In a container, use `0.0.0.0:9464`
    pub listen: String,
    /// Also serves [the page](answers.md#the-page) and [the API](api.md)
    pub api: bool,
    /// The bearer token that those two ask for
    pub token: Option<Secret>,
    /// A file that holds the token
    pub token_file: Option<PathBuf>,
    /// Lets them be served with no token on an address that is not loopback
    pub public: bool,
    /// A PEM certificate chain, with which all routes are served over TLS. It is read at the start
    pub tls_cert_file: Option<PathBuf>,
    /// Its PEM key
    pub tls_key_file: Option<PathBuf>,
    /// The largest request
    pub max_body_bytes: NonZeroUsize,
    /// The most reviews in one request
    pub max_reviews: NonZeroUsize,
    /// Further requests get 429
    pub max_concurrent_requests: u16,
}

impl HttpSettings {
    pub fn validate(&self) -> Result<(), String> {
        let has_port = self.listen.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        check([
            (!has_port, "http.listen must be a host and a port, such as 0.0.0.0:9464"),
            (self.token.is_some() && self.token_file.is_some(), "set http.token or http.token_file, not both"),
            (
                self.tls_cert_file.is_some() != self.tls_key_file.is_some(),
                "http.tls_cert_file and http.tls_key_file go together",
            ),
            (self.max_concurrent_requests == 0, "http.max_concurrent_requests must be at least 1"),
        ])
    }
}

impl Default for HttpSettings {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:9464".to_owned(),
            api: false,
            token: None,
            token_file: None,
            public: false,
            tls_cert_file: None,
            tls_key_file: None,
            max_body_bytes: const { NonZeroUsize::new(1 << 20).unwrap() },
            max_reviews: const { NonZeroUsize::new(256).unwrap() },
            max_concurrent_requests: 8,
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MetricsSettings {
    /// Fields of `meta` to count aspects by, and to name in the metric of rising complaints
    #[serde(deserialize_with = "list")]
    pub meta_fields: Vec<String>,
    /// How many values of each get a label of their own
    pub max_meta_values: usize,
}

impl Default for MetricsSettings {
    fn default() -> Self {
        Self { meta_fields: Vec::new(), max_meta_values: 50 }
    }
}
