//! Makes Prometheus metrics, and keeps them for a scrape.

use prometheus::core::Collector;
use prometheus::{
    Counter, GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts,
    Result, TextEncoder, exponential_buckets,
};

#[derive(Clone, Default)]
pub struct Metrics(prometheus::Registry);

impl Metrics {
    pub fn render(&self) -> Result<String> {
        TextEncoder::new().encode_to_string(&self.0.gather())
    }

    /// Memory, processor time and open files, where the system tells them.
    pub fn add_process(&self) -> Result<()> {
        #[cfg(target_os = "linux")]
        self.0.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
        Ok(())
    }

    pub fn stages(&self) -> Result<Stages> {
        let help = "Time in a stage: of a batch for inference, else of a record.";
        let options = HistogramOpts::new("aspectd_stage_seconds", help).buckets(exponential_buckets(25e-6, 3.0, 14)?);
        self.collector(HistogramVec::new(options, &["stage"])?).map(Stages)
    }

    fn collector<C: Collector + Clone + 'static>(&self, collector: C) -> Result<C> {
        self.0.register(Box::new(collector.clone())).map(|()| collector)
    }

    pub fn counter(&self, name: &str, help: &str) -> Result<IntCounter> {
        self.collector(IntCounter::new(name, help)?)
    }

    pub fn seconds(&self, name: &str, help: &str) -> Result<Counter> {
        self.collector(Counter::new(name, help)?)
    }

    pub fn counters(&self, name: &str, help: &str, labels: &[&str]) -> Result<IntCounterVec> {
        self.collector(IntCounterVec::new(Opts::new(name, help), labels)?)
    }

    /// Each value starts at 0: a vector without children is left out of a scrape, and an alert on it stays silent.
    pub fn counter_by(&self, name: &str, help: &str, label: &str, values: &[&str]) -> Result<IntCounterVec> {
        let counters = self.counters(name, help, &[label])?;
        values.iter().for_each(|value| counters.with_label_values(&[value]).reset());
        Ok(counters)
    }

    pub fn gauge(&self, name: &str, help: &str) -> Result<IntGauge> {
        self.collector(IntGauge::new(name, help)?)
    }

    pub fn gauges(&self, name: &str, help: &str, labels: &[&str]) -> Result<IntGaugeVec> {
        self.collector(IntGaugeVec::new(Opts::new(name, help), labels)?)
    }

    pub fn ratios(&self, name: &str, help: &str, labels: &[&str]) -> Result<GaugeVec> {
        self.collector(GaugeVec::new(Opts::new(name, help), labels)?)
    }

    pub fn histogram(&self, name: &str, help: &str, buckets: Vec<f64>) -> Result<Histogram> {
        self.collector(Histogram::with_opts(HistogramOpts::new(name, help).buckets(buckets))?)
    }
}

/// The one metric that several members add to.
pub struct Stages(HistogramVec);

impl Stages {
    pub fn named(&self, stage: &str) -> Histogram {
        self.0.with_label_values(&[stage])
    }
}
