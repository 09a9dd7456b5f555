//! Counts of what the delivered reviews say.

use std::collections::HashSet;

use aspectd_core::review::{Overall, Polarity, ReviewEvent};
use aspectd_core::taxonomy::{NO_CATEGORY, Taxonomy};
use aspectd_core::text::clipped;
use aspectd_core::text::language::{self, UNDETERMINED};
use aspectd_formats::meta_value;
use aspectd_system::metrics::Metrics;
use parking_lot::Mutex;
use prometheus::{Histogram, IntCounter, IntCounterVec, Result};

use crate::settings::MetricsSettings;

const OTHER: &str = "other";
const NO_OPINION: &str = "none";
const LONGEST_VALUE: usize = 64;

/// What is kept of an event until it is delivered.
pub struct Digest {
    lang: String,
    /// The value of each of `metrics.meta_fields`.
    meta: Vec<Option<String>>,
    overall: Option<Overall>,
    mentions: Vec<Mention>,
}

struct Mention {
    polarity: Polarity,
    confidence: f64,
    category: Option<String>,
    implicit: bool,
}

pub struct ContentMetrics {
    reviews: IntCounterVec,
    without_aspects: IntCounter,
    overall: IntCounterVec,
    aspects: IntCounterVec,
    implicit: IntCounterVec,
    confidence: Histogram,
    by_category: IntCounterVec,
    by_meta: IntCounterVec,
    /// For each of `metrics.meta_fields`, the values that have a label of their own.
    meta_values: Vec<(String, Mutex<HashSet<String>>)>,
    max_meta_values: usize,
}

impl ContentMetrics {
    pub fn new(add: &Metrics, settings: &MetricsSettings, taxonomy: &Taxonomy) -> Result<Self> {
        let tenths = (1..=10).map(|tenths| f64::from(tenths) / 10.0).collect();
        let metrics = Self {
            reviews: add.counter_by(
                "aspectd_reviews_total",
                "Reviews whose events were delivered.",
                "lang",
                &[UNDETERMINED],
            )?,
            without_aspects: add.counter("aspectd_reviews_without_aspects_total", "Reviews with no aspect.")?,
            overall: add.counter_by(
                "aspectd_reviews_overall_total",
                "Reviews by their overall polarity.",
                "overall",
                &["positive", "negative", "mixed", "neutral", NO_OPINION],
            )?,
            implicit: add.counters(
                "aspectd_implicit_opinions_total",
                "Opinions that name no target.",
                &["category", "polarity"],
            )?,
            aspects: add.counters("aspectd_aspects_total", "Aspects in delivered events.", &["lang", "polarity"])?,
            confidence: add.histogram("aspectd_aspect_confidence_ratio", "The confidence of aspects.", tenths)?,
            by_category: add.counters(
                "aspectd_category_aspects_total",
                "Aspects by category.",
                &["category", "polarity"],
            )?,
            by_meta: add.counters(
                "aspectd_meta_aspects_total",
                "Aspects by the value of a meta field.",
                &["field", "value", "category", "polarity"],
            )?,
            meta_values: settings.meta_fields.iter().map(|field| (field.clone(), Mutex::default())).collect(),
            max_meta_values: settings.max_meta_values,
        };
        for polarity in Polarity::ALL.map(Polarity::name) {
            metrics.aspects.with_label_values(&[UNDETERMINED, polarity]).reset();
            for category in taxonomy.categories().chain([NO_CATEGORY]) {
                metrics.by_category.with_label_values(&[category, polarity]).reset();
                metrics.implicit.with_label_values(&[category, polarity]).reset();
            }
            for field in &settings.meta_fields {
                metrics.by_meta.with_label_values(&[field, OTHER, NO_CATEGORY, polarity]).reset();
            }
        }
        Ok(metrics)
    }

    pub fn digest(&self, event: &ReviewEvent) -> Digest {
        let mentions = event.aspects.iter().chain(&event.implicit).enumerate().map(|(index, aspect)| Mention {
            polarity: aspect.polarity,
            confidence: aspect.confidence,
            category: aspect.category.clone(),
            implicit: index >= event.aspects.len(),
        });
        let value =
            |field: &str| Some(clipped(&meta_value(&event.meta, field)?, LONGEST_VALUE)).filter(|it| !it.is_empty());
        let meta = self.meta_values.iter().map(|(field, _)| value(field)).collect();
        Digest { lang: event.lang.clone(), meta, overall: event.overall, mentions: mentions.collect() }
    }

    pub fn count(&self, review: &Digest) {
        let lang = language_label(&review.lang);
        self.reviews.with_label_values(&[lang]).inc();
        self.without_aspects.inc_by(review.mentions.iter().all(|mention| mention.implicit).into());
        self.overall.with_label_values(&[review.overall.map_or(NO_OPINION, Overall::name)]).inc();
        let meta: Vec<_> = self.meta_labels(review).collect();
        for mention in &review.mentions {
            let (category, polarity) = (mention.category.as_deref().unwrap_or(NO_CATEGORY), mention.polarity.name());
            if mention.implicit {
                self.implicit.with_label_values(&[category, polarity]).inc();
                continue;
            }
            self.aspects.with_label_values(&[lang, polarity]).inc();
            self.confidence.observe(mention.confidence);
            self.by_category.with_label_values(&[category, polarity]).inc();
            meta.iter()
                .for_each(|(field, value)| self.by_meta.with_label_values(&[field, value, category, polarity]).inc());
        }
    }

    /// The first values that are seen keep their names, and later ones share one.
    fn meta_labels<'a>(&'a self, review: &'a Digest) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.meta_values.iter().zip(&review.meta).filter_map(|((field, known), value)| {
            let (value, mut known) = (value.as_deref()?, known.lock());
            let has_name =
                known.contains(value) || (known.len() < self.max_meta_values && known.insert(value.to_owned()));
            Some((field.as_str(), if has_name { value } else { OTHER }))
        })
    }
}

/// A bounded label, whatever language a record claimed.
fn language_label(lang: &str) -> &str {
    let primary = language::primary(lang);
    let is_known = primary == UNDETERMINED || language::has_two_letter_code(primary);
    if is_known { primary } else { "other" }
}
