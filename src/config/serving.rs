//! The settings of what the daemon shows: HTTP, metrics, logs and categories.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::Deserialize;

use super::Secret;
use super::load::list;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HttpSettings {
    pub listen: String,
    pub api: bool,
    pub token: Option<Secret>,
    pub token_file: Option<PathBuf>,
    pub max_body_bytes: NonZeroUsize,
    pub max_reviews: NonZeroUsize,
    pub max_concurrent_requests: u16,
}

impl Default for HttpSettings {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:9464".to_owned(),
            api: false,
            token: None,
            token_file: None,
            max_body_bytes: const { NonZeroUsize::new(1 << 20).unwrap() },
            max_reviews: const { NonZeroUsize::new(256).unwrap() },
            max_concurrent_requests: 8,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MetricsSettings {
    #[serde(deserialize_with = "list")]
    pub meta_fields: Vec<String>,
    pub max_meta_values: usize,
}

impl Default for MetricsSettings {
    fn default() -> Self {
        Self { meta_fields: Vec::new(), max_meta_values: 50 }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogSettings {
    pub format: LogFormat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TaxonomySettings {
    pub file: Option<PathBuf>,
    pub categories: BTreeMap<String, Terms>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a list of terms, or a table of such lists by language")]
pub enum Terms {
    InAnyLanguage(Vec<String>),
    ByLanguage(BTreeMap<String, Vec<String>>),
}
