//! Model bundles, and running them on ONNX Runtime.

pub mod bundle;
mod decode;
mod device;
pub mod embeddings;
pub mod fused;
pub mod generator;
pub mod golden;
pub mod manifest;
mod onnx;
mod runner;
mod runtime;
mod scorer;
mod spans;
pub mod tags;

use std::sync::Arc;

use anyhow::{Context, Result};

pub use bundle::Bundle;
pub use device::{Device, Place, has_nvidia_gpu};
pub use manifest::Kind;
pub use runner::{Graphs, Input, Layout, Output, Runner};
pub use runtime::Runtime;
pub use scorer::Scores;

use crate::review::Aspect;
use crate::text::{Sentence, Token, Tokenizer};
use embeddings::Embeddings;
use generator::Lexicon;
use manifest::Manifest;

/// The parts of a bundle that all workers share, checked against its manifest.
pub struct Model {
    pub manifest: Manifest,
    pub tokenizer: Tokenizer,
    tables: Tables,
}

enum Tables {
    Scorer(Arc<Embeddings>),
    Generator(Arc<Lexicon>),
}

impl Model {
    pub fn load(bundle: &Bundle) -> Result<Self> {
        let tokenizer = Tokenizer::from_json(&bundle.read(bundle::TOKENIZER)?)?;
        let tables = match bundle.manifest.kind {
            Kind::Generator => Tables::Generator(Arc::new(Lexicon::load(bundle, &tokenizer)?)),
            Kind::Tagger | Kind::Span => Tables::Scorer(Arc::new(
                Embeddings::new(bundle.read(bundle::WORDS)?, tokenizer.vocabulary_size(), bundle.manifest.width)
                    .with_context(|| format!("{} does not fit the tokenizer", bundle::WORDS))?,
            )),
        };
        Ok(Self { manifest: bundle.manifest.clone(), tokenizer, tables })
    }

    /// One window as the model reads it. Only a generator is told the language.
    pub fn input(&self, tokens: &[Token], lang: Option<&str>) -> Input {
        match &self.tables {
            Tables::Scorer(_) => Input { ids: self.tokenizer.framed(tokens), tokens: Vec::new() },
            Tables::Generator(lexicon) => {
                Input { ids: lexicon.wording.prompted(tokens, lang), tokens: tokens.to_vec() }
            }
        }
    }

    /// A sentence's aspects from its tokens' scores. A generator gives none: it writes its terms.
    pub fn decode(&self, sentence: &Sentence, scores: &[Scores]) -> Vec<Aspect> {
        match self.manifest.kind {
            Kind::Tagger => decode::decode(sentence, scores, self.manifest.decoding),
            Kind::Span => spans::decode(sentence, scores, self.manifest.decoding),
            Kind::Generator => Vec::new(),
        }
    }
}
