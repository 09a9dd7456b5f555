//! The contract between the engine and every kind of model: windows in, findings out.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use aspectd_core::review::{Aspect, Findings, Polarity};
use aspectd_core::text::{Passage, Token, Tokenizer};
use serde::{Deserialize, Serialize};

use crate::decoding::Decoding;
use crate::manifest::Manifest;
use crate::runtime::{Graphs, Place, Runtime};
use crate::scores::Scores;

/// A bundle that has been checked and loaded. All workers share one.
pub struct Model {
    pub manifest: Manifest,
    pub tokenizer: Arc<Tokenizer>,
    pub network: Box<dyn Network>,
}

impl Model {
    pub fn passages(&self, text: &str) -> Result<Vec<Passage>> {
        self.manifest.windowing().passages(&self.tokenizer, text)
    }
}

/// What one kind of model does in its own way.
pub trait Network: Send + Sync {
    /// The budget of a batch, given the one that is usual on the device.
    fn batch_tokens(&self, usual: usize) -> usize {
        usual
    }

    fn input(&self, window: &[Token], lang: Option<&str>) -> Input;

    fn open(&self, runtime: &Runtime, graphs: &Graphs, place: &Place) -> Result<Box<dyn Session>>;

    /// Takes an output for each of the passage's windows.
    fn decode(&self, passage: &Passage, outputs: &[Output]) -> Findings;
}

/// One worker's hold on the device.
pub trait Session: Send {
    fn layout(&self) -> Layout;

    fn run(&mut self, inputs: &[&Input]) -> Result<Vec<Output>>;

    /// Probabilities that every part of the model goes into, and that no decision has rounded.
    fn probe(&mut self, input: &Input) -> Result<Vec<f32>>;

    /// Runs the extreme shapes of batch, for a device that rebuilds itself at each new shape.
    fn warm_up(&mut self, _batch_tokens: usize) -> Result<()> {
        Ok(())
    }
}

pub struct Input {
    pub ids: Vec<u32>,
    /// The window itself, for a model that copies its terms from it.
    pub tokens: Vec<Token>,
}

/// What a model says of one window: scores for its tokens, or what it has written.
#[derive(Debug, Default)]
pub struct Output {
    pub scores: Scores,
    pub statements: Vec<Statement>,
    /// All that was written, where nothing constrained it.
    pub ids: Vec<u32>,
    pub discards: Discards,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    pub tokens: Range<usize>,
    pub polarity: Polarity,
    pub probability: f32,
}

impl Term {
    /// Its tokens count from the passage's first.
    pub(crate) fn aspect(&self, passage: &Passage, decoding: Decoding) -> Aspect {
        let (span, confidence) = (passage.span(&self.tokens), decoding.confidence(self.probability));
        Aspect { span, sentence: passage.sentence_of(span), polarity: self.polarity, confidence }
    }
}

/// One opinion that a generator has written, as tokens of its window.
#[derive(Clone, Debug, PartialEq)]
pub struct Statement {
    /// An implicit opinion has none.
    pub target: Option<Range<usize>>,
    pub words: Vec<Range<usize>>,
    pub polarity: Polarity,
    pub probability: f32,
}

impl Statement {
    /// Its target, else its first words.
    pub fn subject(&self) -> Range<usize> {
        self.target.iter().chain(&self.words).next().cloned().unwrap_or_default()
    }
}

/// What a generator wrote in free decoding that is no aspect.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Discards {
    pub malformed: u64,
    /// Terms that the text does not hold, or not so often.
    pub absent: u64,
}

/// How the windows of a batch lie in a graph's input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// End to end, with no padding.
    Packed,
    /// In rows of one length, which is rounded up to a multiple of `step` but not beyond `most`.
    Rows { step: usize, most: usize },
}

impl Layout {
    pub fn row(self, longest: usize) -> Option<usize> {
        match self {
            Self::Packed => None,
            Self::Rows { step, most } => Some(longest.next_multiple_of(step).min(most).max(longest)),
        }
    }
}
