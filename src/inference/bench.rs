//! Measures an engine's throughput and latency, with nothing before or after it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use aspectd_core::review::{Lease, Review};
use aspectd_system::threads;
use serde::Serialize;

use crate::bundle::Bundle;
use crate::engine::{Engine, Intake, Lane, Meters};
use crate::settings::{Device, ModelSettings};

/// Twice what is usual, so that the workers never run short.
const BYTES_PER_TOKEN: usize = 10;
const FIRST_BYTES: usize = 4096;
const LOADS: [f64; 2] = [0.1, 0.7];
/// More workers or larger batches must gain this much to be worth their memory and latency.
const WORTHWHILE: f64 = 1.03;

#[derive(Serialize)]
pub struct Benchmark {
    schema: &'static str,
    pub model: String,
    pub device: String,
    /// The first one has the settings in force.
    pub trials: Vec<Trial>,
    pub suggested: Trial,
    pub latencies: Vec<Latency>,
    /// With the settings in force. Only Linux tells.
    pub peak_megabytes: Option<u64>,
    /// What the suggested workers would reach if only the int8 products took time.
    pub limit_tokens_per_second: Option<f64>,
}

#[derive(Clone, Copy, Serialize)]
pub struct Trial {
    pub workers: usize,
    pub batch_tokens: usize,
    pub reviews_per_second: f64,
    pub tokens_per_second: f64,
    pub padding_share: f64,
}

#[derive(Serialize)]
pub struct Latency {
    /// The share of the suggested settings' throughput at which reviews arrived.
    pub load: f64,
    pub reviews: usize,
    pub p50_ms: f64,
    pub p99_ms: f64,
}

pub struct Bench<'a> {
    pub bundle: &'a Bundle,
    pub settings: &'a ModelSettings,
    /// The daemon's limits on what is in flight.
    pub most_reviews: usize,
    pub most_bytes: usize,
    /// Not empty.
    pub reviews: &'a [Review],
    /// Of each measurement.
    pub duration: Duration,
}

