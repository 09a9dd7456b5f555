//! `manifest.json`: what a bundle holds and where it came from.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use aspectd_core::text::Windowing;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::decoding::Decoding;
use crate::kind::Kind;
use crate::tags::TAG_COUNT;

pub const FORMAT: &str = "aspectd.bundle/1";
/// The output that scores `labels`.
pub const LOGITS: &str = "logits";
/// The same tags, for opinion words.
pub const OPINIONS: &str = "opinions";
/// A token's vector as an opinion, its vector as a target, and its score for having no target.
pub const LINKS: &str = "links";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub format: String,
    pub version: String,
    pub kind: Kind,
    /// The strictest of its sources' terms. Absent where one of them states none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terms: Option<Terms>,
    pub labels: Vec<String>,
    /// The graphs' outputs besides `logits`, each with its number of values for a token.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, usize>,
    /// Whether a generator has learnt to write opinion words.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub writes_opinions: bool,
    /// The longest input of the graphs, with its two control tokens.
    pub window_tokens: usize,
    /// Neighbouring sentences are read together up to this length. At 0, each is read alone.
    #[serde(default)]
    pub context_tokens: usize,
    /// The length of a word's vector.
    pub width: usize,
    pub decoding: Decoding,
    /// The SHA-256 of each file.
    pub files: BTreeMap<String, String>,
    pub scores: BTreeMap<String, DevScore>,
    pub data: BTreeMap<String, DataRecord>,
    pub recipe: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DataRecord {
    pub examples: usize,
    /// Examples dropped for being held out.
    pub held_out: usize,
    /// Of the files' own checksums, joined in order.
    pub sha256: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terms: Option<Terms>,
}

/// What data or weights may be used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Terms {
    /// Its licence allows a commercial model.
    Open,
    /// It is the user's own.
    Own,
    /// It is non-commercial, or has no licence.
    Research,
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
        ensure!(manifest.outputs.values().all(|&width| width > 0), "one of its outputs has no values");
        let widths = [OPINIONS, LINKS].map(|name| manifest.outputs.get(name));
        let are_whole =
            matches!(widths, [None, None]) || matches!(widths, [Some(&TAG_COUNT), Some(links)] if links % 2 == 1);
        ensure!(are_whole, "its outputs for opinions do not fit each other");
        ensure!(manifest.kind == Kind::Generator || !manifest.writes_opinions, "only a generator writes its opinions");
        ensure!(manifest.window_tokens >= 16, "its window_tokens is below 16");
        Ok(manifest)
    }

    /// The name and width of every output of a tagger or span model.
    pub fn all_outputs(&self) -> impl Iterator<Item = (&str, usize)> {
        let further = self.outputs.iter().map(|(name, &width)| (name.as_str(), width));
        [(LOGITS, self.labels.len())].into_iter().chain(further)
    }

    pub fn has_opinions(&self) -> bool {
        self.writes_opinions || self.outputs.contains_key(OPINIONS)
    }

    pub fn windowing(&self) -> Windowing {
        Windowing { window_tokens: self.window_tokens, context_tokens: self.context_tokens }
    }
}
