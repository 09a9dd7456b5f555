//! A recipe: which data, which stages, and what to export. docs/training.md explains each key.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use aspectd_core::text::Windowing;
use aspectd_formats::encoding::read_text;
use aspectd_inference::Kind;
use aspectd_inference::manifest::Terms;
use aspectd_system::UsageError;
use serde::{Deserialize, Serialize};

use crate::corpus::augment::Augmentation;
use crate::corpus::bundled::Part;

const SCHEMA: &str = "aspectd.recipe/1";
/// In place of an earlier stage, this names the model that serves.
pub const LIVE: &str = "live";

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub schema: String,
    pub name: String,
    #[serde(default)]
    pub kind: Kind,
    #[serde(default)]
    pub seed: u64,
    /// The pretrained model of the tokenizer, and of every stage that names no other. A recipe
    /// that uses the live model has that model's tokenizer.
    pub encoder: Option<String>,
    /// With `open`, every source must allow a commercial model. By default, as the live model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terms: Option<Terms>,
    /// Of every pretrained model that the recipe names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoder_terms: Option<Terms>,
    /// Stands for `{target}` in file patterns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// Where the data files are, relative to the recipe.
    pub data_dir: Option<PathBuf>,
    #[serde(default = "default_window_tokens")]
    pub window_tokens: usize,
    /// Neighbouring sentences are read together up to this length. By default as the live model
    /// reads them, or else each alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context_tokens: Option<usize>,
    /// Also learn opinion words and their links. A recipe that uses a live model which has them always does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub opinions: bool,
    pub vocabulary: Option<Vocabulary>,
    /// Files whose sentences no stage may train on, besides those of every dev set.
    #[serde(default)]
    pub hold_out: Vec<String>,
    pub data: BTreeMap<String, Data>,
    /// The data that chooses each stage's epoch and tunes the bundle.
    pub dev: Vec<String>,
    /// Data that is never trained on, and that a retraining cycle reports scores for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub test: Vec<String>,
    #[serde(rename = "stage")]
    pub stages: Vec<Stage>,
    /// Where the recipe's file lies.
    #[serde(skip)]
    pub folder: PathBuf,
}

