//! Settings: defaults, then a TOML file, then the environment, then flags.
//! docs/settings.md explains each key.

mod kafka;
mod load;
mod models;
mod routes;
mod schedule;
mod secret;
mod serving;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::Deserialize;

pub use kafka::{Delivery, KafkaSettings, Properties};
pub use load::{from_toml, load};
pub use models::{Approval, EvaluateSettings, ModelSettings, RetrainSettings, TrainSettings};
pub use routes::{DEFAULT_ROUTE, Route};
pub use schedule::Schedule;
pub use secret::Secret;
pub use serving::{HttpSettings, LogFormat, LogSettings, MetricsSettings, TaxonomySettings, Terms};

use crate::review::OffsetUnit;
use load::list;

pub const SCHEMA: &str = "aspectd.settings/1";

/// A wrong call or wrong settings, as opposed to a failure. The exit status tells them apart.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Where these were read from, for a child process to read them too.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    pub schema: Option<String>,
    pub cache_dir: Option<PathBuf>,
    pub kafka: KafkaSettings,
    pub input: InputSettings,
    pub output: OutputSettings,
    pub schema_registry: SchemaRegistrySettings,
    pub model: ModelSettings,
    pub http: HttpSettings,
    pub metrics: MetricsSettings,
    pub log: LogSettings,
    pub taxonomy: TaxonomySettings,
    pub train: TrainSettings,
    pub retrain: RetrainSettings,
    pub evaluate: EvaluateSettings,
    pub translate: TranslateSettings,
}

impl Settings {
    pub fn data_dir(&self) -> PathBuf {
        self.train.data_dir.clone().unwrap_or_else(|| self.cache_dir().join("data"))
    }

    pub fn cache_dir(&self) -> PathBuf {
        self.cache_dir
            .clone()
            .unwrap_or_else(|| dirs::cache_dir().unwrap_or_else(|| PathBuf::from(".cache")).join("aspectd"))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InputSettings {
    #[serde(deserialize_with = "list")]
    pub topics: Vec<String>,
    pub format: InputFormat,
    #[serde(deserialize_with = "list")]
    pub text_fields: Vec<String>,
    pub id_field: String,
    pub lang_field: String,
    pub timestamp_field: String,
    #[serde(deserialize_with = "list")]
    pub meta_fields: Vec<String>,
    pub max_chars: usize,
    pub max_depth: usize,
    pub failure_window: NonZeroUsize,
    pub max_failure_share: f64,
}

impl Default for InputSettings {
    fn default() -> Self {
        Self {
            topics: vec!["reviews".to_owned()],
            format: InputFormat::Json,
            text_fields: vec!["text".to_owned()],
            id_field: "id".to_owned(),
            lang_field: "lang".to_owned(),
            timestamp_field: "timestamp".to_owned(),
            meta_fields: Vec::new(),
            max_chars: 100_000,
            max_depth: 32,
            failure_window: const { NonZeroUsize::new(200).unwrap() },
            max_failure_share: 0.95,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum InputFormat {
    Json,
    Text,
    /// Either of the last two reads both, since a framed record names its own schema.
    Avro,
    JsonSchema,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OutputSettings {
    pub topic: String,
    pub dead_letter_topic: String,
    pub offset_unit: OffsetUnit,
    pub format: OutputFormat,
    pub events: EventKind,
    #[serde(deserialize_with = "list")]
    pub forward_headers: Vec<String>,
    pub max_message_bytes: Option<usize>,
}

impl Default for OutputSettings {
    fn default() -> Self {
        Self {
            topic: "review-aspects".to_owned(),
            dead_letter_topic: "review-aspects-dlq".to_owned(),
            offset_unit: OffsetUnit::Codepoint,
            format: OutputFormat::Json,
            events: EventKind::Review,
            forward_headers: Vec::new(),
            max_message_bytes: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OutputFormat {
    Json,
    Avro,
    JsonSchema,
}

/// What there is one event for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum EventKind {
    Review,
    Aspect,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SchemaRegistrySettings {
    /// A URL can hold a password.
    pub url: Option<Secret>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub password_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TranslateSettings {
    pub api_key: Option<Secret>,
}
