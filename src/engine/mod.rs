//! Reviews in, aspects out. Every command analyses through here, and nothing here knows Kafka.

mod batcher;
mod task;
mod worker;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};

use crate::config::Settings;
use crate::model::golden::{self, Golden};
use crate::model::runtime::has_nvidia_gpu;
use crate::model::{Bundle, Device, Model, Runner, Runtime, bundle};
use crate::review::{Analysis, Review};
use crate::threads;
use task::Request;
use worker::{Queue, Worker};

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
    queue: Arc<Queue>,
    workers: Vec<JoinHandle<()>>,
}

impl Engine {
    /// Starts on the model that the settings name.
    pub fn start(settings: &Settings) -> Result<Self> {
        Self::start_with(&Bundle::open(settings.model.path.as_deref())?, settings)
    }

    pub fn start_with(bundle: &Bundle, settings: &Settings) -> Result<Self> {
        let runtime = Runtime::load(settings)?;
        let model = Arc::new(Model::load(bundle)?);
        let start_on = |device| Self::start_on(device, bundle, &model, &runtime, settings);
        match settings.model.device {
            Device::Auto if has_nvidia_gpu() => start_on(Device::Cuda).or_else(|error| {
                tracing::warn!("there is a GPU, but the model runs on the CPU: {error:#}");
                start_on(Device::Cpu)
            }),
            Device::Auto | Device::Cpu => start_on(Device::Cpu),
            gpu => start_on(gpu).with_context(|| {
                let cause = if has_nvidia_gpu() {
                    "it needs onnxruntime-gpu, CUDA and cuDNN"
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
    ) -> Result<Self> {
        // On a GPU, one worker tokenises and decodes while the other's batch runs.
        let (graph, workers, length_step, batch_tokens) = match device {
            Device::Cpu => (bundle::CPU_GRAPH, thread::available_parallelism().map_or(1, NonZeroUsize::get), 1, 256),
            _ => (bundle::GPU_GRAPH, 2, 16, 16384),
        };
        let graph = bundle.read(graph)?;
        let golden: Vec<Golden> = serde_json::from_slice(&bundle.read(bundle::GOLDEN)?)?;
        let queue =
            Arc::new(Queue::new(length_step, settings.model.batch_tokens.map_or(batch_tokens, NonZeroUsize::get)));
        let mut engine = Self { model: model.clone(), device, queue, workers: Vec::new() };
        for _ in 0..settings.model.workers.map_or(workers, NonZeroUsize::get) {
            let mut runner = Runner::new(model.clone(), runtime, &graph, device)?;
            golden::verify(&mut runner, &golden)?;
            let (worker, queue) =
                (Worker { model: model.clone(), runner, golden: golden.clone() }, engine.queue.clone());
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

    pub fn intake(&self) -> Intake {
        Intake(self.queue.clone())
    }

    pub fn analyze_all(&self, reviews: impl IntoIterator<Item = Review>) -> Result<Vec<Analysis>> {
        let intake = self.intake();
        let pending: Vec<_> = reviews.into_iter().map(|review| intake.enqueue(review)).collect();
        pending.into_iter().map(|outcome| Ok(outcome.recv()??.1)).collect()
    }
}

/// Where any thread hands reviews in. It has no bound: each caller limits what it has in flight.
#[derive(Clone)]
pub struct Intake(Arc<Queue>);

impl Intake {
    /// `reply` runs on a worker, in no particular order.
    pub fn submit(&self, review: Review, reply: impl FnOnce(Outcome) + Send + 'static) {
        self.0.push(Request { review, reply: Box::new(reply) });
    }

    /// Queues a review, and gives the channel on which its outcome will arrive.
    pub fn enqueue(&self, review: Review) -> crossbeam_channel::Receiver<Outcome> {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        self.submit(review, move |outcome| drop(sender.send(outcome)));
        receiver
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.queue.close();
        self.workers.drain(..).for_each(|worker| drop(worker.join()));
    }
}
