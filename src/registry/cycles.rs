//! What retraining keeps in the registry: its outcomes, which every replica exports to
//! Prometheus, and the claims that let only one replica start a scheduled cycle.

use std::collections::BTreeMap;

use anyhow::Result;
use aspectd_system::random_id;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

use crate::registry::Registry;

const FORMAT: &str = "aspectd.cycles/1";
const CYCLES: &str = "cycles.json";
const HEARTBEAT: &str = "running";
/// A cycle whose replica has been silent for this long is taken to have died with it.
const SILENCE_SECONDS: i64 = 120;
const CLAIM_SECONDS: i64 = 3600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Promoted,
    AwaitingApproval,
    Rejected,
    Skipped,
    Failed,
}

impl Outcome {
    pub const ALL: [Self; 5] = [Self::Promoted, Self::AwaitingApproval, Self::Rejected, Self::Skipped, Self::Failed];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// F1 in per cent, by language and as `mean`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SetF1 {
    pub candidate: BTreeMap<String, f64>,
    pub live: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cycles {
    format: String,
    pub counts: BTreeMap<Outcome, u64>,
    pub last_outcome: Option<Outcome>,
    /// In seconds of the epoch, or 0.
    pub last_run: i64,
    pub last_success: i64,
    /// Of all that went into the last candidate.
    pub fingerprint: Option<String>,
    pub was_rejected: bool,
    pub f1: BTreeMap<String, SetF1>,
}

impl Registry {
    pub fn cycles(&self) -> Result<Cycles> {
        Ok(self.read(CYCLES, FORMAT)?.unwrap_or_default())
    }

    /// `candidate` is its fingerprint and scores, if the cycle came that far. Of two cycles that
    /// end together one may go uncounted, which changes nothing that is served.
    pub fn record_cycle(&self, outcome: Outcome, candidate: Option<(String, BTreeMap<String, SetF1>)>) -> Result<()> {
        let mut cycles = Cycles { format: FORMAT.to_owned(), last_outcome: Some(outcome), ..self.cycles()? };
        *cycles.counts.entry(outcome).or_default() += 1;
        cycles.last_run = Timestamp::now().as_second();
        if let Some((fingerprint, f1)) = candidate {
            (cycles.fingerprint, cycles.f1, cycles.was_rejected) =
                (Some(fingerprint), f1, outcome == Outcome::Rejected);
        }
        // Skipping data that was rejected is no success: the model has still not learnt it.
        if outcome != Outcome::Failed && !cycles.was_rejected {
            cycles.last_success = cycles.last_run;
        }
        Ok(self.store.put(CYCLES, serde_json::to_vec_pretty(&cycles)?)?)
    }

    /// Whether the caller is the one to start the cycle that is due at this moment.
    pub fn claim_cycle(&self, due: Timestamp) -> Result<bool> {
        let beat = self.store.get(HEARTBEAT)?.and_then(|bytes| String::from_utf8(bytes).ok()?.parse::<i64>().ok());
        if beat.is_some_and(|beat| Timestamp::now().as_second().saturating_sub(beat) < SILENCE_SECONDS)
            || !self.store.create(&format!("claims/{}", due.as_second()), random_id().into_bytes())?
        {
            return Ok(false);
        }
        self.keep_claim()?;
        for claim in self.store.list("claims")?.iter().filter(|claim| claim.modified < due.as_second() - CLAIM_SECONDS)
        {
            self.store.delete(&format!("claims/{}", claim.name))?;
        }
        Ok(true)
    }

    /// Keeps other replicas from starting the next cycle while this one runs.
    pub fn keep_claim(&self) -> Result<()> {
        Ok(self.store.put(HEARTBEAT, Timestamp::now().as_second().to_string().into_bytes())?)
    }

    pub fn release_claim(&self) -> Result<()> {
        Ok(self.store.delete(HEARTBEAT)?)
    }
}
