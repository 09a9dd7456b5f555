//! Runs the candidate and the models before it side by side, on the int8 graphs that a CPU serves.

use std::collections::BTreeMap;

use anyhow::Result;
use aspectd_inference::engine::{Engine, Lane};
use aspectd_inference::{Bundle, Device, ModelSettings};
use aspectd_registry::{SetF1, StoreError};
use serde::Serialize;

use super::gate::Compared;
use super::shadow::Shadow;
use crate::corpus::Example;
use crate::eval::{Judged, PolarityChanges, Scores, bootstrap, evaluate};
use crate::train::{DataSet, DataSets};

const TIMED_EXAMPLES: usize = 150;
const ROUNDS: usize = 3;

pub struct Trial {
    candidate: Engine,
    live: Engine,
    settings: ModelSettings,
}

/// The earlier version that scores best on a set, and the candidate against it.
#[derive(Serialize)]
pub struct Best {
    pub version: String,
    #[serde(flatten)]
    pub compared: Compared,
}

fn compared(candidate: &[Judged], other: &[Judged]) -> Compared {
    let (new, old) = (Scores::of(candidate), Scores::of(other));
    let mut examples = BTreeMap::new();
    candidate.iter().for_each(|one| *examples.entry(one.example.language().to_owned()).or_default() += 1);
    Compared {
        f1: SetF1 { candidate: new.f1(), live: old.f1() },
        gain: bootstrap::f1(candidate, Some(other)),
        overall_gain: new.overall.f1() - old.overall.f1(),
        polarities: PolarityChanges::between(other, candidate),
        examples,
    }
}

fn judged<'a>(engine: &Engine, set: &'a DataSet) -> Result<Vec<Judged<'a>>> {
    evaluate(&engine.alone(Lane::Evaluation), &set.examples)
}

impl Trial {
    pub fn start(candidate: &Bundle, live: &Bundle, settings: &ModelSettings) -> Result<Self> {
        let settings = settings.on(Device::Cpu);
        Ok(Self { candidate: Engine::start(candidate, &settings)?, live: Engine::start(live, &settings)?, settings })
    }

    pub fn compare(&self, names: &[String], sets: &DataSets) -> Result<BTreeMap<String, Compared>> {
        let compare = |name: &String| {
            let set = compared(&judged(&self.candidate, &sets[name])?, &judged(&self.live, &sets[name])?);
            let [new, old] = [&set.f1.candidate, &set.f1.live].map(|f1| f1.get("mean").copied().unwrap_or_default());
            tracing::info!("F1 on {name} is {new:.1}, and the live model's is {old:.1}");
            Ok((name.clone(), set))
        };
        names.iter().map(compare).collect()
    }

    /// For each set on which one of the earlier versions beats the live one.
    pub fn best(
        &self,
        earlier: impl Iterator<Item = Result<Bundle>>,
        dev: &BTreeMap<String, Compared>,
        sets: &DataSets,
    ) -> Result<BTreeMap<String, Best>> {
        let (mut best, mut own) = (BTreeMap::<String, Best>::new(), BTreeMap::new());
        for bundle in earlier {
            let engine = match bundle.and_then(|bundle| Engine::start(&bundle, &self.settings)) {
                Err(error) if !error.chain().any(|cause| cause.is::<StoreError>()) => {
                    tracing::warn!("the gate leaves out an earlier version that is damaged: {error:#}");
                    continue;
                }
                engine => engine?,
            };
            for (name, against_live) in dev {
                if !own.contains_key(name) {
                    own.insert(name, judged(&self.candidate, &sets[name])?);
                }
                let compared = compared(&own[name], &judged(&engine, &sets[name])?);
                if compared.overall_gain < best.get(name).map_or(against_live, |best| &best.compared).overall_gain {
                    best.insert(name.clone(), Best { version: engine.model_version().to_owned(), compared });
                }
            }
        }
        Ok(best)
    }

    pub fn shadow(&self, reviews: &[Example]) -> Result<Shadow> {
        let [candidate, live] =
            [&self.candidate, &self.live].map(|engine| evaluate(&engine.alone(Lane::Evaluation), reviews));
        Ok(Shadow::of(&candidate?, &live?))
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
