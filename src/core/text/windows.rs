//! Covers a sentence of any length with windows that a model can read.

use std::ops::Range;

/// Both ranges count the sentence's tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    /// What the model sees.
    pub reads: Range<usize>,
    /// The tokens whose scores are taken from this window. The rest are context.
    pub decides: Range<usize>,
}

/// Windows of at most `width` tokens that overlap by a third or more and decide each token once.
pub fn windows(tokens: usize, width: usize) -> Vec<Window> {
    let margin = width / 6;
    let mut found = Vec::new();
    let mut decided = 0;
    while decided < tokens {
        let start = decided.saturating_sub(margin).min(tokens.saturating_sub(width));
        let end = tokens.min(start + width);
        let decides = decided..if end == tokens { end } else { end - margin };
        decided = decides.end;
        found.push(Window { reads: start..end, decides });
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_token_is_decided_once_with_context_on_both_sides() {
        for tokens in 0..400 {
            let found = windows(tokens, 60);
            assert!(found.iter().flat_map(|window| window.decides.clone()).eq(0..tokens));
            assert!(tokens > 60 || found.len() <= 1);
            for Window { reads, decides } in found {
                assert!(reads.len() <= 60);
                assert!(reads.start <= decides.start.saturating_sub(10) && reads.end >= tokens.min(decides.end + 10));
            }
        }
    }
}
