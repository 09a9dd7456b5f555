//! How a collector is doing, for its page and for Prometheus.

use std::time::{Duration, Instant};

use aspectd_store::keep::Loaded;
use aspectd_system::metrics::Metrics;
use parking_lot::Mutex;
use prometheus::{IntCounterVec, IntGauge, Result};
use schemars::JsonSchema;
use serde::Serialize;

const OUTCOMES: [&str; 6] = ["stored", "repeated", "superseded", "deleted", "expired", "unreadable"];
const LONGEST_SILENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Status {
    /// Grows with every change of the store.
    pub revision: i64,
    /// Events of the output topic that are not in the store yet.
    pub behind: i64,
    /// Why the store is not being kept up to date.
    pub problem: Option<String>,
    /// Whether POST /v1/analyze is served here.
    pub analyzes: bool,
}

pub struct Progress {
    events: IntCounterVec,
    lag: IntGauge,
    is_failing: IntGauge,
    problem: Mutex<Option<String>>,
    last_word: Mutex<Instant>,
}

impl Progress {
    pub fn new(add: &Metrics) -> Result<Self> {
        Ok(Self {
            events: add.counter_by(
                "aspectd_store_events_total",
                "Events and what became of them.",
                "outcome",
                &OUTCOMES,
            )?,
            lag: add.gauge("aspectd_store_lag_records", "Records of the output topic that are not stored yet.")?,
            is_failing: add.gauge("aspectd_store_failing", "1 while the topic cannot be read or the store written.")?,
            problem: Mutex::default(),
            last_word: Mutex::new(Instant::now()),
        })
    }

    pub fn count(&self, loaded: &Loaded, unreadable: u64) {
        let counts = [loaded.stored, loaded.repeated, loaded.superseded, loaded.deleted, loaded.expired, unreadable];
        OUTCOMES
            .iter()
            .zip(counts)
            .for_each(|(outcome, count)| self.events.with_label_values(&[outcome]).inc_by(count));
    }

    pub fn set_lag(&self, lag: i64) {
        self.lag.set(lag);
    }

    /// Says whether it is news.
    pub fn set_problem(&self, problem: Option<String>) -> bool {
        *self.last_word.lock() = Instant::now();
        self.is_failing.set(problem.is_some().into());
        std::mem::replace(&mut *self.problem.lock(), problem.clone()) != problem
    }

    /// Never returns. A database that has frozen gives the collector no error to tell of.
    pub fn watch(&self) {
        loop {
            std::thread::sleep(LONGEST_SILENCE / 10);
            let is_silent = self.last_word.lock().elapsed() > LONGEST_SILENCE;
            if is_silent && self.set_problem(Some("the store does not answer".to_owned())) {
                tracing::warn!("the store does not answer");
            }
        }
    }

    pub fn status(&self) -> Status {
        Status { behind: self.lag.get(), problem: self.problem.lock().clone(), ..Status::default() }
    }
}
