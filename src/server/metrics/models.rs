//! Which model serves, how good it is, and what retraining has done.

use std::collections::BTreeMap;

use aspectd_inference::engine::Meters;
use aspectd_registry::{Cycles, Outcome};
use aspectd_system::metrics::Metrics;
use prometheus::{GaugeVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Result};

pub struct ModelMetrics {
    pub engine: Meters,
    pub info: IntGaugeVec,
    pub routes: IntGaugeVec,
    pub cpu_fallback: IntGauge,
    pub swaps: IntCounterVec,
    pub refused: IntGauge,
    pub registry_errors: IntCounter,
    pub evaluations: IntCounterVec,
    last_evaluation: IntGauge,
    held_out_f1: GaugeVec,
    cycles: IntCounterVec,
    last_outcome: IntGaugeVec,
    last_run: IntGauge,
    last_success: IntGauge,
    retrain_f1: GaugeVec,
}

impl ModelMetrics {
    pub fn new(add: &Metrics, engine: Meters) -> Result<Self> {
        let metrics = Self {
            engine,
            info: add.gauges("aspectd_model_info", "The default model.", &["version", "device"])?,
            routes: add.gauges("aspectd_route_info", "Each route's model.", &["route", "version", "device"])?,
            cpu_fallback: add.gauge("aspectd_cpu_fallback", "1 if there is a GPU that could not be used.")?,
            swaps: add.counter_by(
                "aspectd_model_swaps_total",
                "Changes of the live version.",
                "outcome",
                &["swapped", "refused"],
            )?,
            refused: add.gauge("aspectd_model_refused", "1 while the live version is refused and another serves.")?,
            registry_errors: add.counter("aspectd_registry_errors_total", "Failed reads of the model registry.")?,
            evaluations: add.counter_by(
                "aspectd_evaluations_total",
                "Scheduled evaluations.",
                "outcome",
                &["succeeded", "failed"],
            )?,
            last_evaluation: add
                .gauge("aspectd_evaluation_last_success_timestamp_seconds", "When F1 was last measured.")?,
            held_out_f1: add.ratios("aspectd_held_out_f1_ratio", "F1 at the last evaluation.", &["set", "lang"])?,
            cycles: add.counters("aspectd_retrain_cycles_total", "Retraining cycles.", &["outcome"])?,
            last_outcome: add.gauges(
                "aspectd_retrain_last_outcome",
                "1 for how the last cycle ended.",
                &["outcome"],
            )?,
            last_run: add.gauge("aspectd_retrain_last_run_timestamp_seconds", "When the last cycle ended.")?,
            last_success: add
                .gauge("aspectd_retrain_last_success_timestamp_seconds", "When a cycle last ended well.")?,
            retrain_f1: add.ratios("aspectd_retrain_f1_ratio", "F1 at the last gate.", &["model", "set", "lang"])?,
        };
        metrics.show_cycles(&Cycles::default());
        Ok(metrics)
    }

    pub fn show_cycles(&self, cycles: &Cycles) {
        for outcome in Outcome::ALL {
            let counter = self.cycles.with_label_values(&[outcome.name()]);
            counter.inc_by(cycles.counts.get(&outcome).map_or(0, |count| count.saturating_sub(counter.get())));
            self.last_outcome.with_label_values(&[outcome.name()]).set((cycles.last_outcome == Some(outcome)).into());
        }
        self.last_run.set(cycles.last_run);
        self.last_success.set(cycles.last_success);
        self.retrain_f1.reset();
        for (set, f1) in &cycles.f1 {
            for (model, languages) in [("candidate", &f1.candidate), ("live", &f1.live)] {
                languages
                    .iter()
                    .for_each(|(lang, f1)| self.retrain_f1.with_label_values(&[model, set, lang]).set(f1 / 100.0));
            }
        }
    }

    /// `f1` is in per cent, by set and language.
    pub fn show_evaluation(&self, f1: &BTreeMap<String, BTreeMap<String, f64>>) {
        self.held_out_f1.reset();
        for (set, languages) in f1 {
            languages.iter().for_each(|(lang, f1)| self.held_out_f1.with_label_values(&[set, lang]).set(f1 / 100.0));
        }
        self.last_evaluation.set(jiff::Timestamp::now().as_second());
    }
}
