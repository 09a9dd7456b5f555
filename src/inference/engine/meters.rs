//! What the engine measures of itself. The daemon exports it; other commands let it be.

use aspectd_system::metrics::{Metrics, Stages};
use prometheus::{Counter, Histogram, IntCounter, IntCounterVec, IntGauge, Result, exponential_buckets};

use crate::model::{Discards, Input, Layout};

#[derive(Clone)]
pub struct Meters {
    pub(super) waiting: Histogram,
    pub(super) tokenising: Histogram,
    pub(super) inference: Histogram,
    pub(super) queued: IntGauge,
    pub(super) busy: Counter,
    pub(super) repeats: IntCounter,
    batch_windows: Histogram,
    batch_tokens: IntCounterVec,
    discards: IntCounterVec,
}

impl Meters {
    pub fn new(add: &Metrics, stages: &Stages) -> Result<Self> {
        Ok(Self {
            waiting: stages.named("queue"),
            tokenising: stages.named("tokenise"),
            inference: stages.named("inference"),
            queued: add.gauge("aspectd_queued_reviews", "Reviews handed to the engine and not yet analysed.")?,
            busy: add.seconds(
                "aspectd_busy_seconds_total",
                "Its rate is the share of the workers' time that live reviews take.",
            )?,
            repeats: add
                .counter("aspectd_repeated_texts_total", "Reviews that got the result of the same text before them.")?,
            batch_windows: add.histogram(
                "aspectd_batch_windows",
                "Windows of text in a batch.",
                exponential_buckets(1.0, 2.0, 11)?,
            )?,
            batch_tokens: add.counter_by(
                "aspectd_batch_tokens_total",
                "Tokens that the model has run on.",
                "kind",
                &["text", "padding"],
            )?,
            discards: add.counter_by(
                "aspectd_generator_discards_total",
                "Outputs of free decoding that were dropped.",
                "reason",
                &["malformed", "absent"],
            )?,
        })
    }

    pub fn unexported() -> Result<Self> {
        let metrics = Metrics::default();
        Self::new(&metrics, &metrics.stages()?)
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
