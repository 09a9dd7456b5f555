//! Scores the engine's answers against labelled examples.

pub mod bootstrap;
pub mod calibration;
mod judge;
mod plots;
mod polarities;
pub mod report;
mod score;
mod summary;

use anyhow::Result;

pub use judge::{ErrorKind, Judged, Verdict};
pub use polarities::PolarityChanges;
pub use score::{Counts, Scores};
pub use summary::Summary;

use crate::corpus::Example;
use crate::engine::{Engine, Lane};
use crate::review::Review;
use crate::text::language::UNDETERMINED;

/// Sends each example's raw text through the engine, as a served review would go.
pub fn evaluate<'a>(engine: &Engine, examples: &'a [Example]) -> Result<Vec<Judged<'a>>> {
    let review =
        |example: &Example| Review { lang: Some(language(example).to_owned()), ..Review::from_text(&example.text) };
    let analyses = engine.intake(Lane::Evaluation).analyze_all(examples.iter().map(review))?;
    Ok(examples.iter().zip(analyses).map(|(example, analysis)| Judged::new(example, &analysis.aspects)).collect())
}

pub fn language(example: &Example) -> &str {
    example.lang.as_deref().unwrap_or(UNDETERMINED)
}
