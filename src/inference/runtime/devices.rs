//! The table of devices, and each worker's place on one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use aspectd_core::checksum;
use aspectd_system::threads;
use ort::ep::{self, ArenaExtendStrategy, ExecutionProviderDispatch};
use ort::memory::{AllocationDevice, AllocatorType, MemoryInfo, MemoryType};

use crate::kind::Target;
use crate::settings::{Device, ModelSettings};

/// How a device is used.
pub struct Profile {
    pub device: Device,
    pub target: Target,
    /// Unless the settings say.
    pub workers: fn(&ModelSettings) -> usize,
    pub batch_tokens: usize,
    /// What must be installed, for the message when it does not start.
    pub needs: &'static str,
    /// Whether it compiles the graph to fp16, again for each shape outside those that it has met.
    pub compiles: bool,
    /// Whether all of a process's sessions share one queue of commands, which only one thread may fill.
    pub is_exclusive: bool,
    /// The preferred one first.
    providers: &'static [fn(&Place) -> Result<ExecutionProviderDispatch>],
}

const CPU: Profile = Profile {
    device: Device::Cpu,
    target: Target::Cpu,
    workers: |_| threads::cores(),
    batch_tokens: 256,
    needs: "onnxruntime",
    compiles: false,
    is_exclusive: false,
    providers: &[],
};

const CUDA: Profile = Profile {
    device: Device::Cuda,
    target: Target::Gpu,
    // One batch is copied in or out while the other runs.
    workers: |settings| 2 * settings.gpus.get(),
    batch_tokens: 16384,
    needs: "onnxruntime-gpu, CUDA and cuDNN",
    compiles: false,
    is_exclusive: false,
    providers: &[cuda],
};

const TENSORRT: Profile = Profile {
    device: Device::Tensorrt,
    needs: "onnxruntime-gpu, CUDA, cuDNN and TensorRT",
    compiles: true,
    providers: &[tensorrt, cuda],
    ..CUDA
};

const WEBGPU: Profile = Profile {
    device: Device::Webgpu,
    target: Target::Gpu,
    workers: |_| 1,
    // A small GPU must finish a batch before its driver takes it for hung.
    batch_tokens: 4096,
    needs: "onnxruntime-webgpu, and Metal or a Vulkan driver with fp16",
    compiles: false,
    is_exclusive: true,
    providers: &[|_| Ok(ep::WebGPU::default().build())],
};

impl Profile {
    /// For `auto`, the first one to try.
    pub fn of(device: Device) -> &'static Self {
        match device {
            Device::Auto if has_nvidia_gpu() => &CUDA,
            Device::Auto | Device::Cpu => &CPU,
            Device::Cuda => &CUDA,
            Device::Tensorrt => &TENSORRT,
            Device::Webgpu => &WEBGPU,
        }
    }

    pub fn is_nvidia(&self) -> bool {
        matches!(self.device, Device::Cuda | Device::Tensorrt)
    }
}

pub fn has_nvidia_gpu() -> bool {
    ["/dev/nvidiactl", "/dev/dxg"].iter().any(|device| Path::new(device).exists())
}

/// The name of this machine's GPU, if ONNX Runtime's wheel is built without code for it.
pub fn gpu_without_code() -> Option<&'static str> {
    let cards = fs::read_dir("/proc/driver/nvidia/gpus").ok()?.flatten();
    cards.filter_map(|card| fs::read_to_string(card.path().join("information")).ok()).find_map(|it| without_code(&it))
}

fn without_code(information: &str) -> Option<&'static str> {
    let model = information.lines().find(|line| line.starts_with("Model:"))?;
    ["V100", "B200"].into_iter().find(|name| model.contains(name))
}

/// One worker's place.
#[derive(Clone)]
pub struct Place {
    profile: &'static Profile,
    gpu: i32,
    /// Of each of the worker's sessions.
    memory_bytes: Option<usize>,
    /// Where what is compiled is kept.
    engines: PathBuf,
}

impl Place {
    pub fn cpu() -> Self {
        Self { profile: &CPU, gpu: 0, memory_bytes: None, engines: PathBuf::new() }
    }

