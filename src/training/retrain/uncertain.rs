//! Picks reviews to label: those that would teach the model most, or a fair sample to judge it by.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use aspectd_core::review::Review;
use aspectd_formats::files::{FileReader, Problem};
use aspectd_inference::ModelSettings;
use aspectd_inference::engine::{Engines, Lane};
use aspectd_kafka::StreamSettings;
use aspectd_registry::chosen_bundle;

use super::recent;
use crate::corpus::{self, Example, LabelledFormat, likeness, lot};

/// Ranks before any aspect that is more likely right than wrong, and leaves room for the doubtful ones.
const NOTHING_FOUND: f32 = 0.4;
const REVIEWS_AT_ONCE: usize = 1024;

pub struct Picking<'a> {
    /// With none, the newest reviews of the input topics are read.
    pub files: &'a [PathBuf],
    pub reader: FileReader,
    pub stream: &'a StreamSettings,
    pub sample_size: usize,
    pub model: &'a ModelSettings,
    pub count: usize,
    /// With a seed they are drawn at random, whatever the model makes of them.
    pub seed: Option<u64>,
}

/// The least certain so far, by the confidence of their weakest aspect and then by arrival.
struct Ranking {
    engines: Engines,
    count: usize,
    kept: BTreeMap<(u32, usize), Example>,
    texts: HashSet<String>,
    seen: usize,
}

impl Picking<'_> {
    /// Writes them with the model's answers, to standard output if there is no file.
    pub fn write(&self, format: LabelledFormat, out: Option<&Path>) -> Result<()> {
        let engines = Engines::start(self.model, chosen_bundle)?;
        let mut ranking = Ranking { engines, count: self.count, kept: BTreeMap::new(), texts: HashSet::new(), seen: 0 };
        let (mut reviews, mut bad, size) = (Vec::new(), 0, self.sample_size.max(self.count.saturating_mul(10)));
        if self.files.is_empty() {
            reviews = match self.seed {
                Some(_) => recent::newest(self.stream, size)?,
                None => recent::sample(self.stream, size)?.iter().map(Example::review).collect(),
            };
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
            match self.seed {
                Some(seed) if reviews.len() / 2 > self.count => draw(&mut reviews, self.count, seed),
                None if reviews.len() == REVIEWS_AT_ONCE => ranking.add(std::mem::take(&mut reviews))?,
                _ => {}
            }
        }
        self.seed.iter().for_each(|&seed| draw(&mut reviews, self.count, seed));
        ranking.add(reviews)?;
        let mut picked = Vec::from_iter(ranking.kept);
        // Somebody who stops half way must still have a fair sample.
        picked.sort_by_key(|((_, place), _)| self.seed.map(|_| *place));
        corpus::save(&Vec::from_iter(picked.into_iter().map(|(_, example)| example)), format, out)?;
        ensure!(bad == 0, "{bad} records could not be read");
        Ok(())
    }
}

/// Keeps so many different texts. Each has its own lot, so drawing in rounds is drawing once.
fn draw(reviews: &mut Vec<Review>, count: usize, seed: u64) {
    reviews.retain(|review| !likeness(&review.text).is_empty());
    reviews.sort_by_cached_key(|review| lot(&review.text, seed));
    reviews.dedup_by_key(|review| likeness(&review.text));
    reviews.truncate(count);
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
