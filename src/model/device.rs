//! Where a session runs, and what ONNX Runtime is told about that place.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use ort::ep::{self, ArenaExtendStrategy, ExecutionProviderDispatch};
use ort::memory::{AllocationDevice, AllocatorType, MemoryInfo, MemoryType};
use serde::{Deserialize, Serialize};

use crate::config::Settings;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Device {
    #[default]
    Auto,
    Cpu,
    Cuda,
    Tensorrt,
}

impl Device {
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::Tensorrt => "tensorrt",
        }
    }
}

pub fn has_nvidia_gpu() -> bool {
    ["/dev/nvidiactl", "/dev/dxg"].iter().any(|device| Path::new(device).exists())
}

/// One worker's place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Cpu,
    Gpu {
        number: i32,
        /// Of each of the worker's sessions.
        memory_bytes: Option<usize>,
        /// Where TensorRT keeps its engines, if it is used.
        engines: Option<PathBuf>,
    },
}

impl Place {
    /// The workers take the GPUs in turn, and those on one GPU share its memory limit equally.
    pub fn of_workers(
        workers: usize,
        sessions: usize,
        device: Device,
        version: &str,
        settings: &Settings,
    ) -> Vec<Self> {
        let gpus = settings.model.gpus.get();
        let place = |worker: usize| {
            let sharers = (worker % gpus..workers).step_by(gpus).count() * sessions;
            let memory_bytes =
                settings.model.gpu_memory_mb.map(|limit| limit.get().saturating_mul(1_000_000) / sharers);
            // An engine holds the weights, and TensorRT's own name for it does not depend on them.
            let engines = settings.cache_dir().join("tensorrt").join(&crate::checksum(version)[..12]);
            let engines = (device == Device::Tensorrt).then_some(engines);
            Self::Gpu { number: (worker % gpus) as i32, memory_bytes, engines }
        };
        (0..workers).map(|worker| if device == Device::Cpu { Self::Cpu } else { place(worker) }).collect()
    }

    pub(super) fn without_tensorrt(&self) -> Self {
        match *self {
            Self::Cpu => Self::Cpu,
            Self::Gpu { number, memory_bytes, .. } => Self::Gpu { number, memory_bytes, engines: None },
        }
    }

    pub(super) fn providers(&self) -> Result<Vec<ExecutionProviderDispatch>> {
        let Self::Gpu { number, memory_bytes, engines } = self else { return Ok(Vec::new()) };
        let (mut cuda, mut tensorrt) = (ep::CUDA::default(), ep::TensorRT::default());
        if let Some(bytes) = *memory_bytes {
            // By default the arena doubles as it grows, and would meet the limit half empty.
            cuda = cuda.with_memory_limit(bytes).with_arena_extend_strategy(ArenaExtendStrategy::SameAsRequested);
            tensorrt = tensorrt.with_max_workspace_size(bytes);
        }
        let mut providers = vec![cuda.with_device_id(*number).build()];
        if let Some(folder) = engines {
            fs::create_dir_all(folder).with_context(|| format!("cannot make {}; set cache_dir", folder.display()))?;
            let tensorrt = (tensorrt.with_device_id(*number).with_fp16(true).with_layer_norm_fp32_fallback(true))
                .with_context_memory_sharing(true)
                .with_engine_cache(true)
                .with_engine_cache_path(folder.display())
                .with_timing_cache(true)
                .with_timing_cache_path(folder.display());
            providers.insert(0, tensorrt.build());
        }
        // Or a provider that cannot start silently leaves the work to the CPU.
        Ok(providers.into_iter().map(ExecutionProviderDispatch::error_on_failure).collect())
    }

    /// For what stays on the device between runs.
    pub(super) fn own_memory(&self) -> ort::Result<MemoryInfo<'static>> {
        self.memory(AllocationDevice::CUDA, MemoryType::Default)
    }

    /// For what the CPU fills. Beside a GPU it is pinned, which spares the driver a copy.
    pub(super) fn host_memory(&self) -> ort::Result<MemoryInfo<'static>> {
        self.memory(AllocationDevice::CUDA_PINNED, MemoryType::CPUOutput)
    }

    fn memory(&self, on_gpu: AllocationDevice, kind: MemoryType) -> ort::Result<MemoryInfo<'static>> {
        match *self {
            Self::Cpu => MemoryInfo::new(AllocationDevice::CPU, 0, AllocatorType::Device, MemoryType::Default),
            Self::Gpu { number, .. } => MemoryInfo::new(on_gpu, number, AllocatorType::Device, kind),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workers_take_the_gpus_in_turn_and_share_the_memory_of_each() {
        let settings = crate::config::from_toml("[model]\ngpus = 2\ngpu_memory_mb = 600").unwrap();
        let gpu =
            |number, megabytes: usize| Place::Gpu { number, memory_bytes: Some(megabytes * 1_000_000), engines: None };
        assert_eq!(Place::of_workers(3, 2, Device::Cuda, "v", &settings), [gpu(0, 150), gpu(1, 300), gpu(0, 150)]);
        let tensorrt = |version| Place::of_workers(1, 1, Device::Tensorrt, version, &settings);
        assert_ne!(tensorrt("one"), tensorrt("other"));
    }
}
