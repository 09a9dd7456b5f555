//! Finds the reviews that a correction would teach the model most about.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use aspectd_core::review::Review;
use aspectd_formats::files::{FileReader, Problem};
use aspectd_inference::ModelSettings;
use aspectd_inference::engine::{Engine, Lane};
use aspectd_kafka::StreamSettings;
use aspectd_registry::chosen_bundle;

use super::recent;
use crate::corpus::{self, Example, LabelledFormat, likeness};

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
    engine: Engine,
    count: usize,
    kept: BTreeMap<(u32, usize), Example>,
    texts: HashSet<String>,
    seen: usize,
}

impl Uncertain<'_> {
    /// Writes them to standard output in the labelled format, with the model's answers.
    pub fn write(&self) -> Result<()> {
        let engine = Engine::start(&chosen_bundle(self.model)?, self.model)?;
        let mut ranking = Ranking { engine, count: self.count, kept: BTreeMap::new(), texts: HashSet::new(), seen: 0 };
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
        let analyses = self.engine.intake(Lane::Main).analyze_all(reviews.iter().cloned())?;
        for (Review { id, text, .. }, analysis) in reviews.into_iter().zip(analyses) {
            if !self.texts.insert(likeness(&text)) {
                continue;
            }
            // The bits of a float that is not negative are in the float's order.
            let weakest =
                analysis.found.aspects.iter().map(|aspect| aspect.confidence.to_bits()).min().unwrap_or(u32::MAX);
            let example =
                Example { id, text, lang: Some(analysis.lang), labels: analysis.found.aspects, ..Example::default() };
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
