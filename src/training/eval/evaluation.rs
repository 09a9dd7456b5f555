//! Runs models on labelled examples.

use std::path::{Path, PathBuf};

use anyhow::Result;
use aspectd_core::review::Review;
use aspectd_inference::engine::{Engine, Engines, Lane, Router};
use aspectd_inference::{Bundle, ModelSettings};
use aspectd_registry::chosen_bundle;
use aspectd_system::files;

use super::{Judged, Summary, report};
use crate::corpus::{self, Example};

/// Sends each example's raw text through its route, as a served review would go.
pub fn evaluate<'a>(router: &Router, examples: &'a [Example]) -> Result<Vec<Judged<'a>>> {
    let review =
        |example: &Example| Review { lang: Some(example.language().to_owned()), ..Review::from_text(&example.text) };
    let analyses = router.analyze_all(examples.iter().map(review))?;
    Ok(examples.iter().zip(analyses).map(|(example, analysis)| Judged::new(example, analysis.found)).collect())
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
        let open = |folder: &Path| {
            if folder == "bundled" { Bundle::builtin(self.model.builtin) } else { Bundle::open(folder) }
        };
        let other = self.against.map(open).transpose()?;
        let engines = Engines::start(self.model, chosen_bundle)?;
        let judged = evaluate(&engines.router(Lane::Evaluation), &examples)?;
        engines.log_discards();
        let judge = |bundle| {
            let engine = Engine::start(bundle, self.model)?;
            evaluate(&engine.alone(Lane::Evaluation), &examples)
        };
        let other_judged = other.as_ref().map(judge).transpose()?;
        let against = other.as_ref().map(|other| &*other.manifest.version).zip(other_judged.as_deref());
        let summary = Summary::new(engines.default.model_version(), &judged, against);
        if self.report.is_some() {
            files::write(self.report, report::html(&summary, &judged)?.as_bytes())?;
        }
        Ok(summary)
    }
}
