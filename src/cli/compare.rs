//! `aspectd compare`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use crate::compare::{self, Run, Study};
use crate::config::{Settings, UsageError};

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
    pub fn run(self, settings: &Settings) -> Result<ExitCode> {
        let study = Study::load(&self.study)?;
        let names: Vec<_> = study.models.iter().map(|model| model.name.clone()).collect();
        if let Some(name) = self.only.iter().find(|name| !names.contains(name)) {
            return Err(UsageError(format!("the study has no model {name}; it has {}", names.join(", "))).into());
        }
        let run = Run {
            study: &study,
            data: &self.data.or(study.data_dir.clone()).unwrap_or_else(|| settings.data_dir()),
            work: &self.work.unwrap_or_else(|| settings.cache_dir().join("compare")),
            models: if self.only.is_empty() { &names } else { &self.only },
            settings,
        };
        let comparison = run.compare()?;
        if self.json {
            writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&comparison)?)?;
        } else {
            compare::print(&mut io::stdout().lock(), &comparison)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
