//! Finds or installs ONNX Runtime, and opens sessions on a device.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use aspectd_system::python;
use ort::environment::Environment;
use ort::session::Session;
use ort::session::builder::SessionBuilder;
use parking_lot::Mutex;

use super::devices::{Place, has_nvidia_gpu};
use super::fused;
use crate::settings::{Device, ModelSettings};

const VERSION: &str = "1.32.0";

/// Microsoft's wheels, each with its version.
type Wheel = (&'static str, &'static str);
const CPU: Wheel = ("onnxruntime", VERSION);
const CUDA: Wheel = ("onnxruntime-gpu", VERSION);
const WEBGPU: Wheel = ("onnxruntime-webgpu", "1.27.0");

#[derive(Clone)]
pub struct Runtime {
    environment: Environment,
    pub library: PathBuf,
}

impl Runtime {
    /// A process loads the library once; later calls get the same one.
    pub fn load(settings: &ModelSettings) -> Result<Self> {
        static LOADED: Mutex<Option<Runtime>> = Mutex::new(None);
        let mut loaded = LOADED.lock();
        if let Some(runtime) = &*loaded {
            return Ok(runtime.clone());
        }
        let named = settings
            .runtime
            .clone()
            .or_else(|| std::env::var_os("ORT_DYLIB_PATH").filter(|path| !path.is_empty()).map(PathBuf::from));
        let runtime = match named {
            Some(library) => Self::open(&std::path::absolute(library)?)
                .context("model.runtime or ORT_DYLIB_PATH names a library that cannot be used")?,
            // An installed library seldom has WebGPU.
            None => match installed()
                .filter(|_| settings.device != Device::Webgpu)
                .find_map(|library| Self::open(&library).ok())
            {
                Some(runtime) => runtime,
                None => Self::open(&install(settings).context(
                    "ONNX Runtime is missing; without pip, set model.runtime to a libonnxruntime of 1.26 or later",
                )?)?,
            },
        };
        Ok(loaded.insert(runtime).clone())
    }

    fn open(library: &Path) -> Result<Self> {
        let environment = ort::init_from(library)?.with_telemetry(false).build()?;
        environment.set_log_level(ort::logging::LogLevel::Error);
        Ok(Self { environment, library: library.to_owned() })
    }

    /// Each session has one thread: a worker a core is faster than a pool, and does not spin.
    pub(crate) fn session(&self, graph: &[u8], fused: Option<&fused::Layers>, place: &Place) -> Result<Session> {
        let plain = |error: ort::Error<SessionBuilder>| anyhow!("{error}");
        let builder = Session::builder(&self.environment)?.with_intra_threads(1).map_err(plain)?;
        // Shapes change with every batch, so a plan of memory would never be used twice.
        let builder = builder.with_memory_pattern(false).map_err(plain)?;
        // On a CPU, the fused kernel is slower than the two that it replaces.
        let mut builder = builder.with_disabled_optimizers("SkipLayerNormFusion").map_err(plain)?;
        if let Some(layers) = fused {
            builder = builder.with_operators(layers.domain()?).map_err(plain)?;
        }
        Ok(builder.with_execution_providers(place.providers()?).map_err(plain)?.commit_from_memory(graph)?)
    }
}

/// The library of a release archive, then the system's.
fn installed() -> impl Iterator<Item = PathBuf> {
    let name = format!("libonnxruntime{}", std::env::consts::DLL_SUFFIX);
    let beside =
        std::env::current_exe().ok().and_then(|binary| Some(binary.parent()?.parent()?.join("lib").join(&name)));
    beside.filter(|library| library.exists()).into_iter().chain([name.into()])
}

/// Takes the library from Microsoft's own wheel, which pip fetches through the user's index.
fn install(settings: &ModelSettings) -> Result<PathBuf> {
    if settings.device == Device::Webgpu {
        return install_package(WEBGPU, settings);
    }
    if settings.device == Device::Cpu || !has_nvidia_gpu() {
        return install_package(CPU, settings);
    }
    install_package(CUDA, settings).or_else(|error| {
        ensure!(settings.device == Device::Auto, error);
        tracing::warn!("going on without the GPU: {error:#}");
        install_package(CPU, settings)
    })
}

fn install_package((package, version): Wheel, settings: &ModelSettings) -> Result<PathBuf> {
    let folder = settings.cache_dir.join(format!("{package}-{version}"));
    python::install_once(&folder, || {
        tracing::info!(folder = %folder.display(), "installing {package} {version} with pip; this happens once");
        let pip = [
            "-m",
            "pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
            "--no-deps",
            "--no-compile",
            "--upgrade",
            // Only the C library is used, so the wheel need not suit the Python that fetches it.
            "--python-version=3.12",
            "--ignore-requires-python",
            "--only-binary=:all:",
            "--target",
        ];
        let mut command = Command::new("python3");
        command.args(pip).arg(&folder).arg(format!("{package}=={version}")).env("PIP_ROOT_USER_ACTION", "ignore");
        python::run(&mut command, "install ONNX Runtime with pip")
    })?;
    let name = if cfg!(target_os = "macos") {
        format!("libonnxruntime.{version}.dylib")
    } else {
        format!("libonnxruntime.so.{version}")
    };
    Ok(std::path::absolute(folder)?.join("onnxruntime/capi").join(name))
}
