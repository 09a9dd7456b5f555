//! Starts a model's workers on a device, and hands their work over to a successor.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::thread::JoinHandle;

use anyhow::{Context, Result};
use aspectd_system::threads;
use parking_lot::{Mutex, RwLock};

use super::backlog::Lane;
use super::exclusive::Exclusive;
use super::intake::Intake;
use super::meters::Meters;
use super::queue::{Ending, Queue};
use super::worker::Workers;
use crate::bundle::{self, Bundle};
use crate::golden::{self, Golden};
use crate::kind::Target;
use crate::kinds;
use crate::manifest::Manifest;
use crate::model::{Discards, Model};
use crate::runtime::{Graphs, Place, Profile, Runtime, fused, gpu_without_code, has_nvidia_gpu};
use crate::settings::{Device, ModelSettings};

/// Beside a GPU, so many threads at most tokenise and decode.
const MOST_HELPERS: usize = 32;

pub struct Engine {
    model: Arc<Model>,
    device: Device,
    fused: Result<fused::Layers, &'static str>,
    queue: Arc<Queue>,
    intake: Intake,
    workers: usize,
    threads: Vec<JoinHandle<()>>,
}

impl Engine {
    pub fn start(bundle: &Bundle, settings: &ModelSettings) -> Result<Self> {
        Self::start_metered(bundle, settings, &Meters::unexported()?)
    }

    pub fn start_metered(bundle: &Bundle, settings: &ModelSettings, meters: &Meters) -> Result<Self> {
        let runtime = Runtime::load(settings)?;
        let model = Arc::new(kinds::load(bundle, settings.decoding)?);
        let start_on = |profile| Self::start_on(profile, bundle, &model, &runtime, settings, meters);
        let profile = Profile::of(settings.device);
        let started = start_on(profile).map_err(|error| {
            match gpu_without_code().filter(|_| profile.is_nvidia() && settings.runtime.is_none()) {
                Some(name) => error.context(format!(
                    "the onnxruntime-gpu wheel has no code for the {name}; set model.runtime to a build that has"
                )),
                None => error,
            }
        });
        match started {
            Err(error) if profile.target == Target::Gpu && settings.device == Device::Auto => {
                tracing::warn!("there is a GPU, but the model runs on the CPU: {error:#}");
                start_on(Profile::of(Device::Cpu))
            }
            Err(error) if profile.target == Target::Gpu => {
                let cause = if has_nvidia_gpu() || !profile.is_nvidia() {
                    &format!("it needs {}", profile.needs)
                } else {
                    "this machine shows no NVIDIA GPU"
                };
                let name = profile.device.name();
                Err(error
                    .context(format!("cannot use the device {name}: {cause}; model.device = \"cpu\" needs neither")))
            }
            started => started,
        }
    }

    fn start_on(
        profile: &'static Profile,
        bundle: &Bundle,
        model: &Arc<Model>,
        runtime: &Runtime,
        settings: &ModelSettings,
        meters: &Meters,
    ) -> Result<Self> {
        let workers = settings.workers.map_or((profile.workers)(settings), NonZeroUsize::get);
        let batch_tokens =
            settings.batch_tokens.map_or(model.network.batch_tokens(profile.batch_tokens), NonZeroUsize::get);
        if profile.target == Target::Gpu && workers < settings.gpus.get() {
            tracing::warn!(workers, "this model has fewer workers than model.gpus, so it leaves some GPUs unused");
        }
        let graphs = Graphs::read(bundle, profile, settings)?;
        let golden: Vec<Golden> = serde_json::from_slice(&bundle.read(bundle::GOLDEN)?)?;
        let mut sessions = Vec::new();
        for place in Place::of_workers(profile, workers, graphs.files.len(), &model.manifest.version, settings) {
            let open = || model.network.open(runtime, &graphs, &place);
            let mut session = if profile.is_exclusive { Exclusive::open(open) } else { open() }?;
            // Compiling must not happen while reviews wait.
            if profile.compiles {
                session.warm_up(batch_tokens).context("the first batches failed; try a lower model.batch_tokens")?;
            }
            golden::verify(model, &mut *session, &golden)?;
            sessions.push(session);
        }
        let queue =
            Arc::new(Queue::new(sessions.first().context("there is no worker")?.layout(), batch_tokens, workers));
        let intake = Intake { queue: Arc::new(RwLock::new(queue.clone())), lane: Lane::Main, meters: meters.clone() };
        let (device, fused) = (profile.device, graphs.fused);
        let shared = Arc::new(Workers {
            model: model.clone(),
            sessions: sessions.into_iter().map(Mutex::new).collect(),
            threads: workers + if profile.target == Target::Gpu { threads::cores().min(MOST_HELPERS) } else { 0 },
            queue: queue.clone(),
            repeats: settings.reuse_repeats.then(Arc::default),
            golden,
            meters: meters.clone(),
        });
        let mut engine = Self { model: model.clone(), device, fused, queue, intake, workers, threads: Vec::new() };
        for thread in 0..shared.threads {
            let shared = shared.clone();
            engine.threads.push(threads::spawn("worker", move || shared.serve(thread))?);
        }
        Ok(engine)
    }

    pub fn manifest(&self) -> &Manifest {
        &self.model.manifest
    }

    pub fn model_version(&self) -> &str {
        &self.model.manifest.version
    }

    pub fn device(&self) -> Device {
        self.device
    }

    /// `None` where ONNX Runtime's own operators run.
    pub fn fused(&self) -> Option<&fused::Layers> {
        self.fused.as_ref().ok()
    }

    /// What runs the layers, for people.
    pub fn path(&self) -> String {
        match &self.fused {
            Ok(layers) => format!("fused {} kernels", layers.isa.name()),
            Err(cause) => format!("ONNX Runtime's own operators ({cause})"),
        }
    }

    /// As in "cpu, with fused avx2 kernels".
    pub fn describe_device(&self) -> String {
        format!("{}, with {}", self.device.name(), self.path())
    }

    pub fn workers(&self) -> usize {
        self.workers
    }

    pub fn batch_tokens(&self) -> usize {
        self.queue.batch_tokens()
    }

    /// The tokens that must be waiting for every worker to get full batches.
    pub fn appetite(&self) -> usize {
        self.queue.lookahead() + self.workers() * self.batch_tokens()
    }

    /// What free decoding has dropped so far.
    pub fn discards(&self) -> Discards {
        self.intake.meters.discards()
    }

    pub fn log_discards(&self) {
        let discards @ Discards { malformed, absent } = self.discards();
        if discards != Discards::default() {
            tracing::info!(model = self.model_version(), malformed, absent, "free decoding wrote what is no aspect");
        }
    }

    pub fn intake(&self, lane: Lane) -> Intake {
        Intake { lane, ..self.intake.clone() }
    }

    /// From now on, this engine's intakes feed the successor. The old model finishes the reviews
    /// that it was given, so none is lost and none meets two models.
    pub fn hand_over(&mut self, mut successor: Self) {
        *self.intake.queue.write() = successor.queue.clone();
        successor.intake = self.intake.clone();
        std::mem::replace(self, successor).end(Ending::WhenEmpty);
    }

    fn end(&mut self, ending: Ending) {
        self.queue.close(ending);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.end(Ending::AtOnce);
    }
}