fn default_window_tokens() -> usize {
    96
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Vocabulary {
    pub size: usize,
    /// The data whose pieces are all kept.
    pub cover: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Data {
    #[serde(default)]
    pub files: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terms: Option<Terms>,
    /// In place of files, a part of the project's corpus that is in the binary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bundled: Option<Part>,
    /// The files are found from the recipe's folder, and not from the data folder.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub beside_recipe: bool,
    /// A file beside the recipe that holds labels for the files' texts, without those texts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<PathBuf>,
    /// Undo the spaces that a tokeniser put around punctuation.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub detokenise: bool,
    /// Ignore the opinion words and implicit opinions, as of a set that draws their edges another way.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub targets_only: bool,
    /// In place of files, what a retraining cycle gathers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<Fresh>,
    /// Keep only the sentences that these files hold too.
    #[serde(default)]
    pub also_in: Vec<String>,
    #[serde(default)]
    pub languages: Vec<String>,
    /// Ignore the labels, if there are any.
    #[serde(default)]
    pub unlabelled: bool,
    pub augment: Option<Augmentation>,
    /// How many examples to sample, or to generate.
    pub count: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fresh {
    Corrections,
    Recent,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Stage {
    pub name: String,
    pub encoder: Option<String>,
    /// An earlier stage to go on from, in place of a pretrained encoder.
    pub start_from: Option<String>,
    pub layers: Option<usize>,
    pub frozen_layers: usize,
    pub train: Vec<Source>,
    pub epochs: usize,
    pub learning_rate: f64,
    pub batch_tokens: usize,
    pub dropout: f64,
    /// Earlier stages and their weights.
    pub teachers: BTreeMap<String, f64>,
    pub loss: Loss,
    pub label_weight: f64,
    pub features: Option<Features>,
    /// The share of the weights that it started from in those that it ends with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_start: Option<f64>,
}

impl Default for Stage {
    fn default() -> Self {
        Self {
            name: String::new(),
            encoder: None,
            start_from: None,
            layers: None,
            frozen_layers: 0,
            train: Vec::new(),
            epochs: 3,
            learning_rate: 6e-5,
            batch_tokens: 768,
            dropout: 0.1,
            teachers: BTreeMap::new(),
            loss: Loss::Kl,
            label_weight: 0.0,
            features: None,
            keep_start: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub data: String,
    /// Windows drawn in each epoch. By default, each once.
    pub per_epoch: Option<usize>,
    /// Learn this data from its own labels, which spares the teachers a pass over it.
    #[serde(default)]
    pub labels_only: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Loss {
    Kl,
    Mse,
}

/// Makes a layer of the student predict a layer of its teacher.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Features {
    pub teacher_layer: usize,
    pub student_layer: usize,
    pub weight: f64,
}

impl Recipe {
    /// Gives `data_dir` as a path that holds from the working directory.
    pub fn load(path: &Path) -> Result<(Self, Option<PathBuf>), UsageError> {
        let recipe = read_text(path).and_then(|toml| Self::parse(&toml));
        let recipe =
            recipe.map_err(|error| UsageError(format!("cannot use the recipe {}: {error:#}", path.display())))?;
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        let data_dir = recipe.data_dir.as_ref().map(|data| folder.join(data));
        Ok((Self { folder, ..recipe }, data_dir))
    }

    pub fn parse(toml: &str) -> Result<Self> {
        let recipe: Self = toml::from_str(toml)?;
        recipe.validate().map(|()| recipe)
    }

    pub fn windowing(&self) -> Windowing {
        Windowing { window_tokens: self.window_tokens, context_tokens: self.context_tokens.unwrap_or(0) }
    }

    pub fn uses_live_model(&self) -> bool {
        self.stages.iter().any(|stage| stage.teachers.keys().chain(&stage.start_from).any(|name| name == LIVE))
    }

    pub fn has_data_for_every_stage(&self) -> bool {
        self.stages.iter().all(|stage| !stage.train.is_empty())
    }

    pub fn is_held_out(&self, data: &String) -> bool {
        self.dev.contains(data) || self.test.contains(data)
    }

    /// Writes the target language into the file patterns.
    pub fn with_target_filled_in(mut self) -> Self {
        if let Some(target) = &self.target {
            let of_data = self.data.values_mut().flat_map(|data| data.files.iter_mut().chain(&mut data.also_in));
            of_data.chain(&mut self.hold_out).for_each(|pattern| *pattern = pattern.replace("{target}", target));
        }
        self
    }

    pub(super) fn validate(&self) -> Result<()> {
        ensure!(self.schema == SCHEMA, "the schema is {}, and this release reads {SCHEMA}", self.schema);
        ensure!((16..=510).contains(&self.window_tokens), "window_tokens must be from 16 to 510");
        ensure!(!self.stages.is_empty(), "there is no [[stage]]");
        ensure!(!self.dev.is_empty(), "dev names no data");
        ensure!(self.terms != Some(Terms::Own), "a model's terms are open or research");
        for name in self.data.keys().chain([&self.name]).chain(self.stages.iter().map(|stage| &stage.name)) {
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
            ensure!(is_plain && !name.is_empty(), "the name {name:?} must be made of letters, digits, - and _");
        }
        let sources = self.stages.iter().flat_map(|stage| &stage.train).map(|source| &source.data);
        for name in sources
            .chain(&self.dev)
            .chain(&self.test)
            .chain(self.vocabulary.iter().flat_map(|vocabulary| &vocabulary.cover))
        {
            ensure!(self.data.contains_key(name), "there is no [data.{name}]");
        }
        for (name, data) in &self.data {
            ensure!(!(self.dev.contains(name) && self.test.contains(name)), "data.{name} is both dev and test");
            let origins = [!data.files.is_empty(), data.from.is_some(), data.bundled.is_some()];
            ensure!(
                origins.iter().filter(|&&is_given| is_given).count() == 1,
                "data.{name} needs either files, from or bundled"
            );
            ensure!(data.from.is_none() || !self.is_held_out(name), "data.{name} is held out, so it needs files");
        }
        if self.uses_live_model() {
            ensure!(self.vocabulary.is_none(), "the live model has its own vocabulary; remove [vocabulary]");
        } else {
            ensure!(self.encoder.is_some(), "encoder is missing");
        }
        ensure!(self.kind != Kind::Span || !self.opinions, "a span model takes no opinions");
        ensure!(self.kind == Kind::Tagger || self.context_tokens.is_none(), "only a tagger takes context_tokens");
        if self.kind == Kind::Generator {
            ensure!(self.vocabulary.is_none(), "a generator keeps its whole vocabulary; remove [vocabulary]");
        }
        for (index, stage) in self.stages.iter().enumerate() {
            self.validate_stage(stage, &self.stages[..index]).with_context(|| format!("stage {}", stage.name))?;
        }
        Ok(())
    }

    fn validate_stage(&self, stage: &Stage, earlier: &[Stage]) -> Result<()> {
        let is_earlier = |name: &String| name == LIVE || earlier.iter().any(|other| other.name == *name);
        ensure!(!is_earlier(&stage.name), "this name is taken");
        ensure!(
            stage.start_from.is_some() || stage.encoder.is_some() || self.encoder.is_some(),
            "it needs an encoder or start_from"
        );
        for name in stage.teachers.keys().chain(&stage.start_from) {
            ensure!(is_earlier(name), "{name} is not an earlier stage");
        }
        ensure!(
            stage.start_from.is_none() || (stage.encoder.is_none() && stage.layers.is_none()),
            "start_from goes with neither encoder nor layers"
        );
        let can_blend = stage.start_from.is_some() && self.kind != Kind::Generator;
        ensure!(
            stage.keep_start.is_none_or(|share| can_blend && (0.0..1.0).contains(&share)),
            "keep_start must be from 0 to below 1, and needs start_from and a tagger or a span model"
        );
        ensure!(!stage.train.is_empty() && stage.epochs > 0, "it needs data in train, and at least one epoch");
        ensure!(
            stage.learning_rate > 0.0 && (0.0..1.0).contains(&stage.dropout),
            "learning_rate must be positive, and dropout below 1"
        );
        ensure!(self.kind == Kind::Tagger || stage.teachers.is_empty(), "only a tagger can have teachers");
        ensure!(
            self.kind != Kind::Generator || (stage.layers.is_none() && stage.frozen_layers == 0),
            "a generator trains all its layers; remove layers and frozen_layers"
        );
        ensure!(stage.teachers.values().all(|&weight| weight > 0.0), "teachers' weights must be positive");
        let has_one_teacher = stage.teachers.len() == 1 && !stage.teachers.contains_key(LIVE);
        ensure!(stage.features.is_none() || has_one_teacher, "features need exactly one teacher, an earlier stage");
        if let Some(features) = stage.features {
            let teacher = earlier.iter().find(|other| stage.teachers.contains_key(&other.name));
            let has_layer = |layers: Option<usize>, layer| (1..=layers.unwrap_or(usize::MAX)).contains(&layer);
            let is_valid = has_layer(stage.layers, features.student_layer)
                && has_layer(teacher.and_then(|teacher| teacher.layers), features.teacher_layer);
            ensure!(is_valid, "features names a layer that does not exist; layers count from 1");
        }
        for Source { data, labels_only, .. } in &stage.train {
            ensure!(!self.is_held_out(data), "{data} is dev or test data, which cannot be trained on");
            ensure!(
                self.data[data].is_labelled() || !(stage.teachers.is_empty() || *labels_only),
                "{data} has no labels, so it needs a teacher"
            );
        }
        Ok(())
    }
}

impl Data {
    pub fn is_labelled(&self) -> bool {
        !self.unlabelled && self.from != Some(Fresh::Recent) && self.augment.is_none_or(Augmentation::keeps_labels)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shipped_recipe_is_valid_and_names_its_target() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../config/recipes");
        let files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        assert!(!files.is_empty());
        for file in files {
            let recipe = Recipe::load(&file).unwrap().0.with_target_filled_in();
            assert_eq!(file.file_stem().unwrap(), recipe.name.as_str());
            assert!(!serde_json::to_string(&recipe).unwrap().contains("{target}"), "{file:?}");
        }
    }
}
