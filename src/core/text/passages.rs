//! Cuts a text into what a model reads. Training and serving both come through here.

use anyhow::Result;

use super::tokens::{Sentence, Token, Tokenizer};
use super::windows::{Window, windows};
use crate::review::ByteSpan;

/// The two that frame every window.
const CONTROL_TOKENS: usize = 2;

#[derive(Clone, Copy, Debug)]
pub struct Windowing {
    /// The longest input of the model, with its control tokens.
    pub window_tokens: usize,
    /// Whole neighbouring sentences are read together while they come to at most this.
    pub context_tokens: usize,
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

    /// Where sentences are read alone, one without a word can hold no term, and is not read.
    pub fn passages(self, tokenizer: &Tokenizer, text: &str) -> Result<Vec<Passage>> {
        let mut passages: Vec<Passage> = Vec::new();
        for Sentence { span, tokens } in tokenizer.sentences(text)? {
            match passages.last_mut() {
                Some(last) if last.tokens.len() + 1 + tokens.len() <= self.context_tokens.min(self.room()) => {
                    last.tokens.push(tokenizer.sentence_break(span.start));
                    last.tokens.extend(tokens);
                    last.sentences.push(span);
                }
                _ if self.context_tokens == 0 && !tokens.iter().any(|token| token.can_start_term) => {}
                _ => passages.push(Passage { tokens, windows: Vec::new(), sentences: vec![span] }),
            }
        }
        passages.iter_mut().for_each(|passage| passage.windows = windows(passage.tokens.len(), self.room()));
        passages.retain(|passage| !passage.windows.is_empty());
        Ok(passages)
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
