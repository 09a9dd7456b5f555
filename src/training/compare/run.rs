//! Trains each model on each set and tests it on all of them. Every bundle and every cell is kept
//! under a hash of what went into it, so a second run does only what is missing.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use aspectd_core::checksum;
use aspectd_core::review::{Analysis, Review};
use aspectd_inference::engine::{Engine, Lane};
use aspectd_inference::{Bundle, ModelSettings};
use aspectd_system::UsageError;

use super::protocol::{Matcher, Sample};
use super::results::{Cell, Comparison, Entry, Measured};
use super::study::{Entrant, Study};
use crate::corpus::Example;
use crate::eval::Counts;
use crate::train::{DataSet, Folders, Recipe, Training};

pub struct Run<'a> {
    pub study: &'a Study,
    pub data: &'a Path,
    pub work: &'a Path,
    /// The models whose missing cells are run, or none for all. The others show what earlier runs left.
    pub only: &'a [String],
    pub training: Training<'a>,
}

impl Run<'_> {
    pub fn compare(&self) -> Result<Comparison> {
        let study = self.study;
        let names: Vec<_> = study.models.iter().map(|model| model.name.clone()).collect();
        if let Some(name) = self.only.iter().find(|name| !names.contains(name)) {
            return Err(UsageError(format!("the study has no model {name}; it has {}", names.join(", "))).into());
        }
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
        let ModelSettings { device, workers, batch_tokens, .. } = self.training.model;
        let serving = format!("{:?}", (env!("CARGO_PKG_VERSION"), model.decoding, device, workers, batch_tokens));
        let file = folder.join(format!("cell-{}.json", &checksum(serving + &fingerprint(&to.test))[..12]));
        if let Some(measured) = fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok()) {
            return Ok(Some(measured));
        }
        let is_chosen = self.only.is_empty() || self.only.contains(&model.name);
        if !(is_chosen && model.speaks(&from.set.lang) && model.speaks(&to.set.lang)) {
            return Ok(None);
        }
        tracing::info!(model = model.name, train = from.set.name, test = to.set.name, records = train.len(), "running");
        let bundle = self.trained(&recipe, train, &from.dev, &folder)?;
        let settings = ModelSettings { decoding: model.decoding, ..self.training.model.clone() };
        let measured = test(&Engine::start(&bundle, &settings)?, to)?;
        aspectd_system::files::write(Some(file.as_ref()), &serde_json::to_vec(&measured)?)?;
        Ok(Some(measured))
    }

    fn trained(&self, recipe: &Recipe, train: &[Example], dev: &[Example], folder: &Path) -> Result<Bundle> {
        let [work, out]: [PathBuf; 2] = ["checkpoints", "bundle"].map(|name| folder.join(name));
        if Bundle::open(&out).is_err() {
            let set = |name: &str, examples: &[Example]| {
                (name.to_owned(), DataSet::new(recipe, name, examples.to_vec(), fingerprint(examples), |_| false))
            };
            let folders = Folders { work, out: out.clone() };
            self.training.run(recipe, &[set("train", train), set("dev", dev)].into(), None, &folders)?;
            fs::remove_dir_all(folders.work)?;
        }
        Bundle::open(&out)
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
    let analyses = engine.alone(Lane::Evaluation).analyze_all(sample.test.iter().map(review))?;
    let seconds = started.elapsed().as_secs_f64();
    let matcher = Matcher::new(&sample.set.lang);
    let count = |(example, analysis): (&Example, Analysis)| {
        matcher.count(
            example,
            analysis.found.aspects.iter().map(|aspect| (aspect.span.of(&example.text), aspect.polarity)),
        )
    };
    let counts: Counts = sample.test.iter().zip(analyses).map(count).sum();
    let [precision, recall, f1] = [counts.precision(), counts.recall(), counts.f1()].map(|per_cent| per_cent / 100.0);
    Ok(Measured { precision, recall, f1, sentences: sample.test.len(), seconds, discards: engine.discards() })
}
