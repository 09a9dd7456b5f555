//! What the daemon tells Prometheus and its probes. docs/operations.md lists the metrics.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use prometheus::core::Collector;
use prometheus::{IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, Result, TextEncoder};

use crate::format::Code;
use crate::review::Polarity;
use crate::text::language::UNDETERMINED;

/// Longer than any one call that the loop blocks in.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);

pub struct Metrics {
    registry: Registry,
    reviews: IntCounterVec,
    aspects: IntCounterVec,
    pub dead_letters: IntCounterVec,
    pub tombstones: IntCounter,
    pub rebalances: IntCounterVec,
    pub transactions: IntCounterVec,
    pub reconnections: IntCounter,
    pub in_flight: IntGauge,
    pub assigned_partitions: IntGauge,
    pub paused: IntGauge,
    pub model: IntGaugeVec,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        fn add<C: Collector + Clone + 'static>(registry: &Registry, collector: Result<C>) -> Result<C> {
            let collector = collector?;
            registry.register(Box::new(collector.clone()))?;
            Ok(collector)
        }
        let registry = Registry::new();
        let counter = |name, help| add(&registry, IntCounter::new(name, help));
        let gauge = |name, help| add(&registry, IntGauge::new(name, help));
        let counters =
            |name: &str, help: &str, labels: &[&str]| add(&registry, IntCounterVec::new(Opts::new(name, help), labels));
        let metrics = Self {
            reviews: counters("aspectd_reviews_total", "Reviews whose events were delivered.", &["lang"])?,
            aspects: counters("aspectd_aspects_total", "Aspects in delivered events.", &["lang", "polarity"])?,
            dead_letters: counters("aspectd_dead_letters_total", "Dead letters delivered.", &["code"])?,
            tombstones: counter("aspectd_tombstones_total", "Tombstones passed on.")?,
            rebalances: counters("aspectd_rebalances_total", "Changes of this replica's partitions.", &["kind"])?,
            transactions: counters("aspectd_transactions_total", "Kafka transactions ended.", &["outcome"])?,
            reconnections: counter(
                "aspectd_reconnections_total",
                "Times the Kafka clients were replaced after an error.",
            )?,
            in_flight: gauge("aspectd_in_flight_records", "Records read and not yet delivered.")?,
            assigned_partitions: gauge("aspectd_assigned_partitions", "Partitions that this replica reads.")?,
            paused: gauge("aspectd_paused", "1 while reading is paused for want of room.")?,
            model: add(
                &registry,
                IntGaugeVec::new(Opts::new("aspectd_model_info", "The serving model."), &["version", "device"]),
            )?,
            registry,
        };
        // A vector without children is left out of a scrape, and an alert on it stays silent.
        metrics.count_reviews(UNDETERMINED, 0, [0; 3]);
        for (vector, values) in [
            (&metrics.dead_letters, &Code::ALL.map(Code::name)[..]),
            (&metrics.rebalances, &["assigned", "revoked", "lost"]),
            (&metrics.transactions, &["committed", "aborted"]),
        ] {
            values.iter().for_each(|value| vector.with_label_values(&[value]).reset());
        }
        Ok(metrics)
    }

    /// `aspects` counts by polarity. The label is bounded, whatever language the record claimed.
    pub fn count_reviews(&self, lang: &str, reviews: u64, aspects: [u64; 3]) {
        let primary = lang.split('-').next().unwrap_or(lang);
        let lang =
            if primary == UNDETERMINED || isolang::Language::from_639_1(primary).is_some() { primary } else { "other" };
        self.reviews.with_label_values(&[lang]).inc_by(reviews);
        for (polarity, count) in Polarity::ALL.into_iter().zip(aspects) {
            self.aspects.with_label_values(&[lang, polarity.name()]).inc_by(count);
        }
    }

    pub fn render(&self) -> Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

/// Liveness follows the loop's progress and not the broker's, since a restart cannot mend a broker.
pub struct Health {
    started: Instant,
    /// Milliseconds from the start to the last beat, or 0 while the model loads.
    last_beat: AtomicU64,
    is_ready: AtomicBool,
}

impl Health {
    pub fn new() -> Self {
        Self { started: Instant::now(), last_beat: AtomicU64::new(0), is_ready: AtomicBool::new(false) }
    }

    pub fn beat(&self) {
        self.last_beat.store(self.started.elapsed().as_millis() as u64, Relaxed);
    }

    pub fn is_alive(&self) -> bool {
        let last_beat = Duration::from_millis(self.last_beat.load(Relaxed));
        last_beat.is_zero() || self.started.elapsed() < last_beat + LONGEST_SILENCE
    }

    pub fn set_ready(&self, is_ready: bool) {
        self.is_ready.store(is_ready, Relaxed);
    }

    pub fn is_ready(&self) -> bool {
        self.is_ready.load(Relaxed)
    }
}
