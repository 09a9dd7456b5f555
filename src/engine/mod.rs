//! Reviews in, aspects out. Every command analyses through here, and nothing here knows Kafka.

mod batcher;
mod meters;
mod queue;
mod router;
mod task;
mod worker;

use std::num::NonZeroUsize;
use std::sync::{Arc, PoisonError, RwLock};
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::{Context, Result};

pub use meters::{Discards, Meters, Stage};
pub use queue::Lane;
pub use router::Router;

use crate::config::Settings;
use crate::model::golden::{self, Golden};
use crate::model::{Bundle, Device, Graphs, Kind, Model, Place, Runner, Runtime, bundle, fused, has_nvidia_gpu};
use crate::review::{Analysis, Review};
use crate::threads;
use queue::{Ending, Queue};
use task::Request;
use worker::Worker;

#[derive(Clone, Debug, thiserror::Error)]
pub enum EngineError {
    /// This review cannot be analysed; others can.
    #[error("{0}")]
    Review(String),
    #[error("the device has failed: {0}")]
    Device(String),
}

pub type Outcome = Result<(Review, Analysis), EngineError>;

pub struct Engine {
    model: Arc<Model>,
    device: Device,
    fused: Option<fused::Layers>,
    queue: Arc<Queue>,
    intake: Intake,
    workers: Vec<JoinHandle<()>>,
}

impl Engine {
    pub fn start(bundle: &Bundle, settings: &Settings) -> Result<Self> {
        Self::start_metered(bundle, settings, &Meters::new()?)
    }

    pub fn start_metered(bundle: &Bundle, settings: &Settings, meters: &Meters) -> Result<Self> {
        let runtime = Runtime::load(settings)?;
        let model = Arc::new(Model::load(bundle)?);
        let start_on = |device| Self::start_on(device, bundle, &model, &runtime, settings, meters);
        match settings.model.device {
            Device::Auto if has_nvidia_gpu() => start_on(Device::Cuda).or_else(|error| {
                tracing::warn!("there is a GPU, but the model runs on the CPU: {error:#}");
                start_on(Device::Cpu)
            }),
            Device::Auto | Device::Cpu => start_on(Device::Cpu),
            gpu => start_on(gpu).with_context(|| {
                let cause = if has_nvidia_gpu() {
                    "it needs onnxruntime-gpu, CUDA and cuDNN, and tensorrt needs TensorRT too"
                } else {
                    "this machine shows no NVIDIA GPU"
                };
                format!("cannot use the device {}: {cause}; model.device = \"cpu\" needs neither", gpu.name())
            }),
        }
    }

    fn start_on(
        device: Device,
        bundle: &Bundle,
        model: &Arc<Model>,
        runtime: &Runtime,
        settings: &Settings,
        meters: &Meters,
    ) -> Result<Self> {
        let (workers, batch_tokens) = match (device, model.manifest.kind) {
            // Each step of a decoder reads all its weights for one token a row, so it needs more rows.
            (Device::Cpu, Kind::Generator) => (threads::cores(), 1024),
            (Device::Cpu, _) => (threads::cores(), 256),
            // One worker tokenises and decodes while the other's batch runs.
            _ => (2 * settings.model.gpus.get(), 16384),
        };
        let workers = settings.model.workers.map_or(workers, NonZeroUsize::get);
        let batch_tokens = settings.model.batch_tokens.map_or(batch_tokens, NonZeroUsize::get);
        if device != Device::Cpu && workers < settings.model.gpus.get() {
            tracing::warn!(workers, "this model has fewer workers than model.gpus, so it leaves some GPUs unused");
        }
        let graphs = Graphs::read(bundle, device, settings.model.fused)?;
        let golden: Vec<Golden> = serde_json::from_slice(&bundle.read(bundle::GOLDEN)?)?;
        let sessions = model.manifest.kind.graphs(device).len();
        let mut runners = Vec::new();
        for place in Place::of_workers(workers, sessions, device, &model.manifest.version, settings) {
            let mut runner = Runner::new(model.clone(), runtime, &graphs, &place, settings.model.decoding)?;
            // CUDA needs none of this, and goes on with smaller batches if its memory runs out.
            if device == Device::Tensorrt {
                runner.warm_up(batch_tokens).context("the first batches failed; try a lower model.batch_tokens")?;
            }
            golden::verify(&mut runner, &golden)?;
            runners.push(runner);
        }
        let queue =
            Arc::new(Queue::new(runners.first().context("there is no worker")?.layout(), batch_tokens, workers));
        let intake = Intake { queue: Arc::new(RwLock::new(queue.clone())), lane: Lane::Main, meters: meters.clone() };
        let mut engine = Self { model: model.clone(), device, fused: graphs.fused, queue, intake, workers: Vec::new() };
        for runner in runners {
            let worker = Worker { model: model.clone(), runner, golden: golden.clone(), meters: meters.clone() };
            let queue = engine.queue.clone();
            engine.workers.push(threads::spawn("worker", move || worker.serve(&queue))?);
        }
        Ok(engine)
    }

