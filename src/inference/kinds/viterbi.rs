//! From tag scores to terms: the best tagging that forms whole, allowed spans.

use aspectd_core::review::Polarity;
use aspectd_core::text::Token;

use crate::model::Term;
use crate::scores::probability;
use crate::tags::{OUTSIDE, Place, tag};

/// Viterbi's states: between terms, or inside a term of each polarity.
const STATES: usize = 1 + Polarity::ALL.len();
const BETWEEN: usize = 0;

/// The state before a token, and the part of a term that the token then is.
type Step = (usize, Option<(Place, Polarity)>);

/// What a token may be in a span.
#[derive(Clone, Copy, Default)]
pub struct Allowed {
    pub first: bool,
    pub inner: bool,
    pub last: bool,
}

pub fn in_targets(tokens: &[Token]) -> Vec<Allowed> {
    tokens
        .iter()
        .map(|token| Allowed { first: token.can_start_term, inner: !token.is_break, last: token.can_end_term })
        .collect()
}

/// A term is as likely as its weakest token.
pub fn terms(tokens: &[Allowed], scores: &[&[f32]], outside_bias: f32) -> Vec<Term> {
    let (mut terms, mut start, mut least) = (Vec::new(), 0, 1.0_f32);
    for (at, part) in best_path(tokens, scores, outside_bias).into_iter().enumerate() {
        let Some((place, polarity)) = part else { continue };
        if matches!(place, Place::Begin | Place::Single) {
            (start, least) = (at, 1.0);
        }
        least = least.min(probability(scores[at], tag(place, polarity)));
        if matches!(place, Place::End | Place::Single) {
            terms.push(Term { tokens: start..at + 1, polarity, probability: least });
        }
    }
    terms
}

fn best_path(tokens: &[Allowed], scores: &[&[f32]], outside_bias: f32) -> Vec<Option<(Place, Polarity)>> {
    let mut totals = [f32::NEG_INFINITY; STATES];
    totals[BETWEEN] = 0.0;
    let mut trail: Vec<[Step; STATES]> = Vec::with_capacity(scores.len());
    for (token, scores) in tokens.iter().zip(scores) {
        let mut next = [f32::NEG_INFINITY; STATES];
        next[BETWEEN] = totals[BETWEEN] + scores[OUTSIDE] + outside_bias;
        let mut steps = [(BETWEEN, None); STATES];
        for polarity in Polarity::ALL {
            let within = 1 + polarity as usize;
            for (place, from, to, is_allowed) in [
                (Place::Single, BETWEEN, BETWEEN, token.first && token.last),
                (Place::Begin, BETWEEN, within, token.first),
                (Place::Inside, within, within, token.inner),
                (Place::End, within, BETWEEN, token.last),
            ] {
                let total = totals[from] + scores[tag(place, polarity)];
                if is_allowed && total > next[to] {
                    (next[to], steps[to]) = (total, (from, Some((place, polarity))));
                }
            }
        }
        // Keeping the totals near 0 keeps their precision over a very long sentence.
        totals = next.map(|total| total - next[BETWEEN]);
        trail.push(steps);
    }
    let mut state = BETWEEN;
    let mut path = vec![None; trail.len()];
    for (part, steps) in path.iter_mut().zip(trail).rev() {
        (state, *part) = steps[state];
    }
    path
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use aspectd_core::review::ByteSpan;
    use aspectd_core::review::Polarity::{Negative, Positive};

    use super::*;
    use crate::kinds::testing::{rows, scores, tokens};
    use crate::tags::{self, TAG_COUNT};

    fn found(tokens: &[Token], scores: &[[f32; TAG_COUNT]]) -> Vec<(Range<usize>, Polarity)> {
        terms(&in_targets(tokens), &rows(scores), 0.0).into_iter().map(|term| (term.tokens, term.polarity)).collect()
    }

    #[test]
    fn decoding_undoes_encoding_even_for_adjacent_terms() {
        let (tokens, wanted) = (tokens("a|bbb|c|dd|e"), [(1..4, Positive), (4..5, Positive), (5..8, Negative)]);
        let spans = wanted.clone().map(|(term, polarity)| (ByteSpan::new(term.start, term.end), polarity));
        let scores: Vec<_> = tags::encode(&tokens, spans).into_iter().map(|tag| scores(&[(tag, 9.0)])).collect();
        assert_eq!(found(&tokens, &scores), wanted);
    }

    #[test]
    fn a_term_never_ends_inside_a_word() {
        let first = scores(&[(tag(Place::Single, Positive), 9.0), (tag(Place::Begin, Positive), 8.0)]);
        let second = scores(&[(OUTSIDE, 5.0), (tag(Place::End, Positive), 4.0)]);
        assert_eq!(found(&tokens("aa"), &[first, second]), [(0..2, Positive)]);
        assert_eq!(found(&tokens("a|a"), &[first, second]), [(0..1, Positive)]);
    }

    #[test]
    fn a_term_has_one_polarity_and_the_confidence_of_its_weakest_token() {
        let first = scores(&[(tag(Place::Begin, Positive), 20.0), (tag(Place::Begin, Negative), 20.0)]);
        let second = scores(&[(tag(Place::End, Negative), 20.0)]);
        let terms = terms(&in_targets(&tokens("aa")), &rows(&[first, second]), 0.0);
        assert_eq!(terms[0].polarity, Negative);
        assert!((terms[0].probability - 0.5).abs() < 1e-3);
    }
}
