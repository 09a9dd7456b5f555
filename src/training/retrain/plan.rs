//! The retraining recipe, with the user's own held-out sets joined to it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use aspectd_inference::engine::Router;
use aspectd_inference::manifest::{Manifest, Terms};
use aspectd_system::UsageError;

use crate::eval::{self, Scores};
use crate::settings::{RetrainSettings, TrainSettings};
use crate::train::{self, Data, DataSet, DataSets, Recipe};

const BUILT_IN: &str = include_str!("../builtin/retrain.toml");
const BUILT_IN_OPEN: &str = include_str!("../builtin/retrain-open.toml");
pub const OWN_DEV: &str = "own-dev";
const OWN_TEST: &str = "own-test";

/// The built-in recipe depends on the live model's terms.
pub struct Plans {
    open: Plan,
    other: Plan,
}

impl Plans {
    pub fn new(retrain: &RetrainSettings, train: &TrainSettings) -> Result<Self> {
        let mut open = Plan::new(BUILT_IN_OPEN, retrain, train)?;
        // Whatever replaces an open model must be open, even if it is trained from the start.
        open.recipe.terms.get_or_insert(Terms::Open);
        Ok(Self { open, other: Plan::new(BUILT_IN, retrain, train)? })
    }

    pub fn for_model(&self, live: &Manifest) -> &Plan {
        if live.terms == Some(Terms::Open) { &self.open } else { &self.other }
    }
}

#[derive(Clone)]
pub struct Plan {
    pub recipe: Recipe,
    pub data_dir: PathBuf,
}

impl Plan {
    fn new(built_in: &str, retrain: &RetrainSettings, train: &TrainSettings) -> Result<Self> {
        let (recipe, data_dir) = match &retrain.recipe {
            Some(file) => Recipe::load(file)?,
            None => (Recipe::parse(built_in)?, None),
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
                recipe.data.insert(
                    name.to_owned(),
                    Data { files: absolute(files)?, terms: Some(Terms::Own), ..Data::default() },
                );
                role.push(name.to_owned());
            }
        }
        Ok(Self { recipe, data_dir: data_dir.unwrap_or_else(|| train.data_dir()) })
    }

    /// Reads each dev set, and gives their names. Fails as a cycle would over its sources' terms.
    pub fn check(&self, live: &Manifest) -> Result<&[String]> {
        let (recipe, mut sets) = (&self.recipe, DataSets::new());
        for name in recipe.data.keys() {
            let set = match recipe.dev.contains(name) {
                true => train::read_held_out(recipe, name, &self.data_dir)?,
                false => DataSet::new(recipe, name, Vec::new(), String::new(), |_| false),
            };
            sets.insert(name.clone(), set);
        }
        train::terms::of_model(recipe, &sets, recipe.uses_live_model().then_some(live))?;
        Ok(&recipe.dev)
    }

    /// F1 on each dev set, as it is on disk now.
    pub fn score(&self, model: &Router) -> Result<BTreeMap<String, BTreeMap<String, f64>>> {
        let score = |name: &String| {
            let set = train::read_held_out(&self.recipe, name, &self.data_dir)?;
            Ok((name.clone(), Scores::of(&eval::evaluate(model, &set.examples)?).f1()))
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
