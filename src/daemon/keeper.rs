//! Owns the engine: follows the registry's live version, and scores it on a schedule.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::Daemon;
use crate::engine::Engine;
use crate::model::runtime::has_nvidia_gpu;
use crate::model::{Bundle, Device, Runtime};
use crate::registry::{Catalogue, Cycles, Registry, StoreError};
use crate::retrain::Plan;

/// A refusal may have been the device's passing fault, or the bundle may have been mended.
const RETRY_REFUSED: Duration = Duration::from_secs(300);

pub struct Keeper {
    daemon: Arc<Daemon>,
    pub engine: Engine,
    registry: Option<Registry>,
    /// The registry's version that serves; `None` is the bundled model.
    serving: Option<String>,
    refused: Option<(Option<String>, Instant)>,
    changes_seen: u64,
    cycles: Cycles,
}

impl Keeper {
    /// A replica that starts while the live version is damaged serves what its peers still serve.
    pub fn start(daemon: Arc<Daemon>) -> Result<Self> {
        map_large_blocks_apart();
        Runtime::load(&daemon.settings)?;
        let registry = Registry::followed(&daemon.settings.model)?;
        let mut catalogue = registry.as_ref().map(Registry::catalogue).transpose()?.unwrap_or_default();
        let mut refused = None;
        let engine = loop {
            let loaded = match &registry {
                Some(registry) => load(&daemon, registry, &catalogue),
                None => Bundle::open(daemon.settings.model.path.as_deref()).and_then(|bundle| warm(&daemon, &bundle)),
            };
            match loaded {
                Err(error) if catalogue.live().is_some() && !error.is::<StoreError>() => {
                    note_refusal(&daemon, &error, refused.is_none());
                    let version = catalogue.promoted.pop();
                    refused.get_or_insert((version, Instant::now()));
                }
                loaded => break loaded?,
            }
        };
        let serving = catalogue.promoted.pop();
        let mut keeper =
            Self { daemon, engine, registry, serving, refused, changes_seen: 0, cycles: Cycles::default() };
        keeper.announce();
        keeper.poll();
        Ok(keeper)
    }

    /// Never returns, since the engine must outlive the drain.
    pub fn run(mut self, evaluation: Option<Plan>) {
        let interval = Duration::from_millis(self.daemon.settings.model.poll_interval_ms.into());
        let schedule = self.daemon.settings.evaluate.schedule.clone();
        // The first evaluation is at once, so that a new replica has the metric too.
        let (mut next_poll, mut next_evaluation) = (Instant::now() + interval, Some(Timestamp::MIN));
        while !self.daemon.is_stopping() {
            if Instant::now() >= next_poll {
                let before = self.serving.clone();
                self.poll();
                next_poll = Instant::now() + interval;
                next_evaluation = if self.serving == before { next_evaluation } else { Some(Timestamp::MIN) };
            }
            if let (Some(plan), Some(schedule)) = (&evaluation, &schedule)
                && next_evaluation.is_some_and(|due| Timestamp::now() >= due)
            {
                self.evaluate(plan);
                next_evaluation = schedule.next_after(Timestamp::now());
            }
            thread::sleep(interval.min(Duration::from_millis(500)));
        }
        loop {
            thread::park();
        }
    }

    fn poll(&mut self) {
        let Some(registry) = self.registry.clone() else { return };
        for result in [self.follow(&registry), self.show_cycles(&registry)] {
            if let Err(error) = result {
                tracing::warn!("{error:#}");
                self.daemon.metrics.models.registry_errors.inc();
            }
        }
        self.daemon.metrics.models.refused.set(self.refused.is_some().into());
    }

    fn follow(&mut self, registry: &Registry) -> Result<()> {
        let (changes, catalogue) = registry.latest()?;
        // A volume that has lost its mount reads as an empty registry.
        ensure!(
            changes >= self.changes_seen,
            "the registry's log has lost entries, so the model stays; restore them, or restart to accept it"
        );
        self.changes_seen = changes;
        let live = catalogue.live().map(str::to_owned);
        self.refused.take_if(|(version, _)| *version != live);
        if live == self.serving || self.refused.as_ref().is_some_and(|(_, at)| at.elapsed() < RETRY_REFUSED) {
            return Ok(());
        }
        match load(&self.daemon, registry, &catalogue) {
            Ok(engine) => {
                self.engine.hand_over(engine);
                (self.serving, self.refused) = (live, None);
                self.announce();
                self.daemon.metrics.models.swaps.with_label_values(&["swapped"]).inc();
            }
            Err(error) if error.is::<StoreError>() => return Err(error),
            Err(error) => {
                note_refusal(&self.daemon, &error, self.refused.is_none());
                self.refused = Some((live, Instant::now()));
            }
        }
        return_free_memory();
        Ok(())
    }

    fn show_cycles(&mut self, registry: &Registry) -> Result<()> {
        let cycles = registry.cycles()?;
        if cycles != self.cycles {
            self.daemon.metrics.models.show_cycles(&cycles);
            self.cycles = cycles;
        }
        Ok(())
    }

    fn announce(&self) {
        let (version, device, metrics) =
            (self.engine.model_version(), self.engine.device(), &self.daemon.metrics.models);
        tracing::info!(version, device = device.name(), "the model is warm");
        metrics.info.reset();
        metrics.info.with_label_values(&[version, device.name()]).set(1);
        let has_fallen_back =
            self.daemon.settings.model.device == Device::Auto && device == Device::Cpu && has_nvidia_gpu();
        metrics.cpu_fallback.set(has_fallen_back.into());
    }

    fn evaluate(&self, plan: &Plan) {
        let metrics = &self.daemon.metrics.models;
        let outcome = match plan.score(&self.engine) {
            Ok(f1) => {
                metrics.show_evaluation(&f1);
                "succeeded"
            }
            Err(error) => {
                tracing::warn!("the scheduled evaluation failed: {error:#}");
                "failed"
            }
        };
        metrics.evaluations.with_label_values(&[outcome]).inc();
    }
}

fn load(daemon: &Daemon, registry: &Registry, catalogue: &Catalogue) -> Result<Engine> {
    warm(daemon, &registry.bundle(catalogue, catalogue.live())?)
}

fn warm(daemon: &Daemon, bundle: &Bundle) -> Result<Engine> {
    Engine::start_metered(bundle, &daemon.settings, &daemon.metrics.engine)
}

fn note_refusal(daemon: &Daemon, error: &anyhow::Error, is_new: bool) {
    tracing::error!("a promoted model is refused, and the one before it serves: {error:#}");
    daemon.metrics.models.swaps.with_label_values(&["refused"]).inc_by(is_new.into());
}

/// Left alone, glibc raises this limit to the largest block that it has freed, and each swap
/// then leaves holes the size of a model in another thread's arena.
fn map_large_blocks_apart() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `mallopt` has no preconditions.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 512 << 10)
    };
}

/// glibc would keep the old model's memory in the arenas of threads that have ended.
fn return_free_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `malloc_trim` has no preconditions.
    unsafe {
        libc::malloc_trim(0)
    };
}
