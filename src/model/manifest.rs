//! `manifest.json`: what a bundle holds and where it came from.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{spans, tags};

pub const FORMAT: &str = "aspectd.bundle/1";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Tagger,
    Span,
    Generator,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tagger => "tagger",
            Self::Span => "span",
            Self::Generator => "generator",
        }
    }

    /// What the graph scores for each token.
    pub fn labels(self) -> Vec<String> {
        match self {
            Self::Tagger => tags::names(),
            Self::Span => spans::LABELS.map(str::to_owned).into(),
            Self::Generator => Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format: String,
    pub version: String,
    pub kind: Kind,
    pub labels: Vec<String>,
    /// The longest input of the graphs, with its two control tokens.
    pub window_tokens: usize,
    /// The length of a word's vector.
    pub width: usize,
    pub decoding: Decoding,
    /// The SHA-256 of each file.
    pub files: BTreeMap<String, String>,
    pub scores: BTreeMap<String, DevScore>,
    pub data: BTreeMap<String, DataRecord>,
    pub recipe: Value,
}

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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DataRecord {
    pub examples: usize,
    /// Examples dropped for being held out.
    pub held_out: usize,
    /// Of the files' own checksums, joined in order.
    pub sha256: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DevScore {
    pub mean_f1: f64,
    pub f1_by_language: BTreeMap<String, f64>,
    pub calibration_error: f64,
}

impl Manifest {
    pub fn parse(json: &[u8]) -> Result<Self> {
        // The format comes first, since a later one may differ in anything else.
        let fields: Value = serde_json::from_slice(json).context("the manifest is not JSON")?;
        let format = fields["format"].as_str().context("the manifest names no format")?;
        ensure!(format == FORMAT, "its format is {format}, and this release reads {FORMAT}; upgrade aspectd");
        let kind = &fields["kind"];
        ensure!(
            Kind::deserialize(kind).is_ok(),
            "this release cannot serve a model of the kind {kind}; upgrade aspectd"
        );
        let manifest: Self = serde_json::from_value(fields).context("the manifest is incomplete")?;
        ensure!(manifest.labels == manifest.kind.labels(), "its labels are not a {} model's", manifest.kind.name());
        ensure!(manifest.window_tokens >= 16, "its window_tokens is below 16");
        Ok(manifest)
    }
}
