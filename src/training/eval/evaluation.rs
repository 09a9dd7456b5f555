//! Runs models on labelled examples.

use std::path::{Path, PathBuf};

use anyhow::Result;
use aspectd_core::review::Review;
use aspectd_inference::engine::{Engine, Lane};
use aspectd_inference::{Bundle, ModelSettings};
use aspectd_registry::chosen_bundle;
use aspectd_system::files;

use super::{Judged, Summary, report};
use crate::corpus::{self, Example};

/// Sends each example's raw text through the engine, as a served review would go.
pub fn evaluate<'a>(engine: &Engine, examples: &'a [Example]) -> Result<Vec<Judged<'a>>> {
    let review =
        |example: &Example| Review { lang: Some(example.language().to_owned()), ..Review::from_text(&example.text) };
    let analyses = engine.intake(Lane::Evaluation).analyze_all(examples.iter().map(review))?;
    Ok(examples.iter().zip(analyses).map(|(example, analysis)| Judged::new(example, &analysis.found.aspects)).collect())
}

pub struct Evaluation<'a> {
    pub files: &'a [PathBuf],
    pub model: &'a ModelSettings,
    /// Another bundle's folder, or `bundled`.
    pub against: Option<&'a Path>,
    /// Where to write a page of plots and errors.
    pub report: Option<&'a Path>,
}

impl Evaluation<'_> {
    pub fn run(&self) -> Result<Summary> {
        files::ensure_apart("--report", self.report, self.files)?;
        let examples = corpus::read_all(self.files)?;
        let bundle = chosen_bundle(self.model)?;
        let other = self.against.map(|folder| Bundle::open((folder != "bundled").then_some(folder))).transpose()?;
        let judge = |bundle| {
            let engine = Engine::start(bundle, self.model)?;
            evaluate(&engine, &examples).inspect(|_| engine.log_discards())
        };
        let (judged, other_judged) = (judge(&bundle)?, other.as_ref().map(judge).transpose()?);
        let against = other.as_ref().map(|other| &*other.manifest.version).zip(other_judged.as_deref());
        let summary = Summary::new(&bundle.manifest.version, &judged, against);
        if self.report.is_some() {
            files::write(self.report, report::html(&summary, &judged)?.as_bytes())?;
        }
        Ok(summary)
    }
}
