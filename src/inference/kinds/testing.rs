//! Tokens and scores for the decoders' tests.

use aspectd_core::review::ByteSpan;
use aspectd_core::text::Token;

use crate::tags::TAG_COUNT;

/// One token a byte, which is also its id. `|` marks the places where a term may start or end.
pub fn tokens(words: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    for word in words.split('|') {
        for (index, id) in word.bytes().map(u32::from).enumerate() {
            let span = ByteSpan::new(tokens.len(), tokens.len() + 1);
            let (first, last) = (index == 0, index + 1 == word.len());
            tokens.push(Token {
                id,
                span,
                can_start_term: first,
                can_end_term: last,
                can_start_opinion: first,
                can_end_opinion: last,
                is_break: false,
            });
        }
    }
    tokens
}

pub fn scores(favoured: &[(usize, f32)]) -> [f32; TAG_COUNT] {
    let mut scores = [0.0; TAG_COUNT];
    favoured.iter().for_each(|&(tag, score)| scores[tag] = score);
    scores
}

pub fn rows(scores: &[[f32; TAG_COUNT]]) -> Vec<&[f32]> {
    scores.iter().map(|row| &row[..]).collect()
}
