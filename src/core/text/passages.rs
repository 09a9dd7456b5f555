//! Cuts a text into what a model reads. Training and serving both come through here.

use super::tokens::{Sentence, Token};
use super::windows::{Window, windows};
use crate::review::ByteSpan;

/// The two that frame every window.
const CONTROL_TOKENS: usize = 2;

#[derive(Clone, Copy, Debug)]
pub struct Windowing {
    /// The longest input of the model, with its control tokens.
    pub window_tokens: usize,
}

/// Tokens that are decoded together, and the windows that cover them.
#[derive(Clone, Debug)]
pub struct Passage {
    pub tokens: Vec<Token>,
    pub windows: Vec<Window>,
    /// In the original text, in order. There is at least one.
    pub sentences: Vec<ByteSpan>,
}

impl Windowing {
    /// How many of a text's tokens fit in a window.
    pub fn room(self) -> usize {
        self.window_tokens - CONTROL_TOKENS
    }

    /// A sentence without a word can hold no term, and is not read.
    pub fn passages(self, sentences: Vec<Sentence>) -> Vec<Passage> {
        let with_words =
            sentences.into_iter().filter(|sentence| sentence.tokens.iter().any(|token| token.can_start_term));
        let passage = |Sentence { span, tokens }| Passage {
            windows: windows(tokens.len(), self.room()),
            sentences: vec![span],
            tokens,
        };
        with_words.map(passage).collect()
    }
}

impl Passage {
    /// Where a run of its tokens lies in the original text.
    pub fn span(&self, tokens: &std::ops::Range<usize>) -> ByteSpan {
        ByteSpan::new(self.tokens[tokens.start].span.start, self.tokens[tokens.end - 1].span.end)
    }

    /// The sentence that a span starts in.
    pub fn sentence_of(&self, span: ByteSpan) -> ByteSpan {
        self.sentences[self.sentences.partition_point(|sentence| sentence.start <= span.start).saturating_sub(1)]
    }
}
