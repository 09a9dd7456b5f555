//! Owns the engines: keeps them up with the registry, and scores the default one on a schedule.

use std::collections::BTreeMap;
use std::iter::once;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use aspectd_inference::engine::{Lane, Router};
use aspectd_inference::runtime::{Runtime, has_nvidia_gpu};
use aspectd_inference::{DEFAULT_ROUTE, Device, ModelSettings};
use aspectd_registry::Cycles;
use aspectd_system::{Schedule, Shutdown, threads};
use aspectd_training::retrain::Plans;
use jiff::Timestamp;

use crate::follower::Follower;
use crate::metrics::ModelMetrics;

/// It has a thread of its own, because it yields to live reviews and must not hold a rollback up.
type Evaluation = JoinHandle<Result<BTreeMap<String, BTreeMap<String, f64>>>>;

pub struct Keeper {
    settings: ModelSettings,
    metrics: ModelMetrics,
    default: Follower,
    /// In the order of `model.routes`.
    routed: Vec<Follower>,
    cycles: Cycles,
}

impl Keeper {
    pub fn start(settings: ModelSettings, metrics: ModelMetrics) -> Result<Self> {
        map_large_blocks_apart();
        Runtime::load(&settings)?;
        let default = Follower::start(DEFAULT_ROUTE, settings.clone(), &metrics)?;
        let mut routed = Vec::new();
        for (route, _, settings) in settings.routes() {
            let follower = Follower::start(route, settings, &metrics).with_context(|| format!("route {route}"))?;
            if follower.registry.is_some() && follower.serving.is_none() {
                tracing::warn!(route, "this route's model has no live version, so the bundled model serves it");
            }
            routed.push(follower);
        }
        let mut keeper = Self { settings, metrics, default, routed, cycles: Cycles::default() };
        keeper.followers().for_each(announce);
        keeper.show_models();
        keeper.poll();
        Ok(keeper)
    }

    pub fn router(&self, lane: Lane) -> Router {
        let intakes = self.routed.iter().map(|follower| follower.engine.intake(lane));
        let routes = self.settings.routes.values().cloned();
        Router::new(self.default.engine.intake(lane), routes.zip(intakes).collect())
    }

    /// Never returns, since the engines must outlive the drain.
    pub fn run(mut self, evaluation: Option<(Plans, Schedule)>, shutdown: &Shutdown) {
        let interval = Duration::from_millis(self.settings.poll_interval_ms.into());
        // The first evaluation is at once, so that a new replica has the metric too.
        let (mut next_poll, mut next_evaluation) = (Instant::now() + interval, Some(Timestamp::MIN));
        let mut running: Option<Evaluation> = None;
        while !shutdown.is_requested() {
            if Instant::now() >= next_poll {
                let before = self.default.serving.clone();
                self.poll();
                next_poll = Instant::now() + interval;
                if self.default.serving != before {
                    next_evaluation = Some(Timestamp::MIN);
                }
            }
            if let Some((plans, schedule)) = &evaluation {
                if let Some(ended) = running.take_if(|running| running.is_finished()) {
                    // Only a swap makes another due meanwhile, and then these scores are of two models.
                    if next_evaluation.is_none() {
                        self.show_evaluation(ended);
                        next_evaluation = schedule.next_after(Timestamp::now());
                    }
                } else if running.is_none() && next_evaluation.is_some_and(|due| Timestamp::now() >= due) {
                    running = self.start_evaluation(plans).inspect_err(|error| tracing::warn!("{error}")).ok();
                    next_evaluation.take_if(|_| running.is_some());
                }
            }
            thread::sleep(interval.min(Duration::from_millis(500)));
        }
        loop {
            thread::park();
        }
    }

    fn followers(&self) -> impl Iterator<Item = &Follower> {
        once(&self.default).chain(&self.routed)
    }

    fn poll(&mut self) {
        let errors = self.metrics.registry_errors.clone();
        let report = |error: anyhow::Error| {
            tracing::warn!("{error:#}");
            errors.inc();
        };
        let mut has_swapped = false;
        for follower in once(&mut self.default).chain(&mut self.routed) {
            if follower.follow(&self.metrics).map_err(report) == Ok(true) {
                announce(follower);
                has_swapped = true;
            }
        }
        if has_swapped {
            self.show_models();
        }
        self.show_cycles().unwrap_or_else(report);
        self.metrics.refused.set(self.followers().any(Follower::has_refused).into());
    }

    fn show_cycles(&mut self) -> Result<()> {
        let Some(registry) = &self.default.registry else { return Ok(()) };
        let cycles = registry.cycles()?;
        if cycles != self.cycles {
            self.metrics.show_cycles(&cycles);
            self.cycles = cycles;
        }
        Ok(())
    }

    fn show_models(&self) {
        let (metrics, default) = (&self.metrics, &self.default.engine);
        metrics.info.reset();
        metrics.info.with_label_values(&[default.model_version(), default.device().name()]).set(1);
        metrics.routes.reset();
        for Follower { route, engine, .. } in self.followers() {
            metrics.routes.with_label_values(&[route, engine.model_version(), engine.device().name()]).set(1);
        }
        let is_on_cpu = self.followers().any(|follower| follower.engine.device() == Device::Cpu);
        let has_fallen_back = self.settings.device == Device::Auto && is_on_cpu && has_nvidia_gpu();
        metrics.cpu_fallback.set(has_fallen_back.into());
    }

    fn start_evaluation(&self, plans: &Plans) -> std::io::Result<Evaluation> {
        let engine = &self.default.engine;
        let (plan, model) = (plans.for_model(engine.manifest()).clone(), engine.alone(Lane::Evaluation));
        threads::spawn("evaluation", move || plan.score(&model))
    }

    fn show_evaluation(&self, ended: Evaluation) {
        let metrics = &self.metrics;
        let Ok(f1) = ended.join() else { return };
        let outcome = match f1 {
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

fn announce(Follower { route, engine, .. }: &Follower) {
    tracing::info!(
        version = engine.model_version(),
        device = engine.device().name(),
        path = engine.path(),
        route,
        "the model is warm"
    );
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
