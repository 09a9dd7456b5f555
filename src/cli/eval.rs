//! `aspectd eval`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::flags::ModelFlags;
use crate::config::Settings;
use crate::corpus;
use crate::engine::Engine;
use crate::eval::{self, Counts, Scores};

#[derive(Args)]
pub struct Eval {
    /// Labelled files: SemEval XML, JSON Lines, M-ABSA or one word a line
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// Print the scores as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    model: ModelFlags,
}

impl Eval {
    pub fn run(self, mut settings: Settings) -> Result<ExitCode> {
        self.model.apply(&mut settings);
        let examples = self.data.iter().map(|file| corpus::read(file)).collect::<Result<Vec<_>>>()?.concat();
        let engine = Engine::start(&settings)?;
        let scores = Scores::of(&eval::evaluate(&engine, &examples)?);
        let mut out = io::stdout().lock();
        if self.json {
            let mut report = serde_json::to_value(&scores)?;
            report["model"] = engine.model_version().into();
            writeln!(out, "{report:#}")?;
            return Ok(ExitCode::SUCCESS);
        }
        writeln!(out, "{} on {} examples\n", engine.model_version(), scores.examples)?;
        writeln!(out, "{:<10} {:>9} {:>7} {:>7} {:>8}", "", "precision", "recall", "F1", "labels")?;
        let mut row = |name: &str, counts: &Counts| {
            writeln!(
                out,
                "{:<10} {:>9.1} {:>7.1} {:>7.1} {:>8}",
                name.escape_debug().to_string(),
                counts.precision(),
                counts.recall(),
                counts.f1(),
                counts.labelled
            )
        };
        scores.languages.iter().try_for_each(|(lang, counts)| row(lang, counts))?;
        scores.polarities.iter().try_for_each(|(polarity, counts)| row(polarity.name(), counts))?;
        row("all", &scores.overall)?;
        writeln!(out, "\nmean F1 of the languages: {:.2}", scores.mean_f1)?;
        Ok(ExitCode::SUCCESS)
    }
}
