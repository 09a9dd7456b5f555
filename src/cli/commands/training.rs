//! `eval`, `train`, `compare` and `retrain`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use aspectd_registry::{Outcome, Registry};
use aspectd_training::compare::{self, Study};
use aspectd_training::eval::{self, Evaluation};
use aspectd_training::retrain::Cycle;
use aspectd_training::train::{Folders, Recipe};
use clap::Args;

use super::flags::{BuiltinFlag, KafkaFlags, ModelFlags, print};
use super::status::Status;
use crate::settings::Settings;

#[derive(Args)]
pub struct Eval {
    /// Labelled files: SemEval XML, JSON Lines, M-ABSA or one word a line
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Print the scores as JSON
    #[arg(long)]
    json: bool,
    /// Compare with another bundle; `bundled` is the one inside aspectd
    #[arg(long, value_name = "DIR")]
    against: Option<PathBuf>,
    /// Also write a page of plots and errors
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    model: ModelFlags,
}

impl Eval {
    pub fn run(self, mut settings: Settings) -> Result<()> {
        self.model.apply(&mut settings);
        let (against, report) = (self.against.as_deref(), self.report.as_deref());
        print(&Evaluation { files: &self.data, model: &settings.model, against, report }.run()?, self.json, eval::print)
    }
}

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
    #[command(flatten)]
    builtin: BuiltinFlag,
}

impl Train {
    pub fn run(self, mut settings: Settings) -> Result<()> {
        let (mut recipe, data_dir) = Recipe::load(&self.recipe)?;
        if let Some(encoder) = self.encoder.filter(|name| recipe.encoder.as_ref() != Some(name)) {
            (recipe.encoder, recipe.encoder_terms) = (Some(encoder), None);
        }
        recipe.target = self.target.or(recipe.target);
        recipe.seed = self.seed.unwrap_or(recipe.seed);
        self.builtin.apply(&mut settings);
        settings.model.path = self.model.or(settings.model.path);
        let root = self.data.or(data_dir).unwrap_or_else(|| settings.train.data_dir());
        let work = self.work.unwrap_or_else(|| settings.train.cache_dir.join("train").join(&recipe.name));
        let folders = Folders { work, out: self.out };
        let manifest =
            settings.training().on_files(&recipe.with_target_filled_in(), &root, &settings.input, &folders)?;
        for (name, score) in &manifest.scores {
            tracing::info!("F1 on {name} is {:.1}", score.mean_f1);
        }
        let (out, work) = (folders.out.display(), folders.work.display());
        tracing::info!("the bundle is in {out}; the checkpoints in {work} may be deleted");
        Ok(writeln!(io::stdout(), "{}", manifest.version)?)
    }
}

#[derive(Args)]
pub struct Compare {
    /// A TOML file that names the models and the sets, as config/comparison.toml does
    study: PathBuf,
    /// The folder that the study's files are in
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Where to keep bundles and results; by default in the cache
    #[arg(long, value_name = "DIR")]
    work: Option<PathBuf>,
    /// Run only these models, with commas between; the others show their earlier results
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// Print every figure as JSON
    #[arg(long)]
    json: bool,
}

impl Compare {
    pub fn run(self, settings: Settings) -> Result<()> {
        let study = Study::load(&self.study)?;
        let run = compare::Run {
            study: &study,
            data: &self.data.or(study.data_dir.clone()).unwrap_or_else(|| settings.train.data_dir()),
            work: &self.work.unwrap_or_else(|| settings.train.cache_dir.join("compare")),
            only: &self.only,
            training: settings.training(),
        };
        print(&run.compare()?, self.json, compare::print)
    }
}

#[derive(Args)]
pub struct Retrain {
    /// Which of the registry's models; `default` unless model.name is set
    #[arg(long)]
    name: Option<String>,
    /// A recipe in place of the built-in one
    #[arg(long, value_name = "FILE")]
    recipe: Option<PathBuf>,
    /// The folder that the recipe's files are in, unless it has a data_dir
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Train even if nothing has changed since the last candidate
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    builtin: BuiltinFlag,
    #[command(flatten)]
    kafka: KafkaFlags,
}

impl Retrain {
    pub fn run(self, mut settings: Settings) -> Result<Status> {
        self.kafka.apply(&mut settings);
        self.builtin.apply(&mut settings);
        settings.model.name = self.name.unwrap_or(settings.model.name);
        settings.retrain.recipe = self.recipe.or(settings.retrain.recipe);
        settings.train.data_dir = self.data.or(settings.train.data_dir);
        let ended = Cycle {
            registry: Registry::open(&settings.model)?,
            settings: &settings.retrain,
            training: settings.training(),
            stream: &settings.stream(),
            stored_corrections: &aspectd_server::answering::corrections(&settings.clone().daemon()?)?,
            is_forced: self.force,
        }
        .run()?;
        if let Some(version) = &ended.version {
            let next = match ended.outcome {
                Outcome::Promoted => "is live",
                Outcome::Rejected => "is rejected; `aspectd models show` has its report",
                _ => "has passed the gate, and waits for `aspectd models promote`",
            };
            tracing::info!("{version} {next}");
            writeln!(io::stdout(), "{version}")?;
        }
        Ok(if ended.outcome == Outcome::Rejected { Status::Rejected } else { Status::Success })
    }
}
