//! What the daemon tells Prometheus. docs/metrics.md lists it.

mod content;
mod models;

use prometheus::core::Collector;
use prometheus::{
    GaugeVec, Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, Result,
    TextEncoder, exponential_buckets,
};

pub use content::ContentMetrics;
pub use models::ModelMetrics;

use crate::config::MetricsSettings;
use crate::engine::Meters;
use crate::format::Code;
use crate::taxonomy::Taxonomy;

pub struct Metrics {
    registry: Registry,
    pub content: ContentMetrics,
    pub models: ModelMetrics,
    pub engine: Meters,
    pub dead_letters: IntCounterVec,
    pub tombstones: IntCounter,
    pub rebalances: IntCounterVec,
    pub transactions: IntCounterVec,
    pub reconnections: IntCounter,
    pub in_flight: IntGauge,
    pub assigned_partitions: IntGauge,
    pub paused: IntGauge,
    pub lag: IntGaugeVec,
    pub end_to_end: Histogram,
    pub api_requests: IntCounterVec,
}

impl Metrics {
    pub fn new(settings: &MetricsSettings, taxonomy: &Taxonomy) -> Result<Self> {
        let add = Builder(Registry::new());
        let engine = Meters::new()?;
        add.collector(engine.stages.clone())?;
        add.collector(engine.batch_windows.clone())?;
        add.collector(engine.batch_tokens.clone())?;
        add.collector(engine.queued.clone())?;
        add.collector(engine.discards.clone())?;
        #[cfg(target_os = "linux")]
        add.0.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        let build = add.gauges("aspectd_build_info", "This release of aspectd.", &["version"])?;
        build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
        Ok(Self {
            content: ContentMetrics::new(&add, settings, taxonomy)?,
            models: ModelMetrics::new(&add)?,
            engine,
            dead_letters: add.counter_by(
                "aspectd_dead_letters_total",
                "Dead letters delivered.",
                "code",
                &Code::ALL.map(Code::name),
            )?,
            tombstones: add.counter("aspectd_tombstones_total", "Tombstones passed on.")?,
            rebalances: add.counter_by(
                "aspectd_rebalances_total",
                "Changes of this replica's partitions.",
                "kind",
                &["assigned", "revoked", "lost"],
            )?,
            transactions: add.counter_by(
                "aspectd_transactions_total",
                "Kafka transactions ended.",
                "outcome",
                &["committed", "aborted"],
            )?,
            reconnections: add.counter("aspectd_reconnections_total", "Times the Kafka clients were replaced.")?,
            in_flight: add.gauge("aspectd_in_flight_records", "Records read and not yet delivered.")?,
            assigned_partitions: add.gauge("aspectd_assigned_partitions", "Partitions that this replica reads.")?,
            paused: add.gauge("aspectd_paused", "1 while reading is paused for want of room.")?,
            lag: add.gauges("aspectd_consumer_lag_records", "Records not yet delivered.", &["topic", "partition"])?,
            end_to_end: add.histogram(
                "aspectd_end_to_end_seconds",
                "From a review's Kafka timestamp to the delivery of its event.",
                exponential_buckets(0.005, 2.0, 20)?,
            )?,
            api_requests: add.counter_by(
                "aspectd_api_requests_total",
                "Answers of POST /v1/analyze.",
                "code",
                &["200"],
            )?,
            registry: add.0,
        })
    }

    pub fn render(&self) -> Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

struct Builder(Registry);

impl Builder {
    fn collector<C: Collector + Clone + 'static>(&self, collector: C) -> Result<C> {
        self.0.register(Box::new(collector.clone())).map(|()| collector)
    }

    fn counter(&self, name: &str, help: &str) -> Result<IntCounter> {
        self.collector(IntCounter::new(name, help)?)
    }

    fn counters(&self, name: &str, help: &str, labels: &[&str]) -> Result<IntCounterVec> {
        self.collector(IntCounterVec::new(Opts::new(name, help), labels)?)
    }

    /// Each value starts at 0: a vector without children is left out of a scrape, and an alert on it stays silent.
    fn counter_by(&self, name: &str, help: &str, label: &str, values: &[&str]) -> Result<IntCounterVec> {
        let counters = self.counters(name, help, &[label])?;
        values.iter().for_each(|value| counters.with_label_values(&[value]).reset());
        Ok(counters)
    }

    fn gauge(&self, name: &str, help: &str) -> Result<IntGauge> {
        self.collector(IntGauge::new(name, help)?)
    }

    fn gauges(&self, name: &str, help: &str, labels: &[&str]) -> Result<IntGaugeVec> {
        self.collector(IntGaugeVec::new(Opts::new(name, help), labels)?)
    }

    fn ratios(&self, name: &str, help: &str, labels: &[&str]) -> Result<GaugeVec> {
        self.collector(GaugeVec::new(Opts::new(name, help), labels)?)
    }

    fn histogram(&self, name: &str, help: &str, buckets: Vec<f64>) -> Result<Histogram> {
        self.collector(Histogram::with_opts(HistogramOpts::new(name, help).buckets(buckets))?)
    }
}

/// A bounded label, whatever language a record claimed.
fn language_label(lang: &str) -> &str {
    let primary = crate::text::language::primary(lang);
    let is_known = primary == crate::text::language::UNDETERMINED || isolang::Language::from_639_1(primary).is_some();
    if is_known { primary } else { "other" }
}
