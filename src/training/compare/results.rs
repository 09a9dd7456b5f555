//! Every figure of a comparison.

use aspectd_inference::model::Discards;
use serde::{Deserialize, Serialize};

#[derive(Serialize)]
pub struct Comparison {
    pub schema: &'static str,
    pub cells: Vec<Cell>,
}

#[derive(Serialize)]
pub struct Cell {
    pub train: String,
    pub test: String,
    pub is_same_language: bool,
    pub is_same_domain: bool,
    /// The paper adds a translation of the training set whenever the languages differ.
    pub lacks_translation: bool,
    pub random_f1: f64,
    pub models: Vec<Entry>,
}

#[derive(Serialize)]
pub struct Entry {
    pub name: String,
    pub published_f1: Option<f64>,
    pub measured: Option<Measured>,
}

#[derive(Serialize, Deserialize)]
pub struct Measured {
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
    pub sentences: usize,
    pub seconds: f64,
    pub discards: Discards,
}
