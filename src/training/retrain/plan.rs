//! The retraining recipe, with the user's own held-out sets joined to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use aspectd_inference::engine::{Engine, Lane};
use aspectd_system::UsageError;

use crate::eval::{self, Scores};
use crate::settings::{RetrainSettings, TrainSettings};
use crate::train::{self, Data, Recipe};

const BUILT_IN: &str = include_str!("../builtin/retrain.toml");
pub const OWN_DEV: &str = "own-dev";
const OWN_TEST: &str = "own-test";

pub struct Plan {
    pub recipe: Recipe,
    pub data_dir: PathBuf,
}

impl Plan {
    pub fn new(retrain: &RetrainSettings, train: &TrainSettings) -> Result<Self> {
        let (recipe, data_dir) = match &retrain.recipe {
            Some(file) => Recipe::load(file)?,
            None => (Recipe::parse(BUILT_IN)?, None),
        };
        let mut recipe = recipe.with_target_filled_in();
        for (name, files, role) in
            [(OWN_DEV, &retrain.held_out, &mut recipe.dev), (OWN_TEST, &retrain.test, &mut recipe.test)]
        {
            ensure!(
                !recipe.data.contains_key(name),
                UsageError(format!("a retraining recipe cannot have a data.{name}"))
            );
            if !files.is_empty() {
                recipe.data.insert(name.to_owned(), Data { files: absolute(files)?, ..Data::default() });
                role.push(name.to_owned());
            }
        }
        Ok(Self { recipe, data_dir: data_dir.unwrap_or_else(|| train.data_dir()) })
    }

    /// Reads each dev set, and gives their names.
    pub fn check(&self) -> Result<&[String]> {
        self.recipe
            .dev
            .iter()
            .try_for_each(|name| train::read_held_out(&self.recipe, name, &self.data_dir).map(drop))?;
        Ok(&self.recipe.dev)
    }

    /// F1 on each dev set, as it is on disk now.
    pub fn score(&self, engine: &Engine) -> Result<BTreeMap<String, BTreeMap<String, f64>>> {
        let score = |name: &String| {
            let set = train::read_held_out(&self.recipe, name, &self.data_dir)?;
            Ok((name.clone(), Scores::of(&eval::evaluate(&engine.alone(Lane::Evaluation), &set.examples)?).f1()))
        };
        self.recipe.dev.iter().map(score).collect()
    }
}

/// The settings' patterns start from the working directory, and a recipe's from its data folder.
pub fn absolute(patterns: &[String]) -> Result<Vec<String>> {
    let here = glob::Pattern::escape(&std::env::current_dir()?.to_string_lossy());
    let pattern = |given: &String| if Path::new(given).exists() { glob::Pattern::escape(given) } else { given.clone() };
    Ok(patterns.iter().map(|given| Path::new(&here).join(pattern(given)).to_string_lossy().into_owned()).collect())
}
