//! The tagger: a tag for each token.

use anyhow::Result;
use aspectd_core::review::Findings;
use aspectd_core::text::{Passage, Token};

use super::scorer::{Encoder, stitched};
use super::viterbi;
use crate::manifest::LOGITS;
use crate::model::{Input, Network, Output, Session};
use crate::runtime::{Graphs, Place, Runtime};
use crate::scores::probability;
use crate::tags::OUTSIDE;

pub struct Tagger(pub Encoder);

impl Network for Tagger {
    fn input(&self, window: &[Token], _: Option<&str>) -> Input {
        self.0.input(window)
    }

    fn open(&self, runtime: &Runtime, graphs: &Graphs, place: &Place) -> Result<Box<dyn Session>> {
        self.0.open(runtime, graphs, place, |scores| {
            scores.rows(LOGITS).iter().map(|row| probability(row, OUTSIDE)).collect()
        })
    }

    fn decode(&self, passage: &Passage, outputs: &[Output]) -> Findings {
        let (scores, decoding) = (stitched(passage, outputs), self.0.manifest.decoding);
        let terms = viterbi::terms(&passage.tokens, &scores.rows(LOGITS), decoding.outside_bias);
        Findings { aspects: terms.iter().map(|term| term.aspect(passage, decoding)).collect() }
    }
}
