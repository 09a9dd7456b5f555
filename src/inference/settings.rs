//! The `[model]` settings.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use aspectd_system::settings::check;
use aspectd_system::{CacheDir, Secret};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::decoding::Constraint;
use crate::manifest::{Manifest, Terms};
use crate::routes::{self, Route};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// A [bundle](bundles.md)'s folder, which overrides the registry; the flag is `--model`
    pub path: Option<PathBuf>,
    /// The [registry](registry.md): a folder, or an `s3://`, `gs://` or `az://` URL. With neither this nor `path`, `builtin` serves
    pub registry: Option<String>,
    /// Which [bundled model](bundles.md) serves where there is no `path` or live version. Only `open` may be used commercially
    pub builtin: Builtin,
    /// The object store's options
    pub registry_options: BTreeMap<String, Secret>,
    /// Which of the registry's models
    pub name: String,
    /// How often a replica looks for a promotion
    pub poll_interval_ms: u32,
    /// Where the model [runs](operations.md)
    pub device: Device,
    /// The path of `libonnxruntime`, in place of finding or installing it
    pub runtime: Option<PathBuf>,
    /// How many batches run at once. Unset, it is one a core within the cgroup's quota, or two a GPU
    pub workers: Option<NonZeroUsize>,
    /// A batch's token budget. Unset, it is 256, or 1024 for a generator, or 16384 on CUDA, or 4096 on WebGPU
    pub batch_tokens: Option<NonZeroUsize>,
    /// Whether a CPU runs the [fused layers](architecture.md), or ONNX Runtime's own operators
    pub fused: bool,
    /// Whether a text that was seen lately gets its last result, without running the model
    pub reuse_repeats: bool,
    /// How many GPUs to use. `CUDA_VISIBLE_DEVICES` chooses which
    pub gpus: NonZeroUsize,
    /// A limit on each model's memory on each GPU
    pub gpu_memory_mb: Option<NonZeroUsize>,
    /// What a [generator](model-kinds.md) may write
    pub decoding: Constraint,
    /// [Other models](model-kinds.md) for some topics or languages
    pub routes: BTreeMap<String, Route>,
    #[serde(skip)]
    pub cache_dir: CacheDir,
}

impl Default for ModelSettings {
    fn default() -> Self {
        Self {
            path: None,
            registry: None,
            builtin: Builtin::Default,
            registry_options: BTreeMap::new(),
            name: "default".to_owned(),
            poll_interval_ms: 10_000,
            device: Device::Auto,
            runtime: None,
            workers: None,
            batch_tokens: None,
            fused: true,
            reuse_repeats: true,
            gpus: NonZeroUsize::MIN,
            gpu_memory_mb: None,
            decoding: Constraint::Constrained,
            routes: BTreeMap::new(),
            cache_dir: CacheDir::default(),
        }
    }
}

impl ModelSettings {
    pub fn validate(&self, input_topics: &[String]) -> Result<(), String> {
        let workers = self.routes.values().map(|route| route.workers).chain([self.workers]);
        check([
            (workers.flatten().any(|workers| workers.get() > 1024), "workers must be at most 1024"),
            (self.gpus.get() > 1 && self.device == Device::Webgpu, "webgpu uses one GPU, so model.gpus must be 1"),
            (self.gpus.get() > 64, "model.gpus must be at most 64"),
            (
                self.batch_tokens.is_some_and(|tokens| tokens.get() > 1_000_000),
                "model.batch_tokens must be at most 1000000",
            ),
            (self.poll_interval_ms < 50, "model.poll_interval_ms must be at least 50"),
        ])?;
        routes::problem(&self.routes, self.registry.is_some(), input_topics).map_or(Ok(()), Err)
    }

    /// Each route, with the settings under which its model would be the default one.
    pub fn routes(&self) -> impl Iterator<Item = (&str, &Route, Self)> {
        self.routes.iter().map(|(key, route)| {
            let settings = Self {
                path: route.path.clone(),
                name: route.name.as_ref().unwrap_or(key).clone(),
                workers: route.workers.or(self.workers),
                decoding: route.decoding.unwrap_or(self.decoding),
                routes: BTreeMap::new(),
                ..self.clone()
            };
            (key.as_str(), route, settings)
        })
    }

    /// What to tell someone who asked for the open model and gets another.
    pub fn unmet_terms(&self, serving: &Manifest) -> Option<String> {
        (self.builtin == Builtin::Open && serving.terms != Some(Terms::Open)).then(|| {
            let advice = "to start from the open model, unset model.path and take a new model.name";
            format!("{} serves in place of model.builtin, and is not known to be open; {advice}", serving.version)
        })
    }

    pub fn on(&self, device: Device) -> Self {
        Self { device, ..self.clone() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Builtin {
    Default,
    Open,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, IntoStaticStr, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Device {
    Auto,
    Cpu,
    Cuda,
    Tensorrt,
    Webgpu,
}

impl Device {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
