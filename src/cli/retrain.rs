//! `aspectd retrain`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::flags::KafkaFlags;
use crate::config::Settings;
use crate::registry::{Outcome, Registry};
use crate::retrain::Cycle;

pub const REJECTED: u8 = 3;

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
    kafka: KafkaFlags,
}

impl Retrain {
    pub fn run(self, mut settings: Settings) -> Result<ExitCode> {
        self.kafka.apply(&mut settings);
        settings.model.name = self.name.unwrap_or(settings.model.name);
        settings.retrain.recipe = self.recipe.or(settings.retrain.recipe);
        settings.train.data_dir = self.data.or(settings.train.data_dir);
        let ended =
            Cycle { registry: Registry::open(&settings.model)?, settings: &settings, is_forced: self.force }.run()?;
        if let Some(version) = &ended.version {
            let next = match ended.outcome {
                Outcome::Promoted => "is live",
                Outcome::Rejected => "is rejected; `aspectd models show` has its report",
                _ => "has passed the gate, and waits for `aspectd models promote`",
            };
            tracing::info!("{version} {next}");
            writeln!(io::stdout(), "{version}")?;
        }
        Ok(if ended.outcome == Outcome::Rejected { REJECTED.into() } else { ExitCode::SUCCESS })
    }
}
