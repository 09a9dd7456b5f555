//! One implementation of the contract for each kind of model.

pub mod generator;
mod opinions;
mod scorer;
mod spans;
mod tagger;
#[cfg(test)]
mod testing;
mod viterbi;

use std::sync::Arc;

use anyhow::Result;
use aspectd_core::text::Tokenizer;

use crate::bundle::{self, Bundle};
use crate::decoding::Constraint;
use crate::kind::Kind;
use crate::model::{Model, Network};

pub fn load(bundle: &Bundle, constraint: Constraint) -> Result<Model> {
    let tokenizer = Arc::new(Tokenizer::from_json(&bundle.read(bundle::TOKENIZER)?)?);
    let encoder = || scorer::Encoder::load(bundle, tokenizer.clone());
    let network: Box<dyn Network> = match bundle.manifest.kind {
        Kind::Tagger => Box::new(tagger::Tagger(encoder()?)),
        Kind::Span => Box::new(spans::SpanModel(encoder()?)),
        Kind::Generator => Box::new(generator::Generator::load(bundle, tokenizer.clone(), constraint)?),
    };
    Ok(Model { manifest: bundle.manifest.clone(), tokenizer, network })
}