    /// The workers take the GPUs in turn, and those on one GPU share its memory limit equally.
    pub fn of_workers(
        profile: &'static Profile,
        workers: usize,
        sessions: usize,
        version: &str,
        settings: &ModelSettings,
    ) -> Vec<Self> {
        let gpus = settings.gpus.get();
        // An engine holds the weights, and TensorRT's own name for it does not depend on them.
        let engines = settings.cache_dir.join(profile.device.name()).join(&checksum(version)[..12]);
        let place = |worker: usize| {
            let sharers = (worker % gpus..workers).step_by(gpus).count() * sessions;
            let memory_bytes = settings.gpu_memory_mb.map(|limit| limit.get().saturating_mul(1_000_000) / sharers);
            Self { profile, gpu: (worker % gpus) as i32, memory_bytes, engines: engines.clone() }
        };
        (0..workers).map(place).collect()
    }

    /// The same place, for a graph that must run as it is.
    pub(crate) fn uncompiled(&self) -> Self {
        Self { profile: if self.profile.compiles { &CUDA } else { self.profile }, ..self.clone() }
    }

    /// A provider that cannot start must fail, or it silently leaves the work to the CPU.
    pub(super) fn providers(&self) -> Result<Vec<ExecutionProviderDispatch>> {
        self.profile.providers.iter().map(|provider| Ok(provider(self)?.error_on_failure())).collect()
    }

    /// For what stays on the device between runs.
    pub(crate) fn own_memory(&self) -> ort::Result<MemoryInfo<'static>> {
        self.memory(AllocationDevice::CUDA, MemoryType::Default)
    }

    /// For what the CPU fills. Beside a GPU it is pinned, which spares the driver a copy.
    pub(crate) fn host_memory(&self) -> ort::Result<MemoryInfo<'static>> {
        self.memory(AllocationDevice::CUDA_PINNED, MemoryType::CPUOutput)
    }

    fn memory(&self, on_gpu: AllocationDevice, kind: MemoryType) -> ort::Result<MemoryInfo<'static>> {
        if self.profile.is_nvidia() {
            MemoryInfo::new(on_gpu, self.gpu, AllocatorType::Device, kind)
        } else {
            MemoryInfo::new(AllocationDevice::CPU, 0, AllocatorType::Device, MemoryType::Default)
        }
    }
}

fn cuda(place: &Place) -> Result<ExecutionProviderDispatch> {
    let mut cuda = ep::CUDA::default();
    if let Some(bytes) = place.memory_bytes {
        // By default the arena doubles as it grows, and would meet the limit half empty.
        cuda = cuda.with_memory_limit(bytes).with_arena_extend_strategy(ArenaExtendStrategy::SameAsRequested);
    }
    Ok(cuda.with_device_id(place.gpu).build())
}

fn tensorrt(place: &Place) -> Result<ExecutionProviderDispatch> {
    let folder = &place.engines;
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}; set cache_dir", folder.display()))?;
    let mut tensorrt = ep::TensorRT::default();
    if let Some(bytes) = place.memory_bytes {
        tensorrt = tensorrt.with_max_workspace_size(bytes);
    }
    let tensorrt = (tensorrt.with_device_id(place.gpu).with_fp16(true).with_layer_norm_fp32_fallback(true))
        .with_context_memory_sharing(true)
        .with_engine_cache(true)
        .with_engine_cache_path(folder.display())
        .with_timing_cache(true)
        .with_timing_cache_path(folder.display());
    Ok(tensorrt.build())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_that_the_wheel_lacks_is_named() {
        let named = |model| without_code(&format!("Model: \t\t {model}\nGPU UUID: \t GPU-B200\n"));
        assert_eq!(
            ["Tesla V100-SXM2-16GB", "NVIDIA GB200", "NVIDIA H100"].map(named),
            [Some("V100"), Some("B200"), None]
        );
    }

    #[test]
    fn workers_take_the_gpus_in_turn_and_share_the_memory_of_each() {
        let settings = toml::from_str("gpus = 2\ngpu_memory_mb = 600").unwrap();
        let places = Place::of_workers(&CUDA, 3, 2, "v", &settings);
        let shares: Vec<_> = places.iter().map(|place| (place.gpu, place.memory_bytes.unwrap() / 1_000_000)).collect();
        assert_eq!(shares, [(0, 150), (1, 300), (0, 150)]);
        let engines = |version| Place::of_workers(&TENSORRT, 1, 1, version, &settings).remove(0).engines;
        assert_ne!(engines("one"), engines("other"));
    }
}
