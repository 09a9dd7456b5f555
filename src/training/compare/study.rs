//! A study file: which models to train on which sets. docs/model-kinds.md explains each key.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use aspectd_formats::encoding::read_text;
use aspectd_inference::Constraint;
use aspectd_system::UsageError;
use serde::Deserialize;

use crate::train::Recipe;

const SCHEMA: &str = "aspectd.study/1";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Study {
    schema: String,
    #[serde(default)]
    pub seed: u64,
    pub data_dir: Option<PathBuf>,
    pub records: Option<usize>,
    pub translated_records: Option<usize>,
    #[serde(rename = "model")]
    pub models: Vec<Entrant>,
    #[serde(rename = "set")]
    pub sets: Vec<Set>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entrant {
    pub name: String,
    recipe: PathBuf,
    encoder: Option<String>,
    #[serde(default)]
    pub decoding: Constraint,
    /// If there are any, only cells in these languages are run.
    #[serde(default)]
    pub languages: Vec<String>,
    /// F1 to show beside ours, by training set and then by test set.
    #[serde(default)]
    pub published: BTreeMap<String, BTreeMap<String, f64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Set {
    pub name: String,
    pub lang: String,
    pub domain: String,
    pub train: Vec<String>,
    #[serde(default)]
    pub dev: Vec<String>,
    pub test: Vec<String>,
    /// The training set with projected labels, by language.
    #[serde(default)]
    pub translations: BTreeMap<String, Vec<String>>,
}

impl Study {
    /// The paths in the result hold from the working directory.
    pub fn load(path: &Path) -> Result<Self, UsageError> {
        let study = read_text(path).and_then(|toml| Self::parse(&toml, path.parent().unwrap_or(Path::new(""))));
        study.map_err(|error| UsageError(format!("cannot use the study {}: {error:#}", path.display())))
    }

    fn parse(toml: &str, folder: &Path) -> Result<Self> {
        let mut study: Self = toml::from_str(toml)?;
        ensure!(study.schema == SCHEMA, "the schema is {}, and this release reads {SCHEMA}", study.schema);
        ensure!(study.records != Some(0), "records must be at least 1");
        study.data_dir = study.data_dir.map(|data| folder.join(data));
        let sets: Vec<_> = study.sets.iter().map(|set| &set.name).collect();
        for names in [&sets, &study.models.iter().map(|model| &model.name).collect()] {
            for (index, name) in names.iter().enumerate() {
                ensure!(!names[..index].contains(name), "the name {name:?} is used twice");
            }
        }
        for model in &mut study.models {
            model.recipe = folder.join(&model.recipe);
            model.recipe(study.seed).with_context(|| format!("model {}", model.name))?;
            for name in model.published.iter().flat_map(|(train, tests)| tests.keys().chain([train])) {
                ensure!(
                    sets.contains(&name),
                    "model {} has a published figure for {name}, which is no set",
                    model.name
                );
            }
        }
        Ok(study)
    }
}

impl Entrant {
    pub fn recipe(&self, seed: u64) -> Result<Recipe> {
        let recipe = Recipe::load(&self.recipe)?.0;
        ensure!(
            recipe.data.keys().eq(["dev", "train"]) && recipe.dev == ["dev"] && !recipe.uses_live_model(),
            "its recipe must have only the data `train` and `dev`, which the study fills, and not use the live model"
        );
        Ok(Recipe { encoder: self.encoder.clone().or(recipe.encoder), seed, ..recipe })
    }

    pub fn speaks(&self, lang: &String) -> bool {
        self.languages.is_empty() || self.languages.contains(lang)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_study_and_its_recipes_are_valid() {
        let study = Study::load(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../config/comparison.toml")).unwrap();
        assert_eq!((study.sets.len(), study.records), (5, Some(857)));
    }
}
