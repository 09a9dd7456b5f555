//! Trains each model on each set and tests it on all of them. Every bundle and every cell is kept
//! under a hash of what went into it, so a second run does only what is missing.

mod protocol;
mod study;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use study::Study;
pub use tables::print;

use crate::checksum;
use crate::config::{ModelSettings, Settings};
use crate::corpus::Example;
use crate::engine::{Discards, Engine, Lane};
use crate::eval::Counts;
use crate::model::Bundle;
use crate::review::{Analysis, Review};
use crate::train::{self, DataSet, Folders, Recipe};
use protocol::{Matcher, Sample};
use study::Entrant;

#[derive(Serialize)]
pub struct Comparison {
    schema: &'static str,
    cells: Vec<Cell>,
}

#[derive(Serialize)]
struct Cell {
    train: String,
    test: String,
    is_same_language: bool,
    is_same_domain: bool,
    /// The paper adds a translation of the training set whenever the languages differ.
    lacks_translation: bool,
    random_f1: f64,
    models: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    name: String,
    published_f1: Option<f64>,
    measured: Option<Measured>,
}

#[derive(Serialize, Deserialize)]
struct Measured {
    precision: f64,
    recall: f64,
    f1: f64,
    sentences: usize,
    seconds: f64,
    discards: Discards,
}

pub struct Run<'a> {
    pub study: &'a Study,
    pub data: &'a Path,
    pub work: &'a Path,
    /// The models whose missing cells are run. The others show what earlier runs left.
    pub models: &'a [String],
    pub settings: &'a Settings,
}

impl Run<'_> {
    pub fn compare(&self) -> Result<Comparison> {
        let study = self.study;
        let samples = study.sets.iter().map(|set| Sample::draw(study, set, self.data)).collect::<Result<Vec<_>>>()?;
        fs::create_dir_all(self.work).with_context(|| format!("cannot make the folder {}", self.work.display()))?;
        let mut cells = Vec::new();
        for (from, to) in samples.iter().flat_map(|from| samples.iter().map(move |to| (from, to))) {
            let translation = from.translations.get(to.set.lang.as_str());
            let train = [&from.train[..], translation.map_or(&[], Vec::as_slice)].concat();
            let entry = |model: &Entrant| {
                let context = || format!("{}, from {} to {}", model.name, from.set.name, to.set.name);
                Ok(Entry {
                    name: model.name.clone(),
                    published_f1: model.published.get(&from.set.name).and_then(|f1| f1.get(&to.set.name)).copied(),
                    measured: self.measure(model, &train, from, to).with_context(context)?,
                })
            };
            cells.push(Cell {
                train: from.set.name.clone(),
                test: to.set.name.clone(),
                is_same_language: from.set.lang == to.set.lang,
                is_same_domain: from.set.domain == to.set.domain,
                lacks_translation: from.set.lang != to.set.lang && translation.is_none(),
                random_f1: Matcher::new(&to.set.lang).random_baseline(&train, &to.test, study.seed).f1() / 100.0,
                models: study.models.iter().map(entry).collect::<Result<_>>()?,
            });
        }
        Ok(Comparison { schema: "aspectd.comparison/1", cells })
    }

    fn measure(&self, model: &Entrant, train: &[Example], from: &Sample, to: &Sample) -> Result<Option<Measured>> {
        let recipe = model.recipe(self.study.seed)?;
        let inputs = [serde_json::to_string(&recipe)?, fingerprint(train), fingerprint(&from.dev)].concat();
        let folder = self.work.join(format!("{}-{}", recipe.name, &checksum(inputs)[..12]));
        let ModelSettings { device, workers, batch_tokens, .. } = &self.settings.model;
        let serving = format!("{:?}", (env!("CARGO_PKG_VERSION"), model.decoding, device, workers, batch_tokens));
        let file = folder.join(format!("cell-{}.json", &checksum(serving + &fingerprint(&to.test))[..12]));
        if let Some(measured) = fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok()) {
            return Ok(Some(measured));
        }
        if !(self.models.contains(&model.name) && model.speaks(&from.set.lang) && model.speaks(&to.set.lang)) {
            return Ok(None);
        }
        tracing::info!(model = model.name, train = from.set.name, test = to.set.name, records = train.len(), "running");
        let bundle = self.trained(&recipe, train, &from.dev, &folder)?;
        let mut settings = self.settings.clone();
        settings.model.decoding = model.decoding;
        let measured = test(&Engine::start(&bundle, &settings)?, to)?;
        fs::write(file, serde_json::to_vec(&measured)?)?;
        Ok(Some(measured))
    }

    fn trained(&self, recipe: &Recipe, train: &[Example], dev: &[Example], folder: &Path) -> Result<Bundle> {
        let [work, out]: [PathBuf; 2] = ["checkpoints", "bundle"].map(|name| folder.join(name));
        if Bundle::open(Some(&out)).is_err() {
            let set = |name: &str, examples: &[Example]| {
                (name.to_owned(), DataSet::new(recipe, name, examples.to_vec(), fingerprint(examples), |_| false))
            };
            let folders = Folders { work, out: out.clone() };
            train::train(recipe, &[set("train", train), set("dev", dev)].into(), None, &folders, self.settings)?;
            fs::remove_dir_all(folders.work)?;
        }
        Bundle::open(Some(&out))
    }
}

fn fingerprint(examples: &[Example]) -> String {
    let line = |example: &Example| {
        let labels: Vec<_> =
            example.labels.iter().map(|label| (label.span.start, label.span.end, label.polarity)).collect();
        serde_json::json!([example.lang, example.text, labels]).to_string()
    };
    checksum(examples.iter().map(line).collect::<String>())
}

fn test(engine: &Engine, sample: &Sample) -> Result<Measured> {
    let review = |example: &Example| Review { lang: example.lang.clone(), ..Review::from_text(&example.text) };
    let started = Instant::now();
    let analyses = engine.intake(Lane::Evaluation).analyze_all(sample.test.iter().map(review))?;
    let seconds = started.elapsed().as_secs_f64();
    let matcher = Matcher::new(&sample.set.lang);
    let count = |(example, analysis): (&Example, Analysis)| {
        matcher.count(example, analysis.aspects.iter().map(|aspect| (aspect.span.of(&example.text), aspect.polarity)))
    };
    let counts: Counts = sample.test.iter().zip(analyses).map(count).sum();
    let [precision, recall, f1] = [counts.precision(), counts.recall(), counts.f1()].map(|per_cent| per_cent / 100.0);
    Ok(Measured { precision, recall, f1, sentences: sample.test.len(), seconds, discards: engine.discards() })
}
