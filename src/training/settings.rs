//! The `[train]`, `[retrain]`, `[evaluate]` and `[translate]` settings.

use std::path::PathBuf;

use aspectd_system::settings::{check, check_topic_name, list};
use aspectd_system::{CacheDir, Schedule, Secret};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TrainSettings {
    /// A Python that has `src/training/trainer/requirements.txt` installed. Unset, one is set up on first use
    pub python: Option<PathBuf>,
    /// Where `data fetch` writes, and `train` and `retrain` read. Unset, it is `data` in the cache
    pub data_dir: Option<PathBuf>,
    #[serde(skip)]
    pub cache_dir: CacheDir,
}

impl TrainSettings {
    pub fn data_dir(&self) -> PathBuf {
        self.data_dir.clone().unwrap_or_else(|| self.cache_dir.join("data"))
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetrainSettings {
    /// A recipe's file, in place of the built-in one
    pub recipe: Option<PathBuf>,
    /// When `run` starts a [cycle](retraining.md), as a cron expression in UTC. A sixth field at the front is seconds
    pub schedule: Option<Schedule>,
    /// When `run` stops a cycle that has not ended
    pub timeout_ms: u32,
    /// A topic of corrections
    pub corrections_topic: Option<String>,
    /// Files of corrections, or patterns
    #[serde(deserialize_with = "list")]
    pub corrections_files: Vec<String>,
    /// Your own labelled files, which give the gate its main score
    #[serde(deserialize_with = "list")]
    pub held_out: Vec<String>,
    /// Labelled files whose score is only reported
    #[serde(deserialize_with = "list")]
    pub test: Vec<String>,
    /// How many recent reviews a cycle gathers; 0 for none
    pub sample_size: usize,
    /// Who promotes a candidate that has passed
    pub approval: Approval,
    /// The points that a language's F1, or a set's polarity accuracy, may lose beyond its interval
    pub tolerance: f64,
    /// How many times slower than the live model a candidate may be
    pub max_slowdown: f64,
    /// A cycle prunes the versions that cycles made, down to this many of the newest; 0 prunes none
    pub keep_versions: usize,
}

impl Default for RetrainSettings {
    fn default() -> Self {
        Self {
            recipe: None,
            schedule: None,
            timeout_ms: 6 * 3_600_000,
            corrections_topic: None,
            corrections_files: Vec::new(),
            held_out: Vec::new(),
            test: Vec::new(),
            sample_size: 2000,
            approval: Approval::Automatic,
            tolerance: 1.0,
            max_slowdown: 1.5,
            keep_versions: 10,
        }
    }
}

impl RetrainSettings {
    pub fn validate(&self, has_registry: bool) -> Result<(), String> {
        self.corrections_topic.as_deref().map_or(Ok(()), check_topic_name)?;
        check([
            (self.schedule.is_some() && !has_registry, "retrain.schedule needs model.registry"),
            (!(0.0..=100.0).contains(&self.tolerance), "retrain.tolerance must be from 0 to 100"),
            (self.max_slowdown.is_nan() || self.max_slowdown <= 0.0, "retrain.max_slowdown must be above 0"),
            (self.sample_size > 1_000_000, "retrain.sample_size must be at most 1000000"),
        ])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Approval {
    Automatic,
    Manual,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EvaluateSettings {
    /// When a replica scores the live model, as a cron expression
    pub schedule: Option<Schedule>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TranslateSettings {
    /// The key of the service that `data project` calls
    pub api_key: Option<Secret>,
}
