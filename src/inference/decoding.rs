//! What steers a decoder.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of the decoder, fitted on dev data after quantisation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decoding {
    /// Added to the score of the outside tag. Below 0 it trades precision for recall.
    pub outside_bias: f32,
    /// What a span model's start and end scores must add up to.
    #[serde(default)]
    pub threshold: f32,
    /// A logistic map from a span's log-odds to the chance that it is right.
    pub confidence_slope: f32,
    pub confidence_intercept: f32,
    /// Only a model that finds opinion words has these.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opinions: Option<OpinionDecoding>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpinionDecoding {
    /// As for targets.
    pub outside_bias: f32,
    /// How much a target's opinion words count in its polarity, beside its own tags at 1.
    pub vote: f32,
    /// The logistic map for implicit opinions.
    pub confidence_slope: f32,
    pub confidence_intercept: f32,
}

impl Default for OpinionDecoding {
    fn default() -> Self {
        Self { outside_bias: 0.0, vote: 1.0, confidence_slope: 1.0, confidence_intercept: 0.0 }
    }
}

impl Default for Decoding {
    fn default() -> Self {
        Self { outside_bias: 0.0, threshold: 0.0, confidence_slope: 1.0, confidence_intercept: 0.0, opinions: None }
    }
}

impl Decoding {
    pub fn log_odds(probability: f32) -> f32 {
        let probability = probability.clamp(1e-4, 1.0 - 1e-4);
        (probability / (1.0 - probability)).ln()
    }

    /// The same decoding, with the confidence of implicit opinions.
    pub fn of_implicit(self) -> Self {
        let OpinionDecoding { confidence_slope, confidence_intercept, .. } = self.opinions.unwrap_or_default();
        Self { confidence_slope, confidence_intercept, ..self }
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
