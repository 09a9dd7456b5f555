//! The tagger: a tag for each token as part of a target, and as part of an opinion if it has learnt those.

use anyhow::Result;
use aspectd_core::review::Findings;
use aspectd_core::text::{Passage, Token};

use super::scorer::{Encoder, stitched};
use super::{opinions, viterbi};
use crate::manifest::{LOGITS, OPINIONS};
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
            [LOGITS, OPINIONS].iter().flat_map(|name| scores.rows(name)).map(|row| probability(row, OUTSIDE)).collect()
        })
    }

    fn decode(&self, passage: &Passage, outputs: &[Output]) -> Findings {
        let (scores, decoding) = (stitched(passage, outputs), self.0.manifest.decoding);
        let targets =
            viterbi::terms(&viterbi::in_targets(&passage.tokens), &scores.rows(LOGITS), decoding.outside_bias);
        if self.0.manifest.has_opinions() {
            return opinions::findings(passage, targets, &scores, decoding);
        }
        Findings::of_aspects(targets.iter().map(|term| term.aspect(passage, decoding)).collect())
    }
}
