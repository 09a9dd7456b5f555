//! `aspectd train`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use crate::config::{Settings, UsageError};
use crate::registry::chosen_bundle;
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
    /// The bundle that `live` stands for in the recipe; by default the one that serves
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
}

impl Train {
    pub fn run(self, mut settings: Settings) -> Result<ExitCode> {
        let (mut recipe, data_dir) = Recipe::load(&self.recipe)?;
        if let Some((name, _)) = recipe.data.iter().find(|(_, data)| data.from.is_some()) {
            return Err(UsageError(format!("only `aspectd retrain` can gather data.{name}; give it files")).into());
        }
        recipe.encoder = self.encoder.or(recipe.encoder);
        settings.model.path = self.model.or(settings.model.path);
        recipe.target = self.target.or(recipe.target);
        recipe.seed = self.seed.unwrap_or(recipe.seed);
        let recipe = recipe.with_target_filled_in();
        let root = self.data.or(data_dir).unwrap_or_else(|| settings.data_dir());
        let (sets, _) = train::gather(&recipe, &root, &settings.input)?;
        let live = recipe.uses_live_model().then(|| chosen_bundle(&settings.model)).transpose()?;
        let folders = Folders {
            work: self.work.unwrap_or_else(|| settings.cache_dir().join("train").join(&recipe.name)),
            out: self.out,
        };
        let manifest = train::train(&recipe, &sets, live.as_ref(), &folders, &settings)?;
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
