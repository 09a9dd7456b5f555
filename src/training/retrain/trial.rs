//! Runs the candidate and the live model side by side, on the int8 graphs that a CPU serves.

use std::collections::BTreeMap;

use anyhow::Result;
use aspectd_inference::engine::{Engine, Lane};
use aspectd_inference::{Bundle, Device, ModelSettings};
use aspectd_registry::SetF1;

use super::gate::Compared;
use crate::corpus::Example;
use crate::eval::{PolarityChanges, Scores, bootstrap, evaluate};
use crate::train::DataSets;

const TIMED_EXAMPLES: usize = 150;
const ROUNDS: usize = 3;

pub struct Trial {
    candidate: Engine,
    live: Engine,
}

impl Trial {
    pub fn start(candidate: &Bundle, live: &Bundle, settings: &ModelSettings) -> Result<Self> {
        let settings = settings.on(Device::Cpu);
        Ok(Self { candidate: Engine::start(candidate, &settings)?, live: Engine::start(live, &settings)? })
    }

    pub fn compare(&self, names: &[String], sets: &DataSets) -> Result<BTreeMap<String, Compared>> {
        let compare = |name: &String| {
            let examples = &sets[name].examples;
            let (candidate, live) = (
                evaluate(&self.candidate.alone(Lane::Evaluation), examples)?,
                evaluate(&self.live.alone(Lane::Evaluation), examples)?,
            );
            let (new, old) = (Scores::of(&candidate), Scores::of(&live));
            tracing::info!("F1 on {name} is {:.1}, and the live model's is {:.1}", new.mean_f1, old.mean_f1);
            let f1 = SetF1 { candidate: new.f1(), live: old.f1() };
            let mut counts = BTreeMap::new();
            examples.iter().for_each(|example| *counts.entry(example.language().to_owned()).or_default() += 1);
            let (gain, overall_gain) = (bootstrap::f1(&candidate, Some(&live)), new.overall.f1() - old.overall.f1());
            let polarities = PolarityChanges::between(&live, &candidate);
            Ok((name.clone(), Compared { f1, gain, overall_gain, polarities, examples: counts }))
        };
        names.iter().map(compare).collect()
    }

    /// The best of a few rounds, in processor time, since a cycle may share its cores with a daemon.
    pub fn slowdown(&self, examples: &[Example]) -> Result<f64> {
        let timed: Vec<_> = examples.iter().cycle().take(TIMED_EXAMPLES).cloned().collect();
        let mut best = [f64::INFINITY; 2];
        for _ in 0..ROUNDS {
            for (engine, best) in [&self.candidate, &self.live].into_iter().zip(&mut best) {
                let started = processor_seconds();
                evaluate(&engine.alone(Lane::Evaluation), &timed)?;
                *best = best.min(processor_seconds() - started);
            }
        }
        Ok(best[0] / best[1].max(f64::EPSILON))
    }
}

fn processor_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a valid `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
