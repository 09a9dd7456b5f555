//! Owns the engines: keeps them up with the registry, and scores the default one on a schedule.

use std::iter::once;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::Daemon;
use super::follower::Follower;
use crate::config::DEFAULT_ROUTE;
use crate::engine::{Lane, Router};
use crate::model::has_nvidia_gpu;
use crate::model::{Device, Runtime};
use crate::registry::Cycles;
use crate::retrain::Plan;

pub struct Keeper {
    daemon: Arc<Daemon>,
    default: Follower,
    /// In the order of `model.routes`.
    routed: Vec<Follower>,
    cycles: Cycles,
}

impl Keeper {
    pub fn start(daemon: Arc<Daemon>) -> Result<Self> {
        map_large_blocks_apart();
        Runtime::load(&daemon.settings)?;
        let default = Follower::start(DEFAULT_ROUTE, daemon.settings.clone(), &daemon.metrics)?;
        let mut routed = Vec::new();
        for (route, _, settings) in daemon.settings.routes() {
            let follower =
                Follower::start(route, settings, &daemon.metrics).with_context(|| format!("route {route}"))?;
            if follower.registry.is_some() && follower.serving.is_none() {
                tracing::warn!(route, "this route's model has no live version, so the bundled model serves it");
            }
            routed.push(follower);
        }
        let mut keeper = Self { daemon, default, routed, cycles: Cycles::default() };
        keeper.followers().for_each(announce);
        keeper.show_models();
        keeper.poll();
        Ok(keeper)
    }

    pub fn router(&self, lane: Lane) -> Router {
        let intakes = self.routed.iter().map(|follower| follower.engine.intake(lane));
        let routes = self.daemon.settings.model.routes.values().cloned();
        Router::new(self.default.engine.intake(lane), routes.zip(intakes).collect())
    }

    /// Never returns, since the engines must outlive the drain.
    pub fn run(mut self, evaluation: Option<Plan>) {
        let interval = Duration::from_millis(self.daemon.settings.model.poll_interval_ms.into());
        let schedule = self.daemon.settings.evaluate.schedule.clone();
        // The first evaluation is at once, so that a new replica has the metric too.
        let (mut next_poll, mut next_evaluation) = (Instant::now() + interval, Some(Timestamp::MIN));
        while !self.daemon.is_stopping() {
            if Instant::now() >= next_poll {
                let before = self.default.serving.clone();
                self.poll();
                next_poll = Instant::now() + interval;
                next_evaluation = if self.default.serving == before { next_evaluation } else { Some(Timestamp::MIN) };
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

    fn followers(&self) -> impl Iterator<Item = &Follower> {
        once(&self.default).chain(&self.routed)
    }

    fn poll(&mut self) {
        let daemon = self.daemon.clone();
        let report = |error: anyhow::Error| {
            tracing::warn!("{error:#}");
            daemon.metrics.models.registry_errors.inc();
        };
        let mut has_swapped = false;
        for follower in once(&mut self.default).chain(&mut self.routed) {
            if follower.follow(&daemon.metrics).map_err(report) == Ok(true) {
                announce(follower);
                has_swapped = true;
            }
        }
        if has_swapped {
            self.show_models();
        }
        self.show_cycles().unwrap_or_else(report);
        daemon.metrics.models.refused.set(self.followers().any(Follower::has_refused).into());
    }

    fn show_cycles(&mut self) -> Result<()> {
        let Some(registry) = &self.default.registry else { return Ok(()) };
        let cycles = registry.cycles()?;
        if cycles != self.cycles {
            self.daemon.metrics.models.show_cycles(&cycles);
            self.cycles = cycles;
        }
        Ok(())
    }

    fn show_models(&self) {
        let (metrics, default) = (&self.daemon.metrics.models, &self.default.engine);
        metrics.info.reset();
        metrics.info.with_label_values(&[default.model_version(), default.device().name()]).set(1);
        metrics.routes.reset();
        for Follower { route, engine, .. } in self.followers() {
            metrics.routes.with_label_values(&[route, engine.model_version(), engine.device().name()]).set(1);
        }
        let is_on_cpu = self.followers().any(|follower| follower.engine.device() == Device::Cpu);
        let has_fallen_back = self.daemon.settings.model.device == Device::Auto && is_on_cpu && has_nvidia_gpu();
        metrics.cpu_fallback.set(has_fallen_back.into());
    }

    fn evaluate(&self, plan: &Plan) {
        let metrics = &self.daemon.metrics.models;
        let outcome = match plan.score(&self.default.engine) {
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
    let kernels = engine.fused().map(|layers| layers.isa.name());
    tracing::info!(
        version = engine.model_version(),
        device = engine.device().name(),
        kernels,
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
