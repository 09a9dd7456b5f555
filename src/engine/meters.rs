//! What the engine measures of itself. The daemon exports it; other commands let it be.

use prometheus::{Histogram, HistogramOpts, HistogramVec, IntCounterVec, IntGauge, Opts, Result, exponential_buckets};
use serde::{Deserialize, Serialize};

use crate::model::{Input, Layout};

/// What a generator wrote in free decoding that is no aspect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Discards {
    pub malformed: u64,
    /// Terms that the text does not hold, or not so often.
    pub absent: u64,
}

#[derive(Clone)]
pub struct Meters {
    pub stages: HistogramVec,
    pub batch_windows: Histogram,
    pub batch_tokens: IntCounterVec,
    pub queued: IntGauge,
    pub discards: IntCounterVec,
}

#[derive(Clone, Copy)]
pub enum Stage {
    Decode,
    Queue,
    Tokenise,
    Inference,
    Deliver,
}

const STAGES: [&str; 5] = ["decode", "queue", "tokenise", "inference", "deliver"];

impl Meters {
    pub fn new() -> Result<Self> {
        let stages =
            HistogramOpts::new("aspectd_stage_seconds", "Time in a stage: of a batch for inference, else of a record.");
        let windows = HistogramOpts::new("aspectd_batch_windows", "Sentences, or windows of long ones, in a batch.");
        let tokens = Opts::new("aspectd_batch_tokens_total", "Tokens that the model has run on.");
        let discards = Opts::new("aspectd_generator_discards_total", "Outputs of free decoding that were dropped.");
        let meters = Self {
            discards: IntCounterVec::new(discards, &["reason"])?,
            stages: HistogramVec::new(stages.buckets(exponential_buckets(25e-6, 3.0, 14)?), &["stage"])?,
            batch_windows: Histogram::with_opts(windows.buckets(exponential_buckets(1.0, 2.0, 11)?))?,
            batch_tokens: IntCounterVec::new(tokens, &["kind"])?,
            queued: IntGauge::new("aspectd_queued_reviews", "Reviews handed to the engine and not yet analysed.")?,
        };
        STAGES.into_iter().for_each(|stage| drop(meters.stages.with_label_values(&[stage])));
        meters.count_tokens(0, 0);
        meters.count_discards(Discards::default());
        Ok(meters)
    }

    pub fn stage(&self, stage: Stage) -> Histogram {
        self.stages.with_label_values(&[STAGES[stage as usize]])
    }

    pub(super) fn count_discards(&self, discards: Discards) {
        self.discards.with_label_values(&["malformed"]).inc_by(discards.malformed);
        self.discards.with_label_values(&["absent"]).inc_by(discards.absent);
    }

    pub(super) fn discards(&self) -> Discards {
        let count = |reason| self.discards.with_label_values(&[reason]).get();
        Discards { malformed: count("malformed"), absent: count("absent") }
    }

    /// Returns the batch's tokens, with its padding.
    pub(super) fn count_batch(&self, windows: &[&Input], layout: Layout) -> usize {
        let lengths = windows.iter().map(|window| window.ids.len());
        let text: usize = lengths.clone().sum();
        let tokens = layout.row(lengths.max().unwrap_or(0)).map_or(text, |row| row * windows.len());
        self.batch_windows.observe(windows.len() as f64);
        self.count_tokens(text, tokens - text);
        tokens
    }

    /// Those of text, and those of padding.
    pub fn tokens(&self) -> [u64; 2] {
        ["text", "padding"].map(|kind| self.batch_tokens.with_label_values(&[kind]).get())
    }

    fn count_tokens(&self, text: usize, padding: usize) {
        self.batch_tokens.with_label_values(&["text"]).inc_by(text as u64);
        self.batch_tokens.with_label_values(&["padding"]).inc_by(padding as u64);
    }
}
