//! `aspectd data uncertain`: the reviews that a correction would teach the model most about.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::flags::{FileFlags, KafkaFlags, ModelFlags};
use crate::config::Settings;
use crate::corpus::{self, Example, Label, LabelledFormat, likeness};
use crate::engine::{Engine, Lane};
use crate::registry::chosen_bundle;
use crate::retrain::recent;
use crate::review::Review;

const REVIEWS_AT_ONCE: usize = 1024;

#[derive(Args)]
pub struct Uncertain {
    /// Files of reviews, or - for standard input; by default the newest reviews of the input topics
    files: Vec<PathBuf>,
    /// How many to print
    #[arg(long, value_name = "N", default_value_t = 100)]
    count: usize,
    #[command(flatten)]
    file: FileFlags,
    #[command(flatten)]
    kafka: KafkaFlags,
    #[command(flatten)]
    model: ModelFlags,
}

/// The least certain so far, by the confidence of their weakest aspect and then by arrival.
struct Ranking {
    engine: Engine,
    count: usize,
    kept: BTreeMap<(u32, usize), Example>,
    texts: HashSet<String>,
    seen: usize,
}

impl Uncertain {
    pub fn run(self, mut settings: Settings) -> Result<()> {
        self.kafka.apply(&mut settings);
        self.model.apply(&mut settings);
        let engine = Engine::start(&chosen_bundle(&settings.model)?, &settings)?;
        let mut ranking = Ranking { engine, count: self.count, kept: BTreeMap::new(), texts: HashSet::new(), seen: 0 };
        if self.files.is_empty() {
            let sample = recent::sample(&settings, settings.retrain.sample_size.max(self.count.saturating_mul(10)))?;
            let review = |Example { id, text, lang, .. }| Review { id, text, lang, ..Review::default() };
            ranking.add(sample.into_iter().map(review).collect())?;
        }
        let (reader, mut bad) = (self.file.reader(&settings), 0);
        for file in &self.files {
            let mut reviews = Vec::new();
            for record in reader.open(file).with_context(|| file.display().to_string())? {
                let record = record.with_context(|| format!("the rest of {} cannot be read", file.display()))?;
                match record.review {
                    Ok(review) => reviews.push(review),
                    Err(cause) => {
                        eprintln!("error: {}: line {}: {cause}", file.display(), record.line);
                        bad += 1;
                    }
                }
                if reviews.len() == REVIEWS_AT_ONCE {
                    ranking.add(std::mem::take(&mut reviews))?;
                }
            }
            ranking.add(reviews)?;
        }
        let mut out = BufWriter::new(io::stdout().lock());
        corpus::write(&ranking.kept.into_values().collect::<Vec<_>>(), LabelledFormat::Jsonl, &mut out)?;
        out.flush()?;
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
            let weakest = analysis.aspects.iter().map(|aspect| aspect.confidence.to_bits()).min().unwrap_or(u32::MAX);
            let labels = analysis.aspects.iter().map(|aspect| Label { span: aspect.span, polarity: aspect.polarity });
            let example =
                Example { id, text, lang: Some(analysis.lang), labels: labels.collect(), ..Example::default() };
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
