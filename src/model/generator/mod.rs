//! Greedy decoding of a T5 or mT5 model, constrained or free.

mod constrained;
mod free;
mod lexicon;
mod sessions;
mod wording;

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;

pub use lexicon::Lexicon;
pub use wording::Wording;

use super::spans::{likeliest, softmax};
use super::{Input, Model, Place, Runtime};
use crate::review::Polarity;
use constrained::Constrained;
use sessions::Sessions;

/// Inputs are padded to a multiple of this. That makes batches larger, and as a batch on a CPU
/// holds only inputs that are padded alike, no result depends on its batch.
pub const LENGTH_STEP: usize = 4;
const PROBE_STEPS: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Constraint {
    /// Only the output grammar, and only spans of the review
    #[default]
    Constrained,
    /// Any token; what is malformed or not in the review is counted and dropped
    Free,
}

#[derive(Clone, Debug)]
pub struct Term {
    /// Within the window.
    pub tokens: Range<usize>,
    pub polarity: Polarity,
    pub probability: f32,
}

impl Term {
    /// Ranks the places of a repeated term, unless taken. Models write terms in the text's order.
    fn rank(earlier: &[Self], place: &Range<usize>) -> Option<(bool, usize)> {
        let is_free = earlier.iter().all(|other| other.tokens.end <= place.start || place.end <= other.tokens.start);
        is_free.then(|| (earlier.last().is_some_and(|last| place.start < last.tokens.end), place.start))
    }
}

#[derive(Debug, Default)]
pub struct Written {
    pub terms: Vec<Term>,
    /// The rest is from free decoding only.
    pub ids: Vec<u32>,
    pub malformed: u64,
    pub absent: u64,
}

pub(super) struct Generator {
    model: Arc<Model>,
    lexicon: Arc<Lexicon>,
    sessions: Sessions,
    constraint: Constraint,
}

impl Generator {
    pub fn new(
        model: Arc<Model>,
        lexicon: Arc<Lexicon>,
        runtime: &Runtime,
        graphs: [&[u8]; 2],
        place: &Place,
        constraint: Constraint,
    ) -> Result<Self> {
        Ok(Self { model, lexicon, sessions: Sessions::open(runtime, graphs, place)?, constraint })
    }

    pub fn run(&mut self, inputs: &[&Input]) -> Result<Vec<Written>> {
        match self.constraint {
            Constraint::Constrained => self.run_constrained(inputs),
            Constraint::Free => self.run_free(inputs),
        }
    }

    /// Only the few allowed tokens are scored, which spares the largest product of each step.
    fn run_constrained(&mut self, inputs: &[&Input]) -> Result<Vec<Written>> {
        let lexicon = &*self.lexicon;
        let mut decoders: Vec<_> =
            inputs.iter().map(|input| Constrained::new(&lexicon.wording, &input.tokens)).collect();
        self.sessions.unroll(lexicon, &ids(inputs), self.model.manifest.window_tokens, |rows, states| {
            let choose = |(&row, state): (&usize, &[f32])| {
                let candidates = decoders[row].candidates();
                let (best, probability) = likeliest(&lexicon.scores(state, &candidates));
                candidates.get(best).copied().filter(|&id| decoders[row].write(id, probability))
            };
            rows.iter().zip(states.chunks_exact(lexicon.width)).map(choose).collect()
        })?;
        Ok(decoders.into_iter().map(|decoder| Written { terms: decoder.terms, ..Written::default() }).collect())
    }

    fn run_free(&mut self, inputs: &[&Input]) -> Result<Vec<Written>> {
        let lexicon = &*self.lexicon;
        let mut outputs = vec![Vec::new(); inputs.len()];
        self.sessions.unroll(lexicon, &ids(inputs), self.model.manifest.window_tokens, |rows, states| {
            let choose = |(&row, scores): (&usize, &[f32])| {
                let (best, probability) = likeliest(scores);
                outputs[row].push((best as u32, probability));
                Some(best as u32).filter(|&id| id != lexicon.wording.end)
            };
            rows.iter().zip(lexicon.all_scores(states).chunks_exact(lexicon.size())).map(choose).collect()
        })?;
        let spell =
            |id| self.model.tokenizer.piece(id).unwrap_or_else(|| "<unk>".into()).replace('▁', "").to_lowercase();
        let read = |(input, output): (&&Input, Vec<_>)| free::read(&lexicon.wording, &input.tokens, &output, spell);
        Ok(inputs.iter().zip(outputs).map(read).collect())
    }

    /// Makes the decoder copy the window's first tokens, and gives how likely it finds each of the
    /// window's tokens at each step.
    pub fn probe(&mut self, input: &Input) -> Result<Vec<f32>> {
        let candidates: Vec<u32> = input.tokens.iter().map(|token| token.id).collect();
        let (mut forced, mut probabilities) = (candidates.iter().copied(), Vec::new());
        self.sessions.unroll(&self.lexicon, &[&input.ids], PROBE_STEPS, |_, state| {
            probabilities.extend(softmax(&self.lexicon.scores(state, &candidates)));
            vec![forced.next()]
        })?;
        Ok(probabilities)
    }
}

fn ids<'a>(inputs: &[&'a Input]) -> Vec<&'a [u32]> {
    inputs.iter().map(|input| &input.ids[..]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::Token;

    /// A token is a byte: `+`, `-` and `=n` are the polarities, `;` separates and `.` ends.
    pub fn wording() -> Wording {
        let polarities = ["+", "-", "=n"].map(|word| word.bytes().map(u32::from).collect()).into();
        Wording { start: 0, separator: b';'.into(), end: b'.'.into(), polarities, prompts: Default::default() }
    }

    pub fn tokens(words: &str) -> Vec<Token> {
        let tokens = crate::model::decode::tests::sentence(words).tokens.into_iter();
        tokens.zip(words.replace('|', "").bytes()).map(|(token, id)| Token { id: id.into(), ..token }).collect()
    }

    #[test]
    fn a_target_holds_the_terms_that_fit() {
        let terms = [(0..2, Polarity::Positive), (2..3, Polarity::Neutral)];
        let target = |room| wording().target(&tokens("ab|c"), &terms, room).into_iter().map(|id| id as u8);
        assert!(target(8).eq(*b"ab+;c=n.") && target(7).eq(*b"ab+.") && target(3).eq(*b"."));
    }
}
