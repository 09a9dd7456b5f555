//! The complaints that are getting worse. Labels hold no words of a review, and there are few of them.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use aspectd_store::Store;
use aspectd_store::ask::{Answers, Question, Shift};
use aspectd_system::metrics::Metrics;
use prometheus::{GaugeVec, IntGauge, Result};

use crate::settings::MetricsSettings;

const MOST_COMPLAINTS: usize = 10;
const SHORTEST_PAUSE: Duration = Duration::from_secs(5);
/// So that this takes at most a fiftieth of a core, however large the store.
const PAUSE_FACTOR: u32 = 50;

pub struct RisingMetrics {
    reviews: IntGauge,
    count: IntGauge,
    shares: GaugeVec,
    /// Only their values become labels.
    fields: Vec<String>,
}

impl RisingMetrics {
    pub fn new(add: &Metrics, settings: &MetricsSettings) -> Result<Self> {
        Ok(Self {
            reviews: add.gauge("aspectd_store_reviews", "Reviews in the store.")?,
            count: add.gauge("aspectd_rising_complaints", "Complaints that are new or worse.")?,
            shares: add.ratios(
                "aspectd_rising_complaint_ratio",
                "The recent share of reviews with a rising complaint.",
                &["complaint", "field", "value"],
            )?,
            fields: settings.meta_fields.clone(),
        })
    }

    pub fn watch(&self, store: &Store) {
        let (question, mut shown) = (Question { by: self.fields.clone(), ..Question::default() }, None);
        loop {
            let started = Instant::now();
            // The collector tells of a store that fails.
            if let Some(revision) = store.revision().ok().filter(|&revision| Some(revision) != shown)
                && let Ok(answers) = store.answers(&question)
            {
                self.show(&answers);
                shown = Some(revision);
            }
            thread::sleep((started.elapsed() * PAUSE_FACTOR).clamp(SHORTEST_PAUSE, Duration::from_secs(300)));
        }
    }

    fn show(&self, answers: &Answers) {
        let mut shares = BTreeMap::new();
        for topic in answers.rising.iter().take(MOST_COMPLAINTS) {
            let overall = topic.change.as_ref().filter(|change| change.share > change.earlier_share);
            let local = topic.rising_at.first().filter(|_| !self.fields.is_empty() || overall.is_none());
            let Some(Shift { field, value, share, .. }) = local.or(overall) else { continue };
            let value = value.clone().map(|value| if self.fields.is_empty() { "one place".to_owned() } else { value });
            let labels = [topic.public_label(), field.clone().unwrap_or_default(), value.unwrap_or_default()];
            shares.entry(labels).or_insert(*share);
        }
        self.shares.reset();
        shares.iter().for_each(|(labels, share)| self.shares.with_label_values(labels).set(*share));
        self.count.set(answers.rising.len() as i64);
        self.reviews.set(answers.reviews.into());
    }
}
