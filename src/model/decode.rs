//! From a sentence's tag scores to its aspects: the best tagging that forms whole, allowed spans.

use super::Scores;
use super::manifest::Decoding;
use super::tags::{OUTSIDE, Place, tag};
use crate::review::{Aspect, ByteSpan, Polarity};
use crate::text::Sentence;

/// Viterbi's states: between terms, or inside a term of each polarity.
const STATES: usize = 1 + Polarity::ALL.len();
const BETWEEN: usize = 0;

/// The state before a token, and the part of a term that the token then is.
type Step = (usize, Option<(Place, Polarity)>);

pub fn decode(sentence: &Sentence, scores: &[Scores], decoding: Decoding) -> Vec<Aspect> {
    let mut aspects: Vec<Aspect> = Vec::new();
    let (mut start, mut least) = (0, 1.0_f32);
    for ((token, scores), part) in sentence.tokens.iter().zip(scores).zip(best_path(sentence, scores, decoding)) {
        let Some((place, polarity)) = part else { continue };
        if matches!(place, Place::Begin | Place::Single) {
            (start, least) = (token.span.start, 1.0);
        }
        least = least.min(probability(scores, tag(place, polarity)));
        if matches!(place, Place::End | Place::Single) {
            let span = ByteSpan::new(start, token.span.end);
            aspects.push(Aspect { span, sentence: sentence.span, polarity, confidence: decoding.confidence(least) });
        }
    }
    aspects
}

fn best_path(sentence: &Sentence, scores: &[Scores], decoding: Decoding) -> Vec<Option<(Place, Polarity)>> {
    let mut totals = [f32::NEG_INFINITY; STATES];
    totals[BETWEEN] = 0.0;
    let mut trail: Vec<[Step; STATES]> = Vec::with_capacity(scores.len());
    for (token, scores) in sentence.tokens.iter().zip(scores) {
        let mut next = [f32::NEG_INFINITY; STATES];
        next[BETWEEN] = totals[BETWEEN] + scores[OUTSIDE] + decoding.outside_bias;
        let mut steps = [(BETWEEN, None); STATES];
        for polarity in Polarity::ALL {
            let within = 1 + polarity as usize;
            for (place, from, to, is_allowed) in [
                (Place::Single, BETWEEN, BETWEEN, token.can_start_term && token.can_end_term),
                (Place::Begin, BETWEEN, within, token.can_start_term),
                (Place::Inside, within, within, true),
                (Place::End, within, BETWEEN, token.can_end_term),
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

pub(super) fn probability(scores: &Scores, tag: usize) -> f32 {
    1.0 / scores.iter().map(|score| (score - scores[tag]).exp()).sum::<f32>()
}

impl Decoding {
    pub fn log_odds(probability: f32) -> f32 {
        let probability = probability.clamp(1e-4, 1.0 - 1e-4);
        (probability / (1.0 - probability)).ln()
    }

    pub fn confidence(self, probability: f32) -> f32 {
        1.0 / (1.0 + (-self.confidence_slope * Self::log_odds(probability) - self.confidence_intercept).exp())
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::model::tags::{self, TAG_COUNT};
    use crate::review::Polarity::{Negative, Positive};
    use crate::text::Token;

    /// One token a byte. `|` marks the places where a term may start or end.
    pub fn sentence(edges: &str) -> Sentence {
        let mut tokens = Vec::new();
        for word in edges.split('|') {
            for index in 0..word.len() {
                let span = ByteSpan::new(tokens.len(), tokens.len() + 1);
                tokens.push(Token { id: 0, span, can_start_term: index == 0, can_end_term: index + 1 == word.len() });
            }
        }
        Sentence { span: ByteSpan::new(0, tokens.len()), tokens }
    }

    pub fn scores(favoured: &[(usize, f32)]) -> Scores {
        let mut scores = [0.0; TAG_COUNT];
        favoured.iter().for_each(|&(tag, score)| scores[tag] = score);
        scores
    }

    fn terms(sentence: &Sentence, scores: &[Scores]) -> Vec<(ByteSpan, Polarity)> {
        decode(sentence, scores, Decoding::default()).iter().map(|aspect| (aspect.span, aspect.polarity)).collect()
    }

    #[test]
    fn decoding_undoes_encoding_even_for_adjacent_terms() {
        let sentence = sentence("a|bbb|c|dd|e");
        let wanted =
            vec![(ByteSpan::new(1, 4), Positive), (ByteSpan::new(4, 5), Positive), (ByteSpan::new(5, 8), Negative)];
        let scores: Vec<_> =
            tags::encode(&sentence.tokens, wanted.clone()).into_iter().map(|tag| scores(&[(tag, 9.0)])).collect();
        assert_eq!(terms(&sentence, &scores), wanted);
    }

    #[test]
    fn a_term_never_ends_inside_a_word() {
        let first = scores(&[(tag(Place::Single, Positive), 9.0), (tag(Place::Begin, Positive), 8.0)]);
        let second = scores(&[(OUTSIDE, 5.0), (tag(Place::End, Positive), 4.0)]);
        assert_eq!(terms(&sentence("aa"), &[first, second]), [(ByteSpan::new(0, 2), Positive)]);
        assert_eq!(terms(&sentence("a|a"), &[first, second]), [(ByteSpan::new(0, 1), Positive)]);
    }

    #[test]
    fn a_term_has_one_polarity_and_the_confidence_of_its_weakest_token() {
        let first = scores(&[(tag(Place::Begin, Positive), 20.0), (tag(Place::Begin, Negative), 20.0)]);
        let second = scores(&[(tag(Place::End, Negative), 20.0)]);
        let aspects = decode(&sentence("aa"), &[first, second], Decoding::default());
        assert_eq!(aspects[0].polarity, Negative);
        assert!((aspects[0].confidence - 0.5).abs() < 1e-3);
    }
}
