//! `aspectd eval`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;

use super::flags::{ModelFlags, ensure_apart};
use crate::config::Settings;
use crate::corpus;
use crate::engine::Engine;
use crate::eval::{self, Counts, Summary};
use crate::model::Bundle;
use crate::registry::chosen_bundle;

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
    pub fn run(self, mut settings: Settings) -> Result<ExitCode> {
        self.model.apply(&mut settings);
        ensure_apart("--report", self.report.as_deref(), &self.data)?;
        let examples = corpus::read_all(&self.data)?;
        let bundle = chosen_bundle(&settings.model)?;
        let other =
            self.against.as_deref().map(|folder| Bundle::open((folder != "bundled").then_some(folder))).transpose()?;
        let judge = |bundle| {
            let engine = Engine::start(bundle, &settings)?;
            eval::evaluate(&engine, &examples).inspect(|_| super::log_discards(&engine))
        };
        let (judged, other_judged) = (judge(&bundle)?, other.as_ref().map(judge).transpose()?);
        let against = other.as_ref().map(|other| &*other.manifest.version).zip(other_judged.as_deref());
        let summary = Summary::new(&bundle.manifest.version, &judged, against);

        if let Some(file) = &self.report {
            std::fs::write(file, eval::report::html(&summary, &judged)?)
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        if self.json {
            writeln!(io::stdout(), "{}", serde_json::to_string_pretty(&summary)?)?;
        } else {
            print_table(&mut io::stdout().lock(), &summary)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print_table(out: &mut impl Write, summary: &Summary) -> io::Result<()> {
    let Summary { scores, f1_intervals, against, .. } = summary;
    writeln!(out, "{} on {} examples\n", summary.model, scores.examples)?;
    writeln!(
        out,
        "           labels  precision  recall     F1  95% interval{}",
        if against.is_some() { "   gain  95% interval" } else { "" }
    )?;
    let row = |name: &str, counts: &Counts| {
        format!(
            "{:<9} {:>7} {:>10.1} {:>7.1} {:>6.1}",
            name.escape_debug().to_string(),
            counts.labelled,
            counts.precision(),
            counts.recall(),
            counts.f1()
        )
    };
    for ((lang, counts), f1) in scores.languages.iter().zip(f1_intervals.languages.values()) {
        write!(out, "{}  {:>4.1} to {:>4.1}", row(lang, counts), f1.low, f1.high)?;
        if let Some(gain) = against.as_ref().and_then(|against| against.f1_gain.languages.get(lang)) {
            write!(out, " {:>+6.1}  {:+.1} to {:+.1}", gain.value, gain.low, gain.high)?;
        }
        writeln!(out)?;
    }
    scores.polarities.iter().try_for_each(|(polarity, counts)| writeln!(out, "{}", row(polarity.name(), counts)))?;
    writeln!(out, "{}\n", row("all", &scores.overall))?;
    let mean = f1_intervals.mean;
    writeln!(out, "mean F1 of the languages: {:.2} ({:.1} to {:.1})", mean.value, mean.low, mean.high)?;
    if let Some(against) = against {
        let gain = against.f1_gain.mean;
        writeln!(out, "gain over {}: {:+.2} ({:+.1} to {:+.1})", against.model, gain.value, gain.low, gain.high)?;
    }
    let errors: Vec<_> =
        summary.errors.iter().map(|(kind, count)| format!("{count} {}", kind.title().to_lowercase())).collect();
    writeln!(out, "errors: {}\ncalibration error: {:.3}", errors.join(", "), scores.calibration_error)
}
