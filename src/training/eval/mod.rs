//! Scores the engine's answers against labelled examples.

pub mod bootstrap;
pub mod calibration;
mod evaluation;
mod judge;
mod opinions;
mod plots;
mod polarities;
mod report;
mod score;
mod summary;
mod table;

pub use evaluation::{Evaluation, evaluate};
pub use judge::{ErrorKind, Judged, Verdict};
pub use opinions::OpinionScores;
pub use polarities::PolarityChanges;
pub use score::{Counts, Scores};
pub use summary::Summary;
pub use table::print;
