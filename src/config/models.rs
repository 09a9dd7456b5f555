//! The settings of which model serves, and of how it is trained and scored.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::Deserialize;

use super::load::list;
use super::{Route, Schedule, Secret};
use crate::model::Device;
use crate::model::generator::Constraint;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    pub path: Option<PathBuf>,
    pub registry: Option<String>,
    pub registry_options: BTreeMap<String, Secret>,
    pub name: String,
    pub poll_interval_ms: u32,
    pub device: Device,
    pub runtime: Option<PathBuf>,
    pub workers: Option<NonZeroUsize>,
    pub batch_tokens: Option<NonZeroUsize>,
    pub fused: bool,
    pub gpus: NonZeroUsize,
    pub gpu_memory_mb: Option<NonZeroUsize>,
    pub decoding: Constraint,
    pub routes: BTreeMap<String, Route>,
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self {
            path: None,
            registry: None,
            registry_options: BTreeMap::new(),
            name: "default".to_owned(),
            poll_interval_ms: 10_000,
            device: Device::Auto,
            runtime: None,
            workers: None,
            batch_tokens: None,
            fused: true,
            gpus: NonZeroUsize::MIN,
            gpu_memory_mb: None,
            decoding: Constraint::Constrained,
            routes: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrainSettings {
    pub python: Option<PathBuf>,
    pub data_dir: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RetrainSettings {
    pub recipe: Option<PathBuf>,
    pub schedule: Option<Schedule>,
    pub timeout_ms: u32,
    pub corrections_topic: Option<String>,
    #[serde(deserialize_with = "list")]
    pub corrections_files: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub held_out: Vec<String>,
    #[serde(deserialize_with = "list")]
    pub test: Vec<String>,
    pub sample_size: usize,
    pub approval: Approval,
    pub tolerance: f64,
    pub max_slowdown: f64,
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
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Approval {
    Automatic,
    Manual,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EvaluateSettings {
    pub schedule: Option<Schedule>,
}
