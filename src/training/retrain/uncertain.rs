//! Finds the reviews that a correction would teach the model most about.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use aspectd_core::review::Review;
use aspectd_formats::files::{FileReader, Problem};
use aspectd_inference::ModelSettings;
use aspectd_inference::engine::{Engines, Lane};
use aspectd_kafka::StreamSettings;
use aspectd_registry::chosen_bundle;

use super::recent;
use crate::corpus::{self, Example, LabelledFormat, likeness};

/// Ranks before any aspect that is more likely right than wrong, and leaves room for the doubtful ones.
const NOTHING_FOUND: f32 = 0.4;
const REVIEWS_AT_ONCE: usize = 1024;

pub struct Uncertain<'a> {
    /// With none, the newest reviews of the input topics are read.
    pub files: &'a [PathBuf],
    pub reader: FileReader,
    pub stream: &'a StreamSettings,
    pub sample_size: usize,
    pub model: &'a ModelSettings,
    pub count: usize,
}

/// The least certain so far, by the confidence of their weakest aspect and then by arrival.
struct Ranking {
    engines: Engines,
    count: usize,
    kept: BTreeMap<(u32, usize), Example>,
    texts: HashSet<String>,
    seen: usize,
}

impl Uncertain<'_> {
    /// Writes them to standard output in the labelled format, with the model's answers.
    pub fn write(&self) -> Result<()> {
        let engines = Engines::start(self.model, chosen_bundle)?;
        let mut ranking = Ranking { engines, count: self.count, kept: BTreeMap::new(), texts: HashSet::new(), seen: 0 };
        let (mut reviews, mut bad) = (Vec::new(), 0);
        if self.files.is_empty() {
            let sample = recent::sample(self.stream, self.sample_size.max(self.count.saturating_mul(10)))?;
            let review = |Example { id, text, lang, .. }| Review { id, text, lang, ..Review::default() };
            reviews.extend(sample.into_iter().map(review));
        }
        for entry in self.reader.files(self.files) {
            match entry {
                Ok(entry) => reviews.push(entry.review),
                Err(Problem::Record(problem)) => {
                    eprintln!("error: {problem}");
                    bad += 1;
                }
                Err(problem) => return Err(problem.into()),
            }
            if reviews.len() == REVIEWS_AT_ONCE {
                ranking.add(std::mem::take(&mut reviews))?;
            }
        }
        ranking.add(reviews)?;
        corpus::save(&ranking.kept.into_values().collect::<Vec<_>>(), LabelledFormat::Jsonl, None)?;
        ensure!(bad == 0, "{bad} records could not be read");
        Ok(())
    }
}

impl Ranking {
    fn add(&mut self, reviews: Vec<Review>) -> Result<()> {
        let analyses = self.engines.router(Lane::Main).analyze_all(reviews.iter().cloned())?;
        for (Review { id, text, .. }, analysis) in reviews.into_iter().zip(analyses) {
            let words = likeness(&text);
            if words.is_empty() || !self.texts.insert(words) {
                continue;
            }
            // A text in which nothing is found is the likeliest miss. The bits of a float that is not
            // negative are in the float's order.
            let found = analysis.found.aspects.iter().chain(&analysis.found.implicit);
            let weakest = found.map(|aspect| aspect.confidence).reduce(f32::min).unwrap_or(NOTHING_FOUND).to_bits();
            let has_opinions = self.engines.has_opinions(&analysis.model);
            let example = Example { id, text, lang: Some(analysis.lang), ..Example::default() }
                .answered(analysis.found, has_opinions);
            self.seen += 1;
            self.kept.insert((weakest, self.seen), example);
            if self.kept.len() > self.count
                && let Some((_, surest)) = self.kept.pop_last()
            {
                self.texts.remove(&likeness(&surest.text));
            }
        }
        Ok(())
    }
}