impl Bench<'_> {
    pub fn run(&self) -> Result<Benchmark> {
        let (engine, first) = self.trial(self.settings)?;
        let (device, peak_megabytes) = (engine.describe_device(), peak_megabytes());
        let most_workers = if engine.device() == Device::Cpu { threads::cores() } else { 2 * first.workers };
        drop(engine);

        let mut trials = vec![first];
        let sizes = [first.batch_tokens.div_ceil(2), first.batch_tokens.saturating_mul(2)];
        let counts = [most_workers.div_ceil(2), most_workers].map(|workers| (workers, first.batch_tokens));
        for shape in sizes.map(|tokens| (first.workers, tokens)).into_iter().chain(counts) {
            if trials.iter().all(|trial| (trial.workers, trial.batch_tokens) != shape) {
                match self.trial(&self.with(shape)) {
                    Ok((_, trial)) => trials.push(trial),
                    Err(error) => {
                        tracing::warn!(workers = shape.0, batch_tokens = shape.1, "a trial failed: {error:#}")
                    }
                }
            }
        }
        let suggested = suggestion(&trials).unwrap_or(first);
        let engine =
            Engine::start(self.bundle, &without_reuse(&self.with((suggested.workers, suggested.batch_tokens))))?;
        let latency = |&load: &f64| self.latency(&engine.intake(Lane::Main), load, suggested.reviews_per_second);
        let cores = suggested.workers.min(most_workers) as f64;
        Ok(Benchmark {
            schema: "aspectd.benchmark/1",
            model: engine.model_version().to_owned(),
            device,
            trials,
            suggested,
            latencies: LOADS.iter().map(latency).collect::<Result<_>>()?,
            peak_megabytes,
            limit_tokens_per_second: engine.fused().map(|layers| layers.limit() * cores),
        })
    }

    fn with(&self, (workers, batch_tokens): (usize, usize)) -> ModelSettings {
        ModelSettings {
            workers: workers.try_into().ok(),
            batch_tokens: batch_tokens.try_into().ok(),
            ..self.settings.clone()
        }
    }

    fn drawn(&self) -> impl Iterator<Item = Review> {
        let mut random = fastrand::Rng::with_seed(1);
        std::iter::from_fn(move || random.choice(self.reviews).cloned())
    }

    /// Keeps enough reviews in flight to fill every batch, as far as the daemon's limits would.
    fn trial(&self, settings: &ModelSettings) -> Result<(Engine, Trial)> {
        let meters = Meters::unexported()?;
        let engine = Engine::start_metered(self.bundle, &without_reuse(settings), &meters)?;
        let (intake, (done, outcomes)) = (engine.intake(Lane::Main), crossbeam_channel::unbounded());
        let most_bytes = (BYTES_PER_TOKEN * engine.appetite()).min(self.most_bytes);
        let (started, mut reviews, mut sent, mut finished) = (Instant::now(), 0, 0, 0);
        let mut in_flight = 0;
        for review in self.drawn().take_while(|_| started.elapsed() < self.duration) {
            let (done, size) = (done.clone(), review.text.len() + 1);
            intake.submit(review, Lease::default(), move |outcome| drop(done.send(outcome.map(|_| size))));
            (reviews, in_flight, sent) = (reviews + 1, in_flight + 1, sent + size);
            // No more waits than has been done, so that a slow model's trial still ends in time.
            while sent - finished > most_bytes.min(FIRST_BYTES + finished) || in_flight >= self.most_reviews {
                (in_flight, finished) = (in_flight - 1, finished + outcomes.recv()??);
            }
        }
        drop(done);
        outcomes.iter().try_for_each(|outcome| outcome.map(drop))?;
        let (seconds, [text, padding]) = (started.elapsed().as_secs_f64(), meters.tokens().map(|count| count as f64));
        let trial = Trial {
            workers: engine.workers(),
            // A lack of memory may have lowered this.
            batch_tokens: engine.batch_tokens(),
            reviews_per_second: f64::from(reviews) / seconds,
            tokens_per_second: text / seconds,
            padding_share: padding / (text + padding).max(1.0),
        };
        Ok((engine, trial))
    }

    /// Reviews arrive at random, and each is timed from when it was due, so a stall hides nothing.
    fn latency(&self, intake: &Intake, load: f64, capacity: f64) -> Result<Latency> {
        let (done, outcomes) = crossbeam_channel::unbounded();
        let (started, mut random, mut offset) = (Instant::now(), fastrand::Rng::with_seed(2), 0.0);
        for review in self.drawn() {
            let (done, due) = (done.clone(), started + Duration::from_secs_f64(offset));
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            intake.submit(review, Lease::default(), move |outcome| drop(done.send(outcome.map(|_| due.elapsed()))));
            offset -= (1.0 - random.f64()).ln() / (load * capacity);
            if !(0.0..self.duration.as_secs_f64()).contains(&offset) {
                break;
            }
        }
        drop(done);
        let times = outcomes.iter().collect::<Result<Vec<_>, _>>()?;
        Latency::of(load, times).context("no review came out")
    }
}

impl Latency {
    fn of(load: f64, mut times: Vec<Duration>) -> Option<Self> {
        times.sort();
        let at = |per_cent: usize| times.get(times.len() * per_cent / 100).map(|time| time.as_secs_f64() * 1e3);
        Some(Self { load, reviews: times.len(), p50_ms: at(50)?, p99_ms: at(99)? })
    }
}

/// The same reviews are drawn again and again.
fn without_reuse(settings: &ModelSettings) -> ModelSettings {
    ModelSettings { reuse_repeats: false, ..settings.clone() }
}

/// The smallest settings that come close to the fastest.
fn suggestion(trials: &[Trial]) -> Option<Trial> {
    let best = trials.iter().map(|trial| trial.reviews_per_second).fold(0.0, f64::max);
    let close = trials.iter().filter(|trial| trial.reviews_per_second * WORTHWHILE >= best);
    close.min_by_key(|trial| (trial.workers, trial.batch_tokens)).copied()
}

fn peak_megabytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: u64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024 / 1_000_000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_those_of_the_sorted_times() {
        let latency = Latency::of(0.1, (0..200).rev().map(Duration::from_secs).collect()).unwrap();
        assert_eq!((latency.reviews, latency.p50_ms, latency.p99_ms), (200, 100_000.0, 198_000.0));
        assert!(Latency::of(0.1, Vec::new()).is_none());
    }

    #[test]
    fn larger_settings_are_suggested_only_for_a_real_gain() {
        let trial = |(workers, batch_tokens, reviews_per_second)| Trial {
            workers,
            batch_tokens,
            reviews_per_second,
            tokens_per_second: 0.0,
            padding_share: 0.0,
        };
        let trials = [(2, 256, 99.0), (2, 128, 90.0), (2, 512, 100.0), (1, 256, 51.0)].map(trial);
        assert_eq!(suggestion(&trials).map(|trial| (trial.workers, trial.batch_tokens)), Some((2, 256)));
    }
}
