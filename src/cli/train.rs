//! `aspectd train`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use crate::config::{Settings, UsageError};
use crate::train::{self, Folders, Recipe};

#[derive(Args)]
pub struct Train {
    /// A TOML file that names the data and the stages
    recipe: PathBuf,
    /// Where to write the bundle
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The folder that the recipe's files are in
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Where to keep checkpoints; by default in the cache, under the recipe's name
    #[arg(long, value_name = "DIR")]
    work: Option<PathBuf>,
    /// Replaces the recipe's encoder, as in google-bert/bert-base-multilingual-cased
    #[arg(long, value_name = "NAME")]
    encoder: Option<String>,
    /// Replaces the recipe's target language
    #[arg(long, value_name = "LANG")]
    target: Option<String>,
    /// Replaces the recipe's seed
    #[arg(long)]
    seed: Option<u64>,
}

impl Train {
    pub fn run(self, settings: &Settings) -> Result<ExitCode> {
        let mut recipe = Recipe::load(&self.recipe).map_err(|error| UsageError(format!("{error:#}")))?;
        recipe.encoder = self.encoder.unwrap_or(recipe.encoder);
        recipe.target = self.target.or(recipe.target);
        recipe.seed = self.seed.unwrap_or(recipe.seed);
        let recipe = recipe.with_target_filled_in();
        let beside_recipe =
            recipe.data_dir.as_ref().map(|folder| self.recipe.parent().unwrap_or(Path::new("")).join(folder));
        let folders = Folders {
            data: self.data.or(beside_recipe).unwrap_or_else(|| settings.data_dir()),
            work: self.work.unwrap_or_else(|| settings.cache_dir().join("train").join(&recipe.name)),
            out: self.out,
        };
        let manifest = train::train(&recipe, &folders, settings)?;
        for (name, score) in &manifest.scores {
            tracing::info!("F1 on {name} is {:.1}", score.mean_f1);
        }
        tracing::info!(
            "the bundle is in {}; the checkpoints in {} may be deleted",
            folders.out.display(),
            folders.work.display()
        );
        writeln!(io::stdout(), "{}", manifest.version)?;
        Ok(ExitCode::SUCCESS)
    }
}
