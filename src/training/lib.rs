//! Labelled data, recipes, evaluation and retraining. `trainer/` takes the gradient steps, in Python.

pub mod compare;
pub mod corpus;
pub mod crosslingual;
pub mod eval;
pub mod retrain;
mod settings;
pub mod train;

pub use settings::{EvaluateSettings, RetrainSettings, TrainSettings, TranslateSettings};
