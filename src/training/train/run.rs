//! The steps of one run, from gathered data to a bundle in its folder.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use aspectd_core::checksum;
use aspectd_core::text::Tokenizer;
use aspectd_formats::InputSettings;
use aspectd_inference::manifest::Manifest;
use aspectd_inference::runtime::Runtime;
use aspectd_inference::{Bundle, Kind, ModelSettings, bundle};
use aspectd_registry::chosen_bundle;
use aspectd_system::UsageError;
use serde_json::json;

use super::data::{DataSets, gather};
use super::following::following;
use super::recipe::Recipe;
use super::stages::Stages;
use super::trainer::Trainer;
use super::{finish, terms, vocabulary, windows};
use crate::settings::TrainSettings;

pub struct Folders {
    /// Holds checkpoints, so that an interrupted run resumes.
    pub work: PathBuf,
    pub out: PathBuf,
}

#[derive(Clone, Copy)]
pub struct Training<'a> {
    pub settings: &'a TrainSettings,
    /// How bundles are run, and which one is live.
    pub model: &'a ModelSettings,
}

impl Training<'_> {
    /// Trains on files below `root`. `input` says how plain reviews among them are read.
    pub fn on_files(self, recipe: &Recipe, root: &Path, input: &InputSettings, folders: &Folders) -> Result<Manifest> {
        if let Some((name, _)) = recipe.data.iter().find(|(_, data)| data.from.is_some()) {
            return Err(UsageError(format!("only `aspectd retrain` can gather data.{name}; give it files")).into());
        }
        let (sets, _) = gather(recipe, root, input)?;
        let live = recipe.uses_live_model().then(|| chosen_bundle(self.model)).transpose()?;
        self.run(recipe, &sets, live.as_ref(), folders)
    }

    /// `live` is the model that serves, if the recipe uses it.
    pub fn run(self, recipe: &Recipe, sets: &DataSets, live: Option<&Bundle>, folders: &Folders) -> Result<Manifest> {
        // Whatever can fail without training fails now, not hours from now.
        let recipe = &live.map_or_else(|| Ok(recipe.clone()), |live| following(recipe, &live.manifest))?;
        ensure!(recipe.has_data_for_every_stage(), "a stage has no labelled data, and only a tagger can teach");
        let terms = terms::of_model(recipe, sets, live.map(|live| &live.manifest))?;
        prepare_out(&folders.out)?;
        Runtime::load(self.model)?;

        fs::create_dir_all(&folders.work)
            .with_context(|| format!("cannot make the work folder {}", folders.work.display()))?;
        let work = &folders.work.canonicalize()?;
        ensure!(work.to_str().is_some(), "the path of the work folder must be valid UTF-8");
        let lock = File::create(work.join(".lock"))?;
        ensure!(
            lock.try_lock().is_ok(),
            "another run is using {}; wait for it, or give --work another folder",
            work.display()
        );
        let trainer = Trainer::set_up(self.settings, work)?;

        let tokenizer_json = match live {
            Some(live) => live.read(bundle::TOKENIZER)?.into_owned(),
            None => pretrained_tokenizer(recipe, sets, &trainer, work)?,
        };
        let tokenizer_file = work.join(format!("tokenizer-{}.json", &checksum(&tokenizer_json)[..12]));
        fs::write(&tokenizer_file, &tokenizer_json)?;
        let tokenizer = Tokenizer::from_json(&tokenizer_json)?;
        let mut windows = BTreeMap::new();
        for (name, set) in sets.iter().filter(|(name, set)| !recipe.test.contains(name) && !set.examples.is_empty()) {
            windows.insert(name.clone(), windows::write(set, name, &tokenizer, recipe, work)?);
        }
        let weights =
            Stages { recipe, trainer: &trainer, work, tokenizer: &tokenizer_file, windows: &windows }.run(live)?;

        let draft = tempfile::tempdir_in(work)?;
        let calibration: Vec<_> =
            recipe.stages.last().iter().flat_map(|stage| &stage.train).map(|source| &windows[&source.data]).collect();
        let out = draft.path();
        let export = match recipe.kind {
            Kind::Generator => {
                json!({"job": "generator-export", "weights": weights, "window_tokens": recipe.window_tokens, "out": out})
            }
            Kind::Tagger | Kind::Span => {
                json!({"job": "export", "weights": weights, "calibration": calibration, "out": out})
            }
        };
        trainer.run(&export, "export the model")?;
        fs::copy(tokenizer_file, draft.path().join(bundle::TOKENIZER))?;
        let shape =
            serde_json::from_slice(&fs::read(weights.join("shape.json"))?).context("the trainer recorded no shape")?;
        let manifest = finish::finish(recipe, sets, terms, shape, live, draft.path(), self.model)?;
        // The manifest goes last, so a folder that was cut short fails its checksums or has none.
        for name in manifest.files.keys().map(String::as_str).chain([bundle::MANIFEST]) {
            fs::copy(draft.path().join(name), folders.out.join(name))
                .with_context(|| format!("cannot write {name} to {}", folders.out.display()))?;
        }
        Ok(manifest)
    }
}

fn prepare_out(out: &Path) -> Result<()> {
    fs::create_dir_all(out)
        .and_then(|()| tempfile::tempfile_in(out))
        .with_context(|| format!("cannot write to {}", out.display()))?;
    let is_ours = !out.join(bundle::MANIFEST).exists() || Bundle::open(out).is_ok();
    ensure!(is_ours, "{} holds a manifest.json that is not a bundle's; give --out another folder", out.display());
    Ok(())
}

fn pretrained_tokenizer(recipe: &Recipe, sets: &DataSets, trainer: &Trainer, work: &Path) -> Result<Vec<u8>> {
    let download = work.join("pretrained-tokenizer.json");
    let job = if recipe.kind == Kind::Generator { "generator-tokenizer" } else { "tokenizer" };
    trainer.run(&json!({"job": job, "model": recipe.encoder, "out": download}), "get the tokenizer")?;
    let mut json = fs::read(download)?;
    if let Some(vocabulary) = &recipe.vocabulary {
        let whole = Tokenizer::from_json(&json)?;
        let mut used = HashSet::new();
        for example in vocabulary.cover.iter().filter_map(|name| sets.get(name)).flat_map(|set| &set.examples) {
            used.extend(
                whole.sentences(&example.text)?.iter().flat_map(|sentence| &sentence.tokens).map(|token| token.id),
            );
        }
        json = vocabulary::prune(&json, &used, vocabulary.size)?;
    }
    Ok(json)
}
