//! Model bundles, and running them on ONNX Runtime.

pub mod bundle;
mod decode;
mod embeddings;
pub mod golden;
pub mod manifest;
mod runner;
pub mod runtime;
pub mod tags;

use anyhow::{Context, Result};

pub use bundle::Bundle;
pub use decode::decode;
pub use runner::{Runner, Scores};
pub use runtime::{Device, Runtime};

use crate::text::Tokenizer;
use embeddings::Embeddings;
use manifest::Manifest;

/// The parts of a bundle that all workers share, checked against its manifest.
pub struct Model {
    pub manifest: Manifest,
    pub tokenizer: Tokenizer,
    embeddings: Embeddings,
}

impl Model {
    pub fn load(bundle: &Bundle) -> Result<Self> {
        let tokenizer = Tokenizer::from_json(&bundle.read(bundle::TOKENIZER)?)?;
        let embeddings =
            Embeddings::new(bundle.read(bundle::WORDS)?, tokenizer.vocabulary_size(), bundle.manifest.width)
                .with_context(|| format!("{} does not fit the tokenizer", bundle::WORDS))?;
        Ok(Self { manifest: bundle.manifest.clone(), tokenizer, embeddings })
    }
}
