//! Greedy decoding of a T5 or mT5 model, constrained or free.

use std::sync::Arc;

use anyhow::{Result, bail};
use aspectd_core::review::Findings;
use aspectd_core::text::{Passage, Token, Tokenizer};

use super::constrained::Constrained;
use super::findings::findings;
use super::free;
use super::lexicon::Lexicon;
use super::sessions::{LENGTH_STEP, Sessions};
use crate::bundle::Bundle;
use crate::decoding::{Constraint, Decoding};
use crate::model::{Input, Layout, Network, Output, Session};
use crate::runtime::{Graphs, Place, Runtime};
use crate::scores::{likeliest, softmax};

const PROBE_STEPS: usize = 3;

#[derive(Clone)]
pub struct Generator {
    tokenizer: Arc<Tokenizer>,
    lexicon: Arc<Lexicon>,
    constraint: Constraint,
    decoding: Decoding,
    most_steps: usize,
}

impl Generator {
    pub fn load(bundle: &Bundle, tokenizer: Arc<Tokenizer>, constraint: Constraint) -> Result<Self> {
        let (lexicon, manifest) = (Arc::new(Lexicon::load(bundle, &tokenizer)?), &bundle.manifest);
        Ok(Self { tokenizer, lexicon, constraint, decoding: manifest.decoding, most_steps: manifest.window_tokens })
    }
}

impl Network for Generator {
    /// Each step of a decoder reads all its weights for one token a row, so it needs more rows.
    fn batch_tokens(&self, usual: usize) -> usize {
        usual.max(1024)
    }

    fn input(&self, window: &[Token], lang: Option<&str>) -> Input {
        Input { ids: self.lexicon.wording.prompted(window, lang, true), tokens: window.to_vec() }
    }

    fn open(&self, runtime: &Runtime, graphs: &Graphs, place: &Place) -> Result<Box<dyn Session>> {
        let [encoder, decoder] = &graphs.files[..] else { bail!("these graphs are not a generator's") };
        Ok(Box::new(Greedy { model: self.clone(), sessions: Sessions::open(runtime, [encoder, decoder], place)? }))
    }

    fn decode(&self, passage: &Passage, outputs: &[Output]) -> Findings {
        findings(passage, outputs, self.decoding)
    }
}

struct Greedy {
    model: Generator,
    sessions: Sessions,
}

impl Session for Greedy {
    fn layout(&self) -> Layout {
        Layout::Rows { step: LENGTH_STEP, most: usize::MAX }
    }

    fn run(&mut self, inputs: &[&Input]) -> Result<Vec<Output>> {
        match self.model.constraint {
            Constraint::Constrained => self.run_constrained(inputs),
            Constraint::Free => self.run_free(inputs),
        }
    }

    /// Makes the decoder copy the window's first tokens, and gives how likely it finds each of the
    /// window's tokens at each step.
    fn probe(&mut self, input: &Input) -> Result<Vec<f32>> {
        let candidates: Vec<u32> = input.tokens.iter().map(|token| token.id).collect();
        let (mut forced, mut probabilities) = (candidates.iter().copied(), Vec::new());
        self.sessions.unroll(&self.model.lexicon, &[&input.ids], PROBE_STEPS, |_, state| {
            probabilities.extend(softmax(&self.model.lexicon.scores(state, &candidates)));
            vec![forced.next()]
        })?;
        Ok(probabilities)
    }
}

impl Greedy {
    /// Only the few allowed tokens are scored, which spares the largest product of each step.
    fn run_constrained(&mut self, inputs: &[&Input]) -> Result<Vec<Output>> {
        let lexicon = &*self.model.lexicon;
        let mut decoders: Vec<_> =
            inputs.iter().map(|input| Constrained::new(&lexicon.wording, &input.tokens)).collect();
        self.sessions.unroll(lexicon, &ids(inputs), self.model.most_steps, |rows, states| {
            let choose = |(&row, state): (&usize, &[f32])| {
                let candidates = decoders[row].candidates();
                let (best, probability) = likeliest(&lexicon.scores(state, &candidates));
                candidates.get(best).copied().filter(|&id| decoders[row].write(id, probability))
            };
            rows.iter().zip(states.chunks_exact(lexicon.width)).map(choose).collect()
        })?;
        Ok(decoders.into_iter().map(|decoder| Output { statements: decoder.statements, ..Output::default() }).collect())
    }

    fn run_free(&mut self, inputs: &[&Input]) -> Result<Vec<Output>> {
        let lexicon = &*self.model.lexicon;
        let mut outputs = vec![Vec::new(); inputs.len()];
        self.sessions.unroll(lexicon, &ids(inputs), self.model.most_steps, |rows, states| {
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
}

fn ids<'a>(inputs: &[&'a Input]) -> Vec<&'a [u32]> {
    inputs.iter().map(|input| &input.ids[..]).collect()
}
