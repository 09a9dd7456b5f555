//! What steers a decoder.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of the decoder, fitted on dev data after quantisation.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Decoding {
    /// Added to the score of the outside tag. Below 0 it trades precision for recall.
    pub outside_bias: f32,
    /// What a span model's start and end scores must add up to.
    #[serde(default)]
    pub threshold: f32,
    /// A logistic map from a span's log-odds to the chance that it is right.
    pub confidence_slope: f32,
    pub confidence_intercept: f32,
}

impl Default for Decoding {
    fn default() -> Self {
        Self { outside_bias: 0.0, threshold: 0.0, confidence_slope: 1.0, confidence_intercept: 0.0 }
    }
}

impl Decoding {
    pub fn log_odds(probability: f32) -> f32 {
        let probability = probability.clamp(1e-4, 1.0 - 1e-4);
        (probability / (1.0 - probability)).ln()
    }

    pub fn confidence(self, probability: f32) -> f32 {
        1.0 / (1.0 + (-self.confidence_slope * Self::log_odds(probability) - self.confidence_intercept).exp())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Constraint {
    /// Only the output grammar, and only spans of the review
    #[default]
    Constrained,
    /// Any token; what is malformed or not in the review is counted and dropped
    Free,
}