    pub fn model_version(&self) -> &str {
        &self.model.manifest.version
    }

    pub fn device(&self) -> Device {
        self.device
    }

    /// `None` where ONNX Runtime's own operators run.
    pub fn fused(&self) -> Option<&fused::Layers> {
        self.fused.as_ref()
    }

    /// For people, as in "cpu, with fused avx2 kernels".
    pub fn describe_device(&self) -> String {
        let kernels = self.fused().map(|layers| format!(", with fused {} kernels", layers.isa.name()));
        self.device.name().to_owned() + &kernels.unwrap_or_default()
    }

    pub fn workers(&self) -> usize {
        self.workers.len()
    }

    pub fn batch_tokens(&self) -> usize {
        self.queue.batch_tokens()
    }

    /// The tokens that must be waiting for every worker to get full batches.
    pub fn appetite(&self) -> usize {
        self.queue.lookahead(self.batch_tokens()) + self.workers() * self.batch_tokens()
    }

    /// What free decoding has dropped so far.
    pub fn discards(&self) -> Discards {
        self.intake.meters.discards()
    }

    pub fn intake(&self, lane: Lane) -> Intake {
        Intake { lane, ..self.intake.clone() }
    }

    /// From now on, this engine's intakes feed the successor. The old model finishes the reviews
    /// that it was given, so none is lost and none meets two models.
    pub fn hand_over(&mut self, mut successor: Self) {
        *self.intake.queue.write().unwrap_or_else(PoisonError::into_inner) = successor.queue.clone();
        successor.intake = self.intake.clone();
        std::mem::replace(self, successor).end(Ending::WhenEmpty);
    }

    fn end(&mut self, ending: Ending) {
        self.queue.close(ending);
        self.workers.drain(..).for_each(|worker| drop(worker.join()));
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.end(Ending::AtOnce);
    }
}

/// Where any thread hands reviews in. It has no bound: each caller limits what it has in flight.
#[derive(Clone)]
pub struct Intake {
    queue: Arc<RwLock<Arc<Queue>>>,
    lane: Lane,
    meters: Meters,
}

impl Intake {
    /// `reply` runs on a worker, in no particular order.
    pub fn submit(&self, review: Review, reply: impl FnOnce(Outcome) + Send + 'static) {
        let queued = self.meters.queued.clone();
        queued.inc();
        let reply = Box::new(move |outcome| {
            queued.dec();
            reply(outcome);
        });
        // The lock is held while pushing, so nothing reaches a queue after its handover.
        let queue = self.queue.read().unwrap_or_else(PoisonError::into_inner);
        queue.push(self.lane, Request { review, submitted: Instant::now(), reply });
    }

    /// Queues a review, and gives the channel on which its outcome will arrive.
    pub fn enqueue(&self, review: Review) -> crossbeam_channel::Receiver<Outcome> {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        self.submit(review, move |outcome| drop(sender.send(outcome)));
        receiver
    }

    pub fn analyze_all(&self, reviews: impl IntoIterator<Item = Review>) -> Result<Vec<Analysis>> {
        let pending: Vec<_> = reviews.into_iter().map(|review| self.enqueue(review)).collect();
        pending.into_iter().map(|outcome| Ok(outcome.recv()??.1)).collect()
    }
}
